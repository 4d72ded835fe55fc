//! Where the hardware's time goes, from the end of the warm-up to the horizon.

use crate::cluster::{Cluster, PoolShare};
use crate::study::{Pool, PoolId, Workloads};
use crate::units::{Gpus, Time};

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Usage {
    pub pools: Vec<PoolUsage>,
    /// The largest share of the GPUs then provisioned that was allocated.
    pub peak_allocated: f64,
    pub timeline: Option<Timeline>,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct PoolUsage {
    /// Nodes that were owned or rented.
    pub node_secs: f64,
    /// The same, with billing minimums and with elastic work past the horizon.
    pub billed_node_secs: f64,
    pub peak_nodes: u32,
    pub allocated_gpu_secs: f64,
    pub allocated_cpu_secs: f64,
    pub busy_gpu_secs: f64,
    /// Out of reach of every MIG slice.
    pub stranded_gpu_secs: f64,
    /// Free while a job waited that would have fitted if the free GPUs had been side by side.
    pub fragmented_gpu_secs: f64,
    /// Work that an interruption undid.
    pub lost_gpu_secs: f64,
    /// GPU-seconds, or CPU-seconds where the pool has no GPUs: for each service, then each stream
    /// of jobs.
    pub by_workload: Vec<f64>,
    /// The same for each team.
    pub by_team: Vec<f64>,
}

/// Means over equal steps from time zero to the horizon.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Timeline {
    #[serde(with = "crate::units::in_nanos")]
    pub step: Time,
    #[serde(with = "crate::units::in_nanos")]
    horizon: Time,
    /// For each service, then each stream of jobs.
    pub allocated_gpus: Vec<Vec<f64>>,
    pub waiting_gpus: Vec<f64>,
    /// For each pool.
    pub nodes: Vec<Vec<f64>>,
}

impl Timeline {
    /// Whole hours, or minutes for a short horizon.
    fn new(workloads: &Workloads, pools: usize) -> Self {
        const MOST_STEPS: u64 = 20_000;
        let horizon = workloads.horizon;
        let step = match horizon {
            _ if horizon <= Time::HOUR * 6 => Time::MINUTE,
            _ if horizon <= Time::DAY * 2 => Time::MINUTE * 10,
            _ => Time::from_nanos(horizon.nanos() / MOST_STEPS).rounded_up_to(Time::HOUR),
        };
        let row = vec![0.0; horizon.nanos().div_ceil(step.nanos()) as usize];
        let allocated_gpus = vec![row.clone(); workloads.services.len() + workloads.streams.len()];
        Self {
            step,
            horizon,
            allocated_gpus,
            nodes: vec![row.clone(); pools],
            waiting_gpus: row,
        }
    }

    fn add(
        &mut self,
        row: impl FnOnce(&mut Self) -> &mut Vec<f64>,
        from: Time,
        to: Time,
        amount: f64,
    ) {
        let Self { step, horizon, .. } = *self;
        let to = to.min(horizon);
        if from >= to || amount == 0.0 {
            return;
        }
        let first = from.nanos() / step.nanos();
        let last = (to.nanos() - 1) / step.nanos();
        let row = row(self);
        let mut add_part = |index: u64| {
            let start = step * index;
            let end = (step * (index + 1)).min(horizon);
            row[index as usize] +=
                amount * (to.min(end) - from.max(start)).secs() / (end - start).secs();
        };
        add_part(first);
        if last > first {
            add_part(last);
            for mean in &mut row[first as usize + 1..last as usize] {
                *mean += amount;
            }
        }
    }
}

/// Who held a placement.
#[derive(Clone, Copy, Debug)]
pub(super) struct Holder {
    pub workload: usize,
    pub team: Option<usize>,
}

pub(super) struct Meter<'a> {
    pools: &'a [Pool],
    warmup: Time,
    horizon: Time,
    usage: Usage,
}

impl<'a> Meter<'a> {
    pub fn new(workloads: &Workloads, pools: &'a [Pool], with_timeline: bool) -> Self {
        let by_workload = vec![0.0; workloads.services.len() + workloads.streams.len()];
        let pool = PoolUsage {
            by_workload,
            by_team: vec![0.0; workloads.teams.len()],
            ..PoolUsage::default()
        };
        let timeline = with_timeline.then(|| Timeline::new(workloads, pools.len()));
        let usage = Usage {
            pools: vec![pool; pools.len()],
            peak_allocated: 0.0,
            timeline,
        };
        Self {
            pools,
            warmup: workloads.warmup,
            horizon: workloads.horizon,
            usage,
        }
    }

    /// The seconds of an interval that are scored.
    pub fn scored_secs(&self, from: Time, to: Time) -> f64 {
        (to.min(self.horizon) - from.max(self.warmup)).secs()
    }

    pub fn pool(&mut self, pool: PoolId) -> &mut PoolUsage {
        &mut self.usage.pools[pool]
    }

    /// Notes an interval in which nothing changed.
    pub fn observe(
        &mut self,
        from: Time,
        to: Time,
        cluster: &Cluster,
        nodes_held: &[u32],
        fragmented: &[bool],
    ) {
        let secs = self.scored_secs(from, to);
        if secs == 0.0 {
            return;
        }
        let mut all_allocated = 0.0;
        let mut all_provisioned = 0.0;
        for (id, usage) in self.usage.pools.iter_mut().enumerate() {
            let totals = cluster.totals(id);
            let allocated = totals.allocated.count();
            let provisioned = f64::from(nodes_held[id] * self.pools[id].node.gpus);
            // Nodes that could be rented are open too, but what is not rented is not wasted.
            let stranded = totals.stranded.count().min(provisioned - allocated);
            usage.stranded_gpu_secs += stranded * secs;
            if fragmented[id] {
                usage.fragmented_gpu_secs +=
                    totals.free.count().min(provisioned - allocated - stranded) * secs;
            }
            usage.peak_nodes = usage.peak_nodes.max(nodes_held[id]);
            all_allocated += allocated;
            all_provisioned += provisioned;
        }
        if all_provisioned > 0.0 {
            self.usage.peak_allocated = self
                .usage
                .peak_allocated
                .max(all_allocated / all_provisioned);
        }
    }

    pub fn charge(&mut self, holder: Holder, shares: &[PoolShare], from: Time, to: Time) {
        let secs = self.scored_secs(from, to);
        for &PoolShare { pool, gpus, cpus } in shares {
            let usage = &mut self.usage.pools[pool];
            usage.allocated_gpu_secs += gpus.count() * secs;
            usage.allocated_cpu_secs += cpus.count() * secs;
            let held = if self.pools[pool].node.gpus > 0 {
                gpus.count()
            } else {
                cpus.count()
            };
            usage.by_workload[holder.workload] += held * secs;
            if let Some(team) = holder.team {
                usage.by_team[team] += held * secs;
            }
            if let Some(timeline) = &mut self.usage.timeline {
                timeline.add(
                    |rows| &mut rows.allocated_gpus[holder.workload],
                    from,
                    to,
                    gpus.count(),
                );
            }
        }
    }

    pub fn note_waiting(&mut self, gpus: Gpus, from: Time, to: Time) {
        if let Some(timeline) = &mut self.usage.timeline {
            timeline.add(|rows| &mut rows.waiting_gpus, from, to, gpus.count());
        }
    }

    /// Notes that one node was owned or rented.
    pub fn bill(&mut self, pool: PoolId, from: Time, to: Time) {
        let secs = self.scored_secs(from, to);
        let usage = &mut self.usage.pools[pool];
        usage.node_secs += secs;
        usage.billed_node_secs += match self.pools[pool].elastic {
            Some(elastic) => (to.max(from + elastic.minimum_billed) - from.max(self.warmup)).secs(),
            None => secs,
        };
        if let Some(timeline) = &mut self.usage.timeline {
            timeline.add(|rows| &mut rows.nodes[pool], from, to, 1.0);
        }
    }

    pub fn finish(self) -> Usage {
        self.usage
    }
}
