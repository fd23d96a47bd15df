//! Judging an agent's tool call before its host runs it.
//!
//! The hook hands over a [`Call`], which is the same whichever host made it, so that a policy rule
//! is written once. A [`Guard`] puts the call to the `guard` [`policy`], and answers with the
//! reason to deny it, if there is one.

pub mod policy;

use std::path::{Path, PathBuf};

use crate::change::backup;
use crate::env::{Context, VaultDirs, decisions, files};
use crate::error::Result;
use crate::policy::{Asked, Decided, Policy};
use crate::text::line;
use policy::{Access, Action, FileFacts, OwnPlace, Params, ProtectedWrite, ToolCall, ToolFacts};

/// A tool call, in terms that are the same for every host.
#[derive(Debug, Default)]
pub struct Call<'a> {
    pub host: &'a str,
    pub tool: &'a str,
    /// The files that it would write, as the agent named them.
    pub paths: Vec<String>,
    /// The line that it would give to a shell. Empty for any other tool.
    pub command: &'a str,
}

/// What the policy makes of a call.
#[derive(Debug)]
pub enum Ruling {
    /// The call may go ahead once these files, if any, are backed up.
    Proceed(Vec<PathBuf>),
    /// The call is denied, and the agent is told this reason.
    Deny(String),
}

/// The `guard` policy, ready to be asked. It also works without a vault.
#[derive(Debug)]
pub struct Guard<'a> {
    pub context: &'a Context,
    pub vault: Option<&'a VaultDirs>,
    pub policy: Policy,
}

impl Guard<'_> {
    /// Asks about the call as a whole, and then about each of its files. One denial stops it.
    pub fn judge(&self, call: &Call<'_>) -> Result<Ruling> {
        let files: Vec<_> = call.paths.iter().map(|path| self.spellings(path)).collect();
        self.policy.start_recording();
        let whole = self.decide(call, &files.concat())?;
        if whole.outcome.action == Action::Deny {
            return Ok(self.deny(&whole));
        }
        let mut to_back_up = Vec::new();
        // Without this, a policy rule that allows one file of a patch would let the others through.
        for spellings in &files {
            let alone = (files.len() > 1).then(|| self.decide(call, spellings)).transpose()?;
            let decided = alone.as_ref().unwrap_or(&whole);
            match decided.outcome.action {
                Action::Allow => {}
                Action::Deny => return Ok(self.deny(decided)),
                Action::Backup => to_back_up.push(self.spelling_to_back_up(call, spellings)),
            }
        }
        to_back_up.sort();
        to_back_up.dedup();
        Ok(Ruling::Proceed(to_back_up))
    }

    /// Backs up `files`. Returns the reason to deny the call if a copy cannot be taken.
    pub fn back_up(&self, call: &Call<'_>, files: &[PathBuf]) -> Option<String> {
        let keep = self.policy.params::<Params>().backups_kept;
        let tool = line::brief(call.tool, 80);
        let copied = files.iter().try_for_each(|file| {
            backup::ahead_of_agent(self.context, self.vault, file, &tool, keep)
        });
        copied.err().map(|error| {
            format!(
                "o2b could not take the backup that must come first: {}. Tell the user.",
                line::inert(&error.message)
            )
        })
    }

    /// The reason to deny the call, if it writes a protected file.
    pub fn protect(&self, call: &Call<'_>) -> Result<Option<String>> {
        for path in call.paths.iter().flat_map(|path| self.spellings(path)) {
            let file = self.file_facts(&path);
            let decided = self.policy.decide(&file.path.clone(), ProtectedWrite { file })?;
            if decided.outcome.action == Access::Deny {
                return Ok(Some(decided.rule.why.clone()));
            }
        }
        Ok(None)
    }

    /// The file as it is named, and then where its links lead if that is elsewhere.
    fn spellings(&self, named: &str) -> Vec<PathBuf> {
        let named = self.context.resolve(Path::new(named));
        // Hosts differ on whether `link/..` is worked out before the link is followed.
        let lexical = files::lexical(&named);
        let mut spellings =
            vec![lexical.clone(), files::real(&lexical), files::lexical(&files::real(&named))];
        spellings.dedup();
        spellings
    }

    /// Puts the call to the policy as if it wrote only `paths`.
    fn decide(&self, call: &Call<'_>, paths: &[PathBuf]) -> Result<Decided<'_, ToolCall>> {
        let tool = ToolFacts {
            host: call.host.to_owned(),
            name: call.tool.to_owned(),
            paths: paths.iter().map(|path| path.display().to_string()).collect(),
            command: call.command.to_owned(),
            cwd: self.context.cwd.display().to_string(),
        };
        let subject = format!(
            "{} {}",
            call.tool,
            line::shorten(tool.paths.first().unwrap_or(&tool.command), 80)
        );
        Ok(self.policy.decide(&subject, ToolCall { tool })?)
    }

    /// The spelling that the policy rule is about, so that the copy goes beside that name.
    fn spelling_to_back_up(&self, call: &Call<'_>, spellings: &[PathBuf]) -> PathBuf {
        let is_meant = |path: &&PathBuf| {
            self.decide(call, std::slice::from_ref(path))
                .is_ok_and(|decided| decided.outcome.action == Action::Backup)
        };
        spellings.iter().find(is_meant).unwrap_or(&spellings[0]).clone()
    }

    /// Words a denial, and keeps it for `policy explain` and `policy diff`. Only denials are kept,
    /// since other calls must not wait for a write.
    fn deny(&self, decided: &Decided<'_, ToolCall>) -> Ruling {
        if let Some(vault) = self.vault {
            let last: Vec<_> = self.policy.take_asked().pop().into_iter().collect();
            decisions::keep(vault, &policy::SPEC, self.context.now(), last);
        }
        Ruling::Deny(format!(
            "The user's guard rule `{}` denies this call. {}",
            decided.rule.id, decided.rule.why
        ))
    }

    fn file_facts(&self, path: &Path) -> FileFacts {
        let dirs = &self.context.dirs;
        let places = [
            (OwnPlace::Config, dirs.config_file.clone()),
            (OwnPlace::Profiles, dirs.profiles_file()),
            (OwnPlace::Policies, dirs.machine_policies()),
            (OwnPlace::State, dirs.state.clone()),
            (OwnPlace::Cache, dirs.cache.clone()),
        ];
        let holds =
            |place: &PathBuf| path.starts_with(place) || path.starts_with(files::real(place));
        let vault = self.vault.filter(|vault| path.starts_with(&vault.root));
        FileFacts {
            path: path.display().to_string(),
            in_vault: vault.map(|vault| vault.relative(path)).unwrap_or_default(),
            place: places.iter().find(|(_, place)| holds(place)).map(|(name, _)| *name),
        }
    }
}

/// Puts each entry of the Brain's folder to `policy`, for `policy explain` and `policy diff`. A
/// tool call is gone once it is answered, so calls are tried from the record of denials.
pub fn survey(context: &Context, policy: Policy) -> Result<Vec<Asked>> {
    let vault = context.vault()?;
    let guard = Guard { context, vault: Some(&vault), policy };
    let brain = vault.root.join(crate::brain::layout::BRAIN);
    let listing = files::list(&brain)?;
    guard.policy.start_recording();
    for name in listing.folders.iter().chain(&listing.files) {
        let file = guard.file_facts(&brain.join(name));
        guard.policy.decide(&file.in_vault.clone(), ProtectedWrite { file })?;
    }
    Ok(guard.policy.take_asked())
}
