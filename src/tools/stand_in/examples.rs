//! `wordcount` from the examples jar, as a job of the built-in classes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

const SUM: &str = "org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer";
const STAGES: [[&str; 2]; 4] = [
    ["-mapper", "org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper"],
    ["-combiner", SUM],
    ["-reducer", SUM],
    ["-partNames", "java"],
];

/// The Streaming arguments for `[OPTION]... INPUT... OUTPUT`, or none if a path is missing.
pub fn word_count(args: &[OsString]) -> Option<Vec<OsString>> {
    let mut options = 0;
    while let Some([b'-', name @ ..]) = args.get(options).map(|arg| arg.as_bytes()) {
        // Each generic option takes a value, which may be joined to `-D`.
        options += if matches!(name, [b'D', _, ..]) { 1 } else { 2 };
    }
    let (options, paths) = args.split_at_checked(options)?;
    let (output, inputs) = paths.split_last().filter(|(_, inputs)| !inputs.is_empty())?;
    let mut job = options.to_vec();
    job.extend(inputs.iter().flat_map(|input| ["-input".into(), input.clone()]));
    job.extend(["-output".into(), output.clone()]);
    job.extend(STAGES.as_flattened().iter().map(OsString::from));
    Some(job)
}
