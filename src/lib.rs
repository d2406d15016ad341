//! Hadoop Streaming with no JVM: any executables as mappers and reducers.
//!
//! ```
//! use streamrun::job::CommandLine;
//! use streamrun::{Engine, Job};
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
//! A record's path is [`job`], [`plan`], [`map`], [`shuffle`], [`reduce`], [`commit`]. The library never forks
//! its caller, so it ends stages by their process groups alone; the command also guards against `kill -9`.

mod bisect;
pub mod builtin;
pub mod commit;
pub mod counters;
pub mod diagnose;
pub mod error;
pub mod events;
pub mod flow;
pub mod format;
pub mod golden;
pub mod job;
pub mod map;
pub mod plan;
pub mod reduce;
pub mod runner;
pub mod shim;
pub mod shuffle;
pub mod stage;
pub mod storage;
pub mod sys;
pub mod task;

pub use error::{Error, Result};
pub use job::Job;
pub use runner::Engine;
