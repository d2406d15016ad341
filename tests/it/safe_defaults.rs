//! Under default settings, status 0 means a right and whole result, with nothing lost and nothing leaked.

mod inputs;
mod limits;
mod outputs;
mod stages;
mod users_files;
