//! The report as HTML, with its charts as inline SVG.
//!
//! [`render`] lays out a [`Report`], one function for each section, and an `Axis` draws confidence
//! over time. `html!` escapes every value, so vault text stays text, and the page's content
//! security policy lets it load and run nothing.

use std::cmp::Reverse;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{ChartedRule, Report, Write};
use crate::brain::trigger::Trigger;
use crate::env::time::Timestamp;
use crate::lessons::check::Candidates;
use crate::status::Agenda;
use crate::text::line::count;
use crate::text::{self, line};

/// The mark by which a later run knows that it may replace the file.
pub const GENERATOR: &str = r#"<meta name="generator" content="o2b report">"#;
/// The most lines in the chart: as many as the style sheet has colours.
const CHARTED_RULES: usize = 5;
/// How many rules stand under each of the numbers that open the page.
const EXAMPLES: usize = 3;

/// The size of a chart's plot, in SVG units.
const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 170.0;
/// How many date labels follow the first one.
const DATE_LABELS: u32 = 4;

/// The whole page, which needs no other file.
pub fn render(report: &Report) -> Markup {
    let axis = Axis::spanning(&report.rules, report.at);
    let (live, retired): (Vec<_>, Vec<_>) =
        report.rules.iter().partition(|charted| charted.rule.is_live());
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                (PreEscaped(GENERATOR))
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "o2b report, " (report.at.day()) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "What your agents have learned" }
                p.dim { (plain(&report.vault)) ", as of " (report.at.local().format("%Y-%m-%d %H:%M").to_string()) }
                (achievements(&live, &report.rules)) (to_do(&report.agenda))
                (confidence(axis, &report.rules))
                h2 { "Rules" }
                (totals(report))
                (rules(axis, &live))
                @if !retired.is_empty() {
                    details { summary { (line::count(retired.len(), "retired rule")) } (rules(axis, &retired)) }
                }
                h2 { "Lessons" }
                (lessons(&report.lessons))
                h2 { "Open triggers" }
                (triggers(&report.triggers))
                h2 { "Recent writes" }
                (writes(&report.writes))
            }
        }
    }
}

/// One line without secrets or control codes. Other programs write to the vault too, and may have
/// left some in it.
fn plain(written: &str) -> String {
    line::single(&text::redact(written))
}

fn table(columns: &[&str], rows: &[Markup], if_empty: Markup) -> Markup {
    html! {
        @if rows.is_empty() {
            p.dim { (if_empty) }
        } @else {
            .scrolls { table {
                thead { tr { @for column in columns { th { (column) } } } }
                tbody { @for row in rows { tr { (row) } } }
            } }
        }
    }
}

/// What the memory has done, as three numbers with the rules that most stand for each.
fn achievements(live: &[&ChartedRule], all: &[ChartedRule]) -> Markup {
    let learned = live.iter().sorted_by_key(|charted| Reverse(charted.rule.created_at));
    let learned = learned
        .map(|charted| (&charted.rule, format!("since {}", charted.rule.created_at.day())))
        .collect_vec();

    let settled = live.iter().filter(|charted| charted.followed > 0);
    let settled =
        settled.sorted_by_key(|charted| Reverse((charted.rule.restated_count, charted.followed)));
    let settled = settled.map(|ChartedRule { rule, followed, .. }| {
        let said = count(rule.restated_count as usize + 1, "time");
        (rule, format!("said {said}, and followed {} since", count(*followed, "time")))
    });
    let settled = settled.collect_vec();

    let fired = all
        .iter()
        .filter(|charted| charted.firings > 0)
        .sorted_by_key(|charted| Reverse(charted.firings));
    let fired = fired.map(|charted| (&charted.rule, count(charted.firings, "time"))).collect_vec();
    let firings = all.iter().map(|charted| charted.firings).sum();

    let cards = [
        (learned.len(), "Rules learned", learned, "Correct an agent, and it starts here."),
        (
            settled.len(),
            "Corrections that stopped recurring",
            settled,
            "These are rules that agents have followed since you last said them.",
        ),
        (firings, "Checks that fired", fired, "A check stops a tool call that would break a rule."),
    ];
    html! {
        .cards { @for (total, label, examples, if_empty) in cards {
            section {
                h2 { b { (total) } (label) }
                @if examples.is_empty() { p.dim { (if_empty) } }
                @for (rule, detail) in examples.iter().take(EXAMPLES) {
                    p { span dir="auto" { (line::brief(&rule.principle, 120)) } br; small { (detail) } }
                }
            }
        } }
    }
}

fn totals(report: &Report) -> Markup {
    let counts = &report.agenda.overview.counts;
    let totals = [
        (counts.confirmed, "confirmed"),
        (counts.unconfirmed, "on trial"),
        (counts.quarantine, "in quarantine"),
        (counts.retired, "retired"),
        (counts.inbox, "waiting as signals"),
        (report.lessons.promotable.len(), "approved as lessons"),
    ];
    html! { p.dim { (totals.iter().map(|(total, label)| format!("{total} {label}")).join(" · ")) } }
}

fn to_do(agenda: &Agenda) -> Markup {
    html! {
        @if !agenda.to_do.is_empty() {
            h2 { "Needs you" }
            ul.to-do { @for action in &agenda.to_do { li { (plain(&action.title)) ": " code { (plain(&action.command)) } } } }
        }
    }
}

/// The chart of the rules with the most evidence.
fn confidence(axis: Axis, rules: &[ChartedRule]) -> Markup {
    let reports = |ChartedRule { rule, .. }: &ChartedRule| {
        rule.applied_count.saturating_add(rule.violated_count)
    };
    let with_evidence = rules.iter().filter(|charted| reports(charted) > 0);
    let ranked = with_evidence.sorted_by_key(|charted| Reverse(reports(charted)));
    let charted = ranked.take(CHARTED_RULES).collect_vec();
    html! {
        h2 { "Confidence over time" }
        @if charted.is_empty() {
            p.dim { "No dream has counted evidence yet." }
        } @else {
            p.dim { "The rules with the most evidence, replayed from the log under today's policy." }
            (axis.chart(&charted))
        }
    }
}

fn rules(axis: Axis, rules: &[&ChartedRule]) -> Markup {
    let rows = rules.iter().map(|charted @ ChartedRule { rule, .. }| html! {
        td {
            div dir="auto" { (rule.principle) }
            small { code { (rule.id) } @for place in rule.scope.as_deref().into_iter().chain(rule.audience.key()) { " · " (place) } }
            @if let Some(check) = &charted.check { br; small { "Check, " (check) ". It has fired " (count(charted.firings, "time")) "." } }
        }
        td { span class={ "badge " (rule.status) } { (rule.status_in_words()) } }
        td.nowrap { (axis.sparkline(charted)) (rule.confidence_in_words()) }
        td { (rule.applied_count) }
        td { (rule.violated_count) }
    });
    let if_empty = html! { "None yet. State one with " code { "o2b brain teach" } "." };
    let header = ["Rule", "Status", "Confidence", "Applied", "Violated"];
    html! {
        (table(&header, &rows.collect_vec(), if_empty))
        @if !rules.is_empty() { p.dim { "Confidence, Applied and Violated are as of the last dream." } }
    }
}

fn lessons(candidates: &Candidates) -> Markup {
    let rows = candidates.promotable.iter().chain(&candidates.blocked).map(|candidate| {
        html! {
            td { code { (candidate.pref_id) } }
            @if let Some(blocked) = &candidate.blocked {
                td { span.badge { (blocked.reason.replace('_', " ")) } }
                td { (blocked.why) br; small { (blocked.lift) } }
            } @else {
                td { span.badge.confirmed { "lesson" } }
                td { "You have approved it for your agents' instruction files." }
            }
        }
    });
    table(
        &["Rule", "State", "Why, and what would lift it"],
        &rows.collect_vec(),
        html! { "A lesson starts as a rule." },
    )
}

fn triggers(triggers: &[Trigger]) -> Markup {
    let rows = triggers.iter().map(|trigger| html! {
        td { span class={ "badge " (trigger.urgency) } { (trigger.urgency) } }
        td { div dir="auto" { (trigger.reason) } small { code { (trigger.id) } " · " (trigger.kind) } }
        td { code { (trigger.suggested_action) } }
    });
    let if_empty = html! { "None. " code { "o2b brain trigger scan" } " looks for new ones." };
    table(&["Urgency", "Finding", "Next"], &rows.collect_vec(), if_empty)
}

fn writes(writes: &[Write]) -> Markup {
    let rows = writes.iter().map(|write| {
        html! {
            td.nowrap { (write.at.local().format("%Y-%m-%d %H:%M").to_string()) }
            td { (plain(&write.what)) br; small { (plain(&write.files.join(", "))) } }
            td { (plain(&write.by)) }
            td.nowrap { code { (plain(&write.id)) } }
        }
    });
    table(
        &["Time", "What", "By", "Id"],
        &rows.collect_vec(),
        html! { "Nothing has been written to a host or a note." },
    )
}

/// The time that a chart spans. All the charts of a page share one, so that they can be compared.
#[derive(Debug, Clone, Copy)]
struct Axis {
    from: Timestamp,
    seconds: i64,
}

impl Axis {
    /// From the oldest rule's creation until `now`.
    fn spanning(rules: &[ChartedRule], now: Timestamp) -> Self {
        let from = rules.iter().map(|charted| charted.rule.created_at).min().unwrap_or(now);
        Self { from, seconds: (now.unix() - from.unix()).max(1) }
    }

    /// The `points` attribute of a rule's polyline.
    fn points(self, charted: &ChartedRule) -> String {
        let points = charted.trajectory.iter().map(|point| {
            let elapsed = (point.at.unix() - self.from.unix()) as f64 / self.seconds as f64;
            format!("{:.0},{:.0} ", elapsed * WIDTH, (1.0 - point.confidence) * HEIGHT)
        });
        points.collect()
    }

    /// One rule's line without axes, for a cell of a table.
    fn sparkline(self, charted: &ChartedRule) -> Markup {
        html! {
            svg.spark viewBox={ "0 -10 " (WIDTH) " " (HEIGHT + 20.0) } preserveAspectRatio="none" aria-hidden="true" {
                polyline points=(self.points(charted)) {}
            }
        }
    }

    /// One line for each rule, with axes and a legend.
    fn chart(self, rules: &[&ChartedRule]) -> Markup {
        let has_days = self.from.plus_seconds(self.seconds) >= self.from.plus_days(DATE_LABELS);
        let label = if has_days { "%F" } else { "%F %H:%M" };
        html! {
            svg.chart viewBox={ "-36 -10 " (WIDTH + 44.0) " " (HEIGHT + 36.0) } role="img" aria-label="Confidence over time" {
                @for level in [0.0, 0.5, 1.0] {
                    @let y = (1.0 - level) * HEIGHT;
                    line x1="0" x2=(WIDTH) y1=(y) y2=(y) {}
                    text x="-10" y=(y + 4.0) text-anchor="end" { (format!("{level:.1}")) }
                }
                @for step in 0..=DATE_LABELS {
                    @let at = self.from.plus_seconds(self.seconds * i64::from(step) / i64::from(DATE_LABELS));
                    @let anchor = match step { 0 => "start", DATE_LABELS => "end", _ => "middle" };
                    text x=(WIDTH * f64::from(step) / f64::from(DATE_LABELS)) y=(HEIGHT + 20.0) text-anchor=(anchor) { (at.format(label)) }
                }
                @for (series, charted) in rules.iter().enumerate() {
                    polyline class={ "series-" (series) } points=(self.points(charted)) { title { (charted.rule.id) } }
                }
            }
            ul.legend {
                @for (series, charted) in rules.iter().enumerate() {
                    li class={ "series-" (series) } { code { (charted.rule.slug()) } }
                }
            }
        }
    }
}
