//! The manual is true: its `console` blocks run as shown, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Ran, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Separates the output of one command from the next one's, and is followed by its status.
const MARK: &str = "\u{1e}";

/// The languages of the blocks that are run.
const PLAIN: &str = "console";
const NEEDS_MAKE: &str = "console needs-make";

fn pages() -> Vec<PathBuf> {
    let root = Path::new(ROOT);
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "data/README.md", "examples/README.md"].map(|name| root.join(name));
    manual.filter(|path| path.extension() == Some("md".as_ref())).chain(others).collect()
}

/// Each line outside the fences, with the language of the block that it is in.
fn lines_in_blocks(page: &str) -> impl Iterator<Item = (Option<&str>, &str)> {
    let mut block: Option<(usize, &str)> = None;
    page.lines().filter_map(move |line| {
        let text = line.trim_start();
        if let Some(language) = text.strip_prefix("```") {
            block = block.is_none().then_some((line.len() - text.len(), language.trim()));
            return None;
        }
        Some(
            block.map_or((None, line), |(indent, language)| {
                (Some(language), line.get(indent..).unwrap_or(""))
            }),
        )
    })
}

struct Example<'a> {
    command: String,
    output: Vec<&'a str>,
}

/// The commands of the blocks whose language is among `languages`.
fn examples<'a>(page: &'a str, languages: &[&str]) -> Vec<Example<'a>> {
    let here_document = Regex::new(r#"<<-? *['"]?([A-Za-z_]+)"#).unwrap();
    let mut lines = lines_in_blocks(page)
        .filter(|(block, _)| block.is_some_and(|block| languages.contains(&block)))
        .map(|(_, line)| line);
    let mut examples: Vec<Example<'_>> = Vec::new();
    while let Some(line) = lines.next() {
        let Some(first) = line.strip_prefix("$ ") else {
            examples.last_mut().expect("a console block starts with a command").output.push(line);
            continue;
        };
        let mut command = vec![first];
        while command.last().is_some_and(|line| line.ends_with('\\')) {
            command.push(lines.next().expect("a continued line goes on"));
        }
        if let Some(found) = command.iter().find_map(|line| here_document.captures(line)) {
            while command.last() != Some(&&found[1]) {
                command.push(lines.next().expect("a here-document ends"));
            }
        }
        examples.push(Example { command: command.join("\n"), output: Vec::new() });
    }
    examples
}

/// A line of `...` stands for any lines. Editors drop blanks at the ends of lines, so those do not count.
fn fits(expected: &[&str], found: &[&str]) -> bool {
    match (expected, found) {
        ([line, rest @ ..], _) if line.trim() == "..." => {
            (0..=found.len()).any(|skip| fits(rest, &found[skip..]))
        }
        ([line, rest @ ..], [other, others @ ..]) => {
            line.trim_end() == other.trim_end() && fits(rest, others)
        }
        _ => expected.iter().chain(found).all(|line| line.trim().is_empty()),
    }
}

/// Runs a page's commands in one shell, so that `cd` and `export` last, and describes each that misbehaves.
fn faults_of(page: &str, languages: &[&str]) -> Vec<String> {
    let (examples, sandbox) = (examples(page, languages), Sandbox::new());
    if examples.is_empty() {
        return Vec::new();
    }
    Ran::of(
        sandbox
            .command("cp")
            .arg("-R")
            .args(["data", "examples"].map(|name| Path::new(ROOT).join(name)))
            .arg("."),
    )
    .succeeds();
    let step = |example: &Example<'_>| {
        let command = example.command.replace("cargo run --release --", "streamrun");
        format!("{command}\nprintf '{MARK}%s\\n{MARK}' $?; printf '{MARK}' >&2\n")
    };
    let script: String = examples.iter().map(step).collect();
    let mut shell = sandbox.command("bash");
    shell.env("PYTHONPATH", Path::new(ROOT).join("src/python")).env("PYTHONDONTWRITEBYTECODE", "1");
    let ran = Ran::of(shell.args(["-c", &script]).env("HOME", sandbox.path("")).env("LC_ALL", "C.UTF-8"));

    let (mut stdouts, mut stderrs) = (ran.stdout.split(MARK), ran.stderr.split(MARK));
    let fault = |example: &Example<'_>| {
        let [stdout, status, stderr] =
            [stdouts.next(), stdouts.next(), stderrs.next()].map(Option::unwrap_or_default);
        let may_fail = example.command.ends_with("2>&1") && !status.is_empty();
        // A slow machine adds lines of progress and advice.
        let is_timed =
            |line: &str| line.starts_with("streamrun: [") || line.starts_with("streamrun: advice:");
        let lines = Vec::from_iter(stdout.lines().filter(|line| !is_timed(line)));
        let is_right = (status == "0\n" || may_fail) && fits(&example.output, &lines);
        let (command, expected) = (&example.command, example.output.join("\n"));
        (!is_right).then(|| {
            format!("$ {command}\nstatus: {status}expected:\n{expected}\nstdout:\n{stdout}stderr:\n{stderr}")
        })
    };
    examples.iter().filter_map(fault).collect()
}

/// The fragments that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = lines_in_blocks(page).filter(|(block, line)| block.is_none() && line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    headings.map(|(_, heading)| anchor(heading)).collect()
}

fn broken_links(path: &Path, page: &str) -> Vec<String> {
    let link = Regex::new(r"`[^`]*`|\]\(([^):\s]+)\)").unwrap();
    let prose = lines_in_blocks(page).filter(|(block, _)| block.is_none());
    let targets = prose.flat_map(|(_, line)| link.captures_iter(line)).filter_map(|found| found.get(1));
    let leads_somewhere = |target: &str| match target.split_once('#') {
        None => path.parent().unwrap().join(target).exists(),
        Some(("", anchor)) => anchors(page).contains(&anchor.into()),
        Some((file, anchor)) => fs::read_to_string(path.with_file_name(file))
            .is_ok_and(|other| anchors(&other).contains(&anchor.into())),
    };
    targets.map(|target| target.as_str().to_owned()).filter(|target| !leads_somewhere(target)).collect()
}

#[track_caller]
fn assert_none_in_any_page(faults: impl Fn(&Path, &str) -> Vec<String>) {
    let mut report = String::new();
    for path in pages() {
        for fault in faults(&path, &fs::read_to_string(&path).unwrap()) {
            report += &format!("{}: {fault}\n", path.strip_prefix(ROOT).unwrap().display());
        }
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn commands_print_what_the_pages_show() {
    assert_none_in_any_page(|_, page| faults_of(page, &[PLAIN]));
}

#[test]
#[ignore = "needs make on PATH"]
fn commands_that_need_make_print_what_the_cookbook_shows() {
    let page = include_str!("../../docs/cookbook.md");
    assert!(!examples(page, &[NEEDS_MAKE]).is_empty());
    assert_eq!(faults_of(page, &[PLAIN, NEEDS_MAKE]), [""; 0]);
}

#[test]
fn links_lead_somewhere() {
    assert_none_in_any_page(broken_links);
}

#[test]
fn a_wrong_page_is_noticed() {
    let faults =
        |block: &str| faults_of(&format!("```sh\n$ false\n```\n```console\n{block}\n```\n"), &[PLAIN]).len();
    assert_eq!(
        faults("$ cat > f <<'EOF'\n$ a\nb\nc\nEOF\n$ cd data\n$ cat \\\n  ../f\n...\nc\n$ false 2>&1"),
        0
    );
    for wrong in ["$ false", "$ echo a", "$ echo a\nb", "$ seq 3\n...\n2", "$ exit"] {
        assert_eq!(faults(wrong), 1, "{wrong}");
    }
    let page = "# A `-b`\n[1](data) [2](gone.md) [3](#a--b) [4](#c) [5](https://example.com) `[6](code)`";
    assert_eq!(broken_links(&Path::new(ROOT).join("page.md"), page), ["gone.md", "#c"]);
}
