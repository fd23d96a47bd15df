//! What a command has to say, and saying it: as text for people, or as one JSON value.
//!
//! Every verb returns a [`Reply`], which holds both forms, and [`deliver`] prints one and gives the
//! exit status. The rest helps verbs to word their text: a [`Table`] aligns columns, [`Paging`] and
//! [`with_footer`] serve long lists, and [`show_progress`] draws a bar during long work.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use miette::{GraphicalReportHandler, GraphicalTheme};
use serde::Serialize;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::brain::cursor::Rest;
use crate::error::{Code, Error, Result};
use crate::policy::Problem;
use crate::text::line;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// How many warnings are printed before the rest are only counted.
const MAX_WARNINGS: usize = 20;

/// How long work may take before the progress bar appears.
const PATIENCE: Duration = Duration::from_millis(200);

/// The bar of the work that is going on.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// A command's answer in both of its forms, with its warnings and its exit status.
#[derive(Debug)]
pub struct Reply {
    json: Option<Value>,
    text: String,
    warnings: Vec<String>,
    /// A line for stderr that `--json` leaves to the response.
    error: Option<String>,
    status: u8,
}

impl Reply {
    /// A success: `response` is for `--json`, and `text` for people.
    pub fn new(response: &impl Serialize, text: impl Into<String>) -> Self {
        Self {
            json: Some(json!(response)),
            text: text.into(),
            warnings: Vec::new(),
            error: None,
            status: 0,
        }
    }

    /// Text in a format of its own, which `--json` leaves as it is.
    pub fn verbatim(text: impl Into<String>) -> Self {
        Self { json: None, ..Self::new(&(), text) }
    }

    /// A refusal, with `why` for stderr. If no person is there to read it, `envelope` goes to
    /// stdout as JSON, `--json` or not.
    pub fn refusal(envelope: &Value, why: &str, is_headless: bool) -> Self {
        let text = if is_headless { envelope.to_string() } else { String::new() };
        Self { error: Some(why.to_owned()), ..Self::new(envelope, text) }
    }

    /// For a command that has used stdout itself.
    pub fn silent() -> Self {
        Self::verbatim("")
    }

    /// Sets the warnings for stderr. With `--json` they are left to the response.
    pub fn with_warnings(self, warnings: impl IntoIterator<Item: ToString>) -> Self {
        Self { warnings: warnings.into_iter().map(|warning| warning.to_string()).collect(), ..self }
    }

    /// The same reply in other words for people.
    pub fn worded(self, text: String) -> Self {
        Self { text, ..self }
    }

    /// Adds a last line to the text.
    pub fn followed_by(self, line: &str) -> Self {
        Self { text: format!("{}\n{line}", self.text), ..self }
    }

    /// Exits 0 if a check succeeded, and 1 if it ran and found fault.
    pub fn passed(self, is_success: bool) -> Self {
        self.exiting(u8::from(!is_success))
    }

    /// Sets the exit status. Any but 0 makes `ok` false in the JSON.
    pub fn exiting(self, status: u8) -> Self {
        Self { status, ..self }
    }
}

/// Prints a reply or an error, and returns the status to exit with.
pub fn deliver(outcome: Result<Reply>, as_json: bool) -> ExitCode {
    let (printed, status) = match outcome {
        Ok(Reply { json: Some(json), status, .. }) if as_json => {
            (print_json(json, status == 0), status)
        }
        Ok(reply) => (print_text(&reply), reply.status),
        Err(error) => {
            let status = match error.code {
                Code::Usage | Code::NotFound | Code::Drift => 2,
                Code::UserModifiedBlock => 4,
                _ => 1,
            };
            (if as_json { print_json(json!(error), false) } else { print_error(&error) }, status)
        }
    };
    match printed {
        // Whoever closed the pipe has read all that they wanted.
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => ExitCode::FAILURE,
        _ => ExitCode::from(status),
    }
}

/// An object gets `ok` as its first key. A list is printed as it is.
fn print_json(value: Value, is_ok: bool) -> io::Result<()> {
    let value = match value {
        Value::Object(keys) => {
            [("ok".to_owned(), Value::Bool(is_ok))].into_iter().chain(keys).collect()
        }
        list => list,
    };
    io::stdout().write_all(format!("{value:#}\n").as_bytes())
}

/// Prints a warning ahead of any reply.
pub fn warn(warning: &str) {
    let _ = writeln!(anstream::stderr(), "{WARNING}warning:{WARNING:#} {}", line::visible(warning));
}

fn print_text(reply: &Reply) -> io::Result<()> {
    let mut stderr = anstream::stderr();
    for warning in reply.warnings.iter().take(MAX_WARNINGS) {
        writeln!(stderr, "{WARNING}warning:{WARNING:#} {}", line::visible(warning))?;
    }
    if let Some(more @ 1..) = reply.warnings.len().checked_sub(MAX_WARNINGS) {
        writeln!(stderr, "{WARNING}warning:{WARNING:#} and {more} more; --json lists them all")?;
    }
    if let Some(error) = &reply.error {
        writeln!(stderr, "{ERROR}error:{ERROR:#} {}", line::visible(error))?;
    }
    match reply.text.trim_end() {
        "" => Ok(()),
        text => writeln!(anstream::stdout(), "{text}"),
    }
}

fn print_error(error: &Error) -> io::Result<()> {
    let mut stderr = anstream::stderr();
    write!(stderr, "{}", diagnostics(&error.problems, io::stderr().is_terminal()))?;
    writeln!(stderr, "{ERROR}error:{ERROR:#} {}", line::visible(&error.message))?;
    error
        .help
        .as_ref()
        .map_or(Ok(()), |help| writeln!(stderr, "{BOLD}help:{BOLD:#} {}", line::visible(help)))
}

/// Each problem with an excerpt of its file.
pub fn diagnostics(problems: &[Problem], in_colour: bool) -> String {
    let theme =
        if in_colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let handler = GraphicalReportHandler::new_themed(theme)
        .with_width(100)
        .with_links(false)
        .with_break_words(false);
    let mut text = String::new();
    for problem in problems {
        handler.render_report(&mut text, problem).expect("writing to a string cannot fail");
        text.push('\n');
    }
    text
}

/// Aligned columns for a terminal. Rows can also be collected into one, with no header.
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

    /// Adds a row. Cells hold users' text, so each is brought onto one line and cleared of control
    /// codes.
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
            let line: String = cells.collect();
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

#[derive(Debug, clap::Args)]
pub struct Paging {
    /// How many to print, up to 500
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Go on from where an earlier page ended
    #[arg(long)]
    pub cursor: Option<String>,
}

/// `text`, and a line that says how to get the next page if there is one.
pub fn with_footer(text: String, rest: &Rest) -> String {
    match &rest.next_cursor {
        Some(cursor) => format!("{text}\n{DIM}For more, add --cursor {cursor}{DIM:#}"),
        None => text,
    }
}

/// Moves the progress bar on stderr. Only a terminal shows it, and only once the work has turned
/// out to be long.
pub fn show_progress(work: &str, done: usize, total: usize) {
    let mut shown = BAR.lock().unwrap_or_else(PoisonError::into_inner);
    let bar = shown.get_or_insert_with(|| {
        let style =
            ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").expect("a tested template");
        ProgressBar::no_length().with_style(style)
    });
    if done == total {
        bar.finish_and_clear();
        *shown = None;
    } else if bar.elapsed() > PATIENCE {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(work.to_owned());
    }
}
