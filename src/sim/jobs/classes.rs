//! Jobs that the scheduler cannot tell apart, except by their length, form a class with one queue.
//! If the first of a class does not fit, none does, so a pass costs the same however long the queue
//! is.

use rand::RngExt;
use rustc_hash::FxHashMap;

use super::limits::{ClassLimits, Counters};
use super::needs::{Route, routes};
use super::{ClassId, GroupId, JobId};
use crate::cluster::{Cluster, Host, Portion};
use crate::random;
use crate::sim::min_tree::MinTree;
use crate::sim::site::place_with_other_layout;
use crate::study::{Design, JobStream, Order, PoolId, Scheduler, Workloads};
use crate::trace::{Job, Label};
use crate::units::{Bytes, Cpus, Gpus, Time};

pub(super) struct Entry<'a> {
    pub job: &'a Job,
    /// When it joins the queue: its submission, or the end of its hold.
    pub eligible: Time,
    pub queued_at: Time,
    pub class: u32,
    /// Its place in the class's queue.
    pub position: u32,
    pub team: u32,
}

#[derive(Clone)]
pub(super) struct Class {
    pub stream: usize,
    pub gpus: Gpus,
    /// These two are the same for all members only where the design depends on them.
    pub team: usize,
    pub priority: i32,
    pub limits: ClassLimits,
    /// Where its jobs queue again once they have run for `max_time`. That class's members are added
    /// as they come.
    pub sequel: Option<ClassId>,
    /// In the order in which they are tried. None means that its jobs can never be placed.
    pub routes: Vec<Route>,
    pub lane: usize,
    pub head_start: Time,
    /// In the order of the queue.
    pub members: Vec<JobId>,
    /// For each member that waits, the least that the scheduler could expect it to take.
    pub queue: MinTree,
    pub waiting: usize,
    /// Those that wait for their first start and are scored.
    pub awaiting_first_start: usize,
    pub membership: Membership,
    /// Classes count up in the order in which they last came to have a job waiting.
    pub activation: u64,
}

/// A class's place in its group.
#[derive(Clone, Copy, Default)]
pub(super) struct Membership {
    pub group: GroupId,
    /// Among its classes, and among those that are active.
    pub index: usize,
    pub active_index: usize,
    /// What the group's counts have of it: whether it is at its user's limit, and its jobs.
    pub counted: Option<(bool, usize)>,
}

impl Class {
    /// Each pool that its jobs may use, with all that one would take there.
    pub fn ways(&self) -> impl Iterator<Item = (PoolId, Portion)> {
        self.routes.iter().flat_map(|route| route.need.ways())
    }

    /// A job that asked for no more was admitted as it is, and is never cut.
    pub fn max_time_of(&self, job: &Job) -> Option<Time> {
        self.limits
            .max_time
            .filter(|most| job.limit.is_none_or(|limit| limit > *most))
    }

    /// Gives its position. For a sequel, whose queue has room for a power of two of jobs.
    pub fn add_member(&mut self, job: JobId) -> u32 {
        let position = self.members.len();
        if position.is_power_of_two() {
            let mut larger = MinTree::with_len(position * 2);
            (0..position).for_each(|earlier| larger.set(earlier, self.queue.get(earlier)));
            self.queue = larger;
        }
        self.members.push(job);
        position as u32
    }

    /// The same on every route.
    pub fn host(&self) -> Host {
        self.routes
            .first()
            .map(|route| route.need.host)
            .unwrap_or_default()
    }

    pub fn routes_after(&self, waited: Time) -> impl Iterator<Item = &Route> {
        self.routes
            .iter()
            .filter(move |route| route.after <= waited)
    }
}

/// What the scheduler sees of a job, besides its length.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    stream: usize,
    size: (Gpus, Cpus, Bytes, Option<Bytes>, Option<u32>),
    labels: [Option<Label>; 6],
    priority: Option<i32>,
}

impl Key {
    fn new(stream: usize, job: &Job) -> Self {
        Self {
            stream,
            size: (job.gpus, job.cpus, job.memory, job.gpu_memory, job.nodes),
            labels: [
                job.gpu_type,
                job.slice,
                job.partition,
                job.qos,
                job.team,
                job.user,
            ],
            priority: job.priority,
        }
    }
}

/// The fields of a job that make a difference in a design. Leaving out the others keeps the classes
/// few.
#[derive(Clone, Copy)]
struct RelevantFields {
    cpus: bool,
    memory: bool,
    partition: bool,
    qos: bool,
    team: bool,
    user: bool,
    priority: bool,
}

impl RelevantFields {
    fn for_design(design: &Design) -> Self {
        let pools = &design.pools;
        let rules = &design.scheduler;
        Self {
            cpus: pools.iter().any(|pool| pool.node.cpus.is_some()),
            memory: pools.iter().any(|pool| pool.node.memory.is_some()),
            partition: !rules.partitions.is_empty()
                || pools.iter().any(|pool| !pool.partitions.is_empty()),
            qos: !rules.qos.is_empty(),
            team: rules.order == Order::FairShare
                || !rules.teams.is_empty()
                || pools.iter().any(|pool| pool.owner.is_some()),
            user: rules.limits_users(),
            priority: rules.order == Order::Priority || rules.preempt,
        }
    }

    /// The job without what does not matter.
    fn mask(self, job: &Job) -> Job {
        Job {
            cpus: if self.cpus { job.cpus } else { Cpus::default() },
            memory: if self.memory { job.memory } else { Bytes::ZERO },
            partition: job.partition.filter(|_| self.partition),
            qos: job.qos.filter(|_| self.qos),
            team: job.team.filter(|_| self.team),
            user: job.user.filter(|_| self.user),
            priority: job.priority.filter(|_| self.priority),
            ..*job
        }
    }
}

/// Gives every job in the order of joining the queue, the classes, and what their limits count.
pub(super) fn sort_into_classes<'a>(
    workloads: &'a Workloads,
    design: &Design,
    mut room: Cluster,
    seed: u64,
) -> (Vec<Entry<'a>>, Vec<Class>, Counters<'a>) {
    let relevant = RelevantFields::for_design(design);
    let rules = &design.scheduler;
    let mut entries = Vec::with_capacity(
        workloads
            .streams
            .iter()
            .map(|stream| stream.trace.jobs.len())
            .sum(),
    );
    let mut ids = FxHashMap::<Key, u32>::default();
    let mut classes = Vec::new();
    let mut counters = Counters::default();
    // Of jobs that arrive together, the study's order must not decide which goes first.
    let mut streams: Vec<_> = workloads.streams.iter().enumerate().collect();
    streams.sort_by_key(|(_, stream)| &stream.name);
    for (index, stream) in streams {
        let mut teams = FxHashMap::default();
        let mut random = random::stream(random::seed_for(seed, &stream.name, 0), "holds", 0);
        for job in &stream.trace.jobs {
            let [team, ruled_as] = *teams.entry(job.team).or_insert_with(|| {
                let logged = stream.team_of(job);
                [logged, rules.team_named(logged)]
                    .map(|name| workloads.teams.get_index_of(name).unwrap_or(0))
            });
            let seen = relevant.mask(job);
            let class = *ids.entry(Key::new(index, &seen)).or_insert_with(|| {
                let share_of_cluster = (job.gpus.count() / design.gpus().max(1) as f64).min(1.0);
                let limits = counters.limits_of(rules, stream, &seen);
                let is_too_large = limits.most_gpus.is_some_and(|most| job.gpus > most);
                classes.push(Class {
                    stream: index,
                    gpus: job.gpus,
                    team: ruled_as,
                    priority: limits.priority.or(seen.priority).unwrap_or(stream.priority),
                    limits,
                    sequel: None,
                    routes: if is_too_large {
                        Vec::new()
                    } else {
                        possible_routes(stream, &seen, design, &mut room)
                    },
                    lane: 0,
                    head_start: rules.size_boost.scaled(share_of_cluster),
                    members: Vec::new(),
                    queue: MinTree::default(),
                    waiting: 0,
                    awaiting_first_start: 0,
                    membership: Membership::default(),
                    activation: 0,
                });
                classes.len() as u32 - 1
            });
            let eligible = job.submit + hold(rules, job, &mut random);
            entries.push(Entry {
                job,
                eligible,
                queued_at: eligible,
                class,
                position: 0,
                team: team as u32,
            });
        }
    }
    // The line settles ties, so that streams cut from one log keep its order.
    entries.sort_by_key(|entry| (entry.eligible, entry.job.submit, entry.job.line));
    build_queues(&mut entries, &mut classes, rules.order);
    if relevant.partition {
        divide_into_lanes(&mut classes, design.pools.len());
    }
    add_sequels(&entries, &mut classes);
    (entries, classes, counters)
}

fn add_sequels(entries: &[Entry], classes: &mut Vec<Class>) {
    for id in 0..classes.len() {
        let class = &classes[id];
        if class
            .members
            .iter()
            .any(|job| class.max_time_of(entries[*job as usize].job).is_some())
        {
            classes[id].sequel = Some(classes.len());
            classes.push(Class {
                members: Vec::new(),
                queue: MinTree::with_len(1),
                ..classes[id].clone()
            });
        }
    }
}

fn hold(rules: &Scheduler, job: &Job, random: &mut random::Stream) -> Time {
    let recorded = job
        .eligible_after
        .filter(|_| rules.recorded_holds)
        .unwrap_or_default();
    let Some(holds) = rules.holds else {
        return recorded;
    };
    // Both are always drawn, so that a larger share holds the same jobs and more.
    let chance: f64 = random.random();
    let length: f64 = random.random();
    if chance < holds.share.get() {
        recorded + holds.mean.scaled(-(1.0 - length).ln())
    } else {
        recorded
    }
}

fn possible_routes(
    stream: &JobStream,
    job: &Job,
    design: &Design,
    room: &mut Cluster,
) -> Vec<Route> {
    let mut routes = routes(stream, job, design);
    let mut could_fit = |route: &Route| {
        room.fits(&route.need)
            || place_with_other_layout(room, &design.pools, &route.need, |_, _| true).is_some()
    };

    // Waiting before a burst makes sense only for a job that has somewhere else to go.
    let soonest = routes
        .iter()
        .filter(|route| could_fit(route))
        .map(|route| route.after)
        .min();
    let Some(soonest) = soonest else {
        return Vec::new();
    };
    for route in &mut routes {
        route.after = route.after - soonest;
    }
    routes
}

fn build_queues(entries: &mut [Entry], classes: &mut [Class], order: Order) {
    for (entry, id) in entries.iter().zip(0..) {
        classes[entry.class as usize].members.push(id);
    }
    for class in classes {
        if order == Order::Sjf {
            class
                .members
                .sort_by_key(|id| entries[*id as usize].job.duration);
        }
        for (id, position) in class.members.iter().zip(0..) {
            entries[*id as usize].position = position;
        }
        class.queue = MinTree::with_len(class.members.len());
    }
}

/// Jobs hold each other up only if their partitions are linked by shared pools.
fn divide_into_lanes(classes: &mut [Class], pools: usize) {
    let mut lanes: Vec<usize> = (0..pools).collect();
    for class in classes.iter() {
        let joined: Vec<usize> = class.ways().map(|(pool, _)| lanes[pool]).collect();
        for lane in &mut lanes {
            if joined.contains(lane) {
                *lane = joined[0];
            }
        }
    }
    for class in classes {
        let first_way = class.ways().next();
        class.lane = first_way.map_or(0, |(pool, _)| lanes[pool]);
    }
}
