//! HDFS with Kerberos and two name nodes: `tests/services/services start secure-hdfs`, then its `env`.

use std::fs;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::place::variable;
use crate::clusters::start;
use crate::support::{Sandbox, wait_until};

/// The command, for a user who holds the ticket in this file of the service's folder.
fn streamrun(ticket: &str) -> String {
    let state = variable("STREAMRUN_TEST_SECURE_HDFS");
    format!(
        "HADOOP_CONF_DIR='{state}/conf' KRB5_CONFIG='{state}/krb5.conf' KRB5CCNAME='{state}/{ticket}' streamrun"
    )
}

/// One test stops the cluster's daemons, so the tests take turns.
fn turn() -> MutexGuard<'static, ()> {
    static CLUSTER: Mutex<()> = Mutex::new(());
    CLUSTER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn new_folder() -> String {
    format!("/tmp/{:x}", getrandom::u64().unwrap())
}

fn order(name: &str) {
    let file = Path::new(&variable("STREAMRUN_TEST_SECURE_HDFS")).join(name);
    fs::write(&file, "").unwrap();
    wait_until(name, || !file.exists());
}

#[test]
#[ignore = "needs tests/services"]
fn a_ticket_is_needed_and_enough() {
    let _turn = turn();
    let (sandbox, folder) = (Sandbox::new(), new_folder());
    sandbox.sh(&format!("echo a | {} -mapper cat -output hdfs://{folder}", streamrun("ticket"))).succeeds();
    let read = format!("-mapper cat -input hdfs://pair:8020{folder}");
    sandbox.sh(&format!("{} {read}", streamrun("ticket"))).prints("a\t\n");
    sandbox.sh(&format!("{} {read}", streamrun("no-ticket"))).fails(&["Kerberos ticket"]);
}

#[test]
#[ignore = "needs tests/services"]
fn a_missing_right_is_found_before_the_work() {
    let _turn = turn();
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let job = format!("{} -input in -mapper 'touch mapped' -overwrite -output", streamrun("ticket"));
    sandbox.sh(&format!("{job} hdfs:///tmp/theirs/out")).fails(&["Permission denied"]);
    sandbox
        .sh(&format!("{job} hdfs:///tmp/theirs"))
        .fails(&["the old output cannot be moved away", "sticky"]);
    assert_eq!(sandbox.names(""), ["in"]);
}

#[test]
#[ignore = "needs tests/services"]
fn a_job_outlasts_a_failover_and_a_data_nodes_restart() {
    let _turn = turn();
    // With a reducer, the next thing that the job does is to read. With none, it is to write.
    outlasts("stop-active", "fail-over", "NONE");
    outlasts("stop-data-node", "start-data-node", "NONE");
    outlasts("stop-data-node", "start-data-node", "cat");
}

fn outlasts(fault: &str, cure: &str, reducer: &str) {
    let (sandbox, folder, streamrun) = (Sandbox::new(), new_folder(), streamrun("ticket"));
    sandbox.script("pause", "cat; touch paused; until [ -e go ]; do sleep 0.1; done");
    let input = format!("hdfs://{folder}/in");
    sandbox
        .sh(&format!("seq 4 | {streamrun} -mapper cat -reducer cat -numReduceTasks 2 -output {input}"))
        .succeeds();
    let flags =
        format!("-input {input} -workers 1 -mapper ./pause -reducer {reducer} -output hdfs://{folder}/out");
    let mut job = start(&sandbox, &format!("{streamrun} {flags} 2> log"));
    wait_until("the first mapper runs", || sandbox.path("paused").exists());
    order(fault);
    sandbox.write("go", "");
    wait_until("it waits or ends", || {
        sandbox.read("log").contains("trying again") || job.try_wait().unwrap().is_some()
    });
    order(cure);
    let (status, log) = (job.wait().unwrap(), sandbox.read("log"));
    assert!(status.success() && log.contains("trying again"), "{fault}, {reducer}: {log}");
    sandbox.sh(&format!("{streamrun} -input hdfs://{folder}/out -mapper cat")).prints("1\t\n2\t\n3\t\n4\t\n");
}
