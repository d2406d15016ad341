//! Inputs that change, and inputs that can be read only once.

use crate::support::{Ran, Sandbox};

/// The mapper makes `change` itself, before it reads: by then its file is open, and most of it is unread.
fn run_with_change(change: &str, input: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.script("map", &format!("{change}; cat"));
    sandbox.sh(&format!(
        "seq 500000 > in; gzip -k in; streamrun {input} -mapper ./map -reducer 'wc -l' -workers 1"
    ))
}

#[test]
fn a_file_that_shrinks_or_is_rewritten_fails_the_job() {
    for change in [
        ": > in",
        "seq 9 > in",
        "seq 2 600000 > in",
        "printf 9 | dd of=in bs=1 seek=2000001 conv=notrunc 2> /dev/null",
    ] {
        for input in ["-input in", "< in", "-input in -splitSize 1M"] {
            run_with_change(change, input).fails(&["changed while the job ran"]);
        }
    }
    run_with_change("seq 2 600000 | gzip > in.gz", "-input in.gz")
        .fails(&["in.gz", "changed while the job ran"]);
}

#[test]
fn a_file_that_grows_is_read_up_to_its_listed_length() {
    for input in ["-input in", "< in", "-input in -splitSize 1M"] {
        run_with_change("seq 1000 >> in", input).prints("500000\t\n");
    }
    run_with_change("seq 1000 | gzip >> in.gz", "-input in.gz").prints("500000\t\n");
    run_with_change("chmod 600 in; ln -f in other", "-input in").prints("500000\t\n");
}

#[test]
fn all_tasks_see_one_version_of_a_shipped_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "a\n").write("in/b", "b\n").write("lib/table", "old\n").write("named", "old\n");
    let stage = r#"'sh -c "cat lib/table named; echo new | tee lib/table named $HERE/lib/table $HERE/named > /dev/null"'"#;
    sandbox
        .sh(&format!("HERE=$PWD streamrun -input in -files lib -mapper {stage} -reducer NONE -workers 1"))
        .prints(&"old\t\n".repeat(4));
}

#[test]
fn a_pipe_is_read_once_and_kept() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("seq 1000 | streamrun -input /dev/stdin -input /dev/stdin -mapper cat -reducer 'wc -l'")
        .prints("2000\t\n");
    sandbox
        .sh("echo x > in; seq 3 | streamrun -input in -files '/dev/stdin#t' -mapper 'cat t' -reducer 'wc -l'")
        .prints("3\t\n");
    let checked = sandbox.sh("seq 30 | streamrun check -input /dev/stdin -mapper cat").succeeds();
    assert!(checked.stdout.contains("the same 30 records"), "{}", checked.stdout);
}

#[test]
fn a_filter_that_leaves_no_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.LOG", "x\n").write("out/part-00000", "old\n");
    sandbox
        .sh("streamrun -input in -inputFilter '*.log' -mapper cat -output out -overwrite")
        .fails(&["-inputFilter *.log matches no file"]);
    assert_eq!(sandbox.read("out/part-00000"), "old\n");
}

#[test]
fn a_shipped_folder_may_hold_link_loops() {
    let sandbox = Sandbox::new();
    sandbox.write("lib/f", "x\n");
    sandbox
        .sh("ln -s . lib/a; ln -s .. lib/b; ln -s c lib/c; echo | streamrun -files lib -mapper 'cat lib/f'")
        .prints("x\t\n");
}
