//! The start of a SequenceFile, which says how to read the rest.

use std::io;

use super::stream::{Stream, damaged};
use crate::format::codec::Codec;
use crate::format::kind::{Kind, Schema};
use crate::format::record::malformed;
use crate::messages::show::quoted;

const MAGIC: &[u8; 3] = b"SEQ";
const VERSION: u8 = 6;
/// The most bytes in a class name or an item of metadata.
const MAX_TEXT: usize = 64 << 20;

/// What stands in place of a record's length before a sync marker.
pub const SYNC_ESCAPE: [u8; 4] = [0xFF; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Record,
    Block,
}

/// The form in which keys and values are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// As the classes that the header names.
    Typed,
    /// As Java prints those.
    Text,
    /// As their serialised bytes, whatever their classes.
    Stored,
}

#[derive(Clone, Copy)]
pub enum Layout {
    /// The codec is for each value.
    Records(Option<Codec>),
    Blocks(Codec),
}

impl Layout {
    pub fn codec(self) -> Option<Codec> {
        match self {
            Self::Records(codec) => codec,
            Self::Blocks(codec) => Some(codec),
        }
    }
}

pub struct Header {
    pub schema: Schema,
    pub layout: Layout,
    pub sync: [u8; 16],
}

impl Header {
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut out = MAGIC.to_vec();
        out.push(VERSION);
        for kind in [self.schema.key, self.schema.value] {
            Kind::Text.serialize(kind.class_name().as_bytes(), &mut out)?;
        }
        out.push(self.layout.codec().is_some().into());
        out.push(matches!(self.layout, Layout::Blocks(_)).into());
        if let Some(codec) = self.layout.codec() {
            Kind::Text.serialize(codec.class_name().as_bytes(), &mut out)?;
        }
        let metadata_pairs = 0_u32;
        out.extend_from_slice(&metadata_pairs.to_be_bytes());
        out.extend_from_slice(&self.sync);
        Ok(out)
    }

    pub fn read(stream: &mut Stream<'_>, view: View) -> io::Result<Self> {
        if !stream.has(MAGIC.len())? || stream.take(MAGIC.len())? != MAGIC {
            return Err(malformed("not a SequenceFile: it does not start with SEQ"));
        }
        let [version] = stream.array()?;
        if version != VERSION {
            return Err(malformed(format!(
                "SequenceFile version {version} is not supported, only {VERSION}"
            )));
        }
        let kind = if view == View::Stored { |_: &str| Some(Kind::Bytes) } else { Kind::from_class };
        let (key, value) = (class(stream, "key class", kind)?, class(stream, "value class", kind)?);
        let layout = match stream.array()? {
            [0, 0] => Layout::Records(None),
            [1, 0] => Layout::Records(Some(class(stream, "codec", Codec::from_class)?)),
            [1, 1] => Layout::Blocks(class(stream, "codec", Codec::from_class)?),
            _ => return Err(damaged(stream.offset() - 2, "the compression flags are not valid")),
        };
        let metadata_pairs = u32::from_be_bytes(stream.array()?);
        for _ in 0..2 * u64::from(metadata_pairs) {
            text(stream)?;
        }
        Ok(Self { schema: Schema { key, value }, layout, sync: stream.array()? })
    }
}

fn text<'a>(stream: &'a mut Stream<'_>) -> io::Result<&'a [u8]> {
    match stream.size()? {
        length @ ..=MAX_TEXT => stream.take(length),
        _ => Err(damaged(stream.offset(), format!("a header field is over the limit of {MAX_TEXT} bytes"))),
    }
}

fn class<T>(stream: &mut Stream<'_>, role: &str, find: fn(&str) -> Option<T>) -> io::Result<T> {
    let name = text(stream)?;
    str::from_utf8(name)
        .ok()
        .and_then(find)
        .ok_or_else(|| malformed(format!("the SequenceFile's {role} {} is not supported", quoted(name))))
}
