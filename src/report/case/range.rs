//! How far the size could be off, and what the log's own later weeks say.

use super::{Section, Topic};
use crate::report::words::{self, count, priced, whole_percent};
use crate::results::{Backtest, Case, NoRange, Range, Results, SpeedRange, Uncertainty};
use crate::units::{Time, grouped};

/// For beside the recommendation.
pub(in crate::report) fn summary(results: &Results) -> Vec<String> {
    let Some(case) = &results.case else {
        return Vec::new();
    };
    let mut sentences = Vec::new();
    if let Some(range) = &results.range {
        let range = in_words(results, range);
        sentences.push(format!(
            "Other periods of this workload would need {range}."
        ));
    }
    sentences.extend(results.no_range.as_ref().and_then(why_none));
    let wider = match case.widest_range {
        Some(Uncertainty::Forecast) => case.forecast_range.map(|range| ("forecast", range)),
        Some(Uncertainty::Speed) => case
            .speed_range
            .as_ref()
            .map(|speed| ("speed model", speed.range)),
        Some(Uncertainty::Workload) | None => None,
    };
    if let Some((cause, range)) = wider {
        let range = in_words(results, &range);
        sentences.push(format!(
            "The {cause} leaves the widest known range: {range}."
        ));
    }
    if let Some(backtest) = case.backtest.as_ref().filter(|backtest| !backtest.held) {
        let headroom = headroom(results, backtest);
        sentences.push(format!("A backtest on the log failed. {headroom}"));
    }
    sentences
}

pub(super) fn section(results: &Results, case: &Case) -> Section {
    let speed = case.speed_range.as_ref();
    let ranges = [
        ("The workload, in other periods", results.range),
        ("The forecast, low to high", case.forecast_range),
        ("The speed model", speed.map(|speed| speed.range)),
    ];
    let rows = ranges.into_iter().filter_map(|(cause, range)| {
        let range = range?;
        let totals = [range.total_low, range.total_high].map(|total| total.whole());
        Some(vec![cause.to_owned(), gpus(&range), span(&range, totals)])
    });
    let mut sentences = Vec::new();
    sentences.extend(case.widest_range.map(remedy));
    if results.range.is_some_and(|range| range.is_open_above) {
        sentences.push("One week or more was not served by any size tried.".to_owned());
    }
    sentences.extend(speed.map(speed_error));
    if let Some(backtest) = &case.backtest {
        sentences.push(replay(backtest));
        sentences.push(headroom(results, backtest));
    }
    Section::new(Topic::Range, sentences).with_table(&["Range from", ">GPUs", ">Total"], rows)
}

fn span(range: &Range, [low, high]: [String; 2]) -> String {
    if range.is_open_above {
        format!("{low} to more than {high}")
    } else if low == high {
        low
    } else {
        format!("{low} to {high}")
    }
}

fn gpus(range: &Range) -> String {
    let ends = [range.gpus_low, range.gpus_high];
    span(range, ends.map(|gpus| grouped(gpus as f64)))
}

fn in_words(results: &Results, range: &Range) -> String {
    let totals = [range.total_low, range.total_high].map(|total| priced(&results.finance, total));
    let noun = if range.gpus_high == 1 { "GPU" } else { "GPUs" };
    format!("{} {noun}, at {} in all", gpus(range), span(range, totals))
}

fn why_none(reason: &NoRange) -> Option<String> {
    let reason = match reason {
        NoRange::Quick | NoRange::NoRecommendation | NoRange::SetByLimits => return None,
        NoRange::ShortLog {
            weeks: 0,
            weeks_needed,
        } => format!("that takes {weeks_needed} weeks of work, and under one was scored"),
        NoRange::ShortLog {
            weeks,
            weeks_needed,
        } => format!("that takes {weeks_needed} weeks of work, and the log has {weeks}"),
        NoRange::DescribedWork { workload } => {
            format!("the demand of `{workload}` is assumed, not recorded")
        }
        NoRange::RepeatedLog => "a short log repeats, so its weeks are all alike".to_owned(),
    };
    Some(format!("No range for other periods: {reason}."))
}

fn remedy(widest: Uncertainty) -> String {
    let (cause, remedy) = match widest {
        Uncertainty::Workload => (
            "workload's",
            "A longer log would narrow it, down to how much the weeks really differ",
        ),
        Uncertainty::Forecast => (
            "forecast's",
            "A firmer forecast would narrow it: set `low` and `high` under [demand]",
        ),
        Uncertainty::Speed => ("speed model's", "One benchmark on this GPU would narrow it"),
    };
    format!("The widest known range is the {cause}. {remedy}.")
}

fn speed_error(speed: &SpeedRange) -> String {
    let quoted = |names: &[String]| words::listed(names.iter().map(|name| format!("`{name}`")));
    let whose = match speed.estimated.len() {
        1 => "",
        _ => " for the least certain of them",
    };
    let mut sentence = format!(
        "The speed of {} is varied by {}, the error that nine in ten checked estimates were \
         within{whose}.",
        quoted(&speed.estimated),
        whole_percent(speed.error)
    );
    if !speed.also_varied.is_empty() {
        let others = quoted(&speed.also_varied);
        sentence += &format!(" So is that of {others}, which may overstate this range.");
    }
    sentence
}

fn replay(backtest: &Backtest) -> String {
    let days = |secs: f64| count((secs / Time::DAY.secs()).round(), "day");
    let verdict = if backtest.held {
        "held"
    } else {
        "missed an SLA"
    };
    format!(
        "Backtest: sized on the first {}, the answer is {}. On the next {} it {verdict}.",
        days(backtest.earlier_s),
        count(backtest.gpus as f64, "GPU"),
        days(backtest.later_s)
    )
}

fn headroom(results: &Results, backtest: &Backtest) -> String {
    let amount = |headroom: f64| {
        if headroom > 0.0 {
            whole_percent(headroom)
        } else {
            "none".to_owned()
        }
    };
    let needed = match backtest.headroom_needed {
        Some(needed) => amount(needed),
        None => format!("more than {}", amount(backtest.most_headroom_tried)),
    };
    let stated = amount(results.demand.headroom);
    format!("Headroom needed to hold on the later part: {needed}. The study has {stated}.")
}
