//! The figures that finance may change, and the use that was simulated.

use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::ledger::{HOURS_A_YEAR, PoolTerms, Terms};
use crate::report::words;
use crate::results::{DesignResult, PoolResult, Results};
use crate::study::{Finance, Supply};

pub(super) struct Inputs<'a> {
    pub sheet: Sheet,
    pub rates: Rates,
    pub owned: Vec<Owned<'a>>,
    pub rented: Vec<Rented<'a>>,
    /// What is paid each year whatever the size, with its name.
    pub yearly: Vec<(&'static str, Term)>,
    pub room_work: Option<Term>,
}

pub(super) struct Rates {
    pub discount: Term,
    pub electricity: Term,
    pub pue: Term,
    pub colocation: Term,
    pub licences: Term,
    pub maintenance: Term,
    pub network: Term,
    pub resale: Term,
    pub cloud_trend: Term,
}

/// A pool on site.
pub(super) struct Owned<'a> {
    pub pool: &'a PoolResult,
    pub terms: &'a PoolTerms,
    pub nodes: Term,
    pub price: Term,
    pub tax: Term,
    pub idle_kw: Term,
    pub peak_kw: Term,
    pub warranty: Term,
    /// For a node and year.
    pub maintenance: Term,
    pub lease: Option<Term>,
    pub retires: Option<Term>,
    pub switches: Option<Switches>,
    /// Node-hours in each year.
    pub busy: Vec<Term>,
}

pub(super) struct Switches {
    pub count: Term,
    pub price: Term,
    pub kw: Term,
}

pub(super) struct Rented<'a> {
    pub pool: &'a PoolResult,
    pub nodes: Term,
    pub hourly: Term,
    /// Node-hours in each year.
    pub billed: Vec<Term>,
}

impl Sheet {
    fn amount(&mut self, label: &str, value: impl Into<Term>) -> Term {
        self.line(label).number(value, Style::InputAmount)
    }

    fn share(&mut self, label: &str, value: f64) -> Term {
        self.line(label).number(value, Style::InputShare)
    }

    fn figure(&mut self, label: &str, value: impl Into<Term>) -> Term {
        self.line(label).number(value, Style::InputNumber)
    }

    /// The count is not offered for change, since the use was simulated on it.
    fn pool(&mut self, pool: &PoolResult) -> Term {
        self.headings(
            &format!("Pool {}: {}, {}", pool.name, pool.node, words::terms(pool)),
            &[""],
        );
        self.line("Nodes").number(pool.count, Style::Whole)
    }

    fn by_year(&mut self, label: &str, values: impl Iterator<Item = f64>) -> Vec<Term> {
        self.line(label);
        values
            .map(|value| self.number(value, Style::Whole))
            .collect()
    }
}

impl Rates {
    fn on(sheet: &mut Sheet, finance: &Finance) -> Self {
        sheet.headings("Rates", &[""]);
        Self {
            discount: sheet.share("Discount rate, a year", finance.discount_rate),
            electricity: sheet.amount("Electricity, a kWh", finance.electricity),
            pue: sheet.figure("Power with cooling (PUE)", finance.pue),
            colocation: sheet.amount(
                "Colocation, a kW of peak power and month",
                finance.colocation,
            ),
            licences: sheet.amount("Licences, a GPU and year", finance.licences),
            maintenance: sheet.share("Maintenance, of the price a year", finance.maintenance),
            network: sheet.share("Network, of the price", finance.network),
            resale: sheet.share("Resale, of the price", finance.resale),
            cloud_trend: sheet.share("Change in cloud prices, a year", finance.cloud_price_trend),
        }
    }
}

impl<'a> Owned<'a> {
    fn on(
        sheet: &mut Sheet,
        rates: &Rates,
        pool: &'a PoolResult,
        terms: &'a PoolTerms,
        busy: impl Iterator<Item = f64>,
    ) -> Self {
        let nodes = sheet.pool(pool);
        let price = sheet.amount("Price of a node", pool.price.unwrap_or_default());
        Self {
            pool,
            terms,
            tax: sheet.share("Tax", terms.tax),
            idle_kw: sheet.figure("Idle kW of a node", terms.idle_kw),
            peak_kw: sheet.figure("Peak kW of a node", pool.peak_kw),
            warranty: sheet.figure("Years of warranty", terms.warranty_years),
            maintenance: match terms.maintenance {
                Some(quoted) => sheet.amount("Maintenance, a node and year", quoted),
                None => sheet
                    .line("Maintenance, a node and year")
                    .number(&price * &rates.maintenance, Style::Whole),
            },
            lease: terms
                .lease
                .map(|lease| sheet.amount("Lease, a node and month", lease)),
            retires: terms.retires_after_years.map(|years| {
                sheet
                    .line("Years until it retires")
                    .number(years, Style::Decimal)
            }),
            switches: terms.switch.map(|switch| {
                let count = (&nodes / sheet.figure("Nodes on a switch", switch.nodes)).ceil();
                Switches {
                    count: sheet.line("Switches").number(count, Style::Whole),
                    price: sheet.amount("Price of a switch", switch.price),
                    kw: sheet.figure("kW of a switch", switch.kw),
                }
            }),
            busy: sheet.by_year("Busy node-hours in each year, as simulated", busy),
            nodes,
            price,
        }
    }

    /// Of all its nodes and switches, where a node draws `kw`.
    pub fn power(&self, kw: &Term) -> Term {
        self.switches
            .iter()
            .fold(kw * &self.nodes, |nodes, switches| {
                nodes + &switches.kw * &switches.count
            })
    }
}

impl<'a> Rented<'a> {
    fn on(sheet: &mut Sheet, pool: &'a PoolResult, billed: impl Iterator<Item = f64>) -> Self {
        let nodes = sheet.pool(pool);
        let hourly = sheet.amount(
            "Price of a node-hour, after discounts",
            pool.hourly.unwrap_or_default(),
        );
        let billed = match pool.supply {
            Supply::Reserved1y | Supply::Reserved3y => {
                billed.map(|_| &nodes * HOURS_A_YEAR).collect()
            }
            _ => sheet.by_year("Billed node-hours in each year, as simulated", billed),
        };
        Self {
            pool,
            nodes,
            hourly,
            billed,
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(results: &Results, design: &'a DesignResult, terms: &'a Terms) -> Self {
        let finance = &results.finance;
        let mut sheet = Sheet::new(
            "Inputs",
            &[58, 14],
            &format!("Inputs, in {}", finance.currency),
        );
        sheet.line(
            "Change a yellow cell, and the bill of materials, the cash flow and the summary's \
             figures follow.",
        );
        sheet.line("Nothing is simulated again, so another design may by then be cheaper.");
        let rates = Rates::on(&mut sheet, finance);
        let has = |on_site: bool| {
            design
                .pools
                .iter()
                .any(|pool| pool.count > 0 && pool.supply.is_on_site() == on_site)
        };
        let yearly = [
            (true, "Staff", finance.staff),
            (true, "Storage on site", finance.storage),
            (false, "Cloud storage", finance.cloud_storage),
            (false, "Cloud egress", finance.cloud_egress),
        ];
        let yearly = yearly.into_iter().filter(|(on_site, ..)| has(*on_site));
        let yearly = yearly
            .map(|(_, name, amount)| (name, sheet.amount(&format!("{name}, a year"), amount)))
            .collect();
        let room_work = has(true)
            .then(|| sheet.amount("Work on the room, once", design.cost.capital.room_work));
        let (mut owned, mut rented) = (Vec::new(), Vec::new());
        for (id, (pool, terms)) in design
            .pools
            .iter()
            .zip(&terms.pools)
            .enumerate()
            .filter(|(_, (pool, _))| pool.count > 0)
        {
            let used = design
                .cost
                .years
                .iter()
                .map(|year| year.node_hours.get(id).copied().unwrap_or_default());
            match pool.supply.is_on_site() {
                true => owned.push(Owned::on(
                    &mut sheet,
                    &rates,
                    pool,
                    terms,
                    used.map(|hours| hours.busy),
                )),
                false => rented.push(Rented::on(&mut sheet, pool, used.map(|hours| hours.billed))),
            }
        }
        Self {
            sheet,
            rates,
            owned,
            rented,
            yearly,
            room_work,
        }
    }
}
