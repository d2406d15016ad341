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

pub mod events;

mod bisect;
mod commit;
mod map;
mod reduce;
mod task;

// These are public for the command and the fuzz targets, and may change in any release.
#[doc(hidden)]
pub mod builtin;
#[doc(hidden)]
pub mod counters;
#[doc(hidden)]
pub mod diagnose;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod flow;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod golden;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod runner;
#[doc(hidden)]
pub mod shim;
#[doc(hidden)]
pub mod shuffle;
#[doc(hidden)]
pub mod stage;
#[doc(hidden)]
pub mod storage;
#[doc(hidden)]
pub mod sync;
#[doc(hidden)]
pub mod sys;

#[doc(inline)]
pub use self::{
    counters::Counters,
    error::{Ending, Error, Result, StageFailure},
    job::{CommandLine, Definition, Job, PartNames},
    runner::{Engine, Runner, Slurm, Yarn},
    shuffle::Budget,
    stage::Bundled,
};
