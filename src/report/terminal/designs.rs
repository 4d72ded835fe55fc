//! The table of designs.

use indexmap::IndexSet;

use super::MOST_ROWS;
use crate::report::listing::{lines, or_dash, table};
use crate::report::{shortlist, words};
use crate::results::{DesignResult, Results};
use crate::units::grouped;

const HEADINGS: [&str; 10] = [
    "  Design",
    ">GPUs",
    ">kW",
    "SLA",
    "Tightest objective",
    ">Allocated",
    ">Busy",
    ">Upfront",
    ">Per year",
    ">Total",
];

pub(super) fn shortlisted(results: &Results) -> String {
    let shown = shortlist::choose(results, MOST_ROWS);
    table(&HEADINGS, shown.iter().map(|design| row(results, design)))
        + &lines(notes(results, &shown))
}

fn row(results: &Results, design: &DesignResult) -> Vec<String> {
    let mark = if results.recommended.as_ref() == Some(&design.name) {
        "*"
    } else {
        " "
    };
    let at_most = if design.rents_by_use() { "≤ " } else { "" };
    let tightest = design
        .tightest()
        .map(|(_, verdict)| format!("{} {}", verdict.workload, words::score(verdict)));
    let simulated = |text: String| or_dash(design.obstacle.is_none().then_some(text));
    vec![
        format!("{mark} {}", results.label(&design.name)),
        format!("{at_most}{}", grouped(design.gpus as f64)),
        or_dash((design.cost.power_kw > 0.0).then(|| grouped(design.cost.power_kw.ceil()))),
        words::status(design).to_owned(),
        or_dash(tightest),
        simulated(words::whole_percent(design.utilization.allocated)),
        simulated(words::whole_percent(design.utilization.busy)),
        simulated(design.cost.upfront.whole()),
        simulated(design.cost.per_year.whole()),
        simulated(design.cost.total.whole()),
    ]
}

fn notes(results: &Results, shown: &[&DesignResult]) -> Vec<String> {
    let mut notes = Vec::new();
    let hidden = results.designs.len() - shown.len();
    if hidden > 0 {
        notes.push(format!(
            "  and {} more in designs.csv",
            grouped(hidden as f64)
        ));
    }
    let mut explained = IndexSet::new();
    for design in shown {
        if let Some(why) = &design.obstacle
            && explained.insert(&design.family)
        {
            notes.push(format!(
                "  {} {}: {why}.",
                results.label(&design.name),
                words::obstructed(design)
            ));
        }
    }
    if shown
        .iter()
        .flat_map(|design| design.services.values())
        .any(|service| service.output_tokens > 0)
    {
        let note = "  A language model counts as busy with even one request, so Busy does not show its \
             room to spare";
        notes.push(note.to_owned());
    }
    notes
}
