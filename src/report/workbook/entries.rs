//! The ledger: a row for each entry, priced from the inputs. Every other sum is a formula on it.

use std::ops::RangeInclusive;

use jiff::civil::{Date, date};

use super::inputs::Inputs;
use super::sheet::{Sheet, Style};
use super::term::Term;
use crate::ledger::{Entry, Kind, Ledger};
use crate::report::words;
use crate::study::Finance;

const HEADINGS: [&str; 11] = [
    "Pool",
    "Date",
    ">Year",
    "From",
    "Until",
    ">Quantity",
    "Unit",
    ">Price",
    ">Amount",
    ">Years from the start",
    ">Present value",
];
const KIND_COLUMN: u16 = 0;
const YEAR_COLUMN: u16 = 3;

/// Day 0 of a spreadsheet's dates.
const EPOCH: Date = date(1899, 12, 30);

#[derive(Clone, Copy)]
pub(super) enum Column {
    Amount = 9,
    PresentValue = 11,
}

struct Row<'a> {
    entry: &'a Entry,
    amount: Term,
    present_value: Term,
}

pub(super) struct Entries<'a> {
    pub sheet: Sheet,
    rows: Vec<Row<'a>>,
    places: RangeInclusive<usize>,
}

fn unit(kind: Kind) -> &'static str {
    match kind {
        Kind::Hardware => "nodes",
        Kind::Network => "nodes or switches",
        Kind::Electricity => "kWh, before cooling",
        Kind::Maintenance => "node-years",
        Kind::Colocation => "kW-months",
        Kind::Licences => "GPU-years",
        Kind::Lease => "node-months",
        Kind::Rent => "node-hours",
        Kind::Staff | Kind::Storage | Kind::CloudStorage | Kind::Egress | Kind::LifeLeft => "years",
        Kind::Tax | Kind::RoomWork | Kind::SavingsPlan | Kind::Tokens | Kind::Resale => "",
    }
}

impl<'a> Entries<'a> {
    pub fn new(title: &str, ledger: &'a Ledger, inputs: &Inputs, finance: &Finance) -> Self {
        let mut sheet = Sheet::new("Ledger", &[20, 14, 12, 6, 12, 12, 14, 19, 14], title);
        sheet.line("Running costs are dated at the end of their year, and discounted from there. Year 0 is the start.");
        sheet.headings("Kind", &HEADINGS);
        let first = sheet.last_row() + 1;
        let mut entries = Self {
            sheet,
            rows: Vec::new(),
            places: first..=first,
        };
        for entry in ledger.entries() {
            entries.add(entry, inputs, finance);
        }
        // An empty ledger still needs a row for formulas to range over.
        entries.places = first..=entries.sheet.line("").last_row();
        let sums =
            [Column::Amount, Column::PresentValue].map(|column| entries.sum(column, None, None));
        let [amount, present_value] = sums;
        entries
            .sheet
            .row("Total", Style::Bold)
            .skip(Column::Amount as usize - 1)
            .number(amount, Style::Total);
        entries.sheet.skip(1).number(present_value, Style::Total);
        entries
    }

    fn add(&mut self, entry: &'a Entry, inputs: &Inputs, finance: &Finance) {
        let priced = entry.quantity.zip(self.price(entry, inputs));
        let day = |sheet: &mut Sheet, years: Option<f64>| match years
            .and_then(|years| finance.day_after(years))
        {
            Some(day) => {
                _ = sheet.number(
                    EPOCH.duration_until(day).as_hours() as f64 / 24.0,
                    Style::Date,
                )
            }
            None => _ = sheet.skip(1),
        };
        let sheet = self.sheet.line(words::kind(entry.kind));
        sheet.text(entry.pool.as_deref().unwrap_or_default(), Style::Plain);
        day(sheet, Some(entry.after_years));
        sheet.number(entry.year(), Style::Whole);
        day(sheet, entry.period.map(|period| period.from));
        day(sheet, entry.period.map(|period| period.until));
        let amount = match priced {
            Some((quantity, price)) => {
                let quantity = sheet.number(quantity, Style::Decimal);
                quantity
                    * sheet
                        .text(unit(entry.kind), Style::Plain)
                        .number(price, Style::Decimal)
            }
            None => {
                sheet.skip(1).text("as simulated", Style::Plain).skip(1);
                entry.amount.into()
            }
        };
        let amount = sheet.number(amount, Style::Whole);
        let years = sheet.number(entry.after_years, Style::Decimal);
        let present_value = sheet.number(
            &amount / (&inputs.rates.discount + 1.0).pow(&years),
            Style::Whole,
        );
        self.rows.push(Row {
            entry,
            amount,
            present_value,
        });
    }

    /// For one of its unit. Entries of one purchase are priced from those before them.
    fn price(&self, entry: &Entry, inputs: &Inputs) -> Option<Term> {
        let rates = &inputs.rates;
        let Some(pool) = &entry.pool else {
            return inputs.shared.get(&entry.kind).cloned();
        };
        let prices = inputs.pools.get(pool.as_str())?;
        let own = prices.each.get(&entry.kind).cloned();
        let with_trend = |trend: &Term| match entry.priced_after_years? {
            0.0 => own.clone(),
            years => Some(own.clone()? * (trend + 1.0).pow(&years.into())),
        };
        let paid = |kinds: &[Kind]| {
            self.added(|other| {
                other.is_of(pool)
                    && other.priced_after_years == entry.priced_after_years
                    && kinds.contains(&other.kind)
            })
        };
        match entry.kind {
            Kind::Hardware | Kind::Network => with_trend(&rates.hardware_trend),
            Kind::Rent => with_trend(&rates.cloud_trend),
            Kind::Tax => Some(paid(&[Kind::Hardware, Kind::Network]) * own?),
            Kind::Electricity => Some(&rates.electricity * &rates.pue),
            Kind::Colocation => Some(rates.colocation.clone()),
            Kind::Licences => Some(rates.licences.clone()),
            Kind::Resale => Some(paid(&[Kind::Hardware]) * &rates.resale * -1.0),
            Kind::LifeLeft => {
                let (life, left) = (Term::from(prices.life?), Term::from(entry.quantity?));
                let resale = paid(&[Kind::Hardware]) * &rates.resale;
                let resale_in = |years: &Term| &resale / (&rates.discount + 1.0).pow(years);
                let net = paid(&[Kind::Hardware, Kind::Network, Kind::Tax]) - resale_in(&life);
                let service_left =
                    net / rates.discount.annuity(&life) * rates.discount.annuity(&left);
                Some((&resale - service_left - resale_in(&left)) / left)
            }
            _ => own,
        }
    }

    /// The amounts of a few entries, cell by cell.
    pub fn added(&self, counts: impl Fn(&Entry) -> bool) -> Term {
        let rows = self.rows.iter().filter(|row| counts(row.entry));
        rows.map(|row| row.amount.clone())
            .reduce(|sum, amount| sum + amount)
            .unwrap_or(0.0.into())
    }

    /// Of a column, over the entries of a kind and a year where those are given.
    pub fn sum(&self, column: Column, kind: Option<Kind>, year: Option<&Term>) -> Term {
        let counts = |row: &&Row| {
            kind.is_none_or(|kind| row.entry.kind == kind)
                && year.is_none_or(|year| f64::from(row.entry.year()) == year.value)
        };
        let values = self.rows.iter().filter(counts).map(|row| match column {
            Column::Amount => row.amount.value,
            Column::PresentValue => row.present_value.value,
        });
        let range = |column| self.sheet.range(column, &self.places);
        let mut arguments = vec![range(column as u16)];
        arguments
            .extend(kind.map(|kind| format!("{},\"{}\"", range(KIND_COLUMN), words::kind(kind))));
        arguments.extend(
            year.and_then(Term::formula)
                .map(|year| format!("{},{year}", range(YEAR_COLUMN))),
        );
        let function = if arguments.len() > 1 { "SUMIFS" } else { "SUM" };
        // An empty sum is a negative zero.
        Term::cell(
            format!("{function}({})", arguments.join(",")),
            values.sum::<f64>() + 0.0,
        )
    }
}
