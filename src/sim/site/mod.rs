//! The state that replicas and jobs share.

mod layouts;
mod process;
mod supply;

use super::calendar::Calendar;
use super::meter::Meter;
use super::serving::Serving;

use crate::cluster::{Claim, Cluster, Fragmentation, Need, Placement, Placer};
use crate::study::{Design, Workloads};
use crate::units::Time;
use layouts::Layouts;
pub(super) use layouts::place_with_other_layout;
use supply::Nodes;

pub(super) struct Site<'a> {
    pub workloads: &'a Workloads,
    pub design: &'a Design,
    pub now: Time,
    pub cluster: Cluster<'a>,
    pub placer: Placer,
    pub calendar: Calendar,
    pub nodes: Nodes,
    pub layouts: Layouts,
    pub meter: Meter<'a>,
    pub serving: Serving<'a>,
    /// Counts changes to the cluster that are not a job's start or end.
    pub epoch: u64,
    /// Without one, every open node is paid for and ready.
    has_elastic_pool: bool,
}

impl<'a> Site<'a> {
    pub fn new(
        workloads: &'a Workloads,
        design: &'a Design,
        seed: u64,
        meter: Meter<'a>,
        serving: Serving<'a>,
    ) -> Self {
        let cluster = Cluster::new(&design.pools);
        let jobs = workloads
            .streams
            .iter()
            .flat_map(|stream| &stream.trace.jobs)
            .map(|job| (job.gpus, job.cpus));
        let placer = Placer::new(design.scheduler.placement, || {
            Fragmentation::new(jobs, cluster.node_count(), seed)
        });
        let nodes = Nodes::new(&cluster, design);
        let mut site = Self {
            workloads,
            design,
            now: Time::ZERO,
            cluster,
            placer,
            calendar: Calendar::default(),
            nodes,
            layouts: Layouts::default(),
            meter,
            serving,
            epoch: 0,
            has_elastic_pool: design.pools.iter().any(|pool| pool.elastic.is_some()),
        };
        site.start_supply(seed);
        site.start_layouts();
        site
    }

    /// Looks only at nodes that are already paid for.
    pub fn find_held(&mut self, need: &Need) -> Option<Placement> {
        self.cluster
            .find(need, &mut self.placer, &|node| self.nodes.is_held(node))
    }

    /// How long until all of a placement's nodes would have started.
    pub fn time_to_ready(&self, placement: &[Claim]) -> Time {
        let startup = |claim: &Claim| match self.nodes.ready_at(claim.node) {
            Some(ready_at) => ready_at - self.now,
            None => self.cluster.pool_of(claim.node).startup,
        };
        if self.has_elastic_pool {
            placement.iter().map(startup).max().unwrap_or_default()
        } else {
            Time::ZERO
        }
    }

    /// Rents the nodes that it must, and gives the time at which all are ready.
    pub fn claim(&mut self, placement: &[Claim]) -> Time {
        self.cluster.claim(placement);
        if !self.has_elastic_pool {
            return self.now;
        }
        let mut all_ready = self.now;
        for claim in placement {
            all_ready = all_ready.max(self.rent(claim.node));
        }
        all_ready
    }

    pub fn release(&mut self, placement: &[Claim]) {
        self.cluster.release(placement);
        if self.has_elastic_pool {
            for claim in placement {
                self.note_if_idle(claim.node);
            }
        }
    }
}
