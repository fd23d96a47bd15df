//! Text patterns, which are regular expressions.
//!
//! They run on `regex_lite`, since the full crate can spend seconds on the case folding of a short
//! pattern. That is slow on a long text, so [`find_all`] first looks for the words that a match must hold.

use std::ops::Range;

use regex_lite::{Regex, RegexBuilder};
use regex_syntax::ast::Ast;
use regex_syntax::ast::parse::Parser;

use crate::text::Flaw;

/// The most memory that one compiled pattern may take.
const MAX_BYTES: usize = 1 << 20;

/// Compiles `pattern`, or says where and why it is none. With `by_line`, `^` and `$` are each line's.
pub fn compile(pattern: &str, by_line: bool) -> Result<Regex, Flaw> {
    let built =
        RegexBuilder::new(pattern).multi_line(by_line).crlf(by_line).size_limit(MAX_BYTES).build();
    built.map_err(|error| {
        let place = Parser::new().parse(pattern).err().map(|error| error.span().start.offset);
        Flaw::at(pattern, place.unwrap_or(0), error.to_string())
    })
}

/// Says where and why `pattern` is of no use.
pub fn check(pattern: &str) -> Result<(), Flaw> {
    if compile(pattern, true)?.is_match("") {
        return Err(Flaw::whole("it matches an empty line, and so would stop nearly any edit"));
    }
    Ok(())
}

/// The first `count` matches of `pattern` in `text`. A pattern that [`check`] refuses has none.
pub fn find_all(pattern: &str, text: &str, count: usize) -> Vec<Range<usize>> {
    let regex = may_be_found(pattern, text)
        .then(|| compile(pattern, true).ok())
        .flatten()
        .filter(|regex| !regex.is_match(""));
    regex
        .iter()
        .flat_map(|regex| regex.find_iter(text))
        .take(count)
        .map(|found| found.range())
        .collect()
}

pub fn is_found(pattern: &str, text: &str) -> bool {
    !find_all(pattern, text, 1).is_empty()
}

/// False only if `text` lacks something that each match holds.
pub fn may_be_found(pattern: &str, text: &str) -> bool {
    // A flag such as `(?i)` changes what the literals mean.
    let has_flags = pattern.match_indices("(?").any(|(at, _)| !pattern[at + 2..].starts_with(':'));
    has_flags || Parser::new().parse(pattern).is_ok_and(|ast| may_match(&ast, text))
}

fn may_match(ast: &Ast, text: &str) -> bool {
    match ast {
        Ast::Alternation(choices) => choices.asts.iter().any(|choice| may_match(choice, text)),
        Ast::Group(group) => may_match(&group.ast, text),
        Ast::Concat(parts) => {
            let literal =
                |part: &Ast| if let Ast::Literal(literal) = part { Some(literal.c) } else { None };
            let mut runs = parts.asts.chunk_by(|a, b| literal(a).is_some() && literal(b).is_some());
            runs.all(|run| {
                text.contains(&run.iter().filter_map(literal).collect::<String>())
                    && may_match(&run[0], text)
            })
        }
        _ => true,
    }
}
