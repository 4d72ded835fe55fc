//! Which files a command may replace or remove.
//!
//! gpuplan knows its own files by how they begin, so a folder needs no record of who wrote what,
//! and one that an earlier release wrote is recognised too.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::diagnostic::{Error, Result, was_read};

/// How a kind of file that gpuplan writes can be told from anyone else's.
#[derive(Clone, Copy)]
pub(super) enum Signature {
    /// That of the file's name, among the files of a results folder.
    ByName,
    StartsWith(&'static str),
    /// Its user edits it, or keeps it as data, so it is theirs from then on.
    None,
}

/// The names in a results folder, each with how the file starts and a text that soon follows.
const RESULT_FILES: [(&str, &str, &str); 21] = [
    (
        "results.json",
        "{\n  \"version\": ",
        "\n  \"recommended\": ",
    ),
    ("profile.json", "{\n  \"version\": ", "\n  \"traces\": "),
    ("knee.json", "{\n  \"version\": ", "\n  \"kv_precision\": "),
    ("shard-*.json", "{\n  \"shard\": ", "\n  \"results\": "),
    ("unfinished-*.jsonl", "{\"gpuplan\":", ""),
    ("outcomes*.bin", "gpuplan outcomes, ", ""),
    ("designs.csv", "name,family,gpus,meets_sla,recommended,", ""),
    ("jobs.csv", "workload,line,team,gpus,submit_s,outcome,", ""),
    (
        "requests.csv",
        "workload,time_s,input_tokens,output_tokens,ttft_ms,latency_ms,scored",
        "",
    ),
    ("timeline.csv", "time_s,provisioned_gpus,waiting_gpus", ""),
    ("knee-curves.csv", "option,rate,attained,", ""),
    (
        "*.html",
        "<!DOCTYPE html>",
        "<style>:root { color-scheme: light; --ink: ",
    ),
    ("decision.md", "# ", "\n\nGPU capacity plan. "),
    (
        "decision-*.svg",
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"gpuplan\"",
        "",
    ),
    ("*.yaml", "# Written by gpuplan for ", ""),
    ("serve.sh", "#!/bin/sh\n# Written by gpuplan for ", ""),
    ("*.pdf", "%PDF", "Skia/PDF"),
    (
        "run.json",
        "{\n  \"apiVersion\": ",
        "\"name\": \"gpuplan-run\"",
    ),
    (
        "merge.json",
        "{\n  \"apiVersion\": ",
        "\"name\": \"gpuplan-merge\"",
    ),
    ("Dockerfile", "# Build it in a checkout of gpuplan", ""),
    (
        "*.sh",
        "#!/bin/sh\nexec ",
        " --threads \"${SLURM_CPUS_PER_TASK:-1}\"",
    ),
];

/// A title of any sensible length ends within this.
const HEAD_BYTES: u64 = 1 << 16;

impl Signature {
    pub fn is_on(self, path: &Path) -> bool {
        let Some(head) = head(path) else { return false };
        match self {
            Self::ByName => is_result_file(path, &head),
            Self::StartsWith(start) => head.starts_with(start),
            Self::None => false,
        }
    }
}

fn head(path: &Path) -> Option<String> {
    // Opening a pipe would wait for its writer.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut bytes = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn is_result_file(path: &Path, head: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name == "report.xlsx" {
        return is_our_workbook(path).unwrap_or(false);
    }
    // The browser signs a PDF, so the page beside it must be ours as well.
    if name.ends_with(".pdf") && !Signature::ByName.is_on(&path.with_extension("html")) {
        return false;
    }
    // Slurm's job numbers, each with its cluster if that is another.
    if name == "jobs" {
        let mut numbers = head.lines().filter_map(|line| line.split(';').next());
        return numbers.all(|number| number.parse::<u64>().is_ok());
    }
    RESULT_FILES.iter().any(|(pattern, start, mark)| {
        let has_name = glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(&name));
        has_name && head.starts_with(start) && head.contains(mark)
    })
}

/// Ours has a fixed date of creation, which a spreadsheet keeps when it saves.
fn is_our_workbook(path: &Path) -> Option<bool> {
    let mut archive = zip::ZipArchive::new(File::open(path).ok()?).ok()?;
    let mut properties = String::new();
    archive
        .by_name("docProps/core.xml")
        .ok()?
        .take(HEAD_BYTES)
        .read_to_string(&mut properties)
        .ok()?;
    Some(properties.contains(">2000-01-01T00:00:00Z</dcterms:created>"))
}

/// Whether `--force` was given.
#[derive(Clone, Copy, Default, clap::Args)]
pub(super) struct Overwrite {
    /// Replace files that gpuplan did not write. A log or study that the command reads is never
    /// replaced
    #[arg(long)]
    pub force: bool,
}

impl Overwrite {
    /// Refuses a path whose file must stay.
    pub fn check(self, path: &Path, signature: Signature) -> Result<()> {
        let holds_data = path
            .metadata()
            .is_ok_and(|found| found.is_file() && found.len() > 0);
        if !holds_data {
            return Ok(());
        }
        let shown = path.display();
        let (cause, help) = match (was_read(path), signature.is_on(path)) {
            (true, false) => (
                format!("{shown} is an input of this command"),
                "choose another --out",
            ),
            (false, true) => return Ok(()),
            _ if self.force => return Ok(()),
            (true, true) => (format!("{shown} is an input of this command"), OR_FORCE),
            (false, false) => match signature {
                Signature::None => (format!("{shown} exists"), OR_FORCE),
                _ => (
                    format!("{shown} exists, and is not an earlier result of this command"),
                    OR_FORCE,
                ),
            },
        };
        Err(Error::new(cause).help(help))
    }
}

const OR_FORCE: &str = "choose another --out, or add --force to replace it";

/// Removes what an earlier run left in a results folder. Anyone else's file stays, and so does an
/// input.
pub(super) fn remove_earlier(path: &Path) -> Result<()> {
    if Signature::ByName.is_on(path) && !was_read(path) {
        std::fs::remove_file(path).map_err(|error| Error::io("remove", path, &error))?;
    }
    Ok(())
}
