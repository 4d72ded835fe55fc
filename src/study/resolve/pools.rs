//! From a pool as typed to a `Pool`.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Context;
use crate::catalog::{Gpu, NodeType};
use crate::diagnostic::{Error, Result, suggest, within};
use crate::study::check::{Under, at_least, unused};
use crate::study::pool_entry::{CapacityStep, PoolEntry};
use crate::study::timetable::{Timetable, Window};
use crate::study::{
    Assumption, Design, DesignSpec, Elastic, Layout, LayoutChange, MigPlan, Pool, Sharing,
    SharingKind, Spell, Spot, SpotModel, SpotSource, Supply,
};
use crate::table::Moment;
use crate::trace::Availability;
use crate::units::{Share, Time, grouped};

/// Each node is simulated, so this bounds the memory.
const MOST_NODES_IN_ALL: u64 = 1_000_000;

pub(super) fn add_to(design: &mut Design, spec: &DesignSpec, context: &Context) -> Result<()> {
    let entries = &spec.pools;
    if entries.is_empty() {
        return Err(Error::new("the design has no pool")
            .help("add one with `node` and `count`")
            .under("pools"));
    }
    for (name, entry) in entries {
        let replicas = spec
            .deploy
            .values()
            .map(|deployment| deployment.replicas_in(name, entries.len()))
            .sum();
        let mut resolver = Resolver {
            name,
            entry,
            context,
            assumptions: &mut design.assumptions,
        };
        let pool = resolver.pool(replicas).under(&["pools", name])?;
        let stand_in = entry
            .fallback
            .map(|_| resolver.stand_in(&pool, design.pools.len()));
        for pool in [pool].into_iter().chain(stand_in) {
            if let Err(error) = check_price(&pool).under(&["designs", &spec.family, "pools", name])
            {
                design.mark_unbuildable(error);
            }
            design.pools.push(pool);
        }
    }
    let nodes: u64 = entries.values().map(|entry| u64::from(entry.count)).sum();
    if nodes > MOST_NODES_IN_ALL {
        let help = format!(
            "give its pools at most {} in all",
            grouped(MOST_NODES_IN_ALL as f64)
        );
        return Err(
            Error::new(format!("the design has {} nodes", grouped(nodes as f64)))
                .help(help)
                .under("pools"),
        );
    }
    check_only_pools(entries, context)
}

/// A pool may be missing from one design, so a name is wrong only if no design has it.
fn check_only_pools(entries: &IndexMap<String, PoolEntry>, context: &Context) -> Result<()> {
    let is_known = |pool: &String| entries.contains_key(pool) || context.pool_names.contains(pool);
    for stream in &context.workloads.streams {
        if let Some(unknown) = stream
            .only_pools
            .iter()
            .flatten()
            .find(|pool| !is_known(pool))
        {
            let error = Error::new(format!("no design has a pool `{unknown}`"))
                .help(suggest(unknown, entries.keys()));
            return Err(context
                .file
                .locate(error.under("only_pools").under(&stream.name).under("jobs")));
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
    let help = format!(
        "give {key} in [nodes.NAME] (`like = \"{}\"` copies the rest), or choose another `supply`",
        node.name
    );
    Err(Error::new(format!(
        "node `{}` has no price for `supply = \"{supply}\"`",
        node.name
    ))
    .help(help)
    .under("node"))
}

struct Resolver<'a> {
    name: &'a str,
    entry: &'a PoolEntry,
    context: &'a Context<'a>,
    assumptions: &'a mut Vec<Assumption>,
}

impl Resolver<'_> {
    /// Notes the default as an assumption, where it is used.
    fn given_or<T: ToString>(
        &mut self,
        given: Option<T>,
        key: &str,
        default: T,
        source: &str,
    ) -> T {
        given.unwrap_or_else(|| {
            self.assumptions.push(Assumption::new(
                format!("pools.{}.{key}", self.name),
                default.to_string(),
                source,
            ));
            default
        })
    }

    fn pool(&mut self, replicas: u64) -> Result<Pool> {
        let (entry, context) = (self.entry, self.context);
        let node = context
            .library
            .catalog
            .node(&entry.node)
            .under(&["node"])?
            .clone();
        entry.refuse_idle_keys(!context.workloads.streams.is_empty())?;
        if let Some(failures) = entry.failures {
            at_least("every", failures.every, Time::MINUTE).under(&["failures"])?;
        }
        if let Some(team) = &entry.owner {
            context.workloads.check_team(team).under(&["owner"])?;
        }
        for partition in &entry.partitions {
            context
                .workloads
                .check_partition(partition)
                .under(&["partitions"])?;
        }
        if node.power_is_assumed && entry.supply.is_on_site() {
            let power = format!("{} idle, {} at peak", node.idle_power, node.peak_power);
            self.assumptions.push(Assumption::new(
                format!("nodes.{} power", node.name),
                power,
                "estimated from its GPUs' ratings",
            ));
        }
        let starts = entry.elastic || entry.supply == Supply::Spot;

        Ok(Pool {
            name: self.name.to_owned(),
            count: within("count", entry.count, 0..=Pool::MOST_NODES)?,
            supply: entry.supply,
            discount: entry.discount,
            retires_after_years: entry.retires.map(|day| context.finance.years_until(day)),
            sharing: self.sharing(&node, replicas)?,
            elastic: entry.elastic.then(|| self.elastic()),
            startup: if starts {
                self.given_or(
                    entry.startup,
                    "startup",
                    Time::MINUTE * 5,
                    "a guess; time your own",
                )
            } else {
                Time::ZERO
            },
            spot: (entry.supply == Supply::Spot)
                .then(|| self.spot(&node))
                .transpose()?,
            failures: entry.failures,
            capacity: entry
                .capacity
                .as_deref()
                .map(|steps| self.capacity(steps))
                .transpose()
                .under(&["capacity"])?,
            partitions: entry.partitions.clone(),
            owner: entry.owner.clone(),
            stands_in_for: None,
            node,
        })
    }

    fn capacity(&self, steps: &[CapacityStep]) -> Result<Arc<Availability>> {
        let workloads = self.context.workloads;
        let zero = Moment::from_timestamp(workloads.time_zero.timestamp());
        let mut changes = BTreeMap::new();
        let mut last = None;
        for (index, step) in steps.iter().enumerate() {
            let from = step
                .at
                .moment(zero, workloads.is_dated, workloads.time_zero.time_zone());
            let from = from.and_then(|from| match last.replace(from) < Some(from) {
                true => Ok(from),
                false => Err(Error::new("the step is not later than the one before")
                    .help("put the steps in order of time")),
            });
            let index = index.to_string();
            let nodes = within("nodes", step.nodes, 0..=self.entry.count).under(&[&index])?;
            changes.insert(from.under(&[&index, "at"])?.since(zero), nodes);
        }
        Ok(Arc::new(Availability {
            changes: changes.into_iter().collect(),
            period: None,
        }))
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

    fn elastic(&mut self) -> Elastic {
        Elastic {
            idle_shutdown: self.entry.idle_shutdown.unwrap_or_default(),
            minimum_billed: self.given_or(
                self.entry.minimum_billed,
                "minimum_billed",
                Time::MINUTE,
                "AWS EC2 User Guide, 2026",
            ),
            burst_after: self.entry.burst_after.unwrap_or_default(),
        }
    }

    fn spot(&mut self, node: &NodeType) -> Result<Spot> {
        const TRACES: &str = "SkyPilot's traces of V100 spot instances on AWS, 2022 and 2023";
        let entry = self.entry;
        let workloads = self.context.workloads;
        let (usual_notice, source) = match node.name.split('-').next() {
            Some("gcp") => (
                Time::from_secs(30),
                "Compute Engine's Spot VMs guide, which promises none",
            ),
            Some("azure") => (
                Time::from_secs(30),
                "Azure's guide to Spot Virtual Machines",
            ),
            _ => (Time::MINUTE * 2, "AWS EC2 User Guide, 2026"),
        };
        let notice = self.given_or(entry.notice, "notice", usual_notice, source);
        if let Some(path) = &entry.availability {
            let history = self
                .context
                .spot_histories
                .get(&self.context.file.folder().join(path), workloads);
            return Ok(Spot {
                source: SpotSource::History(history.under(&["availability"])?),
                notice,
            });
        }
        let minutes = |median: u64, mean: u64| Spell {
            median: Time::MINUTE * median,
            mean: Time::MINUTE * mean,
        };
        let lifetime = self.given_or(entry.lifetime, "lifetime", minutes(42, 180), TRACES);
        let outage = self.given_or(entry.outage, "outage", minutes(30, 111), TRACES);
        for (key, spell) in [("lifetime", lifetime), ("outage", outage)] {
            at_least("median", spell.median, Time::MINUTE)
                .and(within(
                    "mean",
                    spell.mean,
                    spell.median..=spell.median * 100,
                ))
                .under(&[key])?;
        }
        let together =
            Share::new(self.given_or(entry.together.map(Share::get), "together", 0.3, TRACES));
        Ok(Spot {
            source: SpotSource::Model(SpotModel {
                lifetime,
                outage,
                together,
            }),
            notice,
        })
    }

    fn sharing(&mut self, node: &NodeType, replicas: u64) -> Result<Sharing> {
        let entry = self.entry;
        let Some(gpu) = node.gpu.as_deref() else {
            return unused(
                &[("sharing", entry.sharing != SharingKind::None)],
                "to nodes with GPUs",
            )
            .map(|()| Sharing::None);
        };
        let mut slots = || {
            let needed = replicas
                .div_ceil((u64::from(entry.count) * u64::from(node.gpus)).max(1))
                .clamp(4, 48) as u32;
            within(
                "slots",
                self.given_or(
                    entry.slots,
                    "slots",
                    needed,
                    "four, or as many as the replicas need",
                ),
                1..=48,
            )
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
        let or_whole = |names: &Vec<String>| {
            if names.is_empty() {
                Ok(Layout::new())
            } else {
                gpu.layout(names)
            }
        };
        let (mut layouts, mut change) = (Vec::new(), LayoutChange::Never);
        if let Some(schedule) = &entry.schedule {
            layouts.push(or_whole(&entry.layout.clone().unwrap_or_default()).under(&["layout"])?);
            let mut windows = Vec::new();
            for (index, window) in schedule.iter().enumerate() {
                let layout =
                    or_whole(&window.layout).under(&["schedule", &index.to_string(), "layout"])?;
                let value = layouts
                    .iter()
                    .position(|known| *known == layout)
                    .unwrap_or(layouts.len());
                if value == layouts.len() {
                    layouts.push(layout);
                }
                windows.push(Window {
                    days: window.days,
                    from: window.from,
                    to: window.to,
                    value: value as u32,
                });
            }
            change = LayoutChange::Schedule(Timetable::new(
                &self.context.workloads.time_zero,
                windows,
                0,
            ));
        } else if let Some(names) = &entry.layout {
            layouts.push(gpu.layout(names).under(&["layout"])?);
        } else if let Some(all) = &entry.layouts {
            within("layouts", all.len(), 2..=64)?;
            let each = all
                .iter()
                .enumerate()
                .map(|(index, names)| or_whole(names).under(&["layouts", &index.to_string()]));
            layouts = each.collect::<Result<_>>()?;
            change = LayoutChange::WithDemand;
        }
        let reconfigure = match layouts.len() == 1 && matches!(change, LayoutChange::Never) {
            true => Time::ZERO,
            false => self.given_or(
                entry.reconfigure,
                "reconfigure",
                Time::from_secs(4),
                "MISO (Li et al., SoCC 2022), on an A100",
            ),
        };
        Ok(MigPlan {
            layouts,
            change,
            reconfigure,
            drain: entry.drain,
        })
    }
}
