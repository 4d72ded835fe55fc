//! Demand and capacity over time.

use super::Sections;
use crate::report::case::Topic;
use crate::report::chart::{Axis, COLOURS, Chart, INK, Mark, Plot, RED, Series, week};
use crate::report::document::{Block, Chapter, headed};
use crate::report::words::long_duration;
use crate::results::{Featured, Results};
use crate::units::Time;

const MOST_POINTS: usize = 240;
const MOST_WEEKS: usize = 8;
/// The last colours are left for the lines.
const MOST_AREAS: usize = 4;

pub(super) fn chapter(results: &Results, featured: &Featured, sections: &mut Sections) -> Chapter {
    let is_service = |name: &str| {
        results
            .featured_design()
            .is_some_and(|design| design.services.contains_key(name))
    };
    let weeks = featured
        .week
        .iter()
        .take(MOST_WEEKS)
        .filter_map(|(name, hours)| {
            let unit = if is_service(name) {
                "requests an hour"
            } else {
                "GPU-hours submitted an hour"
            };
            week(format!("{name}: {unit}"), hours, featured.is_dated)
        });
    let hidden = featured.week.len().saturating_sub(MOST_WEEKS);
    let hidden = (hidden > 0)
        .then(|| Block::Note(format!("The other {hidden} workloads are in results.json.")));
    let blocks = [
        timeline(results, featured)
            .into_iter()
            .map(|chart| Block::charts([chart]))
            .collect(),
        headed(
            "Load by day and hour",
            [Block::charts(weeks)].into_iter().chain(hidden),
        ),
        sections.take(Topic::Life),
        sections.take(Topic::Range),
        sections.take(Topic::Weeks),
    ];
    Chapter::new("Demand and capacity", blocks.into_iter().flatten())
}

/// The largest workloads, then the rest as one.
fn layers(featured: &Featured) -> Vec<(String, Vec<f64>)> {
    let mut layers: Vec<_> = featured.allocated_gpus.clone().into_iter().collect();
    if layers.len() > MOST_AREAS + 1 {
        layers.sort_by(|a, b| b.1.iter().sum::<f64>().total_cmp(&a.1.iter().sum()));
        let rest = layers.split_off(MOST_AREAS);
        let name = format!("{} other workloads", rest.len());
        layers.extend(
            rest.into_iter()
                .map(|(_, gpus)| gpus)
                .reduce(|a, b| added(&a, &b))
                .map(|gpus| (name, gpus)),
        );
    }
    layers
}

fn added(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

fn timeline(results: &Results, featured: &Featured) -> Vec<Chart> {
    if !featured.provisioned_gpus.iter().any(|gpus| *gpus > 0.0) {
        return Vec::new();
    }
    let steps = featured.provisioned_gpus.len();
    let span_s = steps as f64 * featured.step_s;
    let together = steps.div_ceil(MOST_POINTS);
    let (unit, name) = if span_s > (Time::DAY * 3).secs() {
        (Time::DAY, "Days")
    } else {
        (Time::HOUR, "Hours")
    };
    let points = |values: &[f64]| -> Vec<[f64; 2]> {
        let time = |step: usize| step as f64 * featured.step_s / unit.secs();
        let flats = values
            .chunks(together)
            .enumerate()
            .flat_map(|(index, chunk)| {
                let mean = chunk.iter().sum::<f64>() / chunk.len() as f64;
                [
                    [time(index * together), mean],
                    [time(index * together + chunk.len()), mean],
                ]
            });
        flats.collect()
    };
    let plot = |series| {
        let time = |_| Axis::until(format!("{name} from the start"), span_s / unit.secs());
        Plot::new(series, time, |gpus| Axis::from_zero("GPUs", gpus))
    };
    let (mut held, mut series) = (vec![0.0; steps], Vec::new());
    for ((name, gpus), colour) in layers(featured)
        .into_iter()
        .zip([0, 1, 2, 3, 5].map(|colour| COLOURS[colour]))
    {
        held = added(&held, &gpus);
        series.insert(0, Series::new(name, Mark::Area, colour, points(&held)));
    }
    series.push(Series::new(
        "Capacity",
        Mark::Line(1),
        INK,
        points(&featured.provisioned_gpus),
    ));
    let warmup = (results.warmup_s > 0.0).then(|| {
        format!(
            " Scoring starts after a warm-up of {}.",
            long_duration(results.warmup_s)
        )
    });
    let note = format!(
        "At the recorded load, as means over {}. The legend runs from the top layer down.{}",
        long_duration(featured.step_s * together as f64),
        warmup.unwrap_or_default()
    );
    let waiting = featured
        .waiting_gpus
        .iter()
        .any(|gpus| *gpus >= 0.5)
        .then(|| {
            plot(vec![Series::new(
                "",
                Mark::Area,
                RED,
                points(&featured.waiting_gpus),
            )])
            .titled("GPUs that queued jobs were waiting for")
        });
    [plot(series)
        .titled("GPUs held by each workload, against capacity")
        .noted(note)]
    .into_iter()
    .chain(waiting)
    .collect()
}
