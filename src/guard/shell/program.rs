//! What the `guard` policy says of programs, and reading a command's arguments by that.
//!
//! A [`Program`] is one row. [`Programs`] finds the rows of a command and of its subcommand, and parts
//! its arguments into options and operands.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::word::Word;
use crate::policy::{Policy, Row};
use crate::text::pattern::command::{Command, base_name, is_flag};

/// How a program reads its arguments, and what it does with them. Lists of options are parted by
/// spaces. Several rows may have one name: the options of all count, and the effect of each.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    /// The programs, or subcommands such as `git commit`, that it describes. By default, the row's id.
    pub names: Vec<String>,
    /// The options that take a value. Those of the next five fields do too.
    pub valued: String,
    /// The options that take none. Of a program that only has its options described, one that is in no
    /// list is read both ways. The switches of the row `*` count for every program.
    pub switches: String,
    /// The options whose value is the folder to work in.
    pub folder: String,
    /// The options whose value is a shell line that is run.
    pub line: String,
    /// The options whose value is a file that is written. A name without dashes is one like `of=FILE`.
    pub output: String,
    /// The options whose value is the folder that is copied, moved or unpacked into.
    pub target: String,
    /// The options whose value takes the place of the skipped operands, as `sed -e` does.
    pub script: String,
    /// The options whose value, if any, is the rest of the word, as in `sed -i.bak`.
    pub attached: String,
    /// Whether `-abc` is one option, and no bundle.
    pub long_flags: bool,
    /// Whether the first argument is a bundle even without its dash, as in `tar xzf`.
    pub bare_bundle: bool,
    /// The row has its effects only if the command that it runs is in this folder, here or above.
    pub only_from: String,
    /// How many operands come before the command or the files.
    pub skips: usize,
    /// The row has its effects only with one of these options.
    pub only_with: String,
    /// It has none with one of these.
    pub unless: String,
    pub runs: Option<Runs>,
    pub writes: Option<Writes>,
    pub prints: Option<Prints>,
}

impl Row for Program {
    const TABLE: &'static str = "programs";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Runs {
    /// Its operands, as a command.
    Command,
    /// Its operands together, as a shell line.
    Line,
    /// As `sh` does: the line behind `-c`, a script, or its input.
    Shell,
    /// As `xargs` does: its operands, with its input added.
    Xargs,
    /// As `find` does: `-exec` and `-delete`, on the files that it finds.
    Find,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Writes {
    /// Each operand that is no folder.
    Files,
    /// The first operand.
    First,
    /// Each operand that is no folder, with its input as the text.
    Input,
    /// Each operand, and all that is in it.
    Trees,
    /// As `trees`, but an operand before `--` only if it exists, since it may be a branch.
    Existing,
    /// The last operand, or the others' names in it.
    Copy,
    /// As `copy`, but of `folder/` only what is in it, and nothing at `host:path`.
    Sync,
    /// As `copy`, but nothing of what is in a folder.
    Link,
    /// As `copy`, and the other operands too.
    Move,
    /// Some file in the target folder.
    Unpack,
    /// The files of a patch that is an operand, is in one, or is its input.
    Patch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Prints {
    /// Its operands.
    Words,
    /// Its operands, of which the first is a format.
    Format,
    /// Its input, if it has no operand or writes to them.
    Input,
    /// The files that its operands name, and the names in such a folder.
    Names,
    /// The files at its operands that hold the text which it has skipped, as `grep -l` does.
    Matching,
    /// The files at its operands, which may be globs.
    SomeFiles,
    /// The working folder.
    Folder,
    /// The root of the repository.
    Root,
}

/// All rows, by their names.
#[derive(Debug, Default)]
pub struct Programs {
    rows: Vec<Program>,
    by_name: HashMap<String, Vec<usize>>,
}

/// The arguments of one command, parted.
pub(super) struct Arguments<'a> {
    /// The rows of its innermost subcommand that has any.
    pub rows: Vec<&'a Program>,
    pub command: Command,
    /// The values of the options that change its folder, in order.
    pub folders: Vec<String>,
    words: &'a [Word],
    /// The rows of the program itself and of `*`, whose switches hold behind a subcommand too.
    outer: Vec<&'a Program>,
    options: Vec<Given>,
    /// The places in `words` of the operands behind any subcommand, and that of `--`.
    operands: Vec<usize>,
    dashes: Option<usize>,
}

/// One option, and the place of its word.
struct Given {
    place: usize,
    name: String,
    value: Option<String>,
}

fn lists(list: &str, option: &str) -> bool {
    list.split_whitespace().any(|listed| listed == option)
}

impl Programs {
    pub fn new(policy: &Policy) -> Self {
        let rows = policy.rows::<Program>();
        let mut by_name: HashMap<_, Vec<_>> = HashMap::with_capacity(3 * rows.len());
        let rows = rows.into_iter().enumerate().map(|(index, (id, mut row))| {
            let names =
                if row.names.is_empty() { vec![id] } else { std::mem::take(&mut row.names) };
            names.into_iter().for_each(|name| by_name.entry(name).or_default().push(index));
            row
        });
        Self { rows: rows.collect(), by_name }
    }

    fn named(&self, name: &str) -> Vec<&Program> {
        // `python3.12` is `python3`.
        let unversioned = || name.split_once('.').filter(|(_, minor)| minor.parse::<u8>().is_ok());
        let indices = self.by_name.get(name).or_else(|| self.by_name.get(unversioned()?.0));
        indices.into_iter().flatten().map(|index| &self.rows[*index]).collect()
    }

    pub(super) fn runs_others(&self, program: &str) -> bool {
        self.named(base_name(program))
            .iter()
            .any(|row| row.runs.is_some() && row.only_from.is_empty())
    }

    /// Parts `words`, of which the first is the program.
    pub(super) fn read<'a>(&'a self, words: &'a [Word]) -> Arguments<'a> {
        let mut name = base_name(&words[0].text).to_owned();
        let mut read = Arguments {
            rows: self.named(&name),
            command: Command { program: name.clone(), ..Command::default() },
            folders: Vec::new(),
            words,
            outer: [self.named(&name), self.named("*")].concat(),
            options: Vec::new(),
            operands: Vec::new(),
            dashes: None,
        };
        let mut place = 1;
        while let Some(Word { text, .. }) = words.get(place) {
            if read.dashes.is_none() && text == "--" {
                read.dashes = Some(place);
                read.command.flags.push(text.clone());
            } else if read.dashes.is_none()
                && (is_flag(text) || (place == 1 && read.starts_with_option()))
            {
                place += read.add_options(place);
            } else {
                read.command.words.push(text.clone());
                name = format!("{name:.80} {text:.80}");
                match self.named(&name) {
                    rows if rows.is_empty() => read.operands.push(place),
                    rows => (read.rows, read.operands) = (rows, Vec::new()),
                }
            }
            place += 1;
        }
        read
    }
}

impl<'a> Arguments<'a> {
    /// Whether the first argument is one without a dash, as in `cargo +nightly` and `tar xzf`.
    fn starts_with_option(&self) -> bool {
        let first = &self.words[1].text;
        let is_letters = !first.is_empty() && first.chars().all(|c| c.is_ascii_alphabetic());
        (first.starts_with('+') && self.is_listed("+", |row| &row.attached))
            || (is_letters && self.rows.iter().any(|row| row.bare_bundle))
    }

    /// Whether it is unknown if `option` takes the next word. A row with effects lists all that do.
    fn is_in_doubt(&self, option: &str) -> bool {
        let has_effects =
            |row: &&Program| row.runs.is_some() || row.writes.is_some() || row.prints.is_some();
        let is_switch = option.starts_with("--no-")
            || self.is_listed(option, |row| &row.attached)
            || self.rows.iter().chain(&self.outer).any(|row| lists(&row.switches, option));
        let is_described = !self.rows.is_empty() && self.rows.iter().all(has_effects);
        !(is_switch || is_described || self.takes_value(option))
    }

    fn is_listed(&self, option: &str, field: fn(&Program) -> &String) -> bool {
        self.rows.iter().any(|row| lists(field(row), option))
    }

    fn takes_value(&self, option: &str) -> bool {
        self.rows.iter().any(|row| {
            let fields =
                [&row.valued, &row.folder, &row.line, &row.output, &row.target, &row.script];
            fields.iter().any(|field| lists(field, option))
        })
    }

    /// Adds the options in the word at `place`. Returns 1 if the next word is a value, and else 0.
    fn add_options(&mut self, place: usize) -> usize {
        let text = self.words[place].text.as_str();
        self.command.flags.push(text.to_owned());
        let (name, attached) = self.split_bundle(place, text);
        let next = self.words.get(place + 1).map(|word| word.text.as_str());
        let separate = next.filter(|_| attached.is_none() && self.takes_value(&name));
        let perhaps =
            next.filter(|next| attached.is_none() && !is_flag(next) && self.is_in_doubt(&name));
        self.command.flags.extend(perhaps.map(|value| format!("{name}={value}")));
        self.add_option(place, name, attached.or(separate));
        usize::from(separate.is_some())
    }

    /// Adds all options of `text` but the last. Returns that one, with any value that is attached.
    fn split_bundle(&mut self, place: usize, text: &'a str) -> (String, Option<&'a str>) {
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let bare = name.trim_start_matches('-');
        if self.rows.iter().any(|row| row.long_flags) {
            self.command.flags.push(format!("--{bare}"));
            return (format!("-{bare}"), value);
        }
        let is_unknown_word =
            self.rows.is_empty() && !bare.chars().all(|c| c.is_ascii_alphanumeric());
        if text.starts_with('+') || text.starts_with("--") || is_unknown_word {
            return (name.to_owned(), value);
        }
        let mut rest = text.strip_prefix('-').unwrap_or(text);
        loop {
            let (letter, behind) = rest.split_at(rest.ceil_char_boundary(1));
            let name = format!("-{letter}");
            let is_last = self.takes_value(&name) || self.is_listed(&name, |row| &row.attached);
            if is_last
                || !behind.starts_with(|c: char| c.is_ascii_alphanumeric())
                || text.len() - rest.len() > 32
            {
                return (
                    name,
                    Some(behind.trim_start_matches('=')).filter(|value| !value.is_empty()),
                );
            }
            self.add_option(place, name, None);
            rest = behind;
        }
    }

    fn add_option(&mut self, place: usize, name: String, value: Option<&str>) {
        for flag in
            [Some(name.clone()), value.map(|value| format!("{name}={value}"))].into_iter().flatten()
        {
            if !self.command.flags.iter().rev().take(4).any(|known| *known == flag) {
                self.command.flags.push(flag);
            }
        }
        if self.operands.is_empty() && self.is_listed(&name, |row| &row.folder) {
            self.folders.extend(value.map(str::to_owned));
        }
        self.options.push(Given { place, name, value: value.map(str::to_owned) });
    }

    /// The options of `list` that are given to the program itself, and not to a command that it runs.
    fn given(&self, row: &Program, list: &str) -> impl Iterator<Item = &Given> {
        let own =
            if row.runs.is_some() { self.words.len() - self.rest(row).len() } else { usize::MAX };
        self.options.iter().filter(move |option| option.place < own && lists(list, &option.name))
    }

    pub fn has(&self, row: &Program, list: &str) -> bool {
        self.given(row, list).next().is_some()
    }

    /// The values of the options of `list`, and of operands such as `of=FILE`.
    pub fn values(&self, row: &Program, list: &str) -> Vec<Word> {
        let pairs =
            self.operands.iter().filter_map(|place| self.words[*place].text.split_once('='));
        let of_operands =
            pairs.filter(|(name, _)| !is_flag(name) && lists(list, name)).map(|(_, value)| value);
        self.given(row, list)
            .filter_map(|option| option.value.as_deref())
            .chain(of_operands)
            .map(Word::quoted)
            .collect()
    }

    /// Whether the effects of `row` take place.
    pub fn is_in_effect(&self, row: &Program) -> bool {
        (row.only_with.is_empty() || self.has(row, &row.only_with)) && !self.has(row, &row.unless)
    }

    /// The operands that are not skipped, each with whether it stands behind `--`.
    pub fn operands(&self, row: &Program) -> impl Iterator<Item = (&'a Word, bool)> {
        let skips = if self.has(row, &row.script) { 0 } else { row.skips };
        // BSD's `sed -i ''` has an empty one.
        let places =
            self.operands.iter().filter(|place| !self.words[**place].text.is_empty()).skip(skips);
        places.map(|place| (&self.words[*place], self.dashes.is_some_and(|dashes| *place > dashes)))
    }

    /// The first operand that is skipped, or the value that takes its place.
    pub fn script(&self, row: &Program) -> Option<Word> {
        self.values(row, &row.script)
            .pop()
            .or_else(|| Some(self.words[*self.operands.first()?].clone()))
    }

    /// Every word from the first operand on that is not skipped, as a wrapper passes them on.
    pub fn rest(&self, row: &Program) -> &'a [Word] {
        self.operands.get(row.skips).map_or(&[], |place| &self.words[*place..])
    }
}
