//! Stages that fail, stall or treat their pipes oddly.

use super::{Background, assert_left_nothing, assert_no_litter};
use crate::engine::numbered;
use crate::support::Sandbox;

/// Each task prints all its records, counts, and fails until its third attempt.
const FLAKY: &str = "cat; echo reporter:counter:Own,$1,1 >&2; [ ${mapreduce_task_attempt_id##*_} = 2 ]";
const RETRYING: &str = "streamrun -mapper './flaky maps' -splitSize 100K \
                        -D mapreduce.map.maxattempts=3 -D mapreduce.reduce.maxattempts=3";

#[test]
fn a_failure_anywhere_fails_the_job_and_names_its_stage() {
    for (flags, stage) in [
        ("-mapper ./bad -mapper cat", "mapper 1 of 2"),
        ("-mapper cat -mapper ./bad -mapper cat", "mapper 2 of 3"),
        ("-mapper cat -combiner ./bad", "combiner"),
        ("-mapper cat -partitioner ./bad -numReduceTasks 2", "partitioner"),
        ("-mapper cat -reducer ./bad -postmapper cat", "reducer"),
        ("-mapper cat -reducer cat -postmapper ./bad", "postmapper"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in", numbered(40_000)).script("bad", "echo last words >&2; exit 7");
        let failed = format!("{stage} failed with exit status 7");
        sandbox.sh(&format!("streamrun -input in -output out {flags}")).fails(&[
            &failed,
            "./bad",
            "| last words",
        ]);
        assert_left_nothing(&sandbox);
    }
}

#[test]
fn a_stage_that_is_killed_names_the_signal_and_its_input() {
    let sandbox = Sandbox::new();
    sandbox.write("odd $(name) 'x'", "1\n").script("die", "cat; kill -9 $$");
    sandbox.sh("streamrun -input odd* -mapper ./die").fails(&["SIGKILL", "odd $(name) 'x'"]);
}

#[test]
fn a_failed_stage_is_not_waited_for_though_its_child_holds_the_pipes() {
    for stage in ["-mapper ./bad", "-mapper ./bad -mapper cat", "-mapper cat -reducer ./bad"] {
        for lines in [1, 100_000] {
            let sandbox = Sandbox::new();
            sandbox.script("bad", "exec 3<&0; (sleep 60; touch outlived) <&3 & exit 3");
            sandbox.sh(&format!("seq {lines} | streamrun {stage} -output out")).fails(&["exit status 3"]);
            assert_eq!(sandbox.names(""), ["bad"]);
        }
    }
}

#[test]
fn a_failure_stops_the_other_tasks() {
    let sandbox = Sandbox::new();
    sandbox
        .script("map", "[ $mapreduce_task_partition = 1 ] && exit 3; trap '' TERM; sleep 60; touch finished");
    sandbox.sh("seq 9 | streamrun -mapper ./map -splitSize 4 -workers 3").fails(&["exit status 3"]);
    assert_eq!(sandbox.names(""), ["map"]);
}

#[test]
fn what_a_stages_child_prints_late_is_kept() {
    Sandbox::new()
        .script("map", "mkfifo alive; (cat alive; echo 2) & exec 3> alive; echo 1")
        .sh("echo | streamrun -mapper ./map")
        .prints(&numbered(2));
}

#[test]
fn retries_repeat_no_record_and_no_count() {
    let sandbox = Sandbox::new();
    sandbox.script("flaky", FLAKY);
    let job = format!("seq 50000 | {RETRYING} -reducer './flaky reduces' -numReduceTasks 2 -output out");
    sandbox.sh(&job).succeeds().says(&["maps=3\n", "reduces=2\n", "Map output records=50000\n"]);
    sandbox.sh("sort -n out/*").prints(&numbered(50_000));
    assert_no_litter(&sandbox);
}

#[test]
fn retries_print_no_record_twice() {
    let sandbox = Sandbox::new();
    sandbox.script("flaky", FLAKY);
    sandbox.sh(&format!("seq 50000 | {RETRYING} -numReduceTasks 0")).prints(&numbered(50_000));
    let job = format!("seq 50000 | {RETRYING} -reducer './flaky reduces' -numReduceTasks 2 > printed");
    sandbox.sh(&format!("{job} && sort -n printed")).prints(&numbered(50_000));
}

#[test]
fn a_task_is_tried_as_often_as_asked_and_once_by_default() {
    for (flags, attempts) in
        [("", 1), ("-D mapreduce.map.maxattempts=3", 3), ("-D mapreduce.reduce.maxattempts=3", 1)]
    {
        let sandbox = Sandbox::new();
        sandbox
            .script("bad", "echo >> tries; false")
            .sh(&format!("echo | streamrun -mapper ./bad {flags}"))
            .fails(&["status 1"]);
        assert_eq!(sandbox.read("tries").len(), attempts);
    }
}

#[test]
fn a_silent_stage_times_out() {
    for (stage, mapper) in [("mapper", ""), ("combiner", "-mapper NONE"), ("reducer", "-mapper NONE")] {
        let sandbox = Sandbox::new();
        let job = format!(
            "echo a | streamrun -{stage} 'sleep 60' {mapper} -D mapreduce.task.timeout=500 -output out"
        );
        sandbox.sh(&job).fails(&[stage, "timed out", "sleep 60"]);
        assert_left_nothing(&sandbox);
    }
}

#[test]
fn a_stage_that_reports_is_not_silent() {
    let sandbox = Sandbox::new();
    // It goes on until a silent job, which starts later and has a longer timeout, has timed out.
    let silent = "echo | streamrun -mapper 'sleep 60' -D mapreduce.task.timeout=2500 2> log; touch outlasted";
    let report = "until [ -e outlasted ]; do echo reporter:status:busy >&2; sleep 0.05; done";
    sandbox.script("busy", &format!("({silent}) & {report}; cat"));
    sandbox.sh("echo 1 | streamrun -mapper ./busy -D mapreduce.task.timeout=2000").prints(&numbered(1));
    assert!(sandbox.read("log").contains("timed out"));
}

#[test]
fn a_stage_may_stop_reading() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "1\n".repeat(500_000));
    for flags in
        ["-mapper 'head -1'", "-mapper cat -mapper 'head -1' -mapper cat", "-mapper cat -reducer 'head -1'"]
    {
        sandbox.sh(&format!("streamrun -input in {flags}")).prints(&numbered(1));
    }
}

#[test]
fn a_stage_may_write_much_before_it_reads() {
    let sandbox = Sandbox::new();
    sandbox.script("eager", "seq 100000 >&2; seq 100000; cat");
    sandbox
        .sh("seq 100000 | streamrun -mapper ./eager -reducer 'wc -l' 2> log | tr -d ' '")
        .prints("200000\t\n");
    assert!(sandbox.read("log").contains("\n99999\n100000\n"));
}

/// The reader takes nothing until the job has ended.
#[test]
fn a_stalled_reader_does_not_hold_up_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.script(
        "map",
        "[ $mapreduce_task_partition = 0 ] && exec yes; until [ -e full ]; do sleep 0.01; done; exit 3",
    );
    sandbox
        .write("watch.py", "import select, time\nwhile select.select([], [1], [], 0)[1]: time.sleep(0.01)");
    let job = "seq 4 | streamrun -mapper ./map -numReduceTasks 0 -splitSize 4 -workers 2";
    let line = format!(
        "sh -c '( (python3 watch.py; touch full) & {job}; echo $? > status) | until [ -s status ]; do sleep 0.01; done'"
    );
    Background::start(&sandbox, &line).wait();
    assert_eq!(sandbox.read("status"), "1\n");
}
