//! Our own table: a row for each run.

use crate::benchmark::format::{Findings, Format, each_row};
use crate::benchmark::line::{Line, key};
use crate::benchmark::measure::{Measure, Measures};
use crate::benchmark::partial_run::PartialRun;
use crate::benchmark::pools::{PartialPool, PartialPools};
use crate::benchmark::subject::Subject;
use crate::demand::{Arrivals, Load};
use crate::diagnostic::Result;
use crate::table::{Name, Parsed, Table};

pub(super) const FORMAT: Format = Format::Table {
    knows,
    recognises: |table| table.has(&["concurrency"]) || table.has(&["rate"]),
    read,
};

const SETTINGS: [&str; 39] = [
    "model",
    "gpu",
    "gpus",
    "slice",
    "node",
    "engine",
    "precision",
    "kv_precision",
    "input_min",
    "input_max",
    "output_min",
    "output_max",
    "batch",
    "concurrency",
    "rate",
    "arrivals",
    "requests",
    "max_sequences",
    "max_batch_tokens",
    "kv_tokens",
    "pipeline",
    "expert_parallel",
    "attention_dp",
    "draft_tokens",
    "tokens_per_step",
    "verified_tokens",
    "gpu_memory_share",
    "input_sd",
    "output_sd",
    "replicas",
    "decode_replicas",
    "decode_gpus",
    "prefill_replicas",
    "prefill_gpus",
    "prefill_pipeline",
    "prefill_expert_parallel",
    "prefill_attention_dp",
    "prefill_max_sequences",
    "prefill_max_batch_tokens",
];

/// Our name for a column.
fn column_named(name: &Name) -> Option<&'static str> {
    SETTINGS
        .into_iter()
        .chain(Measure::ALL.map(Measure::column))
        .find(|column| name.is(&key(column)))
}

/// The table may be an earlier output of `predict`.
fn is_given(column: &str) -> bool {
    let is_error = column.starts_with("error_") && column.ends_with("_percent");
    !is_error && !column.starts_with("predicted_")
}

fn knows(name: &Name) -> bool {
    column_named(name).is_some()
}

fn read(table: &Table, findings: &mut Findings) -> Result<()> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        table.all_columns().partition(|cells| knows(cells.name()));
    for cells in &known {
        table.check_unique(cells)?;
    }
    let unused: Vec<&str> = unknown
        .iter()
        .map(|cells| cells.name().text())
        .filter(|name| is_given(name))
        .collect();
    if !unused.is_empty() {
        findings
            .notes
            .push(format!("these columns are not used: {}", unused.join(", ")));
    }
    each_row(table, findings, |row, _| {
        read_row(&Line { table, row }).map(Some)
    })
}

fn read_row(line: &Line) -> Parsed<PartialRun> {
    let precision = |column| {
        line.word(column, "bf16, fp16, fp8, fp4, int8 or int4", |text| {
            text.parse().ok()
        })
    };
    let arrivals = line.word("arrivals", "even or poisson", |text| match text {
        "even" | "constant" => Some(Arrivals::Even),
        "poisson" => Some(Arrivals::Poisson),
        _ => None,
    })?;
    let mut measured = Measures::default();
    for measure in Measure::ALL {
        let column = measure.column();
        measured[measure] = if measure == Measure::Throughput {
            line.number(column)?
        } else {
            line.millis(column, None)?
        };
    }
    let named = line
        .table
        .all_columns()
        .filter(|cells| is_given(cells.name().text()));
    let cells = named.map(|cells| {
        let setting = column_named(cells.name()).filter(|column| SETTINGS.contains(column));
        (
            setting.unwrap_or(cells.name().text()).to_owned(),
            cells.text(line.row).to_owned(),
        )
    });
    Ok(PartialRun {
        subject: Subject {
            model: line.text("model"),
            gpu: line.text("gpu"),
            gpus: line.count("gpus")?,
            slice: line.text("slice"),
            node: line.text("node"),
            engine: line.text("engine"),
            precision: precision("precision")?,
            kv_precision: precision("kv_precision")?,
            pipeline: line.count("pipeline")?,
            expert_parallel: line.count("expert_parallel")?,
            attention_dp: line.count("attention_dp")?,
            draft_tokens: line.count("draft_tokens")?,
        },
        input: line.lengths("input_min", "input_max")?,
        output: line.lengths("output_min", "output_max")?,
        load: Load {
            clients: line.count("concurrency")?,
            rate: line.number("rate")?,
        },
        arrivals,
        requests: line.count("requests")?,
        batch: line.count("batch")?,
        max_sequences: line.count("max_sequences")?,
        max_batch_tokens: line.count("max_batch_tokens")?,
        kv_tokens: line.count("kv_tokens")?.map(u64::from),
        gpu_memory_share: line.number("gpu_memory_share")?,
        tokens_per_step: line.number("tokens_per_step")?,
        verified_tokens: line.count("verified_tokens")?,
        deviations: [line.number("input_sd")?, line.number("output_sd")?],
        sent: Vec::new(),
        pools: read_pools(line)?,
        measured,
        cells: cells.collect(),
    })
}

fn read_pools(line: &Line) -> Parsed<PartialPools> {
    Ok(PartialPools {
        replicas: line.count("replicas")?,
        prefill: PartialPool {
            replicas: line.count("prefill_replicas")?,
            gpus: line.count("prefill_gpus")?,
            pipeline: line.count("prefill_pipeline")?,
            expert_parallel: line.count("prefill_expert_parallel")?,
            attention_dp: line.count("prefill_attention_dp")?,
            max_sequences: line.count("prefill_max_sequences")?,
            max_batch_tokens: line.count("prefill_max_batch_tokens")?,
        },
        decode_replicas: line.count("decode_replicas")?,
        decode_gpus: line.count("decode_gpus")?,
    })
}
