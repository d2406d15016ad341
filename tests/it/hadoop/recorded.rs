//! Differences that the comparison with real Hadoop found. The expected values are Hadoop's.

use super::{job, job_in};
use crate::support::Sandbox;

#[test]
fn aggregate_is_named_in_any_case() {
    job("LongValueSum:k\t2\nLongValueSum:k\t3\n", "-mapper cat -reducer Aggregate").prints("k\t5\n");
}

#[test]
fn zero_key_fields_are_one() {
    let flags = "-D stream.num.map.output.key.fields=0 -D mapreduce.output.textoutputformat.separator=@";
    job("a\tb\tc\n", &format!("-mapper cat {flags}")).prints("a@b\tc\n");
}

#[test]
fn an_empty_line_has_one_field_to_select() {
    job("\n", "-mapper FieldSelectionMapReduce -D map.output.key.value.fields.spec=0:1-2,0-")
        .prints("\t\t\t\n");
}

#[test]
fn an_empty_file_gets_no_task_from_the_n_line_format() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "").write("in/b", "x\n");
    job_in(&sandbox, "-input in -inputformat NLineInputFormat -mapper 'wc -l' -reducer NONE").prints("1\t\n");
}

#[test]
fn an_encoded_surrogate_is_partitioned_as_one_bad_character() {
    let sandbox = Sandbox::new();
    sandbox.write("in", b"\xed\xa0\x80\tabc\n");
    let by_first =
        "-D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1";
    job_in(&sandbox, &format!("-input in -mapper cat -numReduceTasks 5 -lazyOutput -partitioner KeyFieldBasedPartitioner {by_first}"))
        .succeeds();
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00004"]);
}
