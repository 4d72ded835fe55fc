//! The services in a log of requests, one for each model, and SLAs to start from.

use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use toml::Value;

use super::text::{self, Text, inline, round_up};
use super::{Options, name_of, window};
use crate::catalog::{Catalog, NodeType};
use crate::demand::Loaded;
use crate::diagnostic::{Error, Result};
use crate::perf::Precision;
use crate::profile::Spread;
use crate::profile::gpu_time::{Replica, model_in_log};
use crate::profile::inputs::Source;
use crate::trace::{RequestTrace, SamplingFactor};
use crate::units::{Time, grouped};

const MOST_SERVICES: usize = 8;
const USUAL_LLM: &str = "llama-3.1-8b";
const USUAL_OTHER: &str = "resnet50";

pub(super) struct Service {
    pub name: String,
    pub count: usize,
    pub span: Time,
    pub is_batch: bool,
    /// The minutes of each hour that are replayed.
    sample: u32,
    source: Source,
    is_assumed: bool,
    model: String,
    model_source: ModelSource,
    /// Only for a language model.
    pub precision: Option<Precision>,
    /// Of prompts and outputs.
    tokens: Option<(Spread, Spread)>,
    /// The most tokens in a request, prompt and answer together.
    longest: u32,
    /// Requests a second in the busiest minute.
    peak_rate: f64,
    sla: Value,
    sla_is_recorded: bool,
    shows_reuse: bool,
    /// Batches that share its replicas.
    tiers: Vec<Service>,
}

enum ModelSource {
    /// The log or the user names a built-in model.
    Known,
    /// Nothing names one, so it is a guess.
    Unnamed,
    /// The log has this name, which is not built in, so it is a guess.
    NotBuiltIn(String),
}

/// `times` rise.
fn busiest_minute(times: impl Iterator<Item = Time>) -> u64 {
    let mut current = 0;
    let mut count = 0;
    let mut busiest = 0;
    for minute in times.map(|time| time.nanos() / Time::MINUTE.nanos()) {
        count = if minute == current { count + 1 } else { 1 };
        current = minute;
        busiest = busiest.max(count);
    }
    busiest
}

/// The minutes of each hour that keep a simulation to a few seconds.
fn sample(requests: f64, span: Time, loosest_limit: Time) -> u32 {
    const QUICK: f64 = 2e6;
    let is_sound = |minutes: &u32| {
        span >= SamplingFactor::SHORTEST_LOG
            && Time::MINUTE * (*minutes).into() >= SamplingFactor::shortest_sample(loosest_limit)
    };
    let is_slow = |minutes: u32| requests * f64::from(minutes) / 60.0 > QUICK;
    [20, 10, 5, 2, 1]
        .into_iter()
        .filter(is_sound)
        .fold(
            60,
            |longer, next| if is_slow(longer) { next } else { longer },
        )
}

/// Each batch goes to the first service with its model.
pub(super) fn with_batches_as_tiers(all: Vec<Service>) -> Result<Vec<Service>> {
    let (batches, mut services): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|service| service.is_batch);
    for batch in batches {
        let names_no_model = matches!(batch.model_source, ModelSource::Unnamed);
        let can_serve = |service: &&mut Service| {
            service.has_tokens() && (names_no_model || service.model == batch.model)
        };
        let Some(host) = services.iter_mut().find(can_serve) else {
            let cause = format!(
                "no service runs `{}`, the model of the batch {}",
                batch.model, batch.source.path
            );
            return Err(Error::new(cause)
                .help("name the file without --batch, to give it replicas of its own"));
        };
        // A sample would cut the backlog that a batch is.
        host.sample = 60;
        host.tiers.push(batch);
    }
    Ok(services)
}

/// Requests beyond a model's context would be rejected on any hardware, though the log shows that
/// they were sent. Gives a note for each such model.
pub(super) fn extend_contexts(
    services: &[Service],
    catalog: &Catalog,
    text: &mut Text,
) -> Vec<String> {
    let mut longest: IndexMap<&str, u32> = IndexMap::new();
    for service in services {
        let most = longest.entry(&service.model).or_default();
        let tiers = service.tiers.iter().map(|tier| tier.longest);
        *most = tiers.fold(service.longest.max(*most), u32::max);
    }
    let extend = |(model, tokens): (&str, u32)| {
        let context = catalog
            .model(model)
            .ok()?
            .context
            .filter(|context| *context < tokens)?;
        let (needed, context) = (grouped(tokens.into()), grouped(context.into()));
        text.table(&format!("models.{}", text::key(model)), "");
        text.set("like", model, "");
        text.guess(
            "context",
            tokens,
            &format!("the longest request; the model's own is {context}"),
        );
        Some(format!(
            "Requests run to {needed} tokens, but the context of {model} is {context}. The study assumes \
             that yours is extended."
        ))
    };
    longest.into_iter().filter_map(extend).collect()
}

impl Service {
    /// A short log repeats every hour, which a night's batch does not. Gives a note where the logs
    /// are too short to say so.
    pub fn run_batches_daily(&mut self, horizon: Time) -> Option<String> {
        let mut nights = self.tiers.iter_mut().filter(|tier| tier.span < Time::DAY);
        if window::whole_days(horizon).is_none() {
            return nights.next().map(|night| {
                format!(
                    "The logs cover under a day, so the batch {} counts as several a day, which overstates its \
                     cost. Give a day of the other requests.",
                    night.source.path
                )
            });
        }
        nights.for_each(|night| night.source.set("daily", true.into()));
        None
    }

    pub fn replayed(&self) -> f64 {
        self.count as f64 * f64::from(self.sample) / 60.0
    }

    pub fn has_tokens(&self) -> bool {
        self.tokens.is_some()
    }

    pub fn all(
        source: &Source,
        loaded: &Loaded<RequestTrace>,
        options: &Options,
    ) -> Result<Vec<Self>> {
        let trace = &loaded.trace;
        let mut source = source.clone();
        let kept = window::dense_part(trace.requests.iter().map(|request| request.time), &source);
        window::set(&kept, trace.start, options.timezone, &mut source);
        let rows =
            || (0..trace.requests.len()).filter(|at| kept.contains(&trace.requests[*at].time));
        let mut counts: IndexMap<Option<&str>, usize> = IndexMap::new();
        for at in rows() {
            *counts.entry(trace.recorded.model(at)).or_default() += 1;
        }
        counts.sort_by(|_, a, _, b| b.cmp(a));
        // `where` matches without regard to case, so spellings that differ only so are one model.
        let mut groups: IndexMap<String, IndexSet<Option<&str>>> = IndexMap::new();
        for model in counts.keys() {
            let key = model.unwrap_or("").to_ascii_lowercase();
            let has_own = groups.len() < MOST_SERVICES || groups.contains_key(&key);
            groups
                .entry(if has_own { key } else { String::new() })
                .or_default()
                .insert(*model);
        }
        let service = |(key, models): (&String, &IndexSet<Option<&str>>)| {
            let mut source = source.clone();
            let logged = models[0].filter(|_| !key.is_empty());
            let mut name = name_of(&source);
            if groups.len() > 1 {
                let names: Vec<&str> = models.iter().map(|model| model.unwrap_or("")).collect();
                source.set(
                    "where.model",
                    if let [one] = names[..] {
                        one.into()
                    } else {
                        names.into()
                    },
                );
                name = logged
                    .map_or("other", |model| model.rsplit('/').next().unwrap_or(model))
                    .to_owned();
            }
            let own_rows = rows().filter(|at| models.contains(&trace.recorded.model(*at)));
            Self::from_rows(name, source, loaded, logged, own_rows, options)
        };
        groups.iter().map(service).collect()
    }

    fn from_rows(
        name: String,
        source: Source,
        loaded: &Loaded<RequestTrace>,
        logged: Option<&str>,
        rows: impl Iterator<Item = usize> + Clone,
        options: &Options,
    ) -> Result<Self> {
        let trace = &loaded.trace;
        let catalog = options.catalog;
        let requests = || rows.clone().map(|at| trace.requests[at]);
        let input = Spread::from_values(requests().map(|request| request.input_tokens.into()));
        let output = Spread::from_values(requests().map(|request| request.output_tokens.into()));
        let tokens = input.zip(output).filter(|_| trace.has_tokens);
        let known = logged
            .and_then(|name| model_in_log(catalog, name))
            .or(options.model);
        if let Some(model) = known.filter(|model| tokens.is_none() && catalog.model(model).is_ok())
        {
            let help = format!(
                "assume some with --set {}:preset=chat, or map them with `columns`",
                source.path
            );
            return Err(Error::new(format!(
                "`{model}` is a language model, but the log has no token counts"
            ))
            .help(help));
        }
        let busiest = busiest_minute(requests().map(|request| request.time));
        let span = requests()
            .last()
            .zip(requests().next())
            .map_or(Time::ZERO, |(last, first)| last.time - first.time);
        let count = rows.clone().count();
        let is_reused = |at: usize| {
            let blocks = trace.prefixes.as_ref().map(|blocks| blocks.for_request(at));
            trace.recorded.cached(at) > 0 || blocks.is_some_and(|blocks| !blocks.is_empty())
        };
        let shows_reuse = tokens.is_some() && rows.clone().any(is_reused);
        let mut service = Self {
            name,
            count,
            span,
            is_batch: options.batches.contains(&source.path),
            sample: 60,
            source,
            is_assumed: loaded.is_assumed,
            model: known
                .unwrap_or(if tokens.is_some() {
                    USUAL_LLM
                } else {
                    USUAL_OTHER
                })
                .to_owned(),
            model_source: match (known, logged) {
                (Some(_), _) => ModelSource::Known,
                (None, None) => ModelSource::Unnamed,
                (None, Some(logged)) => ModelSource::NotBuiltIn(logged.to_owned()),
            },
            precision: options.precision.filter(|_| tokens.is_some()),
            tokens,
            longest: requests()
                .map(|request| request.input_tokens.saturating_add(request.output_tokens))
                .max()
                .unwrap_or_default(),
            peak_rate: busiest as f64 / span.clamp(Time::SECOND, Time::MINUTE).secs(),
            sla: Value::Array(Vec::new()),
            sla_is_recorded: false,
            shows_reuse,
            tiers: Vec::new(),
        };
        let recorded = |time: &dyn Fn(usize) -> Option<Time>| {
            Spread::from_values(rows.clone().filter_map(time).map(Time::secs))
                .map(|spread| spread.p99)
        };
        let loosest = service.propose_sla(
            recorded(&|at| trace.recorded.ttft(at)),
            recorded(&|at| trace.recorded.latency(at)),
            catalog,
        )?;
        service.sample = sample(count as f64 * options.growth_factor(), span, loosest);
        Ok(service)
    }

    /// What the log shows that users get today, or else usual limits, eased where an idle H100
    /// would come near them. Gives the longest of them.
    fn propose_sla(
        &mut self,
        ttft: Option<f64>,
        latency: Option<f64>,
        catalog: &Catalog,
    ) -> Result<Time> {
        let node = Arc::new(NodeType::holding(catalog.gpu("h100-sxm")?, 8)?);
        let long_prompt = self.tokens.map_or(0.0, |(input, _)| input.p99);
        let (first, each) = self
            .replica(catalog, &node)
            .map_or((0.0, 0.0), |replica| replica.unloaded(long_prompt));
        let limit = |seconds: f64| Value::from(round_up(Time::from_secs_f64(seconds)).1);
        let is_llm = catalog.model(&self.model).is_ok();
        let (recorded, usual) = if is_llm { (ttft, 2.0) } else { (latency, 0.2) };
        let recorded = recorded.filter(|seconds| *seconds > 2.0 * first);
        let (loosest, first) = round_up(Time::from_secs_f64(
            recorded.unwrap_or(f64::max(usual, 4.0 * first)),
        ));
        let first = Value::from(first);
        let objective = if is_llm {
            inline([
                ("ttft", first),
                ("tpot", limit(f64::max(0.05, 4.0 * each))),
                ("share", 0.99.into()),
            ])
        } else {
            inline([("latency", first), ("share", 0.99.into())])
        };
        self.sla = vec![objective].into();
        self.sla_is_recorded = recorded.is_some();
        Ok(loosest)
    }

    fn mean_tokens(&self) -> (f64, f64) {
        self.tokens
            .map_or((0.0, 0.0), |(input, output)| (input.mean, output.mean))
    }

    fn replica(&self, catalog: &Catalog, node: &Arc<NodeType>) -> Option<Replica> {
        let (input, output) = self.mean_tokens();
        let longest = self
            .tokens
            .map_or(0.0, |(input, output)| input.p99 + output.p99) as u64;
        Replica::smallest(
            catalog,
            &self.model,
            self.precision,
            node,
            Replica::batch_tokens(input, output).max(longest),
        )
    }

    /// Loose bounds on the GPUs that it needs, if it fits on such a node at all.
    pub fn gpus_on(&self, catalog: &Catalog, node: &Arc<NodeType>) -> Option<(f64, f64)> {
        let replica = self.replica(catalog, node)?;
        let (input, output) = self.mean_tokens();
        let seconds = replica.seconds(input, output);
        let mean_rate = self.count as f64 / self.span.max(Time::MINUTE).secs();
        let fewest_replicas = (seconds * mean_rate / 3.0).max(0.5);
        // A batch can wait, so its peak does not count.
        let of_tier = |tier: &Self| {
            let (input, output) = tier.mean_tokens();
            replica.seconds(input, output) * tier.count as f64 / tier.span.max(Time::HOUR).secs()
        };
        let busy = seconds * self.peak_rate + self.tiers.iter().map(of_tier).sum::<f64>();
        let most_replicas = (busy * 3.0).ceil().max(1.0);
        let gpus = f64::from(replica.gpus);
        Some((fewest_replicas * gpus, most_replicas * gpus))
    }

    fn extent(&self) -> String {
        format!(
            "{} requests over {}{}",
            grouped(self.count as f64),
            self.span,
            if self.is_assumed { ", assumed" } else { "" }
        )
    }

    /// Gives a line that sums up each.
    pub fn write_tiers(&self, folder: &Path, text: &mut Text) -> Vec<String> {
        let mut names = IndexSet::new();
        let write = |(tier, priority): (&Self, u32)| {
            let name = format!(
                "{}.tiers.{}",
                self.name,
                text::unique(&tier.name, &mut names)
            );
            text.table(&format!("services.{name}"), &tier.extent());
            text.set("trace", text::trace(&tier.source, folder), "");
            text.set("priority", priority, "the service's own requests go first");
            text.guess(
                "max_sequences",
                16,
                "on each replica; more would slow the others' tokens",
            );
            let objective = inline([("deadline", "8h".into()), ("share", 0.99.into())]);
            text.guess("sla", vec![objective], "put in how long it can wait");
            format!("{name}: {}", tier.extent())
        };
        self.tiers.iter().zip(1..).map(write).collect()
    }

    /// Gives a line that sums it up.
    pub fn write(&self, options: &Options, text: &mut Text) -> String {
        let name = &self.name;
        let found = self.extent();
        text.table(&format!("services.{name}"), &found);
        text.set("trace", text::trace(&self.source, options.folder), "");
        if self.sample < 60 {
            text.set(
                "sample",
                format!("{}m", self.sample),
                "of each hour, for speed; confirm the answer without it",
            );
        }
        if self.span < Time::HOUR * 12 && self.span > Time::ZERO && !self.is_assumed {
            text.comment(
                "So short a log misses the day's peak; shape = \"office\" in its trace gives it a \
                 week.",
            );
        }
        match &self.model_source {
            ModelSource::Known => text.set("model", &*self.model, ""),
            ModelSource::Unnamed => text.guess(
                "model",
                &*self.model,
                "`gpuplan catalog models` lists others",
            ),
            ModelSource::NotBuiltIn(logged) => text.guess(
                "model",
                &*self.model,
                &format!("`{logged}` is not built in; see `gpuplan catalog models`"),
            ),
        }
        if self.shows_reuse {
            text.set(
                "prefix_cache",
                true,
                "the log shows that prompts are reused",
            );
            text.comment("routing = \"cache-aware\" finds far more of them cached, if your router can do that.");
        }
        let advice = if self.sla_is_recorded {
            "starts from what 99% of the logged requests got"
        } else {
            "put in what you promise"
        };
        text.guess("sla", self.sla.clone(), advice);
        if let Some((input, output)) = options.api_price.filter(|_| self.has_tokens()) {
            let prices = inline([("input", input.into()), ("output", output.into())]);
            text.set("api_price", prices, "for a million tokens");
        }
        format!("{name}: {found}")
    }
}
