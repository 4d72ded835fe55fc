//! Arrivals that belong together: a conversation, a job array, a user's burst. Copies and samples
//! move, keep or drop them as one.

use std::hash::Hash;

use rand::RngExt;
use rand::seq::SliceRandom;
use rustc_hash::FxHashMap;

use crate::random::{Stream, evenly, mixed};
use crate::trace::{JobTrace, MOST_JOBS, MOST_REQUESTS, RequestTrace, SamplingFactor, Trace};
use crate::units::Time;

/// For each item, the first of its episode. It is empty where every item comes alone.
#[derive(Default)]
pub(crate) struct Episodes(Vec<u32>);

/// What resampling needs to know of a kind of work.
pub(crate) trait Work: Trace + Clone {
    const MOST: usize;
    /// How far a copy may be shifted within its day. It should outlast a burst, and not blur the
    /// day's rhythm.
    const REACH: Time;

    /// One that lasts beyond `longest` goes on as another.
    fn episodes(&self, longest: Time) -> Episodes;
    /// What must stay together even where today's bursts only get larger.
    fn conversations(&self) -> Episodes;
    /// None where no few items hold much of the work.
    fn size(&self, item: usize) -> Option<f64>;
    fn sampling(&self) -> SamplingFactor;
}

impl Episodes {
    /// `key` gives what an item shares with its episode, and the longest pause within one.
    fn find<K: Hash + Eq>(
        trace: &impl Trace,
        longest: Time,
        key: impl Fn(usize) -> Option<(K, Time)>,
    ) -> Self {
        let mut open: FxHashMap<K, (usize, Time)> = FxHashMap::default();
        let mut first_of = |item: usize| {
            let Some((key, pause)) = key(item) else {
                return item;
            };
            let time = trace.time(item);
            let (first, latest) = open.entry(key).or_insert((item, time));
            if time - *latest > pause || time - trace.time(*first) > longest {
                *first = item;
            }
            *latest = time;
            *first
        };
        Self(
            (0..trace.count())
                .map(|item| first_of(item) as u32)
                .collect(),
        )
    }

    pub fn are_single(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self, item: usize) -> usize {
        self.0.get(item).map_or(item, |first| *first as usize)
    }

    /// A few episodes hold most of the work, so it takes evenly from every size.
    pub(super) fn thinning(&self, trace: &impl Work, share: f64, random: &mut Stream) -> Thinning {
        let chance = Chance {
            key: random.random(),
            share,
        };
        let by_chance = Thinning {
            chance,
            ranks: Vec::new(),
        };
        if share >= 1.0 {
            return by_chance;
        }
        let items = 0..trace.count();
        let sizes: Option<Vec<f64>> = items.clone().map(|item| trace.size(item)).collect();
        let Some(mut sizes) = sizes else {
            return by_chance;
        };
        let mut firsts = Vec::new();
        for item in items.clone() {
            match self.first(item) {
                first if first == item => firsts.push(item),
                first => sizes[first] += sizes[item],
            }
        }
        firsts.shuffle(random);
        firsts.sort_by(|a, b| sizes[*b].total_cmp(&sizes[*a]));
        let mut ranks = vec![0.0; trace.count()];
        let start = random.random::<f64>();
        for (place, first) in firsts.into_iter().enumerate() {
            ranks[first] = evenly(start, place) as f32;
        }
        for item in items {
            ranks[item] = ranks[self.first(item)];
        }
        Thinning { chance, ranks }
    }
}

/// Which items a share of one copy has. A larger share has all of a smaller one's.
pub(super) struct Thinning {
    chance: Chance,
    /// From 0 to 1 for each item, and the same within an episode. Without them, chance decides.
    ranks: Vec<f32>,
}

impl Thinning {
    pub fn keeps(&self, item: usize) -> bool {
        match self.ranks.get(item) {
            Some(rank) => f64::from(*rank) < self.chance.share,
            None => self.chance.keeps(item),
        }
    }

    pub fn chance(&self) -> Chance {
        self.chance
    }
}

/// Keeps each item by a throw of its own, which takes no memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chance {
    key: u64,
    share: f64,
}

impl Chance {
    pub fn keeps(&self, item: usize) -> bool {
        let throw = || mixed(mixed(item as u64) ^ self.key) as f64 / u64::MAX as f64;
        self.share >= 1.0 || throw() < self.share
    }
}

impl Work for RequestTrace {
    const MOST: usize = MOST_REQUESTS;
    const REACH: Time = Time::from_secs(1_800);

    fn episodes(&self, longest: Time) -> Episodes {
        self.prefixes
            .as_ref()
            .map_or_else(Episodes::default, |blocks| {
                let key = |item| Some((blocks.conversation(item)?, Time::NEVER));
                Episodes::find(self, longest, key)
            })
    }

    fn conversations(&self) -> Episodes {
        self.episodes(Time::NEVER)
    }

    fn size(&self, item: usize) -> Option<f64> {
        let tokens = f64::from(self.requests[item].input_tokens);
        self.prefixes.is_some().then_some(tokens)
    }

    fn sampling(&self) -> SamplingFactor {
        self.sampling
    }
}

impl Work for JobTrace {
    const MOST: usize = MOST_JOBS;
    const REACH: Time = Time::from_secs(7_200);

    /// Where the log names no users, like jobs within seconds of each other are one submission.
    fn episodes(&self, longest: Time) -> Episodes {
        let key = |item: usize| {
            let job = &self.jobs[item];
            Some(match job.user {
                Some(user) => ((Some(user), None), Time::MINUTE * 5),
                None => ((job.team, Some(job.gpus)), Time::SECOND * 5),
            })
        };
        // A script that never pauses is a steady load, and no burst.
        Episodes::find(self, longest.min(Time::HOUR), key)
    }

    fn conversations(&self) -> Episodes {
        Episodes::default()
    }

    fn size(&self, item: usize) -> Option<f64> {
        Some(self.jobs[item].gpu_hours())
    }

    fn sampling(&self) -> SamplingFactor {
        SamplingFactor::NONE
    }
}
