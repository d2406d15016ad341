//! What the programs share: starting and failing, lines, groups, numbers and typed-in rows.

pub mod decimal;
pub mod failure;
pub mod filter;
pub mod groups;
pub mod ids;
pub mod input;
pub mod output;
pub mod rows;
pub mod stage;
pub mod tally;
