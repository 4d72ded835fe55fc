//! `--json`, `--out` and `--pdf`: where a command's results go.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::{Staged, check_writable, print};
use super::pdf::Pdf;
use super::publish::save_files;
use crate::diagnostic::{Result, printable};
use crate::report::{self, files::Files};

#[derive(clap::Args)]
pub(super) struct Destination {
    /// Print JSON in place of the table, and save nothing unless --out is given
    #[arg(long)]
    pub json: bool,
    /// Where to save the results [default: results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    pub pdf: Pdf,
}

impl Destination {
    pub fn folder(&self) -> Option<&Path> {
        self.out.as_deref().or((!self.json).then_some(Path::new("results")))
    }

    /// Refuses before the work is done what could not be saved after it. `name` is the main file's.
    pub fn check(&self, name: &str) -> Result<()> {
        self.pdf.check(self.folder().is_some())?;
        self.folder().map_or(Ok(()), |folder| check_writable(&folder.join(name)))
    }

    /// Saves results as the JSON file `name` with their report, and prints them.
    pub fn deliver<T: serde::Serialize>(
        &self,
        name: &str,
        results: &T,
        report: fn(&T) -> Files,
        mut summary: String,
        out: &mut dyn Write,
    ) -> Result<()> {
        let json = report::json::of(results);
        if let Some(folder) = self.folder() {
            let (mut staged, files) = (Staged::default(), report(results));
            staged.add(&folder.join(name), &json)?;
            save_files(staged, folder, &files, &self.pdf)?;
            let others: String = files.others.iter().map(|(other, _)| format!(", {other}")).collect();
            let (stem, folder) = (files.stem, folder.to_string_lossy());
            summary += &format!("\nSaved {name}{others} and {stem}.html in {}.\n", printable(&folder));
        }
        print(out, if self.json { &json } else { &summary })
    }
}
