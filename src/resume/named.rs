//! The variables that change when a file is added or an output renamed, and so count only where they are named.
//!
//! Reading a variable is no system call, so the text of commands and scripts is all that there is to go by.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::digests::Digests;
use crate::job::property_table;
use crate::stage::FileStamp;

pub const TASK_NUMBER: &str = "mapreduce.task.partition";
pub const COUNTING_IF_NAMED: [&str; 9] = [
    TASK_NUMBER,
    "mapreduce.job.maps",
    "mapreduce.job.reduces",
    "mapreduce.input.fileinputformat.inputdir",
    "mapreduce.output.fileoutputformat.outputdir",
    "mapreduce.job.cache.files",
    "mapreduce.job.cache.archives",
    "mapreduce.job.submithostname",
    "mapreduce.job.submithostaddress",
];
const LONGEST_SEARCHED: u64 = 64 << 20;

/// Those that `text` names, by their current or old names, with dots or underscores, in either case.
pub fn named_in(text: &[u8]) -> BTreeSet<String> {
    let plain = |text: &[u8]| -> Vec<u8> {
        text.iter().map(|byte| if *byte == b'_' { b'.' } else { byte.to_ascii_lowercase() }).collect()
    };
    let text = plain(text);
    let is_named = |name: &&str| {
        let old = property_table::find(name).map(|property| property.old).filter(|old| !old.is_empty());
        old.into_iter().chain([*name]).any(|name| memchr::memmem::find(&text, name.as_bytes()).is_some())
    };
    COUNTING_IF_NAMED.into_iter().filter(is_named).map(Into::into).collect()
}

pub fn named_in_file(path: &Path, stamp: FileStamp, digests: &Digests) -> io::Result<BTreeSet<String>> {
    let names = digests.answer(path, stamp, "variables", || {
        let mut text = Vec::new();
        // What cannot be read is no script.
        let _ = File::open(path).and_then(|file| file.take(LONGEST_SEARCHED).read_to_end(&mut text));
        io::Result::Ok(Vec::from_iter(named_in(&text)).join(" "))
    })?;
    Ok(names.split_whitespace().map(Into::into).collect())
}

/// Whether the file is the user's own. A library such as mrjob's names every variable, and so does streamrun.
pub fn is_of_project(path: &Path, job_folder: &Path) -> bool {
    let is_package =
        |name| ["site-packages", "dist-packages", "node_modules", "gems"].iter().any(|known| name == *known);
    let is_installed =
        ["/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/nix"].iter().any(|root| path.starts_with(root));
    let is_pythons = path
        .iter()
        .zip(path.iter().skip(1))
        .any(|(folder, name)| folder == "lib" && name.to_string_lossy().starts_with("python3"));
    !path.iter().any(is_package) && !is_pythons && (path.starts_with(job_folder) || !is_installed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_spelling_names_a_variable() {
        for text in ["$mapreduce_task_partition", "get('mapred.task.partition')", "MAPRED_TASK_PARTITION"] {
            assert_eq!(named_in(text.as_bytes()), [TASK_NUMBER.to_string()].into());
        }
        assert!(
            named_in(b"$mapreduce_task_output_dir $mapred_work_output_dir $mapreduce_task_id").is_empty()
        );
    }
}
