//! Chooses the best knowledge there is of a replica's speed: a timing of this hardware, a timing of other hardware,
//! or the datasheet.

use super::batch::BatchCost;
use super::datasheet::Setup;
use super::device::{Device, Part};
use super::engine::Engine;
use super::provenance::{Provenance, Source};
use super::step::StepCost;
use super::timing::{Form, Timing, Timings};
use crate::catalog::Catalog;
use crate::diagnostic::{Error, suggest};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReplicaCost {
    Llm(StepCost),
    Batch(BatchCost),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Speed {
    pub cost: ReplicaCost,
    pub provenance: Provenance,
}

#[derive(Clone, Debug)]
pub(crate) enum Unservable {
    /// This hardware cannot serve it, though other hardware may.
    DoesNotFit(Error),
    /// No hardware could. The error is under the key of `Engine` that is at fault.
    BadInput(Error),
}

pub(crate) fn replica_speed(
    catalog: &Catalog,
    timings: &Timings,
    engine: &Engine,
    device: &Device,
) -> Result<Speed, Unservable> {
    let suited = || timings.of(&engine.model).filter_map(|timing| Some((timing.suitability(engine)?, timing)));
    let best = |accept: &dyn Fn(&Timing) -> bool| {
        suited().filter(|(_, timing)| accept(timing)).max_by_key(|(score, _)| *score).map(|(_, timing)| timing)
    };
    let model = catalog.model(&engine.model).ok();
    let setup = model.zip(device.gpu()).map(|(model, gpu)| Setup {
        model,
        weights: engine.precision.unwrap_or_default(),
        kv: engine.kv_precision.unwrap_or_default(),
        gpu,
        device,
    });
    if let Some(timing) = best(&|timing| timing.is_on(device)) {
        let cost = match &timing.form {
            Form::Batch(cost) => ReplicaCost::Batch(cost.clone()),
            Form::Llm { terms, kv_tokens } => {
                let derived = setup.filter(|_| kv_tokens.is_none() || matches!(device.part, Part::TimeSliced(_)));
                let derived = derived.map(|setup| setup.kv_tokens()).transpose().map_err(Unservable::DoesNotFit)?;
                let kv_tokens = kv_tokens.iter().copied().chain(derived).min().unwrap_or(1);
                ReplicaCost::Llm(StepCost::new(*terms, setup.and_then(|setup| setup.routing()), kv_tokens))
            }
        };
        return Ok(Speed { cost, provenance: timing.provenance() });
    }
    if let Some(gpu) = device.gpu().filter(|_| device.part.gpus() == 1) {
        let whole = Device { node: device.node.clone(), part: Part::Whole(1) };
        if let Some(Timing { form: Form::Batch(cost), .. }) = best(&|timing| timing.is_on(&whole)) {
            let slowdown = 1.0 / device.part.shares(gpu).compute;
            let points: Vec<_> = cost.points().iter().map(|(size, time)| (*size, time.scaled(slowdown))).collect();
            let note = Some(format!("from {whole}"));
            let provenance = Provenance { source: Source::CarriedOver, expected_error: None, note };
            return Ok(Speed { cost: ReplicaCost::Batch(BatchCost::from_points(&points)), provenance });
        }
    }
    if let Some(setup) = setup {
        let cost = StepCost::new(setup.terms(), setup.routing(), setup.kv_tokens().map_err(Unservable::DoesNotFit)?);
        return Ok(Speed { cost: ReplicaCost::Llm(cost), provenance: setup.provenance() });
    }
    let name = &engine.model;
    if model.is_none() && timings.of(name).next().is_none() {
        let known = catalog.models().map(|model| model.name.as_str()).chain(timings.models());
        let error = Error::new(format!("unknown model `{name}`")).help(suggest(name, known));
        return Err(Unservable::BadInput(error.under("model")));
    }
    Err(Unservable::DoesNotFit(
        Error::new(format!("`{name}` has no timing on {device}")).help("add a [[timing]] table for this hardware"),
    ))
}
