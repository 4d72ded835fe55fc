//! Replicas under a load generator, on the engines that `run` uses.

mod endpoint;

use rand::seq::SliceRandom;

use crate::demand::{Arrivals, Lengths, Load};
use crate::perf::ReplicaCost;
use crate::random::{Stream, stream};
use crate::study::{EngineLimits, ReplicaRole};
use crate::trace::Request;
use crate::units::FineTime;

pub(crate) use endpoint::{Endpoint, Prefill, Replicas};

/// A request as the generator will send it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Planned {
    /// At one request a second.
    due: f64,
    input: u32,
    output: u32,
    /// Only that part of it is served.
    role: Option<ReplicaRole>,
}

impl Planned {
    pub fn for_role(self, role: ReplicaRole) -> Self {
        Self {
            role: Some(role),
            ..self
        }
    }
}

/// Evenly spaced quantiles in random order: a short run then has the right mean.
fn stratified(count: usize, random: &mut Stream) -> Vec<f64> {
    let mut shares: Vec<f64> = (0..count)
        .map(|index| (index as f64 + 0.5) / count as f64)
        .collect();
    shares.shuffle(random);
    shares
}

/// `lengths` turns two independent shares from 0 to 1 into a request's input and output tokens.
pub(crate) fn plan(
    count: usize,
    arrivals: Arrivals,
    seed: u64,
    lengths: impl Fn(f64, f64) -> (u32, u32),
) -> Vec<Planned> {
    let [gaps, first, second] =
        [0, 1, 2].map(|item| stratified(count, &mut stream(seed, "load test", item)));
    let mut due = 0.0;
    let mut planned = Vec::with_capacity(count);
    for index in 0..count {
        let (input, output) = lengths(first[index], second[index]);
        planned.push(Planned {
            due,
            input: input.max(1),
            output: output.max(1),
            role: None,
        });
        due += if arrivals == Arrivals::Even {
            1.0
        } else {
            -gaps[index].ln()
        };
    }
    planned
}

pub(crate) fn uniform(input: Lengths, output: Lengths) -> impl Fn(f64, f64) -> (u32, u32) {
    move |first, second| (input.quantile(first), output.quantile(second))
}

/// Log-normal, with the mean of `lengths`.
pub(crate) fn skewed(lengths: Lengths, deviation: f64, share: f64) -> u32 {
    // Tukey's approximation of the normal quantile.
    let normal = 4.91 * (share.powf(0.14) - (1.0 - share).powf(0.14));
    let variance = (deviation / lengths.mean()).powi(2).ln_1p();
    let tokens = lengths.mean() * (normal * variance.sqrt() - variance / 2.0).exp();
    (tokens.round() as u32).min(Request::MOST_TOKENS)
}

/// What a client saw of one request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Served {
    /// Its place in the plan.
    pub index: usize,
    pub output: u32,
    pub ttft: FineTime,
    pub latency: FineTime,
    pub end: FineTime,
}

impl Served {
    /// In seconds. An answer of one token has none.
    pub fn tpot(&self) -> Option<f64> {
        (self.output > 1).then(|| (self.latency - self.ttft).secs() / f64::from(self.output - 1))
    }
}

/// On one replica.
pub(crate) fn run(
    cost: &ReplicaCost,
    limits: EngineLimits,
    planned: &[Planned],
    load: Load,
) -> Vec<Served> {
    let decode = Replicas {
        cost,
        limits,
        count: 1,
    };
    Endpoint {
        decode,
        prefill: None,
    }
    .serve(planned, load)
}

/// Interpolates between neighbours, as NumPy and so the benchmark tools do.
pub(crate) fn percentile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = values.len().checked_sub(1)? as f64 * share;
    let (_, &mut low, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    Some(low + (high - low) * rank.fract())
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values
        .into_iter()
        .fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::perf::BatchCost;
    use crate::units::Time;

    fn latencies_ms(count: usize, arrivals: Arrivals, load: Load) -> Vec<f64> {
        let one_at_a_time =
            ReplicaCost::Batch(BatchCost::from_points(&[(1, Time::MILLISECOND * 10)]));
        let planned = plan(count, arrivals, 1, uniform(Lengths::ONE, Lengths::ONE));
        let served = run(&one_at_a_time, EngineLimits::default(), &planned, load);
        served
            .iter()
            .map(|request| (request.latency.secs() * 1e6).round() / 1e3)
            .collect()
    }

    #[test]
    fn client_sends_again_as_soon_as_it_is_answered() {
        let load = Load {
            clients: Some(3),
            rate: None,
        };
        assert_eq!(
            latencies_ms(5, Arrivals::Even, load),
            [10.0, 20.0, 30.0, 30.0, 30.0]
        );
    }

    #[test]
    fn backlog_grows_at_a_rate_unless_clients_are_limited() {
        let load = Load {
            clients: None,
            rate: Some(200.0),
        };
        assert_eq!(
            latencies_ms(5, Arrivals::Even, load),
            [10.0, 15.0, 20.0, 25.0, 30.0]
        );
        assert_eq!(
            latencies_ms(
                5,
                Arrivals::Even,
                Load {
                    clients: Some(2),
                    ..load
                }
            ),
            [10.0, 15.0, 20.0, 20.0, 20.0]
        );
    }

    #[test]
    fn poisson_arrivals_wait_as_in_an_md1_queue() {
        // At half load the mean wait is half a service time.
        let latency = mean(latencies_ms(
            50_000,
            Arrivals::Poisson,
            Load {
                clients: None,
                rate: Some(50.0),
            },
        ))
        .unwrap();
        assert!((latency - 15.0).abs() < 0.3, "{latency}");
    }

    #[test]
    fn lengths_cover_both_ends_evenly() {
        let mut inputs: Vec<u32> = plan(
            6,
            Arrivals::Even,
            1,
            uniform("5-7".parse().unwrap(), Lengths::ONE),
        )
        .iter()
        .map(|request| request.input)
        .collect();
        inputs.sort_unstable();
        assert_eq!(inputs, [5, 5, 6, 6, 7, 7]);
        assert!(
            ["0", "7-5", "", "1e3", "999999999"]
                .iter()
                .all(|text| text.parse::<Lengths>().is_err())
        );
    }

    #[test]
    fn percentile_lies_between_neighbours() {
        assert_eq!(percentile(&mut [40.0, 10.0, 20.0], 0.75), Some(30.0));
    }
}
