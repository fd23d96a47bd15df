//! What one word of a line comes to: without its quotes, and with variables and substitutions put in.

use std::sync::LazyLock;

use brush_parser::ParserOptions;
use brush_parser::word::{
    self, Parameter, ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};
use regex_lite::Regex;

use super::{Shell, UNKNOWN};
use crate::text::Slashed;
use crate::text::pattern::expand_braces;

/// The signs that brush takes for syntax even in a here-document, if that is inside `$(…)`.
const SHIELDED: [char; 7] = ['\'', '"', '(', ')', '`', '\\', '#'];
/// They are moved to Unicode's private area, from here on, until the substitution is parsed by itself.
const SHIELD: u32 = 0xF700;

/// One argument of a command.
#[derive(Debug, Clone, Default)]
pub(super) struct Word {
    pub text: String,
    /// Whether the shell would put files in its place.
    pub is_glob: bool,
}

impl Word {
    pub fn quoted(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_glob: false }
    }

    pub fn unquoted(text: &str) -> Self {
        Self { text: text.to_owned(), is_glob: text.contains(['*', '?', '[']) }
    }
}

/// The words that one is split into, as they are built.
#[derive(Default)]
struct Fields {
    done: Vec<Word>,
    open: Option<Word>,
}

impl Fields {
    fn add(&mut self, part: Word) {
        let open = self.open.get_or_insert_default();
        open.text.push_str(&part.text);
        open.is_glob |= part.is_glob;
    }

    /// Adds the values of a variable. Outside quotes, each is split at spaces too.
    fn add_values(&mut self, values: &[String], is_quoted: bool) {
        let mut parts: Vec<Word> = Vec::new();
        for value in values {
            if is_quoted {
                parts.push(Word::quoted(value));
            } else {
                parts.extend(value.split_whitespace().map(Word::unquoted));
            }
        }
        for (index, part) in parts.into_iter().enumerate() {
            self.done.extend(self.open.take_if(|_| index > 0));
            self.add(part);
        }
    }

    fn finish(mut self) -> Vec<Word> {
        self.done.extend(self.open);
        self.done
    }
}

impl Shell<'_> {
    /// The arguments that `written` comes to. Any substitution in it is run.
    pub(super) fn words(&mut self, written: &str) -> Vec<Word> {
        expand_braces(written).iter().flat_map(|choice| self.expand(choice, false)).collect()
    }

    /// `written` as one text, as in an assignment.
    pub(super) fn unsplit(&mut self, written: &str) -> String {
        self.expand(written, true).into_iter().map(|word| word.text).collect::<Vec<_>>().join(" ")
    }

    /// The text of a here-document in which variables and substitutions count.
    pub(super) fn here_text(&mut self, written: &str) -> String {
        let pieces = written
            .contains(['$', '`'])
            .then(|| word::parse_heredoc(written, &ParserOptions::default()));
        let Some(Ok(pieces)) = pieces else { return unshielded(written) };
        let mut fields = Fields::default();
        self.add_pieces(&pieces, true, &mut fields);
        fields.finish().into_iter().map(|word| word.text).collect()
    }

    fn expand(&mut self, written: &str, is_quoted: bool) -> Vec<Word> {
        if !self.spend(written.len()) {
            return Vec::new();
        }
        if !written.contains(['\'', '"', '\\', '$', '`', '~']) {
            return vec![Word::unquoted(written)];
        }
        let Ok(pieces) = word::parse(written, &ParserOptions::default()) else {
            self.by_words(&unshielded(written));
            return vec![Word::quoted(UNKNOWN)];
        };
        let mut fields = Fields::default();
        self.add_pieces(&pieces, is_quoted, &mut fields);
        fields.finish()
    }

    fn add_pieces(&mut self, pieces: &[WordPieceWithSource], is_quoted: bool, fields: &mut Fields) {
        for WordPieceWithSource { piece, .. } in pieces {
            match piece {
                WordPiece::Text(text) if !is_quoted => fields.add(Word::unquoted(text)),
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => {
                    fields.add(Word::quoted(unshielded(text)))
                }
                WordPiece::AnsiCQuotedText(text) => fields.add(Word::quoted(unescaped(text))),
                WordPiece::EscapeSequence(text) => {
                    fields.add(Word::quoted(text[1..].trim_matches('\n')))
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    inner.is_empty().then(|| fields.add(Word::default()));
                    self.add_pieces(inner, true, fields);
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => {
                    fields.add_values(&self.values("HOME"), true)
                }
                WordPiece::TildeExpansion(_) => fields.add(Word::quoted(UNKNOWN)),
                WordPiece::ArithmeticExpression(sum) => {
                    self.here_text(&sum.value);
                    fields.add(Word::quoted(UNKNOWN));
                }
                WordPiece::ParameterExpansion(parameter) => {
                    fields.add_values(&self.parameter(parameter), is_quoted)
                }
                WordPiece::CommandSubstitution(line)
                | WordPiece::BackquotedCommandSubstitution(line) => {
                    let output = self.output_of(|shell| shell.script(&unshielded(line)));
                    if self.spend(output.len()) {
                        fields.add_values(&[output.trim_end_matches('\n').to_owned()], is_quoted);
                    }
                }
            }
        }
    }

    fn parameter(&mut self, expression: &ParameterExpr) -> Vec<String> {
        let (parameter, default) = match expression {
            ParameterExpr::Parameter { parameter, .. }
            | ParameterExpr::IndicateErrorIfNullOrUnset { parameter, .. } => (parameter, None),
            ParameterExpr::UseDefaultValues { parameter, default_value, .. }
            | ParameterExpr::AssignDefaultValues { parameter, default_value, .. } => {
                (parameter, default_value.as_deref())
            }
            _ => return vec![UNKNOWN.to_owned()],
        };
        let values = match parameter {
            Parameter::Named(name) => self.values(name).into_iter().take(1).collect(),
            Parameter::NamedWithAllIndices { name, .. } => self.values(name),
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
                self.values("@").into_iter().skip(1).collect()
            }
            Parameter::Positional(number) => vec![
                self.values("@").into_iter().nth(*number as usize).unwrap_or(UNKNOWN.to_owned()),
            ],
            _ => vec![UNKNOWN.to_owned()],
        };
        match default {
            Some(default) if values == [UNKNOWN] => {
                vec![self.nested(|shell| shell.unsplit(default))]
            }
            _ => values,
        }
    }

    /// The values of a variable. Of those that the line does not set, only two are known.
    pub(super) fn values(&mut self, name: &str) -> Vec<String> {
        let folder = match name {
            "HOME" => Some(&self.place.home),
            "PWD" => self.scope.cwd.as_ref(),
            _ => None,
        };
        let values = match self.scope.variables.get(name) {
            Some(values) => values.to_vec(),
            None => vec![folder.map_or(UNKNOWN.to_owned(), |folder| folder.slashed())],
        };
        if self.spend(values.iter().map(|value| value.len() + 32).sum()) {
            values
        } else {
            Vec::new()
        }
    }

    pub(super) fn set(&mut self, name: &str, values: impl IntoIterator<Item = String>) {
        self.scope.variables.insert(name.to_owned(), values.into_iter().collect());
    }
}

/// `text` with the escapes of `$'…'` and `printf` that part words put in.
pub(super) fn unescaped(text: &str) -> String {
    text.replace("\\n", "\n").replace("\\0", "\n").replace("\\t", "\t").replace("\\'", "'")
}

/// `line` without syntax in the bodies of here-documents that stand in a substitution. Agents write
/// nearly every commit message so, and an apostrophe or a `1)` in one would end it early.
pub(super) fn shielded(line: &str) -> String {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\$\(.*[^<]<<-?\s*['"\\]?([\w.-]+)"#).expect("a tested pattern")
    });
    let mut rows = line.split_inclusive('\n');
    let mut shielded = String::new();
    while let Some(row) = rows.next() {
        shielded.push_str(row);
        let Some(opening) =
            (row.contains("$(") && row.contains("<<")).then(|| OPENING.captures(row)).flatten()
        else {
            continue;
        };
        // A body that never ends is none, and then no later one is worth looking for.
        let Some(length) = rows.clone().position(|row| row.trim() == &opening[1]) else { break };
        shielded.extend(rows.by_ref().take(length).flat_map(str::chars).map(|c| {
            let place = SHIELDED.iter().position(|sign| *sign == c);
            place.and_then(|place| char::from_u32(SHIELD + place as u32)).unwrap_or(c)
        }));
    }
    shielded.extend(rows);
    shielded
}

/// The opposite of [`shielded`].
pub(super) fn unshielded(text: &str) -> String {
    let sign = |c: char| SHIELDED.get(u32::from(c).checked_sub(SHIELD)? as usize).copied();
    text.chars().map(|c| sign(c).unwrap_or(c)).collect()
}
