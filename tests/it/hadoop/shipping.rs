//! Shipped files, and the folders in which stages run.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::job_in;
use crate::support::Sandbox;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "a\n");
    sandbox
}

#[test]
fn a_job_that_ships_nothing_runs_where_it_was_started() {
    let sandbox = sandbox();
    job_in(&sandbox, "-input in -mapper 'tee seen'").succeeds();
    assert_eq!(sandbox.read("seen"), "a\n");
}

#[test]
fn stages_that_run_at_once_have_private_folders() {
    let sandbox = sandbox();
    // Each mapper waits for the other, so both have written `mine` before either reads it.
    let body = r#"cat > mine; touch "$MEET/$(cat mine)"
        until [ -e "$MEET/a" ] && [ -e "$MEET/b" ]; do sleep 0.01; done; cat mine"#;
    sandbox.write("in/b", "b\n").script("map", body);
    job_in(&sandbox, "-input in -file map -mapper map -workers 2 -cmdenv MEET=$PWD").prints("a\t\nb\t\n");
    assert!(!sandbox.path("mine").exists());
}

#[test]
fn nothing_that_a_stage_does_reaches_the_users_copies_or_a_later_task() {
    let sandbox = sandbox();
    sandbox.write("in/b", "b\n").write("f", "f\n").write("d/g", "g\n");
    sandbox.write("map", "#!/bin/sh\ncat f d/g; echo x >> f; chmod 600 f; rm d/g\n");
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().permissions().mode();
    let modes = ["f", "map"].map(mode);
    job_in(&sandbox, "-input in -files f,d,map -mapper map -workers 1").prints("f\t\nf\t\ng\t\ng\t\n");
    assert_eq!([sandbox.read("f"), sandbox.read("d/g")], ["f\n", "g\n"]);
    assert_eq!(["f", "map"].map(mode), modes);
}

#[test]
fn files_from_different_folders_lie_side_by_side_for_imports() {
    let sandbox = sandbox();
    sandbox
        .write("bin/map.py", "#!/usr/bin/env python3\nimport helper\n")
        .write("lib/helper.py", "print('found')\n");
    for flags in [
        "-files bin/map.py,lib/helper.py -mapper map.py",
        "-file bin/map.py lib/helper.py -mapper bin/map.py",
        "-file bin/map.py -file lib/helper.py -mapper 'python3 bin/map.py'",
        "-files 'bin/*.py,{lib,none}/*' -mapper ./map.py",
    ] {
        job_in(&sandbox, &format!("-input in {flags}")).prints("found\t\n");
    }
    assert_eq!(sandbox.names("lib"), ["helper.py"]);
}

#[test]
fn a_script_that_is_not_shipped_is_still_found_by_its_local_path() {
    let sandbox = sandbox();
    sandbox.write("f", "shipped\n").script("bin/map", "cat f");
    for mapper in ["bin/map", "'sh bin/map'", "$PWD/bin/map", "../work/bin/map"] {
        job_in(&sandbox, &format!("-input in -file f -mapper {mapper}")).prints("shipped\t\n");
    }
}

#[test]
fn a_file_is_not_copied_for_each_task() {
    let sandbox = sandbox();
    sandbox.write("in/b", "b\n").write("in/c", "c\n").write("big", "");
    sandbox.script(
        "map",
        r#"if [ -e "$KEPT" ]; then [ big -ef "$KEPT" ] && echo same; else ln big "$KEPT"; fi"#,
    );
    job_in(&sandbox, "-input in -files big,map -mapper map -workers 1 -cmdenv KEPT=$PWD/kept")
        .prints("same\t\nsame\t\n");
}

#[test]
fn a_missing_file_or_a_clash_of_names_is_refused() {
    let sandbox = sandbox();
    sandbox.write("one/f", "").write("two/f", "");
    job_in(&sandbox, "-input in -mapper cat -files 'none/*'").fails(&["none/*", "does not exist"]);
    job_in(&sandbox, "-input in -mapper cat -files one/f,two/f").fails(&["would both be shipped as f"]);
}

#[test]
fn a_shipped_script_needs_no_run_bit_under_any_of_its_paths() {
    let sandbox = sandbox();
    sandbox.write("bin/map", "#!/bin/sh\ncat\n");
    for path in ["bin/map", "$PWD/bin/map", "../work/bin/map"] {
        job_in(&sandbox, &format!("-input in -file {path} -mapper {path}")).prints("a\t\n");
    }
    sandbox.sh("test ! -x bin/map").succeeds();
}

#[test]
fn a_data_file_that_a_command_names_is_read_but_never_overwritten() {
    let sandbox = sandbox();
    sandbox.write("f", "").write("notes", "mine\n");
    job_in(&sandbox, "-input in -file f -mapper \"sh -c 'cat notes; cat > notes'\"").prints("mine\t\n");
    assert_eq!(sandbox.read("notes"), "mine\n");
}

#[test]
fn a_script_that_is_not_shipped_imports_from_its_own_folder() {
    let sandbox = sandbox();
    sandbox.write("f", "").write("bin/map.py", "import helper\n").write("bin/helper.py", "print('found')\n");
    job_in(&sandbox, "-input in -file f -mapper 'python3 bin/map.py'").prints("found\t\n");
}

#[test]
fn a_relative_tmpdir_holds_in_a_private_folder() {
    let sandbox = sandbox();
    sandbox.sh("mkdir t; TMPDIR=t streamrun -input in -file in/a -mapper mktemp").succeeds();
}

#[test]
fn the_folder_for_side_files_is_ready_for_a_mapper() {
    let sandbox = sandbox();
    sandbox.script("map", r#"cat > "${mapreduce_task_output_dir#file:}/side""#);
    sandbox.sh("streamrun -input in -output out -mapper map -reducer cat").succeeds();
    assert_eq!(sandbox.read("out/side"), "a\n");
}
