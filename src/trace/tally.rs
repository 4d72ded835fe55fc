//! The account of a reading: every row is used, counted under a reason, or an error.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::document::Document;
use super::fields::Field;
use super::spec::TraceSpec;
use super::table::{BadCell, Clock, DateOrder, Name, Parsed, Table, TimeUnit};
use crate::diagnostic::{Error, Place, Result, Warning, WarningKind, suggest};
use crate::units::grouped;

/// What became of the rows that are not replayed, and what else the reader should know.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub format: &'static str,
    pub skipped: IndexMap<&'static str, u64>,
    pub warnings: Vec<Warning>,
    pub notes: Vec<String>,
    pub files: Vec<PathBuf>,
    /// The work was generated or described, not recorded.
    pub(super) is_assumed: bool,
    pub is_dated: Option<bool>,
    /// How the times were read, so that the file's later parts are read alike.
    pub(super) settled: (Option<TimeUnit>, Option<DateOrder>),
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

    /// Only the first warning of each kind is kept, or a glob would repeat it for every file.
    pub(crate) fn warn(&mut self, kind: WarningKind, message: impl Into<String>, remedy: impl Into<String>) {
        if self.warnings.iter().all(|warning| warning.kind != kind) {
            self.warnings.push(Warning::new(kind, message, remedy));
        }
    }

    pub(crate) fn set_clock(&mut self, clock: &Clock, table: &Table) -> Result<()> {
        self.settled = clock.settled();
        if clock.unit_is_assumed {
            let message = format!("the times in `{}` have no unit, and are read as seconds", clock.cells.name().text());
            self.warn(WarningKind::AssumedUnit, message, "set time_unit = \"s\", or \"ms\" if they are milliseconds");
        }
        if table.rows() > 0 && self.is_dated.replace(clock.is_dated).is_some_and(|before| before != clock.is_dated) {
            return Err(Error::new("some of the files have dates, and some do not")
                .at(Place::file(&table.document.path))
                .help("name only files from one source in a pattern"));
        }
        Ok(())
    }

    /// Calls `read` for each row that `where` keeps, and deals with those that cannot be read.
    pub(crate) fn each_row(
        &mut self,
        table: &Table,
        spec: &TraceSpec,
        mut read: impl FnMut(usize, &mut Self) -> Parsed<()>,
    ) -> Result<()> {
        table.set_aside.iter().for_each(|reason| self.skip(reason));
        for (line, cause) in &table.broken {
            let is_delimited = !table.header_text.is_empty();
            let help = if is_delimited {
                "put quotes around a cell that holds the separator"
            } else {
                "mend the row, or export again"
            };
            let error = Error::new(cause).help(help);
            self.bad_row(
                BadCell { error, line: *line, value: String::new(), is_ambiguous: false },
                table.document,
                spec,
            )?;
        }
        let mut filters = Vec::new();
        for (name, values) in &spec.filter {
            let field = Field::named(&Name::new(name));
            let mapped = field.and_then(|field| table.named(spec.columns.get(&field)?).ok());
            let by_field = || mapped.or_else(|| field?.find(table));
            filters.push((table.named(name).or_else(|error| by_field().ok_or(error))?, &values.0));
        }
        for row in 0..table.rows() {
            match filters.iter().find(|(cells, values)| !values.iter().any(|value| same(value, cells.text(row)))) {
                Some((cells, _)) => {
                    if self.passed_over.len() < 100 && !self.passed_over.contains(cells.text(row)) {
                        self.passed_over.insert(cells.text(row).to_owned());
                    }
                    self.skip("not matched by `where`");
                }
                None => read(row, self).or_else(|bad| self.bad_row(bad, table.document, spec))?,
            }
        }
        Ok(())
    }

    pub(crate) fn bad_row(&mut self, bad: BadCell, document: &Document, spec: &TraceSpec) -> Result<()> {
        if bad.is_ambiguous {
            return Err(bad.placed(document));
        }
        if !spec.skip_bad_rows {
            let help = format!("{}; skip_bad_rows = true leaves such rows out", bad.error.remedy().unwrap_or(""));
            return Err(bad.placed(document).help(help));
        }
        let (path, line) = (document.path.display(), bad.line);
        let message = format!("malformed rows are left out, the first at {path}:{line}: {}", bad.error.cause());
        self.warn(WarningKind::SkippedRows, message, "mend them if they are many: the load is too low without them");
        self.skip("malformed");
        Ok(())
    }

    pub(crate) fn listed_skips(&self) -> String {
        let counts = self.skipped.iter().map(|(reason, count)| format!("{} {reason}", grouped(*count as f64)));
        counts.collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn all_notes(&self) -> Vec<String> {
        let skipped = (!self.skipped.is_empty()).then(|| format!("Rows left out: {}.", self.listed_skips()));
        self.notes.iter().cloned().chain(skipped).collect()
    }

    pub(super) fn nothing_left(&self, spec: &TraceSpec, items: &str) -> Error {
        let typed = spec.filter.values().flat_map(|values| &values.0).next();
        let help = match typed {
            Some(typed) if self.skipped.len() == 1 && !self.passed_over.is_empty() => {
                format!("check `where`: {}", suggest(typed, &self.passed_over))
            }
            _ if self.skipped.is_empty() => "it has no rows; export it again, over a longer period".to_owned(),
            _ => format!("all rows were left out ({}); export a longer period, with whole jobs", self.listed_skips()),
        };
        Error::new(format!("{} holds no {items} to replay", spec.path)).help(help)
    }
}

pub(super) fn same(wanted: &str, cell: &str) -> bool {
    wanted.eq_ignore_ascii_case(cell) || cell.strip_suffix(".0") == Some(wanted)
}
