//! Job properties as environment variables.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use nix::unistd::{SysconfVar, sysconf};

use crate::job::property_table;

/// Linux refuses to start a program with any variable of 128 KiB.
const LONGEST_VARIABLE: usize = (128 << 10) - 1024;

pub type Variables = Vec<(OsString, OsString)>;

/// A variable for each name, current and old, of each property.
pub fn export<'a>(properties: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Variables {
    let mut variables = Vec::new();
    for (name, value) in properties {
        let old = property_table::find(name).map_or("", |known| known.old);
        for name in [name, old].into_iter().filter(|name| !name.is_empty()) {
            let name: String = name
                .chars()
                .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' })
                .collect();
            let value = value.split(|&byte| byte == 0).next().unwrap_or_default();
            variables.push((name.into(), OsString::from_vec(value.into())));
        }
    }
    variables
}

/// The variables in a list such as `A=1,B=2`.
pub fn from_list(list: &[u8]) -> Variables {
    let pairs =
        list.split(|&byte| byte == b',').filter_map(|pair| Some(pair.split_at(memchr::memchr(b'=', pair)?)));
    pairs
        .map(|(name, value)| {
            (OsString::from_vec(name.trim_ascii().into()), OsString::from_vec(value[1..].into()))
        })
        .collect()
}

/// Cuts the longest values, and then drops the first variables, until a program can start with the rest.
/// Returns the name of one that was cut.
pub fn fit(variables: &mut Variables) -> Option<OsString> {
    let cost = |(name, value): &(OsString, OsString), cap: usize| name.len() + value.len().min(cap) + 10;
    let total =
        |variables: &Variables, cap| variables.iter().map(|variable| cost(variable, cap)).sum::<usize>();
    if total(variables, usize::MAX) < 16 << 10 {
        return None;
    }
    let inherited = total(&std::env::vars_os().collect(), usize::MAX);
    let limit = sysconf(SysconfVar::ARG_MAX).ok().flatten().map_or(128 << 10, |limit| limit as usize);
    let room = limit.saturating_sub(inherited) / 2;
    variables.retain(|(name, _)| name.len() < 1000);
    let mut cap = LONGEST_VARIABLE;
    while cap > 1024 && total(variables, cap) > room {
        cap /= 2;
    }
    let mut victim = None;
    for (name, value) in variables.iter_mut().filter(|(_, value)| value.len() > cap) {
        *value = OsString::from_vec(value.as_bytes()[..cap].into());
        victim = Some(name.clone());
    }
    let mut excess = total(variables, cap).saturating_sub(room);
    variables.retain(|variable| {
        let keep = excess == 0;
        excess = excess.saturating_sub(cost(variable, cap));
        victim = victim.take().or_else(|| (!keep).then(|| variable.0.clone()));
        keep
    });
    victim
}
