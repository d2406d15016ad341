//! What a user sees: progress, logging, reports and help.

mod help;
mod report;

use crate::support::{Ran, Sandbox};

const COUNT: &str = "streamrun -mapper bundled:split -reducer bundled:sum";

/// A mapper that sets its status, and goes on once the file `log` shows it. It gives up after 30 s.
fn sandbox_with_patient_mapper() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b\t1\na\t2\n").script(
        "patient",
        "echo reporter:status:half way >&2
         for try in $(seq 300); do grep -q 'half way' log && break; sleep 0.1; done
         echo a note >&2
         exec cat",
    );
    sandbox
}

/// Runs `line` on a pseudo-terminal, whose output goes to the file `log` and is returned.
fn on_terminal(sandbox: &Sandbox, line: &str) -> String {
    let python =
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(['sh', '-c', sys.argv[1]])))";
    let mut command = sandbox.command("python3");
    command.args(["-c", python, line]).env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR");
    Ran::of(command.stdout(std::fs::File::create(sandbox.path("log")).unwrap())).succeeds();
    sandbox.read("log")
}

/// The lines that stay on the screen, after each "up N lines, and erase from there on".
fn left_on_screen(output: &str) -> Vec<String> {
    let tokens = regex::Regex::new(r"\x1b\[(\d+)A|([^\r\n\x1b]+)\r\n|\x1b\[[\d;]*[a-zA-Z]").unwrap();
    let plain = regex::Regex::new(r"\x1b\[[\d;]*m").unwrap().replace_all(output, "");
    let mut lines = Vec::new();
    for token in tokens.captures_iter(&plain) {
        if let Some(up) = token.get(1) {
            lines.truncate(lines.len() - up.as_str().parse::<usize>().unwrap());
        }
        lines.extend(token.get(2).map(|line| line.as_str().to_owned()));
    }
    lines
}

#[test]
fn a_filter_prints_nothing_of_its_own() {
    let ran = Sandbox::new().sh(&format!("echo b a b | {COUNT}")).prints("a\t1\nb\t2\n");
    assert_eq!(ran.stderr, "");
}

#[test]
fn bars_show_the_status_and_leave_stderr_and_records_whole() {
    let sandbox = sandbox_with_patient_mapper();
    let output = on_terminal(&sandbox, "streamrun -input in -mapper ./patient");
    for part in ["░", "0/1 tasks", "B/s", "half way", "\x1b[1m"] {
        assert!(output.contains(part), "no {part:?} in {output:?}");
    }
    assert_eq!(left_on_screen(&output), ["a note", "a\t2", "b\t1"]);
}

#[test]
fn no_color_keeps_the_bars() {
    let sandbox = sandbox_with_patient_mapper();
    let output =
        on_terminal(&sandbox, "export NO_COLOR=1; streamrun -input in -mapper ./patient; ! streamrun -x");
    assert!(output.contains("half way") && output.contains("streamrun: error:"), "{output:?}");
    assert!(!regex::Regex::new(r"\x1b\[[\d;]*m").unwrap().is_match(&output), "{output:?}");
}

#[test]
fn off_a_terminal_a_long_job_prints_plain_lines() {
    let sandbox = sandbox_with_patient_mapper();
    sandbox
        .sh("streamrun -input in -mapper ./patient -D mapreduce.job.name=sums 2>log")
        .prints("a\t2\nb\t1\n");
    let log = sandbox.read("log");
    assert!(log.starts_with("streamrun: [") && !log.contains(['\x1b', '\r']), "{log:?}");
    assert!(log.contains("] sums: map ") && log.contains("0/1 tasks") && log.contains("half way\n"), "{log}");
}

#[test]
fn quiet_keeps_only_failures_and_the_stages_stderr() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").script("noisy", "echo a note >&2; echo reporter:nonsense >&2; cat");
    sandbox.sh("streamrun -input in -output loud -mapper ./noisy").says(&["warning", "Map input records=1"]);
    let ran = sandbox.sh("streamrun -input in -output out -mapper ./noisy -quiet").succeeds();
    assert_eq!(ran.stderr, "a note\n");
    sandbox.sh("streamrun -input in -mapper false -quiet").fails(&["exit status 1"]);
}

#[test]
fn verbose_names_each_task_and_rust_log_chooses_levels() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    sandbox.sh(&format!("{COUNT} -input in -verbose")).prints("a\t1\n").says(&[
        "s] map phase started, with 1 task\n",
        "s] map task 0 started: in",
        "s] reduce task 0 finished: read 2 B, reducer ",
        " succeeded\n",
    ]);
    let info = sandbox.sh(&format!("RUST_LOG=info {COUNT} -input in")).says(&["INFO", "map phase started"]);
    assert!(!info.stderr.contains("DEBUG"), "{}", info.stderr);
    sandbox.sh(&format!("RUST_LOG=streamrun=debug {COUNT} -input in")).says(&["DEBUG", "time.busy"]);
    assert_eq!(sandbox.sh(&format!("RUST_LOG= {COUNT} -input in")).stderr, "");
    sandbox.sh(&format!("RUST_LOG=a=b {COUNT} -input in")).succeeds().says(&["ignored RUST_LOG"]);
}
