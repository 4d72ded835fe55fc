//! `[services.NAME]`: what is asked of a service, once its trace is read.

use std::sync::Arc;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::changes::StepEntry;
use super::check::{check_each, unused};
use super::{PrefixCache, RequestObjective, Routing, Service, TokenPrices, Typical};
use crate::diagnostic::{Error, Result, Warning, WarningKind, optional};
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
    fn prefix_cache(&self, trace: &RequestTrace) -> Result<Option<PrefixCache>> {
        let needs_blocks = self.routing.reads_prefixes();
        if !self
            .prefix_cache
            .unwrap_or(needs_blocks && self.prefix_hit_rate.is_none())
        {
            unused(&[("routing", needs_blocks)], "with `prefix_cache = true`")?;
            return Ok(self.prefix_hit_rate.map(PrefixCache::HitRate));
        }
        if trace.prefixes.is_some() {
            return Ok(Some(PrefixCache::Blocks));
        }
        if trace.recorded.has_cache_hits() && !needs_blocks {
            return Ok(Some(PrefixCache::Recorded));
        }
        let (key, help) = match needs_blocks {
            true => (
                "routing",
                "use a log with `hash_ids` or `conversation`, or another routing",
            ),
            false => (
                "prefix_cache",
                "use a log with `hash_ids`, `conversation` or `cached_tokens`, or state a `prefix_hit_rate`",
            ),
        };
        let error = Error::new("the trace does not say which prompts share a prefix");
        Err(error.help(help).under(key))
    }

    /// Engines cache prefixes unless told not to, so a study that is silent probably buys too much.
    pub fn unused_reuse(&self, trace: &RequestTrace) -> Option<Warning> {
        let is_silent = self.prefix_cache.is_none()
            && self.prefix_hit_rate.is_none()
            && !self.routing.reads_prefixes();
        (is_silent && trace.shows_reuse()).then(|| {
            Warning::new(
                WarningKind::UnusedCache,
                "the log shows that prompts are reused, but every prompt token is computed",
                "set `prefix_cache = true`, or `false` if your engine has none",
            )
        })
    }

    pub fn resolve(&self, name: &str, trace: RequestTrace) -> Result<Service> {
        check_each("sla", &self.sla, RequestObjective::check)?;
        unused(
            &[(
                "prefix_cache",
                self.prefix_cache.is_some() && self.prefix_hit_rate.is_some(),
            )],
            "without `prefix_hit_rate`",
        )?;
        let prefix_cache = self.prefix_cache(&trace)?;
        unused(
            &[("api_price", self.api_price.is_some() && !trace.has_tokens)],
            "to traces with token counts",
        )?;
        if let Some(prices) = &self.api_price {
            prices.check().map_err(|error| error.under("api_price"))?;
        }
        let limits = self
            .sla
            .iter()
            .flat_map(|objective| [objective.limits().ttft, objective.limits().latency]);
        let loosest = limits
            .filter(|limit| *limit != Time::NEVER)
            .chain(self.timeout)
            .max()
            .unwrap_or_default();
        if let Some(sample) = self
            .sample
            .filter(|sample| *sample < SamplingFactor::shortest_sample(loosest))
        {
            let help = format!(
                "sample at least {}, or remove it",
                SamplingFactor::shortest_sample(loosest)
            );
            let cause = format!(
                "a backlog has no time to reach the limit of {loosest} in a sample of {sample}"
            );
            return Err(Error::new(cause).help(help).under("sample"));
        }
        Ok(Service {
            name: name.to_owned(),
            typical: Typical::from_trace(&trace),
            trace: Arc::new(trace),
            copies: None,
            model: self.model.clone(),
            routing: self.routing,
            sla: self.sla.clone(),
            prefix_cache,
            timeout: self.timeout,
            max_queue: optional("max_queue", self.max_queue, 1..=u32::MAX)?,
            api_price: self.api_price,
        })
    }
}
