//! Dependencies point one way: between folders, and between files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

/// A folder may use those before it.
const LOWEST_FIRST: [&str; 14] = [
    "sys",
    "messages",
    "format",
    "storage",
    "job",
    "stage",
    "resume",
    "engine",
    "runner",
    "flow",
    "tools",
    "cli",
    "internals",
    "main",
];

/// A module's path from the crate's root.
type Module = Vec<String>;

/// What a file imports: each name, with the path that it is imported by.
type Imports = BTreeMap<String, Module>;

/// Each path in a tree such as `a::{b, c::{d, self}}`.
fn paths(tree: &str) -> Vec<Module> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"as \w+|\w+|[{},;]").unwrap());
    let (mut found, mut path, mut depths) = (Vec::new(), Module::new(), vec![0]);
    let mut is_open = false;
    for token in TOKEN.find_iter(tree).map(|token| token.as_str()) {
        match token {
            "{" => depths.push(path.len()),
            "}" | "," | ";" => {
                if is_open {
                    found.push(path.clone());
                }
                depths.truncate(depths.len() - usize::from(token == "}"));
                path.truncate(*depths.last().unwrap());
            }
            "self" if depths.len() > 1 => {}
            name if !name.starts_with("as ") => path.push(name.into()),
            _ => {}
        }
        is_open = !"{},;".contains(token);
    }
    found
}

/// The imports of every file but the tests.
fn read_imports() -> BTreeMap<Module, Imports> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let import = Regex::new(r"(?m)^ *(?:pub\S* )?use ([^;]*;)|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let mut all = BTreeMap::new();
    for entry in WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let name = entry.path().strip_prefix(&root).unwrap().with_extension("");
        let module: Module = name
            .iter()
            .map(|part| part.display().to_string())
            .filter(|part| part != "mod" && part != "lib")
            .collect();
        if entry.path().extension() != Some("rs".as_ref()) || module.iter().any(|part| part == "tests") {
            continue;
        }
        let text = fs::read_to_string(entry.path()).unwrap();
        let lines = text
            .lines()
            .take_while(|line| *line != "mod tests {")
            .filter(|line| !line.trim().starts_with("//"));
        let code = lines.collect::<Vec<_>>().join("\n");
        let mut imports = Imports::new();
        for found in import.captures_iter(&code) {
            for path in paths(&format!("{};", found.get(1).or(found.get(2)).unwrap().as_str())) {
                let mut whole = module.clone();
                for part in &path {
                    match part.as_str() {
                        "crate" => whole.clear(),
                        "super" => drop(whole.pop()),
                        "self" => {}
                        _ => whole.push(part.clone()),
                    }
                }
                imports.insert(
                    if found.get(1).is_some() { path.last().unwrap().clone() } else { path.join("::") },
                    whole,
                );
            }
        }
        all.insert(module, imports);
    }
    all
}

/// The file that defines what `path` names, past any that only pass it on.
fn definer<'a>(all: &'a BTreeMap<Module, Imports>, path: &[String]) -> &'a Module {
    let (module, imports) =
        (0..=path.len()).rev().find_map(|length| all.get_key_value(&path[..length])).unwrap();
    match path.get(module.len()).and_then(|name| imports.get(name)) {
        Some(further) if !further.starts_with(&path[..=module.len()]) => definer(all, further),
        _ => module,
    }
}

fn dependencies() -> BTreeMap<Module, BTreeSet<Module>> {
    let all = read_imports();
    let of = |(module, imports): (&Module, &Imports)| {
        let used = imports.values().map(|path| definer(&all, path).clone());
        (module.clone(), used.filter(|other| other != module && !other.is_empty()).collect())
    };
    all.iter().filter(|(module, _)| !module.is_empty()).map(of).collect()
}

#[test]
fn no_folder_uses_one_above_it() {
    let level = |module: &Module| {
        LOWEST_FIRST.iter().position(|name| *name == module[0]).expect("a folder missing from the list")
    };
    for (module, used) in dependencies() {
        for other in used {
            assert!(level(&other) <= level(&module), "{} uses {}", module.join("::"), other.join("::"));
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = dependencies();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > 500, "too few imports were found");
    // A file that uses none of the rest, or that none of them uses, is in no circle.
    loop {
        let before = left.clone();
        left.retain(|module, used| {
            used.iter().any(|other| before.contains_key(other))
                && before.values().any(|used| used.contains(module))
        });
        if left.len() == before.len() {
            break;
        }
    }
    let show = |(module, used): (&Module, &BTreeSet<Module>)| {
        let inside: Vec<_> =
            used.iter().filter(|other| left.contains_key(*other)).map(|other| other.join("::")).collect();
        format!("\n{} uses {}", module.join("::"), inside.join(", "))
    };
    assert!(left.is_empty(), "{}", left.iter().map(show).collect::<String>());
}
