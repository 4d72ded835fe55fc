//! What the metrics of DCGM, nvidia-smi and CloudWatch measure, and in which unit.

use crate::diagnostic::WarningKind;
use crate::table::metrics::Series;
use crate::table::{Moment, Name};
use crate::trace::Tally;

/// Memory is in bytes, power in watts and network in bytes a second. The rest are shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Measure {
    /// Time in which any kernel ran.
    Util,
    /// The same from the profiling counters, which also work under MIG.
    Engine,
    Sm,
    Tensor,
    /// Time in which the GPU's memory was busy; not how full it is.
    Bandwidth,
    MemoryUsed,
    MemoryFree,
    MemoryReserved,
    MemoryTotal,
    Power,
    Cpu,
    Ram,
    IoWait,
    Swap,
    Network,
}

impl Measure {
    pub(super) fn is_of_host(self) -> bool {
        matches!(
            self,
            Self::Cpu | Self::Ram | Self::IoWait | Self::Swap | Self::Network
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Percent,
    Ratio,
    /// Percent, unless every possible value is at most 1 and some have decimals.
    Either,
    /// The unit in its name, or else MiB.
    Size,
    Plain,
}

const KNOWN: [(Measure, Scale, &str); 22] = [
    (
        Measure::Util,
        Scale::Percent,
        "dcgmfidevgpuutil gputl utilizationgpu nvidiasmiutilizationgpu sm",
    ),
    (
        Measure::Util,
        Scale::Either,
        "dcgmfidevgpuutilratio nvidiasmiutilizationgpuratio gpuutil gpuutilization gpuutilisation",
    ),
    (
        Measure::Engine,
        Scale::Ratio,
        "dcgmfiprofgrengineactive dcgmfiprofgrengineutilratio gract",
    ),
    (
        Measure::Sm,
        Scale::Ratio,
        "dcgmfiprofsmactive dcgmfiprofsmutilratio smact",
    ),
    (
        Measure::Tensor,
        Scale::Ratio,
        "dcgmfiprofpipetensoractive dcgmfiproftensorutilratio dcgmfiprofpipetensorutilratio tenso",
    ),
    (
        Measure::Bandwidth,
        Scale::Ratio,
        "dcgmfiprofdramactive dcgmfiprofdramutilratio drama nvidiasmiutilizationmemoryratio",
    ),
    (
        Measure::Bandwidth,
        Scale::Percent,
        "dcgmfidevmemcopyutil mcutl utilizationmemory nvidiasmiutilizationmemory",
    ),
    (
        Measure::MemoryUsed,
        Scale::Size,
        "dcgmfidevfbused fbusd fb memoryused nvidiasmimemoryused gpumemory gpumemoryused",
    ),
    (
        Measure::MemoryFree,
        Scale::Size,
        "dcgmfidevfbfree fbfre memoryfree nvidiasmimemoryfree",
    ),
    (
        Measure::MemoryReserved,
        Scale::Size,
        "dcgmfidevfbreserved memoryreserved",
    ),
    (
        Measure::MemoryTotal,
        Scale::Size,
        "dcgmfidevfbtotal fbttl memorytotal nvidiasmimemorytotal",
    ),
    (
        Measure::Power,
        Scale::Plain,
        "dcgmfidevpowerusage dcgmfidevboardpowerwatts power pwr powerdraw",
    ),
    (
        Measure::Power,
        Scale::Plain,
        "nvidiasmipowerdraw nvidiasmipowerdrawwatts",
    ),
    (
        Measure::Cpu,
        Scale::Percent,
        "cpuutilization cpuusageactive",
    ),
    (Measure::Cpu, Scale::Either, "cpuutil cpuusage"),
    (Measure::Ram, Scale::Percent, "memusedpercent"),
    (Measure::Ram, Scale::Either, "ramutil ramusage"),
    (Measure::IoWait, Scale::Percent, "cpuusageiowait"),
    (Measure::IoWait, Scale::Either, "iowait"),
    (Measure::Swap, Scale::Percent, "swapusedpercent"),
    (Measure::Swap, Scale::Either, "swaputil swapusage"),
    (Measure::Network, Scale::Plain, "networkin"),
];

/// DCGM writes numbers from these up in place of a value that it does not have.
const BLANK_32: std::ops::RangeInclusive<f64> = 2_147_483_632.0..=2_147_483_647.0;
const BLANK_WIDE: f64 = 140_737_488_355_328.0;

/// No GPU has more, so a reading above these is corrupt.
const MOST_GPU_BYTES: f64 = 2e12;
const MOST_GPU_WATTS: f64 = 1e4;
/// Counters that are read at slightly different times can pass 100% by this factor.
const ROUNDING: f64 = 1.05;

pub(super) fn named(name: &Name) -> Option<(Measure, Scale)> {
    KNOWN
        .iter()
        .find(|(.., keys)| keys.split(' ').any(|key| name.is(key)))
        .map(|(measure, scale, _)| (*measure, *scale))
}

pub(super) fn size_unit(name: &Name) -> f64 {
    name.size_unit().map_or(1 << 20, |unit| unit.0) as f64
}

/// What the series measures, and its points in that measure's unit.
pub(super) fn normalised(
    series: &Series,
    tally: &mut Tally,
) -> Option<(Measure, Vec<(Moment, f64)>)> {
    let name = Name::new(&series.name);
    let (measure, scale) = named(&name)?;
    let is_real = |point: &&(Moment, f64)| {
        (0.0..BLANK_WIDE).contains(&point.1) && !BLANK_32.contains(&point.1)
    };
    let mut points: Vec<_> = series.points.iter().filter(is_real).copied().collect();
    tally.skip_many("marked as blank", series.points.len() - points.len());
    let is_ratio = || {
        !name.is_percent()
            && points
                .iter()
                .all(|point| point.1 <= 1.0 || point.1 > 100.0 * ROUNDING)
            && (name.key().ends_with("ratio") || points.iter().any(|point| point.1.fract() > 0.0))
    };
    let (factor, most) = match scale {
        Scale::Ratio => (1.0, 1.0),
        Scale::Either if is_ratio() => (1.0, 1.0),
        Scale::Percent | Scale::Either => (0.01, 1.0),
        Scale::Size => (size_unit(&name), MOST_GPU_BYTES),
        Scale::Plain if measure == Measure::Power => (1.0, MOST_GPU_WATTS),
        Scale::Plain => (1.0, 1e18),
    };
    let read = points.len();
    points.retain(|(_, value)| *value * factor <= most * ROUNDING);
    tally.skip_many("impossible", read - points.len());
    if (read - points.len()) * 10 > read {
        tally.warn(
            WarningKind::AssumedUnit,
            format!(
                "many values of `{}` are impossible, and are left out",
                name.text()
            ),
            "check its unit, and that it is not a sum over several GPUs or CPUs",
        );
    }
    for (_, value) in &mut points {
        *value = (*value * factor).min(most);
    }
    Some((measure, points))
}
