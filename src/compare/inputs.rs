//! The inputs that differ, each with the part of the cost that it bears on.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::Value;

use super::saved::Saved;
use crate::results::{PoolResult, Results};
use crate::study::Supply;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    Demand,
    Prices,
    /// SLAs, limits, designs, the terms of the accounts, and gpuplan itself.
    Rest,
}

#[derive(Debug, Serialize)]
pub(crate) struct InputChange {
    #[serde(flatten)]
    pub input: Input,
    /// None for a mere label.
    pub cause: Option<Cause>,
    /// Null where it is not given.
    pub old: Value,
    pub new: Value,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Input {
    Key {
        path: Vec<String>,
        /// In the old study, and in the new.
        is_default: [bool; 2],
        is_set_by_flag: [bool; 2],
    },
    /// Its values are SHA-256 digests.
    File {
        file: String,
    },
    /// One that no key of the study accounts for, such as a list price.
    Price {
        node: String,
        supply: Supply,
    },
    Command,
    Version,
    /// Only one of the two comes from the first release, though they have one version number.
    Release,
}

pub(super) fn changes(old: &Saved, new: &Saved) -> Vec<InputChange> {
    let mut all = of_files(old, new);
    all.extend(of_keys(old, new));
    let prices = of_prices(old.results, new.results, &all);
    all.extend(prices);
    all.extend(of_program(old.results, new.results));
    all.retain(|change| !is_same(&change.old, &change.new));
    all.sort_by_key(|change| (change.cause.is_none(), change.cause));
    all
}

/// `1` and `1.0` mean the same in a study.
fn is_same(old: &Value, new: &Value) -> bool {
    old == new || old.is_number() && old.as_f64() == new.as_f64()
}

fn json(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn of_keys(old: &Saved, new: &Saved) -> Vec<InputChange> {
    let paths: IndexSet<&Vec<String>> = old.keys.keys().chain(new.keys.keys()).collect();
    let mut all = Vec::new();
    for path in paths {
        let both = [old, new];
        let defaults = both.map(|saved| default_of(path, saved));
        let is_default = defaults.each_ref().map(Option::is_some);
        let [old_default, new_default] = defaults;
        let change = InputChange {
            input: Input::Key {
                path: path.clone(),
                is_default,
                is_set_by_flag: both.map(|saved| saved.keys_set.contains(path)),
            },
            cause: cause_of(path),
            old: old_default.unwrap_or_else(|| json(old.keys.get(path))),
            new: new_default.unwrap_or_else(|| json(new.keys.get(path))),
        };
        all.extend((!is_same(&change.old, &change.new)).then_some(change));
    }
    all
}

/// The rate that stood in for a key of `[finance]` that was left out.
fn default_of(path: &[String], saved: &Saved) -> Option<Value> {
    let [table, key] = path else { return None };
    let is_left_out = table == "finance" && !saved.keys.contains_key(path);
    let rate = json(is_left_out.then_some(&saved.results.finance)?)[key].take();
    (!rate.is_null()).then_some(rate)
}

fn cause_of(path: &[String]) -> Option<Cause> {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    match path[..] {
        ["name"]
        | [
            "gpus" | "models" | "nodes" | "timing",
            _,
            "source" | "priced_on",
        ]
        | ["nodes", _, "quote", "reference" | "expires"] => None,
        ["demand", ..]
        | ["horizon" | "warmup" | "start"]
        | ["services", _, "tiers", _, "trace", ..]
        | [
            "services" | "jobs",
            _,
            "trace" | "growth" | "starts" | "ends" | "steps" | "recorded_on",
            ..,
        ] => Some(Cause::Demand),
        ["nodes", _, "price" | "hourly", ..]
        | ["nodes", _, "quote", "tax" | "maintenance" | "lease"]
        | ["nodes", _, "quote", "switch", "price"]
        | ["services", _, "api_price", ..]
        | ["designs", _, "pools", _, "discount"]
        | [
            "finance",
            "electricity"
            | "maintenance"
            | "network"
            | "resale"
            | "colocation"
            | "staff"
            | "storage"
            | "licences"
            | "cloud_storage"
            | "cloud_egress"
            | "cloud_discount"
            | "cloud_price_trend"
            | "hardware_price_trend",
        ] => Some(Cause::Prices),
        _ => Some(Cause::Rest),
    }
}

fn of_files(old: &Saved, new: &Saved) -> Vec<InputChange> {
    let mut digests: IndexMap<&str, [Option<&str>; 2]> = IndexMap::new();
    for (side, saved) in [old, new].into_iter().enumerate() {
        for input in &saved.results.reproduce.inputs {
            digests.entry(&input.file).or_default()[side] = Some(&input.sha256);
        }
    }
    // A design reads only histories of spot supply.
    let is_of_design = |file: &str| {
        let mut keys = old.keys.iter().chain(&new.keys);
        keys.any(|(path, value)| path[0] == "designs" && value.to_string().contains(file))
    };
    let change = |(file, [old, new]): (&str, [Option<&str>; 2])| InputChange {
        input: Input::File {
            file: file.to_owned(),
        },
        cause: Some(match is_of_design(file) {
            true => Cause::Rest,
            false => Cause::Demand,
        }),
        old: json(old),
        new: json(new),
    };
    digests.into_iter().map(change).collect()
}

fn of_prices(old: &Results, new: &Results, known: &[InputChange]) -> Vec<InputChange> {
    let is_explained = |node: &str| {
        known.iter().any(|change| match &change.input {
            Input::Key { path, .. } if change.cause == Some(Cause::Prices) => {
                path[1] == node || path.last().is_some_and(|key| key.ends_with("discount"))
            }
            _ => false,
        })
    };
    let price = |pool: &PoolResult| match pool.supply.is_on_site() {
        true => pool.price,
        false => pool.hourly,
    };
    let newer = offers(new);
    let mut all: IndexMap<(&str, Supply), InputChange> = IndexMap::new();
    for (offer, pool) in offers(old) {
        let changed = newer.get(&offer).filter(|now| price(now) != price(pool));
        let Some(now) = changed.filter(|_| !is_explained(&pool.node)) else {
            continue;
        };
        let change = InputChange {
            input: Input::Price {
                node: pool.node.clone(),
                supply: pool.supply,
            },
            cause: Some(Cause::Prices),
            old: json(price(pool)),
            new: json(price(now)),
        };
        all.insert((&pool.node, pool.supply), change);
    }
    all.into_values().collect()
}

/// By family, pool, node and supply, since each pool may have a discount of its own.
fn offers(results: &Results) -> IndexMap<(&str, &str, &str, Supply), &PoolResult> {
    let mut offers = IndexMap::new();
    for design in &results.designs {
        for pool in &design.pools {
            let offer = (&*design.family, &*pool.name, &*pool.node, pool.supply);
            offers.insert(offer, pool);
        }
    }
    offers
}

fn of_program(old: &Results, new: &Results) -> [InputChange; 2] {
    let change = |input, [old, new]: [Value; 2]| InputChange {
        input,
        cause: Some(Cause::Rest),
        old,
        new,
    };
    let both = [old, new];
    let program = if old.reproduce.gpuplan == new.reproduce.gpuplan {
        let is_first = |results: &Results| results.demand.growth_from.is_none();
        let release = |results| json(if is_first(results) { "first" } else { "later" });
        change(Input::Release, both.map(release))
    } else {
        let version = |results: &Results| json(&results.reproduce.gpuplan);
        change(Input::Version, both.map(version))
    };
    let command = change(Input::Command, both.map(|results| json(results.command)));
    [command, program]
}
