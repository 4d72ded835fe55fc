//! Exact counts of what kept an objective, in all and in each of its windows.

use crate::study::{Target, Workloads};
use crate::units::Time;

/// Items are counted when they arrive, so one that never ends is a miss.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub target: Target,
    /// From the midnight before time zero, so that windows are whole hours or days on the wall
    /// clock.
    #[serde(skip)]
    offset: Time,
    all: Count,
    windows: Vec<Count>,
    /// Of those that ended and missed, and of all that will ever arrive, or more.
    missed: u128,
    expected: u128,
}

#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Count {
    total: u128,
    kept: u128,
}

impl Count {
    fn share(self) -> f64 {
        if self.kept == self.total {
            return 1.0;
        }
        // Rounding must not hide a miss.
        (self.kept as f64 / self.total as f64).min(1.0_f64.next_down())
    }
}

impl Tally {
    pub(super) fn new(target: Target, workloads: &Workloads) -> Self {
        let since_midnight = workloads
            .time_zero
            .time()
            .duration_since(jiff::civil::Time::midnight());
        let offset = Time::from_nanos(since_midnight.as_nanos() as u64);
        Self {
            target,
            offset,
            all: Count::default(),
            windows: Vec::new(),
            missed: 0,
            expected: 0,
        }
    }

    /// For items that are not all counted before the simulation begins.
    pub(super) fn expecting(self, count: usize) -> Self {
        Self {
            expected: count as u128,
            ..self
        }
    }

    #[inline]
    pub(super) fn miss(&mut self, weight: u128) {
        self.missed += weight;
    }

    /// For an objective without windows.
    pub(super) fn add(&mut self, other: &Self, often: u64) {
        self.all.total += other.all.total * u128::from(often);
        self.all.kept += other.all.kept * u128::from(often);
        self.missed += other.missed * u128::from(often);
    }

    /// A share of all items that is missed whatever happens next. It never falls.
    pub fn surely_missed(&self) -> f64 {
        self.missed as f64 / self.all.total.max(self.expected).max(1) as f64
    }

    #[inline]
    pub(super) fn arrive(&mut self, arrival: Time, weight: u128) {
        self.all.total += weight;
        if let Some(window) = self.window(arrival) {
            window.total += weight;
        }
    }

    #[inline]
    pub(super) fn keep(&mut self, arrival: Time, weight: u128) {
        self.all.kept += weight;
        if let Some(window) = self.window(arrival) {
            window.kept += weight;
        }
    }

    fn window(&mut self, arrival: Time) -> Option<&mut Count> {
        let index = ((arrival + self.offset).nanos() / self.target.per?.length().nanos()) as usize;
        if index >= self.windows.len() {
            self.windows.resize(index + 1, Count::default());
        }
        self.windows.get_mut(index)
    }

    /// The share that decides: of all items or, with windows, of the worst one that the allowance
    /// does not cover.
    pub fn attained(&self) -> f64 {
        if self.target.per.is_none() {
            return self.overall();
        }
        let mut shares: Vec<f64> = self.windows.iter().map(|window| window.share()).collect();
        shares.sort_by(f64::total_cmp);
        shares
            .get(self.target.bad_windows as usize)
            .copied()
            .unwrap_or(1.0)
    }

    pub fn overall(&self) -> f64 {
        self.all.share()
    }

    /// How many windows had work, and how many of those missed the share.
    pub fn windows(&self) -> (usize, usize) {
        let used = self.windows.iter().filter(|window| window.total > 0);
        let missed = used
            .clone()
            .filter(|window| window.share() < self.target.share.get());
        (used.count(), missed.count())
    }
}
