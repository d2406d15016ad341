//! What the programs share: starting and failing, lines, groups, numbers and typed-in rows.

pub mod failure;
pub mod groups;
pub mod input;
pub mod output;
pub mod stage;
