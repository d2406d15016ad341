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
    refuses("sum", "a\t1\nb\t1.5\n", "sum: `b\t1.5`: the value is not an integer");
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
