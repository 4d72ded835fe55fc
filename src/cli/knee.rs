//! `gpuplan knee`: load-tests one model on each GPU and slice.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::destination::Destination;
use super::output::{note, progress};
use super::serving::{Serving, parsed};
use crate::catalog::{Catalog, NodeType};
use crate::demand::read_requests;
use crate::diagnostic::{Error, Result};
use crate::knee::{KneeSpec, Offer, Sizes, knee};
use crate::perf::{Admission, Engine, Layout, Library, Speculation};
use crate::report;
use crate::study::{EngineLimits, RequestObjective, Supply};
use crate::trace::{ReadContext, TraceSpec};
use crate::units::{Share, Time};

const SAVED: &str = "knee.json";
/// Each is simulated, for thousands of requests at each rate.
const MOST_STEPS_A_PROMPT: u32 = 1000;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.required(true)))]
#[command(group(clap::ArgGroup::new("sla").required(true).multiple(true)))]
pub(super) struct Args {
    #[command(flatten)]
    serving: Serving,
    /// Take the token counts from this request trace
    #[arg(long, value_name = "FILE", conflicts_with_all = ["input", "output"])]
    trace: Option<String>,
    /// Limit on the time to the first token, such as 2s
    #[arg(long, group = "sla", value_parser = parsed::<Time>, value_name = "TIME")]
    ttft: Option<Time>,
    /// Limit on the time for each further token, such as 40ms
    #[arg(long, group = "sla", value_parser = parsed::<Time>, value_name = "TIME")]
    tpot: Option<Time>,
    /// Limit on the time for a whole request
    #[arg(long, group = "sla", value_parser = parsed::<Time>, value_name = "TIME")]
    latency: Option<Time>,
    /// The share of requests that must keep every limit
    #[arg(long, default_value = "0.99", value_parser = share)]
    share: Share,
    /// Test only these GPUs
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    gpu: Vec<String>,
    /// Test only these node types
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    node: Vec<String>,
    /// Which prices to use
    #[arg(long, default_value = "on-demand", value_parser = supply)]
    supply: Supply,
    /// A file of [[timing]] tables, as `calibrate` writes; it may add GPUs, models and nodes too
    #[arg(long, visible_alias = "include", value_name = "FILE")]
    timing: Vec<PathBuf>,
    /// The same seed gives the same requests
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// List every option, with why it cannot run
    #[arg(long, conflicts_with = "json")]
    all: bool,
    #[command(flatten)]
    destination: Destination,
}

fn share(text: &str) -> Result<Share, String> {
    let share = text
        .parse()
        .ok()
        .filter(|share| *share > 0.0 && *share <= 1.0);
    share
        .map(Share::new)
        .ok_or_else(|| "give a share above 0 and up to 1, such as 0.99".to_owned())
}

fn supply(text: &str) -> Result<Supply, String> {
    let choices = [
        Supply::OnDemand,
        Supply::Reserved1y,
        Supply::Reserved3y,
        Supply::Spot,
    ];
    let found = choices.into_iter().find(|supply| supply.name() == text);
    found.ok_or_else(|| format!("use one of {}", choices.map(Supply::name).join(", ")))
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    args.destination
        .check(&[SAVED, "knee-curves.csv"], "knee")?;
    let library = args.serving.library(&args.timing)?;
    let spec = args.spec()?;
    if spec
        .engine
        .engine
        .as_deref()
        .and_then(Admission::of)
        .is_none()
        || matches!(spec.sizes, Sizes::Uncounted)
    {
        library.timings.check_engine(&spec.engine)?;
    }
    let offers = args.offers(&library, &spec.engine)?;
    let bar = progress(offers.len(), "options");
    let results = knee(&spec, &offers, &library, &|| bar.inc(1));
    bar.finish_and_clear();
    let results = results?;
    let summary = report::knee::summary(&results, args.all);
    args.destination
        .deliver(SAVED, &results, report::files::for_knee, summary, out)
}

impl Args {
    fn spec(&self) -> Result<KneeSpec> {
        let serving = &self.serving;
        let usual = EngineLimits::default();
        let sizes = self.sizes()?;
        let has_tokens = !matches!(sizes, Sizes::Uncounted);
        serving.refuse_token_options(has_tokens)?;
        let max_batch_tokens = serving.max_batch_tokens.unwrap_or(usual.max_batch_tokens);
        if serving
            .input
            .is_some_and(|input| input.max / max_batch_tokens > MOST_STEPS_A_PROMPT)
        {
            return Err(Error::new(format!(
                "a prompt would take over {MOST_STEPS_A_PROMPT} steps"
            ))
            .help("raise --max-batch-tokens, or lower --input"));
        }
        Ok(KneeSpec {
            engine: Engine {
                model: serving.model().unwrap_or_default(),
                precision: serving.precision,
                kv_precision: serving.kv_precision,
                engine: serving.engine.clone(),
                layout: Layout::new(
                    serving.pipeline,
                    serving.expert_parallel,
                    serving.attention_dp,
                )?,
                speculation: Speculation::new(serving.draft_tokens, serving.tokens_per_step)?,
                ..Engine::default()
            },
            sizes,
            objective: RequestObjective::new(self.ttft, self.tpot, self.latency, self.share),
            max_sequences: serving.max_sequences,
            max_batch_tokens: serving.max_batch_tokens,
            supply: self.supply,
            seed: self.seed,
        })
    }

    fn sizes(&self) -> Result<Sizes> {
        match (&self.trace, self.serving.input, self.serving.output) {
            (Some(path), ..) => {
                let context = ReadContext {
                    folder: Path::new(""),
                    timezone: &jiff::tz::TimeZone::UTC,
                    seed: self.seed,
                };
                let loaded = read_requests(&TraceSpec::at(path), &context)?;
                let warnings = loaded.warnings.iter().map(|warning| &warning.message);
                warnings
                    .chain(&loaded.notes)
                    .for_each(|sentence| note(sentence));
                Sizes::from_trace(path, &loaded.trace).ok_or_else(|| {
                    Error::new(format!("{path} has no token counts"))
                        .help("give --input and --output, or no trace")
                })
            }
            (None, Some(input), Some(output)) => Ok(Sizes::Uniform(input, output)),
            (None, None, None) => Ok(Sizes::Uncounted),
            _ => Err(Error::new("--input and --output go together")
                .help("give both, as in --input 1000 --output 200")),
        }
    }

    fn offers(
        &self,
        Library { catalog, timings }: &Library,
        engine: &Engine,
    ) -> Result<Vec<Offer>> {
        let price = |node: &NodeType| match self.supply {
            Supply::OnDemand => node.hourly.on_demand,
            Supply::Reserved1y => node.hourly.reserved_1y,
            Supply::Reserved3y => node.hourly.reserved_3y,
            Supply::Spot => node.hourly.spot,
            Supply::Buy | Supply::Lease | Supply::Existing => None,
        };
        let nodes = self.nodes(catalog)?;
        let gpus: Vec<_> = self
            .gpu
            .iter()
            .map(|name| catalog.gpu(name))
            .collect::<Result<_>>()?;
        let is_held = |name: &String| {
            nodes
                .iter()
                .any(|node| node.gpu.as_ref().is_some_and(|gpu| gpu.name == *name))
        };
        if let Some(name) = self
            .gpu
            .iter()
            .find(|name| !self.node.is_empty() && !is_held(name))
        {
            return Err(
                Error::new(format!("no node that --node names has a {name}"))
                    .help("remove one of the two"),
            );
        }
        let is_wanted = |name: &String| {
            (gpus.is_empty() || self.gpu.contains(name)) && (self.node.is_empty() || is_held(name))
        };
        let on_gpus = catalog.gpus().filter(|gpu| is_wanted(&gpu.name));
        let serving = &self.serving;
        let is_open = serving
            .pipeline
            .or(serving.expert_parallel)
            .or(serving.attention_dp)
            .is_none();
        let offers_of = |gpu| {
            let mut offers = Offer::parts_of(gpu, &nodes, &price);
            // A node that was asked for is not replaced by an imagined larger one.
            offers.retain(|offer| {
                let holds_it = |node: &&Arc<NodeType>| {
                    node.gpus >= offer.device.part.gpus()
                        && node.gpu_name() == offer.device.node.gpu_name()
                };
                self.node.is_empty() || nodes.iter().any(holds_it)
            });
            Offer::for_engine(offers, engine, is_open, catalog, &price)
        };
        let mut offers: Vec<Offer> = on_gpus.flat_map(offers_of).collect();
        let serves_on_cpus = |node: &&&Arc<NodeType>| {
            node.gpu.is_none() || timings.has_cpus_of(&engine.model, &node.name)
        };
        let on_cpus = nodes
            .iter()
            .filter(|_| gpus.is_empty() || !self.node.is_empty())
            .filter(serves_on_cpus);
        offers.extend(on_cpus.map(|node| Offer {
            layout: engine.layout,
            ..Offer::cpus(node, &price)
        }));
        Ok(offers)
    }

    fn nodes<'a>(&self, catalog: &'a Catalog) -> Result<Vec<&'a Arc<NodeType>>> {
        self.node
            .iter()
            .try_for_each(|name| catalog.node(name).map(|_| ()))?;
        Ok(catalog
            .nodes()
            .filter(|node| {
                self.node.is_empty() && node.withdrawn_on.is_none()
                    || self.node.contains(&node.name)
            })
            .collect())
    }
}
