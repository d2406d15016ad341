//! Leaving out the lines that break the mapper.

use super::{PICKY, numbered};
use crate::support::Sandbox;

const BAD: [usize; 6] = [1, 2, 77, 150, 151, 300];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(300, &BAD));
    sandbox.script("picky", &format!("echo reporter:counter:own,runs,1 >&2\n{PICKY}"));
    sandbox
}

#[test]
fn bad_lines_are_saved_in_order_and_the_rest_come_once() {
    let sandbox = sandbox();
    let good: String =
        (1..=300).filter(|line| !BAD.contains(line)).map(|line| format!("{line}\t\n")).collect();
    for flags in ["-input in", "-input in -splitSize 200 -numReduceTasks 2", "-splitSize 150 -reducer NONE"] {
        let ran = sandbox
            .sh(&format!("cat in | streamrun {flags} -output out -overwrite -mapper picky -skipBad 6"));
        ran.succeeds().says(&["Map skipped records=6", "Map input records=294", "Map output records=294"]);
        assert_eq!(sandbox.read("out/_skipped"), BAD.map(|line| format!("{line} bad\n")).concat());
        sandbox.sh("cat out/part-* | sort -n").prints(&good);
        sandbox.sh("ls out | grep -v ^part- | LC_ALL=C sort").prints("_SUCCESS\n_skipped\n");
    }
}

#[test]
fn failed_runs_and_probes_add_no_counters_or_side_files() {
    let sandbox = sandbox();
    sandbox.script(
        "sided",
        r#"dir=${mapreduce_task_output_dir#file:}; mkdir -p "$dir"; echo run >> "$dir/side"; exec ./picky"#,
    );
    sandbox.sh("streamrun -input in -output out -mapper sided -skipBad 9").succeeds().says(&["runs=1\n"]);
    assert_eq!(sandbox.read("out/side"), "run\n");
}

#[test]
fn the_limit_is_for_the_whole_job() {
    let sandbox = sandbox();
    for flags in ["", "-splitSize 100"] {
        sandbox
            .sh(&format!("streamrun -input in -output out -mapper picky -skipBad 5 {flags}"))
            .fails(&["-skipBad 5"]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_broken_mapper_is_not_hidden() {
    let sandbox = sandbox();
    sandbox.write("few", "a\nb\nc\n").script("once", "mkdir ran 2>/dev/null && exit 1; cat");
    let run =
        |mapper: &str| sandbox.sh(&format!("streamrun -input few -output out -mapper {mapper} -skipBad 100"));
    run("false").fails(&["empty input"]);
    run("\"awk '{ exit 1 }'\"").fails(&["every line"]);
    run("\"awk 'NR == 3 { exit 1 }'\"").fails(&["combination"]);
    run("\"awk 'NR > 1 { exit 1 }'\"").fails(&["every line but the first"]);
    run("once").fails(&["did not happen again"]);
    run("cat").succeeds();
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000"]);
}

#[test]
fn a_steady_mapper_starts_about_four_times_for_each_bad_line() {
    for lines in [100, 20_000] {
        let (sandbox, bad) =
            (Sandbox::new(), [3, 11, 12, 30, 41, 57, 60, 78, 85, 99].map(|at| at * lines / 100));
        sandbox.write("in", numbered(lines, &bad)).script("picky", &format!("echo >> starts\n{PICKY}"));
        sandbox.sh("streamrun -input in -output out -mapper picky -skipBad 10").succeeds();
        assert_eq!(sandbox.read("out/_skipped"), bad.map(|line| format!("{line} bad\n")).concat());
        let starts = sandbox.read("starts").len();
        assert!(starts <= 50, "{starts} starts for {lines} lines");
    }
}
