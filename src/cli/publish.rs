//! Printing and saving the results of a study.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::destination::Destination;
use super::output::{Staged, note, print, save_with, warn};
use super::pdf::Pdf;
use super::refuse;
use crate::diagnostic::{Error, Result, printable};
use crate::plan::Replay;
use crate::plan::results::{Featured, Results};
use crate::report;
use crate::report::files::Files;
use crate::sim::Detail;
use crate::study::Study;

const SAVED: &str = "results.json";

#[derive(clap::Args)]
pub(super) struct Publish {
    #[command(flatten)]
    pub destination: Destination,
    /// Also save the recommended design in detail, as KIND.csv
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    csv: Vec<Rows>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Rows {
    Jobs,
    Requests,
    Timeline,
}

impl Publish {
    /// For results that come without their study, so that nothing can be replayed.
    pub fn without_rows(destination: Destination) -> Self {
        Self { destination, csv: Vec::new() }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.destination.folder()
    }

    pub fn wants_rows(&self) -> bool {
        !self.csv.is_empty()
    }

    /// Refuses before the work is done what could not be saved after it.
    pub fn check(&self) -> Result<()> {
        if self.wants_rows() && self.folder().is_none() {
            return Err(Error::new("--csv saves files, and --json alone saves none").help("add --out DIR"));
        }
        self.destination.check(SAVED)
    }

    pub fn check_rows(&self, study: &Study) -> Result<()> {
        let work = &study.workloads;
        refuse(&[("--csv jobs", self.csv.contains(&Rows::Jobs) && work.streams.is_empty())], "a study without jobs")?;
        let has_no_requests = self.csv.contains(&Rows::Requests) && work.services.is_empty();
        refuse(&[("--csv requests", has_no_requests)], "a study without services")
    }

    fn add_rows(&self, staged: &mut Staged, folder: &Path, study: Option<&Study>, featured: &Featured) -> Result<()> {
        let [jobs, requests, timeline] =
            [Rows::Jobs, Rows::Requests, Rows::Timeline].map(|rows| self.csv.contains(&rows));
        if timeline {
            staged.add_with(&folder.join("timeline.csv"), &|file| report::records::timeline(featured, file))?;
        }
        let Some(study) = study.filter(|_| jobs || requests) else { return Ok(()) };
        let replay = Replay::of(study, featured, Detail { jobs, requests, timeline: false })?;
        if jobs {
            staged.add_with(&folder.join("jobs.csv"), &|file| report::records::jobs(&replay, file))?;
        }
        if requests {
            staged.add_with(&folder.join("requests.csv"), &|file| report::records::requests(&replay, file))?;
        }
        Ok(())
    }

    pub fn results(&self, study: Option<&Study>, results: &Results, out: &mut dyn Write) -> Result<()> {
        results.warnings.iter().for_each(warn);
        print(out, &if self.destination.json { report::json::of(results) } else { report::table::of(results) })?;
        let Some(folder) = self.folder() else { return Ok(()) };
        let (json, files) = rayon::join(|| report::json::of(results), || report::files::of_study(results));
        let mut staged = Staged::default();
        staged.add(&folder.join(SAVED), json)?;
        results.featured.iter().try_for_each(|featured| self.add_rows(&mut staged, folder, study, featured))?;
        let page = save_files(staged, folder, &files?, &self.destination.pdf)?;
        let [folder, page] = [folder, &page].map(|path| printable(&path.to_string_lossy()).into_owned());
        if self.destination.json { Ok(()) } else { print(out, &format!("\nSaved in {folder}. The report is {page}\n")) }
    }
}

/// Saves a report together with what is already staged, and gives the path of its page.
pub(super) fn save_files(mut staged: Staged, folder: &Path, files: &Files, pdf: &Pdf) -> Result<PathBuf> {
    let [page, printed] = ["html", "pdf"].map(|extension| folder.join(files.stem).with_extension(extension));
    let is_outdated = printed.is_file() && !holds(&page, &files.page);
    staged.add(&page, &files.page)?;
    files.others.iter().try_for_each(|(name, bytes)| staged.add(&folder.join(name), bytes))?;
    staged.commit()?;
    // A layout left from an earlier answer could be applied by mistake. A file that we did not write stays.
    for (path, _) in files.absent.iter().map(|(name, start)| (folder.join(name), start)).filter(|it| holds(&it.0, it.1))
    {
        std::fs::remove_file(&path).map_err(|error| Error::io("remove", &path, &error))?;
    }
    // The browser comes last, so that its failure does not cost the results of a long run.
    match pdf.of(&files.page)? {
        Some(bytes) => save_with(&printed, &|file| file.write_all(&bytes))?,
        None if is_outdated => note(&format!("{} shows earlier results; --pdf prints it again", printed.display())),
        None => {}
    }
    Ok(page)
}

/// Whether the file starts with this text.
fn holds(path: &Path, start: &str) -> bool {
    let mut found = vec![0; start.len()];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut found)).is_ok()
        && found == start.as_bytes()
}
