//! When nodes are taken away and given back: by a recorded history, or at random.

use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;

use crate::cluster::{Cluster, NodeId};
use crate::random::{self, Stream};
use crate::study::{Design, Spell, SpotSource};
use crate::trace::Availability;
use crate::units::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Spot,
    Failure,
    /// It takes no new work, and finishes what it has.
    Drain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Warn,
    Take,
    GiveBack,
}

pub(super) struct Process {
    pub cause: Cause,
    pub next_time: Time,
    next_step: Step,
    nodes: Range<NodeId>,
    notice: Time,
    /// When the nodes that have been warned will go.
    loss_time: Time,
    source: Source,
}

enum Source {
    History(History),
    Random {
        up: Length,
        down: Length,
        random: Box<Stream>,
    },
}

struct History {
    record: Arc<Availability>,
    /// Counts on through repeats.
    next_change: usize,
    warned: Vec<NodeId>,
    taken: Vec<NodeId>,
}

impl History {
    fn new(record: &Arc<Availability>) -> Self {
        Self {
            record: record.clone(),
            next_change: 0,
            warned: Vec::new(),
            taken: Vec::new(),
        }
    }

    /// The time of the next change, and how many of `count` nodes are then missing.
    fn upcoming(&self, count: usize) -> Option<(Time, usize)> {
        let changes = &self.record.changes;
        let round = self.next_change.checked_div(changes.len())?;
        let shift = if round == 0 {
            Time::ZERO
        } else {
            self.record.period? * round as u64
        };
        let (time, available) = changes[self.next_change % changes.len()];
        Some((time + shift, count.saturating_sub(available as usize)))
    }
}

#[derive(Clone, Copy, Debug)]
enum Length {
    Fixed(Time),
    Weibull { scale_secs: f64, shape: f64 },
}

impl Length {
    fn exponential(mean: Time) -> Self {
        Self::Weibull {
            scale_secs: mean.secs(),
            shape: 1.0,
        }
    }

    /// The Weibull law with the spell's median and mean, both `stretch` times longer.
    fn for_spell(spell: Spell, stretch: f64) -> Self {
        let median_over_scale = |shape: f64| std::f64::consts::LN_2.powf(shape.recip());
        let skew = |shape: f64| libm::tgamma(1.0 + shape.recip()) / median_over_scale(shape);
        // Mean over median falls as the shape rises, and passes 1 at about 3.44.
        let mut low = 0.1;
        let mut high = 3.44;
        for _ in 0..50 {
            let middle = (low + high) / 2.0;
            if skew(middle) > spell.mean.secs() / spell.median.secs() {
                low = middle;
            } else {
                high = middle;
            }
        }
        Self::Weibull {
            scale_secs: stretch * spell.mean.secs() / libm::tgamma(1.0 + low.recip()),
            shape: low,
        }
    }

    /// At least a second, so that time always moves on.
    fn draw(self, random: &mut Stream) -> Time {
        match self {
            Self::Fixed(time) => time,
            Self::Weibull { scale_secs, shape } => {
                let exponential = -(1.0 - random.random::<f64>()).ln();
                Time::from_secs_f64(scale_secs * exponential.powf(shape.recip())).max(Time::SECOND)
            }
        }
    }
}

/// Random streams go by a node's place in its pool and the pool's place among its kind, never by
/// names or sizes, so that every design meets the same luck.
pub(super) fn all(design: &Design, cluster: &Cluster, seed: u64) -> Vec<Process> {
    let mut processes = Vec::new();
    let random = |purpose: &str, rank: usize, place: usize, up: Length, down: Length| {
        let random = Box::new(random::stream(
            seed,
            purpose,
            (rank as u64) << 32 | place as u64,
        ));
        Source::Random { up, down, random }
    };
    let spot_pools = design
        .pools
        .iter()
        .enumerate()
        .filter_map(|(id, pool)| Some((id, pool.spot.as_ref()?)));
    for (rank, (pool, spot)) in spot_pools.enumerate() {
        let nodes = cluster.nodes_of(pool);
        let mut add =
            |nodes, source| processes.push(Process::new(Cause::Spot, nodes, spot.notice, source));
        match &spot.source {
            SpotSource::History(record) => {
                add(nodes, Source::History(History::new(record)));
            }
            SpotSource::Model(model) => {
                let together = model.together.get();
                let down = Length::for_spell(model.outage, 1.0);
                if together > 0.0 {
                    let up = Length::for_spell(model.lifetime, together.recip());
                    add(nodes.clone(), random("spot pool", rank, 0, up, down));
                }
                if together < 1.0 {
                    let up = Length::for_spell(model.lifetime, (1.0 - together).recip());
                    for (place, node) in nodes.enumerate() {
                        add(node..node + 1, random("spot node", rank, place, up, down));
                    }
                }
            }
        }
    }
    let failing = design
        .pools
        .iter()
        .enumerate()
        .filter_map(|(id, pool)| Some((id, pool.failures?)));
    for (rank, (pool, failures)) in failing.enumerate() {
        for (place, node) in cluster.nodes_of(pool).enumerate() {
            let up = Length::exponential(failures.every);
            let down = Length::Fixed(failures.repair);
            let source = random("failures", rank, place, up, down);
            processes.push(Process::new(
                Cause::Failure,
                node..node + 1,
                Time::ZERO,
                source,
            ));
        }
    }
    for (id, pool) in design.pools.iter().enumerate() {
        if let Some(record) = &pool.capacity {
            let source = Source::History(History::new(record));
            processes.push(Process::new(
                Cause::Drain,
                cluster.nodes_of(id),
                Time::ZERO,
                source,
            ));
        }
    }
    processes
}

impl Process {
    fn new(cause: Cause, nodes: Range<NodeId>, notice: Time, source: Source) -> Self {
        let mut process = Self {
            cause,
            next_time: Time::ZERO,
            next_step: Step::Warn,
            nodes,
            notice,
            loss_time: Time::ZERO,
            source,
        };
        process.plan_next_change();
        process
    }

    fn plan_next_change(&mut self) {
        let now = self.next_time;
        let (time, is_loss) = match &mut self.source {
            Source::Random { up, random, .. } => (now + up.draw(random), true),
            Source::History(history) => match history.upcoming(self.nodes.len()) {
                Some((time, missing)) => (time, missing > history.taken.len()),
                None => (Time::NEVER, false),
            },
        };
        self.loss_time = time;
        if is_loss && time != Time::NEVER {
            self.plan(Step::Warn, now.max(time - self.notice));
        } else {
            self.plan(Step::GiveBack, time);
        }
    }

    fn plan(&mut self, step: Step, time: Time) {
        self.next_step = step;
        self.next_time = time;
    }

    /// Takes the step that is due, and says which nodes it touches.
    pub fn step(&mut self, is_held: impl Fn(NodeId) -> bool) -> (Step, Vec<NodeId>) {
        let step = self.next_step;
        let nodes = match &mut self.source {
            Source::Random { .. } => self.nodes.clone().collect(),
            Source::History(history) => history.step(step, self.nodes.clone(), is_held),
        };
        match (step, &mut self.source) {
            (Step::Warn, _) => self.plan(Step::Take, self.loss_time),
            (Step::Take, Source::Random { down, random, .. }) => {
                let back_at = self.next_time + down.draw(random);
                self.plan(Step::GiveBack, back_at);
            }
            _ => self.plan_next_change(),
        }
        (step, nodes)
    }
}

impl History {
    fn step(
        &mut self,
        step: Step,
        nodes: Range<NodeId>,
        is_held: impl Fn(NodeId) -> bool,
    ) -> Vec<NodeId> {
        let missing = self.upcoming(nodes.len()).map_or(0, |(_, missing)| missing);
        self.next_change += usize::from(step != Step::Warn);
        match step {
            // The history says how many can be had, so nodes that nobody rents go first.
            Step::Warn => {
                self.warned = nodes
                    .rev()
                    .filter(|node| self.taken.binary_search(node).is_err())
                    .collect();
                self.warned.sort_by_key(|node| is_held(*node));
                self.warned.truncate(missing - self.taken.len());
                self.warned.clone()
            }
            Step::Take => {
                self.taken.extend(&self.warned);
                self.taken.sort_unstable();
                std::mem::take(&mut self.warned)
            }
            Step::GiveBack => self.taken.drain(..self.taken.len() - missing).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_spells_have_the_stated_median_and_mean() {
        let length = Length::for_spell(
            Spell {
                median: Time::MINUTE * 42,
                mean: Time::HOUR * 3,
            },
            1.0,
        );
        let mut random = random::stream(1, "test", 0);
        let mut hours: Vec<f64> = (0..200_000)
            .map(|_| length.draw(&mut random).hours())
            .collect();
        hours.sort_by(f64::total_cmp);
        assert!((hours[100_000] / 0.7 - 1.0).abs() < 0.02);
        assert!((hours.iter().sum::<f64>() / 200_000.0 / 3.0 - 1.0).abs() < 0.02);
    }
}
