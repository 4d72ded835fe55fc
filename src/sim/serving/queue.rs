//! The requests that wait at an LLM engine, tier by tier.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::work::{Sequence, TierRules, Work};

#[derive(Clone, Debug, Default)]
pub(super) struct Queue {
    /// The most urgent first.
    tiers: SmallVec<[Tier; 1]>,
    waiting: usize,
    resuming: usize,
}

#[derive(Clone, Debug, Default)]
struct Tier {
    /// Evicted, oldest first. They go before all of their tier that wait.
    resuming: VecDeque<Sequence>,
    waiting: VecDeque<Work>,
    running: u32,
    most_running: u32,
}

impl Queue {
    pub fn new(tiers: &[TierRules]) -> Self {
        let tier = |rules: &TierRules| Tier {
            most_running: rules.most_running,
            ..Tier::default()
        };
        Self {
            tiers: tiers.iter().map(tier).collect(),
            ..Self::default()
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.waiting + self.resuming
    }

    /// Those whose work has not begun.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Those of them that are not of the most urgent tier.
    #[inline]
    pub fn deferred(&self) -> usize {
        self.waiting - self.tiers[0].waiting.len()
    }

    pub fn withdraw_deferred(&mut self) -> Vec<Work> {
        self.waiting -= self.deferred();
        let lower = self.tiers[1..].iter_mut();
        lower
            .flat_map(|tier| std::mem::take(&mut tier.waiting))
            .collect()
    }

    /// Whether a request of `tier` that came now would be the next to start.
    #[inline]
    pub fn would_lead(&self, tier: u8) -> bool {
        let (before, rest) = self.tiers.split_at(tier.into());
        rest[0].has_seat() && rest[0].is_empty() && !before.iter().any(Tier::can_start)
    }

    #[inline]
    pub fn push(&mut self, work: Work) {
        self.waiting += 1;
        self.tiers[usize::from(work.tier)].waiting.push_back(work);
    }

    /// The next to start.
    #[inline]
    pub fn peek(&self) -> Option<Sequence> {
        let tier = self.tiers.iter().find(|tier| tier.can_start())?;
        let fresh = || tier.waiting.front().copied().map(Sequence::new);
        tier.resuming.front().copied().or_else(fresh)
    }

    /// Only a service without tiers has such requests.
    #[inline]
    pub fn leads_with_prefilled(&self) -> bool {
        let first = self.tiers[0].waiting.front();
        first.is_some_and(|work| work.is_prefilled)
    }

    /// Takes the first of a tier, which now runs.
    #[inline]
    pub fn start(&mut self, tier: u8) {
        let tier = &mut self.tiers[usize::from(tier)];
        tier.running += 1;
        if tier.resuming.pop_front().is_some() {
            self.resuming -= 1;
        } else {
            tier.waiting.pop_front();
            self.waiting -= 1;
        }
    }

    #[inline]
    pub fn stop(&mut self, tier: u8) {
        self.tiers[usize::from(tier)].running -= 1;
    }

    pub fn put_back(&mut self, evicted: Sequence) {
        self.resuming += 1;
        self.tiers[usize::from(evicted.work.tier)]
            .resuming
            .push_front(evicted);
    }

    /// A request whose work has not begun, and whether it was the first of its tier to wait.
    pub fn withdraw(&mut self, ticket: u64) -> Option<(Work, bool)> {
        let withdrawn = self.tiers.iter_mut().find_map(|tier| {
            let place = tier
                .waiting
                .binary_search_by_key(&ticket, |work| work.ticket)
                .ok()?;
            Some((tier.waiting.remove(place)?, place == 0))
        })?;
        self.waiting -= 1;
        Some(withdrawn)
    }

    pub fn works(&self) -> impl Iterator<Item = Work> {
        self.tiers.iter().flat_map(|tier| {
            let resuming = tier.resuming.iter().map(|sequence| sequence.work);
            resuming.chain(tier.waiting.iter().copied())
        })
    }
}

impl Tier {
    fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.resuming.is_empty()
    }

    fn has_seat(&self) -> bool {
        self.running < self.most_running
    }

    fn can_start(&self) -> bool {
        !self.is_empty() && self.has_seat()
    }
}
