//! `-runner yarn`.

use super::stores::{assert_same, upload};
use super::{gives_the_local_result, start};
use crate::stores::place::{Kind, Place, variable};
use crate::support::{Sandbox, wait_until};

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
    let place = Place::new(Kind::Hdfs);
    let job = format!(
        "streamrun {} -input in -mapper ./bad -mapper cat -D mapreduce.map.maxattempts=1",
        yarn(&sandbox)
    );
    for output in ["out".to_owned(), format!("'{}{}/[a] b/out'", place.root, place.folder)] {
        sandbox
            .sh(&format!("{job} -output {output}"))
            .fails(&["mapper 1 of 2 failed with exit status 3", "| oops"]);
    }
    assert_eq!(sandbox.names(""), ["bad", "in"]);
    assert_eq!(place.names(&format!("{}/[a] b", place.folder)), [""; 0]);
}

/// Makes `hadoop fs -get` fail.
fn break_fetching(sandbox: &Sandbox) {
    let hadoop = format!("'{}/hadoop'", variable("STREAMRUN_TEST_HADOOP_BIN"));
    let fail = r#"case "$*" in *" -get "*) echo 'No space left on device' >&2; exit 1; esac"#;
    sandbox.script("../bin/hadoop", &format!("{fail}; exec {hadoop} \"$@\""));
}

#[test]
#[ignore = "needs tests/services"]
fn an_output_on_hdfs_is_renamed_and_resume_knows_it() {
    let (place, sandbox) = (Place::new(Kind::Hdfs), Sandbox::new());
    let runner = yarn(&sandbox);
    break_fetching(&sandbox);
    sandbox.sh("mkdir in && seq 1000 | gzip > in/a.gzip && seq 5 > in/b").succeeds();
    let input = upload(&place, &sandbox.path("in"), "in");
    let job =
        format!("streamrun -input {input} -mapper 'wc -l' -reducer cat -numReduceTasks 2 -partNames java");
    sandbox.sh(&format!("{job} -output local")).succeeds();
    place.publish(&[("old", b"")]);
    let job = format!("{job} {runner} -resume -overwrite -output {}", place.url());
    sandbox.sh(&job).succeeds();
    assert_same(&sandbox, &place.url(), "local");
    assert_eq!(place.staged(), 0);
    sandbox.sh(&job).succeeds().says(&["up to date"]);
}

#[test]
#[ignore = "needs tests/services"]
fn a_finished_output_stays_until_it_is_safe_elsewhere() {
    let (place, sandbox) = (Place::new(Kind::Hdfs), Sandbox::new());
    let job = format!("streamrun {} -input in -mapper cat -reducer NONE -output", yarn(&sandbox));
    let read_kept = |stderr: String| {
        let folder = stderr.split_once("is kept in ").unwrap().1.split(',').next().unwrap().to_owned();
        sandbox.sh(&format!("hadoop fs -cat '{folder}/{{part-*,output/part-*}}'")).prints("a\t\n");
    };
    break_fetching(sandbox.write("in", "a\n"));
    read_kept(sandbox.sh(&format!("{job} out")).fails(&["No space left"]).stderr);

    let real = variable("STREAMRUN_TEST_HADOOP_BIN");
    sandbox.script("../bin/mapred", &format!("'{real}/mapred' \"$@\" && hadoop fs -mkdir {}", place.url()));
    let stderr = sandbox.sh(&format!("{job} {}", place.url())).fails(&["another job made it"]).stderr;
    sandbox.sh(&format!("streamrun -input in -mapper cat -output {}-2", place.url())).succeeds();
    read_kept(stderr);

    sandbox.script("../bin/mapred", &format!("'{real}/mapred' \"$@\"; exit 5"));
    read_kept(sandbox.sh(&format!("{job} {}-3", place.url())).fails(&["exit status: 5"]).stderr);
}

/// Hadoop's local mode is quicker, and reads and writes files in the same way.
fn local_mode(sandbox: &Sandbox, site: &str) -> String {
    sandbox.write("conf/core-site.xml", "<configuration/>");
    sandbox.write("conf/mapred-site.xml", format!("<configuration>{site}</configuration>"));
    format!("HADOOP_CONF_DIR=conf streamrun {}", yarn(sandbox))
}

#[test]
#[ignore = "needs tests/services"]
fn codecs_follow_the_job_and_not_hadoops_habits() {
    let sandbox = Sandbox::new();
    let streamrun =
        local_mode(&sandbox, "<property name='mapreduce.output.fileoutputformat.compress' value='true'/>");
    sandbox.sh("mkdir in && seq 1000 | gzip > in/a.gzip && seq 2000 | gzip > in/b.GZ").succeeds();
    sandbox.sh(&format!("{streamrun} -input in -mapper 'wc -l' -reducer cat")).prints("1000\t\n2000\t\n");
}

#[test]
#[ignore = "needs tests/services"]
fn an_output_that_is_too_large_for_the_temporary_folder_comes_file_by_file() {
    let (place, sandbox) = (Place::new(Kind::S3), Sandbox::new());
    let streamrun = local_mode(&sandbox, "");
    let real = variable("STREAMRUN_TEST_HADOOP_BIN");
    // Hadoop's client overstates every size.
    sandbox.script(
        "../bin/mapred",
        &format!("'{real}/mapred' \"$@\" 2>&1 | sed 's/Bytes Written=/&999999999999/' >&2"),
    );
    let log = sandbox.path("calls");
    let hadoop =
        format!("echo \"$*\" >> '{}'; '{real}/hadoop' \"$@\" | sed 's/ part-/999999999999&/'", log.display());
    sandbox.script("../bin/hadoop", &hadoop).write("in", "a\nb\nc\n");
    let job = "-input in -mapper cat -reducer cat -numReduceTasks 2";
    sandbox
        .sh(&format!("streamrun {job} -output local && {streamrun} {job} -output {}", place.url()))
        .succeeds();
    assert_same(&sandbox, &place.url(), "local");
    assert_eq!(
        sandbox
            .read("calls")
            .lines()
            .filter(|call| call.contains(" -get ") && call.contains("part-"))
            .count(),
        2
    );
}

#[test]
fn hadoop_2_is_given_its_streaming_jar() {
    let sandbox = Sandbox::new();
    sandbox.script("home/bin/hadoop", "").script("home/bin/mapred", "").write("in", "a\n");
    sandbox.write("home/share/hadoop/tools/lib/hadoop-streaming-2.10.2.jar", "");
    let job = "PATH=$PWD/home/bin:$PATH streamrun -runner yarn -dryRun -input in -mapper cat -output out";
    let shown = sandbox.sh(job).succeeds().stdout;
    assert!(shown.contains("hadoop jar ") && shown.contains("hadoop-streaming-2.10.2.jar"), "{shown}");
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
    assert!(!shown.contains("hush") && !shown.contains("maxattempts"), "{shown}");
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
