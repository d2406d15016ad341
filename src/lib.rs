//! Hadoop Streaming with no JVM: any executables as mappers and reducers.
//!
//! ```
//! use streamrun::{CommandLine, Engine, Job};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let dir = tempfile::tempdir()?;
//! std::fs::write(dir.path().join("fruit"), "pear\napple\npear\n")?;
//! let job = Job {
//!     dir: Some(dir.path().into()),
//!     input: vec!["fruit".into()],
//!     output: Some("out".into()),
//!     mapper: vec![CommandLine::parse("cat")?],
//!     reducer: Some(CommandLine::parse("uniq")?),
//!     ..Job::default()
//! };
//! Engine::default().run(&job).await?;
//! assert_eq!(std::fs::read_to_string(dir.path().join("out/part-00000"))?, "apple\t\npear\t\n");
//! # Ok(())
//! # }
//! ```
//!
//! A [`Job`] has a field for each of the command's flags. An [`Engine`] runs jobs within a [`Budget`], here or
//! through another [`Runner`], and tells its [`events::Observer`] what happens.
//!
//! The library never forks its caller, so it ends stages by their process groups alone; the command also
//! guards against `kill -9`.

#[doc(hidden)]
pub mod cli;
mod engine;
mod flow;
mod format;
#[doc(hidden)]
pub mod internals;
mod job;
#[path = "../mappers/mod.rs"]
mod mappers;
mod messages;
mod resume;
mod runner;
mod stage;
mod storage;
mod sys;
mod tools;

pub use engine::shuffle::Budget;
pub use format::row_style::RowStyle;
pub use job::{CommandLine, Definition, Job, Parallel, PartNames};
pub use messages::counters::Counters;
pub use messages::error::{Diagnosis, Ending, Error, Result, StageFailure};
pub use messages::events;
pub use runner::{Engine, Runner, Slurm, Yarn};
pub use stage::Bundled;
