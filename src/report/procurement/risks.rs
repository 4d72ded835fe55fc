//! What could make the answer wrong.

use super::Sections;
use crate::diagnostic::WarningKind;
use crate::perf::Source;
use crate::report::case;
use crate::report::chart::{BLUE, Bar, Chart, INK, PALE, Span, bars};
use crate::report::document::{Block, Part};
use crate::report::words::{self, whole_percent};
use crate::results::{DesignResult, Results, Sensitivity, Turn};
use crate::study::Supply;

/// The month, if it is before the end of the period that is costed.
pub(super) fn runs_out(results: &Results) -> Option<u32> {
    results.case.as_ref()?.life.runs_out_in_month.filter(|month| month / 12 < results.finance.years)
}

/// The gravest first: what the simulation saw go wrong, then what it had to assume.
pub(super) fn all(results: &Results, design: &DesignResult) -> Vec<String> {
    use WarningKind::*;
    let warned = |kinds: &[WarningKind]| {
        let found = kinds.iter().filter_map(|kind| results.warnings.iter().find(|it| it.kind == *kind));
        found.map(|it| words::sentence(&words::without_shorthand(&it.message))).collect::<Vec<_>>()
    };
    let months = results.finance.years.saturating_mul(12);
    let runs_out = runs_out(results).map(|month| {
        format!("Demand outgrows it in month {month} of the {months} that are costed. What is needed after that is not in the total.")
    });
    let grows = results.demand.grows();
    let unchecked = results.case.is_none() && grows && results.demand.holds_for_years < results.finance.years.into();
    let unchecked = unchecked.then(|| {
        "It was tested for fewer years of growth than are costed. What is needed after that is not in the total."
            .to_owned()
    });
    let deployments = design.services.values().flat_map(|service| &service.deployments);
    let guessed: Vec<_> = deployments.filter(|it| it.speed.source >= Source::CarriedOver).collect();
    let guessed = (!guessed.is_empty()).then(|| {
        let names = words::listed(guessed.iter().map(|it| format!("`{}`", it.name)));
        let inputs = results.case.iter().flat_map(|case| &case.sensitivity);
        let slack = inputs.filter(|it| it.input == "time that the work takes").find_map(|it| it.up.as_ref());
        let slack = slack.map(|turn| {
            format!(" If the work takes {} longer, a service level is missed.", whole_percent(turn.at.max(0.01)))
        });
        format!(
            "The speed of {names} is estimated, not measured.{} Benchmark it before ordering.",
            slack.unwrap_or_default()
        )
    });
    let estimated = design.jobs.iter().flat_map(|(name, jobs)| jobs.speed.iter().map(move |it| (name, it)));
    let estimated = estimated.filter(|(_, (_, speed))| speed.is_estimated).map(|(name, (gpu, speed))| {
        format!("On {gpu}, `{name}` is taken to run {}. Time a typical job before ordering.", speed.source)
    });
    let spot = design.pools.iter().any(|pool| pool.supply == Supply::Spot && pool.count > 0).then(|| {
        "It relies on spot nodes, which the provider can take back, and whose supply and price may change.".to_owned()
    });
    let demand = match grows {
        true => "The size rests on the forecast of growth. If demand grows faster, it runs out sooner.",
        false => "The study assumes that demand does not grow. If it does, this may be too small.",
    };
    let seen = warned(&[NoObjective, GrowingBacklog, Unplaceable, Unfinished, UnknownJobSpeed, NearSaturation]);
    let assumed =
        [runs_out, unchecked, guessed].into_iter().flatten().chain(estimated).chain(spot).chain([demand.to_owned()]);
    seen.into_iter()
        .chain(assumed)
        .chain(warned(&[MissingCost, Unvalidated, Sampled, Extrapolation, ExpiredQuote, StalePrice]))
        .collect()
}

pub(super) fn part(results: &Results, design: &DesignResult, sections: &mut Sections) -> Part {
    let listed = results.recommended.is_some().then(|| Block::List(all(results, design)));
    let chart = results.case.as_ref().and_then(|case| ranges(&case.sensitivity));
    Part::new("Risks", listed.into_iter().chain(sections.take_with(case::SENSITIVITY, chart)))
}

/// Growth is left to the table, since it moves in points and not by a share of itself.
fn ranges(inputs: &[Sensitivity]) -> Option<Chart> {
    let bar = |it: &Sensitivity| {
        let said = |turn: &Option<Turn>, sign: &str| {
            turn.as_ref().map(|turn| format!("{sign}{}", whole_percent(turn.at.abs())))
        };
        let value = match (said(&it.down, "−"), said(&it.up, "+")) {
            (Some(down), Some(up)) => format!("{down} to {up}"),
            (Some(down), None) => format!("down to {down}"),
            (None, Some(up)) => format!("up to {up}"),
            (None, None) => "no change found".to_owned(),
        };
        let [from, to] = [(&it.down, -1.0), (&it.up, 1.0)].map(|(turn, end)| turn.as_ref().map_or(end, |turn| turn.at));
        let spans = vec![Span::new(0.5 + from / 2.0, 0.5 + to / 2.0, "#6fa0d2"), Span::new(0.498, 0.502, INK)];
        Bar { spans, ..Bar::new(words::capitalised(&it.input), value, 0.0, BLUE) }
    };
    let all: Vec<Bar> = inputs.iter().filter(|it| it.input != "growth").map(bar).collect();
    let legend = [("#6fa0d2", "No change found"), (PALE, "The answer changes"), (INK, "As assumed")];
    let note = "Each bar runs from zero to twice the assumed value. One input moves at a time.";
    (!all.is_empty()).then(|| bars("How far each input can move before the answer changes", &all, &legend).noted(note))
}
