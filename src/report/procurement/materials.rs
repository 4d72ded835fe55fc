//! The bill of materials, and what runs where.

use crate::report::chart::{Bar, Chart, PALE, SKY, Span, bars};
use crate::report::document::{Block, Chapter, headed};
use crate::report::grid::Grid;
use crate::report::listing::or_dash;
use crate::report::words::{self, count};
use crate::results::{DesignResult, PoolResult, Results, Slice};
use crate::study::SharingKind;
use crate::units::{Money, grouped, rounded};

pub(super) fn title(results: &Results) -> &'static str {
    if results.recommended.is_some() {
        "Bill of materials"
    } else {
        "Bill of materials of the nearest design"
    }
}

pub(super) fn chapter(results: &Results, design: &DesignResult) -> Chapter {
    let deployments = design.deployments().map(|deployment| {
        let copies = match deployment.has_scaled() {
            true => format!(
                "{:.1} on average, {} at most",
                deployment.mean_replicas, deployment.peak_replicas
            ),
            false => grouped(deployment.replicas.into()),
        };
        vec![
            deployment.name.clone(),
            deployment.model.clone(),
            deployment.pool.clone(),
            deployment.hardware(),
            copies,
        ]
    });
    let services = Block::table(
        &["Service", "Model", "Pool", "Each copy runs on", "Copies"],
        deployments,
    );
    let on_demand = design.pools.iter().filter(|pool| {
        pool.count > 0 && pool.sharing == SharingKind::Mig && pool.layouts.is_empty()
    });
    let on_demand = on_demand.map(|pool| {
        Block::Text(format!(
            "In `{}`, slices are cut as work asks for them, so it has no fixed layout.",
            pool.name
        ))
    });
    let sliced = [Block::charts(design.pools.iter().filter_map(layouts))]
        .into_iter()
        .chain(on_demand);
    let shared = results
        .featured
        .iter()
        .flat_map(|featured| &featured.shared_gpus);
    let shared = shared.map(|gpus| {
        vec![
            gpus.pool.clone(),
            grouped(gpus.gpus.into()),
            words::tenants(&gpus.replicas),
        ]
    });
    let shared = Block::table(&["Pool", ">Shared GPUs", "Each holds"], shared);
    let blocks = [
        bill(design),
        headed("What runs where", [services, shared]),
        headed("How GPUs are divided (MIG)", sliced),
    ];
    Chapter::new(title(results), blocks.into_iter().flatten())
}

pub(super) fn bill(design: &DesignResult) -> Vec<Block> {
    let cost = &design.cost;
    let pools = || design.pools.iter().filter(|pool| pool.count > 0);
    let line = |name: &str, amount: Money, power: String, height: String| {
        let mut row = vec![String::new(); 8];
        (row[0], row[5], row[6], row[7]) = (name.to_owned(), amount.whole(), power, height);
        row
    };
    let extras = [
        ("Network", cost.capital.network),
        ("Tax", cost.capital.tax),
        ("Work on the room", cost.capital.room_work),
    ];
    let extras = extras
        .into_iter()
        .filter(|(_, amount)| *amount > Money::ZERO);
    let extras = extras.map(|(name, amount)| line(name, amount, String::new(), String::new()));
    let is_on_site = pools().any(|pool| pool.supply.is_on_site());
    let height = cost
        .rack_units
        .map_or("unknown".to_owned(), |units| grouped(units as f64));
    let total = match is_on_site {
        true => line("Total", cost.upfront, rounded(cost.power_kw, 1), height),
        false => line("Total", cost.upfront, String::new(), String::new()),
    };
    let headings = [
        "Item",
        "Terms",
        ">Nodes",
        ">GPUs",
        ">Price each",
        ">Upfront",
        ">Peak kW",
        ">Rack units",
    ];
    let carbon = cost
        .carbon_tonnes_per_year
        .map(|tonnes| format!(", which emits {} tonnes of CO₂e", rounded(tonnes, 1)));
    let energy = format!(
        " The hardware on site uses {} kWh in the first year, cooling included{}. Totals for \
         power and space include any switches.",
        grouped(cost.energy_kwh_per_year),
        carbon.unwrap_or_default()
    );
    let note = format!(
        "A node is one server.{}",
        if is_on_site { &energy } else { "" }
    );
    let grid = Grid::new(&headings, pools().map(row).chain(extras));
    vec![Block::Table(grid.with_total(total)), Block::Note(note)]
}

fn row(pool: &PoolResult) -> Vec<String> {
    let nodes = f64::from(pool.count);
    let on_site = |text: String| {
        if pool.supply.is_on_site() {
            text
        } else {
            String::new()
        }
    };
    let price = match pool.hourly.filter(|_| !pool.supply.is_on_site()) {
        Some(hourly) => format!("{hourly} an hour"),
        None => or_dash(pool.price.filter(|_| pool.capital.hardware > Money::ZERO)),
    };
    vec![
        format!("{} (pool {})", pool.node, pool.name),
        words::terms(pool),
        grouped(nodes),
        grouped(nodes * f64::from(pool.gpus_per_node)),
        price,
        pool.capital.hardware.whole(),
        on_site(rounded(pool.peak_kw * nodes, 1)),
        on_site(pool.rack_units.map_or("unknown".to_owned(), |units| {
            grouped(f64::from(units) * nodes)
        })),
    ]
}

fn layouts(pool: &PoolResult) -> Option<Chart> {
    let span = |slice: &Slice| {
        let [from, to] = [
            f64::from(slice.start),
            f64::from(slice.start) + f64::from(slice.width),
        ];
        Span {
            text: slice.profile.clone(),
            ..Span::new(from / f64::from(slice.of), to / f64::from(slice.of), SKY)
        }
    };
    let bar = |(index, layout): (usize, &Vec<Slice>)| Bar {
        label: if pool.layouts.len() > 1 {
            format!("Layout {}", index + 1)
        } else {
            "Every GPU".to_owned()
        },
        value: if layout.is_empty() {
            "not divided".to_owned()
        } else {
            count(layout.len() as f64, "slice")
        },
        spans: match layout.is_empty() {
            true => vec![Span {
                text: "whole GPU".to_owned(),
                ..Span::new(0.0, 1.0, SKY)
            }],
            false => layout.iter().map(span).collect(),
        },
    };
    let all: Vec<Bar> = pool.layouts.iter().enumerate().map(bar).collect();
    (pool.count > 0 && !all.is_empty()).then(|| {
        let title = format!(
            "Pool {}: the memory of one {}",
            pool.name,
            pool.gpu.as_deref().unwrap_or("GPU")
        );
        bars(
            title,
            &all,
            &[
                (SKY, "A slice, which works as a small GPU of its own"),
                (PALE, "Unused"),
            ],
        )
    })
}
