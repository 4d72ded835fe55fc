//! Queued work: arrivals, the queue, the scheduler's pass, and jobs while they run.

mod classes;
mod forecast;
mod groups;
mod limits;
mod needs;
mod pass;
mod preempt;
mod progress;
mod running;
mod score;
mod teams;
mod wait_cause;
mod walk;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::calendar::Event;
use super::min_tree::MinTree;
use super::site::Site;
use crate::cluster::{Cluster, Need};
use crate::study::{Blocked, Design, JobStream, Scheduler, Workloads};
use crate::trace::Job;
use crate::units::Time;
use classes::{Class, Entry};
use forecast::Forecast;
use groups::Group;
use progress::Progress;
use running::Run;
pub(crate) use score::{Breakdown, Fate, JobRecord, JobScore};
use teams::Teams;
pub(crate) use wait_cause::WaitCause;

/// Jobs are numbered in the order in which they join the queue.
type JobId = u32;
type ClassId = usize;
type GroupId = usize;

pub(super) struct Jobs<'a> {
    workloads: &'a Workloads,
    rules: &'a Scheduler,
    entries: Vec<Entry<'a>>,
    arrived: usize,
    classes: Vec<Class>,
    groups: Vec<Group>,
    /// The groups that have a job waiting.
    active: Vec<GroupId>,
    /// For each user that limits apply to, the classes that have.
    active_by_user: Vec<Vec<ClassId>>,
    activations: u64,
    running: FxHashMap<JobId, Run>,
    /// Those of them that could be evicted.
    tenants: preempt::Tenants,
    /// The running jobs by the time at which the scheduler expects them to end. Kept only for
    /// backfill.
    expected_ends: BTreeSet<(Time, JobId)>,
    /// Only for jobs that have been interrupted.
    progress: FxHashMap<JobId, Progress>,
    sliced: running::SlicedJobs,
    teams: Teams,
    /// One for each lane: a set of pools whose jobs queue together.
    forecasts: Vec<Option<Forecast<'a>>>,
    scores: Vec<JobScore>,
    is_awake: bool,
    seen_epoch: u64,
    next_wake: Time,
    pass: pass::Scratch,
    walk: walk::Walk,
    fragmented: Vec<bool>,
}

impl<'a> Jobs<'a> {
    /// `room` is the cluster beside the replicas that never go.
    pub fn new(
        workloads: &'a Workloads,
        design: &'a Design,
        room: Cluster,
        seed: u64,
        keeps_records: bool,
    ) -> Self {
        let (entries, mut classes, counters) =
            classes::sort_into_classes(workloads, design, room, seed);
        let teams = Teams::new(workloads, &design.scheduler, &counters);
        let groups = groups::sort_into_groups(&mut classes, design, &teams);
        let lanes = classes
            .iter()
            .map(|class| class.lane + 1)
            .max()
            .unwrap_or(0);
        let mut scores: Vec<_> = workloads
            .streams
            .iter()
            .map(|stream| JobScore::new(stream, workloads, keeps_records))
            .collect();
        for entry in &entries {
            let stream = classes[entry.class as usize].stream;
            scores[stream].arrive(&workloads.streams[stream], entry.job);
        }
        Self {
            workloads,
            rules: &design.scheduler,
            entries,
            arrived: 0,
            walk: walk::Walk::new(classes.len(), groups.len()),
            classes,
            groups,
            active: Vec::new(),
            active_by_user: vec![Vec::new(); counters.users.len()],
            activations: 0,
            tenants: preempt::Tenants::new(),
            running: FxHashMap::default(),
            expected_ends: BTreeSet::new(),
            progress: FxHashMap::default(),
            sliced: running::SlicedJobs::default(),
            teams,
            forecasts: (0..lanes).map(|_| None).collect(),
            scores,
            is_awake: false,
            seen_epoch: 0,
            next_wake: Time::NEVER,
            pass: pass::Scratch::default(),
            fragmented: vec![false; design.pools.len()],
        }
    }

    fn job(&self, id: JobId) -> &'a Job {
        self.entries[id as usize].job
    }

    fn class_of(&self, id: JobId) -> &Class {
        &self.classes[self.entries[id as usize].class as usize]
    }

    fn stream_of(&self, id: JobId) -> &'a JobStream {
        &self.workloads.streams[self.class_of(id).stream]
    }

    fn score_of(&mut self, id: JobId) -> &mut JobScore {
        let stream = self.class_of(id).stream;
        &mut self.scores[stream]
    }

    fn is_scored(&self, id: JobId) -> bool {
        self.job(id).submit >= self.workloads.warmup
    }

    fn waited(&self, id: JobId, now: Time) -> Time {
        now - self.entries[id as usize].eligible
    }

    pub fn next_arrival(&self) -> Time {
        self.entries
            .get(self.arrived)
            .map_or(Time::NEVER, |entry| entry.eligible)
    }

    pub fn is_done(&self) -> bool {
        self.arrived == self.entries.len() && self.active.is_empty() && self.running.is_empty()
    }

    pub fn scores(&self) -> &[JobScore] {
        &self.scores
    }

    pub fn backlog(&self, stream: usize) -> usize {
        let classes = self.active_classes().map(|class| &self.classes[class]);
        classes
            .filter(|class| class.stream == stream)
            .map(|class| class.waiting)
            .sum()
    }

    pub fn wake(&mut self) {
        self.is_awake = true;
    }

    pub fn admit_arrivals(&mut self, site: &mut Site) {
        while self.next_arrival() <= site.now {
            let id = self.arrived as JobId;
            self.arrived += 1;
            if self.class_of(id).routes.is_empty() {
                self.close(id, Fate::Unplaceable);
                continue;
            }
            self.record_wait(id, WaitCause::Held, site.now - self.job(id).submit);
            self.enqueue(site, id);
        }
    }

    fn enqueue(&mut self, site: &mut Site, id: JobId) {
        let shortest = if self.rules.blocked == Blocked::Backfill || self.rules.downtime.is_some() {
            self.shortest_estimate(site, id)
                .nanos()
                .min(MinTree::ABSENT - 1)
        } else {
            0
        };
        let awaits_first_start = self.awaits_first_start(id);
        let entry = &mut self.entries[id as usize];
        let class = &mut self.classes[entry.class as usize];
        entry.queued_at = site.now;
        class.queue.set(entry.position as usize, shortest);
        class.waiting += 1;
        class.awaiting_first_start += usize::from(awaits_first_start);
        for route in class
            .routes
            .iter()
            .filter(|route| entry.eligible + route.after > site.now)
        {
            site.calendar
                .add(entry.eligible + route.after, Event::Schedule);
        }
        let class = entry.class as usize;
        if self.classes[class].waiting == 1 {
            self.activate(class);
        }
        self.refile(class, site.now);
        self.is_awake = true;
    }

    fn dequeue(&mut self, site: &mut Site, id: JobId) {
        let awaits_first_start = self.awaits_first_start(id);
        let entry = &self.entries[id as usize];
        let class = &mut self.classes[entry.class as usize];
        class.queue.set(entry.position as usize, MinTree::ABSENT);
        class.waiting -= 1;
        class.awaiting_first_start -= usize::from(awaits_first_start);
        site.meter
            .note_waiting(entry.job.gpus, entry.queued_at, site.now);
        let class = entry.class as usize;
        if self.classes[class].waiting == 0 {
            self.deactivate(class);
        }
        self.refile(class, site.now);
    }

    /// Whether its wait is still running, and will be scored.
    fn awaits_first_start(&self, id: JobId) -> bool {
        self.is_scored(id) && !self.progress.contains_key(&id)
    }

    fn close(&mut self, id: JobId, fate: Fate) {
        let stream = self.stream_of(id);
        let job = self.job(id);
        let progress = self.progress.remove(&id);
        self.score_of(id).close(
            stream,
            JobRecord {
                job: *job,
                fate,
                interruptions: progress.map_or(0, |progress| progress.interruptions),
                waited_again: progress.map_or(Time::ZERO, |progress| progress.waited_again),
            },
        );
    }

    /// What waits, in the order of the queue, with how many jobs want it.
    pub fn unmet_needs(&self, now: Time) -> impl Iterator<Item = (&Need, usize)> {
        let within_limits = self
            .active_classes()
            .filter(|class| self.teams.allows(&self.classes[*class]));
        let mut heads: Vec<_> = within_limits
            .filter_map(|class| self.first_in(class, now))
            .collect();
        heads.sort_unstable();
        heads.into_iter().flat_map(move |head| {
            let class = &self.classes[head.class];
            class
                .routes_after(self.waited(head.job, now))
                .take(1)
                .map(|route| (&route.need, class.waiting))
        })
    }

    /// Whatever is still waiting or running is unfinished.
    pub fn finish(mut self, site: &mut Site) -> Vec<JobScore> {
        let mut running: Vec<JobId> = self.running.keys().copied().collect();
        running.sort_unstable();
        for id in running {
            self.stop(site, id);
            self.close(id, Fate::Unfinished);
        }
        let mut waiting: Vec<ClassId> = self.active_classes().collect();
        waiting.sort_by_key(|class| self.classes[*class].activation);
        for class in waiting.into_iter().rev() {
            while let Some(head) = self.first_in(class, site.now) {
                self.dequeue(site, head.job);
                self.close(head.job, Fate::Unfinished);
            }
        }
        for id in self.arrived..self.entries.len() {
            self.close(id as JobId, Fate::Unfinished);
        }
        self.scores
    }
}
