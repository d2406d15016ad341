//! `-chmod`, `-chown` and `-chgrp`.

use std::io::{self, ErrorKind};
use std::os::unix::fs::fchown;

use nix::unistd::{Group, User};

use super::arguments::FsArgs;
use super::shell::{FsFailure, FsResult, Shell};
use crate::storage::Scheme;
use crate::tools::stand_in::place::Item;

const STICKY: u32 = 0o1000;

pub fn chmod(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let change = String::from_utf8_lossy(args.setting_and_paths().0);
    let invalid =
        || FsFailure::Usage(format!("chmod : mode '{change}' does not match the expected pattern."));
    changed_mode(&change, 0, false).ok_or_else(invalid)?;
    change_each(shell, args, |item| {
        let mode = changed_mode(&change, item.status.mode, item.is_dir()).ok_or_else(invalid)?;
        Ok(item.place.set_mode(mode)?)
    })
}

/// Applies an octal mode, or clauses such as `u+x,go-w`.
fn changed_mode(change: &str, mut mode: u32, is_dir: bool) -> Option<u32> {
    if let Ok(octal) = u32::from_str_radix(change, 8) {
        return ((3..=4).contains(&change.trim_start_matches('+').len()) && octal <= 0o1777).then_some(octal);
    }
    let is_searchable = is_dir || mode & 0o111 != 0;
    for clause in change.split(',') {
        let (classes, rest) = clause.split_at(clause.find(['+', '-', '='])?);
        let (operator, letters) = rest.split_at(1);
        let class_bits = [('u', 0o700), ('g', 0o070), ('o', STICKY | 0o007), ('a', 0o1777)];
        let scope = if classes.is_empty() { 0o1777 } else { bits(classes, &class_bits)? };
        let search = if is_searchable { 0o111 } else { 0 };
        let named =
            scope & bits(letters, &[('r', 0o444), ('w', 0o222), ('x', 0o111), ('X', search), ('t', STICKY)])?;
        mode = match operator {
            "+" => mode | named,
            "-" => mode & !named,
            _ => mode & !scope | named,
        };
    }
    Some(mode)
}

fn bits(letters: &str, meanings: &[(char, u32)]) -> Option<u32> {
    letters
        .chars()
        .try_fold(0, |bits, letter| Some(bits | meanings.iter().find(|known| known.0 == letter)?.1))
}

pub fn chown(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let names = String::from_utf8_lossy(args.setting_and_paths().0);
    match names.split_once(':').unwrap_or((&names, "")) {
        ("", "") => Err(FsFailure::Usage(format!("'{names}' does not specify owner or group."))),
        (user, group) => change_owner(shell, args, user, group),
    }
}

pub fn chgrp(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    change_owner(shell, args, "", &String::from_utf8_lossy(args.setting_and_paths().0))
}

/// A cluster's accounts seldom exist here, so within the root a change that cannot be made is passed over.
fn change_owner(shell: &mut Shell, args: &FsArgs<'_>, user: &str, group: &str) -> FsResult {
    let uid = User::from_name(user).ok().flatten().map(|user| user.uid.as_raw());
    let gid = Group::from_name(group).ok().flatten().map(|group| group.gid.as_raw());
    let is_unknown = (uid.is_none() && !user.is_empty()) || (gid.is_none() && !group.is_empty());
    change_each(shell, args, |item| {
        let place = &item.place;
        if is_unknown && place.scheme == Scheme::File {
            return Err(place.error(io::Error::other("No such user or group")).into());
        }
        match fchown(place.open()?, uid, gid) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && place.scheme == Scheme::Hdfs => {
                Ok(())
            }
            changed => Ok(changed.map_err(|error| place.error(error))?),
        }
    })
}

fn change_each(shell: &mut Shell, args: &FsArgs<'_>, mut change: impl FnMut(&Item) -> FsResult) -> FsResult {
    shell.each_item(args.setting_and_paths().1, |shell, item| {
        match args.has("-R") {
            // A store has no modes or owners, and Hadoop accepts the command there too.
            _ if item.place.is_stored() => Ok(()),
            true => shell.walk(&item, &mut change),
            false => change(&item),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::changed_mode;

    #[test]
    fn modes_are_octal_or_symbolic() {
        for (change, expected) in [
            ("750", Some(0o750)),
            ("1777", Some(0o1777)),
            ("+x", Some(0o755)),
            ("a+X", Some(0o644)),
            ("u=rx,go-r,+t", Some(0o1500)),
            ("4755", None),
            ("7", None),
            ("u+s", None),
            ("rw", None),
        ] {
            assert_eq!(changed_mode(change, 0o644, false), expected, "{change}");
        }
        assert_eq!(changed_mode("g+X", 0o600, true), Some(0o610));
    }
}
