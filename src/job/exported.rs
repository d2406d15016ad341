//! The properties that a job's stages find in their environment.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use super::properties::Properties;
use super::resolved::{HDFS_ROOT_VARIABLE, SHARED_OUTPUT_VARIABLES};
use super::settings::Settings;
use super::shipment::Shipment;
use crate::storage::Location;
use crate::storage::glob::split_list;

/// Of the properties that nobody set, Hadoop shows stages these. The separators are not among them.
const SHOWN_DEFAULTS: [&str; 9] = [
    "fs.defaultFS",
    "mapreduce.input.lineinputformat.linespermap",
    "mapreduce.job.counters.max",
    "mapreduce.map.maxattempts",
    "mapreduce.output.fileoutputformat.compress",
    "mapreduce.output.fileoutputformat.compress.codec",
    "mapreduce.output.fileoutputformat.compress.type",
    "mapreduce.reduce.maxattempts",
    "mapreduce.task.timeout",
];

impl Settings {
    /// What all the tasks of the job `job_id` see. The number of `maps` is not known for a pipe.
    pub fn exported(&self, job_id: &str, maps: Option<usize>) -> Properties {
        let mut properties = self.properties.clone();
        let on_hdfs = self.hdfs_root.as_ref().map(|_| ("fs.defaultFS", "hdfs:///"));
        let unless_given = [("mapreduce.job.name", "streamjob"), ("mapreduce.job.queuename", "default")];
        for (name, value) in unless_given.into_iter().chain(on_hdfs) {
            properties.set(name, self.properties.given(name).unwrap_or(value.as_bytes()));
        }
        for name in SHOWN_DEFAULTS {
            properties.set(name, properties.bytes(name).to_vec());
        }
        if let Some(root) = &self.hdfs_root {
            // A stage that calls `hadoop fs` must find this root, whatever -cmdenv does to HOME.
            properties.set(HDFS_ROOT_VARIABLE, root.as_bytes());
        }
        let format = self.job.inputformat.as_deref().unwrap_or("org.apache.hadoop.mapred.TextInputFormat");
        properties.set("mapred.input.format.class", format);
        properties.set("mapreduce.job.id", job_id);
        properties.set("mapreduce.job.reduces", self.reducers.to_string());
        properties.set("mapreduce.job.maps", maps.map(|maps| maps.to_string()).unwrap_or_default());
        properties.set("mapreduce.job.user.name", crate::sys::user_name());
        properties.set("mapreduce.job.working.dir", Location::local(&self.paths.dir).uri().as_bytes());
        let inputs = self.job.input.iter().filter_map(|path| self.paths.locate(path.as_bytes()).ok());
        let inputs: Vec<_> = inputs.map(|input| self.uri(&input)).collect();
        properties.set("mapreduce.input.fileinputformat.inputdir", inputs.join(",".as_ref()).as_bytes());
        if let Some(output) = &self.output {
            properties.set("mapreduce.output.fileoutputformat.outputdir", self.uri(output).as_bytes());
            if let Some(folder) = &self.shared_output {
                let [url_variable, folder_variable] = SHARED_OUTPUT_VARIABLES;
                properties.set(url_variable, self.uri(output).as_bytes());
                properties.set(folder_variable, folder.as_bytes());
            }
        }
        properties.set("mapreduce.job.submithostname", self.submit_host.as_str());
        properties.set("mapreduce.job.submithostaddress", address_of(&self.submit_host));
        for (name, is_archive) in
            [("mapreduce.job.cache.files", false), ("mapreduce.job.cache.archives", true)]
        {
            let shipments = self.shipments.iter().filter(|shipment| shipment.is_archive == is_archive);
            let entries: Vec<_> = shipments.map(|shipment| self.cache_entry(shipment)).collect();
            if !entries.is_empty() {
                properties.set(name, entries.join(",".as_ref()).as_bytes());
            }
        }
        properties
    }

    /// The URL of a shipped file, and `#NAME` if the user gave it a name.
    fn cache_entry(&self, shipment: &Shipment) -> OsString {
        let suffix = OsString::from_iter(["#".as_ref(), shipment.name.as_os_str()]);
        let job = &self.job;
        let flags = [&job.file, &job.files, &job.archives, &job.cache_file, &job.cache_archive];
        let values = self.properties.iter().map(|(_, value)| value);
        let lists = flags.into_iter().flatten().map(|list| list.as_bytes()).chain(values);
        let is_named =
            lists.flat_map(split_list).any(|entry| entry.trim_ascii().ends_with(suffix.as_bytes()));
        let mut entry = self.uri(&shipment.source);
        entry.extend(is_named.then_some(suffix));
        entry
    }

    /// An input or the output, as stages see it. Under the stand-ins, what lies in the root is on HDFS.
    pub fn uri(&self, location: &Location) -> OsString {
        let root = self.hdfs_root.as_ref();
        match root.and_then(|root| location.as_local()?.strip_prefix(root).ok()) {
            Some(inside) => OsString::from_iter(["hdfs:///".as_ref(), inside.as_os_str()]),
            None => location.uri(),
        }
    }
}

/// What `/etc/hosts` has for `host`, or else the name itself, since a local job asks no name server.
fn address_of(host: &str) -> String {
    let hosts = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
    let entries = hosts.lines().filter_map(|line| line.split('#').next());
    let mut own = entries.filter(|entry| entry.split_whitespace().any(|name| name == host));
    own.next().and_then(|entry| entry.split_whitespace().next()).unwrap_or(host).into()
}
