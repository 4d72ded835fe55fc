//! Damaged files give a result or a message, never a crash. `PROPTEST_CASES` makes the search
//! longer, and `PROPTEST_RNG_SEED` sends it elsewhere.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

const ODD_WORDS: [&str; 26] = [
    "",
    "0",
    "-1",
    "0.0000001",
    "1e308",
    "-1e308",
    "1e9",
    "NaN",
    "inf",
    "4294967296",
    "9223372036854775807",
    "\"",
    "\n",
    "|",
    ",",
    "[",
    "]",
    "{",
    "}",
    "é",
    "\0",
    "9999-12-31T23:59:59",
    "1970-01-01 00:00:00",
    "null",
    "1-4000000000",
    "+",
];

fn originals() -> Vec<Vec<u8>> {
    let mut paths: Vec<_> = samples_folder()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let packed = [
        containers::parquet(),
        containers::workbook(),
        containers::gzip(sample("jobs.csv").as_bytes()),
    ];
    paths
        .into_iter()
        .map(|path| std::fs::read(path).unwrap())
        .chain(packed)
        .collect()
}

fn damage(bytes: &mut Vec<u8>, (kind, at, other): &(u8, Index, Index)) {
    let at = at.index(bytes.len() + 1);
    let is_edge = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'.';
    let start = bytes[..at]
        .iter()
        .rposition(is_edge)
        .map_or(0, |edge| edge + 1);
    let word = start
        ..bytes[at..]
            .iter()
            .position(is_edge)
            .map_or(bytes.len(), |edge| at + edge);
    let (range, new) = match kind {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..bytes.len().min(at + 1), vec![other.index(256) as u8]),
        2 => (at..at, bytes[other.index(at + 1)..at].to_vec()),
        _ => (word, other.get(&ODD_WORDS).as_bytes().to_vec()),
    };
    bytes.splice(range, new);
}

#[track_caller]
fn assert_clean(output: &Output, answers: &[i32], content: &[u8]) {
    let message = String::from_utf8_lossy(&output.stderr);
    let is_clean = match output.status.code() {
        Some(2) => message.contains("help:"),
        code => code.is_some_and(|code| answers.contains(&code)),
    };
    assert!(
        is_clean && !message.contains("panicked"),
        "{message}\n{}",
        String::from_utf8_lossy(content)
    );
}

#[track_caller]
fn assert_no_crash(content: &[u8], settings: &[&str]) {
    let desk = Desk::with("log", content);
    for command in ["profile", "init"] {
        let output = desk.run(&[&[command], &with_settings("log", settings)[..]].concat());
        assert_clean(&output, &[0], content);
    }
}

const SPEEDS: &str = "tests/inputs/speeds";
const RELEASED: &str = "tests/studies/released/v1";
const FIT_LLM: &str = "calibrate {} --model llama-3.1-8b --gpu h100-sxm -o fit.toml";
const FIT_OTHER: &str = "calibrate {} --model ocr --gpu l4 -o fit.toml";

/// The files that are not logs: each one's folder, its name, and a command that reads it.
const DOCUMENTS: [(&str, &str, &str); 18] = [
    (SPEEDS, "vllm.json", FIT_LLM),
    (SPEEDS, "sglang.jsonl", FIT_LLM),
    (SPEEDS, "genai-perf.csv", FIT_LLM),
    (SPEEDS, "inference-perf.json", FIT_LLM),
    (SPEEDS, "guidellm.json", FIT_LLM),
    (SPEEDS, "perf-analyzer.csv", FIT_OTHER),
    (SPEEDS, "model-analyzer.csv", FIT_OTHER),
    (SPEEDS, "locust.csv", FIT_OTHER),
    (SPEEDS, "k6.json", FIT_OTHER),
    (SPEEDS, "table.csv", "predict {}"),
    (SPEEDS, "config.json", "predict table.csv --model {}"),
    (RELEASED, "study.toml", "run {} --out new"),
    (RELEASED, "timing.toml", "run study.toml --out new"),
    (RELEASED, "results/results.json", "report results --out new"),
    (RELEASED, "results/results.json", "compare {} {}"),
    (RELEASED, "results/knee.json", "report results --out new"),
    (RELEASED, "results/profile.json", "report results --out new"),
    (RELEASED, "shard/shard-0-of-1.json", "merge shard"),
];

/// Runs the command on a copy of the folder, in which the file has been changed.
fn run_on(document: &(&str, &str, &str), change: impl FnOnce(&mut Vec<u8>)) -> (Output, Vec<u8>) {
    let (folder, name, command) = *document;
    let desk = Desk::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let pattern = glob::Pattern::escape(folder.to_str().unwrap()) + "/**/*.*";
    for path in glob::glob(&pattern).unwrap().map(Result::unwrap) {
        let copy = desk.0.path().join(path.strip_prefix(&folder).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(path, copy).unwrap();
    }
    let mut bytes = std::fs::read(desk.path(name)).unwrap();
    change(&mut bytes);
    let command = command.replace("{}", name);
    let arguments: Vec<&str> = command.split(' ').collect();
    (desk.and(name, &bytes).run(&arguments), bytes)
}

#[test]
fn documents_are_sound_before_they_are_damaged() {
    for document in &DOCUMENTS {
        let (output, _) = run_on(document, |_| ());
        assert!(output.status.success(), "{document:?}: {output:?}");
    }
}

#[test]
fn files_that_once_crashed_do_not() {
    for entry in samples_folder()
        .with_file_name("crashes")
        .read_dir()
        .unwrap()
    {
        assert_no_crash(&std::fs::read(entry.unwrap().path()).unwrap(), &[]);
    }
}

fn config() -> ProptestConfig {
    let usual = ProptestConfig::default();
    let rng_seed = if usual.rng_seed == RngSeed::Random {
        RngSeed::Fixed(1)
    } else {
        usual.rng_seed
    };
    ProptestConfig {
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 200,
        ..usual
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn damaged_file_never_crashes(
        file: Index,
        changes in prop::collection::vec((0..9_u8, any::<Index>(), any::<Index>()), 1..4),
        skips: bool,
    ) {
        let mut bytes = file.get(&originals()).clone();
        changes.iter().for_each(|change| damage(&mut bytes, change));
        assert_no_crash(&bytes, if skips { &["skip_bad_rows=true"] } else { &[] });
    }

    #[test]
    fn damaged_document_never_crashes(document: Index, change in (0..9_u8, any::<Index>(), any::<Index>())) {
        let (output, bytes) = run_on(document.get(&DOCUMENTS), |bytes| damage(bytes, &change));
        // With 1, no design kept the SLAs.
        assert_clean(&output, &[0, 1], &bytes);
    }

    #[test]
    fn every_row_is_replayed_or_counted(rows in prop::collection::vec((0..1_000_u32, "[0-9]{1,4}|soon|", 0..3_u8), 0..20)) {
        let row = |row: usize| format!("{},{},{}", rows[row].0, rows[row].1, rows[row].2);
        let log = table("submit,duration,gpus\n0,1,1", rows.len(), row);
        let trace = read(log, &["skip_bad_rows=true", "only_gpu_jobs=true", "to=10m"]);
        let skipped: u64 = trace["skipped"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
        prop_assert_eq!(trace["count"].as_u64().unwrap() + skipped, rows.len() as u64 + 1);
    }
}
