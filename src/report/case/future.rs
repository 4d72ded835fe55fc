//! How long the answer lasts, and what would change it.

use super::{Section, Topic};
use crate::report::listing::{or_dash, percent};
use crate::report::words::{growth_from, whole_percent};
use crate::results::{
    Case, DesignResult, FinalistOutcome, Footprint, Life, OtherGrowth, Results, Sensitivity,
    Threshold, Varied,
};
use crate::units::{grouped, rounded};

pub(in crate::report) fn life(results: &Results, life: &Life) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some((edge, load)) = life.spare.zip(life.breaks_at_load) {
        let times = if load == 1.0 {
            String::new()
        } else {
            format!("{} times ", rounded(load, 2))
        };
        let load = format!("{times}the recorded load");
        sentences.push(match edge.factor {
            1.0 => format!(
                "It keeps the SLAs at {load}, with nothing to spare: 2% more and one is missed."
            ),
            _ if edge.is_lower_bound => format!("It keeps the SLAs to at least {load}."),
            _ => format!("It keeps the SLAs up to {load}."),
        });
    }
    if let Some(month) = life.runs_out_in_month {
        sentences.push(format!(
            "On the expected demand it runs out in month {month}."
        ));
    } else if results.demand.grows() && life.months_checked > 0 {
        sentences.push(format!(
            "On the expected demand it lasts beyond month {}.",
            life.months_checked
        ));
    }
    sentences
}

fn gpus(footprint: &Footprint) -> String {
    grouped(footprint.gpus as f64)
}

pub(super) fn forecasts(results: &Results, case: &Case) -> Section {
    let mut rows = Vec::new();
    for forecast in &case.forecasts {
        let needed = or_dash(forecast.right_size.as_ref().map(gpus));
        let mut head = [
            forecast.name.clone(),
            whole_percent(forecast.growth),
            needed,
        ];
        for finalist in &forecast.finalists {
            // Only a forecast's first row names it.
            let mut row = std::mem::take(&mut head).to_vec();
            row.extend([results.label(&finalist.design), outcome(finalist)]);
            rows.push(row);
        }
    }
    let headings = [
        "Forecast",
        ">Growth",
        ">GPUs needed",
        "If you choose",
        "Then",
    ];
    let mut sentences = life(results, &case.life);
    sentences.extend(case.other_growth.as_ref().map(other_growth));
    Section::new(Topic::Life, sentences).with_table(&headings, rows)
}

fn other_growth(other: &OtherGrowth) -> String {
    let needs = other
        .needs
        .as_ref()
        .map_or("over four times as much".to_owned(), |needs| {
            format!("{} GPUs, for {}", gpus(needs), needs.total.whole())
        });
    format!(
        "If growth came from {}, it would take {needs}.",
        growth_from(other.from)
    )
}

fn outcome(finalist: &FinalistOutcome) -> String {
    match (finalist.overspend, finalist.runs_out_in_month) {
        (Some(more), _) if more.rounds_to_zero() => "it is the right size".to_owned(),
        (Some(more), _) => format!("it holds, and costs {} more than was needed", more.whole()),
        (None, Some(month)) => format!("it runs out in month {month}"),
        (None, None) => "it holds, but without the headroom".to_owned(),
    }
}

pub(super) fn weeks(case: &Case, best: &DesignResult) -> Section {
    let sized = || case.weeks.iter().filter_map(|week| week.needs.as_ref());
    let fewest = sized().min_by_key(|needs| needs.gpus);
    let Some((fewest, most)) = fewest.zip(sized().max_by_key(|needs| needs.gpus)) else {
        return Section::new(Topic::Weeks, []);
    };
    let range = format!(
        "Sized on one week of the log alone, the answer runs from {} to {} GPUs; on all of it, {}.",
        gpus(fewest),
        gpus(most),
        grouped(best.gpus as f64)
    );
    let each: Vec<String> = case
        .weeks
        .iter()
        .map(|week| week.needs.as_ref().map_or("more".to_owned(), gpus))
        .collect();
    Section::new(
        Topic::Weeks,
        [range, format!("In order: {}.", each.join(" / "))],
    )
}

pub(super) fn sensitivity(case: &Case) -> Section {
    let rows = case.sensitivity.iter().map(|input| {
        let renting = input.renting_wins.as_ref().map(|crossing| {
            let way = if crossing.at < 0.0 { "down" } else { "up" };
            format!("{way} {}", threshold(input, Some(crossing), "past"))
        });
        let note = renting.or(input.note.clone()).unwrap_or_default();
        vec![
            input.input.clone(),
            threshold(input, input.down.as_ref(), "below"),
            match input.varies(&Varied::Reuse) {
                true => "not tried".to_owned(),
                false => threshold(input, input.up.as_ref(), "past"),
            },
            note,
        ]
    });
    let scope = "Each is where `size`, run again, would change its answer.".to_owned();
    Section::new(
        Topic::Sensitivity,
        (!case.sensitivity.is_empty()).then_some(scope),
    )
    .with_table(&["Input", "If it falls", "If it rises", "Note"], rows)
}

fn threshold(input: &Sensitivity, threshold: Option<&Threshold>, side: &str) -> String {
    let Some(Threshold { at, then, .. }) = threshold else {
        return "no change found".to_owned();
    };
    if input.varies(&Varied::Growth) {
        format!("{side} {}% a year, {then}", percent(*at))
    } else if at.abs() < 0.015 {
        format!("by under 2%, {then}")
    } else {
        format!("by about {}%, {then}", (at.abs() * 100.0).round())
    }
}
