//! `streamrun test` and `streamrun new`, and the project's own golden-file tests.

mod courses;
mod isolation;

use crate::support::{Ran, Sandbox};

const COPY_FLOW: &str = "[jobs.copy]\ninput = '${input}'\noutput = '${output}'\nmapper = 'cat'\n";
const TREE: &str = "find . -type f -exec cksum {} + | sort; find . | sort";

#[track_caller]
fn shows(ran: Ran, code: i32, parts: &[&str]) -> Ran {
    assert_eq!(ran.code, Some(code), "stdout: {}\nstderr: {}", ran.stdout, ran.stderr);
    for part in parts {
        assert!(ran.stdout.contains(part), "no {part:?} in: {}", ran.stdout);
    }
    ran
}

fn project_tests_pass(folder: &str) {
    let path = format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(Ran::of(Sandbox::new().command("streamrun").args(["test", &path])).succeeds().stderr, "");
}

#[test]
fn the_examples_pass() {
    project_tests_pass("examples");
}

#[test]
fn the_golden_files_pass() {
    project_tests_pass("tests/golden");
}

#[test]
fn a_new_project_passes_its_test_and_replaces_nothing() {
    let sandbox = Sandbox::new();
    shows(sandbox.sh("streamrun new 'my project' && streamrun test 'my project'"), 0, &["1 passed"]);
    sandbox.write("used/reduce.py", "mine").sh("streamrun new used").fails(&["reduce.py already exists"]);
    assert_eq!(sandbox.names("used"), ["reduce.py"]);
}

#[test]
fn job_flags_come_before_the_nearest_flow() {
    let sandbox = Sandbox::new();
    sandbox.write("flow.toml", "broken").write("cases/flow.toml", COPY_FLOW).script("up.sh", "tr a-z A-Z");
    sandbox.write("cases/a[1],b/input", "k\tv\n").write("cases/a[1],b/expected", "k\tv\n");
    sandbox.write("cases/up/input/f", "k\tv\n").write("cases/up/expected", "K\tV\n");
    shows(
        sandbox.sh("streamrun test"),
        1,
        &["ok      cases/a[1],b\nFAILED  cases/up\n", "1 passed, 1 failed"],
    );
    shows(
        sandbox.sh("streamrun test cases cases/up -mapper ./up.sh"),
        1,
        &["ok      cases/up\n1 passed, 1 failed"],
    );
    sandbox.sh("streamrun test cases -mapper cat -output o").fails(&["sets the input and the output itself"]);
}

#[test]
fn a_mismatch_shows_what_cannot_be_seen() {
    let sandbox = Sandbox::new();
    sandbox.write("t/input", "k\tv \n").write("t/expected/part-00000", "k\tv\n").write("t/expected/more", "");
    let parts = ["-k→v\n", "+k→v·\n", "expected/_SUCCESS is missing", "expected/more is not in the output"];
    shows(sandbox.sh("streamrun test -mapper cat"), 1, &parts);
    shows(sandbox.sh("unset NO_COLOR; CLICOLOR_FORCE=1 streamrun test -mapper cat"), 1, &["\x1b[32m+k→v·"]);
}

#[test]
fn finding_no_test_is_a_failure() {
    let sandbox = Sandbox::new();
    sandbox
        .write("half/input", "")
        .sh("streamrun test")
        .fails(&["half has no `expected`", "no tests were found"]);
    sandbox.sh("streamrun test nowhere").fails(&["nowhere"]);
}

#[test]
fn stderr_is_shown_only_for_failures_and_junit_has_both() {
    let sandbox = Sandbox::new();
    sandbox.script("map.sh", "read line; echo \"saw $line\" >&2; echo $line");
    sandbox.write("good/input", "one\n").write("good/expected", "one\t\n");
    sandbox.write("<bad>/input", "two\n").write("<bad>/expected", "\x01\n");
    let ran = shows(sandbox.sh("streamrun test -mapper ./map.sh -junit ci/junit.xml"), 1, &["saw two"]);
    assert!(!(ran.stdout + &ran.stderr).contains("saw one"));
    let xml = sandbox.read("ci/junit.xml");
    for part in [r#"tests="2""#, r#"failures="1""#, r#"name="&lt;bad&gt;""#, r#"name="good""#, "+two→"] {
        assert!(xml.contains(part), "no {part:?} in {xml}");
    }
}

#[test]
fn tests_write_nothing_into_their_folders() {
    let sandbox = Sandbox::new();
    let flow = "[jobs.a]\ninput = '${input}'\noutput = 'mid'\noverwrite = true\nkeep = 'kept'\nmapper = './map.py'\n\
                [jobs.b]\ninput = 'mid/part-*'\noutput = '${output}'\nmapper = '../litter.sh'\n";
    sandbox
        .write("t/flow.toml", flow)
        .write("t/mid/part-00000", "stale\n")
        .write("t/logs/old", "")
        .write("t/notes", "");
    sandbox.write("t/map.py", "#!/usr/bin/env python3\nimport helper\nprint(helper.WORD)\n");
    sandbox.write("t/helper.py", "WORD = 'fresh'\n").write("t/input", "x\n").write("t/expected", "fresh\t\n");
    sandbox.script(
        "litter.sh",
        "[ ! -e new ] && echo x | tee -a new notes logs/old logs/new expected >&2 && cat",
    );
    sandbox.write("t/again/input", "x\n").write("t/again/expected", "fresh\t\n");
    let before = sandbox.sh(&format!("chmod +x t/map.py; {TREE}")).stdout;
    shows(sandbox.sh("streamrun test"), 0, &["2 passed"]);
    sandbox.sh(TREE).prints(&before);
    sandbox.sh("find ../tmp -mindepth 2").prints("");
}

#[test]
fn tests_run_at_once() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "meet.sh",
        "cd $1; touch $(cat); for i in $(seq 600); do [ -e 1 -a -e 2 ] && exit; sleep 0.05; done; exit 1",
    );
    for name in ["1", "2"] {
        sandbox.write(format!("t/{name}/input"), name).write(format!("t/{name}/expected"), "");
    }
    shows(sandbox.sh("streamrun test -workers 2 -mapper \"./meet.sh $PWD\""), 0, &["2 passed"]);
}

#[test]
fn update_keeps_the_form_of_expected_and_survives_a_failure() {
    let sandbox = Sandbox::new();
    for name in ["file", "folder", "fresh"] {
        sandbox.write(format!("{name}/input"), "k\tv\n");
    }
    sandbox.write("file/expected", "old").write("folder/expected/stale", "old");
    let before = sandbox.sh(TREE).stdout;
    shows(sandbox.sh("streamrun test -update -mapper false"), 1, &["0 passed, 3 failed, 0 updated"]);
    sandbox.sh(TREE).prints(&before);

    shows(sandbox.sh("streamrun test -update -mapper cat"), 0, &["3 updated"]);
    assert_eq!(sandbox.read("file/expected"), "k\tv\n");
    for name in ["folder", "fresh"] {
        assert_eq!(sandbox.names(name), ["expected", "input"]);
        assert_eq!(sandbox.names(format!("{name}/expected")), ["_SUCCESS", "part-00000"]);
    }
    shows(sandbox.sh("streamrun test -update -mapper cat"), 0, &["3 passed, 0 failed, 0 updated"]);
}

#[test]
fn each_setting_can_pass_and_can_fail() {
    let sandbox = Sandbox::new();
    let flow = "[params]\nmap = './map.sh'\nstatus = 0\n\
                [jobs.a]\ninput = '${input}'\noutput = '${output}'\nmapper = '${map} ${status}'\n";
    sandbox
        .write("flow.toml", flow)
        .script("map.sh", "cat; echo reporter:counter:My,Rows,2 >&2; echo oops >&2; exit $1");
    sandbox.write("t/input", "b\t1\na\t1\n").write("t/expected", "b\t1\na\t1\n");
    for (settings, code, shown) in [
        ("", 1, "differs"),
        ("unordered = true", 0, "ok"),
        (
            "unordered = true\n[counters]\nMy.Rows = 2\nMy.None = 0\n'Map-Reduce Framework'.'Map input records' = 2",
            0,
            "ok",
        ),
        ("unordered = true\ncounters.My.Rows = 3", 1, "My.Rows is 2, and 3 was expected"),
        ("unordered = true\ncounters.My.Row = 2", 1, "did you mean My.Rows?"),
        ("fails = true", 1, "a failure was expected"),
        ("fails = true\nparams.status = 4", 0, "ok"),
        ("fails = 'oops'\nparams.status = 4", 0, "ok"),
        ("fails = 'map.sh'\nparams.status = 4", 1, "did not say"),
        ("fails = true\nparams.map = './missing'", 1, "was not found"),
        ("\nunorderd = true", 1, "test.toml, line 2: unknown key unorderd; did you mean unordered?"),
    ] {
        shows(sandbox.write("t/test.toml", settings).sh("streamrun test"), code, &[shown]);
    }
    sandbox.write("t/test.toml", "unordered = true").write("t/expected", "b\t1\na\t1\na\t1\n");
    shows(sandbox.sh("streamrun test"), 1, &["-a→1"]);
}

#[test]
fn bisect_applies_to_the_flow_and_other_flags_never_pass_it_over_unsaid() {
    let sandbox = Sandbox::new();
    sandbox.write("flow.toml", COPY_FLOW.replace("cat", "./map.sh")).script("map.sh", "! grep bad");
    sandbox.write("t/input", "good\nbad\n").write("t/expected", "kept\n");
    shows(sandbox.sh("streamrun test -update -bisect"), 1, &["job copy", "t/input:2: bad"]);
    shows(sandbox.sh("streamrun test -update -splitSize 1K"), 1, &["name no -mapper or -reducer"]);
    assert_eq!(sandbox.read("t/expected"), "kept\n");
}

#[test]
fn results_never_replace_what_a_test_reads() {
    let sandbox = Sandbox::new();
    let flow = format!("{COPY_FLOW}files = 'table.json'\n");
    let data = ["table.json", "t/input/a.json", "t/expected/deep/b.json"];
    sandbox.write("flow.toml", flow).write("t/test.toml", "");
    for name in data {
        sandbox.write(name, "k\tv\n");
    }
    let before = sandbox.sh(TREE).stdout;
    for name in data {
        sandbox.sh(&format!("streamrun test -report {name}")).fails(&[name, "would replace"]);
    }
    for name in ["flow.toml", "t/test.toml", "t/input/a.json", "t/expected/deep/b.json"] {
        sandbox.sh(&format!("streamrun test -junit {name}")).fails(&[name, "would replace"]);
    }
    assert_eq!(sandbox.sh(TREE).stdout, before);
    sandbox.write("old.json", "").write("old.xml", "");
    sandbox.sh("streamrun test -update -report old.json -junit old.xml").succeeds();
    assert!(sandbox.read("old.json").contains("copy") && sandbox.read("old.xml").contains("testcase"));
}

#[test]
fn stderr_is_shown_once_and_names_the_real_folder() {
    let sandbox = Sandbox::new();
    sandbox.script("map.sh", "echo \"failed in $(pwd -P)\" >&2; exit 1");
    sandbox.write("t/input", "k\n").write("t/expected", "");
    let line = format!("| failed in {}\n", sandbox.path("").canonicalize().unwrap().display());
    let ran = shows(sandbox.sh("streamrun test -mapper ./map.sh"), 1, &[&line]);
    assert_eq!(ran.stdout.matches("failed in").count(), 1, "{}", ran.stdout);
}

#[test]
fn help_leaves_out_the_flags_that_tests_set() {
    let ran = shows(Sandbox::new().sh("streamrun test -help"), 0, &["-mapper COMMAND"]);
    assert!(!ran.stdout.contains("-output DIR") && !ran.stdout.contains("-input PATH"), "{}", ran.stdout);
}
