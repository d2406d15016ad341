//! Finding the line or key that breaks a stage.

use super::{PICKY, numbered};
use crate::support::{Ran, Sandbox};

/// Runs the command that a failure offers.
fn reproduce(sandbox: &Sandbox, failed: &Ran) -> Ran {
    let (_, rest) = failed.stderr.split_once("to reproduce it:\n").expect(&failed.stderr);
    sandbox.sh(rest.lines().next().unwrap())
}

#[test]
fn lines_are_counted_from_the_start_of_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(500, &[377])).write("dir/a", numbered(30, &[])).script("picky", PICKY);
    sandbox.sh("gzip -k in && cp in dir/b && sed 's/$/\\r/' in > crlf").succeeds();
    for (flags, place) in [
        ("-input in", "in"),
        ("-input in -splitSize 101 -skipHeader 2", "in"),
        ("-input crlf -splitSize 97 -reducer NONE", "crlf"),
        ("-input in.gz", "in.gz"),
        ("-input in -inputformat NLineInputFormat -D mapreduce.input.lineinputformat.linespermap=94", "in"),
        ("-input dir -inputformat CombineTextInputFormat", "dir/b"),
        ("-splitSize 300", "stdin"),
    ] {
        let failed = sandbox.sh(&format!("cat in | streamrun {flags} -mapper picky -bisect"));
        let failed = failed.fails(&[&format!(" {place}:377: 377 bad\n")]);
        assert_eq!(reproduce(&sandbox, &failed).code, Some(3));
    }
}

#[test]
fn the_search_reads_little_and_says_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(50_000, &[49_999]));
    sandbox.script("picky", &format!("echo started >&2; tee -a seen | {PICKY}"));
    let failed = sandbox.sh("streamrun -input in -mapper picky -bisect").fails(&["in:49999:"]);
    assert_eq!(failed.stderr.lines().filter(|line| *line == "started").count(), 1);
    assert!(sandbox.read("seen").lines().count() < 3 * 50_000);
}

#[test]
fn the_command_repeats_any_bytes_through_a_chain_with_its_variables() {
    let sandbox = Sandbox::new();
    let line = b"-n BAD '$(touch x)' `touch x` %s \\n \t\x1b[0m \xff \xc3\xa9\n";
    sandbox.write("in", [b"fine\n", &line[..], b"fine\n"].concat());
    sandbox.write("lib/last.sh", "#!/bin/sh\ncat > \"$SAVE\"; ! grep -aq \"$my_word\" \"$SAVE\"\n");
    let failed = sandbox
        .sh("streamrun -input in -mapper 'tr BAD bad' -mapper last.sh -mapper cat -file lib/last.sh \
         -cmdenv SAVE=got -D my.word=bad -cmdenv API_TOKEN=hunter2 -bisect");
    let failed = failed.fails(&["mapper 2 of 3", "in:2: -n BAD"]);
    assert!(!failed.stderr.contains(['\x1b']) && !failed.stderr.contains("hunter2"));
    let (_, command) = failed.stderr.split_once("to reproduce it:\n").unwrap();
    assert_eq!(sandbox.sh(&format!("SAVE=got; {command}")).code, Some(1));
    assert_eq!(std::fs::read(sandbox.path("got")).unwrap(), [b"-n bad", &line[6..]].concat());
    assert!(!sandbox.path("x").exists());
}

#[test]
fn the_command_for_a_flow_runs_in_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("my flow/in", numbered(9, &[4])).script("my flow/picky", PICKY);
    sandbox.write(
        "my flow/flow.toml",
        "[jobs.a]\ninput = 'in'\noutput = 'out'\nmapper = 'picky'\nbisect = true\n",
    );
    let failed = sandbox.sh("streamrun flow 'my flow/flow.toml'").fails(&["in:4: 4 bad"]);
    assert_eq!(reproduce(&sandbox, &failed).code, Some(3));
}

#[test]
fn long_input_is_repeated_from_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in", format!("a\n{} bad\n", "x".repeat(20_000))).script("picky", PICKY);
    let failed =
        sandbox.sh("streamrun -input in -mapper picky -bisect").fails(&["in:2: xxx", "cat _bisect-"]);
    assert_eq!(reproduce(&sandbox, &failed.says(&["for you to remove"])).code, Some(3));
    let failed = sandbox.sh("rm _bisect-*; streamrun -input in -mapper picky -bisect -keep 'my data'");
    assert_eq!(reproduce(&sandbox, &failed).code, Some(3));
    assert_eq!(sandbox.names(""), ["in", "my data", "picky"]);
}

#[test]
fn a_reducer_or_combiner_is_traced_to_a_key() {
    let sandbox = Sandbox::new();
    let input: String =
        (0..3000).map(|n| format!("k{}\t{}\n", n % 50, if n == 1717 { "bad" } else { "1" })).collect();
    sandbox.write("in", input).script("picky", PICKY);
    for (flags, stage) in
        [("-reducer picky -numReduceTasks 3", "reducer"), ("-combiner picky -reducer cat", "combiner")]
    {
        let failed = sandbox.sh(&format!("streamrun -input in -mapper cat {flags} -bisect"));
        let failed = failed.fails(&[&format!("{stage} failed"), "key \"k17\"", r"printf 'k17\tbad\n'"]);
        assert_eq!(reproduce(&sandbox, &failed).code, Some(3));
    }
}

#[test]
fn a_key_is_tried_with_all_its_values() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\t1\nb\t2\nc\t1\nb\t-2\nd\t1\n");
    sandbox.script("sums", "exec awk '{ sum[$1] += $2 } END { for (key in sum) if (!sum[key]) exit 4 }'");
    let failed = sandbox.sh("streamrun -input in -mapper cat -reducer sums -bisect");
    failed.fails(&["this key breaks it\n    key \"b\"", r"printf 'b\t2\nb\t-2\n'"]);
}

#[test]
fn no_line_is_framed() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(100, &[]));
    sandbox.script("pair", "exec awk '$1 == 20 || $1 == 70 { n++ } END { exit n == 2 }'");
    sandbox.script("once", "mkdir ran 2>/dev/null && exit 1; cat");
    let run = |mapper: &str| sandbox.sh(&format!("streamrun -input in -mapper {mapper} -bisect"));
    run("false").fails(&["fails on empty input"]);
    run("once").fails(&["did not happen again"]);
    run("\"awk '{ exit 1 }'\"").fails(&["every line that was tried", "in:1: 1"]);
    let failed = run("pair").fails(&["only on a combination", "in:20: 20\n    in:70: 70\n"]);
    assert_eq!(reproduce(&sandbox, &failed).code, Some(1));
}

#[test]
fn a_header_or_a_grep_does_not_mislead() {
    let sandbox = Sandbox::new();
    sandbox.write("in", format!("header\n{}", numbered(100, &[64]))).script("picky", PICKY);
    sandbox.script("headed", &format!("read -r first && [ \"$first\" = header ] || exit 9\n{PICKY}"));
    sandbox.sh("streamrun -input in -mapper headed -bisect").fails(&["in:65: 64 bad"]);
    sandbox.sh("streamrun -input in -mapper 'grep 64' -mapper picky -bisect").fails(&["in:65: 64 bad"]);
}

#[test]
fn a_hang_is_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(4, &[4])).script("hangs", "if grep -q bad; then sleep 60; fi");
    let failed = sandbox.sh("streamrun -input in -mapper hangs -D mapreduce.task.timeout=1000 -bisect");
    failed.fails(&["timed out", "in:4: 4 bad"]);
}

#[test]
fn the_search_follows_the_last_attempt() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(9, &[5])).script("picky", PICKY);
    let failed = sandbox.sh("streamrun -input in -mapper picky -D mapreduce.map.maxattempts=3 -bisect");
    let failed = failed.fails(&["in:5:"]);
    assert_eq!(failed.stderr.matches("in:5:").count(), 1);
    assert_eq!(failed.stderr.lines().filter(|line| *line == "cannot take 5 bad").count(), 3);
}
