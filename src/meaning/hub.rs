//! A model's files in the model hub's cache, which other programs share.
//!
//! [`Part::state`] says whether a file is there and is the one that the policy pins.
//! [`Part::bring`] fetches or copies it, and puts it in place only once its hash is right.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::policy::{Model, Pin};
use crate::env::Context;
use crate::env::memo::{Memo, Stamp};
use crate::error::{Code, Error, Result};
use crate::models::transport;

const ENDPOINT: &str = "https://huggingface.co";
const PATIENCE: Duration = Duration::from_secs(60);
/// A download that has stalled ends when even this speed would have finished it.
const LEAST_BYTES_A_SECOND: u64 = 50_000;
const BLOCK_BYTES: usize = 256 * 1024;

/// One file of a model.
#[derive(Debug)]
pub struct Part<'m> {
    model: &'m Model,
    pub name: &'static str,
    pub pin: &'m Pin,
    /// Its place in the cache.
    pub path: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Sound,
    Missing,
    Damaged,
}

/// The folder in which the hub's own clients keep models.
pub fn cache(context: &Context) -> PathBuf {
    let named = |variable| {
        let value = context.env(variable).filter(|value| !value.is_empty());
        value.map(|path| context.resolve(Path::new(path)))
    };
    let caches = || named("XDG_CACHE_HOME").unwrap_or_else(|| context.dirs.home.join(".cache"));
    let home = || named("HF_HOME").unwrap_or_else(|| caches().join("huggingface"));
    named("HF_HUB_CACHE").unwrap_or_else(|| home().join("hub"))
}

/// The weights and the tokenizer of `model`.
pub fn parts<'m>(context: &Context, model: &'m Model) -> [Part<'m>; 2] {
    let repository = format!("models--{}", model.repository.replace('/', "--"));
    let folder = cache(context).join(repository).join("snapshots").join(&model.revision);
    [("model.safetensors", &model.weights), ("tokenizer.json", &model.tokenizer)]
        .map(|(name, pin)| Part { model, name, pin, path: folder.join(name) })
}

impl Part<'_> {
    /// The file is hashed once, and again when its stamp has changed.
    pub fn state(&self, context: &Context) -> State {
        if !self.path.exists() {
            return State::Missing;
        }
        let folder = context.dirs.cache.join("models");
        let memo = Memo::open(context, &folder, self.pin, Stamp::from_path(&self.path));
        let is_sound = memo.get().unwrap_or_else(|| {
            let checked =
                File::open(&self.path).and_then(|file| self.pour(file, io::sink(), |_| {}));
            checked.inspect(|is_sound| memo.put(is_sound)).unwrap_or(false)
        });
        if is_sound { State::Sound } else { State::Damaged }
    }

    /// The address that it is fetched from.
    pub fn url(&self, context: &Context) -> String {
        let endpoint = context.env("HF_ENDPOINT").filter(|url| !url.is_empty()).unwrap_or(ENDPOINT);
        let Model { repository, revision, .. } = self.model;
        format!("{}/{repository}/resolve/{revision}/{}", endpoint.trim_end_matches('/'), self.name)
    }

    /// Copies the file from the folder `from`, or else fetches it. `progress` is told the bytes so far.
    pub fn bring(
        &self,
        context: &Context,
        from: Option<&Path>,
        progress: impl Fn(u64),
    ) -> Result<()> {
        let source: Box<dyn Read> = match from.map(|folder| folder.join(self.name)) {
            Some(path) => Box::new(File::open(&path).map_err(Error::io("read", &path))?),
            None => Box::new(self.request(context)?),
        };
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).map_err(Error::io("make", folder))?;
        // A run that is interrupted leaves this file, and the next one writes over it.
        let staged = self.path.with_extension("incomplete");
        let poured = File::create(&staged).and_then(|file| self.pour(source, file, progress));
        let outcome = match poured {
            Ok(true) => fs::rename(&staged, &self.path).map_err(Error::io("write", &self.path)),
            Ok(false) => {
                let message = format!(
                    "{} does not have the size and the hash that the embeddings policy pins",
                    self.name
                );
                let Model { repository, revision, .. } = self.model;
                Err(Error::new(Code::Unreadable, message).help(format!(
                    "it was not installed; it must be that of {repository} at {revision}"
                )))
            }
            Err(cause) => {
                Err(Error::new(Code::Io, format!("cannot install {}: {cause}", self.name))
                    .help("run the command again"))
            }
        };
        outcome.inspect_err(|_| drop(fs::remove_file(&staged)))
    }

    fn request(&self, context: &Context) -> Result<impl Read + use<>> {
        let longest = PATIENCE + Duration::from_secs(self.pin.bytes / LEAST_BYTES_A_SECOND);
        let config = transport::client()
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_response(Some(PATIENCE))
            .timeout_recv_body(Some(longest));
        let response =
            config.build().new_agent().get(self.url(context)).call().map_err(|cause| {
                Error::new(
                    Code::Io,
                    format!("cannot fetch {} from the model hub: {cause}", self.name),
                )
                .help(
                    "check the network, name a mirror in HF_ENDPOINT, or give a folder with --from",
                )
            })?;
        Ok(response.into_body().into_reader())
    }

    /// Copies `source` to `sink`, and says whether it is the pinned file. It stops just past that file's size.
    fn pour(
        &self,
        source: impl Read,
        mut sink: impl Write,
        progress: impl Fn(u64),
    ) -> io::Result<bool> {
        let mut source = source.take(self.pin.bytes + 1);
        let mut hasher = Sha256::new();
        let mut block = vec![0; BLOCK_BYTES];
        let mut done = 0;
        while let length @ 1.. = source.read(&mut block)? {
            hasher.update(&block[..length]);
            sink.write_all(&block[..length])?;
            done += length as u64;
            progress(done);
        }
        Ok(hex::encode(hasher.finalize()) == self.pin.sha256)
    }
}
