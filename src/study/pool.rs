//! `[designs.NAME.pools.NAME]`, from what was typed to a `Pool`.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Under, at_least, unused};
use super::deployment::DeploymentEntry;
use super::timetable::{Days, TimeOfDay, Timetable, Window};
use super::{
    Assumption, Design, Elastic, Failures, Layout, LayoutChange, MigPlan, Pool, Sharing, Spell, Spot, SpotModel,
    SpotSource, Study, Supply,
};
use crate::catalog::{Gpu, NodeType};
use crate::diagnostic::{Error, Result, suggest, within};
use crate::trace::read_availability;
use crate::units::{Share, Time, grouped};

/// Each node is simulated, so this bounds the memory.
const MOST_NODES_IN_ALL: u64 = 1_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Pool")]
pub(super) struct PoolEntry {
    /// A node type from the catalog or from `nodes`.
    node: String,
    /// How many nodes. `size` searches a count that is left out.
    #[schemars(default)]
    count: u32,
    /// How the nodes are paid for. By default `buy`.
    #[serde(default)]
    supply: Supply,
    /// Off the hourly price, in place of `finance.cloud_discount`.
    discount: Option<Share>,
    /// The date on which existing nodes go.
    #[serde(default, deserialize_with = "crate::catalog::date")]
    #[schemars(with = "Option<String>")]
    retires: Option<Date>,

    /// How several tenants share one GPU. By default `none`.
    #[serde(default)]
    sharing: SharingKind,
    /// Tenants on a time-sliced or MPS GPU. By default 4, or as many as the replicas need.
    slots: Option<u32>,
    /// Fixed MIG slices on each GPU, such as ["3g.40gb", "2g.20gb"]. Without it, slices are cut on demand.
    layout: Option<Vec<String>>,
    /// MIG layouts that idle GPUs change between, as demand asks. `[]` is the whole GPU.
    layouts: Option<Vec<Vec<String>>>,
    /// MIG layouts by weekday and hour.
    schedule: Option<Vec<LayoutWindow>>,
    /// How long a MIG cut takes. By default "4s".
    reconfigure: Option<Time>,
    /// How long jobs may keep a GPU that is due for another layout.
    drain: Option<Time>,

    /// Nodes are rented only while they have work, up to `count`.
    #[serde(default)]
    elastic: bool,
    /// From renting a node until it can work. By default "5m".
    startup: Option<Time>,
    /// How long an idle elastic node is kept.
    idle_shutdown: Option<Time>,
    /// For each rental. By default "60s".
    minimum_billed: Option<Time>,
    /// How long a job waits for a fixed pool before it rents a node.
    burst_after: Option<Time>,

    /// A history of spot nodes on offer, with rows of `time,nodes`. Without it, losses are random.
    availability: Option<String>,
    /// The warning before a spot node is lost. By default "2m".
    notice: Option<Time>,
    /// How long a spot node lasts.
    lifetime: Option<Spell>,
    /// How long no spot node can be had in place of a lost one.
    outage: Option<Spell>,
    /// The share of spot losses that strike the whole pool at once. By default 0.3.
    together: Option<Share>,
    /// What stands in for a spot node that is away.
    fallback: Option<Fallback>,
    /// Random failures of nodes. Without it, nothing fails.
    failures: Option<Failures>,

    /// It takes only jobs of these partitions, and jobs that name none.
    #[serde(default)]
    partitions: Vec<String>,
    /// The team that goes first here.
    owner: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Sharing")]
enum SharingKind {
    /// Whole GPUs.
    #[default]
    None,
    /// Slices with their own compute and memory.
    Mig,
    /// The share that each tenant asks for.
    Fraction,
    /// The whole GPU in turns.
    TimeSlice,
    /// Equal slots.
    Mps,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Fallback {
    OnDemand,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LayoutWindow {
    /// The days on which the window opens. By default all.
    #[serde(default)]
    days: Days,
    /// When it opens. By default midnight.
    #[serde(default)]
    from: TimeOfDay,
    /// When it closes, which may be on the next day. By default midnight.
    #[serde(default)]
    to: TimeOfDay,
    /// The MIG slices while it is open. `[]` is the whole GPU.
    layout: Vec<String>,
}

pub(super) fn resolve_pools(
    design: &mut Design,
    entries: &IndexMap<String, PoolEntry>,
    deployments: &IndexMap<String, DeploymentEntry>,
    study: &Study,
) -> Result<()> {
    if entries.is_empty() {
        return Err(Error::new("the design has no pool").help("add one with `node` and `count`").under("pools"));
    }
    for (name, entry) in entries {
        let replicas = deployments.values().map(|deployment| deployment.replicas_in(name, entries.len())).sum();
        let mut resolver = Resolver { name, entry, study, assumptions: &mut design.assumptions };
        let pool = resolver.pool(replicas).under(&["pools", name])?;
        let stand_in = entry.fallback.map(|_| resolver.stand_in(&pool, design.pools.len()));
        for pool in [pool].into_iter().chain(stand_in) {
            design.obstacle = design.obstacle.take().or(check_price(&pool).under(&["pools", name]).err());
            design.pools.push(pool);
        }
    }
    let nodes: u64 = entries.values().map(|entry| u64::from(entry.count)).sum();
    if nodes > MOST_NODES_IN_ALL {
        let help = format!("give its pools at most {} in all", grouped(MOST_NODES_IN_ALL as f64));
        return Err(Error::new(format!("the design has {} nodes", grouped(nodes as f64))).help(help).under("pools"));
    }
    for stream in &study.workloads.streams {
        // A pool may be missing from one design, so a name is wrong only if no design has it.
        let is_known =
            |pool: &String| entries.contains_key(pool) || study.families.iter().any(|family| family.has_pool(pool));
        if let Some(unknown) = stream.only_pools.iter().flatten().find(|pool| !is_known(pool)) {
            let error = Error::new(format!("no design has a pool `{unknown}`")).help(suggest(unknown, entries.keys()));
            return Err(study.file.locate(error.under("only_pools").under(&stream.name).under("jobs")));
        }
    }
    Ok(())
}

fn check_price(pool: &Pool) -> Result<()> {
    let (node, supply) = (&pool.node, pool.supply.name());
    let key = match pool.supply {
        _ if pool.count == 0 => return Ok(()),
        Supply::Buy if node.price.is_none() => "`price`".to_owned(),
        Supply::Lease if node.quote.lease.is_none() => "`quote.lease`".to_owned(),
        supply if supply.is_on_site() || pool.hourly().is_some() => return Ok(()),
        _ => format!("`hourly.{supply}`"),
    };
    let help =
        format!("give {key} in [nodes.NAME] (`like = \"{}\"` copies the rest), or choose another `supply`", node.name);
    Err(Error::new(format!("node `{}` has no price for `supply = \"{supply}\"`", node.name)).help(help).under("node"))
}

struct Resolver<'a> {
    name: &'a str,
    entry: &'a PoolEntry,
    study: &'a Study,
    assumptions: &'a mut Vec<Assumption>,
}

impl Resolver<'_> {
    fn or<T: ToString>(&mut self, given: Option<T>, key: &str, default: T, source: &str) -> T {
        given.unwrap_or_else(|| {
            self.assumptions.push(Assumption::new(format!("pools.{}.{key}", self.name), default.to_string(), source));
            default
        })
    }

    fn pool(&mut self, replicas: u64) -> Result<Pool> {
        let (entry, study) = (self.entry, self.study);
        let node = study.library.catalog.node(&entry.node).under(&["node"])?.clone();
        self.refuse_idle_keys()?;
        if let Some(failures) = entry.failures {
            at_least("every", failures.every, Time::MINUTE).under(&["failures"])?;
        }
        entry.owner.iter().try_for_each(|team| study.workloads.check_team(team)).under(&["owner"])?;
        entry
            .partitions
            .iter()
            .try_for_each(|partition| study.workloads.check_partition(partition))
            .under(&["partitions"])?;
        if node.power_is_assumed && entry.supply.is_on_site() {
            let power = format!("{} idle, {} at peak", node.idle_power, node.peak_power);
            self.assumptions.push(Assumption::new(
                format!("nodes.{} power", node.name),
                power,
                "estimated from its GPUs' ratings",
            ));
        }
        let starts = entry.elastic || entry.supply == Supply::Spot;
        let since_start = |day: Date| study.finance.first_day().duration_until(day).as_secs_f64() / Time::YEAR.secs();
        Ok(Pool {
            name: self.name.to_owned(),
            count: within("count", entry.count, 0..=Pool::MOST_NODES)?,
            supply: entry.supply,
            discount: entry.discount,
            retires_after_years: entry.retires.map(since_start),
            sharing: self.sharing(&node, replicas)?,
            elastic: entry.elastic.then(|| self.elastic()),
            startup: if starts {
                self.or(entry.startup, "startup", Time::MINUTE * 5, "a guess; time your own")
            } else {
                Time::ZERO
            },
            spot: (entry.supply == Supply::Spot).then(|| self.spot()).transpose()?,
            failures: entry.failures,
            partitions: entry.partitions.clone(),
            owner: entry.owner.clone(),
            stands_in_for: None,
            node,
        })
    }

    fn stand_in(&mut self, spot: &Pool, id: usize) -> Pool {
        Pool {
            name: format!("{} (on-demand fallback)", spot.name),
            supply: Supply::OnDemand,
            elastic: spot.elastic.or_else(|| Some(self.elastic())),
            spot: None,
            stands_in_for: Some(id),
            ..spot.clone()
        }
    }

    fn refuse_idle_keys(&self) -> Result<()> {
        let entry = self.entry;
        macro_rules! only_if {
            ($applies:expr, $needs:expr, $($key:ident),+) => {
                unused(&[$((stringify!($key), entry.$key.is_some() && !$applies)),+], $needs)?
            };
        }
        let is_spot = entry.supply == Supply::Spot;
        unused(
            &[("elastic", entry.elastic && !is_spot && entry.supply != Supply::OnDemand)],
            "to on-demand and spot pools",
        )?;
        unused(&[("owner", entry.owner.is_some() && entry.elastic)], "to pools that are not elastic")?;
        only_if!(!entry.supply.is_on_site(), "to rented pools", discount);
        only_if!(entry.supply == Supply::Existing, "with `supply = \"existing\"`", retires);
        only_if!(entry.elastic || is_spot, "to elastic and spot pools", startup);
        only_if!(
            entry.elastic || entry.fallback.is_some(),
            "with `elastic = true`",
            idle_shutdown,
            minimum_billed,
            burst_after
        );
        only_if!(!self.study.workloads.streams.is_empty(), "to studies with jobs", burst_after);
        only_if!(is_spot, "with `supply = \"spot\"`", availability, notice, lifetime, outage, together, fallback);
        only_if!(entry.availability.is_none(), "without an `availability` file", lifetime, outage, together);
        only_if!(entry.sharing == SharingKind::Mig, "with `sharing = \"mig\"`", layout, layouts, schedule, reconfigure);
        only_if!(entry.schedule.is_some(), "with a `schedule` of layouts", drain);
        only_if!(entry.layout.is_none() && entry.schedule.is_none(), "without `layout` and `schedule`", layouts);
        only_if!(entry.layout.is_none() || entry.schedule.is_some(), "to layouts that change", reconfigure);
        let has_slots = matches!(entry.sharing, SharingKind::TimeSlice | SharingKind::Mps);
        only_if!(has_slots, "with `sharing = \"time-slice\"` or `\"mps\"`", slots);
        Ok(())
    }

    fn elastic(&mut self) -> Elastic {
        Elastic {
            idle_shutdown: self.entry.idle_shutdown.unwrap_or_default(),
            minimum_billed: self.or(
                self.entry.minimum_billed,
                "minimum_billed",
                Time::MINUTE,
                "AWS EC2 User Guide, 2026",
            ),
            burst_after: self.entry.burst_after.unwrap_or_default(),
        }
    }

    fn spot(&mut self) -> Result<Spot> {
        const TRACES: &str = "SkyPilot's traces of V100 spot instances on AWS, 2022 and 2023";
        let (entry, workloads) = (self.entry, &self.study.workloads);
        let notice = self.or(entry.notice, "notice", Time::MINUTE * 2, "AWS EC2 User Guide, 2026");
        if let Some(path) = &entry.availability {
            let history = self.study.availability(path, || {
                let start = workloads.is_dated.then(|| workloads.time_zero.timestamp());
                read_availability(&self.study.file.folder().join(path), start, workloads.time_zero.time_zone())
                    .map(Arc::new)
            });
            return Ok(Spot { source: SpotSource::History(history.under(&["availability"])?), notice });
        }
        let minutes = |median: u64, mean: u64| Spell { median: Time::MINUTE * median, mean: Time::MINUTE * mean };
        let lifetime = self.or(entry.lifetime, "lifetime", minutes(42, 180), TRACES);
        let outage = self.or(entry.outage, "outage", minutes(30, 111), TRACES);
        for (key, spell) in [("lifetime", lifetime), ("outage", outage)] {
            at_least("median", spell.median, Time::MINUTE)
                .and(within("mean", spell.mean, spell.median..=spell.median * 100))
                .under(&[key])?;
        }
        let together = Share::new(self.or(entry.together.map(Share::get), "together", 0.3, TRACES));
        Ok(Spot { source: SpotSource::Model(SpotModel { lifetime, outage, together }), notice })
    }

    fn sharing(&mut self, node: &NodeType, replicas: u64) -> Result<Sharing> {
        let entry = self.entry;
        let Some(gpu) = node.gpu.as_deref() else {
            return unused(&[("sharing", entry.sharing != SharingKind::None)], "to nodes with GPUs")
                .map(|()| Sharing::None);
        };
        let mut slots = || {
            let needed = replicas.div_ceil((u64::from(entry.count) * u64::from(node.gpus)).max(1)).clamp(4, 48) as u32;
            within("slots", self.or(entry.slots, "slots", needed, "four, or as many as the replicas need"), 1..=48)
        };
        Ok(match entry.sharing {
            SharingKind::None => Sharing::None,
            SharingKind::Fraction => Sharing::Fraction,
            SharingKind::TimeSlice => Sharing::TimeSlice { slots: slots()? },
            SharingKind::Mps => Sharing::Mps { slots: slots()? },
            SharingKind::Mig => Sharing::Mig(self.mig_plan(gpu)?),
        })
    }

    fn mig_plan(&mut self, gpu: &Gpu) -> Result<MigPlan> {
        let entry = self.entry;
        gpu.require_mig().under(&["sharing"])?;
        let or_whole = |names: &Vec<String>| if names.is_empty() { Ok(Layout::new()) } else { gpu.layout(names) };
        let (mut layouts, mut change) = (Vec::new(), LayoutChange::Never);
        if let Some(schedule) = &entry.schedule {
            layouts.push(or_whole(&entry.layout.clone().unwrap_or_default()).under(&["layout"])?);
            let mut windows = Vec::new();
            for (index, window) in schedule.iter().enumerate() {
                let layout = or_whole(&window.layout).under(&["schedule", &index.to_string(), "layout"])?;
                let value = layouts.iter().position(|known| *known == layout).unwrap_or(layouts.len());
                layouts.extend((value == layouts.len()).then_some(layout));
                windows.push(Window { days: window.days, from: window.from, to: window.to, value: value as u32 });
            }
            change = LayoutChange::Schedule(Timetable::new(&self.study.workloads.time_zero, windows, 0));
        } else if let Some(names) = &entry.layout {
            layouts.push(gpu.layout(names).under(&["layout"])?);
        } else if let Some(all) = &entry.layouts {
            within("layouts", all.len(), 2..=64)?;
            let each =
                all.iter().enumerate().map(|(index, names)| or_whole(names).under(&["layouts", &index.to_string()]));
            (layouts, change) = (each.collect::<Result<_>>()?, LayoutChange::WithDemand);
        }
        let reconfigure = match layouts.len() == 1 && matches!(change, LayoutChange::Never) {
            true => Time::ZERO,
            false => {
                self.or(entry.reconfigure, "reconfigure", Time::from_secs(4), "MISO (Li et al., SoCC 2022), on an A100")
            }
        };
        Ok(MigPlan { layouts, change, reconfigure, drain: entry.drain })
    }
}
