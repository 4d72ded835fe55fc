//! An engine that answers in one pass: it takes all that waits, up to its batch limit.

use std::collections::VecDeque;

use super::work::{Clock, Finished, Work};
use crate::perf::BatchCost;
use crate::units::{FineTime, Time};

/// Lazy in the same way as `LlmEngine`, and its methods mean the same.
#[derive(Clone, Debug)]
pub(crate) struct BatchEngine {
    cost: BatchCost,
    limit: usize,
    window: FineTime,
    /// Each with the time that it came here.
    waiting: VecDeque<(FineTime, Work)>,
    running: Vec<Work>,
    /// Of the running batch, or else the last.
    start: FineTime,
    end: FineTime,
    worked: FineTime,
}

impl BatchEngine {
    /// A batch that is not full waits until its first request is `window` old.
    pub fn new(cost: BatchCost, limit: u32, window: Time) -> Self {
        Self {
            limit: limit.clamp(1, cost.limit()) as usize,
            cost,
            window: window.into(),
            waiting: VecDeque::new(),
            running: Vec::new(),
            start: FineTime::ZERO,
            end: FineTime::ZERO,
            worked: FineTime::ZERO,
        }
    }

    pub fn unfinished(&self) -> usize {
        self.waiting.len() + self.running.len()
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn worked(&self, now: FineTime) -> FineTime {
        if self.running.is_empty() {
            self.worked
        } else {
            self.worked + (now - self.start)
        }
    }

    pub fn next_change(&self) -> FineTime {
        if self.running.is_empty() {
            self.next_start()
                .map_or(FineTime::NEVER, |start| start + Time::NANOSECOND.into())
        } else {
            self.end
        }
    }

    pub fn enqueue(&mut self, now: FineTime, work: Work) {
        self.waiting.push_back((now, work));
    }

    pub fn withdraw(&mut self, ticket: u64) -> Option<Work> {
        let position = self
            .waiting
            .binary_search_by_key(&ticket, |(_, work)| work.ticket)
            .ok()?;
        self.waiting.remove(position).map(|(_, work)| work)
    }

    pub fn into_unfinished(self) -> Vec<Work> {
        self.running
            .into_iter()
            .chain(self.waiting.into_iter().map(|(_, work)| work))
            .collect()
    }

    #[inline]
    pub fn advance(&mut self, until: FineTime, clock: &Clock, finished: &mut impl FnMut(Finished)) {
        loop {
            if !self.running.is_empty() {
                if self.end > until {
                    return;
                }
                self.worked += self.end - self.start;
                let end = clock.real(self.end);
                for work in self.running.drain(..) {
                    finished(Finished {
                        work,
                        first_token: end,
                        end,
                    });
                }
            }
            let Some(start) = self.next_start().filter(|start| *start < until) else {
                return;
            };
            let size = self.waiting.len().min(self.limit);
            self.running
                .extend(self.waiting.drain(..size).map(|(_, work)| work));
            self.start = start;
            self.end = start + self.cost.time(size as u32).into();
        }
    }

    fn next_start(&self) -> Option<FineTime> {
        let window_ends = self.waiting.front()?.0 + self.window;
        let full = self
            .waiting
            .get(self.limit - 1)
            .map_or(window_ends, |(came, _)| *came);
        Some(window_ends.min(full).max(self.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(window: u64, arrivals: &[u64]) -> Vec<f64> {
        let cost =
            BatchCost::from_points(&[(1, Time::MILLISECOND * 10), (3, Time::MILLISECOND * 14)]);
        let mut engine = BatchEngine::new(cost, 3, Time::MILLISECOND * window);
        let mut ends = Vec::new();
        let mut record = |done: Finished| ends.push(done.end.ceil().millis());
        for now in arrivals
            .iter()
            .map(|millis| FineTime::from(Time::MILLISECOND * *millis))
        {
            engine.advance(now, &Clock::REAL, &mut record);
            engine.enqueue(now, Work::default());
        }
        engine.advance(FineTime::NEVER, &Clock::REAL, &mut record);
        ends
    }

    #[test]
    fn free_engine_takes_all_that_waits_up_to_its_limit() {
        assert_eq!(
            ends(0, &[0, 0, 1, 2, 3, 4]),
            [12.0, 12.0, 26.0, 26.0, 26.0, 36.0]
        );
    }

    #[test]
    fn window_holds_a_batch_until_it_is_full_or_old_enough() {
        assert_eq!(ends(5, &[0, 4]), [17.0, 17.0]);
        assert_eq!(ends(5, &[0, 1, 2]), [16.0, 16.0, 16.0]);
    }
}
