//! Spotting the sentences of a prompt that may state a rule.
//!
//! A [`Spotter`] leaves out what the user pasted, cuts the rest into sentences, and puts each that has
//! a cue to the `spot` decision. The prompt hook and the imports of past sessions share it.

use std::cell::OnceCell;

use itertools::Itertools;

use super::policy::{Params, PromptFacts, SPEC, SentenceFacts, Spot, SpotAction};
use crate::brain::Brain;
use crate::brain::input::Field;
use crate::brain::turn::{self, Turn};
use crate::env::Context;
use crate::error::Result;
use crate::policy::cues::Cues;
use crate::policy::{Asked, Policy};
use crate::text::{line, markdown, sentences};

const SHORT_WORDS: usize = 4;

/// The `capture` policy, ready to read prompts.
pub struct Spotter {
    policy: Policy,
    pub params: Params,
    /// Most hooks need only the params.
    cues: OnceCell<Cues>,
}

impl Spotter {
    /// It goes on past a broken override.
    pub fn load(context: &Context) -> Self {
        Self::new(context.machine_policy(&SPEC).skipping_failures())
    }

    pub fn new(policy: Policy) -> Self {
        Self { params: policy.params(), cues: OnceCell::new(), policy }
    }

    /// The sentences of `typed` that may state a rule, as one line without secrets.
    pub fn spot(&self, typed: &str) -> Result<Option<String>> {
        // Redacting takes longer than all the rest, and few prompts need it. It must see the whole
        // prompt, since a private region may open in one sentence and close in another.
        let mut nominated = self.nominated(typed)?;
        if nominated.is_empty() {
            return Ok(None);
        }
        let cleaned = turn::cleaned(typed);
        if cleaned != typed {
            nominated = self.nominated(&cleaned)?;
        }
        let nominated = nominated.join(" ");
        Ok((!nominated.is_empty()).then(|| line::brief(&nominated, Field::PRINCIPLE.max_chars - 1)))
    }

    fn nominated(&self, typed: &str) -> Result<Vec<String>> {
        let prose = own_prose(typed, self.params.prompt_bytes);
        let sentences =
            prose.lines().flat_map(sentences::split).map(|(_, sentence)| sentence).collect_vec();
        let facts = sentences
            .iter()
            .map(|text| {
                SentenceFacts::new(text, self.cues.get_or_init(|| Cues::load(&self.policy)))
            })
            .collect_vec();
        let cues = facts.iter().flat_map(|sentence| &sentence.cues).unique().cloned().collect();
        let prompt = PromptFacts { sentences: facts.len(), cues };

        let mut kept = vec![false; facts.len()];
        for (index, sentence) in
            facts.into_iter().enumerate().filter(|(_, sentence)| !sentence.cues.is_empty())
        {
            let is_short = sentence.words <= SHORT_WORDS;
            let subject = format!("sentence {}", index + 1);
            let decided =
                self.policy.decide(&subject, Spot { sentence, prompt: prompt.clone() })?;
            if decided.outcome.action == SpotAction::Nominate {
                // A few words, such as "Never do that.", are not understood without their neighbours.
                let reach = usize::from(is_short);
                kept[index.saturating_sub(reach)..(index + reach + 1).min(sentences.len())]
                    .fill(true);
            }
        }
        Ok(sentences
            .into_iter()
            .zip(kept)
            .filter(|(_, is_kept)| *is_kept)
            .map(|(text, _)| text.to_owned())
            .collect())
    }
}

/// What `policy explain capture.spot` makes of a sentence.
pub fn imagine(_: &Context, policy: Policy, text: &str) -> Result<Vec<Asked>> {
    let sentence = SentenceFacts::new(text, &Cues::load(&policy));
    let prompt = PromptFacts { sentences: 1, cues: sentence.cues.clone() };
    policy.start_recording();
    policy.decide(text, Spot { sentence, prompt })?;
    Ok(policy.take_asked())
}

/// Puts the user's turns of the imported sessions to `policy`, for `policy diff`.
pub fn survey(brain: &Brain<'_>, policy: Policy) -> Result<Vec<Asked>> {
    let spotter = Spotter::new(policy);
    let mut asked = Vec::new();
    for (_, record) in
        brain.continuity::<Turn>()?.iter().filter(|(_, record)| record.payload.role == turn::USER)
    {
        spotter.policy.start_recording();
        spotter.nominated(&turn::cleaned(&record.payload.text))?;
        asked.extend(spotter.policy.take_asked().into_iter().map(|question| {
            let subject =
                line::brief(question.facts["sentence"]["text"].as_str().unwrap_or_default(), 80);
            Asked { subject, ..question }
        }));
    }
    Ok(asked)
}

/// The lines that the user wrote themselves. Of more than `most_bytes`, only both ends are kept.
fn own_prose(typed: &str, most_bytes: usize) -> String {
    let prose =
        markdown::prose_lines(typed).map(|row| row.text).filter(|row| !is_pasted(row)).join("\n");
    if prose.len() <= most_bytes {
        return prose;
    }
    let head = &prose[..prose.floor_char_boundary(most_bytes / 2)];
    let tail = &prose[prose.ceil_char_boundary(prose.len() - most_bytes / 2)..];
    let ends = ['\n', '.', '。'];
    format!(
        "{}\n{}",
        head.trim_end_matches(|c| !ends.contains(&c)),
        tail.split_once(ends).unwrap_or_default().1
    )
}

/// Whether a line looks like a quotation, code, a diff or a program's output.
fn is_pasted(row: &str) -> bool {
    let first_word = row.split_whitespace().next().unwrap_or_default();
    let is_list_item = ["-", "*"].contains(&first_word);
    let is_time = first_word.contains(':') && first_word.starts_with(|c: char| c.is_ascii_digit());
    let is_diagnostic = row.split_whitespace().take(2).any(|word| {
        ["rror:", "arning:", "ERR!", "ERROR", "WARN", "INFO"]
            .iter()
            .any(|level| word.ends_with(level))
    });
    row.trim().is_empty()
        || ((row.starts_with('\t') || row.starts_with("  ")) && !is_list_item)
        || first_word.starts_with(['>', '[', '{', '}', '<', '$', '#', '+', '|', '@'])
        || first_word.starts_with("//")
        || row.trim_end().ends_with([';', '{'])
        || is_time
        || is_diagnostic
}
