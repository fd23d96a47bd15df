//! A new override file: it changes nothing, and shows in comments what it could change.

use crate::policy::{Policy, schema};
use crate::text::{Format, markdown};

const COMMENT_WIDTH: usize = 96;

/// The name of the schema file that stands beside an override, for editors.
pub fn schema_file(policy: &str) -> String {
    format!("{policy}.schema.json")
}

/// `policy` is the one in force, whose values the comments show.
pub fn render(policy: &Policy, format: Format) -> String {
    let (name, schema_file, is) =
        (policy.spec.name, schema_file(policy.spec.name), format.separator());
    let (head, params, indent) = match format {
        Format::Toml => (format!("#:schema ./{schema_file}\npolicy = \"{name}\""), "[params]", ""),
        Format::Yaml | Format::Json => (
            format!("# yaml-language-server: $schema=./{schema_file}\npolicy: {name}"),
            "params:",
            "  ",
        ),
    };
    let mut text = format!(
        "{head}\n\n\
         # Only what differs belongs here: remove the `# ` before a line to change it.\n\
         # `o2b policy show {name}` prints the rules, and `o2b policy reference` their facts.\n\
         # Check an edit with `o2b policy lint`, `o2b policy test` and `o2b policy diff <this file>`.\n\n\
         {params}\n"
    );
    let described = schema::for_params(policy.spec);
    for param in policy.param_origins() {
        let about =
            described["properties"][&param.name]["description"].as_str().unwrap_or_default();
        text.extend(
            textwrap::wrap(about, COMMENT_WIDTH).iter().map(|row| format!("{indent}## {row}\n")),
        );
        text.push_str(&format!("{indent}# {}{is}{}\n\n", param.name, format.inline(&param.value)));
    }
    text.push_str(
        "## A rule replaces the one with its id, and `disabled` drops it. A new rule goes first,\n\
         ## unless `before` names the rule to stand before. This is one of the present rules:\n",
    );
    text.extend(example_rule(policy, format).lines().map(|row| format!("# {row}\n")));
    text
}

/// `text` with its comment on `param` made the real line, so that the key does not come to stand twice.
pub fn with_param_in_force(text: &str, format: Format, param: &str) -> Option<String> {
    let comment = format!("# {param}{}", format.separator());
    let line = markdown::lines(text).find(|line| line.text.trim_start().starts_with(&comment))?;
    let (before, rest) = text.split_at(line.span.start);
    // A line without a description above it is the user's own.
    before.lines().next_back().filter(|row| row.trim_start().starts_with("## "))?;
    let edited = format!("{before}{}", rest.replacen("# ", "", 1));
    format.parse(&edited).ok()?["params"].get(param).map(|_| edited)
}

/// The rule with the shortest condition that reads a param, or else with the shortest.
fn example_rule(policy: &Policy, format: Format) -> String {
    let rules = policy
        .spec
        .decision_names()
        .flat_map(|decision| policy.rules(decision).iter().map(move |rule| (decision, rule)));
    let conditional =
        rules.filter_map(|(decision, rule)| Some((decision, rule, rule.when.as_deref()?)));
    let Some((decision, rule, when)) =
        conditional.min_by_key(|(.., when)| (!when.contains("params."), when.len()))
    else {
        return String::new();
    };
    let (opening, indent) = match format {
        Format::Toml => (format!("[[rules.{decision}]]\n"), ""),
        Format::Yaml | Format::Json => (format!("rules:\n  {decision}:\n    - "), "      "),
    };
    let entries = [
        ("id", rule.id.as_str().into()),
        ("when", when.into()),
        ("then", rule.then.clone()),
        ("why", rule.why.as_str().into()),
    ];
    let rows =
        entries.map(|(key, value)| format!("{key}{}{}", format.separator(), format.inline(&value)));
    format!("{opening}{}", rows.join(&format!("\n{indent}")))
}
