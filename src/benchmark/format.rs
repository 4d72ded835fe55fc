//! What each format says of itself, and what it makes of a file.

use serde_json::Value;

use super::partial_run::PartialRun;
use crate::diagnostic::{Place, Result};
use crate::table::{Name, Parsed, Table};

pub(super) enum Format {
    /// A file may hold several values, and each is told and read alone.
    Json {
        recognises: fn(&Value) -> bool,
        read: fn(&Value, &Place, &mut Findings) -> Result<()>,
    },
    Table {
        /// Its columns, by which the header is found.
        knows: fn(&Name) -> bool,
        recognises: fn(&Table) -> bool,
        read: fn(&Table, &mut Findings) -> Result<()>,
    },
}

/// What a reader makes of one file.
#[derive(Default)]
pub(super) struct Findings {
    pub runs: Vec<(PartialRun, Place)>,
    pub notes: Vec<String>,
}

impl Findings {
    /// Failures return early or late, so a few of them already bend the times.
    const MOST_FAILED: f64 = 0.01;

    /// Whether a run can be used. If not, says why.
    pub fn accepts(&mut self, run: &str, succeeded: f64, failed: f64) -> bool {
        let is_sound = succeeded > 0.0 && failed <= (succeeded + failed) * Self::MOST_FAILED;
        if !is_sound {
            self.notes.push(format!(
                "{run} is left out: {succeeded} requests succeeded and {failed} failed"
            ));
        }
        is_sound
    }
}

/// Turns each row of a table into a run, or into nothing.
pub(super) fn each_row(
    table: &Table,
    findings: &mut Findings,
    mut read: impl FnMut(usize, &mut Findings) -> Parsed<Option<PartialRun>>,
) -> Result<()> {
    for row in 0..table.rows() {
        if let Some(partial) = read(row, findings).map_err(|bad| bad.placed(table.document))? {
            findings.runs.push((
                partial,
                Place::line(&table.document.path, table.line(row) as usize),
            ));
        }
    }
    Ok(())
}
