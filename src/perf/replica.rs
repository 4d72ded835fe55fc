//! Chooses the best knowledge there is of a replica's speed: a timing of this hardware, a timing of
//! other hardware, or the datasheet.

use super::batch::BatchCost;
use super::batch_models::{BatchModel, batch_models};
use super::carry::{self, Reference};
use super::datasheet::{DENSE, Roofline};
use super::device::{Device, DevicePart};
use super::engine::Engine;
use super::footprint::Footprint;
use super::provenance::{ExpectedError, Provenance, Source};
use super::published;
use super::step::{StepCost, StepLoad, StepTerms};
use super::timing::{Timing, Timings};
use super::timing_entry::Form;
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result, suggest};

/// Of Llama 3.3 70B, calibrated on H100 and H200 and predicted on MI300X. Between like GPUs it is
/// far smaller.
pub(super) const CARRIED_LLM_ERROR: ExpectedError = ExpectedError {
    median: 0.093,
    p90: 0.25,
};
/// Of batch times on the largest slice of an A100, carried to its smaller ones.
pub(super) const CARRIED_TO_SLICE_ERROR: ExpectedError = ExpectedError {
    median: 0.06,
    p90: 0.355,
};

/// Replicas that keep an SLA seldom decode more sequences at once.
pub(crate) const TYPICAL_BATCH: u64 = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReplicaCost {
    Llm(StepCost),
    Batch(BatchCost),
}

impl ReplicaCost {
    /// A rough figure for the seconds of a well-loaded replica that one request takes. It ignores
    /// queues and SLAs.
    pub fn occupancy(&self, most_at_once: u32, input: u64, output: u64) -> f64 {
        match self {
            Self::Batch(cost) => {
                cost.time(most_at_once).secs() / f64::from(most_at_once.min(cost.limit()))
            }
            Self::Llm(cost) => {
                let batch = cost
                    .sequences_held(input + output)
                    .clamp(1, (TYPICAL_BATCH * cost.lanes()).min(most_at_once.into()));
                let decode = StepLoad {
                    decoding: batch,
                    context: batch * (input + output / 2),
                    near_context: batch * cost.footprint.near(input + output / 2),
                    ..StepLoad::default()
                };
                let mut mixed = decode;
                mixed.add_chunk(0, input, &cost.footprint);
                let step = cost.step(&decode).secs();
                cost.step(&mixed).secs() - step + step * output as f64 / batch as f64
            }
        }
    }

    /// Every step or batch takes `factor` times as long.
    pub fn slowed(&self, factor: f64) -> Self {
        match self {
            Self::Llm(cost) => Self::Llm(cost.slowed(factor)),
            Self::Batch(cost) => {
                let points: Vec<_> = cost
                    .points()
                    .iter()
                    .map(|(size, time)| (*size, time.scaled(factor)))
                    .collect();
                Self::Batch(BatchCost::from_points(&points))
            }
        }
    }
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
    let name = &engine.model;
    if catalog.model(name).is_err()
        && timings.for_model(name).next().is_none()
        && !batch_models().contains_key(name)
    {
        let known = catalog
            .models()
            .map(|model| model.name.as_str())
            .chain(timings.models());
        let nearest = suggest(name, known.chain(batch_models().keys().map(String::as_str)));
        let error = Error::new(format!("unknown model `{name}`")).help(format!(
            "{nearest} (a [models.NAME] or [[timing]] table adds one)"
        ));
        return Err(Unservable::BadInput(error.under("model")));
    }
    let model = catalog.model(name).ok().map(AsRef::as_ref);
    if let Some(model) = model {
        engine.check_layout(model).map_err(Unservable::BadInput)?;
    }
    engine
        .layout
        .check(device)
        .map_err(Unservable::DoesNotFit)?;
    let lookup = SpeedLookup {
        catalog,
        engine,
        device,
        timings: timings.best_for(engine),
        uses_shipped: !timings.leaves_out_shipped,
    };
    let mut speed = lookup.best_speed().map_err(Unservable::DoesNotFit)?;
    if let ReplicaCost::Batch(_) = speed.cost {
        refuse_llm_settings(engine).map_err(Unservable::BadInput)?;
    }
    if let Some(assumed) = engine
        .speculation
        .and_then(|speculation| speculation.assumption(model))
    {
        speed.provenance.add_note(assumed);
    }
    Ok(speed)
}

fn refuse_llm_settings(engine: &Engine) -> Result<()> {
    let drafts = engine.speculation.map(|_| "draft_tokens");
    let Some(key) = engine
        .layout
        .keys()
        .map(|(key, _)| key)
        .chain(drafts)
        .next()
    else {
        return Ok(());
    };
    let cause = format!(
        "`{key}` is for language models, and `{}` answers in one pass",
        engine.model
    );
    Err(Error::new(cause).help("remove it").under(key))
}

/// For a model whose shape is unknown, or which runs on CPUs.
pub(crate) fn shapeless_cost(engine: &Engine, terms: StepTerms, kv_tokens: u64) -> StepCost {
    StepCost::new(terms, engine.shape(None), Footprint::PLAIN, kv_tokens)
}

/// What the datasheet alone says, where it says anything: a speed, or that the model does not fit.
pub(crate) fn datasheet_cost(
    catalog: &Catalog,
    engine: &Engine,
    device: &Device,
) -> Option<Result<StepCost>> {
    Roofline::new(catalog, engine, device)
        .filter(|roofline| !roofline.gpu.needs_timing)
        .map(|roofline| roofline.as_timing())
}

struct SpeedLookup<'a> {
    catalog: &'a Catalog,
    engine: &'a Engine,
    device: &'a Device,
    /// The best for each device, with its suitability.
    timings: Vec<(i32, &'a Timing)>,
    uses_shipped: bool,
}

impl SpeedLookup<'_> {
    fn best_speed(mut self) -> Result<Speed> {
        let name = &self.engine.model;
        let device = self.device;
        let is_exact = |timing: &Timing| timing.is_on(device) && timing.has_steps_of(self.engine);
        let exact = self.timings.iter().filter(|(_, timing)| is_exact(timing));
        if let Some((_, timing)) = exact.max_by_key(|(suitability, _)| *suitability) {
            return self.timed(timing);
        }
        // The user's own timings know more of their setup, on any hardware.
        if self.uses_shipped
            && self.timings.is_empty()
            && let Some(timing) = published::timing(self.catalog, self.engine, device)
        {
            let mut speed = self.timed(timing)?;
            speed.provenance.source = Source::Published;
            speed.provenance.add_note(published::CREDIT.to_owned());
            return Ok(speed);
        }
        let untimed = Error::new(format!("`{name}` has no timing on {device}")).help(
            "add a [[timing]] table for this hardware; `gpuplan calibrate` writes one from a \
                 load test",
        );
        let is_unlike = |device: &Device| device.gpu().is_some_and(|gpu| gpu.needs_timing);
        if is_unlike(device) {
            return Err(untimed);
        }
        self.timings
            .retain(|(_, timing)| !is_unlike(&timing.device));
        if let Some(speed) = self.carried_batches() {
            return Ok(speed);
        }
        if let Some(speed) = self.carried_steps()? {
            return Ok(speed);
        }
        if let Some(roofline) = Roofline::new(self.catalog, self.engine, device) {
            return Ok(Speed {
                cost: ReplicaCost::Llm(roofline.cost()?),
                provenance: roofline.provenance(),
            });
        }
        if let Some((model, gpu)) = batch_models()
            .get(name)
            .filter(|_| self.uses_shipped)
            .zip(device.gpu())
        {
            let cost = self.shipped(model)?;
            return Ok(Speed {
                cost,
                provenance: model.provenance(gpu, device.part),
            });
        }
        Err(untimed)
    }

    fn shipped(&self, model: &BatchModel) -> Result<ReplicaCost> {
        let name = &self.engine.model;
        let device = self.device;
        let Some(gpu) = device.gpu().filter(|_| device.part.gpus() == 1) else {
            return Err(
                Error::new(format!("`{name}` runs on one GPU, not on {device}"))
                    .help("add replicas instead"),
            );
        };
        let has_own_settings =
            self.engine.precision.is_some() || self.engine.kv_precision.is_some();
        if has_own_settings {
            return Err(Error::new(format!(
                "the built-in times of `{name}` are for one precision only"
            ))
            .help(
                "remove `precision` and `kv_precision`, or add a [[timing]] table that has them",
            ));
        }
        model.cost(name, gpu, device).map(ReplicaCost::Batch)
    }

    fn timed(&self, timing: &Timing) -> Result<Speed> {
        let cost = match &timing.form {
            Form::Batch(cost) => ReplicaCost::Batch(cost.clone()),
            Form::Llm { terms, kv_tokens } => {
                let engine = self.engine.completed_by(&timing.engine);
                let roofline = Roofline::new(self.catalog, &engine, self.device);
                let is_limited = kv_tokens.is_none()
                    || engine.memory_share.is_some()
                    || engine.adapters.is_some()
                    || matches!(self.device.part, DevicePart::TimeSliced(_));
                let derived = roofline
                    .filter(|_| is_limited)
                    .map(|roofline| roofline.kv_tokens())
                    .transpose()?;
                let kv_tokens = kv_tokens.iter().copied().chain(derived).min().unwrap_or(1);
                ReplicaCost::Llm(match roofline {
                    Some(roofline) => StepCost::new(
                        *terms,
                        roofline.timed_shape(),
                        roofline.footprint(),
                        kv_tokens,
                    ),
                    None => shapeless_cost(&engine, *terms, kv_tokens),
                })
            }
        };
        let mut provenance = timing.provenance();
        if self.engine.adapters.is_some() {
            provenance.expected_error = None;
            provenance.add_note("with an estimate for adapters, which is not validated".to_owned());
        }
        Ok(Speed { cost, provenance })
    }

    /// From the device that is nearest in speed, and of the same GPU if there is one.
    fn carried_batches(&self) -> Option<Speed> {
        let wanted_gpu = self.device.gpu().map(|gpu| &gpu.name);
        let is_same_gpu = |timing: &Timing| timing.device.gpu().map(|gpu| &gpu.name) == wanted_gpu;
        let candidates = self.timings.iter().filter_map(|(_, timing)| {
            let Form::Batch(cost) = &timing.form else {
                return None;
            };
            Some((*timing, cost, carry::speedup(&timing.device, self.device)?))
        });
        let (timing, cost, speedup) =
            candidates.min_by(|(a, _, a_speedup), (b, _, b_speedup)| {
                is_same_gpu(b)
                    .cmp(&is_same_gpu(a))
                    .then(a_speedup.ln().abs().total_cmp(&b_speedup.ln().abs()))
            })?;
        let was_checked = is_same_gpu(timing)
            && matches!(self.device.part, DevicePart::Slice(_))
            && speedup < 1.0;
        let note = format!("an estimate from {}", timing.device);
        let provenance = Provenance::new(
            Source::CarriedOver,
            was_checked.then_some(CARRIED_TO_SLICE_ERROR),
            Some(note),
        );
        Some(Speed {
            cost: ReplicaCost::Batch(carry::batch_cost(cost, speedup)),
            provenance,
        })
    }

    fn carried_steps(&self) -> Result<Option<Speed>> {
        let on_gpus = || {
            self.timings
                .iter()
                .filter(|(_, timing)| timing.device.gpu().is_some())
        };
        let Some((_, best)) = on_gpus().max_by_key(|(suitability, _)| *suitability) else {
            return Ok(None);
        };
        let engine = self.engine.completed_by(&best.engine);
        let Some(target) = Roofline::new(self.catalog, &engine, self.device) else {
            return Ok(None);
        };
        let (sources, references): (Vec<&Timing>, Vec<Reference>) = on_gpus()
            .filter(|(_, timing)| timing.suitability(&engine).is_some())
            .filter_map(|(_, timing)| {
                let Form::Llm { terms, .. } = timing.form else {
                    return None;
                };
                let timed = Engine {
                    layout: timing.engine.layout,
                    speculation: if timing.has_drafts_of(&engine) {
                        engine.speculation
                    } else {
                        timing.engine.speculation
                    },
                    ..engine.completed_by(&timing.engine)
                };
                let source = Roofline::new(self.catalog, &timed, &timing.device)?;
                Some((
                    *timing,
                    Reference {
                        timed: terms,
                        datasheet: source.timing_terms(),
                    },
                ))
            })
            .unzip();
        let from = match sources.as_slice() {
            [] => return Ok(None),
            [only] => only.device.to_string(),
            many => format!("{} timings of other hardware", many.len()),
        };
        let cost = target
            .as_timing()?
            .with_terms(carry::llm_terms(&target.timing_terms(), &references));
        // Only a dense model was checked when carried over. Others get the datasheet's error too.
        let error = target.expected_error().map(|error| {
            if target.kind() == DENSE {
                CARRIED_LLM_ERROR
            } else {
                error.worse(CARRIED_LLM_ERROR)
            }
        });
        let mut provenance =
            Provenance::new(Source::CarriedOver, error, Some(format!("from {from}")));
        if let Some(case) = target.unvalidated() {
            provenance.add_note(format!("not validated for {case}"));
        }
        provenance.range = sources
            .iter()
            .filter_map(|timing| timing.provenance().range)
            .reduce(|a, b| a.union(b));
        Ok(Some(Speed {
            cost: ReplicaCost::Llm(cost),
            provenance,
        }))
    }
}

#[cfg(test)]
mod tests;
