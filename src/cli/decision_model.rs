//! `o2b decision-model`: checking the optional model, summing up its calls, and tuning thresholds.
//!
//! [`run`] calls one operation of `models`, and one function below it words each kind of response.

use itertools::Itertools;
use serde_json::json;

use super::reply::{Reply, Table};
use crate::brain::Brain;
use crate::env::Context;
use crate::env::time::When;
use crate::error::Result;
use crate::learning::arguments::choice;
use crate::models::Status;
use crate::models::check::{self, Checked};
use crate::models::fit::{self, Fitted};
use crate::models::policy::Use;
use crate::models::records::{self, Report};
use crate::models::thresholds::{self, Change, Store};
use crate::text::line::count;

const EXIT_NOT_FITTED: u8 = 2;

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the route, and the mode that each use really runs in; exits 1 on a config error or a failed ping
    Check {
        /// Send one question, which holds nothing of yours
        #[arg(long)]
        ping: bool,
    },
    /// Sum up the calls: outcomes, time, tokens and cost
    Report {
        /// Only calls from this day or time
        #[arg(long, value_name = "TIME")]
        since: Option<When>,
        /// Only this use
        #[arg(long = "use", value_name = "USE", value_parser = choice::<Use>())]
        purpose: Option<Use>,
    },
    /// List, fit and set the thresholds at which a use is enforced
    #[command(subcommand)]
    Thresholds(Thresholds),
}

#[derive(Debug, clap::Subcommand)]
pub enum Thresholds {
    /// List the stored thresholds
    List,
    /// Fit one to this route's shadow calls; exits 2 if they are not enough
    Fit {
        /// The use to fit
        #[arg(long = "use", value_name = "USE", value_parser = choice::<Use>())]
        purpose: Use,
        /// The share of wrong actions to allow [default: 0.05]
        #[arg(long)]
        target: Option<f64>,
        /// Only calls from this day or time
        #[arg(long, value_name = "TIME")]
        since: Option<When>,
    },
    /// Set one by hand, which tunes only a calibrated route
    Set {
        /// The configured model id
        #[arg(long)]
        model: String,
        /// The use to set it for
        #[arg(long = "use", value_name = "USE", value_parser = choice::<Use>())]
        purpose: Use,
        /// From 0 to 1
        #[arg(long)]
        value: f64,
        /// Which of the use's thresholds [default: its main one]
        #[arg(long)]
        name: Option<String>,
    },
}

/// Runs one verb of `decision-model`.
pub fn run(context: &Context, command: Command) -> Result<Reply> {
    let brain = || Brain::open(context);
    Ok(match command {
        Command::Check { ping } => checked(&check::check(&brain()?, ping)?, ping),
        Command::Report { since, purpose } => {
            reported(&records::report(&brain()?, since.map(When::start), purpose)?)
        }
        Command::Thresholds(Thresholds::List) => listed(&Store::read(context)?),
        Command::Thresholds(Thresholds::Fit { purpose, target, since }) => {
            fitted(&fit::fit(&brain()?, &fit::Request { purpose, target, since })?)
        }
        Command::Thresholds(Thresholds::Set { model, purpose, value, name }) => {
            let entry = thresholds::set(
                context,
                &Change { model: &model, purpose, name: name.as_deref(), value },
            )?;
            Reply::new(&entry, "Stored. `o2b decision-model check` shows the mode that follows.")
        }
    })
}

/// Words a check. It fails on a config error, and if a ping was wanted and did not succeed.
fn checked(checked: &Checked, wants_ping: bool) -> Reply {
    let resolved = &checked.resolved;
    let mut table = Table::default();
    table.row(["Status", &resolved.status.to_string()]);
    if let Some(route) = &resolved.route {
        let calibration = if route.calibrated { "calibrated" } else { "uncalibrated" };
        table.row([
            "Route",
            &format!("{}: {} at {}, {calibration}", route.provider, route.model, route.base_url),
        ]);
        table.row(["Profile", route.threshold_profile.as_deref().unwrap_or("none")]);
        table.row([
            "Key",
            &route.env_key.as_ref().map_or("none needed".to_owned(), |name| {
                format!("{name} is {}", if checked.key_set { "set" } else { "not set" })
            }),
        ]);
        route.licence_note.iter().for_each(|note| table.row(["Licence", note]));
        checked.modes().for_each(|mode| table.row(["Use", &mode]));
        let Checked {
            today_spend_usd, cost_gate_usd, today_unpriced_calls, daily_call_cap, ..
        } = checked;
        table.row(["Today", &format!("${today_spend_usd:.4} of ${cost_gate_usd}; {today_unpriced_calls} of {daily_call_cap} calls of unknown cost")]);
    } else {
        let presets = checked.presets.iter().map(|preset| {
            format!(
                "{} (profile {}{})",
                preset.id,
                preset.threshold_profile.as_deref().unwrap_or("none"),
                if preset.calibrated { "" } else { ", uncalibrated" }
            )
        });
        presets.enumerate().for_each(|(index, preset)| {
            table.row([if index == 0 { "Presets" } else { "" }, &preset])
        });
    }
    let sends = match resolved.status {
        _ if checked.sends_data => "redacted snippets, queries and rules",
        Status::Disabled => {
            "nothing; set decision_model_enabled, _provider and _uses in config.yaml"
        }
        Status::Active => "nothing; set decision_model_uses in config.yaml",
        Status::NoKey => "nothing, until the key's variable is set",
        Status::DisabledByVault => "nothing, as decision_model in _brain.yaml opts out",
        Status::Invalid => "nothing, until the error is mended",
    };
    table.row(["Sends", sends]);
    match &checked.ping {
        Some(ping) if ping.ok => {
            table.row(["Ping", &format!("answered in {} ms", ping.latency_ms)])
        }
        Some(ping) => table.row([
            "Ping",
            &format!("failed: {}", ping.reason.iter().chain(&ping.detail).join("; ")),
        ]),
        None if wants_ping => table.row(["Ping", "not sent, as the route is not active"]),
        None => {}
    }
    resolved.errors.iter().for_each(|error| table.row(["Error", error]));
    let is_well =
        resolved.errors.is_empty() && checked.ping.as_ref().map_or(!wants_ping, |ping| ping.ok);
    Reply::new(checked, table.render()).with_warnings(&resolved.warnings).passed(is_well)
}

/// Words the totals of the calls, one row for each use.
fn reported(report: &Report) -> Reply {
    let mut table = Table::with_header(&[
        "USE",
        "CALLS",
        "P50 MS",
        "P95 MS",
        "TOKENS IN",
        "OUT",
        "USD",
        "UNPRICED",
        "OUTCOMES",
    ]);
    for (purpose, totals) in &report.uses {
        let [p50, p95] = [totals.p50_ms, totals.p95_ms]
            .map(|time| time.map(|time| time.to_string()).unwrap_or_default());
        let outcomes = totals
            .outcomes
            .iter()
            .map(|(outcome, number)| format!("{number} {outcome}"))
            .join(", ");
        table.row([
            purpose.clone(),
            totals.calls.to_string(),
            p50,
            p95,
            totals.input_tokens.to_string(),
            totals.output_tokens.to_string(),
            format!("{:.4}", totals.cost_usd),
            totals.unpriced_calls.to_string(),
            outcomes,
        ]);
    }
    let mut text = if report.uses.is_empty() {
        "There have been no calls.\n".to_owned()
    } else {
        table.render()
    };
    text.extend(report.rerank.iter().map(|rerank| {
        format!(
            "Rerank keeps {:.0}% of the first results, and {:.0}% of the first five.\n",
            100.0 * rerank.top1_agreement,
            100.0 * rerank.top5_overlap
        )
    }));
    Reply::new(report, format!("{text}{}", report.modes.join("\n")))
}

/// Words the stored thresholds: the machine's first, then each vault's.
fn listed(store: &Store) -> Reply {
    let mut table = Table::with_header(&["MODEL", "USE", "SOURCE", "UPDATED", "VALUES", "VAULT"]);
    let layers = [(String::new(), &store.models)]
        .into_iter()
        .chain(store.vaults.iter().map(|(path, models)| (path.display().to_string(), models)));
    for (vault, models) in layers {
        for (model, (purpose, entry)) in
            models.iter().flat_map(|(model, uses)| uses.iter().map(move |entry| (model, entry)))
        {
            table.row([
                model,
                purpose,
                &entry.source.to_string(),
                &entry.updated_at.to_string(),
                &json!(entry.values).to_string(),
                &vault,
            ]);
        }
    }
    Reply::new(
        store,
        if store.models.is_empty() && store.vaults.is_empty() {
            "None is stored.".to_owned()
        } else {
            table.render()
        },
    )
}

/// Words a fit with its evidence, and says what is missing if nothing was stored.
fn fitted(fitted: &Fitted) -> Reply {
    let Fitted { purpose, best, why, .. } = fitted;
    let evidence = format!(
        "At {} = {}, it acts on {} of {} and is wrong on {}, which bounds its error at {:.1}% against a target of {:.1}%.",
        purpose.threshold(),
        best.threshold,
        best.acted,
        count(fitted.samples, "sample"),
        best.wrong,
        100.0 * best.error_bound,
        100.0 * fitted.target
    );
    let next = match best.samples_needed {
        _ if fitted.stored => format!("Stored, so {purpose}:enforce is tuned now."),
        0 => "Nothing was stored.".to_owned(),
        more => format!(
            "Nothing was stored. It needs {} from shadow calls, with none of them wrong.",
            count(more, "more sample")
        ),
    };
    Reply::new(fitted, format!("{evidence}\n{why}\n{next}")).exiting(if fitted.stored {
        0
    } else {
        EXIT_NOT_FITTED
    })
}
