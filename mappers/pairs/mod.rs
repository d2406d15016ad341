//! `pairs`: reads a two-column table that was typed or saved from a spreadsheet.

mod cells;
mod columns;
mod heading;

use super::common::failure::{Cause, Failure};
use super::common::input::Input;
use super::common::output::Output;
use super::common::rows::{self, Record, RowReader};
use super::common::stage::Stage;
use cells::Cutter;
use columns::Columns;

#[derive(clap::Args)]
#[command(
    after_help = "Blank rows are passed over. Titles and a header at the start of a file are skipped and \
    counted. Any other row that cannot be read is an error."
)]
pub struct Pairs {
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    names: heading::Names,
}

impl Stage for Pairs {
    const NAME: &str = "pairs";
    const ABOUT: &str = "Print key<TAB>value for each row of a two-column table, checking both";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        let cutter = Cutter::new(self.columns.separator);
        rows::map(input, output, &mut Reader { options: self, cutter, respelled: Vec::new() })
    }
}

struct Reader {
    options: Pairs,
    cutter: Cutter,
    respelled: Vec<u8>,
}

impl RowReader for Reader {
    fn heading_length(&mut self, lines: &[&[u8]]) -> Result<usize, (usize, Cause)> {
        heading::length(lines, &self.options.columns, &self.options.names)
    }

    #[inline]
    fn read<'a>(&'a mut self, line: &'a [u8]) -> Result<Record<'a>, Cause> {
        if rows::is_blank(line) {
            return Ok(None);
        }
        let row = self.cutter.cut(line)?;
        Ok(Some((row.key, self.options.columns.value(row, &mut self.respelled)?)))
    }
}
