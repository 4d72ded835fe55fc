//! Plain tables and figures for the commands that list things.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

use crate::diagnostic::printable;
use crate::units::{grouped, rounded};

/// A heading that starts with `>` is set to the right, with its column.
pub(super) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(
        headings
            .iter()
            .map(|heading| heading.trim_start_matches('>')),
    );
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell)));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

pub(super) fn line(text: &str) -> String {
    printable(text).into_owned() + "\n"
}

pub(super) fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|text| line(&text)).collect()
}

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub(super) fn three_digits(value: f64) -> String {
    if value >= 1e3 || value <= 0.0 {
        return grouped(value);
    }
    let decimals = (2.0 - value.log10().floor()) as usize;
    format!("{value:.decimals$}")
}

pub(super) fn percent(share: f64) -> String {
    rounded(share * 100.0, 1)
}

/// A spreadsheet would run text that starts like a formula.
fn inert(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@'])
        && cell.parse::<f64>().is_err()
        && cell != "-";
    format!("{}{}", if is_formula { "'" } else { "" }, printable(cell))
}

pub(super) fn write_csv(
    records: impl IntoIterator<Item = Vec<String>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(out);
    records
        .into_iter()
        .try_for_each(|record| writer.write_record(record.iter().map(|cell| inert(cell))))?;
    writer.flush()
}

pub(super) fn csv(records: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut bytes = Vec::new();
    write_csv(records, &mut bytes).expect("memory can be written to");
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_negative_numbers_stay_numbers() {
        assert_eq!(
            csv([["=1+1", "-2.5", "a,b"].map(str::to_owned).to_vec()]),
            "'=1+1,-2.5,\"a,b\"\n"
        );
    }

    #[test]
    fn small_and_large_figures_keep_three_digits() {
        assert_eq!(
            [0.001_234, 1.5, 123.4, 12_345.6].map(three_digits),
            ["0.00123", "1.50", "123", "12,346"]
        );
    }
}
