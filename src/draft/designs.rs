//! The designs: today's cluster, and candidates to buy or rent.

use std::sync::Arc;

use indexmap::IndexSet;
use toml::Value;

use super::jobs::Stream;
use super::rules::Rules;
use super::services::Service;
use super::text::{Text, inline, unique};
use super::today::{self, ExistingPool};
use super::{HEADROOM, Options, history};
use crate::catalog::{Catalog, Gpu, NodeType};
use crate::diagnostic::{Error, Result};
use crate::trace::Site;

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
const MOST_COUNTS: u32 = 200;

struct Work<'a> {
    services: &'a [Service],
    streams: &'a [Stream],
    catalog: &'a Catalog,
    /// The load at the end, over today's.
    growth: f64,
    /// A grant may buy less than the work needs.
    may_fall_short: bool,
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
        let low = if self.may_fall_short { 1 } else { low };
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
        node_name: &str,
        node: &NodeType,
        supply: &str,
        count: Value,
        text: &mut Text,
    ) {
        text.table(table, "");
        let listed = node
            .priced_on
            .filter(|_| node_name == node.name)
            .map(|date| format!("list price of {date}"))
            .unwrap_or_default();
        text.set("node", node_name, &listed);
        text.set("count", count, "");
        text.set("supply", supply, "");
        if let Some(sharing) = self.sharing(node.gpu.as_deref()) {
            text.set("sharing", sharing, "");
        }
    }

    /// `as_logged` keeps each pool's history. Without it, a pool has the nodes that it has now.
    fn write_existing(
        &self,
        design: &str,
        pools: &[ExistingPool],
        as_logged: bool,
        text: &mut Text,
    ) {
        for pool in pools {
            let now = pool
                .history
                .as_ref()
                .map_or(pool.count, |history| history.now);
            text.table(&format!("designs.{design}.pools.{}", pool.name), "");
            text.set("node", &*pool.node, "");
            match (as_logged, &pool.guess) {
                (true, Some(advice)) => text.guess("count", pool.count, advice),
                (true, None) => text.set("count", pool.count, ""),
                (false, _) => text.set("count", now, ""),
            }
            text.set("supply", "existing", "");
            if let Some(sharing) = self.sharing(pool.gpu.as_deref()) {
                text.set("sharing", sharing, "");
            }
            if !pool.partitions.is_empty() {
                text.set("partitions", pool.partitions.clone(), "");
            }
            if let Some(history) = pool
                .history
                .as_ref()
                .filter(|history| as_logged && !history.steps.is_empty())
            {
                text.set_list(
                    "capacity",
                    history.steps.clone(),
                    "the nodes that took jobs, as the exports have it",
                );
            }
        }
    }

    fn write_precisions(&self, design: &str, text: &mut Text) {
        for service in self.services {
            if let Some(precision) = service.precision {
                text.table(&format!("designs.{design}.deploy.{}", service.name), "");
                text.set("precision", precision.to_string(), "");
            }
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
            "Candidates. Give `init` each quote as --quote NODE=PRICE, or add a [nodes.NAME] table.",
        );
        if self
            .services
            .iter()
            .any(|service| service.has_tokens() && service.precision.is_none())
        {
            text.comment("Models are served at 16 bits. For FP8, give `init` --precision fp8.");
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
    site: &Site,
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
        may_fall_short: options.grant.is_some(),
    };
    let needs_gpus = !services.is_empty() || streams.iter().any(|stream| stream.has_gpus);
    let site = &history::without_faulty_days(site, streams, options, text);
    let rules = Rules::of(site, streams);
    rules.write_shared(text);
    let today = if !options.owned.is_empty() {
        today::stated(site, options)?
    } else if site.hosts.is_empty() && services.is_empty() {
        today::guess(site, streams, options, text)
    } else {
        today::listed(site, streams, needs_gpus, stated_gpu, options, text)
    };
    if !today.is_empty() {
        text.table("designs.today", "");
        text.set("baseline", true, "the others are compared with it");
        work.write_existing("today", &today, true, text);
        work.write_precisions("today", text);
    }
    rules.write_quotas(!today.is_empty(), text);
    work.introduce_candidates(text);

    let mut bought = Vec::new();
    for (name, node, price) in quoted(options)? {
        text.table(&format!("nodes.{name}"), "");
        text.set("like", &*node.name, "");
        text.set("price", price, "as quoted");
        let Some((from, to)) = work.counts(node) else {
            text.comment("Left out: the work cannot run on it.");
            continue;
        };
        work.write_pool(
            &format!("designs.{name}.pools.main"),
            &name,
            node,
            "buy",
            range(from, to),
            text,
        );
        work.write_precisions(&name, text);
        bought.push((name, node, to));
    }
    let mut has_candidate = !bought.is_empty();
    for candidate @ (name, node, supply) in work.candidates(needs_gpus)? {
        let node = catalog.node(node)?;
        // Quotes replace the usual purchases, and a grant pays no rent.
        let is_replaced = match supply {
            "buy" => !options.quotes.is_empty(),
            _ => options.grant.is_some(),
        };
        let Some((from, to)) = work.counts(node).filter(|_| !is_replaced) else {
            continue;
        };
        let count = if candidate == FOR_JOBS {
            to.into()
        } else {
            range(from, to)
        };
        work.write_pool(
            &format!("designs.{name}.pools.main"),
            &node.name,
            node,
            supply,
            count,
            text,
        );
        if candidate == FOR_JOBS {
            text.set("elastic", true, "paid for only while it has work");
        }
        work.write_precisions(name, text);
        has_candidate = true;
        // A grant is nearly always spent on adding to today's cluster, so every server is tried.
        if supply == "buy" && (bought.is_empty() || options.grant.is_some()) {
            bought.push((node.name.clone(), node, to));
        }
    }
    if !has_candidate {
        return Err(Error::new("a model does not fit on any of the servers")
            .help("try a lower --precision, such as fp8"));
    }
    let is_as_today = !rules.has_quotas() && !today.iter().any(ExistingPool::has_changed);
    for (name, node, most) in bought.iter().filter(|_| !today.is_empty()) {
        let design = if bought.len() > 1 {
            format!("extend-{name}")
        } else {
            "extend".to_owned()
        };
        text.table(&format!("designs.{design}"), "");
        if is_as_today {
            text.set("extends", "today", "today's cluster, and more");
        } else {
            text.comment("Today's nodes and more, without the quotas and outages of the past.");
            work.write_existing(&design, &today, false, text);
            work.write_precisions(&design, text);
        }
        work.write_pool(
            &format!("designs.{design}.pools.added"),
            name,
            node,
            "buy",
            range(1, *most),
            text,
        );
    }
    Ok(())
}

/// A name for each quote, the built-in server that it is for, and its price.
fn quoted<'a>(options: &Options<'a>) -> Result<Vec<(String, &'a Arc<NodeType>, f64)>> {
    let mut names = IndexSet::new();
    let named = |(node, price): &(String, f64)| {
        let name = unique(
            &format!("quote-{}", node.trim_start_matches("server-")),
            &mut names,
        );
        Ok((name, options.catalog.node(node)?, *price))
    };
    options.quotes.iter().map(named).collect()
}
