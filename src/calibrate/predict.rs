//! Replays benchmark rows, and compares the outcome with what was measured.

use rayon::prelude::*;

use crate::benchmark::{Measure, Measures, Row};
use crate::catalog::Catalog;
use crate::demand::Lengths;
use crate::diagnostic::Result;
use crate::load_test::{self, Endpoint, Planned, Prefill, Replicas, Served, mean, percentile};
use crate::perf::{
    ExpectedError, Provenance, ReplicaCost, Roofline, StepCost, StepTerms, TestedRange, Timings,
    Unservable, replica_speed,
};
use crate::units::FineTime;

/// A short run is replayed with fresh draws until it has about this many requests, and the outcomes
/// are averaged.
const STEADY_SAMPLE: u32 = 1600;
const MOST_REPEATS: u32 = 8;

/// A row's requests, drawn once so that every speed is tried on the same ones.
pub(super) struct Replay<'a> {
    pub row: &'a Row,
    plans: Vec<Vec<Planned>>,
    /// The speed of its prefill pool, and the time to move a token of a cache.
    prefill: Option<(ReplicaCost, FineTime)>,
}

impl<'a> Replay<'a> {
    pub fn new(row: &'a Row, requests: u32) -> Self {
        let (input, output) = row.lengths.unwrap_or((Lengths::ONE, Lengths::ONE));
        let seeds = 0..u64::from((STEADY_SAMPLE / requests).clamp(1, MOST_REPEATS));
        let length = |lengths: Lengths, deviation: Option<f64>, share| match deviation {
            Some(deviation) => load_test::skewed(lengths, deviation, share),
            None => lengths.quantile(share),
        };
        let plan = |seed| {
            load_test::plan(requests as usize, row.arrivals, seed, |first, second| {
                if let Some(sent) = row.sent.get((first * row.sent.len() as f64) as usize) {
                    return *sent;
                }
                (
                    length(input, row.deviations[0], first),
                    length(output, row.deviations[1], second),
                )
            })
        };
        Self {
            row,
            plans: seeds.map(plan).collect(),
            prefill: None,
        }
    }

    /// Gives the row's prefill pool this speed, if it has one.
    pub fn with_prefill(mut self, cost: Option<StepCost>, catalog: &Catalog) -> Self {
        let row = self.row;
        self.prefill = row.prefill.as_ref().zip(cost).map(|(pool, cost)| {
            let ends = [(&pool.engine, &pool.device), (&row.engine, &row.device)];
            let ends = ends
                .into_iter()
                .filter_map(|(engine, device)| Roofline::new(catalog, engine, device));
            let transfer = ends.map(|end| end.kv_transfer_per_token()).max();
            // The request meets the delays around its first token once, at the decode replica.
            let undelayed = cost.with_terms(StepTerms {
                first_token: FineTime::ZERO,
                first_token_per_prompt_token: FineTime::ZERO,
                first_token_jitter: FineTime::ZERO,
                ..*cost.terms()
            });
            (ReplicaCost::Llm(undelayed), transfer.unwrap_or_default())
        });
        self
    }

    pub fn on(&self, cost: &ReplicaCost) -> Measures {
        let row = self.row;
        let prefill = row.prefill.as_ref().zip(self.prefill.as_ref());
        let endpoint = Endpoint {
            decode: Replicas {
                cost,
                limits: row.limits,
                count: row.replicas,
            },
            prefill: prefill.map(|(pool, (cost, transfer))| Prefill {
                replicas: Replicas {
                    cost,
                    limits: pool.limits,
                    count: pool.replicas,
                },
                transfer: *transfer,
            }),
        };
        let run = |plan: &Vec<Planned>| summarise(&endpoint.serve(plan, row.load));
        let runs: Vec<Measures> = self.plans.iter().map(run).collect();
        Measures::from_fn(|measure| mean(runs.iter().filter_map(|run| run[measure])))
    }
}

fn summarise(served: &[Served]) -> Measures {
    let mut ttfts: Vec<f64> = served
        .iter()
        .map(|request| request.ttft.secs() * 1e3)
        .collect();
    Measures::from_fn(|measure| match measure {
        Measure::TtftP50 => percentile(&mut ttfts, 0.5),
        Measure::TtftP99 => percentile(&mut ttfts, 0.99),
        Measure::TtftP90 => percentile(&mut ttfts, 0.9),
        Measure::TtftMean => mean(served.iter().map(|request| request.ttft.secs() * 1e3)),
        Measure::TpotMean => {
            mean(served.iter().filter_map(Served::tpot)).map(|seconds| seconds * 1e3)
        }
        Measure::LatencyMean => mean(served.iter().map(|request| request.latency.secs() * 1e3)),
        Measure::Throughput => served
            .iter()
            .map(|request| request.end)
            .max()
            .map(|end| served.len() as f64 / end.secs()),
    })
}

impl Row {
    /// How far its work reaches, given how it went.
    pub(super) fn reach(&self, outcome: &Measures) -> Option<TestedRange> {
        let (input, output) = self.lengths?;
        let by_rate = self
            .load
            .rate
            .zip(outcome[Measure::LatencyMean])
            .map(|(rate, ms)| (rate * ms / 1e3).ceil() as u32);
        let limits = [by_rate, self.load.clients, Some(self.requests)];
        let sequences = limits
            .into_iter()
            .flatten()
            .map(|all| all.div_ceil(self.replicas))
            .fold(self.limits.max_sequences, u32::min);
        Some(TestedRange {
            input_tokens: input.max,
            output_tokens: output.max,
            sequences,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Prediction {
    pub predicted: Measures,
    /// Absent where the hardware cannot serve the row.
    pub provenance: Option<Provenance>,
    /// Why there is no prediction, or why it is doubtful.
    pub caveat: Option<String>,
}

pub(crate) fn predict(
    rows: &[Row],
    catalog: &Catalog,
    timings: &Timings,
) -> Result<Vec<Prediction>> {
    let predictions: Vec<_> = rows
        .par_iter()
        .map(|row| predict_row(row, catalog, timings))
        .collect();
    predictions.into_iter().collect()
}

fn predict_row(row: &Row, catalog: &Catalog, timings: &Timings) -> Result<Prediction> {
    let none = |why: String| {
        Ok(Prediction {
            caveat: Some(why),
            ..Prediction::default()
        })
    };
    let speed_of = |engine, device| replica_speed(catalog, timings, engine, device);
    let speeds = speed_of(&row.engine, &row.device).and_then(|decode| {
        let prefill = row
            .prefill
            .as_ref()
            .map(|pool| speed_of(&pool.engine, &pool.device));
        Ok((decode, prefill.transpose()?))
    });
    let (mut speed, prefill) = match speeds {
        Ok(speeds) => speeds,
        Err(Unservable::DoesNotFit(error)) => return none(error.cause().to_owned()),
        Err(Unservable::BadInput(error)) => return Err(error.at(row.place.clone())),
    };
    let prefill = match prefill.map(|speed| speed.cost) {
        Some(ReplicaCost::Llm(cost)) => Some(cost),
        Some(ReplicaCost::Batch(_)) => return none("only an LLM has a prefill pool".to_owned()),
        None => None,
    };
    if let ReplicaCost::Llm(cost) = &mut speed.cost {
        let Some((input, output)) = row.lengths else {
            return none("an LLM needs token counts".to_owned());
        };
        cost.kv_tokens = row.kv_tokens.unwrap_or(cost.kv_tokens);
        let needs = prefill.iter().map(|cost| (cost, input.max + 1));
        let mut needs = needs.chain([(&*cost, input.max + output.max)]);
        if let Some((cost, _)) =
            needs.find(|(cost, tokens)| cost.sequences_held((*tokens).into()) == 0)
        {
            return none(format!(
                "its longest requests do not fit in a cache of {} tokens",
                cost.kv_tokens
            ));
        }
    }
    let predicted = Replay::new(row, row.requests)
        .with_prefill(prefill, catalog)
        .on(&speed.cost);
    let beyond = speed
        .provenance
        .range
        .zip(row.reach(&predicted))
        .and_then(|(tested, work)| tested.exceeded_by(work));
    Ok(Prediction {
        predicted,
        provenance: Some(speed.provenance),
        caveat: beyond.map(|beyond| format!("extrapolated to {beyond}")),
    })
}

/// Over pairs of a prediction and a measurement, as far as both have each measure.
pub(crate) fn errors<'a>(
    pairs: impl Iterator<Item = (&'a Measures, &'a Measures)> + Clone,
) -> Measures<ExpectedError> {
    Measures::from_fn(|measure| {
        ExpectedError::from_pairs(
            pairs
                .clone()
                .filter_map(|(predicted, measured)| predicted[measure].zip(measured[measure])),
        )
    })
}
