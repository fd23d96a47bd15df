//! The benchmark: `cargo bench -- --help`. docs/performance.md has its method and its figures.

mod checks;
mod decision;
mod installation;
mod measure;
mod peers;
mod server;
mod turns;
mod width;
mod workload;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Parser;

use installation::Installation;
use measure::Figure;
use workload::Size;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The programs take turns, so that a noisy moment hits them alike.
const ROUNDS: usize = 7;
/// A program that has had this long sits out the remaining rounds of a row.
const PATIENCE: Duration = Duration::from_secs(40);

/// Time whole runs of o2b, at a heavy user's size and at ten times it
#[derive(Debug, Parser)]
struct Args {
    /// The `o2b` of the TypeScript Open Second Brain, with its `o2b-hook` beside it
    #[arg(long, value_name = "PROGRAM")]
    peer: Option<PathBuf>,
    /// A folder of notes to index and search, in place of generated ones. It is copied
    #[arg(long, value_name = "DIR")]
    vault: Option<PathBuf>,
    /// A program that is given a Rego file and a JSON input, and prints the microseconds that
    /// one evaluation of `data.lessons.blocked` takes
    #[arg(long, value_name = "PROGRAM")]
    regorus: Option<PathBuf>,
    /// The `cc-safety-net` of the npm package, by its full path
    #[arg(long, value_name = "PROGRAM")]
    safety_net: Option<PathBuf>,
    /// The native `codex`, by its full path
    #[arg(long, value_name = "PROGRAM")]
    codex: Option<PathBuf>,
    /// A model hub's home that has the default embedding model, for the rows that use it
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,
    /// Only the rows whose name holds this
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

struct Row {
    name: &'static str,
    /// How many times faster than the peer we mean to be.
    target: Option<f64>,
    measure: fn(&Installation) -> Result<Figure>,
}

const fn row(name: &'static str, target: f64, measure: fn(&Installation) -> Result<Figure>) -> Row {
    Row { name, target: Some(target), measure }
}

/// In this order, since each row finds the vault as the one before has left it.
const OF_A_BRAIN: [Row; 6] = [
    row("`brain dream`", 250.0, Installation::dream),
    row("SessionStart hook", 20.0, Installation::session_start),
    Row {
        name: "SessionStart after an edit",
        target: None,
        measure: Installation::start_after_edit,
    },
    row("PreToolUse hook", 10.0, Installation::before_tool),
    row("`o2b mcp`, to `tools/list`", 25.0, Installation::list_tools),
    row("`brain feedback`", 20.0, Installation::feedback),
];
const OF_NOTES: [Row; 2] =
    [row("Full index", 15.0, Installation::index), row("`search`", 5.0, Installation::search)];

fn main() -> Result<()> {
    let args = Args::parse();
    println!("| Work | o2b | Peer | Ratio | Target | o2b at 10× | Growth |");
    println!("|---|---|---|---|---|---|---|");
    compare(&args, &OF_A_BRAIN, workload::year_of_use)?;
    if checks::NAME.contains(&args.only) {
        checks::compare(&args)?;
    }
    if turns::NAME.contains(&args.only) {
        turns::compare()?;
    }
    compare(&args, &OF_NOTES, |vault, size| workload::notes(vault, args.vault.as_deref(), size))?;
    if peers::NAME.contains(&args.only) {
        peers::compare(&args)?;
    }
    if decision::NAME.contains(&args.only) {
        let (ours, peer) = decision::microseconds(args.regorus.as_deref())?;
        let peer =
            peer.map_or(" |".to_owned(), |peer| format!("{peer:.1} µs | {:.1}×", peer / ours));
        println!("| {} | {ours:.1} µs | {peer} | 1× | | |", decision::NAME);
    }
    if width::NAME.contains(&args.only) {
        width::survey(&args)?;
    }
    Ok(())
}

/// The peer is left out at the large size: one of its dreams takes a minute at the usual one.
fn compare(args: &Args, rows: &[Row], fill: impl Fn(&Path, Size) -> Result<()>) -> Result<()> {
    let rows: Vec<_> = rows.iter().filter(|row| row.name.contains(&args.only)).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let [usual, large] = [Installation::ours()?, Installation::ours()?];
    let peer = args.peer.as_deref().map(Installation::peer).transpose()?;
    fill(&usual.vault, Size::Usual)?;
    fill(&large.vault, Size::Large)?;
    peer.iter().try_for_each(|peer| fill(&peer.vault, Size::Usual))?;
    // The peer shows what its last dream has written, and `--only` may have left that row out.
    if rows[0].name.starts_with("SessionStart") {
        peer.iter().try_for_each(|peer| peer.run(&peer.job("brain dream")))?;
    }

    for Row { name, target, measure } in rows {
        let mut figures =
            in_turns([&usual, &large].into_iter().chain(&peer), *measure)?.into_iter();
        let (usual, large) = figures.next().zip(figures.next()).ok_or("no figures")?;
        let peer = figures.next();
        let peer =
            peer.map_or(" |".to_owned(), |peer| format!("{peer} | {:.1}×", peer.against(&usual)));
        let target = target.map(|target| format!("{target}×")).unwrap_or_default();
        println!(
            "| {name} | {usual} | {peer} | {target} | {large} | {:.1}× |",
            large.against(&usual)
        );
    }
    Ok(())
}

fn in_turns<'a, T: 'a>(
    programs: impl Iterator<Item = &'a T>,
    measure: impl Fn(&T) -> Result<Figure>,
) -> Result<Vec<Figure>> {
    let mut tallies: Vec<_> =
        programs.map(|program| (program, Duration::ZERO, Vec::new())).collect();
    for _ in 0..ROUNDS {
        for (program, spent, figures) in
            tallies.iter_mut().filter(|(_, spent, _)| *spent < PATIENCE)
        {
            let started = Instant::now();
            figures.push(measure(program)?);
            *spent += started.elapsed();
        }
    }
    Ok(tallies.into_iter().filter_map(|(.., figures)| Figure::middle_of(figures)).collect())
}
