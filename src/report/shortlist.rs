//! Which designs to show, where there are too many to list.

use indexmap::IndexMap;

use crate::results::{DesignResult, Results};

/// At most `most`, cheapest first: the best, the baseline, the best of each family and node type, then those
/// nearest in cost to the best that are on the frontier, then any.
pub(super) fn of(results: &Results, most: usize) -> Vec<&DesignResult> {
    let ranked = results.ranked();
    let mut families = IndexMap::new();
    ranked.iter().for_each(|design| _ = families.entry((&design.family, design.node_types())).or_insert(*design));
    let best = ranked.first().map_or(0.0, |best| best.cost.total.0);
    let nearest = |mut designs: Vec<_>| {
        let distance = |it: &&DesignResult| (it.obstacle.is_some(), (it.cost.total.0 - best).abs());
        designs.sort_by(|a, b| distance(a).partial_cmp(&distance(b)).unwrap_or(std::cmp::Ordering::Equal));
        designs
    };
    let first =
        ranked.first().copied().into_iter().chain(results.baseline()).chain(families.into_values().take(most / 2));
    // A search begins with far too much, which is of no interest once something cheaper passes.
    let is_probe = |it: &&DesignResult| {
        results.search.is_some() && it.meets_sla && it.cost.total.0 > 1.5 * best && results.recommended.is_some()
    };
    let others = nearest(results.frontier()).into_iter().take(most / 2).chain(nearest(ranked.clone()));
    let all = first.chain(others.filter(|it| !is_probe(it)));
    let mut chosen: IndexMap<&str, &DesignResult> = all.map(|design| (design.name.as_str(), design)).collect();
    if chosen.len() > most {
        // Designs on the same nodes with the same outcome would fill the list and add little.
        let mut kinds = rustc_hash::FxHashSet::default();
        chosen.retain(|_, it| {
            kinds.insert((
                &it.family,
                it.pools.iter().map(|pool| (&pool.node, pool.count, pool.supply.name())).collect::<Vec<_>>(),
                it.passes(),
            ))
        });
    }
    chosen.truncate(most);
    chosen.sort_by(|_, a, _, b| a.cost.total.0.total_cmp(&b.cost.total.0));
    chosen.into_values().collect()
}
