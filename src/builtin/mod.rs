//! The Java classes that Streaming jobs name in place of a command.

use std::io;

use crate::format::kind::Schema;
use crate::format::record::RecordSink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Mapper,
    Combiner,
    Reducer,
}

/// A class with its settings.
#[derive(Clone, Debug)]
pub struct Builtin {}

/// A running class: takes records, and passes its own to the sink that it was started with.
pub trait Transform: RecordSink {
    /// Ends the input, and returns the number of records passed on.
    fn finish(self: Box<Self>) -> io::Result<u64>;
}

impl Builtin {
    /// The class of this full or simple name, or `aggregate`; `None` if the name is none of them.
    /// `property` looks up a job property by its current name. The error says what is wrong with the use.
    pub fn find(
        name: &str,
        role: Role,
        property: &dyn Fn(&str) -> Option<Vec<u8>>,
    ) -> Option<Result<Self, String>> {
        todo!()
    }

    /// Whether it passes every record on unchanged, so that it need not run.
    pub fn is_identity(&self) -> bool {
        todo!()
    }

    /// Whether it looks at the keys of its input.
    pub fn reads_keys(&self, input: Schema) -> bool {
        todo!()
    }

    /// The combiner that this reducer brings with it.
    pub fn combiner(&self) -> Option<Self> {
        todo!()
    }

    pub fn output(&self, input: Schema) -> Schema {
        todo!()
    }

    pub fn start<'a>(&'a self, input: Schema, sink: &'a mut dyn RecordSink) -> Box<dyn Transform + 'a> {
        todo!()
    }
}
