//! The ledger, summed by kind and year.

use std::collections::BTreeMap;

use super::entries::{Column, Entries};
use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::ledger::Ledger;
use crate::report::words;
use crate::results::{Renting, Results};
use crate::units::Money;

pub(super) struct CashFlow {
    pub sheet: Sheet,
    pub upfront: Term,
    pub first_year: Term,
    pub total: Term,
}

impl CashFlow {
    pub fn new(
        title: &str,
        results: &Results,
        year_count: u32,
        ledger: &Ledger,
        entries: &Entries,
        discount: &Term,
    ) -> Self {
        let mut sheet = Sheet::new("Cash flow", &[52, 13], title);
        sheet.headings("Year (0 is the start)", &[]);
        let years: Vec<Term> = (0..=year_count)
            .map(|year| sheet.number(year, Style::Column))
            .collect();
        sheet.text("Present value", Style::Column);
        let kinds: BTreeMap<_, _> = ledger
            .entries()
            .map(|entry| (entry.kind, entry.period.is_some()))
            .collect();
        let mut running_in_first_year = Vec::new();
        for (kind, is_running) in kinds {
            sheet.line(words::kind(kind));
            let amounts = years
                .iter()
                .map(|year| entries.sum(Column::Amount, Some(kind), Some(year)));
            let cells: Vec<Term> = amounts
                .map(|amount| sheet.number(amount, Style::Whole))
                .collect();
            running_in_first_year.extend(cells.get(1).filter(|_| is_running).cloned());
            sheet.number(
                entries.sum(Column::PresentValue, Some(kind), None),
                Style::Whole,
            );
        }
        let mut by_year = |label, column| -> Vec<Term> {
            sheet.row(label, Style::Bold);
            years
                .iter()
                .map(|year| sheet.number(entries.sum(column, None, Some(year)), Style::Total))
                .collect()
        };
        let paid = by_year("In all", Column::Amount);
        let present = by_year("Present value", Column::PresentValue);
        let total = sheet.number(Term::sum(&present), Style::Total);
        let offers = results.case.iter().flat_map(|case| &case.renting);
        for offer in offers.filter(|offer| offer.meets_sla) {
            rental(&mut sheet, offer, &years, discount, &total);
        }
        Self {
            sheet,
            upfront: paid[0].clone(),
            first_year: Term::sum(&running_in_first_year),
            total,
        }
    }
}

fn rental(sheet: &mut Sheet, offer: &Renting, years: &[Term], discount: &Term, own_total: &Term) {
    let heading = format!(
        "Instead, rent {} ({}): {}",
        offer.node, offer.supply, offer.sizing
    );
    sheet.headings(&heading, &[""]).line("Paid, as simulated");
    let paid: Vec<Term> = offer
        .cash_flow
        .iter()
        .map(|paid| sheet.number(*paid, Style::Whole))
        .collect();
    sheet.line("Present value");
    let discounted = paid
        .iter()
        .zip(years)
        .map(|(paid, year)| paid / (discount + 1.0).pow(year));
    let present: Vec<Term> = discounted
        .map(|value| sheet.number(value, Style::Whole))
        .collect();
    let mut saving = sheet.number(Term::sum(&present), Style::Total) - own_total;
    if offer.versus.until_delivery != Money::ZERO {
        sheet
            .line("Paid until the delivery either way")
            .skip(years.len());
        saving = saving - sheet.number(offer.versus.until_delivery, Style::Whole);
    }
    sheet
        .line("Buying saves")
        .skip(years.len())
        .number(saving, Style::Whole);
}
