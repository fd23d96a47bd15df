//! Confidence over time, as inline SVG.

use maud::{Markup, html};

use super::Rule;
use crate::time::Timestamp;

const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 170.0;
const DATE_LABELS: u32 = 4;

/// The time that a chart spans. All of a page's share it, so that they can be compared.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    from: Timestamp,
    seconds: i64,
}

impl Axis {
    pub fn of(rules: &[Rule], now: Timestamp) -> Self {
        let from = rules.iter().map(|rule| rule.preference.created_at).min().unwrap_or(now);
        Self { from, seconds: (now.unix() - from.unix()).max(1) }
    }

    fn points(self, rule: &Rule) -> String {
        let points = rule.trajectory.iter().map(|point| {
            let elapsed = (point.at.unix() - self.from.unix()) as f64 / self.seconds as f64;
            format!("{:.0},{:.0} ", elapsed * WIDTH, (1.0 - point.confidence) * HEIGHT)
        });
        points.collect()
    }

    pub fn sparkline(self, rule: &Rule) -> Markup {
        html! {
            svg.spark viewBox={ "0 -10 " (WIDTH) " " (HEIGHT + 20.0) } preserveAspectRatio="none" aria-hidden="true" {
                polyline points=(self.points(rule)) {}
            }
        }
    }

    pub fn chart(self, rules: &[&Rule]) -> Markup {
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
                @for (series, rule) in rules.iter().enumerate() {
                    polyline class={ "series-" (series) } points=(self.points(rule)) { title { (rule.preference.id) } }
                }
            }
            ul.legend {
                @for (series, rule) in rules.iter().enumerate() {
                    li class={ "series-" (series) } { code { (rule.preference.slug()) } }
                }
            }
        }
    }
}
