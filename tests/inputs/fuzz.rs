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
fn assert_no_crash(content: &[u8], settings: &[&str]) {
    let desk = Desk::with("log", content);
    for command in ["profile", "init"] {
        let output = desk.run(&[&[command], &with_settings("log", settings)[..]].concat());
        let message = String::from_utf8_lossy(&output.stderr);
        let is_clean =
            output.status.success() || output.status.code() == Some(2) && message.contains("help:");
        assert!(
            is_clean && !message.contains("panicked"),
            "{command}: {message}\n{}",
            String::from_utf8_lossy(content)
        );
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
    fn every_row_is_replayed_or_counted(rows in prop::collection::vec((0..1_000_u32, "[0-9]{1,4}|soon|", 0..3_u8), 0..20)) {
        let row = |row: usize| format!("{},{},{}", rows[row].0, rows[row].1, rows[row].2);
        let log = table("submit,duration,gpus\n0,1,1", rows.len(), row);
        let trace = read(log, &["skip_bad_rows=true", "only_gpu_jobs=true", "to=10m"]);
        let skipped: u64 = trace["skipped"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
        prop_assert_eq!(trace["count"].as_u64().unwrap() + skipped, rows.len() as u64 + 1);
    }
}
