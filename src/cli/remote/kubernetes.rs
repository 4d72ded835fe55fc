//! Manifests for an Indexed Job and its merge. They are JSON, so that no name needs care in
//! quoting.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use serde_json::json;

use super::{Remote, Task, text};
use crate::cli::output::print;
use crate::cli::overwrite::Signature;
use crate::cli::save::Staged;
use crate::diagnostic::{Error, Result, printable};
use crate::report;
use crate::search::Sweep;
use crate::search::estimate::estimate;
use crate::search::shard::Shard;

const DOCKERFILE: &str = "\
# Build it in a checkout of gpuplan: docker build --file THIS_FILE --tag IMAGE .
FROM rust:1.95-bookworm AS build
COPY Cargo.toml Cargo.lock /gpuplan/
COPY src /gpuplan/src
COPY benches/simulate.rs /gpuplan/benches/
RUN cargo install --locked --path /gpuplan

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends tzdata && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/cargo/bin/gpuplan /usr/local/bin/
USER 1000
ENTRYPOINT [\"gpuplan\"]
";

/// Kubernetes then deletes a finished Job, with its logs.
const KEPT_SECS: u32 = 86_400;

/// A pod sees the current folder and nothing else.
fn in_volume(path: &Path) -> Result<String> {
    let here =
        std::env::current_dir().map_err(|error| Error::io("find", Path::new("."), &error))?;
    let mut plain = PathBuf::new();
    for part in here.join(path).components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    let inside = plain.strip_prefix(&here).map_err(|_| {
        let help = "run this in a folder that holds the study, its traces and --out; that folder goes on \
             the volume";
        Error::new(format!("{} is outside the current folder", path.display())).help(help)
    })?;
    Ok(format!("./{}", literal(text(inside)?)))
}

/// Kubernetes would take `$(NAME)` for a variable.
fn literal(argument: &str) -> String {
    argument.replace('$', "$$")
}

pub(super) fn write(
    remote: &Remote,
    task: &Task,
    sweep: &Sweep,
    shards: usize,
    out: &mut dyn Write,
) -> Result<()> {
    let study = sweep.planner.study;
    let includes = study.includes.iter().map(|file| file.path.clone());
    study
        .data_files()
        .into_iter()
        .chain(includes)
        .try_for_each(|path| in_volume(&path).map(drop))?;
    let study = in_volume(&task.study)?;
    let results = in_volume(&task.folder)?;
    let parts = format!("{results}/shards-of-{shards}");
    // Twice the estimate, and room for the program itself.
    let mebibytes = (estimate(sweep, Shard::WHOLE)?.memory_bytes >> 19) + 256;
    let job = |name: &str, arguments: &[&str], cpus: u16| {
        let arguments = [
            arguments,
            task.overwrite.force.then_some("--force").as_slice(),
        ]
        .concat();
        let image = remote
            .image
            .clone()
            .unwrap_or(format!("gpuplan:{}", env!("CARGO_PKG_VERSION")));
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": { "name": name },
            "spec": { "ttlSecondsAfterFinished": KEPT_SECS, "template": { "spec": {
                "restartPolicy": "Never",
                "securityContext": { "runAsNonRoot": true, "fsGroup": 1000 },
                "containers": [{
                    "name": "gpuplan",
                    "image": image,
                    "args": arguments,
                    "workingDir": "/study",
                    "resources": { "requests": { "cpu": cpus.to_string(), "memory": format!("{mebibytes}Mi") } },
                    "volumeMounts": [{ "name": "study", "mountPath": "/study" }],
                }],
                "volumes": [{ "name": "study", "persistentVolumeClaim": { "claimName": remote.claim.as_deref().unwrap_or("gpuplan") } }],
            } } },
        })
    };
    let shard = format!("$(JOB_COMPLETION_INDEX)/{shards}");
    let threads = task.threads.to_string();
    let set: Vec<String> = task.set.iter().map(|flag| literal(flag)).collect();
    let mut arguments = vec!["run", &study, "--shard", &shard, "--out", &parts];
    arguments.extend(["--threads", &threads]);
    arguments.extend(set.iter().map(String::as_str));
    let mut run = job("gpuplan-run", &arguments, task.threads);
    run["spec"]["completionMode"] = "Indexed".into();
    run["spec"]["completions"] = shards.into();
    run["spec"]["parallelism"] = remote
        .at_once
        .map_or(shards, |most| shards.min(most as usize))
        .into();
    run["spec"]["backoffLimit"] = (3 * shards).into();
    let merge = job("gpuplan-merge", &["merge", &parts, "--out", &results], 1);

    let folder = task.folder.join("kubernetes");
    let mut staged = Staged::new(task.overwrite, Signature::ByName);
    staged.add(&folder.join("run.json"), report::json::render(&run))?;
    staged.add(&folder.join("merge.json"), report::json::render(&merge))?;
    staged.add(&folder.join("Dockerfile"), DOCKERFILE)?;
    staged.commit()?;
    // Applying a Job that exists runs nothing, or is refused.
    let steps = "Build and push the image, copy the current folder to the volume, and then, in that folder:\n  \
        kubectl delete --ignore-not-found -f run.json -f merge.json\n  kubectl apply -f run.json\n  kubectl wait --for=condition=complete --timeout=24h job/gpuplan-run\n  kubectl apply -f merge.json\n  \
        kubectl wait --for=condition=complete --timeout=1h job/gpuplan-merge\n";
    print(
        out,
        &format!(
            "Wrote run.json, merge.json and a Dockerfile in {}.\n{steps}",
            printable(&folder.to_string_lossy())
        ),
    )
}
