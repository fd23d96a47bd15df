//! Whether a decision always answers, and whether each of its policy rules ever can.
//!
//! Both checks read the merged list. [`check_ending`] finds errors and runs on every load;
//! [`shadowed`] finds warnings and runs only under full scrutiny.

use super::expression::Evaluator;
use super::{Layer, Place, PolicyRule, Problem, ProblemCode};

/// Checks that a decision has exactly one policy rule without `when`, and that it comes last.
///
/// If there is none, the blame goes to `catch_all`, the entry that last named the built-in one.
pub(super) fn check_ending(
    decision: &str,
    rules: &[PolicyRule],
    catch_all: &Place,
) -> Vec<Problem> {
    let Some(index) = rules.iter().position(|rule| rule.when.is_none()) else {
        let message = format!("`{decision}` does not end in a rule without `when`");
        let help = "keep a last rule that always matches, so that every case has an answer";
        return vec![Problem::new(ProblemCode::NoCatchAll, catch_all, message, help)];
    };
    let always = &rules[index];
    let behind = &rules[index + 1..];
    let Some(last) = behind.last() else {
        return Vec::new();
    };
    let hidden: Vec<_> = behind.iter().take(5).map(|rule| format!("`{}`", rule.id)).collect();
    let more = if behind.len() > hidden.len() { " and more" } else { "" };
    let message = format!(
        "rule `{}` has no `when`, so {}{more} can never be reached",
        always.id,
        hidden.join(", ")
    );
    let help = format!("give it a `when`, or the id `{}` to replace the last rule", last.id);
    vec![Problem::new(ProblemCode::UnreachableRule, &always.place.join("id"), message, help)]
}

/// Warns of policy rules whose condition is never true, or is always caught by an earlier one.
///
/// Standing in front of a policy rule of an earlier layer is what overrides are for, so that is
/// reported only when the one in front matches everything.
pub(super) fn shadowed(rules: &[PolicyRule], evaluator: &Evaluator) -> Vec<Problem> {
    let conditions =
        rules.iter().filter_map(|rule| Some((rule, rule.condition(evaluator)?.ok()?.logic())));
    let conditions: Vec<_> = conditions.collect();
    let mut problems = Vec::new();
    for (index, (rule, logic)) in conditions.iter().enumerate() {
        let layer = rule.place.source.layer;
        let mut rivals =
            conditions[..index].iter().filter(|(earlier, _)| earlier.place.source.layer <= layer);
        let (message, help) = if logic.is_never_true() {
            (
                format!("rule `{}` can never match", rule.id),
                "its conditions contradict each other".to_owned(),
            )
        } else if logic.is_always_true() && layer != Layer::BuiltIn {
            (
                format!("rule `{}` always matches, so no rule after it is reached", rule.id),
                "narrow its `when`".to_owned(),
            )
        } else if let Some((earlier, _)) =
            rivals.find(|(_, earlier)| !earlier.is_always_true() && logic.implies(earlier))
        {
            (
                format!(
                    "rule `{}` can never be reached: `{}` matches whenever it does",
                    rule.id, earlier.id
                ),
                format!("move it up with `before = \"{}\"`, or remove it", earlier.id),
            )
        } else {
            continue;
        };
        problems.push(Problem::new(
            ProblemCode::ShadowedRule,
            &rule.place.join("when"),
            message,
            help,
        ));
    }
    problems
}
