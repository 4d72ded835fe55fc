//! The integer programme that places services together: each takes one of its ways, or is spread
//! over several pools, and the pools' room is shared.

use indexmap::IndexMap;
use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOptions, Variable};

use super::ways::Way;
use crate::cluster::Portion;
use crate::evaluate::bisect::bisect;
use crate::perf::DevicePart;
use crate::sim;
use crate::study::{Deployment, Design, Pool, PoolId};
use crate::units::{Bytes, Cpus};

/// A limit on time would let the machine change the answer.
const MOST_NODES: u64 = 2000;
/// Prices only stand in for the room that is left to jobs, so nearly the least will do.
const GAP: f64 = 0.001;
/// A GPU of a pool that is avoided counts as this many times the price of any way.
const AVOIDED: f64 = 100.0;
/// A spread must save this share of a service's price, if the room saved has a use.
const WORTH_SPREADING: f64 = 0.1;
/// If not, it is charged this many times any way, and so made only to fit.
const LAST_RESORT: f64 = 10.0;
/// Less than any replica takes of a GPU, and more than the solver's tolerance.
const SLIVER: f64 = 1e-3;

/// Where services should be, as far as there is room.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::evaluate) enum Preference {
    Cheapest,
    Off(PoolId),
    Onto(PoolId),
}

impl Preference {
    fn avoids(self, pool: PoolId) -> bool {
        match self {
            Self::Cheapest => false,
            Self::Off(avoided) => pool == avoided,
            Self::Onto(preferred) => pool != preferred,
        }
    }
}

pub(super) struct ToPlace {
    /// The cheapest first.
    pub ways: Vec<Way>,
    pub spread: Spread,
    pub has_open_replicas: bool,
}

/// When replicas in several pools count as enough for a service.
#[derive(Clone, Copy)]
pub(super) enum Spread {
    Never,
    /// Each does 1 / n of the work, where its pool alone needs n.
    InProportion,
    /// Since n was rounded up, each may do nearly 1 / (n - 1). Those shares must add up to `least`,
    /// which rises by more than `step` whenever a simulation says that they were too few.
    Hopeful {
        least: f64,
        step: f64,
    },
}

impl Spread {
    pub const HOPEFUL: Self = Self::Hopeful {
        least: 1.0 + SLIVER,
        step: 2.0 * SLIVER,
    };

    fn share_of_a_replica(self, way: &Way) -> f64 {
        let is_hopeful = matches!(self, Self::Hopeful { .. });
        f64::from(way.deployment.replicas - u32::from(is_hopeful)).recip()
    }
}

impl ToPlace {
    /// The cheapest way in each pool, unless one replica is all that it takes.
    fn parts(&self) -> Vec<&Way> {
        let mut by_pool = IndexMap::new();
        for way in self.ways.iter().filter(|way| way.deployment.replicas > 1) {
            by_pool.entry(way.deployment.pool).or_insert(way);
        }
        by_pool.into_values().collect()
    }
}

/// The replicas of a service in one of its several pools.
pub(super) fn part_of_spread(design: &Design, whole: &Deployment, replicas: u32) -> Deployment {
    Deployment {
        name: format!("{} ({})", whole.name, design.pools[whole.pool].name),
        ..whole.with_replicas(replicas)
    }
}

/// What replicas share in a pool.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Gpus,
    Cpus,
    Memory,
    /// Replicas of one size. A layout, or a node of an odd size, has room for only so many.
    Places(DevicePart),
}

impl Resource {
    fn used_by(replica: &Deployment, pool: &Pool) -> [(Self, f64); 4] {
        let gpus = Portion::for_replica(replica, pool).share(pool);
        [
            (Self::Gpus, gpus.count()),
            (Self::Cpus, replica.cpus.count()),
            (Self::Memory, replica.memory.gib()),
            (Self::Places(replica.device.part), 1.0),
        ]
    }
}

/// A variable, of which each unit stands for so many replicas of a way.
struct Column<'a> {
    variable: Variable,
    way: &'a Way,
    replicas: u32,
}

pub(super) struct Programme<'a> {
    settled: &'a Design,
    services: Vec<ToPlace>,
    /// Beside the settled replicas. A resource that is not here has no limit.
    room: IndexMap<(PoolId, Resource), f64>,
    preference: Preference,
    /// Room that services leave goes to jobs, or is not rented.
    room_has_a_use: bool,
    /// The price of the dearest way, which is the unit of the objective.
    dearest: f64,
}

impl<'a> Programme<'a> {
    pub fn new(
        settled: &'a Design,
        services: Vec<ToPlace>,
        preference: Preference,
        room_has_a_use: bool,
    ) -> Self {
        let ways = || services.iter().flat_map(|service| &service.ways);
        let mut room = room_beside_settled(settled);
        let mut wanted: IndexMap<(PoolId, DevicePart), Deployment> = IndexMap::new();
        for Way { deployment, .. } in ways() {
            wanted
                .entry((deployment.pool, deployment.device.part))
                .and_modify(|all| all.replicas = all.replicas.saturating_add(deployment.replicas))
                .or_insert_with(|| deployment.clone());
        }
        for ((pool, part), all) in wanted {
            room.insert((pool, Resource::Places(part)), places(settled, all).into());
        }
        let dearest = ways()
            .map(|way| way.price.amount())
            .fold(f64::MIN_POSITIVE, f64::max);
        Self {
            settled,
            services,
            room,
            preference,
            room_has_a_use,
            dearest,
        }
    }

    /// For each service, its deployments. None if no way to fit them was found.
    pub fn solve(&self) -> Option<Vec<Vec<Deployment>>> {
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let add = |service| self.add_service(&mut problem, service);
        let columns: Vec<Vec<Column>> = self.services.iter().map(add).collect();
        self.share_room(&mut problem, columns.iter().flatten());
        let mut options = SolveOptions::default();
        options.node_limit = Some(MOST_NODES);
        options.mip_gap = GAP;
        let solution = problem.solve_with(options).ok()?.into_solution().ok()?;
        let chosen = |column: &Column| {
            let whole = &column.way.deployment;
            match solution.var_value(column.variable).round() as u32 {
                0 => None,
                _ if column.replicas == whole.replicas => Some(whole.clone()),
                replicas => Some(part_of_spread(self.settled, whole, replicas)),
            }
        };
        let deployments = |own: &Vec<Column>| own.iter().filter_map(chosen).collect();
        Some(columns.iter().map(deployments).collect())
    }

    fn add_service<'s>(&self, problem: &mut Problem, service: &'s ToPlace) -> Vec<Column<'s>> {
        let whole = |way| Column {
            variable: problem.add_binary_var(self.price(way)),
            way,
            replicas: way.deployment.replicas,
        };
        let mut columns: Vec<Column> = service.ways.iter().map(whole).collect();
        let mut one_of: Vec<_> = columns
            .iter()
            .map(|column| (column.variable, 1.0))
            .collect();
        let parts = service.parts();
        let least = match service.spread {
            Spread::Never => None,
            Spread::InProportion => Some(1.0),
            Spread::Hopeful { least, .. } => Some(least),
        };
        if let Some(least) = least.filter(|_| parts.len() > 1) {
            let is_spread = problem.add_binary_var(match self.room_has_a_use {
                true => WORTH_SPREADING * service.ways[0].price.amount() / self.dearest,
                false => LAST_RESORT,
            });
            one_of.push((is_spread, 1.0));
            let mut enough = vec![(is_spread, -least)];
            for way in parts {
                let alone = f64::from(way.deployment.replicas);
                let variable = problem.add_integer_var(self.price(way) / alone, (0.0, alone - 1.0));
                problem.add_constraint(
                    [(variable, 1.0), (is_spread, 1.0 - alone)],
                    ComparisonOp::Le,
                    0.0,
                );
                enough.push((variable, service.spread.share_of_a_replica(way)));
                columns.push(Column {
                    variable,
                    way,
                    replicas: 1,
                });
            }
            problem.add_constraint(enough, ComparisonOp::Ge, 0.0);
        }
        problem.add_constraint(one_of, ComparisonOp::Eq, 1.0);
        columns
    }

    fn price(&self, way: &Way) -> f64 {
        let deployment = &way.deployment;
        let mut price = way.price.amount() / self.dearest;
        if self.preference.avoids(deployment.pool) {
            price += AVOIDED * self.gpus(deployment);
        }
        price
    }

    fn gpus(&self, deployment: &Deployment) -> f64 {
        let pool = &self.settled.pools[deployment.pool];
        Portion::for_replica(deployment, pool).share(pool).count() * f64::from(deployment.replicas)
    }

    fn share_room<'c>(&self, problem: &mut Problem, columns: impl Iterator<Item = &'c Column<'c>>) {
        let mut rows: IndexMap<_, Vec<(Variable, f64)>> = IndexMap::new();
        for column in columns {
            let replica = &column.way.deployment;
            let uses = Resource::used_by(replica, &self.settled.pools[replica.pool]);
            for (resource, each) in uses.into_iter().filter(|(_, each)| *each > 0.0) {
                let term = (column.variable, each * f64::from(column.replicas));
                rows.entry((replica.pool, resource)).or_default().push(term);
            }
        }
        for (resource, terms) in rows {
            if let Some(room) = self.room.get(&resource) {
                problem.add_constraint(terms, ComparisonOp::Le, room + SLIVER / 2.0);
            }
        }
    }

    /// These replicas add up to no more than the pool, but do not pack into its nodes. From now on
    /// it gets less.
    pub fn rule_out_packing(&mut self, pool: PoolId, chosen: &[Vec<Deployment>]) {
        let here = chosen
            .iter()
            .flatten()
            .filter(|deployment| deployment.pool == pool);
        let (resource, used) = match self.settled.pools[pool].node.gpus {
            0 => {
                let cpus = |own: &Deployment| own.cpus.count() * f64::from(own.replicas);
                (Resource::Cpus, here.map(cpus).sum::<f64>())
            }
            _ => (Resource::Gpus, here.map(|own| self.gpus(own)).sum()),
        };
        self.room.insert((pool, resource), used - 2.0 * SLIVER);
    }

    /// These replicas miss the service's SLA. From now on a spread must have more.
    pub fn rule_out_spread(&mut self, service: usize, chosen: &[Deployment]) {
        let service = &mut self.services[service];
        let Spread::Hopeful { step, .. } = service.spread else {
            return;
        };
        let share = |way: &&Way| {
            let own = chosen.iter().find(|own| own.pool == way.deployment.pool)?;
            Some(f64::from(own.replicas) * service.spread.share_of_a_replica(way))
        };
        let too_little: f64 = service.parts().iter().filter_map(share).sum();
        service.spread = Spread::Hopeful {
            least: too_little + step,
            step: step * 2.0,
        };
    }

    pub fn stop_spreading(&mut self) {
        for service in &mut self.services {
            service.spread = Spread::Never;
        }
    }
}

fn room_beside_settled(settled: &Design) -> IndexMap<(PoolId, Resource), f64> {
    let mut room = IndexMap::new();
    for (id, pool) in settled.pools.iter().enumerate() {
        let on_a_node = [
            (Resource::Gpus, Some(pool.node.gpus.into())),
            (Resource::Cpus, pool.node.cpus.map(Cpus::count)),
            (Resource::Memory, pool.node.memory.map(Bytes::gib)),
        ];
        for (resource, each) in on_a_node {
            room.extend(each.map(|each: f64| ((id, resource), each * f64::from(pool.count))));
        }
    }
    for deployment in &settled.deployments {
        for (resource, each) in Resource::used_by(deployment, &settled.pools[deployment.pool]) {
            if let Some(left) = room.get_mut(&(deployment.pool, resource)) {
                *left -= each * f64::from(deployment.fewest_replicas());
            }
        }
    }
    room
}

/// How many of these replicas fit beside the settled ones, if they ask for nothing but the GPU.
fn places(settled: &Design, wanted: Deployment) -> u32 {
    let mut trial = settled.clone();
    let most = u64::from(wanted.replicas);
    trial.deployments.push(Deployment {
        cpus: Cpus::default(),
        memory: Bytes::ZERO,
        autoscale: None,
        ..wanted
    });
    let last = trial.deployments.len() - 1;
    let too_many = bisect(0, most + 1, |replicas| {
        trial.deployments[last].replicas = replicas as u32;
        Ok(sim::obstacle(&trial).is_some())
    });
    too_many.map_or(0, |too_many| too_many as u32 - 1)
}
