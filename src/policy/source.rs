//! The named texts that a policy is made of, and places in them.
//!
//! A [`Source`] is one file's text with its [`Layer`] and [`Role`]. A [`Place`] is a path of keys
//! into it, and becomes a span or a line only when somebody has to be shown one.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::spec::{BuiltIn, Parsed, ParsedRow};
use crate::text::{self, Flaw, Format, Outline, Position, markdown};

/// The largest policy or settings file that we read.
pub const MAX_FILE_BYTES: usize = 256 * 1024;

/// Who supplied a file. Later layers win.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Layer {
    BuiltIn,
    Vault,
    /// A key of the machine's flat config.
    Config,
    Machine,
    Environment,
    /// The nth path named on the command line.
    Given(usize),
}

/// What kind of file a source is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A settings file, some of whose keys set params. Within a layer it comes first.
    Settings,
    Policy,
}

/// One file of a policy. A file that cannot be read is a source too, whose content is a flaw.
#[derive(Debug, Clone)]
pub struct Source {
    pub name: String,
    pub layer: Layer,
    pub role: Role,
    pub format: Format,
    pub text: Cow<'static, str>,
    /// False if its bytes could not be read as text, so that `text` is only their start.
    pub is_text: bool,
    /// Parsed on demand: most hooks need only to know that the text has not changed.
    content: OnceLock<Result<Value, Flaw>>,
    /// Set for a built-in file that has been parsed ahead of time. Its `content` then lacks the rows
    /// and the policy rules.
    parsed: Option<&'static Parsed>,
    /// Only diagnostics need spans, so they are found on demand.
    outline: OnceLock<Outline>,
}

impl Hash for Source {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.name, self.layer, &self.text, self.is_text).hash(hasher);
    }
}

impl Source {
    /// Decodes `bytes`. If they are too many or not text, [`Self::content`] says so.
    pub fn new(name: String, layer: Layer, role: Role, format: Format, bytes: &[u8]) -> Arc<Self> {
        let decoded = if bytes.len() > MAX_FILE_BYTES {
            Err(Flaw::whole(format!("the file is larger than {} KiB", MAX_FILE_BYTES / 1024)))
        } else {
            text::decode(bytes)
        };
        let is_text = decoded.is_ok();
        let (text, content) = match decoded {
            Ok(text) => (text, OnceLock::new()),
            Err(flaw) => {
                let shown = &bytes[..bytes.len().min(flaw.offset + 1)];
                (String::from_utf8_lossy(shown).into_owned(), Err(flaw).into())
            }
        };
        Arc::new(Self {
            name,
            layer,
            role,
            format,
            text: text.into(),
            is_text,
            content,
            parsed: None,
            outline: OnceLock::new(),
        })
    }

    /// A file of `policies/`. Unless its tests are wanted, it is taken as `build.rs` has parsed it.
    pub(super) fn built_in(file: &'static BuiltIn, with_tests: bool) -> Arc<Self> {
        let parsed = file.parsed.as_ref().filter(|_| !with_tests);
        let content = parsed.map_or_else(OnceLock::new, |parsed| Ok(embedded(parsed.json)).into());
        Arc::new(Self {
            name: format!("built-in/{}", file.name),
            layer: Layer::BuiltIn,
            role: Role::Policy,
            format: Format::from_path(file.name.as_ref()).unwrap_or(Format::Toml),
            text: file.text.into(),
            is_text: true,
            content,
            parsed,
            outline: OnceLock::new(),
        })
    }

    /// Stands for a file that should be there and is not. `why` becomes its flaw.
    pub fn absent(name: String, layer: Layer, role: Role, format: Format, why: &str) -> Arc<Self> {
        let content = Err(Flaw::whole(why)).into();
        Arc::new(Self {
            name,
            layer,
            role,
            format,
            text: "".into(),
            is_text: false,
            content,
            parsed: None,
            outline: OnceLock::new(),
        })
    }

    /// The parsed file, or why it cannot be read.
    pub fn content(&self) -> Result<&Value, &Flaw> {
        let parse = || {
            refuse_tagged_condition(self.format, &self.text)?;
            self.format.parse(&self.text).map(normalised)
        };
        self.content.get_or_init(parse).as_ref()
    }

    /// The rows that `content` lacks.
    pub(super) fn parsed_rows(&self) -> &'static [ParsedRow] {
        self.parsed.map_or(&[], |parsed| parsed.rows)
    }

    /// What the file has under `rules.<decision>`.
    pub(super) fn rules(&self, decision: &str) -> Option<Cow<'_, Value>> {
        match self.parsed {
            Some(parsed) => {
                let own = parsed.rules.iter().find(|rules| rules.decision == decision)?;
                Some(Cow::Owned(embedded(own.json)))
            }
            None => self.content().ok()?["rules"].get(decision).map(Cow::Borrowed),
        }
    }

    /// What a run needs of [`Self::content`].
    pub fn content_without_tests(&self) -> Option<Value> {
        let mut content = self.content().ok()?.clone();
        content.as_object_mut().and_then(|keys| keys.shift_remove("tests"));
        Some(content)
    }

    /// A copy that needs no parsing, and has no tests. `content` must be what
    /// [`Self::content_without_tests`] once gave for this very text.
    pub fn recalled(&self, content: Value) -> Arc<Self> {
        Arc::new(Self { content: Ok(content).into(), ..self.clone() })
    }

    /// The policy that the file says it belongs to, even if the rest of it does not parse.
    pub fn declared_policy(&self) -> Option<&str> {
        match self.content() {
            Ok(content) => content.get("policy")?.as_str(),
            Err(_) => self.text.lines().find_map(|line| {
                let value = line.strip_prefix("policy")?.trim_start().strip_prefix(['=', ':'])?;
                Some(value.split('#').next()?.trim().trim_matches(['"', '\'']))
            }),
        }
    }

    /// The same file, as if it stood in another layer.
    pub fn in_layer(&self, layer: Layer) -> Arc<Self> {
        Arc::new(Self { layer, ..self.clone() })
    }

    /// The place of the whole file.
    pub fn root(self: &Arc<Self>) -> Place {
        Place { source: Arc::clone(self), last: None }
    }
}

/// A value in a source, by the keys and indices that lead to it.
#[derive(Debug, Clone)]
pub struct Place {
    pub source: Arc<Source>,
    last: Option<Arc<Step>>,
}

/// One key or index. Places share the steps that they have in common, since a load makes hundreds.
#[derive(Debug)]
struct Step {
    key: String,
    before: Option<Arc<Step>>,
}

impl Place {
    /// The place one key or index further in.
    pub fn join(&self, key: impl ToString) -> Self {
        let step = Step { key: key.to_string(), before: self.last.clone() };
        Self { source: Arc::clone(&self.source), last: Some(Arc::new(step)) }
    }

    /// The keys and indices, from the top of the file.
    pub fn path(&self) -> Vec<String> {
        let steps = std::iter::successors(self.last.as_deref(), |step| step.before.as_deref());
        let mut path: Vec<_> = steps.map(|step| step.key.clone()).collect();
        path.reverse();
        path
    }

    /// Whether any of `paths` leads to this place, or further in.
    pub(super) fn holds_any(&self, paths: &[Vec<String>]) -> bool {
        let own = self.path();
        paths.iter().any(|path| path.starts_with(&own))
    }

    fn outline(&self) -> &Outline {
        let source = &self.source;
        let root = source.outline.get_or_init(|| source.format.outline(&source.text));
        root.nearest(&self.path())
    }

    /// The span of the value, or just the first line of a list or table.
    pub fn value_span(&self) -> Range<usize> {
        let Outline { span, children, .. } = self.outline();
        let first_line = self.source.text[span.clone()].lines().next().unwrap_or("");
        if children.is_empty() && !span.is_empty() {
            span.clone()
        } else if first_line.is_empty() {
            self.key_span()
        } else {
            span.start..span.start + first_line.len()
        }
    }

    /// The span of the key. A list item has none, and gets an empty span at its start.
    pub fn key_span(&self) -> Range<usize> {
        let outline = self.outline();
        outline.key.clone().unwrap_or(outline.span.start..outline.span.start)
    }

    /// Where `inner`, a span of the string `value` held here, is written in the file.
    ///
    /// Quotes, escapes and folded lines make the two differ, but in both formats the characters
    /// that are not white space appear in the same order.
    pub fn span_within(&self, value: &str, inner: Range<usize>) -> Range<usize> {
        let span = self.value_span();
        let written = &self.source.text[span.clone()];
        let opening = match written.chars().next() {
            Some('|' | '>') => written.find('\n').unwrap_or(0),
            Some('"' | '\'') if written.starts_with("'''") || written.starts_with("\"\"\"") => 3,
            Some('"' | '\'') => 1,
            _ => 0,
        };
        let mut rest = written_chars(&written[opening..], written.starts_with('"'));
        let mut found: Option<Range<usize>> = None;
        for (offset, wanted) in value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
            let Some((at, _)) = rest.find(|(_, c)| c.is_none_or(|c| c == wanted)) else {
                break;
            };
            let start = span.start + opening + at.start;
            let end = span.start + opening + at.end;
            if offset >= inner.end && found.is_some() {
                break;
            }
            let first = found.filter(|_| offset > inner.start).map_or(start, |found| found.start);
            found = Some(first..end);
        }
        found.unwrap_or(span)
    }

    pub fn line(&self) -> usize {
        Position::at(&self.source.text, self.value_span().start).line
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.source.name, self.line())
    }
}

/// A part of a [`Parsed`] file.
fn embedded(json: &str) -> Value {
    normalised(serde_json::from_str(json).expect("build.rs writes JSON"))
}

/// Turns `3.0` into `3`. JSON Schema takes both for a whole number, and the Rust types do not.
fn normalised(mut value: Value) -> Value {
    fn normalise(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(normalise),
            Value::Object(entries) => entries.values_mut().for_each(normalise),
            _ => {
                let float = value.as_f64().filter(|_| value.is_f64());
                if let Some(whole) =
                    float.filter(|float| float.fract() == 0.0 && float.abs() < 1e15)
                {
                    *value = (whole as i64).into();
                }
            }
        }
    }
    normalise(&mut value);
    value
}

/// YAML reads a leading `!` as a tag, and says nothing that would lead an author to the cause.
fn refuse_tagged_condition(format: Format, text: &str) -> Result<(), Flaw> {
    const START: &str = "when: !";
    let mut lines = markdown::lines(text)
        .filter(|line| format == Format::Yaml && !line.text.trim_start().starts_with('#'));
    lines.find_map(|line| Some(line.span.start + line.text.find(START)? + START.len() - 1)).map_or(
        Ok(()),
        |offset| {
            Err(Flaw::at(
                text,
                offset,
                "in YAML, an expression that starts with `!` must be in quotes",
            ))
        },
    )
}

/// The characters of a written string that are not white space, with their spans. An escape is
/// one character, and `None` since it may stand for any.
fn written_chars(
    written: &str,
    has_escapes: bool,
) -> impl Iterator<Item = (Range<usize>, Option<char>)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        loop {
            let start = offset;
            let mut chars = written.get(offset..)?.chars();
            let first = chars.next()?;
            let escaped = chars.next().filter(|_| has_escapes && first == '\\');
            offset += match escaped {
                Some('x') => 4,
                Some('u') => 6,
                Some('U') => 10,
                other => first.len_utf8() + other.map_or(0, char::len_utf8),
            };
            if !escaped.map_or(first.is_whitespace(), |c| c.is_whitespace() || "ntr".contains(c)) {
                return Some((
                    start..offset.min(written.len()),
                    escaped.is_none().then_some(first),
                ));
            }
        }
    })
}
