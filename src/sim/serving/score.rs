//! What became of a service's requests.

use super::llm::CacheUse;
use super::work::{Finished, Work};
use crate::perf::ReplicaCost;
use crate::sim::{Distribution, Tally};
use crate::study::{Design, RequestLimits, RequestObjective, Workloads};
use crate::trace::SamplingFactor;
use crate::units::{FineTime, Time};

/// Requests that arrive in the warm-up are left out.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize, derive_more::Deref)]
pub(crate) struct ServiceScore {
    #[deref]
    pub own: TrafficScore,
    pub tiers: Vec<TrafficScore>,
    /// For each replica's place, the requests of the service's own that were sent there.
    pub routed: Vec<u64>,
    pub evictions: u64,
    /// The share of a replica's cache that running sequences held, times seconds, over all replicas.
    pub cache_held_secs: f64,
    pub worked_secs: f64,
    /// The largest share in any replica.
    pub cache_peak: f64,
    pub sla: Vec<Tally>,
    /// For each of those, the tier that it counts and its limits.
    #[serde(skip)]
    limits: Vec<(u8, RequestLimits)>,
    /// On the service's own clock, as arrivals are.
    #[serde(skip)]
    warmup: Time,
    #[serde(skip)]
    sampling: SamplingFactor,
    generates_tokens: bool,
}

/// Of a service's own requests, or of one tier's.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct TrafficScore {
    pub requests: u64,
    pub too_large: u64,
    pub queue_full: u64,
    pub timed_out: u64,
    /// Attempts that were lost with their replica.
    pub retries: u64,
    /// These three count completed requests.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub ttft: Distribution,
    pub tpot: Distribution,
    pub latency: Distribution,
    /// Every completed request, warm-up included, where they were asked for.
    #[serde(skip)]
    pub records: Option<Vec<RequestRecord>>,
}

impl TrafficScore {
    fn add(&mut self, other: &Self, often: u64) {
        let counts = [
            (&mut self.requests, other.requests),
            (&mut self.too_large, other.too_large),
            (&mut self.queue_full, other.queue_full),
            (&mut self.timed_out, other.timed_out),
            (&mut self.retries, other.retries),
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cached_tokens, other.cached_tokens),
        ];
        for (own, more) in counts {
            *own += more * often;
        }
        self.ttft.add(&other.ttft, often);
        self.tpot.add(&other.tpot, often);
        self.latency.add(&other.latency, often);
    }

    pub fn completed(&self) -> u64 {
        self.latency.count()
    }

    pub fn rejected(&self) -> u64 {
        self.too_large + self.queue_full + self.timed_out
    }

    pub fn unfinished(&self) -> u64 {
        self.requests - self.completed() - self.rejected()
    }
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
        let spec = &workloads.services[service];
        let sampling = spec.trace.sampling;
        let tally = |objective: &RequestObjective| {
            let (count, _) = spec.traffic(objective.tier).extent();
            Tally::new(objective.target(), workloads).expecting(count)
        };
        let empty = TrafficScore {
            records: keeps_records.then(Vec::new),
            ..TrafficScore::default()
        };
        let mut deployments = design
            .deployments
            .iter()
            .filter(|deployment| deployment.service == service);
        Self {
            tiers: vec![empty.clone(); spec.tiers.len()],
            own: empty,
            sla: spec.sla.iter().map(tally).collect(),
            limits: spec
                .sla
                .iter()
                .map(|objective| (objective.tier, objective.limits()))
                .collect(),
            warmup: sampling.to_service_time(workloads.warmup),
            sampling,
            generates_tokens: deployments
                .any(|deployment| matches!(deployment.speed.cost, ReplicaCost::Llm(_))),
            ..Self::default()
        }
    }

    /// As if what became of another's requests had happened here too, so often.
    pub fn add(&mut self, other: &Self, often: u64) {
        for (tier, more) in (0..).zip(other.all_traffic()) {
            self.traffic_mut(tier).add(more, often);
        }
        for (own, more) in self.routed.iter_mut().zip(&other.routed) {
            *own += more * often;
        }
        self.evictions += other.evictions * often;
        self.cache_held_secs += other.cache_held_secs * often as f64;
        self.worked_secs += other.worked_secs * often as f64;
        self.cache_peak = self.cache_peak.max(other.cache_peak);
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

    /// Its own, then each tier's.
    pub fn all_traffic(&self) -> impl Iterator<Item = &TrafficScore> {
        std::iter::once(&self.own).chain(&self.tiers)
    }

    pub fn total(&self, count: impl Fn(&TrafficScore) -> u64) -> u64 {
        self.all_traffic().map(count).sum()
    }

    pub fn traffic(&self, tier: u8) -> &TrafficScore {
        match usize::from(tier).checked_sub(1) {
            None => &self.own,
            Some(lower) => &self.tiers[lower],
        }
    }

    #[inline]
    pub(super) fn traffic_mut(&mut self, tier: u8) -> &mut TrafficScore {
        match usize::from(tier).checked_sub(1) {
            None => &mut self.own,
            Some(lower) => &mut self.tiers[lower],
        }
    }

    /// 1 for a request that is scored, and otherwise 0.
    pub(super) fn counts(&self, arrival: Time) -> u64 {
        u64::from(arrival >= self.warmup)
    }

    #[inline]
    pub(super) fn arrive(&mut self, work: &Work) {
        if work.arrival < self.warmup {
            return;
        }
        self.traffic_mut(work.tier).requests += 1;
        for (tally, (tier, _)) in self.sla.iter_mut().zip(&self.limits) {
            if *tier == work.tier {
                tally.arrive(self.sampling.to_cluster_time(work.arrival), 1);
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
        let Self {
            warmup,
            generates_tokens,
            ..
        } = *self;
        let traffic = self.traffic_mut(work.tier);
        if let Some(records) = &mut traffic.records {
            records.push(RequestRecord {
                request: work.request as usize,
                ttft,
                latency,
            });
        }
        if work.arrival < warmup {
            return;
        }
        let decode = end - first_token;
        let gaps = if generates_tokens {
            u64::from(work.output - 1)
        } else {
            0
        };
        traffic.ttft.record(ttft);
        traffic.latency.record(latency);
        if let Some(nanos) = (decode.ceil().nanos() + gaps / 2).checked_div(gaps) {
            traffic.tpot.record(Time::from_nanos(nanos));
        }
        if generates_tokens {
            traffic.input_tokens += u64::from(work.input);
            traffic.output_tokens += u64::from(work.output);
            traffic.cached_tokens += u64::from(work.cached);
        }
        for (tally, (tier, limits)) in self.sla.iter_mut().zip(&self.limits) {
            if *tier != work.tier {
                continue;
            }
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
