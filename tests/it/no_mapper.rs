//! `-mapper NONE`, which gives what `cat` would without starting it.

use crate::support::Sandbox;

#[test]
fn it_gives_the_bytes_that_cat_gives() {
    let sandbox = Sandbox::new();
    let long = "k".repeat(300_000);
    sandbox.write("in", format!("b\t2\tx\na\t10\r\nbare\n\nempty\t\n{long}\t{long}\na\t9\tz\rlast;line\r;"));
    sandbox.sh("gzip -k in").succeeds();
    for flags in [
        "-input in",
        "-input in.gz -reducer uniq",
        "-input in -reducer NONE",
        "-input in -splitSize 100000 -numReduceTasks 3 -combiner cat",
        "-input in -sortBy 1,2nr -outputformat lines",
        "-input in -inputformat KeyValueTextInputFormat",
        "-input in -D 'textinputformat.record.delimiter=;'",
        "-input in -D stream.map.input.ignoreKey=false -D stream.num.map.output.key.fields=2",
        "-input in -io typedbytes",
        "-input in -D stream.map.output=keyonlytext -parallel -workers 3",
    ] {
        let [with_cat, with_none] = ["cat", "NONE"]
            .map(|mapper| sandbox.sh(&format!("streamrun -mapper {mapper} {flags}")).succeeds().stdout);
        assert!(!with_cat.is_empty() && with_cat == with_none, "{flags}");
    }
}

#[test]
fn it_starts_no_process_but_a_named_cat_is_run() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b\t1\na\t2\n").script("bin/cat", "echo ran");
    let run = |flags: &str| sandbox.sh(&format!("PATH=$PWD/bin:$PATH streamrun -input in {flags}"));
    run("-mapper NONE").prints("a\t2\nb\t1\n");
    run("-sortBy 2n -outputformat lines").prints("b\t1\na\t2\n");
    run("-mapper cat -D streamrun.stage.may.stop.early=true").prints("ran\t\n");
}

#[test]
fn it_is_refused_in_a_chain() {
    Sandbox::new()
        .sh("echo a | streamrun -mapper NONE -mapper cat")
        .fails(&["NONE cannot be part of a chain"]);
}
