//! The properties that set variables for tasks, as a YARN cluster reads them.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;

use regex::bytes::{Captures, Regex};

use crate::messages::error::{Error, Result};

/// Each holds a list such as `A=1,B=2`.
const LISTS: [&str; 3] = ["mapred.child.env", "mapreduce.map.env", "mapreduce.reduce.env"];

/// `A`, if `property` is `LIST.A`.
fn variable_of<'a>(list: &str, property: &'a str) -> Option<&'a str> {
    property.strip_prefix(list)?.strip_prefix('.')
}

pub fn is_variable(property: &str) -> bool {
    LISTS.iter().any(|list| variable_of(list, property).is_some())
}

/// Each list with its `LIST.A` added, and with `$NAME` replaced from the environment.
pub fn lists(properties: &BTreeMap<String, Vec<u8>>) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut lists = Vec::new();
    for list in LISTS {
        let mut entries = Vec::from_iter(properties.get(list).filter(|value| !value.is_empty()).cloned());
        for (property, value) in properties {
            let Some(name) = variable_of(list, property) else { continue };
            if value.contains(&b',') {
                return Err(Error::refused(format!(
                    "{property} cannot hold a comma; set {name} with -cmdenv"
                )));
            }
            entries.push([name.as_bytes(), b"=", value].concat());
        }
        if !entries.is_empty() {
            lists.push((list, expand(&entries.join(&b','))?));
        }
    }
    Ok(lists)
}

fn expand(list: &[u8]) -> Result<Vec<u8>> {
    let reference =
        Regex::new(r"\$([A-Za-z_][A-Za-z0-9_]*)").map_err(|error| Error::Failed(error.to_string()))?;
    let value = |found: &Captures<'_>| {
        std::env::var_os(&*String::from_utf8_lossy(&found[1])).unwrap_or_default().into_vec()
    };
    Ok(reference.replace_all(list, value).into())
}
