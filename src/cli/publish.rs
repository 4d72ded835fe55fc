//! Printing and saving the results of a study.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::{Staged, print, warn};
use crate::diagnostic::{Result, printable};
use crate::plan::results::Results;
use crate::report;

#[derive(clap::Args)]
pub(super) struct Publish {
    /// Print JSON in place of the table, and save nothing unless --out is given
    #[arg(long)]
    json: bool,
    /// Where to save the results [default: results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Publish {
    pub fn folder(&self) -> Option<&Path> {
        self.out.as_deref().or((!self.json).then_some(Path::new("results")))
    }

    pub fn results(&self, results: &Results, out: &mut dyn Write) -> Result<()> {
        results.warnings.iter().for_each(warn);
        let json = report::json::of(results);
        print(out, &if self.json { json.clone() } else { report::table::of(results) })?;
        let Some(folder) = self.folder() else { return Ok(()) };
        let mut staged = Staged::default();
        staged.add(&folder.join("results.json"), json)?;
        staged.add(&folder.join("designs.csv"), report::designs_csv::of(results))?;
        staged.commit()?;
        if self.json { Ok(()) } else { print(out, &format!("\nSaved in {}\n", printable(&folder.to_string_lossy()))) }
    }
}
