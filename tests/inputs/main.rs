//! Reading logs and telemetry, `profile` and `init`, as a user runs them.

mod containers;
mod dates;
mod fuzz;
mod gateways;
mod init;
mod jobs;
mod profile;
mod public_data;
mod requests;
mod schedulers;
mod site;
mod tables;
mod telemetry;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// A scratch folder to run gpuplan in.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        Self::new().and(name, content)
    }

    fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn with_samples(names: &[&str]) -> Self {
        names
            .iter()
            .fold(Self::new(), |desk, name| desk.and(name, sample(name)))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, args: &[&str]) -> Output {
        Command::new(env!("CARGO_BIN_EXE_gpuplan"))
            .args(args)
            .current_dir(self.0.path())
            .output()
            .unwrap()
    }

    #[track_caller]
    fn succeed(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(
            output.status.success(),
            "{args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, command: &str, args: &[&str]) -> Value {
        serde_json::from_str(&self.succeed(&[&[command, "--json"], args].concat())).unwrap()
    }

    /// The profile of the first trace.
    #[track_caller]
    fn trace(&self, args: &[&str]) -> Value {
        self.json("profile", args)["traces"][0].take()
    }

    /// Checks that the command is refused as bad input, with a message that has all of `words`.
    #[track_caller]
    fn refuse(&self, args: &[&str], words: &[&str]) {
        let output = self.run(args);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

fn samples_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs/samples")
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(samples_folder().join(name)).unwrap()
}

fn with_settings<'a>(file: &'a str, settings: &[&'a str]) -> Vec<&'a str> {
    [file]
        .into_iter()
        .chain(settings.iter().flat_map(|setting| ["--set", setting]))
        .collect()
}

/// The profile of a log with this content, read with these `--set` keys.
#[track_caller]
fn read(content: impl AsRef<[u8]>, settings: &[&str]) -> Value {
    Desk::with("log", content).trace(&with_settings("log", settings))
}

#[track_caller]
fn refuse(content: impl AsRef<[u8]>, settings: &[&str], words: &[&str]) {
    Desk::with("log", content).refuse(
        &[&["profile"], &with_settings("log", settings)[..]].concat(),
        words,
    );
}

#[track_caller]
fn assert_within(value: &Value, expected: f64, share: f64) {
    let number = value.as_f64().unwrap_or(f64::NAN);
    assert!(
        (number - expected).abs() <= expected.abs() * share,
        "{value} is not {expected}"
    );
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert_within(value, expected, 1e-6);
}

fn warns(profile: &Value, kind: &str) -> bool {
    profile["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .any(|warning| warning["kind"] == kind)
}

#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// A header, and a line for each number below `rows`.
fn table(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    [header.to_owned()]
        .into_iter()
        .chain((0..rows).map(row))
        .map(|line| line + "\n")
        .collect()
}

/// Monday 16 March 2026, 00:00 UTC.
const MONDAY: usize = 1_773_619_200;
