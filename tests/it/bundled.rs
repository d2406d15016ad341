//! The bundled programs, run as processes.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

fn command(words: &str, input: &[u8]) -> Command {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    let mut words = words.split(' ');
    let mut command = Command::new(env!("CARGO_BIN_EXE_streamrun"));
    command.arg0(words.next().unwrap()).args(words).stdin(file).env_clear();
    command
}

fn run(words: &str, input: impl AsRef<[u8]>) -> Output {
    command(words, input.as_ref()).output().unwrap()
}

#[track_caller]
fn prints(words: &str, input: &str, expected: &str) {
    let output = run(words, input);
    assert!(output.status.success(), "{input:?}: {}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{input:?}");
}

#[track_caller]
fn refuses(words: &str, input: &str, message: &str) {
    let output = run(words, input);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{input:?}: {stderr}");
    assert!(stderr.contains(message), "{input:?}: {stderr}");
}

#[test]
fn split_agrees_with_a_naive_split() {
    let spaces = b" \t\n\x0b\x0c\r";
    let mut random = fastrand::Rng::with_seed(1);
    for (length, word_length) in
        [(0, 2), (1, 9), (64, 99), (300_000, 2), (1 << 18, 6), (400_001, 70), (300_000, 200_000)]
    {
        let byte =
            |_| if random.usize(..word_length) == 0 { spaces[random.usize(..6)] } else { random.u8(33..) };
        let text: Vec<u8> = (0..length).map(byte).collect();
        let words = text.split(|byte| spaces.contains(byte)).filter(|word| !word.is_empty());
        let expected: Vec<u8> = words.flat_map(|word| [word, b"\t1\n"].concat()).collect();
        assert!(run("split", &text).stdout == expected, "{length} bytes, words of {word_length}");
    }
    prints("split", &"a ".repeat(200_000), &"a\t1\n".repeat(200_000));
    prints("split", "\0\x08 \x0e\x1f\u{a0}", "\0\x08\t1\n\x0e\x1f\u{a0}\t1\n");
}

#[test]
fn sum_agrees_with_a_map_of_totals() {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut lines, mut totals) = (Vec::new(), BTreeMap::new());
    for index in 0..3000 {
        let key = "k".repeat(if index == 0 { 300_000 } else { random.usize(..40) })
            + &"x".repeat(random.usize(..9));
        let (value, times) = (random.i64(-2..12), if index == 0 { 2 } else { random.usize(1..30) });
        lines.push((key.clone(), format!("{key}\t{value}\n").repeat(times)));
        *totals.entry(key).or_insert(0) += value * times as i64;
    }
    lines.sort_by(|left, right| left.0.cmp(&right.0));
    let input: String = lines.into_iter().map(|(_, text)| text).collect();
    let expected: String = totals.iter().map(|(key, total)| format!("{key}\t{total}\n")).collect();
    assert!(run("sum", input).stdout == expected.as_bytes());
}

#[test]
fn sum_is_exact_or_fails() {
    prints("sum", "", "");
    prints("sum", "\t\na\t +1\r\n\na\t2", "a\t3\n");
    prints("sum", &format!("a\t{}\n", u64::MAX).repeat(2), "a\t36893488147419103230\n");
    refuses("sum", &format!("a\t{}\na\t1\n", i128::MAX), "overflows");
    refuses("sum", &format!("a\t{}\n", i128::MAX).repeat(9), "overflows");
    prints("sum", "a\t0.1\na\t0.2\nb\t1.50\nb\t-3.5\nc\t2.5e-05\nc\t1\n", "a\t0.3\nb\t-2\nc\t1.000025\n");
    prints("sum", "a\t9007199254740993.25\na\t0.5\n", "a\t9007199254740993.75\n");
    refuses("sum", "a\t1\nb\t1,5\n", "sum: `b\t1,5`: the value is not a number");
    refuses("sum", "a\t\n", "no value");
}

#[test]
fn a_broken_pipe_ends_a_program_quietly() {
    let mut split = command("split", "word ".repeat(500_000).as_bytes());
    let mut child = split.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn every_program_has_help() {
    for name in
        "split sum drop-key drop-prefix keep-above pairs weather max tally mean id-union id-count".split(' ')
    {
        let output = run(&format!("{name} --help"), "");
        assert!(output.status.success());
        assert!(String::from_utf8_lossy(&output.stdout).contains(&format!("Usage: {name}")));
    }
}

#[test]
fn filters_look_at_one_field() {
    let records = "of\t1\noff\t2\ntom1\t3\nTom\tof\na\ttom\nof";
    prints("drop-key of a", records, "off\t2\ntom1\t3\nTom\tof\n");
    prints("drop-prefix tom o", records, "Tom\tof\na\ttom\n");
    prints("keep-above 1", "a\t1\nb\t1.01\n\nc\t-5\nd\t10\n", "b\t1.01\nd\t10\n");
    prints("keep-above -1e-60", "a\t-1\nb\t0\nc\t1e30\n", "b\t0\nc\t1e30\n");
    refuses("keep-above 1", "a\tmany\n", "not a number");
}

#[test]
fn max_compares_numbers_and_prints_them_plainly() {
    prints(
        "max",
        "a\t009\na\t+31\nb\t-12\nb\t-03\nc\t.0250\nc\t2e-2\nd\t-0\n",
        "a\t31\nb\t-3\nc\t0.025\nd\t0\n",
    );
    for value in ["NaN", "inf", "-", ".", "1e", "1.2.3", "--1"] {
        refuses("max", &format!("a\t{value}\n"), "not a number");
    }
    refuses("max", "a\t1e999999999\n", "38 digits");
}

#[test]
fn means_are_exact_with_or_without_a_combiner() {
    for (program, values, mean) in [
        ("mean", "25 27 36", "29.333333333333332"),
        ("mean", "30 30", "30.0"),
        ("mean", "0.1 0.2", "0.15"),
        ("mean", "0.000244140625 0", "1.220703125E-4"),
        ("mean", "25e6 0", "1.25E7"),
        ("mean", "1e20 -1 -1e20", "-0.3333333333333333"),
        ("mean", "-9007199254740993 -9007199254740993 -9007199254740994", "-9.007199254740994E15"),
        ("mean --decimals 2", "85 85.25", "85.13"),
        ("mean --decimals 2", "1.005", "1.01"),
        ("mean --decimals 2", "1.00499999999999999999", "1.00"),
        ("mean --decimals 2", "-85 -85.25", "-85.13"),
        ("mean --decimals 2", "99.99 100", "100.00"),
        ("mean --decimals 0", "2 3", "3"),
    ] {
        let lines: Vec<_> = values.split(' ').map(|value| format!("k\t{value}\n")).collect();
        prints(program, &lines.concat(), &format!("k\t{mean}\n"));
        let tallies =
            lines.chunks(2).flat_map(|pair| run("tally", run("tally", pair.concat()).stdout).stdout);
        prints(program, &String::from_utf8(tallies.collect()).unwrap(), &format!("k\t{mean}\n"));
    }
    prints("tally", &"k\t1.5\n".repeat(100), "k\tcount=100 sum=150\n");
    refuses("mean", "k\tcount=0 sum=1\n", "not of the form");
    refuses("mean", "k\t1e38\nk\t1e38\n", "38 digits");
}

#[test]
fn ids_are_counted_once_through_bitmaps() {
    let ids = |range: std::ops::Range<u64>| range.map(|id| format!("a\t{id}\n")).collect::<String>();
    let bitmaps = [ids(0..270_000), ids(269_000..271_000)].map(|ids| run("id-union", ids).stdout).concat();
    let bitmaps = String::from_utf8(bitmaps).unwrap();
    assert_eq!(bitmaps.matches("a\troaring:").count(), 3);
    prints("id-count", &format!("{bitmaps}a\t7\na\t{}\nb\t7\n", u64::MAX), "a\t271001\nb\t1\n");
    prints("id-union", "a\t9\na\t2\na\t09\n", "a\t2\na\t9\n");
    refuses("id-count", "a\t18446744073709551616\n", "not an id");
    refuses("id-count", "a\troaring:ffffffffffffffff\n", "damaged");
}

const SCORES: &str = "pairs --value-names score";
const YEARS: &str = "pairs --key digits --key-names year --value-names temp";

#[test]
fn pairs_reads_typed_and_exported_rows() {
    for row in [
        "tom\t80.5",
        "tom,80.5",
        "tom;80,5",
        "tom   80.5",
        " tom , 80.5 \r",
        "tom\t\t80.5\t",
        "tom,80.5,,",
        "\"tom\",\"80,5\"",
        " \"tom\" ; \"80.5\" ",
        "\"tom\" \"80.5\"",
        "tom\u{a0}\t80.5",
    ] {
        prints(SCORES, &format!("{row}\n\n  \n;;\n\"\",\"\"\n{row}"), "tom\t80.5\ntom\t80.5\n");
    }
    prints(
        SCORES,
        "\"a;b,\"\"c\"\"\",1\nLee, Ann;2\n5\" disk\t\u{2212}3\n",
        "a;b,\"c\"\t1\nLee, Ann\t2\n5\" disk\t-3\n",
    );
    prints("pairs --separator comma", "room 12,80\n", "room 12\t80\n");
    prints(SCORES, "tom 2000\nann 80\n", "tom\t2000\nann\t80\n");
}

#[test]
fn pairs_skips_and_counts_a_heading() {
    for heading in [
        "name,score",
        "\"Who\";\"Score (0-100)\"",
        "name score",
        "Scores",
        "Scores 2024",
        "Spring term",
        "Exam held in 2024",
        "Spring term,\n,",
        "Maths\n\nName\tPunkte",
        "sep=,\n# Exported: May 2, 2024",
    ] {
        prints(SCORES, &format!("{heading}\ntom,80\n"), "tom\t80\n");
    }
    for heading in ["year,temp", "Jahr;Grad", "Weather 2024", "Readings, 1992-1999\n\nyear,temp\n,°C temp"] {
        prints(YEARS, &format!("{heading}\n1992,23\n"), "1992\t23\n");
    }
    assert_eq!(run(SCORES, "Scores\n\nname,score\n").stderr, b"reporter:counter:Skipped,Heading rows,2\n");
}

#[test]
fn pairs_refuses_a_bad_row_even_at_the_start() {
    for (program, row, cause) in [
        (SCORES, "tom\t8o", "not a number"),
        (SCORES, "tom\teighty", "not a number"),
        (SCORES, "tom&nbsp;,64", "not a number"),
        (SCORES, "tom N/A", "not a number"),
        (SCORES, "name\t8o", "not a number"),
        (SCORES, "tom", "value is missing"),
        (SCORES, "Mary Ann,", "value is missing"),
        (SCORES, "\t80", "key is missing"),
        (SCORES, "tom 80 90", "more than two words"),
        (SCORES, "tom 85,5", "quote the key"),
        (SCORES, "\"tom", "not closed"),
        (SCORES, "\"to\tm\",80", "holds a tab"),
        (SCORES, "Total,570", "totals"),
        (YEARS, "1992,N/A", "not a number"),
        (YEARS, "1992", "value is missing"),
        (YEARS, "l992,23", "not all digits"),
        (YEARS, "\t1992,23", "key is missing"),
        (YEARS, "1992,23,5", "more than two columns"),
        (YEARS, "1992;1,234", "decimals or thousands"),
        ("pairs --value id", "/\t4.29497E+09", "not an id"),
    ] {
        for (before, place) in [("", "line 1"), ("1990,1\n", "line 2")] {
            let input = format!("{before}{row}\n1991,2\n");
            refuses(program, &input, &format!("{place}: `{row}`: "));
            refuses(program, &input, cause);
        }
    }
    refuses(YEARS, "temp,year\n23,1992\n", "reverse order");
    refuses(SCORES, "Spring 2024\ntom,80\n", "title or data");
    refuses(YEARS, &"some other kind of file\n".repeat(11), "more than ten rows");
}

#[test]
fn only_the_start_of_a_file_has_a_heading() {
    refuses(YEARS, "1992,23\nyear,temp\n", "line 2");
    let mut later_split = command(YEARS, b"year,temp\n1992,23\n");
    later_split.env("mapreduce_map_input_start", "4096").env("mapreduce_map_input_file", "a.csv");
    let output = later_split.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.starts_with(b"pairs: a.csv, line 1 of the split at byte 4096: `year,temp`"));
}

#[test]
fn weather_counts_what_it_skips() {
    let records = "Readings of 2019\n\nChile2019inatacama+33isok0\n  Chile2019inatacama9999isok0\n\
        Chile2019inatacama051isno0\n\"Japan2020insapporo-14isok0\",\nSuomi2021inmäntsäl005isok0\n";
    let output = run("weather", records);
    assert_eq!(output.stdout, b"2019\t+33\n2020\t-14\n2021\t005\n");
    let counters = ["Heading rows", "Missing readings", "Readings not ok"];
    assert_eq!(
        output.stderr,
        counters.map(|name| format!("reporter:counter:Skipped,{name},1\n")).concat().as_bytes()
    );
}

#[test]
fn weather_refuses_a_damaged_record_even_at_the_start() {
    for (record, cause) in [
        ("Chile2019inata", "at least 25"),
        ("ChileXXXXinatacama033isok0", "not a year"),
        ("Chile2019inatacama3e1isok0", "not a temperature"),
        ("Chile2019inatacama33isok00", "not a temperature"),
        ("Chile2019inatacama1033isok0", "wider"),
        ("Chile2019inatacama033 isok0", "a quality"),
        ("Chile2019inatacama033isok0Chile2019inatacama035isok0", "more than one"),
    ] {
        refuses("weather", record, cause);
    }
}

#[test]
fn a_row_that_may_be_no_data_says_so() {
    refuses("pairs", "\nNom;Note\ntom;80\n", "not a number; if this is a title or a header");
    assert!(run("pairs", "tom;80\nNom;Note\n").stderr.ends_with(b"not a number\n"));
    refuses("pairs", "Name,2024\ntom,80\n", "may be a header or data");
    prints("pairs", "tom,2024\nname,2024\n", "tom\t2024\nname\t2024\n");
    refuses("pairs", "tom,80\nAverage,80\n", "a row of totals");
}
