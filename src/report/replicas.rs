//! How the replicas of each language model fared: their caches, their shares of the load, and what
//! was too long for them.

use super::grid::Grid;
use super::listing::percent;
use super::words::whole_percent;
use crate::results::{DesignResult, LoadSpread, ServiceResult};
use crate::units::grouped;

pub(super) const TITLE: &str = "Caches and replicas";

/// None where no service has a KV cache.
pub(super) fn grid(design: &DesignResult) -> Option<Grid> {
    let row = |(name, service): (&String, &ServiceResult)| {
        let cache = service.cache?;
        Some(vec![
            name.clone(),
            whole_percent(cache.hit_rate),
            whole_percent(cache.mean_fill),
            whole_percent(cache.peak_fill),
            grouped(service.evictions as f64),
            service.load_spread.map(spread).unwrap_or_default(),
        ])
    };
    let rows: Vec<_> = design.services.iter().filter_map(row).collect();
    let headings = [
        "Service",
        ">Hit rate",
        ">Mean KV fill",
        ">Peak",
        ">Evictions",
        "Requests to a replica",
    ];
    (!rows.is_empty()).then(|| Grid::new(&headings, rows))
}

fn spread(LoadSpread { least, most }: LoadSpread) -> String {
    format!("{least:.2} to {most:.2} times the mean")
}

/// An SLA may allow for them, so a design can pass and still refuse the longest requests.
pub(super) fn rejections(design: &DesignResult) -> Vec<String> {
    let sentence = |(name, service): (&String, &ServiceResult)| {
        let rejected = service.total(|traffic| traffic.too_large);
        let all = service.total(|traffic| traffic.requests);
        (rejected > 0).then(|| {
            format!(
                "It rejects {} of the {} requests of `{name}` ({}%), as too long for a replica's context or KV cache.",
                grouped(rejected as f64),
                grouped(all as f64),
                percent(rejected as f64 / all as f64)
            )
        })
    };
    design.services.iter().filter_map(sentence).collect()
}
