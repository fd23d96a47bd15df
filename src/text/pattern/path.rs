//! Path patterns, in the syntax of gitignore, with `{a,b}` and `~/` besides.
//!
//! A pattern is read from the root of a repository. So [`Patterns`] match a full path by way of some
//! [`Anchors`].

use std::path::{Path, PathBuf};

use gix_glob::pattern::Case;
use gix_glob::{Pattern, wildmatch};

use super::expand_braces;
use crate::text::{Flaw, Slashed};

/// More would make a hook wait for the parser, which backtracks over nested ones.
const MAX_BRACES: usize = 4;

/// The folders that patterns are read from.
#[derive(Debug, Clone, Default)]
pub struct Anchors {
    pub roots: Vec<PathBuf>,
    /// For a pattern that starts with `~/`.
    pub home: PathBuf,
}

impl Anchors {
    /// The full paths that `folder` may mean.
    pub fn places_of(&self, folder: &str) -> Vec<PathBuf> {
        match folder.strip_prefix("~/") {
            Some(inside) => vec![self.home.join(inside)],
            None => self.roots.iter().map(|root| root.join(folder)).collect(),
        }
    }
}

/// A list of patterns, of which the last that matches decides, as in a `.gitignore`.
#[derive(Debug)]
pub struct Patterns<'p>(Vec<Parsed<'p>>);

#[derive(Debug)]
struct Parsed<'p> {
    written: &'p str,
    pattern: Pattern,
    is_in_home: bool,
    /// Text that each matching path holds.
    plain_part: String,
}

/// Says where and why `pattern` could never match.
pub fn check(pattern: &str) -> Result<(), Flaw> {
    let unclosed = |opening: char, closing: char| {
        let offset = pattern.rfind(opening)?;
        (!pattern[..offset].ends_with('\\') && !pattern[offset..].contains(closing))
            .then_some(offset)
    };
    let above = pattern.match_indices("../").map(|(offset, _)| offset).next();
    let separator = pattern.match_indices('\\').map(|(offset, _)| offset).find(|offset| {
        pattern[offset + 1..].chars().next().is_none_or(char::is_alphanumeric)
            && !pattern[..*offset].ends_with('\\')
    });
    let flaws = [
        (unclosed('[', ']').or(unclosed('{', '}')), "this bracket is never closed"),
        (above, "a path is read from the repository's root, and cannot leave it"),
        (separator, "write `/` between folders"),
        (pattern.starts_with('#').then_some(0), "this starts a comment; write `\\#` for a name"),
        (
            pattern.match_indices('{').map(|(offset, _)| offset).nth(MAX_BRACES),
            "there are too many braces",
        ),
        (
            pattern.trim_matches(['!', '/', '.', ' ']).is_empty().then_some(0),
            "it names no file; write `*` for all",
        ),
    ];
    let first =
        flaws.into_iter().find_map(|(offset, message)| Some(Flaw::at(pattern, offset?, message)));
    first.map_or(Ok(()), Err)
}

/// Whether a shell's glob matches `text`, in which a `/` is nothing special.
pub fn matches_name(glob: &str, text: &str) -> bool {
    wildmatch(glob.into(), text.into(), wildmatch::Mode::empty())
}

/// Literal text that every path must hold which `glob` matches: `.env` for `**/.env*`.
pub fn plain_part(glob: &str) -> &str {
    let before_choices = glob.split(['{', '[', '\\']).next().unwrap_or_default();
    before_choices.split(['*', '?', '/']).max_by_key(|part| part.len()).unwrap_or_default()
}

impl<'p> Patterns<'p> {
    /// Leaves out any pattern that [`check`] refuses.
    pub fn new(patterns: impl IntoIterator<Item = &'p str>) -> Self {
        let sound = patterns.into_iter().filter(|written| check(written).is_ok());
        let parsed = sound.flat_map(|written| {
            expand_braces(written).into_iter().filter_map(move |text| {
                let (sign, rest) = text.split_at(usize::from(text.starts_with('!')));
                // `./a` and `~/a` are each `/a`, from their own anchor.
                let anchored = rest.strip_prefix(['.', '~']).filter(|rest| rest.starts_with('/'));
                let glob = anchored.unwrap_or(rest);
                Some(Parsed {
                    written,
                    pattern: Pattern::from_bytes(format!("{sign}{glob}").as_bytes())?,
                    is_in_home: rest.starts_with("~/"),
                    plain_part: plain_part(glob).to_owned(),
                })
            })
        });
        Self(parsed.collect())
    }

    /// The pattern that matches the file at `path`, or a folder that it is in. A relative path is from the root.
    pub fn find(&self, path: &str, anchors: &Anchors) -> Option<&'p str> {
        let mut likely = self.0.iter().rev().filter(|parsed| path.contains(&parsed.plain_part));
        let last = likely.find(|parsed| parsed.matches(Path::new(path), anchors))?;
        (!last.pattern.is_negative()).then_some(last.written)
    }
}

impl Parsed<'_> {
    fn matches(&self, path: &Path, anchors: &Anchors) -> bool {
        let folders =
            if self.is_in_home { std::slice::from_ref(&anchors.home) } else { &anchors.roots };
        let inside = folders
            .iter()
            .filter_map(|folder| path.strip_prefix(folder).ok())
            .chain((!self.is_in_home).then_some(path));

        let full = path.strip_prefix("/").ok().filter(|_| self.is_full_path(anchors));
        inside.chain(full).filter(|inside| !inside.has_root()).any(|inside| {
            let levels = inside.ancestors().take_while(|level| !level.as_os_str().is_empty());
            levels.enumerate().any(|(height, level)| self.matches_level(level, height > 0))
        })
    }

    /// Whether it may be meant from the top of the disk too, as `/etc/hosts` may and `/tmp/` may not.
    fn is_full_path(&self, anchors: &Anchors) -> bool {
        let mut folders = anchors.roots.iter().chain([&anchors.home]);
        let names = self.written.strip_prefix('/').unwrap_or_default().split('/');
        names.take_while(|name| !name.is_empty() && !name.contains('*')).count() > 1
            || folders.any(|folder| {
                folder.parent().is_some() && Path::new(self.written).starts_with(folder)
            })
    }

    fn matches_level(&self, level: &Path, is_folder: bool) -> bool {
        let level = level.slashed();
        let name_start = level.rfind('/').map(|slash| slash + 1);
        let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        self.pattern.matches_repo_relative_path(
            level.as_str().into(),
            name_start,
            Some(is_folder),
            Case::Sensitive,
            mode,
        )
    }
}
