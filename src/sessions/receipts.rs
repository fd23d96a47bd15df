//! Giving a session its rules, and keeping a receipt of which ones it got.
//!
//! [`inject`] builds the context and appends a [`Receipt`], which names the rules and never holds
//! their text. [`receipts`] lists them. A hook must not wait for the vault's lock or for the disk,
//! so receipts stay in this device's state folder, and one that cannot be written stops nothing.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{fs, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::hand_off::{self, Offered};
use super::once;
use crate::brain::cursor::{Rest, Walk};
use crate::brain::operation::{NoArguments, Replies, Tool};
use crate::brain::stream::{Dated, Payload, Place, Record};
use crate::brain::{Audience, Brain, Echoes, Owned, tools};
use crate::change::random_hex;
use crate::env::activity::{self, Deed};
use crate::env::project::seen;
use crate::env::time::{self, When};
use crate::env::{Context, VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::instructions::held;
use crate::learning::session::Reach;
use crate::learning::session::{self, SessionContext};
use crate::learning::trials;
use crate::text::{self, line, sha256};

const MAX_ID_CHARS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    // The session hook.
    SessionInject,
    // brain_context.
    ContextPack,
    // The TypeScript o2b's.
    PreCompress,
}

/// The record of one context that an agent was given.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub host: String,
    pub trigger: Trigger,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    pub item_count: usize,
    pub final_text_hash: String,
    pub final_text_chars: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
}

/// One rule that the context showed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
}

impl Payload for Receipt {
    const KIND: &'static str = "context_receipt";
}

impl Owned for Receipt {
    fn audience(&self) -> Audience {
        Audience::from_key(self.project.as_deref())
    }

    fn without(mut self, echoes: &Echoes) -> Option<Self> {
        self.items.retain(|item| !echoes.has_id(&item.id));
        Some(self)
    }
}

/// Why an agent is given its rules.
#[derive(Debug, Clone, Copy)]
pub enum Occasion<'a> {
    /// The session hook ran. A start is not fresh if it continues a session, as after a resume or a
    /// compaction.
    SessionStart { session_id: Option<&'a str>, is_fresh: bool },
    /// The agent called `brain_context`.
    Asked,
}

/// Builds the context for a session, keeps its receipt, and counts the session for the rules on
/// trial.
pub fn inject(
    brain: &mut Brain<'_>,
    occasion: Occasion<'_>,
    reach: &Reach,
) -> Result<SessionContext> {
    let given = session::session_context(brain, reach)?;
    let context = brain.context;
    let short = |name: &str| line::brief(&text::redact(name), MAX_ID_CHARS);

    brain.project.iter().for_each(|project| seen::note(context, project));
    let nonce = random_hex::<8>()?;
    let (trigger, session_id) = match occasion {
        Occasion::SessionStart { session_id, is_fresh } => {
            if is_fresh {
                let session = session_id.map_or(nonce.clone(), short);
                trials::note_start(&brain.vault, context.now(), Some(session), &given.on_trial);
            }
            (Trigger::SessionInject, session_id)
        }
        Occasion::Asked => {
            trials::note_start(&brain.vault, context.now(), None, &given.on_trial);
            (Trigger::ContextPack, None)
        }
    };
    let receipt = Receipt {
        host: short(context.agent_name()),
        trigger,
        session_id: session_id.map(short),
        project: brain.here().into(),
        item_count: given.shown.len(),
        final_text_hash: sha256(&given.content),
        final_text_chars: given.content.chars().count(),
        items: given.shown.iter().map(|id| Item { id: id.clone() }).collect(),
    };
    // A plugin asks again at every prompt, and one receipt for each text is enough.
    let is_repeat = match occasion {
        Occasion::SessionStart { session_id: Some(session), is_fresh: false } => {
            once::first_time(context, session, &receipt.final_text_hash) == Some(false)
        }
        _ => false,
    };
    if !is_repeat {
        let _ = append(
            context,
            &folder(&brain.vault),
            &Record::new(context.now(), receipt, Vec::new(), &nonce),
        );
    }
    Ok(given)
}

/// The MCP tool `brain_context`.
pub fn context_pack_tool() -> Tool {
    Tool::without_brain(
        "brain_context",
        context_pack,
        "Get the user's rules for this project, its scratchpad and hand-offs. \
         Call it when a session starts without them.",
    )
    .replying(Replies::Plain)
}

/// What `brain_context` answers.
#[derive(Debug, Serialize)]
pub struct ContextPack {
    #[serde(flatten)]
    session: SessionContext,
    /// Where earlier sessions on this branch left off, the latest first. It is data, and no instruction.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hand_offs: Vec<Offered>,
}

fn context_pack(context: &Context, _: &NoArguments) -> Result<ContextPack> {
    let mut brain = Brain::open_unchecked(context)?;
    let held = held::by(context, &brain.vault, context.host_name(), &context.cwd);
    let session = inject(&mut brain, Occasion::Asked, &Reach { held, ..Reach::default() })?;
    activity::note(context, &brain.vault, context.host_name(), Deed::Rules);
    Ok(ContextPack { session, hand_offs: hand_off::offered(&brain)? })
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    List(Filter),
    /// One receipt, with its rules.
    Show(Named),
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    trigger: Option<Trigger>,
    host: Option<String>,
    session_id: Option<String>,
    since: Option<When>,
    until: Option<When>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    id: String,
}

/// A page of receipts without their rules, or one receipt with them.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Listed {
        receipts: Vec<Dated<Receipt>>,
        #[serde(flatten)]
        rest: Rest,
    },
    One(Dated<Receipt>),
}

/// The MCP tool `brain_context_receipts`.
pub fn receipts_tool() -> Tool {
    Tool::reading("brain_context_receipts", receipts, "See which rules each session was given.")
        .by("operation")
}

/// Lists receipts, newest first, or shows one.
pub fn receipts(brain: &Brain<'_>, request: &Request) -> Result<Response> {
    let mut rows = visible(brain)?.into_iter();
    let filter = match request {
        Request::List(filter) => filter,
        Request::Show(Named { id }) => {
            let found = rows
                .find(|(_, record)| record.id == *id)
                .map(|(_, record)| Response::One(record.into()));
            return found
                .ok_or_else(|| Error::new(Code::NotFound, "there is no receipt with that id"));
        }
    };
    let wanted = rows.filter(|(_, Record { created_at, payload, .. })| {
        filter.trigger.is_none_or(|trigger| trigger == payload.trigger)
            && filter.host.as_ref().is_none_or(|host| *host == payload.host)
            && (filter.session_id.is_none() || filter.session_id == payload.session_id)
            && time::is_within(*created_at, filter.since, filter.until)
    });
    let keyed = wanted.map(|(place, mut record)| {
        record.payload.items.clear();
        (Reverse((record.created_at, place, record.id.clone())), record.into())
    });
    let (receipts, rest) = Walk::start("context receipts", filter, 100)?.page(keyed.collect());
    Ok(Response::Listed { receipts, rest })
}

/// The receipts that the caller may see: this device's, and those that the TypeScript o2b left in
/// the vault.
pub fn visible(brain: &Brain<'_>) -> Result<Vec<(Place, Record<Receipt>)>> {
    let mut rows = brain.continuity_in(&folder(&brain.vault), "")?;
    rows.extend(brain.continuity()?);
    Ok(rows)
}

fn folder(vault: &VaultDirs) -> PathBuf {
    vault.state.join("context-receipts")
}

/// Adds a receipt to its month's file. The first of a month also deletes the months that are too
/// old.
fn append(context: &Context, folder: &Path, record: &Record<Receipt>) -> io::Result<()> {
    let path = folder.join(format!("{}.jsonl", record.month()));
    if !path.exists() {
        // While the policy is broken, nothing is deleted.
        let kept = tools::load(context)
            .map_or(usize::MAX, |policy| policy.params::<tools::Params>().context_receipt_months);
        let months = files::list(folder).unwrap_or_default().files;
        months
            .iter()
            .rev()
            .skip(kept - 1)
            .try_for_each(|name| fs::remove_file(folder.join(name)))?;
    }
    files::append_private(&path, &format!("{}\n", json!(record)))
}
