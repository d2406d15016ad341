//! What a job says of the tables that it reads.

use crate::format::row_style::RowStyle;

pub const SEPARATOR_PROPERTY: &str = "streamrun.csv.separator";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub format: TableFormat,
    pub style: RowStyle,
    /// The columns that a line holds, in order. None for all of them.
    pub columns: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv(CsvOptions),
    #[cfg(feature = "parquet")]
    Parquet,
    #[cfg(feature = "avro")]
    Avro,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CsvOptions {
    /// The names of the columns, for files that have no header.
    pub names: Option<Vec<String>>,
    /// None to let each file's header decide.
    pub separator: Option<u8>,
}

impl TableFormat {
    /// Whether folders such as `day=2024-05-01` are part of the table.
    pub fn has_column_folders(&self) -> bool {
        !matches!(self, Self::Csv(_))
    }
}
