//! A mismatch as a diff in which nothing is invisible.

use std::time::Duration;

use crate::messages::show::escaped;
use crate::tools::test::{MOST_FILES_SHOWN, Mismatch};
use console::style;
use similar::{ChangeTag, DiffTag, TextDiff};

const MOST_LINES: usize = 60;
const LONGEST_LINE: usize = 300;
/// After this, a longer diff will do.
const TIME_LIMIT: Duration = Duration::from_secs(1);

pub fn render(mismatches: &[Mismatch]) -> String {
    let mut text: String = mismatches.iter().take(MOST_FILES_SHOWN).map(render_file).collect();
    if mismatches.len() > MOST_FILES_SHOWN {
        text += &format!("and {} more files differ\n", mismatches.len() - MOST_FILES_SHOWN);
    }
    text
}

fn render_file(Mismatch { path, expected, actual, skipped, is_cut }: &Mismatch) -> String {
    let note = match (expected, actual) {
        (None, _) => "is missing, and the output has it",
        (_, None) => "is not in the output",
        _ => "differs (-expected, +output)",
    };
    let [mut old, mut new] =
        [expected, actual].map(|lines| lines.iter().flatten().map(Vec::as_slice).collect::<Vec<_>>());
    let mut config = TextDiff::configure();
    config.timeout(TIME_LIMIT);
    // The two stretches end at different places, which is no difference between the files.
    if *is_cut
        && let [.., _, _, last] = config.diff_slices(&old, &new).ops()[..]
        && last.tag() != DiffTag::Equal
    {
        old.truncate(last.old_range().start);
        new.truncate(last.new_range().start);
    }
    let diff = config.diff_slices(&old, &new);
    let mut text = format!("{} {note}\n", style(path.display()).bold());
    let mut lines = 0;
    for hunk in diff.grouped_ops(2) {
        let Some(first) = hunk.first() else { continue };
        let (old_start, new_start) = (skipped + first.old_range().start, skipped + first.new_range().start);
        let changes: Vec<_> = hunk.iter().flat_map(|step| diff.iter_changes(step)).collect();
        let side =
            |tag| changes.iter().filter(move |change| change.tag() == tag).map(|change| change.value());
        let shared = side(ChangeTag::Delete).next().zip(side(ChangeTag::Insert).next());
        let shared =
            shared.map_or(0, |(old, new)| old.iter().zip(new).take_while(|(old, new)| old == new).count());
        if lines < MOST_LINES {
            text += &format!("{}\n", style(format!("@@ -{} +{} @@", old_start + 1, new_start + 1)).cyan());
        }
        // A long run of one sign is cut, so that the other sign is seen too.
        for run in changes.chunk_by(|one, other| one.tag() == other.tag()) {
            let shown = if lines < MOST_LINES { run.len().min(MOST_LINES / 3) } else { 0 };
            for change in &run[..shown] {
                text += &match change.tag() {
                    ChangeTag::Equal => format!(" {}\n", visible(change.value(), 0)),
                    ChangeTag::Delete => {
                        format!("{}\n", style(format!("-{}", visible(change.value(), shared))).red())
                    }
                    ChangeTag::Insert => {
                        format!("{}\n", style(format!("+{}", visible(change.value(), shared))).green())
                    }
                };
            }
            if shown > 0 && shown < run.len() {
                text += &format!("… and {} more such lines\n", run.len() - shown);
            }
            lines += shown.max(1);
        }
    }
    if lines > MOST_LINES || *is_cut {
        text += "… the diff is cut here\n";
    }
    text
}

/// Marks tabs, trailing spaces and what cannot be printed. A long line is shown around the offset `focus`.
fn visible(line: &[u8], focus: usize) -> String {
    let (body, end) = line.strip_suffix(b"\n").map_or((line, " (no newline at the end)"), |body| (body, ""));
    let start =
        if body.len() > LONGEST_LINE { focus.min(body.len()).saturating_sub(LONGEST_LINE / 2) } else { 0 };
    let shown = &body[start..body.len().min(start + LONGEST_LINE)];
    let blank_from = shown.trim_ascii_end().len();
    let marked = escaped(&shown[..blank_from]) + &escaped(&shown[blank_from..]).replace(' ', "·");
    let (before, after) =
        (if start > 0 { "…" } else { "" }, if start + shown.len() < body.len() { "…" } else { end });
    // `escaped` lets through what is harmless and yet unseen, such as a byte-order mark.
    let spelt =
        |letter: char| if letter.is_ascii() { letter.to_string() } else { letter.escape_debug().to_string() };
    format!("{before}{}{after}", marked.replace('\t', "→").chars().map(spelt).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_line_is_invisible() {
        assert_eq!(visible(b"a b\tc \t \r\n", 0), r"a b→c·→·\r");
        assert_eq!(visible(b"\xef\xbb\xbf\x1b\xffz", 0), r"\u{feff}\u{1b}\xffz (no newline at the end)");
    }

    #[test]
    fn a_long_line_is_shown_where_it_differs() {
        let line = |letter: &str| Some(vec![format!("{}{letter}\n", "a".repeat(5000)).into_bytes()]);
        let text = render(&[Mismatch { expected: line("X"), actual: line("Y"), ..Mismatch::default() }]);
        assert!(text.contains("aX") && text.contains("aY") && text.len() < 1000, "{text}");
    }
}
