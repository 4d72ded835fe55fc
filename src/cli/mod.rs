//! Arguments, progress and exit codes.

mod calibrate;
mod catalog;
mod init;
mod inputs;
mod knee;
mod new_file;
mod output;
mod predict;
mod profile;
mod serving;
mod synth;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Calibrate(calibrate::Args),
    Catalog(catalog::Args),
    Init(init::Args),
    Knee(knee::Args),
    Profile(profile::Args),
    Predict(predict::Args),
    Synth(synth::Args),
}

pub fn main() -> std::process::ExitCode {
    let out = &mut std::io::stdout();
    let result = match Command::parse() {
        Command::Calibrate(args) => calibrate::run(&args, out),
        Command::Catalog(args) => catalog::run(&args, out),
        Command::Init(args) => init::run(&args, out),
        Command::Profile(args) => match profile::run(&args, out) {
            Ok(false) => return 1.into(),
            other => other.map(drop),
        },
        Command::Knee(args) => knee::run(&args, out),
        Command::Predict(args) => predict::run(&args, out),
        Command::Synth(args) => synth::run(&args, out),
    };
    result.map_or_else(|error| { eprintln!("{error}"); 2.into() }, |()| 0.into())
}
