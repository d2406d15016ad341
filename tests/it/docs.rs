//! The commands in the README and the manual.
