//! The catalog as tables and as JSON.

use serde_json::{Value, json};

use super::listing::{or_dash, table};
use crate::catalog::{Catalog, Gpu, Mig, Model, ProfileId};
use crate::diagnostic::printable;
use crate::perf::batch_models;
use crate::units::{Bytes, grouped, rounded};

/// One part of the catalog in both forms. `json` is an object.
pub(crate) struct Listing {
    pub text: String,
    pub json: Value,
}

impl Listing {
    pub fn joined<const N: usize>(parts: [Self; N]) -> Self {
        let keys = parts
            .iter()
            .filter_map(|part| part.json.as_object())
            .flat_map(Clone::clone);
        Self {
            json: Value::Object(keys.collect()),
            text: parts.map(|part| part.text).join("\n"),
        }
    }
}

pub(crate) fn gpus(catalog: &Catalog) -> Listing {
    let headings = [
        "GPU",
        ">Usable GiB",
        ">GB/s",
        ">16-bit TFLOPS",
        ">FP8",
        ">FP4",
        "FP64",
        ">Watts",
        "Link",
        "MIG",
    ];
    let rows = catalog.gpus().map(|gpu| {
        vec![
            gpu.name.clone(),
            format!("{:.1}", gpu.memory.gib()),
            grouped(gpu.bandwidth.0 / 1e9),
            grouped(gpu.tflops),
            or_dash(gpu.fp8_tflops.map(grouped)),
            or_dash(gpu.fp4_tflops.map(grouped)),
            or_dash(gpu.fp64.then_some("yes")),
            grouped(gpu.power.0),
            gpu.interconnect.to_string(),
            or_dash(
                gpu.mig
                    .as_ref()
                    .map(|mig| format!("{} slices", mig.compute_slices)),
            ),
        ]
    });
    let json = catalog.gpus().map(|gpu| {
        json!({
            "name": gpu.name, "memory": gpu.memory, "bandwidth": gpu.bandwidth, "tflops": gpu.tflops,
            "fp8_tflops": gpu.fp8_tflops, "int8_tops": gpu.int8_tops, "fp64": gpu.fp64, "sms": gpu.sms,
            "power": gpu.power, "idle_power": gpu.idle_power, "interconnect": gpu.interconnect, "pcie": gpu.pcie,
            "nvlink": gpu.nvlink, "nvlink_gpus": gpu.nvlink_gpus, "nvlink_per_peer": gpu.nvlink_per_peer,
            "mig": gpu.mig.as_ref().map(|mig| &mig.profiles), "needs_timing": gpu.needs_timing,
            "fp4_tflops": gpu.fp4_tflops, "nvlink_domain": gpu.nvlink_domain, "network": gpu.network,
            "generation": gpu.generation, "source": gpu.source,
        })
    });
    let note =
        "Compute is dense. Most figures are quoted from third parties; --json gives each source.\n";
    Listing {
        text: table(&headings, rows) + note,
        json: json!({ "gpus": json.collect::<Vec<_>>() }),
    }
}

pub(crate) fn models(catalog: &Catalog) -> Listing {
    // Where every layer has a window, what a token adds within it.
    let kv_per_token = |model: &Model| {
        let cache = model.cache_bytes(2.0);
        Bytes(if cache.per_token > 0.0 {
            cache.per_token
        } else {
            cache.per_window_token
        } as u64)
    };
    let at_16_bits = |values: f64| Bytes((values * 2.0) as u64);
    let headings = [
        "Language model",
        ">Billion parameters",
        ">Active",
        ">Layers",
        ">16-bit weights",
        ">KV a token",
    ];
    let rows = catalog.models().map(|model| {
        vec![
            model.name.clone(),
            format!("{:.1}", model.parameters() / 1e9),
            or_dash(
                model
                    .experts
                    .map(|_| format!("{:.1}", model.active_parameters() / 1e9)),
            ),
            model.layers.to_string(),
            format!("{:.1}GiB", at_16_bits(model.parameters()).gib()),
            kv_per_token(model).to_string(),
        ]
    });
    let llms = catalog.models().map(|model| {
        let mut json = json!(**model);
        json["parameters"] = json!(model.parameters() as u64);
        json["active_parameters"] = json!(model.active_parameters() as u64);
        json["kv_bytes_per_token"] = json!(kv_per_token(model).0);
        json["kv_fixed_bytes"] = json!(model.fixed_cache_bytes(2.0) as u64);
        json
    });
    let batch = batch_models().iter().map(|(name, model)| {
        let mut json = json!(model);
        json["name"] = json!(name);
        json
    });
    let names: Vec<&str> = batch_models().keys().map(String::as_str).collect();
    Listing {
        text: format!(
            "{}\nBatch models: {}\n",
            table(&headings, rows),
            names.join(", ")
        ),
        json: json!({ "models": llms.collect::<Vec<_>>(), "batch_models": batch.collect::<Vec<_>>() }),
    }
}

pub(crate) fn nodes(catalog: &Catalog) -> Listing {
    let headings = [
        "Node",
        "GPUs",
        ">CPUs",
        ">Price",
        ">On-demand",
        ">1 year",
        ">3 years",
        ">Spot",
        "Priced on",
    ];
    let rows = catalog.nodes().map(|node| {
        let hourly = [
            node.hourly.on_demand,
            node.hourly.reserved_1y,
            node.hourly.reserved_3y,
            node.hourly.spot,
        ];
        let gpus = or_dash(
            node.gpu
                .as_ref()
                .map(|gpu| format!("{} x {}", node.gpus, gpu.name)),
        );
        let start = [
            node.name.clone(),
            gpus,
            or_dash(node.cpus),
            or_dash(node.price),
        ];
        let hourly =
            hourly.map(|price| or_dash(price.map(|price| format!("{:.3}", price.amount()))));
        start
            .into_iter()
            .chain(hourly)
            .chain([or_dash(node.priced_on)])
            .collect()
    });
    let json = catalog.nodes().map(|node| {
        json!({
            "name": node.name, "gpu": node.gpu.as_ref().map(|gpu| &gpu.name), "gpus": node.gpus,
            "cpus": node.cpus.map(|cpus| cpus.count()), "memory": node.memory, "price": node.price,
            "hourly": node.hourly, "idle_power": node.idle_power, "peak_power": node.peak_power,
            "power_is_assumed": node.power_is_assumed, "interconnect": node.interconnect, "network": node.network,
            "storage": node.storage, "rack_units": node.rack_units,
            "priced_on": node.priced_on.map(|date| date.to_string()), "source": node.source,
        })
    });
    let note = "Built-in prices are list prices in US dollars, to buy a node or rent it for an hour. Some reserved and spot \
                prices\nare older than the date shown, and an undated price is a guess; --json gives each source.\n";
    Listing {
        text: table(&headings, rows) + note,
        json: json!({ "nodes": json.collect::<Vec<_>>() }),
    }
}

pub(crate) fn mig(gpu: &Gpu, mig: &Mig) -> Listing {
    let listed = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
    let profiles = (0..).zip(&mig.profiles).map(|(id, profile)| {
        vec![
            profile.name.clone(),
            rounded(profile.memory.gib(), 2),
            profile.sms.to_string(),
            format!("{}/{}", profile.memory_slices, mig.memory_slices),
            mig.most(id).to_string(),
            listed(&mut profile.starts.iter().map(u8::to_string)),
        ]
    });
    let profiles = table(
        &[
            "Profile",
            ">Usable GiB",
            ">SMs",
            ">Memory share",
            ">At most",
            "May start at",
        ],
        profiles,
    );

    let layouts = mig.full_layouts();
    let names = |layout: &[ProfileId]| {
        layout
            .iter()
            .map(|id| mig.get(*id).name.clone())
            .collect::<Vec<_>>()
    };
    let compute = |layout: &[ProfileId]| layout.iter().map(|id| mig.get(*id).compute).sum::<u32>();
    let rows = layouts.iter().map(|layout| {
        let quoted = listed(&mut names(layout).iter().map(|name| format!("{name:?}")));
        vec![
            format!("{}/{}", compute(layout), mig.compute_slices),
            format!("[{quoted}]"),
        ]
    });
    let text = format!(
        "{profiles}\nThe {} full layouts of {}. Any part of one is legal too.\n{}",
        layouts.len(),
        printable(&gpu.name),
        table(&[">Compute", "Layout"], rows)
    );
    let layouts = layouts
        .iter()
        .map(|layout| json!({ "slices": names(layout), "starts": mig.place(layout), "compute": compute(layout) }));
    Listing {
        text,
        json: json!({ "gpu": gpu.name, "profiles": mig.profiles, "layouts": layouts.collect::<Vec<_>>() }),
    }
}
