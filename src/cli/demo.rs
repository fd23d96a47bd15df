//! `o2b demo`: the real operations, in a folder and on a calendar of their own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::reply::{BOLD, DIM, Reply};
use crate::authoring::explain::{self, About};
use crate::brain::{dream, evidence, feedback, init, overrule, session};
use crate::change::{consent, create_folder};
use crate::context::{Actor, Context, Dirs};
use crate::error::{Error, Result};
use crate::lessons::lanes::{self, Operation};
use crate::text::line::shell_word;
use crate::time::Timestamp;
use crate::vault::log::Verdict;
use crate::vault::signal::Sign;

const CORRECTIONS: [&str; 3] =
    ["Don't mock the database", "No mocks, use Postgres", "Again: real database only"];

const SCOPE: &str = "tests";
/// Enough for high confidence.
const APPLICATIONS: usize = 16;
const INSTRUCTIONS: &str = "AGENTS.md";

#[derive(Debug, Serialize)]
struct Demo {
    folder: PathBuf,
    vault: PathBuf,
    steps: Vec<Step>,
    #[serde(skip)]
    start: Timestamp,
}

#[derive(Debug, Serialize)]
struct Step {
    day: u32,
    event: String,
    /// The policy rule that decided, as `policy.decision/rule`.
    rule: Option<String>,
    result: String,
}

pub fn run() -> Result<Reply> {
    let folder = tempfile::Builder::new()
        .prefix("o2b-demo-")
        .tempdir()
        .map_err(Error::io("create a folder in", &std::env::temp_dir()))?
        .keep();
    let mut demo = Demo {
        vault: folder.join("vault"),
        folder,
        steps: Vec::new(),
        start: Timestamp::now().minus_days(6),
    };
    init::init(&demo.context(1, Actor::Operator, "")?, &init::Request::default())?;
    for (day, words) in (1..).zip(CORRECTIONS) {
        demo.correct(day, words)?;
    }
    let learned = demo.dream(3)?;
    demo.start_session(4, "ferry")?;
    demo.start_session(4, "blog")?;
    for id in learned {
        demo.apply(4, &id)?;
        demo.dream(5)?;
        demo.approve(6, id)?;
    }
    Ok(Reply::new(&demo, demo.narrate()))
}

impl Demo {
    fn context(&self, day: u32, actor: Actor, project: &str) -> Result<Context> {
        let cwd = self.folder.join(project);
        create_folder(&cwd)?;
        let env = BTreeMap::from([(
            "OPEN_SECOND_BRAIN_LESSONS_PROMOTION_SCOPES".to_owned(),
            SCOPE.to_owned(),
        )]);
        let mut context = Context::new(actor, Dirs::within(&self.folder), cwd, env)?;
        (context.vault_flag, context.fixed_now) =
            (Some(self.vault.clone()), Some(self.start.plus_days(day)));
        Ok(context)
    }

    fn correct(&mut self, day: u32, words: &str) -> Result<()> {
        let request = feedback::Request {
            topic: "no-mocks".to_owned(),
            signal: Sign::Negative,
            principle: "Use a real database in tests".to_owned(),
            scope: Some(SCOPE.to_owned()),
            raw: Some(words.to_owned()),
            ..feedback::Request::default()
        };
        let forecast =
            feedback::feedback(&self.context(day, Actor::Agent, "ferry")?, &request)?.forecast;
        self.steps.push(Step {
            day,
            event: format!("You: \"{words}\""),
            rule: forecast.decided_by,
            result: forecast.next,
        });
        Ok(())
    }

    /// Returns the ids of the rules that it learned.
    fn dream(&mut self, day: u32) -> Result<Vec<String>> {
        let report =
            dream::dream(&self.context(day, Actor::Operator, "")?, &dream::Request::default())?;
        for finding in report.decisions {
            let why = finding.reason.as_ref().map_or("", |reason| &reason.why);
            let result = format!("{} {}. {why}", finding.subject, finding.happening);
            self.steps.push(Step {
                day,
                event: "o2b dreams".to_owned(),
                rule: finding.reason.map(|reason| reason.to_string()),
                result,
            });
        }
        Ok(report.new_unconfirmed)
    }

    fn start_session(&mut self, day: u32, project: &str) -> Result<()> {
        let context = self.context(day, Actor::Agent, project)?;
        let content = session::session_context(&context, None)?.content;
        let rule = session::reasons(&context)?.first().map(ToString::to_string);
        let result = content.lines().last().unwrap_or_default().to_owned();
        self.steps.push(Step {
            day,
            event: format!("A session starts in {project}"),
            rule,
            result,
        });
        Ok(())
    }

    fn apply(&mut self, day: u32, id: &str) -> Result<()> {
        for number in 1..=APPLICATIONS {
            let request = evidence::Request {
                pref_id: id.to_owned(),
                artifact: format!("tests/booking_{number}.rs"),
                result: Verdict::Applied,
                outcome: None,
                note: None,
                agent: None,
            };
            evidence::apply_evidence(&self.context(day, Actor::Agent, "ferry")?, &request)?;
        }
        let result = format!("Evidence: {id} applied to {APPLICATIONS} files.");
        self.steps.push(Step { day, event: "The agent follows it".to_owned(), rule: None, result });
        Ok(())
    }

    fn approve(&mut self, day: u32, id: String) -> Result<()> {
        let context = self.context(day, Actor::Operator, "")?;
        overrule::share(&context, &id)?;
        let consent = consent::Request {
            apply: true,
            yes: true,
            expect: None,
            json: false,
            terminal: false,
            ask: &|_| true,
        };
        let approval = Operation::Approve { name: id, targets: vec![INSTRUCTIONS.to_owned()] };
        let files = lanes::run(&context, &approval, false, &consent)?.preview.files;
        let written = String::from_iter(files.into_iter().filter_map(|file| file.after));
        let lessons = String::from_iter(written.lines().filter(|row| row.starts_with("- ")));
        let asked = explain::Request {
            decision: "lessons.qualify".to_owned(),
            about: About::Subject("no-mocks".to_owned()),
            with: Vec::new(),
        };
        let rule =
            format!("{}/{}", asked.decision, explain::explain(&context, &asked)?.answer.rule);
        self.steps.push(Step {
            day,
            event: "You share and approve it".to_owned(),
            rule: Some(rule),
            result: format!("{INSTRUCTIONS}: {}", lessons.trim_start_matches("- ")),
        });
        Ok(())
    }

    fn narrate(&self) -> String {
        let steps = self.steps.iter().map(|Step { day, event, rule, result }| {
            let heading = match rule {
                Some(rule) => format!("{BOLD}Day {day}  {event:<34}{BOLD:#}{DIM}{rule}{DIM:#}"),
                None => format!("{BOLD}Day {day}  {event}{BOLD:#}"),
            };
            format!("{heading}\n  {result}\n")
        });
        let vault = shell_word(&self.vault.to_string_lossy());
        format!(
            "You correct an agent in the project ferry. Right: the policy rule that decides.\n{}\n\
             Nothing outside {} was touched. For the whole story:\n  o2b brain why no-mocks --vault {vault}",
            String::from_iter(steps),
            self.folder.display(),
        )
    }
}
