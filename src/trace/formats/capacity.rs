//! The GPUs that each partition had on each day: a column `date`, and one for each partition.

use crate::diagnostic::Result;
use crate::table::{Cells, Clock, Table};
use crate::trace::fields::Field;
use crate::trace::format::Input;
use crate::trace::site::Site;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

fn partitions<'t>(table: &'t Table) -> impl Iterator<Item = Cells<'t>> {
    let is_named = |cells: &Cells| !["", "date", "total"].contains(&cells.name().key());
    table.all_columns().filter(is_named)
}

/// Only counts follow the date, and their names mean nothing else. A partition may be called `gpu`.
pub(super) fn recognises(input: &Input) -> bool {
    let head = input.document.head(40);
    Table::read(&head, &input.conventions, &|_| true).is_ok_and(|table| {
        let is_counts = |cells: Cells| {
            let has_meaning = Field::knows(cells.name())
                && !matches!(cells.name().key(), "gpu" | "cpu" | "interactive");
            !has_meaning && (0..table.rows()).all(|row| cells.count(row, u32::MAX).is_ok())
        };
        let has_days = table.rows() > 0
            && table.column("date").is_some_and(|cells| {
                !cells
                    .text(0)
                    .trim_end_matches(" 00:00:00.000")
                    .contains(':')
            });
        has_days && partitions(&table).count() > 1 && partitions(&table).all(is_counts)
    })
}

pub(super) fn read(
    input: &Input,
    spec: &TraceSpec,
    site: &mut Site,
    tally: &mut Tally,
) -> Result<()> {
    let table = Table::read(&input.document, &input.conventions, &|_| true)?;
    let clock = Clock::new(table.named("date")?, None).map_err(|bad| bad.placed(table.document))?;
    tally.each_row(&table, spec, None, |row, _| {
        let day = clock.required(row)?;
        for cells in partitions(&table) {
            let steps = site
                .history
                .entry(cells.name().text().to_owned())
                .or_default();
            steps.extend(cells.count(row, u32::MAX)?.map(|gpus| (day, gpus)));
        }
        Ok(())
    })?;
    site.history
        .values_mut()
        .for_each(|steps| steps.sort_unstable());
    Ok(())
}
