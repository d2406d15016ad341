//! `-sortBy` and `-groupBy`, which stand for the properties of a secondary sort.

use super::flags::Job;

pub const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub const PARTITIONER: &str = "mapred.partitioner.class";
pub const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
pub const PARTITION_FIELDS: &str = "num.key.fields.for.partition";
pub const KEY_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";

/// The properties that the flags set, given the `separator` of the mapper's fields. An empty value must stay unset.
pub fn properties(job: &Job, separator: &[u8]) -> Result<Vec<(&'static str, Vec<u8>)>, String> {
    let Some(list) = &job.sort_by else {
        return if job.group_by.is_some() { Err("-groupBy needs -sortBy".into()) } else { Ok(Vec::new()) };
    };
    let fields: Vec<_> = list.split(',').map(field).collect::<Option<_>>().ok_or_else(|| {
        format!(
            "-sortBy {list}: expected field numbers from 1, each with any of r and of n or g, as in 1,2nr"
        )
    })?;
    let group_by = job.group_by.unwrap_or(1);
    let grouped = fields.get(..group_by).filter(|grouped| !grouped.is_empty()).ok_or_else(|| {
        format!(
            "-groupBy {group_by}: expected 1 to {}, the number of fields that -sortBy names",
            fields.len()
        )
    })?;
    let partitioner = job.partitioner.as_ref().map(ToString::to_string);
    if let Some(other) = partitioner.filter(|name| !agree(name.as_bytes(), b"KeyFieldBasedPartitioner")) {
        return Err(format!(
            "-sortBy partitions by its first fields, and conflicts with -partitioner {other}"
        ));
    }
    let sorted: Vec<_> =
        fields.iter().map(|(number, letters)| format!("-k{number},{number}{letters}")).collect();
    let hashed: Vec<_> = grouped.iter().map(|(number, _)| format!("-k{number},{number}")).collect();
    let highest = fields.iter().map(|(number, _)| *number).max().unwrap_or(1);
    Ok(vec![
        ("stream.num.map.output.key.fields", highest.to_string().into()),
        (KEY_SEPARATOR, separator.into()),
        (COMPARATOR, "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator".into()),
        (COMPARATOR_OPTIONS, sorted.join(" ").into()),
        (PARTITIONER, "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner".into()),
        (PARTITIONER_OPTIONS, hashed.join(" ").into()),
        (PARTITION_FIELDS, Vec::new()),
    ])
}

/// Whether two values of a property mean the same. One of Hadoop's classes may be named without its package.
pub fn agree(one: &[u8], other: &[u8]) -> bool {
    fn simple(value: &[u8]) -> &[u8] {
        let class = value.strip_prefix(b"org.apache.hadoop.");
        class.and_then(|class| class.rsplit(|&byte| byte == b'.').next()).unwrap_or(value)
    }
    simple(one) == simple(other)
}

/// A number and its letters.
fn field(item: &str) -> Option<(u16, &str)> {
    let item = item.trim();
    let (digits, letters) = item.split_at(item.trim_end_matches(['n', 'g', 'r']).len());
    let is_sound = ["", "n", "g"].contains(&letters.trim_matches('r'));
    Some((digits.parse().ok().filter(|&number| number > 0 && is_sound)?, letters))
}
