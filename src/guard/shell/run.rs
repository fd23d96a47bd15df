//! Running one simple command: a function, a builtin, or a program by its rows.

use std::mem;
use std::path::Path;

use itertools::Itertools;

use super::program::{Arguments, Prints, Program, Runs};
use super::word::{Word, unescaped};
use super::write::MAX_READ_BYTES;
use super::{STEP, Shell, UNKNOWN};
use crate::env::files;
use crate::text::Slashed;
use crate::text::pattern::path::matches_name;

/// For how many lines of its input, or files that it finds, a command is run one at a time.
pub(super) const MAX_ROUNDS: usize = 1000;

impl Shell<'_> {
    /// Notes the command `words` and all that it does. Returns what it would print.
    pub(super) fn run(&mut self, words: &[Word]) -> String {
        let cost = STEP + words.iter().map(|word| word.text.len()).sum::<usize>();
        let Some(name) = words.first().filter(|_| self.spend(cost)) else { return String::new() };
        // A function that calls its own name means the program, or would never end.
        if let Some(body) = self.scope.functions.remove(&name.text) {
            let output = self.with_parameters(words, |shell| shell.compound(&body));
            self.scope.functions.insert(name.text.clone(), body);
            return output;
        }
        let arguments = self.programs.read(words);
        if self.builtin(&arguments.command.program, &arguments.command.words) {
            self.effects.commands.push((arguments.command, None));
            return String::new();
        }

        let cwd = self.scope.cwd.clone();
        arguments.folders.iter().for_each(|folder| self.scope.cwd = self.resolve(folder));
        self.effects.commands.push((arguments.command.clone(), self.scope.cwd.clone()));
        let mentioned: Vec<_> =
            arguments.command.words.iter().filter_map(|word| self.resolve(word)).collect();
        self.effects.mentions.extend(mentioned);
        let mut output = None;
        for row in arguments.rows.iter().filter(|row| arguments.is_in_effect(row)) {
            for line in arguments.values(row, &row.line) {
                self.subshell(|shell| shell.script(&line.text));
            }
            self.write_by(row, &arguments);
            let ran = row
                .runs
                .map(|how| self.nested(|shell| shell.run_others(how, row, &arguments, words)));
            output = ran.or(row.prints.map(|what| self.print(what, row, &arguments))).or(output);
        }
        if !arguments.folders.is_empty() {
            self.scope.cwd = cwd;
        }
        output.filter(|output| self.spend(output.len())).unwrap_or_else(|| format!("{UNKNOWN}\n"))
    }

    /// Runs `name`, if it changes the shell itself. Returns whether it does.
    fn builtin(&mut self, name: &str, words: &[String]) -> bool {
        match (name, words.first().map(String::as_str)) {
            ("popd", _) | ("cd", Some("-")) => {
                self.scope.cwd = self.scope.earlier_folders.pop().flatten();
            }
            ("cd" | "pushd", folder) => {
                let folder =
                    folder.map_or(Some(self.place.home.clone()), |folder| self.resolve(folder));
                let known = folder
                    .filter(|folder| !folder.as_os_str().is_empty())
                    .map(|folder| files::lexical(&folder));
                let earlier = mem::replace(&mut self.scope.cwd, known);
                self.scope.earlier_folders.push(earlier);
            }
            ("read", Some(_)) => {
                let (row, rest) = self.input.split_once('\n').unwrap_or((&self.input, ""));
                let mut parts = row
                    .trim()
                    .splitn(words.len(), ' ')
                    .map(str::to_owned)
                    .collect_vec()
                    .into_iter();
                self.input = rest.to_owned();
                self.spend(self.input.len() / 16);
                for name in words {
                    self.set(
                        name,
                        [parts
                            .next()
                            .filter(|part| !part.is_empty())
                            .unwrap_or(UNKNOWN.to_owned())],
                    );
                }
            }
            _ => return false,
        }
        true
    }

    /// Runs `inside` with `words` as `$0`, `$1` and so on.
    fn with_parameters(
        &mut self,
        words: &[Word],
        inside: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let outer = self.values("@");
        let values: Vec<_> = words.iter().flat_map(|word| self.globbed(word)).collect();
        self.set("@", values);
        let output = self.nested(inside);
        self.set("@", outer);
        output
    }

    fn run_others(
        &mut self,
        how: Runs,
        row: &Program,
        arguments: &Arguments<'_>,
        words: &[Word],
    ) -> String {
        let rest = arguments.rest(row);
        match (how, rest) {
            _ if !row.only_from.is_empty() && !self.has_program(&row.only_from, rest) => {
                format!("{UNKNOWN}\n")
            }
            (Runs::Find, _) => self.find(&words[1..]),
            (Runs::Xargs, _) => self.xargs(
                rest,
                arguments.values(row, "-I -i -J --replace").pop(),
                arguments.has(row, "-i --replace"),
            ),
            (Runs::Line, _) => self.script(&rest.iter().map(|word| &word.text).join(" ")),
            (Runs::Command, _) => {
                let settings = rest
                    .iter()
                    .take_while(|word| word.text.contains('=') || word.text == "-")
                    .count();
                self.run(&rest[settings..])
            }
            (Runs::Shell, [line, parameters @ ..]) if arguments.has(row, "-c") => {
                self.subshell(|shell| {
                    shell.with_parameters(parameters, |shell| shell.script(&line.text))
                })
            }
            (Runs::Shell, [script, ..]) if script.text != "-" && !arguments.has(row, "-s") => {
                self.run(rest)
            }
            (Runs::Shell, _) => {
                let line = mem::replace(&mut self.input, UNKNOWN.to_owned());
                self.subshell(|shell| shell.script(&line))
            }
        }
    }

    /// Whether the program of `command` is in a `folder` of the working folder, or of one above.
    fn has_program(&self, folder: &str, command: &[Word]) -> bool {
        let mut above = self.scope.cwd.iter().flat_map(|cwd| cwd.ancestors());
        command.first().is_some_and(|program| {
            above.any(|parent| parent.join(folder).join(&program.text).is_file())
        })
    }

    /// Runs `command` with the input added to it, or once for each line in place of `mark`.
    fn xargs(&mut self, command: &[Word], mark: Option<Word>, has_default_mark: bool) -> String {
        let input = mem::replace(&mut self.input, UNKNOWN.to_owned());
        let Some(mark) = mark.map(|mark| mark.text).or(has_default_mark.then(|| "{}".to_owned()))
        else {
            let added = input.split_whitespace().map(Word::quoted).filter(|_| !command.is_empty());
            return self.run(&command.iter().cloned().chain(added).collect_vec());
        };
        let rows = input.lines().take(MAX_ROUNDS).pad_using(1, |_| UNKNOWN);
        rows.map(|row| self.run(&filled(command, &mark, row))).collect()
    }

    fn print(&mut self, what: Prints, row: &Program, arguments: &Arguments<'_>) -> String {
        let operands = arguments.operands(row).map(|(word, _)| word);
        let names: Vec<_> = operands.flat_map(|word| self.globbed(word)).collect();
        let printed = match (what, &names[..]) {
            (Prints::Words, _) if arguments.has(row, "-e") => unescaped(&names.join(" ")),
            (Prints::Words, _) => names.join(" "),
            (Prints::Format, [format, values @ ..]) => {
                let format = unescaped(format);
                let mut rounds = values
                    .chunks(format.matches("%s").count().max(1))
                    .pad_using(1, |_| &[])
                    .take(MAX_ROUNDS)
                    .map(|values| {
                        values
                            .iter()
                            .fold(format.clone(), |text, value| text.replacen("%s", value, 1))
                    });
                return rounds.join("");
            }
            (Prints::Input, _) if names.is_empty() || names == ["-"] || row.writes.is_some() => {
                return self.input.clone();
            }
            (Prints::Input, [file]) => self.patch_in(&Word::quoted(file)),
            (Prints::Names, _) if self.is_output_used => names
                .iter()
                .map(String::as_str)
                .pad_using(1, |_| ".")
                .flat_map(|name| self.listing(name))
                .join("\n"),
            (Prints::Matching | Prints::SomeFiles, _) if self.is_output_used => {
                let wanted = arguments.script(row).filter(|_| what == Prints::Matching);
                // Any further option may leave files out, and none of those may be blamed.
                let is_narrowed = arguments.has(row, &row.valued);
                let holds = |path: &Path| {
                    !is_narrowed
                        && wanted.as_ref().is_none_or(|word| {
                            files::read_lossy(path, MAX_READ_BYTES).contains(&word.text)
                        })
                };
                let places = names.iter().map(String::as_str).pad_using(1, |_| ".");
                places
                    .flat_map(|name| {
                        if name.contains('*') {
                            self.files_at(".", |inner, path| {
                                matches_name(name, inner) && holds(path)
                            })
                        } else {
                            self.files_at(name, |_, path| holds(path))
                        }
                    })
                    .join("\n")
            }
            (Prints::Folder, _) => self.values("PWD").concat(),
            (Prints::Root, _) => self.place.root.slashed(),
            _ => UNKNOWN.to_owned(),
        };
        format!("{printed}\n")
    }

    /// What `ls name` prints.
    fn listing(&self, name: &str) -> Vec<String> {
        let Some(folder) = self.resolve(name).filter(|path| path.is_dir()) else {
            return vec![name.to_owned()];
        };
        let names = files::children(&folder)
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        names.filter(|name| !name.starts_with('.')).collect()
    }
}

/// `command` with `value` in place of each `mark`.
pub(super) fn filled(command: &[Word], mark: &str, value: &str) -> Vec<Word> {
    command.iter().map(|word| Word { text: word.text.replace(mark, value), ..*word }).collect()
}
