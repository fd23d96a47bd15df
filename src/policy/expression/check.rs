//! The type checker. Rhai quietly answers `false` to `count == "3"` and to a misspelt enum value,
//! so an expression is checked against its facts before it ever runs.
//!
//! [`predicate`] walks the tree and infers a [`Type`] for each node. A node with a problem gets
//! `Type::Unknown`, and the walk goes on, so one run finds every problem.

use itertools::Itertools;
use serde_json::Value;

use super::helpers::HELPERS;
use super::tree::{Kind, Node};
use super::{ExpressionProblem, Type};
use crate::policy::ProblemCode;
use crate::text::words;

/// Everything that is wrong with `root` as a condition over `names`.
pub fn predicate(root: &Node, names: &Type) -> Vec<ExpressionProblem> {
    let mut checker = Checker { names, present: Vec::new(), problems: Vec::new() };
    let found = checker.value(root);
    if !matches!(found, Type::Bool | Type::Unknown) {
        let message = format!("the expression is {found}, but `when` must be true or false");
        checker.problems.push(ExpressionProblem::new(
            ProblemCode::NotBoolean,
            &root.extent(),
            message,
            "compare it with something",
        ));
    }
    checker.problems
}

struct Checker<'a> {
    /// A record of the facts and `params`.
    names: &'a Type,
    /// Optional paths that an earlier operand of `&&` or `||` has shown to hold a value.
    present: Vec<String>,
    problems: Vec<ExpressionProblem>,
}

impl Checker<'_> {
    fn report(&mut self, problem: ExpressionProblem) -> Type {
        self.problems.push(problem);
        Type::Unknown
    }

    fn mismatch(&mut self, node: &Node, message: String, help: impl Into<String>) -> Type {
        self.report(ExpressionProblem::new(
            ProblemCode::TypeMismatch,
            &node.extent(),
            message,
            help,
        ))
    }

    /// The type of a node that must have a value.
    fn value(&mut self, node: &Node) -> Type {
        let found = self.infer(node);
        let Type::Optional(present) = found else {
            return found;
        };
        let name = describe(node);
        let path = node.path().unwrap_or_else(|| "x".to_owned());
        let help = format!(
            "check it first with `{path} != () && ...`, or give it a default with `({path} ?? ...)`"
        );
        self.problems.push(ExpressionProblem::new(
            ProblemCode::UncheckedOptional,
            &node.extent(),
            format!("{name} may be absent"),
            help,
        ));
        *present
    }

    /// The type of a node, which may be optional.
    fn infer(&mut self, node: &Node) -> Type {
        let found = match &node.kind {
            Kind::Literal(value) => Type::from_literal(value),
            Kind::Name(name) => self.field(self.names, name, node, None),
            Kind::Field { parent, name, lenient: false } => {
                let record = self.value(parent);
                self.field(&record, name, node, Some(parent))
            }
            Kind::Field { parent, name, lenient: true } => {
                let record = self.infer(parent);
                let field = self.field(record.present(), name, node, Some(parent));
                if matches!(record, Type::Optional(_)) { field.optional() } else { field }
            }
            Kind::List(items) => self.list(items),
            Kind::And(operands) => self.junction(operands, true),
            Kind::Or(operands) => self.junction(operands, false),
            Kind::FirstPresent(operands) => self.first_present(operands),
            Kind::Call { name, arguments } => self.call(node, name, arguments),
        };
        match node.path() {
            Some(path) if self.present.contains(&path) => found.present().clone(),
            _ => found,
        }
    }

    /// The type of `name` in `record`. `parent` is `None` for a top-level name.
    fn field(&mut self, record: &Type, name: &str, node: &Node, parent: Option<&Node>) -> Type {
        let owner = parent.map_or_else(|| "this decision".to_owned(), describe);
        let fields = match record {
            Type::Record(fields) => fields,
            Type::Unknown => return Type::Unknown,
            other => {
                let is_helper = HELPERS.iter().any(|helper| helper.name() == name);
                let help = if is_helper {
                    format!("call it: `{name}()`")
                } else {
                    format!("remove `.{name}`")
                };
                return self.report(ExpressionProblem::new(
                    ProblemCode::UnknownField,
                    &node.span,
                    format!("{owner} is {other}, and has no fields"),
                    help,
                ));
            }
        };
        if let Some((_, found)) = fields.iter().find(|(field, _)| field == name) {
            return found.clone();
        }
        let (code, noun) = match parent.and_then(Node::path).as_deref() {
            Some("params") => (ProblemCode::UnknownParam, "param"),
            _ => (ProblemCode::UnknownField, "fact"),
        };
        let help = self.elsewhere(name).unwrap_or_else(|| {
            words::suggest(name, fields.iter().map(|(field, _)| field.as_str()))
        });
        let help = if parent.is_none() {
            format!("write \"{name}\" if it is a value; else {help}")
        } else {
            help
        };
        self.report(ExpressionProblem::new(
            code,
            &node.span,
            format!("{owner} has no {noun} `{name}`"),
            help,
        ))
    }

    /// Advice for a name that exists in another group: "did you mean `params.limit`?"
    fn elsewhere(&self, name: &str) -> Option<String> {
        let Type::Record(groups) = self.names else {
            return None;
        };
        let holds = |group: &Type| matches!(group.present(), Type::Record(fields) if fields.iter().any(|(field, _)| field == name));
        let (group, _) = groups.iter().find(|(_, group)| holds(group))?;
        Some(format!("did you mean `{group}.{name}`?"))
    }

    fn list(&mut self, items: &[Node]) -> Type {
        let mut common = Type::Unknown;
        for item in items {
            let found = self.value(item);
            match common.join(&found).filter(Type::is_scalar) {
                Some(joined) => common = joined,
                None => drop(self.mismatch(
                    item,
                    format!("this list cannot hold {found}"),
                    "a list holds only strings, or only numbers",
                )),
            }
        }
        Type::List(Box::new(common))
    }

    /// `&&` goes on to the next operand when one is true, and `||` when it is false.
    fn junction(&mut self, operands: &[Node], goes_on_when: bool) -> Type {
        let outer = self.present.len();
        for operand in operands {
            self.boolean(operand);
            self.present.extend(shown_present(operand, goes_on_when));
        }
        self.present.truncate(outer);
        Type::Bool
    }

    fn boolean(&mut self, node: &Node) -> Type {
        let found = self.value(node);
        if !matches!(found, Type::Bool | Type::Unknown) {
            self.mismatch(
                node,
                format!("{} is {found}, not true or false", describe(node)),
                "compare it with something",
            );
        }
        Type::Bool
    }

    /// `a ?? b` may be absent only if every operand may.
    fn first_present(&mut self, operands: &[Node]) -> Type {
        let mut common = Type::Unknown;
        let mut may_be_absent = true;
        for operand in operands {
            let found = self.infer(operand);
            may_be_absent &= matches!(found, Type::Optional(_));
            match common.join(found.present()).filter(Type::is_scalar) {
                Some(joined) => common = joined,
                None => return self.mismatch(operand, format!("`??` cannot mix {common} with {found}"), "give a default of the fact's own type; `??` binds loosely, so put it in parentheses"),
            }
        }
        if may_be_absent { common.optional() } else { common }
    }

    fn call(&mut self, node: &Node, name: &str, arguments: &[Node]) -> Type {
        match (name, arguments) {
            ("!", [operand]) => self.boolean(operand),
            ("==" | "!=", [left, right]) => {
                let left_type = self.infer(left);
                let right_type = self.infer(right);
                self.equality(node, (left, &left_type), (right, &right_type))
            }
            ("contains", [whole, item]) => self.membership(node, whole, item),
            ("<" | "<=" | ">" | ">=", [left, right]) => {
                self.numbers(name, [left, right]);
                Type::Bool
            }
            ("+" | "-" | "*" | "/", [left, right]) => match self.numbers(name, [left, right]) {
                [Type::Int | Type::IntOrFloat, Type::Int | Type::IntOrFloat] if name == "/" => {
                    let help = "compare with `ratio_exceeds(part, whole, bound)`, or multiply one side by 1.0";
                    self.report(ExpressionProblem::new(
                        ProblemCode::IntegerDivision,
                        &node.extent(),
                        "dividing whole numbers drops the remainder: 3 / 4 is 0",
                        help,
                    ))
                }
                [Type::Int, Type::Int] => Type::Int,
                [Type::Int | Type::IntOrFloat, Type::Int | Type::IntOrFloat] => Type::IntOrFloat,
                [Type::Unknown, _] | [_, Type::Unknown] => Type::Unknown,
                _ => Type::Float,
            },
            ("-", [operand]) => {
                let [found] = self.numbers(name, [operand]);
                found
            }
            _ => self.helper(node, name, arguments),
        }
    }

    fn numbers<const N: usize>(&mut self, operator: &str, operands: [&Node; N]) -> [Type; N] {
        operands.map(|operand| match self.value(operand) {
            found if found.is_number() => found,
            found => {
                let help = match &found {
                    Type::Choice(values) => format!(
                        "these values have no order; list the ones you mean, as in `x in [{:?}]`",
                        values[0]
                    ),
                    _ => unquote_help(operand).to_owned(),
                };
                self.mismatch(
                    operand,
                    format!("`{operator}` needs numbers, but {} is {found}", describe(operand)),
                    help,
                )
            }
        })
    }

    /// Equality is defined for an absent value, so neither side needs a check.
    fn equality(&mut self, node: &Node, left: (&Node, &Type), right: (&Node, &Type)) -> Type {
        for ((subject, subject_type), (other, other_type)) in [(left, right), (right, left)] {
            if *other_type == Type::Absent {
                if !matches!(subject_type, Type::Optional(_) | Type::Unknown) {
                    self.mismatch(
                        node,
                        format!("{} is never absent", describe(subject)),
                        "remove this check",
                    );
                }
                return Type::Bool;
            }
            if let Type::Choice(values) = subject_type.present() {
                self.choice(subject, values, other);
            }
        }
        let left_type = left.1.present();
        let right_type = right.1.present();
        match (left_type, right_type) {
            (Type::Choice(ours), Type::Choice(theirs))
                if !ours.iter().any(|value| theirs.contains(value)) =>
            {
                let message = format!(
                    "{} and {} have no value in common",
                    describe(left.0),
                    describe(right.0)
                );
                self.mismatch(node, message, "compare each with one of its own values");
            }
            _ if left_type.join(right_type).is_none() => {
                let message = format!(
                    "{} is {left_type}, and cannot be compared with {right_type}",
                    describe(left.0)
                );
                let help = match (left_type, right_type) {
                    (Type::List(_), _) | (_, Type::List(_)) => {
                        "test a list with `x in list` or `is_empty(list)`"
                    }
                    _ if left.0.literal().is_some() => unquote_help(left.0),
                    _ => unquote_help(right.0),
                };
                self.mismatch(node, message, help);
            }
            _ => {}
        }
        Type::Bool
    }

    /// Reports `other` if it is a string literal that the enum `subject` can never hold.
    fn choice(&mut self, subject: &Node, values: &[String], other: &Node) {
        let Some(Value::String(given)) = other.literal() else {
            return;
        };
        if !values.contains(given) {
            let help = words::suggest(given, values.iter().map(String::as_str));
            self.report(ExpressionProblem::new(
                ProblemCode::UnknownValue,
                &other.span,
                format!("{} is never {given:?}", describe(subject)),
                help,
            ));
        }
    }

    /// `item in whole`, where `whole` is a list or a string.
    fn membership(&mut self, node: &Node, whole: &Node, item: &Node) -> Type {
        match self.value(whole) {
            Type::List(held) => {
                let item_type = self.infer(item);
                if let (Type::Choice(values), Kind::List(listed)) =
                    (item_type.present(), &whole.kind)
                {
                    listed.iter().for_each(|listed| self.choice(item, values, listed));
                }
                self.equality(node, (item, &item_type), (whole, &held));
            }
            text if text.is_text() => {
                let part = self.value(item);
                if matches!(part, Type::Choice(_)) && whole.literal().is_some() {
                    self.mismatch(
                        node,
                        format!("this looks for {} inside a string", describe(item)),
                        "compare with `==`, or list the values in brackets",
                    );
                } else if !part.is_text() && text != Type::Unknown {
                    self.mismatch(item, format!("a string cannot hold {part}"), "put it in quotes");
                }
            }
            other => drop(self.mismatch(
                whole,
                format!("{} is {other}, not a list or a string", describe(whole)),
                "write `x in [a, b]`",
            )),
        }
        Type::Bool
    }

    /// A call of one of the [`HELPERS`]. Any other function or operator is refused.
    fn helper(&mut self, node: &Node, name: &str, arguments: &[Node]) -> Type {
        let Some(helper) = HELPERS.iter().find(|helper| helper.name() == name) else {
            arguments.iter().for_each(|argument| drop(self.infer(argument)));
            let problem = if name.starts_with(char::is_alphabetic) {
                let help = words::suggest(
                    name,
                    HELPERS
                        .iter()
                        .map(|helper| helper.name())
                        .chain(["contains"])
                        .filter(|known| *known != name),
                );
                ExpressionProblem::new(
                    ProblemCode::UnknownFunction,
                    &node.span,
                    format!("there is no function `{name}` for these arguments"),
                    help,
                )
            } else {
                let help = "the operators are && || ! == != < <= > >= + - * / ?? and in";
                ExpressionProblem::new(
                    ProblemCode::ExpressionSyntax,
                    &node.span,
                    format!("`{name}` is not allowed in a policy expression"),
                    help,
                )
            };
            return self.report(problem);
        };
        let usage = format!("call it as `{}`", helper.usage);
        if arguments.len() != helper.takes.len() {
            let message = format!(
                "`{name}` takes {}",
                crate::text::line::count(helper.takes.len(), "argument")
            );
            return self.mismatch(node, message, usage);
        }
        for (argument, takes) in arguments.iter().zip(helper.takes) {
            let found = self.value(argument);
            let pattern = argument.literal().and_then(Value::as_str);
            if !takes.accepts(&found) {
                self.mismatch(
                    argument,
                    format!("`{name}` takes {takes} here, but {} is {found}", describe(argument)),
                    &usage,
                );
            } else if let Some(cause) = pattern.and_then(|pattern| takes.fault(pattern)) {
                self.report(ExpressionProblem::new(
                    ProblemCode::BadPattern,
                    &argument.span,
                    format!("this is not {takes} that we can use: {cause}"),
                    "mend the pattern, or make it simpler",
                ));
            }
        }
        helper.gives.clone()
    }
}

/// The paths that must hold a value if `node` came out as `result`. For example, `a.b != ()` being
/// true shows that `a.b` is present.
fn shown_present(node: &Node, result: bool) -> Vec<String> {
    let all = |operands: &[Node]| {
        operands.iter().flat_map(|operand| shown_present(operand, result)).collect()
    };
    match &node.kind {
        Kind::And(operands) if result => all(operands),
        Kind::Or(operands) if !result => all(operands),
        Kind::Call { name, arguments } => match (name.as_str(), &arguments[..]) {
            ("!", [operand]) => shown_present(operand, !result),
            ("contains", [list, item]) if result && matches!(list.kind, Kind::List(_)) => {
                item.path().into_iter().collect_vec()
            }
            ("==" | "!=", [left, right]) => {
                let are_equal = (name == "==") == result;
                let tested = [(left, right), (right, left)].into_iter();
                let present = tested.filter(|(_, other)| {
                    other.literal().is_some_and(|value| value.is_null() != are_equal)
                });
                present.filter_map(|(subject, _)| subject.path()).collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// What a message calls the node.
fn describe(node: &Node) -> String {
    match (node.path(), node.literal()) {
        (Some(path), _) => format!("`{path}`"),
        (_, Some(value)) if !value.is_null() => format!("`{value}`"),
        _ => "this".to_owned(),
    }
}

fn unquote_help(node: &Node) -> &'static str {
    match node.literal() {
        Some(Value::String(text)) if text.parse::<Value>().is_ok() => "remove the quotes",
        _ => "use values of the same type on both sides",
    }
}
