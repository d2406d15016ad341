//! The library's modules depend on one another in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may use those before it.
const LOWEST_FIRST: [&str; 22] = [
    "sync", "sys", "error", "counters", "events", "format", "builtin", "storage", "job", "stage", "shuffle",
    "plan", "commit", "task", "bisect", "map", "reduce", "runner", "shim", "flow", "diagnose", "golden",
];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn no_module_uses_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for path in sources(root.clone()) {
        let module = Path::new(path.strip_prefix(&root).unwrap().iter().next().unwrap()).file_stem().unwrap();
        if ["lib", "main", "cli"].iter().any(|binary| module == *binary) {
            continue;
        }
        let level =
            LOWEST_FIRST.iter().position(|name| module == *name).expect("a module missing from the list");
        let text = fs::read_to_string(&path).unwrap();
        for above in &LOWEST_FIRST[level + 1..] {
            assert!(!text.contains(&format!("crate::{above}")), "{} uses {above}", path.display());
        }
    }
}
