//! The model, hardware and engine of a run.

use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result};
use crate::perf::{Engine, Precision, TimingEntry};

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
}

impl Subject {
    pub fn settings(&self) -> Engine {
        let Self {
            model,
            engine,
            precision,
            kv_precision,
            ..
        } = self.clone();
        Engine {
            model: model.unwrap_or_default(),
            precision,
            kv_precision,
            engine,
            ..Engine::default()
        }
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
