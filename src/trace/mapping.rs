//! Which column of a table holds which field.

use super::fields::Field;
use super::spec::TraceSpec;
use crate::diagnostic::{Error, Result, suggest};
use crate::table::{Cells, Clock, Parsed, Table};

/// The column that holds each field of one table.
pub(super) struct Columns<'t> {
    table: &'t Table<'t>,
    found: [Option<Cells<'t>>; Field::ALL.len()],
}

impl<'t> Columns<'t> {
    /// By the user's mapping alone if there is one, and otherwise by name.
    pub fn find(
        table: &'t Table<'t>,
        spec: &TraceSpec,
        fields: &[Field],
        kind: &str,
    ) -> Result<Self> {
        let mut found = [None; Field::ALL.len()];
        if spec.columns.is_empty() {
            for &field in fields {
                found[field as usize] = field.find(table);
            }
        }
        for (&field, name) in &spec.columns {
            if !fields.contains(&field) {
                let help = suggest(field.name(), fields.iter().map(|field| field.name()));
                return Err(Error::new(format!("{kind} have no `{}`", field.name()))
                    .help(help)
                    .under("columns"));
            }
            found[field as usize] = Some(table.named(name)?);
        }
        for cells in found.iter().flatten() {
            table.check_unique(cells)?;
        }
        Ok(Self { table, found })
    }

    pub fn get(&self, field: Field) -> Option<Cells<'t>> {
        self.found[field as usize]
    }

    pub fn set(&mut self, field: Field, cells: Option<Cells<'t>>) {
        self.found[field as usize] = cells;
    }

    /// `read` for a column that the table need not have.
    #[inline]
    pub fn optional<T>(
        &self,
        field: Field,
        row: usize,
        read: impl Fn(&Cells<'t>, usize) -> Parsed<Option<T>>,
    ) -> Parsed<Option<T>> {
        self.get(field).map_or(Ok(None), |cells| read(&cells, row))
    }

    #[inline]
    pub fn text(&self, field: Field, row: usize) -> Option<&'t str> {
        self.get(field)?.value(row)
    }

    /// A column of times that count as `clock`'s do.
    pub fn clock_beside(&self, field: Field, clock: &Clock<'t>) -> Result<Option<Clock<'t>>> {
        self.get(field)
            .map(|cells| clock.beside(cells))
            .transpose()
            .map_err(|bad| bad.placed(self.table.document))
    }

    pub fn required(&self, field: Field) -> Result<Cells<'t>> {
        self.get(field).ok_or_else(|| {
            let name = field.name();
            let columns = self.table.listed_names();
            let help = format!("name it in the trace's table, as in columns = {{ {name} = \"...\" }}; found {columns}");
            Error::new(format!("no column holds `{name}`")).at(self.table.header_place()).help(help)
        })
    }
}
