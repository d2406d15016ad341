//! A job under limits ends with its result, or with a clear error.

use crate::support::Sandbox;

/// Nobody reads the pipe, and the stage says so once that has stopped it too.
#[test]
fn sigterm_ends_a_job_whose_stderr_is_stalled() {
    let sandbox = Sandbox::new();
    sandbox.script("noisy", "yes warning | head -c 100000 >&2; : > full; yes warning >&2");
    let start = "mkfifo log; exec 7<> log; echo x > in; streamrun -input in -output out -mapper ./noisy 2> log 7>&- &";
    sandbox
        .sh(&format!("{start} until [ -e full ]; do sleep 0.01; done; kill $!; wait $!; echo $?; ls -A"))
        .prints("143\nfull\nin\nlog\nnoisy\n");
}

#[test]
fn a_limit_on_addresses_is_never_an_abort() {
    let sandbox = Sandbox::new();
    sandbox.sh("seq 300000 > in").succeeds();
    let job = |limit: u32, flags: &str| {
        sandbox.sh(&format!("ulimit -v {limit}; streamrun -input in -splitSize 100K -mapper cat -reducer 'wc -l' -workers 16 {flags}"))
    };
    job(900_000, "").prints("300000\t\n");
    job(300_000, "-memory 8G").fails(&["ulimit"]);
}

#[test]
fn long_records_take_turns_and_all_arrive() {
    let sandbox = Sandbox::new();
    (0..8).for_each(|file| {
        _ = sandbox.write(format!("in/{file}"), format!("{file}\t{}\n", "x".repeat(2 << 20)).repeat(2))
    });
    sandbox
        .sh("streamrun -input in -mapper cat -reducer cat -numReduceTasks 8 -memory 4M -workers 8 | wc -c")
        .prints(&format!("{}\n", 16 * ((2 << 20) + 3)));
}
