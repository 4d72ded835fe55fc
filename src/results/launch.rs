//! How a replica's engine is set up, and the arguments that start it so.
//!
//! The flags are those of vLLM 0.36 and SGLang 1.0.

use serde::{Deserialize, Serialize};

use crate::perf::{Precision, ReplicaCost};
use crate::study::{Deployment, ReplicaRole, Service};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Launch {
    /// None is vLLM.
    pub engine: Option<String>,
    pub gpu: Option<String>,
    pub slice: Option<String>,
    pub gpus: u32,
    pub nodes: u32,
    pub pipeline: u32,
    pub expert_parallel: u32,
    pub attention_dp: u32,
    pub role: Option<ReplicaRole>,
    pub precision: Option<Precision>,
    pub kv_precision: Option<Precision>,
    pub draft_tokens: u32,
    /// These two are for the whole replica.
    pub max_sequences: u32,
    pub max_batch_tokens: u32,
    pub max_context: Option<u32>,
    pub gpu_memory_share: Option<f64>,
    /// Their count and rank.
    pub adapters: Option<(u32, u32)>,
    pub kv_offload_gib: f64,
    pub has_priorities: bool,
}

#[derive(Default)]
struct Arguments(Vec<String>);

impl Arguments {
    fn value(&mut self, flag: &str, value: impl ToString) {
        self.0.extend([format!("--{flag}"), value.to_string()]);
    }

    fn optional(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.value(flag, value);
        }
    }

    /// 1 is every engine's default.
    fn count(&mut self, flag: &str, count: u32) {
        self.optional(flag, (count > 1).then_some(count));
    }

    fn switch(&mut self, flag: &str, is_on: bool) {
        self.0.extend(is_on.then(|| format!("--{flag}")));
    }

    fn quoted(&self) -> String {
        let quoted = |word: &String| shell_word(word);
        self.0.iter().map(quoted).collect::<Vec<_>>().join(" ")
    }
}

/// As a shell takes it.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "=.-_/:+,".contains(letter);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', "'\\''")),
    }
}

impl Launch {
    /// None for a model that answers in one pass.
    pub fn new(deployment: &Deployment, service: &Service) -> Option<Self> {
        let Deployment {
            engine,
            device,
            limits,
            ..
        } = deployment;
        let gpu = device.gpu();
        matches!(deployment.speed.cost, ReplicaCost::Llm(_)).then(|| Self {
            engine: engine.engine.clone(),
            gpu: gpu.map(|gpu| gpu.name.clone()),
            slice: gpu.and_then(|gpu| Some(device.part.profile(gpu)?.name.clone())),
            gpus: device.part.gpus(),
            nodes: device.nodes(),
            pipeline: engine.layout.pipeline,
            expert_parallel: engine.layout.expert_parallel,
            attention_dp: engine.layout.attention_dp,
            role: deployment.role,
            precision: engine.precision,
            kv_precision: engine.kv_precision,
            draft_tokens: engine.draft_tokens(),
            max_sequences: limits.max_sequences,
            max_batch_tokens: limits.max_batch_tokens,
            max_context: (limits.max_context < u32::MAX).then_some(limits.max_context),
            gpu_memory_share: engine.memory_share.map(|share| share.0),
            adapters: engine
                .adapters
                .map(|adapters| (adapters.count, adapters.rank)),
            kv_offload_gib: deployment.offload_memory.gib(),
            has_priorities: !service.tiers.is_empty(),
        })
    }

    /// The keys of a deployment that deal its work out, where they are not at their default.
    pub fn layout(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let keys = [
            ("pipeline", self.pipeline),
            ("expert_parallel", self.expert_parallel),
            ("attention_dp", self.attention_dp),
        ];
        keys.into_iter().filter(|(_, count)| *count > 1)
    }

    /// `checkpoint` is a word for a shell. None on CPUs, and for other engines than vLLM and SGLang.
    pub fn command(&self, checkpoint: &str) -> Option<String> {
        self.gpu.as_ref()?;
        match self
            .engine
            .as_deref()
            .unwrap_or("vllm")
            .to_lowercase()
            .as_str()
        {
            "vllm" => Some(format!(
                "vllm serve {checkpoint} {}",
                self.for_vllm().quoted()
            )),
            "sglang" => Some(format!(
                "python3 -m sglang.launch_server --model-path {checkpoint} {}",
                self.for_sglang().quoted()
            )),
            _ => None,
        }
    }

    fn has_fp8_cache(&self) -> bool {
        self.kv_precision == Some(Precision::Fp8)
    }

    /// Its limits are for each data-parallel rank.
    fn for_vllm(&self) -> Arguments {
        let ranks = self.attention_dp;
        let mut all = Arguments::default();
        all.count("tensor-parallel-size", self.gpus / self.pipeline / ranks);
        all.count("pipeline-parallel-size", self.pipeline);
        all.count("data-parallel-size", ranks);
        all.switch("enable-expert-parallel", self.expert_parallel > 1);
        all.count("nnodes", self.nodes);
        all.optional("kv-cache-dtype", self.has_fp8_cache().then_some("fp8"));
        all.value("max-num-seqs", self.max_sequences.div_ceil(ranks));
        all.value(
            "max-num-batched-tokens",
            self.max_batch_tokens / ranks / self.pipeline,
        );
        all.optional("max-model-len", self.max_context);
        all.optional("gpu-memory-utilization", self.gpu_memory_share);
        all.optional(
            "scheduling-policy",
            self.has_priorities.then_some("priority"),
        );
        all.optional(
            "kv-offloading-size",
            Some(self.kv_offload_gib).filter(|gib| *gib > 0.0),
        );
        if let Some((count, rank)) = self.adapters {
            all.switch("enable-lora", true);
            all.value("max-loras", count);
            all.value("max-lora-rank", rank);
        }
        if self.draft_tokens > 0 {
            let drafts =
                serde_json::json!({ "method": "mtp", "num_speculative_tokens": self.draft_tokens });
            all.value("speculative-config", drafts);
        }
        if let Some(role) = self.role {
            let role = match role {
                ReplicaRole::Prefill => "kv_producer",
                ReplicaRole::Decode => "kv_consumer",
            };
            let connector = serde_json::json!({ "kv_connector": "NixlConnector", "kv_role": role });
            all.value("kv-transfer-config", connector);
        }
        all
    }

    /// It divides its limits among the data-parallel ranks itself.
    fn for_sglang(&self) -> Arguments {
        let mut all = Arguments::default();
        all.count("tp-size", self.gpus / self.pipeline);
        all.count("pp-size", self.pipeline);
        all.count("attn-dp-size", self.attention_dp);
        all.count("ep-size", self.expert_parallel);
        all.count("nnodes", self.nodes);
        all.optional("kv-cache-dtype", self.has_fp8_cache().then_some("fp8_e4m3"));
        all.value("max-running-requests", self.max_sequences);
        all.value(
            "chunked-prefill-size",
            self.max_batch_tokens / self.pipeline,
        );
        all.optional("context-length", self.max_context);
        all.optional("mem-fraction-static", self.gpu_memory_share);
        all.switch("enable-priority-scheduling", self.has_priorities);
        all.switch("schedule-low-priority-values-first", self.has_priorities);
        if self.kv_offload_gib > 0.0 {
            all.switch("enable-hierarchical-cache", true);
            all.value(
                "hicache-size",
                (self.kv_offload_gib / f64::from(self.gpus)).ceil(),
            );
        }
        if let Some((count, rank)) = self.adapters {
            all.switch("enable-lora", true);
            all.value("max-loras-per-batch", count);
            all.value("max-lora-rank", rank);
        }
        if self.draft_tokens > 0 {
            all.value("speculative-algorithm", "EAGLE");
            all.value("speculative-num-steps", self.draft_tokens);
            all.value("speculative-eagle-topk", 1);
            all.value("speculative-num-draft-tokens", self.draft_tokens + 1);
        }
        all.optional("disaggregation-mode", self.role);
        all
    }

    /// What `gpuplan calibrate` must be told of a benchmark of this replica.
    pub fn calibrate_flags(&self, model: &str) -> String {
        let mut all = Arguments::default();
        all.value("model", model);
        all.optional("gpu", self.gpu.as_ref());
        all.optional("slice", self.slice.as_ref());
        all.count("gpus", self.gpus);
        all.optional("engine", self.engine.as_ref());
        all.optional("precision", self.precision);
        all.optional("kv-precision", self.kv_precision);
        for (key, count) in self.layout() {
            all.value(&key.replace('_', "-"), count);
        }
        all.optional(
            "draft-tokens",
            (self.draft_tokens > 0).then_some(self.draft_tokens),
        );
        all.value("max-sequences", self.max_sequences);
        all.value(
            "max-batch-tokens",
            self.max_batch_tokens / self.attention_dp / self.pipeline,
        );
        all.quoted()
    }
}
