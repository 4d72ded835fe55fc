//! Printing and saving the results of a study.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::{Staged, print, warn};
use crate::diagnostic::{Error, Result, printable};
use crate::plan::Replay;
use crate::plan::results::{Featured, Results};
use crate::report;
use crate::sim::Detail;
use crate::study::Study;

#[derive(clap::Args)]
pub(super) struct Publish {
    /// Print JSON in place of the table, and save nothing unless --out is given
    #[arg(long)]
    pub json: bool,
    /// Where to save the results [default: results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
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
    pub fn folder(&self) -> Option<&Path> {
        self.out.as_deref().or((!self.json).then_some(Path::new("results")))
    }

    /// Refuses before the work is done what could not be saved after it.
    pub fn check(&self) -> Result<()> {
        match self.folder() {
            Some(folder) => Staged::default().add(&folder.join("results.json"), ""),
            None if self.csv.is_empty() => Ok(()),
            None => Err(Error::new("--csv saves files, and --json alone saves none").help("add --out DIR")),
        }
    }

    fn add_rows(&self, staged: &mut Staged, folder: &Path, study: Option<&Study>, featured: &Featured) -> Result<()> {
        let [jobs, requests, timeline] =
            [Rows::Jobs, Rows::Requests, Rows::Timeline].map(|rows| self.csv.contains(&rows));
        if timeline {
            staged.add_with(&folder.join("timeline.csv"), &|file| report::records::timeline(featured, file))?;
        }
        if !jobs && !requests {
            return Ok(());
        }
        let no_traces = || Error::new("a merge has no traces to replay").help("use --csv with `gpuplan run`");
        let study = study.ok_or_else(no_traces)?;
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
        let json = report::json::of(results);
        print(out, &if self.json { json.clone() } else { report::table::of(results) })?;
        let Some(folder) = self.folder() else { return Ok(()) };
        let mut staged = Staged::default();
        staged.add(&folder.join("results.json"), json)?;
        staged.add(&folder.join("designs.csv"), report::designs_csv::of(results))?;
        results.featured.iter().try_for_each(|featured| self.add_rows(&mut staged, folder, study, featured))?;
        staged.commit()?;
        if self.json { Ok(()) } else { print(out, &format!("\nSaved in {}\n", printable(&folder.to_string_lossy()))) }
    }
}
