//! The claims that the docs make about the source itself.

use regex::Regex;

use crate::sandbox::{Sandbox, assert_generated, files_under, source};

/// The table of docs/architecture.md, from the doors down. A module may use those in later rows.
fn rows() -> Vec<Vec<String>> {
    let page = std::fs::read_to_string(source("docs/architecture.md")).unwrap();
    let table = page
        .lines()
        .skip_while(|row| !row.starts_with("|---"))
        .skip(1)
        .take_while(|row| row.starts_with('|'));
    let names =
        |row: &str| row.split('|').nth(1).unwrap().split(',').map(module_of).collect::<Vec<_>>();
    table.map(names).collect()
}

fn module_of(path: &str) -> String {
    path.trim_matches([' ', '`'])
        .chars()
        .take_while(|c| c.is_ascii_lowercase() || *c == '_')
        .collect()
}

#[test]
fn modules_use_only_those_below_them() {
    let rows = rows();
    let row_of = |module: &String| {
        rows.iter()
            .position(|row| row.contains(module))
            .unwrap_or_else(|| panic!("{module} has no row"))
    };
    let paths = Regex::new(r"crate::(?:\{([^;]*)\}|(\w+))").unwrap();
    let nested = Regex::new(r"\{[^{}]*\}").unwrap();
    for (name, text) in files_under(&source("src"))
        .into_iter()
        .filter(|(name, _)| !["lib.rs", "main.rs"].contains(&&**name))
    {
        let module = module_of(&name);
        for found in paths.captures_iter(&text) {
            let listed = nested.replace_all(found.get(1).or(found.get(2)).unwrap().as_str(), "");
            for used in
                listed.split(',').map(|path| module_of(path.trim())).filter(|used| !used.is_empty())
            {
                assert!(used == module || row_of(&used) > row_of(&module), "{name} uses {used}");
            }
        }
    }
}

#[test]
fn only_the_platform_module_knows_the_platform() {
    for (name, text) in files_under(&source("src"))
        .into_iter()
        .filter(|(name, _)| !name.starts_with("env/platform/"))
    {
        ["os::unix", "cfg(unix", "cfg(windows", "rustix", "unsafe_code"]
            .iter()
            .for_each(|mark| assert!(!text.contains(mark), "{name} has {mark}"));
    }
}

/// A Brain takes its sight from its context.
#[test]
fn only_the_command_line_gives_a_context_the_operators_rank() {
    let grants = Regex::new(
        r"Context::(new|from_process)\(\s*(Actor::Agent\))?|\.actor = |Context \{ actor",
    )
    .unwrap();
    for (name, text) in
        files_under(&source("src")).into_iter().filter(|(name, _)| !name.starts_with("cli/"))
    {
        for found in grants.captures_iter(&text) {
            assert!(found.get(2).is_some(), "{name} has {}", &found[0]);
        }
    }
}

/// Production leaves out whatever follows the first test.
#[test]
fn the_tests_of_a_built_in_policy_come_last() {
    for file in o2b::authoring::REGISTRY.iter().flat_map(|entry| entry.spec.built_in()) {
        let (name, text) = (file.name, file.text);
        let tests = text.split_once("\n[[tests]]\n").unwrap_or_default().1;
        assert!(
            tests.lines().filter(|row| row.starts_with('[')).all(|row| row.contains("[tests")),
            "{name}"
        );
    }
}

#[test]
fn committed_schemas_are_those_of_the_types() {
    let sandbox = Sandbox::bare();
    for spec in o2b::authoring::REGISTRY.iter().map(|entry| entry.spec) {
        let name = format!("schemas/{}.schema.json", spec.name);
        let generated = sandbox.run(&format!("policy schema {}", spec.name)).ok();
        assert_generated(&name, &generated);
    }
}

#[test]
fn the_committed_reference_is_that_of_the_types() {
    let generated = Sandbox::bare().run("policy reference").ok();
    assert_generated("docs/policy-reference.md", &generated);
}

#[test]
fn every_policy_has_a_trust_level() {
    let registered = o2b::authoring::REGISTRY.each_ref().map(|entry| entry.spec.name);
    assert_eq!(registered, o2b::env::overrides::TRUST.map(|(name, _)| name));
}
