//! `gpuplan run`

pub(super) mod journal;

use std::io::Write;
use std::num::NonZeroU16;

use super::destination::Destination;
use super::merge::{part_name, part_path};
use super::output::{print, progress, warn};
use super::publish::Publish;
use super::refuse;
use super::remote::{Remote, Task};
use super::save::Target;
use super::study::StudyArgs;
use crate::diagnostic::{Result, printable};
use crate::evaluate::warnings;
use crate::report;
use crate::search::Sweep;
use crate::search::estimate::estimate;
use crate::search::shard::{Shard, ShardResults};
use crate::units::{Bytes, Time, grouped};
use journal::Journal;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    study: StudyArgs,
    /// Only count the simulations, and estimate their time and memory from a few designs
    #[arg(long, conflicts_with_all = ["on", "out", "csv", "pdf", "force"])]
    dry_run: bool,
    /// Run only part I of N, counting from 0; `gpuplan merge` joins the parts
    #[arg(long, value_name = "I/N", conflicts_with_all = ["on", "csv", "pdf"])]
    shard: Option<Shard>,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    publish: Publish,
}

pub(super) fn run(args: &Args, threads: Option<NonZeroU16>, out: &mut dyn Write) -> Result<()> {
    let destination = &args.publish.destination;
    let showing = [
        ("--json", destination.json),
        ("--pdf", destination.pdf.pdf),
        ("--csv", args.publish.wants_rows()),
    ];
    refuse(
        &showing.map(|(name, is_given)| (name, is_given && args.remote.only_writes())),
        "Kubernetes",
    )?;
    match args.shard {
        _ if args.dry_run => {}
        Some(shard) => destination.check_file(&part_name(shard))?,
        None => args.publish.check()?,
    }
    let study = args.study.read()?;
    args.publish.check_rows(&study)?;
    let sweep = Sweep::new(&study)?;
    let shard = args.shard.unwrap_or(Shard::WHOLE);
    warnings::of_length(&study).iter().for_each(warn);
    if args.dry_run {
        return dry_run(&sweep, shard, destination.json, out);
    }
    if args.remote.is_asked() {
        let results =
            args.remote
                .run(&Task::new(&args.study, destination, threads)?, &sweep, out)?;
        return results.map_or(Ok(()), |results| {
            args.publish.results(Some(&study), &results, out)
        });
    }
    let journal = Journal::open(destination, shard, &sweep)?;
    let bar = progress(shard.designs(sweep.designs.len()).len(), "designs");
    let left: Vec<usize> = shard
        .designs(sweep.designs.len())
        .filter(|index| !journal.has(*index))
        .collect();
    bar.set_position(bar.length().unwrap_or(0) - left.len() as u64);
    sweep.evaluate(left, |index, result| {
        journal.add(index, result).inspect(|()| bar.inc(1))
    })?;
    drop(bar);
    let part = match sweep.conclude(shard, journal.take_results()) {
        Ok(part) => part,
        // The study must change, so there is nothing to resume.
        Err(error) => {
            journal.remove();
            return Err(error);
        }
    };
    match args.shard {
        None => args.publish.results(Some(&study), &part.whole(), out),
        Some(_) => publish_part(&part, destination, out),
    }?;
    journal.remove();
    Ok(())
}

fn publish_part(part: &ShardResults, destination: &Destination, out: &mut dyn Write) -> Result<()> {
    let json = report::json::render(part);
    let path = destination
        .folder()
        .map(|folder| part_path(folder, part.shard));
    path.iter()
        .try_for_each(|path| Target::in_results(path, destination.overwrite).save(&json))?;
    let saved = path.filter(|_| !destination.json).map(|path| {
        let designs = grouped(part.results.designs.len() as f64);
        let path = printable(&path.to_string_lossy()).into_owned();
        format!(
            "Saved shard {} in {path}; designs: {designs}. Join the shards with `gpuplan merge`.\n",
            part.shard
        )
    });
    print(out, &saved.unwrap_or(json))
}

fn dry_run(sweep: &Sweep, shard: Shard, as_json: bool, out: &mut dyn Write) -> Result<()> {
    let estimate = estimate(sweep, shard)?;
    let text = format!(
        "Designs:      {}\nSimulations:  at most {}\nTime:         about {} with --threads {}, \
         judged from {} of the designs\nMemory:       about {}\n",
        grouped(estimate.designs as f64),
        grouped(estimate.simulations as f64),
        Time::from_secs_f64(estimate.seconds),
        estimate.threads,
        estimate.sampled_designs,
        Bytes(estimate.memory_bytes),
    );
    print(
        out,
        &if as_json {
            report::json::render(&estimate)
        } else {
            text
        },
    )
}
