//! `gpuplan predict`: replays benchmark rows, and shows the error where they were measured.

use std::io::Write;
use std::path::PathBuf;

use super::output::{note, print};
use super::serving::Runs;
use crate::calibrate::predict::predict;
use crate::diagnostic::Result;
use crate::report::prediction;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file of [[timing]] tables, as `calibrate` writes; it may add GPUs, models and nodes too
    #[arg(long, visible_alias = "include", value_name = "FILE")]
    timing: Vec<PathBuf>,
    /// Leave out the timings that come with gpuplan
    #[arg(long)]
    datasheet: bool,
    #[command(flatten)]
    runs: Runs,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let mut library = args.runs.serving.library(&args.timing)?;
    library.timings.leaves_out_shipped = args.datasheet;
    let (rows, notes) = args.runs.read(&library.catalog)?;
    let predictions = predict(&rows, &library.catalog, &library.timings)?;
    print(out, &prediction::rows(&rows, &predictions))?;
    notes
        .iter()
        .chain(&prediction::caveats(&predictions))
        .for_each(|sentence| note(sentence));
    if let Some(table) = prediction::error_table(&rows, &predictions) {
        // Nothing is lost if nobody listens.
        let _ = write!(std::io::stderr(), "{table}");
    }
    Ok(())
}
