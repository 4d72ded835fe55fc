//! A family: a set of design specs that differ along some axes. A `[designs.NAME]` table with
//! sweeps in it is one.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use toml::{Table, Value};

use super::check::{Under, unused};
use super::sweep::{self, Axis, AxisKind};
use super::{DesignSpec, Role, Supply, extends};
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result, from_toml};

/// An index into each axis's values.
pub(crate) type Choice = Vec<usize>;

#[derive(Clone)]
pub(crate) struct Family {
    pub name: String,
    pub axes: Vec<Axis>,
    /// Pools that were given no count, which only a search can fill in.
    pub open_pools: Vec<String>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    /// Any key may be swept, so the table is read anew for each choice.
    Typed {
        table: Value,
        shared_scheduler: Table,
    },
    /// Only counts and replicas vary.
    Derived(Box<DesignSpec>),
}

/// How far a search may go with a pool that has no count.
const OPEN_COUNT: i64 = 4096;

impl Family {
    /// A study without designs gets one for each node type that it has a price for.
    pub(super) fn all(
        designs: &IndexMap<String, Table>,
        quotes: &[String],
        catalog: &Catalog,
        shared_scheduler: &Table,
    ) -> Result<Vec<Self>> {
        let mut designs = extends::expand(designs)?;
        if designs.is_empty() {
            let priced = quotes
                .iter()
                .filter(|quote| catalog.node(quote).is_ok_and(|node| node.price.is_some()));
            designs.extend(priced.map(|quote| (quote.clone(), table_of_one_pool(quote))));
        }
        if designs.is_empty() {
            let help = "add one, as in `[designs.a.pools.main]` with `node` and `count`, or list quotes \
                 under [nodes.NAME]";
            return Err(Error::new("the study has no design").help(help));
        }
        designs
            .into_iter()
            .map(|(name, table)| Self::typed(&name, table, shared_scheduler))
            .collect()
    }

    pub(super) fn typed(name: &str, mut table: Table, shared_scheduler: &Table) -> Result<Self> {
        let open_pools = open_missing_counts(&mut table);
        let has_room_work = table.contains_key("room_work");
        let table = Value::Table(table);
        let family = Self {
            name: name.to_owned(),
            axes: sweep::axes(&table).under(&["designs", name])?,
            open_pools,
            origin: Origin::Typed {
                table,
                shared_scheduler: shared_scheduler.clone(),
            },
        };
        // Asked of the whole family, since a sweep may set buying against renting.
        let is_idle = has_room_work
            && family
                .samples()
                .iter()
                .all(|choice| only_rents(&family.as_typed(choice)));
        unused(
            &[("room_work", is_idle)],
            "to a design with hardware on site",
        )
        .under(&["designs", name])?;
        Ok(family)
    }

    /// One spec alone, to which axes can be added.
    pub fn around(spec: &DesignSpec) -> Self {
        let origin = Origin::Derived(Box::new(spec.clone()));
        Self {
            name: spec.family.clone(),
            axes: Vec::new(),
            open_pools: Vec::new(),
            origin,
        }
    }

    /// Without these keys of the study's `[scheduler]`.
    pub fn without_shared_rules(&self, keys: &[String]) -> Self {
        let mut family = self.clone();
        if let Origin::Typed {
            shared_scheduler, ..
        } = &mut family.origin
        {
            shared_scheduler.retain(|key, _| !keys.iter().any(|dropped| dropped == key));
        }
        family
    }

    pub fn vary_count(&mut self, pool: &str, counts: RangeInclusive<u32>) {
        self.axes
            .push(Axis::of_amounts(["pools", pool, "count"], counts));
    }

    pub fn vary_replicas(&mut self, deployment: &str, replicas: RangeInclusive<u32>) {
        self.axes.push(Axis::of_amounts(
            ["deploy", deployment, "replicas"],
            replicas,
        ));
    }

    pub(super) fn has_pool(&self, name: &str) -> bool {
        let has = |choice: &Choice| {
            self.as_typed(choice)
                .get("pools")
                .is_some_and(|pools| pools.get(name).is_some())
        };
        self.samples().iter().any(has)
    }

    /// Saturates.
    pub fn count(&self) -> u64 {
        sweep::count(&self.axes)
    }

    pub fn choice(&self, number: u64) -> Choice {
        sweep::nth_choice(&self.axes, number)
    }

    pub fn choices(&self) -> impl Iterator<Item = Choice> {
        (0..self.count()).map(|number| self.choice(number))
    }

    /// Enough choices to meet every value that is not a mere amount, and the ends of those that
    /// are.
    pub fn samples(&self) -> Vec<Choice> {
        let base: Choice = self
            .axes
            .iter()
            .map(|axis| if axis.is_amount() { axis.last() } else { 0 })
            .collect();
        let mut samples = vec![base.clone()];
        for (at, axis) in self.axes.iter().enumerate() {
            let others = if axis.is_amount() {
                0..1
            } else {
                1..axis.len()
            };
            samples.extend(others.map(|index| with_index(&base, at, index)));
        }
        samples
    }

    /// The design's table with no sweep left in it, for the user to read. A derived family has
    /// none.
    pub fn as_typed(&self, choice: &Choice) -> Table {
        match &self.origin {
            Origin::Typed { table, .. } => match sweep::with_choice(table, &self.axes, choice) {
                Value::Table(table) => table,
                _ => Table::new(),
            },
            Origin::Derived(_) => Table::new(),
        }
    }

    /// Such as `main.count=6`.
    pub fn setting(&self, axis: usize, index: usize) -> String {
        let axis = &self.axes[axis];
        let short_key = axis.short_key();
        let is_unique = self
            .axes
            .iter()
            .filter(|other| other.short_key() == short_key)
            .count()
            == 1;
        format!(
            "{}={}",
            if is_unique { short_key } else { axis.key() },
            axis.label(index)
        )
    }

    pub(super) fn spec(&self, choice: &Choice) -> Result<DesignSpec> {
        let mut spec = match &self.origin {
            Origin::Typed {
                table,
                shared_scheduler,
            } => DesignSpec::read(
                &self.name,
                sweep::with_choice(table, &self.axes, choice),
                shared_scheduler,
            )?,
            Origin::Derived(base) => self.derive(base, choice),
        };
        if spec.role == Role::Baseline && self.count() > 1 {
            let error = Error::new("a baseline is one design, but this one has a sweep")
                .help("give it fixed values");
            return Err(error.under("baseline"));
        }
        for (at, (axis, index)) in self.axes.iter().zip(choice).enumerate() {
            spec.name = format!("{} {}", spec.name, self.setting(at, *index));
            spec.parameters.insert(axis.key(), axis.json(*index));
        }
        Ok(spec)
    }

    fn derive(&self, base: &DesignSpec, choice: &Choice) -> DesignSpec {
        let mut spec = base.clone();
        for (axis, index) in self.axes.iter().zip(choice) {
            spec = match axis.kind() {
                AxisKind::Count { pool } => spec.with_count(pool, axis.amount(*index)),
                AxisKind::Replicas { deployment } => {
                    spec.with_replicas(deployment, axis.amount(*index))
                }
                AxisKind::Offer | AxisKind::Setting => spec,
            };
        }
        spec
    }
}

/// The same indexes, but for one axis.
pub(crate) fn with_index(choice: &[usize], axis: usize, index: usize) -> Choice {
    let mut changed = choice.to_vec();
    changed[axis] = index;
    changed
}

fn table_of_one_pool(node: &str) -> Table {
    let wrap = |key: &str, value: Value| Table::from_iter([(key.to_owned(), value)]);
    wrap(
        "pools",
        wrap("main", wrap("node", node.into()).into()).into(),
    )
}

/// Gives a range to each pool that has no count, and names those pools.
fn open_missing_counts(design: &mut Table) -> Vec<String> {
    let pools = design.get_mut("pools").and_then(Value::as_table_mut);
    let Some(pools) = pools.filter(|pools| !pools.contains_key("try")) else {
        return Vec::new();
    };
    let fewest = i64::from(pools.len() == 1);
    let range = Table::from_iter([
        ("from".to_owned(), fewest.into()),
        ("to".to_owned(), OPEN_COUNT.into()),
    ]);
    let mut opened = Vec::new();
    for (name, pool) in pools {
        if let Some(pool) = pool
            .as_table_mut()
            .filter(|pool| !pool.contains_key("count") && !pool.contains_key("try"))
        {
            pool.insert("count".to_owned(), range.clone().into());
            opened.push(name.clone());
        }
    }
    opened
}

fn only_rents(design: &Table) -> bool {
    let supply = |pool: &Value| from_toml::<Supply>(pool.get("supply")?.clone()).ok();
    let is_rented = |pool: &Value| supply(pool).is_some_and(|supply| !supply.is_on_site());
    design
        .get("pools")
        .and_then(Value::as_table)
        .is_some_and(|pools| pools.values().all(is_rented))
}
