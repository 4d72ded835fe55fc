//! `gpuplan init`: drafts a study from logs, or from a description of the work.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::inputs::{Reading, refuse_unused};
use super::output::{note, print, warn};
use super::overwrite::{Overwrite, Signature};
use super::save::Target;
use super::serving::parsed;
use crate::catalog::Catalog;
use crate::diagnostic::{Result, WarningKind, printable};
use crate::draft::{Options, draft};
use crate::perf::Precision;
use crate::profile::inputs::{Source, Workload};
use crate::study::Pool;
use crate::trace::Kind;
use crate::units::Watts;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("amount").requires("preset")))]
pub(super) struct Args {
    /// Logs of jobs or requests, with any telemetry and lists of nodes. A pattern in quotes is one
    /// log
    #[arg(required_unless_present = "preset", value_name = "FILE")]
    files: Vec<String>,
    #[command(flatten)]
    reading: Reading,
    /// The study to write
    #[arg(short, long, default_value = "study.toml", value_name = "FILE")]
    out: PathBuf,
    /// Replace the study if it exists
    #[arg(long)]
    force: bool,
    /// How fast demand grows in a year, such as 0.4 for 40%
    #[arg(long, value_name = "SHARE", value_parser = growth)]
    growth: Option<f64>,
    /// The years that a design must last, and is costed for [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=30))]
    years: Option<u32>,
    /// The precision of the language models' weights, such as fp8 [default: 16 bits]
    #[arg(long, value_name = "FORMAT", value_parser = parsed::<Precision>)]
    precision: Option<Precision>,
    /// A built-in server and the price that you were quoted for it, such as server-8x-h200=265000. Give one for each quote
    #[arg(long, value_name = "NODE=PRICE", value_parser = quote)]
    quote: Vec<(String, f64)>,
    /// A built-in server and how many you have today, such as server-8x-h100=4, in place of a list of nodes. Give one for each kind
    #[arg(long, value_name = "NODE=COUNT", value_parser = owned)]
    own: Vec<(String, u32)>,
    /// A log of requests that can wait, such as a night's batch. It shares the replicas of a service with its model
    #[arg(long, value_name = "FILE")]
    batch: Vec<String>,
    /// What an API charges for a million input and output tokens, to compare with, such as 0.55,2.19
    #[arg(long, value_name = "IN,OUT", value_parser = api_price)]
    api_price: Option<(f64, f64)>,
    /// A fixed sum to spend on servers. The study then finds the shortest waits for jobs that it buys
    #[arg(long, value_name = "AMOUNT", value_parser = grant)]
    grant: Option<f64>,
    /// The most that all servers together may draw, such as 350kW
    #[arg(long, value_name = "LIMIT", value_parser = parsed::<Watts>)]
    power: Option<Watts>,
    /// The kind of work
    #[arg(long, help_heading = "Work without a log", requires = "amount")]
    #[arg(value_parser = ["chat", "code", "rag", "summarize", "agent", "vision", "training", "experiments"])]
    preset: Option<String>,
    /// People who use the service on a working day
    #[arg(long, help_heading = "Work without a log", group = "amount")]
    users: Option<u32>,
    /// Requests a day, on average
    #[arg(long, help_heading = "Work without a log", group = "amount")]
    requests_per_day: Option<u32>,
    /// GPUs that the jobs keep busy, on average
    #[arg(long, help_heading = "Work without a log", group = "amount")]
    busy_gpus: Option<u32>,
    /// The day that it starts, such as 2027-03-01
    #[arg(
        long,
        help_heading = "Work without a log",
        requires = "preset",
        value_name = "DATE"
    )]
    launch: Option<String>,
}

fn growth(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|growth| (0.0..=10.0).contains(growth))
        .ok_or("give a share from 0 to 10, such as 0.4")
}

fn price(text: &str) -> Option<f64> {
    let amount = text.parse().ok();
    amount.filter(|amount| (1.0..1e10).contains(amount))
}

fn grant(text: &str) -> Result<f64, &'static str> {
    price(text).ok_or("give digits, such as 1500000")
}

fn quote(text: &str) -> Result<(String, f64), &'static str> {
    text.split_once('=')
        .and_then(|(node, amount)| Some((node.to_owned(), price(amount)?)))
        .ok_or("give a server and digits, such as server-8x-h200=265000")
}

fn owned(text: &str) -> Result<(String, u32), &'static str> {
    text.split_once('=')
        .and_then(|(node, count)| Some((node.to_owned(), count.parse().ok()?)))
        .filter(|(_, count)| (1..=Pool::MOST_NODES).contains(count))
        .ok_or("give a server and how many, such as server-8x-h100=4")
}

fn api_price(text: &str) -> Result<(f64, f64), &'static str> {
    let price = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|price| (0.0..1e6).contains(price))
    };
    let prices = text
        .split_once(',')
        .and_then(|(input, output)| price(input).zip(price(output)));
    prices.ok_or("give two prices with a comma between them, such as 0.55,2.19")
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let target = Target {
        path: &args.out,
        overwrite: Overwrite { force: args.force },
        signature: Signature::None,
    };
    target.check()?;
    let catalog = Catalog::builtin();
    let timezone = args.reading.timezone()?;
    let unlisted = args.batch.iter().filter(|path| !args.files.contains(path));
    let files: Vec<String> = args.files.iter().chain(unlisted).cloned().collect();
    let mut inputs = args.reading.read(&files, &catalog)?;
    if let Some((source, kind)) = args.described() {
        let workload = Workload::read(&source, kind, &timezone)?;
        inputs.workloads.push((source, workload));
    }
    let has_jobs = inputs
        .workloads
        .iter()
        .any(|(_, workload)| matches!(workload, Workload::Jobs(_)));
    let has_tokens = |(_, workload): &(Source, Workload)| matches!(workload, Workload::Requests(log) if log.trace.has_tokens);
    let is_for_llms = inputs.workloads.iter().any(has_tokens);
    let holds_tokens = |path: &String| {
        inputs
            .workloads
            .iter()
            .any(|log| log.0.path == *path && has_tokens(log))
    };
    let llms = "requests with token counts";
    refuse_unused(&[
        ("precision", args.precision.is_some() && !is_for_llms, llms),
        ("api-price", args.api_price.is_some() && !is_for_llms, llms),
        ("grant", args.grant.is_some() && !has_jobs, "jobs"),
        ("batch", !args.batch.iter().all(holds_tokens), llms),
        (
            "model",
            args.reading.model.is_some() && !inputs.has_requests(),
            "requests",
        ),
        (
            "gpu",
            args.reading.gpu.is_some() && !has_jobs && inputs.site.hosts.is_empty(),
            "jobs and lists of nodes",
        ),
    ])?;
    let options = Options {
        catalog: &catalog,
        timezone: &timezone,
        folder: args.out.parent().unwrap_or(Path::new("")),
        model: args.reading.model.as_deref(),
        gpu: args.reading.gpu.as_deref(),
        precision: args.precision,
        quotes: &args.quote,
        owned: &args.own,
        batches: &args.batch,
        api_price: args.api_price,
        growth: args.growth,
        years: args.years,
        grant: args.grant,
        power: args.power,
    };
    let draft = draft(&inputs, &options)?;
    target.save(&draft.text)?;
    for (source, workload) in &inputs.workloads {
        // The draft has given each model its own service.
        let open = workload
            .warnings()
            .iter()
            .filter(|warning| warning.kind != WarningKind::MixedModels);
        open.for_each(|warning| warn(&warning.about(&source.path)));
    }
    draft.notes.iter().for_each(|sentence| note(sentence));
    let found = draft.found.join("\n");
    let path = printable(&args.out.to_string_lossy()).into_owned();
    print(
        out,
        &format!(
            "{found}\n\nWrote {path}. Check the lines marked GUESS ({}), then run: gpuplan \
             size {path}\n",
            draft.guesses
        ),
    )
}

impl Args {
    fn described(&self) -> Option<(Source, Kind)> {
        let preset = self.preset.as_deref()?;
        let mut source = Source {
            path: String::new(),
            keys: toml::Table::new(),
        };
        source.set("preset", preset.into());
        let amounts = [
            ("users", self.users),
            ("requests_per_day", self.requests_per_day),
            ("busy_gpus", self.busy_gpus),
        ];
        for (key, amount) in amounts {
            if let Some(amount) = amount {
                source.set(key, amount.into());
            }
        }
        if let Some(date) = &self.launch {
            source.set("launch", date.as_str().into());
        }
        Some((
            source,
            if ["training", "experiments"].contains(&preset) {
                Kind::Jobs
            } else {
                Kind::Requests
            },
        ))
    }
}
