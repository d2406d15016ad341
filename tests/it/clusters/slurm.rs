//! `-runner slurm`.

mod hosts;
mod site;

use super::{gives_the_local_result, start};
use crate::stores::place::variable;
use crate::support::{Sandbox, wait_until};

const SLURM: &str = "-runner slurm";
const COUNT: &str = "-input numbers -splitSize 20K -reducer 'uniq -c' -numReduceTasks 3";

fn sandbox() -> Sandbox {
    variable("SLURM_CONF");
    let sandbox = Sandbox::new();
    sandbox.sh("seq 30000 > numbers").succeeds();
    sandbox
}

/// A mapper that counts and prints, and then stalls in the first attempt of split 5.
fn stalling_mapper(sandbox: &Sandbox) {
    sandbox.script(
        "stall",
        r#"echo reporter:counter:mine,starts,1 >&2
cut -c1-2
if [ "$mapreduce_task_partition" = 5 ] && [ ! -e stalled ]; then
  trap 'exit 0' TERM
  echo "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" > id && mv id stalled
  sleep 600
fi
echo end"#,
    );
}

#[test]
#[ignore = "needs tests/services"]
fn the_document_jobs_run() {
    super::document_jobs_give_their_expected_output(&sandbox(), SLURM);
}

#[test]
#[ignore = "needs tests/services"]
fn gcide_is_counted() {
    super::gcide_gives_the_local_result(&sandbox(), SLURM);
}

#[test]
#[ignore = "needs tests/services"]
fn every_kind_of_job_gives_the_local_bytes() {
    let sandbox = sandbox();
    sandbox.write("it's $(a) %j/shipped", "words\n");
    for job in [
        "-input numbers -splitSize 9K -mapper 'cut -c1' -combiner 'uniq -c' -reducer cat -memory 4M",
        "-input numbers -splitSize 20K -mapper rev -reducer cat -partitioner range -numReduceTasks 4",
        "-input numbers -splitSize 50K -mapper 'cat - side' -files \"$(echo it*)/shipped#side\" -reducer NONE",
        "-input numbers -splitSize 20K -mapper rev -reducer cat -partitioner range -numReduceTasks 2 -parallel \
         -D mapreduce.map.output.compress=true -D mapreduce.map.output.compress.codec=GzipCodec",
        "-splitSize 50K -mapper rev -reducer cat -outputformat SequenceFileOutputFormat < numbers",
    ] {
        gives_the_local_result(&sandbox, &format!("{SLURM} -workDir it*"), job);
    }
    assert_eq!(sandbox.names("it's $(a) %j"), ["shipped"]);
    let piped = "cat numbers | streamrun -splitSize 20K -mapper rev -reducer NONE";
    sandbox.sh(&format!("{piped} {SLURM}")).prints(&sandbox.sh(piped).succeeds().stdout);
}

#[test]
#[ignore = "needs tests/services"]
fn many_splits_make_few_jobs_within_the_array_limit() {
    let sandbox = sandbox();
    let job = "-input numbers -splitSize 100 -mapper TokenCountMapper -reducer LongSumReducer";
    sandbox.script("spy/sbatch", r#"echo "$@" >> submitted; PATH=${PATH#*:}; exec sbatch "$@""#);
    sandbox.sh(&format!("streamrun {job} -output local")).succeeds();
    let flags = "-slurmJobs 6 -slurmPartition main -slurmTime 9 -cmdenv TOKEN=hush -D fs.s3a.secret.key=hush";
    sandbox.sh(&format!("PATH=$PWD/spy:$PATH streamrun {SLURM} {flags} {job} -output out")).succeeds();
    sandbox.sh("diff -r local out").succeeds();
    let submitted = sandbox.read("submitted");
    assert_eq!(submitted.lines().count(), 2);
    assert!(["--array=0-5 ", "--partition=main ", "--time=9 "].iter().all(|word| submitted.contains(word)));
    assert!(!submitted.contains("hush"));

    sandbox.script("spy/sbatch", r#"echo "$@" >&2; exit 1"#);
    let wide = format!("PATH=$PWD/spy:$PATH streamrun {SLURM} -slurmJobs 5000 {job}");
    sandbox.sh(&wide).fails(&["sbatch failed", "--array=0-49 "]);
}

#[test]
#[ignore = "needs tests/services"]
fn an_allocation_runs_steps() {
    let sandbox = sandbox();
    sandbox.sh(&format!("streamrun {COUNT} -mapper 'cut -c1-2' -output local")).succeeds();
    sandbox.script("in-step", r#"[ -n "$SLURM_STEP_ID" ] && [ -z "$SLURM_ARRAY_JOB_ID" ] && cut -c1-2"#);
    sandbox.sh(&format!("salloc -N2 -n2 streamrun {SLURM} {COUNT} -mapper ./in-step -output out")).succeeds();
    sandbox.sh("diff -r local out").succeeds();
}

#[test]
#[ignore = "needs tests/services"]
fn a_cancelled_or_requeued_task_changes_nothing() {
    for blow in ["scancel", "scontrol requeue", "scancel --full --signal=KILL"] {
        let sandbox = sandbox();
        stalling_mapper(&sandbox);
        let job = start(&sandbox, &format!("streamrun {SLURM} {COUNT} -mapper ./stall -output out"));
        wait_until("a task stalls", || sandbox.path("stalled").exists());
        sandbox.sh(&format!("{blow} $(cat stalled)")).succeeds();
        let ended = job.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.success() && said.contains("starts=9\n"), "{blow}: {said}");
        sandbox.sh(&format!("streamrun {COUNT} -mapper ./stall -output local")).says(&["starts=9\n"]);
        sandbox.sh("diff -r local out").succeeds();
    }
}

#[test]
#[ignore = "needs tests/services"]
fn failures_and_retries_read_as_they_do_locally() {
    let sandbox = sandbox();
    sandbox.script("flaky", r#"case $mapreduce_task_attempt_id in *_0) echo oops >&2; exit 3 ;; esac; cat"#);
    let job = "-input numbers -mapper ./flaky";
    let quietly = format!("{job} -output out -quiet");
    let local = sandbox.sh(&format!("streamrun {quietly}")).fails(&["exit status 3", "| oops"]);
    let said = sandbox.sh(&format!("streamrun {SLURM} {quietly}")).fails(&[", on node"]).stderr;
    assert_eq!(said.replace(", on node1", "").replace(", on node2", ""), local.stderr);
    assert_eq!(sandbox.names(""), ["flaky", "numbers"]);
    gives_the_local_result(&sandbox, SLURM, &format!("{job} -D mapreduce.map.maxattempts=2"));
}

#[test]
#[ignore = "needs tests/services"]
fn a_task_that_is_always_lost_fails_the_job() {
    let sandbox = sandbox();
    sandbox.script("doomed", "scancel $SLURM_JOB_ID; sleep 600");
    let ran = sandbox.sh(&format!("streamrun {SLURM} -input numbers -mapper ./doomed -output out"));
    ran.fails(&["map task 0 was lost 5 times", "CANCELLED"]);
}

#[test]
#[ignore = "needs tests/services"]
fn a_job_that_is_stopped_leaves_no_slurm_job_and_no_file() {
    for signal in ["INT", "KILL"] {
        let sandbox = sandbox();
        stalling_mapper(&sandbox);
        let job = start(&sandbox, &format!("streamrun {SLURM} {COUNT} -mapper ./stall -output out"));
        wait_until("a task stalls", || sandbox.path("stalled").exists());
        sandbox.sh(&format!("kill -{signal} {}", job.id())).succeeds();
        assert!(!job.wait_with_output().unwrap().status.success());
        wait_until("the queue empties", || {
            sandbox.sh("squeue -h -j $(cut -d_ -f1 stalled)").stdout.is_empty()
        });
        assert_eq!(sandbox.names(""), ["numbers", "stall", "stalled"]);
    }
}

#[test]
#[ignore = "needs tests/services"]
fn a_work_folder_that_the_nodes_lack_is_explained() {
    let sandbox = sandbox();
    // The batch script gets a folder that is not there, as on a node that does not mount it.
    sandbox.script(
        "spy/sbatch",
        r#"PATH=${PATH#*:}
for word; do shift; [ -d "$word" ] && word=$word-unmounted; set -- "$@" "$word"; done
exec sbatch "$@""#,
    );
    let ran = sandbox.sh(&format!("PATH=$PWD/spy:$PATH streamrun {SLURM} {COUNT} -mapper cat -output out"));
    ran.fails(&["the nodes cannot see the work folder", "-workDir"]);
}

#[test]
#[ignore = "needs tests/services"]
fn parallel_cuts_the_work_to_fill_the_elements() {
    let sandbox = sandbox();
    sandbox.script("stage", "echo $1 >> starts; exec rev");
    let job = "-input numbers -mapper './stage map' -reducer './stage reduce'";
    gives_the_local_result(&sandbox, &format!("{SLURM} -slurmJobs 2 -parallel"), job);
    // One of each is the local run's.
    sandbox.sh("sort starts | uniq -c | xargs").prints("3 map 3 reduce\n");
}

#[test]
#[ignore = "needs tests/services"]
fn nodes_observe_and_the_submitter_keeps_their_work() {
    let sandbox = sandbox();
    sandbox
        .script("stage", "echo $1 >> ../starts; cat - $1.txt")
        .write("map.txt", "1\n")
        .write("reduce.txt", "1\n");
    let job = "streamrun -input numbers -splitSize 90K -mapper './stage map' -reducer './stage reduce'";
    for (change, starts) in [("true", "map map reduce"), ("true", ""), ("echo 2 > reduce.txt", "reduce")] {
        let resume =
            format!("{change}; : > ../starts; {job} {SLURM} -resume -output out; sort ../starts | xargs");
        sandbox.sh(&resume).prints(&format!("{starts}\n"));
        sandbox.sh(&format!("{job} | cmp - out/part-00000")).succeeds();
    }
}

#[test]
#[ignore = "needs tests/services"]
fn resume_notices_a_variable_that_slurm_exports() {
    let sandbox = sandbox();
    sandbox.script("mode", "cat > /dev/null; echo $MODE");
    let job = format!("streamrun {SLURM} -resume -input numbers -output out -mapper ./mode -reducer NONE");
    for mode in ["a", "b"] {
        sandbox.sh(&format!("{job} -slurmOption --export=ALL,MODE={mode}")).succeeds();
        assert_eq!(sandbox.read("out/part-00000"), format!("{mode}\t\n"));
    }
}

/// A mapper that counts and prints, and then kills its element in the first attempt of split 5 on a node.
fn crashing_mapper(sandbox: &Sandbox) {
    sandbox.script(
        "crash",
        r#"echo reporter:counter:mine,starts,1 >&2
cut -c1-2
if [ "$mapreduce_task_partition" = 5 ] && [ -n "$SLURM_ARRAY_JOB_ID" ] && [ ! -e crashed ]; then
  printf %s "$SLURMD_NODENAME" > crashed
  kill -KILL $PPID
  exit
fi
echo end"#,
    );
}

#[test]
#[ignore = "needs tests/services"]
fn an_element_that_crashes_is_replaced_on_another_node() {
    let sandbox = sandbox();
    crashing_mapper(&sandbox);
    sandbox.script("spy/sbatch", r#"echo "$@" >> submitted; PATH=${PATH#*:}; exec sbatch "$@""#);
    let job = format!("{COUNT} -mapper ./crash");
    sandbox.sh(&format!("streamrun {job} -output local")).succeeds();
    let ran = sandbox.sh(&format!("PATH=$PWD/spy:$PATH streamrun {SLURM} {job} -output out")).succeeds();
    sandbox.sh("diff -r local out").succeeds();
    let node = sandbox.read("crashed");
    ran.says(&[&format!("ended as FAILED on {node}"), "starts=9\n"]);
    sandbox.sh(&format!("grep -e 'streamrun-reduce.* --exclude={node} ' submitted")).succeeds();

    sandbox.script("doomed", "kill -KILL $PPID");
    let ran = sandbox.sh(&format!("streamrun {SLURM} -input numbers -mapper ./doomed"));
    ran.fails(&["map task 0 was lost 5 times", "its log ends: ", "the engine was killed by SIGKILL"]);
}

#[test]
#[ignore = "needs tests/services"]
fn with_no_answer_from_squeue_a_dead_element_is_found_by_its_silence() {
    let sandbox = sandbox();
    crashing_mapper(&sandbox);
    sandbox.script("../bin/squeue", "echo 'Unable to contact slurm controller' >&2; exit 1");
    let runner = format!("{SLURM} -D mapreduce.task.timeout=15000");
    let [_, ran] = gives_the_local_result(&sandbox, &runner, &format!("{COUNT} -mapper ./crash"));
    let silence = format!("has given no sign of life on {}", sandbox.read("crashed"));
    let said = ran.says(&[&silence, "starts=9\n"]).stderr;
    assert_eq!(said.matches("the job goes on, though squeue failed: Unable to").count(), 1, "{said}");
}
