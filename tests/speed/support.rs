use std::collections::HashMap;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

/// A step takes 10 ms and 0.1 ms for each prompt token, however many sequences are in it.
pub const PLAIN_LLM: &str =
    "[[timing]]\nmodel = 'toy'\ngpu = 't4'\nstep = '10ms'\nper_prefill_token = '100us'
kv_tokens = 100000\n";

pub type Record = HashMap<String, String>;

/// A scratch folder to run the program in. Arguments are split at spaces.
pub struct Desk(TempDir);

impl Desk {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(TempDir::new().unwrap());
        for (name, text) in files {
            desk.write(name, text);
        }
        desk
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    /// Standard output and standard error.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> (String, String) {
        let output = cargo_bin_cmd!("gpuplan")
            .current_dir(&self.0)
            .args(arguments.split_whitespace())
            .output()
            .unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{arguments}\n{errors}");
        (out, errors)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"), 0).0).unwrap()
    }

    #[track_caller]
    pub fn predict(&self, arguments: &str) -> Vec<Record> {
        records(&self.run(&format!("predict {arguments}"), 0).0)
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, phrases: &[&str]) {
        assert_says(&self.run(arguments, 2).1, phrases);
    }
}

pub fn records(text: &str) -> Vec<Record> {
    csv::Reader::from_reader(text.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

#[track_caller]
pub fn number(record: &Record, column: &str) -> f64 {
    record[column].parse().unwrap()
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, share: f64) {
    assert!(
        (value / expected - 1.0).abs() <= share,
        "{value} is not within {share} of {expected}"
    );
}
