//! Search beside ripgrep, the index beside bare FTS5, and both with the embedding model.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::installation::{Installation, QUERY};
use crate::measure::{in_words, median, time};
use crate::server::Server;
use crate::workload::{self, Size};
use crate::{Args, ROUNDS, Result};

pub const NAME: &str = "Beside ripgrep and FTS5";
const COMMON_WORDS: &str = "plugin theme note";
const BARE_INDEX: &str =
    "CREATE VIRTUAL TABLE notes USING fts5(name, body, tokenize = 'porter unicode61');
    INSERT INTO notes SELECT name, CAST(data AS TEXT) FROM fsdir('vault') WHERE name LIKE '%.md';";

type Work<'w> = &'w mut dyn FnMut() -> Result<Duration>;

/// The median of each, when they take turns.
fn in_turns<const N: usize>(rounds: usize, mut works: [Work<'_>; N]) -> Result<[Duration; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (work, times) in works.iter_mut().zip(&mut times) {
            times.push(work()?);
        }
    }
    Ok(times.map(median))
}

fn print(work: &str, ours: Duration, peer: &str, theirs: Duration) {
    let ratio = theirs.div_duration_f64(ours);
    println!("| {work} | {} | {peer} | {} | {ratio:.2}× |", in_words(ours), in_words(theirs));
}

fn with_notes(args: &Args) -> Result<Installation> {
    let ours = Installation::ours()?;
    workload::notes(&ours.vault, args.vault.as_deref(), Size::Usual)?;
    Ok(ours)
}

pub fn compare(args: &Args) -> Result<()> {
    println!("\n| Work | o2b | Beside | | Ratio |\n|---|---|---|---|---|");
    let ours = with_notes(args)?;
    let mut bare_index = || {
        let taken = time(ours.command("sqlite3").arg("bare.db"), BARE_INDEX, None);
        fs::remove_file(ours.vault.with_file_name("bare.db"))?;
        taken
    };
    let [index, bare] = in_turns(
        ROUNDS,
        [&mut || time(&mut ours.o2b("search reindex"), "", None), &mut bare_index],
    )?;
    print("Full index", index, "Bare FTS5", bare);

    let patterns = || COMMON_WORDS.split(' ').flat_map(|word| ["-e", word]);
    let mut server = Server::start(&ours)?;
    let [command, call, ripgrep] = in_turns(
        5 * ROUNDS,
        [
            &mut || time(&mut ours.o2b(&format!("search query {COMMON_WORDS}")), "", None),
            &mut || server.time("brain_search", &json!({ "query": COMMON_WORDS })),
            &mut || time(ours.command("rg").arg("-il").args(patterns()).arg("vault"), "", None),
        ],
    )?;
    print("`search` for three common words", command, "`rg -il`", ripgrep);
    print("The same, from a running server", call, "`rg -il`", ripgrep);

    let Some(models) = &args.models else { return Ok(()) };
    let with_model = with_notes(args)?;
    with_model.add_models(models)?;
    let first_reading = time(&mut with_model.o2b("search index"), "", None)?;
    print("Full index, with the model", first_reading, "By words", index);
    let mut server = Server::start(&with_model)?;
    let question = format!("search query {QUERY}");
    let [by_words, command, call] = in_turns(
        5 * ROUNDS,
        [
            &mut || time(&mut ours.o2b(&question), "", None),
            &mut || time(&mut with_model.o2b(&question), "", None),
            &mut || server.time("brain_search", &json!({ "query": QUERY })),
        ],
    )?;
    print("`search` for a question, with the model", command, "By words", by_words);
    print(
        &format!("The same, from a running server of {} MB", server.megabytes()?),
        call,
        "The same",
        by_words,
    );
    Ok(())
}
