//! The generic policy interpreter. It is handed named text, does no I/O, and knows nothing of what
//! the policies are about.
//!
//! A feature describes its policy in a [`Spec`]: typed params, typed [`Row`]s of data, and for each
//! [`Decision`] a pair of types, facts and outcome. [`load()`] takes that spec and the [`Source`]
//! files of each layer through four stages:
//!
//! - `validate` holds each file against the JSON Schema that `schema` generates from the types;
//! - `expression` parses each `when` and type-checks it against the facts;
//! - `layering` lays the files over one another;
//! - `reach` looks for policy rules that can never decide.
//!
//! What comes out is a list of [`Problem`]s and a [`Policy`] (in `evaluate`), which answers
//! [`decide`](Policy::decide) with the first policy rule that matches. A [`Trace`] tells how.
//!
//! `file` and `table` read the parts of one file. `moved` looks after built-in policy rules that
//! live in an optional file. [`cues`] is a kind of table that several policies have.

pub mod cues;
mod evaluate;
mod expression;
mod file;
mod layering;
mod load;
mod moved;
mod problem;
mod reach;
pub mod schema;
mod source;
mod spec;
mod table;
mod trace;
mod validate;

pub use evaluate::{Asked, Decided, Policy};
pub use expression::{HELPERS, Type};
pub use file::{Param, PolicyRule, Test};
pub use load::{Loaded, Scrutiny, load};
pub use problem::{Problem, ProblemCode, Severity};
pub use source::{Layer, MAX_FILE_BYTES, Place, Role, Source};
pub use spec::{Act, Decision, DecisionSpec, Effect, ParamsSpec, Setting, Spec};
pub use table::{Row, RowProblem, TableEntry, TableSpec};
pub use trace::{Reason, Step, Trace};
pub use validate::check_value;

/// The `tracing` target of the lines that name a record, and so are not for every reader.
pub const SUBJECTS: &str = "o2b::subjects";
