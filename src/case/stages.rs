//! A cluster that grows with its load, year by year.

use super::{Subject, resize};
use crate::diagnostic::Result;
use crate::evaluate::Evaluated;
use crate::ledger::Stage;
use crate::study::{Design, DesignSpec, Pool};

/// The smallest cluster for each year that holds to the end of that year's term. It never shrinks,
/// and ends as `last`. Only pools that `grows` accepts vary.
pub(super) fn by_year(
    subject: Subject,
    spec: &DesignSpec,
    last: &Evaluated,
    term_years: u32,
    grows: impl Fn(&Pool) -> bool,
) -> Result<Vec<Stage>> {
    let planner = subject.planner;
    let count_in = |design: &Design, pool: &Pool| {
        design
            .pool_named(&pool.name)
            .map_or(0, |id| design.pools[id].count)
    };
    let has_retirements = last
        .design
        .pools
        .iter()
        .any(|pool| pool.retires_after_years.is_some());
    let mut stages: Vec<Stage> = Vec::new();
    for (whole, years_past) in Stage::each_year(&last.design, &last.periods)
        .into_iter()
        .zip(0..)
    {
        let counts = |pool: &Pool| {
            let most = count_in(&last.design, pool);
            let last_year = stages
                .last()
                .map_or(0, |stage| count_in(&stage.design, pool));
            if grows(pool) {
                last_year..=most
            } else {
                most..=most
            }
        };
        let end_of_term =
            planner.required_after(f64::from((years_past / term_years + 1) * term_years));
        let needs_less = end_of_term.years < planner.required.years
            && (end_of_term.load != planner.required.load || has_retirements);
        if needs_less
            && let Some(smaller) =
                resize::cheapest(subject, spec, &planner.only_for(end_of_term), counts)?
        {
            let design = smaller.design.clone();
            let costing = planner.costing();
            let periods =
                costing.periods_of_year(&design, years_past + 1, &costing.today(&design)?)?;
            stages.push(Stage { design, periods });
        } else {
            stages.push(whole);
        }
    }
    Ok(stages)
}
