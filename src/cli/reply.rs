//! What a command has to say, and saying it: as text for people, or as one JSON value.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use miette::{GraphicalReportHandler, GraphicalTheme};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::error::{Code, Error, Result};
use crate::policy::Problem;
use crate::text::line;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// How many warnings are printed before the rest are only counted.
const MAX_WARNINGS: usize = 20;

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

    /// A refusal. One that no person is there to read goes to stdout as JSON, `--json` or not.
    pub fn refusal(envelope: &Value, why: &str, is_headless: bool) -> Self {
        let text = if is_headless { envelope.to_string() } else { String::new() };
        Self { error: Some(why.to_owned()), ..Self::new(envelope, text) }
    }

    /// For a command that has used stdout itself.
    pub fn silent() -> Self {
        Self::verbatim("")
    }

    /// Adds lines for stderr. With `--json` they are left to the response.
    pub fn warning_of(self, warnings: impl IntoIterator<Item: ToString>) -> Self {
        Self { warnings: warnings.into_iter().map(|warning| warning.to_string()).collect(), ..self }
    }

    /// The same reply in other words for people.
    pub fn worded(self, text: String) -> Self {
        Self { text, ..self }
    }

    pub fn followed_by(self, line: &str) -> Self {
        Self { text: format!("{}\n{line}", self.text), ..self }
    }

    /// A check that ran and found fault exits 1.
    pub fn passed(self, is_success: bool) -> Self {
        self.exiting(u8::from(!is_success))
    }

    pub fn exiting(self, status: u8) -> Self {
        Self { status, ..self }
    }
}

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

fn print_json(value: Value, is_ok: bool) -> io::Result<()> {
    let value = match value {
        Value::Object(keys) => {
            Map::from_iter([("ok".to_owned(), is_ok.into())].into_iter().chain(keys)).into()
        }
        list => list,
    };
    io::stdout().write_all(format!("{value:#}\n").as_bytes())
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
