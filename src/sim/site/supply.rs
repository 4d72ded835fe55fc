//! Which nodes can be used and which are paid for: spot, failures and elasticity.

use super::Site;
use super::process::{self, Cause, Process, Step};
use crate::cluster::{Cluster, NodeId};
use crate::sim::calendar::Event;
use crate::study::Design;
use crate::units::Time;

pub(in crate::sim) struct Nodes {
    states: Vec<NodeState>,
    /// How many nodes of each pool are owned or rented.
    pub held: Vec<u32>,
    processes: Vec<Process>,
    /// Elastic nodes that lost their last tenant in this instant.
    newly_idle: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug, Default)]
struct NodeState {
    /// These count processes, since several may hold a node at once.
    warnings: u32,
    reclaims: u32,
    faults: u32,
    held_since: Option<Time>,
    ready_at: Time,
    idle_since: Time,
}

impl NodeState {
    fn is_wanted_back(&self) -> bool {
        self.warnings + self.reclaims > 0
    }
}

/// A node that has just gone, with whatever is on it.
#[derive(Clone, Copy, Debug)]
pub(in crate::sim) struct Loss {
    pub node: NodeId,
    pub notice: Time,
}

impl Nodes {
    pub fn new(cluster: &Cluster, design: &Design) -> Self {
        Self {
            states: vec![NodeState::default(); cluster.node_count()],
            held: vec![0; design.pools.len()],
            processes: Vec::new(),
            newly_idle: Vec::new(),
        }
    }

    pub fn is_held(&self, node: NodeId) -> bool {
        self.states[node].held_since.is_some()
    }

    pub fn is_warned(&self, node: NodeId) -> bool {
        self.states[node].warnings > 0
    }

    pub fn ready_at(&self, node: NodeId) -> Option<Time> {
        self.states[node]
            .held_since
            .map(|_| self.states[node].ready_at)
    }
}

impl Site<'_> {
    pub(super) fn start_supply(&mut self, seed: u64) {
        for node in 0..self.cluster.node_count() {
            if self.cluster.pool_of(node).elastic.is_none() {
                self.hold(node, Time::ZERO);
            }
            self.update_open(node);
        }
        self.nodes.processes = process::all(self.design, &self.cluster, seed);
        for (process, state) in self.nodes.processes.iter().enumerate() {
            self.calendar
                .add(state.next_time, Event::Supply { process });
        }
    }

    /// Runs one step of a process. The caller must clear the nodes that are lost.
    pub(in crate::sim) fn step_supply(&mut self, process: usize) -> Vec<Loss> {
        let Nodes {
            processes, states, ..
        } = &mut self.nodes;
        let (step, nodes) = processes[process].step(|node| states[node].held_since.is_some());
        let cause = processes[process].cause;
        self.calendar
            .add(processes[process].next_time, Event::Supply { process });
        nodes
            .into_iter()
            .filter_map(|node| self.apply(step, cause, node))
            .collect()
    }

    fn apply(&mut self, step: Step, cause: Cause, node: NodeId) -> Option<Loss> {
        let now = self.now;
        let pool = self.cluster.pool_of(node);
        let state = &mut self.nodes.states[node];
        // A node is warned only after the loss before, which may be late; its jobs still get the
        // whole notice.
        let notice = pool
            .spot
            .as_ref()
            .filter(|_| cause == Cause::Spot)
            .map_or(Time::ZERO, |spot| spot.notice);
        match (step, cause) {
            (Step::Warn, Cause::Failure | Cause::Drain) => {}
            (Step::Take, Cause::Failure | Cause::Drain) => state.faults += 1,
            (Step::GiveBack, Cause::Failure | Cause::Drain) => state.faults -= 1,
            (Step::Warn, Cause::Spot) => state.warnings += 1,
            (Step::Take, Cause::Spot) => {
                state.warnings -= 1;
                state.reclaims += 1;
            }
            (Step::GiveBack, Cause::Spot) => state.reclaims -= 1,
        }
        let is_back = step == Step::GiveBack && cause == Cause::Spot && state.reclaims == 0;
        if step == Step::Take && (cause == Cause::Spot || pool.elastic.is_some()) {
            self.stop_paying_for(node);
        } else if is_back && pool.elastic.is_none() {
            self.hold(node, now + pool.startup);
            self.calendar
                .add(now + pool.startup, Event::NodeReady(node));
        }
        self.update_open(node);
        if let Some(stand_in) = self.design.stand_in_of(self.cluster.pool_id(node)) {
            self.update_open(self.twin(node, stand_in));
        }
        (step == Step::Take && cause != Cause::Drain).then_some(Loss { node, notice })
    }

    /// The node with the same place in another pool of the same size.
    fn twin(&self, node: NodeId, pool: usize) -> NodeId {
        let own_pool = self.cluster.pool_id(node);
        let place = node - self.cluster.nodes_of(own_pool).start;
        self.cluster.nodes_of(pool).start + place
    }

    pub(in crate::sim) fn update_open(&mut self, node: NodeId) {
        let pool = self.cluster.pool_of(node);
        let state = self.nodes.states[node];
        let open = !state.is_wanted_back()
            && state.faults == 0
            && (pool.elastic.is_some() || state.ready_at <= self.now)
            && pool
                .stands_in_for
                .is_none_or(|spot| self.nodes.states[self.twin(node, spot)].is_wanted_back());
        if open != self.cluster.is_open(node) {
            self.cluster.set_open(node, open);
        }
        self.epoch += 1;
    }

    fn hold(&mut self, node: NodeId, ready_at: Time) {
        let state = &mut self.nodes.states[node];
        state.held_since = Some(self.now);
        state.ready_at = ready_at;
        self.nodes.held[self.cluster.pool_id(node)] += 1;
    }

    fn stop_paying_for(&mut self, node: NodeId) {
        if let Some(since) = self.nodes.states[node].held_since.take() {
            self.nodes.held[self.cluster.pool_id(node)] -= 1;
            self.meter.bill(self.cluster.pool_id(node), since, self.now);
        }
    }

    /// Gives the time at which the node is ready.
    pub(super) fn rent(&mut self, node: NodeId) -> Time {
        if !self.nodes.is_held(node) {
            self.hold(node, self.now + self.cluster.pool_of(node).startup);
        }
        self.nodes.states[node].ready_at
    }

    /// For the nodes of the replicas that are there from the start.
    pub(in crate::sim) fn skip_startup(&mut self, node: NodeId) {
        self.nodes.states[node].ready_at = Time::ZERO;
    }

    pub(super) fn note_if_idle(&mut self, node: NodeId) {
        if self.cluster.pool_of(node).elastic.is_some() && self.cluster.is_idle(node) {
            self.nodes.states[node].idle_since = self.now;
            self.nodes.newly_idle.push(node);
        }
    }

    /// Comes after scheduling, so that a node passes from one job to the next without starting
    /// again.
    pub(in crate::sim) fn shut_down_idle_nodes(&mut self) {
        while let Some(node) = self.nodes.newly_idle.pop() {
            let Some(elastic) = self.cluster.pool_of(node).elastic else {
                continue;
            };
            // Only work is paid for past the horizon: in real life the next arrivals would fill the
            // idle time.
            let due = (self.nodes.states[node].idle_since + elastic.idle_shutdown)
                .min(self.workloads.horizon);
            if !self.cluster.is_idle(node) {
                continue;
            }
            if due <= self.now {
                self.stop_paying_for(node);
            } else {
                self.calendar.add(due, Event::IdleTimeOver(node));
            }
        }
    }

    pub(in crate::sim) fn idle_time_over(&mut self, node: NodeId) {
        self.nodes.newly_idle.push(node);
    }

    pub(in crate::sim) fn close_accounts(&mut self) {
        for node in 0..self.cluster.node_count() {
            self.stop_paying_for(node);
        }
    }
}
