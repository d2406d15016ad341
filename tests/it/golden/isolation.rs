//! A test changes no real file, and a test that did not run does not pass.

use super::{COPY_FLOW, TREE, shows};
use crate::support::Sandbox;

#[test]
fn no_file_changes_whatever_its_size_or_place() {
    let sandbox = Sandbox::new();
    let files = "seen.db ../shared.log ../side/deep/x many/299 tool.sh near far/x \"$input\" t/1/expected";
    let mapper = format!(
        "for f in {files}; do ! grep -q dirt \"$f\" && echo dirt >> \"$f\" || exit 1; done; rm many/7; echo k"
    );
    sandbox.write("job/flow.toml", COPY_FLOW.replace("cat", "./map.sh")).script("job/map.sh", &mapper);
    sandbox.write("job/seen.db", vec![b'x'; 3 << 20]).script("job/tool.sh", "true");
    let many = (0..300).map(|number| format!("job/many/{number}"));
    for name in many.chain(["shared.log", "side/deep/x", "store/x", "store/y"].map(String::from)) {
        sandbox.write(name, "real\n");
    }
    for test in 1..=6 {
        sandbox.write(format!("job/t/{test}/input"), "x\n").write(format!("job/t/{test}/expected"), "k\t\n");
    }
    let before = sandbox.sh(&format!("ln -s ../store/y job/near; ln -s $PWD/store job/far; {TREE}")).stdout;
    shows(sandbox.sh("streamrun test job -workers 1"), 0, &["6 passed"]);
    shows(sandbox.sh("cd job; streamrun test -mapper ./map.sh -D input=t/1/input"), 0, &["6 passed"]);
    sandbox.sh(TREE).prints(&before);
    sandbox.sh("find ../tmp -mindepth 2").prints("");
}

#[test]
fn linked_tests_run_the_flow_of_the_path_that_was_given() {
    let sandbox = Sandbox::new();
    sandbox.write("reference/tests/a/input", "k\tv\n").write("reference/tests/a/expected", "k\tv\n");
    for (project, mapper) in [("reference", "cat"), ("students/good", "cat"), ("students/wrong", "true")] {
        sandbox.write(format!("{project}/flow.toml"), COPY_FLOW.replace("cat", mapper));
    }
    sandbox.sh("for s in students/*; do ln -s ../../reference/tests $s/tests; done").succeeds();
    for line in ["streamrun test students/wrong/tests/a", "cd students/wrong/tests && streamrun test"] {
        shows(sandbox.sh(line), 1, &["0 passed, 1 failed"]);
    }
    shows(sandbox.sh("streamrun test"), 1, &["FAILED  students/wrong/tests/a", "2 passed, 1 failed"]);
    shows(sandbox.sh("cd students/wrong; streamrun test ../../reference/tests"), 0, &["1 passed"]);
}

#[test]
fn half_a_test_fails() {
    for (file, lacks) in [
        ("expected", "`input`"),
        ("expected/part-00000", "`input`"),
        ("test.toml", "`input`"),
        ("input", "`expected`"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("good/input", "").write("good/expected", "").write(format!("half/{file}"), "");
        shows(sandbox.sh("streamrun test -mapper cat"), 1, &["FAILED  half\n", lacks, "1 passed, 1 failed"]);
    }
}

#[test]
fn junit_and_update_replace_nothing_that_a_job_uses() {
    let sandbox = Sandbox::new();
    sandbox
        .write("flow.toml", COPY_FLOW.replace("'cat'", "\"sh -c 'cat table t/expected/x'\""))
        .write("table", "");
    sandbox.write("t/input", "x\n").write("t/expected/x", "x\n").write("u/input", "y\n");
    let before = sandbox.sh(&format!("ln -s input u/expected; ln -s table link.xml; {TREE}")).stdout;
    for name in ["table", "link.xml"] {
        sandbox.sh(&format!("streamrun test -junit {name}")).fails(&[name, "would replace"]);
    }
    shows(sandbox.sh("streamrun test -update"), 1, &["-update will not replace", "0 passed, 2 failed"]);
    sandbox.sh(TREE).prints(&before);
}

#[test]
fn a_large_mismatch_is_shown_at_its_line() {
    let sandbox = Sandbox::new();
    let lines: String = (0..200_000).map(|number| format!("{number:06}\t\n")).collect();
    sandbox.write("t/input", &lines).write("t/expected", lines.replace("150000\t\n", ""));
    for settings in ["", "unordered = true"] {
        let ran = sandbox.write("t/test.toml", settings).sh("streamrun test -mapper cat");
        let diff = "@@ -149999 +149999 @@\n     149998→\n     149999→\n    +150000→\n     150001→\n     150002→\n    … the diff is cut";
        shows(ran, 1, &[diff]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_mismatch_takes_little_memory() {
    let sandbox = Sandbox::new();
    let line = format!("{}\n", "x".repeat(999));
    sandbox.write("t/input", "k\n").write("t/expected", line.repeat(150_000));
    let peak = "python3 -c 'import os, resource; os.system(\"streamrun test -mapper cat >&2\")
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)'";
    for settings in ["", "unordered = true"] {
        let ran = sandbox.write("t/test.toml", settings).sh(peak).succeeds().says(&["-xxx", "1 failed"]);
        assert!(ran.stdout.trim().parse::<u64>().unwrap() < 75 << 10, "{} KiB", ran.stdout);
    }
}
