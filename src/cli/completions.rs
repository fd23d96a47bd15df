use clap_complete::Shell;

use super::reply::Reply;

/// Print the completion script for a shell
///
/// For bash, add `source <(o2b completions bash)` to ~/.bashrc.
#[derive(Debug, clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args) -> Reply {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::definition(), "o2b", &mut script);
    Reply::verbatim(String::from_utf8_lossy(&script))
}
