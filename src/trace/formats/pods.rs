//! Pods, from whatever source, as jobs. Those of one job that ran at the same time are one gang.

use indexmap::{IndexMap, IndexSet};

use super::{cell, may_be_gpus};
use crate::diagnostic::WarningKind;
use crate::table::{Conventions, Document, Moment, Table};
use crate::trace::site::Site;
use crate::trace::tally::Tally;

#[derive(Clone, Debug, Default)]
pub(super) struct Pod {
    pub line: u32,
    pub namespace: String,
    pub name: String,
    /// The job that it belongs to.
    pub gang: Option<String>,
    pub created: Moment,
    pub started: Option<Moment>,
    pub ended: Option<Moment>,
    pub is_undated: bool,
    pub state: String,
    pub gpus: f64,
    /// How many equal parts of GPUs `gpus` is the sum of, where it is not whole ones.
    pub parts: u32,
    /// Its resource counts shares of time-sliced GPUs.
    pub asks_for_shares: bool,
    /// On each GPU, in bytes.
    pub gpu_memory: Option<f64>,
    /// A resource that may stand for GPUs, and is not counted.
    pub unread: Option<String>,
    pub slice: Option<String>,
    pub gpu_model: Option<String>,
    pub cpus: f64,
    /// In bytes.
    pub memory: f64,
    pub node: Option<String>,
    pub priority: Option<i32>,
    pub class: Option<&'static str>,
}

/// Of one pod. Each becomes a job.
pub(super) const MOST_PARTS: u32 = 10_000;

/// Labels and annotations that name a pod's job, which its owner may be only a part of.
pub(super) const GANG_LABELS: [&str; 7] = [
    "jobset.sigs.k8s.io/jobset-name",
    "training.kubeflow.org/job-name",
    "volcano.sh/job-name",
    "ray.io/cluster",
    "scheduling.x-k8s.io/pod-group",
    "scheduling.k8s.io/group-name",
    "kueue.x-k8s.io/pod-group-name",
];

impl Pod {
    /// `resource` may be spelt as in a pod, or with underscores as kube-state-metrics does.
    pub(super) fn request(&mut self, resource: &str, amount: f64) {
        let name = resource.replace(['.', '/', '-'], "_");
        match name.trim_end_matches("_shared") {
            _ if amount <= 0.0 => {}
            "cpu" => self.cpus += amount,
            "memory" => self.memory += amount,
            "nvidia_com_gpu" | "amd_com_gpu" => self.gpus += amount,
            other => match other.strip_prefix("nvidia_com_mig_") {
                Some(profile) => {
                    self.gpus += amount;
                    self.slice = Some(profile.split('_').take(2).collect::<Vec<_>>().join("."));
                }
                None if may_be_gpus(other) => self.unread = Some(resource.to_owned()),
                None => {}
            },
        }
        self.asks_for_shares |= amount > 0.0 && name.ends_with("_shared");
    }

    /// On a node whose GPUs are time-sliced, each GPU that a pod asks for is one share.
    pub(super) fn share_gpus(&mut self, site: &Site, tally: &mut Tally) {
        let own = self
            .node
            .as_ref()
            .and_then(|name| site.hosts.get(name)?.first());
        let mut all = site.hosts.values().flatten();
        let node = own.or_else(|| all.find(|node| self.asks_for_shares && node.shares.is_some()));
        match node.and_then(|node| node.shares) {
            Some(shares) if self.slice.is_none() => self.gpus /= f64::from(shares),
            None if self.asks_for_shares => tally.warn(
                WarningKind::UnknownRows,
                "pods on time-sliced GPUs count as whole GPUs, since nothing says how many share one",
                "give the list of nodes too, or set nodes = \"nodes.json\" for this trace",
            ),
            _ => {}
        }
    }

    pub(super) fn set_owner(&mut self, kind: &str, name: &str) {
        match kind {
            "ReplicaSet" | "StatefulSet" if self.gpus > 0.0 => {
                self.class = self.class.or(Some("serving"))
            }
            _ if kind.ends_with("Job") => self.gang = self.gang.take().or(Some(name.to_owned())),
            _ => {}
        }
    }
}

#[rustfmt::skip]
const COLUMNS: [&str; 18] = [
    "id", "name", "team", "state", "submit", "start", "end", "duration_s", "gpus", "cpus", "memory_bytes", "nodes",
    "slice", "recorded_on", "priority", "class", "interactive", "gpu_memory_bytes",
];

pub(super) fn table<'a>(
    pods: Vec<Pod>,
    document: &'a Document,
    conventions: &'a Conventions,
    tally: &mut Tally,
) -> Table<'a> {
    let mut jobs: IndexMap<_, Vec<&Pod>> = IndexMap::new();
    let mut seen = IndexSet::new();
    if let Some(name) = pods.iter().find_map(|pod| pod.unread.as_ref()) {
        tally.warn_of_unread(name);
    }
    for pod in pods.iter().rev() {
        // Lists that were saved at several times show a pod more than once; the last knows most.
        if pod.is_undated || seen.insert((&pod.namespace, &pod.name, pod.created)) {
            jobs.entry((
                &pod.namespace,
                pod.gang.as_ref().unwrap_or(&pod.name),
                pod.started.is_some(),
            ))
            .or_default()
            .push(pod);
        } else {
            tally.skip("repeated");
        }
    }
    let mut table = Table::with_columns(document, conventions, &COLUMNS);
    for ((_, name, _), mut members) in jobs.into_iter().rev() {
        members.sort_by_key(|pod| (pod.started, pod.created));
        let mut rest = &members[..];
        while !rest.is_empty() {
            let (gang, later) = rest.split_at(gang_size(rest));
            rest = later;
            let total: f64 = gang.iter().map(|pod| pod.gpus).sum();
            if total > 1.0
                && gang
                    .iter()
                    .any(|pod| (pod.gpus / f64::from(pod.parts.max(1))).fract() > 0.0)
            {
                tally.note("Pods that hold parts of several GPUs are replayed one by one, and not as a gang.");
                add_parts(name, gang, &mut table);
                continue;
            }
            if gang.len() > 1 {
                tally.note("Pods of one job that ran together are replayed as one gang, for their mean time.");
            }
            table.add_row(gang[0].line, row(name, gang));
        }
    }
    table
}

/// A job takes whole GPUs or a part of one, so a gang of parts would be rounded up.
fn add_parts(name: &str, gang: &[&Pod], table: &mut Table) {
    let parts = gang
        .iter()
        .flat_map(|pod| std::iter::repeat_n(*pod, pod.parts.max(1) as usize));
    for (number, pod) in parts.enumerate() {
        let count = f64::from(pod.parts.max(1));
        let part = Pod {
            gpus: pod.gpus / count,
            cpus: pod.cpus / count,
            memory: pod.memory / count,
            ..pod.clone()
        };
        let mut cells = row(name, &[&part]);
        cells[0] += &format!("#{number}");
        table.add_row(pod.line, cells);
    }
}

/// How many of the pods, which are sorted by start, ran together with the first.
/// A pod that starts after another has ended is a retry or a later round, not a partner.
fn gang_size(pods: &[&Pod]) -> usize {
    let mut first_end = Moment(i64::MAX);
    for (index, pod) in pods.iter().enumerate() {
        if pod.started.is_some_and(|start| start >= first_end) {
            return index.max(1);
        }
        first_end = first_end.min(pod.ended.unwrap_or(first_end));
    }
    pods.len()
}

fn row(name: &str, gang: &[&Pod]) -> [String; 18] {
    let first = gang.iter().find(|pod| pod.gpus > 0.0).unwrap_or(&gang[0]);
    let total = |amount: fn(&Pod) -> f64| gang.iter().map(|pod| amount(pod)).sum::<f64>();
    let gpus = total(|pod| pod.gpus);
    // Weighting by GPUs keeps the gang's GPU-hours.
    let weight = |pod: &Pod| {
        if gpus > 0.0 {
            pod.gpus / gpus
        } else {
            1.0 / gang.len() as f64
        }
    };
    let timed = gang.iter().filter(|pod| weight(pod) > 0.0);
    let duration: Option<f64> = timed
        .map(|pod| Some(pod.ended?.since(pod.started?).secs() * weight(pod)))
        .sum();
    let nodes: IndexSet<_> = gang
        .iter()
        .filter(|pod| pod.gpus > 0.0)
        .filter_map(|pod| pod.node.as_ref())
        .collect();
    let time = |moment: Moment| {
        if first.is_undated {
            (moment.0 as f64 / 1e9).to_string()
        } else {
            moment.timestamp().to_string()
        }
    };
    let is_running = duration.is_none() && gang.iter().any(|pod| pod.state == "Running");
    [
        if first.namespace.is_empty() {
            name.to_owned()
        } else {
            format!("{}/{name}", first.namespace)
        },
        name.to_owned(),
        first.namespace.clone(),
        if is_running {
            "Running".to_owned()
        } else {
            first.state.clone()
        },
        cell(gang.iter().map(|pod| pod.created).min().map(time)),
        cell(gang[0].started.map(time)),
        String::new(),
        cell(duration),
        if gpus > 1.0 { gpus.ceil() } else { gpus }.to_string(),
        total(|pod| pod.cpus).to_string(),
        total(|pod| pod.memory).round().to_string(),
        cell((nodes.len() > 1).then_some(nodes.len())),
        cell(first.slice.as_ref()),
        cell(first.gpu_model.as_ref()),
        cell(first.priority),
        cell(first.class),
        (first.class == Some("notebook")).to_string(),
        cell(first.gpu_memory),
    ]
}
