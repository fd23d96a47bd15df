//! One call of a hook, read and answered in its host's dialect.
//!
//! An [`Exchange`] holds the payload and the host's row of `tables.dialects`. A hook asks it for
//! the prompt, the session or the tool call, and hands it a [`Reply`], which it prints in the shape
//! that the host takes.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::Args;
use crate::env::activity::{self, Deed};
use crate::env::memo::{Memo, Stamp};
use crate::env::overrides::Overrides;
use crate::env::{Context, VaultDirs};
use crate::error::{Code, Error, Result};
use crate::hosts::call::{Call, texts};
use crate::hosts::policy::{self, Dialect, Fields, Host, Params, Pointer, Tell};
use crate::policy::{Policy, Problem, Spec};
use crate::sessions::once;
use crate::text::template;

/// The environment variable that the plugin's hooks set.
const LAUNCHED_FROM: &str = "O2B_LAUNCHED_FROM";
/// The most that is read of a transcript's first row, which may hold the host's whole system
/// prompt.
const MAX_HEADER_BYTES: u64 = 1024 * 1024;

/// What a hook has to say.
#[derive(Debug, Default)]
pub struct Reply {
    pub kind: Kind,
    pub text: String,
    /// A line for the user, where the host can show one.
    pub notice: Option<String>,
}

/// What the host is to do with the text of a reply.
#[derive(Debug, Clone, Copy, Default)]
pub enum Kind {
    /// Show it to the model.
    #[default]
    Context,
    /// Ask the user about the call, for that reason.
    Ask,
    /// Stop the call, for that reason.
    Deny,
    /// Run the call without asking the user.
    Allow,
}

impl Reply {
    pub fn new(kind: Kind, text: String) -> Self {
        Self { kind, text, notice: None }
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self::new(Kind::Context, text)
    }
}

/// When in a session a hook is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    SessionStart,
    SubagentStart,
    Prompt,
    BeforeTool,
    Permission,
    AfterTool,
    TurnEnd,
    Compaction,
    SessionEnd,
}

/// What a host has sent, and all that is needed to answer it.
pub struct Exchange<'a> {
    /// Its working folder is the agent's, if the payload names one.
    pub context: Context,
    pub vault: Option<VaultDirs>,
    pub params: Params,
    /// What is wrong with the overrides of `hosts`.
    pub broken: Vec<Problem>,
    pub dialect: Dialect,
    overrides: Overrides,
    args: &'a Args,
    moment: Moment,
    payload: Value,
    /// The first row of the transcript, once a sign has needed it.
    header: OnceCell<Value>,
}

impl<'a> Exchange<'a> {
    /// Finds the host's dialect and the vault. `None` if the host calls at another moment than the
    /// hook is for.
    pub fn open(
        mut context: Context,
        args: &'a Args,
        moment: Moment,
        payload: Value,
    ) -> Result<Option<Self>> {
        let overrides = context.overrides(None);
        let ((params, dialect), broken) = load_dialect(&context, &overrides, args.host.as_deref())?;
        if let Some(cwd) = texts(&payload, &dialect.fields.cwd).next() {
            context.cwd = context.resolve(Path::new(cwd));
        }
        let vault = context.vault().ok();
        let payload = dialect.unpacked(payload);
        let mut exchange = Self {
            context,
            vault,
            params,
            broken,
            dialect,
            overrides,
            args,
            moment,
            payload,
            header: OnceCell::new(),
        };
        let events = &exchange.dialect.events;
        let named = exchange.text(&exchange.dialect.fields.event);
        // One hook serves both starts.
        if moment == Moment::SessionStart
            && named.is_some()
            && named == events.subagent_start.as_deref()
        {
            exchange.moment = Moment::SubagentStart;
        }
        Ok(exchange.is_its_moment().then_some(exchange))
    }

    fn is_its_moment(&self) -> bool {
        let Fields { event, first_prompt, .. } = &self.dialect.fields;
        let mut flags = first_prompt.iter().filter_map(|Pointer(flag)| self.payload.pointer(flag));
        let is_later_prompt =
            self.moment == Moment::SessionStart && flags.any(|flag| flag == false);
        self.text(event).is_none_or(|named| named == self.event()) && !is_later_prompt
    }

    /// What the host calls this moment.
    fn event(&self) -> &str {
        let events = &self.dialect.events;
        match self.moment {
            Moment::SessionStart => &events.session_start,
            Moment::SubagentStart => events.subagent_start.as_deref().unwrap_or_default(),
            Moment::Permission => events.permission.as_deref().unwrap_or_default(),
            Moment::Prompt => &events.prompt,
            Moment::BeforeTool => &events.before_tool,
            Moment::AfterTool => &events.after_tool,
            Moment::TurnEnd => events.turn_end.as_deref().unwrap_or_default(),
            Moment::Compaction => events.compaction.as_deref().unwrap_or_default(),
            Moment::SessionEnd => events.session_end.as_deref().unwrap_or_default(),
        }
    }

    /// The first text of the payload that one of `pointers` leads to.
    fn text(&self, pointers: &[Pointer]) -> Option<&str> {
        texts(&self.payload, pointers).next()
    }

    /// The host's id of the session.
    pub fn session(&self) -> Option<&str> {
        self.text(&self.dialect.fields.session)
    }

    pub fn prompt(&self) -> Option<&str> {
        self.text(&self.dialect.fields.prompt)
    }

    /// The agent's last answer.
    pub fn answer(&self) -> Option<&str> {
        self.text(&self.dialect.fields.answer)
    }

    /// The id of the host that calls.
    pub fn host(&self) -> &str {
        self.args.host.as_ref().unwrap_or(&self.params.hook_host)
    }

    /// Whether the host gives any of these signs.
    pub fn tells(&self, signs: &[Tell]) -> bool {
        signs.iter().any(|sign| {
            let header =
                || self.header.get_or_init(|| self.transcript_header().unwrap_or_default());
            let told = self
                .text(sign.field.as_slice())
                .or_else(|| self.context.env(sign.variable.as_ref()?))
                .or_else(|| {
                    texts(sign.transcript.as_ref().map(|_| header())?, sign.transcript.as_slice())
                        .next()
                });
            told.is_some_and(|text| {
                sign.starts.is_empty()
                    || sign.starts.iter().any(|start| text.trim_start().starts_with(start))
            })
        })
    }

    /// The session's transcript, if the host names one. It may not have begun the file yet.
    pub fn transcript(&self) -> Option<&Path> {
        let path = Path::new(self.text(&self.dialect.fields.transcript)?);
        // Opening a pipe would block.
        path.metadata().map_or(true, |found| found.is_file()).then_some(path)
    }

    fn transcript_header(&self) -> Option<Value> {
        let path = self.transcript()?;
        let row =
            BufReader::new(File::open(path).ok()?.take(MAX_HEADER_BYTES)).lines().next()?.ok()?;
        serde_json::from_str(&row).ok()
    }

    /// The tool call in the payload.
    pub fn call(&self) -> Option<Call> {
        self.dialect.call(self.host(), &self.payload)
    }

    /// The arguments of that call, if it is one of our on-demand tool.
    pub fn on_demand_arguments(&self) -> Option<&Value> {
        self.dialect.on_demand_arguments(&self.payload)
    }

    /// Notes for the doctor that the host has done `deed`.
    pub fn note(&self, deed: Deed) {
        self.vault.iter().for_each(|vault| activity::note(&self.context, vault, self.host(), deed));
    }

    /// What tells this agent's conversation from any other. A subagent has its parent's session, and
    /// none of its context. Without a session, it is the folder on this day.
    pub fn conversation(&self) -> String {
        let subagent =
            self.dialect.subagent.iter().filter_map(|sign| self.text(sign.field.as_slice()));
        let session = self.session().map_or_else(
            || format!("{} {}", self.context.cwd.display(), self.context.now().utc_date()),
            str::to_owned,
        );
        format!("{session}{}", subagent.collect::<String>())
    }

    /// Whether the user expects there to be a vault: one is named, or o2b was installed as a plugin.
    pub fn expects_vault(&self) -> bool {
        matches!(self.context.named_vault(), Ok(Some(_)))
            || self.context.env(LAUNCHED_FROM).is_some()
    }

    /// Loads a policy of the machine. It falls back to one that works if the overrides are broken.
    pub fn policy(&self, spec: &'static Spec) -> Policy {
        self.layers().load_or_fall_back(&self.context, spec, self.state()).0
    }

    /// What is wrong with the overrides of a policy of the machine.
    pub fn policy_errors(&self, spec: &'static Spec) -> Vec<Problem> {
        self.layers().errors(&self.context, spec, self.state())
    }

    fn layers(&self) -> Overrides {
        self.overrides.clone().with_vault_settings(&self.context, self.vault.as_ref())
    }

    fn state(&self) -> &Path {
        self.vault.as_ref().map_or(&self.context.dirs.state, |vault| &vault.state)
    }

    /// False if another registration of this hook, such as the plugin's, has answered this very call.
    pub fn is_first(&self) -> bool {
        let Args { hook, host, vault, .. } = self.args;
        let registration = format!("{host:?} {vault:?} {:?}", self.context.env(LAUNCHED_FROM));
        let occasion = || format!("{hook:?} {}", self.payload);
        self.session().is_none_or(|session| {
            once::first_of_twins(&self.context, session, &occasion(), &registration)
        })
    }

    /// Prints the reply in the host's shape, unless the host takes none at this moment.
    pub fn reply(&self, reply: &Reply) {
        let Dialect { context, ask, deny, allow, deaf_at_prompt, .. } = &self.dialect;
        let shape = match reply.kind {
            Kind::Deny => deny,
            Kind::Allow => match allow {
                Some(allow) => allow,
                None => return,
            },
            Kind::Ask => ask.as_ref().unwrap_or(deny),
            Kind::Context if self.moment == Moment::Prompt && *deaf_at_prompt => return,
            Kind::Context => context,
        };
        let fill = |shape, text: &str| {
            template::fill(&json!(shape), &|name| {
                Some(if name == "event" { self.event() } else { text }.into())
            })
        };
        let Some(mut answer) = fill(shape, &reply.text) else { return };
        let notice = self.dialect.notice.as_ref().zip(reply.notice.as_ref());
        let mut line_ahead = String::new();
        match notice.and_then(|(shape, text)| fill(shape, text)) {
            Some(notice) if self.dialect.notice_apart => line_ahead = format!("{notice}\n"),
            Some(Value::Object(keys)) => {
                keys.into_iter().for_each(|(key, value)| answer[key] = value)
            }
            _ => {}
        }
        // A host that has stopped listening needs no answer.
        let _ = writeln!(io::stdout(), "{line_ahead}{answer}");
    }
}

/// The params and the host's dialect, and what is wrong with the overrides of `hosts`. That policy
/// is large and a hook needs little of it, so this part is kept in a memo.
fn load_dialect(
    context: &Context,
    overrides: &Overrides,
    host: Option<&str>,
) -> Result<((Params, Dialect), Vec<Problem>)> {
    let memo = Memo::open(
        context,
        &context.dirs.cache.join("dialects"),
        host,
        Stamp::from_value(&overrides.sources),
    );
    if let Some(loaded) = memo.get() {
        return Ok((loaded, Vec::new()));
    }
    let (hosts, broken) =
        overrides.clone().load_or_fall_back(context, &policy::SPEC, &context.dirs.state);
    let params: Params = hosts.params();
    let host = host.unwrap_or(&params.hook_host);
    let dialect = hosts.row::<Host>(host).and_then(|host| {
        let dialect = hosts.row::<Dialect>(&host.dialect?)?;
        Some(Dialect { ask: dialect.ask.filter(|_| !host.cannot_ask), ..dialect })
    });
    let dialect = dialect.ok_or_else(|| {
        Error::new(Code::Usage, format!("the hosts policy has no hook dialect for `{host}`"))
    })?;
    let loaded = (params, dialect);
    if broken.is_empty() {
        memo.put(&loaded);
    }
    Ok((loaded, broken))
}
