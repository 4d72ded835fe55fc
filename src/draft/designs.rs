//! Today's cluster, where a list of nodes tells it, and candidates to buy or rent.

use std::sync::Arc;

use indexmap::IndexSet;
use toml::Value;

use super::jobs::Stream;
use super::services::Service;
use super::text::{Text, inline, unique};
use super::{HEADROOM, Options};
use crate::catalog::{Catalog, Gpu, NodeType};
use crate::diagnostic::{Error, Result};
use crate::study::Pool;
use crate::trace::NodeGroup;

/// The design's name, its node, and its supply.
type Candidate = (&'static str, &'static str, &'static str);

const FOR_ANY_LOAD: [Candidate; 5] = [
    ("buy-h100", "server-8x-h100", "buy"),
    ("buy-h200", "server-8x-h200", "buy"),
    ("buy-b200", "server-8x-b200", "buy"),
    ("buy-l40s", "server-4x-l40s", "buy"),
    ("reserve-h100", "gpu-cloud-8x-h100", "reserved-1y"),
];
/// A load that leaves most of one server idle is better rented by the GPU.
const FOR_SMALL_LOADS: [Candidate; 2] = [
    ("reserve-l40s", "aws-g6e.xlarge", "reserved-1y"),
    ("rent-h100", "aws-p5.4xlarge", "on-demand"),
];
const FOR_JOBS: Candidate = ("rent-as-needed", "aws-p5.48xlarge", "on-demand");
const FOR_CPUS: Candidate = ("buy-cpus", "server-cpu-128", "buy");
const MOST_COUNTS: u32 = 50;
const MOST_KINDS_TODAY: usize = 12;

struct Work<'a> {
    services: &'a [Service],
    streams: &'a [Stream],
    catalog: &'a Catalog,
    /// The load at the end, over today's.
    growth: f64,
}

impl Work<'_> {
    /// The counts worth trying, unless the work cannot run on such nodes.
    fn counts(&self, node: &Arc<NodeType>) -> Option<(u32, u32)> {
        if self.streams.iter().any(|stream| stream.has_slices)
            && node.gpu.as_ref().is_none_or(|gpu| gpu.mig.is_none())
        {
            return None;
        }
        let each = f64::from(node.gpus.max(1));
        let mut low = 0.0;
        let mut high = 0.0;
        for service in self.services {
            let (fewest_gpus, most_gpus) = service.gpus_on(self.catalog, node)?;
            low += fewest_gpus / each;
            high += most_gpus / each;
        }
        for stream in self.streams {
            let (fewest_nodes, most_nodes) = stream.nodes_needed(node);
            low += fewest_nodes;
            high += most_nodes;
        }
        let low = ((low * self.growth) as u32).clamp(1, 100_000);
        let high = (high * self.growth * (1.0 + HEADROOM)).ceil() as u32;
        Some((low, high.clamp(low, 150_000) + 1))
    }

    fn sharing(&self, gpu: Option<&Gpu>) -> Option<&'static str> {
        let is_cut = gpu?.mig.is_some() && self.streams.iter().any(|stream| stream.has_slices);
        if is_cut {
            Some("mig")
        } else {
            self.streams
                .iter()
                .any(|stream| stream.has_fractions)
                .then_some("fraction")
        }
    }

    fn write_pool(
        &self,
        table: &str,
        node: &NodeType,
        supply: &str,
        count: Value,
        text: &mut Text,
    ) {
        text.table(table, "");
        let listed = node
            .priced_on
            .map(|date| format!("list price of {date}"))
            .unwrap_or_default();
        text.set("node", &*node.name, &listed);
        text.set("count", count, "");
        text.set("supply", supply, "");
        if let Some(sharing) = self.sharing(node.gpu.as_deref()) {
            text.set("sharing", sharing, "");
        }
    }

    fn write_today(&self, today: &[ExistingPool], text: &mut Text) {
        text.table("designs.today", "");
        for ExistingPool { name, count, gpu } in today {
            let pool = [
                ("node", format!("our-{name}").into()),
                ("count", (*count).into()),
                ("supply", "existing".into()),
            ];
            let sharing = self
                .sharing(gpu.as_deref())
                .map(|sharing| ("sharing", sharing.into()));
            text.set(
                &format!("pools.{name}"),
                inline(pool.into_iter().chain(sharing)),
                "",
            );
        }
    }

    fn candidates(&self, needs_gpus: bool) -> Result<Vec<Candidate>> {
        let (_, usual_node, _) = FOR_ANY_LOAD[0];
        let is_small = self.streams.is_empty()
            && self
                .counts(self.catalog.node(usual_node)?)
                .is_some_and(|(_, high)| high <= 3);
        let mut candidates = if needs_gpus {
            FOR_ANY_LOAD.to_vec()
        } else {
            vec![FOR_CPUS]
        };
        if is_small {
            candidates.extend(FOR_SMALL_LOADS);
        }
        if needs_gpus && self.services.is_empty() {
            candidates.push(FOR_JOBS);
        }
        Ok(candidates)
    }

    fn introduce_candidates(&self, text: &mut Text) {
        text.written.push('\n');
        text.comment(
            "Candidates at list prices. For a quote, add a [nodes.NAME] table with its gpu, gpus \
             and price.",
        );
        if self.services.iter().any(Service::has_tokens) {
            text.comment(
                "Models are served at 16 bits. For FP8, add [designs.NAME.deploy.SERVICE] with \
                 precision = \"fp8\".",
            );
        }
        let required: IndexSet<&str> = self
            .streams
            .iter()
            .flat_map(|stream| &stream.required)
            .map(String::as_str)
            .take(10)
            .collect();
        if !required.is_empty() {
            let required = Vec::from_iter(required).join(", ");
            text.comment(&format!(
                "Some jobs insist on {required}; a design needs a pool of each to run them."
            ));
        }
    }
}

fn range(from: u32, to: u32) -> Value {
    match (to - from).div_ceil(MOST_COUNTS) {
        0 | 1 => inline([("from", from.into()), ("to", to.into())]),
        step => inline([
            ("from", from.into()),
            ("to", (from + (to - from).next_multiple_of(step)).into()),
            ("step", step.into()),
        ]),
    }
}

pub(super) fn write(
    services: &[Service],
    streams: &[Stream],
    nodes: &[NodeGroup],
    stated_gpu: Option<&Arc<Gpu>>,
    options: &Options,
    text: &mut Text,
) -> Result<()> {
    let catalog = options.catalog;
    let work = Work {
        services,
        streams,
        catalog,
        growth: options.growth_factor(),
    };
    let needs_gpus = !services.is_empty() || streams.iter().any(|stream| stream.has_gpus);
    let today = write_nodes(nodes, needs_gpus, stated_gpu, catalog, text);
    if !today.is_empty() {
        work.write_today(&today, text);
        text.set("baseline", true, "the others are compared with it");
    }
    work.introduce_candidates(text);

    let mut first = None;
    for candidate @ (name, node, supply) in work.candidates(needs_gpus)? {
        let node = catalog.node(node)?;
        let Some((from, to)) = work.counts(node) else {
            continue;
        };
        let count = if candidate == FOR_JOBS {
            to.into()
        } else {
            range(from, to)
        };
        work.write_pool(
            &format!("designs.{name}.pools.main"),
            node,
            supply,
            count,
            text,
        );
        if candidate == FOR_JOBS {
            text.set("elastic", true, "paid for only while it has work");
        }
        first = first.or(Some((node, to)));
    }
    let (node, most) = first.ok_or_else(|| {
        Error::new("a model does not fit on any built-in server at 16 bits").help(
            "draft the study with a smaller --model, then put the right one in and set `precision`",
        )
    })?;
    if !today.is_empty() {
        text.table("designs.extend", "");
        text.set("extends", "today", "today's cluster, and more");
        work.write_pool(
            "designs.extend.pools.added",
            node,
            "buy",
            range(1, most),
            text,
        );
    }
    Ok(())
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

struct ExistingPool {
    name: String,
    count: u32,
    gpu: Option<Arc<Gpu>>,
}

/// Writes a node type for each group that a study can hold.
fn write_nodes(
    groups: &[NodeGroup],
    needs_gpus: bool,
    stated_gpu: Option<&Arc<Gpu>>,
    catalog: &Catalog,
    text: &mut Text,
) -> Vec<ExistingPool> {
    let mut today = Vec::new();
    let mut names = IndexSet::from(["added".to_owned()]);
    let groups: Vec<_> = groups
        .iter()
        .filter(|group| (group.gpus > 0) == needs_gpus && group.count > 0)
        .collect();
    if !groups.is_empty() {
        text.table("nodes", "today's machines");
    }
    for group in groups {
        let gpu = group
            .gpu
            .as_ref()
            .and_then(|name| catalog.gpu_in_log(name))
            .or(stated_gpu)
            .filter(|_| needs_gpus);
        let listed = group.gpu.as_deref().unwrap_or("an unnamed GPU");
        let obstacle = match gpu {
            _ if group.counts_slices => Some("the list counts their MIG slices, not their GPUs"),
            _ if group.gpus > NodeType::MOST_GPUS || group.count > Pool::MOST_NODES => {
                Some("that is too many")
            }
            _ if today.len() == MOST_KINDS_TODAY => Some("there are many kinds already"),
            None if needs_gpus => Some("the GPU is not built in (--gpu names one to stand for it)"),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            text.comment(&format!(
                "Left out: {} nodes with {} x {listed}, as {obstacle}.",
                group.count, group.gpus
            ));
            continue;
        }
        let name = unique(
            &gpu.map_or("cpus".to_owned(), |gpu| {
                format!("{}x-{}", group.gpus, gpu.name)
            }),
            &mut names,
        );
        let comment = gpu
            .filter(|gpu| gpu.name != listed)
            .map(|_| format!("listed as {listed}"))
            .unwrap_or_default();
        text.set(&format!("our-{name}"), node_entry(group, gpu), &comment);
        today.push(ExistingPool {
            name,
            count: group.count,
            gpu: gpu.cloned(),
        });
    }
    today
}
