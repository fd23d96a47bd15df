use serde_json::{Value, json};

use super::place;
use crate::brain::query::{self, LoggedEvent, Request, Response};
use crate::cli::reply::Reply;
use crate::cli::table::Table;
use crate::context::Context;
use crate::error::Result;
use crate::time::Timestamp;
use crate::vault::preference::Preference;

/// Look up one rule, one topic, or the log since a time
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("mode").required(true))]
pub struct Args {
    /// A rule, with its evidence
    #[arg(long, group = "mode", value_name = "ID")]
    preference: Option<String>,
    /// A topic, with its signals, its rule and its events
    #[arg(long, group = "mode")]
    topic: Option<String>,
    /// The log from this time on
    #[arg(long, group = "mode", value_name = "TIME")]
    since: Option<Timestamp>,
    /// Leave out what was recorded after this time, and judge expiry as of then
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// Include a topic's records that are past their expiration date
    #[arg(long)]
    show_expired: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Reply> {
    let Args { preference, topic, since, at, show_expired } = args;
    let response = query::query(context, &Request { preference, topic, since, at, show_expired })?;
    let text = match &response {
        Response::Preference { preference, evidence } => {
            format!("{}\n\n{}", headline(preference), events(evidence))
        }
        Response::Topic { signals, preference, all_log_events, .. } => {
            let rule = preference.as_deref().map_or("The topic has no rule.".to_owned(), headline);
            let signals = Table::from_iter(signals.iter().map(|signal| {
                [signal.id.clone(), signal.sign.to_string(), signal.principle.clone()]
            }));
            format!("{rule}\n\n{}\n{}", signals.render(), events(all_log_events))
        }
        Response::Since { events: found } if found.is_empty() => {
            "Nothing has been logged since then.".to_owned()
        }
        Response::Since { events: found } => events(found),
    };
    Ok(Reply::new(&as_typescript_prints_it(&response), text))
}

fn headline(rule: &Preference) -> String {
    format!(
        "{} ({}, {}): {}",
        rule.id,
        rule.status_in_words(),
        place(rule.project.as_deref()),
        rule.principle
    )
}

fn events(events: &[LoggedEvent]) -> String {
    let rows = events.iter().map(|event| {
        let entries = event.body.0.iter().filter(|(key, _)| key != "origin_channel");
        let body: Vec<_> = entries
            .map(|(key, value)| {
                format!(
                    "{key}: {}",
                    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                )
            })
            .collect();
        [event.timestamp.to_string(), event.event_type.clone(), body.join("; ")]
    });
    Table::from_iter(rows).render()
}

/// On its command line, the TypeScript o2b spells one key in camel case and lists events bare.
fn as_typescript_prints_it(response: &Response) -> Value {
    let mut value = json!(response);
    let lists = value
        .as_object_mut()
        .into_iter()
        .flat_map(|keys| keys.values_mut())
        .filter_map(Value::as_array_mut);
    for event in lists.flatten().filter_map(Value::as_object_mut) {
        if let Some(kind) = event.shift_remove("event_type") {
            event.shift_insert(1, "eventType".to_owned(), kind);
        }
    }
    if matches!(response, Response::Since { .. }) { value["events"].take() } else { value }
}
