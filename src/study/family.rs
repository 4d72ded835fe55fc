//! `[designs.NAME]`: a table with sweeps in it, from which concrete designs are made one at a time.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

use super::check::{Under, unused};
use super::deployment::{DeploymentEntry, add_deployments};
use super::pool::{PoolEntry, resolve_pools};
use super::sweep::{self, Axis};
use super::{Design, SavingsPlan, Scheduler, Study, Supply};
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result, from_toml, within};
use crate::units::Money;

/// An index into each axis's values.
pub(crate) type Choice = Vec<usize>;

#[derive(Clone, Debug)]
pub(crate) struct Family {
    pub name: String,
    pub axes: Vec<Axis>,
    /// A pool that was given no count, which only a search can fill in.
    pub open_pool: Option<String>,
    table: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Design")]
pub(super) struct DesignEntry {
    /// Groups of alike nodes, by name.
    pools: IndexMap<String, PoolEntry>,
    /// The replicas of each service, by name. Worked out if left out.
    #[serde(default)]
    deploy: IndexMap<String, DeploymentEntry>,
    /// The rules by which jobs start.
    #[serde(default, rename = "scheduler")]
    #[schemars(with = "Scheduler")]
    _scheduler: Table,
    /// This is what you have today. It is compared with its log, and cannot have a sweep.
    #[serde(default)]
    baseline: bool,
    /// Paid once, for hardware on site.
    #[serde(default, deserialize_with = "Money::price")]
    room_work: Money,
    /// A promised spend that buys on-demand nodes at a discount.
    savings_plan: Option<SavingsPlan>,
}

/// How far a search may go with a pool that has no count.
const OPEN_COUNT: i64 = 4096;

impl Family {
    /// A study without designs gets one for each node type that it has a price for.
    pub(super) fn all(designs: &IndexMap<String, Table>, quotes: &[String], catalog: &Catalog) -> Result<Vec<Self>> {
        let priced = quotes.iter().filter(|quote| catalog.node(quote).is_ok_and(|node| node.price.is_some()));
        let of_quotes = || priced.map(|quote| (quote.clone(), Self::table_of_one_pool(quote))).collect();
        let designs = if designs.is_empty() { of_quotes() } else { designs.clone() };
        if designs.is_empty() {
            let help =
                "add one, as in `[designs.a.pools.main]` with `node` and `count`, or list quotes under [nodes.NAME]";
            return Err(Error::new("the study has no design").help(help));
        }
        designs.into_iter().map(|(name, table)| Self::new(&name, table)?.with_use_for_room_work()).collect()
    }

    /// Asked of a whole family, since a sweep may set buying against renting.
    fn with_use_for_room_work(self) -> Result<Self> {
        let is_rented = |pool: &Value| {
            pool.get("supply").is_some_and(|it| from_toml(it.clone()).is_ok_and(|it: Supply| !it.is_on_site()))
        };
        let only_rents = |choice: &Choice| {
            self.table_of(choice).get("pools").and_then(Value::as_table).is_some_and(|it| it.values().all(is_rented))
        };
        let is_idle = self.table.get("room_work").is_some() && self.samples().iter().all(only_rents);
        unused(&[("room_work", is_idle)], "to a design with hardware on site").under(&["designs", &self.name])?;
        Ok(self)
    }

    fn table_of_one_pool(node: &str) -> Table {
        let wrap = |key: &str, value: Value| Table::from_iter([(key.to_owned(), value)]);
        wrap("pools", wrap("main", wrap("node", node.into()).into()).into())
    }

    pub fn new(name: &str, mut table: Table) -> Result<Self> {
        let mut open_pool = None;
        let pools = table.get_mut("pools").and_then(Value::as_table_mut).filter(|pools| !pools.contains_key("try"));
        let fewest = i64::from(pools.as_ref().is_some_and(|pools| pools.len() == 1));
        for (name, pool) in pools.into_iter().flatten().filter_map(|(name, pool)| Some((name, pool.as_table_mut()?))) {
            if !pool.contains_key("count") && !pool.contains_key("try") {
                let range = [("from".to_owned(), fewest.into()), ("to".to_owned(), OPEN_COUNT.into())];
                pool.insert("count".to_owned(), Table::from_iter(range).into());
                open_pool.get_or_insert_with(|| name.clone());
            }
        }
        let table = Value::Table(table);
        Ok(Self { name: name.to_owned(), axes: sweep::axes(&table).under(&["designs", name])?, open_pool, table })
    }

    pub(super) fn has_pool(&self, name: &str) -> bool {
        let has = |choice: &Choice| self.table_of(choice).get("pools").is_some_and(|pools| pools.get(name).is_some());
        self.samples().iter().any(has)
    }

    /// Saturates.
    pub fn count(&self) -> u64 {
        sweep::count(&self.axes)
    }

    pub fn choice(&self, number: u64) -> Choice {
        sweep::nth_choice(&self.axes, number)
    }

    /// Enough choices to meet every value that is not a mere amount, and the ends of those that are.
    pub fn samples(&self) -> Vec<Choice> {
        let base: Choice =
            self.axes.iter().map(|axis| if axis.is_amount() { axis.values.len() - 1 } else { 0 }).collect();
        let varied = self.axes.iter().enumerate().flat_map(|(at, axis)| {
            let indexes = if axis.is_amount() { 0..1 } else { 1..axis.values.len() };
            indexes.map(move |index| (at, index))
        });
        let varied = varied.map(|(at, index)| [&base[..at], &[index], &base[at + 1..]].concat());
        [base.clone()].into_iter().chain(varied).collect()
    }

    /// The design's table with no sweep left in it.
    pub fn table_of(&self, choice: &Choice) -> Table {
        sweep::with_choice(&self.table, &self.axes, choice).as_table().cloned().unwrap_or_default()
    }

    /// Such as `main.count=6`.
    pub fn setting(&self, axis: usize, index: usize) -> String {
        let short = |axis: &Axis| axis.path.get(1..).filter(|rest| !rest.is_empty()).unwrap_or(&axis.path).join(".");
        let axis = &self.axes[axis];
        let is_unique = self.axes.iter().filter(|other| short(other) == short(axis)).count() == 1;
        format!("{}={}", if is_unique { short(axis) } else { axis.key() }, label(&axis.values[index]))
    }

    fn name_of(&self, choice: &Choice) -> String {
        choice
            .iter()
            .enumerate()
            .fold(self.name.clone(), |name, (axis, index)| name + " " + &self.setting(axis, *index))
    }

    pub(super) fn design(&self, choice: &Choice, study: &Study) -> Result<Design> {
        self.resolve(choice, study).under(&["designs", &self.name])
    }

    fn resolve(&self, choice: &Choice, study: &Study) -> Result<Design> {
        let table = sweep::with_choice(&self.table, &self.axes, choice);
        let keys = table.as_table().map(|table| study.scheduler_of(table)).unwrap_or_default();
        let entry: DesignEntry = from_toml(table)?;
        let scheduler: Scheduler = from_toml(keys).under(&["scheduler"])?;
        scheduler.check(&study.workloads).under(&["scheduler"])?;
        let values = self.axes.iter().zip(choice).map(|(axis, index)| (axis.key(), &axis.values[*index]));
        let mut design = Design {
            name: self.name_of(choice),
            family: self.name.clone(),
            parameters: values.map(|(key, value)| (key, serde_json::to_value(value).unwrap_or_default())).collect(),
            scheduler,
            is_baseline: entry.baseline,
            room_work: entry.room_work,
            savings_plan: entry.savings_plan,
            ..Design::default()
        };
        if entry.baseline && self.count() > 1 {
            return Err(Error::new("a baseline is one design, but this one has a sweep")
                .help("give it fixed values")
                .under("baseline"));
        }
        resolve_pools(&mut design, &entry.pools, &entry.deploy, study)?;
        add_deployments(&mut design, &entry.deploy, study)?;
        if let Some(plan) = entry.savings_plan {
            within("discount", plan.discount.get(), 0.0..=0.95).under(&["savings_plan"])?;
            let covers_some = design.pools.iter().any(|pool| pool.supply == Supply::OnDemand);
            unused(&[("savings_plan", !covers_some)], "to a design with an on-demand pool")?;
        }
        design.obstacle = design.obstacle.map(|error| error.under(&self.name).under("designs"));
        Ok(design)
    }
}

fn label(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(label).collect::<Vec<_>>().join(",")),
        Value::Table(table) => {
            format!(
                "{{{}}}",
                table.iter().map(|(key, value)| format!("{key}={}", label(value))).collect::<Vec<_>>().join(",")
            )
        }
        other => other.to_string(),
    }
}
