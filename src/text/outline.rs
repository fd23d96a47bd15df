//! Where the keys and values of a TOML or YAML document stand in its text.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use yaml_edit::{Parse, YamlNode};

/// The byte spans of one value and of everything in it. List items are named by their index.
#[derive(Debug, Default, Clone)]
pub struct Outline {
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

    pub(super) fn of_toml(text: &str) -> Self {
        DeTable::parse(text).map_or_else(
            |_| Self::default(),
            |root| Self { children: toml_entries(root.get_ref()), ..Self::default() },
        )
    }

    pub(super) fn of_yaml(text: &str) -> Self {
        let document = Parse::parse_yaml(text).tree().document();
        let root = document.and_then(|document| document.as_mapping());
        root.map_or_else(Self::default, |root| yaml_value(text, &YamlNode::Mapping(root)))
    }
}

fn toml_entries(table: &DeTable<'_>) -> Vec<(String, Outline)> {
    let entries = table.iter().map(|(key, value)| {
        let outline = Outline { key: Some(key.span()), ..toml_value(value) };
        (key.get_ref().to_string(), outline)
    });
    entries.collect()
}

fn toml_value(value: &Spanned<DeValue<'_>>) -> Outline {
    let children = match value.get_ref() {
        DeValue::Table(table) => toml_entries(table),
        DeValue::Array(items) => numbered(items.iter().map(toml_value)),
        _ => Vec::new(),
    };
    Outline { key: None, span: value.span(), children }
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
