//! The replicas behind a run's endpoint: alike, or split into a prefill and a decode pool.

use super::subject::Subject;
use crate::catalog::Catalog;
use crate::diagnostic::{Error, Result, optional, required};
use crate::perf::{Device, Engine, Layout};
use crate::study::EngineLimits;

const MOST_REPLICAS: u32 = 1000;

/// The columns of these names, each with `prefill_` or `decode_` before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PartialPool {
    pub replicas: Option<u32>,
    pub gpus: Option<u32>,
    pub pipeline: Option<u32>,
    pub expert_parallel: Option<u32>,
    pub attention_dp: Option<u32>,
    pub max_sequences: Option<u32>,
    /// Over all ranks of a replica.
    pub max_batch_tokens: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PartialPools {
    pub replicas: Option<u32>,
    pub prefill: PartialPool,
    pub decode_replicas: Option<u32>,
    pub decode_gpus: Option<u32>,
}

/// Replicas that compute prompts, and hand their caches on.
#[derive(Clone, Debug)]
pub(crate) struct PrefillPool {
    pub replicas: u32,
    pub engine: Engine,
    pub device: Device,
    pub limits: EngineLimits,
}

fn replicas(key: &str, count: Option<u32>) -> Result<u32> {
    Ok(optional(key, count, 1..=MOST_REPLICAS)?.unwrap_or(1))
}

impl PartialPools {
    fn is_split(&self) -> bool {
        self.prefill != PartialPool::default()
            || self.decode_replicas.or(self.decode_gpus).is_some()
    }

    /// Those that decode. In a split run, `subject` then describes one of them.
    pub(super) fn decode_replicas(&self, subject: &mut Subject) -> Result<u32> {
        if !self.is_split() {
            return replicas("replicas", self.replicas);
        }
        if self.replicas.is_some_and(|replicas| replicas != 1) {
            return Err(
                Error::new("a run with a prefill pool cannot have `replicas`")
                    .help("give `prefill_replicas` and `decode_replicas`"),
            );
        }
        let decoders = replicas("decode_replicas", self.decode_replicas)?;
        let decode_gpus = required("decode_gpus", self.decode_gpus, "8")?;
        let prefill_gpus = required("prefill_gpus", self.prefill.gpus, "8")?;
        let prefillers = replicas("prefill_replicas", self.prefill.replicas)?;
        let total = u64::from(decoders) * u64::from(decode_gpus)
            + u64::from(prefillers) * u64::from(prefill_gpus);
        if let Some(gpus) = subject.gpus.filter(|gpus| u64::from(*gpus) != total) {
            return Err(Error::new(format!(
                "the two pools have {total} GPUs, but `gpus` is {gpus}"
            ))
            .help("give their total, or leave `gpus` out"));
        }
        subject.gpus = Some(decode_gpus);
        Ok(decoders)
    }

    /// `engine` and `device` are those of a decode replica.
    pub(super) fn prefill_pool(
        &self,
        engine: &Engine,
        device: &Device,
        catalog: &Catalog,
    ) -> Result<Option<PrefillPool>> {
        let pool = self.prefill;
        let Some(gpus) = pool.gpus else {
            return Ok(None);
        };
        let Some(gpu) = device
            .gpu()
            .filter(|_| catalog.model(&engine.model).is_ok())
        else {
            return Err(
                Error::new("a prefill pool needs GPUs, and a model whose shape is known")
                    .help("give a `gpu`, and describe the model in a [models.NAME] table"),
            );
        };
        let engine = Engine {
            layout: Layout::new(pool.pipeline, pool.expert_parallel, pool.attention_dp)?,
            speculation: None,
            ..engine.clone()
        };
        let device = Device::of_gpus(gpu, gpus)?;
        let sequences = optional("prefill_max_sequences", pool.max_sequences, 1..=u32::MAX)?;
        let tokens = optional(
            "prefill_max_batch_tokens",
            pool.max_batch_tokens,
            1..=u32::MAX,
        )?;
        let tokens = tokens.map(|tokens| tokens.div_ceil(engine.layout.attention_dp));
        Ok(Some(PrefillPool {
            replicas: replicas("prefill_replicas", pool.replicas)?,
            limits: EngineLimits::of(&device, &engine, sequences, tokens),
            engine,
            device,
        }))
    }
}
