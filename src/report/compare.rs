//! Two saved results side by side, for the terminal.

use serde_json::Value;

use super::case::spend::merit;
use super::listing::{lines, table};
use super::{compare_forecast, words};
use crate::compare::{
    Basis, Cause, Comparison, CostChange, Counts, Fate, Input, InputChange, Inseparable,
    Recommendation,
};
use crate::results::{DesignResult, PoolResult, Results};
use crate::study::{Finance, Minimize, Supply};
use crate::units::{Money, grouped, rounded};

const MOST_CHANGES: usize = 40;
const LONGEST_VALUE: usize = 40;

pub(crate) fn render(comparison: &Comparison, old: &Results, new: &Results) -> String {
    let mut paragraphs = vec![
        recommendation(comparison, old, new),
        cost(comparison, &old.finance, &new.finance),
        changes(&comparison.changes),
        compare_forecast::loads(&comparison.against_plan),
        compare_forecast::times(&comparison.against_plan),
    ];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n")
}

fn recommendation(comparison: &Comparison, old: &Results, new: &Results) -> String {
    let recommendation = &comparison.recommendation;
    let headline = match recommendation.fate {
        Fate::SameHardware => "The recommended hardware is the same.",
        Fate::OtherHardware => "The recommendation has changed.",
        Fate::Lost => "No design passes any more.",
        Fate::Found => "A design passes now, where none did.",
        Fate::StillNone => "No design passes in either.",
    };
    let mut all = vec![headline.to_owned()];
    for (side, results) in [("Old", old), ("New", new)] {
        all.extend(plan(side, results));
    }
    if matches!(recommendation.fate, Fate::OtherHardware | Fate::Lost) {
        all.push(old_hardware(recommendation, new));
    }
    lines(all)
}

fn plan(side: &str, results: &Results) -> Vec<String> {
    let Some(design) = results.best() else {
        let why = results.featured_design().and_then(words::why_not);
        let nearest = why.map(|why| format!("; in the nearest design, {why}"));
        return vec![format!("  {side}: none{}", nearest.unwrap_or_default())];
    };
    let caveat = match results.thin_evidence.is_empty() {
        true => "",
        false => " (indicative only)",
    };
    let price = price(design, &results.finance);
    let label = results.label(&design.name);
    let mut all = vec![format!("  {side}: {label}, {price}{caveat}")];
    let orders = like_pools_joined(design);
    all.extend(
        orders
            .iter()
            .map(|pool| format!("       {}", words::order(pool))),
    );
    all.extend(merit(results, design).map(|merit| format!("       It {merit}.")));
    all
}

/// A cluster with many partitions has a pool for each, of the same nodes.
fn like_pools_joined(design: &DesignResult) -> Vec<PoolResult> {
    let mut joined: Vec<PoolResult> = Vec::new();
    for pool in design.pools.iter().filter(|pool| pool.count > 0) {
        let is_alike = |other: &&mut PoolResult| {
            (&other.node, other.supply, other.elastic) == (&pool.node, pool.supply, pool.elastic)
        };
        match joined.iter_mut().find(is_alike) {
            Some(other) => other.count += pool.count,
            None => joined.push(pool.clone()),
        }
    }
    joined
}

fn price(design: &DesignResult, finance: &Finance) -> String {
    let years = words::count(finance.years, "year");
    format!("{} over {years}", words::priced(finance, design.cost.total))
}

fn old_hardware(recommendation: &Recommendation, new: &Results) -> String {
    let now = recommendation.old_hardware_now.as_ref();
    let Some(design) = now.and_then(|plan| new.design(&plan.name)) else {
        let hint = "  The new results do not have the old hardware. To see whether it holds, `run` the new \
                    study with its counts, and compare with that.";
        return same_kinds(recommendation, new).unwrap_or_else(|| hint.to_owned());
    };
    match words::why_not(design) {
        Some(why) => format!("  The old hardware no longer passes: {why}."),
        None => format!(
            "  The old hardware still passes, and would cost {}.",
            price(design, &new.finance)
        ),
    }
}

/// What a larger or smaller design of the same nodes says of the old hardware.
fn same_kinds(recommendation: &Recommendation, new: &Results) -> Option<String> {
    let same_kinds = recommendation.same_kinds_now.as_ref()?;
    let design = new.design(&same_kinds.plan.name)?;
    let label = new.label(&design.name);
    let price = price(design, &new.finance);
    let was_searched = new
        .search
        .as_ref()
        .is_some_and(|search| search.unfinished.is_none());
    let is_cheapest = was_searched && new.minimize == Minimize::Cost;
    match same_kinds.counts {
        Counts::More if design.passes() && is_cheapest => Some(format!(
            "  The old hardware is too little. The search found that these nodes now take {label}, at {price}."
        )),
        Counts::More if !design.meets_sla => Some(format!(
            "  The old hardware is too little. Even {label} does not pass: {}.",
            words::why_not(design)?
        )),
        // Where wait or latency is minimized, fewer nodes may only be all that the limits allow.
        Counts::Fewer if design.passes() && new.minimize == Minimize::Cost => Some(format!(
            "  The old hardware is more than is needed. Of these nodes, {label} passes, at {price}."
        )),
        Counts::More | Counts::Fewer | Counts::Mixed => None,
    }
}

fn signed(amount: Money) -> String {
    let sign = if amount > Money::ZERO { "+" } else { "" };
    format!("{sign}{}", amount.whole())
}

fn cost(comparison: &Comparison, old: &Finance, new: &Finance) -> String {
    let Some(change) = &comparison.cost else {
        let (from, to) = (&old.currency, &new.currency);
        let note = format!("Costs in {from} and in {to} are not compared.");
        return lines((from != to).then_some(note));
    };
    let mut heading = vec![movement(change, new)];
    if old.years != new.years {
        heading.push(format!(
            "The old cost is for {} and the new for {}, which counts under the rest.",
            words::count(old.years, "year"),
            new.years
        ));
    }
    if change.parts.iter().all(|part| part.amount == Money::ZERO) {
        return lines(heading);
    }
    let rows = change.parts.iter().map(|part| {
        let causes = part
            .causes
            .iter()
            .map(|cause| cause_name(*cause).to_owned());
        let causes = words::capitalised(&words::listed(causes));
        vec![
            format!("  {causes}"),
            signed(part.amount),
            basis(part.basis),
        ]
    });
    lines(heading) + &table(&["  From", &format!(">{}", new.currency), "How"], rows)
}

fn movement(change: &CostChange, finance: &Finance) -> String {
    if change.difference == Money::ZERO {
        return "The cost is the same.".to_owned();
    }
    let verb = if change.difference > Money::ZERO {
        "rises"
    } else {
        "falls"
    };
    let size = change.difference.abs();
    let share = (change.old > Money::ZERO)
        .then(|| format!(" ({}%)", rounded(size / change.old * 100.0, 1)));
    let amount = words::priced(finance, size);
    format!("The cost {verb} by {amount}{}.", share.unwrap_or_default())
}

fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::Demand => "demand",
        Cause::Prices => "prices",
        Cause::Rest => "the rest",
    }
}

fn basis(basis: Basis) -> String {
    match basis {
        Basis::OnlyChange => "nothing else changed".to_owned(),
        Basis::Repriced => "the old plan at the new prices".to_owned(),
        Basis::InProportion { load_ratio } => format!(
            "an estimate: cost in proportion to the required load, now {} times the old",
            rounded(load_ratio, 2)
        ),
        Basis::Remainder => "what the other parts leave".to_owned(),
        Basis::Unexplained => {
            "no saved input differs; the day of the run or an option of the search may".to_owned()
        }
        Basis::NotSplit { reason } => format!(
            "not split, as {}; change one at a time with --set",
            inseparable(reason)
        ),
    }
}

fn inseparable(reason: Inseparable) -> &'static str {
    match reason {
        Inseparable::NoNewPrice => "these results cannot reprice the old plan",
        Inseparable::SetByLimits => "the limits set the size, not the load",
        Inseparable::SameHardware => "the hardware did not follow the load",
        Inseparable::OwnedHardware => "nodes already owned keep cost from following load",
        Inseparable::OtherWorkloads => "the two loads have no common measure",
    }
}

fn changes(changes: &[InputChange]) -> String {
    if changes.is_empty() {
        return lines(["No input has changed.".to_owned()]);
    }
    let rows = changes.iter().take(MOST_CHANGES).map(|change| {
        vec![
            format!("  {}", input_name(&change.input)),
            shown(&change.input, &change.old, 0),
            shown(&change.input, &change.new, 1),
            change.cause.map_or("-", cause_name).to_owned(),
        ]
    });
    let hidden = changes.len().saturating_sub(MOST_CHANGES);
    let more = (hidden > 0).then(|| format!("  And {hidden} more; --json lists them all."));
    lines(["What changed:".to_owned()])
        + &table(&["  Input", "Old", "New", "Counts as"], rows)
        + &lines(more)
}

fn input_name(input: &Input) -> String {
    match input {
        Input::Key { path, .. } => path.join("."),
        Input::File { file } => format!("the file {file}"),
        Input::Price { node, supply } => match supply {
            Supply::Buy | Supply::Lease | Supply::Existing => format!("the price of {node}"),
            _ => format!("an hour of {node}, {}", supply.name()),
        },
        Input::Command => "the command".to_owned(),
        Input::Version => "gpuplan's version".to_owned(),
        Input::Release => "gpuplan's release".to_owned(),
    }
}

/// `side` is 0 for the old value and 1 for the new.
fn shown(input: &Input, value: &Value, side: usize) -> String {
    let text = as_typed(value);
    match input {
        _ if value.is_null() => "-".to_owned(),
        Input::File { .. } => format!("SHA-256 {}", text.chars().take(8).collect::<String>()),
        Input::Key { is_default, .. } if is_default[side] => format!("{text} (default)"),
        Input::Key { is_set_by_flag, .. } if is_set_by_flag[side] => {
            format!("{} (--set)", shortened(text))
        }
        _ => shortened(text),
    }
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn as_typed(value: &Value) -> String {
    match (value, value.as_f64()) {
        (_, Some(number)) if number >= 1e4 && number.fract() == 0.0 => grouped(number),
        (_, Some(number)) => number.to_string(),
        (Value::String(text), _) => text.clone(),
        _ => {
            toml::Value::try_from(value).map_or_else(|_| value.to_string(), |toml| toml.to_string())
        }
    }
}
