//! Whole jobs on Slurm, YARN, S3 and HDFS: `tests/services/services start`, then its `env`.

mod slurm;
mod stores;
mod yarn;

use std::process::{Child, Stdio};

use crate::support::{Ran, Sandbox};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
const DOCUMENT_JOBS: [&str; 5] = ["chain", "avg-temp", "max-temp", "avg-score", "bitmap"];
/// From Debian's dict-gcide: 40 MB of text.
const UNPACK_GCIDE: &str = "gzip -dc /usr/share/dictd/gcide.dict.dz > gcide";
const WORD_COUNT: &str =
    "-splitSize 8M -mapper bundled:split -combiner bundled:sum -reducer bundled:sum -numReduceTasks 3";

/// Runs the job here into `local`, and with `runner` into `out`. Returns both runs.
#[track_caller]
fn gives_the_local_result(sandbox: &Sandbox, runner: &str, job: &str) -> [Ran; 2] {
    let runs = [("", "local"), (runner, "out")].map(|(runner, out)| {
        sandbox.sh(&format!("streamrun {runner} {job} -output {out} -overwrite")).succeeds()
    });
    sandbox.sh("diff -r local out").succeeds();
    runs
}

fn document_jobs_give_their_expected_output(sandbox: &Sandbox, runner: &str) {
    for name in DOCUMENT_JOBS {
        let example = format!("'{EXAMPLES}/{name}'");
        sandbox
            .sh(&format!("streamrun flow {example}/flow.toml {runner} -D output=\"$PWD/{name}\""))
            .succeeds();
        sandbox.sh(&format!("diff -r {example}/expected {name}")).succeeds();
    }
}

fn gcide_gives_the_local_result(sandbox: &Sandbox, runner: &str) {
    sandbox.sh(UNPACK_GCIDE).succeeds();
    gives_the_local_result(sandbox, runner, &format!("-input gcide {WORD_COUNT}"));
    assert!(sandbox.read("out/part-00002").lines().count() > 100_000);
}

pub fn start(sandbox: &Sandbox, line: &str) -> Child {
    sandbox
        .command("sh")
        .args(["-c", &format!("exec env --default-signal=INT {line}")])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

#[test]
fn a_flag_of_another_runner_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.sh("streamrun -mapper cat -slurmTime 5").fails(&["-slurmTime needs -runner slurm"]);
    sandbox.sh("streamrun -mapper cat -streamingJar x").fails(&["-streamingJar needs -runner yarn"]);
}
