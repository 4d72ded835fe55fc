//! From a deployment as typed to a service's replicas, or to the options for them where the study
//! leaves them open.

use super::settings::Settings;
use super::{Context, offload};
use crate::catalog::ProfileId;
use crate::diagnostic::{Error, Result, optional, suggest, within};
use crate::perf::{Device, DevicePart, ReplicaCost, Source, Unservable, replica_speed};
use crate::study::autoscale::MOST_REPLICAS;
use crate::study::check::{Under, unused};
use crate::study::deployment_entry::DeploymentEntry;
use crate::study::{
    Assumption, Autoscale, Deployment, Design, DesignSpec, OpenDeployment, OpenDesign, Pool,
    PoolId, Replicas, Service, Sharing,
};
use crate::units::{Bytes, Gpus, Time};

pub(super) fn add_to(design: &mut OpenDesign, spec: &DesignSpec, context: &Context) -> Result<()> {
    let services = &context.workloads.services;
    let mut is_deployed = vec![false; services.len()];
    for (name, entry) in &spec.deploy {
        let service = service_of(name, entry, spec, services).under(&["deploy", name])?;
        is_deployed[service] = true;
        Resolver {
            name,
            entry,
            service,
            context,
            is_implied: false,
        }
        .add_to(design)
        .under(&["deploy", name])?;
    }
    let entry = &DeploymentEntry::default();
    for service in (0..services.len()).filter(|service| !is_deployed[*service]) {
        Resolver {
            name: &services[service].name,
            entry,
            service,
            context,
            is_implied: true,
        }
        .add_to(design)?;
    }
    Ok(())
}

fn service_of(
    name: &str,
    entry: &DeploymentEntry,
    spec: &DesignSpec,
    services: &[Service],
) -> Result<usize> {
    let wanted = entry.service(name);
    let Some(service) = services.iter().position(|service| service.name == wanted) else {
        let help = suggest(wanted, services.iter().map(|service| &service.name));
        return Err(Error::new(format!("there is no service `{wanted}`"))
            .help(help)
            .under("service"));
    };
    let deployments = spec
        .deploy
        .iter()
        .filter(|(name, other)| other.service(name) == wanted)
        .count();
    if deployments > 1 && entry.replicas.is_none() && entry.autoscale.is_none() {
        let error = Error::new(format!(
            "`{wanted}` has several deployments, so each needs its `replicas`"
        ));
        return Err(error.help("give a number or a range"));
    }
    Ok(service)
}

struct Resolver<'a> {
    name: &'a str,
    entry: &'a DeploymentEntry,
    service: usize,
    context: &'a Context<'a>,
    /// The design has no table for this service.
    is_implied: bool,
}

impl Resolver<'_> {
    fn served(&self) -> &Service {
        &self.context.workloads.services[self.service]
    }

    fn add_to(
        &self,
        OpenDesign {
            settled: design,
            open,
        }: &mut OpenDesign,
    ) -> Result<()> {
        let entry = self.entry;
        let time_zero = &self.context.workloads.time_zero;
        let autoscale = entry
            .autoscale
            .as_ref()
            .map(|rule| rule.resolve(entry.replicas, time_zero));
        let autoscale = autoscale.transpose().under(&["autoscale"])?;
        let replicas = self.replicas(autoscale.as_ref())?;
        let mut options = Vec::new();
        let mut misfit = None;
        for pool in self.pools(design)? {
            for part in self.parts(&design.pools[pool], replicas.is_some())? {
                match self.deployment(design, pool, part, replicas.unwrap_or(1), &autoscale)? {
                    Ok(deployment) => options.push(deployment),
                    Err(error) => misfit = Some(error),
                }
            }
        }
        self.drop_guesses(&mut options);
        if replicas.is_none() {
            let offloading = self.with_offload(design, &options)?;
            options.extend(offloading);
        }
        let restarts = |option: &Deployment| {
            autoscale.is_some() || design.pools[option.pool].displaces_replicas()
        };
        if entry.cold_start.is_none() && options.iter().any(restarts) {
            let key = format!("deploy.{}.cold_start", self.name);
            design
                .assumptions
                .push(Assumption::new(key, COLD_START, "a guess; time your own"));
        }
        match (options.len(), replicas) {
            // A sweep of replicas may reach zero, and then it does not matter that they would not
            // fit.
            (0, Some(0)) if autoscale.is_none() => {}
            (0, _) => {
                let no_node =
                    || Error::new("the design has no node to serve it on").help("add nodes");
                let error = misfit
                    .unwrap_or_else(no_node)
                    .under(self.name)
                    .under("deploy");
                design.mark_unbuildable(error.under(&design.family).under("designs"));
            }
            (1, Some(_)) => design.deployments.append(&mut options),
            (_, Some(_)) => open.push(OpenDeployment {
                options,
                replicas: Replicas::Given,
            }),
            (_, None) => open.push(OpenDeployment {
                options,
                replicas: Replicas::Open,
            }),
        }
        Ok(())
    }

    /// The same options with a second cache tier, where one is on offer.
    fn with_offload(&self, design: &Design, options: &[Deployment]) -> Result<Vec<Deployment>> {
        let catalog = &self.context.library.catalog;
        let mut offloading = Vec::new();
        for Deployment { pool, device, .. } in options {
            let Some(offer) = offload::on_offer(self.entry, self.served(), device, catalog) else {
                continue;
            };
            let entry = &DeploymentEntry {
                kv_offload: Some(offer),
                ..self.entry.clone()
            };
            let resolver = Resolver { entry, ..*self };
            offloading.extend(resolver.deployment(design, *pool, device.part, 1, &None)?);
        }
        Ok(offloading)
    }

    /// At time zero. None if the study leaves it open.
    fn replicas(&self, autoscale: Option<&Autoscale>) -> Result<Option<u32>> {
        let typed = self.entry.replicas;
        match autoscale {
            Some(Autoscale::Feedback(rule)) => {
                within("replicas", typed.unwrap_or(rule.min), rule.min..=rule.max).map(Some)
            }
            Some(Autoscale::Schedule(_)) => Ok(Some(typed.unwrap_or(0))),
            None => optional("replicas", typed, 0..=MOST_REPLICAS),
        }
    }

    /// Replicas on several GPUs whose speed is a guess that nobody asked for.
    fn drop_guesses(&self, options: &mut Vec<Deployment>) {
        let spans_gpus = |option: &Deployment| option.whole_gpus().is_some_and(|gpus| gpus > 1);
        let source = |option: &Deployment| option.speed.provenance.source;
        if self.entry.gpus.is_none() {
            let is_batch = |option: &Deployment| matches!(option.speed.cost, ReplicaCost::Batch(_));
            options.retain(|option| {
                !(spans_gpus(option) && is_batch(option) && source(option) == Source::CarriedOver)
            });
        }
        // The user's own timing on one GPU is not passed over for an estimate on several.
        let is_measured = |option: &Deployment| source(option) == Source::Measured;
        let is_timed_on_one = options
            .iter()
            .any(|option| option.whole_gpus() == Some(1) && is_measured(option));
        if is_timed_on_one && !self.is_implied {
            options.retain(|option| is_measured(option) || !spans_gpus(option));
        }
    }

    fn pools(&self, design: &Design) -> Result<Vec<PoolId>> {
        let own = || {
            design
                .pools
                .iter()
                .enumerate()
                .filter(|(_, pool)| pool.stands_in_for.is_none())
        };
        let Some(name) = &self.entry.pool else {
            let suits = |pool: &Pool| self.entry.slice.is_none() || pool.mig().is_some();
            let all =
                own().filter(|(_, pool)| own().count() == 1 || (pool.count > 0 && suits(pool)));
            return Ok(all.map(|(id, _)| id).collect());
        };
        own()
            .find(|(_, pool)| pool.name == *name)
            .map(|(id, _)| vec![id])
            .ok_or_else(|| {
                let help = suggest(name, own().map(|(_, pool)| &pool.name));
                Error::new(format!("the design has no pool `{name}`"))
                    .help(help)
                    .under("pool")
            })
    }

    /// What a replica might take in a pool, smallest first. More than one only where the study
    /// leaves it open.
    fn parts(&self, pool: &Pool, has_replicas: bool) -> Result<Vec<DevicePart>> {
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
            let no_mig = || {
                Error::new(format!("pool `{}` has no slices", pool.name))
                    .help("give it `sharing = \"mig\"`")
            };
            let (mig, _) = pool.mig().ok_or_else(no_mig).under(&["slice"])?;
            return Ok(vec![DevicePart::Slice(
                mig.profile(name).under(&["slice"])?,
            )]);
        }
        let slot_memory = || {
            entry
                .gpu_memory
                .unwrap_or(pool.gpu_memory().scaled(pool.sharing.slot().count()))
        };
        let wholes = (0..7)
            .map(|power| 1 << power)
            .filter(|count| *count == 1 || (!has_replicas && *count <= pool.node.gpus));
        let wholes = wholes.map(DevicePart::Whole);
        Ok(match (entry.gpus, &pool.sharing, pool.mig()) {
            (Some(Gpus::ZERO), ..) => vec![DevicePart::Cpu],
            (None, ..) if pool.node.gpus == 0 => vec![DevicePart::Cpu],
            (None, _, Some((mig, plan))) => {
                let mut profiles: Vec<ProfileId> = (0..mig.profiles.len() as ProfileId)
                    .filter(|id| plan.offers(*id))
                    .collect();
                profiles.sort_by_key(|id| (mig.share(*id), mig.get(*id).memory));
                profiles
                    .into_iter()
                    .map(DevicePart::Slice)
                    .chain(wholes.filter(|_| plan.offers_whole_gpus()))
                    .collect()
            }
            (None | Some(Gpus::ONE), Sharing::TimeSlice { .. }, _) => {
                vec![DevicePart::TimeSliced(slot_memory())]
            }
            (None, Sharing::Mps { .. }, _) => vec![DevicePart::Fraction(pool.sharing.slot())],
            (None, Sharing::Fraction, _) if !has_replicas => [8, 4, 2]
                .map(|parts| DevicePart::Fraction(Gpus::ratio(1, parts)))
                .into_iter()
                .chain(wholes)
                .collect(),
            (None, ..) => wholes.collect(),
            (Some(gpus), ..) if !gpus.is_fraction() => vec![DevicePart::Whole(gpus.rounded_up())],
            (Some(gpus), Sharing::Fraction, _) if gpus < Gpus::ONE => {
                vec![DevicePart::Fraction(gpus)]
            }
            (Some(gpus), Sharing::Mps { slots }, _) if gpus < Gpus::ONE => {
                vec![DevicePart::Fraction(
                    pool.sharing.slot()
                        * ((gpus.count() * f64::from(*slots) - 1e-6).ceil() as u32).max(1),
                )]
            }
            (Some(gpus), ..) => {
                let help = "give whole GPUs, or less than one in a pool with `sharing = \"fraction\"` or \
                     `\"mps\"`";
                return Err(Error::new(format!(
                    "pool `{}` cannot give a replica {gpus} GPUs",
                    pool.name
                ))
                .help(help)
                .under("gpus"));
            }
        })
    }

    /// The inner error says that this hardware cannot serve the model; the outer that the study is
    /// wrong.
    fn deployment(
        &self,
        design: &Design,
        pool: PoolId,
        part: DevicePart,
        replicas: u32,
        autoscale: &Option<Autoscale>,
    ) -> Result<Result<Deployment>> {
        let entry = self.entry;
        let node = &design.pools[pool].node;
        let library = self.context.library;
        if let Some(why) = self.against_sampling(&design.pools[pool], part, autoscale) {
            let error = Error::new(format!(
                "`{}` is sampled, so it cannot {why}",
                self.served().name
            ));
            return Ok(Err(error.help("remove its `sample`")));
        }
        let device = Device {
            node: node.clone(),
            part,
        };
        if matches!(part, DevicePart::Whole(count) if count > node.gpus)
            || device.memory() > node_gpu_memory(&design.pools[pool], part)
        {
            let cause = format!(
                "a replica on {device} does not fit in a `{}` node, which has {} GPUs",
                node.name, node.gpus
            );
            return Ok(Err(Error::new(cause).help(
                "a replica cannot span nodes; ask for less, or choose a larger node",
            )));
        }
        let cpus = entry.cpus.or(node.cpus.filter(|_| part == DevicePart::Cpu));
        if part == DevicePart::Cpu && node.cpus.is_none() {
            return Ok(Err(Error::new(format!(
                "node `{}` does not say how many CPUs it has",
                node.name
            ))
            .help("give it `cpus`")));
        }
        let settings = Settings {
            entry,
            service: self.served(),
            context: self.context,
        };
        let engine = settings.engine()?;
        let speed = match replica_speed(&library.catalog, &library.timings, &engine, &device) {
            Ok(speed) => speed,
            Err(Unservable::DoesNotFit(error)) => return Ok(Err(error)),
            Err(Unservable::BadInput(error)) if error.keys() == ["model"] => {
                return Err(settings.in_service(error));
            }
            Err(Unservable::BadInput(error)) => return Err(error),
        };

        if matches!(speed.cost, ReplicaCost::Batch(_)) {
            let has_tiers = !self.served().tiers.is_empty();
            unused(&[("tiers", has_tiers)], "to language models")
                .map_err(|error| settings.in_service(error))?;
        }
        let limits = settings.limits(&speed, &device)?;
        let offload_memory = entry
            .kv_offload
            .map_or(Bytes::ZERO, |offload| offload.memory);
        let typical = self.served().typical;
        let request_secs = speed.cost.occupancy(
            limits.max_sequences,
            typical.input_tokens,
            typical.output_tokens,
        );
        Ok(Ok(Deployment {
            name: self.name.to_owned(),
            service: self.service,
            pool,
            replicas,
            device,
            cpus: cpus.unwrap_or_default(),
            memory: Bytes(entry.memory.0.saturating_add(offload_memory.0)),
            offload_memory,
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

    /// A sampled service runs in slow motion, where neighbours and a wait for a replica would count
    /// for too little.
    fn against_sampling(
        &self,
        pool: &Pool,
        part: DevicePart,
        autoscale: &Option<Autoscale>,
    ) -> Option<&'static str> {
        self.served().trace.sampling.sample()?;
        let reasons = [
            (
                matches!(part, DevicePart::TimeSliced(_)),
                "share a GPU's time with others",
            ),
            (
                autoscale.as_ref().is_some_and(|rule| rule.fewest() == 0),
                "scale to no replicas",
            ),
            (pool.displaces_replicas(), "run where replicas are lost"),
        ];
        reasons
            .into_iter()
            .find_map(|(applies, why)| applies.then_some(why))
    }
}

const COLD_START: Time = Time::MINUTE;

/// Only a time-sliced replica states its own memory, and so could ask for more than there is.
fn node_gpu_memory(pool: &Pool, part: DevicePart) -> Bytes {
    if matches!(part, DevicePart::TimeSliced(_)) {
        pool.gpu_memory()
    } else {
        Bytes::UNLIMITED
    }
}
