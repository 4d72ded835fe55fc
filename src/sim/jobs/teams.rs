//! What teams and users hold now and have used lately, against their limits.

use super::classes::Class;
use crate::study::{Order, Scheduler, TeamRules, UserLimits, Workloads};
use crate::units::{Gpus, Time};

pub(super) struct Teams {
    teams: Vec<Team>,
    users: Vec<User>,
    per_user: UserLimits,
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
    jobs: u32,
    gpus: Gpus,
}

impl Teams {
    pub fn new(workloads: &Workloads, scheduler: &Scheduler, users: usize) -> Self {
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
            users: vec![User::default(); users],
            per_user: scheduler.per_user,
            half_life: (scheduler.order == Order::FairShare).then(|| scheduler.half_life()),
        }
    }

    /// Whether one more job of the class stays within its team's and its user's limits.
    pub fn allows(&self, class: &Class) -> bool {
        let team = &self.teams[class.team];
        team.rules
            .ceiling()
            .is_none_or(|most| team.holds + class.gpus <= most)
            && class
                .user
                .map(|user| self.users[user])
                .is_none_or(|User { jobs, gpus }| {
                    self.per_user.jobs.is_none_or(|most| jobs < most)
                        && self
                            .per_user
                            .gpus
                            .is_none_or(|most| gpus + class.gpus <= most)
                })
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

    fn settle(&mut self, team: usize, now: Time) -> &mut Team {
        let recent_use = self.recent_use(team, now);
        let team = &mut self.teams[team];
        team.recent_use = recent_use;
        team.read_at = now;
        team
    }

    pub fn take(&mut self, class: &Class, now: Time) {
        self.settle(class.team, now).holds += class.gpus;
        if let Some(user) = class.user {
            self.users[user].jobs += 1;
            self.users[user].gpus += class.gpus;
        }
    }

    pub fn give_back(&mut self, class: &Class, now: Time) {
        self.settle(class.team, now).holds -= class.gpus;
        if let Some(user) = class.user {
            self.users[user].jobs -= 1;
            self.users[user].gpus -= class.gpus;
        }
    }
}
