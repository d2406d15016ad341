//! Reads one profile from AWS's shared `config` and `credentials` files.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::messages::error::at;
use crate::storage::remote::errors::invalid;

type ProfileSection = HashMap<String, String>;

/// The settings of the profile that `variables` select. Only the default profile may be missing.
/// A setting within another is named like `s3.endpoint_url`.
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
            other => other.map_err(|error| at(path.display(), error))?,
        };
        let is_wanted = |title: &str| match title.strip_prefix("profile ") {
            Some(rest) if file == "config" => rest.trim().trim_matches('"') == name,
            _ => title == name && (file == "credentials" || name == "default"),
        };
        let Some(mut settings) = section(&text, is_wanted) else { continue };
        if let Some(services) = settings.get("services").filter(|_| file == "config") {
            let is_named =
                |title: &str| title.strip_prefix("services ").is_some_and(|rest| rest.trim() == services);
            let missing = || invalid(format!("{} has no section [services {services}]", path.display()));
            settings.extend(section(&text, is_named).ok_or_else(missing)?);
        }
        profile.get_or_insert_with(ProfileSection::new).extend(settings);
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
    // A setting with no value, such as `s3 =`, and its indentation. Deeper lines are its own settings.
    let mut parent: Option<(String, usize)> = None;
    for line in text.lines() {
        let content = line.trim();
        let indentation = line.len() - line.trim_start().len();
        if let Some((title, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            inside = is_wanted(title.trim());
            parent = None;
        }
        if !inside || content.starts_with(['#', ';']) {
            continue;
        }
        let settings = found.get_or_insert_with(ProfileSection::new);
        let Some((name, value)) = content.split_once('=') else { continue };
        let (name, value) = (name.trim().to_ascii_lowercase(), value.trim().to_owned());
        match &parent {
            Some((outer, depth)) if indentation > *depth => {
                drop(settings.insert(format!("{outer}.{name}"), value))
            }
            _ if value.is_empty() => parent = Some((name, indentation)),
            _ => {
                parent = None;
                settings.insert(name, value);
            }
        }
    }
    found
}
