//! The lines of the progress bars. They stop short of the last column, so that an echoed `^C` cannot wrap one.

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};

use super::progress::Row;

const LONGEST_TITLE: usize = 28;

/// A line for each row that there is room for, and another for a status that needs one. None of them wraps.
pub fn lines(rows: &[Row], height: usize, width: usize) -> Vec<String> {
    let (room, width) = ((height / 3).max(1), width.saturating_sub(1));
    let rows: Vec<_> = rows.iter().filter(|row| !row.is_done || rows.len() <= room).take(room).collect();
    let widest = rows.iter().map(|row| measure_text_width(&row.title)).max().unwrap_or(0).min(LONGEST_TITLE);
    let length = width.saturating_sub(widest + 60).clamp(10, 30);
    let mut lines = Vec::new();
    for row in rows {
        let filled = (row.share.unwrap_or(0.0) * length as f64) as usize;
        let line = format!(
            "{} {}{} {}",
            style(pad_str(&truncate_str(&row.title, widest, "…"), widest, Alignment::Left, None))
                .bold()
                .for_stderr(),
            style("█".repeat(filled)).cyan().for_stderr(),
            style("░".repeat(length - filled)).dim().for_stderr(),
            row.figures.join("  ")
        );
        match &row.status {
            Some(status) if measure_text_width(&line) + 2 + measure_text_width(status) > width => {
                lines.extend([line, format!("  {status}")]);
            }
            Some(status) => lines.push(format!("{line}  {status}")),
            None => lines.push(line),
        }
    }
    lines.iter().map(|line| truncate_str(line, width, "…").into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_fit_any_screen() {
        let row = |number: usize| Row {
            title: "仕事".repeat(number),
            share: Some(0.99),
            figures: vec!["99%".into()],
            status: Some("状".repeat(10 * number)),
            is_done: number % 2 == 1,
        };
        let rows: Vec<_> = (0..50).map(row).collect();
        for (height, width) in [(24, 80), (3, 8), (60, 200)] {
            let lines = lines(&rows, height, width);
            assert!((1..height).contains(&lines.len()));
            assert!(lines.iter().all(|line| measure_text_width(line) < width), "{lines:#?}");
        }
    }
}
