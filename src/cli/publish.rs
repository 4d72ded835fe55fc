//! Printing and saving the results of a study.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::destination::{Destination, save_report};
use super::output::{print, warn};
use super::overwrite::Signature;
use super::refuse;
use super::save::Staged;
use crate::diagnostic::{Error, Result, printable};
use crate::evaluate::Replay;
use crate::report;
use crate::results::{Featured, Results};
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Rows {
    Jobs,
    Requests,
    Timeline,
}

impl Rows {
    fn file(self) -> &'static str {
        match self {
            Self::Jobs => "jobs.csv",
            Self::Requests => "requests.csv",
            Self::Timeline => "timeline.csv",
        }
    }
}

impl Publish {
    /// For results that come without their study, so that nothing can be replayed.
    pub fn without_rows(destination: Destination) -> Self {
        Self {
            destination,
            csv: Vec::new(),
        }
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
            return Err(
                Error::new("--csv saves files, and --json alone saves none").help("add --out DIR")
            );
        }
        self.destination.check(
            &[SAVED, "designs.csv", "decision.md", "report.xlsx"],
            "report",
        )
    }

    /// Once the study is read, it is known which files are inputs.
    pub fn check_rows(&self, study: &Study) -> Result<()> {
        let work = &study.workloads;
        refuse(
            &[(
                "--csv jobs",
                self.csv.contains(&Rows::Jobs) && work.streams.is_empty(),
            )],
            "a study without jobs",
        )?;
        let has_no_requests = self.csv.contains(&Rows::Requests) && work.services.is_empty();
        refuse(
            &[("--csv requests", has_no_requests)],
            "a study without services",
        )?;
        self.csv
            .iter()
            .try_for_each(|rows| self.destination.check_file(rows.file()))
    }

    pub fn results(
        &self,
        study: Option<&Study>,
        results: &Results,
        out: &mut dyn Write,
    ) -> Result<()> {
        // Saving comes first, since whoever reads the output may never take it.
        let page = self
            .folder()
            .map(|folder| self.save(folder, study, results));
        results.warnings.iter().for_each(warn);
        let is_json = self.destination.json;
        print(
            out,
            &if is_json {
                report::json::render(results)
            } else {
                report::terminal::render(results)
            },
        )?;
        match page.transpose()?.zip(self.folder()) {
            Some((page, folder)) if !is_json => {
                let [folder, page] =
                    [folder, &page].map(|path| printable(&path.to_string_lossy()).into_owned());
                print(out, &format!("\nSaved in {folder}. The report is {page}\n"))
            }
            _ => Ok(()),
        }
    }

    /// Gives the path of the report's page.
    fn save(&self, folder: &Path, study: Option<&Study>, results: &Results) -> Result<PathBuf> {
        let Destination { pdf, overwrite, .. } = &self.destination;
        let (json, files) = rayon::join(
            || report::json::render(results),
            || report::files::for_study(results),
        );
        let mut files = files?;
        let mut staged = Staged::new(*overwrite, Signature::ByName);
        staged.add(&folder.join(SAVED), json)?;
        if let Some(featured) = &results.featured {
            self.add_rows(&mut staged, folder, study, featured)?;
        }
        let is_written = |rows: &Rows| results.featured.is_some() && self.csv.contains(rows);
        let unwritten = Rows::value_variants()
            .iter()
            .filter(|rows| !is_written(rows));
        files
            .absent
            .extend(unwritten.map(|rows| rows.file().to_owned()));
        save_report(staged, folder, &files, pdf, *overwrite)
    }

    fn add_rows(
        &self,
        staged: &mut Staged,
        folder: &Path,
        study: Option<&Study>,
        featured: &Featured,
    ) -> Result<()> {
        let path = |rows: Rows| folder.join(rows.file());
        if self.csv.contains(&Rows::Timeline) {
            staged.add_with(&path(Rows::Timeline), &|file| {
                report::records::timeline(featured, file)
            })?;
        }
        let jobs = self.csv.contains(&Rows::Jobs);
        let requests = self.csv.contains(&Rows::Requests);
        let Some(study) = study.filter(|_| jobs || requests) else {
            return Ok(());
        };
        let replay = Replay::new(
            study,
            featured,
            Detail {
                jobs,
                requests,
                timeline: false,
            },
        )?;
        if jobs {
            staged.add_with(&path(Rows::Jobs), &|file| {
                report::records::jobs(&replay, file)
            })?;
        }
        if requests {
            staged.add_with(&path(Rows::Requests), &|file| {
                report::records::requests(&replay, file)
            })?;
        }
        Ok(())
    }
}
