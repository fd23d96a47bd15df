//! The vaults that are measured. All but their dates are the same on every run.

use std::fs;
use std::path::{Path, PathBuf};

use o2b::env::time::{Timestamp, When};
use serde_json::json;

use crate::Result;

const RULES: usize = 100;
const WAITING_TOPICS: usize = 10;
const SIGNALS_PER_TOPIC: usize = 3;
const REPORTS_PER_DAY: usize = 20;
const DAYS: u32 = 365;
const NOTES: usize = 6500;
const WORDS: &str = "publish notes website plugin theme graph daily template link folder sync table \
    query review branch release schema cache retry timeout fixture heading import secret lock date";

/// How much a vault holds, in tenths of a heavy user's.
#[derive(Debug, Clone, Copy)]
pub enum Size {
    Empty = 0,
    Small = 1,
    Usual = 10,
    Large = 100,
}

impl Size {
    /// How many it has of what the usual vault has `usual` of.
    fn of(self, usual: usize) -> usize {
        usual * self as usize / Self::Usual as usize
    }
}

/// A multiplicative hash, which scatters numbers well enough to pick by.
fn pick(seed: usize, among: usize) -> usize {
    ((seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33) as usize % among
}

fn sentence(seed: usize, length: usize) -> String {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    (0..length)
        .map(|at| words[pick(pick(seed, 1 << 30) + at * at, words.len())])
        .collect::<Vec<_>>()
        .join(" ")
}

fn write(path: PathBuf, text: String) -> Result<()> {
    fs::create_dir_all(path.parent().ok_or("no folder")?)?;
    Ok(fs::write(path, text)?)
}

/// A heavy user's year, up to today, in the formats that both programs read.
pub fn year_of_use(vault: &Path, size: Size) -> Result<()> {
    let brain = vault.join("Brain");
    let today = When::Day(Timestamp::now().utc_date()).as_if_utc();
    let start = today.minus_days(DAYS);
    for number in 0..size.of(RULES) {
        rule(&brain, number, start)?;
    }
    for number in 0..size.of(WAITING_TOPICS) {
        let principle = sentence(size.of(RULES) + number, 5);
        signals(&brain.join("inbox"), &format!("new-{number}"), &principle, today.minus_days(1))?;
    }
    (0..DAYS).try_for_each(|day| log(&brain, start.plus_days(day), day as usize, size))
}

/// Returns the links to them.
fn signals(folder: &Path, topic: &str, principle: &str, at: Timestamp) -> Result<Vec<String>> {
    let written = (0..SIGNALS_PER_TOPIC).map(|number| {
        let id = format!("sig-{}-{topic}-{number}", at.utc_date());
        let keys = format!(
            "kind: brain-signal\nid: {id}\ncreated_at: \"{at}\"\ntags: [brain, brain/signal, brain/topic/{topic}]\n\
             topic: {topic}\nsignal: positive\nagent: desk\nprinciple: {principle}\nscope: coding"
        );
        write(folder.join(format!("{id}.md")), format!("---\n{keys}\n---\n")).map(|()| format!("[[{id}]]"))
    });
    written.collect()
}

fn rule(brain: &Path, number: usize, at: Timestamp) -> Result<()> {
    let topic = format!("rule-{number}");
    let principle = sentence(number, 5);
    let origins = json!(signals(&brain.join("inbox/processed"), &topic, &principle, at)?);
    let keys = format!(
        "kind: brain-preference\nid: pref-{topic}\ncreated_at: \"{at}\"\n_confirmed_at: \"{at}\"\n\
         unconfirmed_until: \"{}\"\ntags: [brain, brain/preference, brain/topic/{topic}]\ntopic: {topic}\n\
         _status: confirmed\nprinciple: {principle}\n_evidenced_by: {origins}\n_applied_count: 1\n_violated_count: 0\n\
         _last_evidence_at: \"{at}\"\n_confidence: low\n_confidence_value: 0.2\npinned: false\nscope: coding",
        at.plus_days(14)
    );
    write(brain.join(format!("preferences/pref-{topic}.md")), format!("---\n{keys}\n---\n"))
}

fn log(brain: &Path, midnight: Timestamp, day: usize, size: Size) -> Result<()> {
    let date = midnight.utc_date();
    let count = size.of(REPORTS_PER_DAY);
    let mut rows = String::new();
    let mut twin = format!(
        "---\nkind: brain-log\ndate: {date}\ntags: [brain, brain/log]\n---\n\n# Brain log — {date}\n"
    );
    for number in 0..count {
        let at = midnight.plus_seconds((number * 86_400 / count) as i64);
        let seed = day * count + number;
        let preference = format!("[[pref-rule-{}]]", pick(seed, size.of(RULES)));
        let artifact = format!("[[task-{}]]", seed % 499);
        let result = if seed.is_multiple_of(101) { "violated" } else { "applied" };
        let payload = json!({ "preference": preference, "artifact": artifact, "agent": "desk", "result": result });
        rows += &format!("{}\n", json!({ "ts": at, "kind": "apply-evidence", "payload": payload }));
        twin += &format!(
            "\n## {}Z — apply-evidence\n- preference: {preference}\n- artifact: {artifact}\n- agent: desk\n- result: {result}\n",
            at.format("%H:%M:%S")
        );
    }
    write(brain.join(format!("log/{date}.desk.jsonl")), rows)?;
    write(brain.join(format!("log/{date}.desk.md")), twin)
}

/// The notes in `real`, a part of them or several copies; or else as many generated ones.
pub fn notes(vault: &Path, real: Option<&Path>, size: Size) -> Result<()> {
    let Some(real) = real else {
        return (0..size.of(NOTES)).try_for_each(|number| {
            let body: String =
                (0..8).map(|part| format!("\n{}.\n", sentence(number * 8 + part, 30))).collect();
            write(
                vault.join(format!("folder-{}/note-{number}.md", number / 100)),
                format!(
                    "# {}\n{body}\n[[note-{}]] [[stub-{}]]\n",
                    sentence(number, 3),
                    pick(number, number + 1),
                    number % 97
                ),
            )
        });
    };
    let mut notes = files(real)?;
    notes.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    notes.sort();
    notes.truncate(size.of(notes.len()));
    (0..size.of(1).max(1))
        .try_for_each(|number| copy_files(&notes, real, &vault.join(format!("copy-{number}"))))
}

pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        found.extend(if entry.file_type()?.is_dir() {
            files(&entry.path())?
        } else {
            vec![entry.path()]
        });
    }
    Ok(found)
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    copy_files(&files(from)?, from, to)
}

fn copy_files(paths: &[PathBuf], from: &Path, to: &Path) -> Result<()> {
    for path in paths {
        let target = to.join(path.strip_prefix(from)?);
        fs::create_dir_all(target.parent().ok_or("no folder")?)?;
        fs::copy(path, target)?;
    }
    Ok(())
}
