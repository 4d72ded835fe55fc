//! `minimize`: what makes one passing design better than another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Workloads;
use crate::diagnostic::{Error, Result};

/// What the recommended design has least of.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    derive_more::Display,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Minimize {
    /// The total cost.
    #[default]
    #[display("cost")]
    Cost,
    /// The mean wait of all jobs.
    #[display("wait")]
    Wait,
    /// The mean latency of all requests.
    #[display("latency")]
    Latency,
}

impl Minimize {
    pub(super) fn check(self, workloads: &Workloads) -> Result<Self> {
        let (missing, help) = match self {
            Self::Wait if workloads.streams.is_empty() => {
                ("jobs", "for services, write \"latency\"")
            }
            Self::Latency if workloads.services.is_empty() => {
                ("services", "for jobs, write \"wait\"")
            }
            _ => return Ok(self),
        };
        let cause = format!("`minimize` asks for the least {self}, but the study has no {missing}");
        Err(Error::new(cause).help(help).under("minimize"))
    }
}
