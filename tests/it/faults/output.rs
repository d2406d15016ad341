//! The output appears whole or not at all, and `-overwrite` loses nothing.

use super::{Background, GATE, assert_left_nothing, assert_no_litter};
use crate::engine::numbered;
use crate::support::Sandbox;

#[test]
fn nothing_shows_until_the_last_task_is_done() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "1\n").write("b", "2\n").script("gate", GATE);
    sandbox.script("second-waits", "[ $mapreduce_task_partition = 1 ] && exec ./gate; cat");
    let line = "streamrun -input a b -output out -mapper ./second-waits -numReduceTasks 0 -workers 1";
    let mut job = Background::at_gate(&sandbox, line);
    assert!(!sandbox.path("out").exists());
    sandbox.write("go", "");
    assert!(job.wait().success());
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000", "part-00001"]);
    assert_no_litter(&sandbox);
}

#[test]
fn a_failed_job_leaves_nothing_and_can_be_run_again() {
    let sandbox = Sandbox::new();
    sandbox.script("last-fails", "cat; [ $mapreduce_task_partition != 2 ] || [ -e mended ]");
    let job = "seq 9 | streamrun -mapper cat -reducer ./last-fails -numReduceTasks 3 -workers 1 -output out";
    sandbox.sh(job).fails(&["reducer", "partition 2"]);
    assert_left_nothing(&sandbox);
    sandbox.write("mended", "").sh(&format!("{job} && sort out/*")).prints(&numbered(9));
}

#[test]
fn an_existing_output_is_refused_before_any_stage_runs() {
    for make in ["mkdir out", "touch out", "ln -s nowhere out"] {
        let sandbox = Sandbox::new();
        sandbox
            .sh(&format!("{make}; echo | streamrun -mapper 'touch ran' -output out"))
            .fails(&["out", "exists"]);
        assert_eq!(sandbox.names(""), ["out"]);
    }
}

#[test]
fn an_output_that_appears_meanwhile_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo | streamrun -mapper 'mkdir out' -output out").fails(&["exists"]);
    assert!(sandbox.names("out").is_empty());
    assert_no_litter(&sandbox);
}

#[test]
fn the_first_of_two_jobs_keeps_its_output() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "first\n").script("gate", GATE);
    let mut first = Background::at_gate(&sandbox, "streamrun -input in -mapper ./gate -output out");
    sandbox.sh("echo second | streamrun -mapper cat -output out -overwrite").fails(&["another job"]);
    sandbox.write("go", "");
    assert!(first.wait().success());
    assert_eq!(sandbox.read("out/part-00000"), "first\t\n");
}

#[test]
fn other_jobs_leave_a_live_jobs_files_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "1\n").write("shipped", "2\n").script("gate", GATE);
    sandbox.script("use-shipped", r#"(cd "$1" && ./gate); cat shipped"#);
    let line = r#"streamrun -input in -file shipped -mapper "./use-shipped '$PWD'" -output out"#;
    let mut live = Background::at_gate(&sandbox, line);
    sandbox.sh("streamrun -input in -file shipped -mapper cat -output other").succeeds();
    sandbox.write("go", "");
    assert!(live.wait().success());
    assert_eq!(sandbox.read("out/part-00000"), numbered(2));
    assert_no_litter(&sandbox);
}

#[test]
fn overwrite_replaces_the_whole_folder_and_only_on_success() {
    let sandbox = Sandbox::new();
    sandbox.write("out/part-00007", "old");
    sandbox.sh("echo 1 | streamrun -mapper cat -reducer false -output out -overwrite").fails(&["reducer"]);
    assert_eq!(sandbox.read("out/part-00007"), "old");
    sandbox.sh("echo 1 | streamrun -mapper cat -output out -overwrite").succeeds();
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000"]);
    assert_no_litter(&sandbox);
}

#[test]
fn overwrite_refuses_what_the_job_needs_however_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("data/deep/in", "precious\n").write("other", "x\n").script("data/map", "cat");
    sandbox.sh("ln -s data alias; ln -s data/deep/in link; ln -s ../other data/way; mkdir links; ln -s ../link links").succeeds();
    for flags in [
        "-input data/deep -output data/deep",
        "-input data/deep/in -output data",
        "-input 'data/*/i?' -output ./data/deep/../",
        "-input data/deep/in -output alias",
        "-input alias/deep/in -output \"$PWD/data\"",
        "-input link -output data",
        "-input links -output alias/deep/",
        "-input data/way -output data",
        "-output data < link",
        "-input other -output data -file link",
        "-input other -output data -reducer alias/map",
        "-input /dev/null -output .",
        "-input /dev/null -output data/..",
    ] {
        sandbox
            .sh(&format!("streamrun -overwrite -mapper cat {flags}"))
            .fails(&["-overwrite will not replace"]);
        assert_eq!(sandbox.read("data/deep/in"), "precious\n", "{flags}");
    }
    sandbox
        .sh("TMPDIR=data/deep streamrun -overwrite -mapper cat -input other -output data")
        .fails(&["-overwrite will not replace", "the temporary folder"]);
    sandbox.sh("streamrun -overwrite -mapper cat -input link -output new/../data").fails(&["exists"]);
    assert_eq!(sandbox.read("data/deep/in"), "precious\n");
}

#[test]
fn overwrite_replaces_the_folder_behind_a_link_and_follows_no_link_inside() {
    let sandbox = Sandbox::new();
    sandbox.write("real/old", "").write("elsewhere/kept", "");
    sandbox.sh("ln -s real out; ln -s ../elsewhere real/link; echo 1 | streamrun -mapper cat -output out -overwrite").succeeds();
    assert!(sandbox.path("out").is_symlink());
    assert_eq!(sandbox.names("real"), ["_SUCCESS", "part-00000"]);
    assert_eq!(sandbox.names("elsewhere"), ["kept"]);
}

#[test]
fn a_job_ends_quietly_when_its_reader_goes_away() {
    for reducers in [0, 1, 3] {
        let sandbox = Sandbox::new();
        let job = format!("seq 9 | streamrun -mapper cat -splitSize 6 -numReduceTasks {reducers}");
        let endless = if reducers == 0 { "-mapper yes" } else { "-reducer yes" };
        let ran =
            sandbox.sh(&format!("({job} {endless} -workers 1; echo $? > status) | head -1")).prints("y\t\n");
        assert_eq!((&*ran.stderr, &*sandbox.read("status")), ("", "0\n"));
        assert_no_litter(&sandbox);
    }
}

#[test]
fn overwrite_keeps_a_private_folder_private() {
    let job = "mkdir -m 700 out; echo 1 | streamrun -mapper cat -output out -overwrite";
    Sandbox::new().sh(&format!("{job} && ls -ld out | cut -c 1-10")).prints("drwx------\n");
}
