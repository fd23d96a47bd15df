//! The `o2b` binary.

use std::process::ExitCode;

#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    o2b::cli::run(&std::env::args_os().collect::<Vec<_>>())
}
