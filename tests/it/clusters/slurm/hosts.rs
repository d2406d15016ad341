//! `-runner slurm` on separate hosts with a caching file system, while things go wrong.
//!
//! No test counts on a time. A stage that must be slow waits for a file, or for the other tasks.

use super::site::Site;
use crate::clusters::EXAMPLES;
use crate::support::wait_until;

const JOB: &str = "streamrun -runner slurm -input in -output out -reducer cat -numReduceTasks 2";
/// Slurm 23.02 changed the third column from a wait status to `STATUS:SIGNAL`.
const SQUEUE_23: &str = r#"command -p squeue "$@" | awk '{ $3 = int($3 / 256) ":" $3 % 128; print }'"#;

/// `./map` notes each start and each end beside the job's folder, and runs `body` in between.
fn mapper(site: &Site, body: &str) {
    site.files.sh("mkdir -p ../started ../ended").succeeds();
    let script = format!(
        r#"task=$mapreduce_task_partition element=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
wait_for() {{ until eval "$1"; do sleep 0.2; done; }}
tell() {{ echo "$2" > ../$1.new && mv ../$1.new ../$1; }}
: > ../started/$task.$(hostname).$$
{body}
cat
: > ../ended/$task"#
    );
    site.files.script("map", &script);
}

fn starts(site: &Site) -> Vec<String> {
    site.files.names("../started")
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn every_example_gives_the_local_bytes() {
    let site = Site::new();
    site.files.sh(&format!("cp -r '{EXAMPLES}' examples && mkdir local slurm")).succeeds();
    // It needs dozens of rounds to settle, and each waits for the caches twice.
    site.files.sh("sed -i '/^until/d; s/^rounds = .*/rounds = 2/' examples/pagerank/flow.toml").succeeds();
    let all = r#"for flow in examples/*/flow.toml; do
  name=$(basename "${flow%/*}")
  streamrun flow $flow -D output=$PWD/local/$name -quiet &&
    streamrun flow $flow -D output=$PWD/slurm/$name -quiet -runner slurm -slurmJobs 2 &
done; wait"#;
    let ran = site.sh(all);
    let compared = site.files.sh("diff -r local slurm");
    assert_eq!(compared.code, Some(0), "{}{}", ran.stderr, compared.stdout);
    assert_eq!(
        site.files.names("slurm").len(),
        site.files.sh("ls examples/*/flow.toml").stdout.lines().count()
    );
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn scratch_outputs_go_where_the_nodes_can_read_them() {
    let site = Site::new();
    site.files.script("second", "[ -e ../mended ] && cat").script("first", ": > ../$(hostname).$$; cat");
    let flow = "[jobs.a]\ninput = 'in'\nmapper = './first'\n\
                [jobs.b]\ninput = '${jobs.a}'\nmapper = './second'\noutput = 'out'\n";
    site.files.write("flow.toml", flow);
    let (line, starts) =
        ("streamrun flow flow.toml -runner slurm -workDir ../far -resume", "ls ../node* | wc -l");
    site.sh(line).fails(&["job b"]);
    site.files.sh("ls ../far/_streamrun-flow-*/job-a/_SUCCESS").succeeds();
    site.files.write("../mended", "");
    wait_until("the nodes see the mark", || site.sh("srun -N2 test -e ../mended").code == Some(0));
    site.succeeds(site.start(line));
    site.files.sh(starts).prints("8\n");
    assert!(site.files.names("../far").is_empty());
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_test_runs_in_a_mirror_that_the_nodes_can_see() {
    let site = Site::new();
    site.files.script("map", "tee stray").write("tests/one/input", "b\t1\na\t2\n");
    site.files.write("tests/one/expected", "a\t2\nb\t1\n");
    site.files.write("flow.toml", "[params]\ninput = 'in'\noutput = 'out'\n[jobs.a]\ninput = '${input}'\noutput = '${output}'\nmapper = './map'\n");
    assert!(site.sh("streamrun test -runner slurm").succeeds().stdout.contains("1 passed"));
    assert_eq!(site.files.names(""), ["flow.toml", "in", "map", "tests"]);
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_folder_that_only_this_host_has_is_explained_by_slurm_22_and_23() {
    let site = Site::new();
    for squeue in [r#"command -p squeue "$@""#, SQUEUE_23] {
        site.files.script("spy/squeue", squeue);
        let ran = site.sh(&format!("{JOB} -mapper cat -workDir /tmp/private"));
        ran.fails(&["the nodes cannot see the work folder /tmp/private", "-workDir"]);
    }
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_journal_that_comes_after_its_elements_end_loses_nothing() {
    let site = Site::new();
    mapper(&site, "");
    for squeue in [SQUEUE_23, "echo 'Invalid job id specified' >&2; exit 1"] {
        site.files.script("spy/squeue", squeue).sh("rm -f ../started/*").succeeds();
        site.succeeds(site.start(&format!("{JOB} -mapper ./map -overwrite")));
        assert!(starts(&site).len() == 8 && !site.said().contains("warning"), "{}", site.said());
    }
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn stages_get_the_environment_whatever_the_site_exports() {
    let site = Site::new();
    let job = "streamrun -runner slurm -input in/0 -mapper 'printenv MINE' -numReduceTasks 0";
    site.sh(&format!("MINE=on SBATCH_EXPORT=NONE {job}")).prints("on\t\n");
    site.sh(&format!("MINE=on salloc -n1 env SLURM_EXPORT_ENV=NONE {job}")).prints("on\t\n");
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_drained_partition_and_a_silent_controller_are_waited_out() {
    let site = Site::new();
    mapper(&site, "[ $task != 7 ] || { tell last; wait_for '[ -e ../go ]'; }");
    let away = "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1";
    site.files
        .script("spy/scontrol", &format!(r#"mkdir ../once && {{ {away}; }}; command -p scontrol "$@""#));
    site.files.script("spy/squeue", &format!(r#"[ -e ../last ] && {{ {away}; }}; command -p squeue "$@""#));
    let job = site.start(&format!("{JOB} -mapper ./map"));
    site.wait_until_said("the job goes on, though squeue failed");
    site.sh("scontrol update PartitionName=main State=DRAIN").succeeds();
    site.files.write("../go", "");
    site.wait_until_said("trying again for up to 10 minutes, since sbatch failed");
    site.sh("scontrol update PartitionName=main State=UP").succeeds();
    site.succeeds(job);
    assert_eq!(starts(&site).len(), 8);
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_submit_limit_narrows_the_array_and_a_call_that_timed_out_does_no_harm() {
    let site = Site::new();
    site.files.script(
        "spy/sbatch",
        r#"case "$*" in
  *--array=0-[2-9]*) echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1 ;;
  *streamrun-reduce*) if mkdir ../once; then
    command -p sbatch "$@"; echo 'Socket timed out on send/recv operation' >&2; exit 1; fi ;;
esac
command -p sbatch "$@""#,
    );
    site.succeeds(site.start(&format!("{JOB} -mapper cat")));
    assert!(
        site.said().contains("-slurmJobs") && site.said().contains("Socket timed out"),
        "{}",
        site.said()
    );
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_failed_task_is_tried_on_another_node_and_the_bad_one_is_named() {
    let site = Site::new();
    // The sound node waits, so that the other surely gets tasks.
    mapper(&site, "[ $(hostname) = node2 ] && exit 1; wait_for 'ls ../started | grep -q node2'");
    for start in ["", "salloc -N2 -n4"] {
        site.files.sh("rm -f ../started/*").succeeds();
        site.succeeds(
            site.start(&format!("{start} {JOB} -mapper ./map -overwrite -D mapreduce.map.maxattempts=2")),
        );
        assert!(site.said().contains(", on node2"), "{}", site.said());
    }
    site.files.sh("rm -f ../started/*").succeeds();
    site.sh(&format!("{JOB} -mapper ./map -overwrite")).fails(&["exit status 1", ", on node2"]);
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_task_is_tried_on_the_same_node_if_there_is_no_other() {
    let site = Site::new();
    mapper(&site, "case $task$mapreduce_task_attempt_id in 3*_0) exit 1 ;; esac");
    let job = format!("{JOB} -mapper ./map -overwrite -D mapreduce.map.maxattempts=2");
    site.succeeds(site.start(&format!("{job} -slurmOption --exclude=node2")));
    assert!(starts(&site).iter().all(|start| start.contains("node1")));
    site.succeeds(site.start(&format!("salloc -n2 {job}")));
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_frozen_element_is_replaced() {
    let site = Site::new();
    let stall = "tell stalled $element; while sleep 0.5; do echo reporter:status:alive >&2; done";
    mapper(&site, &format!("if [ $task = 1 ] && [ ! -e ../stalled ]; then {stall}; fi"));
    let job = site.start(&format!("{JOB} -mapper ./map -D mapreduce.task.timeout=15000"));
    site.wait_for("../stalled");
    site.sh(&format!("scancel --full --signal=STOP {}", site.files.read("../stalled"))).succeeds();
    site.succeeds(job);
    assert!(site.said().contains("has given no sign of life on node"), "{}", site.said());
    site.wait_for_an_empty_queue();
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_held_element_is_replaced() {
    let site = Site::new();
    let script = r#"mkdir ../once && set -- --hold "$@"; command -p sbatch "$@""#;
    site.files.script("spy/sbatch", script);
    site.succeeds(site.start(&format!("{JOB} -mapper cat")));
    assert!(site.said().contains("is held (JobHeld"), "{}", site.said());
    site.wait_for_an_empty_queue();

    site.files.script("spy/sbatch", r#"command -p sbatch --hold "$@""#);
    site.sh(&format!("{JOB} -mapper cat -overwrite -slurmJobs 1"))
        .fails(&["5 times, and ran none", "is held"]);
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn no_task_waits_for_a_straggler_and_no_phase_for_a_queued_element() {
    let site = Site::new();
    mapper(&site, "[ $task != 0 ] || wait_for '[ $(ls ../ended | wc -l) = 7 ]'");
    // Of four elements, two never start.
    let script = r#"id=$(command -p sbatch --begin=now+1hour "$@") && echo $id
for element in 0 1; do scontrol update JobId=${id}_$element StartTime=now 2>/dev/null; done; true"#;
    site.files.script("spy/sbatch", script);
    site.succeeds(site.start(&format!("{JOB} -mapper ./map")));
    site.wait_for_an_empty_queue();
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn an_element_that_is_requeued_after_its_work_does_not_stay_in_the_queue() {
    let site = Site::new();
    let wait = "wait_for '[ -e ../go ]'";
    let other = "wait_for 'ls ../started | grep -q ^0'; tell ended.$task $element";
    mapper(&site, &format!("if [ $task = 0 ]; then {wait}; else {other}; fi"));
    let job = site.start(&format!("{JOB} -mapper ./map -slurmJobs 2"));
    site.wait_for("../ended/7");
    let other = site.files.read("../ended.7");
    wait_until("it ends", || site.sh(&format!("squeue --noheader --jobs {other}")).stdout.is_empty());
    site.sh(&format!("scontrol requeue {other}")).succeeds();
    site.files.write("../go", "");
    site.succeeds(job);
    // Slurm holds it back for two minutes, and then it would run and end by itself.
    site.sh("squeue --noheader --states=PENDING").prints("");
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn every_cpu_of_an_allocation_is_used() {
    let site = Site::new();
    for (shape, cpus) in [("-n1 -c2", 2), ("-N2 --ntasks-per-node=1 -c2", 4)] {
        mapper(&site, "wait_for \"[ \\$(ls ../started | wc -l) -ge $CPUS ]\"");
        site.files.sh("rm -f ../started/*").succeeds();
        site.succeeds(
            site.start(&format!("salloc {shape} {JOB} -mapper ./map -overwrite -cmdenv CPUS={cpus}")),
        );
    }
}

/// A mapper whose tasks from the fifth on stall while their Slurm job has the comment `stall`. A file that said so
/// would be something that their work depends on.
fn stalling_mapper(site: &Site) {
    let body = r#"read key number; echo "started $number" >&2
while [ $number -ge 4 ] && [ "$(command -p squeue -h -j $SLURM_JOB_ID -o %k)" = stall ]; do sleep 0.3; done
printf '%s\t%s\n' $key $number"#;
    site.files.script("map", body);
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_job_whose_allocation_ran_out_goes_on_in_the_next() {
    let site = Site::new();
    stalling_mapper(&site);
    let line = format!("{JOB} -mapper ./map -slurmJobs 1 -resume");
    let mut job = site.start(&format!("salloc -n1 -w node1 --comment=stall --kill-command=TERM {line}"));
    site.wait_until_said("started 4");
    site.sh("scancel --partition=main").succeeds();
    assert!(!job.wait().unwrap().success());
    site.succeeds(site.start(&format!("salloc -n1 -w node2 {line}")));
    assert!(site.said().contains("map: 4 of 8 tasks reused"), "{}", site.said());
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn what_the_nodes_finish_after_the_submitter_has_died_is_reused_unless_it_is_stale() {
    let site = Site::new();
    stalling_mapper(&site);
    let line = format!("{JOB} -mapper ./map -slurmJobs 1 -resume");
    let mut job = site.start(&format!("{line} -slurmOption --comment=stall"));
    site.wait_until_said("started 4");
    // As when its machine dies, none of the three processes cleans up.
    let family =
        format!("front={}; guard=$(pgrep -P $front); all=\"$front $guard $(pgrep -P $guard)\"", job.id());
    site.files.sh(&format!("{family}; kill -STOP $all; kill -KILL $all")).succeeds();
    job.wait().unwrap();
    site.sh("scontrol update JobId=$(squeue --noheader --states=RUNNING --format=%A) Comment=go").succeeds();
    site.wait_for_an_empty_queue();
    site.sh("printf 'key\\t66\\n' > in/6").succeeds();
    wait_until("the nodes see the change", || site.sh("srun -N2 grep -q 66 in/6").code == Some(0));
    site.succeeds(site.start(&line));
    assert!(site.said().contains("map: 7 of 8 tasks reused"), "{}", site.said());
    assert_eq!(site.files.names(""), ["in", "map", "out"]);
}

#[test]
#[ignore = "needs tests/services, namespaces and FUSE"]
fn a_reducer_keeps_one_compressed_file_open_for_each_map_element() {
    let site = Site::new();
    site.files.sh("seq -f 'a line that says little %07g' 100000 > lines").succeeds();
    // The element is the reducer's parent.
    let list = "for file in /proc/$PPID/fd/*; do case $(readlink $file) in */runs-*) stat -L -c %s $file ;; esac; done";
    site.files.script("reduce", &format!("{list} > ../open.$mapreduce_task_partition; cat"));
    let job = "-input lines -splitSize 50K -mapper cat -reducer ./reduce -numReduceTasks 3";
    site.sh(&format!("streamrun {job} -output local")).succeeds();
    site.sh(&format!("streamrun {job} -output out -runner slurm -D mapreduce.map.output.compress=true"))
        .succeeds();
    site.files.sh("diff -r local out").succeeds();
    let sizes: Vec<u64> = site.files.read("../open.0").lines().map(|size| size.parse().unwrap()).collect();
    assert!((1..=4).contains(&sizes.len()), "{sizes:?}");
    assert!(sizes.iter().sum::<u64>() < site.files.path("lines").metadata().unwrap().len() / 3, "{sizes:?}");
}
