//! `[designs.NAME.deploy.NAME]`: a service's replicas, or the options for them where the study leaves them open.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::autoscale::{AutoscaleEntry, MOST_REPLICAS};
use super::check::{Under, unused};
use super::{
    Assumption, Autoscale, Deployment, Design, EngineLimits, OpenDeployment, Pool, PoolId, Service, Sharing, Study,
};
use crate::catalog::ProfileId;
use crate::diagnostic::{Error, Result, optional, suggest, within};
use crate::perf::{Device, Engine, Part, Precision, ReplicaCost, Source, Speed, Unservable, replica_speed};
use crate::units::{Bytes, Cpus, Gpus, Time};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Deployment")]
pub(super) struct DeploymentEntry {
    /// The service that it serves. By default the deployment's name.
    service: Option<String>,
    /// Where the replicas run. Worked out if left out.
    pool: Option<String>,
    /// How many. Worked out if left out; with `autoscale`, the count at time zero.
    replicas: Option<u32>,
    /// For each replica: several for tensor parallelism, a fraction on a shared GPU, 0 for CPUs.
    gpus: Option<Gpus>,
    /// A MIG profile for each replica, such as "3g.40gb", in place of `gpus`.
    slice: Option<String>,
    /// For each replica on a time-sliced GPU. By default one slot's share.
    gpu_memory: Option<Bytes>,
    /// The node's CPUs that each replica takes.
    cpus: Option<Cpus>,
    /// The node's memory that each replica takes.
    memory: Bytes,
    /// The number format of the weights. By default 16 bits.
    precision: Option<Precision>,
    /// The number format of the KV cache. By default 16 bits.
    kv_precision: Option<Precision>,
    /// The serving software, which picks among timings.
    engine: Option<String>,
    /// The most requests that a replica serves at once. By default 256, or the batch limit.
    max_sequences: Option<u32>,
    /// The most tokens in a language model's step. By default 8,192.
    max_batch_tokens: Option<u32>,
    /// How long a batch model waits to fill a batch.
    batch_window: Option<Time>,
    /// Changes the number of replicas over time.
    autoscale: Option<AutoscaleEntry>,
    /// From placing a new replica until it serves. By default "60s".
    cold_start: Option<Time>,
}

pub(super) fn add_deployments(
    design: &mut Design,
    entries: &IndexMap<String, DeploymentEntry>,
    study: &Study,
) -> Result<()> {
    let services = &study.workloads.services;
    let mut is_deployed = vec![false; services.len()];
    for (name, entry) in entries {
        let wanted = entry.service.as_ref().unwrap_or(name);
        let service = services.iter().position(|service| service.name == *wanted).ok_or_else(|| {
            let help = suggest(wanted, services.iter().map(|service| &service.name));
            Error::new(format!("there is no service `{wanted}`"))
                .help(help)
                .under("service")
                .under(name)
                .under("deploy")
        })?;
        is_deployed[service] = true;
        let is_shared =
            entries.iter().filter(|(name, other)| other.service.as_ref().unwrap_or(name) == wanted).count() > 1;
        if is_shared && entry.replicas.is_none() && entry.autoscale.is_none() {
            let error = Error::new(format!("`{wanted}` has several deployments, so each needs its `replicas`"));
            return Err(error.help("give a number or a range")).under(&["deploy", name]);
        }
        Resolver { name, entry, service, study, is_implied: false }.add_to(design).under(&["deploy", name])?;
    }
    for service in (0..services.len()).filter(|service| !is_deployed[*service]) {
        Resolver {
            name: &services[service].name,
            entry: &DeploymentEntry::default(),
            service,
            study,
            is_implied: true,
        }
        .add_to(design)?;
    }
    Ok(())
}

impl DeploymentEntry {
    pub fn replicas_in(&self, pool: &str, pools: usize) -> u64 {
        let is_here = self.pool.as_deref().map_or(pools == 1, |own| own == pool);
        if is_here { self.replicas.unwrap_or(1).into() } else { 0 }
    }
}

struct Resolver<'a> {
    name: &'a str,
    entry: &'a DeploymentEntry,
    service: usize,
    study: &'a Study,
    /// The design has no table for this service.
    is_implied: bool,
}

impl Resolver<'_> {
    fn spec(&self) -> &Service {
        &self.study.workloads.services[self.service]
    }

    /// For a mistake that lies in the service's table, not in the design's.
    fn in_service(&self, error: Error) -> Error {
        self.study.file.locate(error.under(&self.spec().name).under("services"))
    }

    fn add_to(&self, design: &mut Design) -> Result<()> {
        let entry = self.entry;
        let autoscale = entry.autoscale.as_ref().map(|it| it.resolve(entry.replicas, &self.study.workloads.time_zero));
        let autoscale = autoscale.transpose().under(&["autoscale"])?;
        let replicas = match &autoscale {
            Some(Autoscale::Feedback(rule)) => {
                Some(within("replicas", entry.replicas.unwrap_or(rule.min), rule.min..=rule.max)?)
            }
            Some(Autoscale::Schedule(_)) => Some(entry.replicas.unwrap_or(0)),
            None => optional("replicas", entry.replicas, 0..=MOST_REPLICAS)?,
        };
        let (mut options, mut misfit) = (Vec::new(), None);
        for pool in self.pools(design)? {
            for part in self.parts(&design.pools[pool], replicas.is_some())? {
                match self.deployment(design, pool, part, replicas.unwrap_or(1), &autoscale)? {
                    Ok(deployment) => options.push(deployment),
                    Err(error) => misfit = Some(error),
                }
            }
        }
        // More GPUs for one batch is a guess that nobody asked for.
        let is_guess = |it: &Deployment| {
            matches!((&it.speed.cost, it.device.part), (ReplicaCost::Batch(_), Part::Whole(2..)))
                && it.speed.provenance.source == Source::CarriedOver
        };
        options.retain(|option| entry.gpus.is_some() || !is_guess(option));
        // Nor is the user's own timing on one GPU passed over for an estimate on several.
        let is_measured = |option: &Deployment| option.speed.provenance.source == Source::Measured;
        if !self.is_implied && options.iter().any(|option| option.device.part == Part::Whole(1) && is_measured(option))
        {
            options.retain(|option| is_measured(option) || !matches!(option.device.part, Part::Whole(2..)));
        }
        let restarts = |option: &Deployment| autoscale.is_some() || design.pools[option.pool].displaces_replicas();
        if entry.cold_start.is_none() && options.iter().any(restarts) {
            design.assumptions.push(Assumption::new(
                format!("deploy.{}.cold_start", self.name),
                COLD_START,
                "a guess; time your own",
            ));
        }
        match options.len() {
            // A sweep of replicas may reach zero, and then it does not matter that they would not fit.
            0 if replicas == Some(0) && autoscale.is_none() => {}
            0 => {
                let error =
                    misfit.unwrap_or_else(|| Error::new("the design has no node to serve it on").help("add nodes"));
                design.obstacle.get_or_insert(error.under(self.name).under("deploy"));
            }
            1 if replicas.is_some() => design.deployments.append(&mut options),
            _ => design.open.push(OpenDeployment { options, has_replicas: replicas.is_some() }),
        }
        Ok(())
    }

    fn pools(&self, design: &Design) -> Result<Vec<PoolId>> {
        let own = || design.pools.iter().enumerate().filter(|(_, pool)| pool.stands_in_for.is_none());
        let Some(name) = &self.entry.pool else {
            let suits = |pool: &Pool| self.entry.slice.is_none() || pool.mig().is_some();
            let all = own().filter(|(_, pool)| own().count() == 1 || (pool.count > 0 && suits(pool)));
            return Ok(all.map(|(id, _)| id).collect());
        };
        own().find(|(_, pool)| pool.name == *name).map(|(id, _)| vec![id]).ok_or_else(|| {
            let help = suggest(name, own().map(|(_, pool)| &pool.name));
            Error::new(format!("the design has no pool `{name}`")).help(help).under("pool")
        })
    }

    /// What a replica might take in a pool, smallest first. More than one only where the study leaves it open.
    fn parts(&self, pool: &Pool, has_replicas: bool) -> Result<Vec<Part>> {
        let entry = self.entry;
        let is_time_sliced = matches!(pool.sharing, Sharing::TimeSlice { .. });
        unused(
            &[("gpu_memory", entry.gpu_memory.is_some() && !is_time_sliced)],
            "in a pool with `sharing = \"time-slice\"`",
        )?;
        unused(
            &[("gpus", entry.gpus.is_some() && entry.slice.is_some())],
            "without `slice`; a replica cannot span slices",
        )?;
        if let Some(name) = &entry.slice {
            let no_mig =
                || Error::new(format!("pool `{}` has no slices", pool.name)).help("give it `sharing = \"mig\"`");
            let (mig, _) = pool.mig().ok_or_else(no_mig).under(&["slice"])?;
            return Ok(vec![Part::Slice(mig.profile(name).under(&["slice"])?)]);
        }
        let slot_memory = || entry.gpu_memory.unwrap_or(pool.gpu_memory().scaled(pool.sharing.slot().count()));
        let wholes =
            (0..7).map(|power| 1 << power).filter(|count| *count == 1 || (!has_replicas && *count <= pool.node.gpus));
        let wholes = wholes.map(Part::Whole);
        Ok(match (entry.gpus, &pool.sharing, pool.mig()) {
            (Some(Gpus::ZERO), ..) => vec![Part::Cpu],
            (None, ..) if pool.node.gpus == 0 => vec![Part::Cpu],
            (None, _, Some((mig, plan))) => {
                let mut profiles: Vec<ProfileId> =
                    (0..mig.profiles.len() as ProfileId).filter(|id| plan.offers(*id)).collect();
                profiles.sort_by_key(|id| (mig.share(*id), mig.get(*id).memory));
                profiles.into_iter().map(Part::Slice).chain(wholes.filter(|_| plan.offers_whole_gpus())).collect()
            }
            (None | Some(Gpus::ONE), Sharing::TimeSlice { .. }, _) => vec![Part::TimeSliced(slot_memory())],
            (None, Sharing::Mps { .. }, _) => vec![Part::Fraction(pool.sharing.slot())],
            (None, Sharing::Fraction, _) if !has_replicas => {
                [8, 4, 2].map(|parts| Part::Fraction(Gpus::ratio(1, parts))).into_iter().chain(wholes).collect()
            }
            (None, ..) => wholes.collect(),
            (Some(gpus), ..) if !gpus.is_fraction() => vec![Part::Whole(gpus.rounded_up())],
            (Some(gpus), Sharing::Fraction, _) if gpus < Gpus::ONE => vec![Part::Fraction(gpus)],
            (Some(gpus), Sharing::Mps { slots }, _) if gpus < Gpus::ONE => {
                vec![Part::Fraction(
                    pool.sharing.slot() * ((gpus.count() * f64::from(*slots) - 1e-6).ceil() as u32).max(1),
                )]
            }
            (Some(gpus), ..) => {
                let help = "give whole GPUs, or less than one in a pool with `sharing = \"fraction\"` or `\"mps\"`";
                return Err(Error::new(format!("pool `{}` cannot give a replica {gpus} GPUs", pool.name))
                    .help(help)
                    .under("gpus"));
            }
        })
    }

    /// The inner error says that this hardware cannot serve the model; the outer that the study is wrong.
    fn deployment(
        &self,
        design: &Design,
        pool: PoolId,
        part: Part,
        replicas: u32,
        autoscale: &Option<Autoscale>,
    ) -> Result<Result<Deployment>> {
        let (entry, node, library) = (self.entry, &design.pools[pool].node, &self.study.library);
        if let Some(why) = self.against_sampling(&design.pools[pool], part, autoscale) {
            let error = Error::new(format!("`{}` is sampled, so it cannot {why}", self.spec().name));
            return Ok(Err(error.help("remove its `sample`")));
        }
        let device = Device { node: node.clone(), part };
        if matches!(part, Part::Whole(count) if count > node.gpus)
            || device.memory() > node_gpu_memory(&design.pools[pool], part)
        {
            let cause =
                format!("a replica on {device} does not fit in a `{}` node, which has {} GPUs", node.name, node.gpus);
            return Ok(Err(
                Error::new(cause).help("a replica cannot span nodes; ask for less, or choose a larger node")
            ));
        }
        let cpus = entry.cpus.or(node.cpus.filter(|_| part == Part::Cpu));
        if part == Part::Cpu && node.cpus.is_none() {
            return Ok(Err(
                Error::new(format!("node `{}` does not say how many CPUs it has", node.name)).help("give it `cpus`")
            ));
        }
        let (model, engine) = (self.spec().model.clone(), entry.engine.clone());
        let engine = Engine { model, precision: entry.precision, kv_precision: entry.kv_precision, engine };
        let speed = match replica_speed(&library.catalog, &library.timings, &engine, &device) {
            Ok(speed) => speed,
            Err(Unservable::DoesNotFit(error)) => return Ok(Err(error)),
            Err(Unservable::BadInput(error)) if error.keys() == ["model"] => return Err(self.in_service(error)),
            Err(Unservable::BadInput(error)) => return Err(error),
        };
        library.timings.check_engine(&engine)?;
        let (limits, typical) = (self.limits(&speed)?, self.spec().typical);
        let request_secs = speed.cost.occupancy(limits.max_sequences, typical.input_tokens, typical.output_tokens);
        Ok(Ok(Deployment {
            name: self.name.to_owned(),
            service: self.service,
            pool,
            replicas,
            device,
            cpus: cpus.unwrap_or_default(),
            memory: entry.memory,
            limits,
            request_secs,
            peak_work: request_secs * typical.peak_rate,
            speed,
            batch_window: entry.batch_window.unwrap_or_default(),
            autoscale: autoscale.clone(),
            cold_start: entry.cold_start.unwrap_or(COLD_START),
            is_worked_out: false,
        }))
    }

    /// A sampled service runs in slow motion, where neighbours and a wait for a replica would count for too little.
    fn against_sampling(&self, pool: &Pool, part: Part, autoscale: &Option<Autoscale>) -> Option<&'static str> {
        self.spec().trace.stretch.sample()?;
        let reasons = [
            (matches!(part, Part::TimeSliced(_)), "share a GPU's time with others"),
            (autoscale.as_ref().is_some_and(|rule| rule.fewest() == 0), "scale to no replicas"),
            (pool.displaces_replicas(), "run where replicas are lost"),
        ];
        reasons.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }

    fn limits(&self, speed: &Speed) -> Result<EngineLimits> {
        let (entry, spec, default) = (self.entry, self.spec(), EngineLimits::default());
        if let ReplicaCost::Batch(cost) = &speed.cost {
            let keys = [
                ("max_batch_tokens", entry.max_batch_tokens.is_some()),
                ("kv_precision", entry.kv_precision.is_some()),
            ];
            unused(&keys, "to language models")?;
            let is_idle = entry.precision.is_some() && !self.study.library.timings.tell_precisions_apart(&spec.model);
            unused(&[("precision", is_idle)], "to language models, and to timings that give one")?;
            let keys = [
                ("sla", spec.sla.iter().any(|it| it.needs_tokens())),
                ("prefix_hit_rate", spec.prefix_cache.is_some()),
            ];
            if let Some((key, _)) = keys.into_iter().find(|(_, is_given)| *is_given) {
                let error = Error::new(format!("`{}` makes no tokens, so `{key}` cannot be about them", spec.model));
                return Err(self.in_service(error.help("limit its `latency`, and give it no prefix cache").under(key)));
            }
            let max_sequences = within("max_sequences", entry.max_sequences.unwrap_or(cost.limit()), 1..=cost.limit())?;
            return Ok(EngineLimits { max_sequences, ..default });
        }
        unused(&[("batch_window", entry.batch_window.is_some())], "to models with batch timings")?;
        if !spec.trace.has_tokens {
            let error = Error::new(format!("`{}` is a language model, but the trace has no token counts", spec.model));
            return Err(
                self.in_service(error.help("add or map the columns `input_tokens` and `output_tokens`").under("trace"))
            );
        }
        Ok(EngineLimits {
            max_sequences: within("max_sequences", entry.max_sequences.unwrap_or(default.max_sequences), 1..=100_000)?,
            max_batch_tokens: within(
                "max_batch_tokens",
                entry.max_batch_tokens.unwrap_or(default.max_batch_tokens),
                1..=100_000_000,
            )?,
        })
    }
}

const COLD_START: Time = Time::MINUTE;

/// Only a time-sliced replica states its own memory, and so could ask for more than there is.
fn node_gpu_memory(pool: &Pool, part: Part) -> Bytes {
    if matches!(part, Part::TimeSliced(_)) { pool.gpu_memory() } else { Bytes::UNLIMITED }
}
