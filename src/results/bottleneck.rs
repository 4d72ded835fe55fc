//! What stands in the way of an objective.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sim::WaitCause;
use crate::study::Measure;
use crate::units::Time;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Bottleneck {
    /// The mean over the seeds meets it, but not with confidence.
    Chance,

    NoReplica,
    /// Not even the quickest request keeps the limit, so more of the same hardware cannot help.
    ReplicaSpeed {
        measure: Measure,
        best_s: f64,
    },
    RequestsTooLarge,
    NoRoomForReplicas,
    ReplicasLost,
    KvCacheFull,
    ColdStarts,
    TimeSlicing,
    TooFewReplicas,
    LowerTiers,

    UnplaceableJobs,
    RejectedJobs,
    UnfinishedJobs,
    /// With the cause of most of it.
    Waiting {
        cause: WaitCause,
    },
    Interruptions,
    RunTime,
}

impl fmt::Display for Bottleneck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Chance => "chance: the mean over the seeds meets it, so raise `seeds`",
            Self::NoReplica => "no replica is running",
            Self::ReplicaSpeed { measure, best_s } => {
                let best = Time::from_secs_f64(*best_s);
                return write!(
                    f,
                    "replica speed: the best {} of any request is {best}",
                    measure.name()
                );
            }
            Self::RequestsTooLarge => {
                "requests are longer than the context, or larger than the KV cache"
            }
            Self::NoRoomForReplicas => "no room for the replicas that are wanted",
            Self::ReplicasLost => "replicas lost with their nodes",
            Self::KvCacheFull => "GPU memory: the KV cache fills",
            Self::ColdStarts => "replicas start too late",
            Self::TimeSlicing => "a time-sliced GPU that is too busy",
            Self::TooFewReplicas => "too few replicas, or too slow ones",
            Self::LowerTiers => "too few replicas, or a lower tier's `max_sequences` is too high",
            Self::UnplaceableJobs => "jobs that can never fit",
            Self::RejectedJobs => "jobs rejected for lack of room",
            Self::UnfinishedJobs => "jobs that never finish",
            Self::Waiting { cause } => return cause.fmt(f),
            Self::Interruptions => "interruptions",
            Self::RunTime => "the jobs' own run time",
        })
    }
}
