//! Today's pools: as stated, from a list of nodes or, as a guess, from what the log shows.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use toml::Value;

use super::Options;
use super::history::History;
use super::jobs::Stream;
use super::text::{Text, inline, unique};
use crate::catalog::{Gpu, NodeType};
use crate::diagnostic::{Error, Result};
use crate::study::Pool;
use crate::trace::{NodeGroup, Occupancy, Site, group_nodes};

const MOST_POOLS: usize = 64;
/// Fewer say too little of the cluster that ran them.
const FEWEST_JOBS: usize = 200;
const USUAL_GPUS_PER_NODE: u32 = 8;
/// Partitions have nodes of their own if one was full for this much more of the time than the whole.
const FULLER: f64 = 0.05;

pub(super) struct ExistingPool {
    pub name: String,
    pub node: String,
    pub count: u32,
    pub gpu: Option<Arc<Gpu>>,
    /// None means all.
    pub partitions: Vec<String>,
    pub history: Option<History>,
    /// What the count rests on, if no export gives it.
    pub guess: Option<String>,
}

impl ExistingPool {
    pub fn has_changed(&self) -> bool {
        self.history
            .as_ref()
            .is_some_and(|history| !history.steps.is_empty())
    }
}

fn pool_names() -> IndexSet<String> {
    IndexSet::from(["added".to_owned()])
}

fn node_entry(group: &NodeGroup, gpu: Option<&Arc<Gpu>>) -> Value {
    let keys = [
        gpu.map(|gpu| ("gpu", gpu.name.as_str().into())),
        gpu.map(|_| ("gpus", group.gpus.into())),
        group
            .cpus
            .filter(|cpus| *cpus > 0)
            .map(|cpus| ("cpus", cpus.into())),
        group
            .memory_gib
            .filter(|gib| *gib > 0)
            .map(|gib| ("memory", format!("{gib}GiB").into())),
    ];
    inline(keys.into_iter().flatten())
}

/// The servers that the user named. Each takes the jobs of every partition.
pub(super) fn stated(site: &Site, options: &Options) -> Result<Vec<ExistingPool>> {
    if !(site.hosts.is_empty() && site.history.is_empty() && site.outages.is_empty()) {
        return Err(Error::new("--own and a file both describe today's nodes")
            .help("remove --own, or the file that lists nodes, their outages or GPUs by day"));
    }
    let mut names = pool_names();
    let pool = |(name, count): &(String, u32)| {
        let node = options.catalog.node(name)?;
        if node.hourly.on_demand.or(node.hourly.reserved_1y).is_some() {
            return Err(Error::new(format!("`{name}` is a cloud's node")).help(
                "give --own a server, such as server-8x-h100; `gpuplan catalog nodes` lists them",
            ));
        }
        Ok(ExistingPool {
            name: unique(node.name.trim_start_matches("server-"), &mut names),
            node: node.name.clone(),
            count: *count,
            gpu: node.gpu.clone(),
            partitions: Vec::new(),
            history: None,
            guess: None,
        })
    };
    options.owned.iter().map(pool).collect()
}

/// Alike nodes that serve the same partitions.
struct Hosts<'a> {
    names: IndexSet<&'a str>,
    nodes: NodeGroup,
    partitions: Vec<String>,
}

/// The most GPUs first. Nodes that serve none of the logged partitions are left out.
fn group_hosts<'a>(site: &'a Site, logged: &IndexSet<&str>, text: &mut Text) -> Vec<Hosts<'a>> {
    let listed: IndexSet<&str> = site
        .memberships
        .values()
        .flatten()
        .map(String::as_str)
        .collect();
    let (known, unlisted): (Vec<&str>, Vec<&str>) =
        logged.iter().partition(|name| listed.contains(*name));
    if !unlisted.is_empty() && logged.len() > 1 {
        let shown = unlisted[..unlisted.len().min(10)].join(", ");
        text.comment(&format!(
            "The list does not say which nodes serve {shown}, so any may. `sinfo` with %P does."
        ));
    }
    let mut groups: IndexMap<_, Vec<(&str, &NodeGroup)>> = IndexMap::new();
    for (host, parts) in &site.hosts {
        let own = site.memberships.get(host).filter(|_| !known.is_empty());
        let served: Vec<&str> = known
            .iter()
            .copied()
            .filter(|name| own.is_none_or(|own| own.contains(*name)))
            .collect();
        let served = (own.is_none() || !served.is_empty()).then_some(served);
        for part in parts {
            groups
                .entry((part.kind(), served.clone()))
                .or_default()
                .push((host, part));
        }
    }
    let mut all = Vec::new();
    for ((_, served), members) in groups {
        let nodes = group_nodes(members.iter().map(|(_, part)| *part)).swap_remove(0);
        let Some(served) = served else {
            if nodes.gpus > 0 {
                text.comment(&format!(
                    "Left out: {} nodes with {} GPUs each, as no logged job used their partitions.",
                    nodes.count, nodes.gpus
                ));
            }
            continue;
        };
        let partitions = served
            .iter()
            .chain(&unlisted)
            .filter(|_| served.len() < known.len());
        all.push(Hosts {
            names: members.iter().map(|(host, _)| *host).collect(),
            nodes,
            partitions: partitions.map(|name| (*name).to_owned()).collect(),
        });
    }
    all.sort_by_key(|hosts| {
        std::cmp::Reverse(u64::from(hosts.nodes.count) * u64::from(hosts.nodes.gpus))
    });
    all
}

/// Also writes a node type for each.
pub(super) fn listed(
    site: &Site,
    streams: &[Stream],
    needs_gpus: bool,
    stated_gpu: Option<&Arc<Gpu>>,
    options: &Options,
    text: &mut Text,
) -> Vec<ExistingPool> {
    let is_wanted = |nodes: &NodeGroup| (nodes.gpus > 0) == needs_gpus && nodes.count > 0;
    if !site.hosts.values().flatten().any(is_wanted) {
        return Vec::new();
    }
    text.table("nodes", "today's machines");
    let logged = streams
        .iter()
        .flat_map(|stream| stream.names(|job| job.partition))
        .collect();
    let mut groups = group_hosts(site, &logged, text);
    groups.retain(|hosts| is_wanted(&hosts.nodes));
    let mut today = Vec::new();
    let mut names = pool_names();
    for Hosts {
        names: hosts,
        nodes,
        partitions,
    } in &groups
    {
        let known = nodes
            .gpu
            .as_ref()
            .and_then(|name| options.catalog.gpu_in_log(name));
        let gpu = known.or(stated_gpu).filter(|_| needs_gpus);
        let listed = nodes.gpu.as_deref().unwrap_or("an unnamed GPU");
        let obstacle = match gpu {
            _ if nodes.counts_slices => Some("the list counts their MIG slices, not their GPUs"),
            _ if nodes.gpus > NodeType::MOST_GPUS || nodes.count > Pool::MOST_NODES => {
                Some("that is too many")
            }
            _ if today.len() == MOST_POOLS => Some("there are many kinds already"),
            None if needs_gpus => Some("the GPU is not built in (--gpu names one to stand for it)"),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            text.comment(&format!(
                "Left out: {} nodes with {} x {listed}, as {obstacle}.",
                nodes.count, nodes.gpus
            ));
            continue;
        }
        let kind = gpu.map_or("cpus".to_owned(), |gpu| {
            format!("{}x-{}", nodes.gpus, gpu.name)
        });
        let name = unique(partitions.first().unwrap_or(&kind), &mut names);
        let comment = gpu
            .filter(|gpu| gpu.name != listed)
            .map(|_| format!("listed as {listed}"));
        let node = format!("our-{name}");
        text.set(&node, node_entry(nodes, gpu), &comment.unwrap_or_default());
        let out = hosts
            .iter()
            .filter(|host| site.out_of_service.contains(**host))
            .count();
        if out > 0 {
            text.comment(&format!("{out} of these were down or drained when listed. They are counted; `capacity` says when they were away."));
        }
        let is_whole_partition = |name: &&String| {
            partitions.len() == 1
                && groups
                    .iter()
                    .filter(|other| other.partitions.is_empty() || other.partitions.contains(name))
                    .count()
                    == 1
        };
        let by_day = partitions
            .first()
            .filter(is_whole_partition)
            .and_then(|name| History::of_partition(site, name, nodes.gpus, streams, options));
        let history = by_day.or_else(|| History::of_outages(site, hosts, streams, options));
        today.push(ExistingPool {
            name,
            node,
            count: history
                .as_ref()
                .map_or(0, |history| history.most)
                .max(nodes.count),
            gpu: gpu.cloned(),
            partitions: partitions.clone(),
            history,
            guess: None,
        });
    }
    today
}

/// For one log with recorded waits. A pool has the most GPUs that were in use at once.
pub(super) fn guess(
    site: &Site,
    streams: &[Stream],
    options: &Options,
    text: &mut Text,
) -> Vec<ExistingPool> {
    let [stream] = streams else { return Vec::new() };
    let log = &stream.log;
    let end = log.jobs.last().map(|job| job.submit).unwrap_or_default();
    let is_enough = |whole: &Occupancy| {
        whole.jobs >= FEWEST_JOBS || !site.history.is_empty() || !site.queues.is_empty()
    };
    let whole = Occupancy::of(log.jobs.iter(), end).filter(is_enough);
    let (Some(whole), Some(gpu), true) = (whole, &stream.gpu, stream.has_gpus) else {
        return Vec::new();
    };
    let by_partition = Occupancy::by(&log.jobs, |job| job.partition, end);
    let is_apart = |(label, part): (_, &Occupancy)| {
        site.history_of(log.labels.text(label)).is_some()
            || part.is_telling() && part.at_capacity >= whole.at_capacity + FULLER
    };
    let is_divided = (2..=MOST_POOLS).contains(&by_partition.len())
        && log.jobs.iter().all(|job| {
            job.partition
                .is_some_and(|label| by_partition.contains_key(&label))
        })
        && by_partition
            .iter()
            .map(|(label, part)| (*label, part))
            .any(is_apart);
    let parts: Vec<_> = match is_divided {
        true => by_partition
            .iter()
            .map(|(label, part)| (Some(*label), part))
            .collect(),
        false => vec![(None, &whole)],
    };
    let gpus_per_node = gpus_per_node(stream);
    if is_divided {
        name_idle_partitions(
            site,
            by_partition
                .keys()
                .map(|label| log.labels.text(*label))
                .collect(),
            text,
        );
    }
    text.table(
        "nodes",
        "today's machines; give `init` a list of nodes to have them right",
    );
    let node = inline([
        ("gpu", gpu.name.as_str().into()),
        ("gpus", gpus_per_node.into()),
    ]);
    text.guess("ours", node, "the GPU and how many are in a node");
    let quotas: f64 = site.queues.values().map(|queue| queue.quota).sum();
    let mut names = pool_names();
    let mut today = Vec::new();
    for (label, part) in parts {
        let partition = label.map(|label| log.labels.text(label));
        let history = partition
            .and_then(|name| History::of_partition(site, name, gpus_per_node, streams, options));
        let own_jobs = log
            .jobs
            .iter()
            .filter(|job| label.is_none() || job.partition == label);
        let peak = own_jobs
            .map(|job| job.gpus.count())
            .fold(part.peak, f64::max);
        let (gpus, advice) = match (label, part.at_capacity >= FULLER) {
            (None, _) if quotas >= peak => (quotas, "the sum of the queues' quotas".to_owned()),
            (_, true) => (
                peak,
                format!(
                    "jobs waited while about {} GPUs were in use, and never more",
                    peak.ceil()
                ),
            ),
            (_, false) => (
                peak,
                format!(
                    "at most {} GPUs were in use; there may be more",
                    peak.ceil()
                ),
            ),
        };
        let count = ((gpus / f64::from(gpus_per_node)).ceil() as u32).min(Pool::MOST_NODES);
        today.push(ExistingPool {
            name: unique(partition.unwrap_or("main"), &mut names),
            node: "ours".to_owned(),
            count: history.as_ref().map_or(count, |history| history.most),
            gpu: Some(gpu.clone()),
            partitions: partition.map(str::to_owned).into_iter().collect(),
            guess: history.is_none().then_some(advice),
            history,
        });
    }
    today
}

fn name_idle_partitions(site: &Site, logged: Vec<&str>, text: &mut Text) {
    let idle = site.history.iter().filter(|(name, days)| {
        let is_logged = logged.iter().any(|own| own.eq_ignore_ascii_case(name));
        !is_logged && days.iter().any(|(_, gpus)| *gpus > 0)
    });
    let names: Vec<&str> = idle.map(|(name, _)| name.as_str()).collect();
    if !names.is_empty() {
        text.comment(&format!(
            "Left out, as the log has no jobs in them: the GPUs of {}. Add a pool for any that you \
             have, since it draws power and could take work.",
            names.join(", ")
        ));
    }
}

/// The most that any job had on one node, where the log gives nodes.
fn gpus_per_node(stream: &Stream) -> u32 {
    let jobs = &stream.log.jobs;
    let on_one_node = jobs
        .iter()
        .map(|job| job.gpus.rounded_up().div_ceil(job.nodes.unwrap_or(1)));
    let most = on_one_node
        .max()
        .filter(|_| jobs.iter().any(|job| job.nodes.is_some()));
    most.filter(|most| (1..=2 * USUAL_GPUS_PER_NODE).contains(most))
        .unwrap_or(USUAL_GPUS_PER_NODE)
}
