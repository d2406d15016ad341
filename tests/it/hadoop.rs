//! Hadoop's behaviour, kept or mended.

mod additions;
mod kept;
mod mended;
mod properties;
mod recorded;
mod shipping;

use crate::support::{Ran, Sandbox};

const BY_FIELDS: &str = "-D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator";
const OPTIONS: &str = "-D mapreduce.partition.keycomparator.options";

/// Runs a job on the file `in`, and prints its parts in order.
fn job(input: impl AsRef<[u8]>, flags: &str) -> Ran {
    job_in(Sandbox::new().write("in", input), &format!("-input in {flags}"))
}

/// A job that fails must leave no output.
fn job_in(sandbox: &Sandbox, flags: &str) -> Ran {
    let ran = sandbox.sh(&format!("rm -rf out; streamrun -output out {flags} && cat out/part-*"));
    assert_eq!(sandbox.path("out").exists(), ran.code == Some(0), "{}", ran.stderr);
    ran
}
