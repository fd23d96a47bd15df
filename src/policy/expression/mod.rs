//! The `when` of a policy rule: a rhai expression with no loops, modules, clock or I/O.
//!
//! [`Evaluator::compile`] parses with rhai and lowers the result to a small `tree`, which is also
//! the allow-list: what the tree cannot hold is refused. `check` type-checks the tree with `types`,
//! and `logic` reasons about it. Rhai evaluates its own AST, and can call only the `helpers`.

mod check;
mod helpers;
mod logic;
mod tree;
mod types;

use std::ops::Range;

use rhai::{AST, Engine, Expr, OptimizationLevel, ParseErrorType, Scope, Stmt};

use super::{Place, Problem, ProblemCode};
use crate::text::pattern::path::Anchors;
pub use helpers::HELPERS;
use helpers::SharedAnchors;
use logic::Logic;
use tree::Node;
pub use types::Type;

/// The longest expression, in bytes.
const MAX_LENGTH: usize = 4096;
/// The deepest nesting, in rhai's own levels. A pair of parentheses takes about two.
const MAX_DEPTH: usize = 64;
/// How many steps rhai may take in one evaluation.
const MAX_OPERATIONS: u64 = 10_000;

/// A problem at a span of an expression, before we know where that is in its file.
#[derive(Debug)]
pub(super) struct ExpressionProblem {
    code: ProblemCode,
    span: Range<usize>,
    message: String,
    help: String,
}

impl ExpressionProblem {
    fn new(
        code: ProblemCode,
        span: &Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { code, span: span.clone(), message: message.into(), help: help.into() }
    }

    /// Points the problem at its span in the file. `place` is where `expression` is written.
    pub fn into_problem(self, place: &Place, expression: &str) -> Problem {
        Problem::new(self.code, place, self.message, self.help)
            .spanning(place.span_within(expression, self.span))
    }
}

/// A parsed expression: the AST that rhai runs, and the tree that we analyse.
#[derive(Debug)]
pub(super) struct Compiled {
    ast: AST,
    tree: Node,
}

impl Compiled {
    /// Checks the expression against `names`, a record of the facts and params.
    pub fn check(&self, names: &Type) -> Vec<ExpressionProblem> {
        check::predicate(&self.tree, names)
    }

    /// How many globs and regular expressions the expression uses.
    pub fn patterns(&self) -> usize {
        self.tree.count_calls(&["glob", "matches"])
    }

    /// The expression in the form that can be compared with another.
    pub fn logic(&self) -> Logic {
        Logic::new(&self.tree)
    }
}

/// The rhai engine, with nothing in it but operators and our helpers.
#[derive(Debug)]
pub(super) struct Evaluator {
    engine: Engine,
    anchors: SharedAnchors,
}

impl Evaluator {
    pub fn new() -> Self {
        let mut engine = Engine::new_raw();
        // The optimiser would drop `false && x.typo` before the checker saw it.
        engine.set_optimization_level(OptimizationLevel::None);
        engine.set_max_expr_depths(MAX_DEPTH);
        engine.set_max_operations(MAX_OPERATIONS);
        engine.set_fail_on_invalid_map_property(true);
        let anchors = SharedAnchors::default();
        helpers::register(&mut engine, &anchors);
        Self { engine, anchors }
    }

    /// Sets the folders that relative globs are read from, until it is called again.
    pub fn anchor(&self, anchors: Option<Anchors>) {
        self.anchors.replace(anchors);
    }

    /// Parses `text`, and refuses whatever a policy may not use. [`Compiled::check`] does the
    /// types.
    pub fn compile(&self, text: &str) -> Result<Compiled, ExpressionProblem> {
        const SPLIT: &str =
            "split it into several rules, or test many values at once with `x in [...]`";
        if text.len() > MAX_LENGTH {
            let message = format!("the expression is longer than {MAX_LENGTH} bytes");
            return Err(ExpressionProblem::new(
                ProblemCode::ExpressionLimit,
                &(0..1),
                message,
                SPLIT,
            ));
        }
        let ast = self.engine.compile_expression(text).map_err(|error| {
            let span = tree::token(text, error.position());
            let rest = &text[span.start..];
            match error.err_type() {
                ParseErrorType::ExprTooDeep => ExpressionProblem::new(
                    ProblemCode::ExpressionLimit,
                    &span,
                    "the expression is nested too deeply",
                    SPLIT,
                ),
                cause => ExpressionProblem::new(
                    ProblemCode::ExpressionSyntax,
                    &span,
                    format!("the expression does not parse: {cause}"),
                    syntax_help(rest),
                ),
            }
        })?;
        let tree = tree::lower(&ast, text)?;
        Ok(Compiled { ast, tree })
    }

    /// The dotted paths of the facts and params that the expression reads in `scope`. Whatever
    /// stands behind the operand that settles an `&&` or `||` is not read.
    pub fn reads(&self, compiled: &Compiled, scope: &mut Scope<'_>) -> Vec<String> {
        match compiled.ast.statements() {
            [Stmt::Expr(expr)] => self.reads_of(expr, &compiled.tree, scope),
            _ => compiled.tree.paths(),
        }
    }

    fn reads_of(&self, expr: &Expr, node: &Node, scope: &mut Scope<'_>) -> Vec<String> {
        // Rhai does not say where it stopped, so each operand is run alone to find out.
        let (operands, settles) = match expr {
            Expr::And(operands, _) => (operands, false),
            Expr::Or(operands, _) => (operands, true),
            _ => return node.paths(),
        };
        let mut paths = Vec::new();
        for (operand, node) in operands.iter().zip(node.children()) {
            paths.extend(self.reads_of(operand, node, scope));
            let alone = AST::new([Stmt::Expr(operand.clone().into())]);
            if self
                .engine
                .eval_ast_with_scope::<bool>(scope, &alone)
                .is_ok_and(|result| result == settles)
            {
                break;
            }
        }
        paths
    }

    /// Whether the expression is true of the facts and params in `scope`.
    pub fn evaluate(
        &self,
        compiled: &Compiled,
        scope: &mut Scope<'_>,
    ) -> Result<bool, ExpressionProblem> {
        self.engine.eval_ast_with_scope(scope, &compiled.ast).map_err(|mut error| {
            error.clear_position();
            let help = "guard the expression against these facts";
            ExpressionProblem::new(
                ProblemCode::Evaluation,
                &compiled.tree.span,
                format!("the expression failed: {error}"),
                help,
            )
        })
    }
}

/// Advice for the habits that people bring from other languages.
fn syntax_help(rest: &str) -> &'static str {
    match rest.split(|c: char| c.is_whitespace() || c == '(').next().unwrap_or("") {
        "and" | "or" | "not" | "AND" | "OR" | "NOT" => {
            "write `&&`, `||` and `!` for and, or and not"
        }
        "=" | "===" => "compare with `==`",
        "null" | "nil" => "an absent value is written `()`",
        word if word.starts_with('\\') => "double the backslash, or write a raw string: #\"\\d+\"#",
        word if word.starts_with('\'') => "strings take double quotes",
        _ => "write one condition, such as `a.count >= 3 && a.name == \"x\"`",
    }
}
