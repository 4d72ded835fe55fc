//! What became of a service's requests.

use super::llm::CacheUse;
use super::work::Finished;
use crate::perf::ReplicaCost;
use crate::sim::{Distribution, Tally};
use crate::study::{Design, RequestLimits, Workloads};
use crate::trace::SamplingFactor;
use crate::units::{FineTime, Time};

/// Requests that arrive in the warm-up are left out.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct ServiceScore {
    pub requests: u64,
    pub too_large: u64,
    pub queue_full: u64,
    pub timed_out: u64,
    /// Attempts that were lost with their replica.
    pub retries: u64,
    pub evictions: u64,
    /// The share of a replica's cache that running sequences held, times seconds, over all replicas.
    pub cache_held_secs: f64,
    pub worked_secs: f64,
    /// The largest share in any replica.
    pub cache_peak: f64,
    /// These three count completed requests.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub ttft: Distribution,
    pub tpot: Distribution,
    pub latency: Distribution,
    pub sla: Vec<Tally>,
    /// Every completed request, warm-up included, where they were asked for.
    #[serde(skip)]
    pub records: Option<Vec<RequestRecord>>,
    #[serde(skip)]
    limits: Vec<RequestLimits>,
    /// On the service's own clock, as arrivals are.
    #[serde(skip)]
    warmup: Time,
    #[serde(skip)]
    sampling: SamplingFactor,
    generates_tokens: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RequestRecord {
    /// An index into the trace.
    pub request: usize,
    pub ttft: Time,
    pub latency: Time,
}

impl ServiceScore {
    pub(super) fn new(
        service: usize,
        workloads: &Workloads,
        design: &Design,
        keeps_records: bool,
    ) -> Self {
        let objectives = &workloads.services[service].sla;
        let sampling = workloads.services[service].trace.sampling;
        let (count, _) = workloads.services[service].extent();
        let mut deployments = design
            .deployments
            .iter()
            .filter(|deployment| deployment.service == service);
        Self {
            sla: objectives
                .iter()
                .map(|objective| Tally::new(objective.target(), workloads).expecting(count))
                .collect(),
            limits: objectives
                .iter()
                .map(|objective| objective.limits())
                .collect(),
            records: keeps_records.then(Vec::new),
            warmup: sampling.to_service_time(workloads.warmup),
            sampling,
            generates_tokens: deployments
                .any(|deployment| matches!(deployment.speed.cost, ReplicaCost::Llm(_))),
            ..Self::default()
        }
    }

    /// As if what became of another's requests had happened here too, so often.
    pub fn add(&mut self, other: &Self, often: u64) {
        let counts = [
            (&mut self.requests, other.requests),
            (&mut self.too_large, other.too_large),
            (&mut self.queue_full, other.queue_full),
            (&mut self.timed_out, other.timed_out),
            (&mut self.retries, other.retries),
            (&mut self.evictions, other.evictions),
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cached_tokens, other.cached_tokens),
        ];
        for (own, more) in counts {
            *own += more * often;
        }
        self.cache_held_secs += other.cache_held_secs * often as f64;
        self.worked_secs += other.worked_secs * often as f64;
        self.cache_peak = self.cache_peak.max(other.cache_peak);
        self.ttft.add(&other.ttft, often);
        self.tpot.add(&other.tpot, often);
        self.latency.add(&other.latency, often);
        for (own, more) in self.sla.iter_mut().zip(&other.sla) {
            own.add(more, often);
        }
    }

    pub(super) fn add_replica(&mut self, cache: CacheUse) {
        self.evictions += cache.evictions;
        self.cache_held_secs += cache.held_secs;
        self.worked_secs += cache.worked_secs;
        self.cache_peak = self.cache_peak.max(cache.peak);
    }

    pub fn completed(&self) -> u64 {
        self.latency.count()
    }

    pub fn rejected(&self) -> u64 {
        self.too_large + self.queue_full + self.timed_out
    }

    /// 1 for a request that is scored, and otherwise 0.
    pub(super) fn counts(&self, arrival: Time) -> u64 {
        u64::from(arrival >= self.warmup)
    }

    #[inline]
    pub(super) fn arrive(&mut self, arrival: Time) {
        if arrival >= self.warmup {
            self.requests += 1;
            for tally in &mut self.sla {
                tally.arrive(self.sampling.to_cluster_time(arrival), 1);
            }
        }
    }

    #[inline]
    pub(super) fn finish(
        &mut self,
        Finished {
            work,
            first_token,
            end,
        }: Finished,
    ) {
        let ttft = first_token.ceil() - work.arrival;
        let latency = end.ceil() - work.arrival;
        if let Some(records) = &mut self.records {
            records.push(RequestRecord {
                request: work.request as usize,
                ttft,
                latency,
            });
        }
        if work.arrival < self.warmup {
            return;
        }
        let decode = end - first_token;
        let gaps = if self.generates_tokens {
            u64::from(work.output - 1)
        } else {
            0
        };
        self.ttft.record(ttft);
        self.latency.record(latency);
        if let Some(nanos) = (decode.ceil().nanos() + gaps / 2).checked_div(gaps) {
            self.tpot.record(Time::from_nanos(nanos));
        }
        if self.generates_tokens {
            self.input_tokens += u64::from(work.input);
            self.output_tokens += u64::from(work.output);
            self.cached_tokens += u64::from(work.cached);
        }
        for (tally, limits) in self.sla.iter_mut().zip(&self.limits) {
            if ttft <= limits.ttft
                && latency <= limits.latency
                && decode <= FineTime::from(limits.tpot) * gaps
            {
                tally.keep(self.sampling.to_cluster_time(work.arrival), 1);
            } else {
                tally.miss(1);
            }
        }
    }
}
