//! A default that stood in for what a study left out.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Assumption {
    pub key: String,
    pub value: String,
    pub source: String,
}

impl Assumption {
    pub fn new(key: impl Into<String>, value: impl ToString, source: &str) -> Self {
        Self {
            key: key.into(),
            value: value.to_string(),
            source: source.to_owned(),
        }
    }
}
