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
        line.contains('|')
            && has(|cell| date(cell).is_some())
            && (has(is_state) || line.contains("cpu="))
    })
}

pub(super) fn names(document: &Document, tally: &mut Tally) -> Result<Vec<&'static str>> {
    let sample = Sample::from_document(document);
    let mut found = sample.identify().ok_or_else(|| {
        Error::new(
            "the sacct export has no header, and its columns cannot be told from their content",
        )
        .at(document.place(1, ""))
        .help(
            "export without --noheader, or name the columns with header = \"JobID,Submit,...\" \
                 for this trace",
        )
    })?;
    found.sort_unstable();
    let mut names = vec![""; sample.width];
    // Only so that a separator in the last column does no harm.
    names[sample.width - 1] = "Extra";
    for &(column, name) in &found {
        names[column] = name;
    }
    let listed: Vec<String> = found
        .iter()
        .map(|(column, name)| format!("{} {name}", column + 1))
        .collect();
    tally.note(format!(
        "The export has no header. By their content its columns are: {}. `header` names them all.",
        listed.join(", ")
    ));
    Ok(names)
}

type Row<'a> = Vec<&'a str>;

/// The first jobs of an export that have the usual number of cells.
struct Sample<'a> {
    rows: Vec<Row<'a>>,
    width: usize,
}

impl<'a> Sample<'a> {
    fn from_document(document: &'a Document) -> Self {
        let lines = document.lines().take(2_000);
        let mut rows: Vec<Row> = lines
            .map(|(_, line)| line.split('|').take(200).collect())
            .collect();
        let mut widths: Vec<usize> = rows.iter().map(Vec::len).collect();
        widths.sort_unstable();
        let width = widths
            .get(widths.len().saturating_sub(1) / 2)
            .copied()
            .unwrap_or(0);
        rows.retain(|row| row.len() == width && !row[0].contains('.'));
        Self { rows, width }
    }

    /// Those in which over a quarter of the cells pass the test.
    fn columns(&self, test: impl Fn(&str) -> bool) -> Vec<usize> {
        let passing = |column: usize| self.rows.iter().filter(|row| test(row[column])).count();
        (0..self.width)
            .filter(|column| passing(*column) * 4 > self.rows.len())
            .collect()
    }

    /// The columns that can be told, with their names. `None` if one that is needed cannot.
    fn identify(&self) -> Option<Vec<(usize, &'static str)>> {
        let mut dates = self.columns(|cell| date(cell).is_some());
        let has_all_dates = |row: &&Row| dates.iter().all(|column| date(row[*column]).is_some());
        let ended: Vec<&Row> = self.rows.iter().filter(has_all_dates).collect();
        // Whatever their order in the export, these come in this order in time.
        dates.sort_by_key(|column| ended.iter().map(|row| seconds(row[*column])).sum::<i64>());
        let (submit, eligible, start, end) = match dates[..] {
            [submit, start, end] => (submit, None, start, end),
            [submit, eligible, start, end] => (submit, Some(eligible), start, end),
            _ => return None,
        };
        let (elapsed, limit) = self.elapsed_and_limit(&ended, start, end);
        let mut lists = self.resource_lists(&ended);
        let is_id =
            |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit()) && date(cell).is_none();
        let columns = [
            (Some(submit), "Submit"),
            (eligible, "Eligible"),
            (Some(start), "Start"),
            (Some(end), "End"),
            (self.columns(is_id).contains(&0).then_some(0), "JobID"),
            (elapsed, "Elapsed"),
            (limit, "Timelimit"),
            (self.columns(is_state).first().copied(), "State"),
            (Some(lists.pop()?), "AllocTRES"),
            (lists.pop(), "ReqTRES"),
        ];
        Some(
            columns
                .into_iter()
                .filter_map(|(column, name)| Some((column?, name)))
                .collect(),
        )
    }

    /// The elapsed time is mostly the end less the start, and a limit is in whole minutes.
    fn elapsed_and_limit(
        &self,
        ended: &[&Row],
        start: usize,
        end: usize,
    ) -> (Option<usize>, Option<usize>) {
        let run_time = |row: &Row| Time::from_secs(seconds(row[end]).abs_diff(seconds(row[start])));
        let matches = |column: &usize| {
            ended
                .iter()
                .filter(|row| length(row[*column]) == Some(run_time(row)))
                .count()
        };
        let lengths = self.columns(|cell| length(cell).is_some());
        let best = lengths.iter().copied().rev().max_by_key(matches);
        let elapsed = best.filter(|column| matches(column) * 2 >= ended.len());
        let is_in_minutes = |cell: &str| length(cell).is_none() || cell.ends_with(":00");
        let mut others = lengths
            .into_iter()
            .filter(|column| Some(*column) != elapsed);
        let limit = others.find(|column| self.rows.iter().all(|row| is_in_minutes(row[*column])));
        (elapsed, limit)
    }

    /// The allocation comes last: it is empty until the job starts, and then says at least as much
    /// as the request.
    fn resource_lists(&self, ended: &[&Row]) -> Vec<usize> {
        let mut lists = self.columns(|cell| cell.contains("cpu=") && cell.contains("node="));
        lists.sort_by_key(|&column| {
            let said: usize = ended.iter().map(|row| row[column].len()).sum();
            let empty = self
                .rows
                .iter()
                .filter(|row| row[column].is_empty())
                .count();
            (said, empty)
        });
        lists
    }
}

/// Of a date, since some fixed one.
fn seconds(cell: &str) -> i64 {
    date(cell).map_or(0, |date| date.duration_since(DateTime::default()).as_secs())
}

fn length(cell: &str) -> Option<Time> {
    clock_time(cell, Time::SECOND).filter(|_| cell.len() >= 5)
}
