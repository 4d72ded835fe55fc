//! Designs that are the winner with something changed. They are made by editing its table, so that they pass through
//! the same checks and defaults as a design that the user typed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use toml::{Table, Value};

use super::Inputs;
use crate::diagnostic::Result;
use crate::plan::Planner;
use crate::plan::evaluate::Evaluated;
use crate::plan::size::{Explorer, Terms};
use crate::results::Sized;
use crate::study::{Design, Family, Pool, Supply};

/// For each of the many small searches.
const MOST_DESIGNS: usize = 100;

#[derive(Clone)]
pub(super) struct Variant<'a> {
    inputs: &'a Inputs<'a>,
    table: Table,
}

/// Whether a pool's size is a decision, and not a fact.
pub(super) fn is_chosen(pool: &Pool) -> bool {
    pool.supply != Supply::Existing && pool.stands_in_for.is_none()
}

pub(super) fn sized(it: &Evaluated) -> Sized {
    let pools = it.design.pools.iter().filter(|pool| is_chosen(pool));
    Sized {
        gpus: it.result.gpus,
        nodes: pools.map(|pool| (pool.name.clone(), pool.count)).collect(),
        total: it.result.cost.total,
    }
}

pub(super) fn table<const N: usize>(entries: [(&str, Value); N]) -> Table {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

impl<'a> Variant<'a> {
    pub fn of(inputs: &'a Inputs<'a>) -> Self {
        Self::with_table(inputs, inputs.table.clone())
    }

    pub fn with_table(inputs: &'a Inputs<'a>, mut table: Table) -> Self {
        table.remove("baseline");
        Self { inputs, table }
    }

    pub fn entry(&mut self, kind: &str, name: &str) -> &mut Table {
        fn child<'t>(table: &'t mut Table, key: &str) -> &'t mut Table {
            table.entry(key).or_insert(Table::new().into()).as_table_mut().expect("the design was read from this table")
        }
        child(child(&mut self.table, kind), name)
    }

    pub fn set(&mut self, pool: &str, key: &str, value: impl Into<Value>) {
        self.entry("pools", pool).insert(key.to_owned(), value.into());
    }

    pub fn allow(&mut self, pool: &str, counts: RangeInclusive<u32>) {
        self.set(pool, "count", table([("from", (*counts.start()).into()), ("to", (*counts.end()).into())]));
    }

    /// Lets the counts of the pools that are neither existing nor elastic vary.
    pub fn resizable(mut self, counts: impl Fn(&Pool) -> RangeInclusive<u32>) -> Self {
        let winner = &self.inputs.winner.design;
        for pool in winner.pools.iter().filter(|pool| is_chosen(pool) && pool.elastic.is_none()) {
            self.allow(&pool.name, counts(pool));
        }
        self
    }

    /// From none to four times the winner's.
    pub fn freely_resizable(self) -> Self {
        self.resizable(|pool| 0..=(4 * pool.count + 4).min(Pool::MOST_NODES))
    }

    /// Replicas may fall only in step with their load, since the study may have fixed them for reasons of its own.
    fn with_replicas_for(mut self, planner: &Planner) -> Self {
        let all = &self.inputs.winner.design.deployments;
        for deployment in all.iter().filter(|it| it.autoscale.is_none() && !it.is_worked_out) {
            let load = planner.required.0[deployment.service] / self.inputs.planner.required.0[deployment.service];
            let fewest = (f64::from(deployment.replicas) * load.min(1.0) - 1e-9).ceil() as u32;
            let range = table([("from", fewest.into()), ("to", (4 * deployment.replicas + 4).min(100_000).into())]);
            if all.iter().filter(|other| other.service == deployment.service).count() == 1 {
                self.entry("deploy", &deployment.name).insert("replicas".to_owned(), range.into());
            }
        }
        self
    }

    fn family(&self) -> Result<Family> {
        Family::new(&self.inputs.winner.design.family, self.table.clone())
    }

    /// For a variant with nothing to search.
    pub fn design(&self) -> Result<Design> {
        let (family, planner) = (self.family()?, self.inputs.planner);
        (self.inputs.tick)();
        planner.complete(planner.study.design(&family, &family.choice(0))?, &planner.required)
    }

    /// The study's limits are not applied: the question is what it would take.
    pub fn cheapest(&self, planner: &Planner) -> Result<Option<Arc<Evaluated>>> {
        let family = self.clone().with_replicas_for(planner).family()?;
        let terms =
            Terms { most_designs: MOST_DESIGNS, heeds_limits: false, stops_at_first: false, tick: self.inputs.tick };
        let mut explorer = Explorer::new(planner, &family, terms);
        explorer.explore(&family.choice(0))?;
        Ok(explorer.best().map(|(_, best)| best.clone()))
    }
}
