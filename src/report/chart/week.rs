//! Load by day and hour, as a grid of shades.

use maud::html;

use super::{Chart, SOFT, across, patch};
use crate::report::listing::three_digits;

const ROW: usize = 18;
const SHADES: [&str; 5] = ["#e4eef8", "#b0cdea", "#6fa0d2", "#336ead", "#003468"];
const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/// `hours` run from Monday midnight. There is no chart where the log covers under two of them.
pub(in crate::report) fn week(
    title: String,
    hours: &[Option<f64>],
    is_dated: bool,
) -> Option<Chart> {
    let top = hours.iter().flatten().copied().fold(0.0, f64::max);
    if top <= 0.0 || hours.iter().flatten().count() < 2 {
        return None;
    }
    let step = top / SHADES.len() as f64;
    let drawing = html! {
        @for (day, (name, hours)) in DAYS.iter().zip(hours.chunks(24)).enumerate() {
            text x="-6" y=(day * ROW + 13) text-anchor="end" fill=(SOFT) {
                @if is_dated { (name) } @else { "Day " (day + 1) }
            }
            @for (hour, level) in hours.iter().enumerate().filter_map(|(hour, level)| Some((hour, (*level)?))) {
                rect x=(across(hour as f64 / 24.0)) y=(day * ROW) width="3.9%" height=(ROW - 1)
                    fill=(SHADES[((level / step) as usize).min(SHADES.len() - 1)]) {}
            }
        }
        @for hour in [0, 6, 12, 18] {
            text x=(across(f64::from(hour) / 24.0)) y=(DAYS.len() * ROW + 14) fill=(SOFT) { (format!("{hour:02}:00")) }
        }
    };
    let legend = SHADES.iter().zip(1..).map(|(shade, rank)| {
        (
            patch(shade),
            format!("≤ {}", three_digits(step * f64::from(rank))),
        )
    });
    let note = if hours.contains(&None) {
        "The log does not cover the blank hours."
    } else {
        ""
    };
    let height = (DAYS.len() * ROW) as u32 + 20;
    Some(Chart {
        title,
        note: note.to_owned(),
        legend: legend.collect(),
        left: 42,
        right: 0,
        height,
        drawing,
    })
}
