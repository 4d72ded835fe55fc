//! A folder with traces in it, and studies run against them.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// `box` has eight GPUs and `one` a single one. `classifier` takes 10 ms for a request, and cannot
/// batch.
pub const HARDWARE: &str = r#"
[nodes.box]
gpu = "a100-80gb-sxm"
gpus = 8
price = 100000
idle_power = "1kW"
peak_power = "5kW"
hourly = { on-demand = 40, reserved-1y = 24, reserved-3y = 16, spot = 10 }

[nodes.one]
like = "box"
gpus = 1

[[timing]]
model = "classifier"
gpu = "a100-80gb-sxm"
batch = { 1 = "10ms" }
"#;

pub struct Lab(tempfile::TempDir);

impl Lab {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap()).with("hardware.toml", HARDWARE)
    }

    /// Rows are separated by white space.
    pub fn jobs(rows: &str) -> Self {
        Self::new().with_rows("jobs.csv", rows)
    }

    pub fn with_rows(self, name: &str, rows: &str) -> Self {
        self.with(
            name,
            &(rows.split_whitespace().collect::<Vec<_>>().join("\n") + "\n"),
        )
    }

    pub fn with(self, name: &str, text: &str) -> Self {
        self.write(name, text);
        self
    }

    pub fn with_sample(self, name: &str) -> Self {
        self.write(
            name,
            std::fs::read(in_repository("tests/inputs/samples").join(name)).unwrap(),
        );
        self
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn text(study: &str) -> String {
        format!("version = 1\ninclude = ['hardware.toml']\n{study}")
    }

    pub fn study(&self, study: &str) -> Result<gpuplan::Study, gpuplan::Error> {
        gpuplan::Study::from_toml(&Self::text(study), self.path())
    }

    pub fn run(&self, study: &str) -> Value {
        json(self.study(study).and_then(|study| study.run()))
    }

    pub fn size(&self, study: &str) -> Value {
        json(self.study(study).and_then(|study| study.size()))
    }

    pub fn design(&self, study: &str) -> Value {
        self.run(study)["designs"][0].take()
    }

    pub fn error(&self, study: &str) -> String {
        self.study(study)
            .and_then(|study| study.run())
            .expect_err("the study is refused")
            .to_string()
    }

    /// The command, in this folder, with the study saved as `study.toml`.
    pub fn command(&self, study: &str, arguments: &str) -> assert_cmd::assert::Assert {
        self.write("study.toml", Self::text(study));
        assert_cmd::Command::from_std(self.gpuplan(arguments)).assert()
    }

    pub fn gpuplan(&self, arguments: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_gpuplan"));
        command.current_dir(self.path()).args(arguments.split(' '));
        command
    }

    pub fn say(&self, arguments: &str) -> Said {
        Said::by(&mut self.gpuplan(arguments))
    }

    /// One column of `jobs.csv`, in order of submission.
    pub fn column(&self, study: &str, name: &str) -> Vec<String> {
        self.command(study, "run study.toml --csv jobs").success();
        let mut reader = csv::Reader::from_path(self.path().join("results/jobs.csv")).unwrap();
        let column = reader
            .headers()
            .unwrap()
            .iter()
            .position(|heading| heading == name)
            .unwrap();
        reader
            .records()
            .map(|record| record.unwrap()[column].to_owned())
            .collect()
    }

    /// In seconds, separated by spaces; `-` for a job that did not complete.
    pub fn times(&self, study: &str, name: &str) -> String {
        let times = self.column(study, name).into_iter().map(|time| {
            if time.is_empty() {
                "-".to_owned()
            } else {
                time
            }
        });
        times.collect::<Vec<_>>().join(" ")
    }
}

/// `jobs.csv` on the given pools, with more keys for the stream and for the scheduler.
pub fn jobs_on(pools: &str, stream: &str, scheduler: &str) -> String {
    format!(
        "[jobs.work]\ntrace = 'jobs.csv'\n{stream}\n[designs.a.pools]\n{pools}\n[designs.a.scheduler]\n{scheduler}\n"
    )
}

pub const FREE_TO_RUN: &str =
    "[finance]\nelectricity = 0\nmaintenance = 0\ncolocation = 0\nnetwork = 0\n";
pub const NO_WAIT: &str = "sla = [{ wait = '30m', share = 0.99 }]";

/// For a day, whole-node jobs that keep `nodes` nodes busy.
pub fn steady(nodes: f64) -> Lab {
    let rows: String = (0..1440)
        .map(|minute| format!(" {},{},8", minute * 60, nodes * 60.0))
        .collect();
    Lab::jobs(&format!("submit,duration,gpus{rows}"))
}

/// How many random studies to try.
pub fn seeds(usual: u64) -> u64 {
    std::env::var("GPUPLAN_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

pub const ONE_BOX: &str = "main = { node = 'box', count = 1 }";

fn json(results: Result<gpuplan::Results, gpuplan::Error>) -> Value {
    serde_json::from_str(&results.unwrap_or_else(|error| panic!("{error}")).to_json()).unwrap()
}

/// The number at a path such as `jobs.work.wait_s.mean`.
#[track_caller]
pub fn at(value: &Value, path: &str) -> f64 {
    let found = value.pointer(&format!("/{}", path.replace('.', "/")));
    found
        .and_then(Value::as_f64)
        .unwrap_or_else(|| panic!("no number at {path}: {found:?}"))
}

#[track_caller]
pub fn assert_within(value: &Value, path: &str, expected: f64, tolerance: f64) {
    let found = at(value, path);
    assert!(
        (found - expected).abs() <= tolerance * expected.abs() + 1e-9,
        "{path} is {found}, not {expected}"
    );
}

#[track_caller]
pub fn assert_at(value: &Value, path: &str, expected: f64) {
    assert_within(value, path, expected, 1e-6);
}

pub fn best(results: &Value) -> &Value {
    let designs = results["designs"].as_array().unwrap();
    designs
        .iter()
        .find(|design| design["name"] == results["recommended"])
        .unwrap_or(&Value::Null)
}

pub fn warns(results: &Value, kind: &str) -> bool {
    results["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .any(|warning| warning["kind"] == kind)
}

pub fn seeded(seed: u64) -> rand::rngs::Xoshiro256PlusPlus {
    rand::SeedableRng::seed_from_u64(seed)
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files of the repository that match a pattern; at least one.
pub fn files(pattern: &str) -> Vec<PathBuf> {
    let pattern = format!(
        "{}/{pattern}",
        glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"))
    );
    let found: Vec<PathBuf> = glob::glob(&pattern).unwrap().map(Result::unwrap).collect();
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

/// What a command said, and its exit code.
#[derive(Debug)]
pub struct Said {
    pub code: Option<i32>,
    pub out: String,
    pub errors: String,
}

impl Said {
    pub fn by(command: &mut std::process::Command) -> Self {
        let output = command.output().unwrap();
        let [out, errors] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            code: output.status.code(),
            out,
            errors,
        }
    }

    /// As bad input, with a remedy and all these words.
    pub fn refuses(&self, words: &[&str]) -> bool {
        self.code == Some(2)
            && ["help"]
                .iter()
                .chain(words)
                .all(|word| self.errors.contains(word))
    }
}
