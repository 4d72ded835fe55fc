//! Reading the traces of a service and of its tiers.

use std::sync::Arc;

use super::check::{Under, unused};
use super::reuse_entry::ReuseEntry;
use super::service_entry::ServiceEntry;
use super::tier_entry;
use crate::demand::{self, Loaded};
use crate::diagnostic::{Error, Result};
use crate::trace::{Preset, ReadContext, RequestTrace, Reuse, SamplingFactor, TraceSpec};
use crate::units::grouped;

/// Where some of a service's traffic comes from.
pub(super) struct RequestLog<'a> {
    pub label: String,
    /// Of its table in the study.
    keys: Vec<&'a str>,
    service: &'a ServiceEntry,
    spec: &'a TraceSpec,
    reuse: Option<ReuseEntry>,
    sampling: SamplingFactor,
}

impl<'a> RequestLog<'a> {
    /// Its own, then each tier's, the most urgent first.
    pub fn all_of(name: &'a str, service: &'a ServiceEntry) -> Result<Vec<Self>> {
        let sampling = service.sample.map(SamplingFactor::from_sample).transpose();
        let sampling = sampling
            .under(&["services", name, "sample"])?
            .unwrap_or_default();
        let mut all = vec![Self {
            label: name.to_owned(),
            keys: vec!["services", name],
            service,
            spec: &service.trace,
            reuse: service.reuse,
            sampling,
        }];
        for (tier, entry) in tier_entry::in_order(&service.tiers).under(&["services", name])? {
            all.push(Self {
                label: format!("{name}.{tier}"),
                keys: vec!["services", name, "tiers", tier],
                service,
                spec: &entry.trace,
                reuse: entry.reuse,
                sampling,
            });
        }
        Ok(all)
    }

    pub fn read(&self, context: &ReadContext) -> Result<Loaded<RequestTrace>> {
        let loaded = demand::read_sample(self.spec, self.sampling, context);
        let mut loaded = loaded.under(&["trace"]).under(&self.keys)?;
        if let Some(reuse) = self.assumed_reuse(&loaded.trace).under(&self.keys)? {
            check_size(&loaded.trace)
                .under(&["trace"])
                .under(&self.keys)?;
            loaded.trace.prefixes = Some(Arc::new(reuse.blocks(&loaded.trace, context.seed)));
            loaded
                .notes
                .push(format!("Reuse is assumed, not recorded: {reuse}."));
        }
        Ok(loaded)
    }

    /// What the study states or, where the service caches prefixes, what the trace's preset has.
    fn assumed_reuse(&self, trace: &RequestTrace) -> Result<Option<Reuse>> {
        let preset = self
            .spec
            .preset
            .as_deref()
            .and_then(|name| Preset::named(name).ok());
        let usual = preset.and_then(Preset::reuse);
        let Some(entry) = self.reuse else {
            // No agent is served without a cache.
            let caches = self.service.caches_blocks(preset == Some(Preset::Agent));
            return Ok(usual.filter(|_| caches && !trace.shows_reuse()));
        };
        let refuse_if = |is_idle: bool, needs: &str| unused(&[("reuse", is_idle)], needs);
        refuse_if(!trace.has_tokens, "to traces with token counts")?;
        refuse_if(
            trace.shows_reuse(),
            "to logs without `hash_ids`, `conversation` or `cached_tokens`",
        )?;
        refuse_if(
            !self.service.caches_blocks(true),
            "without `prefix_hit_rate` or `prefix_cache = false`",
        )?;
        entry
            .resolve(usual.unwrap_or(Reuse::NONE))
            .map(Some)
            .under(&["reuse"])
    }
}

fn check_size(trace: &RequestTrace) -> Result<()> {
    if trace.requests.len() <= Reuse::MOST_REQUESTS {
        return Ok(());
    }
    let cause = format!(
        "reuse can be assumed for up to {} requests, and the trace has {}",
        grouped(Reuse::MOST_REQUESTS as f64),
        grouped(trace.requests.len() as f64)
    );
    Err(Error::new(cause).help("replay a `sample` of each hour, or state a `prefix_hit_rate`"))
}
