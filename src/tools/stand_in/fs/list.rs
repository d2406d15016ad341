//! `-ls`, `-stat` and `-test`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use nix::unistd::{Group, User};

use super::arguments::FsArgs;
use super::shell::{FsFailure, FsResult, Shell};
use super::sizes::format_size;
use crate::tools::stand_in::place::Item;

const BLOCK_SIZE: u64 = 128 << 20;

pub fn ls(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let mut listing =
        LsPrinter { args, zone: TimeZone::system(), widths: [0, 0, 10], owners: BTreeMap::new(), time: None };
    shell.each_item(args.paths(), |shell, item| {
        if item.is_dir() && !args.has("-d") {
            listing.folder(shell, &item)
        } else {
            listing.items(shell, &[item])
        }
    })
}

struct LsPrinter<'a> {
    args: &'a FsArgs<'a>,
    zone: TimeZone,
    /// Of the owner, group and size. They only grow, as in Hadoop.
    widths: [usize; 3],
    owners: BTreeMap<(u32, u32), (String, String)>,
    /// The last time printed, which the next item is likely to share.
    time: Option<(i64, String)>,
}

impl LsPrinter<'_> {
    fn folder(&mut self, shell: &mut Shell, folder: &Item) -> FsResult {
        let mut items = folder.place.children()?;
        let direction = if self.args.has("-r") { -1 } else { 1 };
        if self.args.has("-t") {
            items.sort_by_key(|item| Reverse(self.millis(item) * direction));
        } else if self.args.has("-S") {
            items.sort_by_key(|item| Reverse(i128::from(item.size()) * i128::from(direction)));
        } else if self.args.has("-r") {
            items.reverse();
        }
        if !(items.is_empty() || self.args.has("-R") || self.args.has("-C")) {
            writeln!(shell.out, "Found {} items", items.len())?;
        }
        self.items(shell, &items)
    }

    fn items(&mut self, shell: &mut Shell, items: &[Item]) -> FsResult {
        for item in items {
            let (user, group) = self.owners.entry(owner_ids(item)).or_insert_with(|| owner_names(item));
            let needed = [user.len(), group.len(), itoa::Buffer::new().format(item.size()).len()];
            self.widths = std::array::from_fn(|column| self.widths[column].max(needed[column]));
        }
        let is_recursive = self.args.has("-R") && !self.args.has("-d");
        for item in items {
            if !self.args.has("-C") {
                self.details(shell, item)?;
            }
            shell.print(&[&item.place.shown])?;
            if is_recursive && item.is_dir() && !item.is_link {
                let outcome = self.folder(shell, item);
                shell.carry_on(outcome)?;
            }
        }
        Ok(())
    }

    fn details(&mut self, shell: &mut Shell, item: &Item) -> FsResult {
        let second = self.millis(item).div_euclid(1000);
        self.time.take_if(|(known, _)| *known != second);
        let (_, time) = self.time.get_or_insert_with(|| (second, format_time(second, &self.zone, "%F %R")));
        let (user, group) = &self.owners[&owner_ids(item)];
        let (kind, replicas) = if item.is_dir() { (b"d", '-') } else { (b"-", '1') };
        let size = format_size(item.size(), self.args.has("-h"));
        let [user_width, group_width, size_width] = self.widths;
        shell.out.write_all(kind)?;
        shell.out.write_all(&permissions(item))?;
        Ok(write!(
            shell.out,
            "   {replicas} {user:user_width$} {group:group_width$} {size:>size_width$} {time} "
        )?)
    }

    fn millis(&self, item: &Item) -> i64 {
        if self.args.has("-u") { item.status.accessed } else { item.status.modified }.as_millisecond()
    }
}

pub fn stat(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (format, paths) = match args.setting_and_paths() {
        (format, paths) if format.contains(&b'%') => (format, paths),
        _ => (&b"%y"[..], args.operands),
    };
    if paths.is_empty() {
        return Err(FsFailure::Usage("Not enough arguments: expected 1 but got 0".into()));
    }
    shell.each_item(paths, |shell, item| {
        let mut line = Vec::new();
        let mut format = format.iter().copied();
        while let Some(byte) = format.next() {
            match byte {
                b'%' => line.extend(format.next().into_iter().flat_map(|letter| stat_field(&item, letter))),
                _ => line.push(byte),
            }
        }
        shell.print(&[&line])
    })
}

fn stat_field(item: &Item, letter: u8) -> Vec<u8> {
    let [accessed, modified] = [item.status.accessed, item.status.modified].map(Timestamp::as_millisecond);
    let utc = |millis: i64| format_time(millis.div_euclid(1000), &TimeZone::UTC, "%F %T");
    let text = match letter {
        b'a' => format!("{:o}", item.status.mode),
        b'A' => return permissions(item).into(),
        b'b' => item.size().to_string(),
        b'F' => if item.is_dir() { "directory" } else { "regular file" }.to_owned(),
        b'g' => owner_names(item).1,
        b'n' => return item.place.name().as_bytes().into(),
        b'o' => if item.is_dir() { 0 } else { BLOCK_SIZE }.to_string(),
        b'r' => u8::from(!item.is_dir()).to_string(),
        b'u' => owner_names(item).0,
        b'x' => utc(accessed),
        b'X' => accessed.to_string(),
        b'y' => utc(modified),
        b'Y' => modified.to_string(),
        _ => return vec![letter],
    };
    text.into_bytes()
}

pub fn test(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let holds: fn(&Item) -> bool = match args.flags() {
        [] => return Err(FsFailure::Usage("No test flag given".into())),
        [b"-d"] => Item::is_dir,
        [b"-f"] => Item::is_file,
        [b"-s"] => |item| item.size() > 0,
        [b"-z"] => |item| item.size() == 0,
        [_] => |_| true,
        _ => return Err(FsFailure::Usage("Only one test flag is allowed".into())),
    };
    let mut results = Vec::new();
    shell.ignores_missing = true;
    shell.each_item(args.operands, |_, item| {
        results.push(holds(&item));
        Ok(())
    })?;
    shell.failures += usize::from(results.is_empty() || results.contains(&false));
    Ok(())
}

fn permissions(item: &Item) -> [u8; 9] {
    let mode = item.status.mode;
    let mut letters =
        std::array::from_fn(|bit| if mode & (0o400 >> bit) == 0 { b'-' } else { b"rwx"[bit % 3] });
    if mode & 0o1000 != 0 {
        letters[8] = if mode & 1 == 0 { b'T' } else { b't' };
    }
    letters
}

fn owner_ids(item: &Item) -> (u32, u32) {
    (item.status.uid, item.status.gid)
}

fn owner_names(item: &Item) -> (String, String) {
    let (uid, gid) = owner_ids(item);
    let group = Group::from_gid(gid.into()).ok().flatten();
    let user = User::from_uid(uid.into()).ok().flatten();
    (
        user.map_or_else(|| uid.to_string(), |user| user.name),
        group.map_or_else(|| gid.to_string(), |group| group.name),
    )
}

fn format_time(second: i64, zone: &TimeZone, format: &str) -> String {
    zone.to_datetime(Timestamp::from_second(second).unwrap_or_default()).strftime(format).to_string()
}
