//! What the formats that arrow-rs decodes have in common.

mod guard;
mod java;
mod spell;
mod values;

pub use self::guard::guarded;
pub use self::values::{Meaning, Printer, Spelling};
