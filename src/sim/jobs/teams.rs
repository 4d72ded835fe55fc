//! What teams and users hold now and have used lately, against their limits.

use super::classes::Class;
use super::limits::Counters;
use crate::study::{Order, Scheduler, TeamRules, UserLimits, Workloads};
use crate::units::{Gpus, Time};

/// A use below this power of two has too few digits to have a floor.
const LEAST_POWER: f64 = -900.0;

pub(super) struct Teams {
    teams: Vec<Team>,
    users: Vec<User>,
    /// For each partition or QOS with a limit, the GPUs that it may still take.
    queues: Vec<Gpus>,
    /// Only under fair share.
    half_life: Option<Time>,
}

#[derive(Clone, Copy, Default)]
struct Team {
    rules: TeamRules,
    holds: Gpus,
    /// A moving average of `holds`, as it was at `read_at`.
    recent_use: f64,
    read_at: Time,
}

/// What one user has running.
#[derive(Clone, Copy, Default)]
struct User {
    limits: UserLimits,
    jobs: u32,
    gpus: Gpus,
}

impl Teams {
    pub fn new(workloads: &Workloads, scheduler: &Scheduler, counters: &Counters) -> Self {
        let rules = workloads
            .teams
            .iter()
            .map(|team| scheduler.teams.get(team).copied().unwrap_or_default());
        Self {
            teams: rules
                .map(|rules| Team {
                    rules,
                    ..Team::default()
                })
                .collect(),
            users: counters
                .users
                .values()
                .map(|&limits| User {
                    limits,
                    ..User::default()
                })
                .collect(),
            queues: counters.queues.values().copied().collect(),
            half_life: (scheduler.order == Order::FairShare).then(|| scheduler.half_life()),
        }
    }

    /// Whether one more job of the class stays within its team's and its user's limits.
    pub fn allows(&self, class: &Class) -> bool {
        self.team_allows(class) && self.user_allows(class)
    }

    /// Its team's, its partition's and its QOS's, which all of a group share.
    pub fn team_allows(&self, class: &Class) -> bool {
        let team = &self.teams[class.team];
        let ceiling = team.rules.ceiling();
        let mut queues = class.limits.queues.iter().flatten();
        ceiling.is_none_or(|most| team.holds + class.gpus <= most)
            && queues.all(|queue| class.gpus <= self.queues[*queue])
    }

    pub fn user_allows(&self, class: &Class) -> bool {
        let Some(User { limits, jobs, gpus }) = class.limits.user.map(|user| self.users[user])
        else {
            return true;
        };
        limits.jobs.is_none_or(|most| jobs < most)
            && limits.gpus.is_none_or(|most| gpus + class.gpus <= most)
    }

    pub fn has_quota(&self, team: usize) -> bool {
        self.teams[team].rules.quota.is_some()
    }

    pub fn would_borrow(&self, class: &Class) -> bool {
        let team = &self.teams[class.team];
        team.rules
            .quota
            .is_some_and(|quota| class.gpus > Gpus::ZERO && team.holds + class.gpus > quota)
    }

    pub fn borrowed(&self, team: usize) -> Gpus {
        self.teams[team].rules.quota.map_or(Gpus::ZERO, |quota| {
            self.teams[team].holds.saturating_sub(quota)
        })
    }

    fn recent_use(&self, team: usize, now: Time) -> f64 {
        let team = &self.teams[team];
        let kept = self.half_life.map_or(1.0, |half_life| {
            (-(now - team.read_at).secs() / half_life.secs()).exp2()
        });
        team.recent_use * kept + team.holds.count() * (1.0 - kept)
    }

    pub fn weighted_use(&self, team: usize, now: Time) -> f64 {
        self.recent_use(team, now) / self.teams[team].rules.weight.unwrap_or(1.0)
    }

    fn half_lives(&self, now: Time) -> f64 {
        self.half_life
            .map_or(0.0, |half_life| now.secs() / half_life.secs())
    }

    /// Use cannot fall faster than it fades, so this stays a floor under it at any later time: the
    /// power of two that it would have been at time zero. Floors sort as the uses do.
    pub fn use_floor(&self, team: usize, now: Time) -> u64 {
        let power = self.weighted_use(team, now).log2() + self.half_lives(now);
        (power - LEAST_POWER).max(0.0).to_bits()
    }

    /// The least `weighted_use` that a team with this floor can have.
    pub fn least_use(&self, floor: u64, now: Time) -> f64 {
        let faded = self.half_lives(now);
        let rounding = 1e-6 + 1e-12 * faded;
        let power = f64::from_bits(floor) + LEAST_POWER - faded - rounding;
        if power > LEAST_POWER {
            power.exp2()
        } else {
            0.0
        }
    }

    fn settle(&mut self, team: usize, now: Time) -> &mut Team {
        let recent_use = self.recent_use(team, now);
        let team = &mut self.teams[team];
        team.recent_use = recent_use;
        team.read_at = now;
        team
    }

    pub fn take(&mut self, class: &Class, now: Time) {
        self.settle(class.team, now).holds += class.gpus;
        for queue in class.limits.queues.into_iter().flatten() {
            self.queues[queue] -= class.gpus;
        }
        if let Some(user) = class.limits.user {
            self.users[user].jobs += 1;
            self.users[user].gpus += class.gpus;
        }
    }

    pub fn give_back(&mut self, class: &Class, now: Time) {
        self.settle(class.team, now).holds -= class.gpus;
        for queue in class.limits.queues.into_iter().flatten() {
            self.queues[queue] += class.gpus;
        }
        if let Some(user) = class.limits.user {
            self.users[user].jobs -= 1;
            self.users[user].gpus -= class.gpus;
        }
    }
}
