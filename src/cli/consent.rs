//! The options, the prompt and the report that every consent lane shares.
//!
//! A verb flattens [`Flags`] into its arguments, and hands [`Flags::request`] to its operation.
//! That may call back to ask on the terminal. [`reply`] then words the outcome, whether the plan
//! was only shown, refused or written.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::reply::{BOLD, Reply, Table, WARNING};
use crate::change::consent::{Consent, Ending, FileChange, Outcome, Preview, Request};
use crate::change::receipt::Written;
use crate::env::Context;
use crate::text::line::{self, count};

/// How many files the plan of an erasure lists. It has no diffs.
const MAX_LISTED: usize = 20;

/// How much of a plan is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// The names of the files, so that it fits a screen.
    Brief,
}

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Consent")]
pub struct Flags {
    /// Write the plan, after asking
    #[arg(long)]
    apply: bool,
    /// With --apply: do not ask
    #[arg(long)]
    yes: bool,
    /// With --apply: write only the plan whose preview had this digest
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
    /// Only show the plan, even with --apply
    #[arg(long, hide = true)]
    dry_run: bool,
}

impl Flags {
    /// As if `--apply` were given, for a verb that is itself the wish to write.
    pub fn applying(self) -> Self {
        Self { apply: true, ..self }
    }

    /// For a lane that is started from within another command, and asks for itself.
    pub fn asking() -> Self {
        Self::default().applying()
    }

    /// Whether the caller asks to see a plan, or names one that they have seen.
    pub fn wants_preview(&self) -> bool {
        self.dry_run || self.expect.is_some()
    }

    /// Whether any flag is given that only makes sense with a plan to write.
    pub fn is_given(&self) -> bool {
        self.apply || self.yes || self.expect.is_some()
    }

    /// What the caller has consented to. `--dry-run` cancels every other flag.
    pub fn request(&self, json: bool) -> Request<'static> {
        self.request_in(Detail::Whole, json)
    }

    /// Like [`Self::request`], with a question that shows this much.
    pub fn request_in(&self, detail: Detail, json: bool) -> Request<'static> {
        let is_meant = !self.dry_run;
        Request {
            apply: self.apply && is_meant,
            yes: self.yes && is_meant,
            expect: self.expect.clone().filter(|_| is_meant),
            json,
            terminal: io::stdin().is_terminal() && is_meant,
            ask: if detail == Detail::Whole { &ask_on_terminal } else { &ask_briefly },
        }
    }
}

/// Shows the plan on stderr, and asks whether to write it. Anything but a clear yes is a no.
fn ask_on_terminal(preview: &Preview) -> bool {
    // The diff may have scrolled off the screen.
    let files: String = preview
        .files
        .iter()
        .filter(|_| preview.can_be_undone)
        .map(|file| format!("  {}\n", line::single(&file.path.to_string_lossy())))
        .collect();
    confirms(&format!(
        "{}This will {}{}.\n{files}Proceed? [y/N] ",
        plan(preview),
        preview.summary,
        extent(preview)
    ))
}

/// Like [`ask_on_terminal`], and shows the whole plan only on request.
fn ask_briefly(preview: &Preview) -> bool {
    let question = format!(
        "{}This will {}{}.\nType d for the details. Proceed? [y/N] ",
        brief_plan(preview),
        preview.summary,
        extent(preview)
    );
    match answer_to(&question).as_str() {
        "d" => ask_on_terminal(preview),
        answer => is_yes(answer),
    }
}

/// Asks `question` on the terminal.
pub fn confirms(question: &str) -> bool {
    is_yes(&answer_to(question))
}

fn is_yes(answer: &str) -> bool {
    ["y", "yes"].contains(&answer)
}

fn answer_to(question: &str) -> String {
    let mut answer = String::new();
    let asked =
        write!(anstream::stderr(), "{question}").and_then(|()| io::stdin().read_line(&mut answer));
    asked.map(|_| answer.trim().to_lowercase()).unwrap_or_default()
}

/// The files, folder by folder, then the notes and the warnings.
fn brief_plan(preview: &Preview) -> String {
    let places = preview.files.iter().map(|file| {
        let name = line::single(&file.name);
        // The first folder in the home folder, or else the file's own.
        let end = name
            .strip_prefix("~/")
            .map_or(name.rfind('/'), |inside| inside.find('/').map(|end| end + 2).or(Some(1)));
        let (folder, inside) = name.split_at(end.map_or(0, |end| end + 1));
        (folder.to_owned(), inside.to_owned())
    });
    let folders = places.into_group_map().into_iter().sorted();
    let table: Table = folders.map(|(folder, names)| [folder, names.join(", ")]).collect();
    format!("{}{}", table.render(), remarks(preview))
}

fn remarks(preview: &Preview) -> String {
    let warnings = preview
        .warnings
        .iter()
        .map(|warning| format!("{WARNING}warning:{WARNING:#} {}\n", line::single(warning)));
    preview.notes.iter().map(|note| format!("{}\n", line::single(note))).chain(warnings).collect()
}

/// The diff of each file, then the notes and the warnings.
pub fn plan(preview: &Preview) -> String {
    let mut diffs = preview.files.iter().map(diff).collect_vec();
    if !preview.can_be_undone {
        let listed = preview
            .files
            .iter()
            .take(MAX_LISTED)
            .map(|file| format!("  {}\n", line::single(&file.diff)));
        let more = preview
            .files
            .len()
            .checked_sub(MAX_LISTED + 1)
            .map(|more| format!("  and {} more; --json lists them all\n", more + 1));
        diffs = vec![listed.chain(more).collect()];
    }
    let listing = preview.listing.iter().map(|row| format!("{}\n", line::single(row))).collect();
    let parts = diffs.into_iter().chain([listing, remarks(preview)]);
    parts.filter(|part| !part.is_empty()).map(|part| format!("{part}\n")).collect()
}

fn diff(file: &FileChange) -> String {
    let diff = line::visible(&file.diff);
    let rows = diff.lines().enumerate().map(|(index, row)| {
        let style = match row.chars().next() {
            _ if index < 2 => BOLD,
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{row}{style:#}\n")
    });
    rows.collect()
}

/// Such as ", in 3 files", or nothing if no file changes.
fn extent(preview: &Preview) -> String {
    match preview.files.len() {
        0 => String::new(),
        files => format!(", in {}", count(files, "file")),
    }
}

/// Words how a lane ended, and sets the exit status that the lane asks for.
pub fn reply(context: &Context, outcome: &Outcome<impl Serialize>) -> Reply {
    reply_in(Detail::Whole, context, outcome)
}

/// Like [`reply`], and shows this much of the plan.
pub fn reply_in(detail: Detail, context: &Context, outcome: &Outcome<impl Serialize>) -> Reply {
    let Outcome { preview, details, ending } = outcome;
    render(detail, context, preview, ending, json!(details))
}

/// The part of a reply that is the same for any type of details, and so is compiled once.
fn render(
    detail: Detail,
    context: &Context,
    preview: &Preview,
    ending: &Ending,
    details: Value,
) -> Reply {
    let (plan, more) = match detail {
        Detail::Whole => (plan as fn(&Preview) -> String, ""),
        Detail::Brief => (brief_plan as _, ", or --diff for the changes"),
    };
    let summary = &preview.summary;
    let text = match ending {
        Ending::Previewed | Ending::Unchanged if !preview.changed => {
            format!("{}Nothing needs to change to {summary}.", plan(preview))
        }
        Ending::Previewed | Ending::Unchanged => format!(
            "{}This would {summary}{}. Nothing was written: add --apply{more}.",
            plan(preview),
            extent(preview)
        ),
        Ending::Declined { .. } => "Nothing was written.".to_owned(),
        Ending::Refused { consent, why, exit } => {
            let envelope = json!({ "consent": consent, "written": false, "error": why, "code": "CONSENT_REQUIRED" });
            return Reply::refusal(&envelope, why, *consent == Consent::HeadlessRefused)
                .exiting(*exit);
        }
        Ending::Written { consent, receipt, files } => {
            // Whoever was asked has seen the plan already.
            let shown =
                if *consent == Consent::InteractiveYes { String::new() } else { plan(preview) };
            let rows = files
                .iter()
                .filter(|_| detail == Detail::Whole)
                .map(|file| format!("  {}\n", written(context, file)));
            let undo = if preview.can_be_undone {
                format!("To take it back: o2b undo {receipt} --apply")
            } else {
                String::new()
            };
            format!("{shown}Done: {summary}.\n{}{undo}", rows.collect::<String>())
        }
    };
    let exit = if let Ending::Declined { exit } = ending { *exit } else { 0 };
    Reply::new(&envelope(preview, ending, details), text).exiting(exit)
}

fn written(context: &Context, file: &Written) -> String {
    let path = line::single(&context.display(&file.path));
    match (&file.before_hash, &file.after_hash) {
        (None, _) => format!("made     {path}"),
        (_, None) => format!("removed  {path}"),
        _ => format!("changed  {path}"),
    }
}

/// The outcome as JSON. `destination`, `before`, `after` and `backup` repeat the first file, as the
/// TypeScript o2b's envelopes have them.
fn envelope(preview: &Preview, ending: &Ending, details: Value) -> Value {
    let first = preview.files.first();
    let mut envelope = match ending {
        Ending::Written { consent, receipt, files } => json!({
            "consent": consent,
            "written": true,
            "receipt": receipt,
            "backup": files.first().and_then(|file| file.backup.as_ref()),
            "backups": files.iter().filter_map(|file| file.backup.as_ref()).collect_vec(),
        }),
        Ending::Unchanged => {
            json!({ "consent": Consent::Unchanged, "written": false, "backup": null })
        }
        Ending::Declined { .. } => json!({ "consent": Consent::Declined, "written": false }),
        Ending::Previewed | Ending::Refused { .. } => json!({
            "preview": true,
            "written": false,
            "before": first.and_then(|file| file.before.as_ref()),
            "after": first.and_then(|file| file.after.as_ref()),
        }),
    };
    envelope["destination"] = json!(first.map(|file| &file.path));
    for part in [json!(preview), details] {
        for (key, value) in part.as_object().into_iter().flatten() {
            envelope[key] = value.clone();
        }
    }
    envelope
}
