//! The consent ladder: the one way in which a file of the user's agents is written.
//!
//! A lane hands [`Ladder::climb`] a function that derives a [`Proposal`]. The `consent` policy
//! says whether to preview it, ask, write or refuse. Whatever it says, a write goes in this order:
//!
//! 1. under the vault's lock, derive the proposal again, and stop if it is not the one agreed to;
//! 2. back up each file that is to change;
//! 3. append the receipt;
//! 4. commit the plan, which reads each file once more just before replacing it.
//!
//! There are two exceptions. A backup would keep what an erasure is to erase, and a download
//! changes no file of the user's.
//!
//! [`policy`] has the policy's types, `proposal` what a lane hands in, and [`undo`] the lane that
//! takes a write back.

pub mod policy;
mod proposal;
pub mod undo;

use std::cell::Cell;

use serde::Serialize;

use super::receipt::{self, Details, Receipt, Written};
use super::undo::Shelf;
use super::{Device, Plan, Writer, backup, create_folder, random_hex};
use crate::env::config::Config;
use crate::env::{Actor, Context, VaultDirs, decisions};
use crate::error::{Code, Error, Result};
use crate::policy::Policy;
use crate::text::Slashed;
use policy::{Lane, LaneFacts, Params, PlanFacts, RequestFacts, Rung};
pub use proposal::{FileChange, Groundwork, Preview, Proposal};

/// How a command was run, and the way to ask the person who ran it.
pub struct Request<'a> {
    pub apply: bool,
    pub yes: bool,
    /// The digest of the preview that the caller has seen.
    pub expect: Option<String>,
    pub json: bool,
    pub terminal: bool,
    pub ask: &'a dyn Fn(&Preview) -> bool,
}

impl Request<'_> {
    /// For a write that the user has just asked for with a key.
    pub fn given() -> Self {
        Self { apply: true, yes: true, expect: None, json: false, terminal: false, ask: &|_| false }
    }
}

/// How consent was given, or why it was not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Consent {
    YesFlag,
    InteractiveYes,
    /// A policy rule of the operator's lets the lane write unasked.
    Policy,
    /// There was nothing to agree to.
    Unchanged,
    Declined,
    /// There was nobody to ask, and no `--yes`.
    HeadlessRefused,
    Refused,
}

/// How a climb ended. `exit` is the exit code that the lane's row asks for.
#[derive(Debug)]
pub enum Ending {
    Previewed,
    Unchanged,
    Declined { exit: u8 },
    Refused { consent: Consent, why: String, exit: u8 },
    Written { consent: Consent, receipt: String, files: Vec<Written> },
}

/// What a climb showed, and how it ended.
#[derive(Debug)]
pub struct Outcome<D> {
    pub preview: Preview,
    /// What the lane has to add.
    pub details: D,
    pub ending: Ending,
}

/// One lane's way from a proposal to a write.
pub struct Ladder<'a> {
    context: &'a Context,
    vault: &'a VaultDirs,
    lane: &'static str,
    policy: Policy,
    device: Device,
    given: Cell<Option<Consent>>,
}

impl<'a> Ladder<'a> {
    /// A ladder for `lane`, the id of a built-in row of the `consent` policy. Refuses an agent. The
    /// vault need not exist yet.
    pub fn new(context: &'a Context, vault: &'a VaultDirs, lane: &'static str) -> Result<Self> {
        if context.actor == Actor::Agent {
            let error = Error::new(
                Code::Refused,
                "this takes the user's consent, which an agent cannot give",
            );
            return Err(error.help("ask the user to run it in a terminal of their own"));
        }
        let policy = context.policy(Some(vault), &policy::SPEC)?;
        Ok(Self {
            context,
            vault,
            lane,
            policy,
            device: Device::known_or_new(context)?,
            given: Cell::new(None),
        })
    }

    /// The consent, once it has been given. A lane's second derivation can record it.
    pub fn consent(&self) -> Option<Consent> {
        self.given.get()
    }

    /// Previews what `derive` proposes, seeks consent, and writes if it is given. `derive` is
    /// called again under the lock, and must then propose the same changes.
    pub fn climb<D>(
        &self,
        request: &Request<'_>,
        derive: impl Fn(&Device) -> Result<(Proposal, D)>,
    ) -> Result<Outcome<D>> {
        let (proposal, details) = derive(&self.device)?;
        let preview = proposal.preview(self.context, self.vault);
        let ending = match self.seek(request, &proposal, &preview)? {
            Ok(_) if !preview.changed => Ending::Unchanged,
            Ok(consent) => self.write(consent, &preview.digest, &|| Ok(derive(&self.device)?.0))?,
            Err(ending) => ending,
        };
        Ok(Outcome { preview, details, ending })
    }

    /// Like [`Self::climb`], for a proposal whose `downloads` are made by `download`. That may take
    /// minutes, so it runs before the lock is taken.
    pub fn climb_to_download<D>(
        &self,
        request: &Request<'_>,
        proposal: &Proposal,
        details: D,
        download: impl FnOnce() -> Result<()>,
    ) -> Result<Outcome<D>> {
        let preview =
            Preview { can_be_undone: false, ..proposal.preview(self.context, self.vault) };
        let ending = match self.seek(request, proposal, &preview)? {
            Ok(_) if !preview.changed => Ending::Unchanged,
            Ok(consent) => {
                download()?;
                self.commit_for_good(&Writer::open(self.context, self.vault)?, consent, proposal)?
            }
            Err(ending) => ending,
        };
        Ok(Outcome { preview, details, ending })
    }

    /// The consent, or what happens for want of it.
    fn seek(
        &self,
        request: &Request<'_>,
        proposal: &Proposal,
        preview: &Preview,
    ) -> Result<Result<Consent, Ending>> {
        let mut lanes = self.policy.rows::<Lane>().into_iter();
        let (id, lane) =
            lanes.find(|(id, _)| id == self.lane).expect("each lane has a built-in row");
        let Request { apply, yes, json, terminal, .. } = *request;
        let facts = policy::Ladder {
            lane: LaneFacts { id, offers: lane.offers },
            request: RequestFacts { apply, yes, expect: request.expect.is_some(), json, terminal },
            plan: PlanFacts {
                paths: preview.files.iter().map(|file| file.path.slashed()).collect(),
                writes: proposal.writes(),
            },
        };
        self.policy.start_recording();
        let decided = self.policy.decide(&proposal.summary, facts)?;
        let why = decided.rule.why.clone();
        let can_ask = terminal && !json;
        let refused = |why| {
            let consent = if can_ask || yes { Consent::Refused } else { Consent::HeadlessRefused };
            Err(Ending::Refused { consent, why, exit: lane.refused_exit })
        };
        let is_other_plan = request.expect.as_ref().is_some_and(|digest| *digest != preview.digest);
        Ok(match decided.outcome.action {
            Rung::Preview => Err(Ending::Previewed),
            Rung::Misuse => return Err(Error::new(Code::Usage, why)),
            Rung::Refuse => refused(why),
            Rung::Prompt if !can_ask => refused(format!("{why} There is no terminal to ask on.")),
            _ if is_other_plan => return Err(drift("the plan is not the one that --expect names")),
            Rung::Prompt if (request.ask)(preview) => Ok(Consent::InteractiveYes),
            Rung::Prompt => Err(Ending::Declined { exit: lane.declined_exit }),
            Rung::Proceed => Ok(if yes { Consent::YesFlag } else { Consent::Policy }),
        })
    }

    /// Writes in the order that the top of this file gives. `agreed` is the digest of the preview.
    fn write(
        &self,
        consent: Consent,
        agreed: &str,
        derive: &dyn Fn() -> Result<Proposal>,
    ) -> Result<Ending> {
        let Self { context, vault, .. } = *self;
        let writer = Writer::open(context, vault)?;
        context.read_once.forget();
        self.given.set(Some(consent));
        let proposal = derive().map_err(|error| drift(&error.message))?;
        if proposal.digest(context, vault) != agreed {
            return Err(drift("a file or an ownership lock has changed since the preview"));
        }
        if proposal.is_erasure {
            return self.commit_for_good(&writer, consent, &proposal);
        }
        let untouched = |error: Error| {
            error.help("nothing was changed; mend the cause and run the command again")
        };
        let groundwork = self.groundwork(&proposal.groundwork)?;
        let files = self.back_up(&proposal).map_err(untouched)?;
        let receipt = self.receipt(consent, agreed, &proposal, &files)?;
        receipt::conclude(vault, &self.device)
            .and_then(|()| receipt.issue(vault, &self.device))
            .map_err(untouched)?;

        let id = receipt.details.id;
        let plan = proposal.plan.steps().iter().chain(proposal.records.steps()).cloned().collect();
        let landed = writer.commit_on(Shelf::Receipts, &id, groundwork, plan);
        let concluded = receipt::conclude(vault, &self.device);
        landed.map_err(
            |error| if error.code == Code::Drift { drift(&error.message) } else { error },
        )?;
        concluded?;
        proposal.groundwork.folders.iter().try_for_each(|folder| create_folder(folder))?;

        let params: Params = self.policy.params();
        decisions::keep(vault, &policy::SPEC, context.now(), self.policy.take_asked());
        writer.prune(Shelf::Receipts, params.undoable_receipts)?;
        let mut backed_up = files.iter().filter(|file| file.backup.is_some());
        backed_up.try_for_each(|file| backup::prune(&file.path, params.backups_kept))?;
        Ok(Ending::Written { consent, receipt: id, files })
    }

    /// Commits what cannot be undone. A path or a hash could give erased words away, so the receipt has
    /// neither. An erasure may change the file of receipts too, so here the receipt follows the write.
    fn commit_for_good(
        &self,
        writer: &Writer<'_>,
        consent: Consent,
        proposal: &Proposal,
    ) -> Result<Ending> {
        let groundwork = self.groundwork(&proposal.groundwork)?;
        let steps =
            [&groundwork, &proposal.plan, &proposal.records].into_iter().flat_map(Plan::steps);
        writer.commit(steps.cloned().collect())?;
        let receipt = self.receipt(consent, "", proposal, &[])?;
        receipt.append(self.vault, &self.device)?;
        Ok(Ending::Written { consent, receipt: receipt.details.id, files: Vec::new() })
    }

    /// The lane's groundwork, and this device's id if it is new.
    fn groundwork(&self, groundwork: &Groundwork) -> Result<Plan> {
        let mut settings: Vec<_> =
            groundwork.settings.iter().map(|(key, value)| (*key, value.as_str())).collect();
        if Device::known(self.context)?.is_none() {
            settings.push(("device_id", self.device.id()));
        }
        let mut plan = groundwork.plan.clone();
        if !settings.is_empty() {
            let config = Config::read(&self.context.dirs.config_file)?;
            plan.rewrite(&config.file, &config.with(&settings)?);
        }
        Ok(plan)
    }

    /// Backs up each of the user's files that the proposal changes.
    fn back_up(&self, proposal: &Proposal) -> Result<Vec<Written>> {
        let written = proposal.shown(self.context, self.vault).into_iter().map(|step| {
            let (before, after) = step.contents().unwrap_or_default();
            let [before, after] = [before, after].map(|bytes| bytes.map(|bytes| &**bytes));
            Written::backed_up(step.path(), before, after, self.context.now())
        });
        written.collect()
    }

    fn receipt(
        &self,
        consent: Consent,
        digest: &str,
        proposal: &Proposal,
        files: &[Written],
    ) -> Result<Receipt> {
        let now = self.context.now();
        let named = self.context.setting("agent_name", "VAULT_AGENT_NAME");
        Ok(Receipt {
            timestamp: now,
            actor: named.or(self.context.env("USER")).unwrap_or("operator").to_owned(),
            action: self.lane.to_owned(),
            target: proposal.target.clone(),
            ok: true,
            details: Details {
                id: format!("{}-{}", now.format("%Y%m%d"), random_hex::<4>()?),
                device: self.device.id().to_owned(),
                pid: std::process::id(),
                consent: consent.to_string(),
                summary: proposal.summary.clone(),
                digest: digest.to_owned(),
                files: files.to_vec(),
                undoes: proposal.undoes.clone(),
            },
        })
    }
}

fn drift(cause: &str) -> Error {
    Error::new(Code::PreviewDrift, format!("PREVIEW_DRIFT: {cause}"))
        .help("nothing was written; run the command again to see the plan as it is now")
}
