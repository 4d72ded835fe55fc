//! A rough figure for the GPU time that a request takes, without simulating. It ignores queues and
//! SLAs.

use std::sync::Arc;

use crate::catalog::{Catalog, Network, NodeType};
use crate::perf::{
    Device, DevicePart, Engine, Layout, Precision, ReplicaCost, StepLoad, TYPICAL_BATCH, Timings,
    batch_models, replica_speed,
};

/// The built-in model that a log means by a name such as `meta-llama/Llama-3.1-8B-Instruct`.
pub(crate) fn model_in_log<'a>(catalog: &'a Catalog, text: &str) -> Option<&'a str> {
    let squeezed = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let text = squeezed(text);
    let names = catalog
        .models()
        .map(|model| model.name.as_str())
        .chain(batch_models().keys().map(String::as_str));
    names
        .filter(|name| text.contains(&squeezed(name)))
        .max_by_key(|name| name.len())
}

/// The smallest replica of a model that leaves room for a batch.
pub(crate) struct Replica {
    pub gpus: u32,
    cost: ReplicaCost,
}

impl Replica {
    /// `tokens` is what a batch of requests holds, or the longest request if that is more.
    /// Only a model that fits on no node takes several.
    pub fn smallest(
        catalog: &Catalog,
        model: &str,
        precision: Option<Precision>,
        node: &Arc<NodeType>,
        tokens: u64,
    ) -> Option<Self> {
        let replica = |gpus| {
            let device = Device {
                node: node.clone(),
                part: DevicePart::Whole(gpus),
            };
            let layout = match gpus > node.gpus {
                true => *Layout::worth_trying(catalog.model(model).ok()?, &device).first()?,
                false => Layout::default(),
            };
            let engine = Engine {
                model: model.to_owned(),
                precision,
                layout,
                ..Engine::default()
            };
            let speed = replica_speed(catalog, &Timings::default(), &engine, &device).ok()?;
            Some(Self {
                gpus,
                cost: speed.cost,
            })
        };
        let on_one_node = [1, 2, 4, 8].into_iter().filter(|gpus| *gpus <= node.gpus);
        let mut fitting: Vec<Self> = on_one_node.filter_map(replica).collect();
        if fitting.is_empty() && node.gpus == 8 && node.network == Network::default() {
            fitting.extend([16, 32].into_iter().filter_map(replica));
        }
        let is_roomy = |replica: &Self| !matches!(&replica.cost, ReplicaCost::Llm(cost) if cost.sequences_held(tokens) == 0);
        let chosen = fitting
            .iter()
            .position(is_roomy)
            .or(fitting.len().checked_sub(1))?;
        Some(fitting.swap_remove(chosen))
    }

    pub fn batch_tokens(input: f64, output: f64) -> u64 {
        ((input + output) * TYPICAL_BATCH as f64) as u64
    }

    /// The seconds of the replica's time that one request takes.
    pub fn seconds(&self, input: f64, output: f64) -> f64 {
        let most = if let ReplicaCost::Batch(cost) = &self.cost {
            cost.limit().min(8)
        } else {
            u32::MAX
        };
        self.cost.occupancy(most, input as u64, output as u64)
    }

    /// The seconds to the first token, and for each further one, when it has no other work.
    pub fn unloaded(&self, input: f64) -> (f64, f64) {
        match &self.cost {
            ReplicaCost::Batch(cost) => (cost.time(1).secs(), 0.0),
            ReplicaCost::Llm(cost) => {
                let prompt = StepLoad {
                    prefill_tokens: input as u64,
                    prefill_pairs: (input * input / 2.0) as u64,
                    ..StepLoad::default()
                };
                let token = StepLoad {
                    decoding: 1,
                    context: input as u64,
                    ..StepLoad::default()
                };
                let first_token = cost.step(&prompt).secs()
                    + cost.first_token_delay(input as u64, &prompt).secs();
                (first_token, cost.step(&token).secs())
            }
        }
    }
}
