//! Reads one profile from AWS's shared `config` and `credentials` files.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::storage::remote::errors::{at, invalid};

type ProfileSection = HashMap<String, String>;

/// The settings of the profile that `variables` select. Only the default profile may be missing.
pub fn load(variables: &HashMap<String, String>) -> io::Result<ProfileSection> {
    let name = variables.get("AWS_PROFILE").map_or("default", String::as_str);
    let mut profile = None;
    for (variable, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let path = variables.get(variable).cloned().unwrap_or_else(|| format!("~/.aws/{file}"));
        let path = match (path.strip_prefix("~/"), variables.get("HOME")) {
            (Some(rest), Some(home)) => Path::new(home).join(rest),
            _ => path.into(),
        };
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            other => other.map_err(|error| at(&path.to_string_lossy(), error))?,
        };
        let is_wanted = |title: &str| match title.strip_prefix("profile ") {
            Some(rest) if file == "config" => rest.trim().trim_matches('"') == name,
            _ => title == name && (file == "credentials" || name == "default"),
        };
        if let Some(section) = section(&text, is_wanted) {
            profile.get_or_insert_with(ProfileSection::new).extend(section);
        }
    }
    match profile {
        None if name != "default" => Err(invalid(format!(
            "AWS_PROFILE is {name:?}, which is in neither the config nor the credentials file"
        ))),
        _ => Ok(profile.unwrap_or_default()),
    }
}

fn section(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<ProfileSection> {
    let mut found = None;
    let mut inside = false;
    // The indentation of a setting with no value, such as `s3 =`. Deeper lines are its own settings.
    let mut parent = None;
    for line in text.lines() {
        let content = line.trim();
        let indentation = line.len() - line.trim_start().len();
        if let Some((title, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            inside = is_wanted(title.trim());
            parent = None;
        }
        if !inside || content.starts_with(['#', ';']) || parent.is_some_and(|outer| indentation > outer) {
            continue;
        }
        let settings = found.get_or_insert_with(ProfileSection::new);
        if let Some((name, value)) = content.split_once('=') {
            parent = value.is_empty().then_some(indentation);
            if !value.is_empty() {
                settings.insert(name.trim().to_ascii_lowercase(), value.trim().to_owned());
            }
        }
    }
    found
}
