//! `gpuplan synth`: writes a generated trace.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::ValueEnum;

use super::output::to_pipe;
use super::overwrite::{Overwrite, Signature};
use super::save::Target;
use crate::demand::synth::{self, JobMix};
use crate::demand::{write_availability, write_jobs, write_requests};
use crate::diagnostic::{Error, Result};
use crate::trace::{Burstiness, Preset, Rhythm};
use crate::units::Time;

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to generate
    kind: Kind,
    /// Days to cover, from a Monday at midnight
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..=3_650))]
    days: u16,
    /// Requests a day, on average [default: 40000]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    per_day: Option<u32>,
    /// GPUs that the jobs keep busy, on average [default: 32]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    gpus: Option<u32>,
    /// Spot nodes on offer at best [default: 8]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// How load varies over the week [default: consumer for vision, else office]
    #[arg(long)]
    shape: Option<Rhythm>,
    /// Spread of the gaps between arrivals over their mean: 0 is even, 1 is Poisson [default: 1]
    #[arg(long)]
    burstiness: Option<f64>,
    /// The same seed gives the same trace
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "out")]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    /// LLM requests: conversations
    Chat,
    /// LLM requests: long prompts, very short outputs
    Code,
    /// LLM requests: prompts that carry retrieved passages
    Rag,
    /// LLM requests: whole documents
    Summarize,
    /// Requests without token counts
    Vision,
    /// Jobs on 1 to 32 GPUs, for up to two days
    Training,
    /// Short jobs that need little of one GPU
    Experiments,
    /// A history of spot availability
    Spot,
}

type Writer = Box<dyn Fn(&mut dyn Write) -> io::Result<()>>;

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let overwrite = Overwrite { force: args.force };
    let target = args.out.as_deref().map(|path| Target {
        path,
        overwrite,
        signature: Signature::None,
    });
    target.map(Target::check).transpose()?;
    let rows = generate(args)?;
    let write = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        writeln!(
            out,
            "# Synthetic, not recorded; time zero is Monday midnight. Made by: {}",
            args.command()
        )?;
        rows(&mut out)?;
        out.flush()
    };
    match target {
        Some(target) => target.save_with(&write),
        None => to_pipe(write(out)),
    }
}

fn generate(args: &Args) -> Result<Writer> {
    let length = Time::DAY * args.days.into();
    let burstiness = args
        .burstiness
        .map_or(Ok(Burstiness::POISSON), Burstiness::try_from);
    let burstiness = burstiness.map_err(|line| Error::from_line(&line))?;
    let requests = |preset: Preset| -> Result<Writer> {
        args.allow_only(&["per-day", "shape", "burstiness"])?;
        let rhythm = args.shape.unwrap_or(preset.rhythm());
        let per_day = args.per_day.unwrap_or(40_000);
        let trace = synth::requests(
            preset,
            rhythm,
            burstiness,
            per_day.into(),
            length,
            args.seed,
        )?;
        Ok(Box::new(move |out| write_requests(&trace, out)))
    };
    let jobs = |mix: JobMix| -> Result<Writer> {
        args.allow_only(&["gpus", "shape", "burstiness"])?;
        let rhythm = args.shape.unwrap_or(Rhythm::Office);
        let gpus = args.gpus.unwrap_or(32);
        let trace = synth::jobs(mix, rhythm, burstiness, gpus.into(), length, args.seed)?;
        Ok(Box::new(move |out| write_jobs(&trace, out)))
    };
    match args.kind {
        Kind::Chat => requests(Preset::Chat),
        Kind::Code => requests(Preset::Code),
        Kind::Rag => requests(Preset::Rag),
        Kind::Summarize => requests(Preset::Summarize),
        Kind::Vision => requests(Preset::Vision),
        Kind::Training => jobs(JobMix::Training),
        Kind::Experiments => jobs(JobMix::Experiments),
        Kind::Spot => {
            args.allow_only(&["nodes"])?;
            let history = synth::spot(args.nodes.unwrap_or(8), length, args.seed);
            Ok(Box::new(move |out| write_availability(&history, out)))
        }
    }
}

impl Args {
    fn kind_name(&self) -> String {
        self.kind
            .to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }

    /// The options that only some kinds take, where given.
    fn given(&self) -> impl Iterator<Item = (&'static str, String)> {
        let options = [
            ("per-day", self.per_day.map(|count| count.to_string())),
            ("gpus", self.gpus.map(|count| count.to_string())),
            ("nodes", self.nodes.map(|count| count.to_string())),
            ("shape", self.shape.map(|rhythm| rhythm.name().to_owned())),
            ("burstiness", self.burstiness.map(|value| value.to_string())),
        ];
        options
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
    }

    fn allow_only(&self, allowed: &[&str]) -> Result<()> {
        self.given()
            .find(|(name, _)| !allowed.contains(name))
            .map_or(Ok(()), |(name, _)| {
                Err(
                    Error::new(format!("--{name} does not apply to `{}`", self.kind_name()))
                        .help(format!("its size is set by --{}", allowed[0])),
                )
            })
    }

    fn command(&self) -> String {
        let options: String = self
            .given()
            .map(|(name, value)| format!(" --{name} {value}"))
            .collect();
        format!(
            "gpuplan synth {} --days {}{options} --seed {}",
            self.kind_name(),
            self.days,
            self.seed
        )
    }
}
