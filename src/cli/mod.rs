//! Arguments, progress and exit codes.

mod calibrate;
mod catalog;
mod init;
mod inputs;
mod knee;
mod merge;
mod output;
mod pdf;
mod predict;
mod profile;
mod publish;
mod remote;
mod report;
mod run;
mod serving;
mod size;
mod synth;

use std::io::Write;
use std::num::NonZeroU16;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::diagnostic::{Error, Result};

/// Replays your request and job traces on candidate GPU clusters, and reports SLA compliance, utilization and cost.
#[derive(Parser)]
#[command(name = "gpuplan", version, max_term_width = 100)]
#[command(
    after_help = "Exit codes: 0 done, 1 `size` found nothing that meets the SLAs or `profile --against` found drift, 2 bad input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroU16>,
}

#[derive(Subcommand)]
enum Command {
    /// Draft a commented, runnable study from your own logs
    Init(init::Args),
    /// Describe logs and telemetry: demand, peaks, classes, waste
    Profile(profile::Args),
    /// Simulate every design in a study, and compare them
    Run(run::Args),
    /// Search a study's designs for the cheapest that meets every SLA, and make the case for it
    Size(size::Args),
    /// Write the report again from saved results, without simulating
    Report(report::Args),
    /// Load-test one model on each GPU and slice: highest rate within the SLA, cost per request
    Knee(knee::Args),
    /// Fit the speed model to your benchmark results, or the scheduler to your log's waits
    Calibrate(calibrate::Args),
    /// Predict benchmark rows, and show the error where they were measured
    Predict(predict::Args),
    /// Join the shards of a run into one result
    Merge(merge::Args),
    /// Generate a synthetic trace
    Synth(synth::Args),
    /// List the built-in hardware, models and prices
    Catalog(catalog::Args),
}

const BAD_INPUT: u8 = 2;

/// Runs the `gpuplan` command with the process's arguments.
pub fn main() -> ExitCode {
    execute(Cli::parse(), &mut std::io::stdout()).unwrap_or_else(|error| {
        output::error(&error);
        BAD_INPUT.into()
    })
}

fn execute(cli: Cli, out: &mut dyn Write) -> Result<ExitCode> {
    if let Some(threads) = cli.threads {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads.get().into()).use_current_thread().build_global();
        pool.map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")).help("ask for fewer"))?;
    }
    match cli.command {
        Command::Init(args) => init::run(&args, out),
        Command::Profile(args) => return profile::run(&args, out).map(yes_or_no),
        Command::Run(args) => run::run(&args, cli.threads, out),
        Command::Size(args) => return size::run(&args, cli.threads, out).map(yes_or_no),
        Command::Report(args) => report::run(&args, out),
        Command::Knee(args) => knee::run(&args, out),
        Command::Calibrate(args) => calibrate::run(&args, out),
        Command::Predict(args) => predict::run(&args, out),
        Command::Merge(args) => merge::run(&args, out),
        Command::Synth(args) => synth::run(&args, out),
        Command::Catalog(args) => catalog::run(&args, out),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn yes_or_no(answer: bool) -> ExitCode {
    u8::from(!answer).into()
}
