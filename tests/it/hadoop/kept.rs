//! Habits of Hadoop that surprise, and that existing jobs rely on.

use super::{OPTIONS, job, job_in};
use crate::support::Sandbox;

#[test]
fn a_stage_may_stop_reading_at_any_size() {
    for lines in [3, 300_000] {
        let input = "line\n".repeat(lines);
        job(&input, "-mapper 'head -1' -reducer NONE").prints("line\t\n");
        job(&input, "-mapper cat -reducer 'head -1'").prints("line\t\n");
    }
}

#[test]
fn what_a_reducer_with_no_input_prints_is_dropped() {
    job("", "-mapper cat -reducer 'wc -l'").prints("");
    job("", "-mapper cat -reducer false").fails(&["reducer failed"]);
}

#[test]
fn a_lone_cr_ends_an_input_record_unless_the_delimiter_is_lf() {
    job("a\rb\r\nc", "-mapper cat").prints("a\t\nb\t\nc\t\n");
    job("a\rb\n", "-mapper 'tr \\r -' -D 'textinputformat.record.delimiter=\n'").prints("a-b\t\n");
}

#[test]
fn hidden_names_are_skipped_and_naming_one_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("d/a", "a\n").write("d/_b", "b\n").write("d/.c", "c\n").write("_u", "u\n");
    job_in(&sandbox, "-input d -mapper cat").prints("a\t\n");
    job_in(&sandbox, "-input _u -mapper cat").fails(&["_u", "start with _ or . are skipped"]);
}

#[test]
fn a_line_without_a_separator_gains_a_tab_unless_all_separators_agree() {
    let output = "-D mapreduce.output.textoutputformat.separator=";
    job("x|1\n", "-mapper cat -reducer cat").prints("x|1\t\n");
    job("x|1\n", &format!("-mapper cat -reducer cat {output}")).prints("x|1\t\n");
    let streams = ["map.output", "reduce.input", "reduce.output"]
        .map(|side| format!("-D 'stream.{side}.field.separator=|'"));
    job("x|1\n", &format!("-mapper cat -reducer cat {output}'|' {}", streams.join(" "))).prints("x|1\n");
}

#[test]
fn a_quote_ends_a_word_and_an_empty_word_vanishes() {
    job("x\n", r#"-mapper "printf [%s] -d',' '' 'a b'c""#).prints("[-d][,][a b][c]\t\n");
}

#[test]
fn comparator_options_without_the_class_only_warn() {
    job("9\n10\n", &format!("-mapper cat {OPTIONS}=-n"))
        .prints("10\t\n9\t\n")
        .says(&["has no effect without", "KeyFieldBasedComparator"]);
}

#[test]
fn lines_that_reach_the_maximum_length_are_skipped() {
    job("ab\nabc\nabcd\n", "-mapper cat -D mapreduce.input.linerecordreader.line.maxlength=4")
        .prints("ab\t\n");
}

#[test]
fn a_malformed_counter_line_only_warns() {
    job("a\n", r#"-mapper "sh -c 'cat; echo reporter:counter:g,n,many >&2'""#)
        .prints("a\t\n")
        .says(&["ignored", "reporter:counter:g,n,many"]);
}

#[test]
fn a_bare_script_name_is_found_in_the_working_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b a\na\n").script("map.sh", r"tr ' ' '\n'");
    let ran = job_in(&sandbox, "-input in -mapper map.sh -reducer 'uniq -c'").succeeds();
    assert_eq!(Vec::from_iter(ran.stdout.split_whitespace()), ["2", "a", "1", "b"]);
}

#[test]
fn combined_text_shows_offsets_unless_keys_are_ignored() {
    let flags =
        "-inputformat org.apache.hadoop.mapred.lib.CombineTextInputFormat -mapper cat -numReduceTasks 0";
    job("b a\na\n", flags).prints("0\tb a\n4\ta\n");
    job("b a\na\n", &format!("{flags} -D stream.map.input.ignoreKey=true")).prints("b a\t\na\t\n");
}
