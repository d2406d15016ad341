//! The commands that are built on jobs and flows.

pub mod check;
pub mod stand_in;
pub mod test;
