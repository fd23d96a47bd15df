//! `o2b search model install`: bringing a model onto this machine.
//!
//! It is a consent lane, since it is the one command that downloads anything.

use std::path::PathBuf;

use serde::Serialize;

use super::hub::{self, Part, State};
use super::policy::{self, Model, SPEC, Wish};
use crate::change::consent::{self, Groundwork, Ladder, Outcome, Proposal};
use crate::env::{Actor, Context};
use crate::error::{Code, Error, Result};

/// The name of the lane.
pub const LANE: &str = "model-install";
/// The key of `config.yaml` that names the model.
const SETTING: &str = "embedding_model";

#[derive(Debug, Default, clap::Args)]
pub struct Request {
    /// english, multilingual, or another row of the embeddings policy [default: the configured one, or else english]
    pub name: Option<String>,
    /// Copy model.safetensors and tokenizer.json from this folder, and use no network
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
}

/// The model that was asked for.
#[derive(Debug, Serialize)]
pub struct Details {
    pub model: String,
    pub repository: String,
    pub revision: String,
    pub folder: PathBuf,
    /// How much has to be fetched or copied.
    pub bytes: u64,
}

/// Previews the install, and makes it if `consent` allows. It needs no vault.
pub fn install(
    context: &Context,
    request: &Request,
    consent: &consent::Request<'_>,
) -> Result<Outcome<Details>> {
    if context.actor == Actor::Agent {
        return Err(Error::new(Code::Refused, "only the user may install a model")
            .help("ask the user to run `o2b search model install` in a terminal of their own"));
    }
    let policy = context.policy(None, &SPEC)?;
    let wish = Wish::from_policy(&policy);
    let first = policy.rows::<Model>().swap_remove(0).0;
    let in_use = match &wish {
        Wish::Named(name) => Some(name.clone()),
        Wish::Auto => super::first_present(context, &policy).map(|(name, _)| name),
        Wish::Off => None,
    };
    let name = request.name.as_ref().or(in_use.as_ref()).unwrap_or(&first);
    let model = policy::find(&policy, name)?;
    let will_be_used =
        in_use.as_ref().map_or(wish == Wish::Auto && *name == first, |used| used == name);

    let parts = hub::parts(context, &model);
    let wanted: Vec<_> = parts.iter().filter(|part| part.state(context) != State::Sound).collect();
    let from = request.from.as_ref().map(|folder| context.resolve(folder));
    let source = |part: &&Part<'_>| match from.as_ref().map(|folder| folder.join(part.name)) {
        None => Ok(part.url(context)),
        Some(path) if path.is_file() => Ok(context.display(&path)),
        Some(path) => {
            Err(Error::new(Code::NotFound, format!("there is no {}", context.display(&path))).help(
                format!("put model.safetensors and tokenizer.json of {} there", model.repository),
            ))
        }
    };
    let details = Details {
        model: name.clone(),
        repository: model.repository.clone(),
        revision: model.revision.clone(),
        folder: parts[0].path.parent().map(PathBuf::from).unwrap_or_default(),
        bytes: wanted.iter().map(|part| part.pin.bytes).sum(),
    };
    let downloads = wanted.iter().map(source).collect::<Result<Vec<_>>>()?;
    let verb = if from.is_some() { "Copy" } else { "Fetch" };
    let size = format!(
        "{verb} {} MB into {}:",
        details.bytes.div_ceil(1_000_000),
        context.display(&hub::cache(context))
    );
    let proposal = Proposal {
        summary: format!("install the embedding model `{name}`"),
        target: model.repository.clone(),
        listing: (!downloads.is_empty())
            .then_some(size)
            .into_iter()
            .chain(downloads.clone())
            .collect(),
        notes: vec![
            "With it, o2b finds a rule or a note that says the same in other words.".to_owned(),
            format!("It is {} ({}), and runs on this machine.", model.about, model.licence),
        ],
        groundwork: Groundwork {
            settings: (!will_be_used).then(|| (SETTING, name.clone())).into_iter().collect(),
            ..Groundwork::default()
        },
        downloads,
        ..Proposal::default()
    };

    let total = details.bytes;
    let kilobytes = |bytes: u64| bytes.div_ceil(1000) as usize;
    let bring = || {
        let mut done = 0;
        for part in &wanted {
            let tell = |bytes: u64| {
                (context.progress)(
                    "Installing, in KB",
                    kilobytes((done + bytes).min(total)),
                    kilobytes(total),
                )
            };
            part.bring(context, from.as_deref(), tell)?;
            done += part.pin.bytes;
        }
        Ok(())
    };
    let vault = context.vault().unwrap_or_else(|_| context.vault_at(&context.dirs.state));
    Ladder::new(context, &vault, LANE)?.climb_to_download(consent, &proposal, details, bring)
}
