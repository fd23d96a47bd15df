//! An agent's to-do list, as its calls of the host's planning tools have left it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::policy::ToDoTools;
use super::transcript::ToolUse;
use crate::brain::turn;
use crate::text::line;

const MAX_ITEMS: usize = 100;
const MAX_CHARS: usize = 200;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToDo {
    pub text: String,
    pub is_open: bool,
}

/// Changes `list` as `used` does, if that is a call of one of `tools`.
pub fn follow(list: &mut Vec<ToDo>, used: &ToolUse, tools: &ToDoTools) {
    let arguments = &used.arguments;
    let is_open = |item: &Value| !tools.closed.iter().any(|status| item["status"] == **status);
    let item = |item: &Value| {
        let text = tools.text_keys.iter().find_map(|key| item[key].as_str())?;
        Some(ToDo::new(text, is_open(item)))
    };
    if tools.setting.contains(&used.tool) {
        let values = || arguments.as_object().into_iter().flat_map(|keys| keys.values());
        *list = match values().find_map(Value::as_array) {
            Some(items) => items.iter().filter_map(item).collect(),
            None => values()
                .filter_map(Value::as_str)
                .flat_map(str::lines)
                .filter_map(ToDo::from_checklist)
                .collect(),
        };
    } else if tools.adding.contains(&used.tool) {
        list.extend(item(arguments));
    } else if tools.changing.contains(&used.tool) && arguments["status"].is_string() {
        let number = tools
            .number_keys
            .iter()
            .find_map(|key| arguments[key].to_string().trim_matches('"').parse::<usize>().ok());
        if let Some(changed) = number.and_then(|number| list.get_mut(number.checked_sub(1)?)) {
            changed.is_open = is_open(arguments);
        }
    }
    list.truncate(MAX_ITEMS);
}

impl ToDo {
    fn new(text: &str, is_open: bool) -> Self {
        Self { text: line::brief(&turn::cleaned(text), MAX_CHARS), is_open }
    }

    /// The item in a row such as `- [ ] Write the tests`.
    fn from_checklist(row: &str) -> Option<Self> {
        let (mark, text) =
            row.trim_start_matches([' ', '-', '*']).strip_prefix('[')?.split_once(']')?;
        Some(Self::new(text, mark.trim().is_empty()))
    }
}
