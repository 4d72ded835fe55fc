//! The model, hardware and engine of a run.

use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::perf::{Engine, Layout, Precision, Speculation, TimingEntry};

/// What was benchmarked. Rows with one subject share a timing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    pub model: Option<String>,
    pub gpu: Option<String>,
    pub gpus: Option<u32>,
    pub slice: Option<String>,
    pub node: Option<String>,
    pub engine: Option<String>,
    pub precision: Option<Precision>,
    pub kv_precision: Option<Precision>,
    pub pipeline: Option<u32>,
    pub expert_parallel: Option<u32>,
    pub attention_dp: Option<u32>,
    pub draft_tokens: Option<u32>,
}

impl Subject {
    pub(super) fn settings(&self, tokens_per_step: Option<f64>) -> Result<Engine> {
        let Self {
            model,
            engine,
            precision,
            kv_precision,
            ..
        } = self.clone();
        Ok(Engine {
            model: model.unwrap_or_default(),
            precision,
            kv_precision,
            engine,
            layout: Layout::new(self.pipeline, self.expert_parallel, self.attention_dp)?,
            speculation: Speculation::new(self.draft_tokens, tokens_per_step)?,
            ..Engine::default()
        })
    }

    /// So that rows which leave a setting out share a timing with those that give its default.
    pub(super) fn drop_defaults(&mut self) {
        for count in [
            &mut self.pipeline,
            &mut self.expert_parallel,
            &mut self.attention_dp,
        ] {
            count.take_if(|count| *count == 1);
        }
        self.draft_tokens.take_if(|count| *count == 0);
    }

    /// A `[[timing]]` table with no speed in it yet.
    pub fn entry(&self) -> TimingEntry {
        let Self {
            model,
            gpu,
            gpus,
            slice,
            node,
            engine,
            precision,
            kv_precision,
            pipeline,
            expert_parallel,
            attention_dp,
            draft_tokens,
        } = self.clone();
        let model = model.unwrap_or_default();
        TimingEntry {
            model,
            gpu,
            gpus,
            slice,
            node,
            engine,
            precision,
            kv_precision,
            pipeline,
            expert_parallel,
            attention_dp,
            draft_tokens,
            ..TimingEntry::default()
        }
    }

    pub(super) fn overridden_by(self, over: Self) -> Self {
        Self {
            model: over.model.or(self.model),
            gpu: over.gpu.or(self.gpu),
            gpus: over.gpus.or(self.gpus),
            slice: over.slice.or(self.slice),
            node: over.node.or(self.node),
            engine: over.engine.or(self.engine),
            precision: over.precision.or(self.precision),
            kv_precision: over.kv_precision.or(self.kv_precision),
            pipeline: over.pipeline.or(self.pipeline),
            expert_parallel: over.expert_parallel.or(self.expert_parallel),
            attention_dp: over.attention_dp.or(self.attention_dp),
            draft_tokens: over.draft_tokens.or(self.draft_tokens),
        }
    }

    /// Turns the names that tools use into the catalog's.
    pub(super) fn spell_as(&mut self, catalog: &Catalog, notes: &mut Vec<String>) -> Result<()> {
        let Some(typed) = self.model.clone() else {
            return Err(
                Error::new("the run does not say which model it served").help("add `--model NAME`")
            );
        };
        if let Some(model) = catalog
            .model_in_log(&typed)
            .filter(|model| model.name != typed)
        {
            let named = Precision::in_name(&typed).filter(|_| self.precision.is_none());
            let precision = named.map_or_else(String::new, |precision| format!(" in {precision}"));
            notes.push(format!(
                "`{typed}` is taken to be {}{precision}",
                model.name
            ));
            self.model = Some(model.name.clone());
            self.precision = self.precision.or(named);
        }
        if self.gpu.is_none() && self.node.is_none() {
            return Err(Error::new("the run does not say which hardware it used")
                .help("add `--gpu NAME`, or `--node NAME` for CPUs; `gpuplan catalog` lists the names"));
        }
        if let Some(typed) = self.gpu.clone() {
            self.gpus.get_or_insert(1);
            if let Some(gpu) = catalog.gpu_in_log(&typed).filter(|gpu| gpu.name != typed) {
                notes.push(format!("`{typed}` is taken to be {}", gpu.name));
                self.gpu = Some(gpu.name.clone());
            }
        }
        Ok(())
    }
}
