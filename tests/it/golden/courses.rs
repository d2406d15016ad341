//! One folder of tests for many projects: `-flow`, timeouts and tolerance.

use super::{COPY_FLOW, shows};
use crate::support::Sandbox;

#[test]
fn tests_run_on_another_projects_flow() {
    let sandbox = Sandbox::new();
    sandbox
        .write("course/flow.toml", COPY_FLOW)
        .write("course/t/input", "k\tv\n")
        .write("course/t/expected", "K\tV\n");
    sandbox
        .write("student/flow.toml", COPY_FLOW.replace("cat", "./up.sh"))
        .script("student/up.sh", "tr a-z A-Z");
    for flow in ["student", "student/flow.toml"] {
        shows(sandbox.sh(&format!("streamrun test course -flow {flow}")), 0, &["1 passed"]);
    }
    sandbox.sh("streamrun test course -flow nobody").fails(&["cannot read nobody"]);
    sandbox.sh("streamrun test course -flow student -mapper cat").fails(&["-flow has its own jobs"]);
}

#[test]
fn a_test_that_hangs_times_out_and_the_others_go_on() {
    let sandbox = Sandbox::new();
    sandbox.script("map.sh", "! grep -q hang || while echo reporter:status:busy >&2; do sleep 0.1; done");
    sandbox.write("a/input", "hang\n").write("a/test.toml", "timeout = 0.2\nfails = true");
    sandbox.write("b/input", "").write("b/expected", "").write("b/test.toml", "timeout = '10m'");
    sandbox.write("c/input", "hang\n").write("c/expected", "");
    let said = ["a\n    it timed out after 0.2 s", "ok      b", "c\n    it timed out after 0.001 s"];
    shows(sandbox.sh("streamrun test -mapper ./map.sh -workers 1 -timeout 0.001"), 1, &said);
}

#[test]
fn numbers_may_differ_by_the_tolerance() {
    let sandbox = Sandbox::new();
    sandbox.write("t/input", "9.999\t100.5\nb\t0.3333\n");
    for (settings, expected, code, shown) in [
        ("tolerance = 0.01", "10\t100\nb\t0.333\n", 0, "ok"),
        ("tolerance = 0.01\nunordered = true", "b\t0.333\n10\t100\n", 0, "ok"),
        ("tolerance = 0.01", "10\t99\nb\t0.333\n", 1, "+9.999→100.5\n     b→0.333\n"),
        ("tolerance = 0.01", "10\t100\n", 1, "+b→0.3333"),
        ("tolerance = -1", "", 1, "line 1: tolerance: expected a number"),
    ] {
        sandbox.write("t/test.toml", settings).write("t/expected", expected);
        shows(sandbox.sh("streamrun test -mapper cat"), code, &[shown]);
    }
}
