//! Hadoop's path lists and globs, over any store.

use std::borrow::Cow;
use std::io;

use regex::Regex;

const MAX_NESTING: usize = 32;
/// The most patterns that the alternatives with slashes in one glob may multiply into.
const MAX_EXPANSION: usize = 10_000;
const WILDCARDS: &[u8] = b"*?[{";

/// Gives the names in a folder.
pub type List<'a> = dyn FnMut(&[u8]) -> io::Result<Vec<Vec<u8>>> + 'a;

/// Cuts a list of paths at the commas outside braces.
pub fn split_list(list: &[u8]) -> Vec<&[u8]> {
    let mut paths = Vec::new();
    let mut start = 0;
    for mark in marks(list).filter(|mark| mark.byte == b',' && mark.depth == 0) {
        paths.push(&list[start..mark.at]);
        start = mark.at + 1;
    }
    paths.push(&list[start..]);
    paths
}

/// Whether `pattern` has wildcards or alternatives.
pub fn is_pattern(pattern: &[u8]) -> bool {
    marks(pattern).any(|mark| WILDCARDS.contains(&mark.byte))
}

/// The pattern that stands for `path` alone, also within a list.
pub fn escape(path: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::with_capacity(path.len());
    for &byte in path {
        if b"*?[]{},\\".contains(&byte) {
            pattern.push(b'\\');
        }
        pattern.push(byte);
    }
    pattern
}

/// The paths that `pattern` may stand for, in name order. `list` gives the names in a folder (`b""` is the
/// current one), and none for a file or a missing path. Literal components are not looked up, so the caller
/// checks that each result exists. Escapes and trailing slashes are removed, and hidden names are kept.
pub fn expand(pattern: &[u8], list: &mut List<'_>) -> io::Result<Vec<Vec<u8>>> {
    let mut paths = Vec::new();
    for flat in flatten(pattern)? {
        paths.append(&mut walk(&flat, list)?);
    }
    paths.sort_unstable();
    Ok(paths)
}

/// A glob for one file name. `?` and a class match one character, or one byte that is not UTF-8.
#[derive(Clone, Debug)]
pub struct NamePattern(Regex);

impl NamePattern {
    pub fn new(pattern: &[u8]) -> io::Result<Self> {
        check_nesting(pattern)?;
        let source = to_regex(&characters(pattern)).map_err(|cause| illegal(pattern, cause))?;
        Regex::new(&source).map(Self).map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => illegal(pattern, "it is too long"),
            _ => illegal(pattern, "a character class is not valid"),
        })
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        self.0.is_match(&characters(name))
    }
}

/// A byte of a pattern that no backslash escapes. A brace has the depth of what surrounds it.
struct Mark {
    at: usize,
    byte: u8,
    depth: usize,
}

fn marks(pattern: &[u8]) -> impl Iterator<Item = Mark> {
    let mut escaped = false;
    let mut open = 0usize;
    pattern.iter().enumerate().filter_map(move |(at, &byte)| {
        let is_plain = escaped || byte == b'\\';
        escaped = !escaped && byte == b'\\';
        if is_plain {
            return None;
        }
        let depth = open.saturating_sub(usize::from(byte == b'}'));
        open = depth + usize::from(byte == b'{');
        Some(Mark { at, byte, depth })
    })
}

fn check_nesting(pattern: &[u8]) -> io::Result<()> {
    if marks(pattern).any(|mark| mark.depth > MAX_NESTING) {
        return Err(illegal(pattern, &format!("braces nest more than {MAX_NESTING} deep")));
    }
    Ok(())
}

/// Multiplies out the alternatives that hold a slash, so that each result can be cut into components.
fn flatten(pattern: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    check_nesting(pattern)?;
    let mut flat = Vec::new();
    let mut pending = vec![pattern.to_vec()];
    while let Some(next) = pending.pop() {
        let Some(cuts) = group_with_slash(&next) else {
            flat.push(next);
            continue;
        };
        if flat.len() + pending.len() + cuts.len() - 1 > MAX_EXPANSION {
            return Err(illegal(pattern, &format!("it has more than {MAX_EXPANSION} alternatives")));
        }
        let (before, after) = (&next[..cuts[0]], &next[cuts[cuts.len() - 1] + 1..]);
        pending.extend(cuts.windows(2).map(|cut| [before, &next[cut[0] + 1..cut[1]], after].concat()));
    }
    Ok(flat)
}

/// The places of the braces and commas of the first outermost group that holds a slash.
fn group_with_slash(pattern: &[u8]) -> Option<Vec<usize>> {
    let mut cuts = Vec::new();
    let mut has_slash = false;
    for mark in marks(pattern) {
        match (mark.byte, mark.depth) {
            (b'{', 0) => cuts = vec![mark.at],
            (b',', 1) => cuts.push(mark.at),
            (b'/', 1..) => has_slash = true,
            (b'}', 0) if has_slash => {
                cuts.push(mark.at);
                return Some(cuts);
            }
            _ => {}
        }
    }
    None
}

fn walk(pattern: &[u8], list: &mut List<'_>) -> io::Result<Vec<Vec<u8>>> {
    let mut paths = vec![Vec::new()];
    for (index, component) in without_trailing_slashes(pattern).split(|&byte| byte == b'/').enumerate() {
        if index > 0 {
            paths.iter_mut().for_each(|path| path.push(b'/'));
        }
        if !is_pattern(component) {
            let name = unescape(component)?;
            paths.iter_mut().for_each(|path| path.extend_from_slice(&name));
            continue;
        }
        let wanted = NamePattern::new(component)?;
        for folder in std::mem::take(&mut paths) {
            let names = list(without_trailing_slashes(&folder))?;
            let matches = names.iter().filter(|name| wanted.matches(name));
            paths.extend(matches.map(|name| [folder.as_slice(), name].concat()));
        }
    }
    Ok(paths)
}

fn without_trailing_slashes(mut path: &[u8]) -> &[u8] {
    while let [rest @ .., b'/'] = path
        && !rest.is_empty()
    {
        path = rest;
    }
    path
}

const DANGLING_ESCAPE: &str = "nothing follows a backslash";

fn unescape(literal: &[u8]) -> io::Result<Vec<u8>> {
    let mut name = Vec::with_capacity(literal.len());
    let mut bytes = literal.iter().copied();
    while let Some(byte) = bytes.next() {
        name.push(match byte {
            b'\\' => bytes.next().ok_or_else(|| illegal(literal, DANGLING_ESCAPE))?,
            _ => byte,
        });
    }
    Ok(name)
}

fn to_regex(glob: &str) -> Result<String, &'static str> {
    let mut regex = String::from("(?s)^");
    let mut open_groups = 0;
    let mut in_class = false;
    let mut glob = glob.chars().peekable();
    while let Some(character) = glob.next() {
        match (character, in_class) {
            ('\\', _) => push_literal(&mut regex, glob.next().ok_or(DANGLING_ESCAPE)?),
            ('*', false) => regex.push_str(".*"),
            ('?', false) => regex.push('.'),
            ('{', false) => {
                open_groups += 1;
                regex.push_str("(?:");
            }
            (',', false) if open_groups > 0 => regex.push('|'),
            ('}', false) if open_groups > 0 => {
                open_groups -= 1;
                regex.push(')');
            }
            ('[', false) => {
                in_class = true;
                regex.push('[');
                regex.extend(glob.next_if(|next| matches!(next, '^' | '!')).map(|_| '^'));
            }
            (']', true) => {
                in_class = false;
                regex.push(']');
            }
            // Two dashes in a row would subtract one class from another.
            ('-', true) if !regex.ends_with('-') => regex.push('-'),
            _ => push_literal(&mut regex, character),
        }
    }
    if in_class {
        return Err("a [ is not closed");
    }
    if open_groups > 0 {
        return Err("a { is not closed");
    }
    Ok(regex + "$")
}

fn push_literal(regex: &mut String, character: char) {
    regex.push_str(&format!("\\x{{{:x}}}", u32::from(character)));
}

/// Gives each byte that is not UTF-8 a private-use character of its own, so that it matches only itself.
fn characters(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let stand_in = |&byte: &u8| char::from_u32(0x10_ff00 + u32::from(byte));
    let chunks = bytes.utf8_chunks();
    chunks
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().filter_map(stand_in)))
        .collect()
}

fn illegal(pattern: &[u8], cause: &str) -> io::Error {
    let pattern = String::from_utf8_lossy(pattern);
    io::Error::new(io::ErrorKind::InvalidInput, format!("Illegal file pattern `{pattern}': {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: impl AsRef<[u8]>, name: impl AsRef<[u8]>) -> bool {
        NamePattern::new(pattern.as_ref()).unwrap().matches(name.as_ref())
    }

    fn expanded(pattern: &str) -> io::Result<Vec<String>> {
        let paths = expand(pattern.as_bytes(), &mut |folder| {
            let names: &[&str] = match folder {
                b"" | b"/" => &["b", "a", "_c"],
                b"a" | b"/a" | b"s3://bucket" => &["y", "x"],
                b"b" => &["z"],
                _ => &[],
            };
            Ok(names.iter().map(|name| name.as_bytes().to_vec()).collect())
        })?;
        Ok(paths.into_iter().map(|path| String::from_utf8(path).unwrap()).collect())
    }

    #[test]
    fn names_match_as_in_hadoop() {
        for (pattern, yes, no) in [
            ("part-*", "part-\n0", "apart-0"),
            ("a.?", "a.é", "ab1"),
            ("[a-cé]", "é", "d"),
            ("[^_]*", "x_", "_x"),
            ("[!a]", "!", "a"),
            ("[a\\]-]", "]", "\\"),
            ("x{a,{b,c}d,}", "xcd", "xc"),
            ("x{a,}", "x", "xb"),
            ("\\*a,b}", "*a,b}", "xa,b}"),
            ("(a|b)+$^", "(a|b)+$^", "a"),
        ] {
            assert!(matches(pattern, yes) && !matches(pattern, no), "{pattern}");
        }
    }

    #[test]
    fn names_need_not_be_utf8() {
        assert!(matches(b"\xff?", b"\xff\xfe"));
        assert!(!matches(b"\xff?", b"\xfe\xfe"));
        assert!(!matches("??", "é"));
    }

    #[test]
    fn globs_expand_in_name_order() {
        assert_eq!(expanded("*").unwrap(), ["_c", "a", "b"]);
        assert_eq!(expanded("*/*/").unwrap(), ["a/x", "a/y", "b/z"]);
        assert_eq!(expanded("/?/[x]").unwrap(), ["/a/x"]);
        assert_eq!(expanded("{a,a*,q}/lit\\*").unwrap(), ["a/lit*"]);
        assert_eq!(expanded("{b/*,{a/y,q}}").unwrap(), ["a/y", "b/z", "q"]);
        assert_eq!(expanded("s3://bucket/x*").unwrap(), ["s3://bucket/x"]);
        assert_eq!(expanded("/").unwrap(), ["/"]);
    }

    #[test]
    fn lists_split_outside_braces() {
        assert_eq!(split_list(b"a,{b,{c,d}},e\\,f,},"), [&b"a"[..], b"{b,{c,d}}", b"e\\,f", b"}", b""]);
    }

    #[test]
    fn an_escaped_path_stands_for_itself() {
        let path = "/a*/[b]/{c,d}?\\";
        let pattern = escape(path.as_bytes());
        assert!(!is_pattern(&pattern));
        assert_eq!(split_list(&pattern).len(), 1);
        assert_eq!(expanded(str::from_utf8(&pattern).unwrap()).unwrap(), [path]);
    }

    #[test]
    fn bad_and_huge_patterns_are_refused() {
        for (pattern, cause) in [
            ("[a".to_owned(), "[ is not closed"),
            ("{a/b".to_owned(), "{ is not closed"),
            ("a\\".to_owned(), "backslash"),
            ("[z-a]".to_owned(), "class is not valid"),
            ("{".repeat(100) + &"}".repeat(100), "32 deep"),
            ("{a/,b/}".repeat(20), "10000 alternatives"),
        ] {
            let error = expanded(&pattern).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
