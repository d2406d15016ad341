//! Outputs are whole, on disk, and no more open than what they replace.

use crate::support::Sandbox;

const SIDE: &str = "side=${mapreduce_task_output_dir#file:}";

fn with_two_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "apple\n").write("in/b", "pear\n");
    sandbox
}

#[test]
fn a_stage_that_clears_its_folder_loses_no_record() {
    let sandbox = with_two_files();
    sandbox.script("stage", &format!("{SIDE}; rm -rf $side; mkdir -p $side; cat"));
    sandbox
        .sh("streamrun -input in -output out -mapper cat -reducer ./stage && cat out/part-00000")
        .prints("apple\t\npear\t\n");
}

#[test]
fn a_part_that_is_removed_or_cut_fails_the_job() {
    for (harm, flags) in [
        ("rm $side.part/*", ""),
        ("echo more >> $side.part/part-00000", ""),
        ("rm -f $side/../output/*", "-numReduceTasks 4 -workers 1"),
    ] {
        let sandbox = with_two_files();
        sandbox.script("stage", &format!("{SIDE}; cat; {harm}"));
        sandbox
            .sh(&format!("streamrun -input in -output out -mapper cat -reducer ./stage {flags}"))
            .fails(&["but there are now"]);
        assert_eq!(sandbox.names(""), ["in", "stage"]);
    }
}

#[test]
fn no_side_file_is_dropped_or_replaced() {
    for name in ["_skipped.txt", "_skipped.0000000001", "_SUCCESS", "part-00000", "deep/x"] {
        let sandbox = with_two_files();
        sandbox.script("map", &format!("{SIDE}; mkdir -p $side/deep; cat > $side/{name}"));
        sandbox.sh("streamrun -input in -output out -mapper ./map").fails(&[name]);
    }
    let sandbox = with_two_files();
    sandbox.script("map", &format!("{SIDE}; cat > $side/$mapreduce_task_partition; ln -s $side/$mapreduce_task_partition $side/link$mapreduce_task_partition"));
    sandbox
        .sh("streamrun -input in -output out -mapper ./map && cat out/link0 out/link1")
        .prints("apple\npear\n");
}

/// The child writes only once its parent has exited.
#[test]
fn a_child_may_finish_its_side_file() {
    for (start, opening) in [("", "exec > $side/late"), ("", ":"), ("setsid", "exec > $side/late")] {
        let sandbox = with_two_files();
        sandbox.script("child", &format!("{SIDE}; {opening}; : > began\nuntil ! grep -qs 'State:.[^Z]' /proc/$1/status; do sleep 0.01; done\nseq 300000 | sort | wc -l > $side/late"));
        sandbox.script(
            "map",
            &format!(
                "{SIDE}; {start} ./child $$ > /dev/null 2>&1 &\nuntil [ -e began ]; do sleep 0.01; done"
            ),
        );
        sandbox.sh("streamrun -input in/a -output out -mapper ./map && cat out/late").prints("300000\n");
    }
}

#[test]
fn a_child_that_never_finishes_its_side_file_fails_the_job() {
    let sandbox = with_two_files();
    sandbox.script("map", &format!("{SIDE}; exec 3> $side/log; sleep 600 > /dev/null 2>&1 &"));
    sandbox
        .sh("streamrun -input in/a -output out -mapper ./map -D mapreduce.task.timeout=2000")
        .fails(&["left a process running"]);
}

#[test]
#[ignore = "needs strace"]
fn an_output_is_flushed_before_it_appears_unless_that_is_turned_off() {
    let sandbox = with_two_files();
    let calls = |flags: &str| {
        let trace = "strace -f -y -o trace -e trace=fsync,syncfs,renameat2";
        sandbox
            .sh(&format!("rm -rf out; {trace} streamrun -input in -output out -mapper cat {flags}"))
            .succeeds();
        sandbox.read("trace")
    };
    let trace = calls("");
    let before_it_appears = trace.split("RENAME_NOREPLACE").next().unwrap();
    for flushed in ["output/part-00000>", "output/_SUCCESS>", "output>"] {
        assert!(before_it_appears.contains(flushed), "{trace}");
    }
    assert!(!calls("-D streamrun.output.sync=false").contains("sync"));
}

#[test]
fn staged_and_saved_files_are_private_and_an_output_keeps_its_modes() {
    let sandbox = with_two_files();
    sandbox.write("out/part-00000", "old\n");
    sandbox.script("stage", "cat; stat -c %a .out.streamrun-* > seen");
    let job = "streamrun -input in -output out -overwrite -mapper cat -reducer ./stage -keep kept";
    let modes = "cat seen; stat -c %a out out/part-00000 kept/reduce-00000 kept/reduce-00000/reducer.in";
    sandbox
        .sh(&format!("umask 022; chmod 750 out; chmod 600 out/*; {job} && {modes}"))
        .prints("700\n750\n600\n700\n600\n");
}

#[test]
fn what_a_dead_job_left_under_another_host_name_is_removed() {
    let sandbox = with_two_files();
    sandbox.write(".out.streamrun-elsewhere/output/part-00000", "half");
    sandbox.sh("streamrun -input in -output out -mapper cat").succeeds();
    assert_eq!(sandbox.names(""), ["in", "out"]);
}

#[test]
#[ignore = "needs the right to mount"]
fn a_mount_point_is_refused_before_the_work_and_noexec_is_named() {
    let sandbox = with_two_files();
    sandbox.write("volume/data", "precious\n").write("out/inner/.keep", "").script("map", ": > ran");
    for point in ["out", "out/inner"] {
        let job = "streamrun -input in -output out -overwrite -mapper ./map";
        sandbox
            .sh(&format!("unshare -m sh -c 'mount --bind volume {point} && {job}'"))
            .fails(&["is a mount point"]);
    }
    assert_eq!((sandbox.read("volume/data").as_str(), sandbox.path("ran").exists()), ("precious\n", false));
    let shipped = "streamrun -input in -files map#shipped -mapper shipped";
    sandbox
        .sh(&format!("unshare -m sh -c 'mount -t tmpfs -o noexec none $TMPDIR && {shipped}'"))
        .fails(&["noexec", "TMPDIR"]);
}

#[test]
fn small_splits_that_share_a_task_keep_their_side_files_apart() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir in; for n in $(seq 10 49); do echo $n > in/$n; done").succeeds();
    sandbox.script("map", &format!("{SIDE}; read n; [ $n -gt 11 ] || echo $n > $side/errors"));
    sandbox.sh("streamrun -input in -output out -mapper ./map -reducer cat -workers 1").fails(&["errors"]);
}
