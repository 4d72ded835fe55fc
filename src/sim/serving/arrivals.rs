//! The requests of a service and of its tiers, in one order of time.

use smallvec::SmallVec;

use super::work::Work;
use crate::demand::Incoming;
use crate::study::{Service, Traffic};
use crate::trace::SamplingFactor;
use crate::units::Time;

pub(super) struct Arrivals<'a> {
    tiers: SmallVec<[Source<'a>; 1]>,
    /// The tier whose request comes next: the most urgent, of several at one time.
    soonest: usize,
    next_time: Time,
    sampling: SamplingFactor,
}

struct Source<'a> {
    incoming: Incoming<'a>,
    taken: u32,
}

impl<'a> Arrivals<'a> {
    pub fn new(service: &'a Service) -> Self {
        let source = |traffic: &'a Traffic| Source {
            incoming: traffic.incoming(),
            taken: 0,
        };
        let mut arrivals = Self {
            tiers: service.all_traffic().map(source).collect(),
            soonest: 0,
            next_time: Time::NEVER,
            sampling: service.trace.sampling,
        };
        arrivals.find_soonest();
        arrivals
    }

    /// On the cluster's clock.
    #[inline]
    pub fn next_time(&self) -> Time {
        self.next_time
    }

    #[inline]
    pub fn take(&mut self) -> Option<Work> {
        let source = &mut self.tiers[self.soonest];
        let request = source.incoming.next()?;
        let work = Work {
            request: source.taken,
            arrival: self.sampling.to_service_time(request.time),
            input: request.input_tokens.max(1),
            output: request.output_tokens.max(1),
            tier: self.soonest as u8,
            ..Work::default()
        };
        source.taken += 1;
        self.find_soonest();
        Some(work)
    }

    #[inline]
    fn find_soonest(&mut self) {
        self.next_time = Time::NEVER;
        for (tier, source) in self.tiers.iter().enumerate() {
            if let Some(request) = source.incoming.peek()
                && request.time < self.next_time
            {
                self.next_time = request.time;
                self.soonest = tier;
            }
        }
    }
}
