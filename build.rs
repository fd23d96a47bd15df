//! Embeds every policy and plugin by its folder, so that a new one, such as a host's, needs no Rust.
//!
//! The TOML files are also parsed ahead of time. Nearly every run loads one or two, and JSON reads
//! several times as fast. It also hashes the code of redaction, for the caches that depend on that.

use std::error::Error;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hasher};
use std::path::{self, Path};
use std::{env, fs};

use serde_json::{Map, Value};
use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    // To load the unwinder as a library of its own takes a twentieth of a hook's time.
    if env::var("TARGET")?.ends_with("-linux-gnu") {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    hash_redaction()?;
    embed_policies()?;
    embed_plugins()
}

/// The search index remembers where a note's secrets are. A release that masks more must not go by that.
fn hash_redaction() -> Result<(), Box<dyn Error>> {
    let mut hasher = DefaultHasher::new();
    for source in ["policies/secrets.toml", "src/text/redact.rs", "src/text/secrets"] {
        println!("cargo::rerun-if-changed={source}");
        for entry in WalkDir::new(source).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                hasher.write(&fs::read(path)?);
            }
        }
    }
    println!("cargo::rustc-env=O2B_REDACTION_HASH={:x}", hasher.finish());
    Ok(())
}

fn embed_plugins() -> Result<(), Box<dyn Error>> {
    let mut rows = String::new();
    for folder in ["hooks/plugins", ".hermes-plugin"] {
        println!("cargo::rerun-if-changed={folder}");
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if matches!(path.extension().and_then(OsStr::to_str), Some("js" | "py")) {
                let name = path.to_string_lossy().replace('\\', "/");
                rows += &format!("({name:?}, include_str!({:?})),", path::absolute(&path)?);
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("plugins.rs"), format!("&[{rows}]"))?)
}

fn embed_policies() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=policies");
    let mut files = String::new();
    for entry in WalkDir::new("policies").sort_by_file_name() {
        let path = entry?.into_path();
        let name = path.strip_prefix("policies")?.to_string_lossy().replace('\\', "/");
        let parsed = match path.extension().and_then(OsStr::to_str) {
            Some("toml") => {
                let parsed = parse(&name, &path).map_err(|error| format!("{name}: {error}"))?;
                format!("Some({parsed})")
            }
            Some("yaml") => "None".to_owned(),
            _ => continue,
        };
        let path = path::absolute(path)?;
        files += &format!(
            "BuiltIn {{ name: {name:?}, text: include_str!({path:?}), parsed: {parsed} }},"
        );
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("built_in.rs"), format!("&[{files}]"))?)
}

/// The Rust for a file's `Parsed`, which `policy::spec` describes.
fn parse(name: &str, path: &Path) -> Result<String, Box<dyn Error>> {
    let mut policy: Map<String, Value> = toml::from_str(&fs::read_to_string(path)?)?;
    policy.shift_remove("tests");
    // Redaction lies below the policy engine, and reads its forms by itself.
    if name == "secrets.toml" {
        let forms = Path::new(&env::var("OUT_DIR")?).join("secrets.json");
        fs::write(forms, serde_json::to_string(&policy)?)?;
    }
    let tables = policy.shift_remove("tables").unwrap_or_default();
    let mut rows = String::new();
    for (table, own_rows) in tables.as_object().into_iter().flatten() {
        for (id, row) in own_rows.as_object().into_iter().flatten() {
            let json = row.to_string();
            rows += &format!("ParsedRow {{ table: {table:?}, id: {id:?}, json: {json:?} }},");
        }
    }
    let decisions = policy.shift_remove("rules").unwrap_or_default();
    let mut rules = String::new();
    for (decision, own_rules) in decisions.as_object().into_iter().flatten() {
        let json = own_rules.to_string();
        rules += &format!("ParsedRules {{ decision: {decision:?}, json: {json:?} }},");
    }
    let json = serde_json::to_string(&policy)?;
    Ok(format!("Parsed {{ json: {json:?}, rows: &[{rows}], rules: &[{rules}] }}"))
}
