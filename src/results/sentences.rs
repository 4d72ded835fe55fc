//! Opening results that give a fact only as a sentence, as those of gpuplan 0.1 do.
//!
//! This is the one place that reads a sentence. The wording here is that release's, and stays as it
//! is.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::sums::with_ledgers;
use super::{Bottleneck, Results, Sensitivity, Varied, Verdict};
use crate::sim::WaitCause;
use crate::study::{Clause, Measure};
use crate::units::Time;

/// For a type with `#[serde(remote = "Self")]`: however it is read, `$complete` is applied to it.
macro_rules! completed_on_reading {
    ($type:ty, $complete:expr) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(deserializer).map($complete)
            }
        }
    };
}

completed_on_reading!(Results, with_ledgers);
completed_on_reading!(Verdict, complete_verdict);
completed_on_reading!(Sensitivity, complete_sensitivity);

fn complete_verdict(mut verdict: Verdict) -> Verdict {
    if verdict.clauses.is_empty() {
        verdict.clauses = verdict.objective.split(", ").map(clause).collect();
    }
    if verdict.bottleneck.is_none() {
        verdict.bottleneck = verdict.binds.as_deref().and_then(bottleneck);
    }
    verdict
}

fn complete_sensitivity(mut sensitivity: Sensitivity) -> Sensitivity {
    if sensitivity.varied.is_none() {
        sensitivity.varied = varied(&sensitivity.input);
    }
    sensitivity
}

fn measured(name: &str, time: &str) -> Option<(Measure, f64)> {
    let measure = Measure::ALL
        .into_iter()
        .find(|measure| measure.name() == name)?;
    Some((measure, time.parse::<Time>().ok()?.secs()))
}

fn clause(phrase: &str) -> Clause {
    match phrase
        .split_once(" ≤ ")
        .and_then(|(name, limit)| measured(name, limit))
    {
        Some((measure, limit_s)) => Clause::Within { measure, limit_s },
        None => Clause::Other(phrase.to_owned()),
    }
}

fn bottleneck(sentence: &str) -> Option<Bottleneck> {
    if let Some(rest) = sentence.strip_prefix("replica speed: the best ") {
        let (name, best) = rest.split_once(" of any request is ")?;
        return measured(name, best)
            .map(|(measure, best_s)| Bottleneck::ReplicaSpeed { measure, best_s });
    }
    let waiting = |cause| Bottleneck::Waiting { cause };
    Some(match sentence {
        "chance: the mean over the seeds meets it, so raise `seeds`" => Bottleneck::Chance,
        "no replica is running" => Bottleneck::NoReplica,
        "GPU memory: requests are larger than the KV cache" => Bottleneck::RequestsTooLarge,
        "no room for the replicas that are wanted" => Bottleneck::NoRoomForReplicas,
        "replicas lost with their nodes" => Bottleneck::ReplicasLost,
        "GPU memory: the KV cache fills" => Bottleneck::KvCacheFull,
        "replicas start too late" => Bottleneck::ColdStarts,
        "a time-sliced GPU that is too busy" => Bottleneck::TimeSlicing,
        "too few replicas, or too slow ones" => Bottleneck::TooFewReplicas,
        "jobs that can never fit" => Bottleneck::UnplaceableJobs,
        "jobs rejected for lack of room" => Bottleneck::RejectedJobs,
        "jobs that never finish" => Bottleneck::UnfinishedJobs,
        "interruptions" => Bottleneck::Interruptions,
        "the jobs' own run time" => Bottleneck::RunTime,
        "no free GPU" => waiting(WaitCause::NoFreeGpu),
        "fragmentation" => waiting(WaitCause::Fragmentation),
        "CPU or memory" => waiting(WaitCause::CpuOrMemory),
        "quota" => waiting(WaitCause::Quota),
        "behind another job" => waiting(WaitCause::BehindAnotherJob),
        "scheduler cycle" => waiting(WaitCause::SchedulerCycle),
        "wait before bursting" => waiting(WaitCause::BurstThreshold),
        "node start-up or slice cutting" => waiting(WaitCause::Startup),
        "hold or dependency" => waiting(WaitCause::Held),
        "downtime" => waiting(WaitCause::Downtime),
        _ => return None,
    })
}

fn varied(sentence: &str) -> Option<Varied> {
    Some(match sentence {
        "cloud prices" => Varied::CloudPrices,
        "electricity" => Varied::Electricity,
        "growth" => Varied::Growth,
        "time that the work takes" => Varied::Speed,
        _ => Varied::NodePrice {
            node: sentence.strip_prefix("price of ")?.to_owned(),
        },
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn verdict_with_only_sentences_gets_its_facts() {
        let saved = json!({
            "workload": "chat", "objective": "ttft ≤ 2s, every day", "share": 0.99, "attained": 0.0, "met": false,
            "binds": "replica speed: the best ttft of any request is 2.5s",
        });
        let verdict: Verdict = serde_json::from_value(saved).unwrap();
        let limit = Clause::Within {
            measure: Measure::Ttft,
            limit_s: 2.0,
        };
        assert_eq!(
            verdict.clauses,
            [limit, Clause::Other("every day".to_owned())]
        );
        assert_eq!(
            verdict.bottleneck,
            Some(Bottleneck::ReplicaSpeed {
                measure: Measure::Ttft,
                best_s: 2.5
            })
        );
    }

    #[test]
    fn saved_fact_outranks_its_sentence() {
        let saved = json!({ "input": "price of a", "varied": { "kind": "growth" } });
        assert!(
            serde_json::from_value::<Sensitivity>(saved)
                .unwrap()
                .varies(&Varied::Growth)
        );
        let old: Sensitivity = serde_json::from_value(json!({ "input": "price of a" })).unwrap();
        assert!(old.varies(&Varied::NodePrice {
            node: "a".to_owned()
        }));
    }
}
