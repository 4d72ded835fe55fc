//! The room that a sequence takes in the KV cache.

use crate::catalog::Model;

/// In units of which a token that is in every layer takes `token()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Footprint {
    /// For each token.
    pub full: u64,
    /// On top, for each of the last `window` tokens.
    pub windowed: u64,
    pub state: u64,
    /// Also where attention stops getting slower at the first rate.
    pub window: u32,
}

const UNITS_IN_A_TOKEN: f64 = 1024.0;
/// More than any cache holds, and far from overflow.
const LARGEST_STATE: f64 = 1e13;

impl Footprint {
    /// Every layer keeps every token.
    pub const PLAIN: Self = Self {
        full: 1,
        windowed: 0,
        state: 0,
        window: u32::MAX,
    };

    pub(super) fn of(model: &Model, value_bytes: f64) -> Self {
        let window = model.near_tokens().unwrap_or(u32::MAX);
        if model.fixed_cache_bytes(value_bytes) == 0.0 {
            return Self {
                window,
                ..Self::PLAIN
            };
        }
        let cache = model.cache_bytes(value_bytes);
        let units = |bytes: f64| (bytes / cache.whole_token() * UNITS_IN_A_TOKEN).ceil();
        let full = units(cache.per_token) as u64;
        Self {
            full,
            windowed: UNITS_IN_A_TOKEN as u64 - full,
            state: units(cache.state).min(LARGEST_STATE) as u64,
            window,
        }
    }

    pub fn token(&self) -> u64 {
        self.full + self.windowed
    }

    /// The tokens of a sequence that lie within the window.
    #[inline]
    pub fn near(&self, length: u64) -> u64 {
        length.min(self.window.into())
    }

    #[inline]
    pub fn of_sequence(&self, length: u64) -> u64 {
        self.full * length + self.windowed * self.near(length) + self.state
    }
}
