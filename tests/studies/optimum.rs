//! `size` against the full sweep, on seeded studies. docs/sizing.md has the figures for
//! `GPUPLAN_SEEDS=500`.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde_json::Value;

use crate::lab::*;

/// A study, and the same with every open choice written out as a sweep.
struct Pair {
    searched: String,
    swept: String,
}

type Kind = (&'static str, fn(&mut Random) -> Pair);

const KINDS: [Kind; 5] = [
    ("two node sizes", two_node_sizes),
    ("bought and elastic", bought_and_elastic),
    ("slow and fast GPUs", slow_and_fast),
    ("open services", open_services),
    ("an open service beside jobs", open_service_beside_jobs),
];

fn logs(random: &mut Random) -> Lab {
    let mut job = |index: u32| {
        let gpus = *[1, 1, 2, 4, 8].choose(random).unwrap();
        format!(" {},{},{gpus}", index * 300, random.random_range(60..5000))
    };
    let jobs: String = (0..250).map(&mut job).collect();
    let mut lab = Lab::jobs(&format!("submit,duration,gpus{jobs}"));
    for name in ["api.csv", "other.csv"] {
        let secs = random.random_range(2.0..6.0);
        let times = (0..600).map(|_| format!(" {:.4}", random.random_range(0.0..secs)));
        lab = lab.with_rows(name, &format!("time{} 74700", times.collect::<String>()));
    }
    lab
}

fn service(name: &str, model: &str, random: &mut Random) -> String {
    let latency = random.random_range(35..70);
    format!(
        "services.{name} = {{ trace = '{name}.csv', model = '{model}', sla = [{{ latency = '{latency}ms', share = 0.95 }}] }}\n"
    )
}

/// Jobs, and a node `slow` on which they and `classifier` take longer.
fn jobs_and_nodes(random: &mut Random) -> [String; 2] {
    let limits = [
        format!("wait = '{}m'", random.random_range(6..90)),
        format!("deadline = '{}m'", random.random_range(90..200)),
    ];
    let jobs = format!(
        "jobs.work = {{ trace = 'jobs.csv', recorded_on = 'a100-80gb-sxm', speed.v100-32gb-sxm = {:.2}, sla = [{{ {}, share = 0.9 }}] }}\n",
        random.random_range(0.3..0.8),
        limits.choose(random).unwrap()
    );
    let nodes = format!(
        "nodes.four = {{ like = 'box', gpus = 4, price = {}, idle_power = '0.5kW', peak_power = '2.5kW' }}
         nodes.slow = {{ gpu = 'v100-32gb-sxm', gpus = {}, price = {}, idle_power = '0.3kW', peak_power = '1.5kW' }}
         timing = [
             {{ model = 'classifier', gpu = 'v100-32gb-sxm', batch = {{ 1 = '{}ms' }} }},
             {{ model = 'large', gpu = 'v100-32gb-sxm', batch = {{ 1 = '{}ms' }} }},
             {{ model = 'large', gpu = 'a100-80gb-sxm', batch = {{ 1 = '12ms' }} }},
         ]\n",
        random.random_range(35_000..65_000),
        [4, 8].choose(random).unwrap(),
        random.random_range(8_000..45_000),
        random.random_range(11..20),
        random.random_range(15..80),
    );
    [jobs, nodes]
}

fn closed(study: String) -> Pair {
    Pair {
        swept: study.clone(),
        searched: study,
    }
}

fn beside_a_service(random: &mut Random, second: &str) -> Pair {
    closed(format!(
        "{}{}[designs.a]
         pools = {{ main = {{ node = 'box', count = {{ from = 1, to = 8 }} }}, second = {second} }}
         deploy.api = {{ pool = 'main', replicas = {{ from = 2, to = 4 }} }}
         scheduler.blocked = {{ try = ['wait', 'backfill'] }}",
        service("api", "classifier", random),
        jobs_and_nodes(random).concat()
    ))
}

fn two_node_sizes(random: &mut Random) -> Pair {
    beside_a_service(random, "{ node = 'four', count = { from = 0, to = 7 } }")
}

fn bought_and_elastic(random: &mut Random) -> Pair {
    let cloud =
        "{ node = 'box', count = { from = 0, to = 5 }, supply = 'on-demand', elastic = true }";
    beside_a_service(random, cloud)
}

/// In either order, and sometimes beside nodes that are already owned.
fn mixed_pools(random: &mut Random, fast: &str, slow: u32) -> String {
    let mut pools = vec![
        format!("pools.fast = {fast}\n"),
        format!("pools.slow = {{ node = 'slow', count = {{ from = 0, to = {slow} }} }}\n"),
    ];
    if random.random() {
        pools.reverse();
    }
    let owned = ["slow", "four"].choose(random).unwrap();
    let count = u32::from(random.random::<bool>());
    pools.push(format!(
        "pools.old = {{ node = '{owned}', count = {count}, supply = 'existing' }}\n"
    ));
    format!("[designs.a]\n{}", pools.concat())
}

fn slow_and_fast(random: &mut Random) -> Pair {
    let fast = "{ node = 'box', count = { from = 0, to = 8 } }";
    closed(jobs_and_nodes(random).concat() + &mixed_pools(random, fast, 14))
}

fn left_open(study: String, services: &[&str]) -> Pair {
    let sweep = |name: &&str| {
        format!(
            "deploy.{name} = {{ pool = {{ try = ['fast', 'slow', 'old'] }}, replicas = {{ from = 1, to = 5 }} }}\n"
        )
    };
    Pair {
        swept: format!("{study}{}", services.iter().map(sweep).collect::<String>()),
        searched: study,
    }
}

fn open_services(random: &mut Random) -> Pair {
    let [_, nodes] = jobs_and_nodes(random);
    let services = service("api", "classifier", random) + &service("other", "large", random);
    let pools = mixed_pools(random, "{ node = 'four', count = { from = 0, to = 2 } }", 2);
    left_open(services + &nodes + &pools, &["api", "other"])
}

fn open_service_beside_jobs(random: &mut Random) -> Pair {
    let work = service("api", "classifier", random) + &jobs_and_nodes(random).concat();
    let pools = mixed_pools(random, "{ node = 'box', count = { from = 2, to = 7 } }", 4);
    left_open(work + &pools, &["api"])
}

struct Comparison {
    /// The search's total over the sweep's, less one. Infinite if only the sweep has an answer.
    excess: f64,
    is_proven: bool,
}

/// None where the sweep finds nothing that passes.
fn compare(seed: u64) -> Option<Comparison> {
    let mut random = seeded(seed);
    let lab = logs(&mut random);
    let (_, make) = KINDS[seed as usize % KINDS.len()];
    let Pair { searched, swept } = make(&mut random);
    let total = |results: &Value| best(results)["cost"]["total"].as_f64();
    let least = total(&lab.run(&swept))?;
    lab.write("study.toml", Lab::text(&searched));
    let said = lab.say("size study.toml --json --quick");
    let sized: Value = serde_json::from_str(&said.out).expect(&said.errors);
    let excess = total(&sized).map_or(f64::INFINITY, |total| total / least - 1.0);
    if excess > 1e-9 {
        println!(
            "seed {seed} is {:.2}% too dear:\n{searched}",
            100.0 * excess
        );
    }
    Some(Comparison {
        excess,
        is_proven: sized["search"]["is_proven"] == true,
    })
}

#[test]
fn search_is_near_the_full_sweep_and_exact_where_it_says_so() {
    let seeds = std::env::var("GPUPLAN_SEEDS").map_or(10, |count| count.parse().unwrap());
    let all: Vec<_> = (0..seeds).into_par_iter().map(compare).collect();
    for (place, (name, _)) in KINDS.iter().enumerate() {
        let own = || all.iter().skip(place).step_by(KINDS.len()).flatten();
        println!(
            "{name}: {} studies, {} proven, {} dearer, by {:.2}% at most, {} cheaper",
            own().count(),
            own().filter(|one| one.is_proven).count(),
            own().filter(|one| one.excess > 1e-9).count(),
            100.0 * own().map(|one| one.excess).fold(0.0, f64::max),
            own().filter(|one| one.excess < -1e-9).count()
        );
    }
    let compared = || all.iter().flatten();
    assert!(compared().all(|one| !one.is_proven || one.excess <= 1e-9));
    let excess: f64 = compared().map(|one| one.excess.max(0.0)).sum();
    assert!(excess < 0.005 * compared().count() as f64);
}
