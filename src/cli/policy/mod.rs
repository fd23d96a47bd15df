//! `o2b policy`: tools for the people who write policies. The work is done in `authoring`.
//!
//! `inspect` prints policies, `edit` writes overrides, and `check` lints and tests them. `explain`
//! shows how one decision comes out, and `diff` what an override would change.

mod check;
mod edit;
mod explain;
mod inspect;

use super::reply::Reply;
use crate::authoring::reference;
use crate::env::Context;
use crate::error::Result;
use crate::policy::Layer;

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the policies, and the files that override them
    List,
    Show(inspect::ShowArgs),
    Explain(explain::ExplainArgs),
    Init(edit::InitArgs),
    Set(edit::SetArgs),
    Lint(check::LintArgs),
    Test(check::TestArgs),
    Diff(explain::DiffArgs),
    Schema(inspect::SchemaArgs),
    /// Print every param, fact, outcome, function and problem code, as Markdown
    Reference,
}

impl Command {
    /// Whether errors are to be JSON even without `--json`.
    pub fn wants_json(&self) -> bool {
        matches!(self, Self::Lint(args) if args.format == super::annotations::Format::Json)
    }
}

/// Runs one verb of `policy`.
pub fn run(context: &Context, command: Command) -> Result<Reply> {
    match command {
        Command::List => inspect::list(context),
        Command::Show(args) => inspect::show(context, &args),
        Command::Explain(args) => explain::explain(context, args),
        Command::Init(args) => edit::init(context, &args),
        Command::Set(args) => edit::set(context, &args),
        Command::Lint(args) => check::lint(context, &args),
        Command::Test(args) => check::test(context, &args),
        Command::Diff(args) => explain::diff(context, &args),
        Command::Schema(args) => inspect::schema(&args),
        Command::Reference => reference::reference().map(Reply::verbatim),
    }
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum LayerName {
    /// Brain/policies/, which is synced to your other devices
    Vault,
    /// policies/ beside this machine's config.yaml
    Machine,
}

impl From<LayerName> for Layer {
    fn from(name: LayerName) -> Self {
        match name {
            LayerName::Vault => Self::Vault,
            LayerName::Machine => Self::Machine,
        }
    }
}
