//! The growth that the logs suggest. It stays in comments, as a trend is not a forecast.

use std::ops::RangeInclusive;

use super::text::Text;
use crate::profile::inputs::{Inputs, Workload};
use crate::profile::{Growth, NoGrowth, growth_of};
use crate::units::rounded;

const FEWEST_WEEKS: usize = 8;
/// What a study takes for `growth`, `low` and `high`.
const ALLOWED: RangeInclusive<f64> = -0.9..=10.0;
/// The most that next year's load may differ between the ends of the interval, as a factor.
const WIDEST: f64 = 5.0;

/// Why a log's trend is not suggested.
#[derive(derive_more::Display)]
enum Objection {
    #[display("its load is assumed, not recorded")]
    Assumed,
    #[display("{_0}")]
    Unfitted(NoGrowth),
    #[display("a trend takes {FEWEST_WEEKS} weeks, and it has {}", _0.weeks_in_words())]
    FewWeeks(Growth),
    #[display("it shows no clear trend ({})", evidence(_0))]
    Unclear(Growth),
    #[display("its trend is too steep to last ({})", evidence(_0))]
    Steep(Growth),
    #[display("its trend is too uncertain ({})", evidence(_0))]
    Uncertain(Growth),
}

pub(super) fn suggest(inputs: &Inputs, text: &mut Text) {
    let mut is_any_clear = false;
    for (source, workload) in &inputs.workloads {
        let log = match source.path.as_str() {
            "" => "the described work",
            path => path,
        };
        match clear_trend(workload) {
            Ok(growth) => {
                write_trend(log, &growth, inputs.workloads.len() == 1, text);
                is_any_clear = true;
            }
            Err(why) => text.comment(&format!("No growth is suggested for {log}: {why}.")),
        }
    }
    if !is_any_clear {
        text.comment(
            "Set `growth` to your own forecast (0.3 is 30% a year), and widen the counts below \
             to match.",
        );
    }
}

fn clear_trend(workload: &Workload) -> Result<Growth, Objection> {
    let is_assumed = match workload {
        Workload::Requests(loaded) => loaded.is_assumed,
        Workload::Jobs(loaded) => loaded.is_assumed,
    };
    if is_assumed {
        return Err(Objection::Assumed);
    }
    let growth = growth_of(workload).map_err(Objection::Unfitted)?;
    if growth.fitted_weeks() < FEWEST_WEEKS {
        Err(Objection::FewWeeks(growth))
    } else if !growth.is_clear() {
        Err(Objection::Unclear(growth))
    } else if !ALLOWED.contains(&growth.per_year) {
        Err(Objection::Steep(growth))
    } else if 1.0 + growth.high > WIDEST * (1.0 + growth.low) {
        Err(Objection::Uncertain(growth))
    } else {
        Ok(growth)
    }
}

fn write_trend(log: &str, growth: &Growth, is_only_log: bool, text: &mut Text) {
    text.comment(&format!("The trend of {log}: {}.", evidence(growth)));
    let rate = rounded(growth.per_year, 2);
    // The keys of `[demand]` bear on every workload, and this is the trend of one.
    if !is_only_log {
        text.comment(&format!(
            "growth = {rate}  # a year: move it to that log's tables above, and widen the \
             counts below to match"
        ));
        return;
    }
    text.comment(&format!(
        "growth = {rate}  # a year: widen the counts below to match"
    ));
    for (key, end) in [("low", growth.low), ("high", growth.high)] {
        if ALLOWED.contains(&end) {
            text.comment(&format!("{key} = {}", rounded(end, 2)));
        }
    }
}

fn evidence(growth: &Growth) -> String {
    let interval = growth.interval_in_words();
    format!("{interval}, over {}", growth.weeks_in_words())
}
