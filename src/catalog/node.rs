//! A kind of server or cloud instance, with its prices.

use std::fmt;
use std::sync::Arc;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gpu::{Gpu, Interconnect};
use super::quote::Quote;
use crate::diagnostic::{Error, Result, optional, required, within};
use crate::units::{Bandwidth, Bytes, Cpus, Money, Watts};

/// How nodes reach each other. `Infiniband` stands for any RDMA fabric with a port for every GPU or two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Network {
    #[default]
    Infiniband,
    Ethernet,
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Infiniband {
            "infiniband"
        } else {
            "ethernet"
        })
    }
}

/// Who rents a node out. `size` compares buying with the cheapest offer of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Provider {
    /// A large cloud, or anyone else.
    General,
    /// A cloud that rents only GPUs, usually for less.
    GpuCloud,
}

impl Provider {
    /// Studies may rely on the name alone to say it.
    fn implied_by(node_name: &str) -> Self {
        if node_name.starts_with("gpu-cloud") {
            Self::GpuCloud
        } else {
            Self::General
        }
    }
}

/// Prices for one node-hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hourly {
    /// Without a commitment.
    #[serde(rename = "on-demand", default, deserialize_with = "Money::price")]
    pub on_demand: Option<Money>,
    /// Committed for a year.
    #[serde(rename = "reserved-1y", default, deserialize_with = "Money::price")]
    pub reserved_1y: Option<Money>,
    /// Committed for three years.
    #[serde(rename = "reserved-3y", default, deserialize_with = "Money::price")]
    pub reserved_3y: Option<Money>,
    /// On nodes that may be taken back.
    #[serde(default, deserialize_with = "Money::price")]
    pub spot: Option<Money>,
}

impl Hourly {
    pub fn times(self, factor: f64) -> Self {
        let scaled = |rate: Option<Money>| rate.map(|rate| rate * factor);
        Self {
            on_demand: scaled(self.on_demand),
            reserved_1y: scaled(self.reserved_1y),
            reserved_3y: scaled(self.reserved_3y),
            spot: scaled(self.spot),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NodeType {
    pub name: String,
    pub gpu: Option<Arc<Gpu>>,
    /// At most `MOST_GPUS`, and zero exactly when there is no `gpu`.
    pub gpus: u32,
    pub cpus: Option<Cpus>,
    pub memory: Option<Bytes>,
    pub price: Option<Money>,
    pub idle_power: Watts,
    pub peak_power: Watts,
    /// Either figure was derived from the parts, because the entry did not give it.
    pub power_is_assumed: bool,
    pub hourly: Hourly,
    pub provider: Provider,
    pub interconnect: Interconnect,
    pub network: Network,
    /// How fast it reads training data.
    pub storage: Option<Bandwidth>,
    pub rack_units: Option<u32>,
    pub source: Option<String>,
    pub priced_on: Option<Date>,
    /// The date on which its provider stopped offering it.
    pub withdrawn_on: Option<Date>,
    pub quote: Quote,
}

impl NodeType {
    /// A rack with one NVLink domain is described as one node.
    pub const MOST_GPUS: u32 = 72;

    pub fn gpu_name(&self) -> Option<&str> {
        self.gpu.as_ref().map(|gpu| gpu.name.as_str())
    }

    /// What its price is shared over: its GPUs or, if it has none, its CPUs.
    pub fn billing_units(&self) -> f64 {
        if self.gpus > 0 {
            self.gpus.into()
        } else {
            self.cpus.map_or(1.0, Cpus::count)
        }
    }

    /// A node with nothing known but its GPUs, for questions about speed alone.
    pub fn holding(gpu: &Arc<Gpu>, gpus: u32) -> Result<Self> {
        NodeEntry {
            gpus: Some(gpus),
            ..NodeEntry::default()
        }
        .build(&gpu.name, Some(gpu.clone()))
    }
}

/// A `[nodes.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Node")]
pub(crate) struct NodeEntry {
    /// Another node type, which gives the keys that are left out.
    pub(super) like: Option<String>,
    /// The type of its GPUs. Without it, a CPU node.
    pub(super) gpu: Option<String>,
    /// How many, up to the 72 of an NVL72 rack.
    gpus: Option<u32>,
    /// Without it, there is no limit.
    cpus: Option<Cpus>,
    /// The host's. Without it, there is no limit.
    memory: Option<Bytes>,
    /// To buy one.
    #[serde(default, deserialize_with = "Money::price")]
    price: Option<Money>,
    /// By default the GPUs', and a guess for the host.
    idle_power: Option<Watts>,
    /// By default the GPUs', and a guess for the host.
    peak_power: Option<Watts>,
    /// To rent one for an hour.
    #[serde(default)]
    hourly: Hourly,
    /// Who rents it out. By default `general`, or `gpu-cloud` if its name starts with that.
    provider: Option<Provider>,
    /// Inside the node. By default the GPU's usual one.
    interconnect: Option<Interconnect>,
    /// Between nodes. By default `infiniband`.
    network: Option<Network>,
    /// How fast it reads training data.
    storage: Option<Bandwidth>,
    /// Its height.
    rack_units: Option<u32>,
    /// Where the prices come from.
    source: Option<String>,
    /// The date on which its provider stopped offering it. No rental is then compared on it.
    #[serde(default, deserialize_with = "super::date")]
    #[schemars(with = "Option<String>")]
    withdrawn_on: Option<Date>,
    /// The date of the prices.
    #[serde(default, deserialize_with = "super::date")]
    #[schemars(with = "Option<String>")]
    priced_on: Option<Date>,
    /// Further terms of a vendor's quote.
    #[serde(default)]
    quote: Quote,
}

// The host's power is a guess that puts an 8 x H100 server at 7.2 kW, in the middle of the 6 to 8
// kW quoted for it.
const HOST_BASE: Watts = Watts(200.0);
const HOST_SHARE_OF_GPU_POWER: f64 = 0.25;
const WATTS_PER_CPU_WITHOUT_GPUS: f64 = 4.0;
const HOST_IDLE_SHARE: f64 = 0.5;

impl NodeEntry {
    pub(super) fn inherit(&mut self, base: &Self) {
        // The other's source and date would vouch for prices that it never gave.
        if self.price.is_none() && self.hourly == Hourly::default() {
            inherit!(self from base: source, priced_on);
        }
        inherit!(self from base: gpu, gpus, cpus, memory, price, idle_power, peak_power);
        inherit!(self from base: interconnect, network, storage, rack_units);
        let (hourly, base_hourly) = (&mut self.hourly, base.hourly);
        inherit!(hourly from base_hourly: on_demand, reserved_1y, reserved_3y, spot);
    }

    pub(super) fn build(&self, name: &str, gpu: Option<Arc<Gpu>>) -> Result<NodeType> {
        let gpus = match (&gpu, self.gpus) {
            (Some(_), gpus) => within(
                "gpus",
                required("gpus", gpus, "8")?,
                1..=NodeType::MOST_GPUS,
            )?,
            (None, None | Some(0)) => 0,
            (None, Some(_)) => {
                return Err(Error::new("the node has `gpus` but does not say which")
                    .help("add the type, as in `gpu = \"h100-sxm\"`")
                    .under("gpus"));
            }
        };
        if self.interconnect == Some(Interconnect::Nvlink)
            && gpu.as_ref().is_none_or(|gpu| gpu.nvlink.is_none())
        {
            return Err(Error::new(format!(
                "{} has no NVLink",
                gpu.as_ref().map_or(name, |gpu| &gpu.name)
            ))
            .help("use `interconnect = \"pcie\"`, or a GPU that has it")
            .under("interconnect"));
        }
        let (idle_power, peak_power) = self.power(gpu.as_deref(), gpus)?;
        Ok(NodeType {
            name: name.to_owned(),
            gpus,
            cpus: optional("cpus", self.cpus, Cpus(1)..=Cpus(1_000_000_000))?,
            memory: optional("memory", self.memory, Bytes(1)..=Bytes(1 << 50))?,
            price: self.price,
            idle_power,
            peak_power,
            power_is_assumed: self.idle_power.is_none() || self.peak_power.is_none(),
            hourly: self.hourly,
            provider: self.provider.unwrap_or_else(|| Provider::implied_by(name)),
            interconnect: self
                .interconnect
                .or(gpu.as_ref().map(|gpu| gpu.interconnect))
                .unwrap_or(Interconnect::Pcie),
            network: self.network.unwrap_or_default(),
            storage: self.storage,
            rack_units: optional("rack_units", self.rack_units, 1..=100)?,
            source: self.source.clone(),
            priced_on: self.priced_on,
            withdrawn_on: self.withdrawn_on,
            quote: self
                .quote
                .clone()
                .checked()
                .map_err(|error| error.under("quote"))?,
            gpu,
        })
    }

    fn power(&self, gpu: Option<&Gpu>, gpus: u32) -> Result<(Watts, Watts)> {
        let (gpus_idle, gpus_peak) = gpu.map_or((0.0, 0.0), |gpu| {
            (
                gpu.idle_power.0 * f64::from(gpus),
                gpu.power.0 * f64::from(gpus),
            )
        });
        let host = HOST_BASE.0
            + match gpu {
                Some(_) => gpus_peak * HOST_SHARE_OF_GPU_POWER,
                None => self.cpus.map_or(0.0, Cpus::count) * WATTS_PER_CPU_WITHOUT_GPUS,
            };
        let given_idle = self.idle_power.map_or(0.0, |idle| idle.0);
        let peak = self
            .peak_power
            .unwrap_or(Watts((gpus_peak + host).max(given_idle)));
        let idle = self
            .idle_power
            .unwrap_or(Watts((gpus_idle + host * HOST_IDLE_SHARE).min(peak.0)));
        if idle > peak {
            return Err(
                Error::new(format!("idle power of {idle} is above the peak of {peak}"))
                    .help("swap or correct `idle_power` and `peak_power`")
                    .under("idle_power"),
            );
        }
        Ok((idle, peak))
    }
}
