//! Errors against published measurements, read from the folder in `GPUPLAN_DATA`. Run them with
//! `--ignored`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::batch_models::ERROR_ON_SLICES;
use super::job::Topology;
use super::replica::CARRIED_TO_SLICE_ERROR;
use super::scaling::{cautious_speedup, kernel_speedup};
use super::*;
use crate::catalog::{Catalog, Interconnect, Network, NodeType};
use crate::units::{Gpus, Time};

fn measured(name: &str) -> PathBuf {
    let folder =
        std::env::var_os("GPUPLAN_DATA").expect("GPUPLAN_DATA must name the folder of public data");
    let path = PathBuf::from(folder).join("measured").join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// Prints the error of pairs of a prediction and a measurement, which must be as the manual says,
/// to a point.
#[track_caller]
fn check(title: &str, pairs: &[(f64, f64)], median: f64, p90: f64) {
    let error = ExpectedError::from_pairs(pairs.iter().copied()).unwrap();
    let low = pairs
        .iter()
        .filter(|(predicted, measured)| predicted < measured)
        .count();
    println!(
        "{title}: {error}; {low} of {} predictions are low",
        pairs.len()
    );
    assert!(
        (error.median - median).abs() < 0.01 && (error.p90 - p90).abs() < 0.01,
        "{title}: {error}"
    );
}

/// Model, sequence length, GPU count and GPU.
type MptRun = (String, u32, u32, &'static str);

/// Tokens a second, at 16 bits.
fn mpt_runs() -> BTreeMap<MptRun, f64> {
    let mut reader = csv::Reader::from_path(measured("mpt-training.csv")).unwrap();
    let rows = reader
        .deserialize::<(String, u32, u32, String, f64, f64, String)>()
        .map(Result::unwrap);
    let runs = rows.filter(|row| !row.6.contains("fp8")).map(
        |(model, length, gpus, gpu, _, tokens, _)| {
            let names = [
                ("a100_40gb", "a100-40gb-sxm"),
                ("a100_80gb", "a100-80gb-sxm"),
                ("h100_80gb", "h100-sxm"),
            ];
            (
                (
                    model,
                    length,
                    gpus,
                    names.iter().find(|(theirs, _)| *theirs == gpu).unwrap().1,
                ),
                tokens,
            )
        },
    );
    runs.collect()
}

/// Steps a second of each job running alone, by its name and GPU count.
fn gavel_runs(setting: &str) -> BTreeMap<(String, u32), f64> {
    let all: serde_json::Value =
        serde_json::from_slice(&std::fs::read(measured("gavel-training.json")).unwrap()).unwrap();
    let runs = all[setting]
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, speeds)| {
            let (job, gpus) = key.trim_end_matches(')').rsplit_once(", ").unwrap();
            (
                (job.to_owned(), gpus.parse().unwrap()),
                speeds["null"].as_f64().unwrap(),
            )
        });
    runs.filter(|(_, speed)| *speed > 0.0).collect()
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn speedups_match_mpt_training() {
    let runs = mpt_runs();
    let catalog = Catalog::builtin();
    let pairs = |speedup: fn(&_, &_) -> f64| {
        let mut pairs = Vec::new();
        for ((model, length, gpus, from), before) in &runs {
            for to in ["a100-80gb-sxm", "h100-sxm"]
                .into_iter()
                .filter(|to| to > from)
            {
                let predicted = speedup(
                    catalog.gpu(from).unwrap().as_ref(),
                    catalog.gpu(to).unwrap().as_ref(),
                );
                pairs.extend(
                    runs.get(&(model.clone(), *length, *gpus, to))
                        .map(|after| (predicted, after / before)),
                );
            }
        }
        pairs
    };
    check(
        "MPT, busy-share speed-up",
        &pairs(kernel_speedup),
        0.047,
        0.19,
    );
    check(
        "MPT, cautious speed-up",
        &pairs(cautious_speedup),
        0.115,
        0.285,
    );
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn speedups_match_gavel_training() {
    let before = gavel_runs("p100");
    let after = gavel_runs("v100");
    let catalog = Catalog::builtin();
    let [from, to] = ["p100-pcie", "v100-16gb-sxm"].map(|name| catalog.gpu(name).unwrap());
    let pairs = |predicted: f64| -> Vec<_> {
        before
            .iter()
            .filter(|((_, gpus), _)| *gpus == 1)
            .map(|(job, speed)| (predicted, after[job] / speed))
            .collect()
    };
    check(
        "Gavel, cautious speed-up",
        &pairs(cautious_speedup(from, to)),
        0.224,
        1.732,
    );
    check(
        "Gavel, ratio of peak FLOPs",
        &pairs(to.tflops / from.tflops),
        4.434,
        13.852,
    );
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn links_and_ethernet_match_gavel_training() {
    let settings = [
        ("v100", Interconnect::Nvlink, 0.28, 0.73),
        ("p100", Interconnect::Pcie, 0.21, 0.53),
        ("v100_unconsolidated", Interconnect::Nvlink, 0.292, 0.755),
        ("p100_unconsolidated", Interconnect::Pcie, 0.438, 1.446),
    ];
    for (setting, interconnect, median, p90) in settings {
        let runs = gavel_runs(setting);
        let pairs =
            runs.iter()
                .filter(|((_, gpus), _)| *gpus > 1)
                .map(|(&(ref job, gpus), speed)| {
                    let nodes = if setting.ends_with("unconsolidated") {
                        gpus
                    } else {
                        1
                    };
                    let predicted = Topology {
                        gpus,
                        nodes,
                        interconnect,
                        network: Network::Ethernet,
                    }
                    .overhead();
                    (predicted, runs[&(job.clone(), 1)] * f64::from(gpus) / speed)
                });
        check(
            &format!("Gavel, step time on {setting}"),
            &pairs.collect::<Vec<_>>(),
            median,
            p90,
        );
    }
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn infiniband_matches_mpt_training() {
    let runs = mpt_runs();
    let overhead = |gpus| {
        Topology {
            gpus,
            nodes: gpus / 8,
            interconnect: Interconnect::Nvlink,
            network: Network::Infiniband,
        }
        .overhead()
    };
    let pairs = runs.iter().filter(|(key, _)| key.2 > 8).filter_map(
        |(&(ref model, length, gpus, gpu), tokens)| {
            let one_node = runs.get(&(model.clone(), length, 8, gpu))?;
            Some((
                overhead(gpus) / overhead(8),
                one_node * f64::from(gpus / 8) / tokens,
            ))
        },
    );
    check(
        "MPT, step time over InfiniBand",
        &pairs.collect::<Vec<_>>(),
        0.038,
        0.188,
    );
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn slices_match_parvagpu() {
    let folder = measured("mig-a100-80gb");
    let catalog = Catalog::builtin();
    let gpu = catalog.gpu("a100-80gb-sxm").unwrap();
    let node = Arc::new(NodeType::holding(gpu, 1).unwrap());
    let slice = |compute: u32| {
        let profile = gpu
            .require_mig()
            .unwrap()
            .profiles
            .iter()
            .position(|profile| profile.compute == compute)
            .unwrap();
        Device {
            node: node.clone(),
            part: DevicePart::Slice(profile as u8),
        }
    };
    let mut shipped = Vec::new();
    let mut carried = Vec::new();
    for (name, model) in batch_models()
        .iter()
        .filter(|(_, model)| model.measured_on.is_none())
    {
        let mut reader = csv::Reader::from_path(folder.join(format!("{name}.csv"))).unwrap();
        let runs: Vec<(u32, u32, Time)> = (reader
            .deserialize::<(u32, u32, u32, f64, f64)>()
            .map(Result::unwrap))
        .filter(|(_, _, processes, rate, _)| *processes == 1 && *rate > 0.0)
        .map(|(compute, size, _, rate, _)| {
            (compute, size, Time::from_secs_f64(f64::from(size) / rate))
        })
        .collect();
        let on = |compute| {
            runs.iter()
                .filter(move |run| run.0 == compute)
                .map(|&(_, size, time)| (size, time))
        };
        let largest = BatchCost::from_points(&on(7).collect::<Vec<_>>());
        for compute in [1, 2, 3, 4, 7] {
            let cost = model.cost(name, gpu, &slice(compute)).unwrap();
            assert_eq!(
                Some(cost.limit()),
                on(compute).map(|(size, _)| size).max(),
                "{name} on {compute}g"
            );
            shipped.extend(on(compute).map(|(size, time)| (cost.time(size).secs(), time.secs())));
            let cost = carry::batch_cost(
                &largest,
                carry::speedup(&slice(7), &slice(compute)).unwrap(),
            );
            carried.extend(
                on(compute)
                    .filter(|_| compute < 7)
                    .map(|(size, time)| (cost.time(size).secs(), time.secs())),
            );
        }
    }
    check(
        "ParvaGPU, built-in batch times",
        &shipped,
        ERROR_ON_SLICES.median,
        ERROR_ON_SLICES.p90,
    );
    check(
        "ParvaGPU, 7g carried to smaller slices",
        &carried,
        CARRIED_TO_SLICE_ERROR.median,
        CARRIED_TO_SLICE_ERROR.p90,
    );
}

/// Each pair of GPUs that trained one model in one round, on eight of them.
#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn speedups_match_mlperf_training() {
    let catalog = Catalog::builtin();
    let mut reader = csv::Reader::from_path(measured("mlperf-training.csv")).unwrap();
    let mut minutes: BTreeMap<[String; 3], Vec<f64>> = BTreeMap::new();
    for row in reader.records().map(Result::unwrap) {
        let is_known = catalog.gpu(&row[2]).is_ok_and(|gpu| !gpu.needs_timing);
        if is_known && &row[3] == "8" {
            let key = [0, 1, 2].map(|column| row[column].to_owned());
            minutes
                .entry(key)
                .or_default()
                .push(row[5].parse().unwrap());
        }
    }
    let median = |all: &Vec<f64>| {
        let mut all = all.clone();
        all.sort_by(f64::total_cmp);
        f64::midpoint(all[(all.len() - 1) / 2], all[all.len() / 2])
    };
    let pairs = |speedup: fn(&_, &_) -> f64| {
        let mut pairs = Vec::new();
        for (older, before) in &minutes {
            for (newer, after) in minutes.iter().filter(|(newer, _)| newer[..2] == older[..2]) {
                let [from, to] = [older, newer].map(|key| catalog.gpu(&key[2]).unwrap().as_ref());
                if to.tflops > from.tflops {
                    pairs.push((speedup(from, to), median(before) / median(after)));
                }
            }
        }
        pairs
    };
    check(
        "MLPerf, busy-share speed-up",
        &pairs(kernel_speedup),
        0.165,
        0.483,
    );
    check(
        "MLPerf, cautious speed-up",
        &pairs(cautious_speedup),
        0.217,
        0.518,
    );
}

/// From the time of one pod alone.
#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn sharing_matches_yolos() {
    let mut reader = csv::Reader::from_path(measured("sharing-yolos-a100.csv")).unwrap();
    let rows = reader.deserialize::<(String, String, String, u32, f64)>();
    let rows: Vec<_> = rows
        .map(Result::unwrap)
        .map(|(_, _, sharing, pods, ms)| (sharing, pods, ms))
        .collect();
    let of = |kind: &'static str| {
        rows.iter()
            .filter(move |(sharing, ..)| sharing == kind)
            .map(|(_, pods, ms)| (*pods, *ms))
    };
    let alone = |kind| of(kind).find(|(pods, _)| *pods == 1).unwrap().1;
    let pairs = |kind, predicted: &dyn Fn(u32) -> f64| -> Vec<_> {
        of(kind)
            .filter(|(pods, _)| *pods > 1)
            .map(|(pods, ms)| (predicted(pods), ms))
            .collect()
    };
    let catalog = Catalog::builtin();
    let gpu = catalog.gpu("a100-80gb-pcie").unwrap();
    let smallest = DevicePart::Slice(gpu.require_mig().unwrap().profile("1g.10gb").unwrap());
    let on = |part: DevicePart| alone("mps") / part.shares(gpu).kernel_speed();
    let in_turns = |pods| alone("time-slicing") * f64::from(pods) * (1.0 + TIME_SLICE_OVERHEAD);
    let capped = |pods| on(DevicePart::Fraction(Gpus::ratio(1, pods)));
    check(
        "YOLOS, time-slicing",
        &pairs("time-slicing", &in_turns),
        0.001,
        0.001,
    );
    check(
        "YOLOS, MIG beside neighbours",
        &pairs("mig", &|_| alone("mig")),
        0.005,
        0.009,
    );
    check(
        "YOLOS, MIG from the whole GPU",
        &pairs("mig", &|_| on(smallest)),
        0.8,
        0.816,
    );
    check(
        "YOLOS, MPS from the whole GPU",
        &pairs("mps", &capped),
        0.685,
        0.747,
    );
}
