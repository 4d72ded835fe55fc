//! The history of pods that kube-state-metrics leaves in Prometheus.

use indexmap::IndexMap;

use super::pods::{GANG_LABELS, Pod};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::table::Moment;
use crate::table::metrics::{Series, usual_step};
use crate::trace::site::Site;
use crate::trace::tally::Tally;

const REQUESTS: &str = "kube_pod_container_resource_requests";
const PHASE: &str = "kube_pod_status_phase";
const COMPLETION: &str = "kube_pod_completion_time";
const LIMITS: &str = "kube_pod_container_resource_limits";

pub(super) fn knows(name: &str) -> bool {
    name.starts_with("kube_pod_")
}

pub(super) fn pods(all: &[Series], site: &Site, tally: &mut Tally) -> Result<Vec<Pod>> {
    if !all
        .iter()
        .any(|series| series.name == REQUESTS || series.name == LIMITS)
    {
        return Err(Error::new("the metrics do not say what any pod asked for")
            .help(format!("add {REQUESTS} to the query")));
    }
    tally.format = "kube-state-metrics";
    // Before version 2.1 only some series had a uid.
    let has_uid = |series: &Series| series.label(&["exported_uid", "uid"]).is_some();
    let tells_uids = all
        .iter()
        .filter(|series| series.name == REQUESTS || series.name == LIMITS)
        .any(has_uid);
    let mut by_pod: IndexMap<_, Vec<&Series>> = IndexMap::new();
    for series in all.iter().filter(|series| knows(&series.name)) {
        let label = |name| {
            series
                .label(&[&format!("exported_{name}"), name])
                .unwrap_or("")
        };
        by_pod
            .entry((
                label("namespace"),
                label("pod"),
                tells_uids.then(|| label("uid")),
            ))
            .or_default()
            .push(series);
    }
    let last_of_all = all
        .iter()
        .filter_map(|series| series.points.last())
        .map(|point| point.0)
        .max()
        .unwrap_or_default();
    let tells_starts = all
        .iter()
        .any(|series| ["kube_pod_start_time", PHASE].contains(&&*series.name));
    if !tells_starts {
        tally.note(
            "Pods count from when they were first seen; add kube_pod_start_time to the query \
             to keep their waits.",
        );
    }
    let mut pods = Vec::new();
    for ((namespace, name, _), series) in by_pod {
        let series = PodSeries(series);
        if series.was_refused() {
            tally.skip("pod that its node refused");
            continue;
        }
        let Some(mut pod) = series.pod(last_of_all, tells_starts) else {
            tally.skip("pod without resources or times");
            continue;
        };
        pod.share_gpus(site, tally);
        if pod.gpus > 0.0 && pod.ended == Some(last_of_all) && series.lacks_phase() {
            tally.warn(
                WarningKind::UnknownRows,
                "pods that are still listed count as running, though some may have failed to start",
                format!("add {PHASE} to the query"),
            );
        }
        pods.push(Pod {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            ..pod
        });
    }
    Ok(pods)
}

/// The series of one pod.
struct PodSeries<'a>(Vec<&'a Series>);

impl PodSeries<'_> {
    fn named(&self, name: &'static str) -> impl Iterator<Item = &Series> + Clone {
        self.0
            .iter()
            .copied()
            .filter(move |series| series.name == name)
    }

    /// Requests come last, so that they replace limits.
    fn resources(&self) -> impl Iterator<Item = &Series> + Clone {
        self.named(LIMITS).chain(self.named(REQUESTS))
    }

    /// Of a metric whose value is a Unix time.
    fn stated_time(&self, name: &'static str) -> Option<Moment> {
        let (_, seconds) = self.named(name).find_map(|series| series.points.last())?;
        Some(Moment::from_unix_seconds(*seconds))
    }

    fn seen_in(&self, phase: &'static str) -> impl Iterator<Item = Moment> {
        let own = self
            .named(PHASE)
            .filter(move |series| series.label(&["phase"]) == Some(phase));
        let points = own.flat_map(|series| &series.points);
        points.filter(|(_, value)| *value > 0.0).map(|(at, _)| *at)
    }

    fn seen_running(&self) -> impl Iterator<Item = Moment> {
        self.seen_in("Running")
    }

    fn lacks_phase(&self) -> bool {
        self.named(PHASE).next().is_none()
    }

    /// Such a pod gets a start time and stays listed, but no container of it ever runs.
    fn was_refused(&self) -> bool {
        self.seen_in("Failed").next().is_some()
            && self.seen_running().next().is_none()
            && self.stated_time(COMPLETION).is_none()
    }

    /// A completion time is there whenever a container has ended, also just before it starts again.
    /// It is final only if it stays, and the pod is not seen running after it.
    fn completion(&self, last_listed: Moment) -> Option<Moment> {
        let last_points = self
            .named(COMPLETION)
            .filter_map(|series| series.points.last());
        let &(last_stated, seconds) = last_points.max_by_key(|(at, _)| *at)?;
        let completed = Moment::from_unix_seconds(seconds);
        let runs_on = self
            .seen_running()
            .any(|at| at >= last_stated && at > completed);
        let stays = last_stated >= last_listed || last_stated < completed;
        (stays && !runs_on).then_some(completed)
    }

    fn pod(&self, last_of_all: Moment, tells_starts: bool) -> Option<Pod> {
        let mut pod = Pod::default();
        self.set_resources(&mut pod)?;
        self.set_times(&mut pod, last_of_all, tells_starts)?;
        for labels in self.named("kube_pod_labels") {
            let label = |name: &&str| {
                labels.label(&[&format!("label_{}", name.replace(['.', '/', '-'], "_"))])
            };
            pod.gang = GANG_LABELS.iter().find_map(label).map(str::to_owned);
        }
        for owner in self.named("kube_pod_owner") {
            pod.set_owner(
                owner.label(&["owner_kind"]).unwrap_or(""),
                owner.label(&["owner_name"]).unwrap_or(""),
            );
        }
        Some(pod)
    }

    fn set_resources(&self, pod: &mut Pod) -> Option<()> {
        let mut amounts = IndexMap::new();
        for series in self.resources() {
            let container = series.label(&["exported_container", "container"]);
            let &(_, amount) = series.points.last()?;
            amounts.insert((container, series.label(&["resource"])?), amount);
            pod.node = pod
                .node
                .take()
                .or(series.label(&["node"]).map(str::to_owned));
        }
        for ((_, resource), amount) in amounts {
            pod.request(resource, amount);
        }
        Some(())
    }

    fn set_times(&self, pod: &mut Pod, last_of_all: Moment, tells_starts: bool) -> Option<()> {
        let seen = || {
            self.resources()
                .flat_map(|series| &series.points)
                .map(|(at, _)| *at)
        };
        let first = seen().min()?;
        let last = seen().max()?;
        let is_timed = self.0.iter().all(|series| series.is_timed);
        let stated_start = self.stated_time("kube_pod_start_time");
        pod.created = self
            .stated_time("kube_pod_created")
            .or(stated_start)
            .or(is_timed.then_some(first))?;
        pod.started = stated_start
            .or(self.seen_running().min())
            .or((!tells_starts).then_some(first));
        // A pod that was deleted has no completion time: it ran for about half a step after it was
        // last seen.
        let half_step = usual_step(seen()).unwrap_or_default().scaled(0.5);
        let last_running = self.seen_running().max().unwrap_or(last);
        let vanished = if last_running < last_of_all {
            last_running.after(half_step)
        } else {
            last_of_all
        };
        let completed = if is_timed {
            self.completion(last.before(half_step * 2))
        } else {
            self.stated_time(COMPLETION)
                .filter(|_| self.seen_running().next().is_none())
        };
        let ended = completed.or(is_timed.then_some(vanished));
        pod.ended = ended.filter(|_| pod.started.is_some());
        let state = match (pod.started, pod.ended) {
            (None, _) if last < last_of_all => "Cancelled",
            (None, _) => "Pending",
            (_, None) => "Running",
            _ => "Ended",
        };
        pod.state = state.to_owned();
        Some(())
    }
}
