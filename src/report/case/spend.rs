//! What less money, or more, would buy in wait or latency.

use super::{Section, Topic};
use crate::report::chart::{Axis, BLUE, Chart, GOLD, GREY, Mark, Plot, Series};
use crate::report::words::{self, priced};
use crate::results::{DesignResult, Results, SpendPoint};
use crate::study::Minimize;

const MOST_ROWS: usize = 12;
/// A mean this many times the best is hardly worse.
const NEARLY_AS_QUICK: f64 = 1.1;

/// Such as "has the lowest mean wait within the limits, 24m". None where cost is minimized.
pub(in crate::report) fn merit(results: &Results, best: &DesignResult) -> Option<String> {
    Some(format!(
        "has the lowest mean {} within the limits: {} at {}",
        results.minimize,
        words::duration(best.delay?.mean_s),
        results.demand.required
    ))
}

/// How a design that passes falls short of the best, unless only by its cost.
pub(in crate::report) fn shortfall(results: &Results, design: &DesignResult) -> Option<String> {
    let (own, best) = design.delay.zip(results.best()?.delay)?;
    if !design.passes() || own == best {
        return None;
    }
    Some(match own.completed < best.completed {
        true => format!("completes fewer {}", items(results)),
        false => format!("mean {} {}", results.minimize, words::duration(own.mean_s)),
    })
}

fn items(results: &Results) -> &'static str {
    match results.minimize {
        Minimize::Latency => "requests",
        Minimize::Wait | Minimize::Cost => "jobs",
    }
}

pub(super) fn section(results: &Results) -> Option<Section> {
    let best = results.best()?;
    let delay = best.delay?;
    let mut sentences = vec![format!("The recommended design {}.", merit(results, best)?)];
    if delay.completed < 1.0 {
        sentences.push(format!(
            "It completes {} of the {}, and nothing found within the limits completes more.",
            words::attained(delay.completed, 1.0),
            items(results)
        ));
    }
    let curve = &results.spend_curve;
    let nearly = curve
        .iter()
        .find(|point| point.mean_s <= delay.mean_s * NEARLY_AS_QUICK);
    if let Some(point) = nearly.filter(|point| point.total < best.cost.total) {
        sentences.push(format!(
            "For {} less, {} comes within a tenth of that.",
            priced(&results.finance, best.cost.total - point.total),
            results.label(&point.design)
        ));
    }
    let heading = match results.minimize {
        Minimize::Latency => ">Mean latency",
        Minimize::Wait | Minimize::Cost => ">Mean wait",
    };
    let every = curve.len().div_ceil(MOST_ROWS);
    let shown = curve.iter().enumerate();
    let shown = shown.filter(|(place, point)| place % every == 0 || point.design == best.name);
    let rows = shown.map(|(_, point)| row(results, point, best));
    let headings = ["Design", ">Upfront", ">Total", heading, "Limits"];
    Some(Section::new(Topic::Spend, sentences).with_table(&headings, rows))
}

fn row(results: &Results, point: &SpendPoint, best: &DesignResult) -> Vec<String> {
    let standing = match point.is_within_limits {
        true if point.design == best.name => "within; recommended",
        true => "within",
        false => "over",
    };
    vec![
        results.label(&point.design),
        point.upfront.whole(),
        point.total.whole(),
        words::duration(point.mean_s),
        standing.to_owned(),
    ]
}

pub(in crate::report) fn chart(results: &Results) -> Option<Chart> {
    let curve = &results.spend_curve;
    curve.get(1)?;
    let those = |is_shown: &dyn Fn(&SpendPoint) -> bool| {
        let shown = curve.iter().filter(|point| is_shown(point));
        shown
            .map(|point| [point.total.amount(), point.mean_s])
            .collect()
    };
    let is_best = |point: &SpendPoint| results.recommended.as_ref() == Some(&point.design);
    let within = those(&|point| point.is_within_limits);
    let over = those(&|point| !point.is_within_limits || is_best(point));
    let mut series = vec![Series::new(
        "Within the limits",
        Mark::Joined(0),
        BLUE,
        within,
    )];
    if curve.iter().any(|point| !point.is_within_limits) {
        series.push(Series::new("Over a limit", Mark::Joined(1), GREY, over));
    }
    series.push(Series::new(
        "Recommended",
        Mark::Diamond,
        GOLD,
        those(&is_best),
    ));
    let cost = |costs| Axis::linear(format!("Total cost, {}", results.finance.currency), costs);
    let mean = |means: Vec<f64>| {
        let above_zero = means.into_iter().filter(|mean| *mean > 0.0);
        Axis::time(format!("Mean {}", results.minimize), above_zero)
    };
    let title = format!(
        "{} against spend",
        words::capitalised(&results.minimize.to_string())
    );
    let note = "Each mark is a design that is quicker than any cheaper one that was simulated.";
    Some(Plot::new(series, cost, mean).titled(title).noted(note))
}

/// Limits that today's cluster is over can force an answer that serves people worse.
pub(in crate::report) fn worse_than_today(results: &Results) -> Option<String> {
    let today = results
        .baseline()
        .filter(|today| !today.over_limits.is_empty())?;
    let (now, then) = today.delay.zip(results.best()?.delay)?;
    now.rank(&then).is_lt().then(|| {
        format!(
            "This is worse than today: a mean {} of {}, against {}. Today's cluster is over a limit: to \
             retire part of it, give its pools a range of counts in another design.",
            results.minimize,
            words::duration(then.mean_s),
            words::duration(now.mean_s)
        )
    })
}
