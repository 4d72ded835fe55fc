//! The cash flow, as formulas on the inputs. It follows `cost` line by line, and the tests hold the two together.

use super::inputs::{Inputs, Owned, Rates, Rented};
use super::materials::{Materials, Purchase};
use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::cost::{HOURS_A_YEAR, Terms};
use crate::results::{DesignResult, Results};
use crate::study::Supply;

pub(super) struct CashFlow {
    pub sheet: Sheet,
    pub first_year: Term,
    pub total: Term,
}

/// A sheet with a column for now, and one for each year.
struct Ledger {
    sheet: Sheet,
    /// The cells that number the years, from 1.
    years: Vec<Term>,
    /// For each year, the running costs so far.
    running: Vec<Vec<Term>>,
}

impl Ledger {
    /// `amount` gets the year's place from 0, and its number.
    fn row(&mut self, label: &str, style: Style, amount: impl Fn(usize, &Term) -> Term) -> Vec<Term> {
        self.sheet.row(label, if style == Style::Total { Style::Bold } else { Style::Plain }).skip(1);
        self.years.iter().enumerate().map(|(at, year)| self.sheet.number(amount(at, year), style)).collect()
    }

    fn cost(&mut self, label: &str, amount: impl Fn(usize, &Term) -> Term) -> Vec<Term> {
        let cells = self.row(label, Style::Whole, amount);
        self.running.iter_mut().zip(&cells).for_each(|(year, cell)| year.push(cell.clone()));
        cells
    }

    fn on_site(&mut self, rates: &Rates, it: &Owned, purchase: &Purchase) {
        let mut cost = |what: &str, amount: &dyn Fn(usize, &Term) -> Term| {
            self.cost(&format!("{what}: {}", it.pool.name), |at, year| {
                it.retires.iter().fold(amount(at, year), |amount, retires| amount * (retires - year + 1.0).share())
            })
        };
        cost("Electricity", &|at, _| {
            let kwh = it.power(&it.idle_kw) * HOURS_A_YEAR + (&it.peak_kw - &it.idle_kw) * &it.busy[at];
            kwh * &rates.pue * &rates.electricity
        });
        cost("Maintenance", &|_, year| &it.maintenance * &it.nodes * (year - &it.warranty).share());
        cost("Colocation", &|_, _| &rates.colocation * &purchase.peak_kw * 12.0);
        cost("Licences", &|_, _| &rates.licences * &it.nodes * it.pool.gpus_per_node);
        if let Some(lease) = &it.lease {
            self.cost(&format!("Lease: {}", it.pool.name), |_, _| lease * &it.nodes * 12.0);
        }
    }

    fn rent(&mut self, rates: &Rates, it: &Rented) -> Vec<Term> {
        self.cost(&format!("Cloud rent: {}", it.pool.name), |at, year| {
            let priced_in =
                if it.pool.supply == Supply::Reserved3y { ((year - 1.0) / 3.0).floor() * 3.0 } else { year - 1.0 };
            &it.hourly * (&rates.cloud_trend + 1.0).pow(&priced_in) * &it.billed[at]
        })
    }

    /// A row that starts with what is paid now.
    fn flow(&mut self, label: &str, style: Style, amounts: impl IntoIterator<Item = Term>) -> Vec<Term> {
        self.sheet.row(label, if style == Style::Total { Style::Bold } else { Style::Plain });
        amounts.into_iter().map(|amount| self.sheet.number(amount, style)).collect()
    }
}

/// The present cost of replacing hardware that lasts less than the period, or the credit for life that is left.
fn unequal_life(rates: &Rates, purchase: &Purchase, life: u32, years: u32) -> Term {
    let rate = &rates.discount;
    let net = |years: u32| &purchase.capital - &purchase.hardware * &rates.resale / (rate + 1.0).pow(&years.into());
    net(life) / rate.annuity(&life.into()) * rate.annuity(&years.into()) - net(years)
}

impl CashFlow {
    pub fn of(results: &Results, design: &DesignResult, terms: &Terms, inputs: &Inputs, materials: &Materials) -> Self {
        let (rates, count) = (&inputs.rates, design.cost.years.len() as u32);
        let title = format!("Cash flow, in {}: {}", results.finance.currency, design.name);
        let mut sheet = Sheet::new("Cash flow", &[52, 13], &title);
        sheet.headings("End of year", &[">Now"]);
        let years = (1..=count).map(|year| sheet.number(year, Style::Column)).collect();
        let mut ledger = Ledger { sheet, years, running: vec![Vec::new(); count as usize] };
        let owned = || inputs.owned.iter().zip(&materials.purchases);

        owned().for_each(|(it, purchase)| ledger.on_site(rates, it, purchase));
        let rents: Vec<_> = inputs.rented.iter().map(|it| ledger.rent(rates, it)).collect();
        if terms.has_savings_plan {
            ledger.cost("Savings plan, as simulated at the study's prices", |at, _| {
                (design.cost.years[at].running.rent.0 - rents.iter().map(|rent| rent[at].value).sum::<f64>()).into()
            });
        }
        inputs.yearly.iter().for_each(|(name, amount)| _ = ledger.cost(name, |_, _| amount.clone()));
        let lines = std::mem::take(&mut ledger.running);
        let running = ledger.row("Running cost", Style::Total, |at, _| Term::sum(&lines[at]));

        let upfront = ledger.sheet.line("").line("Upfront").number(&materials.upfront, Style::Whole);
        let hardware: Vec<Term> = materials.purchases.iter().map(|it| it.hardware.clone()).collect();
        let resale = Term::sum(&hardware) * &rates.resale * -1.0;
        let resale = ledger.sheet.line("Resale").skip(count as usize).number(resale, Style::Whole);
        let paid = running.iter().zip(1..).map(|(it, year)| if year == count { it + &resale } else { it.clone() });
        let paid = ledger.flow("Cash paid", Style::Total, [upfront].into_iter().chain(paid));
        let factors = ledger.years.iter().map(|year| Term::from(1.0) / (&rates.discount + 1.0).pow(year));
        let factors: Vec<Term> = [1.0.into()].into_iter().chain(factors).collect();
        let factors = ledger.flow("Discount factor", Style::Factor, factors);
        let discounted = |paid: &[Term]| paid.iter().zip(&factors).map(|(paid, it)| paid * it).collect::<Vec<_>>();
        let present = ledger.flow("Present value", Style::Whole, discounted(&paid));

        let mut parts =
            vec![ledger.sheet.line("").line("Sum of the present values").number(Term::sum(&present), Style::Whole)];
        for (it, purchase) in owned().filter(|(it, _)| it.terms.life_years != count) {
            let label = format!("Replacements, less life left: {}", it.pool.name);
            parts.push(
                ledger
                    .sheet
                    .line(&label)
                    .number(unequal_life(rates, purchase, it.terms.life_years, count), Style::Whole),
            );
        }
        let total = ledger.sheet.row("Total cost", Style::Bold).number(Term::sum(&parts), Style::Total);

        for it in results.case.iter().flat_map(|case| &case.renting).filter(|it| it.meets_sla) {
            ledger.sheet.headings(&format!("Instead, rent {} ({})", it.node, it.supply), &[""]);
            let paid =
                ledger.flow("Cash paid, as simulated", Style::Whole, it.cash_flow.iter().map(|paid| paid.0.into()));
            let present = ledger.flow("Present value", Style::Whole, discounted(&paid));
            ledger.sheet.line("Costs more than the total above by").number(Term::sum(&present) - &total, Style::Whole);
        }
        Self { sheet: ledger.sheet, first_year: running.into_iter().next().unwrap_or(0.0.into()), total }
    }
}
