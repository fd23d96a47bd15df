//! Embeds every policy and plugin by its folder, so that a new one, such as a host's, needs no Rust.
//!
//! The TOML files are also parsed ahead of time. Nearly every run loads one or two, and JSON reads
//! several times as fast.

use std::error::Error;
use std::ffi::OsStr;
use std::path::{self, Path};
use std::{env, fs};

use serde_json::{Map, Value};
use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    embed_policies()?;
    embed_plugins()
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
    let mut rows = String::new();
    for entry in WalkDir::new("policies").sort_by_file_name() {
        let path = entry?.into_path();
        let name = path.strip_prefix("policies")?.to_string_lossy().replace('\\', "/");
        let json = match path.extension().and_then(OsStr::to_str) {
            Some("toml") => Some(without_tests(&path).map_err(|error| format!("{name}: {error}"))?),
            Some("yaml") => None,
            _ => continue,
        };
        // Redaction lies below the policy engine, and reads its forms by itself.
        if let Some(json) = json.as_ref().filter(|_| name == "secrets.toml") {
            fs::write(Path::new(&env::var("OUT_DIR")?).join("secrets.json"), json.to_string())?;
        }
        let json = json.map(|json| with_packed_rows(json).to_string());
        let path = path::absolute(path)?;
        rows +=
            &format!("BuiltIn {{ name: {name:?}, text: include_str!({path:?}), json: {json:?} }},");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("built_in.rs"), format!("&[{rows}]"))?)
}

fn without_tests(path: &Path) -> Result<Value, Box<dyn Error>> {
    let mut policy: Map<String, Value> = toml::from_str(&fs::read_to_string(path)?)?;
    policy.shift_remove("tests");
    Ok(policy.into())
}

/// Makes each row of a table one string of JSON, so that a run parses only the rows that it needs.
fn with_packed_rows(mut policy: Value) -> Value {
    let tables = policy
        .get_mut("tables")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(Map::values_mut);
    for row in tables.filter_map(Value::as_object_mut).flat_map(Map::values_mut) {
        *row = row.to_string().into();
    }
    policy
}
