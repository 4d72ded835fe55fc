//! A run as far as a file or the command line describes it, and its checks.

use indexmap::IndexMap;

use super::measure::{Measure, Measures};
use super::pools::PartialPools;
use super::row::Row;
use super::subject::Subject;
use crate::catalog::Catalog;
use crate::demand::{Arrivals, Lengths, Load};
use crate::diagnostic::{Error, Place, Result};
use crate::perf::Engine;
use crate::study::EngineLimits;
use crate::units::Exact;

#[derive(Clone, Debug, Default)]
pub(crate) struct PartialRun {
    pub subject: Subject,
    pub input: Option<Lengths>,
    pub output: Option<Lengths>,
    pub load: Load,
    pub arrivals: Option<Arrivals>,
    pub requests: Option<u32>,
    /// Items in each request.
    pub batch: Option<u32>,
    pub max_sequences: Option<u32>,
    pub max_batch_tokens: Option<u32>,
    pub kv_tokens: Option<u64>,
    pub gpu_memory_share: Option<f64>,
    pub tokens_per_step: Option<f64>,
    pub verified_tokens: Option<u32>,
    /// Of the input and the output.
    pub deviations: [Option<f64>; 2],
    /// The input and output tokens of every request, where the file has them.
    pub sent: Vec<(u32, u32)>,
    pub pools: PartialPools,
    pub measured: Measures,
    /// The row as it was typed, if it came from our own table.
    pub cells: IndexMap<String, String>,
}

pub(super) const MOST_REQUESTS: u32 = 10_000_000;
const MOST_AT_ONCE: u32 = 1_000_000;
/// Beyond what any model writes at once. Fitting longer answers would take minutes.
const MOST_OUTPUT_TOKENS: f64 = 1e6;
/// Where a row gives no count. vLLM's benchmarks commonly send ten requests a client.
const REQUESTS_PER_CLIENT: u32 = 10;
const REQUESTS_AT_A_RATE: u32 = 2000;

fn check(column: &str, value: Option<f64>, least: f64, most: f64) -> Result<()> {
    match value {
        Some(value) if !(least..=most).contains(&value) => {
            Err(Error::new(format!("`{column}` cannot be {value}"))
                .help(format!("give a value from {least} to {most}")))
        }
        _ => Ok(()),
    }
}

impl PartialRun {
    /// What it knows, under the columns of our own table.
    fn to_cells(&self) -> IndexMap<String, String> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let Subject {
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
        } = self.subject.clone();
        let settings = [
            ("model", model),
            ("gpu", gpu),
            ("gpus", text(gpus)),
            ("slice", slice),
            ("node", node),
            ("engine", engine),
            ("precision", text(precision)),
            ("kv_precision", text(kv_precision)),
            ("pipeline", text(pipeline)),
            ("expert_parallel", text(expert_parallel)),
            ("attention_dp", text(attention_dp)),
            ("draft_tokens", text(draft_tokens)),
            ("tokens_per_step", text(self.tokens_per_step)),
            ("input_min", text(self.input.map(|lengths| lengths.min))),
            ("input_max", text(self.input.map(|lengths| lengths.max))),
            ("output_min", text(self.output.map(|lengths| lengths.min))),
            ("output_max", text(self.output.map(|lengths| lengths.max))),
            ("batch", text(self.batch)),
            ("concurrency", text(self.load.clients)),
            ("rate", text(self.load.rate)),
            (
                "arrivals",
                text(self.arrivals.map(|arrivals| {
                    if arrivals == Arrivals::Even {
                        "even"
                    } else {
                        "poisson"
                    }
                })),
            ),
            ("requests", text(self.requests)),
            ("max_sequences", text(self.max_sequences)),
            ("max_batch_tokens", text(self.max_batch_tokens)),
            ("kv_tokens", text(self.kv_tokens)),
        ];
        let measured = Measure::ALL.map(|measure| (measure.column(), text(self.measured[measure])));
        settings
            .into_iter()
            .chain(measured)
            .filter_map(|(column, value)| Some((column.to_owned(), value?)))
            .collect()
    }

    /// Takes the subject, lengths and limits that `over` gives in place of its own.
    pub(super) fn overridden_by(self, over: &Self) -> Self {
        let mut merged = Self {
            subject: self.subject.overridden_by(over.subject.clone()),
            input: over.input.or(self.input),
            output: over.output.or(self.output),
            sent: if over.input.or(over.output).is_some() {
                Vec::new()
            } else {
                self.sent
            },
            batch: over.batch.or(self.batch),
            max_sequences: over.max_sequences.or(self.max_sequences),
            max_batch_tokens: over.max_batch_tokens.or(self.max_batch_tokens),
            kv_tokens: over.kv_tokens.or(self.kv_tokens),
            tokens_per_step: over.tokens_per_step.or(self.tokens_per_step),
            ..self
        };
        let changed = if merged.cells.is_empty() {
            merged.to_cells()
        } else {
            over.to_cells()
        };
        merged.cells.extend(changed);
        merged
    }

    fn check_ranges(&self) -> Result<()> {
        let counts = [
            ("concurrency", self.load.clients, MOST_AT_ONCE),
            (
                "batch",
                self.batch,
                MOST_AT_ONCE / self.load.clients.unwrap_or(1).max(1),
            ),
            ("requests", self.requests, MOST_REQUESTS),
            ("max_sequences", self.max_sequences, MOST_AT_ONCE),
            ("max_batch_tokens", self.max_batch_tokens, u32::MAX),
        ];
        for (column, count, most) in counts {
            check(column, count.map(f64::from), 1.0, most.into())?;
        }
        check(
            "kv_tokens",
            self.kv_tokens.map(|tokens| tokens as f64),
            1.0,
            1e12,
        )?;
        check("gpu_memory_share", self.gpu_memory_share, 0.01, 1.0)?;
        check("input_sd", self.deviations[0], 0.0, 1e6)?;
        check("output_sd", self.deviations[1], 0.0, 1e6)?;
        let longest_answer = self.output.map(|lengths| lengths.max.into());
        check("output_max", longest_answer, 0.0, MOST_OUTPUT_TOKENS)?;
        check("rate", self.load.rate, 1e-4, 1e7)?;
        self.measured
            .known()
            .try_for_each(|(measure, value)| check(measure.column(), Some(value), 1e-5, 1e9))
    }

    fn lengths(&self, is_known_llm: bool) -> Result<Option<(Lengths, Lengths)>> {
        match (self.input, self.output) {
            (Some(_), Some(_)) if self.batch.is_some_and(|batch| batch > 1) => Err(Error::new(
                "a request with token counts cannot hold a `batch`",
            )
            .help("raise `concurrency` instead")),
            (Some(input), Some(output)) => Ok(Some((input, output))),
            (None, None) if !is_known_llm && self.measured[Measure::TpotMean].is_none() => Ok(None),
            _ => Err(
                Error::new("the run does not say how long its prompts and answers were").help(
                    "add `--input` and `--output`, or the columns input_min, input_max, output_min \
                     and output_max",
                ),
            ),
        }
    }

    fn engine(&self) -> Result<Engine> {
        let mut engine = self.subject.settings(self.tokens_per_step)?;
        engine.memory_share = self.gpu_memory_share.map(Exact);
        if let Some((speculation, tokens)) = engine.speculation.zip(self.verified_tokens) {
            engine.speculation = Some(speculation.verifying(tokens)?);
        }
        Ok(engine)
    }

    pub(super) fn resolve(
        mut self,
        catalog: &Catalog,
        place: &Place,
        notes: &mut Vec<String>,
    ) -> Result<Row> {
        self.check_ranges()?;
        if self.load == Load::default() {
            return Err(Error::new("the run has no load")
                .help("give `concurrency` clients, or a `rate` a second"));
        }
        let replicas = self.pools.decode_replicas(&mut self.subject)?;
        self.subject.spell_as(catalog, notes)?;
        self.subject.drop_defaults();
        let entry = self.subject.entry();
        let lengths = self.lengths(catalog.model(&entry.model).is_ok())?;
        let batch = self.batch.unwrap_or(1);
        let load = Load {
            clients: self.load.clients.map(|clients| clients * batch),
            rate: self.load.rate.map(|rate| rate * f64::from(batch)),
        };
        let usual_count = load
            .clients
            .filter(|_| load.rate.is_none())
            .map(|clients| clients * REQUESTS_PER_CLIENT);
        let requests = self
            .requests
            .map(|requests| requests.saturating_mul(batch).min(MOST_REQUESTS));
        let device = entry.device(catalog)?;
        let engine = self.engine()?;
        // A batch timing carries its own limit.
        let sequences = self
            .max_sequences
            .or(lengths.is_none().then_some(MOST_AT_ONCE));
        Ok(Row {
            limits: EngineLimits::of(&device, &engine, sequences, self.max_batch_tokens),
            prefill: self.pools.prefill_pool(&engine, &device, catalog)?,
            engine,
            device,
            replicas,
            deviations: self.deviations,
            sent: self.sent,
            subject: self.subject,
            lengths,
            load,
            arrivals: self.arrivals.unwrap_or_default(),
            requests: requests.or(usual_count).unwrap_or(REQUESTS_AT_A_RATE),
            kv_tokens: self.kv_tokens,
            measured: self.measured,
            cells: self.cells,
            place: place.clone(),
        })
    }
}
