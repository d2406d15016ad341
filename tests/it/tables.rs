//! Files that are not plain lines, on their way in and out.

use std::path::Path;

use crate::support::{Ran, Sandbox};

const COPY: &str = "-reducer NONE -outputformat lines";

#[test]
fn codecs_are_known_by_their_bytes_in_files_and_on_stdin() {
    let sandbox = Sandbox::new();
    let text: String = (0..3000).map(|number| format!("{number:04}\tx\n")).collect();
    sandbox.write("in", &text);
    for codec in ["gz", "bz2", "xz", "zst"] {
        let pack = format!("streamrun -input in -mapper cat -compress {codec} -output {codec}");
        sandbox.sh(&format!("{pack} && mv {codec}/part-00000.{codec} packed.1")).succeeds();
        sandbox.sh("streamrun -input packed.1 -mapper cat -splitSize 100").prints(&text);
        sandbox.sh("cat packed.1 | streamrun -mapper cat -splitSize 100 -parallel").prints(&text);
    }
    sandbox.sh("cp in in.xz; streamrun -input in.xz -mapper cat").fails(&["in.xz", "xz data is damaged"]);
    // A frame that asks for a window of 2 GiB, with one stored block.
    sandbox.write("long", b"\x28\xb5\x2f\xfd\x00\xa8\x21\0\0a\tb\n");
    sandbox.sh("streamrun -input long -mapper cat").prints("a\tb\n");
}

#[test]
fn an_archive_is_refused_until_a_command_decodes_it() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.txt", "pear\nfig\n".repeat(100_000))
        .sh("mkdir in; tar czf in/words.tar.gz a.txt")
        .succeeds();
    let count = "streamrun -input in -mapper bundled:split -reducer bundled:sum -splitSize 100";
    sandbox.sh(count).fails(&["words.tar.gz", "tar archive", "-decode"]);
    sandbox.sh(&format!("{count} -D streamrun.input.marks=false")).succeeds();
    for more in ["", "-parallel", "-joinFiles"] {
        sandbox.sh(&format!("{count} -decode 'tar xzOf -' {more}")).prints("fig\t100000\npear\t100000\n");
    }
    sandbox.sh("head -c 900 in/words.tar.gz > in/broken.tgz").succeeds();
    sandbox.sh(&format!("{count} -decode 'tar xzOf -' -output out")).fails(&["decoder failed", "broken.tgz"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_decoder_feeds_a_table_and_stops_when_its_reader_fails() {
    let sandbox = Sandbox::new();
    let decode = format!("streamrun -decode 'iconv -f LATIN1 -t UTF-8' -inputformat csv -rows tsv {COPY}");
    sandbox.write("in", b"a,b\n\xe9,1\n").sh(&format!("cat in | {decode}")).prints("é\t1\n");
    sandbox.sh("streamrun -input in -decode 'yes a,a' -inputformat csv").fails(&["in: line 1", "repeats"]);
    sandbox.sh("streamrun -input in -decode yes -mapper false").fails(&["mapper failed"]);
}

#[test]
fn parallel_mappers_get_whole_quoted_fields() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "1,\"one\ntwo\nthree\"\n".repeat(60_000));
    sandbox.script("whole", r#"awk 'NR == 1 && !/^1,/ { exit 1 } END { print "rows\t" NR / 3 }'"#);
    let job = "streamrun -input in.csv -mapper ./whole -reducer bundled:sum -workers 4";
    for more in ["-splitSize 10000", "-parallel"] {
        sandbox.sh(&format!("{job} {more}")).prints("rows\t60000\n");
    }
}

#[test]
fn lines_come_out_as_they_were_printed_in_a_job_of_any_shape() {
    let sandbox = Sandbox::new();
    let text = "\na,1\nb\t\nb\nc\tx\t\nd\ty\r\n";
    sandbox.write("in", text).script("print", "cat > /dev/null; cat in");
    for shape in [
        "-reducer NONE",
        "",
        "-reducer cat",
        "-combiner cat -reducer cat -postmapper cat",
        "-combiner cat -D stream.num.map.output.key.fields=2 -D stream.reduce.output=keyonlytext",
        "-reducer cat -parallel reduce",
        "-D stream.map.output=keyonlytext -reducer ./print",
        "-D stream.map.output.field.separator=, -D mapreduce.output.textoutputformat.separator=: -reducer NONE",
    ] {
        let ran = sandbox
            .sh(&format!("streamrun -input in -mapper ./print -outputformat lines {shape}"))
            .succeeds();
        let mut lines: Vec<_> = ran.stdout.split_inclusive('\n').collect();
        let mut expected: Vec<_> = text.split_inclusive('\n').collect();
        [&mut lines, &mut expected].into_iter().for_each(|lines| lines.sort_unstable());
        assert_eq!(lines, expected, "{shape}");
    }
    sandbox.sh("printf 'a\\t\\nb\\n' | streamrun -reducer 'tr \\t T' -outputformat lines").prints("aT\nb\n");
    sandbox
        .sh("echo a a | streamrun -mapper TokenCountMapper -reducer LongSumReducer -outputformat lines")
        .prints("a\t2\n");
}

#[test]
fn parts_take_a_pattern_and_a_codec() {
    let sandbox = Sandbox::new();
    let job = "echo a | streamrun -mapper cat -numReduceTasks 2 -partNames";
    sandbox.sh(&format!("{job} 'train-{{n}}.jsonl' -compress zst -output out")).succeeds();
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "train-00000.jsonl.zst", "train-00001.jsonl.zst"]);
    sandbox.sh(&format!("{job} '_{{n}}' -output hidden")).fails(&["hidden"]);
    sandbox.sh(&format!("{job} java -compress rar")).fails(&["rar"]);
}

#[test]
fn settings_that_look_like_slips_get_a_warning() {
    let sandbox = Sandbox::new();
    for (name, value) in [
        ("stream.map.output.field.separator", r"\t"),
        ("textinputformat.record.delimiter", r"\n\n"),
        ("mapreduce.output.textoutputformat.separator", r"\001"),
        ("mapreduce.output.fileoutputformat.compress.codec", "GzipCodec"),
    ] {
        sandbox
            .sh(&format!("echo a | streamrun -mapper cat -D '{name}={value}'"))
            .succeeds()
            .says(&["warning", name]);
    }
}

#[test]
fn sort_by_stands_for_the_long_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "ann,9,x\nbob,5,x\nann,1e1,x\nann,9.5e-06,x\ncy,0,x\n");
    let job = "streamrun -input in -D stream.map.output.field.separator=, -outputformat lines";
    sandbox
        .sh(&format!("{job} -sortBy 1,2nr"))
        .prints("ann,1e1,x\nann,9,x\nann,9.5e-06,x\nbob,5,x\ncy,0,x\n");
    let long = "-D stream.num.map.output.key.fields=2 -D map.output.key.field.separator=, -partitioner KeyFieldBasedPartitioner \
        -D mapred.output.key.comparator.class=KeyFieldBasedComparator -D mapred.text.key.comparator.options='-k2,2g -k1,1'";
    for (group_by, hashed) in [(1, "-k2,2"), (2, "-k2,2 -k1,1")] {
        let job = format!("{job} -numReduceTasks 5");
        let expected =
            sandbox.sh(&format!("{job} {long} -D mapred.text.key.partitioner.options='{hashed}'")).succeeds();
        sandbox.sh(&format!("{job} -sortBy 2g,1 -groupBy {group_by}")).prints(&expected.stdout);
    }
    for (flags, cause) in [
        ("-sortBy 1,2 -D stream.num.map.output.key.fields=3", "stream.num.map.output.key.fields"),
        ("-sortBy 1 -D num.key.fields.for.partition=2", "num.key.fields.for.partition"),
        ("-sortBy 1 -partitioner range", "-partitioner range"),
        ("-sortBy 1 -reducer NONE", "no reduce tasks"),
        ("-sortBy 0", "from 1"),
        ("-sortBy 1 -groupBy 2", "1 to 1"),
        ("-groupBy 1", "needs -sortBy"),
    ] {
        sandbox.sh(&format!("{job} {flags}")).fails(&[cause]);
    }
}

#[test]
fn a_sequence_file_gives_its_stored_bytes() {
    let sandbox = Sandbox::new();
    sandbox.sh("printf 'a\\tbc\\n' | streamrun -mapper cat -output seq -outputformat SequenceFileOutputFormat -compress gz").succeeds();
    sandbox.sh("streamrun -input seq -mapper cat").fails(&["part-00000", "SequenceFileAsTextInputFormat"]);
    sandbox
        .sh("streamrun -input seq -inputformat SequenceFileAsBinaryInputFormat")
        .prints("01 61\t02 62 63\n");
}

#[test]
fn flags_that_would_do_nothing_or_not_carry_over_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let yarn = "-runner yarn -dryRun -output out";
    for (flags, cause) in [
        ("-columns a", "-columns needs"),
        ("-rows tsv", "-rows needs"),
        ("-schema a:bool", "-schema needs"),
        ("-inputformat csv -columns a,a", "twice"),
        (&format!("{yarn} -inputformat csv"), "-inputformat csv does not carry over"),
        (&format!("{yarn} -outputformat lines"), "-outputformat lines does not carry over"),
        (&format!("{yarn} -decode cat"), "-decode does not carry over"),
        (&format!("{yarn} -compress xz"), "xz does not carry over"),
        (&format!("{yarn} -sortBy 1g"), "the sort option g does not carry over"),
    ] {
        sandbox.sh(&format!("streamrun -input in -mapper cat {flags}")).fails(&[cause]);
    }
}

#[cfg(feature = "parquet")]
#[test]
fn a_parquet_table_has_its_folders_for_columns_unless_a_log_governs_it() {
    let sandbox = Sandbox::new();
    let write = "streamrun -mapper cat -outputformat parquet -schema word:string,n:int64 -rows tsv -output";
    sandbox.sh(&format!("printf 'a\\t1\\n' | {write} t/day=2024%2F5")).succeeds();
    sandbox.sh(&format!("printf '\\t\\\\N\\n' | {write} t/day=__HIVE_DEFAULT_PARTITION__")).succeeds();
    assert_eq!(sandbox.names("t/day=2024%2F5"), ["_SUCCESS", "part-00000.parquet"]);
    sandbox.sh(&format!("printf 'b\\tmany\\n' | {write} bad")).fails(&["column n", "b\tmany"]);
    assert!(!sandbox.path("bad").exists());

    let read = format!("streamrun -inputformat parquet {COPY}");
    sandbox
        .sh(&format!("{read} -input t"))
        .prints("{\"word\":\"a\",\"n\":1,\"day\":\"2024/5\"}\n{\"word\":\"\",\"n\":null,\"day\":null}\n");
    sandbox.sh(&format!("cat t/day=2*/part* | {read} -columns n")).prints("{\"n\":1}\n");
    sandbox
        .sh(&format!("{read} -input t -columns m"))
        .fails(&["no column \"m\"", "\"word\", \"n\", \"day\""]);
    sandbox
        .sh("streamrun -input t/day=2* -mapper cat")
        .fails(&["part-00000.parquet", "-inputformat parquet"]);

    sandbox
        .write("ice/metadata/v1.metadata.json", "{}")
        .sh("cp -r t ice/data; mkdir t/_delta_log")
        .succeeds();
    for (input, kind) in
        [("t", "Delta"), ("'t/*/*.parquet'", "Delta"), ("ice", "Iceberg"), ("ice/data", "Iceberg")]
    {
        sandbox.sh(&format!("{read} -input {input}")).fails(&[kind]);
    }
}

#[test]
fn flows_and_tests_know_decoders_patterns_and_binary_outputs() {
    let sandbox = Sandbox::new();
    let flow = |format: &str| {
        format!(
            "[params]\ninput = 't/input'\noutput = 'out'\nto = 'b'\n\
             [jobs.first]\ninput = '${{input}}'\ndecode = 'tr a ${{to}}'\nmapper = 'cat'\noutputformat = '{format}'\n\
             [jobs.second]\ninput = '${{jobs.first}}'\noutput = '${{output}}'\noutputformat = 'lines'\npartNames = 'x-{{n}}'\n"
        )
    };
    sandbox.write("t/input", "a\n").write("t/expected", "b\n").write("flow.toml", flow("lines"));
    sandbox.sh("streamrun test .").succeeds();
    sandbox.write("flow.toml", flow("SequenceFileOutputFormat"));
    sandbox.sh("streamrun flow flow.toml").fails(&["it is a SequenceFile"]);
}

#[test]
#[ignore = "needs STREAMRUN_TEST_PYTHON"]
fn pyarrow_duckdb_and_fastavro_agree() {
    let python = std::env::var("STREAMRUN_TEST_PYTHON").expect("set STREAMRUN_TEST_PYTHON");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compat/tables.py");
    Ran::of(Sandbox::new().command(&python).arg(script)).succeeds();
}
