//! Rows of plain data, `[tables.<table>.<row id>]`.
//!
//! A feature declares a table as a [`Row`] type. A later layer adds rows or replaces single fields,
//! so a row stays an untyped [`TableEntry`] while files are merged, and is checked whole at the
//! end.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Param, Place, Problem, ProblemCode, Source, schema};

/// One row of a table. Doc comments become the schema's descriptions and the reference.
pub trait Row: DeserializeOwned + JsonSchema {
    /// The table's key under `tables` in a policy file.
    const TABLE: &'static str;

    /// What is wrong with the row that a schema cannot say.
    fn problems(&self) -> Vec<RowProblem> {
        Vec::new()
    }
}

/// A problem in a row, before the loader has found its span.
#[derive(Debug)]
pub struct RowProblem {
    /// The keys and indices that lead from the row to the value at fault.
    pub path: Vec<String>,
    pub message: String,
    pub help: String,
}

/// A [`Row`] with its type erased.
#[derive(Debug)]
pub struct TableSpec {
    pub name: &'static str,
    pub row_schema: fn() -> Value,
    problems: fn(&Value) -> Result<Vec<RowProblem>, String>,
}

impl TableSpec {
    pub const fn of<R: Row>() -> Self {
        Self {
            name: R::TABLE,
            row_schema: schema::of::<R>,
            problems: |row| {
                R::deserialize(row).map(|row| row.problems()).map_err(|e| e.to_string())
            },
        }
    }
}

/// A row as the layers have left it.
#[derive(Debug)]
pub struct TableEntry {
    pub table: &'static TableSpec,
    pub id: String,
    /// The row as a built-in file states it, if that has been parsed ahead of time.
    json: Option<&'static str>,
    /// Made on demand. Most rows are as one file states them, and a hook has no time for the copies.
    fields: OnceLock<Vec<Param>>,
    /// Where the row was last named.
    pub place: Place,
}

impl TableEntry {
    /// The rows of `table` that one file states.
    pub(super) fn stated(table: &'static TableSpec, source: &Arc<Source>) -> Vec<Self> {
        let content = source.content().unwrap_or(&Value::Null);
        let written = content["tables"][table.name].as_object().into_iter().flatten();
        let written = written.map(|(id, _)| (id.as_str(), None));
        let parsed = source.parsed_rows().iter().filter(|row| row.table == table.name);
        let table_place = source.root().join("tables").join(table.name);
        let entry = |(id, json): (&str, _)| Self {
            table,
            id: id.to_owned(),
            json,
            fields: OnceLock::new(),
            place: table_place.join(id),
        };
        written.chain(parsed.map(|row| (row.id, Some(row.json)))).map(entry).collect()
    }

    /// The row in the file that has named it last.
    fn as_stated(&self) -> &Value {
        let content = self.place.source.content().expect("the row was found in it");
        &content["tables"][self.table.name][&self.id]
    }

    /// Each field as it was last set, and where.
    pub fn fields(&self) -> &[Param] {
        self.fields.get_or_init(|| match self.json {
            Some(json) => Param::from_table(
                &serde_json::from_str(json).expect("build.rs writes JSON"),
                &self.place,
            ),
            None => Param::from_table(self.as_stated(), &self.place),
        })
    }

    /// The row with these fields, as named at `place`.
    pub(super) fn restate(&mut self, fields: Vec<Param>, place: Place) {
        self.fields = fields.into();
        self.place = place;
    }

    /// The fields as one JSON object.
    pub fn value(&self) -> Value {
        self.fields().iter().map(|field| (field.name.clone(), field.value.clone())).collect()
    }

    pub(super) fn typed<R: Row>(&self) -> R {
        let row = match (self.fields.get(), self.json) {
            (Some(_), _) => R::deserialize(&self.value()),
            (None, Some(json)) => serde_json::from_str(json),
            (None, None) => R::deserialize(self.as_stated()),
        };
        row.expect("the loader read each row as this type")
    }

    /// What only the whole row can show: a missing field, or one that does not fit the others.
    pub(super) fn check(&self) -> Vec<Problem> {
        let problems = match (self.table.problems)(&self.value()) {
            Ok(problems) => problems,
            Err(cause) => {
                let message = format!("the row `{}` is not complete: {cause}", self.id);
                let help = "add it, or use the id of a row that an earlier layer has";
                let problem = Problem::new(ProblemCode::BadRow, &self.place, message, help);
                return vec![problem.spanning(self.place.key_span())];
            }
        };
        let problem = |RowProblem { path, message, help }| {
            // A field of an earlier layer was right until this layer changed what it refers to.
            let field = self.fields().iter().find(|field| {
                Some(&field.name) == path.first()
                    && field.place.source.layer == self.place.source.layer
            });
            let place = field.map_or(self.place.clone(), |field| {
                path[1..].iter().fold(field.place.clone(), |place, step| place.join(step))
            });
            // In YAML a list or table starts on the line after its key.
            let key = place.key_span();
            let value = place.value_span();
            let is_apart =
                place.source.text.get(key.end..value.start).is_some_and(|gap| gap.contains('\n'));
            let span = if is_apart { key } else { value };
            Problem::new(ProblemCode::BadRow, &place, message, help).spanning(span)
        };
        problems.into_iter().map(problem).collect()
    }
}
