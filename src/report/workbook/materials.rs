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
    sheet.row(&pool.name, Style::Wrapped).text(&pool.node, Style::Wrapped).text(&words::terms(pool), Style::Wrapped);
    let nodes = sheet.text(pool.gpu.as_deref().unwrap_or_default(), Style::Wrapped).number(nodes, Style::Whole);
    sheet.number(nodes * pool.gpus_per_node, Style::Whole);
}

fn purchase(sheet: &mut Sheet, inputs: &Inputs, it: &Owned) -> Purchase {
    describe(sheet, it.pool, &it.nodes);
    let price = sheet.number(if it.pool.supply == Supply::Buy { it.price.clone() } else { 0.0.into() }, Style::Whole);
    let hardware = sheet.number(price * &it.nodes, Style::Whole);
    let switches = it.switches.as_ref().filter(|_| it.pool.supply != Supply::Existing);
    let network = switches.map_or(&hardware * &inputs.rates.network, |it| &it.count * &it.price);
    let network = sheet.number(network, Style::Whole);
    let tax = sheet.number((&hardware + &network) * &it.tax, Style::Whole);
    let capital = sheet.number(&hardware + network + tax, Style::Whole);
    let peak_kw = sheet.number(it.power(&it.peak_kw), Style::Decimal);
    let switches = it.switches.as_ref().zip(it.terms.switch);
    match it.pool.rack_units.map(|units| &it.nodes * units) {
        Some(nodes) => {
            let units =
                switches.into_iter().fold(nodes, |nodes, (switches, it)| nodes + &switches.count * it.rack_units);
            sheet.number(units, Style::Whole);
        }
        None => _ = sheet.text("unknown", Style::Whole),
    }
    Purchase { hardware, capital, peak_kw }
}

impl Materials {
    pub fn of(design: &DesignResult, inputs: &Inputs) -> Self {
        let title = format!("Bill of materials: {}", design.name);
        let mut sheet = Sheet::new("Bill of materials", &[18, 22, 22, 16, 8, 8, 12], &title);
        let amounts = [">Price each", ">Hardware", ">Network", ">Tax", ">Upfront", ">Peak kW", ">Rack units"];
        sheet.headings("Pool", &[&["Node", "Terms", "GPU", ">Nodes", ">GPUs"][..], &amounts].concat());
        inputs.rented.iter().for_each(|it| describe(&mut sheet, it.pool, &it.nodes));
        let purchases: Vec<Purchase> = inputs.owned.iter().map(|it| purchase(&mut sheet, inputs, it)).collect();
        let (mut capital, power): (Vec<_>, Vec<_>) =
            purchases.iter().map(|it| (it.capital.clone(), it.peak_kw.clone())).unzip();
        // The label takes one cell, and price, hardware, network and tax one each.
        let to_upfront = DESCRIBED - 1 + 4;
        capital.extend(
            inputs.room_work.iter().map(|it| sheet.line("Work on the room").skip(to_upfront).number(it, Style::Whole)),
        );
        let upfront = sheet.row("Total", Style::Bold).skip(to_upfront).number(Term::sum(&capital), Style::Total);
        sheet.number(Term::sum(&power), Style::Decimal);
        if let Some(units) = design.cost.rack_units {
            sheet.number(units as f64, Style::Whole);
        }
        Self { sheet, purchases, upfront }
    }
}
