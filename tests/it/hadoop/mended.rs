//! Where Hadoop loses or corrupts data without a word, and streamrun does not.

use std::fs;

use super::{BY_FIELDS, OPTIONS, job, job_in};
use crate::support::Sandbox;

const XML: &str = "-inputreader 'StreamXmlRecordReader,begin=<p>,end=</p>' -mapper cat -reducer NONE";

#[test]
fn truncated_snappy_and_lz4_input_fails() {
    for (codec, suffix) in [("SnappyCodec", "snappy"), ("Lz4Codec", "lz4")] {
        let sandbox = Sandbox::new();
        sandbox.write("in", "some line\n".repeat(50));
        let compress = "-D mapred.output.compress=true -D mapred.output.compression.codec";
        job_in(&sandbox, &format!("-input in -mapper cat {compress}={codec}")).succeeds();
        let (whole, name) =
            (fs::read(sandbox.path(format!("out/part-00000.{suffix}"))).unwrap(), format!("cut.{suffix}"));
        for length in [2, 4, 6, 8, whole.len() - 1] {
            job_in(sandbox.write(&name, &whole[..length]), &format!("-input {name} -mapper cat"))
                .fails(&[&name]);
        }
    }
}

#[test]
fn an_unknown_codec_is_not_read_as_text() {
    job_in(Sandbox::new().write("in.lzo", b"\x89LZO\0"), "-input in.lzo -mapper cat")
        .fails(&["in.lzo", "not supported"]);
}

#[test]
fn xml_marks_are_found_after_a_partial_match() {
    job("<<p>a<</p><p>b</p>", XML).prints("<p>a<</p>\t\n<p>b</p>\t\n");
}

#[test]
fn an_unclosed_xml_record_fails() {
    job("<p>a</p><p>b", XML).fails(&["</p>"]);
}

#[test]
fn xml_is_decompressed() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo '<p>a</p>' | gzip > in.gz").succeeds();
    job_in(&sandbox, &format!("-input in.gz {XML}")).prints("<p>a</p>\t\n");
}

#[test]
fn a_lone_cr_from_a_stage_is_data() {
    job("k\tz-a\n", r"-mapper 'tr - \r' -reducer cat").prints("k\tz\ra\n");
}

#[test]
fn raw_output_that_stops_inside_a_length_fails() {
    job("a\n", r"-io rawbytes -mapper 'printf \0\0'").fails(&["mapper printed output that cannot be used"]);
}

#[test]
fn a_combiners_new_keys_are_sorted_and_partitioned_again() {
    let ran =
        job("a\t1\nb\t1\nc\t1\n", "-mapper cat -combiner 'tr ac zz' -reducer 'uniq -c' -numReduceTasks 3");
    assert_eq!(Vec::from_iter(ran.succeeds().stdout.split_whitespace()), ["1", "b", "1", "2", "z", "1"]);
}

#[test]
fn a_combiner_keeps_a_key_of_two_fields() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "k\t3\tv\nk\t1\tv\n").write("in/b", "k\t2\tv\n");
    job_in(&sandbox, "-input in -mapper cat -combiner cat -D stream.num.map.output.key.fields=2")
        .prints("k\t1\tv\nk\t2\tv\nk\t3\tv\n");
}

#[test]
fn a_key_field_separator_of_several_bytes_is_cut_whole() {
    let flags = format!("-mapper cat {BY_FIELDS} {OPTIONS}=-k3,3 -D map.output.key.field.separator=::");
    job("a::a::c\nb::c::a\nc::b::b\n", &flags).prints("b::c::a\t\nc::b::b\t\na::a::c\t\n");
}

#[test]
fn blanks_before_a_number_are_skipped() {
    job(" 30\n 7\n8\n", &format!("-mapper cat {BY_FIELDS} {OPTIONS}=-n")).prints(" 7\t\n8\t\n 30\t\n");
}

#[test]
fn rn_is_an_option_and_unknown_words_are_refused() {
    job("9\n10\n", &format!("-mapper cat {BY_FIELDS} {OPTIONS}=-rn")).prints("10\t\n9\t\n");
    job("9\n10\n", &format!("-mapper cat {BY_FIELDS} {OPTIONS}=-h")).fails(&["-h is not an option"]);
}

#[test]
fn keys_that_lack_a_range_tie_in_it_and_stay_grouped() {
    job("b\na\nb\nc\na\n", &format!("-mapper cat -reducer uniq {BY_FIELDS} {OPTIONS}='-k2,2 -k1,1r'"))
        .prints("c\t\nb\t\na\t\n");
}

#[test]
fn a_long_sum_that_overflows_fails() {
    let input = format!("LongValueSum:k\t{}\nLongValueSum:k\t1\n", i64::MAX);
    job(input, "-mapper cat -reducer aggregate").fails(&["overflow"]);
}

#[test]
fn invalid_utf8_is_kept_by_built_ins_and_typed_bytes() {
    job(b"UniqValueCount:k\t\xfe\nUniqValueCount:k\t\xff\n", "-mapper cat -reducer aggregate")
        .prints("k\t2\n");
    let sandbox = Sandbox::new();
    sandbox.write("in", b"\xfe\n\xff\n");
    for (flags, expected) in [
        ("-mapper TokenCountMapper -reducer LongSumReducer", &b"\xfe\t1\n\xff\t1\n"[..]),
        ("-io typedbytes -mapper cat -reducer NONE", b"0\t\xfe\n2\t\xff\n"),
    ] {
        job_in(&sandbox, &format!("-input in {flags}")).succeeds();
        assert_eq!(fs::read(sandbox.path("out/part-00000")).unwrap(), expected);
    }
}

#[test]
fn field_selection_keeps_the_key_apart_and_its_separator_literal() {
    let select = "-mapper FieldSelectionMapReduce -D map.output.key.value.fields.spec=1:0,2";
    job("k\ta\tb\n", &format!("{select} -inputformat KeyValueTextInputFormat")).prints("a\tk\tb\n");
    job("k|a|b\n", &format!("{select} -D 'mapred.data.field.separator=|'")).prints("a\tk|b\n");
}

#[test]
fn the_whole_key_value_separator_is_used() {
    job(
        "a:b::c\n",
        "-inputformat KeyValueTextInputFormat -mapper cat -D key.value.separator.in.input.line=::",
    )
    .prints("a:b\tc\n");
}

#[test]
fn a_cmdenv_value_keeps_its_spaces() {
    job("x\n", "-mapper 'printenv A' -cmdenv 'A=one two'").prints("one two\t\n");
}

#[test]
fn a_shipped_file_wins_over_one_in_the_working_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "x\n").write("f", "near\n").write("lib/f", "shipped\n");
    job_in(&sandbox, "-input in -files lib/f -mapper 'cat f'").prints("shipped\t\n");
}

#[test]
fn repeated_files_and_archives_add_up_and_mappers_chain() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("touch in; for n in a b c d; do echo $n > $n; done; tar cf c.tar c; tar czf d.tgz d")
        .succeeds();
    let shipped = "-files a#1 -files b#2 -archives c.tar#3 -archives d.tgz#4";
    job_in(&sandbox, &format!("-input in {shipped} -mapper 'cat 1 2 3/c 4/d' -mapper 'tr a-z A-Z'"))
        .prints("A\t\nB\t\nC\t\nD\t\n");
}

#[test]
fn malformed_flags_are_refused() {
    job("x\n", "-mapper cat -D name").fails(&["NAME=VALUE"]);
    job("x\n", "-mapper cat -io json").fails(&["json", "typedbytes"]);
    job("x\n", r#"-mapper "awk '{""#).fails(&["never closed"]);
}

#[test]
fn values_and_map_tasks_come_in_input_order() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "k\t3\nk\t1\n").write("in/b", "k\t2\nk\t10\nk\t0\n");
    for reducer in ["cat", "NONE"] {
        job_in(&sandbox, &format!("-input in -mapper cat -reducer {reducer}"))
            .prints("k\t3\nk\t1\nk\t2\nk\t10\nk\t0\n");
    }
}

#[test]
fn utf16_with_a_byte_order_mark_is_text() {
    let units = || "\u{feff}é\t1\r\na\t2\r\n".encode_utf16();
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        job(Vec::from_iter(units().flat_map(bytes)), "-mapper cat -splitSize 4").prints("a\t2\né\t1\n");
    }
}
