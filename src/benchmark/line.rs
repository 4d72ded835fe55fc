//! The cells of one run in a table, by the names of their columns.

use crate::demand::Lengths;
use crate::table::{Cells, Parsed, Table};
use crate::trace::Request;
use crate::units::Time;

/// A measure may be in any unit that its column names.
pub(super) fn key(column: &str) -> String {
    column.trim_end_matches("_ms").replace('_', "")
}

/// One row of a table, whose columns may be missing.
pub(super) struct Line<'t> {
    pub table: &'t Table<'t>,
    pub row: usize,
}

impl<'t> Line<'t> {
    fn get<T>(
        &self,
        column: &str,
        read: impl Fn(&Cells<'t>, usize) -> Parsed<Option<T>>,
    ) -> Parsed<Option<T>> {
        self.table
            .column(&key(column))
            .map_or(Ok(None), |cells| read(&cells, self.row))
    }

    pub fn text(&self, column: &str) -> Option<String> {
        self.table
            .column(&key(column))?
            .value(self.row)
            .map(str::to_owned)
    }

    pub fn count(&self, column: &str) -> Parsed<Option<u32>> {
        self.get(column, |cells, row| cells.count(row, u32::MAX))
    }

    pub fn number(&self, column: &str) -> Parsed<Option<f64>> {
        self.get(column, Cells::number)
    }

    /// The unit comes from the cell, else from the column's name, else from `usual`.
    pub fn millis(&self, column: &str, usual: Option<Time>) -> Parsed<Option<f64>> {
        self.get(column, |cells, row| {
            let Some((number, unit)) = cells.quantity(row)? else {
                return Ok(None);
            };
            let unit = if unit.is_empty() {
                cells.name().time_unit().or(usual)
            } else {
                format!("1{unit}").parse().ok()
            };
            let help = "end the column's name in _ms, and give milliseconds";
            unit.map(|unit| Some(number * unit.millis()))
                .ok_or_else(|| cells.bad(row, "has no unit of time", help))
        })
    }

    pub fn word<T>(
        &self,
        column: &str,
        choices: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Parsed<Option<T>> {
        self.get(column, |cells, row| {
            let Some(text) = cells.value(row) else {
                return Ok(None);
            };
            read(&text.to_lowercase())
                .map(Some)
                .ok_or_else(|| cells.bad(row, "is not known", format!("use {choices}")))
        })
    }

    /// One end alone stands for both.
    pub fn lengths(&self, min: &str, max: &str) -> Parsed<Option<Lengths>> {
        let at_least = |column, least: u32| {
            self.get(column, |cells, row| {
                match cells.count(row, Request::MOST_TOKENS)? {
                    Some(tokens) if tokens < least => {
                        Err(cells.bad(row, "is too small", format!("give {least} or more")))
                    }
                    tokens => Ok(tokens),
                }
            })
        };
        let min = at_least(min, 1)?;
        let max = at_least(max, min.unwrap_or(1))?;
        Ok(min
            .or(max)
            .zip(max.or(min))
            .map(|(min, max)| Lengths { min, max }))
    }
}
