//! A store's Hadoop properties: the job's, over those of the site files in `HADOOP_CONF_DIR`.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use hadoop_native::config::Configuration;

use super::errors::invalid;

/// Holds secrets, so it has no `Debug`.
pub struct StoreProperties(pub HashMap<String, String>);

impl StoreProperties {
    pub fn load(job: &[(String, String)]) -> io::Result<Self> {
        let merged = Configuration::new(None, Some(job.iter().cloned().collect()))
            .map_err(|error| invalid(format!("cannot read the site files in HADOOP_CONF_DIR: {error}")))?;
        Ok(Self(merged.iter().map(|(name, value)| (name.to_owned(), value.trim().to_owned())).collect()))
    }

    /// An empty value counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Milliseconds, or a number with a unit. Zero is Hadoop's "wait for ever", and gives the default.
    pub fn timeout(&self, name: &str, default: Duration) -> io::Result<Duration> {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let Some(text) = self.get(name) else { return Ok(default) };
        let with_unit = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
        match text.parse().ok().map(Duration::from_millis).or_else(with_unit) {
            Some(Duration::ZERO) => Ok(default),
            Some(timeout) => Ok(timeout.min(LONGEST)),
            None => Err(invalid(format!("{name} is {text:?}, not a time such as 30000 (ms) or 30s"))),
        }
    }
}
