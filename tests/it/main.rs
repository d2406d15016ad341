//! Tests of the built binary, as one program so that it links once.

mod bundled;
mod clusters;
mod diagnose;
mod display;
mod docs;
mod engine;
mod faults;
mod flows;
mod golden;
mod hadoop;
mod hadoop_fs;
mod layers;
mod library;
mod messages;
mod model;
mod no_mapper;
mod parallel;
mod resume;
mod safe_defaults;
mod stand_ins;
mod stores;
mod support;
mod tables;
