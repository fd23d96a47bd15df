//! What a shell line would do, worked out without running it.
//!
//! [`read`] has brush parse the line, and a `Shell` then goes through it as bash would, but down every
//! branch. It keeps track of the folder, the variables and what each command prints, and notes each
//! command and each write in the [`Effects`].
//!
//! | File | Knows |
//! |---|---|
//! | `syntax` | Lists, pipelines, loops and redirections |
//! | `word` | Quotes, variables and substitutions |
//! | [`program`] | Which arguments are options, by the rows of the `guard` policy |
//! | `run` | Builtins, and what a row says that a program runs and prints |
//! | `write` | What a row says that it writes; globs and folders |
//! | `find` | The expressions of `find` |

mod find;
pub mod program;
mod run;
mod syntax;
mod word;
mod write;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use brush_parser::ast::CompoundCommand;
use itertools::Itertools;

use crate::text::pattern::command::Command;
use program::Programs;
use word::Word;

/// Stands for whatever only running the line would tell, such as the output of `date`.
const UNKNOWN: &str = "…";
/// The parser backtracks, so some lines would take it hours.
const PATIENCE: Duration = Duration::from_secs(1);
/// The parser recurses too. It gets this much stack for each bracket or keyword that may nest.
const STACK_PER_OPENING: usize = 64 * 1024;
const MAX_OPENINGS: usize = 4096;
const MAX_PLAIN_BYTES: usize = 500;
const LEAST_STACK: usize = 4 * 1024 * 1024;
/// How many bytes of words and paths one line may come to, loops included.
const BUDGET: usize = 16 * 1024 * 1024;
/// What a command costs of that, beside its words.
const STEP: usize = 256;
/// How deep shells, wrappers and functions may call one another.
const MAX_DEPTH: usize = 24;

/// What a line would do.
#[derive(Debug, Default)]
pub struct Effects {
    /// Each with the folder that it works in, if that is known.
    pub commands: Vec<(Command, Option<PathBuf>)>,
    pub writes: Vec<Write>,
    /// Each argument as if it were a path. Most are none.
    pub mentions: Vec<PathBuf>,
}

/// One file or folder that would be written, moved or deleted.
#[derive(Debug, Default)]
pub struct Write {
    pub path: PathBuf,
    /// What is in it, if it is a folder.
    pub inside: Vec<PathBuf>,
    /// What would be put into it, as far as the call tells.
    pub text: String,
    /// Whether that text is all of the file, and so may repeat what is there.
    pub is_whole: bool,
}

/// Where a line is run.
#[derive(Debug, Clone)]
pub struct Place {
    pub cwd: PathBuf,
    pub root: PathBuf,
    pub home: PathBuf,
}

/// One pass over a line.
struct Shell<'a> {
    programs: &'a Programs,
    place: &'a Place,
    scope: Scope,
    /// What is left to read on stdin.
    input: String,
    /// Whether some command acts on the present one's output, so that it is worth working out.
    is_output_used: bool,
    /// False once only a line's words are looked at.
    may_parse: bool,
    effects: Effects,
    budget: usize,
    /// When to stop looking through folders and files.
    deadline: Instant,
    depth: usize,
}

/// What a subshell cannot change.
#[derive(Clone, Default)]
struct Scope {
    /// `None` after a `cd` to an unknown place.
    cwd: Option<PathBuf>,
    earlier_folders: Vec<Option<PathBuf>>,
    /// An array has several values, and `@` has the positional parameters.
    variables: HashMap<String, Rc<[String]>>,
    functions: HashMap<String, Rc<CompoundCommand>>,
}

/// What `line` would do. A line that does not parse, or not in time, is taken by its words.
pub fn read(line: &str, programs: &Arc<Programs>, place: &Place) -> Effects {
    let mut effects = parsed_in_time(line, programs, place).unwrap_or_else(|| {
        let mut shell = Shell::new(programs, place);
        shell.by_words(line);
        shell.effects
    });
    effects.commands = effects.commands.into_iter().unique().collect();
    effects
}

fn parsed_in_time(line: &str, programs: &Arc<Programs>, place: &Place) -> Option<Effects> {
    let count = |wanted: &[&str]| {
        line.split([' ', '\t', '\n', ';']).filter(|word| wanted.contains(word)).count()
    };
    let nestings = line.matches(['(', '{', '[']).count()
        + count(&["if", "while", "until", "for", "case", "coproc", "!"]);
    // Most lines nest nothing, and take less time than a thread does to start.
    if nestings == 0 && line.len() <= MAX_PLAIN_BYTES && !line.contains(['$', '`', '\\', '<']) {
        return Some(parsed(line, programs, place));
    }
    let openings = nestings + count(&["&&", "||"]);
    if openings > MAX_OPENINGS {
        return None;
    }
    let (sender, answer) = mpsc::channel();
    let owned = (line.to_owned(), Arc::clone(programs), place.clone());
    let parser = thread::Builder::new().stack_size(LEAST_STACK + openings * STACK_PER_OPENING);
    parser.spawn(move || sender.send(parsed(&owned.0, &owned.1, &owned.2))).ok()?;
    answer.recv_timeout(PATIENCE).ok()
}

fn parsed(line: &str, programs: &Programs, place: &Place) -> Effects {
    let mut shell = Shell::new(programs, place);
    shell.script(line);
    if shell.budget == 0 {
        shell.by_words(line);
    }
    shell.effects
}

impl<'a> Shell<'a> {
    fn new(programs: &'a Programs, place: &'a Place) -> Self {
        Self {
            programs,
            place,
            scope: Scope { cwd: Some(place.cwd.clone()), ..Scope::default() },
            input: UNKNOWN.to_owned(),
            is_output_used: false,
            may_parse: true,
            effects: Effects::default(),
            budget: BUDGET,
            deadline: Instant::now() + PATIENCE / 2,
            depth: 0,
        }
    }

    /// Takes `bytes` from the budget. Returns whether there is any left.
    fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.saturating_sub(bytes);
        self.budget > 0
    }

    /// Runs `inside` without letting it change our folder or variables.
    fn subshell<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.scope.clone();
        self.spend(STEP + 32 * scope.variables.len());
        let output = inside(self);
        self.scope = scope;
        output
    }

    /// Runs `inside` one level down, unless that is too deep.
    fn nested(&mut self, inside: impl FnOnce(&mut Self) -> String) -> String {
        if self.depth == MAX_DEPTH {
            self.budget = 0;
            return UNKNOWN.to_owned();
        }
        self.depth += 1;
        let output = inside(self);
        self.depth -= 1;
        output
    }

    /// Reads each stretch between separators as a command. It is not known where the quotes end, so
    /// they count once as nothing and once as separators.
    fn by_words(&mut self, line: &str) {
        const KEYWORDS: [&str; 9] =
            ["if", "then", "elif", "else", "while", "until", "do", "!", "{"];
        const SEPARATORS: [char; 7] = [';', '&', '|', '\n', '(', ')', '`'];
        let could_parse = std::mem::replace(&mut self.may_parse, false);
        if self.depth == 0 {
            self.budget = BUDGET;
        }
        let line = line.replace("\\\n", " ").replace('>', " > ");
        for quote in ["", "\n"] {
            let unquoted = line.replace(['"', '\''], quote);
            self.subshell(|shell| {
                for stretch in unquoted.split(SEPARATORS).unique() {
                    // One endless command must not use up what the next one needs.
                    if shell.depth == 0 {
                        shell.budget = shell.budget.max(4 * (STEP + stretch.len()));
                    }
                    let mut parts = stretch.split('>');
                    let words = parts.next().unwrap_or_default().split_whitespace();
                    let words =
                        words.skip_while(|word| KEYWORDS.contains(word) || word.contains('='));
                    shell.run(&words.map(Word::unquoted).collect_vec());
                    for target in parts.filter_map(|part| part.split_whitespace().next()) {
                        shell.write_file(&Word::unquoted(target), "", false);
                    }
                }
            });
        }
        self.may_parse = could_parse;
    }
}
