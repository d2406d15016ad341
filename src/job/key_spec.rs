//! The `-k` options of KeyFieldBasedComparator and KeyFieldBasedPartitioner.

use std::ops::Range;

use memchr::{memchr, memmem};

/// Ranges of a key, and the separator that cuts it into fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeySpec {
    /// Never empty.
    pub separator: Vec<u8>,
    pub ranges: Vec<KeyField>,
}

/// Fields and bytes count from 1. An end field of 0 is the key's end, and an end byte of 0 its field's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyField {
    pub start_field: usize,
    pub start_byte: usize,
    pub end_field: usize,
    pub end_byte: usize,
    pub numeric: bool,
    /// With `numeric`: as GNU sort's `g`.
    pub general: bool,
    pub reverse: bool,
}

const WHOLE_KEY: KeyField = KeyField {
    start_field: 1,
    start_byte: 1,
    end_field: 0,
    end_byte: 0,
    numeric: false,
    general: false,
    reverse: false,
};

impl KeySpec {
    pub fn parse(options: &str, separator: &[u8]) -> Result<Self, String> {
        let mut global = WHOLE_KEY;
        let mut ranges = Vec::new();
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            if let Some(rest) = word.strip_prefix("-k") {
                let text = if rest.is_empty() { words.next().unwrap_or_default() } else { rest };
                let invalid =
                    || format!("-k{text} is not of the form -kF[.C][ngr][,F[.C][ngr]], counted from 1");
                ranges.push(KeyField::parse(text).ok_or_else(invalid)?);
            } else if word
                .strip_prefix('-')
                .is_none_or(|flags| flags.is_empty() || !global.take_flags(flags).is_empty())
            {
                return Err(format!("{word} is not an option; there are -k, -n, -g and -r"));
            }
        }
        for range in ranges.iter_mut().filter(|range| !range.numeric && !range.reverse) {
            (range.numeric, range.general, range.reverse) = (global.numeric, global.general, global.reverse);
        }
        if ranges.is_empty() {
            ranges.push(global);
        }
        Ok(Self { separator: separator.to_vec(), ranges })
    }

    /// The bytes of `key` in `range`, or `None` if it starts beyond the key.
    pub fn select<'a>(&self, range: &KeyField, key: &'a [u8]) -> Option<&'a [u8]> {
        key.get(self.locate(range, key)?)
    }

    pub fn locate(&self, range: &KeyField, key: &[u8]) -> Option<Range<usize>> {
        range.locate(key.len(), self.separator.len(), |from| match self.separator[..] {
            [separator] => Some(from + memchr(separator, &key[from..])?),
            _ => Some(from + memmem::find(&key[from..], &self.separator)?),
        })
    }
}

impl KeyField {
    /// Its place in a key of `length` bytes, given a way to find the first separator at or after an index.
    #[inline(always)]
    pub fn locate(
        &self,
        length: usize,
        separator_length: usize,
        find: impl Fn(usize) -> Option<usize>,
    ) -> Option<Range<usize>> {
        let mut first = 0;
        for _ in 1..self.start_field {
            first = find(first)? + separator_length;
        }
        let start = first + self.start_byte - 1;
        if start >= length {
            return None;
        }
        let (mut last, field) =
            if self.end_field >= self.start_field { (first, self.start_field) } else { (0, 1) };
        for _ in field..self.end_field {
            let Some(separator) = find(last) else { return Some(start..length) };
            last = separator + separator_length;
        }
        let end = match (self.end_field, self.end_byte) {
            (0, _) => length,
            (_, 0) => find(last).unwrap_or(length),
            (_, byte) => (last + byte).min(length),
        };
        Some(start..end.max(start))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut range = WHOLE_KEY;
        let (start, end) = text.split_once(',').map_or((text, None), |(start, end)| (start, Some(end)));
        (range.start_field, range.start_byte) = position(range.take_flags(start), 1)?;
        if let Some(end) = end {
            (range.end_field, range.end_byte) = position(range.take_flags(end), 0)?;
        }
        (range.start_field > 0 && range.start_byte > 0).then_some(range)
    }

    /// Applies the letters at the end of `text`, and returns what stands before them.
    fn take_flags<'a>(&mut self, text: &'a str) -> &'a str {
        let rest = text.trim_end_matches(['n', 'g', 'r']);
        self.numeric |= text[rest.len()..].contains(['n', 'g']);
        self.general |= text[rest.len()..].contains('g');
        self.reverse |= text[rest.len()..].contains('r');
        rest
    }
}

fn position(text: &str, default_byte: usize) -> Option<(usize, usize)> {
    let number = |digits: &str| digits.parse::<u32>().ok().map(|number| number as usize);
    match text.split_once('.') {
        Some((field, byte)) => Some((number(field)?, number(byte)?)),
        None => Some((number(text)?, default_byte)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(options: &str, separator: &str, key: &str) -> Option<String> {
        let spec = KeySpec::parse(options, separator.as_bytes()).unwrap();
        spec.select(&spec.ranges[0], key.as_bytes()).map(|bytes| String::from_utf8_lossy(bytes).into())
    }

    #[test]
    fn ranges_pick_fields_and_bytes() {
        assert_eq!(select("-k2,2", ",", "a,bc,d").unwrap(), "bc");
        assert_eq!(select("-k 2", ",", "a,bc,d").unwrap(), "bc,d");
        assert_eq!(select("-k1.2,1.4", ",", "a,bc,d").unwrap(), ",bc");
        assert_eq!(select("-k2,9", ",", "a,bc").unwrap(), "bc");
        assert_eq!(select("-k2,2", ",", "a,"), None);
    }

    #[test]
    fn a_long_separator_is_cut_whole() {
        assert_eq!(select("-k3,3", "::", "a::b::c::d").unwrap(), "c");
    }

    #[test]
    fn global_flags_apply_to_plain_ranges_only() {
        let spec = KeySpec::parse("-rn -k1,1 -k2,2r", b"\t").unwrap();
        let flags: Vec<_> = spec.ranges.iter().map(|range| (range.numeric, range.reverse)).collect();
        assert_eq!(flags, [(true, true), (false, true)]);
    }

    #[test]
    fn unknown_words_are_refused() {
        for options in ["-h", "-k0", "-k1,", "-k", "k1", "-k1x", "-", "-k1.0"] {
            assert!(KeySpec::parse(options, b"\t").is_err(), "{options}");
        }
    }
}
