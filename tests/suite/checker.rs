//! Seeded properties of the policy checker: it misses no slip, and what it passes runs.

use std::sync::Arc;

use o2b::authoring::{REGISTRY, lint};
use o2b::env::overrides::Overrides;
use o2b::policy::{self, Layer, Problem, Role, Scrutiny, Source, Spec, Type};
use o2b::text::{Format, Outline, Position};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use regex::Regex;
use serde_json::{Value, json};

use crate::sandbox::{seeded, source};

fn given(format: Format, text: &str) -> Arc<Source> {
    Source::new("given".to_owned(), Layer::Given(0), Role::Policy, format, text.as_bytes())
}

/// Each built-in file as it is written, and converted to YAML.
fn built_in_files() -> Vec<(Format, String)> {
    let files =
        REGISTRY.iter().flat_map(|entry| entry.spec.built_in()).map(|file| (file.name, file.text));
    let both = files.flat_map(|(name, text)| {
        let format = Format::from_path(name.as_ref()).unwrap();
        [
            (format, (*text).to_owned()),
            (Format::Yaml, serde_yaml::to_string(&format.parse(text).unwrap()).unwrap()),
        ]
    });
    both.collect()
}

/// Each policy rule, and where each field of each row was last set.
fn merged(spec: &'static Spec, overrides: &[Arc<Source>], scrutiny: Scrutiny) -> Vec<Value> {
    let policy = policy::load(spec, overrides, scrutiny).into_result().unwrap();
    let rules = spec.decision_names().flat_map(|decision| policy.rules(decision));
    let rules =
        rules.map(|rule| json!([rule.id, rule.when, rule.then, rule.why, rule.place.to_string()]));
    let rows = spec.tables.iter().flat_map(|table| policy.table(table.name));
    let fields = rows.flat_map(|row| row.fields());
    let fields = fields.map(|field| json!([field.place.path(), field.place.to_string()]));
    rules.chain(fields).collect()
}

#[test]
fn a_run_has_the_policy_that_lint_checks() {
    let guard = "
        policy = 'guard'
        tables.programs = { git.output = '--out', stamp.output = '--out' }
        rules.check = [{ id = 'observing', disabled = true }]
        rules.tool_call = [{ id = 'own', before = 'allowed', when = 'tool.name == \"x\"', then.action = 'ask' }]";
    let classic = std::fs::read_to_string(source("examples/learning/classic.toml")).unwrap();
    for spec in REGISTRY.iter().map(|entry| entry.spec) {
        let overrides = match spec.name {
            "guard" => vec![given(Format::Toml, guard)],
            "learning" => vec![given(Format::Toml, &classic)],
            _ => Vec::new(),
        };
        for overrides in [&[][..], &overrides] {
            let linted = merged(spec, overrides, Scrutiny::Everything);
            for scrutiny in [Scrutiny::Overrides, Scrutiny::Nothing] {
                assert_eq!(merged(spec, overrides, scrutiny), linted, "{}", spec.name);
            }
        }
    }
}

/// What to look for in a line, and what to put in its place. `at` is the part that changes.
const MUTATIONS: [(&str, &str); 9] = [
    // A variable in a row
    (r"\$\{(?<at>[a-z]+)[}|]", "zz$at"),
    // A key
    (r"^[\s-]*(?<at>[a-z_]+)(?: =|:)", "zz$at"),
    (r"[{,] (?<at>[a-z_]+) = ", "zz$at"),
    // A fact or param in an expression
    (r"(?:when|&&|^  [a-z]+\.).*\b[a-z]+\.(?<at>[a-z_]+)", "${at}zz"),
    // An enum value, in an expression or an outcome
    (r#"\.(?:status|reason|by|verb) [!=]= "(?<at>[a-z-]+)""#, "${at}zz"),
    (r#"\b(?:action|retire|status|band|trend|tier)(?: = "|: )(?<at>[a-z-]+)"#, "${at}zz"),
    // A type, in an expression or a value
    (r"[<>=] (?<at>\d+)(?: &&|'|$)", "\"$at\""),
    (r"^\s*[a-z_]+(?: =|:) (?<at>[\d.]+|true|false)$", "\"$at\""),
    (r#"^\s*(?:why|when)(?: =|:) (?<at>".*"|[A-Z].*)$"#, "7"),
];

/// The lines where any key and type will do: the id of a row, and what is a host's own in it.
fn free_lines(text: &str, outline: &Outline, path: &[&str]) -> Vec<usize> {
    let is_hosts_own = path.iter().any(|key| {
        ["value", "variables", "prints", "tuned", "env_key_for", "deny", "ask", "context", "notice"]
            .contains(key)
    });
    let is_free = path.first() == Some(&"tables") && (path.len() == 3 || is_hosts_own);
    let own =
        outline.key.iter().filter(|_| is_free).map(|key| Position::at(text, key.start).line - 1);
    let inner = outline
        .children
        .iter()
        .flat_map(|(key, child)| free_lines(text, child, &[path, &[key]].concat()));
    own.chain(inner).collect()
}

proptest! {
    #![proptest_config(seeded(240))]

    #[test]
    fn lint_catches_every_mutant_at_its_line(file: Index, mutation in select(MUTATIONS.to_vec()), site: Index) {
        let (format, text) = file.get(&built_in_files()).clone();
        let pattern = Regex::new(mutation.0).unwrap();
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let is_prose = |line: &str| line.starts_with('#') || (line.trim_start().starts_with("why") && mutation.1 != "7");
        // A note's status is any text, unlike a rule's.
        let has_any_status = |line: &str| text.contains("passage_weight") && line.contains("status");
        let free = free_lines(&text, &format.outline(&text), &[]);
        let is_free = |index| free.contains(&index) && mutation != MUTATIONS[0];
        let sites: Vec<_> = (0..lines.len()).filter(|&index| !is_free(index) && !is_prose(&lines[index]) && !has_any_status(&lines[index]) && pattern.is_match(&lines[index])).collect();
        prop_assume!(!sites.is_empty());

        let index = *site.get(&sites);
        let found = pattern.captures(&lines[index]).unwrap();
        let mut replacement = String::new();
        let range = found.name("at").unwrap().range();
        found.expand(mutation.1, &mut replacement);
        lines[index].replace_range(range, &replacement);

        let mut overrides = Overrides::default();
        overrides.sources.push(given(format, &lines.join("\n")));
        let problems = lint::check(&overrides).problems;
        let is_caught = problems.iter().any(|problem| problem.is_error() && problem.start().line == index + 1);
        prop_assert!(is_caught, "line {}: {}\n{:#?}", index + 1, lines[index], problems.iter().map(Problem::summary).collect::<Vec<_>>());
    }
}

/// The dotted paths in a type, groups included.
fn paths(prefix: &str, of: &Type) -> Vec<(String, Type)> {
    let Type::Record(fields) = of.present() else {
        return Vec::new();
    };
    let named = fields.iter().map(|(name, field)| (format!("{prefix}{name}"), field));
    named
        .flat_map(|(path, field)| {
            [vec![(path.clone(), field.clone())], paths(&format!("{path}."), field)].concat()
        })
        .collect()
}

/// Mostly well-formed conditions, in which any operand may have the wrong type.
fn expression(names: Vec<(String, Type)>) -> impl Strategy<Value = String> {
    let optional: Vec<_> = names
        .iter()
        .filter(|(_, of)| matches!(of, Type::Optional(_)))
        .map(|(path, _)| path.clone())
        .chain(["()".to_owned()])
        .collect();
    let literals = [
        "0",
        "3",
        "-1",
        "0.5",
        "true",
        "()",
        "\"a\"",
        "\"positive\"",
        "\"confirmed\"",
        "[]",
        "[1, 2.5]",
        "[\"a\"]",
        "params.filler_words",
        "params.high_min",
    ];
    let name = (select(names), any::<bool>())
        .prop_map(|((path, _), lenient)| if lenient { path.replace('.', "?.") } else { path });
    let leaf = prop_oneof![3 => name, 2 => select(literals.to_vec()).prop_map(str::to_owned)];
    let fill = |form: &str, a: &str, b: &str| form.replace('A', a).replace('B', b);
    let operand = leaf.prop_recursive(2, 6, 2, move |inner| {
        let forms = select(vec!["(A + B)", "(A * B)", "(A / B)", "(-A)", "(A ?? B)", "(A ?? B)", "len(A)", "(A).to_lower()", "[A, B]"]);
        prop_oneof![2 => inner.clone(), 1 => (forms, inner.clone(), inner).prop_map(move |(form, a, b)| fill(form, &a, &b))]
    });
    let tests = select(vec![
        "A",
        "A == B",
        "A != B",
        "A < B",
        "A >= B",
        "A in B",
        "A !in B",
        "(A).contains(B)",
        "is_empty(A)",
        "starts_with(A, B)",
        "glob(A, \"*\")",
        "matches(A, \"a\")",
        "under(A, B)",
        "has_words(A, B)",
        "ratio_exceeds(A, 3, B)",
    ]);
    let test = (tests, operand.clone(), operand).prop_map(move |(form, a, b)| fill(form, &a, &b));
    let guards = select(vec![
        "B",
        "B",
        "!(B)",
        "A != () && B",
        "A == () || B",
        "A == () && B",
        "A != () || B",
        "!(A == ()) && B",
        "(A != () || true) && B",
    ]);
    (guards, select(optional), test)
        .prop_map(move |(form, guarded, test)| fill(form, &guarded, &test))
}

fn value_of(of: &Type) -> BoxedStrategy<Value> {
    match of {
        Type::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Type::Int => (0..5_u32).prop_map(Value::from).boxed(),
        Type::Float => select(vec![json!(0), json!(0.5), json!(-3), json!(40)]).boxed(),
        Type::Choice(values) => select(values.clone()).prop_map(Value::from).boxed(),
        Type::List(item) => {
            prop::collection::vec(value_of(item), 0..3).prop_map(Value::from).boxed()
        }
        Type::Optional(present) => prop_oneof![Just(Value::Null), value_of(present)].boxed(),
        Type::Record(fields) => {
            let entries: Vec<_> =
                fields.iter().map(|(name, field)| (Just(name.clone()), value_of(field))).collect();
            entries.prop_map(Value::from_iter).boxed()
        }
        _ => select(vec!["", "a", "界/b"]).prop_map(Value::from).boxed(),
    }
}

/// A decision, conditions to try on it, and facts to try them with.
fn trial() -> impl Strategy<Value = (&'static Spec, &'static str, Vec<String>, Vec<Value>)> {
    let decisions = REGISTRY
        .iter()
        .flat_map(|entry| entry.spec.decisions.iter().map(|decision| (entry.spec, decision)));
    select(decisions.collect::<Vec<_>>()).prop_flat_map(|(spec, decision)| {
        let facts = Type::from_schema(&(decision.facts_schema)());
        (
            Just(spec),
            Just(decision.name),
            prop::collection::vec(expression(paths("", &facts)), 300),
            prop::collection::vec(value_of(&facts), 8),
        )
    })
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..seeded(24) })]

    #[test]
    fn an_expression_that_lints_clean_raises_no_error((spec, decision, conditions, all_facts) in trial()) {
        // With `&& false` no rule decides, so every one is evaluated. Rule n is on line n + 4.
        let outcome = policy::load(spec, &[], Scrutiny::Overrides).into_result().unwrap().rules(decision)[0].then.clone();
        let load = |conditions: &[&String]| {
            let rule = |(index, when)| format!("    - {}\n", json!({ "id": format!("r{index}"), "when": format!("({when}) && false"), "then": outcome }));
            let text = format!("policy: {}\nrules:\n  {decision}:\n{}", spec.name, conditions.iter().enumerate().map(rule).collect::<String>());
            policy::load(spec, &[given(Format::Yaml, &text)], Scrutiny::Overrides)
        };
        let refused: Vec<_> = load(&conditions.iter().collect::<Vec<_>>()).problems.iter().map(|problem| problem.start().line - 4).collect();
        let clean: Vec<_> = conditions.iter().enumerate().filter(|(index, _)| !refused.contains(index)).map(|(_, when)| when).collect();
        prop_assert!(!clean.is_empty() && !refused.is_empty());

        let policy = load(&clean).into_result().unwrap();
        for facts in all_facts {
            if let Err(problem) = policy.trace(spec.decision(decision).unwrap(), &facts, &Value::Null, &given(Format::Yaml, "").root()) {
                panic!("{} in {} on {facts}", problem.message, clean[problem.start().line - 4]);
            }
        }
    }
}
