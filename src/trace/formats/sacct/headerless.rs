//! Names the columns of `sacct --noheader --parsable2` from what they hold.

use jiff::civil::DateTime;

use crate::diagnostic::{Error, Result};
use crate::table::{Document, clock_time};
use crate::trace::tally::Tally;
use crate::units::Time;

const STATES: [&str; 10] = [
    "COMPLETED",
    "CANCELLED",
    "FAILED",
    "TIMEOUT",
    "RUNNING",
    "PENDING",
    "REQUEUED",
    "PREEMPTED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
];

fn date(cell: &str) -> Option<DateTime> {
    cell.contains('T').then(|| cell.parse().ok())?
}

fn is_state(cell: &str) -> bool {
    STATES.iter().any(|state| cell.starts_with(state))
}

pub(super) fn recognises(document: &Document) -> bool {
    document.lines().next().is_some_and(|(_, line)| {
        let has = |is: fn(&str) -> bool| line.split('|').any(is);
        line.contains('|') && has(|cell| date(cell).is_some()) && (has(is_state) || line.contains("cpu="))
    })
}

pub(super) fn names(document: &Document, tally: &mut Tally) -> Result<Vec<&'static str>> {
    let mut rows: Vec<Vec<&str>> =
        document.lines().take(2_000).map(|(_, line)| line.split('|').take(200).collect()).collect();
    let mut widths: Vec<usize> = rows.iter().map(Vec::len).collect();
    widths.sort_unstable();
    let width = widths.get(widths.len().saturating_sub(1) / 2).copied().unwrap_or(0);
    rows.retain(|row| row.len() == width && !row[0].contains('.'));
    let columns_of = |is: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..width).filter(|column| rows.iter().filter(|row| is(row[*column])).count() * 4 > rows.len()).collect()
    };
    let unclear = || {
        Error::new("the sacct export has no header, and its columns cannot be told from their content")
            .at(document.place(1, ""))
            .help("export without --noheader, or name the columns with header = \"JobID,Submit,...\" for this trace")
    };
    // Whatever their order in the export, these come in this order in time.
    let mut dates = columns_of(&|cell| date(cell).is_some());
    let dated: Vec<&Vec<&str>> =
        rows.iter().filter(|row| dates.iter().all(|column| date(row[*column]).is_some())).collect();
    let since = |row: &Vec<&str>, column: usize| {
        date(row[column]).map_or(0, |date| date.duration_since(DateTime::default()).as_secs())
    };
    dates.sort_by_key(|column| dated.iter().map(|row| since(row, *column)).sum::<i64>());
    let (mut found, start, end) = match dates[..] {
        [submit, start, end] => (vec![(submit, "Submit")], start, end),
        [submit, eligible, start, end] => (vec![(submit, "Submit"), (eligible, "Eligible")], start, end),
        _ => return Err(unclear()),
    };
    found.extend([(start, "Start"), (end, "End")]);
    let length = |cell: &str| clock_time(cell, Time::SECOND).filter(|_| cell.len() >= 5);
    let fits = |column: &usize| {
        dated
            .iter()
            .filter(|row| length(row[*column]) == Some(Time::from_secs(since(row, end).abs_diff(since(row, start)))))
            .count()
    };
    let lengths = columns_of(&|cell| length(cell).is_some());
    let elapsed = lengths.iter().copied().rev().max_by_key(fits).filter(|column| fits(column) * 2 >= dated.len());
    let in_minutes = |column: &usize| {
        Some(*column) != elapsed
            && rows.iter().all(|row| length(row[*column]).is_none() || row[*column].ends_with(":00"))
    };
    // An allocation is empty until the job starts, and then says at least as much as the request.
    let mut lists = columns_of(&|cell| cell.contains("cpu=") && cell.contains("node="));
    lists.sort_by_key(|column| {
        (
            dated.iter().map(|row| row[*column].len()).sum::<usize>(),
            rows.iter().filter(|row| row[*column].is_empty()).count(),
        )
    });
    let is_id = |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit()) && date(cell).is_none();
    let optional = [
        (columns_of(&is_id).first().copied().filter(|column| *column == 0), "JobID"),
        (elapsed, "Elapsed"),
        (lengths.into_iter().find(in_minutes), "Timelimit"),
        (columns_of(&is_state).first().copied(), "State"),
        (Some(lists.pop().ok_or_else(unclear)?), "AllocTRES"),
        (lists.pop(), "ReqTRES"),
    ];
    found.extend(optional.into_iter().filter_map(|(column, name)| Some((column?, name))));
    found.sort_unstable();
    let mut names = vec![""; width];
    // Only so that a separator in the last column does no harm.
    names[width - 1] = "Extra";
    found.iter().for_each(|(column, name)| names[*column] = name);
    let listed: Vec<String> = found.iter().map(|(column, name)| format!("{} {name}", column + 1)).collect();
    tally.note(format!(
        "The export has no header. By their content its columns are: {}. `header` names them all.",
        listed.join(", ")
    ));
    Ok(names)
}
