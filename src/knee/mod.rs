//! Load-tests one model on many kinds of hardware: the highest rate within an SLA, and what a
//! request costs there.

mod hardware;
mod results;
mod search;
mod separation;
mod sizes;

use rayon::prelude::*;

pub(crate) use hardware::Offer;
pub(crate) use results::{CurvePoint, KneeOption, KneeResults, KneeSla, Percentiles, Separated};
use results::{Knee, LengthSummary, ReplicaPrice};
pub(crate) use sizes::Sizes;

use crate::diagnostic::{Error, Result};
use crate::load_test::Planned;
use crate::perf::{
    DevicePart, Engine, Library, Provenance, ReplicaCost, Source, Speed, Unservable, replica_speed,
};
use crate::study::{EngineLimits, RequestObjective, Supply};
use crate::units::{Money, Time, rounded};

/// A test has some dozens of requests for each, and more would take long.
const MOST_RUNNING: u64 = 2048;

/// The model, the requests and the SLA that every kind of hardware is tested with.
pub(crate) struct KneeSpec {
    pub engine: Engine,
    pub sizes: Sizes,
    pub objective: RequestObjective,
    /// By default the usual ones of each offer.
    pub max_sequences: Option<u32>,
    pub max_batch_tokens: Option<u32>,
    /// How the offers were priced.
    pub supply: Supply,
    pub seed: u64,
}

/// `progress` is called as each offer is done with.
pub(crate) fn knee(
    spec: &KneeSpec,
    offers: &[Offer],
    library: &Library,
    progress: &(dyn Fn() + Sync),
) -> Result<KneeResults> {
    let speed = |offer: &Offer| {
        let speed = replica_speed(
            &library.catalog,
            &library.timings,
            &offer.engine(&spec.engine),
            &offer.device,
        );
        match speed {
            Ok(speed) => spec.check_suits(&speed.cost).map(|()| Ok(speed)),
            Err(Unservable::DoesNotFit(error)) => Ok(Err(error.cause().to_owned())),
            Err(Unservable::BadInput(error)) => Err(error),
        }
    };
    let speeds: Vec<Result<Speed, String>> = offers.iter().map(speed).collect::<Result<_>>()?;
    let model = library.catalog.model(&spec.engine.model).ok();
    let context = model.and_then(|model| model.context);
    let limits_on = |offer: &Offer| spec.limits_on(offer, context);
    let largest = offers
        .iter()
        .map(limits_on)
        .max_by_key(|limits| (limits.max_sequences, limits.max_batch_tokens));
    let largest = largest.unwrap_or_default();
    let lengths = spec.sizes.summary();
    // Every option gets the same requests, but for one with many lanes, which needs more to fill.
    let plain = |offer: &&Offer| offer.layout.attention_dp == 1;
    let usual = offers
        .iter()
        .filter(plain)
        .map(|offer| limits_on(offer).max_sequences)
        .max();
    let planned = search::requests(spec, usual.unwrap_or(largest.max_sequences));
    let test = |(offer, speed): (&Offer, &Result<Speed, String>)| {
        let limits = limits_on(offer);
        let more =
            (!plain(&offer)).then(|| search::requests(spec, spec.most_running(speed, limits)));
        let planned = more
            .as_ref()
            .filter(|more| more.len() > planned.len())
            .unwrap_or(&planned);
        let option = test_offer(
            spec,
            offer,
            speed.clone(),
            limits,
            planned,
            lengths.as_ref(),
        );
        progress();
        option
    };
    let tested = offers.par_iter().zip(&speeds).with_max_len(1).map(test);
    let mut options: Vec<(KneeOption, usize)> = tested.zip(0..offers.len()).collect();
    options.sort_by(|(a, _), (b, _)| {
        a.rank()
            .partial_cmp(&b.rank())
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let running = options.iter().filter_map(|(option, index)| {
        Some(separation::Tested {
            option,
            cost: &speeds[*index].as_ref().ok()?.cost,
            limits: limits_on(&offers[*index]),
        })
    });
    let separated = separation::knees(spec, &running.collect::<Vec<_>>(), &planned);
    let options = options.into_iter().map(|(option, _)| option).collect();
    Ok(KneeResults {
        separated,
        ..results(spec, largest, lengths, options)
    })
}

/// `options` are ranked, the best first.
fn results(
    spec: &KneeSpec,
    limits: EngineLimits,
    lengths: Option<LengthSummary>,
    options: Vec<KneeOption>,
) -> KneeResults {
    let KneeSpec {
        engine, objective, ..
    } = spec;
    KneeResults {
        version: 1,
        model: engine.model.clone(),
        precision: engine.precision,
        kv_precision: engine.kv_precision,
        engine: engine.engine.clone(),
        lengths,
        sla: KneeSla {
            description: objective.describe(),
            ttft_ms: objective.ttft.map(Time::millis),
            tpot_ms: objective.tpot.map(Time::millis),
            latency_ms: objective.latency.map(Time::millis),
            share: objective.target().share,
        },
        supply: spec.supply,
        max_sequences: limits.max_sequences,
        max_batch_tokens: limits.max_batch_tokens,
        seed: spec.seed,
        cheapest: options
            .first()
            .filter(|option| option.cost().is_some())
            .map(|option| option.name.clone()),
        notes: close_call_warning(&options)
            .into_iter()
            .chain(drafts_note(engine))
            .chain([ASSUMED_LOAD.to_owned()])
            .collect(),
        separated: None,
        options,
    }
}

fn drafts_note(engine: &Engine) -> Option<String> {
    let drafts = engine
        .speculation
        .map(|drafts| ("draft_tokens", drafts.draft_tokens));
    let counts = drafts
        .into_iter()
        .map(|(key, count)| format!("{key} = {count}"));
    let stated = engine.speculation.and_then(|drafts| drafts.tokens_per_step);
    let keys: Vec<String> = counts
        .chain(stated.map(|tokens| format!("tokens_per_step = {}", tokens.0)))
        .collect();
    (!keys.is_empty()).then(|| format!("Every option has {}.", keys.join(", ")))
}

const ASSUMED_LOAD: &str = "Costs are for nodes full of replicas that run at the knee all day, under steady Poisson \
                            arrivals. Real traffic has peaks and lulls: `gpuplan size` allows for them.";

impl KneeSpec {
    fn limits_on(&self, offer: &Offer, context: Option<u32>) -> EngineLimits {
        let plain = EngineLimits::default();
        let usual = match self.sizes {
            Sizes::Uncounted => EngineLimits {
                max_sequences: self.max_sequences.unwrap_or(plain.max_sequences),
                ..plain
            },
            _ => EngineLimits::of(
                &offer.device,
                &offer.engine(&self.engine),
                self.max_sequences,
                self.max_batch_tokens,
            ),
        };
        EngineLimits {
            max_context: context.unwrap_or(usual.max_context),
            ..usual
        }
    }

    /// As far as the cache and the limits allow.
    fn most_running(&self, speed: &Result<Speed, String>, limits: EngineLimits) -> u32 {
        let (input, output) = self.sizes.at(0.5, 0.5);
        match speed.as_ref().map(|speed| &speed.cost) {
            Ok(ReplicaCost::Llm(cost)) => cost
                .sequences_held((input + output).into())
                .min(limits.max_sequences.into())
                .min(MOST_RUNNING) as u32,
            _ => 0,
        }
    }

    fn check_suits(&self, cost: &ReplicaCost) -> Result<()> {
        let model = &self.engine.model;
        let has_tokens = !matches!(self.sizes, Sizes::Uncounted);
        match cost {
            ReplicaCost::Llm(_) if !has_tokens => Err(Error::new(format!(
                "the speed of {model} depends on token counts"
            ))
            .help("add `--input 1000 --output 200`, or `--trace FILE`")),
            ReplicaCost::Batch(_)
                if has_tokens || self.objective.ttft.or(self.objective.tpot).is_some() =>
            {
                Err(
                    Error::new(format!("{model} answers in one pass, and counts no tokens")).help(
                        "give `--latency`, without `--input`, `--output`, `--trace`, `--ttft` or \
                         `--tpot`",
                    ),
                )
            }
            _ => Ok(()),
        }
    }
}

fn test_offer(
    spec: &KneeSpec,
    offer @ Offer { device, price, .. }: &Offer,
    speed: Result<Speed, String>,
    limits: EngineLimits,
    planned: &[Planned],
    lengths: Option<&LengthSummary>,
) -> KneeOption {
    let gpu = device.gpu();
    let untested = KneeOption {
        name: offer.name(),
        gpu: gpu.map(|gpu| gpu.name.clone()),
        gpus: if device.part == DevicePart::Cpu {
            0
        } else {
            device.part.gpus()
        },
        slice: gpu
            .and_then(|gpu| device.part.profile(gpu))
            .map(|profile| profile.name.clone()),
        price: price.clone(),
        fits: false,
        caveat: None,
        provenance: None,
        capacity: None,
        knee: None,
        curve: Vec::new(),
    };
    let Speed { cost, provenance } = match speed {
        Ok(speed) => speed,
        Err(why) => {
            return KneeOption {
                caveat: Some(why),
                ..untested
            };
        }
    };
    let Some(search) = search::search(&spec.sizes, &spec.objective, &cost, limits, planned) else {
        return KneeOption {
            caveat: Some("the requests are larger than its KV cache".to_owned()),
            ..untested
        };
    };
    let caveat = caveat(&search, &provenance);
    let knee = search
        .knee
        .map(|found| priced_knee(&found, price.as_ref(), lengths));
    KneeOption {
        fits: true,
        caveat,
        provenance: Some(provenance),
        capacity: Some(search.capacity),
        knee,
        curve: search.curve,
        ..untested
    }
}

fn caveat(search: &search::Search, provenance: &Provenance) -> Option<String> {
    let mut caveats = Vec::new();
    if search.rejected > 0.0 {
        let percent = rounded(search.rejected * 100.0, 2);
        caveats.push(format!(
            "{percent}% of requests are larger than its KV cache or the model's context"
        ));
    }
    if let Some((tested, found)) = provenance.range.zip(search.knee.as_ref())
        && let Some(beyond) = tested.exceeded_by(found.work)
    {
        caveats.push(format!("extrapolated to {beyond}"));
    }
    (!caveats.is_empty()).then(|| caveats.join("; "))
}

fn priced_knee(
    found: &search::Found,
    price: Option<&ReplicaPrice>,
    lengths: Option<&LengthSummary>,
) -> Knee {
    let per_request =
        price.map(|price| price.per_replica_hour * (found.rate * Time::HOUR.secs()).recip());
    let per_million =
        |tokens: fn(&LengthSummary) -> f64| Some(per_request? * (1e6 / tokens(lengths?)));
    Knee {
        rate: found.rate,
        limited_by: found.limited_by,
        cost_per_thousand_requests: per_request.map(|cost| cost * 1e3),
        cost_per_million_tokens: per_million(|lengths| {
            lengths.mean_input_tokens + lengths.mean_output_tokens
        }),
        cost_per_million_output_tokens: per_million(|lengths| lengths.mean_output_tokens),
    }
}

impl KneeOption {
    /// Of a thousand requests.
    pub fn cost(&self) -> Option<Money> {
        self.knee.as_ref()?.cost_per_thousand_requests
    }

    fn rank(&self) -> (u8, f64) {
        match (self.cost(), &self.knee) {
            (Some(cost), _) => (0, cost.amount()),
            (None, Some(knee)) => (1, -knee.rate / f64::from(self.gpus.max(1))),
            (None, None) => (if self.fits { 2 } else { 3 }, 0.0),
        }
    }
}

/// Says so where the speed model's error could change the winner.
fn close_call_warning(ranked: &[KneeOption]) -> Option<String> {
    let (first, others) = ranked.split_first()?;
    let least = first.cost()?;
    let provenance = first.provenance.as_ref()?;
    let close = others
        .first()
        .zip(provenance.expected_error)
        .and_then(|(second, error)| {
            let lead = second.cost()? / least - 1.0;
            let percent = rounded(lead * 100.0, 0);
            (lead < error.p90).then(|| {
                format!(
                    "{} costs only {percent}% more, which is within the error",
                    second.name
                )
            })
        });
    let is_estimate = provenance.source >= Source::CarriedOver;
    let why = close
        .or_else(|| is_estimate.then(|| format!("The speed on {} is an estimate", first.name)))?;
    Some(format!(
        "{why}, so benchmark before you choose: `gpuplan calibrate` takes the results."
    ))
}
