//! What a file's first bytes say that it is.
//!
//! Some marks are plain letters, with which a text may start too. Those count only together with bytes that no
//! text has there.

use std::io;

use memchr::memmem;

use super::codec::Codec;
use super::record::malformed;

/// How many first bytes it takes to tell: one tar header.
pub const HEAD: usize = 512;
/// The property that makes a job ignore all marks.
pub const PROPERTY: &str = "streamrun.input.marks";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Codec(Codec),
    Utf16,
    SequenceFile,
    /// Not lines, but `name`, which `flag` reads.
    Other {
        name: &'static str,
        flag: &'static str,
    },
}

/// The bytes that a file starts with, what else must hold of its head, and what it then is.
type Sign = (&'static [u8], fn(&[u8]) -> bool, Mark);

const fn other(name: &'static str, flag: &'static str) -> Mark {
    Mark::Other { name, flag }
}

const UTF32: Mark = other("UTF-32 text", "-decode 'iconv -f UTF-32 -t UTF-8'");
const PARQUET: Mark = other("a Parquet file", "-inputformat parquet");
const ZIP: Mark = other(
    "a zip archive or a workbook",
    "-decode COMMAND, such as -decode funzip or -decode 'in2csv -f xlsx'",
);

/// The first that fits decides.
const SIGNS: &[Sign] = &[
    (b"", is_tar, other("a tar archive", "-decode 'tar xOf -', adding z, j or J if it is compressed")),
    (b"\x1f\x8b\x08", always, Mark::Codec(Codec::Gzip)),
    (b"BZh", is_bzip2, Mark::Codec(Codec::Bzip2)),
    (b"\xfd7zXZ\0", always, Mark::Codec(Codec::Xz)),
    (b"\x28\xb5\x2f\xfd", always, Mark::Codec(Codec::Zstd)),
    // A frame to be skipped, with which pzstd starts.
    (b"\x50\x2a\x4d\x18", always, Mark::Codec(Codec::Zstd)),
    (b"\xff\xfe\0\0", always, UTF32),
    (b"\0\0\xfe\xff", always, UTF32),
    (b"\xff\xfe", always, Mark::Utf16),
    (b"\xfe\xff", always, Mark::Utf16),
    (b"SEQ", |head| matches!(head.get(3), Some(4..=6)), Mark::SequenceFile),
    (b"PAR1", is_binary, PARQUET),
    (b"PARE", is_binary, PARQUET),
    (b"ORC", is_binary, other("an ORC file", "-decode COMMAND, where the command prints its rows")),
    (b"Obj\x01", is_avro, other("an Avro file", "-inputformat avro")),
    (b"PK\x03\x04", always, ZIP),
    (b"PK\x05\x06", always, ZIP),
    (b"PK\x07\x08", always, ZIP),
    (b"\xd0\xcf\x11\xe0", always, other("an old Office file", "-decode 'in2csv -f xls'")),
    (b"\x04\x22\x4d\x18", always, other("in LZ4's frame format", "-decode 'lz4 -dc'")),
    (b"\x89LZO\0", always, other("packed by lzop", "-decode 'lzop -dc'")),
];

impl Mark {
    /// `head` is the first [`HEAD`] bytes of a file, or all of it.
    pub fn of(head: &[u8]) -> Option<Self> {
        SIGNS.iter().find(|(start, holds, _)| head.starts_with(start) && holds(head)).map(|(.., mark)| *mark)
    }

    /// The error for a file with this mark whose lines are asked for.
    pub fn refusal(self) -> io::Error {
        let (name, flag) = match self {
            Self::Codec(_) => ("compressed twice", "-decode COMMAND"),
            Self::Utf16 => ("UTF-16 text", "-decode 'iconv -f UTF-16 -t UTF-8'"),
            Self::SequenceFile => ("a SequenceFile", "-inputformat SequenceFileAsTextInputFormat"),
            Self::Other { name, flag } => (name, flag),
        };
        malformed(format!(
            "it is {name}; read it with {flag} (or take its bytes for lines with -D {PROPERTY}=false)"
        ))
    }
}

/// Whether so few first bytes already rule out every mark, so that a slow pipe need not be waited for.
pub fn is_surely_text(start: &[u8]) -> bool {
    let has_mark = SIGNS.iter().any(|(mark, ..)| !mark.is_empty() && start.starts_with(mark));
    start.contains(&b'\n') && !start.contains(&0) && !has_mark
}

fn always(_: &[u8]) -> bool {
    true
}

/// Texts have tabs, line ends, escapes, and the separators of Hive and of ASCII, but not these.
fn is_binary(head: &[u8]) -> bool {
    head.iter().any(|byte| matches!(byte, 0 | 0x04..=0x08 | 0x0e..=0x19))
}

/// A level, and the mark of the end or of a block. A block's is letters too, but a small number follows its checksum.
fn is_bzip2(head: &[u8]) -> bool {
    match head[3..] {
        [b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, 0x50, 0x90, ..] => true,
        [b'1'..=b'9', b'1', b'A', b'Y', b'&', b'S', b'Y', _, _, _, _, pointer, ..] => pointer & 0x7f < 8,
        _ => false,
    }
}

/// The number of entries in its header comes next, where a text with Hive's separator has a letter.
fn is_avro(head: &[u8]) -> bool {
    head.get(4).is_some_and(|&entries| entries < b'\t') || memmem::find(head, b"avro.").is_some()
}

/// The oldest archives have no mark, but every header holds the sum of its bytes, in octal.
fn is_tar(head: &[u8]) -> bool {
    const CHECKSUM: std::ops::Range<usize> = 148..156;
    if head.len() < HEAD || !head[..CHECKSUM.end].contains(&0) {
        return false;
    }
    let sum = |bytes: &[u8]| bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>();
    let expected = sum(&head[..HEAD]) - sum(&head[CHECKSUM]) + sum(b"        ");
    u32::from_str_radix(String::from_utf8_lossy(&head[CHECKSUM]).trim_matches([' ', '\0']), 8) == Ok(expected)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::codec::tests::packed;

    #[test]
    fn codecs_are_known_by_their_first_bytes() {
        for codec in [Codec::Gzip, Codec::Bzip2, Codec::Xz, Codec::Zstd] {
            for text in [&b""[..], b"a\n", &b"some more text\n".repeat(900)] {
                assert_eq!(Mark::of(&packed(codec, text)), Some(Mark::Codec(codec)));
            }
        }
    }

    #[test]
    fn text_that_starts_like_a_mark_has_none() {
        for start in [
            "",
            "BZh",
            "BZh91AY&SY and more",
            "ORC",
            "ORCID",
            "PAR1",
            "SEQ",
            "SEQ\x01id",
            "Obj\x01name",
            "PK",
        ] {
            for rest in [String::new(), "\n".into(), "\r\né\t\x01\x1b[0m ustar\n".repeat(50)] {
                assert_eq!(Mark::of(format!("{start}{rest}").as_bytes()), None, "{start:?}");
            }
        }
    }

    #[test]
    fn refusals_name_the_format_and_its_flag() {
        let tar = |mut header: tar::Header| {
            header.set_path("BZh.txt").unwrap();
            header.set_cksum();
            header.as_bytes().to_vec()
        };
        for (head, name, flag) in [
            (b"PAR1\x15\x04".to_vec(), "Parquet", "-inputformat parquet"),
            (b"ORC\n\x07\n\x03\0\0".to_vec(), "ORC", "-decode"),
            (b"Obj\x01\x04\x14".to_vec(), "Avro", "-inputformat avro"),
            (b"SEQ\x06\x19org".to_vec(), "SequenceFile", "-inputformat Sequence"),
            (b"PK\x03\x04".to_vec(), "zip", "-decode"),
            (b"\xff\xfe\0\0a\0\0\0".to_vec(), "UTF-32", "-decode"),
            (b"\0\0\xfe\xff".to_vec(), "UTF-32", "-decode"),
            (tar(tar::Header::new_gnu()), "a tar", "-decode"),
            (tar(tar::Header::new_old()), "a tar", "-decode"),
        ] {
            let refusal = Mark::of(&head).unwrap().refusal().to_string();
            assert!(refusal.contains(name) && refusal.contains(flag), "{refusal}");
        }
    }
}
