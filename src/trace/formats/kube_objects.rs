//! The parts of Kubernetes' objects that bear on GPUs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::diagnostic::Result;
use crate::table::json::{self, Lines, Timestamp};
use crate::table::{Document, shortened};

pub(super) type Texts = BTreeMap<String, String>;
pub(super) type Amounts = BTreeMap<String, Quantity>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Object {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    pub namespace: String,
    pub creation_timestamp: Option<Timestamp>,
    pub labels: Texts,
    pub annotations: Texts,
    pub owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
pub(super) struct Owner {
    pub kind: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub containers: Vec<Container>,
    pub node_name: Option<String>,
    pub node_selector: Texts,
    pub priority: Option<i32>,
    pub resource_claims: Vec<IgnoredAny>,
    pub unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Container {
    pub resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub phase: String,
    pub start_time: Option<Timestamp>,
    pub container_statuses: Vec<ContainerStatus>,
    pub allocatable: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerStatus {
    pub state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub terminated: Option<Terminated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Terminated {
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(super) struct Quantity(pub f64);

impl TryFrom<serde_json::Value> for Quantity {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let amount = value.as_f64().or_else(|| parse_quantity(value.as_str()?));
        amount
            .map(Self)
            .ok_or_else(|| format!("{} is not a quantity", shortened(&value.to_string())))
    }
}

/// Reads `500m`, `16Gi` and their like.
fn parse_quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let power = |letter: &str| {
        ["", "K", "M", "G", "T", "P", "E"]
            .iter()
            .position(|known| letter.eq_ignore_ascii_case(known))
    };
    let factor = match unit.strip_suffix('i') {
        Some(letter) => 1024_f64.powi(power(letter)? as i32),
        None if unit == "m" => 1e-3,
        None => 1000_f64.powi(power(unit)? as i32),
    };
    Some(number.parse::<f64>().ok()? * factor)
}

pub(super) const GPU_MODEL_LABELS: [&str; 4] = [
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "amd.com/gpu.product-name",
];

pub(super) fn first_of(names: &[&str], labels: &Texts) -> Option<String> {
    names.iter().find_map(|name| labels.get(*name)).cloned()
}

/// The items of a list, each with its line.
pub(super) fn objects<T: DeserializeOwned>(document: &Document) -> Result<Vec<(u32, T)>> {
    let mut lines = Lines::new(document);
    json::members(document, "items")?
        .into_iter()
        .map(|text| Ok((lines.at(text.get()), lines.parse(text.get())?)))
        .collect()
}

impl Spec {
    /// What its containers ask for, by resource. A limit is also the request, where none is given.
    pub fn requests(&self) -> impl Iterator<Item = (&str, f64)> {
        let amounts = self.containers.iter().flat_map(|container| {
            let Resources { requests, limits } = &container.resources;
            let only_limits = limits
                .iter()
                .filter(|(name, _)| !requests.contains_key(*name));
            requests.iter().chain(only_limits)
        });
        amounts.map(|(name, amount)| (name.as_str(), amount.0))
    }
}
