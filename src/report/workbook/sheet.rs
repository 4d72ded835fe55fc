//! A sheet that is filled row by row, and hands back a reference to each number.

use std::ops::RangeInclusive;

use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, Formula, Worksheet, XlsxError, utility};

use super::term::Term;
use crate::report::chart::short;

/// Excel's limit for a cell, where every letter takes two units.
const MOST_LETTERS: usize = 16_000;
const LINE_POINTS: f64 = 15.0;
const MOST_LINES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Title,
    Heading,
    /// Over numbers.
    Column,
    Wrapped,
    Bold,
    Whole,
    Total,
    /// Beside its label in a wide column.
    Key,
    Decimal,
    Factor,
    /// A number of days from the end of 1899.
    Date,
    InputAmount,
    InputShare,
    InputNumber,
}

impl Style {
    fn format(self) -> Format {
        let plain = Format::new().set_align(FormatAlign::Top);
        let heading = || {
            plain
                .clone()
                .set_bold()
                .set_background_color("#E9ECF0")
                .set_text_wrap()
        };
        let input = |digits| {
            plain
                .clone()
                .set_font_color("#0000C0")
                .set_background_color("#FFF6D6")
                .set_num_format(digits)
        };
        match self {
            Self::Plain => plain,
            Self::Title => plain.set_bold().set_font_size(14),
            Self::Heading => heading(),
            Self::Column => heading().set_align(FormatAlign::Right),
            Self::Wrapped => plain.set_text_wrap().set_align(FormatAlign::Left),
            Self::Bold => plain.set_bold(),
            Self::Whole => plain.set_num_format("#,##0").set_align(FormatAlign::Right),
            Self::Total => plain
                .set_bold()
                .set_num_format("#,##0")
                .set_border_top(FormatBorder::Thin),
            Self::Key => plain.set_num_format("#,##0").set_align(FormatAlign::Left),
            Self::Decimal => plain.set_num_format("#,##0.0#"),
            Self::Date => plain
                .set_num_format("yyyy-mm-dd")
                .set_align(FormatAlign::Left),
            Self::Factor => plain.set_num_format("0.0000"),
            Self::InputAmount => input("#,##0.00##"),
            Self::InputShare => input("0.0#%"),
            Self::InputNumber => input("General"),
        }
    }
}

enum Content {
    Text(String),
    Number(Term),
}

pub(super) struct Sheet {
    name: &'static str,
    /// The last is for all further columns.
    widths: &'static [u16],
    rows: Vec<Vec<(Content, Style)>>,
}

impl Sheet {
    pub fn new(name: &'static str, widths: &'static [u16], title: &str) -> Self {
        let mut sheet = Self {
            name,
            widths,
            rows: Vec::new(),
        };
        sheet.row(title, Style::Title);
        sheet
    }

    pub fn row(&mut self, label: &str, style: Style) -> &mut Self {
        self.rows.push(Vec::new());
        self.text(label, style)
    }

    pub fn line(&mut self, label: &str) -> &mut Self {
        self.row(label, Style::Plain)
    }

    /// After an empty row. A heading that starts with `>` is over numbers.
    pub fn headings(&mut self, first: &str, others: &[&str]) -> &mut Self {
        self.line("").row(first, Style::Heading);
        for heading in others {
            self.text(
                heading.trim_start_matches('>'),
                if heading.starts_with('>') {
                    Style::Column
                } else {
                    Style::Heading
                },
            );
        }
        self
    }

    fn push(&mut self, content: Content, style: Style) -> (usize, usize) {
        let row = self.rows.len() - 1;
        self.rows[row].push((content, style));
        (row, self.rows[row].len() - 1)
    }

    pub fn text(&mut self, text: &str, style: Style) -> &mut Self {
        self.push(Content::Text(text.to_owned()), style);
        self
    }

    pub fn skip(&mut self, cells: usize) -> &mut Self {
        (0..cells).fold(self, |sheet, _| sheet.text("", Style::Plain))
    }

    pub fn number(&mut self, term: impl Into<Term>, style: Style) -> Term {
        let term = term.into();
        let value = term.value;
        let (row, column) = self.push(Content::Number(term), style);
        Term::cell(
            format!(
                "'{}'!{}",
                self.name,
                utility::row_col_to_cell(row as u32, column as u16)
            ),
            value,
        )
    }

    /// The place, from 0, of the row that is being filled.
    pub fn last_row(&self) -> usize {
        self.rows.len() - 1
    }

    /// The address of part of a column.
    pub fn range(&self, column: u16, rows: &RangeInclusive<usize>) -> String {
        let (first, last) = (*rows.start() as u32, *rows.end() as u32);
        format!(
            "'{}'!{}",
            self.name,
            utility::cell_range_absolute(first, column, last, column)
        )
    }

    fn width(&self, column: usize) -> u16 {
        self.widths[column.min(self.widths.len() - 1)]
    }

    fn lines(&self, cells: &[(Content, Style)]) -> usize {
        let lines = cells.iter().enumerate().map(|(column, cell)| match cell {
            (Content::Text(text), Style::Wrapped | Style::Heading) => {
                text.chars().count().div_ceil(self.width(column).into())
            }
            _ => 1,
        });
        lines.max().unwrap_or(1)
    }

    pub fn written(&self) -> Result<Worksheet, XlsxError> {
        let mut sheet = blank(self.name)?;
        let own = format!("'{}'!", self.name);
        for (cells, row) in self.rows.iter().zip(0..) {
            // LibreOffice does not always fit a row to its wrapped text.
            let lines = self.lines(cells);
            if lines > 1 {
                sheet.set_row_height(row, LINE_POINTS * lines.min(MOST_LINES) as f64)?;
            }
            for ((content, style), column) in cells.iter().zip(0..) {
                let format = style.format();
                match content {
                    Content::Text(text) => {
                        sheet.write_string_with_format(row, column, inert(text), &format)
                    }
                    Content::Number(term) => match term.formula() {
                        Some(text) => {
                            let formula = Formula::new(text.replace(&own, ""))
                                .set_result(term.value.to_string());
                            sheet.write_formula_with_format(row, column, formula, &format)
                        }
                        None => sheet.write_number_with_format(row, column, term.value, &format),
                    },
                }?;
            }
        }
        for column in 0..self.rows.iter().map(Vec::len).max().unwrap_or(0) {
            sheet.set_column_width(column as u16, self.width(column))?;
        }
        sheet
            .set_screen_gridlines(false)
            .set_print_fit_to_pages(1, 0);
        Ok(sheet)
    }
}

pub(super) fn blank(name: &str) -> Result<Worksheet, XlsxError> {
    let mut sheet = Worksheet::new();
    sheet.set_name(name)?.set_landscape();
    Ok(sheet)
}

pub(super) fn heading_format() -> Format {
    Style::Heading.format()
}

/// The library copies text between `<r>` and `</r>` into the file as markup.
pub(super) fn inert(text: &str) -> String {
    short(text, MOST_LETTERS) + if text.contains("</r>") { " " } else { "" }
}
