//! Reading the records of one split of one file.
//!
//! A split owns each record that follows a line end, delimiter or XML end mark within its range, and the
//! first split owns the first record. So a split reads past its end, and passes over its own start.

mod ending;
mod header;
mod quotes;
mod reader;
mod records;
mod splits;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod window;
mod xml;

pub use self::reader::{InputFormat, NamedSource, Reader};
pub use self::table::folders::is_column_folder;
pub use self::table::options::{CsvOptions, SEPARATOR_PROPERTY, Table, TableFormat};
