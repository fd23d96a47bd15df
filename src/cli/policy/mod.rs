//! `o2b policy`: tools for the people who write policies.

mod ci_formats;
mod diff;
mod explain;
mod init;
mod lint;
mod list;
mod schema;
mod set;
mod show;
mod test;

use super::reply::Reply;
use crate::authoring::reference;
use crate::context::Context;
use crate::error::Result;
use crate::policy::Layer;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the policies, and the files that override them
    List,
    Show(show::Args),
    Explain(explain::Args),
    Init(init::Args),
    Set(set::Args),
    Lint(lint::Args),
    Test(test::Args),
    Diff(diff::Args),
    Schema(schema::Args),
    /// Print every param, fact, outcome, function and problem code, as Markdown
    Reference,
}

impl Command {
    /// Whether errors are to be JSON even without `--json`.
    pub fn wants_json(&self) -> bool {
        matches!(self, Self::Lint(args) if args.format == lint::Format::Json)
    }
}

pub fn run(context: &Context, command: Command) -> Result<Reply> {
    match command {
        Command::List => list::run(context),
        Command::Show(args) => show::run(context, &args),
        Command::Explain(args) => explain::run(context, args),
        Command::Init(args) => init::run(context, &args),
        Command::Set(args) => set::run(context, &args),
        Command::Lint(args) => lint::run(context, &args),
        Command::Test(args) => test::run(context, &args),
        Command::Diff(args) => diff::run(context, &args),
        Command::Schema(args) => schema::run(&args),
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
