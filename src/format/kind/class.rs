//! The Writable classes, by name.

use serde::{Deserialize, Serialize};

/// The type of a key or value.
///
/// The engine holds every datum as bytes, in its *held form*: `Text` and `Bytes` as their content,
/// `Typed` as one encoded typed-bytes object, `Null` as nothing, and the rest as Java prints them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Text,
    Bytes,
    Typed,
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    VInt,
    VLong,
    Float,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub key: Kind,
    pub value: Kind,
}

impl Schema {
    pub const TEXT: Self = Self { key: Kind::Text, value: Kind::Text };
}

impl Kind {
    pub(super) const ALL: [Self; 13] = [
        Self::Text,
        Self::Bytes,
        Self::Typed,
        Self::Null,
        Self::Boolean,
        Self::Byte,
        Self::Short,
        Self::Int,
        Self::Long,
        Self::VInt,
        Self::VLong,
        Self::Float,
        Self::Double,
    ];

    /// From a full or a simple Java class name.
    pub fn from_class(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| name == kind.class_name() || name == kind.simple_name())
    }

    pub fn class_name(self) -> &'static str {
        match self {
            Self::Text => "org.apache.hadoop.io.Text",
            Self::Bytes => "org.apache.hadoop.io.BytesWritable",
            Self::Typed => "org.apache.hadoop.typedbytes.TypedBytesWritable",
            Self::Null => "org.apache.hadoop.io.NullWritable",
            Self::Boolean => "org.apache.hadoop.io.BooleanWritable",
            Self::Byte => "org.apache.hadoop.io.ByteWritable",
            Self::Short => "org.apache.hadoop.io.ShortWritable",
            Self::Int => "org.apache.hadoop.io.IntWritable",
            Self::Long => "org.apache.hadoop.io.LongWritable",
            Self::VInt => "org.apache.hadoop.io.VIntWritable",
            Self::VLong => "org.apache.hadoop.io.VLongWritable",
            Self::Float => "org.apache.hadoop.io.FloatWritable",
            Self::Double => "org.apache.hadoop.io.DoubleWritable",
        }
    }

    /// The class name without its package.
    pub fn simple_name(self) -> &'static str {
        self.class_name().rsplit('.').next().unwrap_or_default()
    }
}
