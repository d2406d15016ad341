//! Finding the flow's outputs in a command's word, or in the value of a variable or a property.
//!
//! Only the program knows whether `total/n` is a path or a division, and whether `count` is a folder or a word
//! to look for. Waiting for a job in vain does no harm, so every mention is reason to wait. Changing a word that
//! is no path would do harm, so only a clear mention is made to follow an output that has moved.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::outputs::{OutputIndex, cut_at_glob};
use crate::job::mentions;
use crate::storage::{LONGEST_PATH, Location, Paths};

/// How surely a text names an output, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It is written as only a path would be.
    Path,
    /// The whole text is the output's name.
    Word,
    /// A piece of the text is, or it names a folder above the output.
    Possible,
    /// It is in a `-D` of the command line, which every job gets.
    GivenToAll,
}

pub struct OutputMention {
    pub job: usize,
    pub certainty: Certainty,
    /// The shortest start of the path that lies in the output.
    pub range: Range<usize>,
    /// From the output to where `range` leads.
    pub way: PathBuf,
}

/// In the order of the text. Those that are clearly paths do not overlap.
pub fn mentioned_outputs(text: &[u8], paths: &Paths, outputs: &OutputIndex) -> Vec<OutputMention> {
    let (mut found, mut taken) = (Vec::new(), 0);
    if outputs.is_empty() {
        return found;
    }
    let holding = |path: &[u8]| {
        let place = paths.locate(path).ok()?.canonical();
        outputs.holding(&place).map(|(job, way)| (job, way.to_owned()))
    };
    for Range { start, end } in mentions(text).into_iter().map(|mention| mention.range) {
        let word = &text[start..end];
        if start < taken || word.len() > LONGEST_PATH {
            continue;
        }
        if holding(word).is_none() {
            let possible = |job| OutputMention {
                job,
                certainty: Certainty::Possible,
                range: start..end,
                way: PathBuf::new(),
            };
            found.extend(outputs_below(word, paths, outputs).into_iter().map(possible));
            continue;
        }
        let mut lengths = memchr::memchr_iter(b'/', word).chain([word.len()]);
        let Some((length, (job, way))) = lengths.find_map(|length| Some((length, holding(&word[..length])?)))
        else {
            continue;
        };
        let prefix =
            [&b"$PWD/"[..], b"${PWD}/"].into_iter().find(|prefix| text[taken..start].ends_with(prefix));
        let (range, is_whole) =
            (start - prefix.map_or(0, <[u8]>::len)..start + length, word.len() == text.len());
        let certainty = if text[range.clone()].contains(&b'/') || goes_on_as_a_path(&word[length..], is_whole)
        {
            taken = range.end;
            Certainty::Path
        } else if is_whole && length == word.len() {
            Certainty::Word
        } else {
            Certainty::Possible
        };
        found.push(OutputMention { job, certainty, range, way });
    }
    found
}

/// Whether `rest`, which follows an output's name, is a slash and a file's name, and not a divisor.
fn goes_on_as_a_path(rest: &[u8], is_whole: bool) -> bool {
    let Some(rest) = rest.strip_prefix(b"/") else { return false };
    let has_extension = rest.windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_alphabetic());
    let is_one_word = !rest.iter().any(u8::is_ascii_whitespace);
    rest.starts_with(b"part")
        || matches!(rest, [] | [b'_' | b'*' | b'[', ..])
        || is_one_word && (is_whole || has_extension)
}

/// The outputs that a folder or a glob takes in. `./` and `../` stand for too much to count.
fn outputs_below(word: &[u8], paths: &Paths, outputs: &OutputIndex) -> Vec<usize> {
    let Some((base, pattern)) = paths.split(word).ok().filter(|_| word.contains(&b'/')) else {
        return Vec::new();
    };
    let (fixed, rest) = cut_at_glob(pattern);
    let folder = base.join(OsStr::from_bytes(&fixed));
    let below = outputs.taken_in(&folder.canonical(), rest);
    if below.is_empty() || rest.is_empty() && Location::local(&paths.dir).is_within(&folder) {
        Vec::new()
    } else {
        below
    }
}
