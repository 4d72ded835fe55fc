//! Arguments, progress and exit codes.

mod calibrate;
mod catalog;
mod knee;
mod output;
mod predict;
mod serving;
mod synth;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Calibrate(calibrate::Args),
    Catalog(catalog::Args),
    Knee(knee::Args),
    Predict(predict::Args),
    Synth(synth::Args),
}

pub fn main() -> std::process::ExitCode {
    let out = &mut std::io::stdout();
    let result = match Command::parse() {
        Command::Calibrate(args) => calibrate::run(&args, out),
        Command::Catalog(args) => catalog::run(&args, out),
        Command::Knee(args) => knee::run(&args, out),
        Command::Predict(args) => predict::run(&args, out),
        Command::Synth(args) => synth::run(&args, out),
    };
    result.map_or_else(|error| { eprintln!("{error}"); 2.into() }, |()| 0.into())
}
