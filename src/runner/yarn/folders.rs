//! A job's folders on the cluster.

use crate::job::Settings;
use crate::storage::Location;
use crate::storage::remote::Draft;

pub struct Folders {
    /// For the inputs that are put on the cluster. It is taken from the user's home there.
    pub own: String,
    /// Hadoop writes to `output` in here. It is `own`, unless the output is on HDFS.
    pub results: String,
    /// `results` is in the output's draft, from where files are renamed and not fetched.
    pub is_in_draft: bool,
}

impl Folders {
    pub fn new(settings: &Settings, job_id: &str) -> Self {
        let own = format!("streamrun-{job_id}");
        match &settings.output {
            // Hadoop would expand `${name}` in the path.
            Some(Location::Remote { root, path }) if root.starts_with("hdfs:") && !path.contains("${") => {
                let shown = || Draft { output: path.clone(), name: format!(".{own}") };
                let draft = settings.draft.clone().unwrap_or_else(shown);
                Self { results: format!("{root}{}/hadoop", draft.folder()), own, is_in_draft: true }
            }
            _ => Self { results: own.clone(), own, is_in_draft: false },
        }
    }

    pub fn output(&self) -> String {
        format!("{}/output", self.results)
    }

    /// Where a finished output stays if it cannot be committed. In a draft, some files may have been renamed.
    pub fn kept(&self) -> String {
        self.results.strip_suffix("/hadoop").map_or_else(|| self.output(), String::from)
    }
}

/// A pattern for Hadoop's file commands that matches only `path`.
pub fn literal(path: &str) -> String {
    let mut pattern = String::new();
    for letter in path.chars() {
        if r"\*?[]{},".contains(letter) {
            pattern.push('\\');
        }
        pattern.push(letter);
    }
    pattern
}
