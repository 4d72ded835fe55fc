//! From a deployment as typed to a service's replicas, or to the options for them where the study
//! leaves them open.

use super::settings::Settings;
use super::{Context, offload, parts, roles};
use crate::catalog::Model;
use crate::diagnostic::{Error, Result, optional, suggest, within};
use crate::perf::{Device, DevicePart, Layout, ReplicaCost, Source, Unservable, replica_speed};
use crate::study::autoscale::MOST_REPLICAS;
use crate::study::check::{Under, unused};
use crate::study::deployment_entry::DeploymentEntry;
use crate::study::{
    Assumption, Autoscale, Deployment, Design, DesignSpec, OpenDeployment, OpenDesign, Pool,
    PoolId, Replicas, Service,
};
use crate::units::{Bytes, Time};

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
    let of_service = spec
        .deploy
        .iter()
        .filter(|(name, other)| other.service(name) == wanted);
    let all: Vec<&DeploymentEntry> = of_service.map(|(_, other)| other).collect();
    roles::check(entry, &all, &services[service])?;
    let alike = all.iter().filter(|other| other.role == entry.role).count();
    if alike > 1 && entry.replicas.is_none() && entry.autoscale.is_none() {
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
            let usual = parts::stated_or_open(entry, &design.pools[pool], replicas.is_some())?;
            let mut here =
                self.options_on(design, pool, &usual, replicas, &autoscale, &mut misfit)?;
            if replicas.is_none() && entry.gpus.is_none() && entry.slice.is_none() {
                let fewest = here.iter().map(|option| option.device.part.gpus()).min();
                let wide = parts::on_several_nodes(&design.pools[pool], self.model(), fewest);
                here.extend(self.options_on(
                    design,
                    pool,
                    &wide,
                    replicas,
                    &autoscale,
                    &mut misfit,
                )?);
            }
            options.append(&mut here);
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
            (0, Some(0)) if autoscale.is_none() && entry.role.is_none() => {}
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

    fn model(&self) -> Option<&Model> {
        let model = self.context.library.catalog.model(&self.served().model);
        model.ok().map(AsRef::as_ref)
    }

    /// Each of `parts` that can serve the model, in each layout that is worth a try. `misfit` gets
    /// the reason of the last that cannot.
    fn options_on(
        &self,
        design: &Design,
        pool: PoolId,
        parts: &[DevicePart],
        replicas: Option<u32>,
        autoscale: &Option<Autoscale>,
        misfit: &mut Option<Error>,
    ) -> Result<Vec<Deployment>> {
        let is_open =
            replicas.is_none() && self.entry.gpus.is_none() && !self.entry.states_layout();
        let mut options = Vec::new();
        for &part in parts {
            let node = design.pools[pool].node.clone();
            let entries = match self.model().filter(|_| is_open) {
                Some(model) => {
                    let layouts = Layout::worth_trying(model, &Device { node, part });
                    layouts
                        .into_iter()
                        .map(|layout| self.entry.with_layout(layout))
                        .collect()
                }
                None => vec![self.entry.clone()],
            };
            let mut layouts = Vec::new();
            for entry in &entries {
                let resolver = Resolver { entry, ..*self };
                match resolver.deployment(design, pool, part, replicas.unwrap_or(1), autoscale)? {
                    Ok(deployment) => layouts.push(deployment),
                    Err(error) => *misfit = Some(error),
                }
            }
            // A layout that the user has timed is not passed over for an estimate of another.
            let is_timed =
                |option: &Deployment| option.speed.provenance.source <= Source::Calibrated;
            if layouts.iter().any(is_timed) {
                layouts.retain(is_timed);
            }
            options.append(&mut layouts);
        }
        Ok(options)
    }

    /// The same options with a second cache tier, where one is on offer.
    fn with_offload(&self, design: &Design, options: &[Deployment]) -> Result<Vec<Deployment>> {
        let catalog = &self.context.library.catalog;
        let mut offloading = Vec::new();
        for Deployment {
            pool,
            device,
            engine,
            ..
        } in options
        {
            let Some(offer) = offload::on_offer(self.entry, self.served(), device, catalog) else {
                continue;
            };
            let entry = &DeploymentEntry {
                kv_offload: Some(offer),
                ..self.entry.with_layout(engine.layout)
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
        if let Err(error) = check_fits(&device, &design.pools[pool]) {
            return Ok(Err(error));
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
        let kv_transfer =
            roles::kv_transfer(entry, &speed.cost, (&engine, &device), &library.catalog)?;
        let request_secs =
            roles::request_secs(entry.role, &speed.cost, limits.max_sequences, self.served());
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
            peak_work: request_secs * self.served().typical.peak_rate,
            engine,
            role: entry.role,
            kv_transfer,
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

fn check_fits(device: &Device, pool: &Pool) -> Result<()> {
    let node = &device.node;
    let help = match device.part {
        // Only a time-sliced replica states its own memory, and so could ask for more than there is.
        DevicePart::TimeSliced(memory) if memory > pool.gpu_memory() => {
            "ask for less `gpu_memory`".to_owned()
        }
        DevicePart::Whole(_) if node.gpus == 0 => "choose a node with GPUs".to_owned(),
        DevicePart::Whole(gpus) if gpus > Device::MOST_GPUS => {
            format!("ask for at most {} GPUs", Device::MOST_GPUS)
        }
        DevicePart::Whole(gpus) if gpus > node.gpus && !gpus.is_multiple_of(node.gpus) => {
            format!(
                "a larger replica takes whole nodes, so give a multiple of {}",
                node.gpus
            )
        }
        _ => return Ok(()),
    };
    let cause = format!(
        "a replica on {device} does not fit in a `{}` node, which has {} GPUs",
        node.name, node.gpus
    );
    Err(Error::new(cause).help(help))
}
