//! From a deployment as typed to how its engine is set up.

use super::{Context, offload};
use crate::diagnostic::{Error, Result, optional, within};
use crate::perf::{Admission, BatchCost, Device, Engine, Layout, ReplicaCost, Speculation, Speed};
use crate::study::check::{Under, unused};
use crate::study::deployment_entry::DeploymentEntry;
use crate::study::{EngineLimits, RequestObjective, Service};
use crate::units::Exact;

pub(super) struct Settings<'a> {
    pub entry: &'a DeploymentEntry,
    pub service: &'a Service,
    pub context: &'a Context<'a>,
}

impl Settings<'_> {
    /// For a mistake that lies in the service's table, not in the design's.
    pub fn in_service(&self, error: Error) -> Error {
        self.context
            .file
            .locate(error.under(&self.service.name).under("services"))
    }

    pub fn engine(&self) -> Result<Engine> {
        let entry = self.entry;
        let has_no_shape = self
            .context
            .library
            .catalog
            .model(&self.service.model)
            .is_err();
        let need_a_shape = [
            (
                "gpu_memory_share",
                has_no_shape && entry.gpu_memory_share.is_some(),
            ),
            ("adapters", has_no_shape && entry.adapters.is_some()),
        ];
        unused(&need_a_shape, "to language models whose shape is known")?;
        if let Some(adapters) = entry.adapters {
            within("count", adapters.count, 1..=100_000).under(&["adapters"])?;
            within("rank", adapters.rank, 1..=1024).under(&["adapters"])?;
        }
        Ok(Engine {
            model: self.service.model.clone(),
            precision: entry.precision,
            kv_precision: entry.kv_precision,
            engine: entry.engine.clone(),
            memory_share: optional("gpu_memory_share", entry.gpu_memory_share, 0.01..=1.0)?
                .map(Exact),
            adapters: entry.adapters,
            layout: Layout::new(entry.pipeline, entry.expert_parallel, entry.attention_dp)?,
            speculation: Speculation::new(entry.draft_tokens, entry.tokens_per_step)?,
        })
    }

    pub fn limits(&self, speed: &Speed, device: &Device) -> Result<EngineLimits> {
        let offload = offload::resolve(
            self.entry,
            self.service,
            device.part,
            &self.context.library.catalog,
        )?;
        let limits = match &speed.cost {
            ReplicaCost::Batch(cost) => self.batch_limits(cost)?,
            ReplicaCost::Llm(_) => self.llm_limits(device)?,
        };
        Ok(EngineLimits { offload, ..limits })
    }

    fn batch_limits(&self, cost: &BatchCost) -> Result<EngineLimits> {
        let Self { entry, service, .. } = *self;
        let timings = &self.context.library.timings;
        let keys = [
            ("max_batch_tokens", entry.max_batch_tokens.is_some()),
            ("max_context", entry.max_context.is_some()),
            ("kv_precision", entry.kv_precision.is_some()),
            ("gpu_memory_share", entry.gpu_memory_share.is_some()),
            ("adapters", entry.adapters.is_some()),
        ];
        unused(&keys, "to language models")?;
        let is_idle = entry.precision.is_some() && !timings.tell_precisions_apart(&service.model);
        unused(
            &[("precision", is_idle)],
            "to language models, and to timings that give one",
        )?;
        timings.check_engine(&self.engine()?)?;
        let keys = [
            (
                "sla",
                service.sla.iter().any(RequestObjective::needs_tokens),
            ),
            ("prefix_hit_rate", service.prefix_cache.is_some()),
        ];
        if let Some((key, _)) = keys.into_iter().find(|(_, is_given)| *is_given) {
            let cause = format!(
                "`{}` makes no tokens, so `{key}` cannot be about them",
                service.model
            );
            let error = Error::new(cause).help("limit its `latency`, and give it no prefix cache");
            return Err(self.in_service(error.under(key)));
        }
        let max_sequences = optional("max_sequences", entry.max_sequences, 1..=cost.limit())?;
        Ok(EngineLimits {
            max_sequences: max_sequences.unwrap_or(cost.limit()),
            ..EngineLimits::default()
        })
    }

    fn llm_limits(&self, device: &Device) -> Result<EngineLimits> {
        let Self { entry, service, .. } = *self;
        let library = self.context.library;
        unused(
            &[("batch_window", entry.batch_window.is_some())],
            "to models with batch timings",
        )?;
        if entry.engine.as_deref().and_then(Admission::of).is_none() {
            library.timings.check_engine(&self.engine()?)?;
        }
        if !service.trace.has_tokens {
            let cause = format!(
                "`{}` is a language model, but the trace has no token counts",
                service.model
            );
            let error =
                Error::new(cause).help("add or map the columns `input_tokens` and `output_tokens`");
            return Err(self.in_service(error.under("trace")));
        }

        let max_sequences = optional("max_sequences", entry.max_sequences, 1..=100_000)?;
        let max_batch_tokens =
            optional("max_batch_tokens", entry.max_batch_tokens, 1..=100_000_000)?;
        let max_context = optional("max_context", entry.max_context, 2..=u32::MAX)?;
        let models_context = library
            .catalog
            .model(&service.model)
            .ok()
            .and_then(|model| model.context);
        let usual = EngineLimits::of(device, &self.engine()?, max_sequences, max_batch_tokens);
        Ok(EngineLimits {
            max_context: max_context.or(models_context).unwrap_or(usual.max_context),
            ..usual
        })
    }
}
