//! The part of rhai that a condition may use, as a tree with byte spans.
//!
//! [`lower`] turns rhai's AST into [`Node`]s, and refuses any construct that has no [`Kind`].

use std::ops::Range;

use rhai::{AST, ASTFlags, Expr, FnCallExpr, Position, Stmt};
use serde_json::Value;

use super::ExpressionProblem;
use crate::policy::ProblemCode;

/// One part of an expression. Its span counts bytes of the expression, not of the file.
#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Kind,
    pub span: Range<usize>,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// A boolean, number or string; null is `()`.
    Literal(Value),
    Name(String),
    /// `parent.name`. With `?.` it is `lenient`, and absent when `parent` is.
    Field {
        parent: Box<Node>,
        name: String,
        lenient: bool,
    },
    List(Vec<Node>),
    /// A function, method or operator. `x in list` arrives as `contains(list, x)`.
    Call {
        name: String,
        arguments: Vec<Node>,
    },
    And(Vec<Node>),
    Or(Vec<Node>),
    /// `a ?? b`
    FirstPresent(Vec<Node>),
}

impl Node {
    /// The dotted path, such as `params.limit`, if the node is nothing else.
    pub fn path(&self) -> Option<String> {
        match &self.kind {
            Kind::Name(name) => Some(name.clone()),
            Kind::Field { parent, name, .. } => Some(format!("{}.{name}", parent.path()?)),
            _ => None,
        }
    }

    /// Every dotted path in or under the node.
    pub fn paths(&self) -> Vec<String> {
        match self.path() {
            Some(path) => vec![path],
            None => self.children().iter().flat_map(Self::paths).collect(),
        }
    }

    /// How many calls in or under the node go to one of `names`.
    pub fn count_calls(&self, names: &[&str]) -> usize {
        let is_one =
            matches!(&self.kind, Kind::Call { name, .. } if names.contains(&name.as_str()));
        usize::from(is_one)
            + self.children().iter().map(|child| child.count_calls(names)).sum::<usize>()
    }

    pub fn children(&self) -> &[Self] {
        match &self.kind {
            Kind::Literal(_) | Kind::Name(_) => &[],
            Kind::Field { parent, .. } => std::slice::from_ref(parent),
            Kind::List(nodes)
            | Kind::And(nodes)
            | Kind::Or(nodes)
            | Kind::FirstPresent(nodes)
            | Kind::Call { arguments: nodes, .. } => nodes,
        }
    }

    pub fn literal(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// The span of the node with everything under it. `span` is just its name or operator.
    pub fn extent(&self) -> Range<usize> {
        let extents = self.children().iter().map(Self::extent);
        extents.fold(self.span.clone(), |all, one| all.start.min(one.start)..all.end.max(one.end))
    }
}

/// The byte offset of a rhai position, which counts lines and characters.
fn offset(text: &str, position: Position) -> usize {
    let Some(line) = position.line() else {
        return 0;
    };
    let line_start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
    let column = position.position().unwrap_or(1) - 1;
    let within = text[line_start..].char_indices().nth(column);
    within.map_or(text.len(), |(at, _)| line_start + at)
}

/// The tree of `ast`, which was parsed from `text`, or the first construct that is not allowed.
pub fn lower(ast: &AST, text: &str) -> Result<Node, ExpressionProblem> {
    let lowering = Lowering { text };
    match ast.statements() {
        [Stmt::Expr(expr)] => lowering.node(expr, 0),
        [Stmt::FnCall(call, at)] => lowering.call(call, None, *at, 0),
        _ => Err(lowering.refuse(Position::START, "a statement")),
    }
}

struct Lowering<'a> {
    text: &'a str,
}

impl Lowering<'_> {
    fn node(&self, expr: &Expr, depth: usize) -> Result<Node, ExpressionProblem> {
        let at = expr.position();
        // Rhai bounds nested brackets, but not the left-leaning tree of `a + b + c + ...`.
        if depth > super::MAX_DEPTH {
            let message = "the expression is nested too deeply";
            return Err(ExpressionProblem::new(
                ProblemCode::ExpressionLimit,
                &self.token(at),
                message,
                "split it into several rules",
            ));
        }
        let kind = match expr {
            Expr::BoolConstant(value, _) => Kind::Literal((*value).into()),
            Expr::IntegerConstant(value, _) => Kind::Literal((*value).into()),
            Expr::FloatConstant(value, _) if value.is_finite() => Kind::Literal((**value).into()),
            Expr::StringConstant(value, _) => Kind::Literal(value.as_str().into()),
            Expr::Unit(_) => Kind::Literal(Value::Null),
            Expr::Variable(variable, ..) => Kind::Name(variable.1.to_string()),
            Expr::Array(items, _) => Kind::List(self.nodes(items, depth)?),
            Expr::And(operands, _) => Kind::And(self.nodes(operands, depth)?),
            Expr::Or(operands, _) => Kind::Or(self.nodes(operands, depth)?),
            Expr::Coalesce(operands, _) => Kind::FirstPresent(self.nodes(operands, depth)?),
            Expr::FnCall(call, _) => return self.call(call, None, at, depth),
            Expr::Dot(pair, flags, _) => {
                return self.chain(self.node(&pair.lhs, depth + 1)?, &pair.rhs, *flags, depth);
            }
            Expr::CharConstant(..) => {
                let message = "single quotes make a character, not a string";
                return Err(ExpressionProblem::new(
                    ProblemCode::ExpressionSyntax,
                    &self.token(at),
                    message,
                    "strings take double quotes",
                ));
            }
            Expr::Index(..) => return Err(self.refuse(at, "indexing")),
            Expr::Map(..) => return Err(self.refuse(at, "a map")),
            Expr::InterpolatedString(..) => return Err(self.refuse(at, "string interpolation")),
            _ => return Err(self.refuse(at, "this construct")),
        };
        Ok(Node { kind, span: self.token(at) })
    }

    fn nodes(&self, exprs: &[Expr], depth: usize) -> Result<Vec<Node>, ExpressionProblem> {
        exprs.iter().map(|expr| self.node(expr, depth + 1)).collect()
    }

    /// Rhai nests `a.b.c` to the right, as `a.(b.c)`.
    fn chain(
        &self,
        parent: Node,
        rest: &Expr,
        flags: ASTFlags,
        depth: usize,
    ) -> Result<Node, ExpressionProblem> {
        let lenient = flags.contains(ASTFlags::NEGATED);
        match rest {
            Expr::Dot(pair, next_flags, _) => self.chain(
                self.chain(parent, &pair.lhs, flags, depth + 1)?,
                &pair.rhs,
                *next_flags,
                depth + 1,
            ),
            Expr::Property(property, at) => Ok(Node {
                kind: Kind::Field {
                    parent: Box::new(parent),
                    name: property.2.to_string(),
                    lenient,
                },
                span: self.token(*at),
            }),
            Expr::MethodCall(call, at) if !lenient => self.call(call, Some(parent), *at, depth),
            Expr::MethodCall(_, at) => Err(self.refuse(*at, "`?.` before a function")),
            other => Err(self.refuse(other.position(), "indexing")),
        }
    }

    fn call(
        &self,
        call: &FnCallExpr,
        receiver: Option<Node>,
        at: Position,
        depth: usize,
    ) -> Result<Node, ExpressionProblem> {
        let arguments = receiver.into_iter().chain(self.nodes(&call.args, depth)?).collect();
        Ok(Node {
            kind: Kind::Call { name: call.name.to_string(), arguments },
            span: self.token(at),
        })
    }

    fn refuse(&self, at: Position, what: &str) -> ExpressionProblem {
        let help = "use facts, params, literals, lists, operators and the helper functions";
        ExpressionProblem::new(
            ProblemCode::ExpressionSyntax,
            &self.token(at),
            format!("{what} is not allowed in a policy expression"),
            help,
        )
    }

    fn token(&self, at: Position) -> Range<usize> {
        token(self.text, at)
    }
}

/// The span of the name, number, string or operator that starts at `at`.
pub fn token(text: &str, at: Position) -> Range<usize> {
    let start = offset(text, at);
    let rest = &text[start..];
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let length = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => rest[1..].find(quote).map(|end| end + 2),
        Some(first) if first.is_ascii_digit() => rest.find(|c| !is_word(c) && c != '.'),
        Some(first) if is_word(first) => rest.find(|c| !is_word(c)),
        _ if rest.get(1..).is_some_and(|next| next.starts_with(['=', '&', '|', '?', ')'])) => {
            Some(2)
        }
        first => first.map(char::len_utf8),
    };
    start..start + length.unwrap_or(rest.len())
}
