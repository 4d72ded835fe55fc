//! A GPU's datasheet.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mig::{Mig, ProfileEntry, ProfileId};
use crate::diagnostic::{Error, Result, optional, required, within};
use crate::units::{Bandwidth, Bytes, Watts};

/// How the GPUs of one node reach each other. `Nvlink` stands for any vendor's direct links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interconnect {
    Nvlink,
    Pcie,
}

impl fmt::Display for Interconnect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Nvlink {
            "nvlink"
        } else {
            "pcie"
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Gpu {
    pub name: String,
    /// What programs can use.
    pub memory: Bytes,
    pub bandwidth: Bandwidth,
    /// Dense, at 16 bits.
    pub tflops: f64,
    pub fp8_tflops: Option<f64>,
    pub fp4_tflops: Option<f64>,
    pub int8_tops: Option<f64>,
    /// Whether double precision runs at full rate.
    pub fp64: bool,
    /// It works so unlike a GPU that its datasheet says nothing of serving speed.
    pub needs_timing: bool,
    /// Known wherever there is MIG.
    pub sms: Option<u32>,
    pub power: Watts,
    pub idle_power: Watts,
    /// Its usual one.
    pub interconnect: Interconnect,
    /// Link rates are both directions summed, as datasheets give them.
    pub pcie: Bandwidth,
    pub nvlink: Option<Bandwidth>,
    /// The most GPUs that NVLink joins, where it is only a bridge.
    pub nvlink_gpus: Option<u32>,
    /// The rate to each other GPU, where there is no switch.
    pub nvlink_per_peer: Option<Bandwidth>,
    /// The GPUs that NVLink joins, where it reaches beyond a node.
    pub nvlink_domain: Option<u32>,
    /// Its port to other nodes, in a server that has one for each GPU.
    pub network: Bandwidth,
    /// GPUs of one generation share their kernels, and so the speed model's constants.
    pub generation: Option<String>,
    pub mig: Option<Mig>,
    pub aliases: Vec<String>,
    pub source: Option<String>,
}

impl Gpu {
    /// What `gpus` of these really talk over in a node that has `interconnect`, and each one's rate
    /// in one direction.
    pub fn link(&self, interconnect: Interconnect, gpus: u32) -> (Interconnect, Bandwidth) {
        let joined = interconnect == Interconnect::Nvlink
            && self.nvlink_gpus.is_none_or(|most| gpus <= most);
        match self.nvlink.filter(|_| joined) {
            Some(total) => {
                let peers = f64::from(gpus.max(2) - 1);
                let rate = self
                    .nvlink_per_peer
                    .map_or(total.0, |each| total.0.min(each.0 * peers));
                (Interconnect::Nvlink, Bandwidth(rate / 2.0))
            }
            None => (Interconnect::Pcie, Bandwidth(self.pcie.0 / 2.0)),
        }
    }

    pub fn require_mig(&self) -> Result<&Mig> {
        self.mig.as_ref().ok_or_else(|| {
            Error::new(format!("{} has no MIG profiles", self.name)).help(
                "share it by fraction, time-slice or mps; `gpuplan catalog gpus` shows which \
                     GPUs have MIG",
            )
        })
    }

    /// Where each named slice starts, in the order given.
    pub fn layout(&self, names: &[String]) -> Result<Vec<(ProfileId, u8)>> {
        let mig = self.require_mig()?;
        let help = || {
            format!(
                "`gpuplan catalog mig {}` lists the legal layouts",
                self.name
            )
        };
        if names.is_empty() {
            return Err(Error::new("a layout needs at least one slice").help(help()));
        }
        let profiles: Vec<ProfileId> = names
            .iter()
            .map(|name| mig.profile(name))
            .collect::<Result<_>>()?;
        let starts = mig.place(&profiles).ok_or_else(|| {
            let article = if self.name.starts_with(['a', 'h', 'i', 'l', 'm', 'r']) {
                "an"
            } else {
                "a"
            };
            Error::new(format!(
                "{} does not fit on {article} {}",
                names.join(" + "),
                self.name
            ))
            .label(mig.why_not(&profiles))
            .help(help())
        })?;
        Ok(profiles.into_iter().zip(starts).collect())
    }
}

/// A `[gpus.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Gpu")]
pub(crate) struct GpuEntry {
    /// Another GPU, which gives the keys that are left out.
    pub(super) like: Option<String>,
    /// What programs can use, which is less than the name says.
    memory: Option<Bytes>,
    /// Of its memory.
    bandwidth: Option<Bandwidth>,
    /// Dense, at 16 bits.
    tflops: Option<f64>,
    /// Dense, at FP8.
    fp8_tflops: Option<f64>,
    /// Dense, at FP4.
    fp4_tflops: Option<f64>,
    /// Dense, at INT8.
    int8_tops: Option<f64>,
    /// Whether double precision runs at full rate.
    fp64: Option<bool>,
    /// Serve on it only with a `[[timing]]`, never on an estimate.
    needs_timing: Option<bool>,
    /// Its streaming multiprocessors, which `mig` needs.
    sms: Option<u32>,
    /// Rated.
    power: Option<Watts>,
    /// By default 15% of `power`.
    idle_power: Option<Watts>,
    /// Its usual one.
    interconnect: Option<Interconnect>,
    /// The link rate, both directions summed. By default "64GB/s".
    pcie: Option<Bandwidth>,
    /// The rate of any vendor's direct links, both directions summed.
    nvlink: Option<Bandwidth>,
    /// The most GPUs that a bridge joins.
    nvlink_gpus: Option<u32>,
    /// The rate to each other GPU, where there is no switch.
    nvlink_per_peer: Option<Bandwidth>,
    /// The GPUs that NVLink joins, where it reaches across the nodes of a rack.
    nvlink_domain: Option<u32>,
    /// Its port on an InfiniBand node, both directions summed. By default "50GB/s".
    network: Option<Bandwidth>,
    /// Its architecture, such as "hopper", which chooses the speed model's constants.
    generation: Option<String>,
    /// Its MIG profiles.
    mig: Option<Vec<ProfileEntry>>,
    /// Its names in schedulers' logs.
    #[serde(default)]
    pub(super) aliases: Vec<String>,
    /// Where the figures come from.
    source: Option<String>,
}

/// Idle readings of A100, H100, H200, B200 and L40S lie between 10% and 20% of their rated power.
const IDLE_SHARE: f64 = 0.15;
const PCIE_4: Bandwidth = Bandwidth(64e9);
/// 200 Gb/s each way.
const USUAL_PORT: Bandwidth = Bandwidth(50e9);

impl GpuEntry {
    pub(super) fn inherit(&mut self, base: &Self) {
        inherit!(self from base: memory, bandwidth, tflops, fp8_tflops, int8_tops, fp64, sms, power, idle_power);
        inherit!(self from base: interconnect, pcie, nvlink, nvlink_gpus, nvlink_per_peer, mig, needs_timing);
        inherit!(self from base: fp4_tflops, nvlink_domain, network, generation);
    }

    pub(super) fn build(&self, name: &str) -> Result<Gpu> {
        let rates = || Bandwidth(1e8)..=Bandwidth(1e16);
        let tflops = || 0.01..=1e7;
        let memory = required("memory", self.memory, "\"80GiB\"")?;
        let memory = within("memory", memory, Bytes(1 << 20)..=Bytes(1 << 50))?;
        let power = within(
            "power",
            required("power", self.power, "\"700W\"")?,
            Watts(1.0)..=Watts(1e6),
        )?;
        let sms = optional("sms", self.sms, 1..=100_000)?;
        Ok(Gpu {
            name: name.to_owned(),
            memory,
            bandwidth: within(
                "bandwidth",
                required("bandwidth", self.bandwidth, "\"3350GB/s\"")?,
                rates(),
            )?,
            tflops: within("tflops", required("tflops", self.tflops, "989")?, tflops())?,
            fp8_tflops: optional("fp8_tflops", self.fp8_tflops, tflops())?,
            fp4_tflops: optional("fp4_tflops", self.fp4_tflops, tflops())?,
            int8_tops: optional("int8_tops", self.int8_tops, tflops())?,
            fp64: self.fp64.unwrap_or(false),
            needs_timing: self.needs_timing.unwrap_or(false),
            sms,
            power,
            idle_power: optional("idle_power", self.idle_power, Watts(0.0)..=power)?
                .unwrap_or(Watts(power.0 * IDLE_SHARE)),
            interconnect: self.usual_interconnect()?,
            pcie: optional("pcie", self.pcie, rates())?.unwrap_or(PCIE_4),
            nvlink: optional("nvlink", self.nvlink, rates())?,
            nvlink_gpus: optional("nvlink_gpus", self.nvlink_gpus, 2..=1024)?,
            nvlink_per_peer: optional("nvlink_per_peer", self.nvlink_per_peer, rates())?,
            nvlink_domain: optional("nvlink_domain", self.nvlink_domain, 2..=1024)?,
            network: optional("network", self.network, rates())?.unwrap_or(USUAL_PORT),
            generation: self.generation.clone(),
            mig: match self.mig.as_deref() {
                None | Some([]) => None,
                Some(profiles) => Some(
                    Mig::new(profiles, required("sms", sms, "132")?)
                        .map_err(|error| error.under("mig"))?,
                ),
            },
            aliases: self.aliases.clone(),
            source: self.source.clone(),
        })
    }

    fn usual_interconnect(&self) -> Result<Interconnect> {
        let needs_nvlink = [
            (
                "interconnect",
                self.interconnect == Some(Interconnect::Nvlink),
            ),
            ("nvlink_gpus", self.nvlink_gpus.is_some()),
            ("nvlink_per_peer", self.nvlink_per_peer.is_some()),
            ("nvlink_domain", self.nvlink_domain.is_some()),
        ];
        if let Some((key, _)) = needs_nvlink
            .iter()
            .find(|(_, needs)| *needs && self.nvlink.is_none())
        {
            return Err(Error::new(format!("`{key}` needs the GPU's NVLink rate"))
                .help("add it, as in `nvlink = \"900GB/s\"`")
                .under(key));
        }
        let is_built_in = self.nvlink.is_some() && self.nvlink_gpus.is_none();
        Ok(self.interconnect.unwrap_or(if is_built_in {
            Interconnect::Nvlink
        } else {
            Interconnect::Pcie
        }))
    }
}
