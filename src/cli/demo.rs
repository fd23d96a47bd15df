//! `o2b demo`: the real operations, in a folder and on a calendar of their own.
//!
//! A `Demo` plays five days, in which a rule is learned, enforced, replaced, used and approved. Each step
//! keeps what the operation answered and the policy rule that decided, and `narrate` prints them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::reply::{BOLD, DIM, Reply};
use crate::authoring::explain::{self, About};
use crate::brain::log::EvidenceResult;
use crate::brain::signal::Sign;
use crate::brain::{Brain, init};
use crate::change::{consent, create_folder};
use crate::env::config::Config;
use crate::env::time::Timestamp;
use crate::env::{Actor, Context, Dirs};
use crate::error::{Error, Result};
use crate::guard::ruling::{Caller, Ruling};
use crate::guard::{self, Guard};
use crate::hosts::call::Call;
use crate::hosts::{Catalog, Known};
use crate::learning::session::Reach;
use crate::learning::{amend, dream, evidence, feedback, overrule, session};
use crate::lessons::lanes::{self, Operation};
use crate::text::Slashed;
use crate::text::line::shell_word;

const PROJECT: &str = "ferry";
const SCOPE: &str = "tooling";
const INSTRUCTIONS: &str = "AGENTS.md";

/// What the user says, and the topic and principle that the agent records for it.
struct Correction {
    said: &'static str,
    topic: &'static str,
    principle: &'static str,
    /// The command that it forbids.
    forbids: &'static str,
}

const FIRST: Correction = Correction {
    said: "No, we use pnpm",
    topic: "pnpm",
    principle: "Install with pnpm, never npm",
    forbids: "npm",
};
const CHANGE_OF_MIND: Correction = Correction {
    said: "We have moved to Bun",
    topic: "bun",
    principle: "Install with Bun",
    forbids: "pnpm",
};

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

/// Plays the demo in a new temporary folder, which is kept for the user to look around in.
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
        start: Timestamp::now().minus_days(5),
    };
    let operator = demo.context(1, Actor::Operator, "")?;
    init::init(&operator, &init::Request::default())?;
    let catalog = Catalog::load(&operator, operator.vault()?)?;
    let mut hosts = catalog.hosts.iter().filter(|host| host.row.prints.is_none());
    let (one, another) = hosts.next().zip(hosts.next()).expect("several hosts are built in");

    let first = demo.correct(1, one, &FIRST, None)?;
    demo.start_session(2, another, PROJECT)?;
    demo.attempt(2, another, "cd web && npm ci")?;
    demo.start_session(2, another, "blog")?;
    let second = demo.correct(3, another, &CHANGE_OF_MIND, Some(first))?;
    demo.start_session(4, one, PROJECT)?;
    demo.apply(4, &second)?;
    demo.approve(5, second)?;
    Ok(Reply::new(&demo, demo.narrate()))
}

impl Demo {
    /// The context of `actor` in the folder `project` on that day. It has none of the user's config
    /// or environment.
    fn context(&self, day: u32, actor: Actor, project: &str) -> Result<Context> {
        let cwd = self.folder.join(project);
        create_folder(&cwd)?;
        let env = BTreeMap::from([(
            "OPEN_SECOND_BRAIN_LESSONS_PROMOTION_SCOPES".to_owned(),
            SCOPE.to_owned(),
        )]);
        let dirs = Dirs::within(&self.folder);
        let config = Config::read(&dirs.config_file)?;
        let mut context = Context::new(actor, dirs, config, cwd, env);
        context.vault_flag = Some(self.vault.clone());
        context.fixed_now = Some(self.start.plus_days(day));
        Ok(context)
    }

    /// Has an agent record a correction, and returns the id of the rule that it makes.
    fn correct(
        &mut self,
        day: u32,
        host: &Known,
        correction: &Correction,
        replaces: Option<String>,
    ) -> Result<String> {
        let request = feedback::Request {
            topic: correction.topic.to_owned(),
            signal: Sign::Negative,
            principle: correction.principle.to_owned(),
            replaces,
            scope: Some(SCOPE.to_owned()),
            forbid_command: vec![correction.forbids.to_owned()],
            agent: Some(host.id.clone()),
            raw: Some(correction.said.to_owned()),
            ..feedback::Request::default()
        };
        let response = feedback::feedback(
            &mut Brain::open(&self.context(day, Actor::Agent, PROJECT)?)?,
            &request,
        )?;
        self.steps.push(Step {
            day,
            event: format!("You, in {}: \"{}\"", host.row.name, correction.said),
            rule: response.decided_by,
            result: response.announcement.lines().next().unwrap_or_default().to_owned(),
        });
        Ok(response.rule.map(|rule| rule.preference_id).unwrap_or_default())
    }

    fn start_session(&mut self, day: u32, host: &Known, project: &str) -> Result<()> {
        let context = self.context(day, Actor::Agent, project)?;
        let content =
            session::session_context(&mut Brain::open(&context)?, &Reach::default())?.content;
        let row = content.lines().last().unwrap_or_default();
        let result =
            row.split_once(" — ").map_or(row.to_owned(), |(_, rule)| format!("It is told: {rule}"));
        let event = format!("{} starts a session in {project}", host.row.name);
        self.steps.push(Step { day, event, rule: None, result });
        Ok(())
    }

    /// Has an agent try a shell line that breaks the rule.
    fn attempt(&mut self, day: u32, host: &Known, line: &str) -> Result<()> {
        let context = self.context(day, Actor::Agent, PROJECT)?;
        let vault = context.vault()?;
        let policy = || context.machine_policy(&guard::policy::SPEC);
        let call = Call { host: host.id.clone(), command: line.to_owned(), ..Call::default() };
        let caller =
            Caller { session: "demo", can_ask: false, hears_on_touch: false, is_first: &|| true };
        let result = match Guard::new(&context, Some(&vault), policy()).judge(&call, &caller)? {
            Ruling::Stop(reason) | Ruling::Ask(reason) => {
                format!("Stopped. {}", reason.lines().next().unwrap_or_default())
            }
            Ruling::Proceed(_) => "It goes ahead.".to_owned(),
        };
        let rule = guard::replay::imagine(&context, policy(), line)?
            .pop()
            .map(|asked| format!("guard.{}/{}", asked.decision, asked.rule));
        self.steps.push(Step {
            day,
            event: format!("{} runs `{line}`", host.row.name),
            rule,
            result,
        });
        Ok(())
    }

    /// Has an agent follow the rule, and a dream count that.
    fn apply(&mut self, day: u32, id: &str) -> Result<()> {
        let request = evidence::Request {
            pref_id: id.to_owned(),
            artifact: "package.json".to_owned(),
            result: EvidenceResult::Applied,
            outcome: None,
            note: None,
            agent: None,
        };
        let context = self.context(day, Actor::Agent, PROJECT)?;
        evidence::apply_evidence(&mut Brain::open(&context)?, &request)?;
        for news in dream::dream(&mut Brain::open(&context)?, &dream::Request::default())?.decisions
        {
            let why = news.reason.as_ref().map_or("", |reason| &reason.why);
            let result = format!("{} is {}. {why}", news.subject, news.happening);
            let rule = news.reason.map(|reason| reason.to_string());
            self.steps.push(Step { day, event: "The agent follows it".to_owned(), rule, result });
        }
        Ok(())
    }

    /// Has the operator pin the rule, share it and write it into an instruction file.
    fn approve(&mut self, day: u32, id: String) -> Result<()> {
        let context = self.context(day, Actor::Operator, "")?;
        overrule::pin(&mut Brain::open(&context)?, &id, true, None)?;
        amend::share(&mut Brain::open(&context)?, &id)?;
        let consent = consent::Request {
            apply: true,
            yes: true,
            expect: None,
            json: false,
            terminal: false,
            ask: &|_| true,
        };
        let approval =
            Operation::Approve { name: id.clone(), targets: vec![INSTRUCTIONS.to_owned()] };
        let files = lanes::run(&context, &approval, false, &consent)?.preview.files;
        let written: String = files.into_iter().filter_map(|file| file.after).collect();
        let lessons: String = written.lines().filter(|row| row.starts_with("- ")).collect();
        let asked = explain::Request {
            decision: "lessons.qualify".to_owned(),
            about: About::Subject(id),
            with: Vec::new(),
        };
        let rule =
            format!("{}/{}", asked.decision, explain::explain(&context, &asked)?.answer.rule);
        self.steps.push(Step {
            day,
            event: "You pin, share and approve it".to_owned(),
            rule: Some(rule),
            result: format!("{INSTRUCTIONS}: {}", lessons.trim_start_matches("- ")),
        });
        Ok(())
    }

    fn narrate(&self) -> String {
        let steps = self.steps.iter().map(|Step { day, event, rule, result }| {
            let heading = match rule {
                Some(rule) => format!("{BOLD}Day {day}  {event:<41}{BOLD:#}{DIM}{rule}{DIM:#}"),
                None => format!("{BOLD}Day {day}  {event}{BOLD:#}"),
            };
            format!("{heading}\n  {result}\n")
        });
        let vault = shell_word(&self.vault.slashed());
        format!(
            "You correct an agent in the project {PROJECT}. Right: the policy rule that decides.\n{}\n\
             Nothing outside {} was touched. To look around:\n  o2b brain list --all --vault {vault}",
            steps.collect::<String>(),
            self.folder.slashed(),
        )
    }
}
