//! The columns that Hive keeps in the names of folders, such as `day=2024-05-01`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::percent_decode;

const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// A column with one value for a whole file.
#[derive(Debug, PartialEq, Eq)]
pub struct FolderColumn {
    pub name: String,
    pub value: Option<String>,
}

pub fn is_column_folder(name: &OsStr) -> bool {
    FolderColumn::of(name).is_some()
}

/// Those of the folders directly above `file`, from the outermost.
pub fn columns_of(file: &Path) -> Vec<FolderColumn> {
    let mut columns: Vec<_> = file.iter().rev().skip(1).map_while(FolderColumn::of).collect();
    columns.reverse();
    columns
}

impl FolderColumn {
    fn of(folder: &OsStr) -> Option<Self> {
        let equals = memchr::memchr(b'=', folder.as_bytes()).filter(|&at| at > 0)?;
        let (name, value) = (&folder.as_bytes()[..equals], &folder.as_bytes()[equals + 1..]);
        let decoded = |bytes| percent_decode(bytes).decode_utf8_lossy().into_owned();
        Some(Self { name: decoded(name), value: (value != NULL).then(|| decoded(value)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folders_next_to_the_file_count() {
        let file =
            Path::new("run=1/visits/page=a%2Fb=c+%C3%A9 5%/day=__HIVE_DEFAULT_PARTITION__/x=1.parquet");
        let column = |name: &str, value: Option<&str>| FolderColumn {
            name: name.into(),
            value: value.map(Into::into),
        };
        assert_eq!(columns_of(file), [column("page", Some("a/b=c+é 5%")), column("day", None)]);
    }
}
