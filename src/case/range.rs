//! What other periods of the same workload would need, and what other forecasts would.

use super::weeks::{self, SizedWeek};
use super::{Subject, resize};
use crate::diagnostic::WarningKind;
use crate::results::{Footprint, Forecast, NoRange, Range, SpeedRange, Uncertainty};
use crate::study::{Design, Study};
use crate::units::{Money, Time};

const FEWEST_WEEKS: u32 = 4;

// Demand drifts, so a month's weeks understate how much other months differ: on Philly their
// extremes alone held six times in ten. These were chosen on that log; see docs/accuracy.md.
/// The margin on each side, over the distance from the smallest week to the largest.
const MARGIN_PER_SPREAD: f64 = 2.0;
/// Shares of the recommendation. Only a week that was seen takes the range further.
const MOST_MARGIN_BELOW: f64 = 0.42;
const MOST_MARGIN_ABOVE: f64 = 0.55;

/// The weeks that show how the workload varies, if the log can tell.
pub(super) fn telling_weeks<'w>(
    study: &Study,
    weeks: &'w [SizedWeek],
) -> Result<Vec<&'w SizedWeek>, NoRange> {
    if let Some(described) = study.evidence.iter().find(|evidence| evidence.is_assumed) {
        return Err(NoRange::DescribedWork {
            workload: described.workload.clone(),
        });
    }
    let telling: Vec<_> = weeks.iter().filter(|week| week.has_arrivals).collect();
    let count = match weeks {
        // A single week is not sized apart.
        [] => weeks::count(&study.workloads) as u32,
        _ => telling.len() as u32,
    };
    if count < FEWEST_WEEKS {
        return Err(NoRange::ShortLog {
            weeks: count,
            weeks_needed: FEWEST_WEEKS,
        });
    }
    let mut kinds = study.warnings.iter().map(|warning| warning.kind);
    if kinds.any(|kind| kind == WarningKind::RepeatedTrace) {
        return Err(NoRange::RepeatedLog);
    }
    Ok(telling)
}

/// The recommendation with a margin on each side, and every week.
pub(super) fn of_workload(winner: Subject, weeks: &[&SizedWeek]) -> Range {
    let own = resize::footprint(winner.evaluated);
    let mut range = with_margins(winner.design, &own, weeks);
    for week in weeks {
        // It needs less only because no earlier jobs are running.
        let starts_empty = week.start == Time::ZERO && week.footprint.gpus < own.gpus;
        if !starts_empty {
            range.include(week.footprint.gpus, week.footprint.total);
        }
        range.is_open_above |= !week.is_served;
    }
    range
}

fn with_margins(design: &Design, own: &Footprint, weeks: &[&SizedWeek]) -> Range {
    let mut seen = Range::at(own.gpus, own.total);
    for week in weeks {
        seen.include(week.footprint.gpus, week.footprint.total);
    }
    let gpu_spread = (seen.gpus_high - seen.gpus_low) as f64;
    let cost_spread = seen.total_high - seen.total_low;
    let mut range = Range::at(own.gpus, own.total);

    let resized = || resize::resizable_pools(design).filter(|pool| pool.node.gpus > 0);
    let main_pool = resized().max_by_key(|pool| pool.gpus());
    let Some(main_pool) = main_pool.filter(|_| gpu_spread > 0.0) else {
        // Only the bill differs from week to week, as with elastic pools.
        let margins = Margins::new(own.total.amount(), cost_spread.amount(), weeks.len());
        range.include(own.gpus, own.total - Money::new(margins.below));
        range.include(own.gpus, own.total + Money::new(margins.above));
        return range;
    };
    let margins = Margins::new(own.gpus as f64, gpu_spread, weeks.len());
    let gpus_per_node = f64::from(main_pool.node.gpus);
    let in_whole_nodes = |nodes: f64| (nodes * gpus_per_node) as u64;
    let removable: u64 = resized().map(|pool| pool.gpus()).sum();
    let fewer = in_whole_nodes((margins.below / gpus_per_node).floor()).min(removable);
    let more = in_whole_nodes((margins.above / gpus_per_node).ceil());

    let cost_per_gpu = cost_spread / gpu_spread;
    let least_cost = (own.total - cost_per_gpu * fewer as f64).max(Money::ZERO);
    range.include(own.gpus.saturating_sub(fewer), least_cost);
    range.include(own.gpus + more, own.total + cost_per_gpu * more as f64);
    range
}

/// In the unit of the amount that they surround.
struct Margins {
    below: f64,
    above: f64,
}

impl Margins {
    fn new(amount: f64, spread: f64, weeks: usize) -> Self {
        // The more weeks were seen, the less lies beyond them.
        let shrinkage = (f64::from(FEWEST_WEEKS) / weeks as f64).sqrt();
        let margin = MARGIN_PER_SPREAD * spread;
        Self {
            below: shrinkage * margin.min(MOST_MARGIN_BELOW * amount),
            above: shrinkage * margin.min(MOST_MARGIN_ABOVE * amount),
        }
    }
}

/// None if the study has only one forecast.
pub(super) fn of_forecasts(winner: Subject, forecasts: &[Forecast]) -> Option<Range> {
    if forecasts.is_empty() {
        return None;
    }
    let own = &winner.evaluated.result;
    let mut range = Range::at(own.gpus, own.cost.total);
    let mut fastest_served = f64::MIN;
    for forecast in forecasts {
        if let Some(size) = &forecast.right_size {
            range.include(size.gpus, size.total);
            fastest_served = fastest_served.max(forecast.growth);
        }
    }
    // A forecast whose load is too large to generate is not in the list at all.
    let high = &winner.planner.demand.high;
    let is_high_left_out = high.iter().any(|growth| *growth > fastest_served);
    let is_unserved = |forecast: &Forecast| forecast.right_size.is_none();
    range.is_open_above = is_high_left_out || forecasts.iter().any(is_unserved);
    Some(range)
}

pub(super) fn widest(
    workload: Option<&Range>,
    forecast: Option<&Range>,
    speed: Option<&SpeedRange>,
) -> Option<Uncertainty> {
    let ranges = [
        (Uncertainty::Speed, speed.map(|speed| &speed.range)),
        (Uncertainty::Forecast, forecast),
        (Uncertainty::Workload, workload),
    ];
    let known = ranges
        .into_iter()
        .filter_map(|(cause, range)| Some((cause, range?)));
    let (cause, range) = known.max_by(|(_, a), (_, b)| a.by_width(b))?;
    let has_width = range.is_open_above || range.gpus_low < range.gpus_high;
    let has_cost = !(range.total_high - range.total_low).rounds_to_zero();
    (has_width || has_cost).then_some(cause)
}
