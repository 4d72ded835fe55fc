//! `--json`, `--out`, `--pdf` and `--force`: where a command's results go.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::{note, print};
use super::overwrite::{Overwrite, Signature};
use super::pdf::Pdf;
use super::save::{Staged, Target};
use crate::diagnostic::{Error, Result, printable};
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
    #[command(flatten)]
    pub overwrite: Overwrite,
}

impl Destination {
    pub fn folder(&self) -> Option<&Path> {
        self.out
            .as_deref()
            .or((!self.json).then_some(Path::new("results")))
    }

    /// Refuses before the work is done what could not be saved after it. `stem` is the page's.
    pub fn check(&self, names: &[&str], stem: &str) -> Result<()> {
        self.pdf.check(self.folder().is_some())?;
        let pages = [format!("{stem}.html"), format!("{stem}.pdf")];
        let pages = pages
            .iter()
            .take(if self.pdf.pdf { 2 } else { 1 })
            .map(String::as_str);
        names
            .iter()
            .copied()
            .chain(pages)
            .try_for_each(|name| self.check_file(name))
    }

    pub fn check_file(&self, name: &str) -> Result<()> {
        match self.folder() {
            Some(folder) => Target::in_results(&folder.join(name), self.overwrite).check(),
            None if self.overwrite.force => Err(Error::new(
                "--force replaces files, and --json alone saves none",
            )
            .help("add --out DIR")),
            None => Ok(()),
        }
    }

    /// Saves results as the JSON file `name` with their report, and then prints them.
    pub fn deliver<T: serde::Serialize>(
        &self,
        name: &str,
        results: &T,
        report: fn(&T) -> Files,
        mut summary: String,
        out: &mut dyn Write,
    ) -> Result<()> {
        let json = report::json::render(results);
        if let Some(folder) = self.folder() {
            let files = report(results);
            let mut staged = Staged::new(self.overwrite, Signature::ByName);
            staged.add(&folder.join(name), &json)?;
            save_report(staged, folder, &files, &self.pdf, self.overwrite)?;
            let others: String = files
                .others
                .iter()
                .map(|(other, _)| format!(", {other}"))
                .collect();
            let folder = folder.to_string_lossy();
            summary += &format!(
                "\nSaved {name}{others} and {}.html in {}.\n",
                files.stem,
                printable(&folder)
            );
        }
        print(out, if self.json { &json } else { &summary })
    }
}

/// Saves a report together with what is already staged, and gives the path of its page.
pub(super) fn save_report(
    mut staged: Staged,
    folder: &Path,
    files: &Files,
    pdf: &Pdf,
    overwrite: Overwrite,
) -> Result<PathBuf> {
    let page = folder.join(files.stem).with_extension("html");
    let printed = page.with_extension("pdf");
    let is_outdated = Signature::ByName.is_on(&printed)
        && std::fs::read(&page).is_ok_and(|old| old != files.page.as_bytes());
    let may_print = overwrite.check(&printed, Signature::ByName);
    staged.add(&page, &files.page)?;
    for (name, bytes) in &files.others {
        staged.add(&folder.join(name), bytes)?;
    }
    staged.commit_and_remove(files.absent.iter().map(|name| folder.join(name)))?;
    // The browser comes last, so that its failure does not cost the results of a long run.
    match pdf.print(&files.page)? {
        Some(bytes) => {
            may_print.and_then(|()| Target::in_results(&printed, overwrite).save(bytes))?
        }
        None if is_outdated => note(&format!(
            "{} shows earlier results; --pdf prints it again",
            printed.display()
        )),
        None => {}
    }
    Ok(page)
}
