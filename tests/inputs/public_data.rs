//! Checks on public traces, which are not part of this repository. `GPUPLAN_DATA` names their
//! folder.

use super::*;

fn data_folder() -> PathBuf {
    std::env::var_os("GPUPLAN_DATA")
        .expect("GPUPLAN_DATA must name the folder of public data")
        .into()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn each_public_file_gives_a_profile_or_says_what_to_do() {
    let data = data_folder();
    // These hold no whole job, or no reading of use.
    let unusable = [
        "gcm-output",
        "query_range_",
        "h800-",
        "blank-sentinel",
        "default-counters",
    ];
    for path in ["requests", "jobs", "telemetry"]
        .iter()
        .flat_map(|folder| files_under(&data.join(folder)))
    {
        let args = ["profile", path.to_str().unwrap()];
        if unusable.iter().any(|name| args[1].contains(name)) {
            Desk::new().refuse(&args, &["help:"]);
        } else if args[1].contains("servegen") {
            // It counts 236,892,826 requests, which is past the limit.
            Desk::new().refuse(&args, &["`scale`"]);
            let part = Desk::new().trace(&[args[1], "--set", "scale=0.001"]);
            assert_near(&part["count"], 236_893.0);
        } else {
            Desk::new().succeed(&args);
        }
    }
}

#[test]
#[ignore = "needs the public data in GPUPLAN_DATA"]
fn public_traces_have_the_totals_of_their_columns() {
    let data = data_folder();
    let totals = [
        ("requests/azure-2023-conv.csv", "input_tokens", 22_361_870.0),
        ("requests/mooncake-synthetic.jsonl", "span_s", 1_022.025),
        ("jobs/philly.csv", "gpu_hours", 978_078.472_8),
        ("jobs/sacct/sonar-gpu.txt", "gpu_hours", 933.342_5),
        ("jobs/hpc2n.swf", "count", 3_145.0),
    ];
    for (file, figure, total) in totals {
        assert_near(
            &Desk::new().trace(&[data.join(file).to_str().unwrap()])[figure],
            total,
        );
    }
}
