//! Every command, given options that do not apply, damaged files and places that cannot be written
//! to.

use rayon::prelude::*;

use crate::lab::*;

const JOBS: &str = "submit,duration,gpus 0,100,8 50,100,2 4000,10,1";
const REQUESTS: &str = "time,input_tokens,output_tokens 0,100,10 1,200,20 5,50,5";
const RUNS: &str = "model,gpu,concurrency,latency_mean_ms resnet50,t4,1,5 resnet50,t4,8,20";
const STUDY: &str = "version = 1
include = ['hardware.toml']
jobs.work.trace = 'jobs.csv'
services.chat = { trace = 'requests.csv', model = 'ours' }
models.ours.config = 'config.json'
designs.a.pools.main = { node = 'box', count = 2, supply = 'spot', availability = 'spot.csv' }
designs.a.deploy.chat.replicas = 1
";
const CONFIG: &str = r#"{"model_type": "llama", "num_hidden_layers": 16, "hidden_size": 2048,
"num_attention_heads": 32, "intermediate_size": 8192, "vocab_size": 128256}"#;
const KNEE: &str = "knee --model resnet50 --gpu t4 --latency 1s";

fn lab() -> Lab {
    let lab = Lab::jobs(JOBS)
        .with_rows("requests.csv", REQUESTS)
        .with_rows("runs.csv", RUNS);
    lab.with_rows("spot.csv", "time,nodes 0,2 9000,2")
        .with("study.toml", STUDY)
        .with("config.json", CONFIG)
}

#[track_caller]
fn assert_refused(lab: &Lab, arguments: &str, words: &[&str]) {
    let said = lab.say(arguments);
    assert!(said.refuses(words), "{arguments}: {said:?}");
}

#[test]
fn option_that_would_do_nothing_is_refused() {
    let lab = lab()
        .with_sample("nodes.json")
        .with("jobs.toml", &Lab::text(&jobs_on(ONE_BOX, "", "")));
    for (command, options) in [
        ("merge shards", "--csv=timeline"),
        ("merge shards --json", "--pdf"),
        (
            "run study.toml --dry-run",
            "--pdf --csv=jobs --out=there --on=slurm --force",
        ),
        ("run study.toml --shard 0/1", "--pdf --csv=jobs"),
        (
            "run study.toml --on kubernetes --out there",
            "--json --pdf --csv=jobs --sbatch=-x",
        ),
        ("run study.toml --json", "--pdf --csv=jobs --force"),
        ("run jobs.toml", "--csv=requests"),
        ("size jobs.toml", "--csv=requests --most-demand"),
        (
            "profile jobs.csv",
            "--model=resnet50 --gpu=t4 --buffer=1 --idle-for=1h",
        ),
        ("profile nodes.json", "--set=where.gpu=t4"),
        ("init requests.csv -o draft.toml", "--gpu=t4"),
        (
            "predict runs.csv",
            "--kv-tokens=9 --kv-precision=fp8 --max-batch-tokens=9",
        ),
        (
            "calibrate runs.csv -o timing.toml",
            "--kv-tokens=9 --kv-precision=fp8 --max-batch-tokens=9",
        ),
        (
            "calibrate --waits study.toml -o rules.toml",
            "--model=ours --gpu=t4",
        ),
        (
            KNEE,
            "--kv-precision=fp8 --max-batch-tokens=9 --engine=vllm --tpot=1s",
        ),
        ("synth spot", "--per-day=9 --shape=flat --threads=2"),
        ("catalog", "--threads=2"),
        ("schema", "--threads=2"),
    ] {
        for option in options.split(' ') {
            let name = option
                .trim_start_matches("--set=")
                .trim_start_matches('-')
                .split(['=', '.'])
                .next()
                .unwrap();
            assert_refused(&lab, &format!("{command} {option}"), &[name]);
        }
    }
}

#[test]
fn completions_name_commands_and_options() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = Lab::new().say(&format!("completions {shell}")).out;
        assert!(
            script.contains("calibrate") && script.contains("most-demand"),
            "{shell}"
        );
    }
}

/// Each file that a command reads, the command that makes it if it is a result, and the command
/// that reads it.
const READERS: [(&str, &str, &str); 22] = [
    ("study.toml", "", "run study.toml"),
    ("study.toml", "", "size study.toml"),
    (
        "study.toml",
        "",
        "calibrate --waits study.toml -o rules.toml",
    ),
    ("jobs.csv", "", "run study.toml"),
    ("jobs.csv", "", "size study.toml"),
    ("jobs.csv", "", "profile jobs.csv"),
    ("jobs.csv", "", "init jobs.csv -o draft.toml --force"),
    ("requests.csv", "", "run study.toml"),
    ("requests.csv", "", "size study.toml"),
    ("requests.csv", "", "profile requests.csv"),
    (
        "requests.csv",
        "",
        "init requests.csv -o draft.toml --force",
    ),
    (
        "requests.csv",
        "",
        "knee --model llama-3.1-8b --gpu l4 --ttft 1s --trace requests.csv",
    ),
    ("spot.csv", "", "run study.toml"),
    ("config.json", "", "run study.toml"),
    ("hardware.toml", "", "catalog --include hardware.toml"),
    ("runs.csv", "", "predict runs.csv"),
    ("runs.csv", "", "calibrate runs.csv -o timing.toml"),
    (
        "saved/results.json",
        "size study.toml",
        "report saved --out results",
    ),
    ("saved/knee.json", KNEE, "report saved --out results"),
    (
        "saved/profile.json",
        "profile jobs.csv",
        "report saved --out results",
    ),
    (
        "saved/profile.json",
        "profile jobs.csv",
        "profile jobs.csv --against saved/profile.json",
    ),
    (
        "saved/shard-0-of-1.json",
        "run study.toml --shard 0/1",
        "merge saved",
    ),
];

fn damaged(whole: &[u8]) -> Vec<(String, Vec<u8>)> {
    let lines = |count| {
        whole
            .split_inclusive(|byte| *byte == b'\n')
            .take(count)
            .flatten()
            .copied()
            .collect()
    };
    let mut all: Vec<_> = (0..3)
        .map(|count| (format!("its first {count} lines"), lines(count)))
        .collect();
    all.extend(
        [whole.len() / 2, whole.len() - 4]
            .map(|end| (format!("{end} bytes of it"), whole[..end].to_vec())),
    );
    all.push(("one enormous line".to_owned(), vec![b'7'; 17 << 20]));
    all.push((
        "endless nesting".to_owned(),
        [b"a = ".as_slice(), &[b'['; 100_000]].concat(),
    ));
    all
}

#[test]
fn damaged_file_gives_an_answer_or_a_clear_error() {
    READERS.par_iter().for_each(|(name, maker, command)| {
        let lab = lab();
        assert!(
            maker.is_empty() || lab.say(&format!("{maker} --out saved")).code == Some(0),
            "{maker}"
        );
        for (damage, bytes) in damaged(&std::fs::read(lab.path().join(name)).unwrap()) {
            lab.write(name, bytes);
            let said = lab.say(command);
            let pages = ["report", "profile", "knee"]
                .map(|page| lab.path().join(format!("results/{page}.html")));
            let shown: String = pages
                .iter()
                .filter_map(|page| std::fs::read_to_string(page).ok())
                .collect();
            let is_sound = match said.code {
                Some(0 | 1) => !(shown + &said.out)
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|word| word == "NaN" || word == "inf"),
                _ => {
                    (said.refuses(&[name]) || said.refuses(&["study.toml"]))
                        && said.errors.len() < 2000
                }
            };
            assert!(
                is_sound,
                "`{command}` with {damage} as {name}: {:.2000}",
                format!("{said:?}")
            );
        }
    });
}

#[test]
fn work_too_large_to_finish_is_refused_at_once() {
    let header = "model,gpu,input_min,input_max,output_min,output_max,concurrency,max_batch_tokens,tpot_mean_ms";
    let lab = Lab::new()
        .with_rows(
            "crowd.csv",
            &format!("{header} llama-3.1-8b,l4,9,9,9,9,1000000,8192,20"),
        )
        .with_rows(
            "crawl.csv",
            &format!("{header} llama-3.1-8b,l4,100000000,100000000,9,9,8,1,20"),
        );
    assert_refused(
        &lab,
        "calibrate crowd.csv -o timing.toml",
        &["crowd.csv:2", "10,000,000 requests"],
    );
    assert_refused(
        &lab,
        "predict crawl.csv",
        &["crawl.csv:2", "100,000,000 steps"],
    );
    let knee = "knee --model llama-3.1-8b --ttft 1s --input 100000 --output 9 --max-batch-tokens 1";
    assert_refused(&lab, knee, &["--max-batch-tokens"]);
}

#[test]
fn missing_file_is_blamed_on_a_study_only_if_the_study_named_it() {
    let lab = lab().with("lost.toml", &STUDY.replace("jobs.csv", "gone-*.csv"));
    assert_refused(
        &lab,
        "run lost.toml",
        &["gone-*.csv", "paths in lost.toml are relative"],
    );
    for command in [
        "run gone",
        "profile gone",
        "profile gone*",
        "predict gone",
        "merge gone",
    ] {
        let said = lab.say(command);
        assert!(
            said.refuses(&["gone"]) && !said.errors.contains("relative"),
            "{said:?}"
        );
    }
}

#[test]
fn place_that_cannot_be_written_to_is_refused_before_any_input_is_read() {
    let lab = lab();
    for command in [
        "run gone",
        "size gone",
        "profile gone",
        "init gone",
        "merge gone",
        "calibrate gone",
        "calibrate --waits gone",
        "knee --model gone --latency 1s",
        "synth chat",
    ] {
        assert_refused(
            &lab,
            &format!("{command} --out jobs.csv/below"),
            &["cannot write jobs.csv/below", "is a file"],
        );
    }
    assert_refused(
        &lab,
        "calibrate gone -o .",
        &["cannot write .", "is a folder"],
    );
    assert_refused(
        &lab,
        "profile gone --out fresh/folder",
        &["cannot read gone"],
    );
    assert!(!lab.path().join("fresh").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn full_and_endless_devices_are_errors() {
    let lab = lab();
    for command in ["synth spot", "init jobs.csv", "calibrate runs.csv"] {
        assert_refused(
            &lab,
            &format!("{command} -o /dev/full"),
            &["/dev/full", "free some space"],
        );
    }
    for command in [
        "run study.toml",
        "profile jobs.csv",
        "predict runs.csv",
        "catalog",
        "schema",
        "completions zsh",
    ] {
        let said = Said::by(
            lab.gpuplan(command).stdout(
                std::fs::File::options()
                    .write(true)
                    .open("/dev/full")
                    .unwrap(),
            ),
        );
        assert!(said.refuses(&["standard output"]), "{command}: {said:?}");
    }
    for command in [
        "run",
        "profile",
        "predict",
        "merge",
        "report",
        "catalog --include",
    ] {
        assert_refused(&lab, &format!("{command} /dev/zero"), &["/dev/zero"]);
    }
}
