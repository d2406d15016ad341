//! Jobs that go right: word count, chains, stdin and stdout.

use std::collections::BTreeMap;

use crate::support::Sandbox;

const RIVER: &str = include_str!("../../data/river.txt");

fn word_counts(text: &str) -> String {
    let mut counts = BTreeMap::new();
    text.split_ascii_whitespace().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    counts.iter().map(|(word, count)| format!("{word}\t{count}\n")).collect()
}

/// The numbers from 1 on, a line each, as a job prints them.
pub fn numbered(last: usize) -> String {
    (1..=last).map(|number| format!("{number}\t\n")).collect()
}

#[test]
fn split_and_sum_count_the_words_of_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.write("text", RIVER).sh("streamrun mappers .").succeeds();
    let job = "streamrun -mapper ./split -reducer ./sum";
    for line in [format!("{job} < text"), format!("cat text | {job}"), format!("{job} -input text")] {
        assert_eq!(sandbox.sh(&line).prints(&word_counts(RIVER)).stderr, "");
    }
}

#[test]
fn a_combiner_and_five_reducers_give_the_same_counts() {
    let (sandbox, text) = (Sandbox::new(), RIVER.repeat(300));
    let job = "streamrun -input text -output out -mapper bundled:split -combiner bundled:sum \
               -reducer bundled:sum -numReduceTasks 5 -splitSize 20K -memory 1M";
    let words = format!("Combine input records={}", text.split_ascii_whitespace().count());
    sandbox.write("text", &text).sh(job).prints("").says(&["Map input records=2700", &words]);
    assert_eq!(
        sandbox.names("out").join(" "),
        "_SUCCESS part-00000 part-00001 part-00002 part-00003 part-00004"
    );
    sandbox.sh("LC_ALL=C sort out/part-*").prints(&word_counts(&text));
}

#[test]
fn a_chain_runs_in_the_order_of_its_flags_of_one_name() {
    let job = "streamrun -postmapper 'sed s/$/4/' -mapper 'sed s/$/1/' -reducer 'sed s/$/3/' \
               -postmapper 'sed s/$/5/' -mapper 'sed s/$/2/'";
    Sandbox::new().write("in", "b\t\na\t\n").sh(&format!("{job} < in")).prints("a\t12345\nb\t12345\n");
}

#[test]
fn a_command_gets_no_shell() {
    Sandbox::new().sh("echo | streamrun -mapper 'echo $HOME * \"a  b\" >c'").prints("$HOME * a  b >c\t\n");
}

#[test]
fn values_come_in_the_order_of_paths_and_then_of_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("b", "k\t2\nk\t1\n").write("a/2", "k\t9\nj\t0\nk\t3\n").write("a/10", "k\t5");
    let job = "streamrun -input b -input a -mapper cat -reducer 'cut -f2' -splitSize 4 -workers 4";
    sandbox.sh(job).prints("0\t\n5\t\n9\t\n3\t\n2\t\n1\t\n");
}

#[test]
fn stdin_is_split_as_a_file_is() {
    let sandbox = Sandbox::new();
    sandbox.script("show", "echo $mapreduce_map_input_start $mapreduce_map_input_length $(cksum)");
    // The last split may be a tenth larger than the others.
    for (length, splits) in [(1, 1), (1000, 1), (1100, 1), (1101, 2), (3000, 3), (3100, 3), (3101, 4)] {
        sandbox.write("in", &numbered(1000)[..length]);
        let job = "streamrun -mapper ./show -numReduceTasks 0 -splitSize 1000";
        let named = sandbox.sh(&format!("{job} -input in")).succeeds().stdout;
        assert_eq!(named.lines().count(), splits, "{length}");
        sandbox.sh(&format!("{job} -workers 1 < in")).prints(&named);
        sandbox.sh(&format!("dd if=in bs=7 2>/dev/null | {job} -workers 5")).prints(&named);
    }
}

#[test]
fn stdin_is_read_from_where_it_stands() {
    Sandbox::new()
        .write("in", "title\nb\na\n")
        .sh("(read title; streamrun -mapper cat) < in")
        .prints("a\t\nb\t\n");
}

#[test]
fn a_pipe_may_have_lines_longer_than_its_splits() {
    let line = |(index, length): (usize, usize)| format!("{index}\t{}\n", "x".repeat(length));
    let text: String =
        [5, 3 << 20, 0, 200 << 10, 1500 << 10, 7, 2 << 20, 1].into_iter().enumerate().map(line).collect();
    let job = "cat in | streamrun -mapper cat -splitSize 200K -workers 3 -numReduceTasks";
    let sandbox = Sandbox::new();
    sandbox.write("in", text).sh(&format!("{job} 0 | cmp - in && {job} 1 | cmp - in")).succeeds();
}

#[test]
fn a_pipe_may_have_a_header_longer_than_its_splits() {
    let job = "seq 300003 | streamrun -mapper cat -splitSize 100K -skipHeader 300000";
    Sandbox::new().sh(job).prints("300001\t\n300002\t\n300003\t\n");
}

#[test]
fn a_named_pipe_is_an_input() {
    Sandbox::new().sh("mkfifo in; seq 3 > in & streamrun -input in -mapper cat").prints(&numbered(3));
}

#[test]
fn empty_input_gives_empty_parts() {
    let sandbox = Sandbox::new();
    sandbox.sh("streamrun -mapper cat -reducer 'wc -l' -numReduceTasks 2 -output out").succeeds();
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000", "part-00001"]);
    sandbox.sh("cat out/*").prints("");
}

#[test]
fn stdout_has_the_tasks_in_order_even_if_the_first_ends_last() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(60_000)).script(
        "late-first",
        r#"[ $mapreduce_task_partition = 0 ] && until [ -e "done-$1" ]; do sleep 0.01; done
           cat; [ $mapreduce_task_partition != 2 ] || touch "done-$1""#,
    );
    let job = "streamrun -input in -workers 3 -splitSize 100K";
    sandbox.sh(&format!("{job} -mapper './late-first map' -numReduceTasks 0")).prints(&numbered(60_000));
    sandbox.sh(&format!("{job} -mapper cat -numReduceTasks 3 -output out")).succeeds();
    let reduce = format!("{job} -mapper cat -numReduceTasks 3 -reducer './late-first reduce'");
    sandbox.sh(&format!("{reduce} > printed && cat out/part-* | cmp - printed")).succeeds();
}

#[test]
fn counters_of_all_stages_add_up() {
    let sandbox = Sandbox::new();
    sandbox.script("count", "cat; echo reporter:counter:Own,starts,$1 >&2; echo 'a plain line' >&2");
    let job = "seq 9 | streamrun -splitSize 6 -mapper './count 1' -reducer './count 100' -output out";
    sandbox.sh(job).succeeds().says(&["starts=103\n", "Reduce output records=9\n", "a plain line\n"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_claims_to_be_empty_is_read_whole() {
    let lines = std::fs::read_to_string("/proc/filesystems").unwrap().lines().count();
    for input in ["-input", "<"] {
        let job = format!("streamrun -mapper 'wc -l' {input} /proc/filesystems");
        Sandbox::new().sh(&job).prints(&format!("{lines}\t\n"));
    }
}
