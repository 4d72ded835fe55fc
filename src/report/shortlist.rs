//! Which designs to show, where there are too many to list.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use crate::results::{DesignResult, Results};
use crate::units::Money;

/// A search begins with far too much, which is of no interest once something this much cheaper
/// passes.
const FAR_TOO_DEAR: f64 = 1.5;

/// At most `most`, cheapest first: the best, the baseline, the best of each family and node type,
/// then those nearest in cost to the best that are on the frontier, then any.
pub(super) fn choose(results: &Results, most: usize) -> Vec<&DesignResult> {
    let ranked = results.ranked();
    let Some(&best) = ranked.first() else {
        return ranked;
    };
    let mut best_of_kind = IndexMap::new();
    for &design in &ranked {
        best_of_kind
            .entry((&design.family, design.node_types()))
            .or_insert(design);
    }
    let mut listed = vec![best];
    listed.extend(results.baseline());
    listed.extend(best_of_kind.into_values().take(most / 2));

    let on_frontier = nearest_first(results.frontier(), best.cost.total)
        .into_iter()
        .take(most / 2);
    let others = on_frontier.chain(nearest_first(ranked, best.cost.total));
    let was_searched = results.search.is_some() && results.recommended.is_some();
    let is_probe = |design: &DesignResult| {
        was_searched && design.meets_sla && design.cost.total > best.cost.total * FAR_TOO_DEAR
    };
    listed.extend(others.filter(|design| !is_probe(design)));

    let mut names = FxHashSet::default();
    listed.retain(|design| names.insert(&design.name));
    if listed.len() > most {
        drop_lookalikes(&mut listed);
    }
    listed.truncate(most);
    listed.sort_by(|a, b| a.by_cost(b));
    listed
}

fn nearest_first(mut designs: Vec<&DesignResult>, cost: Money) -> Vec<&DesignResult> {
    let distance = |design: &DesignResult| (design.cost.total - cost).abs();
    designs.sort_by(|a, b| {
        a.obstacle
            .is_some()
            .cmp(&b.obstacle.is_some())
            .then(distance(a).total_cmp(&distance(b)))
    });
    designs
}

/// Designs on the same nodes with the same outcome would fill the list and add little.
fn drop_lookalikes(designs: &mut Vec<&DesignResult>) {
    let mut kinds = FxHashSet::default();
    designs.retain(|design| {
        let nodes: Vec<_> = design
            .pools
            .iter()
            .map(|pool| (&pool.node, pool.count, pool.supply.name()))
            .collect();
        kinds.insert((&design.family, nodes, design.passes()))
    });
}
