//! The prices and rates that finance may change.

use indexmap::IndexMap;

use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::ledger::{Kind, Ledger, PoolTerms, Terms};
use crate::report::words;
use crate::results::{DesignResult, PoolResult, Results};
use crate::study::Finance;

pub(super) struct Inputs<'a> {
    pub sheet: Sheet,
    pub rates: Rates,
    /// What belongs to no pool, such as staff.
    pub shared: IndexMap<Kind, Term>,
    pub pools: IndexMap<&'a str, Prices>,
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
    pub hardware_trend: Term,
}

/// One pool's.
pub(super) struct Prices {
    /// For one of each kind's unit, before any trend.
    pub each: IndexMap<Kind, Term>,
    /// In years, where the quote gives one.
    pub life: Option<f64>,
}

/// Writes the figures of the sheet.
struct Form {
    sheet: Sheet,
    /// The ledger has quantities, so its amounts follow the prices.
    is_live: bool,
}

impl Form {
    fn input(&mut self, label: &str, value: impl Into<Term>, style: Style) -> Term {
        let style = if self.is_live { style } else { Style::Factor };
        self.sheet.line(label).number(value, style)
    }

    fn amount(&mut self, label: &str, value: impl Into<Term>) -> Term {
        self.input(label, value, Style::InputAmount)
    }

    fn share(&mut self, label: &str, value: f64) -> Term {
        self.input(label, value, Style::InputShare)
    }

    /// The quantities rest on it, so it is not offered for change.
    fn fact(&mut self, label: &str, value: Option<f64>) {
        if let Some(value) = value {
            self.sheet.line(label).number(value, Style::Decimal);
        }
    }

    fn rates(&mut self, finance: &Finance) -> Rates {
        self.sheet
            .headings("Rates", &[""])
            .line("Discount rate, a year");
        Rates {
            discount: self.sheet.number(finance.discount_rate, Style::InputShare),
            electricity: self.amount("Electricity, a kWh", finance.electricity),
            pue: self.input("Power with cooling (PUE)", finance.pue, Style::InputNumber),
            colocation: self.amount(
                "Colocation, a kW of peak power and month",
                finance.colocation,
            ),
            licences: self.amount("Licences, a GPU and year", finance.licences),
            maintenance: self.share("Maintenance, of the price a year", finance.maintenance),
            network: self.share("Network, of the price", finance.network),
            resale: self.share("Resale, of the price", finance.resale),
            cloud_trend: self.share("Change in cloud prices, a year", finance.cloud_price_trend),
            hardware_trend: self.share(
                "Change in hardware prices, a year",
                finance.hardware_price_trend,
            ),
        }
    }

    fn pool(&mut self, rates: &Rates, pool: &PoolResult, terms: &PoolTerms) -> Prices {
        let heading = format!("Pool {}: {}, {}", pool.name, pool.node, words::terms(pool));
        self.sheet
            .headings(&heading, &[""])
            .line("Nodes")
            .number(pool.count, Style::Whole);
        let mut each = IndexMap::new();
        if !pool.supply.is_on_site() {
            let hourly = pool.hourly.unwrap_or_default();
            each.insert(
                Kind::Rent,
                self.amount("Price of a node-hour, after discounts", hourly),
            );
            return Prices { each, life: None };
        }
        let price = self.amount("Price of a node", pool.price.unwrap_or_default());
        let label = "Maintenance, a node and year";
        let maintenance = match terms.maintenance {
            Some(quoted) => self.amount(label, quoted),
            None => self
                .sheet
                .line(label)
                .number(&price * &rates.maintenance, Style::Whole),
        };
        each.insert(Kind::Maintenance, maintenance);
        if let Some(lease) = terms.lease {
            each.insert(Kind::Lease, self.amount("Lease, a node and month", lease));
        }
        if pool.supply.is_ordered() {
            let switch = terms
                .switch
                .map(|switch| self.amount("Price of a switch", switch.price));
            each.insert(Kind::Network, switch.unwrap_or(&price * &rates.network));
            each.insert(Kind::Tax, self.share("Tax", terms.tax));
            each.insert(Kind::Hardware, price);
            self.fact("Years of warranty", Some(terms.warranty_years));
            self.fact("Years of life", terms.life);
        }
        self.fact("Idle kW of a node", Some(terms.idle_kw));
        self.fact("Peak kW of a node", Some(pool.peak_kw));
        self.fact("Years until it retires", terms.retires_after_years);
        Prices {
            each,
            life: terms.life,
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(
        results: &Results,
        design: &'a DesignResult,
        terms: &Terms,
        ledger: &Ledger,
    ) -> Self {
        let finance = &results.finance;
        let mut form = Form {
            sheet: Sheet::new(
                "Inputs",
                &[58, 14],
                &format!("Inputs, in {}", finance.currency),
            ),
            is_live: ledger.entries().any(|entry| entry.quantity.is_some()),
        };
        form.sheet
            .line("Change a yellow cell, and the ledger and all its sums follow.");
        form.sheet.line(match form.is_live {
            true => "Nothing is simulated again, so another design may by then be cheaper.",
            false => "These results have no quantities. Run the study again to change prices here.",
        });
        let rates = form.rates(finance);
        let mut shared = IndexMap::new();
        for (kind, per, amount) in [
            (Kind::Staff, "a year", finance.staff),
            (Kind::Storage, "a year", finance.storage),
            (Kind::CloudStorage, "a year", finance.cloud_storage),
            (Kind::Egress, "a year", finance.cloud_egress),
            (Kind::RoomWork, "once", design.cost.capital.room_work),
        ] {
            if ledger.entries().any(|entry| entry.kind == kind) {
                shared.insert(
                    kind,
                    form.amount(&format!("{}, {per}", words::kind(kind)), amount),
                );
            }
        }
        let used = design
            .pools
            .iter()
            .zip(&terms.pools)
            .filter(|(pool, _)| pool.count > 0);
        let pools = used
            .map(|(pool, terms)| (pool.name.as_str(), form.pool(&rates, pool, terms)))
            .collect();
        Self {
            sheet: form.sheet,
            rates,
            shared,
            pools,
        }
    }
}
