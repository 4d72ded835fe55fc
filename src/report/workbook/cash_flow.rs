//! The cash flow, as formulas on the inputs. It follows `ledger` line by line, and the tests hold
//! the two together.

use super::inputs::{Inputs, Owned, Rates, Rented};
use super::materials::{Materials, Purchase};
use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::ledger::{HOURS_A_YEAR, Terms};
use crate::results::{DesignResult, Results};
use crate::study::Supply;

pub(super) struct CashFlow {
    pub sheet: Sheet,
    pub first_year: Term,
    pub total: Term,
}

/// A sheet with a column for now, and one for each year.
struct YearColumns {
    sheet: Sheet,
    /// The cells that number the years, from 1.
    years: Vec<Term>,
    /// For each year, the running costs so far.
    running: Vec<Vec<Term>>,
}

impl YearColumns {
    /// `amount` gets the year's place from 0, and its number.
    fn row(
        &mut self,
        label: &str,
        style: Style,
        amount: impl Fn(usize, &Term) -> Term,
    ) -> Vec<Term> {
        self.sheet
            .row(
                label,
                if style == Style::Total {
                    Style::Bold
                } else {
                    Style::Plain
                },
            )
            .skip(1);
        self.years
            .iter()
            .enumerate()
            .map(|(at, year)| self.sheet.number(amount(at, year), style))
            .collect()
    }

    fn cost(&mut self, label: &str, amount: impl Fn(usize, &Term) -> Term) -> Vec<Term> {
        let cells = self.row(label, Style::Whole, amount);
        for (year, cell) in self.running.iter_mut().zip(&cells) {
            year.push(cell.clone());
        }
        cells
    }

    fn on_site(&mut self, rates: &Rates, owned: &Owned, purchase: &Purchase) {
        let mut cost = |what: &str, amount: &dyn Fn(usize, &Term) -> Term| {
            self.cost(&format!("{what}: {}", owned.pool.name), |at, year| {
                owned
                    .retires
                    .iter()
                    .fold(amount(at, year), |amount, retires| {
                        amount * (retires - year + 1.0).share()
                    })
            })
        };
        cost("Electricity", &|at, _| {
            let kwh = owned.power(&owned.idle_kw) * HOURS_A_YEAR
                + (&owned.peak_kw - &owned.idle_kw) * &owned.busy[at];
            kwh * &rates.pue * &rates.electricity
        });
        cost("Maintenance", &|_, year| {
            &owned.maintenance * &owned.nodes * (year - &owned.warranty).share()
        });
        cost("Colocation", &|_, _| {
            &rates.colocation * &purchase.peak_kw * 12.0
        });
        cost("Licences", &|_, _| {
            &rates.licences * &owned.nodes * owned.pool.gpus_per_node
        });
        if let Some(lease) = &owned.lease {
            self.cost(&format!("Lease: {}", owned.pool.name), |_, _| {
                lease * &owned.nodes * 12.0
            });
        }
    }

    fn rent(&mut self, rates: &Rates, rented: &Rented) -> Vec<Term> {
        self.cost(&format!("Cloud rent: {}", rented.pool.name), |at, year| {
            let priced_in = if rented.pool.supply == Supply::Reserved3y {
                ((year - 1.0) / 3.0).floor() * 3.0
            } else {
                year - 1.0
            };
            &rented.hourly * (&rates.cloud_trend + 1.0).pow(&priced_in) * &rented.billed[at]
        })
    }

    /// A row that starts with what is paid now.
    fn flow(
        &mut self,
        label: &str,
        style: Style,
        amounts: impl IntoIterator<Item = Term>,
    ) -> Vec<Term> {
        self.sheet.row(
            label,
            if style == Style::Total {
                Style::Bold
            } else {
                Style::Plain
            },
        );
        amounts
            .into_iter()
            .map(|amount| self.sheet.number(amount, style))
            .collect()
    }
}

/// The present cost of replacing hardware that lasts less than the period, or the credit for life
/// that is left.
fn unequal_life(rates: &Rates, purchase: &Purchase, life: u32, years: u32) -> Term {
    let rate = &rates.discount;
    let net = |years: u32| {
        &purchase.capital - &purchase.hardware * &rates.resale / (rate + 1.0).pow(&years.into())
    };
    net(life) / rate.annuity(&life.into()) * rate.annuity(&years.into()) - net(years)
}

impl CashFlow {
    pub fn new(
        results: &Results,
        design: &DesignResult,
        terms: &Terms,
        inputs: &Inputs,
        materials: &Materials,
    ) -> Self {
        let rates = &inputs.rates;
        let count = design.cost.years.len() as u32;
        let title = format!(
            "Cash flow, in {}: {}",
            results.finance.currency, design.name
        );
        let mut sheet = Sheet::new("Cash flow", &[52, 13], &title);
        sheet.headings("End of year", &[">Now"]);
        let years = (1..=count)
            .map(|year| sheet.number(year, Style::Column))
            .collect();
        let mut columns = YearColumns {
            sheet,
            years,
            running: vec![Vec::new(); count as usize],
        };
        let owned = || inputs.owned.iter().zip(&materials.purchases);

        for (pool, purchase) in owned() {
            columns.on_site(rates, pool, purchase);
        }
        let rents: Vec<_> = inputs
            .rented
            .iter()
            .map(|rented| columns.rent(rates, rented))
            .collect();
        if terms.has_savings_plan {
            columns.cost(
                "Savings plan, as simulated at the study's prices",
                |at, _| {
                    (design.cost.years[at].running.rent.amount()
                        - rents.iter().map(|rent| rent[at].value).sum::<f64>())
                    .into()
                },
            );
        }
        for (name, amount) in &inputs.yearly {
            columns.cost(name, |_, _| amount.clone());
        }
        let lines = std::mem::take(&mut columns.running);
        let running = columns.row("Running cost", Style::Total, |at, _| Term::sum(&lines[at]));

        let upfront = columns
            .sheet
            .line("")
            .line("Upfront")
            .number(&materials.upfront, Style::Whole);
        let hardware: Vec<Term> = materials
            .purchases
            .iter()
            .map(|purchase| purchase.hardware.clone())
            .collect();
        let resale = Term::sum(&hardware) * &rates.resale * -1.0;
        let resale = columns
            .sheet
            .line("Resale")
            .skip(count as usize)
            .number(resale, Style::Whole);
        let paid = running.iter().zip(1..).map(|(cost, year)| {
            if year == count {
                cost + &resale
            } else {
                cost.clone()
            }
        });
        let paid = columns.flow("Cash paid", Style::Total, [upfront].into_iter().chain(paid));
        let factors = columns
            .years
            .iter()
            .map(|year| Term::from(1.0) / (&rates.discount + 1.0).pow(year));
        let factors: Vec<Term> = [1.0.into()].into_iter().chain(factors).collect();
        let factors = columns.flow("Discount factor", Style::Factor, factors);
        let discounted = |paid: &[Term]| {
            paid.iter()
                .zip(&factors)
                .map(|(paid, factor)| paid * factor)
                .collect::<Vec<_>>()
        };
        let present = columns.flow("Present value", Style::Whole, discounted(&paid));

        let mut parts = vec![
            columns
                .sheet
                .line("")
                .line("Sum of the present values")
                .number(Term::sum(&present), Style::Whole),
        ];
        for (bought, purchase) in owned().filter(|(owned, _)| owned.terms.life_years != count) {
            let label = format!("Replacements, less life left: {}", bought.pool.name);
            parts.push(columns.sheet.line(&label).number(
                unequal_life(rates, purchase, bought.terms.life_years, count),
                Style::Whole,
            ));
        }
        let total = columns
            .sheet
            .row("Total cost", Style::Bold)
            .number(Term::sum(&parts), Style::Total);

        for offer in results
            .case
            .iter()
            .flat_map(|case| &case.renting)
            .filter(|offer| offer.meets_sla)
        {
            columns.sheet.headings(
                &format!("Instead, rent {} ({})", offer.node, offer.supply),
                &[""],
            );
            let paid = columns.flow(
                "Cash paid, as simulated",
                Style::Whole,
                offer.cash_flow.iter().map(|paid| (*paid).into()),
            );
            let present = columns.flow("Present value", Style::Whole, discounted(&paid));
            columns
                .sheet
                .line("Costs more than the total above by")
                .number(Term::sum(&present) - &total, Style::Whole);
        }
        Self {
            sheet: columns.sheet,
            first_year: running.into_iter().next().unwrap_or(0.0.into()),
            total,
        }
    }
}
