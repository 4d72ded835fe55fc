//! What measured use suggests: the likely bottleneck, the cost of idling, and cheaper hardware that
//! would do.

use std::sync::Arc;

use super::{Bottleneck, Fit, Level, Options, Spread, Thresholds, Usage};
use crate::catalog::{Catalog, Gpu};
use crate::units::{Bytes, Money};

const HOURS_A_MONTH: f64 = 730.0;
// Rules of thumb, not measurements.
const MAY_BE_STARVED_BELOW: f64 = 0.7;
const BUSY_CPU: f64 = 0.8;
const BUSY_IO_WAIT: f64 = 0.1;
const FULL: f64 = 0.9;
const BUSY_BANDWIDTH: f64 = 0.6;

/// A GPU or a slice of one.
pub(super) struct Hardware {
    pub gpu: Arc<Gpu>,
    pub memory: Bytes,
    slice: Option<String>,
    tflops: f64,
    bandwidth: f64,
    /// Of the GPU's price: one of as many such slices as it can hold.
    share: f64,
}

impl Hardware {
    pub fn new(gpu: &Arc<Gpu>, slice: Option<&str>) -> Option<Self> {
        let whole = Self {
            gpu: gpu.clone(),
            memory: gpu.memory,
            slice: None,
            tflops: gpu.tflops,
            bandwidth: gpu.bandwidth.0,
            share: 1.0,
        };
        let Some(name) = slice else {
            return Some(whole);
        };
        let mig = gpu.mig.as_ref()?;
        let id = mig.profile(name).ok()?;
        Some(Self {
            memory: mig.get(id).memory,
            slice: Some(name.to_owned()),
            tflops: whole.tflops * mig.sm_share(id),
            bandwidth: whole.bandwidth * mig.bandwidth_share(id),
            share: f64::from(mig.most(id)).recip(),
            ..whole
        })
    }

    fn list_price(&self, catalog: &Catalog) -> Option<f64> {
        let nodes = catalog.nodes_on_offer().filter(|node| {
            node.gpu
                .as_ref()
                .is_some_and(|gpu| gpu.name == self.gpu.name)
        });
        let prices =
            nodes.filter_map(|node| Some(node.hourly.on_demand?.amount() / f64::from(node.gpus)));
        prices.reduce(f64::min).map(|price| price * self.share)
    }

    /// Software moves freely only among one vendor's GPUs, and the catalog's others are each alone
    /// of their make.
    fn is_nvidia(&self) -> bool {
        !["mi300", "inferentia"]
            .iter()
            .any(|family| self.gpu.name.starts_with(family))
    }
}

pub(super) fn judge(usage: &mut Usage, thresholds: &Thresholds) {
    let Some(compute) = usage.compute else { return };
    let level = if compute.p95 < thresholds.low_below {
        Level::Low
    } else if compute.p50 > thresholds.high_above {
        Level::High
    } else {
        Level::Normal
    };
    let is_sustained = usage.idle.is_some();
    usage.level = is_sustained.then_some(level);
    usage.bottleneck = Some(bottleneck(usage, compute, level, thresholds));
}

fn bottleneck(usage: &Usage, compute: Spread, level: Level, thresholds: &Thresholds) -> Bottleneck {
    let mean = |spread: Option<Spread>| spread.map_or(0.0, |spread| spread.mean);
    let host = &usage.host;
    let is_full = usage
        .memory_gib
        .zip(usage.memory_total_gib)
        .is_some_and(|(used, total)| used.p95 > FULL * total);
    let waits = compute.mean < MAY_BE_STARVED_BELOW;
    if compute.max < thresholds.idle_below {
        Bottleneck::NoWork
    } else if waits && mean(host.ram) > FULL && host.swap.is_none_or(|swap| swap.mean > 0.0) {
        Bottleneck::StarvedByRam
    } else if waits && mean(host.io_wait) > BUSY_IO_WAIT {
        Bottleneck::StarvedByIo
    } else if waits && mean(host.cpu) > BUSY_CPU {
        Bottleneck::StarvedByCpu
    } else if mean(usage.bandwidth) > BUSY_BANDWIDTH.max(mean(usage.tensor)) {
        Bottleneck::Bandwidth
    } else if level == Level::High {
        Bottleneck::Compute
    } else if is_full {
        Bottleneck::Memory
    } else if level == Level::Low && host.cpu.is_some() {
        Bottleneck::Oversized
    } else if level == Level::Low {
        Bottleneck::OversizedOrStarved
    } else {
        Bottleneck::None
    }
}

/// `held` is the number of such GPUs. Nothing is advised from less time than makes an idle spell.
pub(super) fn price(usage: &mut Usage, hardware: Option<&Hardware>, held: f64, options: &Options) {
    let list = hardware.and_then(|hardware| hardware.list_price(options.catalog));
    let own = options
        .gpu_hour
        .map(|price| price.amount() * hardware.map_or(1.0, |hardware| hardware.share));
    let Some(monthly) = own
        .or(list)
        .map(|price| Money::new(price * HOURS_A_MONTH * held))
    else {
        return;
    };
    usage.cost_per_month = Some(monthly);
    usage.idle_cost_per_month = usage.idle.map(|idle| monthly * idle);
    // A starved GPU needs its data faster, and an unused one needs giving up.
    let may_shrink = matches!(
        usage.bottleneck,
        Some(Bottleneck::Oversized | Bottleneck::OversizedOrStarved | Bottleneck::None)
    );
    if may_shrink
        && usage.idle.is_some()
        && let Some((hardware, list)) = hardware.zip(list)
    {
        usage.fits = cheapest(usage, hardware, options)
            .filter(|(price, _)| *price < list)
            .map(|(price, other)| Fit {
                gpu: other.gpu.name.clone(),
                slice: other.slice,
                saving_per_month: monthly * (1.0 - price / list),
            });
    }
}

fn cheapest(usage: &Usage, current: &Hardware, options: &Options) -> Option<(f64, Hardware)> {
    let margin = 1.0 + options.thresholds.buffer;
    let compute = usage.sm.or(usage.compute)?.max;
    // Without a measure of bandwidth, it may have been the limit whenever the GPU was busy.
    let bandwidth = usage.bandwidth.map_or(compute, |bandwidth| bandwidth.max);
    let memory = usage.memory_gib?.max;
    let holds = |other: &Hardware| {
        other.memory.gib() >= memory * margin
            && other.tflops >= current.tflops * compute * margin
            && other.bandwidth >= current.bandwidth * bandwidth * margin
            && other.is_nvidia()
            && current.is_nvidia()
    };
    let offers = options.catalog.gpus().flat_map(|gpu| {
        let slices = gpu
            .mig
            .iter()
            .flat_map(|mig| &mig.profiles)
            .map(|profile| Some(profile.name.as_str()));
        [None]
            .into_iter()
            .chain(slices)
            .filter_map(move |slice| Hardware::new(gpu, slice))
    });
    let priced = offers
        .filter(holds)
        .filter_map(|other| Some((other.list_price(options.catalog)?, other)));
    priced.min_by(|a, b| a.0.total_cmp(&b.0))
}
