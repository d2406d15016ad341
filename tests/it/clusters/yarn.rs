//! `-runner yarn`.

use super::{gives_the_local_result, start, wait_until};
use crate::stores::place::variable;
use crate::support::Sandbox;

/// Puts the test cluster's commands on the sandbox's PATH, and returns the flag.
fn yarn(sandbox: &Sandbox) -> &'static str {
    sandbox
        .script("../bin/hadoop", &format!("exec '{}/hadoop' \"$@\"", variable("STREAMRUN_TEST_HADOOP_BIN")));
    sandbox
        .script("../bin/mapred", &format!("exec '{}/mapred' \"$@\"", variable("STREAMRUN_TEST_HADOOP_BIN")));
    "-runner yarn"
}

#[test]
#[ignore = "needs tests/services"]
fn the_document_jobs_run() {
    let sandbox = Sandbox::new();
    super::document_jobs_give_their_expected_output(&sandbox, yarn(&sandbox));
}

#[test]
#[ignore = "needs tests/services"]
fn gcide_is_counted() {
    let sandbox = Sandbox::new();
    super::gcide_gives_the_local_result(&sandbox, yarn(&sandbox));
}

#[test]
#[ignore = "needs tests/services"]
fn programs_files_and_counters_carry_over() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a, b: [c]", "k 2\nk 10\nj 1\n").write("my side", "side\n");
    sandbox.script(
        "tools/tag",
        r#"echo reporter:counter:mine,tasks,1 >&2
sed "s/ /	/; s|$|	$(cat note) $WORD ${mapreduce_map_input_file##*/}|""#,
    );
    let job = "-input in -mapper tools/tag -mapper cat -files 'my side#note' -cmdenv 'WORD=a  \"b' \
        -reducer cat -postmapper 'tr a-z A-Z' -numReduceTasks 2 -D stream.num.map.output.key.fields=2 \
        -partitioner KeyFieldBasedPartitioner -D mapreduce.partition.keypartitioner.options=-k1,1 \
        -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator \
        -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2n'";
    for ran in gives_the_local_result(&sandbox, yarn(&sandbox), job) {
        ran.says(&["tasks=1\n", "Reduce output records=3\n"]);
    }
}

#[test]
#[ignore = "needs tests/services"]
fn a_failure_in_any_link_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.script("bad", "echo oops >&2; exit 3").write("in", "a\n");
    let job = format!("streamrun {} -input in -mapper ./bad -mapper cat -output out", yarn(&sandbox));
    sandbox.sh(&job).fails(&["mapper 1 of 2 failed with exit status 3", "| oops"]);
    assert_eq!(sandbox.names(""), ["bad", "in"]);
}

#[test]
#[ignore = "needs tests/services"]
fn ctrl_c_kills_the_application() {
    let sandbox = Sandbox::new();
    let note = sandbox.path("job");
    sandbox.script("stall", &format!("echo $mapreduce_job_id > '{}'; sleep 600", note.display()));
    let job =
        start(&sandbox, &format!("streamrun {} -input stall -mapper ./stall -output out", yarn(&sandbox)));
    wait_until("the mapper starts", || note.exists());
    sandbox.sh(&format!("kill -INT {}", job.id())).succeeds();
    assert!(!job.wait_with_output().unwrap().status.success());
    wait_until("it is killed", || {
        sandbox.sh("mapred job -status $(cat job)").stdout.contains("state: KILLED")
    });
}

#[test]
fn the_stand_ins_are_never_taken_for_hadoop() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").sh("streamrun shim links && mkdir -p home/bin").succeeds();
    sandbox.sh("cp -L links/hadoop links/mapred home/bin").succeeds();
    let job = "PATH=$PWD/links:$PWD/../bin HADOOP_HOME=$PWD/home HADOOP_MAPRED_HOME= \
        streamrun -runner yarn -input in -mapper bundled:split -output out";
    sandbox.sh(job).fails(&["needs real Hadoop", "stand-ins do not count"]);
}

#[test]
fn a_script_that_runs_a_stand_in_is_not_taken_for_hadoop_either() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").sh("streamrun shim links").succeeds();
    for name in ["hadoop", "mapred"] {
        let stand_in = sandbox.path("links").join(name);
        sandbox.script(&format!("wrappers/{name}"), &format!("exec '{}' \"$@\"", stand_in.display()));
    }
    let job = "PATH=$PWD/wrappers:$PATH streamrun -runner yarn -input in -mapper cat -output out";
    sandbox.sh(job).fails(&["needs real Hadoop", "leads to streamrun's stand-in"]);
    assert_eq!(sandbox.names(""), ["in", "links", "wrappers"]);
}

#[test]
fn a_dry_run_prints_the_command_and_no_secret() {
    let sandbox = Sandbox::new();
    let job = "streamrun -runner yarn -dryRun -input in -mapper cat -reducer cat -numReduceTasks 2 -output out \
        -D my.own=1 -D fs.s3a.secret.key=hush -cmdenv TOKEN=hush";
    let shown = sandbox.write("in", "a\n").sh(job).succeeds().stdout;
    for part in ["mapred streaming ", "my.own=1", "-mapper './streamrun task yarn map'", "-numReduceTasks 2"]
    {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    assert!(!shown.contains("hush"), "{shown}");
}

#[test]
fn what_cannot_carry_over_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for (flags, name) in [
        ("-mapper cat -skipHeader 1", "-skipHeader"),
        ("-mapper cat -partitioner range", "-partitioner range"),
        ("-mapper cat -outputByKey", "-outputByKey"),
        ("-mapper cat -combiner cat -D stream.num.map.output.key.fields=2", "-combiner"),
        ("-mapper InverseMapper", "InverseMapper"),
    ] {
        let job = format!("streamrun -runner yarn -dryRun -input in -output out {flags}");
        sandbox.sh(&job).fails(&[name, "does not carry over"]);
    }
}
