//! The types of facts, params and expressions.
//!
//! A [`Type`] is read from the JSON Schema of a Rust type. The checker infers one for each part of
//! an expression, and the reference prints them.

use std::fmt;

use serde_json::Value;

/// What a value may be. `Display` words it for a message, as in "a number".
#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    /// The type of a part whose problem is already reported. It fits anywhere, so one mistake makes
    /// one problem.
    Unknown,
    /// `()`
    Absent,
    Bool,
    Int,
    Float,
    /// A number whose kind shows only at run time, as in `days ?? 0`.
    IntOrFloat,
    Text,
    /// A string that is always one of these.
    Choice(Vec<String>),
    List(Box<Type>),
    Record(Vec<(String, Type)>),
    Optional(Box<Type>),
}

impl Type {
    /// The type that a flat JSON Schema describes.
    pub fn from_schema(schema: &Value) -> Self {
        let names =
            schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let present = match names.iter().filter_map(Value::as_str).find(|name| *name != "null") {
            Some("boolean") => Self::Bool,
            Some("integer") => Self::Int,
            Some("number") => Self::Float,
            Some("string") => schema["enum"].as_array().map_or(Self::Text, |values| {
                Self::Choice(values.iter().filter_map(Value::as_str).map(str::to_owned).collect())
            }),
            Some("array") => Self::List(Box::new(Self::from_schema(&schema["items"]))),
            Some("object") => {
                let fields = schema["properties"].as_object().into_iter().flatten();
                Self::Record(
                    fields.map(|(name, field)| (name.clone(), Self::from_schema(field))).collect(),
                )
            }
            _ => Self::Unknown,
        };
        if names.iter().any(|name| name == "null") { present.optional() } else { present }
    }

    /// The type of a literal in an expression. Null stands for `()`.
    pub fn from_literal(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Self::Bool,
            Value::Number(number) if number.is_f64() => Self::Float,
            Value::Number(_) => Self::Int,
            Value::String(_) => Self::Text,
            _ => Self::Absent,
        }
    }

    /// This type, or absent. It never nests.
    pub fn optional(self) -> Self {
        match self {
            Self::Optional(_) | Self::Unknown | Self::Absent => self,
            present => Self::Optional(Box::new(present)),
        }
    }

    /// The type when there is a value.
    pub fn present(&self) -> &Self {
        match self {
            Self::Optional(present) => present,
            other => other,
        }
    }

    pub fn is_scalar(&self) -> bool {
        self.is_number() || self.is_text() || *self == Self::Bool
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Float | Self::IntOrFloat | Self::Unknown)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Choice(_) | Self::Unknown)
    }

    /// The scalar type that holds values of both, if there is one.
    pub fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Unknown, one) | (one, Self::Unknown) => Some(one.clone()),
            (Self::Bool, Self::Bool) => Some(Self::Bool),
            (Self::Int | Self::Float, _) if self == other => Some(self.clone()),
            _ if self.is_number() && other.is_number() => Some(Self::IntOrFloat),
            (Self::Choice(_), _) if self == other => Some(self.clone()),
            _ if self.is_text() && other.is_text() => Some(Self::Text),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Unknown => "a value",
            Self::Absent => "`()`",
            Self::Bool => "true or false",
            Self::Int | Self::Float | Self::IntOrFloat => "a number",
            Self::Text | Self::Choice(_) => "a string",
            Self::List(_) => "a list",
            Self::Record(_) => "a group of facts",
            Self::Optional(present) => return present.fmt(formatter),
        })
    }
}
