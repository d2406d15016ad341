//! `-du`, `-count` and `-df`.

use std::io::Write;

use super::arguments::FsArgs;
use super::shell::{FsResult, Shell};
use crate::tools::stand_in::place::Item;

#[derive(Default)]
struct TreeSize {
    folders: u64,
    files: u64,
    bytes: u64,
}

fn totals(shell: &mut Shell, top: &Item) -> FsResult<TreeSize> {
    let mut totals = TreeSize::default();
    shell.walk(top, &mut |item| {
        totals.folders += u64::from(item.is_dir());
        totals.files += u64::from(!item.is_dir());
        totals.bytes = totals.bytes.saturating_add(item.size());
        Ok(())
    })?;
    Ok(totals)
}

pub fn du(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let mut rows = Vec::new();
    shell.each_item(args.paths(), |shell, item| {
        let items = if item.is_dir() && !args.has("-s") { item.place.children()? } else { vec![item] };
        for item in items {
            let outcome = totals(shell, &item).map(|totals| {
                let size = format_size(totals.bytes, args.has("-h"));
                rows.push((size.clone(), size, item.place.shown));
            });
            shell.carry_on(outcome)?;
        }
        Ok(())
    })?;
    if args.has("-v") && !rows.is_empty() {
        rows.insert(
            0,
            ("SIZE".into(), "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS".into(), "FULL_PATH_NAME".into()),
        );
    }
    let size_width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    let space_width = rows.iter().map(|row| row.1.len()).max().unwrap_or(0);
    rows.iter().try_for_each(|(size, space, path)| {
        write!(shell.out, "{size:size_width$}  {space:space_width$}  ")?;
        shell.print(&[path])
    })
}

pub fn count(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let row = |shell: &mut Shell, quotas: [&str; 4], counts: [&str; 3], path: &[u8]| {
        if args.has("-q") {
            write!(shell.out, "{:>12} {:>15} {:>15} {:>15} ", quotas[0], quotas[1], quotas[2], quotas[3])?;
        }
        write!(shell.out, "{:>12} {:>12} {:>18} ", counts[0], counts[1], counts[2])?;
        shell.print(&[path])
    };
    if args.has("-v") {
        let quotas = ["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"];
        row(shell, quotas, ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"], b"PATHNAME")?;
    }
    shell.each_item(args.paths(), |shell, item| {
        let TreeSize { folders, files, bytes } = totals(shell, &item)?;
        let counts = [folders, files, bytes].map(|count| format_size(count, args.has("-h")));
        row(shell, ["none", "inf", "none", "inf"], counts.each_ref().map(String::as_str), &item.place.shown)
    })
}

pub fn df(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let mut rows = vec![["Filesystem", "Size", "Used", "Available", "Use%"].map(String::from)];
    for item in shell.items(if args.operands.is_empty() { &[b"/"] } else { args.operands })? {
        let (size, available) = item.place.disk_space()?;
        let used = size.saturating_sub(available);
        let share = format!("{:.0}%", 100.0 * used as f64 / size.max(1) as f64);
        let [size, used, available] = [size, used, available].map(|bytes| format_size(bytes, args.has("-h")));
        rows.push([shell.namespace.file_system_of(&item.place), size, used, available, share]);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for row in rows.iter().filter(|_| rows.len() > 1) {
        write!(shell.out, "{:1$}", row[0], width(0))?;
        for (column, cell) in row.iter().enumerate().skip(1) {
            write!(shell.out, "  {cell:>0$}", width(column))?;
        }
        writeln!(shell.out)?;
    }
    Ok(())
}

/// If `rounded`, in Hadoop's binary units: `1023`, `1 K`, `1.5 K`.
pub fn format_size(size: u64, rounded: bool) -> String {
    if !rounded || size < 1024 {
        return size.to_string();
    }
    let unit_name = |power: u32| char::from(b" KMGTPE"[power as usize]);
    let power = size.ilog(1024);
    let unit = 1024u64.pow(power);
    if size.is_multiple_of(unit) {
        return format!("{} {}", size / unit, unit_name(power));
    }
    match (u128::from(size) * 10 + u128::from(unit / 2)) / u128::from(unit) {
        10_240 => format!("1.0 {}", unit_name(power + 1)),
        tenths => format!("{}.{} {}", tenths / 10, tenths % 10, unit_name(power)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_are_rounded_as_in_hadoop() {
        let sizes = [1023, 1024, 1025, 1280, (1 << 20) - 1, 3 << 30, u64::MAX];
        let expected = ["1023", "1 K", "1.0 K", "1.3 K", "1.0 M", "3 G", "16.0 E"];
        assert_eq!(sizes.map(|size| super::format_size(size, true)), expected);
    }
}
