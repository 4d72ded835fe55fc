//! Arguments, progress and exit codes.

mod calibrate;
mod catalog;
mod compare;
mod destination;
mod fit_constants;
mod init;
mod inputs;
mod knee;
mod merge;
mod output;
mod overwrite;
mod pdf;
mod predict;
mod profile;
mod publish;
mod remote;
mod report;
mod run;
mod save;
mod serving;
mod size;
mod study;
mod synth;

use std::io::Write;
use std::num::NonZeroU16;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::diagnostic::{Error, Result};

/// Replays your request and job traces on candidate GPU clusters, and reports SLA compliance,
/// utilization and cost.
#[derive(Parser)]
#[command(name = "gpuplan", version, max_term_width = 100)]
#[command(
    after_help = "Exit codes: 0 done, 1 `size` found nothing that meets the SLAs or `profile --against` \
         found drift, 2 bad input, 3 `size` was stopped."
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
    #[command(
        after_help = "Example: gpuplan init sacct.txt sinfo.txt --growth 0.3 --quote server-8x-h200=265000"
    )]
    Init(init::Args),
    /// Describe logs and telemetry: demand, peaks, classes, waste
    #[command(after_help = "Example: gpuplan profile sacct.txt requests.csv")]
    Profile(profile::Args),
    /// Simulate every design in a study, and compare them
    #[command(after_help = "Example: gpuplan run study.toml")]
    Run(run::Args),
    /// Search a study's designs for the cheapest that meets every SLA, and make the case for it
    #[command(after_help = "Example: gpuplan size study.toml --set demand.growth=0.5")]
    Size(size::Args),
    /// Show what changed between two saved results, and why the cost did
    #[command(after_help = "Example: gpuplan compare results-june results-december")]
    Compare(compare::Args),
    /// Write the report again from saved results, without simulating
    #[command(after_help = "Example: gpuplan report results --out again")]
    Report(report::Args),
    /// Load-test one model on each GPU and slice: highest rate within the SLA, cost per request
    #[command(
        after_help = "Example: gpuplan knee --model llama-3.1-8b --input 1000 --output 200 --ttft 1s --tpot 40ms"
    )]
    Knee(knee::Args),
    /// Fit the speed model to your benchmark results, or the scheduler to your log's waits
    #[command(
        after_help = "Example: gpuplan calibrate runs.json --gpu h100-sxm -o timing.toml\n         gpuplan calibrate --waits study.toml -o scheduler.toml"
    )]
    Calibrate(calibrate::Args),
    /// Predict benchmark rows, and show the error where they were measured
    #[command(after_help = "Example: gpuplan predict runs.json --gpu h100-sxm")]
    Predict(predict::Args),
    /// Fit the constants of the datasheet model to published runs
    #[command(hide = true)]
    FitConstants(fit_constants::Args),
    /// Join the shards of a run into one result
    #[command(after_help = "Example: gpuplan merge part-0 part-1 --out results")]
    Merge(merge::Args),
    /// Generate a synthetic trace
    #[command(after_help = "Example: gpuplan synth experiments --days 7 --gpus 16 > jobs.csv")]
    Synth(synth::Args),
    /// List the built-in hardware, models and prices
    #[command(after_help = "Example: gpuplan catalog nodes")]
    Catalog(catalog::Args),
    /// Print the JSON Schema of a study, for editors
    #[command(after_help = "Example: gpuplan schema > study.schema.json")]
    Schema,
    /// Print a script that completes commands and options in a shell
    #[command(
        after_help = "Example: gpuplan completions bash > ~/.local/share/bash-completion/completions/gpuplan"
    )]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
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
    let is_serial = matches!(
        cli.command,
        Command::Compare(_)
            | Command::Synth(_)
            | Command::Catalog(_)
            | Command::Schema
            | Command::Completions { .. }
    );
    refuse(
        &[("--threads", cli.threads.is_some() && is_serial)],
        "this command",
    )?;
    if let Some(threads) = cli.threads {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.get().into())
            .use_current_thread()
            .build_global();
        pool.map_err(|error| {
            Error::new(format!("cannot start {threads} threads: {error}")).help("ask for fewer")
        })?;
    }
    match cli.command {
        Command::Init(args) => init::run(&args, out),
        Command::Profile(args) => return profile::run(&args, out).map(yes_or_no),
        Command::Run(args) => run::run(&args, cli.threads, out),
        Command::Compare(args) => compare::run(&args, out),
        Command::Size(args) => return size::run(&args, cli.threads, out),
        Command::Report(args) => report::run(&args, out),
        Command::Knee(args) => knee::run(&args, out),
        Command::Calibrate(args) => calibrate::run(&args, out),
        Command::Predict(args) => predict::run(&args, out),
        Command::FitConstants(args) => fit_constants::run(&args, out),
        Command::Merge(args) => merge::run(args, out),
        Command::Synth(args) => synth::run(&args, out),
        Command::Catalog(args) => catalog::run(&args, out),
        Command::Schema => {
            output::print(out, &crate::report::json::render(&crate::study::schema()))
        }
        Command::Completions { shell } => output::to_pipe(out.write_all(&completions(shell))),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// In memory, since the generator panics if a write fails.
fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "gpuplan", &mut script);
    script
}

/// Refuses the first of these options that was given.
fn refuse(options: &[(&str, bool)], what: &str) -> Result<()> {
    let given = options.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(name, _)| {
        Err(Error::new(format!("{name} does not apply to {what}")).help("remove it"))
    })
}

fn yes_or_no(answer: bool) -> ExitCode {
    u8::from(!answer).into()
}
