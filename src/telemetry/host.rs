//! A host's use, worked out from the counters and totals of Prometheus's node exporter.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::labels::host_name;
use super::measure::Measure;
use super::readings::Reading;
use crate::table::Moment;
use crate::table::metrics::Series;

type Sums = BTreeMap<Moment, f64>;

pub(super) fn derived(all: &[Series]) -> IndexMap<String, Vec<Reading>> {
    let mut by_host: IndexMap<String, Vec<&Series>> = IndexMap::new();
    for series in all.iter().filter(|series| series.name.starts_with("node_")) {
        by_host.entry(host_name(series)).or_default().push(series);
    }
    let hosts = by_host
        .into_iter()
        .map(|(host, series)| (host, readings(&series)));
    hosts.filter(|(_, readings)| !readings.is_empty()).collect()
}

fn readings(all: &[&Series]) -> Vec<Reading> {
    let rates = |name: &str, keep: &dyn Fn(&Series) -> bool| {
        let mut sums = Sums::new();
        for series in all
            .iter()
            .filter(|series| series.name == name && series.is_timed && keep(series))
        {
            for (at, length, increase) in series.increases() {
                *sums.entry(at).or_default() += increase / length.secs();
            }
        }
        sums
    };
    let level = |name: &str| -> Sums {
        all.iter()
            .filter(|series| series.name == name)
            .flat_map(|series| series.points.iter().copied())
            .collect()
    };
    let shares = |parts: Sums, wholes: &Sums, is_rest: bool| {
        let share = |(at, part): (Moment, f64)| {
            let share = (part / wholes.get(&at).filter(|whole| **whole > 0.0)?).clamp(0.0, 1.0);
            Some((at, if is_rest { 1.0 - share } else { share })).filter(|_| share.is_finite())
        };
        parts.into_iter().filter_map(share).collect::<Vec<_>>()
    };
    let cpu = |modes: &[&str]| {
        rates("node_cpu_seconds_total", &|series| {
            modes.contains(&series.label(&["mode"]).unwrap_or(""))
        })
    };
    // With only some modes exported, their sum would not be the whole.
    let is_whole = !cpu(&["user"]).is_empty();
    let cores = rates("node_cpu_seconds_total", &|_| is_whole);
    let received = rates("node_network_receive_bytes_total", &|series| {
        series.label(&["device"]) != Some("lo")
    });
    let found = [
        (Measure::Cpu, shares(cpu(&["idle", "iowait"]), &cores, true)),
        (Measure::IoWait, shares(cpu(&["iowait"]), &cores, false)),
        (
            Measure::Ram,
            shares(
                level("node_memory_MemAvailable_bytes"),
                &level("node_memory_MemTotal_bytes"),
                true,
            ),
        ),
        (
            Measure::Swap,
            shares(
                level("node_memory_SwapFree_bytes"),
                &level("node_memory_SwapTotal_bytes"),
                true,
            ),
        ),
        (
            Measure::Network,
            received
                .into_iter()
                .filter(|point| point.1 < 1e18)
                .collect(),
        ),
    ];
    let is_timed = all.iter().all(|series| series.is_timed);
    let reading = |(measure, points)| Reading {
        measure,
        job: None,
        workload: None,
        points,
        is_timed,
    };
    found
        .into_iter()
        .filter(|(_, points)| !points.is_empty())
        .map(reading)
        .collect()
}
