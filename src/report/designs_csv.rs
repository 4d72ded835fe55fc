//! `designs.csv`: a row for each design.

use indexmap::{IndexMap, IndexSet};

use super::{listing, words};
use crate::results::{DesignResult, Results, Times, Verdict};
use crate::units::rounded;

pub(super) enum Cell {
    Text(String),
    Number(f64),
    Empty,
}

impl From<Option<f64>> for Cell {
    fn from(number: Option<f64>) -> Self {
        number.map_or(Self::Empty, Self::Number)
    }
}

/// Headings, and a row for each design.
pub(super) type Grid = (Vec<String>, Vec<Vec<Cell>>);

pub(super) fn grid(results: &Results) -> Grid {
    let rows: Vec<_> = results
        .designs
        .iter()
        .map(|design| row(results, design))
        .collect();
    let mut headings: IndexSet<String> = rows
        .iter()
        .flat_map(|row| row.keys())
        .collect::<IndexSet<_>>()
        .into_iter()
        .cloned()
        .collect();
    // Designs of different families have different parameters, which belong side by side.
    headings.sort_by_cached_key(|heading| {
        ["pools.", "deploy.", "scheduler"]
            .iter()
            .any(|start| heading.starts_with(start))
    });
    let rows = rows.into_iter().map(|mut row| {
        headings
            .iter()
            .map(|heading| row.swap_remove(heading).unwrap_or(Cell::Empty))
            .collect()
    });
    let rows = rows.collect();
    (headings.into_iter().collect(), rows)
}

pub(super) fn render((headings, rows): &Grid) -> String {
    let text = |cell: &Cell| match cell {
        Cell::Text(text) => text.clone(),
        Cell::Number(number) => rounded(*number, 6),
        Cell::Empty => String::new(),
    };
    listing::csv(
        [headings.clone()]
            .into_iter()
            .chain(rows.iter().map(|row| row.iter().map(text).collect())),
    )
}

fn row(results: &Results, design: &DesignResult) -> IndexMap<String, Cell> {
    let text = |text: &dyn ToString| Cell::Text(text.to_string());
    let number = Cell::Number;
    let simulated = |value: f64| Cell::from(design.obstacle.is_none().then_some(value));
    let money = |amount: crate::units::Money| simulated(amount.rounded_to_cents().amount());
    let fixed = [
        ("name", text(&design.name)),
        ("family", text(&design.family)),
        ("gpus", number(design.gpus as f64)),
        ("meets_sla", text(&design.meets_sla)),
        (
            "recommended",
            text(&(results.recommended.as_ref() == Some(&design.name))),
        ),
        ("sla_margin", design.margin().into()),
        (
            "why_not",
            words::why_not(design).map_or(Cell::Empty, Cell::Text),
        ),
        ("allocated", simulated(design.utilization.allocated)),
        ("busy", simulated(design.utilization.busy)),
        (
            "peak_allocated",
            simulated(design.utilization.peak_allocated),
        ),
        ("upfront", money(design.cost.upfront)),
        ("per_year", money(design.cost.per_year)),
        ("total", money(design.cost.total)),
        (
            "energy_kwh_per_year",
            simulated(design.cost.energy_kwh_per_year.round()),
        ),
        ("power_kw", number(design.cost.power_kw)),
    ];
    let mut row: IndexMap<String, Cell> = fixed
        .into_iter()
        .map(|(heading, cell)| (heading.to_owned(), cell))
        .collect();
    let mut add =
        |name: &str, counts: [(&str, u64); 2], measures: &[(&str, Times)], sla: &[Verdict]| {
            row.extend(
                counts.map(|(what, count)| (format!("{name}.{what}"), number(count as f64))),
            );
            for (measure, times) in measures {
                let statistics = [("mean", times.mean), ("p95", times.p95), ("p99", times.p99)];
                row.extend(statistics.map(|(statistic, value)| {
                    (format!("{name}.{measure}.{statistic}"), value.into())
                }));
            }
            row.extend(sla.iter().enumerate().map(|(index, verdict)| {
                (
                    format!("{name}.sla.{index}.attained"),
                    number(verdict.attained),
                )
            }));
        };
    for (name, service) in &design.services {
        let measures = [
            ("ttft_ms", service.ttft_ms),
            ("tpot_ms", service.tpot_ms),
            ("latency_ms", service.latency_ms),
        ];
        add(
            &format!("services.{name}"),
            [
                ("requests", service.requests),
                ("completed", service.completed),
            ],
            &measures,
            &service.sla,
        );
    }
    for (name, jobs) in &design.jobs {
        let measures = [("wait_s", jobs.wait_s), ("completion_s", jobs.completion_s)];
        add(
            &format!("jobs.{name}"),
            [("jobs", jobs.jobs), ("completed", jobs.completed)],
            &measures,
            &jobs.sla,
        );
    }
    let parameter = |value: &serde_json::Value| {
        value.as_f64().map_or_else(
            || {
                value
                    .as_str()
                    .map_or_else(|| text(value), |words| text(&words))
            },
            number,
        )
    };
    row.extend(
        design
            .parameters
            .iter()
            .map(|(key, value)| (key.clone(), parameter(value))),
    );
    row
}
