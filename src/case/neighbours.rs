//! The winner with one node fewer, and one more, in each pool.

use rayon::prelude::*;

use super::Subject;
use crate::diagnostic::Result;
use crate::results::Neighbour;
use crate::study::Pool;

pub(super) fn evaluate(winner: Subject) -> Result<Vec<Neighbour>> {
    let mut changes = Vec::new();
    for pool in winner.design.pools.iter().filter(|pool| pool.is_chosen()) {
        changes.extend(pool.count.checked_sub(1).map(|fewer| (pool, fewer)));
        changes.push((pool, pool.count + 1));
    }
    let neighbours: Vec<_> = changes
        .into_par_iter()
        .map(|(pool, count)| neighbour(winner, pool, count))
        .collect();
    neighbours.into_iter().collect()
}

fn neighbour(winner: Subject, pool: &Pool, count: u32) -> Result<Neighbour> {
    let design = winner.what_if(&winner.spec.with_count(&pool.name, count))?;
    let result = winner.planner.evaluate(design)?.result;
    Ok(Neighbour {
        pool: pool.name.clone(),
        count,
        is_larger: count > pool.count,
        total: result.cost.total,
        meets_sla: result.meets_sla,
        tightest: result.tightest().map(|(_, verdict)| verdict.clone()),
        obstacle: result.obstacle,
    })
}
