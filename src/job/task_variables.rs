//! The properties that set variables for tasks, as a YARN cluster reads them.

use std::os::unix::ffi::OsStringExt;

use regex::bytes::{Captures, Regex};

use super::Properties;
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

/// Adds each `LIST.A` to its list, and replaces `$NAME` in the lists from the environment.
pub fn settle(properties: &mut Properties) -> Result<()> {
    for list in LISTS {
        let mut entries = Vec::from_iter(properties.given(list).map(Vec::from));
        for (property, value) in properties.iter() {
            let Some(name) = variable_of(list, property) else { continue };
            if value.contains(&b',') {
                return Err(Error::refused(format!(
                    "{property} cannot hold a comma; set {name} with -cmdenv"
                )));
            }
            entries.push([name.as_bytes(), b"=", value].concat());
        }
        if !entries.is_empty() {
            properties.set(list, expand(&entries.join(&b','))?);
        }
    }
    Ok(())
}

fn expand(list: &[u8]) -> Result<Vec<u8>> {
    let reference =
        Regex::new(r"\$([A-Za-z_][A-Za-z0-9_]*)").map_err(|error| Error::Failed(error.to_string()))?;
    let value = |found: &Captures<'_>| {
        std::env::var_os(&*String::from_utf8_lossy(&found[1])).unwrap_or_default().into_vec()
    };
    Ok(reference.replace_all(list, value).into())
}
