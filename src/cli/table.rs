//! Aligned columns for a terminal.

use unicode_width::UnicodeWidthStr;

use super::reply::BOLD;
use crate::text::line;

#[derive(Debug, Default)]
pub struct Table {
    has_header: bool,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn with_header(header: &[&str]) -> Self {
        Self {
            has_header: true,
            rows: vec![header.iter().map(|&title| title.to_owned()).collect()],
        }
    }

    /// Cells hold users' text, so each is brought onto one line and cleared of control codes.
    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| line::single(cell.as_ref())).collect());
    }

    /// A column with nothing under its header is left out. The last cell of a row is not padded,
    /// and does not widen its column.
    pub fn render(&self) -> String {
        let body = &self.rows[usize::from(self.has_header)..];
        let width = |column: usize| {
            let is_used =
                body.iter().any(|row| row.get(column).is_some_and(|cell| !cell.is_empty()));
            let padded = self.rows.iter().filter(|row| column + 1 < row.len());
            is_used.then(|| padded.map(|row| row[column].width()).max().unwrap_or(0))
        };
        let widths: Vec<_> =
            (0..self.rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
        let lines = self.rows.iter().enumerate().map(|(index, row)| {
            let cells = row.iter().zip(&widths).filter_map(|(cell, width)| {
                Some(format!("{cell}{}", " ".repeat((*width)?.saturating_sub(cell.width()) + 2)))
            });
            let line = String::from_iter(cells);
            if index == 0 && self.has_header {
                format!("{BOLD}{}{BOLD:#}\n", line.trim_end())
            } else {
                format!("{}\n", line.trim_end())
            }
        });
        lines.collect()
    }
}

impl<Row: IntoIterator<Item: AsRef<str>>> FromIterator<Row> for Table {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let mut table = Self::default();
        rows.into_iter().for_each(|row| table.row(row));
        table
    }
}
