//! `gpuplan calibrate`: fits `[[timing]]` tables to benchmark results.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::output::{check_writable, note, print, progress, save};
use super::serving::Runs;
use crate::diagnostic::{Error, Result, printable, read_whole};
use crate::plan::{self, calibrate::calibrate};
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
    let is_ours = |bytes: Vec<u8>| bytes.is_empty() || bytes.starts_with(calibration::FIRST_LINE.as_bytes());
    if !args.force && args.out.is_file() && !read_whole(&args.out, "timings", 16).is_ok_and(is_ours) {
        return Err(Error::new(format!("{} exists, and `calibrate` did not write it", args.out.display()))
            .help("choose another name, or add --force to replace it"));
    }
    check_writable(&args.out)?;
    if let Some(study) = &args.waits {
        return fit_waits(study, &args.out, out);
    }
    let serving = &args.runs.serving;
    let catalog = serving.library(&args.include)?.catalog;
    let (rows, notes) = args.runs.read(&catalog)?;
    notes.iter().for_each(|sentence| note(sentence));

    let bar = progress(rows.len(), "runs");
    let fits = calibrate(&rows, &catalog, &|done| bar.inc(done as u64));
    bar.finish_and_clear();
    let fits = fits?;

    let model = serving.config().and(serving.model()).map(|name| catalog.model(&name)).transpose()?;
    save(&args.out, &calibration::timing_file(&fits, model.map(AsRef::as_ref), &notes))?;
    let path = args.out.to_string_lossy();
    let next = format!("Wrote {}. Add it to a study's `include`, or give it to --timing.\n", printable(&path));
    print(out, &(calibration::summary(&fits) + &next))
}

fn fit_waits(study: &Path, path: &Path, out: &mut dyn Write) -> Result<()> {
    let (study, bar) = (Study::read(study)?, progress(0, "replays"));
    let fit = plan::waits::fit(&study, &|| bar.inc(1))?;
    drop(bar);
    save(path, &waits::scheduler_file(&fit))?;
    let next = format!(
        "\nWrote {}. Add it to the study's `include`, and every design gets these rules.\n",
        printable(&path.to_string_lossy())
    );
    print(out, &(waits::summary(&fit) + &next))
}
