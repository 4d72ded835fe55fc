//! A study's results as a workbook, in which the featured design's costs are live formulas.

mod cash_flow;
mod entries;
mod inputs;
mod materials;
mod sheet;
mod term;

use cash_flow::CashFlow;
use entries::Entries;
use inputs::Inputs;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
use sheet::{Sheet, Style, inert};

use super::designs_csv::{self, Cell};
use super::{procurement, rivals, words};
use crate::diagnostic::{Error, Result};
use crate::ledger::Ledger;
use crate::results::Results;

/// Excel's limits, less the row of headings.
const MOST_ROWS: usize = 1_048_575;
const MOST_COLUMNS: usize = 16_384;

pub(super) fn render(results: &Results, designs: &designs_csv::Grid) -> Result<Vec<u8>> {
    write(results, designs).map_err(|error| {
        Error::new(format!("cannot make the workbook: {error}"))
            .help("--json prints the results without it")
    })
}

fn write(results: &Results, grid: &designs_csv::Grid) -> Result<Vec<u8>, XlsxError> {
    let mut summary = Sheet::new("Summary", &[40, 100], &results.name);
    summary
        .line("")
        .row("The decision", Style::Bold)
        .text(&procurement::answer(results), Style::Wrapped);
    for caution in &results.thin_evidence {
        summary
            .row("Indicative only", Style::Bold)
            .text(&words::advice(caution), Style::Wrapped);
    }
    for cheaper in rivals::cheaper(results) {
        summary
            .row("There is a cheaper way", Style::Bold)
            .text(&cheaper, Style::Wrapped);
    }
    for (question, answer) in procurement::facts(results) {
        summary
            .line(question)
            .text(&answer.replace('`', ""), Style::Wrapped);
    }
    let costs = costs(results, &mut summary);
    let mut book = Workbook::new();
    // The time of saving would make two runs differ.
    book.set_properties(
        &DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?),
    );
    for sheet in [summary].iter().chain(&costs) {
        book.push_worksheet(sheet.written()?);
    }
    book.push_worksheet(designs(grid)?);
    book.push_worksheet(assumptions(results).written()?);
    book.save_to_buffer()
}

fn costs(results: &Results, summary: &mut Sheet) -> Vec<Sheet> {
    let Some((design, featured)) = results.featured_design().zip(results.featured.as_ref()) else {
        return Vec::new();
    };
    let label = results.label(&design.name);
    let title = |what: &str| format!("{what}, in {}: {label}", results.finance.currency);
    let all = design
        .cost
        .ledger
        .entries()
        .chain(featured.terms.unpriced.entries());
    let ledger: Ledger = all.cloned().collect();
    let inputs = Inputs::new(results, design, &featured.terms, &ledger);
    let entries = Entries::new(&title("Ledger"), &ledger, &inputs, &results.finance);
    let flow = CashFlow::new(
        &title("Cash flow"),
        results,
        design.cost.years.len() as u32,
        &ledger,
        &entries,
        &inputs.rates.discount,
    );
    let materials = materials::bill(&title("Bill of materials"), design, &entries);
    let heading = format!(
        "{}, in {}. These follow the sheet Inputs; the sentences above do not.",
        label, results.finance.currency
    );
    summary
        .headings("Costs", &[])
        .text(&heading, Style::Heading);
    summary.line("Upfront").number(&flow.upfront, Style::Key);
    summary
        .line("Running cost in the first year")
        .number(&flow.first_year, Style::Key);
    let total = summary
        .line("Total cost, present value")
        .number(&flow.total, Style::Key);
    let reported = summary
        .line("Total cost in the report")
        .number(design.cost.total, Style::Key);
    summary
        .line("Difference")
        .number((total - reported).cents(), Style::Key);
    vec![inputs.sheet, entries.sheet, flow.sheet, materials]
}

fn designs((headings, rows): &designs_csv::Grid) -> Result<Worksheet, XlsxError> {
    let mut sheet = sheet::blank("Designs")?;
    let whole = Format::new().set_num_format("#,##0");
    let heading_format = sheet::heading_format();
    let columns = headings.len().min(MOST_COLUMNS);
    for (heading, column) in headings.iter().take(columns).zip(0..) {
        sheet.write_string_with_format(0, column, inert(heading), &heading_format)?;
        sheet.set_column_width(
            column,
            if column == 0 {
                40
            } else {
                heading.len().clamp(10, 32) as u16 + 3
            },
        )?;
        if ["upfront", "per_year", "total", "energy_kwh_per_year"].contains(&heading.as_str()) {
            sheet.set_column_format(column, &whole)?;
        }
    }
    for (cells, row) in rows.iter().take(MOST_ROWS).zip(1..) {
        for (cell, column) in cells.iter().take(columns).zip(0..) {
            match cell {
                Cell::Text(text) => sheet.write_string(row, column, inert(text))?,
                Cell::Number(number) => {
                    sheet.write_number(row, column, (number * 1e6).round() / 1e6)?
                }
                Cell::Empty => continue,
            };
        }
    }
    sheet.set_freeze_panes(1, 1)?.autofilter(
        0,
        0,
        rows.len().min(MOST_ROWS) as u32,
        columns.saturating_sub(1) as u16,
    )?;
    Ok(sheet)
}

fn assumptions(results: &Results) -> Sheet {
    let mut sheet = Sheet::new(
        "Assumptions",
        &[36, 40, 80],
        "Assumptions, as the study was run",
    );
    sheet.headings("Assumption", &["Value", "Source"]);
    for [name, value, source] in procurement::assumptions(results) {
        sheet
            .row(&name, Style::Wrapped)
            .text(&value, Style::Wrapped)
            .text(&source, Style::Wrapped);
    }
    if !results.warnings.is_empty() {
        sheet.headings("Warnings", &["", ""]);
        for warning in &results.warnings {
            sheet.line(&words::advice(warning));
        }
    }
    sheet
}
