//! Stages that stop early, and stages that only seem idle.

use std::sync::{Arc, Mutex};

use streamrun::events::{Event, JobLabel};
use streamrun::{CommandLine, Engine, Job};

use crate::support::Sandbox;

const PROPERTY: &str = "streamrun.stage.may.stop.early=true";

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("seq 300000 > in").succeeds();
    sandbox
}

#[test]
fn any_stage_that_leaves_much_unread_fails_the_job() {
    let sandbox = with_input();
    for (stages, name) in [
        ("-mapper 'sed 1q'", "mapper"),
        ("-mapper cat -mapper 'sed 1q' -mapper cat", "mapper 2 of 3"),
        ("-mapper cat -combiner 'sed 1q'", "combiner"),
        ("-mapper cat -reducer 'sed 1q'", "reducer"),
        ("-mapper cat -reducer cat -postmapper 'sed 1q'", "postmapper"),
        ("-mapper 'sed 1q' -keep kept", "mapper"),
    ] {
        let job = format!("streamrun -input in {stages}");
        sandbox
            .sh(&job)
            .fails(&[&format!("{name} exited with more than 256 KiB of its input unread"), PROPERTY]);
        sandbox.sh(&format!("{job} -D {PROPERTY}")).prints("1\t\n");
    }
}

#[test]
fn the_limit_is_exact() {
    let sandbox = Sandbox::new();
    let job =
        |bytes| sandbox.sh(&format!("yes 1234567 | head -c {bytes} > in; streamrun -input in -mapper true"));
    job(256 << 10).succeeds();
    job((256 << 10) + 8).fails(&["unread"]);
}

#[test]
fn head_needs_no_property_and_ends_its_chain() {
    let sandbox = with_input();
    sandbox.script("drip", "while echo y; do sleep 0.05; done");
    for (stages, first) in [
        ("-mapper 'head -1'", "1"),
        ("-mapper cat -reducer 'sh -c \"cat | head -1\"'", "1"),
        ("-mapper cat -mapper cat -mapper 'head -1'", "1"),
        ("-mapper yes -mapper 'head -1'", "y"),
        ("-mapper ./drip -mapper 'head -1'", "y"),
    ] {
        sandbox.sh(&format!("streamrun -input in {stages}")).prints(&format!("{first}\t\n"));
    }
}

#[test]
fn a_stage_before_head_may_finish_its_side_file() {
    let sandbox = with_input();
    sandbox.script("copy", "tee ${mapreduce_task_output_dir#file:}/copy");
    sandbox
        .sh("streamrun -input in -output out -mapper ./copy -mapper 'head -1' && cmp in out/copy")
        .succeeds();
}

#[test]
fn reading_from_the_pipe_is_progress() {
    let sandbox = Sandbox::new();
    sandbox.script("slow", "while read -r line; do sleep 0.05; done; echo done");
    for stages in ["-mapper ./slow", "-mapper cat -mapper ./slow"] {
        sandbox.sh(&format!("seq 50 | streamrun {stages} -D mapreduce.task.timeout=1500")).prints("done\t\n");
    }
}

/// The mapper reads a quarter of its input, and goes on only once that has been reported.
#[tokio::test]
async fn progress_is_what_the_stage_has_taken() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "123456789\n".repeat(400));
    sandbox.script("map", "dd bs=1000 count=1 > /dev/null 2>&1; until [ -e seen ]; do sleep 0.01; done; cat");
    let (reports, seen) = (Arc::new(Mutex::new(Vec::new())), sandbox.path("seen"));
    let noted = reports.clone();
    let observer = move |_: &JobLabel, event: &Event| {
        if let Event::Progress { work, .. } = event {
            noted.lock().unwrap().push(*work);
            std::fs::write(&seen, "").unwrap();
        }
    };
    let job = Job {
        dir: Some(sandbox.path("").into()),
        input: vec!["in".into()],
        output: Some("out".into()),
        mapper: vec![CommandLine::parse("./map").unwrap()],
        num_reduce_tasks: Some(0),
        ..Job::default()
    };
    Engine { observer: Arc::new(observer), ..Engine::default() }.run(&job).await.unwrap();
    let reports = reports.lock().unwrap();
    assert_eq!((reports[0], reports.iter().sum::<u64>()), (1000, 4000));
}
