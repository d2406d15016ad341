//! A store's Hadoop properties: the job's, over those of the site files in `HADOOP_CONF_DIR`.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use super::errors::invalid;
use super::site_files;
use crate::messages::error::at;

/// Holds secrets, so it has no `Debug`.
pub struct StoreProperties(pub HashMap<String, String>);

impl StoreProperties {
    pub fn load(job: &[(String, String)]) -> io::Result<Self> {
        let site = site_files::load().map_err(|error| at("cannot read Hadoop's site files", error))?;
        let merged = site.iter().chain(job.iter().map(|(name, value)| (name, value)));
        Ok(Self(merged.map(|(name, value)| (name.clone(), value.trim().to_owned())).collect()))
    }

    /// An empty value counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Milliseconds, or a number with a unit.
    pub fn time(&self, name: &str) -> io::Result<Option<Duration>> {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let Some(text) = self.get(name) else { return Ok(None) };
        let with_unit = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
        match text.parse().ok().map(Duration::from_millis).or_else(with_unit) {
            Some(time) => Ok(Some(time.min(LONGEST))),
            None => Err(invalid(format!("{name} is {text:?}, not a time such as 30000 (ms) or 30s"))),
        }
    }

    /// Zero is Hadoop's "wait for ever", and gives the default.
    pub fn timeout(&self, name: &str, default: Duration) -> io::Result<Duration> {
        Ok(self.time(name)?.filter(|time| !time.is_zero()).unwrap_or(default))
    }
}
