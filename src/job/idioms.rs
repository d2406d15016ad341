//! What Hadoop's users say in other ways than streamrun's flags do.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::flags::Job;
use crate::storage::{Address, Scheme};

const OUTPUT_BY_KEY: &str = "nicknack.MultipleValueOutputFormat";

/// Words in a class's name, and how to do what such a class does. The first that fits is the answer.
const FLAGS: &[(&str, &str)] = &[
    ("Lazy", "-lazyOutput writes no empty parts"),
    ("MultipleInputs", "-input may be repeated, and $map_input_file tells a mapper which file it has"),
    ("Multiple", "-outputByKey writes a folder for each key"),
    ("ByKey", "-outputByKey writes a folder for each key"),
    ("KeyBased", "-outputByKey writes a folder for each key"),
    ("Parquet Input", "-inputformat parquet reads Parquet"),
    ("Parquet Output", "-outputformat parquet writes Parquet"),
    ("Avro Input", "-inputformat avro reads Avro"),
    ("CSV Input", "-inputformat csv reads CSV"),
    ("Combine", "-joinFiles lets small files share a task"),
    ("MultiFile", "-joinFiles lets small files share a task"),
    ("Header", "-skipHeader N drops the first lines of each file"),
    ("XML Input", "-inputreader StreamXmlRecordReader,begin=MARK,end=MARK reads XML records"),
    ("ChainMapper", "a repeated -mapper makes a chain"),
    ("ChainReducer", "-postmapper runs after the reducer"),
    ("Multithreaded", "-parallel map shares out a mapper's input"),
    ("TotalOrder", "-partitioner range gives one sorted output"),
    ("Partitioner", "-partitioner also takes a program"),
];

/// `; ` and the flag that does the job of a class that streamrun lacks, or nothing.
pub fn flag_for_class(class: &str) -> String {
    // A combiner has nothing to do with combined input.
    let name = class.rsplit('.').next().unwrap_or(class).to_lowercase().replace("combiner", "");
    let fits = |words: &str| words.split(' ').all(|word| name.contains(&word.to_lowercase()));
    FLAGS.iter().find(|(words, _)| fits(words)).map(|(_, flag)| format!("; {flag}")).unwrap_or_default()
}

/// `job`, with nicknack's output format as `-outputByKey`, and with each program that is named by a store's URL
/// shipped from there, as EMR does.
pub fn in_own_terms(job: &Job) -> Job {
    let mut job = job.clone();
    job.output_by_key |= job.outputformat.take_if(|class| class == OUTPUT_BY_KEY).is_some();
    let optional = [&mut job.combiner, &mut job.reducer, &mut job.partitioner].into_iter().flatten();
    for command in job.mapper.iter_mut().chain(&mut job.postmapper).chain(optional) {
        let scheme = Address::parse(command.program.as_bytes(), Scheme::File).scheme;
        if let (Scheme::S3 | Scheme::Hdfs, Some(name)) = (scheme, Path::new(&command.program).file_name()) {
            let shipped = OsString::from(Path::new(".").join(name));
            job.file.push(std::mem::replace(&mut command.program, shipped));
        }
    }
    job
}
