//! Going down the queue in its order, past the groups and classes that cannot start.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::classes::Class;
use super::groups::HeadKey;
use super::{ClassId, Fate, GroupId, JobId, Jobs};
use crate::cluster::FreeHosts;
use crate::sim::min_tree::MinTree;
use crate::sim::site::Site;
use crate::study::{Blocked, Order};
use crate::units::Time;

/// Under fair share, a team's use over its floor.
const STALE: f64 = 1.001;

/// A waiting job. Sorting these gives the order of the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueuedJob {
    /// Those that would take a team over its quota come last.
    borrows: bool,
    /// By priority, use of the cluster, or duration.
    rank: u64,
    arrival: i64,
    pub job: JobId,
    pub class: ClassId,
    pub position: usize,
}

/// Which of a class's later jobs are still worth a look.
pub(super) enum Next {
    None,
    Any,
    NoLongerThan(Time),
}

/// Which of a group's jobs could start, or be acted on, in the rest of a walk.
pub(super) enum Screen {
    None,
    Any,
    /// Only those that fit now, and are expected to take no longer than this.
    Fitting(Time),
}

/// A group's part in a walk.
#[derive(Clone, Default)]
struct Cursor {
    /// How far down its classes the walk has come.
    key: Option<HeadKey>,
    /// As it was when the walk began.
    borrows: bool,
    /// On the shortest estimate.
    bound: u64,
    hosts: Option<FreeHosts>,
    /// The count of starts when those two were last narrowed.
    narrowed_at: Option<u64>,
}

/// On the shortest estimate. It leaves out a job that is not waiting.
const NO_BOUND: u64 = MinTree::ABSENT - 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// Open this class and go on to its group's next. No job of either comes before this step.
    Open,
    Visit,
}

#[derive(Default)]
pub(super) struct Walk {
    steps: BinaryHeap<Reverse<(QueuedJob, Step)>>,
    /// Counts walks, so that nothing need be cleared for the next.
    number: u64,
    /// For each class, the last walk that opened it.
    opened_in: Vec<u64>,
    cursors: Vec<Cursor>,
    starts: u64,
}

impl Walk {
    pub fn new(classes: usize, groups: usize) -> Self {
        Self {
            opened_in: vec![0; classes],
            cursors: vec![Cursor::default(); groups],
            ..Self::default()
        }
    }
}

impl<'a> Jobs<'a> {
    pub(super) fn walk_queue(
        &mut self,
        site: &mut Site<'a>,
        mut screen: impl FnMut(&mut Self, &Site<'a>, GroupId) -> Screen,
        mut visit: impl FnMut(&mut Self, &mut Site<'a>, QueuedJob) -> Next,
    ) {
        self.walk.number += 1;
        for place in 0..self.active.len() {
            self.enter_group(self.active[place], site.now);
        }
        while let Some(Reverse((next, step))) = self.walk.steps.pop() {
            let class = &self.classes[next.class];
            if step == Step::Open {
                let group = class.membership.group;
                if self.walk.cursors[group].narrowed_at != Some(self.walk.starts) {
                    match screen(self, site, group) {
                        Screen::None => continue,
                        Screen::Any => {}
                        Screen::Fitting(longest) => self.narrow(site, group, longest),
                    }
                }
                self.open_class(next, site.now);
                self.plan_to_open(group, site.now);
                continue;
            }
            if !next.borrows && self.teams.would_borrow(class) {
                self.add_step(
                    QueuedJob {
                        borrows: true,
                        ..next
                    },
                    Step::Visit,
                );
                continue;
            }
            let after = if self.teams.allows(class) {
                visit(self, site, next)
            } else {
                self.pass_over(site, next.job)
            };
            self.walk.starts += u64::from(matches!(after, Next::Any));
            let longest = match after {
                Next::None => continue,
                Next::Any => Time::NEVER,
                Next::NoLongerThan(longest) => longest,
            };
            let queue = &self.classes[next.class].queue;
            if let Some(position) = queue.next_at_most(next.position, longest.nanos()) {
                self.add_step(self.queued_job(next.class, position, site.now), Step::Visit);
            }
        }
    }

    fn add_step(&mut self, job: QueuedJob, step: Step) {
        self.walk.steps.push(Reverse((job, step)));
    }

    fn enter_group(&mut self, id: GroupId, now: Time) {
        let group = &self.groups[id];
        if let [only] = group.active[..] {
            if let Some(head) = self.first_in(only, now) {
                self.add_step(head, Step::Visit);
            }
            return;
        }
        self.walk.cursors[id] = Cursor {
            borrows: self.teams.would_borrow(&self.classes[group.classes[0]]),
            bound: NO_BOUND,
            ..Cursor::default()
        };
        self.plan_to_open(id, now);
    }

    fn narrow(&mut self, site: &Site, id: GroupId, longest: Time) {
        let group = &self.groups[id];
        let cursor = &mut self.walk.cursors[id];
        cursor.narrowed_at = Some(self.walk.starts);
        cursor.bound = longest.nanos().min(NO_BOUND);
        if !group.fits_at_once(&site.cluster) {
            cursor.hosts = group.free_hosts(&site.cluster);
        }
    }

    fn plan_to_open(&mut self, id: GroupId, now: Time) {
        let group = &self.groups[id];
        let cursor = &mut self.walk.cursors[id];
        let hosts = cursor.hosts.as_ref();
        let could_fit = |index: usize| hosts.is_none_or(|hosts| hosts.hold(group.hosts[index]));
        let next = group
            .heads
            .next_at_most(cursor.key, cursor.bound, &could_fit);
        let Some((index, key @ (rank, arrival, job))) = next else {
            return;
        };
        cursor.key = Some(key);
        let (rank, arrival) = match self.rules.order {
            Order::FairShare => (self.teams.least_use(rank, now).to_bits(), i64::MIN),
            _ => (rank, arrival),
        };
        let soonest = QueuedJob {
            borrows: cursor.borrows,
            rank,
            arrival,
            job,
            class: group.classes[index],
            position: 0,
        };
        self.add_step(soonest, Step::Open);
    }

    /// A class that was opened moves back as its jobs start, where the walk may meet it again.
    fn open_class(&mut self, step: QueuedJob, now: Time) {
        let class = &self.classes[step.class];
        let bound = self.walk.cursors[class.membership.group].bound;
        if self.walk.opened_in[step.class] == self.walk.number || class.queue.least() > bound {
            return;
        }
        self.walk.opened_in[step.class] = self.walk.number;
        let Some(head) = self.first_in(step.class, now) else {
            return;
        };
        let borrows = step.borrows;
        self.add_step(QueuedJob { borrows, ..head }, Step::Visit);
        // A floor that has fallen far behind would have the class opened in every walk.
        let is_stale = f64::from_bits(head.rank) > STALE * f64::from_bits(step.rank);
        if self.rules.order == Order::FairShare && is_stale {
            self.refile(step.class, now);
        }
    }

    pub(super) fn first_in(&self, class: ClassId, now: Time) -> Option<QueuedJob> {
        let position = self.classes[class].queue.first_at_most(u64::MAX)?;
        Some(self.queued_job(class, position, now))
    }

    fn queued_job(&self, id: ClassId, position: usize, now: Time) -> QueuedJob {
        let class = &self.classes[id];
        let job = class.members[position];
        QueuedJob {
            borrows: self.teams.would_borrow(class),
            rank: self.rank(class, job, now),
            arrival: self.arrival(class, job),
            job,
            class: id,
            position,
        }
    }

    pub(super) fn rank(&self, class: &Class, job: JobId, now: Time) -> u64 {
        match self.rules.order {
            Order::Fifo => 0,
            Order::Sjf => self.job(job).duration.nanos(),
            Order::Priority => (i64::from(i32::MAX) - i64::from(class.priority)) as u64,
            // The bits of a float that is not negative sort as the float does.
            Order::FairShare => self.teams.weighted_use(class.team, now).to_bits(),
        }
    }

    pub(super) fn arrival(&self, class: &Class, job: JobId) -> i64 {
        let eligible = self.entries[job as usize].eligible.nanos() as i64;
        eligible.saturating_sub_unsigned(class.head_start.nanos())
    }

    /// For a job that cannot start and holds nobody up.
    pub(super) fn pass_over(&mut self, site: &mut Site, id: JobId) -> Next {
        if self.rules.blocked != Blocked::Reject {
            return Next::None;
        }
        self.dequeue(site, id);
        self.close(id, Fate::Rejected);
        Next::Any
    }
}
