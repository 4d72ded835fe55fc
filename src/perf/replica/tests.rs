use super::*;
use crate::perf::{Precision, StepLoad, TimingEntry};
use crate::units::{Bytes, FineTime};

const LINEAR: &str =
    "model = 'llama-3.1-8b'\ngpu = 'h100-sxm'\nstep = '6ms'\nper_prefill_token = '28us'
per_sequence = '20us'\nper_context_token = '45ns'\nkv_tokens = 450000";

fn device(hardware: &str) -> Device {
    toml::from_str::<TimingEntry>(&format!("model = ''\n{hardware}"))
        .unwrap()
        .device(&Catalog::builtin())
        .unwrap()
}

fn engine(model: &str, precision: Option<Precision>) -> Engine {
    Engine {
        model: model.to_owned(),
        precision,
        ..Engine::default()
    }
}

fn speed(entries: &[&str], engine: &Engine, device: &Device) -> Result<Speed, Unservable> {
    let catalog = Catalog::builtin();
    let mut timings = Timings::default();
    for entry in entries {
        timings
            .add(toml::from_str(entry).unwrap(), &catalog)
            .unwrap();
    }
    replica_speed(&catalog, &timings, engine, device)
}

fn steps(entries: &[&str], engine: &Engine, hardware: &str) -> (StepCost, Provenance) {
    let Speed {
        cost: ReplicaCost::Llm(cost),
        provenance,
    } = speed(entries, engine, &device(hardware)).unwrap()
    else {
        panic!("{} is an LLM", engine.model)
    };
    (cost, provenance)
}

fn batches(entries: &[&str], model: &str, hardware: &str) -> (BatchCost, Provenance) {
    let speed = speed(entries, &engine(model, None), &device(hardware)).unwrap();
    let ReplicaCost::Batch(cost) = speed.cost else {
        panic!("{model} runs in batches")
    };
    (cost, speed.provenance)
}

fn lone_token_ms(cost: &StepCost) -> f64 {
    cost.step(&StepLoad {
        decoding: 1,
        ..StepLoad::default()
    })
    .secs()
        * 1e3
}

#[test]
fn model_that_does_not_fit_is_reported_with_the_memory_it_needs() {
    let Err(Unservable::DoesNotFit(error)) = speed(
        &[],
        &engine("llama-3.3-70b", None),
        &device("gpu = 'h100-sxm'"),
    ) else {
        panic!("it cannot fit")
    };
    // 70.55 billion parameters of two bytes.
    assert!(
        error.cause().contains("131.4") && error.cause().contains("has 79.18GiB"),
        "{error}"
    );
    assert!(matches!(
        speed(&[], &engine("lama", None), &device("gpu = 't4'")),
        Err(Unservable::BadInput(_))
    ));
}

#[test]
fn cache_size_is_near_what_vllm_logged_on_an_rtx_4090() {
    let card = Device {
        part: DevicePart::TimeSliced(Bytes(25_250_627_584)),
        ..device("gpu = 'l40s'")
    };
    // That version of vLLM claimed 90% of the memory.
    let older = Engine {
        memory_share: Some(crate::units::Exact(0.9)),
        ..engine("llama-3.1-8b", None)
    };
    let ReplicaCost::Llm(cost) = speed(&[], &older, &card).unwrap().cost else {
        panic!()
    };
    assert!(
        (cost.kv_tokens as f64 / 41_408.0 - 1.0).abs() < 0.05,
        "{}",
        cost.kv_tokens
    );
}

#[test]
fn no_token_comes_faster_than_the_weights_can_be_read() {
    let (cost, provenance) = steps(&[], &engine("llama-3.1-8b", None), "gpu = 'l4'");
    // 15 GB at 300 GB/s.
    assert!(
        (50.0..75.0).contains(&lone_token_ms(&cost)),
        "{}",
        lone_token_ms(&cost)
    );
    assert_eq!(provenance.source, Source::Datasheet);
}

#[test]
fn quantizing_shrinks_weights_and_cache() {
    let plain = engine("llama-3.1-8b", None);
    let [full, small_weights, small_cache] = [
        plain.clone(),
        Engine {
            precision: Some(Precision::Int4),
            ..plain.clone()
        },
        Engine {
            kv_precision: Some(Precision::Fp8),
            ..plain
        },
    ]
    .map(|engine| steps(&[], &engine, "gpu = 'l4'").0);
    assert!(lone_token_ms(&small_weights) < lone_token_ms(&full) / 2.0);
    assert_eq!(small_cache.kv_tokens / 2, full.kv_tokens);
}

#[test]
fn one_token_reads_only_its_own_experts() {
    let [sparse, dense] = ["qwen3-30b-a3b", "qwen3-32b"]
        .map(|model| steps(&[], &engine(model, None), "gpu = 'h200-sxm'").0);
    assert!(lone_token_ms(&sparse) < lone_token_ms(&dense) / 3.0);
}

#[test]
fn tensor_parallelism_gains_less_than_its_gpus_and_must_divide_the_heads() {
    let model = engine("llama-3.3-70b", None);
    let [two, eight] = [2, 8].map(|gpus| {
        lone_token_ms(&steps(&[], &model, &format!("gpu = 'h200-sxm'\ngpus = {gpus}")).0)
    });
    assert!((1.5..4.0).contains(&(two / eight)));
    assert!(speed(&[], &model, &device("gpu = 'h200-sxm'\ngpus = 3")).is_err());
}

#[test]
fn narrowest_timing_wins_and_the_later_of_two_equals() {
    let fp8 = LINEAR.replace("6ms", "4ms") + "\nprecision = 'fp8'";
    let later = LINEAR.replace("6ms", "7ms");
    let step = |precision| {
        steps(
            &[LINEAR, &fp8, &later],
            &engine("llama-3.1-8b", precision),
            "gpu = 'h100-sxm'",
        )
        .0
    };
    let times = [None, Some(Precision::Fp8)].map(|precision| step(precision).terms().step);
    assert_eq!(
        times,
        ["7ms", "4ms"].map(|time| time.parse::<FineTime>().unwrap())
    );
}

#[test]
fn engine_twice_as_slow_as_the_datasheet_is_so_on_another_gpu_too() {
    let model = engine("llama-3.1-8b", None);
    let here = *steps(&[], &model, "gpu = 'h100-sxm'").0.terms();
    let slow = format!(
        "model = 'llama-3.1-8b'\ngpu = 'h100-sxm'\nstep = '{}'\nper_sequence = '{}'",
        (here.step + here.weights) * 2,
        here.per_sequence * 2
    );
    let (carried, provenance) = steps(&[&slow], &model, "gpu = 'l40s'");
    assert!(
        (lone_token_ms(&carried) / lone_token_ms(&steps(&[], &model, "gpu = 'l40s'").0) - 2.0)
            .abs()
            < 1e-4
    );
    assert_eq!(
        (provenance.source, provenance.note.as_deref()),
        (
            Source::CarriedOver,
            Some("from h100-sxm; not validated for a GPU with under 1,000 GB/s")
        )
    );
}

#[test]
fn small_batches_lose_nothing_on_a_slice_and_gain_nothing_on_a_faster_gpu() {
    let timing = "model = 'own'\ngpu = 'a100-80gb-sxm'\nbatch = { 1 = '5ms', 64 = '32ms' }";
    let (slice, provenance) = batches(&[timing], "own", "gpu = 'a100-80gb-sxm'\nslice = '4g.40gb'");
    let (faster, _) = batches(&[timing], "own", "gpu = 'h100-sxm'");
    // The slice runs at 0.53 of the speed, and an H100 at 2.2.
    let times = [
        slice.time(1),
        slice.time(64),
        faster.time(1),
        faster.time(64),
    ]
    .map(|time| time.millis().round());
    assert_eq!(
        (times, provenance.source),
        ([5.0, 60.0, 5.0, 15.0], Source::CarriedOver)
    );
}

#[test]
fn shipped_model_is_limited_by_memory_and_an_estimate_on_other_gpus() {
    let (slice, provenance) = batches(&[], "resnet50", "gpu = 'a100-80gb-sxm'\nslice = '1g.10gb'");
    assert_eq!((slice.limit(), provenance.source), (32, Source::Calibrated));
    let (_, provenance) = batches(&[], "resnet50", "gpu = 't4'");
    assert_eq!(
        (provenance.source, provenance.expected_error),
        (Source::CarriedOver, None)
    );
}
