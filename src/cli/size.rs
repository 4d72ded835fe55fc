//! `gpuplan size`

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::num::NonZeroU16;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGINT;

use super::destination::Destination;
use super::output::{self, progress};
use super::overwrite::Signature;
use super::publish::Publish;
use super::remote::{Remote, RemoteSearch, Task};
use super::serving::parsed;
use super::study::StudyArgs;
use super::{refuse, yes_or_no};
use crate::diagnostic::{Error, Result, printable};
use crate::evaluate::{Archive, Session, warnings};
use crate::results::{Results, Unfinished};
use crate::search::shard::Shard;
use crate::search::size::{Options, mark_unfinished, most_shards, simulate_shard, size};
use crate::study::Study;
use crate::units::Time;
use crate::{case, report};

/// The exit code.
const STOPPED: u8 = 3;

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
    /// Stop after this long, such as 10m, and give the best design so far. Ctrl-C does the same
    #[arg(long, value_name = "TIME", value_parser = parsed::<Time>)]
    time_limit: Option<Time>,
    /// Only simulate part I of N of the search. `size` in the same --out folder then finds those outcomes
    #[arg(long, value_name = "I/N", conflicts_with_all = ["on", "json", "quick", "most_demand", "time_limit"])]
    shard: Option<Shard>,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    publish: Publish,
}

pub(super) fn run(
    args: &Args,
    threads: Option<NonZeroU16>,
    out: &mut dyn Write,
) -> Result<ExitCode> {
    let began = Instant::now();
    refuse(
        &[(
            "--time-limit",
            args.time_limit.is_some() && args.remote.is_asked(),
        )],
        "a search that is run elsewhere",
    )?;
    args.publish.check()?;
    let study = args.study.read()?;
    args.publish.check_rows(&study)?;
    warnings::of_length(&study).iter().for_each(output::warn);
    if let Some(shard) = args.shard {
        let archive = open_archive(&args.publish.destination, Some(shard))?;
        let session = Arc::new(Session::new(archive, None, Arc::default()));
        let designs = simulate_shard(&study, args.options(), shard, &session)?;
        output::print(
            out,
            &format!("Simulated {designs} designs, and saved their outcomes.\n"),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let results = if args.remote.is_asked() {
        let switches = [("--most-demand", args.most_demand), ("--quick", args.quick)];
        let switches = switches
            .into_iter()
            .filter_map(|(flag, is_on)| is_on.then_some(flag));
        let search = RemoteSearch {
            limit: format!("--max-designs={}", args.max_designs),
            switches: switches.collect(),
            most_shards: most_shards(&study),
        };
        args.remote.size(
            &Task::new(&args.study, &args.publish.destination, threads)?,
            &search,
        )?
    } else {
        let deadline = args
            .time_limit
            .map(|limit| began + Duration::from_nanos(limit.nanos()));
        let archive = open_archive(&args.publish.destination, None)?;
        let session = Arc::new(Session::new(archive, deadline, on_interrupt()?));
        match search(args, &study, &session) {
            Err(error) if session.has_stopped() => {
                output::error(&error);
                return Ok(STOPPED.into());
            }
            searched => searched?,
        }
    };
    args.publish.results(Some(&study), &results, out)?;
    if let Some(failure) = report::failure::explain(&results) {
        output::error(&failure);
    }
    Ok(match results.search.and_then(|search| search.unfinished) {
        Some(_) => STOPPED.into(),
        None => yes_or_no(results.recommended.is_some()),
    })
}

impl Args {
    fn options(&self) -> Options {
        Options {
            most_designs: self.max_designs as usize,
            most_demand: self.most_demand,
        }
    }
}

fn search(args: &Args, study: &Study, session: &Arc<Session>) -> Result<Results> {
    let bar = progress(0, "designs simulated");
    let tick = || {
        let best = session.best_so_far(|best| {
            format!(
                "designs simulated, best so far {} at {}",
                printable(&best.name),
                best.cost.total.whole()
            )
        });
        best.into_iter().for_each(|best| bar.set_message(best));
        bar.inc(1);
    };
    let answer = size(study, args.options(), session, &tick)?;
    let mut without_case = answer.results.clone();
    if args.quick || session.has_stopped() {
        return Ok(without_case);
    }
    let with_case = session.unless_stopped(case::add_to(answer, &tick))?;
    Ok(with_case.unwrap_or_else(|| {
        mark_unfinished(&mut without_case, Unfinished::Case, session);
        without_case
    }))
}

/// A flag that Ctrl-C sets. A second one ends the program at once.
fn on_interrupt() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, flag.clone())
        .and_then(|_| signal_hook::flag::register(SIGINT, flag.clone()))
        .map_err(|error| Error::new(format!("cannot listen for Ctrl-C: {error}")))?;
    Ok(flag)
}

/// None where nothing is saved.
fn open_archive(destination: &Destination, shard: Option<Shard>) -> Result<Option<Archive>> {
    let Some(folder) = destination.folder() else {
        return Ok(None);
    };
    let path = folder.join(match shard {
        Some(Shard { index, count }) => format!("outcomes-{index}-of-{count}.bin"),
        None => "outcomes.bin".to_owned(),
    });
    destination.overwrite.check(&path, Signature::ByName)?;
    let open = || {
        std::fs::create_dir_all(folder)?;
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)?;
        // Some shared file systems have no locks, and a search must still work there.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            output::note("another search is using this folder, so this one cannot be resumed");
            return Ok(None);
        }
        let heading = heading()?;
        let mut archive = Archive::open(file, &heading)?;
        for entry in std::fs::read_dir(folder)?.filter(|_| shard.is_none()) {
            let entry = entry?;
            let is_shards = entry.file_name().to_string_lossy().starts_with("outcomes-");
            if is_shards && Signature::ByName.is_on(&entry.path()) {
                archive.include(&std::fs::read(entry.path())?, &heading);
            }
        }
        Ok(Some(archive))
    };
    open().map_err(|error| Error::io("write", &path, &error))
}

/// Another build of the same version may simulate differently.
fn heading() -> io::Result<String> {
    let program = std::env::current_exe()?.metadata()?;
    let version = env!("CARGO_PKG_VERSION");
    let (bytes, built) = (program.len(), program.modified()?);
    Ok(format!(
        "gpuplan outcomes, version {version}, {bytes} bytes, {built:?}\n"
    ))
}
