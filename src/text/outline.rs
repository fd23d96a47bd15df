//! Where the keys and values of a JSON, TOML or YAML document stand in its text.
//!
//! Each format's syntax tree is reduced to one [`Outline`]. Diagnostics use it to point at a value,
//! and edits to splice one.

use std::ops::Range;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use toml_edit::{Document, Item, TableLike};
use yaml_edit::{Parse, YamlNode};

use super::format::JSON_DIALECT;

/// The byte spans of one value and of everything in it. List items are named by their index.
#[derive(Debug, Default, Clone)]
pub struct Outline {
    /// `None` for the root and for a list item.
    pub key: Option<Range<usize>>,
    pub span: Range<usize>,
    pub children: Vec<(String, Outline)>,
}

impl Outline {
    pub fn child(&self, name: &str) -> Option<&Self> {
        let named = self.children.iter().find(|(key, _)| key == name);
        named.map(|(_, child)| child)
    }

    /// The value at `path`, or the closest one around it that the text spells out.
    pub fn nearest(&self, path: &[impl AsRef<str>]) -> &Self {
        let Some((first, rest)) = path.split_first() else {
            return self;
        };
        self.child(first.as_ref()).map_or(self, |child| child.nearest(rest))
    }

    pub(super) fn from_json(text: &str) -> Self {
        let text = super::encoding::hide(text);
        let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &JSON_DIALECT);
        parsed
            .ok()
            .and_then(|parsed| parsed.value)
            .map(|root| json_value(&root))
            .unwrap_or_default()
    }

    pub(super) fn from_toml(text: &str) -> Self {
        Document::parse(text).map_or_else(
            |_| Self::default(),
            |document| Self { span: 0..0, ..toml_item(document.as_item()) },
        )
    }

    pub(super) fn from_yaml(text: &str) -> Self {
        let document = Parse::parse_yaml(text).tree().document();
        let root = document.and_then(|document| document.as_mapping());
        root.map_or_else(Self::default, |root| yaml_value(text, &YamlNode::Mapping(root)))
    }
}

fn json_value(value: &ast::Value<'_>) -> Outline {
    let children = match value {
        ast::Value::Object(object) => {
            let entry = |property: &ast::ObjectProp<'_>| {
                let key = Some(property.name.start()..property.name.end());
                (property.name.as_str().to_owned(), Outline { key, ..json_value(&property.value) })
            };
            object.properties.iter().map(entry).collect()
        }
        ast::Value::Array(array) => numbered(array.elements.iter().map(json_value)),
        _ => Vec::new(),
    };
    Outline { key: None, span: value.start()..value.end(), children }
}

fn toml_item(item: &Item) -> Outline {
    match item {
        Item::Value(value) => toml_value(value),
        Item::Table(table) => toml_table(table, table.span()),
        Item::ArrayOfTables(tables) => {
            toml_list(tables.iter().map(|table| toml_table(table, table.span())), tables.span())
        }
        Item::None => Outline::default(),
    }
}

fn toml_value(value: &toml_edit::Value) -> Outline {
    match value {
        toml_edit::Value::InlineTable(table) => toml_table(table, value.span()),
        other => toml_list(other.as_array().into_iter().flatten().map(toml_value), value.span()),
    }
}

fn toml_list(items: impl Iterator<Item = Outline>, span: Option<Range<usize>>) -> Outline {
    Outline { key: None, span: span.unwrap_or_default(), children: numbered(items) }
}

fn toml_table(table: &dyn TableLike, span: Option<Range<usize>>) -> Outline {
    let entries = table.iter().map(|(name, item)| {
        let key = table.key(name).and_then(toml_edit::Key::span);
        (name.to_owned(), Outline { key, ..toml_item(item) })
    });
    Outline { key: None, span: span.unwrap_or_default(), children: entries.collect() }
}

fn yaml_value(text: &str, node: &YamlNode) -> Outline {
    let children = match node {
        YamlNode::Mapping(mapping) => {
            mapping.entries().filter_map(|entry| yaml_entry(text, &entry)).collect()
        }
        YamlNode::Sequence(items) => numbered(items.values().map(|item| yaml_value(text, &item))),
        _ => Vec::new(),
    };
    Outline { key: None, span: yaml_span(text, node), children }
}

fn yaml_entry(text: &str, entry: &yaml_edit::MappingEntry) -> Option<(String, Outline)> {
    let key_node = entry.key_node()?;
    let key = yaml_span(text, &key_node);
    let written = entry.value_node().map(|value| yaml_value(text, &value));
    let mut outline = written.unwrap_or_default();
    if outline.span.is_empty() {
        // `key:` with nothing after it: a value would go right behind the colon.
        let behind_colon = key.end + text[key.end..].find(':')? + 1;
        outline.span = behind_colon..behind_colon;
    }
    outline.key = Some(key);
    Some((key_node.as_scalar()?.as_string(), outline))
}

fn yaml_span(text: &str, node: &YamlNode) -> Range<usize> {
    let range = node.byte_range();
    let start = range.start as usize;
    start..start + text[start..range.end as usize].trim_end().len()
}

fn numbered(items: impl Iterator<Item = Outline>) -> Vec<(String, Outline)> {
    items.enumerate().map(|(index, item)| (index.to_string(), item)).collect()
}
