//! The claims that the docs make about the source itself.

use crate::sandbox::{Sandbox, files_under, source};

/// From the doors down. A module may use those in later rows.
const ROWS: [&[&str]; 17] = [
    &["cli"],
    &["mcp", "hook"],
    &["views"],
    &["doctor"],
    &["authoring", "upkeep"],
    &["lessons", "triggers"],
    &["guard", "hosts", "notes", "sessions", "skills", "knowledge"],
    &["search", "toolset"],
    &["models"],
    &["brain"],
    &["index"],
    &["vault"],
    &["change"],
    &["context", "cursor"],
    &["error"],
    &["policy", "time"],
    &["text", "platform"],
];

#[test]
fn modules_use_only_those_below_them() {
    let row_of = |module: &str| ROWS.iter().position(|row| row.contains(&module));
    for (name, text) in files_under(&source("src")) {
        let module = name.split(['/', '.']).next().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let own =
            row_of(module).unwrap_or_else(|| panic!("{module} has no place in the architecture"));
        for path in text.split("crate::").skip(1) {
            let used = path.split(|c: char| !c.is_alphabetic()).next().unwrap();
            assert!(
                used == module || row_of(used).is_none_or(|row| row > own),
                "{name} uses {used}"
            );
        }
    }
}

#[test]
fn committed_schemas_are_those_of_the_types() {
    let sandbox = Sandbox::bare();
    for spec in o2b::authoring::REGISTRY.iter().map(|entry| entry.spec) {
        let name = format!("schemas/{}.schema.json", spec.name);
        let generated = sandbox.run(&format!("policy schema {}", spec.name)).ok();
        let committed = std::fs::read_to_string(source(&name)).unwrap();
        assert!(
            generated.lines().eq(committed.lines()),
            "run: o2b policy schema {} > {name}",
            spec.name
        );
    }
}

#[test]
fn the_committed_reference_is_that_of_the_types() {
    let generated = Sandbox::bare().run("policy reference").ok();
    let committed = std::fs::read_to_string(source("docs/policy-reference.md")).unwrap();
    assert!(
        generated.lines().eq(committed.lines()),
        "run: o2b policy reference > docs/policy-reference.md"
    );
}

#[test]
fn every_policy_has_a_trust_level() {
    let registered = o2b::authoring::REGISTRY.each_ref().map(|entry| entry.spec.name);
    assert_eq!(registered, o2b::context::policies::TRUST.map(|(name, _)| name));
}
