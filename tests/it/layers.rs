//! Dependencies point one way.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may use those before it.
const LOWEST_FIRST: [&str; 18] = [
    "sys",
    "messages",
    "format",
    "storage",
    "job",
    "stage",
    "engine/shuffle",
    "engine/plan",
    "engine/commit",
    "engine/task",
    "engine/bisect",
    "engine/map",
    "engine/reduce",
    "runner",
    "flow",
    "tools",
    "cli",
    "internals",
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
        let module = path.strip_prefix(&root).unwrap().with_extension("");
        if ["lib", "main", "engine/mod"].iter().any(|top| module == Path::new(top)) {
            continue;
        }
        let level = LOWEST_FIRST.iter().position(|name| module.starts_with(name));
        let text = fs::read_to_string(&path).unwrap();
        for above in &LOWEST_FIRST[level.expect("a module missing from the list") + 1..] {
            let import = format!("crate::{}", above.replace('/', "::"));
            assert!(!text.contains(&import), "{} uses {above}", path.display());
        }
    }
}
