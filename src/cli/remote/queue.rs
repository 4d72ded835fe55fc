//! Slurm's own commands, and what they say.

use std::fmt;
use std::process::Command;

use indexmap::IndexSet;

use crate::diagnostic::{Error, Result};
use crate::search::shard::Shard;

pub(super) struct Job {
    pub id: String,
    /// Unless it is the local one.
    pub cluster: Option<String>,
}

impl Job {
    /// As `sbatch --parsable` prints it.
    pub fn from_line(line: &str) -> Self {
        let mut parts = line.trim().split(';').map(str::to_owned);
        Self {
            id: parts.next().unwrap_or_default(),
            cluster: parts.next(),
        }
    }

    fn cluster_flag(&self) -> Option<String> {
        self.cluster
            .as_ref()
            .map(|name| format!("--clusters={name}"))
    }

    /// For a job that starts once this has ended, however it ends.
    pub fn followed(&self) -> Vec<String> {
        let after = format!("--dependency=afterany:{}", self.id);
        [after].into_iter().chain(self.cluster_flag()).collect()
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)?;
        self.cluster
            .iter()
            .try_for_each(|name| write!(f, ";{name}"))
    }
}

pub(super) fn call(program: &str, arguments: &[String]) -> Result<String> {
    let mut command = Command::new(program);
    // They would hide jobs from the list, which would then seem to have ended.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_"))
    {
        command.env_remove(name);
    }
    let output = command.args(arguments).output().map_err(|error| {
        Error::new(format!("cannot run {program}: {error}"))
            .help("use --on slurm on a node that can submit jobs")
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr)
            .trim()
            .replace('\n', "; ");
        return Err(Error::new(format!("{program} failed: {said}"))
            .help("check the --sbatch options, or ask for fewer --shards"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(super) fn is_any_queued(jobs: &[Job]) -> Result<bool> {
    let clusters: IndexSet<Option<String>> = jobs.iter().map(Job::cluster_flag).collect();
    for cluster in clusters {
        let mut arguments =
            Vec::from(["--me", "--all", "--noheader", "--format=%F"].map(str::to_owned));
        arguments.extend(cluster.clone());
        let queue = call("squeue", &arguments)?;
        let mut there = jobs.iter().filter(|job| job.cluster_flag() == cluster);
        if there.any(|job| queue.lines().any(|line| line.trim() == job.id)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `options` are those for sbatch, which may name another cluster.
pub(super) fn array_limit(options: &[String]) -> Result<usize> {
    let named = |option: &String| {
        let names = ["--clusters=", "--cluster=", "-M"]
            .iter()
            .find_map(|flag| option.strip_prefix(flag))?;
        Some(format!("--clusters={}", names.trim().split(',').next()?))
    };
    let mut arguments = Vec::from_iter(options.iter().rev().find_map(named));
    arguments.extend(["show", "config"].map(str::to_owned));
    let config = call("scontrol", &arguments)?;
    let number = |key: &str| {
        let rest = config.split_once(key)?.1.trim_start_matches([' ', '=']);
        rest[..rest.find(|letter: char| !letter.is_ascii_digit())?]
            .parse::<usize>()
            .ok()
    };
    match [number("MaxArraySize"), number("max_array_tasks")]
        .into_iter()
        .flatten()
        .min()
    {
        Some(0) => Err(Error::new("this site has turned job arrays off")
            .help("submit `gpuplan run --shard I/N` for each I yourself")),
        limit => Ok(limit.unwrap_or(Shard::MOST)),
    }
}
