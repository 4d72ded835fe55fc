//! The rules of the partition, QOS and user of a job, gathered for its class.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::study::{JobStream, Scheduler, UserLimits};
use crate::trace::Job;
use crate::units::{Gpus, Time};

#[derive(Clone, Copy)]
pub(super) struct ClassLimits {
    /// Places in `Counters::queues`, for its partition and its QOS.
    pub queues: [Option<usize>; 2],
    /// A place in `Counters::users`.
    pub user: Option<usize>,
    pub max_time: Option<Time>,
    pub priority: Option<i32>,
    /// A larger job could never start.
    pub most_gpus: Option<Gpus>,
}

/// A partition (0) or a QOS (1), by name.
type Queue<'a> = (usize, &'a str);

/// Everything whose running jobs are counted against a limit.
#[derive(Default)]
pub(super) struct Counters<'a> {
    pub queues: IndexMap<Queue<'a>, Gpus, FxBuildHasher>,
    /// A user is counted apart in each queue that has a limit for users.
    pub users: IndexMap<(&'a str, Option<Queue<'a>>), UserLimits, FxBuildHasher>,
}

impl<'a> Counters<'a> {
    /// As in Slurm, the partition's rules come first, then those of the QOS, then the user's.
    pub fn limits_of(
        &mut self,
        rules: &Scheduler,
        stream: &'a JobStream,
        job: &Job,
    ) -> ClassLimits {
        let queues @ [partition, qos] = rules.queues_of(stream, job);
        let named = |place: usize| Some((place, stream.text([job.partition, job.qos][place])?));
        let counted = [0, 1].map(|place| {
            Some(
                self.queues
                    .insert_full(named(place)?, queues[place].gpus?)
                    .0,
            )
        });
        let user = stream.text(job.user).map(|name| {
            let own = rules
                .users
                .get(name)
                .copied()
                .unwrap_or_default()
                .or(rules.per_user);
            let queue = queues
                .iter()
                .position(|queue| queue.per_user != UserLimits::default());
            let limits = queue.map_or(own, |place| queues[place].per_user.or(own));
            (
                self.users
                    .insert_full((name, queue.and_then(named)), limits)
                    .0,
                limits,
            )
        });
        let team = rules.teams.get(rules.team_named(stream.team_of(job)));
        let ceilings = [
            partition.gpus,
            qos.gpus,
            user.and_then(|(_, limits)| limits.gpus),
            team.and_then(|team| team.ceiling()),
        ];
        ClassLimits {
            queues: counted,
            user: user.map(|(place, _)| place),
            max_time: partition.max_time.or(qos.max_time).or(rules.max_time),
            priority: [partition.priority, qos.priority]
                .into_iter()
                .flatten()
                .reduce(i32::saturating_add),
            most_gpus: ceilings.into_iter().flatten().min(),
        }
    }
}
