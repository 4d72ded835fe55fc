//! One simulation: the loop that moves the cluster from instant to instant.

use super::backlog::BacklogWatch;
use super::calendar::Event;
use super::fleet::{DeploymentScore, Fleet, beside_fewest_replicas};
use super::jobs::{JobScore, Jobs};
use super::meter::{Meter, Usage};
use super::serving::{ServiceScore, Serving};
use super::site::Site;
use super::tally::Tally;
use crate::cluster::Claim;
use crate::diagnostic::{Error, Result};
use crate::study::{Design, Traffic, Workloads};
use crate::units::Time;

/// What to keep besides the totals. None of it changes the simulation.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Detail {
    pub timeline: bool,
    pub jobs: bool,
    pub requests: bool,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Outcome {
    pub services: Vec<ServiceScore>,
    pub deployments: Vec<DeploymentScore>,
    pub streams: Vec<JobScore>,
    pub usage: Usage,
    /// For each service, then each stream of jobs: its last backlog, if that was still growing.
    pub growing_backlogs: Vec<Option<u64>>,
    /// Some backlog rose from each reading to the next, by however little.
    pub has_rising_backlog: bool,
    pub layout_changes: u64,
}

impl Outcome {
    /// One for each of a workload's objectives.
    pub fn tallies(&self, workload: usize) -> &[Tally] {
        match workload.checked_sub(self.services.len()) {
            None => &self.services[workload].sla,
            Some(stream) => &self.streams[stream].sla,
        }
    }
}

/// Whether a workload's tally so far makes the rest of a simulation pointless.
pub(crate) type GivesUp<'a> = &'a dyn Fn(usize, &Tally) -> bool;

/// `GivesUp` is asked so many times over the horizon.
const LOOKS: f64 = 128.0;

/// Why a design cannot be built, if it cannot.
pub(crate) fn obstacle(design: &Design) -> Option<Error> {
    design
        .obstacle()
        .cloned()
        .or_else(|| beside_fewest_replicas(design).err())
}

/// Fails only with the design's `obstacle`. None if it gave up.
pub(crate) fn simulate(
    workloads: &Workloads,
    design: &Design,
    seed: u64,
    detail: Detail,
    gives_up: GivesUp,
) -> Result<Option<Outcome>> {
    if let Some(obstacle) = design.obstacle() {
        return Err(obstacle.clone());
    }
    let jobs = Jobs::new(
        workloads,
        design,
        beside_fewest_replicas(design)?,
        seed,
        detail.jobs,
    );
    let meter = Meter::new(workloads, &design.pools, detail.timeline);
    let serving = Serving::new(workloads, design, detail.requests);
    let mut site = Site::new(workloads, design, seed, meter, serving);
    let fleet = Fleet::new(&mut site);
    let watches = watch_backlogs(&mut site);
    site.calendar.add(workloads.warmup, Event::ReadMeters);
    site.calendar.add(workloads.horizon, Event::ReadMeters);
    let follows_demand = site.has_layouts_that_follow_demand();
    Ok(World {
        site,
        fleet,
        jobs,
        watches,
        follows_demand,
    }
    .run(gives_up))
}

fn watch_backlogs(site: &mut Site) -> Vec<BacklogWatch> {
    let mut watches = Vec::new();
    for service in &site.workloads.services {
        let extents = || service.all_traffic().map(Traffic::extent);
        let count = extents().map(|(count, _)| count).sum();
        let last_arrival = extents().map(|(_, last)| last).max().unwrap_or_default();
        watches.push(BacklogWatch::new(last_arrival, count));
    }
    for stream in &site.workloads.streams {
        let jobs = &stream.trace.jobs;
        let last_arrival = jobs.last().map_or(Time::ZERO, |job| job.submit);
        watches.push(BacklogWatch::new(last_arrival, jobs.len()));
    }
    for time in watches.iter().flat_map(|watch| watch.times) {
        site.calendar.add(time, Event::ReadBacklog);
    }
    watches
}

struct World<'a> {
    site: Site<'a>,
    fleet: Fleet,
    jobs: Jobs<'a>,
    watches: Vec<BacklogWatch>,
    follows_demand: bool,
}

impl World<'_> {
    fn run(mut self, gives_up: GivesUp) -> Option<Outcome> {
        let horizon = self.site.workloads.horizon;
        let bound = horizon + self.site.workloads.overtime;
        let between_looks = horizon.scaled(LOOKS.recip()) + Time::NANOSECOND;
        let mut next_look = between_looks;
        loop {
            self.instant();
            let next = self.site.calendar.next_time().min(self.jobs.next_arrival());
            if next > bound || (self.site.now >= horizon && self.is_done()) {
                break;
            }
            while next_look <= next.min(horizon) {
                self.site.serving.serve_before(next_look);
                if self.is_pointless(gives_up) {
                    return None;
                }
                next_look += between_looks;
            }
            self.advance(next);
        }
        // Whatever still runs or drains was cut short by the bound, and has been paid for until
        // then.
        if self.site.calendar.next_time() != Time::NEVER && !self.is_done() {
            self.advance(bound);
        }
        let streams = self.jobs.finish(&mut self.site);
        let deployments = self.fleet.finish(&mut self.site);
        self.site.close_accounts();
        Some(Outcome {
            services: self.site.serving.finish(bound + Time::NANOSECOND),
            deployments,
            streams,
            usage: self.site.meter.finish(),
            growing_backlogs: self.watches.iter().map(BacklogWatch::growing).collect(),
            has_rising_backlog: self.watches.iter().any(BacklogWatch::is_rising),
            layout_changes: self.site.layouts.recuts,
        })
    }

    fn is_pointless(&self, gives_up: GivesUp) -> bool {
        let of_services = self.site.serving.scores().map(|score| &score.sla);
        let of_streams = self.jobs.scores().iter().map(|score| &score.sla);
        let mut all = of_services.chain(of_streams).enumerate();
        all.any(|(workload, tallies)| tallies.iter().any(|tally| gives_up(workload, tally)))
    }

    fn is_done(&mut self) -> bool {
        self.jobs.is_done() && self.site.serving.is_done(self.site.now)
    }

    fn advance(&mut self, next: Time) {
        let site = &mut self.site;
        if next > site.now {
            let fragmented = self.jobs.attribute_waits(site, next - site.now);
            site.meter
                .observe(site.now, next, &site.cluster, &site.nodes.held, fragmented);
            site.serving.serve_before(next);
            site.now = next;
        }
    }

    fn instant(&mut self) {
        let mut reads_backlog = false;
        while let Some(event) = self.site.calendar.pop_due(self.site.now) {
            reads_backlog |= event == Event::ReadBacklog;
            self.handle(event);
        }
        let Self {
            site, fleet, jobs, ..
        } = self;
        jobs.admit_arrivals(site);
        fleet.reconcile(site, &mut |site, need| jobs.evict_for_replica(site, need));
        jobs.schedule(site);
        if self.follows_demand {
            site.recut_for_demand(fleet.unmet_needs().chain(jobs.unmet_needs(site.now)));
        }
        site.recut_drained_gpus();
        site.shut_down_idle_nodes();
        if reads_backlog {
            self.read_backlogs();
        }
    }

    fn handle(&mut self, event: Event) {
        let site = &mut self.site;
        match event {
            Event::ReadMeters => self.read_serving_meters(),
            Event::JobEnd { job } => self.jobs.end_if_due(site, job),
            Event::JobBegin { job } => self.jobs.begin_if_due(site, job),
            Event::Supply { process } => {
                for loss in self.site.step_supply(process) {
                    self.clear(loss.notice, |claim| claim.node == loss.node);
                }
            }
            Event::NodeReady(node) => site.update_open(node),
            Event::LayoutDue(pool) => site.follow_layout_schedule(pool),
            Event::DrainOver(gpu) if site.is_drain_over(gpu) => {
                let plan = site.cluster.pool_of(gpu.node).mig();
                let notice = plan.and_then(|(_, plan)| plan.drain).unwrap_or_default();
                self.clear(notice, |claim| claim.touches(gpu));
            }
            Event::RecutDone(gpu) => site.finish_recut(gpu),
            Event::Replicas => self.fleet.wake(),
            Event::Autoscale { deployment } => self.fleet.autoscale(site, deployment),
            Event::Schedule => self.jobs.wake(),
            Event::IdleTimeOver(node) => site.idle_time_over(node),
            Event::DrainOver(_) | Event::ReadBacklog => {}
        }
    }

    fn clear(&mut self, notice: Time, is_lost: impl Fn(&Claim) -> bool) {
        self.jobs.interrupt_where(&mut self.site, notice, &is_lost);
        self.fleet.lose_where(&mut self.site, &is_lost);
    }

    /// Replicas count their work from time zero, so the reading at the warm-up's end is taken off.
    fn read_serving_meters(&mut self) {
        let site = &mut self.site;
        let sign = if site.now == site.workloads.horizon {
            1.0
        } else {
            -1.0
        };
        for (pool, busy) in site.serving.busy_gpu_secs(site.now).into_iter().enumerate() {
            site.meter.pool(pool).busy_gpu_secs += sign * busy;
        }
        self.fleet.read_meters(site, sign);
    }

    fn read_backlogs(&mut self) {
        let now = self.site.now;
        let services = self.site.workloads.services.len();
        for (workload, watch) in self.watches.iter_mut().enumerate() {
            watch.read(now, || match workload.checked_sub(services) {
                None => self.site.serving.backlog(workload, now),
                Some(stream) => self.jobs.backlog(stream),
            });
        }
    }
}
