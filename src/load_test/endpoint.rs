//! Sends planned requests to replicas behind one balancer, by way of a prefill pool if there is one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Planned, Served};
use crate::demand::Load;
use crate::perf::{Admission, ReplicaCost};
use crate::sim::{Clock, Finished, ReplicaEngine, Work};
use crate::study::EngineLimits;
use crate::units::{FineTime, Time};

#[derive(Clone, Copy)]
pub(crate) struct Replicas<'a> {
    pub cost: &'a ReplicaCost,
    pub limits: EngineLimits,
    pub count: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Prefill<'a> {
    pub replicas: Replicas<'a>,
    /// To move one token of a cache to a decode replica.
    pub transfer: FineTime,
}

/// As behind the usual proxies, a client gets its first token from the replica that decodes.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint<'a> {
    pub decode: Replicas<'a>,
    pub prefill: Option<Prefill<'a>>,
}

struct Pool(Vec<ReplicaEngine>);

impl Pool {
    fn new(replicas: Replicas) -> Self {
        let engine = ReplicaEngine::new(replicas.cost, replicas.limits, Time::ZERO, None);
        Self(vec![engine; replicas.count as usize])
    }

    fn next_change(&self) -> FineTime {
        self.0
            .iter()
            .map(ReplicaEngine::next_change)
            .min()
            .unwrap_or(FineTime::NEVER)
    }

    #[inline]
    fn advance(&mut self, now: FineTime, mut finished: impl FnMut(Finished)) {
        for engine in &mut self.0 {
            engine.advance(now, &Clock::REAL, &mut finished);
        }
    }

    fn can_hold(&self, work: &Work) -> bool {
        self.0.first().is_none_or(|engine| engine.can_hold(work))
    }

    /// To the replica with the fewest requests.
    fn enqueue(&mut self, now: FineTime, work: Work) {
        if let Some(engine) = self.0.iter_mut().min_by_key(|engine| engine.unfinished()) {
            engine.enqueue(now, work);
        }
    }
}

/// When each request is sent.
struct Generator<'a> {
    planned: &'a [Planned],
    rate: Option<f64>,
    /// When each client that is not waiting for an answer can send again, if clients are limited.
    free: Option<BinaryHeap<Reverse<FineTime>>>,
    next: usize,
}

impl Generator<'_> {
    fn send_at(&self) -> FineTime {
        let Some(request) = self.planned.get(self.next) else {
            return FineTime::NEVER;
        };
        let due = self.rate.map_or(FineTime::ZERO, |rate| {
            FineTime::from_secs_f64(request.due / rate)
        });
        match &self.free {
            Some(free) => free
                .peek()
                .map_or(FineTime::NEVER, |Reverse(free)| due.max(*free)),
            None => due,
        }
    }

    fn work(&self, index: usize) -> Work {
        let Planned {
            input,
            output,
            role,
            ..
        } = self.planned[index];
        let whole = Work {
            ticket: index as u64,
            request: index as u32,
            input,
            output,
            ..Work::default()
        };
        whole.part_for(role)
    }
}

impl Endpoint<'_> {
    fn pools(&self) -> (Pool, Pool) {
        let Some(prefill) = self.prefill else {
            return (Pool(Vec::new()), Pool::new(self.decode));
        };
        // A cache that arrives joins the running batch, and stalls nothing.
        let mut decode = self.decode;
        if decode.limits.admission == Admission::PromptsFirst {
            decode.limits.admission = Admission::Mixed;
        }
        (Pool::new(prefill.replicas), Pool::new(decode))
    }

    /// In order of finishing. A request that is too large for a cache is left out.
    pub fn serve(&self, planned: &[Planned], load: Load) -> Vec<Served> {
        let (mut prefill, mut decode) = self.pools();
        let transfer = self
            .prefill
            .map_or(FineTime::ZERO, |prefill| prefill.transfer);
        let clients = load
            .clients
            .map(|clients| planned.len().min(clients as usize));
        let free = clients.map(|clients| vec![Reverse(FineTime::ZERO); clients].into());
        let mut generator = Generator {
            planned,
            rate: load.rate,
            free,
            next: 0,
        };
        let mut served = Vec::with_capacity(planned.len());
        let mut sent = vec![FineTime::ZERO; planned.len()];
        // Caches on their way to the decode pool, by when they arrive.
        let mut moving: BinaryHeap<Reverse<(FineTime, usize)>> = BinaryHeap::new();
        loop {
            let send_at = generator.send_at();
            let arrive_at = moving
                .peek()
                .map_or(FineTime::NEVER, |Reverse((at, _))| *at);
            let mut now = send_at.min(arrive_at).min(prefill.next_change());
            if clients.is_some() {
                now = now.min(decode.next_change());
            }
            prefill.advance(now, |Finished { work, end, .. }| {
                moving.push(Reverse((
                    end + transfer * work.input.into(),
                    work.request as usize,
                )));
            });
            decode.advance(
                now,
                |Finished {
                     work,
                     first_token,
                     end,
                 }| {
                    let index = work.request as usize;
                    served.push(Served {
                        index,
                        output: work.output,
                        ttft: first_token.max(sent[index]) - sent[index],
                        latency: end - sent[index],
                        end,
                    });
                    generator
                        .free
                        .iter_mut()
                        .for_each(|free| free.push(Reverse(end)));
                },
            );
            if now >= FineTime::NEVER {
                return served;
            }
            if now == arrive_at
                && let Some(Reverse((_, index))) = moving.pop()
            {
                let work = generator.work(index);
                decode.enqueue(
                    now,
                    Work {
                        cached: work.input,
                        ..work
                    },
                );
            } else if now == send_at {
                let work = generator.work(generator.next);
                let prompt = Work { output: 1, ..work };
                if decode.can_hold(&work) && prefill.can_hold(&prompt) {
                    sent[generator.next] = now;
                    generator.free.as_mut().and_then(BinaryHeap::pop);
                    match self.prefill {
                        Some(_) => prefill.enqueue(now, prompt),
                        None => decode.enqueue(now, work),
                    }
                }
                generator.next += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::demand::Arrivals;
    use crate::load_test::plan;
    use crate::perf::StepCost;

    /// Prompts of 1,000 tokens take 110 ms, and each of ten further tokens 10 ms.
    fn millis(decoders: u32, is_split: bool) -> Vec<[f64; 2]> {
        let time = |text: &str| text.parse().unwrap();
        let free = FineTime::ZERO;
        let cost = ReplicaCost::Llm(StepCost::linear(
            time("10ms"),
            time("100us"),
            free,
            free,
            100_000,
        ));
        let limits = EngineLimits {
            max_batch_tokens: 1000,
            ..EngineLimits::default()
        };
        let replicas = |count| Replicas {
            cost: &cost,
            limits,
            count,
        };
        let prefill = is_split.then(|| Prefill {
            replicas: replicas(1),
            transfer: time("20us"),
        });
        let load = Load {
            clients: Some(2),
            rate: None,
        };
        let served = Endpoint {
            decode: replicas(decoders),
            prefill,
        }
        .serve(&plan(2, Arrivals::Even, 1, |_, _| (1000, 11)), load);
        let rounded = |time: FineTime| (time.secs() * 1e4).round() / 10.0;
        served
            .iter()
            .map(|request| [request.ttft, request.latency].map(rounded))
            .collect()
    }

    #[test]
    fn replicas_each_take_a_client() {
        assert_eq!(millis(2, false), [[110.0, 210.0]; 2]);
    }

    #[test]
    fn split_request_waits_for_its_prompt_its_cache_and_a_step_but_for_no_other_prompt() {
        assert_eq!(millis(1, true), [[140.1, 240.1], [250.2, 350.2]]);
    }
}
