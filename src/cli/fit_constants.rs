//! `gpuplan fit-constants`: makes the datasheet model's constants again. It is for maintainers.

use std::io::Write;
use std::path::PathBuf;

use super::output::print;
use super::overwrite::{Overwrite, Signature};
use super::save::Target;
use crate::benchmark::{self, PartialRun};
use crate::calibrate::constants::fit;
use crate::catalog::Catalog;
use crate::diagnostic::{Result, TomlFile};
use crate::perf::Constants;
use crate::report::constants::{FIRST_LINE, file, summary};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Benchmark results of many models on many GPUs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// Constants to start from, whose keys are those that are fitted [default: the built-in ones]
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// Fit one round, and measure no left-out errors
    #[arg(long)]
    quick: bool,
    /// Replace the file even if this command did not write it
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let catalog = Catalog::builtin();
    let rows = benchmark::read(&args.files, &PartialRun::default(), &catalog)?.rows;
    let start = match &args.start {
        Some(path) => Constants::read(&TomlFile::read(path)?)?,
        None => Constants::builtin().clone(),
    };
    let target = Target {
        path: &args.out,
        overwrite: Overwrite { force: args.force },
        signature: Signature::StartsWith(FIRST_LINE),
    };
    target.check()?;
    let (constants, scored) = fit(&rows, &start, &catalog, !args.quick)?;
    target.save(file(&constants))?;
    print(out, &summary(&scored))
}
