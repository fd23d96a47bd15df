//! What `find` would find, and so run its commands on or delete.
//!
//! Its expression is tried on each file. A test that is not known here, such as `-mtime`, is passed.

use std::path::Path;

use itertools::Itertools;

use super::run::{MAX_ROUNDS, filled};
use super::word::Word;
use super::write::descend;
use super::{Shell, UNKNOWN};
use crate::text::Slashed;
use crate::text::pattern::command::is_flag;
use crate::text::pattern::path::matches_name;
use std::time::Instant;

const MAX_WORDS: usize = 400;
const EXECUTING: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

enum Expression<'w> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    /// With its argument, which may be empty.
    Test(&'w str, &'w str),
    Prune,
    /// A place in [`Search::actions`].
    Act(usize),
}

/// Something that is done to each file that gets there.
struct Action<'w> {
    name: &'w str,
    command: &'w [Word],
    files: Vec<String>,
}

/// One `find`, while its words are read and while it walks.
struct Search<'w> {
    unread: &'w [Word],
    actions: Vec<Action<'w>>,
    least_depth: usize,
    most_depth: usize,
    is_pruned: bool,
    deadline: Instant,
}

impl Shell<'_> {
    /// Runs `find` with these arguments. Returns what it would print.
    pub(super) fn find(&mut self, words: &[Word]) -> String {
        let words = &words[words
            .iter()
            .take_while(|word| ["-H", "-L", "-P", "-E"].contains(&word.text.as_str()))
            .count()..];
        let count = words
            .iter()
            .take_while(|word| !is_flag(&word.text) && !["(", "!"].contains(&word.text.as_str()))
            .count();
        let unread = &words[count..words.len().min(count + MAX_WORDS)];
        let mut search = Search {
            unread,
            actions: Vec::new(),
            least_depth: 0,
            most_depth: usize::MAX,
            is_pruned: false,
            deadline: self.deadline,
        };
        let mut expression = search.any();
        if search.actions.is_empty() {
            expression = Expression::All(vec![expression, search.act("-print", &[])]);
        }

        if self.is_output_used || search.actions.iter().any(|action| action.name != "-print") {
            let starts: Vec<_> = words[..count]
                .iter()
                .flat_map(|word| self.globbed(word))
                .pad_using(1, |_| ".".to_owned())
                .collect();
            for start in starts {
                self.resolve(&start)
                    .iter()
                    .for_each(|folder| search.walk(&start, folder, &expression));
            }
        }
        search.actions.iter().map(|action| self.carry_out(action)).collect()
    }

    fn carry_out(&mut self, Action { name, command, files }: &Action<'_>) -> String {
        match *name {
            "-print" => files.iter().map(|file| format!("{file}\n")).collect(),
            "-delete" => {
                files.iter().for_each(|file| self.write_file(&Word::quoted(file), "", false));
                String::new()
            }
            // The command counts even if nothing is found now.
            _ => {
                let files =
                    files.iter().map(String::as_str).take(MAX_ROUNDS).pad_using(1, |_| UNKNOWN);
                let rounds = files.map(|file| {
                    self.subshell(|shell| {
                        match file.rsplit_once('/').filter(|_| name.ends_with("dir")) {
                            Some((folder, own)) => {
                                shell.scope.cwd = shell.resolve(folder);
                                shell.run(&filled(command, "{}", &format!("./{own}")))
                            }
                            None => shell.run(&filled(command, "{}", file)),
                        }
                    })
                });
                rounds.collect()
            }
        }
    }
}

impl<'w> Search<'w> {
    /// Takes the next word, if `is_wanted`.
    fn take(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<&'w str> {
        let (next, rest) = self.unread.split_first().filter(|(next, _)| is_wanted(&next.text))?;
        self.unread = rest;
        Some(&next.text)
    }

    fn any(&mut self) -> Expression<'w> {
        let mut choices = Vec::new();
        while choices.is_empty() || self.take(|word| word == "-o" || word == "-or").is_some() {
            choices.push(Expression::All(std::iter::from_fn(|| self.primary()).collect()));
        }
        Expression::Any(choices)
    }

    fn primary(&mut self) -> Option<Expression<'w>> {
        Some(match self.take(|word| !["-o", "-or", ")"].contains(&word))? {
            "!" | "-not" => Expression::Not(Box::new(self.primary()?)),
            "(" => {
                let inner = self.any();
                self.take(|word| word == ")");
                inner
            }
            "-prune" => Expression::Prune,
            "-print" | "-print0" => self.act("-print", &[]),
            "-delete" => self.act("-delete", &[]),
            name if EXECUTING.contains(&name) => {
                let length = self
                    .unread
                    .iter()
                    .take_while(|word| word.text != ";" && word.text != "+")
                    .count();
                let (command, rest) = self.unread.split_at(length);
                self.unread = rest.get(1..).unwrap_or_default();
                self.act(name, command)
            }
            name => {
                let is_argument = |word: &str| {
                    let is_test = is_flag(word) && word[1..].starts_with(char::is_alphabetic);
                    !is_test && !["(", ")", "!"].contains(&word)
                };
                let argument = self.take(is_argument).unwrap_or_default();
                match (name, argument.parse()) {
                    ("-mindepth", Ok(depth)) => self.least_depth = depth,
                    ("-maxdepth", Ok(depth)) => self.most_depth = depth,
                    _ => {}
                }
                Expression::Test(name, argument)
            }
        })
    }

    fn act(&mut self, name: &'w str, command: &'w [Word]) -> Expression<'w> {
        self.actions.push(Action { name, command, files: Vec::new() });
        Expression::Act(self.actions.len() - 1)
    }

    /// Tries `expression` on `folder`, which is written `start`, and on what is under it.
    fn walk(&mut self, start: &str, folder: &Path, expression: &Expression<'_>) {
        let deadline = self.deadline;
        let mut visit = |name: &str, path: &Path, is_folder: bool, depth: usize| {
            self.is_pruned = false;
            if depth >= self.least_depth {
                self.holds(expression, &File { name, path, is_folder });
            }
            !self.is_pruned && depth < self.most_depth
        };
        if folder.exists() && visit(start, folder, folder.is_dir(), 0) {
            descend(folder, deadline, |entry| {
                let name = format!("{}/{}", start.trim_end_matches('/'), entry.path.slashed());
                visit(&name, &folder.join(&entry.path), entry.is_folder, entry.depth)
            });
        }
    }

    fn holds(&mut self, expression: &Expression<'_>, file: &File<'_>) -> bool {
        match expression {
            Expression::All(parts) => parts.iter().all(|part| self.holds(part, file)),
            Expression::Any(parts) => parts.iter().any(|part| self.holds(part, file)),
            Expression::Not(inner) => match **inner {
                Expression::Test(name, argument) => {
                    file.passes(name, argument).is_none_or(|passes| !passes)
                }
                _ => !self.holds(inner, file),
            },
            Expression::Test(name, argument) => file.passes(name, argument).unwrap_or(true),
            Expression::Prune => {
                self.is_pruned = true;
                true
            }
            Expression::Act(place) => {
                self.actions[*place].files.push(file.name.to_owned());
                true
            }
        }
    }
}

/// One file that `find` comes to.
struct File<'f> {
    /// As `find` would print it.
    name: &'f str,
    path: &'f Path,
    is_folder: bool,
}

impl File<'_> {
    /// `None` if the test is not known.
    fn passes(&self, test: &str, argument: &str) -> Option<bool> {
        let own_name = self.name.trim_end_matches('/').rsplit('/').next().unwrap_or(self.name);
        Some(match test {
            "-name" => matches_name(argument, own_name),
            "-iname" => matches_name(&argument.to_lowercase(), &own_name.to_lowercase()),
            "-path" | "-wholename" => matches_name(argument, self.name),
            "-ipath" => matches_name(&argument.to_lowercase(), &self.name.to_lowercase()),
            "-type" if argument == "l" => self.path.is_symlink(),
            "-type" => argument.contains(if self.is_folder { 'd' } else { 'f' }),
            "-empty" if self.is_folder => crate::env::files::children(self.path).next().is_none(),
            "-empty" => self.path.metadata().is_ok_and(|file| file.len() == 0),
            _ => return None,
        })
    }
}
