//! What could make the answer wrong.

use super::Sections;
use crate::diagnostic::WarningKind;
use crate::perf::Source;
use crate::report::case::Topic;
use crate::report::chart::{BLUE, Bar, Chart, INK, PALE, Span, bars};
use crate::report::document::{Block, Chapter};
use crate::report::words::{self, whole_percent};
use crate::results::{DesignResult, Results, Sensitivity, Threshold, Uncertainty, Varied};
use crate::study::Supply;
use crate::units::{grouped, rounded};

/// A price that need move no more than this is a graver risk than the assumptions.
const SMALL_CHANGE: f64 = 0.05;

/// The gravest first: what the simulation saw go wrong, then what it had to assume, beginning with
/// what leaves the widest range.
pub(super) fn all(results: &Results, design: &DesignResult) -> Vec<String> {
    use WarningKind::*;
    let warned = |kinds: &[WarningKind]| {
        let found = kinds.iter().filter_map(|kind| {
            results
                .warnings
                .iter()
                .find(|warning| warning.kind == *kind)
        });
        found
            .map(|warning| words::sentence(&words::without_shorthand(&warning.message)))
            .collect::<Vec<_>>()
    };
    let months = results.finance.years.saturating_mul(12);
    let runs_out = results.runs_out_while_costed().map(|month| {
        format!(
            "Demand outgrows it in month {month} of the {months} that are costed. What is needed \
             after that is not in the total."
        )
    });
    let grows = results.demand.grows();
    let unchecked = results.case.is_none()
        && grows
        && results.demand.holds_for_years < results.finance.years.into();
    let unchecked = unchecked.then(|| {
        "It was tested for fewer years of growth than are costed. What is needed after that is \
         not in the total."
            .to_owned()
    });
    let deployments = design.deployments();
    let guessed: Vec<_> = deployments
        .filter(|deployment| deployment.speed.source >= Source::CarriedOver)
        .collect();
    let guessed = (!guessed.is_empty()).then(|| {
        let names = words::listed(
            guessed
                .iter()
                .map(|deployment| format!("`{}`", deployment.name)),
        );
        let slack = sensitivities(results)
            .filter(|input| input.varies(&Varied::Speed))
            .find_map(|input| input.up.as_ref());
        let slack = slack.map(|threshold| {
            format!(
                " If the work takes {} longer, a service level is missed.",
                whole_percent(threshold.at.max(0.01))
            )
        });
        format!(
            "The speed of {names} is estimated, not measured.{} Benchmark it before ordering.",
            slack.unwrap_or_default()
        )
    });
    let estimated = design
        .jobs
        .iter()
        .flat_map(|(name, jobs)| jobs.speed.iter().map(move |speed| (name, speed)));
    let estimated =
        estimated
            .filter(|(_, (_, speed))| speed.is_estimated)
            .map(|(name, (gpu, speed))| {
                format!(
                    "On {gpu}, `{name}` is taken to run {}. Time a typical job before ordering.",
                    speed.source
                )
            });
    let spot = design
        .pools
        .iter()
        .any(|pool| pool.supply == Supply::Spot && pool.count > 0)
        .then(|| {
            "It relies on spot nodes, which the provider can take back, and whose supply and price \
         may change."
                .to_owned()
        });
    let seen = warned(&[
        NoObjective,
        GrowingBacklog,
        Unplaceable,
        Unfinished,
        UnknownJobSpeed,
        NearSaturation,
    ]);
    let speed: Vec<String> = guessed.into_iter().chain(estimated).collect();
    let mut assumed = vec![
        (Uncertainty::Speed, speed),
        (Uncertainty::Forecast, vec![forecast(results)]),
        (
            Uncertainty::Workload,
            Vec::from_iter(workload(results, design)),
        ),
    ];
    let widest = results.case.as_ref().and_then(|case| case.widest_range);
    assumed.sort_by_key(|(cause, _)| Some(*cause) != widest);
    seen.into_iter()
        .chain(
            [
                runs_out,
                unchecked,
                tight_price(results),
                assumed_reuse(results),
            ]
            .into_iter()
            .flatten(),
        )
        .chain(assumed.into_iter().flat_map(|(_, sentences)| sentences))
        .chain(spot)
        .chain(warned(&[
            MissingCost,
            Unvalidated,
            Sampled,
            Extrapolation,
            ExpiredQuote,
            StalePrice,
        ]))
        .collect()
}

fn sensitivities(results: &Results) -> impl Iterator<Item = &Sensitivity> {
    results.case.iter().flat_map(|case| &case.sensitivity)
}

fn forecast(results: &Results) -> String {
    let growth = sensitivities(results).find(|input| input.varies(&Varied::Growth));
    let edge = growth.and_then(|growth| growth.up.as_ref());
    let edge = edge.map(|edge| format!("Past {} a year, {}.", whole_percent(edge.at), edge.then));
    let (assumption, otherwise) = match results.demand.grows() {
        true => (
            "The size rests on the forecast of growth.",
            "If demand grows faster, it runs out sooner.",
        ),
        false => (
            "The study assumes that demand does not grow.",
            "If it does, this may be too small.",
        ),
    };
    format!("{assumption} {}", edge.as_deref().unwrap_or(otherwise))
}

fn workload(results: &Results, design: &DesignResult) -> Option<String> {
    let range = results
        .range
        .filter(|range| range.gpus_high > design.gpus)?;
    Some(format!(
        "The log is one sample of the work. A busier period could need {} GPUs{}.",
        grouped(range.gpus_high as f64),
        if range.is_open_above { " or more" } else { "" }
    ))
}

fn assumed_reuse(results: &Results) -> Option<String> {
    let reuse = sensitivities(results).find(|input| input.varies(&Varied::Reuse))?;
    let fall = reuse.down.as_ref()?;
    Some(format!(
        "The size rests on reuse of prompts that no log shows. If there is over {} less of it, {}.",
        whole_percent(fall.at.abs()),
        fall.then
    ))
}

fn tight_price(results: &Results) -> Option<String> {
    let prices = sensitivities(results)
        .filter(|input| matches!(input.varied, Some(Varied::NodePrice { .. })));
    let rises = prices.filter_map(|input| Some((input, input.up.as_ref()?)));
    let (input, rise) = rises.min_by(|(_, a), (_, b)| a.at.total_cmp(&b.at))?;
    let by = rounded(rise.at * 100.0, 1);
    (rise.at < SMALL_CHANGE)
        .then(|| format!("If the {} rises by {by}%, {}.", input.input, rise.then))
}

pub(super) fn chapter(
    results: &Results,
    design: &DesignResult,
    sections: &mut Sections,
) -> Chapter {
    let listed = results
        .recommended
        .is_some()
        .then(|| Block::List(all(results, design)));
    let chart = results
        .case
        .as_ref()
        .and_then(|case| ranges(&case.sensitivity));
    Chapter::new(
        "Risks",
        listed
            .into_iter()
            .chain(sections.take_with(Topic::Sensitivity, chart)),
    )
}

/// Growth is left to the table, since it moves in points and not by a share of itself. So is reuse,
/// which is only lowered.
fn ranges(inputs: &[Sensitivity]) -> Option<Chart> {
    let bar = |input: &Sensitivity| {
        let said = |threshold: &Option<Threshold>, sign: &str| {
            threshold
                .as_ref()
                .map(|threshold| format!("{sign}{}", whole_percent(threshold.at.abs())))
        };
        let value = match (said(&input.down, "−"), said(&input.up, "+")) {
            (Some(down), Some(up)) => format!("{down} to {up}"),
            (Some(down), None) => format!("down to {down}"),
            (None, Some(up)) => format!("up to {up}"),
            (None, None) => "no change found".to_owned(),
        };
        let [from, to] = [(&input.down, -1.0), (&input.up, 1.0)]
            .map(|(threshold, end)| threshold.as_ref().map_or(end, |threshold| threshold.at));
        let spans = vec![
            Span::new(0.5 + from / 2.0, 0.5 + to / 2.0, "#6fa0d2"),
            Span::new(0.498, 0.502, INK),
        ];
        Bar {
            spans,
            ..Bar::new(words::capitalised(&input.input), value, 0.0, BLUE)
        }
    };
    let all: Vec<Bar> = inputs
        .iter()
        .filter(|input| !input.varies(&Varied::Growth) && !input.varies(&Varied::Reuse))
        .map(bar)
        .collect();
    let legend = [
        ("#6fa0d2", "No change found"),
        (PALE, "The answer changes"),
        (INK, "As assumed"),
    ];
    let note = "Each bar runs from zero to twice the assumed value. One input moves at a time.";
    (!all.is_empty()).then(|| {
        bars(
            "How far each input can move before the answer changes",
            &all,
            &legend,
        )
        .noted(note)
    })
}
