//! Speeds that the user measured or calibrated, and which of them suits a replica.

use super::device::{Device, DevicePart};
use super::engine::{Admission, Engine, Precision};
use super::layout::Layout;
use super::provenance::{Provenance, Source};
use super::speculation::Speculation;
use super::timing_entry::{Calibration, Form, TimingEntry, bad};
use crate::catalog::Catalog;
use crate::diagnostic::{Result, suggest};
use crate::units::Gpus;

#[derive(Clone, Debug)]
pub(super) struct Timing {
    pub engine: Engine,
    pub device: Device,
    pub form: Form,
    calibrated: Option<Calibration>,
    /// A timing that was written without `draft_tokens` is the cost of a step, whatever it drafts.
    holds_for_any_drafts: bool,
}

impl Timing {
    pub fn provenance(&self) -> Provenance {
        let source = if self.calibrated.is_some() {
            Source::Calibrated
        } else {
            Source::Measured
        };
        let expected_error = self.calibrated.and_then(|fit| fit.error);
        let range = self.calibrated.and_then(|fit| fit.range);
        let note = self.calibrated.map(|fit| {
            format!(
                "fitted to {} run{}",
                fit.rows,
                if fit.rows == 1 { "" } else { "s" }
            )
        });
        Provenance {
            source,
            expected_error,
            note,
            range,
        }
    }

    /// A time-sliced replica has the speed of a whole GPU.
    pub fn is_on(&self, device: &Device) -> bool {
        match (self.device.gpu(), device.gpu()) {
            (None, None) => self.device.node.name == device.node.name,
            (Some(timed), Some(gpu)) => {
                let is_whole = matches!(
                    device.part,
                    DevicePart::TimeSliced(_) | DevicePart::Fraction(Gpus::ONE)
                );
                let part = if is_whole {
                    DevicePart::Whole(1)
                } else {
                    device.part
                };
                timed.name == gpu.name && self.device.part == part
            }
            _ => false,
        }
    }

    pub fn has_drafts_of(&self, wanted: &Engine) -> bool {
        self.holds_for_any_drafts || self.engine.draft_tokens() == wanted.draft_tokens()
    }

    /// Otherwise it can only be carried over, even on its own hardware.
    pub fn has_steps_of(&self, wanted: &Engine) -> bool {
        self.engine.layout == wanted.layout && self.has_drafts_of(wanted)
    }

    /// How well its settings suit `wanted`, higher being better; `None` if they contradict it.
    pub fn suitability(&self, wanted: &Engine) -> Option<i32> {
        // A setting that was not asked for is taken only for want of a better timing.
        let precision = |timed: Option<Precision>, wanted: Option<Precision>| match (timed, wanted)
        {
            (None, _) => Some(0),
            (Some(timed), Some(wanted)) => timed
                .runs_like(wanted)
                .then_some(2 + i32::from(timed == wanted)),
            (Some(timed), None) => Some(if timed.runs_like(Precision::default()) {
                1
            } else {
                -4
            }),
        };
        let engine = match (&self.engine.engine, &wanted.engine) {
            (None, _) => 0,
            (Some(timed), Some(wanted)) => timed.eq_ignore_ascii_case(wanted).then_some(3)?,
            (Some(_), None) => -1,
        };
        let weights = precision(self.engine.precision, wanted.precision)?;
        let drafts = i32::from(
            wanted.speculation.is_some() && self.engine.draft_tokens() == wanted.draft_tokens(),
        );
        Some(engine + drafts + weights + precision(self.engine.kv_precision, wanted.kv_precision)?)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timings {
    all: Vec<Timing>,
    /// The times that come with gpuplan are not to be used.
    pub leaves_out_shipped: bool,
}

impl Timings {
    /// Of two timings that match equally well, the later one counts, so a study can override what
    /// it includes.
    pub fn add(&mut self, entry: TimingEntry, catalog: &Catalog) -> Result<()> {
        let device = entry.device(catalog)?;
        let form = match &entry.batch {
            Some(batch) => entry.batch_form(batch)?,
            None => {
                entry.llm_form(device.gpu().is_some() && catalog.model(&entry.model).is_ok())?
            }
        };
        if self
            .for_model(&entry.model)
            .any(|other| matches!(other.form, Form::Batch(_)) != entry.batch.is_some())
        {
            let cause = format!("`{}` has timings both as an LLM and by batch", entry.model);
            return Err(bad(
                "model",
                cause,
                "use one form for a model, or two names",
            ));
        }
        if let Some(error) = entry.calibrated.and_then(|fit| fit.error) {
            error
                .checked()
                .map_err(|error| error.under("error").under("calibrated"))?;
        }
        let layout = Layout::new(entry.pipeline, entry.expert_parallel, entry.attention_dp)?;
        layout.check(&device)?;
        let speculation = Speculation::new(entry.draft_tokens, None)?;
        let holds_for_any_drafts = entry.draft_tokens.is_none() && entry.calibrated.is_none();
        let TimingEntry {
            model,
            precision,
            kv_precision,
            engine,
            calibrated,
            ..
        } = entry;
        self.all.push(Timing {
            engine: Engine {
                model,
                precision,
                kv_precision,
                engine,
                layout,
                speculation,
                ..Engine::default()
            },
            device,
            form,
            calibrated,
            holds_for_any_drafts,
        });
        Ok(())
    }

    pub(super) fn for_model(&self, model: &str) -> impl Iterator<Item = &Timing> {
        self.all
            .iter()
            .filter(move |timing| timing.engine.model == model)
    }

    /// The timing that suits `engine` best on each device and layout, with its suitability.
    pub(super) fn best_for(&self, engine: &Engine) -> Vec<(i32, &Timing)> {
        let mut best: Vec<(i32, &Timing)> = Vec::new();
        for timing in self.for_model(&engine.model) {
            let Some(suitability) = timing.suitability(engine) else {
                continue;
            };
            let is_rival = |other: &Timing| {
                other.is_on(&timing.device)
                    && other.engine.layout == timing.engine.layout
                    && other.has_drafts_of(engine) == timing.has_drafts_of(engine)
            };
            match best.iter_mut().find(|(_, other)| is_rival(other)) {
                Some((better, _)) if *better > suitability => {}
                Some(rival) => *rival = (suitability, timing),
                None => best.push((suitability, timing)),
            }
        }
        best
    }

    /// A misspelt engine would otherwise fall back on a worse source of speed.
    pub fn check_engine(&self, wanted: &Engine) -> Result<()> {
        let known = || {
            self.for_model(&wanted.model)
                .filter_map(|timing| timing.engine.engine.as_ref())
        };
        match wanted
            .engine
            .as_ref()
            .filter(|name| !known().any(|timed| timed.eq_ignore_ascii_case(name)))
        {
            None => Ok(()),
            Some(name) => {
                let cause = format!(
                    "no timing of `{}` has `{name}` as its `engine`",
                    wanted.model
                );
                Err(bad(
                    "engine",
                    cause,
                    &format!(
                        "an engine picks among timings, or is one whose rules are known; {}",
                        suggest(
                            name,
                            known()
                                .map(String::as_str)
                                .chain(Admission::BY_ENGINE.map(|(name, _)| name))
                        )
                    ),
                ))
            }
        }
    }

    pub fn tell_precisions_apart(&self, model: &str) -> bool {
        self.for_model(model)
            .any(|timing| timing.engine.precision.is_some())
    }

    /// Whether `model` was timed on the CPUs of this node type.
    pub fn has_cpus_of(&self, model: &str, node: &str) -> bool {
        self.for_model(model)
            .any(|timing| timing.device.part == DevicePart::Cpu && timing.device.node.name == node)
    }

    pub(super) fn models(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|timing| timing.engine.model.as_str())
    }
}
