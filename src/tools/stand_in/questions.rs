//! `hdfs getconf -confKey` and `hdfs dfsadmin -report`, which careful scripts ask before a job.

use std::io;

use super::root::Root;
use super::site;
use super::status::{MISUSED, complain, say};
use crate::job::{Properties, property_table};
use crate::messages::error::{Error, Result};
use crate::storage::{Address, Scheme};

/// What `hadoop fs -stat` says of every file.
const LAYOUT: [(&str, &str); 2] = [("dfs.blocksize", "134217728"), ("dfs.replication", "1")];

pub fn answer(found: Result<String>) -> u8 {
    found.map_or_else(|error| complain(MISUSED, error), |text| say(0, text))
}

pub fn setting(key: &str) -> Result<String> {
    let (site, known) = (site::properties()?, property_table::find(key));
    let name = known.map_or(key, |known| known.name);
    if name == "fs.defaultFS" {
        let is_standalone = site::default_scheme(&Properties::default())? == Scheme::File;
        return Ok(if is_standalone { site::STANDALONE.into() } else { site::name_node(&site) });
    }
    let given = site.given(name).map(|value| String::from_utf8_lossy(value.trim_ascii()).into());
    let layout = LAYOUT.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
    let default = layout.or(known.map(|known| known.default)).filter(|value| !value.is_empty());
    given
        .or(default.map(String::from))
        .ok_or_else(|| Error::refused(format!("Configuration {key} is missing.")))
}

/// The root, as a cluster of one data node.
pub fn report() -> Result<String> {
    let top = Root::open()?.place(Address::parse(b"/", Scheme::Hdfs)).map_err(io::Error::from)?;
    let (capacity, remaining) = top.disk_space().map_err(io::Error::from)?;
    let mut used = 0;
    top.item().map_err(io::Error::from)?.walk::<io::Error>(&mut |found| {
        let item = found?;
        used += if item.is_link { 0 } else { item.size() };
        Ok(!item.is_link)
    })?;
    let share = 100.0 * used as f64 / (used + remaining).max(1) as f64;
    let [capacity, present, remaining, used] = [capacity, used + remaining, remaining, used].map(bytes);
    let usage = format!("DFS Remaining: {remaining}\nDFS Used: {used}\nDFS Used%: {share:.2}%");
    let host = nix::unistd::gethostname().unwrap_or_default();
    Ok(format!(
        "Configured Capacity: {capacity}\nPresent Capacity: {present}\n{usage}\n\
         Replicated Blocks:\n\tUnder replicated blocks: 0\n\tBlocks with corrupt replicas: 0\n\tMissing blocks: 0\n\n\
         -------------------------------------------------\n\
         Live datanodes (1):\n\n\
         Name: 127.0.0.1:9866 (localhost)\nHostname: {}\nDecommission Status : Normal\n\
         Configured Capacity: {capacity}\n{usage}",
        host.display()
    ))
}

/// Such as `1536 (1.50 KB)`.
fn bytes(count: u64) -> String {
    match count.max(1).ilog(1024) {
        0 => format!("{count} ({count} B)"),
        power => {
            let unit = char::from(b" KMGTPE"[power as usize]);
            format!("{count} ({:.2} {unit}B)", count as f64 / 1024f64.powi(power as i32))
        }
    }
}
