//! How the answer was found, and what lies beside it.

use super::{Section, Topic, spend};
use crate::report::listing::or_dash;
use crate::report::words;
use crate::results::{
    Case, DesignResult, FamilyBest, MostDemand, Neighbour, Proof, Results, Search, Unfinished,
};
use crate::study::Minimize;
use crate::units::{Money, grouped, rounded};

pub(super) fn summary(results: &Results, search: &Search) -> Section {
    let mut sentences = vec![
        format!(
            "{} of {} designs were simulated.",
            grouped(search.simulated as f64),
            grouped(search.space)
        ),
        claim(results, search),
    ];
    if !search.pool_order.is_empty() {
        let pools = search.pool_order.iter().map(|pool| format!("`{pool}`"));
        sentences.push(format!(
            "Jobs prefer the pools in the study's order, {}. Another order can cost a few percent \
             more or less.",
            words::listed(pools)
        ));
    }
    sentences.extend(search.most_demand.as_ref().map(most_demand));
    let families = search.families.iter().filter(|_| search.families.len() > 1);
    let rows = families.filter_map(|family| family_row(results, family));
    Section::new(Topic::Search, sentences)
        .with_table(&["Best of its kind", ">GPUs", ">Total", "Outcome"], rows)
}

fn claim(results: &Results, search: &Search) -> String {
    let (better, best) = match results.minimize {
        Minimize::Cost => ("cheaper", "cheapest"),
        Minimize::Wait | Minimize::Latency => ("quicker", "quickest"),
    };
    match (
        results.recommended.is_some(),
        search.is_proven,
        search.is_complete,
    ) {
        _ if search.unfinished == Some(Unfinished::Search) => {
            format!("The search was stopped. This is the {best} that it had found.")
        }
        (true, true, _) => {
            format!(
                "Nothing {better} passes: every design that could have been {better} was simulated."
            )
        }
        (true, false, _) if search.proof == Proof::ApartFromPlacements => format!(
            "This is the {best} found. Every choice of nodes that could have been {better} was \
             tried, each with the best placement found for its services."
        ),
        (true, false, true) => format!(
            "This is the {best} found. The search assumes that more nodes do no harm, and \
             checks that near the answer."
        ),
        (true, false, false) => format!(
            "This is the {best} found. There were too many settings to try every combination \
             of them."
        ),
        (false, true, _) => {
            "Every design that could be built within the limits was simulated.".to_owned()
        }
        (false, false, _) => "None was found that passes.".to_owned(),
    }
}

fn most_demand(most: &MostDemand) -> String {
    format!(
        "Within the limits, {} {} times the study's demand can be carried: {}, for {} upfront \
         and {} in total.",
        if most.edge.is_lower_bound {
            "at least"
        } else {
            "about"
        },
        rounded(most.edge.factor, 2),
        most.design,
        most.upfront.whole(),
        most.total.whole()
    )
}

fn family_row(results: &Results, family: &FamilyBest) -> Option<Vec<String>> {
    let design = results.design(&family.design)?;
    let against_best = |best: &DesignResult| match best.name == design.name {
        true => "recommended".to_owned(),
        false => format!(
            "costs {} more",
            (design.cost.total - best.cost.total).whole()
        ),
    };
    Some(vec![
        results.label(&design.name),
        grouped(design.gpus as f64),
        or_dash(design.obstacle.is_none().then(|| design.cost.total.whole())),
        or_dash(
            words::why_not(design)
                .or(spend::shortfall(results, design))
                .or(results.best().map(against_best)),
        ),
    ])
}

pub(super) fn neighbours(case: &Case, best: &DesignResult) -> Section {
    let rows = case
        .neighbours
        .iter()
        .map(|neighbour| neighbour_row(neighbour, best));
    Section::new(Topic::Neighbours, [])
        .with_table(&["Pool", ">Nodes", ">Change in cost", "SLAs"], rows)
}

fn neighbour_row(neighbour: &Neighbour, best: &DesignResult) -> Vec<String> {
    let tightest = neighbour.tightest.as_ref().map(|verdict| {
        let state = verdict
            .binds
            .as_ref()
            .map_or("met".to_owned(), |binds| format!("MISSED, {binds}"));
        format!(
            "{state}: {} {} for {}",
            verdict.workload,
            verdict.objective,
            words::score(verdict)
        )
    });
    let change = neighbour.total - best.cost.total;
    let sign = if change > Money::ZERO { "+" } else { "" };
    vec![
        neighbour.pool.clone(),
        grouped(neighbour.count.into()),
        or_dash(
            neighbour
                .obstacle
                .is_none()
                .then(|| format!("{sign}{}", change.whole())),
        ),
        or_dash(neighbour.obstacle.clone().or(tightest)),
    ]
}
