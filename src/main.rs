//! The `o2b` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    o2b::cli::run(&Vec::from_iter(std::env::args_os()))
}
