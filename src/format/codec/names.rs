//! The codecs, and what they are called.

use std::io;

use crate::format::record::malformed;

/// How many stored bytes are read at a time.
pub const READ_SIZE: usize = 64 << 10;

/// Suffixes of packed formats that must not be mistaken for text.
const UNSUPPORTED_SUFFIXES: &str =
    ".7z .br .lz .lzma .lzo .lzo_deflate .rar .sz .tar .tbz .tbz2 .tgz .txz .tzst .Z .zip .zlib";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Deflate,
    Zstd,
    Xz,
    Snappy,
    Lz4,
}

impl Codec {
    pub const ALL: [Self; 7] =
        [Self::Gzip, Self::Bzip2, Self::Deflate, Self::Zstd, Self::Xz, Self::Snappy, Self::Lz4];

    /// The codec that a file name's suffix stands for. A packed format that is not supported is an error.
    pub fn of_file(name: &[u8]) -> io::Result<Option<Self>> {
        let Some(dot) = memchr::memrchr(b'.', name) else { return Ok(None) };
        let suffix = &name[dot..];
        if let Some(suffix) =
            UNSUPPORTED_SUFFIXES.split(' ').find(|known| suffix.eq_ignore_ascii_case(known.as_bytes()))
        {
            return Err(malformed(format!(
                "{suffix} files are not supported by themselves; name a command that unpacks one with -decode COMMAND"
            )));
        }
        Ok(Self::from_short_name(&suffix[1..]))
    }

    /// From a full or a simple Java class name, or a short one such as `gzip`.
    pub fn from_class(name: &str) -> Option<Self> {
        let name = name.trim();
        let packages = ["org.apache.hadoop.io.compress.", "io.sensesecure.hadoop.xz."];
        let name = packages
            .iter()
            .find_map(|package| name.strip_prefix(package))
            .unwrap_or(name)
            .to_ascii_lowercase();
        match name.strip_suffix("codec").unwrap_or(&name) {
            "default" => Some(Self::Deflate),
            "zstandard" => Some(Self::Zstd),
            short => Self::from_short_name(short.as_bytes()),
        }
    }

    /// From a name such as `gzip`, or a suffix without its dot.
    fn from_short_name(short: &[u8]) -> Option<Self> {
        let is = |known: &str| short.eq_ignore_ascii_case(known.as_bytes());
        Self::ALL.into_iter().find(|codec| is(codec.name()) || is(&codec.suffix()[1..]))
    }

    pub fn class_name(self) -> &'static str {
        match self {
            Self::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Self::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
            Self::Deflate => "org.apache.hadoop.io.compress.DefaultCodec",
            Self::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
            // Hadoop has none of its own.
            Self::Xz => "io.sensesecure.hadoop.xz.XZCodec",
            Self::Snappy => "org.apache.hadoop.io.compress.SnappyCodec",
            Self::Lz4 => "org.apache.hadoop.io.compress.Lz4Codec",
        }
    }

    /// With its dot.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Deflate => ".deflate",
            Self::Zstd => ".zst",
            Self::Xz => ".xz",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Deflate => "deflate",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
        }
    }

    pub(super) fn damaged(self, offset: u64, cause: impl std::fmt::Display) -> io::Error {
        malformed(format!("the {} data is damaged near byte {offset}: {cause}", self.name()))
    }

    pub(super) fn truncated(self, length: u64) -> io::Error {
        malformed(format!("the {} data is truncated: it ends unexpectedly at byte {length}", self.name()))
    }
}
