//! A number that can be part of a key.

use std::hash::{Hash, Hasher};

/// Equal to another only if every bit is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact(pub f64);

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Exact {}

impl Hash for Exact {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
