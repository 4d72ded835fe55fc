//! `gpuplan size`

use std::io::Write;
use std::num::NonZeroU16;

use super::output::{self, progress};
use super::publish::Publish;
use super::remote::{Remote, Task};
use super::study::StudyArgs;
use crate::diagnostic::Result;
use crate::evaluate::warnings;
use crate::search::size::{Options, size};
use crate::{case, report};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    study: StudyArgs,
    /// Also find the most demand that a design within the study's [limits] can carry
    #[arg(long)]
    most_demand: bool,
    /// Stop widening the search after about this many designs
    #[arg(long, value_name = "N", default_value_t = Options::default().most_designs as u32, value_parser = clap::value_parser!(u32).range(16..))]
    max_designs: u32,
    /// Give only the answer: skip the forecasts, the purchase schedule, the cloud and the
    /// sensitivity
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    publish: Publish,
}

/// Says whether a design passes.
pub(super) fn run(args: &Args, threads: Option<NonZeroU16>, out: &mut dyn Write) -> Result<bool> {
    args.publish.check()?;
    let study = args.study.read()?;
    args.publish.check_rows(&study)?;
    warnings::of_length(&study).iter().for_each(output::warn);
    let results = if args.remote.is_asked() {
        let switches = [("--most-demand", args.most_demand), ("--quick", args.quick)]
            .into_iter()
            .filter(|(_, is_on)| *is_on);
        let options = switches
            .map(|(flag, _)| flag.to_owned())
            .chain([format!("--max-designs={}", args.max_designs)]);
        args.remote.size(
            &Task::new(&args.study, &args.publish.destination, threads)?,
            options.collect(),
        )?
    } else {
        let bar = progress(0, "designs simulated");
        let options = Options {
            most_designs: args.max_designs as usize,
            most_demand: args.most_demand,
        };
        let tick = || bar.inc(1);
        let answer = size(&study, options, &tick)?;
        if args.quick {
            answer.results
        } else {
            case::add_to(answer, &tick)?
        }
    };
    args.publish.results(Some(&study), &results, out)?;
    if let Some(failure) = report::failure::explain(&results) {
        output::error(&failure);
    }
    Ok(results.recommended.is_some())
}
