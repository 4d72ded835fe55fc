//! Turning what a job asked for into what it would take in each pool, and the order in which pools
//! are tried.

use crate::catalog::{Mig, ProfileId};
use crate::cluster::{Host, Need, Portion, Shape};
use crate::study::{Design, JobStream, MigPlan, Pool, PoolId, Sharing, SliceName};
use crate::trace::Job;
use crate::units::{Bytes, Gpus, Time};

#[derive(Clone, Debug)]
pub(super) struct Route {
    pub need: Need,
    pub tier: Tier,
    /// How long a job must have waited before it may go this way.
    pub after: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Tier {
    /// Fixed pools that the job's team owns.
    Owned,
    Fixed,
    Elastic,
}

/// A sharded job leaves this share of each GPU for buffers that are not divided.
const SHARD_FILL: f64 = 0.9;
/// A slice holds a little less than its name says: 9.5 GiB of a "10gb".
const USABLE_GIB_PER_NAMED_GB: f64 = 0.88;

pub(super) fn routes(stream: &JobStream, job: &Job, design: &Design) -> Vec<Route> {
    let host = Host {
        cpus: job.cpus,
        memory: job.memory,
    };
    let eligible = (0..design.pools.len()).filter(|pool| may_use(stream, job, design, *pool));
    let requests = eligible
        .filter_map(|pool| Some((pool, GpuRequest::new(stream, job, &design.pools[pool])?)));
    let requests: Vec<(PoolId, GpuRequest)> = requests.collect();
    let is_split = job.nodes.is_some_and(|nodes| nodes > 1)
        && (job.gpus > Gpus::ONE || job.gpus == Gpus::ZERO);
    let fits_a_node = |wanted: &dyn Fn(PoolId, &Pool) -> bool| {
        let mut requests = requests
            .iter()
            .map(|(id, request)| (*id, &design.pools[*id], request))
            .filter(|(id, pool, _)| wanted(*id, pool));
        !is_split && requests.any(|(_, pool, request)| !request.on_one_node(pool, host).is_empty())
    };

    let mut routes: Vec<Route> = Vec::new();
    let mut add = |tier: Tier, wanted: &dyn Fn(PoolId, &Pool) -> bool| {
        let requests: Vec<_> = requests
            .iter()
            .filter(|(pool, _)| wanted(*pool, &design.pools[*pool]))
            .copied()
            .collect();
        // A large node that could be rented is no reason not to split a job over fixed ones.
        let on_one_node = if tier == Tier::Elastic {
            fits_a_node(wanted)
        } else {
            fits_a_node(&|_, pool| pool.elastic.is_none())
        };
        let shapes = if on_one_node {
            single(&requests, design, host)
        } else {
            gangs(&requests, design, job.nodes, host)
        };
        for need in shapes.into_iter().map(|shape| Need { shape, host }) {
            let elastic = need
                .ways()
                .filter_map(|(pool, _)| design.pools[pool].elastic);
            let after = elastic
                .map(|elastic| elastic.burst_after)
                .max()
                .unwrap_or_default();
            if !routes.iter().any(|route| route.need.ways().eq(need.ways())) {
                routes.push(Route { need, tier, after });
            }
        }
    };
    let team = stream.team_of(job);
    add(Tier::Owned, &|_, pool| {
        pool.elastic.is_none() && pool.is_owned_by(team)
    });
    add(Tier::Fixed, &|_, pool| {
        pool.elastic.is_none() && pool.owner.is_none()
    });
    add(Tier::Fixed, &|_, pool| pool.elastic.is_none());
    for only in (0..design.pools.len()).filter(|pool| design.pools[*pool].elastic.is_some()) {
        add(Tier::Elastic, &|id, _| id == only);
    }
    if !fits_a_node(&|_, pool| !pool.supply.is_on_site()) {
        add(Tier::Elastic, &|_, pool| !pool.supply.is_on_site());
    }
    routes
}

fn may_use(stream: &JobStream, job: &Job, design: &Design, id: PoolId) -> bool {
    let pool = &design.pools[id];
    let name = &design.pools[pool.stands_in_for.unwrap_or(id)].name;
    let gpu_suits = pool.node.gpu.as_ref().is_some_and(|gpu| {
        let required = job
            .gpu_type
            .and_then(|label| stream.required_gpus.get(&label));
        (gpu.fp64 || !stream.needs_fp64)
            && required.is_none_or(|names| names.contains(&gpu.name))
            && stream.allows_gpu(gpu)
    });
    pool.count > 0
        && stream.allows_pool(name)
        && stream
            .text(job.partition)
            .is_none_or(|partition| pool.serves(partition))
        && (gpu_suits || (job.gpus == Gpus::ZERO && job.slice.is_none()))
}

fn single(requests: &[(PoolId, GpuRequest)], design: &Design, host: Host) -> Vec<Shape> {
    let mut ways = Vec::new();
    for &(pool, request) in requests {
        for portion in request.on_one_node(&design.pools[pool], host) {
            ways.push((pool, portion));
        }
    }
    if ways.is_empty() {
        Vec::new()
    } else {
        vec![Shape::OneNode(ways)]
    }
}

/// A job spans only nodes of one GPU type, and never both the site and a cloud.
fn gangs(
    requests: &[(PoolId, GpuRequest)],
    design: &Design,
    nodes: Option<u32>,
    host: Host,
) -> Vec<Shape> {
    let kind = |pool: PoolId| {
        (
            design.pools[pool].node.gpu.as_ref().map(|gpu| &gpu.name),
            design.pools[pool].supply.is_on_site(),
        )
    };
    let mut groups: Vec<(u32, Vec<PoolId>)> = Vec::new();
    for (pool, request) in requests
        .iter()
        .filter(|(pool, request)| request.whole == 0 || offers_whole_gpus(&design.pools[*pool]))
    {
        match groups
            .iter_mut()
            .find(|(_, pools)| kind(pools[0]) == kind(*pool))
        {
            Some((_, pools)) => pools.push(*pool),
            None => groups.push((request.whole, vec![*pool])),
        }
    }
    groups.sort_by_key(|(_, pools)| kind(pools[0]).0.is_some());
    let shapes = groups.into_iter().map(|(gpus, pools)| {
        // The trace's node count is kept where these nodes are large enough for it.
        let nodes = nodes
            .map(|nodes| if gpus > 0 { nodes.min(gpus) } else { nodes })
            .filter(|nodes| {
                let mut specs = pools.iter().map(|pool| &design.pools[*pool]);
                specs.any(|pool| {
                    gpus.div_ceil(*nodes) <= pool.node.gpus
                        && Host::for_node(pool).holds(host.part(1, (*nodes).into()))
                })
            });
        Shape::Gang { pools, gpus, nodes }
    });
    shapes.collect()
}

fn offers_whole_gpus(pool: &Pool) -> bool {
    pool.mig().is_none_or(|(_, plan)| plan.offers_whole_gpus())
}

/// What a job requests of GPUs, in the terms of one pool's GPU type.
#[derive(Clone, Copy)]
struct GpuRequest {
    /// If it is given whole GPUs.
    whole: u32,
    /// Less than one GPU's compute, where the job says that it can do with that.
    compute: Option<Gpus>,
    memory: Option<Bytes>,
    named_slice: Option<ProfileId>,
}

impl GpuRequest {
    fn new(stream: &JobStream, job: &Job, pool: &Pool) -> Option<Self> {
        let slice = stream.text(job.slice);
        let named_slice = slice
            .zip(pool.mig())
            .and_then(|(name, (mig, _))| mig.profile(name).ok());
        let (slice_compute, slice_memory) = slice.and_then(size_of_slice).unzip();
        let compute = slice_compute
            .or(Some(job.gpus))
            .filter(|share| *share > Gpus::ZERO && *share < Gpus::ONE);
        let whole = job.gpus.rounded_up().max(slice.is_some().into());
        let memory = job.gpu_memory.or(slice_memory).filter(|_| whole > 0);
        let whole = match memory.filter(|memory| *memory > pool.gpu_memory()) {
            None => whole,
            Some(_) if !stream.shard => return None,
            Some(memory) => (f64::from(whole) * memory.gib()
                / (SHARD_FILL * pool.gpu_memory().gib()))
            .ceil() as u32,
        };
        Some(Self {
            whole,
            compute,
            memory,
            named_slice,
        })
    }

    /// Every portion of one node that would do.
    fn on_one_node(self, pool: &Pool, host: Host) -> Vec<Portion> {
        if self.whole > pool.node.gpus || !Host::for_node(pool).holds(host) {
            return Vec::new();
        }
        let part = |share: Gpus| {
            let memory = self.memory.unwrap_or_else(|| {
                pool.gpu_memory()
                    .scaled(self.compute.unwrap_or(share).count())
            });
            vec![Portion::Shared {
                share,
                memory,
                load: Gpus::ZERO,
            }]
        };
        let whole = Portion::Whole(self.whole);
        match (&pool.sharing, pool.mig()) {
            _ if self.whole == 0 => vec![whole],
            (_, Some((mig, plan))) if self.whole == 1 => self.slices(mig, plan),
            _ if self.whole > 1 => offers_whole_gpus(pool)
                .then_some(whole)
                .into_iter()
                .collect(),
            (Sharing::Fraction, _) => self.compute.map_or(vec![whole], part),
            (Sharing::TimeSlice { .. }, _) => part(pool.sharing.slot()),
            (Sharing::Mps { slots }, _) => {
                let by_memory = self
                    .memory
                    .map(|memory| memory.gib() / pool.gpu_memory().gib());
                let share = [self.compute.map(Gpus::count), by_memory]
                    .into_iter()
                    .flatten()
                    .reduce(f64::max)
                    .unwrap_or(1.0);
                let taken = ((share * f64::from(*slots) - 1e-6).ceil() as u32).max(1);
                if taken < *slots {
                    part(pool.sharing.slot() * taken)
                } else {
                    vec![whole]
                }
            }
            _ => vec![whole],
        }
    }

    fn slices(self, mig: &Mig, plan: &MigPlan) -> Vec<Portion> {
        if let Some(profile) = self.named_slice.filter(|profile| plan.offers(*profile)) {
            return vec![Portion::Slice(profile)];
        }
        let least_share = self.compute.unwrap_or(if self.memory.is_some() {
            Gpus::ZERO
        } else {
            Gpus::ONE
        });
        let holds_it = |id: &ProfileId| {
            mig.share(*id) >= least_share
                && self
                    .memory
                    .is_none_or(|memory| mig.get(*id).memory >= memory)
        };
        let mut profiles: Vec<ProfileId> = (0..mig.profiles.len() as ProfileId)
            .filter(holds_it)
            .collect();
        profiles.sort_by_key(|id| (mig.share(*id), mig.get(*id).memory));
        if plan.cuts_on_demand() {
            let smallest = profiles.first().filter(|id| mig.share(**id) < Gpus::ONE);
            return vec![smallest.map_or(Portion::Whole(1), |id| Portion::Slice(*id))];
        }
        let offered = profiles
            .into_iter()
            .filter(|id| plan.offers(*id))
            .map(Portion::Slice);
        offered
            .chain(plan.offers_whole_gpus().then_some(Portion::Whole(1)))
            .collect()
    }
}

/// What a name such as `3g.40gb` promises, for hardware that has no slice of that name.
fn size_of_slice(name: &str) -> Option<(Gpus, Bytes)> {
    let name = SliceName::parse(name)?;
    let compute = Gpus::ratio(name.compute.min(7), 7);
    let memory = Bytes(1 << 30).scaled(f64::from(name.gb) * USABLE_GIB_PER_NAMED_GB);
    Some((compute, memory))
}
