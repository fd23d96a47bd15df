//! Input past a limit is refused by name, without being read into memory.

use std::fs::File;

use crate::sandbox::{Output, Sandbox, assert_has};

#[cfg(target_os = "linux")]
#[test]
fn a_gigabyte_in_any_file_is_refused_under_a_memory_cap() {
    let cases = [
        (".config/open-second-brain/config.yaml", "brain list", "256 KiB"),
        ("SecondBrain/Brain/_brain.yaml", "brain list", "256 KiB"),
        ("SecondBrain/Brain/policies/learning.toml", "brain dream", "256 KiB"),
        ("SecondBrain/Brain/preferences/pref-big.md", "brain why big", "256 KiB"),
        ("SecondBrain/Brain/log/2026-02-01.desk.jsonl", "brain dream", "64 MiB"),
        ("SecondBrain/Brain/log/2026-03-01.desk.md", "brain note hello", "64 MiB"),
        ("SecondBrain/Brain/active.md", "brain teach Hello", "256 MiB"),
        ("SecondBrain/Brain/truth/claims.desk.jsonl", "brain truth", "256 MiB"),
        (
            "SecondBrain/.open-second-brain/instruction-block.lock.json",
            "install --target codex",
            "256 MiB",
        ),
        ("SecondBrain/.open-second-brain/hook-audit/2026-W09.jsonl", "receipts", "256 MiB"),
        (".cursor/mcp.json", "install --target cursor", "32 MiB"),
        ("session.jsonl", "brain import-session session.jsonl", "256 MiB"),
    ];
    for (file, line, limit) in cases {
        let sandbox = Sandbox::new();
        sandbox.write_home(file, "");
        File::create(sandbox.home.join(file)).unwrap().set_len(1 << 30).unwrap();
        let mut capped = sandbox.program("/bin/sh");
        capped
            .args(["-c", "ulimit -d 500000 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_o2b")])
            .args(sandbox.command(line).get_args());
        let told = Output::of(&mut capped, b"").fails(1);
        [limit, file.rsplit('/').next().unwrap()].iter().for_each(|part| assert_has(&told, part));
    }
}

#[test]
fn a_host_file_of_countless_values_is_refused_and_a_long_argument_is_not_echoed() {
    let sandbox = Sandbox::new();
    sandbox.write_home(".cursor/mcp.json", format!("{{\"a\": [{}0]}}", "0,".repeat(1_000_001)));
    assert_has(&sandbox.run("install --target cursor").fails(1), "more than 1000000 values");
    assert!(
        sandbox.run(&format!("install --target {}", "x".repeat(100_000))).fails(2).len() < 3000
    );
}
