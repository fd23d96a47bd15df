//! Reading one instruction file: its file scope, its rules, and the files that it brings in.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;
use serde_json::Value;

use super::items::{self, Item};
use super::policy::{FileFacts, IsRule, Params, Taking, Wording};
use crate::brain::visibility::{LESSONS_MARKERS, lesson_id, lesson_parts};
use crate::brain::{Audience, input};
use crate::env::Context;
use crate::error::Result;
use crate::hosts::blocks::USAGE;
use crate::policy::cues::Cues;
use crate::policy::{Asked, Policy};
use crate::text::{self, Splices, frontmatter, line, markdown, template, terms};

/// One instruction file or memory, as it is on this machine.
#[derive(Debug, Clone, Default)]
pub struct File {
    /// Its path from the root of the repository, or else from `~`.
    pub name: String,
    pub audience: Audience,
    /// The globs of the files that its rules are about. Empty for all.
    pub scope: Vec<String>,
    /// Whether a host reads it only when it sees fit, and for which work that is.
    pub is_on_demand: bool,
    pub occasion: Option<String>,
    /// The branch that it was read on, or for a file of the user's, the device.
    pub seen_on: Option<String>,
    pub instructions: Vec<Instruction>,
    /// The words of the lessons that o2b has put into it.
    pub lessons: Vec<String>,
    /// What its lines name with `@`.
    pub(super) includes: Vec<String>,
}

/// One rule of a file.
#[derive(Debug, Clone)]
pub struct Instruction {
    pub line: usize,
    /// As a rule would have them: on one line, and without secrets.
    pub words: String,
    /// Whether an agent wrote it, and not the user.
    pub is_memory: bool,
}

/// The `import` policy, ready to read files.
pub struct Reader {
    pub policy: Policy,
    pub params: Params,
    cues: Cues,
}

impl Reader {
    pub fn new(policy: Policy) -> Self {
        Self { params: policy.params(), cues: Cues::load(&policy), policy }
    }

    /// Reads `text`, which is the file `name`. Its rules are about `folder` of the repository, unless the file says otherwise.
    pub fn read(&self, name: String, text: &str, folder: &str, is_memory: bool) -> Result<File> {
        let text = text::redact_keeping_lines(&line::visible(text).replace('\u{a0}', " "));
        let front = Front::parse(frontmatter::split(&text).0);
        let says = |lines: &[String]| lines.iter().any(|wanted| front.lines().contains(wanted));
        let mut scope = front.globs(&self.params.scope_keys);
        if says(&self.params.unscoped_by)
            || scope.iter().any(|glob| ["*", "**", "**/*"].contains(&glob.as_str()))
        {
            scope.clear();
        }
        scope.extend((scope.is_empty() && !folder.is_empty()).then(|| format!("{folder}/**")));

        let items = items::cut(&as_markdown(&without_other_text(&text)));
        let facts =
            FileFacts { front: front.lines().collect(), is_scoped: !scope.is_empty(), is_memory };
        let words = items.iter().flat_map(|item| item.text.split(' '));
        let is_on_demand = scope.is_empty() && says(&self.params.on_demand_by);
        let occasion = front.text(&self.params.on_demand_key).filter(|_| is_on_demand);
        Ok(File {
            occasion: occasion.map(|text| line::brief(text, input::Field::SCOPE.max_chars - 1)),
            instructions: self.instructions(&name, &items, &facts)?,
            lessons: lessons(&text),
            includes: words.filter_map(|word| self.included(word)).collect(),
            is_on_demand,
            name,
            scope,
            ..File::default()
        })
    }

    fn included(&self, word: &str) -> Option<String> {
        let path = word
            .trim_start_matches('(')
            .strip_prefix('@')?
            .trim_end_matches(['.', ',', ';', ':', ')']);
        let (_, ending) = path.rsplit_once('.')?;
        self.params.included_endings.contains(&ending.to_lowercase()).then(|| path.to_owned())
    }

    /// Asks about each item twice: by itself, and then among the others of its list.
    fn instructions(
        &self,
        name: &str,
        items: &[Item],
        file: &FileFacts,
    ) -> Result<Vec<Instruction>> {
        let mut all_facts = Vec::new();
        let mut lists: HashMap<usize, (f64, f64)> = HashMap::new();
        let mut position = 0;
        for item in items {
            let mut facts = IsRule::new(item, file.clone(), &self.cues);
            facts.item.position = position;
            position += usize::from(item.kind != items::Kind::Heading);
            if let Some(list) = item.list {
                let alone = self.policy.unrecorded(|| self.policy.decide(name, facts.clone()))?;
                let (rules, bullets) = lists.entry(list).or_default();
                *rules += f64::from(alone.outcome.action == Taking::Rule);
                *bullets += 1.0;
            }
            all_facts.push(facts);
        }

        let mut instructions = Vec::new();
        for (item, mut facts) in items.iter().zip(all_facts) {
            let subject = format!("{name}:{}", item.line);
            facts.item.rules_in_list =
                item.list.map_or(0.0, |list| lists[&list].0 / lists[&list].1);
            if self.policy.decide(&subject, facts.clone())?.outcome.action == Taking::Pass {
                continue;
            }
            let is_memory = file.is_memory || self.params.memory_headings.contains(&item.heading);
            let template = self.policy.decide(&subject, Wording(facts))?.outcome.words;
            // With all that it needs around it, an item may be too long for one rule.
            let words =
                line::shorten(&worded(&template, item), input::Field::PRINCIPLE.max_chars - 1);
            let words = input::principle(&words).ok();
            instructions.extend(words.map(|words| Instruction {
                line: item.line,
                words,
                is_memory,
            }));
        }
        Ok(instructions)
    }
}

/// What `policy explain import.instruction` makes of some Markdown.
pub fn imagine(_: &Context, policy: Policy, text: &str) -> Result<Vec<Asked>> {
    policy.start_recording();
    let reader = Reader::new(policy);
    reader.read("line".to_owned(), text, "", false)?;
    Ok(reader.policy.take_asked())
}

fn worded(template: &str, item: &Item) -> String {
    let is_ornament = |c: char| terms::is_pictograph(c) || " :\u{fe0f}✓✔✗✘".contains(c);
    let bare = |text: &str| {
        text.trim_end_matches(is_ornament)
            .trim_start_matches(|c| c != ':' && is_ornament(c))
            .to_owned()
    };
    let text = bare(&item.text);
    let mut letters = text.chars();
    let lowered: String =
        letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
    let filled = template::fill_text(template, &|name| {
        Some(Value::from(match name {
            "lowered" => lowered.clone(),
            "lead" => bare(&item.lead).trim_end_matches('.').to_owned(),
            "heading" => bare(&item.heading),
            "previous" => bare(&item.previous),
            _ => text.clone(),
        }))
    });
    filled.unwrap_or(text)
}

/// The words of each lesson in the block of `text`, however a formatter has wrapped them.
fn lessons(text: &str) -> Vec<String> {
    let body = LESSONS_MARKERS.find(text).ok().flatten().map_or("", |block| block.body);
    let words = |lesson: String| {
        let words = line::single(&lesson).split_once(" — ")?.1.to_owned();
        Some(words.replace("&lt;", "<").replace("&gt;", ">").replace("\\@", "@"))
    };
    lesson_parts(body)
        .into_iter()
        .filter(|part| lesson_id(part).is_some())
        .filter_map(words)
        .collect()
}

/// `text` with blank lines in place of its frontmatter, its comments and our own blocks.
fn without_other_text(text: &str) -> String {
    let ours = [USAGE, LESSONS_MARKERS].into_iter().filter_map(|markers| {
        let start = text.find(markers.begin)?;
        Some(
            start
                ..text
                    .rfind(markers.end)
                    .filter(|end| *end > start)
                    .map_or(text.len(), |end| end + markers.end.len()),
        )
    });
    let front = 0..frontmatter::split(text).0.len();
    let spans: Vec<Range<usize>> = ours.chain(markdown::comments(text)).chain([front]).collect();
    let mut splices = Splices::default();
    for span in text::joined(spans) {
        let line_ends = "\n".repeat(text[span.clone()].matches('\n').count());
        splices.replace(span, line_ends);
    }
    splices.apply(text)
}

/// `text` with the bullets that people type, and the tags that they use for headings, as Markdown has them.
fn as_markdown(text: &str) -> String {
    let mut splices = Splices::default();
    for row in markdown::prose_lines(text) {
        let typed = row.text.trim();
        let start = row.span.start + row.text.len() - row.text.trim_start().len();
        let tag = typed
            .strip_prefix('<')
            .and_then(|tag| tag.strip_suffix('>'))
            .filter(|tag| !tag.contains(['<', '>', ':']));
        let summary = typed.split_once("<summary>").and_then(|(_, rest)| {
            rest.split('<').find(|part| !part.is_empty() && !part.ends_with('>'))
        });
        let bullet = typed
            .strip_prefix(['•', '·', '–'])
            .or(typed.strip_prefix('-').filter(|rest| rest.starts_with(char::is_uppercase)));
        let written = match (summary, tag, bullet) {
            (Some(title), ..) => format!("###### {}", title.rsplit('>').next().unwrap_or(title)),
            (_, Some(closing), _) if closing.starts_with('/') => "######".to_owned(),
            (_, Some(name), _) => format!("###### {}", name.replace(['_', '-'], " ")),
            (.., Some(rest)) => format!("- {}", rest.trim_start()),
            _ => continue,
        };
        splices.replace(start..start + typed.len(), written);
    }
    splices.apply(text)
}

/// The keys of a frontmatter, at any depth, each with the text of its value. It is read by its lines,
/// since Cursor writes `globs: *.ts,*.tsx`, which is not YAML.
struct Front(Vec<(String, String)>);

impl Front {
    fn parse(head: &str) -> Self {
        let mut entries: Vec<(String, String)> = Vec::new();
        for row in head.lines().map(|row| row.split(" #").next().unwrap_or(row).trim()) {
            let entry = row
                .split_once(':')
                .filter(|(key, _)| key.chars().all(|c| c.is_alphanumeric() || c == '_'));
            match (entry, entries.last_mut()) {
                (Some((key, value)), _) => {
                    entries.push((key.to_lowercase(), value.trim().to_owned()))
                }
                (None, Some((_, value))) if row != "---" && !row.starts_with('#') => {
                    value.push_str(&format!(",{}", row.trim_start_matches("- ")))
                }
                _ => {}
            }
        }
        Self(entries)
    }

    fn text(&self, key: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(key))?;
        Some(value.trim_matches(['"', '\'', ',', '>', '|'])).filter(|value| !value.is_empty())
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let set = self.0.iter().map(|(key, value)| (key, value.trim_matches(['"', '\'', ','])));
        set.filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| format!("{key}: {}", value.to_lowercase()))
    }

    /// The globs under any of `keys`. A comma parts them, unless it stands in braces.
    fn globs(&self, keys: &[String]) -> Vec<String> {
        let lists = self
            .0
            .iter()
            .filter(|(key, _)| keys.iter().any(|wanted| wanted.eq_ignore_ascii_case(key)));
        let globs = lists.flat_map(|(_, list)| {
            let list =
                list.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')).unwrap_or(list);
            let mut depth = 0;
            list.split(move |c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                c == ',' && depth == 0
            })
        });
        let globs =
            globs.map(|glob| glob.trim().trim_matches(['"', '\'']).trim_start_matches("./"));
        globs.filter(|glob| !["", "null"].contains(glob)).map(str::to_owned).unique().collect()
    }
}
