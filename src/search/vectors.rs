//! Building the vectors of a vault's pages.
//!
//! [`build`] reads each page whose text has none yet, cuts it into passages, and has the model read
//! those that are new. It saves every batch, so a run that is stopped loses a second or two. A search
//! that finds the vectors behind [leaves that running](start) and goes on by words.

use std::thread;
use std::time::Duration;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use tracing::debug_span;

use super::policy::{self, Params};
use crate::brain::index::Document;
use crate::brain::{Brain, tools};
use crate::env::memo::quick_hash;
use crate::env::{Context, VaultDirs, background, platform};
use crate::error::Result;
use crate::meaning::store::{Place, Signs, Store};
use crate::meaning::{Embedder, Installed, signs};
use crate::text::{passages, words};

/// The name of the lock.
const WORK: &str = "vectors";
/// The lock of someone who waits for them. The process in the background then makes way, since it has the lowest priority.
const HASTE: &str = "vectors-wanted";
const BATCH_PAGES: usize = 32;
const BATCH_PASSAGES: usize = 128;
/// How often a run that waits for another looks how far that is.
const POLL: Duration = Duration::from_millis(100);
const PROGRESS: &str = "Reading for meaning";

/// How many different texts have their vectors.
#[derive(Debug, Default, Serialize)]
pub struct Coverage {
    pub done: usize,
    pub total: usize,
    /// The size of their file.
    pub bytes: u64,
}

/// How the vectors stand against the index, as that is now. `None` without a model.
pub fn coverage(brain: &Brain<'_>) -> Result<Option<Coverage>> {
    let Some(installed) = Installed::find(brain.context) else { return Ok(None) };
    let wanted = brain.peek_at_index(|index| index.text_hashes()).unwrap_or_default();
    let store = Store::open(&brain.vault, &installed.model)?;
    Ok(Some(Coverage {
        done: store.pages()?.intersection(&wanted).count(),
        total: wanted.len(),
        bytes: store.path.metadata().map_or(0, |metadata| metadata.len()),
    }))
}

/// Leaves [`build_in_background`] running, unless that is switched off or is running already.
pub fn start(context: &Context, vault: &VaultDirs) {
    if background::is_on(context) != Some(false)
        && matches!(background::try_turn(vault, WORK), Ok(Some(_)))
    {
        let mut command = background::command(context, vault, &["search", "index", "--background"]);
        // The vectors serve every project, whoever has asked for them. The process tells nobody of what it reads.
        let tools::Params { agent_variables, .. } = context.machine_policy(&tools::SPEC).params();
        for variable in agent_variables {
            command.env_remove(variable);
        }
        background::detach(&mut command);
    }
}

/// Builds them with the time that no other program wants, unless another process is at it.
pub fn build_in_background(context: &Context) -> Result<()> {
    platform::yield_to_others();
    let brain = Brain::open(context)?;
    match (Installed::find(context), background::try_turn(&brain.vault, WORK)?) {
        (Some(installed), Some(_turn)) => {
            build(&brain, &installed, || Ok(background::try_turn(&brain.vault, HASTE)?.is_some()))
        }
        _ => Ok(()),
    }
}

/// Returns once every page has its vectors, be it by this process or by another.
pub fn wait_for(brain: &Brain<'_>) -> Result<()> {
    let Some(installed) = Installed::find(brain.context) else { return Ok(()) };
    let mut haste = None;
    loop {
        if let Some(_turn) = background::try_turn(&brain.vault, WORK)? {
            return build(brain, &installed, || Ok(true));
        }
        if haste.is_none() {
            haste = background::try_turn(&brain.vault, HASTE)?;
        }
        let Coverage { done, total, .. } = coverage(brain)?.unwrap_or_default();
        (brain.context.progress)(PROGRESS, done, total);
        thread::sleep(POLL);
    }
}

/// Adds the vectors that are missing, the latest notes first, and drops those of texts that have gone.
fn build(
    brain: &Brain<'_>,
    installed: &Installed,
    may_go_on: impl Fn() -> Result<bool>,
) -> Result<()> {
    let _step = debug_span!("build_vectors").entered();
    let Params { stop_words, .. } = policy::load(brain)?.params();
    let (documents, wanted, texts) = brain.with_index(|index| {
        Ok((index.documents()?, index.text_hashes()?, index.summary()?.texts))
    })?;
    let store = Store::open(&brain.vault, &installed.model)?;
    let known = store.pages()?;
    let missing = documents
        .iter()
        .filter(|document| document.text_hash.is_some_and(|hash| !known.contains(&hash)));
    let missing = missing.unique_by(|document| document.text_hash);
    let missing = missing.sorted_by_key(|document| document.date.as_if_utc()).rev().collect_vec();

    let mut left = missing.len();
    for batch in missing.chunks(BATCH_PAGES) {
        if !may_go_on()? {
            break;
        }
        (brain.context.progress)(PROGRESS, wanted.len() - left, wanted.len());
        add(brain, &store, &*installed.load()?, batch, &stop_words)?;
        left -= batch.len();
    }
    (brain.context.progress)(PROGRESS, wanted.len(), wanted.len());

    // Some are still missing if a note has changed meanwhile, or is not for this caller.
    let present = store.pages()?;
    if present.is_superset(&wanted) && !store.is_finished_for(texts)? {
        store.finish(&present.difference(&wanted).copied().collect_vec(), texts)?;
    }
    Ok(())
}

fn add(
    brain: &Brain<'_>,
    store: &Store,
    embedder: &Embedder,
    batch: &[&Document],
    stop_words: &[String],
) -> Result<()> {
    let mut pages = Vec::new();
    let mut new = Vec::new();
    for page in batch.iter().filter_map(|document| brain.page(document)) {
        let mut places = Vec::new();
        for passage in passages::cut(&page.title(), &page.text) {
            let hash = quick_hash(&passage.text).cast_signed();
            places.push(Place { span: passage.span, passage: hash });
            if !store.has_passage(hash)? {
                new.push((hash, passage.text));
            }
        }
        pages.extend(page.text_hash().map(|hash| (hash, places)));
    }
    for passages in
        new.into_iter().unique_by(|(hash, _)| *hash).collect_vec().chunks(BATCH_PASSAGES)
    {
        let read =
            passages.par_iter().map(|(hash, text)| Ok((*hash, read(embedder, text, stop_words)?)));
        store.add_passages(&read.collect::<Result<Vec<_>>>()?)?;
    }
    store.add_pages(&pages)
}

/// The vectors of one passage. No query looks for a stop word, so those take no room.
fn read(embedder: &Embedder, text: &str, stop_words: &[String]) -> Result<Signs> {
    let Some(embedding) = embedder.embed(text)? else { return Ok(Signs::default()) };
    let telling = embedding.words.iter().filter(|word| {
        let bare = word.text.trim_matches(|c: char| !c.is_alphanumeric());
        !stop_words.iter().any(|stop| words::same(stop, bare))
    });
    Ok(Signs {
        gist: signs::cut(&embedding.gist).collect(),
        tokens: telling.flat_map(|word| &word.tokens).flat_map(signs::cut).collect(),
    })
}
