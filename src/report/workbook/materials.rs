//! The bill of materials: what the ledger has at the start, by pool.

use super::entries::Entries;
use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::ledger::Kind;
use crate::report::words;
use crate::results::{DesignResult, PoolResult};
use crate::study::Supply;

/// The cells between a label and the column Upfront.
const TO_UPFRONT: usize = 9;

/// Gives the cell of what is paid for it.
fn pool(sheet: &mut Sheet, pool: &PoolResult, entries: &Entries) -> Term {
    sheet
        .row(&pool.name, Style::Wrapped)
        .text(&pool.node, Style::Wrapped)
        .text(&words::terms(pool), Style::Wrapped)
        .text(pool.gpu.as_deref().unwrap_or_default(), Style::Wrapped);
    let nodes = sheet.number(pool.count, Style::Whole);
    sheet.number(&nodes * pool.gpus_per_node, Style::Whole);
    let paid = |kind| {
        entries.added(|entry| entry.year() == 0 && entry.kind == kind && entry.is_of(&pool.name))
    };
    match pool.supply {
        Supply::Buy => _ = sheet.number(paid(Kind::Hardware) / &nodes, Style::Whole),
        _ => _ = sheet.skip(1),
    }
    let parts = [Kind::Hardware, Kind::Network, Kind::Tax]
        .map(|kind| sheet.number(paid(kind), Style::Whole));
    let upfront = sheet.number(Term::sum(&parts), Style::Whole);
    if pool.supply.is_on_site() {
        sheet.number(&nodes * pool.peak_kw, Style::Decimal);
        match pool.rack_units {
            Some(units) => _ = sheet.number(&nodes * units, Style::Whole),
            None => _ = sheet.text("unknown", Style::Whole),
        }
    }
    upfront
}

pub(super) fn bill(title: &str, design: &DesignResult, entries: &Entries) -> Sheet {
    let mut sheet = Sheet::new("Bill of materials", &[18, 22, 22, 16, 8, 8, 12], title);
    let headings = [
        "Node",
        "Terms",
        "GPU",
        ">Nodes",
        ">GPUs",
        ">Price each",
        ">Hardware",
        ">Network",
        ">Tax",
        ">Upfront",
        ">Peak kW",
        ">Rack units",
    ];
    sheet.headings("Pool", &headings);
    let used = design.pools.iter().filter(|pool| pool.count > 0);
    let mut paid: Vec<Term> = used.map(|used| pool(&mut sheet, used, entries)).collect();
    let room_work = entries.added(|entry| entry.kind == Kind::RoomWork);
    sheet.line(words::kind(Kind::RoomWork)).skip(TO_UPFRONT);
    paid.push(sheet.number(room_work, Style::Whole));
    sheet
        .row("Total", Style::Bold)
        .skip(TO_UPFRONT)
        .number(Term::sum(&paid), Style::Total);
    sheet.number(design.cost.power_kw, Style::Decimal);
    if let Some(units) = design.cost.rack_units {
        sheet.number(units as f64, Style::Whole);
    }
    sheet
        .line("")
        .line("The totals for power and space are the most at any one time, with switches.");
    sheet
}
