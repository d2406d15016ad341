//! The library, as its callers use it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use streamrun::events::{Event, JobLabel, Phase};
use streamrun::{CommandLine, Definition, Ending, Engine, Error, Job};
use tokio::sync::Notify;

use crate::support::Sandbox;

/// Says that it runs, and never ends.
const STUCK: &str = "echo $$ > pid; echo running >&2; exec sleep 600";

fn job(sandbox: &Sandbox, input: &str, mapper: &str) -> Job {
    sandbox.write("in", input).write("map.sh", mapper);
    Job {
        dir: Some(sandbox.path("").into()),
        input: vec!["in".into()],
        output: Some("out".into()),
        mapper: vec![CommandLine::parse("sh map.sh").unwrap()],
        ..Job::default()
    }
}

/// An engine, with what tells that a stage has written to stderr.
fn listening() -> (Engine, Arc<Notify>) {
    let heard = Arc::new(Notify::new());
    let told = heard.clone();
    let observer = Arc::new(move |_: &JobLabel, event: &Event| {
        if matches!(event, Event::Stderr { .. }) {
            told.notify_one();
        }
    });
    (Engine { observer, ..Engine::default() }, heard)
}

fn is_over(sandbox: &Sandbox) -> bool {
    let stage = Pid::from_raw(sandbox.read("pid").trim().parse().unwrap());
    kill(stage, None).is_err() && sandbox.names("") == ["in", "map.sh", "pid"]
}

#[tokio::test]
async fn an_observer_hears_a_job_from_its_start_to_its_end() {
    let sandbox = Sandbox::new();
    let mapper = "cat; echo note >&2; echo reporter:counter:My,rows,2 >&2";
    let job = Job {
        define: vec![Definition::new("mapreduce.job.name", "mine")],
        ..job(&sandbox, "b\t1\na\t2\n", mapper)
    };
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let observer = Arc::new(move |job: &JobLabel, event: &Event| {
        log.lock().unwrap().push((job.name.clone(), event.clone()))
    });
    let counters = Engine { observer, ..Engine::default() }.run(&job).await.unwrap();
    assert_eq!(counters.get("My", "rows"), Some(2));
    assert_eq!(sandbox.read("out/part-00000"), "a\t2\nb\t1\n");

    let mut story = Vec::new();
    for (name, event) in heard.lock().unwrap().iter() {
        assert_eq!(name, "mine");
        story.push(match event {
            Event::JobStarted => "started",
            Event::PhaseStarted { phase: Phase::Map, .. } => "map",
            Event::PhaseStarted { phase: Phase::Reduce, .. } => "reduce",
            Event::Stderr { lines, .. } if lines == b"note\n" => "note",
            Event::TaskFinished { .. } => "finished",
            Event::Committing => "committing",
            Event::JobEnded(Ok(totals)) if *totals == counters => "ended",
            _ => continue,
        });
    }
    assert_eq!(story, ["started", "map", "note", "finished", "reduce", "finished", "committing", "ended"]);
}

#[tokio::test]
async fn a_failure_comes_as_fields() {
    let sandbox = Sandbox::new();
    let job = job(&sandbox, "good\nbad\nfine\n", "! grep -q bad || { echo oops >&2; exit 3; }");
    let Err(Error::Stage(failure)) = Engine::default().run(&job).await else { panic!("no stage failed") };
    assert_eq!(
        (&*failure.stage, &*failure.command, &failure.ending),
        ("mapper", "sh map.sh", &Ending::Status(3))
    );
    assert_eq!(failure.stderr, ["oops"]);
    assert!(failure.input.starts_with("in") && failure.diagnosis.is_none(), "{failure}");

    let bisected = Job { bisect: true, ..job.clone() };
    let Err(Error::Stage(failure)) = Engine::default().run(&bisected).await else {
        panic!("no stage failed")
    };
    let diagnosis = failure.diagnosis.unwrap();
    assert_eq!(diagnosis.culprits, ["in:2: bad"]);
    assert_eq!(sandbox.sh(&diagnosis.reproduction.unwrap()).says(&["oops"]).code, Some(3));

    let missing = Job { input: vec!["nowhere".into()], ..job };
    assert!(matches!(Engine::default().run(&missing).await, Err(Error::Refused(_))));
    assert_eq!(sandbox.names(""), ["in", "map.sh"]);
}

#[tokio::test]
async fn cancelling_ends_the_stages_and_leaves_nothing() {
    let (sandbox, (engine, stage_runs)) = (Sandbox::new(), listening());
    let job = job(&sandbox, "x\n", STUCK);
    let cancel = async {
        stage_runs.notified().await;
        engine.cancel.cancel();
    };
    let (ran, ()) = tokio::join!(engine.run(&job), cancel);
    assert!(matches!(ran, Err(Error::Cancelled)), "{ran:?}");
    assert!(is_over(&sandbox));
}

#[tokio::test]
async fn dropping_the_future_ends_its_job_and_no_other() {
    let (sandbox, (engine, stage_runs)) = (Sandbox::new(), listening());
    let stuck = job(&sandbox, "x\n", STUCK);
    tokio::select! {
        ran = engine.run(&stuck) => panic!("it ended by itself: {ran:?}"),
        () = stage_runs.notified() => {}
    }
    let over = async {
        while !is_over(&sandbox) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    // The limit only turns a hang into a failure.
    tokio::time::timeout(Duration::from_secs(60), over).await.unwrap();
    engine.run(&job(&sandbox, "k\tv\n", "cat")).await.unwrap();
    assert_eq!(sandbox.read("out/part-00000"), "k\tv\n");
}
