//! A horizon's usage, scaled to a year.

use crate::sim::{Timeline, Usage};
use crate::study::{Design, Workloads};
use crate::units::{Span, Time};

pub(crate) const HOURS_A_YEAR: f64 = 8760.0;

/// A year or a part of one, in which the load and the hardware are taken to stay the same.
#[derive(Clone, Debug)]
pub(crate) struct Period {
    pub span: Span,
    /// As if it lasted a whole year.
    pub used: YearUse,
}

impl Period {
    /// Counted from 1.
    pub fn year(&self) -> u32 {
        self.span.until.ceil() as u32
    }
}

#[derive(Clone, Debug)]
pub(crate) struct YearUse {
    pub pools: Vec<PoolUse>,
    /// For each simulated hour, the mean nodes held in each pool. Only a savings plan needs them.
    pub hours: Vec<Vec<f64>>,
}

/// In node-hours.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct PoolUse {
    pub billed: f64,
    /// A node whose GPUs are all busy counts in full.
    pub busy: f64,
    /// The same for GPUs that work holds, busy or not.
    #[serde(default)]
    pub held: f64,
}

impl YearUse {
    pub fn idle(design: &Design) -> Self {
        let always_held = |pool: &crate::study::Pool| pool.elastic.is_none() && pool.spot.is_none();
        let billed = design.pools.iter().map(|pool| {
            if always_held(pool) {
                f64::from(pool.count) * HOURS_A_YEAR
            } else {
                0.0
            }
        });
        Self {
            pools: billed
                .map(|billed| PoolUse {
                    billed,
                    ..PoolUse::default()
                })
                .collect(),
            hours: Vec::new(),
        }
    }

    /// The mean over several seeds.
    pub fn from_usages<'a>(
        design: &Design,
        workloads: &Workloads,
        usages: impl ExactSizeIterator<Item = &'a Usage>,
    ) -> Self {
        let secs_to_hours = HOURS_A_YEAR / workloads.window().secs() / usages.len() as f64;
        let mut year = Self {
            pools: vec![PoolUse::default(); design.pools.len()],
            hours: Vec::new(),
        };
        for usage in usages {
            for ((pool, used), total) in design.pools.iter().zip(&usage.pools).zip(&mut year.pools)
            {
                let busy = match (pool.node.gpus, pool.node.cpus) {
                    (0, cpus) => cpus.map_or(0.0, |cpus| used.allocated_cpu_secs / cpus.count()),
                    (gpus, _) => used.busy_gpu_secs / f64::from(gpus),
                };
                total.billed += used.billed_node_secs * secs_to_hours;
                total.busy += busy * secs_to_hours;
                let held = match pool.node.gpus {
                    0 => busy,
                    gpus => used.allocated_gpu_secs / f64::from(gpus),
                };
                total.held += held * secs_to_hours;
            }
            if let Some(timeline) = usage
                .timeline
                .as_ref()
                .filter(|_| design.savings_plan.is_some())
            {
                year.hours.extend(hours(timeline, workloads.warmup));
            }
        }
        year
    }
}

fn hours(timeline: &Timeline, warmup: Time) -> Vec<Vec<f64>> {
    let first = (warmup.nanos() / timeline.step.nanos()) as usize;
    let steps: Vec<usize> = (first..timeline.waiting_gpus.len()).collect();
    let in_an_hour = (Time::HOUR.nanos() / timeline.step.nanos()).max(1) as usize;
    let mean = |nodes: &Vec<f64>, hour: &[usize]| {
        hour.iter().map(|step| nodes[*step]).sum::<f64>() / hour.len() as f64
    };
    steps
        .chunks(in_an_hour)
        .map(|hour| {
            timeline
                .nodes
                .iter()
                .map(|nodes| mean(nodes, hour))
                .collect()
        })
        .collect()
}
