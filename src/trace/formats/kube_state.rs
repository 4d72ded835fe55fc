//! The history of pods that kube-state-metrics leaves in Prometheus.

use indexmap::IndexMap;

use super::pods::{GANG_LABELS, Pod};
use crate::diagnostic::{Error, Result};
use crate::table::Moment;
use crate::table::metrics::{Series, usual_step};
use crate::trace::tally::Tally;

const REQUESTS: &str = "kube_pod_container_resource_requests";
const LIMITS: &str = "kube_pod_container_resource_limits";

pub(super) fn knows(name: &str) -> bool {
    name.starts_with("kube_pod_")
}

pub(super) fn pods(all: &[Series], tally: &mut Tally) -> Result<Vec<Pod>> {
    if !all.iter().any(|series| series.name == REQUESTS || series.name == LIMITS) {
        return Err(
            Error::new("the metrics do not say what any pod asked for").help(format!("add {REQUESTS} to the query"))
        );
    }
    tally.format = "kube-state-metrics";
    let mut by_pod: IndexMap<_, Vec<&Series>> = IndexMap::new();
    for series in all.iter().filter(|series| knows(&series.name)) {
        let label = |name| series.label(&[&format!("exported_{name}"), name]).unwrap_or("");
        by_pod.entry((label("namespace"), label("pod"), label("uid"))).or_default().push(series);
    }
    let last_of_all =
        all.iter().filter_map(|series| series.points.last()).map(|point| point.0).max().unwrap_or_default();
    let tells_starts =
        all.iter().any(|series| ["kube_pod_start_time", "kube_pod_status_phase"].contains(&&*series.name));
    if !tells_starts {
        tally.note(
            "Pods count from when they were first seen; add kube_pod_start_time to the query to keep their waits.",
        );
    }
    let mut pods = Vec::new();
    for ((namespace, name, _), series) in by_pod {
        match pod(&series, last_of_all, tells_starts) {
            Some(pod) => pods.push(Pod { namespace: namespace.to_owned(), name: name.to_owned(), ..pod }),
            None => tally.skip("pod without resources or times"),
        }
    }
    Ok(pods)
}

fn pod(series: &[&Series], last_of_all: Moment, tells_starts: bool) -> Option<Pod> {
    let named = |name: &'static str| series.iter().filter(move |series| series.name == name);
    let stated =
        |name| named(name).find_map(|series| series.points.last()).map(|point| Moment::from_unix_seconds(point.1));
    let (mut pod, mut amounts) = (Pod::default(), IndexMap::new());
    for series in named(LIMITS).chain(named(REQUESTS)) {
        amounts.insert(
            (series.label(&["exported_container", "container"]), series.label(&["resource"])?),
            series.points.last()?.1,
        );
        pod.node = pod.node.or(series.label(&["node"]).map(str::to_owned));
    }
    amounts.iter().for_each(|((_, resource), amount)| pod.request(resource, *amount));
    let seen = || named(LIMITS).chain(named(REQUESTS)).flat_map(|series| &series.points).map(|point| point.0);
    let (first, last) = (seen().min()?, seen().max()?);
    let is_timed = series.iter().all(|series| series.is_timed);
    let running = named("kube_pod_status_phase")
        .filter(|series| series.label(&["phase"]) == Some("Running"))
        .flat_map(|series| &series.points);
    let running = || running.clone().filter(|point| point.1 > 0.0).map(|point| point.0);
    let stated_start = stated("kube_pod_start_time");
    pod.created = stated("kube_pod_created").or(stated_start).or(is_timed.then_some(first))?;
    pod.started = stated_start.or(running().min()).or((!tells_starts).then_some(first));
    // A pod that was deleted has no completion time: it ran for about half a step after it was last seen.
    let half_step = usual_step(seen()).unwrap_or_default().scaled(0.5);
    let last_running = running().max().unwrap_or(last);
    let vanished = if last_running < last_of_all { last_running.after(half_step) } else { last_of_all };
    pod.ended = stated("kube_pod_completion_time").or(is_timed.then_some(vanished)).filter(|_| pod.started.is_some());
    pod.state = match (pod.started, pod.ended) {
        (None, _) if last < last_of_all => "Cancelled",
        (None, _) => "Pending",
        (_, None) => "Running",
        _ => "Ended",
    }
    .to_owned();
    for labels in named("kube_pod_labels") {
        let gang = GANG_LABELS
            .iter()
            .find_map(|name| labels.label(&[&format!("label_{}", name.replace(['.', '/', '-'], "_"))]));
        pod.gang = gang.map(str::to_owned);
    }
    for owner in named("kube_pod_owner") {
        pod.set_owner(owner.label(&["owner_kind"]).unwrap_or(""), owner.label(&["owner_name"]).unwrap_or(""));
    }
    Some(pod)
}
