//! The account of a reading: every row is used, counted under a reason, or an error.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::coverage::{Extent, Origin};
use super::fields::Field;
use super::spec::TraceSpec;
use crate::diagnostic::{Error, Place, Result, Warning, WarningKind, suggest};
use crate::table::{
    BadCell, Cells, Clock, Document, Moment, Name, Parsed, Table, TimeFormat, shortened,
};
use crate::units::{Time, grouped};

/// A clock that was never set gives a time in 1970, in some zone.
pub(super) const UNSET_CLOCK: Moment = Moment(Time::YEAR.nanos() as i64);

/// What became of the rows that are not replayed, and what else the reader should know.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub format: &'static str,
    pub skipped: IndexMap<&'static str, u64>,
    pub warnings: Vec<Warning>,
    pub notes: Vec<String>,
    pub files: Vec<PathBuf>,
    /// The work was generated or described, not recorded.
    pub is_assumed: bool,
    pub is_dated: Option<bool>,
    pub origin: Option<Origin>,
    /// The trace's `scale` was applied while its arrivals were generated.
    pub is_scaled: bool,
    /// Of the rows that `where` passed over.
    pub(super) others: Option<Extent>,
    /// How the times were read, so that the file's later parts are read alike.
    pub(super) time_format: TimeFormat,
    /// The values that `where` met, to suggest if none matched.
    pub(super) passed_over: indexmap::IndexSet<String>,
}

impl Tally {
    pub(crate) fn skip(&mut self, reason: &'static str) {
        self.skip_many(reason, 1);
    }

    pub(crate) fn skip_many(&mut self, reason: &'static str, rows: usize) {
        if rows > 0 {
            *self.skipped.entry(reason).or_default() += rows as u64;
        }
    }

    pub(crate) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Only the first warning with each remedy is kept, or a glob would repeat it for every file.
    pub(crate) fn warn(
        &mut self,
        kind: WarningKind,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        let remedy = remedy.into();
        let is_same = |warning: &Warning| warning.kind == kind && warning.remedy == remedy;
        if !self.warnings.iter().any(is_same) {
            self.warnings.push(Warning::new(kind, message, remedy));
        }
    }

    /// For a resource or a key that may stand for GPUs, and is passed over.
    pub(super) fn warn_of_unread(&mut self, name: &str) {
        self.warn(
            WarningKind::UnknownRows,
            format!(
                "some jobs ask for `{}`, which may stand for GPUs and is not counted",
                shortened(name)
            ),
            "if it does, give those jobs as a table, with their GPUs in `gpus`",
        );
    }

    pub(crate) fn set_clock(&mut self, clock: &Clock, table: &Table) -> Result<()> {
        self.time_format = clock.format();
        if clock.unit_is_assumed {
            let message = format!(
                "the times in `{}` have no unit, and are read as seconds",
                clock.cells.name().text()
            );
            self.warn(
                WarningKind::AssumedUnit,
                message,
                "set time_unit = \"s\", or \"ms\" if they are milliseconds",
            );
        }
        if table.rows() > 0
            && self
                .is_dated
                .replace(clock.is_dated)
                .is_some_and(|before| before != clock.is_dated)
        {
            return Err(Error::new("some of the files have dates, and some do not")
                .at(Place::file(&table.document.path))
                .help("name only files from one source in a pattern"));
        }
        Ok(())
    }

    /// Calls `read` for each row that `where` keeps, and deals with those that cannot be read.
    /// `clock` gives the rows' arrivals, if they are work.
    pub(crate) fn each_row(
        &mut self,
        table: &Table,
        spec: &TraceSpec,
        clock: Option<&Clock>,
        mut read: impl FnMut(usize, &mut Self) -> Parsed<()>,
    ) -> Result<()> {
        for reason in &table.set_aside {
            self.skip(reason);
        }
        let is_delimited = !table.header_text.is_empty();
        let help = if is_delimited {
            "put quotes around a cell that holds the separator"
        } else {
            "mend the row, or export again"
        };
        for (line, cause) in &table.broken {
            self.bad_row(
                BadCell::in_line(*line, Error::new(cause).help(help)),
                table.document,
                spec,
            )?;
        }
        let mut filters = Vec::new();
        for (name, values) in &spec.filter {
            filters.push((filtered_column(table, name, spec)?, values));
        }
        for row in 0..table.rows() {
            if let Some((cells, _)) = filters
                .iter()
                .find(|(cells, values)| !values.accepts(cells.text(row)))
            {
                self.pass_over(cells.text(row));
                // A time that cannot be read is a fault only in a row that is replayed.
                if let Some(Ok(Some(moment))) = clock.map(|clock| clock.moment(row)) {
                    self.note_other_row(moment);
                }
            } else if let Err(bad) = read(row, self) {
                self.bad_row(bad, table.document, spec)?;
            }
        }
        Ok(())
    }

    pub(super) fn note_other_row(&mut self, moment: Moment) {
        if self.is_dated == Some(true) && moment < UNSET_CLOCK {
            return;
        }
        let row = Extent::at(moment);
        self.others = Some(self.others.map_or(row, |others| others.joined(row)));
    }

    fn pass_over(&mut self, value: &str) {
        const MOST_KEPT: usize = 100;
        if self.passed_over.len() < MOST_KEPT && !self.passed_over.contains(value) {
            self.passed_over.insert(value.to_owned());
        }
        self.skip("not matched by `where`");
    }

    pub(crate) fn bad_row(
        &mut self,
        bad: BadCell,
        document: &Document,
        spec: &TraceSpec,
    ) -> Result<()> {
        if bad.is_ambiguous {
            return Err(bad.placed(document));
        }
        if !spec.skip_bad_rows {
            let help = format!(
                "{}; skip_bad_rows = true leaves such rows out",
                bad.error.remedy().unwrap_or("")
            );
            return Err(bad.placed(document).help(help));
        }
        let path = document.path.display();
        let line = bad.line;
        let message = format!(
            "malformed rows are left out, the first at {path}:{line}: {}",
            bad.error.cause()
        );
        self.warn(
            WarningKind::SkippedRows,
            message,
            "mend them if they are many: the load is too low without them",
        );
        self.skip("malformed");
        Ok(())
    }

    pub(crate) fn listed_skips(&self) -> String {
        let counts = self
            .skipped
            .iter()
            .map(|(reason, count)| format!("{} {reason}", grouped(*count as f64)));
        counts.collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn all_notes(&self) -> Vec<String> {
        let skipped =
            (!self.skipped.is_empty()).then(|| format!("Rows left out: {}.", self.listed_skips()));
        self.notes.iter().cloned().chain(skipped).collect()
    }

    pub(super) fn nothing_left(&self, spec: &TraceSpec, items: &str) -> Error {
        let typed = spec.filter.values().flat_map(|values| &values.0).next();
        let help = match typed {
            Some(typed) if self.skipped.len() == 1 && !self.passed_over.is_empty() => {
                format!("check `where`: {}", suggest(typed, &self.passed_over))
            }
            _ if self.skipped.is_empty() => {
                "it has no rows; export it again, over a longer period".to_owned()
            }
            _ => format!(
                "all rows were left out ({}); export a longer period, with whole jobs",
                self.listed_skips()
            ),
        };
        Error::new(format!("{} holds no {items} to replay", spec.path)).help(help)
    }
}

/// A key of `where` is the name of a column, or else of a field.
fn filtered_column<'t>(table: &'t Table, name: &str, spec: &TraceSpec) -> Result<Cells<'t>> {
    table.named(name).or_else(|error| {
        let Some(field) = Field::named(&Name::new(name)) else {
            return Err(error);
        };
        let mapped = spec
            .columns
            .get(&field)
            .and_then(|column| table.named(column).ok());
        mapped.or_else(|| field.find(table)).ok_or(error)
    })
}
