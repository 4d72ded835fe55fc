//! Arguments that `predict`, `calibrate` and `knee` share.

use std::path::{Path, PathBuf};

use super::output::note;
use super::refuse;
use crate::benchmark::{self, PartialRun, Row, Subject};
use crate::catalog::{Catalog, ModelEntry};
use crate::demand::Lengths;
use crate::diagnostic::{Error, Result};
use crate::perf::{Library, Precision};
use crate::units::rounded;

const NO_TOKENS: &str = "requests without token counts";

/// Clap prints its own heading, so it gets the cause and the remedy on one line.
pub(super) fn parsed<T: std::str::FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| error.to_line())
}

/// What is served, and how the engine is set up.
#[derive(clap::Args)]
pub(super) struct Serving {
    /// A model's name, or the path of its Hugging Face config.json
    #[arg(long)]
    model: Option<String>,
    /// Number format of the weights: bf16, fp16, fp8, fp4, int8 or int4
    #[arg(long, value_parser = parsed::<Precision>, value_name = "FORMAT")]
    pub precision: Option<Precision>,
    /// Number format of the KV cache
    #[arg(long, value_parser = parsed::<Precision>, value_name = "FORMAT")]
    pub kv_precision: Option<Precision>,
    /// The serving software: vllm, sglang, trtllm, or a name that a timing has
    #[arg(long, value_name = "NAME")]
    pub engine: Option<String>,
    /// Pipeline stages of a replica [default: 1]
    #[arg(long, value_name = "N")]
    pub pipeline: Option<u32>,
    /// The GPUs of a stage that whole experts are dealt out to [default: 1]
    #[arg(long, value_name = "N")]
    pub expert_parallel: Option<u32>,
    /// 1, or the GPUs of a stage if each runs attention for its own requests [default: 1]
    #[arg(long, value_name = "N")]
    pub attention_dp: Option<u32>,
    /// Tokens drafted ahead in each step [default: 0]
    #[arg(long, value_name = "N")]
    pub draft_tokens: Option<u32>,
    /// The mean yield of a speculative step [default: as the model's drafts are accepted]
    #[arg(long, value_name = "TOKENS")]
    pub tokens_per_step: Option<f64>,
    /// Tokens in a prompt: 1000, or a range such as 500-1500
    #[arg(long, value_parser = parsed::<Lengths>, value_name = "TOKENS")]
    pub input: Option<Lengths>,
    /// Tokens in an answer: a number or a range
    #[arg(long, value_parser = parsed::<Lengths>, value_name = "TOKENS")]
    pub output: Option<Lengths>,
    /// The most requests that the engine serves at once [default: vLLM's for the GPU]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=1_000_000), value_name = "N")]
    pub max_sequences: Option<u32>,
    /// The most tokens in one step [default: vLLM's for the GPU]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), value_name = "N")]
    pub max_batch_tokens: Option<u32>,
}

impl Serving {
    pub fn config(&self) -> Option<&Path> {
        let path = Path::new(self.model.as_ref()?);
        path.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            .then_some(path)
    }

    /// A `config.json` takes its folder's name, and any other file its own.
    pub fn model(&self) -> Option<String> {
        let Some(path) = self.config() else {
            return self.model.clone();
        };
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let stem = path.file_stem()?;
        let folder = path
            .parent()
            .and_then(Path::file_name)
            .filter(|_| stem == "config");
        // Hugging Face's cache keeps it in models--OWNER--NAME/snapshots/HASH.
        let cached = folder.and_then(|_| {
            path.iter()
                .nth_back(3)?
                .to_str()?
                .strip_prefix("models--")?
                .rsplit("--")
                .next()
        });
        Some(
            cached
                .map_or_else(|| folder.unwrap_or(stem).to_string_lossy(), Into::into)
                .to_lowercase(),
        )
    }

    pub fn refuse_token_options(&self, has_tokens: bool) -> Result<()> {
        let given = [
            ("--max-batch-tokens", self.max_batch_tokens.is_some()),
            ("--kv-precision", self.kv_precision.is_some()),
            ("--pipeline", self.pipeline.is_some()),
            ("--expert-parallel", self.expert_parallel.is_some()),
            ("--attention-dp", self.attention_dp.is_some()),
            ("--draft-tokens", self.draft_tokens.is_some()),
        ];
        refuse(
            &given.map(|(name, is_given)| (name, is_given && !has_tokens)),
            NO_TOKENS,
        )
    }

    pub fn library(&self, included: &[PathBuf]) -> Result<Library> {
        let mut catalog = Catalog::builtin();
        if let Some((path, name)) = self.config().zip(self.model()) {
            catalog.add_model(&name, ModelEntry::from_config(path))?;
            let model = catalog.model(&name)?;
            let billions = rounded(model.parameters() / 1e9, 2);
            let source = model.source.as_deref().unwrap_or("");
            note(&format!(
                "{name} has {billions} billion parameters, by {source}"
            ));
        }
        Library::read(included, catalog)
    }
}

/// Benchmark files, and what they leave unsaid.
#[derive(clap::Args)]
pub(super) struct Runs {
    /// Benchmark results: gpuplan's table, or the output of vLLM, GuideLLM, Triton's analyzers,
    /// Locust or k6
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(
        flatten,
        next_help_heading = "Settings of the runs, in place of what the files say"
    )]
    pub serving: Serving,
    /// The GPU that served them
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
    /// GPUs in the replica [default: 1]
    #[arg(long, value_name = "N")]
    gpus: Option<u32>,
    /// The MIG slice, such as 3g.40gb
    #[arg(long, value_name = "PROFILE")]
    slice: Option<String>,
    /// The node type, for serving on its CPUs
    #[arg(long, value_name = "NAME", conflicts_with_all = ["gpu", "gpus", "slice"])]
    node: Option<String>,
    /// Items in each request, for a model that answers in one pass
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
    /// The size of the KV cache, as the engine logs it at start-up
    #[arg(long, value_name = "N")]
    kv_tokens: Option<u64>,
}

impl Runs {
    /// The rows, and sentences on what was assumed or left out.
    pub fn read(&self, catalog: &Catalog) -> Result<(Vec<Row>, Vec<String>)> {
        let serving = &self.serving;
        let overrides = PartialRun {
            subject: Subject {
                model: serving.model(),
                gpu: self.gpu.clone(),
                gpus: self.gpus,
                slice: self.slice.clone(),
                node: self.node.clone(),
                engine: serving.engine.clone(),
                precision: serving.precision,
                kv_precision: serving.kv_precision,
                pipeline: serving.pipeline,
                expert_parallel: serving.expert_parallel,
                attention_dp: serving.attention_dp,
                draft_tokens: serving.draft_tokens,
            },
            tokens_per_step: serving.tokens_per_step,
            input: serving.input,
            output: serving.output,
            batch: self.batch,
            max_sequences: serving.max_sequences,
            max_batch_tokens: serving.max_batch_tokens,
            kv_tokens: self.kv_tokens,
            ..PartialRun::default()
        };
        let read = benchmark::read(&self.files, &overrides, catalog)?;
        let has_tokens = read.rows.iter().any(|row| row.lengths.is_some());
        serving.refuse_token_options(has_tokens)?;
        refuse(
            &[("--kv-tokens", self.kv_tokens.is_some() && !has_tokens)],
            NO_TOKENS,
        )?;
        Ok((read.rows, read.notes))
    }
}
