//! Telling how alike two texts are in meaning, by a small model that runs in this process.
//!
//! [`Installed::find`] gives the model in use, or nothing if there is none. Every caller then works
//! by words alone. A hook never gets one.
//!
//! - [`policy`] lists the models, `hub` keeps their files, and [`install`] brings them.
//! - `embedder` turns a text into vectors, by `bert`, `linear` and `weights`.
//! - [`store`] keeps the vectors of one vault, and [`signs`] has the small form that a note's take.
//! - [`rules`] compares rules. Notes are compared in `search`.

mod bert;
mod embedder;
mod hub;
pub mod install;
mod linear;
pub mod policy;
pub mod rules;
pub mod signs;
pub mod store;
mod weights;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use tracing::{debug, debug_span};

use crate::env::memo::Stamp;
use crate::env::{Context, Door};
use crate::error::{Code, Error, Result};
use crate::policy::Policy;
pub use embedder::{Embedder, Embedding, Vector};
use hub::State;
use policy::{Model, SPEC, Wish};

/// The model that this process has loaded, and the stamp of its files. A server loads it once.
static LOADED: Mutex<Option<(Stamp, Arc<Embedder>)>> = Mutex::new(None);

/// The model in use. Its files are on this machine, and are those that the policy pins.
pub struct Installed {
    pub name: String,
    pub model: Model,
    weights: PathBuf,
    tokenizer: PathBuf,
}

/// Whether a model is in use, and if not, why.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Status {
    Ready {
        model: String,
    },
    #[default]
    NotInstalled,
    Off,
    /// It is damaged, or the settings name one that is not there.
    Unusable {
        why: String,
    },
}

impl Installed {
    /// On a machine that has no cache of models, this costs one look at a folder.
    pub fn find(context: &Context) -> Option<Self> {
        if context.door == Door::Hook || !hub::cache(context).is_dir() {
            return None;
        }
        Self::choose(context).inspect_err(|status| debug!(?status, "no embedding model")).ok()
    }

    fn choose(context: &Context) -> Result<Self, Status> {
        let policy = context.machine_policy(&SPEC);
        let (name, model) = match Wish::from_policy(&policy) {
            Wish::Off => return Err(Status::Off),
            Wish::Auto => first_present(context, &policy).ok_or(Status::NotInstalled)?,
            Wish::Named(name) => {
                let model = policy::find(&policy, &name);
                (name, model.map_err(|error| Status::Unusable { why: error.to_string() })?)
            }
        };
        let parts = hub::parts(context, &model);
        for part in &parts {
            let fault = match part.state(context) {
                State::Sound => continue,
                State::Missing => "lacks its",
                State::Damaged => "has a damaged",
            };
            let why = format!("the embedding model `{name}` {fault} {}", part.name);
            return Err(Status::Unusable { why });
        }
        let [weights, tokenizer] = parts.map(|part| part.path);
        Ok(Self { name, model, weights, tokenizer })
    }

    /// Reads the model, unless this process has done so before.
    pub fn load(&self) -> Result<Arc<Embedder>> {
        let _step = debug_span!("load_embedding_model").entered();
        let stamp = Stamp::from_path(&self.weights).and(Stamp::from_path(&self.tokenizer));
        let loaded = || LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let known = loaded().clone();
        if let Some((kept, embedder)) = known
            && stamp.matches(kept.settled())
            && embedder.model == self.model
        {
            return Ok(embedder);
        }
        let embedder = Embedder::load(self.model.clone(), &self.weights, &self.tokenizer).map_err(
            |cause| {
                let message = format!("the embedding model `{}` does not load: {cause}", self.name);
                Error::new(Code::Unreadable, message).help("check its row in the embeddings policy")
            },
        )?;
        Ok(loaded().insert((stamp, Arc::new(embedder))).1.clone())
    }
}

/// Loads the model, to say how it stands.
pub fn status(context: &Context) -> Status {
    let try_out = |installed: Installed| match installed.load() {
        Ok(_) => Status::Ready { model: installed.name },
        Err(error) => Status::Unusable { why: error.to_string() },
    };
    Installed::choose(context).map_or_else(|status| status, try_out)
}

/// The first model whose weights are in the hub's cache, sound or not.
fn first_present(context: &Context, policy: &Policy) -> Option<(String, Model)> {
    policy
        .rows::<Model>()
        .into_iter()
        .find(|(_, model)| hub::parts(context, model)[0].path.exists())
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const BY_WORDS: &str = "so rules and notes are matched by their words alone";
        match self {
            Self::Ready { model } => write!(out, "{model}"),
            Self::NotInstalled => {
                write!(out, "none, {BY_WORDS}; `o2b search model install` fetches one")
            }
            Self::Off => write!(out, "switched off, {BY_WORDS}"),
            Self::Unusable { why } => write!(out, "{why}, {BY_WORDS}"),
        }
    }
}
