//! Pod and node lists, as `kubectl get -o json` prints them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::jobs;
use super::pods::{self, GANG_LABELS, Pod};
use crate::diagnostic::{Error, Result};
use crate::table::json::{self, FirstObject, Lines, Timestamp};
use crate::table::{Document, shortened};
use crate::trace::format::{Format, Holds, Input, JobRows};
use crate::trace::kind::Kind;
use crate::trace::log::NodeGroup;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const NODES: Format = Format {
    recognises_json: |object| {
        object.mentions("items", "\"allocatable\"") || object.mentions("status", "\"allocatable\"")
    },
    keys: &[],
    nodes: Some(|input, _, rows, _| nodes(&input.document).map(|nodes| rows.extend(nodes))),
    ..Format::new("Kubernetes nodes", Holds::Always(Kind::Nodes))
};

pub(super) const PODS: Format = Format {
    recognises_json: lists_pods,
    jobs: Some(read_pods),
    ..Format::new("Kubernetes pods", Holds::Always(Kind::Jobs))
};

fn lists_pods(object: &FirstObject) -> bool {
    let is_list = object.has("items") && object.has("apiVersion");
    is_list
        || object.mentions("items", "\"containers\"")
        || object.mentions("spec", "\"containers\"")
}

fn read_pods(input: Input, spec: &TraceSpec, rows: &mut JobRows, tally: &mut Tally) -> Result<()> {
    tally.note(
        "A list of pods lacks those that were deleted; kube-state-metrics keeps their history.",
    );
    let table = pods::table(
        pods(&input.document)?,
        &input.document,
        &input.conventions,
        tally,
    );
    jobs::read(&table, spec, &mut rows.log, tally)
}

type Texts = BTreeMap<String, String>;
type Amounts = BTreeMap<String, Quantity>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    creation_timestamp: Option<Timestamp>,
    labels: Texts,
    annotations: Texts,
    owner_references: Vec<Owner>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    node_name: Option<String>,
    node_selector: Texts,
    priority: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Amounts,
    limits: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    start_time: Option<Timestamp>,
    container_statuses: Vec<ContainerStatus>,
    allocatable: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    terminated: Option<Terminated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terminated {
    finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Quantity(f64);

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

const GPU_MODEL_LABELS: [&str; 4] = [
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "amd.com/gpu.product-name",
];

fn first_of(names: &[&str], labels: &Texts) -> Option<String> {
    names.iter().find_map(|name| labels.get(*name)).cloned()
}

fn objects(document: &Document) -> Result<Vec<(u32, Object)>> {
    let mut lines = Lines::new(document);
    json::members(document, "items")?
        .into_iter()
        .map(|text| Ok((lines.at(text.get()), lines.parse(text.get())?)))
        .collect()
}

fn pods(document: &Document) -> Result<Vec<Pod>> {
    let mut pods = Vec::new();
    for (
        line,
        Object {
            metadata,
            spec,
            status,
        },
    ) in objects(document)?
    {
        let created = metadata
            .creation_timestamp
            .filter(|_| !spec.containers.is_empty())
            .ok_or_else(|| {
                Error::new("the item is not a pod that was created")
                    .at(document.place(line, ""))
                    .help("export with `kubectl get pods --all-namespaces -o json`")
            })?;
        let ends = status
            .container_statuses
            .iter()
            .filter_map(|container| container.state.terminated.as_ref()?.finished_at);
        let mut pod = Pod {
            line,
            gang: first_of(&GANG_LABELS, &metadata.labels)
                .or_else(|| first_of(&GANG_LABELS, &metadata.annotations)),
            created: created.0,
            started: status
                .start_time
                .map(|time| time.0)
                .filter(|_| status.phase != "Pending"),
            ended: ends
                .map(|time| time.0)
                .max()
                .filter(|_| status.phase != "Running"),
            gpu_model: first_of(&GPU_MODEL_LABELS, &spec.node_selector),
            node: spec.node_name,
            priority: spec.priority,
            class: metadata
                .labels
                .contains_key("notebook-name")
                .then_some("notebook"),
            namespace: metadata.namespace,
            name: metadata.name,
            state: status.phase,
            ..Pod::default()
        };
        for Container {
            resources:
                Resources {
                    requests,
                    mut limits,
                },
        } in spec.containers
        {
            // A limit is also the request, where none is given.
            limits.extend(requests);
            for (resource, amount) in &limits {
                pod.request(resource, amount.0);
            }
        }
        for owner in &metadata.owner_references {
            pod.set_owner(&owner.kind, &owner.name);
        }
        pods.push(pod);
    }
    Ok(pods)
}

fn nodes(document: &Document) -> Result<Vec<(String, NodeGroup)>> {
    let node = |(
        _,
        Object {
            metadata, status, ..
        },
    )| {
        let amount = |name: &str| status.allocatable.get(name).map(|amount| amount.0);
        // The label counts real GPUs, where the resource counts time slices or MIG slices.
        let is_single_mig = metadata
            .labels
            .get("nvidia.com/gpu.product")
            .is_some_and(|name| name.contains("-MIG-"));
        let counted = metadata
            .labels
            .get("nvidia.com/gpu.count")
            .and_then(|count| count.parse().ok());
        let gpus = counted
            .or(amount("nvidia.com/gpu"))
            .or(amount("amd.com/gpu"))
            .unwrap_or(0.0);
        let node = NodeGroup {
            count: 1,
            gpu: first_of(&GPU_MODEL_LABELS, &metadata.labels),
            gpus: gpus as u32,
            counts_slices: is_single_mig,
            cpus: amount("cpu").map(|cpus| cpus.ceil() as u32),
            memory_gib: amount("memory").map(|bytes| (bytes / f64::from(1 << 30)).round() as u32),
        };
        (metadata.name, node)
    };
    Ok(objects(document)?.into_iter().map(node).collect())
}
