//! The step that shifting, repeating and resampling are made of.

use crate::units::Time;

/// An item of a trace, at a new time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pick {
    pub time: Time,
    item: u32,
    /// The original is 0. Each other copy is another user's, with conversations of its own.
    pub copy: u32,
}

impl Pick {
    pub fn original(time: Time, item: usize) -> Self {
        Self::copy(time, item, 0)
    }

    pub fn copy(time: Time, item: usize, copy: u32) -> Self {
        Self {
            time,
            item: item as u32,
            copy,
        }
    }

    pub fn item(&self) -> usize {
        self.item as usize
    }
}
