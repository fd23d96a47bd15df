//! Making a vault, and the Brain in it. Running either again changes nothing.
//!
//! [`init`] makes both, and names the vault in the machine config. [`init_brain`] makes only the
//! Brain. [`groundwork`] plans the same work for a consent lane to commit. All three go through
//! `brain_plan`, which plans the files that are missing.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::input::Field;
use super::settings::{DEFAULT_IGNORED, SCHEMA_VERSION};
use super::{layout, upgrade};
use crate::change::consent::Groundwork;
use crate::change::{self, Device, Plan, Writer, random_hex};
use crate::env::config::Config;
use crate::env::time;
use crate::env::{Context, VaultDirs, files};
use crate::error::{Code, Error, Result};
use crate::text::{Slashed, yaml};

/// In the home folder and in plain sight: it is the user's own notes, to open and to sync.
const DEFAULT_VAULT: &str = "SecondBrain";
/// The folders that every Brain starts with.
pub(super) const FOLDERS: [&str; 5] =
    [layout::PROCESSED, layout::PREFERENCES, layout::RETIRED, layout::LOG, layout::POLICIES];
const GIT_ATTRIBUTES: &str = "\
# Two devices may both change these. Keeping the lines of both is right, or is put right by the next dream.
/active.md merge=union
/lessons.md merge=union
/pinned.md merge=union
";
/// What keeps two devices from conflicting when the vault is in git.
pub(super) const GIT_FILES: [(&str, &str); 2] =
    [(layout::GIT_ATTRIBUTES, GIT_ATTRIBUTES), (layout::STATE_GIT_IGNORE, "write.lock\n")];

/// The options of [`init_brain`].
#[derive(Debug, Default)]
pub struct BrainRequest {
    pub primary_agent: Option<String>,
    /// Put the settings and the manual back as they were when new.
    pub force: bool,
}

/// The options of [`init`]. Each one that is given is saved in the machine config.
#[derive(Debug, Default)]
pub struct Request {
    pub name: Option<String>,
    pub agent_name: Option<String>,
    pub timezone: Option<String>,
}

/// What became of each of the Brain's own files.
#[derive(Debug, Default, Serialize)]
pub struct Response {
    pub vault: PathBuf,
    /// The machine config, if it now names this vault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<PathBuf>,
    pub created: Vec<String>,
    pub overwritten: Vec<String>,
    pub skipped: Vec<String>,
}

/// Makes the vault and its Brain, and makes it this machine's vault.
pub fn init(context: &Context, request: &Request) -> Result<Response> {
    request.timezone.as_deref().map_or(Ok(()), time::check_zone).map_err(Error::invalid)?;
    let agent_name = Field::AGENT.optional(request.agent_name.as_deref())?;
    let writer = open(context, &chosen_root(context)?)?;
    let (mut plan, mut response) = brain_plan(context, writer.vault(), &BrainRequest::default())?;

    let config = Config::read(&context.dirs.config_file)?;
    let vault = response.vault.slashed();
    let is_named = config
        .get("vault")
        .is_some_and(|named| files::real(&context.resolve(Path::new(named))) == response.vault);
    let device_id = random_hex::<4>()?;
    let entries = [
        ("vault", (!is_named).then_some(&*vault)),
        ("instance_name", request.name.as_deref()),
        ("agent_name", agent_name.as_deref()),
        ("timezone", request.timezone.as_deref()),
        (
            "device_id",
            (config.get("device_id").is_none() && Device::known(context)?.is_none())
                .then_some(&device_id),
        ),
    ];
    let entries: Vec<_> =
        entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    plan.rewrite(&config.file, &config.with(&entries)?);
    writer.commit(plan)?;
    response.config = Some(context.dirs.config_file.clone());
    Ok(response)
}

/// The vault that [`init`] would make or find.
pub fn chosen_vault(context: &Context) -> Result<VaultDirs> {
    let root = chosen_root(context)?;
    context.refuse_store(&root)?;
    Ok(context.vault_at(&root))
}

/// What [`init`] would do, for a plan that needs a vault. It does nothing to one that has a Brain.
pub fn groundwork(context: &Context, vault: &VaultDirs) -> Result<Groundwork> {
    let mut groundwork = Groundwork::default();
    let is_new = !vault.root.join(layout::BRAIN).is_dir();
    if is_new {
        groundwork.folders = FOLDERS.map(|folder| vault.root.join(folder)).into();
        groundwork.plan = brain_plan(context, vault, &BrainRequest::default())?.0;
    }
    // The config follows `--vault`, or the operator would teach one vault while the hosts read
    // another. It also follows a vault that has been moved, and has left its old path behind.
    let configured = context.config.get("vault").map(|path| context.resolve(Path::new(path)));
    if configured.is_none_or(|path| {
        let has_moved = path.is_absolute() && !path.exists();
        (context.vault_flag.is_some() || has_moved) && files::real(&path) != vault.root
    }) {
        groundwork.settings.push(("vault", vault.root.slashed()));
    }
    Ok(groundwork)
}

/// Adds a Brain to a vault, and leaves the machine config alone.
pub fn init_brain(context: &Context, request: &BrainRequest) -> Result<Response> {
    let no_vault = || {
        Error::new(Code::NoVault, "no vault is set up")
            .help("run `o2b setup`, which makes one, or name one with --vault")
    };
    let writer = open(context, &context.named_vault()?.ok_or_else(no_vault)?)?;
    let (plan, response) = brain_plan(context, writer.vault(), request)?;
    if response.overwritten.is_empty() {
        writer.commit(plan)?;
    } else {
        writer.commit_as(&context.now().format("init-%Y-%m-%d-%H%M%S"), plan)?;
    }
    Ok(response)
}

fn chosen_root(context: &Context) -> Result<PathBuf> {
    Ok(context.named_vault()?.unwrap_or_else(|| context.dirs.home.join(DEFAULT_VAULT)))
}

/// Makes the Brain's folders under `root`, and takes the lock.
fn open<'a>(context: &'a Context, root: &Path) -> Result<Writer<'a>> {
    context.refuse_store(root)?;
    for folder in FOLDERS {
        change::create_folder(&root.join(folder))?;
    }
    Writer::open(context, &context.vault_at(root))
}

/// Plans each of the Brain's own files that is missing, or that `force` puts back.
fn brain_plan(
    context: &Context,
    vault: &VaultDirs,
    request: &BrainRequest,
) -> Result<(Plan, Response)> {
    let identity = json!({ "schema_version": 1, "vault_id": random_hex::<16>()?, "created_at": context.now().with_millis() });
    let wanted = [
        (
            layout::SETTINGS,
            settings(Field::AGENT.optional(request.primary_agent.as_deref())?),
            request.force,
        ),
        (layout::MANUAL, upgrade::fresh_manual(), request.force),
        (layout::VAULT_ID, format!("{identity:#}\n"), false),
    ];
    let mut plan = Plan::default();
    let mut response = Response { vault: vault.root.clone(), ..Response::default() };
    for (name, text, may_overwrite) in
        wanted.into_iter().chain(GIT_FILES.map(|(name, text)| (name, text.to_owned(), false)))
    {
        let path = response.vault.join(name);
        let found = files::read_whole(&path)?;
        match &found {
            None => response.created.push(name.to_owned()),
            Some(found) if may_overwrite && found != text.as_bytes() => {
                response.overwritten.push(name.to_owned())
            }
            Some(_) => {
                response.skipped.push(name.to_owned());
                continue;
            }
        }
        plan.write(path, found, text);
    }
    Ok((plan, response))
}

/// The text of a new `_brain.yaml`. It spells out no default of a policy, which would later pass
/// for the user's choice.
fn settings(primary_agent: Option<String>) -> String {
    let primary_agent = primary_agent.map_or("null".to_owned(), |name| yaml::scalar(&name));
    let ignored = DEFAULT_IGNORED.map(|path| format!("    - {path}\n")).concat();
    format!(
        "# This vault's settings. To change how rules are learned, run `o2b policy init learning`.\n\
         schema_version: {SCHEMA_VERSION}\n\nprimary_agent: {primary_agent}\n\n\
         vault:\n  ignore_paths:\n{ignored}"
    )
}
