//! Where inputs and outputs live.

pub mod glob;
pub mod remote;
