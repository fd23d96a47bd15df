//! The `o2b` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    o2b::cli::run(&std::env::args_os().collect::<Vec<_>>())
}
