//! `o2b review`: going through what waits, with one key for each answer.
//!
//! On a terminal a [`Sitting`] shows one item at a time. Elsewhere the items are listed, each with a
//! command that gives its answer.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use console::{Key, Term};
use itertools::Itertools;
use serde_json::json;

use super::consent::Flags;
use super::reply::{BOLD, DIM, Reply, warn};
use super::up_to_date;
use crate::brain::check::{Check, Mode};
use crate::env::Context;
use crate::error::{Error, Result};
use crate::guard::enforce;
use crate::learning::arguments::{Target, choice};
use crate::learning::feedback::place;
use crate::status::review::answer::{self, Done, Undo};
use crate::status::review::{self, Answer, Item};
use crate::text::line::{self, count};

/// How many items a list without a terminal shows. `--json` has all of them.
const MAX_LISTED: usize = 20;
const NOTHING: &str = "Nothing waits for review.";

/// Judge what waits: things that you said, new rules, and rules that may clash
///
/// On a terminal it shows one item at a time, and one key answers it. Every answer can be undone.
/// Elsewhere it lists them, each with the command that answers it.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Give this answer to one item
    #[arg(value_parser = choice::<Answer>(), requires = "item")]
    answer: Option<Answer>,
    /// The item's id
    item: Option<String>,
    /// For `edit`: the rule's words
    #[arg(allow_hyphen_values = true)]
    words: Option<String>,
    /// Also the triggers that are not urgent, such as unresolved links
    #[arg(long, conflicts_with = "answer")]
    all: bool,
}

pub fn run(context: &Context, args: &Args, json: bool) -> Result<Reply> {
    if let Some((answer, id)) = args.answer.zip(args.item.as_ref()) {
        let item = answer::find(&up_to_date(context)?, id)?;
        let done = answer::give(
            context,
            &item,
            answer,
            args.words.as_deref(),
            &Flags::asking().request(json),
        )?;
        let undo = done.undo.clone().map(|undo| format!("To take it back: {}", String::from(undo)));
        return Ok(Reply::new(
            &done,
            format!("{}\n{}", line::single(&done.text), undo.unwrap_or_default()),
        ));
    }
    if !json && io::stdin().is_terminal() && io::stdout().is_terminal() {
        let sitting =
            Sitting { context, is_thorough: args.all, skipped: HashSet::new(), given: Vec::new() };
        return sitting.run();
    }
    let items = review::items(&up_to_date(context)?, args.all)?;
    let listed = items.iter().take(MAX_LISTED).map(|item| {
        format!("{}  {BOLD}{}{BOLD:#}\n", described(item), line::single(&item.command))
    });
    let last = match items.len() {
        0 => NOTHING.to_owned(),
        all => format!(
            "{} in all. On a terminal one key answers each, and --json has every answer's command.",
            count(all, "item")
        ),
    };
    Ok(Reply::new(&json!({ "items": items }), listed.chain([last]).join("\n")))
}

/// The item's title, and the words in question.
fn described(item: &Item) -> String {
    let earlier = item
        .earlier_text
        .iter()
        .map(|text| format!("  {DIM}Earlier:{DIM:#} {}\n", line::single(text)));
    format!(
        "{} {DIM}({}){DIM:#}\n  {}\n{}",
        line::single(&item.title),
        line::single(&place(&item.project)),
        line::single(&item.text),
        earlier.collect::<String>()
    )
}

fn key_of(answer: Answer) -> char {
    match answer {
        Answer::Keep => 'k',
        Answer::Edit => 'e',
        Answer::Merge => 'm',
        Answer::Share => 'g',
        Answer::Enforce => 'f',
        Answer::Reject => 'r',
    }
}

/// One review on a terminal.
struct Sitting<'a> {
    context: &'a Context,
    is_thorough: bool,
    skipped: HashSet<String>,
    /// What takes back each answer so far.
    given: Vec<Undo>,
}

/// What a key stands for.
#[derive(Clone, Copy)]
enum Choice {
    Answer(Answer),
    Skip,
    Undo,
    Quit,
}

impl Sitting<'_> {
    fn run(mut self) -> Result<Reply> {
        let mut items = self.gather()?;
        while !items.is_empty() || !self.given.is_empty() {
            let item = items.first();
            let heading = item.map_or("That was all.\n".to_owned(), |item| {
                format!("{DIM}{} left.{DIM:#} {}", items.len(), described(item))
            });
            say(&format!("\n{heading}"));
            let outcome = match (choose(&self.choices(item))?, item) {
                (Some(Choice::Answer(answer)), Some(item)) => self.answer(item, answer),
                (Some(Choice::Skip), Some(_)) => {
                    self.skipped.insert(items.remove(0).id);
                    continue;
                }
                (Some(Choice::Undo), _) => self.undo(),
                _ => break,
            };
            // One answer that is refused must not end the sitting.
            if let Err(error) = outcome {
                warn(&[&error.message].into_iter().chain(&error.help).join("; "));
            }
            items = self.gather()?;
        }
        let left = items.len() + self.skipped.len();
        Ok(Reply::verbatim(if left == 0 {
            NOTHING.to_owned()
        } else {
            format!("{} left for next time.", count(left, "item"))
        }))
    }

    /// An answer may settle other items too, so they are gathered anew after each.
    fn gather(&self) -> Result<Vec<Item>> {
        self.context.read_once.forget();
        let mut items = review::items(&up_to_date(self.context)?, self.is_thorough)?;
        items.retain(|item| !self.skipped.contains(&item.id));
        Ok(items)
    }

    fn choices(&self, item: Option<&Item>) -> Vec<(char, &'static str, Choice)> {
        let answers = item.into_iter().flat_map(|item| item.kind.answers_for(&item.project));
        let answers =
            answers.map(|(answer, label)| (key_of(answer), label, Choice::Answer(answer)));
        let skip = item.map(|_| ('s', "skip", Choice::Skip));
        let undo = self.given.last().map(|_| ('u', "undo", Choice::Undo));
        answers.chain(skip).chain(undo).chain([('q', "quit", Choice::Quit)]).collect()
    }

    fn answer(&mut self, item: &Item, answer: Answer) -> Result<()> {
        let consent = Flags::asking().request(false);
        let done = match answer {
            Answer::Edit => ask("The rule's words: ")?
                .map(|words| answer::give(self.context, item, answer, Some(&words), &consent)),
            Answer::Enforce => ask_for_check(&item.rules[0])?
                .map(|request| answer::enforce(self.context, &request, &consent)),
            _ => Some(answer::give(self.context, item, answer, None, &consent)),
        };
        if let Some(Done { text, undo }) = done.transpose()? {
            let command = undo.iter().map(|undo| {
                format!(" {DIM}Undo: u, or later `{}`{DIM:#}", String::from(undo.clone()))
            });
            say(&format!("{}{}\n", line::single(&text), command.collect::<String>()));
            self.given.extend(undo);
        }
        Ok(())
    }

    fn undo(&mut self) -> Result<()> {
        self.given.pop().map_or(Ok(()), |undo| undo.carry_out(self.context))?;
        say("Undone.\n");
        Ok(())
    }
}

/// Asks what the rule `id` is to forbid, and how strictly. `None` if the user leaves off.
fn ask_for_check(id: &str) -> Result<Option<enforce::Request>> {
    type Field = fn(&mut Check) -> &mut Vec<String>;
    let kinds: [(char, &str, (&str, Field)); 3] = [
        (
            'c',
            "forbid a command",
            ("The command, such as git push --force: ", |check| &mut check.forbid_command),
        ),
        ('p', "some paths", ("The files, as in a .gitignore: ", |check| &mut check.forbid_path)),
        ('t', "some text", ("The text, as a regular expression: ", |check| &mut check.forbid_text)),
    ];
    let Some((question, field)) = choose(&kinds)? else { return Ok(None) };
    let Some(pattern) = ask(question)? else { return Ok(None) };
    let mut check = Check::default();
    field(&mut check).push(pattern);
    let modes = [
        ('r', "remind the agent", Mode::Remind),
        ('a', "ask you", Mode::Ask),
        ('d', "deny", Mode::Deny),
    ];
    Ok(choose(&modes)?.map(|mode| enforce::Request {
        rule: Target::named(id),
        check,
        mode: Some(mode),
        off: false,
    }))
}

/// Shows the keys, and waits for one of them. `None` for Escape, Ctrl-C and Ctrl-D.
fn choose<T: Copy>(choices: &[(char, &str, T)]) -> Result<Option<T>> {
    say(&format!(
        "{} ",
        choices.iter().map(|(key, label, _)| format!("{BOLD}[{key}]{BOLD:#} {label}")).join("  ")
    ));
    let chosen = loop {
        match Term::stdout().read_key_raw().map_err(unreadable)? {
            Key::Escape | Key::CtrlC | Key::Char('\u{4}') => break None,
            Key::Char(typed)
                if let Some((.., value)) =
                    choices.iter().find(|(key, ..)| key.eq_ignore_ascii_case(&typed)) =>
            {
                break Some(*value);
            }
            _ => {}
        }
    };
    say("\n");
    Ok(chosen)
}

/// Asks for one line. `None` if it is empty.
fn ask(question: &str) -> Result<Option<String>> {
    say(question);
    let typed = Term::stdout().read_line().map_err(unreadable)?;
    Ok(Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty()))
}

fn say(text: &str) {
    let mut stdout = anstream::stdout();
    // If the terminal has gone, the next read says so.
    let _ = write!(stdout, "{text}").and_then(|()| stdout.flush());
}

fn unreadable(cause: io::Error) -> Error {
    Error::io("read", Path::new("the terminal"))(cause)
}
