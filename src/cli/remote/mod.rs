//! `--on`: running a study on the engines that a site already has.

mod kubernetes;
mod queue;
mod slurm;

use std::io::Write;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use super::destination::Destination;
use super::overwrite::Overwrite;
use super::refuse;
use super::study::StudyArgs;
use crate::diagnostic::{Error, Result};
use crate::results::Results;
use crate::search::Sweep;
use crate::search::shard::Shard;

#[derive(clap::Args)]
#[command(next_help_heading = "On a cluster")]
pub(super) struct Remote {
    /// Submit to Slurm and wait, or write Kubernetes manifests
    #[arg(long, value_name = "ENGINE")]
    on: Option<Engine>,
    /// Split the work into this many parts [default: 16, or one for each design or quote]
    #[arg(long, value_name = "N", requires = "on", value_parser = clap::value_parser!(u32).range(1..=Shard::MOST as i64))]
    shards: Option<u32>,
    /// The most shards that may run at once
    #[arg(long, value_name = "N", requires = "on", value_parser = clap::value_parser!(u32).range(1..))]
    at_once: Option<u32>,
    /// Slurm: an option for every sbatch, as in --sbatch=--time=2:00:00; may be repeated
    #[arg(
        long,
        value_name = "OPTION",
        requires = "on",
        allow_hyphen_values = true
    )]
    sbatch: Vec<String>,
    /// Kubernetes: the image that holds gpuplan [default: gpuplan:VERSION]
    #[arg(long, requires = "on")]
    image: Option<String>,
    /// Kubernetes: the volume claim that holds the current folder [default: gpuplan]
    #[arg(long, requires = "on")]
    claim: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Engine {
    Slurm,
    Kubernetes,
}

const USUAL_SHARDS: u32 = 16;

pub(super) struct RemoteSearch {
    /// The flag that bounds it, which its shards need too.
    pub limit: String,
    pub switches: Vec<&'static str>,
    pub most_shards: usize,
}

/// What every engine is told.
pub(super) struct Task {
    study: PathBuf,
    /// Each `--set=KEY=VALUE`.
    set: Vec<String>,
    folder: PathBuf,
    threads: u16,
    overwrite: Overwrite,
}

impl Task {
    pub fn new(
        study: &StudyArgs,
        destination: &Destination,
        threads: Option<NonZeroU16>,
    ) -> Result<Self> {
        let folder = destination.folder().ok_or_else(|| {
            Error::new("--on needs a folder that the cluster can reach").help("add --out DIR")
        })?;
        let whole = |path: &Path| {
            std::path::absolute(path).map_err(|error| Error::io("find", path, &error))
        };
        Ok(Self {
            study: whole(&study.path)?,
            set: study
                .set
                .iter()
                .map(|typed| format!("--set={typed}"))
                .collect(),
            folder: whole(folder)?,
            threads: threads.map_or(1, NonZeroU16::get),
            overwrite: destination.overwrite,
        })
    }
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        Error::new(format!("{} is not valid text", path.display())).help("rename the folder")
    })
}

impl Remote {
    pub fn is_asked(&self) -> bool {
        self.on.is_some()
    }

    /// Manifests are only written, so there are no results to show.
    pub fn only_writes(&self) -> bool {
        self.on == Some(Engine::Kubernetes)
    }

    fn slurm<'a>(&'a self, task: &'a Task) -> Result<slurm::Slurm<'a>> {
        refuse(
            &[
                ("--image", self.image.is_some()),
                ("--claim", self.claim.is_some()),
            ],
            "Slurm",
        )?;
        Ok(slurm::Slurm {
            task,
            options: &self.sbatch,
        })
    }

    /// None where the run is left for the user to start.
    pub fn run(&self, task: &Task, sweep: &Sweep, out: &mut dyn Write) -> Result<Option<Results>> {
        let shards = (self.shards.unwrap_or(USUAL_SHARDS) as usize).min(sweep.designs.len());
        if self.on == Some(Engine::Slurm) {
            return self.slurm(task)?.run(sweep, shards, self.at_once).map(Some);
        }
        refuse(&[("--sbatch", !self.sbatch.is_empty())], "Kubernetes")?;
        kubernetes::write(self, task, sweep, shards, out).map(|()| None)
    }

    pub fn size(&self, task: &Task, search: &RemoteSearch) -> Result<Results> {
        refuse(&[("--on kubernetes", self.only_writes())], "`size`")?;
        let shards = (self.shards.unwrap_or(USUAL_SHARDS) as usize).min(search.most_shards);
        self.slurm(task)?.size(search, shards, self.at_once)
    }
}
