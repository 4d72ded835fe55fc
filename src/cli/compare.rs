//! `gpuplan compare`

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::print;
use super::refuse;
use super::report::read;
use crate::compare::compare;
use crate::diagnostic::{Error, Place, Result};
use crate::report;
use crate::results::Results;
use crate::units::Time;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The earlier results of `run` or `size`: a results.json, or its folder
    old: PathBuf,
    /// The later results
    new: PathBuf,
    /// The time from the old logs to the new, such as 26w [default: from their dates]
    #[arg(long, value_name = "TIME")]
    elapsed: Option<Time>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let old = read_results(&args.old)?;
    let new = read_results(&args.new)?;
    let comparison = compare(&old, &new, args.elapsed)?;
    let is_idle = args.elapsed.is_some() && comparison.against_plan.is_empty();
    refuse(&[("--elapsed", is_idle)], "results that have no newer log")?;
    let text = match args.json {
        true => report::json::render(&comparison),
        false => report::compare::render(&comparison, &old, &new),
    };
    print(out, &text)
}

fn read_results(path: &Path) -> Result<Results> {
    if !path.is_dir() {
        return read(path);
    }
    let file = path.join("results.json");
    if file.exists() {
        return read(&file);
    }
    Err(Error::new("the folder has no results.json")
        .at(Place::file(path))
        .help("give the folder that `run` or `size` saved its results in"))
}
