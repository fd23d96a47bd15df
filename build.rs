//! Parses the built-in TOML policies ahead of time. Nearly every run loads one or two, and JSON
//! reads several times as fast.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use serde_json::{Map, Value};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=policies");
    let mut rows = String::new();
    for folder in ["", "hosts/"] {
        let listing = fs::read_dir(Path::new("policies").join(folder))?;
        let mut names =
            listing.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>()?;
        names.sort();
        for name in
            names.iter().filter_map(|name| name.to_str()).filter(|name| name.ends_with(".toml"))
        {
            let name = format!("{folder}{name}");
            let text = fs::read_to_string(Path::new("policies").join(&name))?;
            let mut policy: Map<String, Value> =
                toml::from_str(&text).map_err(|error| format!("{name}: {error}"))?;
            policy.shift_remove("tests");
            rows.push_str(&format!("({name:?}, {:?}),\n", Value::Object(policy).to_string()));
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("preparsed.rs"), format!("&[{rows}]"))?)
}
