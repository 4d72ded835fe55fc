//! The bill of materials, as formulas on the inputs.

use super::inputs::{Inputs, Owned};
use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::report::words;
use crate::results::{DesignResult, PoolResult};
use crate::study::Supply;

pub(super) struct Materials {
    pub sheet: Sheet,
    /// One for each pool on site.
    pub purchases: Vec<Purchase>,
    pub upfront: Term,
}

pub(super) struct Purchase {
    pub hardware: Term,
    /// With network and tax.
    pub capital: Term,
    pub peak_kw: Term,
}

/// The cells before the amounts.
const DESCRIBED: usize = 6;

fn describe(sheet: &mut Sheet, pool: &PoolResult, nodes: &Term) {
    sheet
        .row(&pool.name, Style::Wrapped)
        .text(&pool.node, Style::Wrapped)
        .text(&words::terms(pool), Style::Wrapped);
    let nodes = sheet
        .text(pool.gpu.as_deref().unwrap_or_default(), Style::Wrapped)
        .number(nodes, Style::Whole);
    sheet.number(nodes * pool.gpus_per_node, Style::Whole);
}

fn purchase(sheet: &mut Sheet, inputs: &Inputs, owned: &Owned) -> Purchase {
    describe(sheet, owned.pool, &owned.nodes);
    let price = sheet.number(
        if owned.pool.supply == Supply::Buy {
            owned.price.clone()
        } else {
            0.0.into()
        },
        Style::Whole,
    );
    let hardware = sheet.number(price * &owned.nodes, Style::Whole);
    let switches = owned
        .switches
        .as_ref()
        .filter(|_| owned.pool.supply != Supply::Existing);
    let network = switches.map_or(&hardware * &inputs.rates.network, |switches| {
        &switches.count * &switches.price
    });
    let network = sheet.number(network, Style::Whole);
    let tax = sheet.number((&hardware + &network) * &owned.tax, Style::Whole);
    let capital = sheet.number(&hardware + network + tax, Style::Whole);
    let peak_kw = sheet.number(owned.power(&owned.peak_kw), Style::Decimal);
    let switches = owned.switches.as_ref().zip(owned.terms.switch);
    match owned.pool.rack_units.map(|units| &owned.nodes * units) {
        Some(nodes) => {
            let units = switches
                .into_iter()
                .fold(nodes, |nodes, (switches, switch)| {
                    nodes + &switches.count * switch.rack_units
                });
            sheet.number(units, Style::Whole);
        }
        None => _ = sheet.text("unknown", Style::Whole),
    }
    Purchase {
        hardware,
        capital,
        peak_kw,
    }
}

impl Materials {
    pub fn new(design: &DesignResult, inputs: &Inputs) -> Self {
        let title = format!("Bill of materials: {}", design.name);
        let mut sheet = Sheet::new("Bill of materials", &[18, 22, 22, 16, 8, 8, 12], &title);
        let amounts = [
            ">Price each",
            ">Hardware",
            ">Network",
            ">Tax",
            ">Upfront",
            ">Peak kW",
            ">Rack units",
        ];
        sheet.headings(
            "Pool",
            &[&["Node", "Terms", "GPU", ">Nodes", ">GPUs"][..], &amounts].concat(),
        );
        for rented in &inputs.rented {
            describe(&mut sheet, rented.pool, &rented.nodes);
        }
        let purchases: Vec<Purchase> = inputs
            .owned
            .iter()
            .map(|owned| purchase(&mut sheet, inputs, owned))
            .collect();
        let (mut capital, power): (Vec<_>, Vec<_>) = purchases
            .iter()
            .map(|purchase| (purchase.capital.clone(), purchase.peak_kw.clone()))
            .unzip();
        // The label takes one cell, and price, hardware, network and tax one each.
        let to_upfront = DESCRIBED - 1 + 4;
        capital.extend(inputs.room_work.iter().map(|cost| {
            sheet
                .line("Work on the room")
                .skip(to_upfront)
                .number(cost, Style::Whole)
        }));
        let upfront = sheet
            .row("Total", Style::Bold)
            .skip(to_upfront)
            .number(Term::sum(&capital), Style::Total);
        sheet.number(Term::sum(&power), Style::Decimal);
        if let Some(units) = design.cost.rack_units {
            sheet.number(units as f64, Style::Whole);
        }
        Self {
            sheet,
            purchases,
            upfront,
        }
    }
}
