//! The GPUs that each partition had on each day: a column `date`, and one for each partition.

use crate::diagnostic::Result;
use crate::table::{Cells, Clock, Document, Name, Table};
use crate::trace::fields::Field;
use crate::trace::format::Input;
use crate::trace::site::Site;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

/// Partitions may have any name, so the header is first found by its `date` alone.
fn read_table<'a>(document: &'a Document, input: &'a Input) -> Result<Table<'a>> {
    let header = Table::read(document, &input.conventions, &|name| name.is("date"))?;
    let is_named = |name: &Name| header.names().any(|own| own == name.text());
    Table::read(document, &input.conventions, &is_named)
}

/// The columns that hold counts on most days, which leaves out remarks.
fn partitions<'t>(table: &'t Table) -> Vec<Cells<'t>> {
    let is_partition = |cells: &Cells| {
        let counts = (0..table.rows()).filter_map(|row| cells.count(row, u32::MAX).ok());
        let (filled, blank): (Vec<_>, Vec<_>) = counts.partition(Option::is_some);
        filled.len() * 2 > table.rows() - blank.len()
            && !["", "date", "total"].contains(&cells.name().key())
    };
    table.all_columns().filter(is_partition).collect()
}

/// Counts follow the date, and no name means anything else. A partition may be called `gpu`.
pub(super) fn recognises(input: &Input) -> bool {
    let head = input.document.head(40);
    read_table(&head, input).is_ok_and(|table| {
        let has_meaning = |cells: Cells| {
            Field::knows(cells.name())
                && !matches!(cells.name().key(), "date" | "gpu" | "cpu" | "interactive")
        };
        let has_days = table.rows() > 0
            && table.column("date").is_some_and(|cells| {
                !cells
                    .text(0)
                    .trim_end_matches(" 00:00:00.000")
                    .contains(':')
            });
        has_days && partitions(&table).len() > 1 && !table.all_columns().any(has_meaning)
    })
}

pub(super) fn read(
    input: &Input,
    spec: &TraceSpec,
    site: &mut Site,
    tally: &mut Tally,
) -> Result<()> {
    let table = read_table(&input.document, input)?;
    let partitions = partitions(&table);
    let dates = table.named("date")?;
    let clock = Clock::new(dates, None).map_err(|bad| bad.placed(table.document))?;
    if !clock.is_dated {
        let help = "save the column as dates, such as 2026-03-16";
        return Err(dates.bad(0, "is not a date", help).placed(table.document));
    }
    tally.each_row(&table, spec, None, |row, _| {
        let day = clock.required(row)?;
        for cells in &partitions {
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
