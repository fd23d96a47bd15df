//! Going through the syntax tree of a line. Each method returns what its part would print.

use std::mem;
use std::rc::Rc;

use brush_parser::ast::{
    self, Assignment, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item,
    CompoundCommand as Compound, CompoundList, ExtendedTestExpr as Test,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect, Pipeline,
    SimpleCommand,
};
use brush_parser::{ParserOptions, parse_tokens, uncached_tokenize_str};

use super::word::{self, Word};
use super::{STEP, Shell, UNKNOWN};

/// The builtins whose arguments are assignments.
const DECLARATIONS: [&str; 5] = ["export", "local", "declare", "readonly", "typeset"];

/// The files that one command's output goes to.
#[derive(Default)]
struct Outputs {
    /// For stdout, and whether it replaces the file.
    main: Option<(Word, bool)>,
    others: Vec<Word>,
}

impl Shell<'_> {
    /// Runs `text` as a shell would.
    pub(super) fn script(&mut self, text: &str) -> String {
        let options = ParserOptions::default();
        let parse = || {
            let tokens = uncached_tokenize_str(&word::shielded(text), &options.tokenizer_options());
            parse_tokens(&tokens.ok()?, &options).ok()
        };
        let program = self.may_parse.then(parse).flatten();
        self.nested(|shell| match program {
            Some(program) => {
                program.complete_commands.iter().map(|list| shell.list(list)).collect()
            }
            None => {
                shell.by_words(text);
                UNKNOWN.to_owned()
            }
        })
    }

    fn list(&mut self, list: &CompoundList) -> String {
        let pipelines = list.0.iter().flat_map(|item| item.0.iter());
        pipelines.map(|(_, pipeline)| self.pipeline(pipeline)).collect()
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> String {
        if let [only] = &pipeline.seq[..] {
            return self.command(only);
        }
        let input = self.input.clone();
        let is_used = self.is_output_used;
        let last_user = pipeline.seq.iter().rposition(|stage| self.may_act_on_input(stage));
        for (index, stage) in pipeline.seq.iter().enumerate() {
            self.is_output_used = is_used || last_user.is_some_and(|last| index < last);
            self.input = self.subshell(|shell| shell.command(stage));
        }
        self.is_output_used = is_used;
        mem::replace(&mut self.input, input)
    }

    fn may_act_on_input(&self, stage: &ast::Command) -> bool {
        let ast::Command::Simple(SimpleCommand { word_or_name: Some(name), .. }) = stage else {
            return true;
        };
        self.programs.runs_others(&name.value)
    }

    fn command(&mut self, command: &ast::Command) -> String {
        if !self.spend(STEP) {
            return String::new();
        }
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirects) => self
                .redirected(redirects.iter().flat_map(|list| &list.0), |shell| {
                    shell.compound(compound)
                }),
            ast::Command::Function(function) => {
                self.scope
                    .functions
                    .insert(function.fname.value.clone(), Rc::new(function.body.0.clone()));
                String::new()
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirected(redirects.iter().flat_map(|list| &list.0), |shell| {
                    shell.test(&test.expr);
                    String::new()
                })
            }
        }
    }

    pub(super) fn compound(&mut self, compound: &Compound) -> String {
        match compound {
            Compound::BraceGroup(group) => self.list(&group.list),
            Compound::Subshell(group) => self.subshell(|shell| shell.list(&group.list)),
            Compound::Coprocess(process) => self.subshell(|shell| shell.command(&process.body)),
            Compound::Arithmetic(sum) => self.here_text(&sum.expr.value),
            Compound::ArithmeticForClause(clause) => self.list(&clause.body.list),
            Compound::ForClause(clause) => self.for_each(clause),
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                self.repeat(&clause.0, &clause.1.list)
            }
            Compound::CaseClause(clause) => {
                self.words(&clause.value.value);
                self.branches(clause.cases.iter().map(|case| [None, case.cmd.as_ref()]))
            }
            Compound::IfClause(clause) => {
                let others = clause
                    .elses
                    .iter()
                    .flatten()
                    .map(|other| [other.condition.as_ref(), Some(&other.body)]);
                self.branches(
                    [[Some(&clause.condition), Some(&clause.then)]].into_iter().chain(others),
                )
            }
        }
    }

    /// Runs each branch, with its condition, from the folder in which the first starts.
    fn branches<'l>(
        &mut self,
        branches: impl Iterator<Item = [Option<&'l CompoundList>; 2]>,
    ) -> String {
        let cwd = self.scope.cwd.clone();
        let mut output = String::new();
        for lists in branches {
            self.scope.cwd.clone_from(&cwd);
            output.extend(lists.into_iter().flatten().map(|list| self.list(list)));
        }
        output
    }

    /// The body runs at least once, since a list that is empty now need not be so then.
    fn for_each(&mut self, clause: &ast::ForClauseCommand) -> String {
        let words: Vec<_> = match &clause.values {
            Some(values) => values.iter().flat_map(|value| self.words(&value.value)).collect(),
            None => self.words("\"$@\""),
        };
        let mut values: Vec<_> = words.iter().flat_map(|word| self.globbed(word)).collect();
        values.extend(values.is_empty().then(|| UNKNOWN.to_owned()));
        let rounds = values.into_iter().map(|value| {
            self.set(&clause.variable_name, [value]);
            self.list(&clause.body.list)
        });
        rounds.collect()
    }

    /// Runs a loop once, and again for as long as it reads on in its input.
    fn repeat(&mut self, condition: &CompoundList, body: &CompoundList) -> String {
        let mut output = String::new();
        loop {
            let unread = self.input.len();
            self.list(condition);
            output.push_str(&self.list(body));
            if self.input.len() >= unread || self.input.trim().is_empty() {
                return output;
            }
        }
    }

    fn test(&mut self, test: &Test) {
        match test {
            Test::And(left, right) | Test::Or(left, right) => {
                [left, right].into_iter().for_each(|side| self.test(side))
            }
            Test::Not(inner) | Test::Parenthesized(inner) => self.test(inner),
            Test::UnaryTest(_, word) => drop(self.words(&word.value)),
            Test::BinaryTest(_, left, right) => {
                drop([left, right].map(|word| self.words(&word.value)))
            }
        }
    }

    fn simple(&mut self, command: &SimpleCommand) -> String {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let mut words =
            command.word_or_name.as_ref().map_or_else(Vec::new, |name| self.words(&name.value));
        let declares = words.first().is_some_and(|name| DECLARATIONS.contains(&name.text.as_str()));
        for item in suffix.clone() {
            match item {
                Item::AssignmentWord(assignment, _) if declares => self.assign(assignment),
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    words.extend(self.words(&word.value))
                }
                Item::ProcessSubstitution(_, inner) => {
                    self.subshell(|shell| shell.list(&inner.list));
                    words.push(Word::quoted(UNKNOWN));
                }
                Item::IoRedirect(_) => {}
            }
        }
        let redirects = prefix.clone().chain(suffix).filter_map(|item| match item {
            Item::IoRedirect(redirect) => Some(redirect),
            _ => None,
        });
        self.redirected(redirects, |shell| {
            // In front of a command, an assignment holds for that command alone.
            let variables = (!words.is_empty() && command.prefix.is_some())
                .then(|| shell.scope.variables.clone());
            for item in prefix {
                if let Item::AssignmentWord(assignment, _) = item {
                    shell.assign(assignment);
                }
            }
            let output = shell.run(&words);
            if let Some(variables) = variables.filter(|_| words[0].text != "read") {
                shell.scope.variables = variables;
            }
            output
        })
    }

    fn assign(&mut self, assignment: &Assignment) {
        let values = match &assignment.value {
            AssignmentValue::Scalar(value) => vec![self.unsplit(&value.value)],
            AssignmentValue::Array(items) => {
                let words: Vec<_> =
                    items.iter().flat_map(|(_, item)| self.words(&item.value)).collect();
                words.iter().flat_map(|word| self.globbed(word)).collect()
            }
        };
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let kept = if assignment.append { self.values(name) } else { Vec::new() };
        match assignment.value {
            AssignmentValue::Scalar(_) => self.set(name, [[kept, values].concat().concat()]),
            AssignmentValue::Array(_) => self.set(name, [kept, values].concat()),
        }
    }

    /// Runs `inside` with these redirections.
    fn redirected<'r>(
        &mut self,
        redirects: impl Iterator<Item = &'r IoRedirect>,
        inside: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let mut outputs = Outputs::default();
        let input = redirects.filter_map(|redirect| self.redirect(redirect, &mut outputs)).last();
        let outer_input = input.map(|input| mem::replace(&mut self.input, input));
        let cwd = self.scope.cwd.clone();
        let output = inside(self);
        if let Some(input) = outer_input {
            self.input = input;
        }

        // The files were opened before any `cd` inside.
        let cwd = mem::replace(&mut self.scope.cwd, cwd);
        outputs.others.iter().for_each(|file| self.write_file(file, "", false));
        outputs.main.iter().for_each(|(file, is_whole)| self.write_file(file, &output, *is_whole));
        self.scope.cwd = cwd;
        if outputs.main.is_some() { String::new() } else { output }
    }

    /// Adds the file that `redirect` writes to `outputs`, or returns the input that it gives.
    fn redirect(&mut self, redirect: &IoRedirect, outputs: &mut Outputs) -> Option<String> {
        let (is_stdout, is_whole, file) = match redirect {
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return Some(self.here_text(&here.doc.value));
            }
            IoRedirect::HereDocument(_, here) => return Some(word::unshielded(&here.doc.value)),
            IoRedirect::HereString(_, word) => return Some(self.unsplit(&word.value)),
            IoRedirect::File(_, _, Target::Fd(_)) => return None,
            IoRedirect::File(_, kind, Target::ProcessSubstitution(_, inner)) => {
                let output = self.output_of(|shell| shell.list(&inner.list));
                return matches!(kind, Kind::Read).then_some(output);
            }
            IoRedirect::File(
                _,
                Kind::Read | Kind::DuplicateInput,
                Target::Filename(file) | Target::Duplicate(file),
            ) => {
                let file = self.words(&file.value).pop()?;
                return Some(self.patch_in(&file));
            }
            IoRedirect::File(
                descriptor,
                kind,
                Target::Filename(file) | Target::Duplicate(file),
            ) => {
                let is_descriptor = matches!(kind, Kind::DuplicateOutput)
                    && file.value.chars().all(|c| c.is_ascii_digit() || c == '-');
                (
                    descriptor.is_none_or(|number| number == 1),
                    !matches!(kind, Kind::Append),
                    Some(file).filter(|_| !is_descriptor)?,
                )
            }
            IoRedirect::OutputAndError(file, appends) => (true, !appends, file),
        };
        let file = self.words(&file.value).pop()?;
        if is_stdout {
            outputs
                .others
                .extend(outputs.main.replace((file, is_whole)).map(|(earlier, _)| earlier));
        } else {
            outputs.others.push(file);
        }
        None
    }

    /// What `inside` prints in a subshell, for a substitution.
    pub(super) fn output_of(&mut self, inside: impl FnOnce(&mut Self) -> String) -> String {
        let is_used = mem::replace(&mut self.is_output_used, true);
        let output = self.subshell(inside);
        self.is_output_used = is_used;
        output
    }
}
