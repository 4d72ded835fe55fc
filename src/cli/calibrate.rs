//! `gpuplan calibrate`: fits `[[timing]]` tables to benchmark results.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::{note, print, progress};
use super::overwrite::{Overwrite, Signature};
use super::save::Target;
use super::serving::Runs;
use crate::calibrate::{self, calibrate};
use crate::diagnostic::{Result, printable};
use crate::report::{calibration, waits};
use crate::study::Study;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The file to write, for a study to include
    #[arg(short, long, value_name = "TIMING")]
    out: PathBuf,
    /// Replace the file even if `calibrate` did not write it
    #[arg(long)]
    force: bool,
    /// A file with your own [gpus], [models] and [nodes] tables
    #[arg(long, value_name = "FILE")]
    include: Vec<PathBuf>,
    /// Fit the scheduler of a study's baseline to the waits in its log, in place of speeds
    #[arg(long, value_name = "STUDY", conflicts_with_all = ["Serving", "files", "include", "gpu", "gpus", "slice", "node", "batch", "kv_tokens"])]
    waits: Option<PathBuf>,
    #[command(flatten)]
    runs: Runs,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let overwrite = Overwrite { force: args.force };
    let target = Target {
        path: &args.out,
        overwrite,
        signature: Signature::StartsWith(calibration::FIRST_LINE),
    };
    target.check()?;
    if let Some(study) = &args.waits {
        return fit_waits(study, target, out);
    }
    let serving = &args.runs.serving;
    let catalog = serving.library(&args.include)?.catalog;
    let (rows, notes) = args.runs.read(&catalog)?;
    notes.iter().for_each(|sentence| note(sentence));

    // Only now is it known which files are inputs.
    target.check()?;
    let bar = progress(rows.len(), "runs");
    let fits = calibrate(&rows, &catalog, &|done| bar.inc(done as u64));
    bar.finish_and_clear();
    let fits = fits?;

    let model = serving
        .config()
        .and(serving.model())
        .map(|name| catalog.model(&name))
        .transpose()?;
    target.save(calibration::timing_file(
        &fits,
        model.map(AsRef::as_ref),
        &notes,
    ))?;
    let path = args.out.to_string_lossy();
    let next = format!(
        "Wrote {}. Add it to a study's `include`, or give it to --timing.\n",
        printable(&path)
    );
    print(out, &(calibration::summary(&fits) + &next))
}

fn fit_waits(study: &Path, target: Target, out: &mut dyn Write) -> Result<()> {
    let study = Study::read(study)?;
    let bar = progress(0, "replays");
    target.check()?;
    let fit = calibrate::waits::fit(&study, &|| bar.inc(1))?;
    drop(bar);
    target.save(waits::scheduler_file(&fit))?;
    let next = format!(
        "\nWrote {}. Add it to the study's `include`, and every design gets these rules.\n",
        printable(&target.path.to_string_lossy())
    );
    print(out, &(waits::summary(&fit) + &next))
}
