//! `gpuplan run`

use std::io::Write;
use std::path::PathBuf;

use super::output::progress;
use super::publish::Publish;
use crate::diagnostic::Result;
use crate::plan::Sweep;
use crate::study::Study;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The study file
    study: PathBuf,
    #[command(flatten)]
    publish: Publish,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let study = Study::read(&args.study)?;
    let sweep = Sweep::new(&study)?;
    args.publish.check()?;
    let bar = progress(sweep.designs.len(), "designs");
    let results = sweep.run(|| bar.inc(1))?;
    drop(bar);
    args.publish.results(&study, &results, out)
}
