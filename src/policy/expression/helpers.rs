//! The functions that an expression may call.
//!
//! Each is listed twice: in [`HELPERS`], which the type checker and the reference read, and in
//! [`register`], which gives rhai its code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use globset::{GlobBuilder, GlobSet};
use rhai::{Array, Dynamic, Engine, EvalAltResult, FLOAT, INT, ImmutableString};

use super::Type;
use crate::text::pattern::command::{self, Command};
use crate::text::pattern::path::{Anchors, Patterns, plain_part};
use crate::text::pattern::text;

/// The folders that relative globs are read from, for the question that is being asked.
pub(super) type SharedAnchors = Rc<RefCell<Option<Anchors>>>;

/// What a helper accepts in one position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Takes {
    #[strum(to_string = "a string")]
    Text,
    #[strum(to_string = "a string or a list of strings")]
    Texts,
    #[strum(to_string = "a string or a list")]
    Sized,
    #[strum(to_string = "a whole number")]
    Whole,
    #[strum(to_string = "a number")]
    Number,
    #[strum(to_string = "a glob")]
    Glob,
    #[strum(to_string = "a regular expression")]
    Regex,
    #[strum(to_string = "a list of commands")]
    Commands,
    #[strum(to_string = "a command pattern")]
    CommandPattern,
}

impl Takes {
    /// Whether an argument of type `given` fits this position.
    pub(super) fn accepts(self, given: &Type) -> bool {
        match (self, given) {
            (_, Type::Unknown) | (Self::Sized, Type::List(_)) | (Self::Whole, Type::Int) => true,
            (Self::Texts, Type::List(item)) => item.is_text(),
            (Self::Number, _) => given.is_number(),
            (Self::Commands, Type::List(item)) => matches!(**item, Type::Record(_)),
            (Self::Whole | Self::Commands, _) => false,
            _ => given.is_text(),
        }
    }

    /// Why `pattern` is none of this kind, if this position takes one.
    pub(super) fn fault(self, pattern: &str) -> Option<String> {
        match self {
            Self::CommandPattern => command::check(pattern).err().map(|flaw| flaw.message),
            _ => self.compile(pattern)?.err(),
        }
    }

    /// Compiles a pattern of this kind; `None` if this position takes no pattern.
    fn compile(self, pattern: &str) -> Option<Result<Matcher, String>> {
        match self {
            Self::Regex => Some(match text::compile(pattern, false) {
                Ok(regex) => Ok(Box::new(move |text: &str| regex.is_match(text))),
                Err(flaw) => Err(flaw.message),
            }),
            Self::Glob => Some(glob(pattern).map_err(|error| error.kind().to_string())),
            _ => None,
        }
    }
}

/// A compiled glob or regular expression.
pub(super) type Matcher = Box<dyn Fn(&str) -> bool>;

fn glob(pattern: &str) -> Result<Matcher, globset::Error> {
    let set = GlobSet::new([GlobBuilder::new(pattern)
        .literal_separator(true)
        .empty_alternates(true)
        .build()?])?;
    Ok(Box::new(move |path| set.is_match(path)))
}

/// The signature and the description of one function.
#[derive(Debug)]
pub struct Helper {
    /// How a call is written.
    pub usage: &'static str,
    /// Its line in the reference.
    pub about: &'static str,
    pub(super) takes: &'static [Takes],
    pub(super) gives: Type,
}

impl Helper {
    pub fn name(&self) -> &'static str {
        self.usage.split('(').next().unwrap_or(self.usage)
    }
}

const fn helper(
    usage: &'static str,
    takes: &'static [Takes],
    gives: Type,
    about: &'static str,
) -> Helper {
    Helper { usage, about, takes, gives }
}

/// Every function that an expression may call, besides the operators and `contains`.
pub static HELPERS: [Helper; 11] = {
    use Takes::{CommandPattern, Commands, Glob, Number, Regex, Sized, Text, Texts, Whole};
    [
        helper(
            "len(x)",
            &[Sized],
            Type::Int,
            "The characters of a string, or the items of a list.",
        ),
        helper("is_empty(x)", &[Sized], Type::Bool, "Whether a string or list is empty."),
        helper(
            "starts_with(text, prefix)",
            &[Text, Text],
            Type::Bool,
            "Whether the text starts so.",
        ),
        helper("ends_with(text, suffix)", &[Text, Text], Type::Bool, "Whether the text ends so."),
        helper("to_lower(text)", &[Text], Type::Text, "The text in lower case."),
        helper(
            "glob(paths, pattern)",
            &[Texts, Glob],
            Type::Bool,
            "Whether a string, or any of a list, matches a glob. `*` stops at `/` and `**` does not. For a tool's paths, a relative glob or one with `~/` is read as in a `.gitignore`, from the repository's root.",
        ),
        helper(
            "under(paths, folder)",
            &[Texts, Text],
            Type::Bool,
            "Whether a path, or any of a list, is the folder or lies in it.",
        ),
        helper(
            "matches(texts, regex)",
            &[Texts, Regex],
            Type::Bool,
            "Whether a regular expression is found in a string, or in any of a list. Its classes and `(?i)` know only ASCII.",
        ),
        helper(
            "runs(commands, pattern)",
            &[Commands, CommandPattern],
            Type::Bool,
            "Whether any of the commands matches a [command pattern](checks.md#patterns), such as `git push -f`.",
        ),
        helper(
            "has_words(command, words)",
            &[Text, Text],
            Type::Bool,
            "Whether one command of a shell line holds all of these words, in any order.",
        ),
        helper(
            "ratio_exceeds(part, whole, bound)",
            &[Whole, Whole, Number],
            Type::Bool,
            "Whether part / whole is above the bound, compared exactly. False when whole is 0.",
        ),
    ]
};

type Outcome<T> = Result<T, Box<EvalAltResult>>;

/// Adds the helpers to `engine`, with the operators that a raw engine lacks.
///
/// They take lists by value: with `&mut`, rhai refuses a method call on a constant.
pub(super) fn register(engine: &mut Engine, anchors: &SharedAnchors) {
    let glob = pattern_matcher(Takes::Glob);
    let [for_glob, for_under] = [Rc::clone(anchors), Rc::clone(anchors)];
    engine
        .register_fn("-", |number: INT| number.saturating_neg())
        .register_fn("-", |number: FLOAT| -number)
        .register_fn("!", |value: bool| !value)
        .register_fn("contains", |list: Array, item: Dynamic| {
            list.iter().any(|held| equal(held, &item))
        })
        .register_fn("contains", |text: &str, part: &str| text.contains(part))
        .register_fn("len", |text: &str| text.chars().count() as INT)
        .register_fn("len", |list: Array| list.len() as INT)
        .register_fn("is_empty", |text: &str| text.is_empty())
        .register_fn("is_empty", |list: Array| list.is_empty())
        .register_fn("starts_with", |text: &str, prefix: &str| text.starts_with(prefix))
        .register_fn("ends_with", |text: &str, suffix: &str| text.ends_with(suffix))
        .register_fn("to_lower", |text: &str| text.to_lowercase())
        .register_fn("glob", move |paths: Dynamic, pattern: &str| -> Outcome<bool> {
            let is_anchored = for_glob
                .borrow()
                .as_ref()
                .is_some_and(|anchors| is_in_repository(&paths, pattern, anchors));
            Ok(is_anchored || glob(paths, pattern)?)
        })
        .register_fn("matches", pattern_matcher(Takes::Regex))
        .register_fn("under", move |paths: Dynamic, folder: &str| {
            let mut folders = for_under
                .borrow()
                .as_ref()
                .map_or_else(Vec::new, |anchors| anchors.places_of(folder));
            folders.push(folder.into());
            texts(paths).iter().any(|path| {
                folders.iter().any(|folder| Path::new(path.as_str()).starts_with(folder))
            })
        })
        .register_fn("runs", |commands: Dynamic, pattern: &str| -> Outcome<bool> {
            Ok(command::matches_any(
                pattern,
                &rhai::serde::from_dynamic::<Vec<Command>>(&commands)?,
            ))
        })
        .register_fn("has_words", has_words)
        .register_fn("ratio_exceeds", |part: INT, whole: INT, bound: Dynamic| {
            number(&bound).is_some_and(|bound| ratio_exceeds(part, whole, bound))
        });
}

/// The code of `glob` or `matches`. It compiles each pattern at most once.
fn pattern_matcher(kind: Takes) -> impl Fn(Dynamic, &str) -> Outcome<bool> {
    let compiled = RefCell::new(HashMap::<String, Matcher>::new());
    move |subjects, pattern| {
        let mut compiled = compiled.borrow_mut();
        let subjects = texts(subjects);
        // Compiling a glob takes a sixth of a hook's time, and most paths are far from matching.
        if kind == Takes::Glob && !subjects.iter().any(|path| path.contains(plain_part(pattern))) {
            return Ok(false);
        }
        if !compiled.contains_key(pattern) {
            let regex = kind.compile(pattern).expect("a kind of pattern")?;
            compiled.insert(pattern.to_owned(), regex);
        }
        Ok(subjects.iter().any(|subject| compiled[pattern](subject)))
    }
}

/// Whether a full path among `paths` matches a `glob` that is not one.
fn is_in_repository(paths: &Dynamic, glob: &str, anchors: &Anchors) -> bool {
    if glob.starts_with('/') || glob.starts_with("**/") {
        return false;
    }
    let patterns = Patterns::new([glob]);
    texts(paths.clone())
        .iter()
        .any(|path| Path::new(path.as_str()).has_root() && patterns.find(path, anchors).is_some())
}

/// A string, or the strings of a list.
fn texts(value: Dynamic) -> Vec<ImmutableString> {
    let items = value.clone().into_array().unwrap_or_else(|_| vec![value]);
    items.into_iter().filter_map(|item| item.into_immutable_string().ok()).collect()
}

fn number(value: &Dynamic) -> Option<FLOAT> {
    value.as_float().or_else(|_| value.as_int().map(|whole| whole as FLOAT)).ok()
}

/// Equality for `in`. The checker has made sure that both are scalars of one kind, or that the item
/// is absent.
fn equal(held: &Dynamic, item: &Dynamic) -> bool {
    match (number(held), number(item)) {
        (Some(held), Some(item)) => held == item,
        _ => !item.is_unit() && held.to_string() == item.to_string(),
    }
}

/// Whether one command of the shell line has every wanted word. `/bin/rm` counts as `rm`.
fn has_words(line: &str, wanted: &str) -> bool {
    line.split([';', '&', '|', '\n', '(', ')', '`']).any(|command| {
        let words = || {
            command
                .split(|c: char| c.is_whitespace() || "<>".contains(c))
                .map(|word| word.trim_matches(['"', '\'']))
        };
        let is_program =
            |word: &str, name| word.starts_with('/') && word.rsplit('/').next() == Some(name);
        wanted
            .split_whitespace()
            .all(|wanted| words().any(|word| word == wanted || is_program(word, wanted)))
    })
}

/// Reads the bound as the decimal that its author wrote, to nine places, so that 1/10 does not
/// exceed 0.1 by a rounding error.
fn ratio_exceeds(part: INT, whole: INT, bound: FLOAT) -> bool {
    const SCALE: i128 = 1_000_000_000;
    let bound = (bound * SCALE as FLOAT).round() as i128;
    let part = i128::from(part) * i128::from(whole.signum());
    let whole = i128::from(whole).abs();
    whole != 0 && part * SCALE > bound.saturating_mul(whole)
}
