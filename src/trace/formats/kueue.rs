//! Kueue's workloads, and its queues with their quotas, as `kubectl get -o json` prints them.

use serde::Deserialize;

use super::jobs;
use super::kube_objects::{GPU_MODEL_LABELS, Metadata, Quantity, Spec, first_of, objects};
use super::pods::{self, Pod};
use crate::diagnostic::{Error, Result};
use crate::table::json::{FirstObject, Timestamp};
use crate::trace::format::{Format, Holds, Input, JobRows};
use crate::trace::kind::Kind;
use crate::trace::site::{Queue, Site};
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

pub(super) const WORKLOADS: Format = Format {
    recognises_json: |object| has_items_with(object, "\"podSets\""),
    keys: &["where", "nodes"],
    jobs: Some(read_workloads),
    ..Format::new("Kueue workloads", Holds::Always(Kind::Jobs))
};

pub(super) const QUEUES: Format = Format {
    recognises_json: |object| {
        has_items_with(object, "\"resourceGroups\"") || object.mentions("items", "\"LocalQueue\"")
    },
    keys: &[],
    nodes: Some(read_queues),
    ..Format::new("Kueue queues", Holds::Always(Kind::Nodes))
};

fn has_items_with(object: &FirstObject, word: &str) -> bool {
    object.mentions("items", word) || object.mentions("spec", word)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    metadata: Metadata,
    spec: ItemSpec,
    status: ItemStatus,
}

/// The keys of a workload, a local queue and a cluster queue.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ItemSpec {
    pod_sets: Vec<PodSet>,
    queue_name: String,
    priority: Option<i32>,
    cluster_queue: Option<String>,
    resource_groups: Vec<ResourceGroup>,
    #[serde(alias = "cohortName")]
    cohort: Option<String>,
    queueing_strategy: String,
    preemption: Preemption,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSet {
    name: String,
    count: Option<u32>,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ItemStatus {
    conditions: Vec<Condition>,
    admission: Admission,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Admission {
    cluster_queue: Option<String>,
    pod_set_assignments: Vec<PodSet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceGroup {
    flavors: Vec<Flavor>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Flavor {
    resources: Vec<Quota>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Quota {
    name: String,
    nominal_quota: Quantity,
    borrowing_limit: Option<Quantity>,
    lending_limit: Option<Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preemption {
    reclaim_within_cohort: Option<String>,
}

fn read_workloads(
    input: Input,
    spec: &TraceSpec,
    rows: &mut JobRows,
    tally: &mut Tally,
) -> Result<()> {
    tally.note(
        "A list of workloads lacks those that were deleted. Each belongs to the team of its queue.",
    );
    let mut all = Vec::new();
    for (line, item) in objects::<Item>(&input.document)? {
        let Some(created) = item
            .metadata
            .creation_timestamp
            .filter(|_| !item.spec.pod_sets.is_empty())
        else {
            return Err(Error::new("the item is not a workload that was created")
                .at(input.document.place(line, ""))
                .help("export with `kubectl get workloads --all-namespaces -o json`"));
        };
        let mut pod = Pod {
            line,
            created: created.0,
            ..as_one_pod(item)
        };
        pod.share_gpus(&rows.site, tally);
        all.push(pod);
    }
    let table = pods::table(all, &input.document, &input.conventions, tally);
    jobs::read(&table, spec, &mut rows.log, tally)
}

fn as_one_pod(
    Item {
        metadata,
        spec,
        status,
    }: Item,
) -> Pod {
    let since = |kind: &str| {
        let mut conditions = status.conditions.iter();
        let condition =
            conditions.find(|condition| condition.kind == kind && condition.status == "True")?;
        Some(condition.last_transition_time?.0)
    };
    let (started, ended) = (since("Admitted"), since("Finished"));
    let state = match (started, ended) {
        (None, None) => "Pending",
        (None, Some(_)) => "Cancelled",
        (Some(_), None) => "Running",
        (Some(_), Some(_)) => "Ended",
    };
    let mut pod = Pod {
        name: format!("{}/{}", metadata.namespace, metadata.name),
        namespace: status
            .admission
            .cluster_queue
            .clone()
            .unwrap_or(spec.queue_name),
        started,
        ended,
        state: state.to_owned(),
        priority: spec.priority,
        ..Pod::default()
    };
    for set in &spec.pod_sets {
        let mut assigned = status.admission.pod_set_assignments.iter();
        let admitted = assigned
            .find(|assigned| assigned.name == set.name)
            .and_then(|assigned| assigned.count);
        let count = f64::from(admitted.or(set.count).unwrap_or(1));
        for (resource, amount) in set.template.spec.requests() {
            pod.request(resource, amount * count);
        }
        if !set.template.spec.resource_claims.is_empty() {
            pod.unread = Some("resourceClaims".to_owned());
        }
        pod.gpu_model = pod.gpu_model.or(first_of(
            &GPU_MODEL_LABELS,
            &set.template.spec.node_selector,
        ));
    }
    pod
}

fn read_queues(input: Input, _: &TraceSpec, site: &mut Site, _: &mut Tally) -> Result<()> {
    for (_, Item { metadata, spec, .. }) in objects(&input.document)? {
        if let Some(queue) = spec.cluster_queue {
            for alias in [metadata.name, metadata.namespace] {
                site.queue_aliases
                    .entry(alias)
                    .or_default()
                    .insert(queue.clone());
            }
            continue;
        }
        let flavors = spec.resource_groups.iter().flat_map(|group| &group.flavors);
        let quotas = flavors.flat_map(|flavor| &flavor.resources);
        let quotas: Vec<&Quota> = quotas
            .filter(|quota| quota.name.ends_with(".com/gpu"))
            .collect();
        if quotas.is_empty() {
            continue;
        }
        if quotas.len() > 1 {
            site.unread
                .insert("a quota for each flavor (their sum is used)".to_owned());
        }
        if quotas.iter().any(|quota| quota.lending_limit.is_some()) {
            site.unread.insert("lendingLimit".to_owned());
        }
        let queue = Queue {
            quota: quotas.iter().map(|quota| quota.nominal_quota.0).sum(),
            borrow: quotas
                .iter()
                .map(|quota| Some(quota.borrowing_limit?.0))
                .sum(),
            cohort: spec.cohort,
            reclaims: spec
                .preemption
                .reclaim_within_cohort
                .is_some_and(|policy| policy != "Never"),
            is_strict: spec.queueing_strategy == "StrictFIFO",
        };
        site.queues.insert(metadata.name, queue);
    }
    Ok(())
}
