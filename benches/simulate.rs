//! The simulator's main paths, on the synthetic traces. `benches/compare.py` times whole processes.

use criterion::{Criterion, criterion_group, criterion_main};
use gpuplan::Study;

const SERVING: &str = "
services.chat = { trace = { path = 'traces/chat.csv', scale = 5 }, model = 'llama-3.1-8b' }
designs.a = { pools.main = { node = 'server-8x-h100', count = 1 }, deploy.chat.replicas = 2 }";

const BACKFILL: &str = "
jobs.work.trace = { path = 'traces/training.csv', scale = 200 }
designs.a.pools.main = { node = 'server-8x-h100', count = 700 }";

const SLICES: &str = "
jobs.work.trace = { path = 'traces/experiments.csv', scale = 20 }
designs.a.pools.main = { node = 'server-8x-h100', count = 8, sharing = 'mig' }";

fn simulate(criterion: &mut Criterion) {
    let folder = env!("CARGO_MANIFEST_DIR");
    let small = [
        ("serving", SERVING),
        ("backfill", BACKFILL),
        ("slices", SLICES),
    ];
    let small = small.map(|(name, text)| {
        (
            name,
            Study::from_toml(&format!("version = 1\n{text}"), folder),
        )
    });
    for (name, study) in small.into_iter().chain([(
        "example",
        Study::open(format!("{folder}/configs/example.toml")),
    )]) {
        let study = study.expect("the study is valid");
        criterion.bench_function(name, |bencher| {
            bencher.iter(|| study.run().expect("the study runs"))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = simulate
}
criterion_main!(benches);
