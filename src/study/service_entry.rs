//! `[services.NAME]`: what is asked of a service, once its trace is read.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::changes::StepEntry;
use super::check::{Under, check_each, unused};
use super::reuse_entry::ReuseEntry;
use super::tier_entry::{self, TierEntry};
use super::{PrefixCache, RequestObjective, Routing, Service, Tier, TokenPrices, Traffic, Typical};
use crate::diagnostic::{Error, Result, Warning, WarningKind, optional};
use crate::random::seed_for;
use crate::trace::{RequestTrace, SamplingFactor, TraceSpec};
use crate::units::{Share, Time};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Service")]
pub(super) struct ServiceEntry {
    /// A log of requests, or a table that says how to read one or describes the work.
    pub trace: TraceSpec,
    /// From the catalog or a `[[timing]]`.
    model: String,
    /// Which replica takes a request. By default `least-loaded`.
    #[serde(default)]
    routing: Routing,
    /// Objectives, all of which must be met.
    #[serde(default)]
    sla: Vec<RequestObjective>,
    /// Use what the log says of cached prefixes: its blocks, its conversations or its counts.
    prefix_cache: Option<bool>,
    /// This share of every prompt is cached, in place of `prefix_cache`.
    prefix_hit_rate: Option<Share>,
    /// What prompts have in common, where the log does not say. It turns `prefix_cache` on.
    pub reuse: Option<ReuseEntry>,
    /// Less urgent traffic that shares the replicas, by name.
    #[serde(default)]
    pub tiers: IndexMap<String, TierEntry>,
    /// The longest that a request waits for its work to begin.
    timeout: Option<Time>,
    /// The most requests that may wait at one replica.
    max_queue: Option<u32>,
    /// Replay only so much of each hour, in slow motion.
    pub sample: Option<Time>,
    /// A year, in place of `demand.growth`.
    pub growth: Option<f64>,
    /// The date from which it runs, at the load of its trace.
    #[serde(default, deserialize_with = "crate::catalog::date")]
    #[schemars(with = "Option<String>")]
    pub starts: Option<Date>,
    /// The date from which it no longer runs.
    #[serde(default, deserialize_with = "crate::catalog::date")]
    #[schemars(with = "Option<String>")]
    pub ends: Option<Date>,
    /// Steps in its load, such as a launch or a new team.
    #[serde(default)]
    pub steps: Vec<StepEntry>,
    /// What a hosted API charges, for `size` to compare with.
    api_price: Option<TokenPrices>,
}

impl ServiceEntry {
    /// Whether its replicas look prompts up. `by_default` decides where nothing in the table does.
    pub fn caches_blocks(&self, by_default: bool) -> bool {
        let is_implied = by_default || self.routing.reads_prefixes() || self.reuse.is_some();
        self.prefix_hit_rate.is_none() && self.prefix_cache.unwrap_or(is_implied)
    }

    fn prefix_cache(&self, trace: &RequestTrace) -> Option<PrefixCache> {
        let is_assumed = trace
            .prefixes
            .as_ref()
            .is_some_and(|blocks| blocks.is_assumed);
        if is_assumed {
            Some(PrefixCache::Assumed {
                kept: Share::new(1.0),
            })
        } else if !self.caches_blocks(false) {
            self.prefix_hit_rate.map(PrefixCache::HitRate)
        } else if trace.prefixes.is_some() {
            Some(PrefixCache::Blocks)
        } else {
            trace
                .recorded
                .has_cache_hits()
                .then_some(PrefixCache::Recorded)
        }
    }

    fn traffic(&self, label: String, trace: RequestTrace) -> Traffic {
        Traffic {
            label,
            prefix_cache: self.prefix_cache(&trace),
            trace: Arc::new(trace),
            copies: None,
        }
    }

    /// A tier may say nothing of reuse, but the service's own traffic must have what is asked for.
    fn check_prefix_cache(&self, own: &Traffic) -> Result<()> {
        let has_both = self.prefix_cache.is_some() && self.prefix_hit_rate.is_some();
        unused(&[("prefix_cache", has_both)], "without `prefix_hit_rate`")?;
        let needs_blocks = self.routing.reads_prefixes();
        if !self.caches_blocks(false) {
            return unused(&[("routing", needs_blocks)], "with `prefix_cache = true`");
        }
        let (key, help) = if needs_blocks && !own.has_blocks() {
            (
                "routing",
                "use a log with `hash_ids` or `conversation`, state its `reuse`, or use another routing",
            )
        } else if own.prefix_cache.is_none() {
            (
                "prefix_cache",
                "use a log with `hash_ids`, `conversation` or `cached_tokens`, or state its `reuse` or a `prefix_hit_rate`",
            )
        } else {
            return Ok(());
        };
        let error = Error::new("the trace does not say which prompts share a prefix");
        Err(error.help(help).under(key))
    }

    /// Engines cache prefixes unless told not to, so a study that is silent probably buys too much.
    pub fn unused_reuse(&self, traffic: &Traffic) -> Option<Warning> {
        let is_silent = self.prefix_cache.is_none() && traffic.prefix_cache.is_none();
        (is_silent && traffic.trace.shows_reuse()).then(|| {
            let warning = Warning::new(
                WarningKind::UnusedCache,
                "the log shows that prompts are reused, but every prompt token is computed",
                "set `prefix_cache = true`, or `false` if your engine has none",
            );
            warning.about(&traffic.label)
        })
    }

    fn check_sample(&self, sla: &[RequestObjective]) -> Result<()> {
        let limits = sla
            .iter()
            .flat_map(|objective| [objective.limits().ttft, objective.limits().latency]);
        let given = limits.filter(|limit| *limit != Time::NEVER);
        let loosest = given.chain(self.timeout).max().unwrap_or_default();
        let shortest = SamplingFactor::shortest_sample(loosest);
        let Some(sample) = self.sample.filter(|sample| *sample < shortest) else {
            return Ok(());
        };
        let help = match shortest <= SamplingFactor::LONGEST_SAMPLE {
            true => format!("sample at least {shortest}, or remove it"),
            false => "remove `sample`; no sample is long enough for such a limit".to_owned(),
        };
        let cause = format!(
            "a backlog has no time to reach the limit of {loosest} in a sample of {sample}"
        );
        Err(Error::new(cause).help(help).under("sample"))
    }

    fn tier(
        &self,
        name: &str,
        entry: &TierEntry,
        (label, mut trace): (String, RequestTrace),
    ) -> Result<Tier> {
        if !trace.has_tokens {
            let error =
                Error::new("tiers are for language models, but this trace has no token counts");
            let help = "add or map the columns `input_tokens` and `output_tokens`";
            return Err(error.help(help).under("trace"));
        }
        if let Some(blocks) = &mut trace.prefixes {
            Arc::make_mut(blocks).set_apart(seed_for(0, name, 0));
        }
        Ok(Tier {
            name: name.to_owned(),
            traffic: self.traffic(label, trace),
            max_sequences: entry.max_sequences,
        })
    }

    /// It takes its own trace and then each tier's, with their labels, from `traces`.
    pub fn resolve(
        &self,
        traces: &mut impl Iterator<Item = (String, RequestTrace)>,
    ) -> Result<Service> {
        check_each("sla", &self.sla, RequestObjective::check)?;
        let (name, trace) = traces.next().expect("every service's trace was read");
        let own = self.traffic(name.clone(), trace);
        self.check_prefix_cache(&own)?;
        unused(
            &[(
                "api_price",
                self.api_price.is_some() && !own.trace.has_tokens,
            )],
            "to traces with token counts",
        )?;
        if let Some(prices) = &self.api_price {
            prices.check().map_err(|error| error.under("api_price"))?;
        }
        let mut sla = self.sla.clone();
        let mut tiers = Vec::new();
        for ((name, entry), trace) in tier_entry::in_order(&self.tiers)?.into_iter().zip(traces) {
            tiers.push(self.tier(name, entry, trace).under(&["tiers", name])?);
            let number = tiers.len() as u8;
            sla.extend(entry.sla.iter().map(|objective| objective.for_tier(number)));
        }
        self.check_sample(&sla)?;
        Ok(Service {
            name,
            typical: Typical::from_trace(&own.trace),
            own,
            tiers,
            model: self.model.clone(),
            routing: self.routing,
            sla,
            timeout: self.timeout,
            max_queue: optional("max_queue", self.max_queue, 1..=u32::MAX)?,
            api_price: self.api_price,
        })
    }
}
