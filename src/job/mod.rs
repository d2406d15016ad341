//! The description of a job. Flags, flows, tests, stand-ins and runners all share it.
//!
//! A [`Job`] is what the user said. It is [`Resolved`] once, against the files and the environment of the process
//! that starts it. [`Settings`] is what that means, once checked.

pub mod builtin;
mod chains;
mod classes;
mod command;
mod conf_file;
mod exported;
mod files;
mod flags;
mod idioms;
mod inputs;
mod key_spec;
mod mentions;
mod parallel;
mod part_names;
mod properties;
pub mod property_table;
mod resolved;
mod secrets;
mod settings;
mod shipment;
mod size;
mod sort_by;
mod table_logs;
mod tables;
mod task_variables;
mod variation;

pub use chains::{Chain, Decoding, Encoding, Link, Step};
pub use classes::{Order, Partitioner, is_class_name};
pub use command::{CommandLine, shell_word};
pub use conf_file::parse_conf;
pub use files::{FileRole, UsedFile, first_line, is_executable, is_script, on_path};
pub use flags::{Definition, Job, NO_EFFECT, Parallel};
pub use idioms::flag_for_class;
pub use inputs::{Inputs, is_hidden, list_inputs};
pub use key_spec::{KeyField, KeySpec};
pub use mentions::mentions;
pub use parallel::{Cutting, Groups};
pub use part_names::PartNames;
pub use properties::Properties;
pub use resolved::{HDFS_ROOT_VARIABLE, Resolved, SHARED_OUTPUT_VARIABLES};
pub use secrets::is_secret;
pub use settings::Settings;
pub use shipment::{Shipment, Unqualified, below, shipments};
pub use size::parse_size;
pub use variation::{GroupEnd, Stretch, ValueOrder, Variation};
