//! The `hosts` policy as it is in force for one vault.
//!
//! A [`Catalog`] is where all work on hosts starts. It finds a host by the name that the user
//! typed, and asks the policy whether that host is on this machine.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::policy::{self, Detect, Host, HostFacts, Params, Reading};
use super::variables::Variables;
use crate::change;
use crate::env::{Context, VaultDirs};
use crate::error::{Code, Error, Result};
use crate::policy::Policy;
use crate::text::{Slashed, line, words};

/// Every host that the policy describes, with the policy's params.
#[derive(Debug)]
pub struct Catalog<'a> {
    pub(super) context: &'a Context,
    pub vault: VaultDirs,
    pub(super) policy: Policy,
    pub(super) params: Params,
    pub hosts: Vec<Known>,
    /// It takes another policy to know, and is asked for each host.
    pub(super) is_profile_chosen: OnceCell<bool>,
    /// It takes a search of the PATH, and is asked for each edit.
    program: OnceCell<PathBuf>,
}

/// A host that has a row in the policy. It need not be on this machine.
#[derive(Debug)]
pub struct Known {
    pub id: String,
    pub row: Host,
}

impl<'a> Catalog<'a> {
    /// Loads the policy with its overrides, after completing any commit that a crash interrupted.
    pub fn load(context: &'a Context, vault: VaultDirs) -> Result<Self> {
        change::settle(context, &vault)?;
        let policy = context.policy(Some(&vault), &policy::SPEC)?;
        Ok(Self::under(context, vault, policy))
    }

    /// For a hook, which goes on past a broken override.
    pub fn in_any_case(context: &'a Context, vault: VaultDirs) -> Self {
        Self::under(context, vault, context.machine_policy(&policy::SPEC))
    }

    /// What `host` reads for the project at `project`, with the variables filled in. The user's files get full paths.
    pub fn readings(&self, host: &Known, project: Option<&Path>) -> Vec<Reading> {
        let mut variables = Variables::new(self, host).with_settings();
        variables.project = project;
        let fill = |template: &String| {
            let file = variables.text(template)?;
            Some(if file.starts_with('~') {
                self.context.resolve(Path::new(&file)).slashed()
            } else {
                file
            })
        };
        let filled = host.row.reads.iter().map(|reading| Reading {
            files: reading.files.iter().filter_map(fill).collect(),
            ..reading.clone()
        });
        filled.collect()
    }

    /// Whether the user's own settings of `host` keep its agent from our `tool`, or have it ask first.
    pub fn restricts(&self, host: &Known, tool: &str) -> bool {
        let variables = Variables::new(self, host).with_settings();
        let mut lists = host.row.denials.iter().filter_map(|list| variables.get(list));
        lists.any(|list| list.to_string().contains(tool))
    }

    /// The folders in which hosts keep their transcripts.
    pub fn session_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.hosts
            .iter()
            .filter_map(|host| Variables::new(self, host).path(host.row.sessions.as_ref()?))
    }

    /// The catalog under a given policy, such as one that `policy diff` tries out.
    pub(super) fn under(context: &'a Context, vault: VaultDirs, policy: Policy) -> Self {
        let hosts = policy.rows().into_iter().map(|(id, row)| Known { id, row }).collect();
        Self {
            context,
            is_profile_chosen: OnceCell::new(),
            program: OnceCell::new(),
            vault,
            params: policy.params(),
            hosts,
            policy,
        }
    }

    /// The host with this id or alias. The error suggests a name that would work.
    pub fn find(&self, name: &str) -> Result<&Known> {
        let is_named = |known: &String| letters(known) == letters(name);
        let by_id = self.hosts.iter().find(|host| host.id == name);
        let by_alias = || {
            self.hosts
                .iter()
                .find(|host| is_named(&host.id) || host.row.aliases.iter().any(is_named))
        };
        if let Some(host) = by_id.or_else(by_alias) {
            return Ok(host);
        }
        let name = line::single(name);
        Err(match self.hosts.iter().find(|host| host.row.serves.iter().any(is_named)) {
            Some(Known { id, row }) => Error::new(
                Code::Usage,
                format!("`{name}` is not a target: it reads the files of {}", row.name),
            )
            .help(format!("use `--target {id}`, which serves both")),
            None => Error::new(Code::Usage, format!("there is no host `{name}`"))
                .help(words::suggest(&name, self.hosts.iter().map(|host| host.id.as_str()))),
        })
    }

    /// The folders that hosts load skills from, relative to the vault.
    pub fn skill_folders(&self) -> impl Iterator<Item = &str> {
        self.params.skill_folders.iter().map(String::as_str)
    }

    /// The running o2b, as a host's files name it.
    pub(super) fn program(&self) -> &Path {
        self.program.get_or_init(|| self.context.own_program())
    }

    /// Fails if the running o2b is in a folder that an update deletes. A host's files would go on
    /// naming it afterwards.
    pub(super) fn refuse_rotating_program(&self) -> Result<()> {
        let program = self.program();
        let rotating = regex_lite::Regex::new(&self.params.rotating_folder);
        if !rotating.is_ok_and(|rotating| rotating.is_match(&program.slashed())) {
            return Ok(());
        }
        let error = Error::new(
            Code::Refused,
            format!("this o2b is {}, which an update will delete", self.context.display(program)),
        );
        Err(error.help(format!(
            "first give it a name that stays: `{} install-cli`",
            line::shell_word(&program.slashed())
        )))
    }

    /// Whether the host is on this machine. If none of its programs is on the PATH, also the row's
    /// note for that case.
    pub fn detect<'h>(&self, host: &'h Known) -> Result<(bool, Option<&'h str>)> {
        let variables = Variables::new(self, host);
        let programs =
            host.row.programs.iter().filter(|name| self.context.programs(name).next().is_some());
        let signs = host.row.signs.iter().filter_map(|sign| variables.path(sign));
        let signs = signs.filter(|path| path.exists());
        let facts = HostFacts {
            id: host.id.clone(),
            programs: programs.cloned().collect(),
            signs: signs.map(|path| self.context.display(&path)).collect(),
        };
        let note = host.row.without_program.as_deref().filter(|_| facts.programs.is_empty());
        Ok((self.policy.decide(&host.id, Detect { host: facts })?.outcome.found, note))
    }
}

/// `Claude Code`, `claude_code` and `claudecode` are one name.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "")
}
