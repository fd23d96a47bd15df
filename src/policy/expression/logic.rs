//! Enough reasoning about conditions to see that one is never true, or implies another.
//!
//! [`Logic`] rewrites a tree as an "or" of "and"s of simple tests, such as `count > 3`, and
//! compares those. It errs towards silence: whatever it claims holds for all facts. It claims
//! nothing that it cannot tell, such as anything that depends on the value of a param.

use itertools::Itertools;
use serde_json::Value;

use super::tree::{Kind, Node};

/// A condition with more ways to be true than this is treated as one opaque test.
const MAX_ALTERNATIVES: usize = 16;

/// A condition as alternatives, each of which is true when all of its tests are.
#[derive(Debug)]
pub struct Logic {
    when_true: Vec<Vec<Test>>,
    can_be_false: bool,
}

/// What one subject, named by its canonical text, must be.
#[derive(Debug, Clone, PartialEq)]
struct Test {
    subject: String,
    allowed: Allowed,
}

#[derive(Debug, Clone, PartialEq)]
enum Allowed {
    OneOf(Vec<Value>),
    NoneOf(Vec<Value>),
    /// Above `bound`, or below it; `inclusive` admits the bound itself.
    Beyond {
        bound: f64,
        above: bool,
        inclusive: bool,
    },
}

impl Logic {
    pub(super) fn new(root: &Node) -> Self {
        let possible = |wanted| {
            alternatives(root, wanted).into_iter().filter(|tests| !is_contradictory(tests))
        };
        Self { when_true: possible(true).collect(), can_be_false: possible(false).next().is_some() }
    }

    pub fn is_never_true(&self) -> bool {
        self.when_true.is_empty()
    }

    pub fn is_always_true(&self) -> bool {
        !self.can_be_false
    }

    /// Whether `other` is sure to be true whenever this condition is.
    pub fn implies(&self, other: &Self) -> bool {
        let covers = |ours: &[Test], theirs: &[Test]| {
            theirs.iter().all(|wanted| ours.iter().any(|test| test.implies(wanted)))
        };
        self.when_true.iter().all(|ours| other.when_true.iter().any(|theirs| covers(ours, theirs)))
    }
}

/// The ways in which `node` can come out as `wanted`.
fn alternatives(node: &Node, wanted: bool) -> Vec<Vec<Test>> {
    let opaque = || {
        vec![vec![Test { subject: canonical(node), allowed: Allowed::OneOf(vec![wanted.into()]) }]]
    };
    let found = match (&node.kind, wanted) {
        (Kind::Literal(Value::Bool(value)), _) => {
            (*value == wanted).then(Vec::new).into_iter().collect_vec()
        }
        (Kind::Or(operands), true) | (Kind::And(operands), false) => {
            operands.iter().flat_map(|operand| alternatives(operand, wanted)).collect()
        }
        (Kind::And(operands), true) | (Kind::Or(operands), false) => {
            let mut product = vec![Vec::new()];
            for operand in operands {
                let next = alternatives(operand, wanted);
                product = product
                    .iter()
                    .flat_map(|ours| next.iter().map(move |theirs| [&ours[..], theirs].concat()))
                    .collect();
                if product.len() > MAX_ALTERNATIVES {
                    break;
                }
            }
            product
        }
        (Kind::Call { name, arguments }, _) => match &arguments[..] {
            [operand] if name == "!" => alternatives(operand, !wanted),
            [left, right] => {
                comparison(name, left, right, wanted).map_or_else(opaque, |test| vec![vec![test]])
            }
            _ => opaque(),
        },
        _ => opaque(),
    };
    if found.len() > MAX_ALTERNATIVES { opaque() } else { found }
}

/// `subject <operator> literal`, either way round, as a test. `None` for any other call.
fn comparison(operator: &str, left: &Node, right: &Node, wanted: bool) -> Option<Test> {
    let among =
        |values, is_among| if is_among { Allowed::OneOf(values) } else { Allowed::NoneOf(values) };
    if let ("contains", Kind::List(items)) = (operator, &left.kind) {
        let values = items.iter().map(|item| item.literal().map(normal)).collect::<Option<_>>()?;
        return Some(Test { subject: canonical(right), allowed: among(values, wanted) });
    }
    let (subject, value, flipped) = match right.literal() {
        Some(value) => (left, value, false),
        None => (right, left.literal()?, true),
    };
    let allowed = match operator {
        "==" | "!=" => among(vec![normal(value)], (operator == "==") == wanted),
        "<" | "<=" | ">" | ">=" => Allowed::Beyond {
            bound: value.as_f64()?,
            above: (operator.starts_with('>') != flipped) == wanted,
            inclusive: operator.ends_with('=') == wanted,
        },
        _ => return None,
    };
    Some(Test { subject: canonical(subject), allowed })
}

/// `3` and `3.0` are one value.
fn normal(value: &Value) -> Value {
    value.as_f64().map_or_else(|| value.clone(), Value::from)
}

/// A text that is the same for two nodes that differ only in spacing or parentheses.
fn canonical(node: &Node) -> String {
    let head = match &node.kind {
        Kind::Literal(value) => return value.to_string(),
        Kind::Name(name) | Kind::Field { name, .. } | Kind::Call { name, .. } => name,
        Kind::List(_) => "[]",
        Kind::And(_) => "&&",
        Kind::Or(_) => "||",
        Kind::FirstPresent(_) => "??",
    };
    format!("{head}({})", node.children().iter().map(canonical).join(","))
}

/// Whether some two of the tests cannot both pass.
fn is_contradictory(tests: &[Test]) -> bool {
    let excludes = |one: &Test, other: &Test| {
        one.subject == other.subject && one.allowed.is_within(&other.allowed.complement())
    };
    tests.iter().any(|one| tests.iter().any(|other| excludes(one, other)))
}

impl Test {
    fn implies(&self, other: &Self) -> bool {
        self.subject == other.subject && self.allowed.is_within(&other.allowed)
    }
}

impl Allowed {
    fn admits(&self, value: &Value) -> bool {
        match *self {
            Self::OneOf(ref values) => values.contains(value),
            Self::NoneOf(ref values) => !values.contains(value),
            Self::Beyond { bound, above, inclusive } => value.as_f64().is_some_and(|number| {
                if number == bound { inclusive } else { (number > bound) == above }
            }),
        }
    }

    fn complement(&self) -> Self {
        match self.clone() {
            Self::OneOf(values) => Self::NoneOf(values),
            Self::NoneOf(values) => Self::OneOf(values),
            Self::Beyond { bound, above, inclusive } => {
                Self::Beyond { bound, above: !above, inclusive: !inclusive }
            }
        }
    }

    /// Whether every value that this admits, `other` admits too.
    fn is_within(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::OneOf(values), _) => values.iter().all(|value| other.admits(value)),
            (_, Self::NoneOf(excluded)) => !excluded.iter().any(|value| self.admits(value)),
            (
                &Self::Beyond { bound, above, inclusive },
                &Self::Beyond { bound: theirs, above: their_side, .. },
            ) => {
                above == their_side
                    && (other.admits(&bound.into()) || (bound == theirs && !inclusive))
            }
            _ => false,
        }
    }
}
