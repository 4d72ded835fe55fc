use std::collections::BTreeSet;

use super::*;
use crate::units::{Bytes, Gpus, Money, Watts};

fn mig_of(gpu: &str) -> Mig {
    Catalog::builtin().gpu(gpu).unwrap().mig.clone().unwrap()
}

fn entry<T: DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).unwrap()
}

/// Placed states, maximal ones, the multisets among those, and all feasible multisets.
fn layout_counts(profiles: &[&Profile]) -> [usize; 4] {
    let placements: Vec<(usize, u8)> = (0..)
        .zip(profiles)
        .flat_map(|(id, profile)| {
            profile
                .starts
                .iter()
                .map(move |start| (id, profile.mask(*start)))
        })
        .collect();
    let mut states = vec![(0u8, Vec::new())];
    for (id, mask) in &placements {
        let free = states.iter().filter(|(used, _)| used & mask == 0);
        let grown: Vec<_> = free
            .map(|(used, ids)| (used | mask, [ids.as_slice(), &[*id]].concat()))
            .collect();
        states.extend(grown);
    }
    let maximal = || {
        states
            .iter()
            .filter(|(used, _)| placements.iter().all(|(_, mask)| used & mask != 0))
    };
    let maximal_sets: BTreeSet<_> = maximal().map(|(_, ids)| ids).collect();
    let all_sets: BTreeSet<_> = states.iter().map(|(_, ids)| ids).collect();
    [
        states.len(),
        maximal().count(),
        maximal_sets.len(),
        all_sets.len(),
    ]
}

#[test]
fn layout_counts_match_exhaustive_enumeration() {
    for gpu in [
        "a100-40gb-sxm",
        "a100-80gb-pcie",
        "h100-sxm",
        "h100-pcie",
        "h100-nvl",
        "h200-sxm",
        "b200",
    ] {
        let mig = mig_of(gpu);
        let mut profiles: Vec<&Profile> = mig.profiles.iter().collect();
        assert_eq!(layout_counts(&profiles), [723, 78, 38, 78], "{gpu}");
        assert_eq!(
            (
                mig.full_layouts().len(),
                mig.compute_slices,
                mig.memory_slices
            ),
            (28, 7, 8),
            "{gpu}"
        );
        profiles.remove(1);
        assert_eq!(
            layout_counts(&profiles),
            [298, 19, 14, 38],
            "{gpu} without the wide 1g"
        );
    }
    for gpu in ["a30", "rtx-pro-6000"] {
        let mig = mig_of(gpu);
        assert_eq!(
            layout_counts(&mig.profiles.iter().collect::<Vec<_>>()),
            [26, 5, 4, 10],
            "{gpu}"
        );
        assert_eq!(
            (
                mig.full_layouts().len(),
                mig.compute_slices,
                mig.memory_slices
            ),
            (4, 4, 4),
            "{gpu}"
        );
    }
}

#[test]
fn layout_is_searched_not_summed() {
    let catalog = Catalog::builtin();
    let layout = |gpu: &str, names: &str| {
        catalog
            .gpu(gpu)
            .unwrap()
            .layout(&names.split(' ').map(str::to_owned).collect::<Vec<_>>())
    };
    assert_eq!(
        layout("a100-80gb-sxm", "3g.40gb 2g.20gb 2g.20gb").unwrap(),
        [(3, 4), (2, 0), (2, 2)]
    );
    let error = layout("a100-80gb-sxm", "3g.40gb 3g.40gb 1g.10gb").unwrap_err();
    assert_eq!(
        error.cause(),
        "3g.40gb + 3g.40gb + 1g.10gb does not fit on an a100-80gb-sxm"
    );
    assert!(
        layout("l40s", "1g.10gb")
            .unwrap_err()
            .cause()
            .contains("no MIG")
    );
}

#[test]
fn new_slice_keeps_the_most_choices_open() {
    let mig = mig_of("a100-80gb-sxm");
    assert_eq!(mig.choices(0), 7 + 4 + 3 + 2 + 1 + 1);
    // At 4 a 3g leaves room for a 4g; at 6 a 1g blocks no 2g.
    assert_eq!(mig.best_start(0, mig.profile("3g.40gb").unwrap()), Some(4));
    assert_eq!(mig.best_start(0, mig.profile("1g.10gb").unwrap()), Some(6));
    assert_eq!(mig.best_start(1, mig.profile("4g.40gb").unwrap()), None);
}

#[test]
fn a_3g_slice_at_the_front_strands_a_seventh() {
    let mig = mig_of("a100-80gb-sxm");
    assert_eq!(
        [0, 0x0f, 0xf0, 0x7f].map(|used| mig.usable(used)),
        [7, 3, 4, 0].map(|slices| Gpus::ratio(slices, 7))
    );
}

#[test]
fn parameter_counts_and_cache_sizes_match_the_published_ones() {
    let catalog = Catalog::builtin();
    let published = [
        ("llama-2-7b", 6.74, 6.74, 512.0),
        ("llama-3.1-8b", 8.03, 8.03, 128.0),
        ("llama-3.3-70b", 70.55, 70.55, 320.0),
        ("llama-3.1-405b", 405.85, 405.85, 504.0),
        ("mixtral-8x7b", 46.70, 12.88, 128.0),
        ("qwen2.5-14b", 14.77, 14.77, 192.0),
        ("qwen3-32b", 32.76, 32.76, 256.0),
        ("qwen3-30b-a3b", 30.53, 3.35, 96.0),
        ("bloom-176b", 176.25, 176.25, 3920.0),
    ];
    for (name, billions, active, kv_kib) in published {
        let model = catalog.model(name).unwrap();
        assert!(
            (model.parameters() / 1e9 - billions).abs() < 0.02,
            "{name}: {}",
            model.parameters()
        );
        assert!(
            (model.active_parameters() / 1e9 - active).abs() < 0.02,
            "{name}"
        );
        assert_eq!(
            model.cache_bytes(1.0).whole_token() * 2.0 / 1024.0,
            kv_kib,
            "{name}"
        );
    }
}

#[test]
fn scheduler_spellings_are_recognised() {
    let catalog = Catalog::builtin();
    let spellings = [
        ("a100", Some("a100-80gb-sxm")),
        ("NVIDIA A100-SXM4-40GB", Some("a100-40gb-sxm")),
        ("NVIDIA A100 80GB PCIe", Some("a100-80gb-pcie")),
        ("V100M32", Some("v100-32gb-sxm")),
        ("Tesla V100-PCIE-32GB", Some("v100-32gb-pcie")),
        ("NVIDIA H100 80GB HBM3", Some("h100-sxm")),
        ("nvidia_h100_nvl", Some("h100-nvl")),
        ("Tesla T4", Some("t4")),
        ("A10", Some("a10")),
        ("NVIDIA A10G", Some("a10g")),
        (
            "NVIDIA RTX PRO 6000 Blackwell Server Edition",
            Some("rtx-pro-6000"),
        ),
        ("AMD Instinct MI300X", Some("mi300x")),
        ("L40", None),
        ("GH200", Some("gh200")),
        ("RTX A4000", None),
        ("é", None),
    ];
    for (text, expected) in spellings {
        assert_eq!(
            catalog.gpu_in_log(text).map(|gpu| gpu.name.as_str()),
            expected,
            "{text}"
        );
    }
}

#[test]
fn replaced_gpu_reaches_the_nodes_built_on_it() {
    let mut catalog = Catalog::builtin();
    catalog
        .add_gpu("h100-sxm", entry("like = 'h100-sxm'\nmemory = '70GiB'"))
        .unwrap();
    let gpu = catalog
        .node("aws-p5.48xlarge")
        .unwrap()
        .gpu
        .clone()
        .unwrap();
    assert_eq!((gpu.memory, gpu.tflops), (Bytes(70 << 30), 989.0));
    assert_eq!(catalog.gpu_in_log("h100").unwrap().name, "h100-sxm");
}

#[test]
fn own_price_keeps_the_other_rates_but_not_their_date() {
    let mut catalog = Catalog::builtin();
    catalog
        .add_node(
            "deal",
            entry("like = 'aws-p5.48xlarge'\nhourly = { reserved-1y = 30 }"),
        )
        .unwrap();
    let node = catalog.node("deal").unwrap();
    assert_eq!(
        (node.hourly.on_demand, node.hourly.reserved_1y),
        (Some(Money::new(55.04)), Some(Money::new(30.0)))
    );
    assert_eq!(node.priced_on, None);
}

#[test]
fn power_is_derived_from_the_gpus_when_not_given() {
    let mut catalog = Catalog::builtin();
    catalog
        .add_node(
            "box",
            entry("gpu = 'h100-sxm'\ngpus = 8\npriced_on = 2026-03-01"),
        )
        .unwrap();
    let node = catalog.node("box").unwrap();
    // The host takes 200 W and a quarter of 5,600 W, and half of that when idle.
    assert_eq!(
        (node.idle_power, node.peak_power),
        (Watts(8.0 * 69.0 + 800.0), Watts(7200.0))
    );
    assert!(node.power_is_assumed);
}

#[test]
fn impossible_entries_name_the_key_at_fault() {
    let mut catalog = Catalog::builtin();
    let slice = "like = 'a30'\nmig = [{ name = '2g.1gb', memory = '1GiB', sms = 1, memory_slices = 2, \
         starts = [7] }]";
    let errors = [
        (
            catalog.add_gpu("x", entry("like = 't4'\ntflops = nan")),
            "tflops",
        ),
        (catalog.add_gpu("x", entry("like = 't5'")), "like"),
        (catalog.add_gpu("x", entry(slice)), "mig.0.starts"),
        (
            catalog.add_model("x", entry("like = 'llama-2-7b'\nkv_heads = 5")),
            "kv_heads",
        ),
        (
            catalog.add_model(
                "x",
                entry("like = 'llama-2-7b'\nexperts = { count = 4, active = 5 }"),
            ),
            "experts.active",
        ),
        (
            catalog.add_node("x", entry("gpu = 't4'\ngpus = 73")),
            "gpus",
        ),
        (catalog.add_node("x", entry("gpus = 2")), "gpus"),
        (
            catalog.add_node("x", entry("gpu = 't4'\ngpus = 2\ninterconnect = 'nvlink'")),
            "interconnect",
        ),
        (
            catalog.add_node("x", entry("idle_power = '2kW'\npeak_power = '1kW'")),
            "idle_power",
        ),
    ];
    for (result, key) in errors {
        assert_eq!(result.unwrap_err().keys().join("."), key);
    }
}

#[test]
fn repository_names_are_recognised_only_where_the_shape_is_the_same() {
    let catalog = Catalog::builtin();
    let names = [
        (
            "meta-llama/Meta-Llama-3.1-8B-Instruct",
            Some("llama-3.1-8b"),
        ),
        ("nvidia/Llama-3.3-70B-Instruct-FP8", Some("llama-3.3-70b")),
        (
            "mistralai/Mistral-7B-Instruct-v0.3",
            Some("mistral-7b-v0.3"),
        ),
        ("mistralai/Mixtral-8x7B-v0.1", Some("mixtral-8x7b")),
        ("Qwen/Qwen2.5-VL-7B-Instruct", None),
        ("meta-llama/Llama-3.2-1B", None),
    ];
    for (text, expected) in names {
        assert_eq!(
            catalog.model_in_log(text).map(|model| model.name.as_str()),
            expected,
            "{text}"
        );
    }
}
