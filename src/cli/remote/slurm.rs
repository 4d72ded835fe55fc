//! Submitting a job array and a merge that depends on it, and waiting for them.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Task, text};
use crate::cli::merge::{part_path, read_part};
use crate::cli::output::{note, progress};
use crate::cli::overwrite::Signature;
use crate::cli::run::journal;
use crate::cli::save::Target;
use crate::diagnostic::{Error, Result};
use crate::results::Results;
use crate::search::Sweep;
use crate::search::shard::{Shard, merge};

pub(super) struct Slurm<'a> {
    pub task: &'a Task,
    pub options: &'a [String],
}

/// Asking often would burden a busy controller, so the pause grows to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A controller may be away for a while without the jobs being lost.
const MOST_FAILED_LOOKS: u32 = 20;

fn call(program: &str, arguments: &[String]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .map_err(|error| {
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

fn quoted(word: &str) -> Result<String> {
    shlex::try_quote(word).map(Into::into).map_err(|error| {
        Error::new(format!("`{word}` cannot go in a script: {error}")).help("rename it")
    })
}

impl Slurm<'_> {
    fn file(&self, name: &str) -> PathBuf {
        self.task.folder.join("slurm").join(name)
    }

    pub fn run(&self, sweep: &Sweep, wanted: usize, at_once: Option<u32>) -> Result<Results> {
        let count = wanted.min(array_limit()?);
        if count < wanted {
            note(&format!(
                "this site allows arrays of {count}, so the run has that many shards"
            ));
        }
        let (shards, folder): (Vec<Shard>, _) = (
            (0..count).map(|index| Shard { index, count }).collect(),
            &self.task.folder,
        );
        let bar = progress(sweep.designs.len(), "designs");
        let show = || {
            bar.set_position(
                shards
                    .iter()
                    .map(|shard| designs_done(folder, *shard, sweep.designs.len()))
                    .sum(),
            )
        };
        self.wait(show)?;
        let finished = |shard: &Shard| {
            read_part(&part_path(folder, *shard))
                .ok()
                .filter(|part| part.results.reproduce == sweep.reproduce)
        };
        let left: Vec<usize> = shards
            .iter()
            .filter(|shard| finished(shard).is_none())
            .map(|shard| shard.index)
            .collect();
        if !left.is_empty() {
            left.iter()
                .try_for_each(|index| self.clear(&part_path(folder, shards[*index])))?;
            let array = format!(
                "--array={}{}",
                ranges(&left),
                at_once.map(|most| format!("%{most}")).unwrap_or_default()
            );
            let id = self.submit(
                "shard",
                &format!(
                    "run {} --shard \"$SLURM_ARRAY_TASK_ID/{count}\"",
                    self.study()?
                ),
                folder,
                &array,
            )?;
            note(&format!(
                "submitted {} of {count} shards as job {id}; if you stop waiting, the same \
                 command picks up again",
                left.len()
            ));
            // It runs even if a shard fails, and then names what is missing.
            let parts = format!("merge {}/shard-*-of-{count}.json", quoted(text(folder)?)?);
            self.submit(
                "merge",
                &parts,
                folder,
                &format!("--dependency=afterany:{id}"),
            )?;
            self.wait(show)?;
        }
        let parts: Vec<_> = shards
            .iter()
            .filter_map(|shard| Some((part_path(folder, *shard), finished(shard)?)))
            .collect();
        if parts.len() < count {
            let failed: Vec<usize> = (0..count)
                .filter(|index| parts.iter().all(|(_, part)| part.shard.index != *index))
                .collect();
            return Err(self.failure(
                &format!(
                    "these shards of {count} did not finish: {}",
                    ranges(&failed)
                ),
                "only those",
            ));
        }
        merge(parts)
    }

    pub fn size(&self, options: &[String]) -> Result<Results> {
        let bar = progress(0, "looks at the queue");
        let folder = self.file("size");
        let path = folder.join("results.json");
        self.wait(|| bar.inc(1))?;
        self.clear(&path)?;
        let id = self.submit(
            "size",
            &format!("size {} {}", self.study()?, options.join(" ")),
            &folder,
            "--nodes=1",
        )?;
        note(&format!("submitted job {id}"));
        self.wait(|| bar.inc(1))?;
        let results = std::fs::read(&path)
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        results.ok_or_else(|| self.failure("the search did not finish", "it"))
    }

    /// So that an earlier run's file cannot pass for the one that is awaited.
    fn clear(&self, path: &Path) -> Result<()> {
        // Only this command has read it, to see whether it is current.
        if !Signature::ByName.is_on(path) {
            self.task.overwrite.check(path, Signature::ByName)?;
        }
        _ = std::fs::remove_file(path);
        Ok(())
    }

    /// With the flags that change it.
    fn study(&self) -> Result<String> {
        let mut words = vec![quoted(text(&self.task.study)?)?];
        for flag in &self.task.set {
            words.push(quoted(flag)?);
        }
        Ok(words.join(" "))
    }

    fn failure(&self, cause: &str, what: &str) -> Error {
        Error::new(cause).help(format!(
            "read the logs in {}; the same command repeats {what}",
            self.file("").display()
        ))
    }

    /// Gives the job's number, and notes it so that a later call waits for it and does not submit
    /// it twice.
    fn submit(&self, name: &str, arguments: &str, out: &Path, kind: &str) -> Result<String> {
        let program = std::env::current_exe()
            .map_err(|error| Error::io("find", Path::new("gpuplan"), &error))?;
        let program = quoted(text(&program)?)?;
        let out = quoted(text(out)?)?;
        let script = self.file(&format!("{name}.sh"));
        let force = if self.task.overwrite.force {
            " --force"
        } else {
            ""
        };
        Target::in_results(&script, self.task.overwrite).save(format!(
            "#!/bin/sh\nexec {program} {arguments}{force} --out {out} --threads \
             \"${{SLURM_CPUS_PER_TASK:-1}}\"\n"
        ))?;
        let defaults = [
            format!("--job-name=gpuplan-{name}"),
            format!(
                "--cpus-per-task={}",
                if name == "merge" {
                    1
                } else {
                    self.task.threads
                }
            ),
            format!("--chdir={}", text(&self.file(""))?),
            format!(
                "--output={name}-{}.log",
                if name == "shard" { "%a" } else { "%j" }
            ),
        ];
        let fixed = [
            "--parsable".to_owned(),
            kind.to_owned(),
            text(&script)?.to_owned(),
        ];
        let said = call("sbatch", &[&defaults, self.options, &fixed].concat())?;
        let id = said
            .trim()
            .lines()
            .last()
            .and_then(|line| line.split(';').next())
            .unwrap_or_default()
            .to_owned();
        let earlier = std::fs::read_to_string(self.file("jobs")).unwrap_or_default();
        Target::in_results(&self.file("jobs"), self.task.overwrite)
            .save(format!("{earlier}{id}\n"))?;
        Ok(id)
    }

    /// Until none of the jobs that were submitted from this folder is in the queue.
    fn wait(&self, show: impl Fn()) -> Result<()> {
        let Ok(ids) = std::fs::read_to_string(self.file("jobs")) else {
            return Ok(());
        };
        self.task
            .overwrite
            .check(&self.file("jobs"), Signature::ByName)?;
        let (mut pause, mut failed_looks) = (Duration::from_millis(250), 0);
        loop {
            match call(
                "squeue",
                &["--me", "--all", "--noheader", "--format=%F"].map(str::to_owned),
            ) {
                Ok(queue)
                    if !queue
                        .split_whitespace()
                        .any(|job| ids.lines().any(|id| id == job)) =>
                {
                    break;
                }
                Ok(_) => failed_looks = 0,
                Err(error) if failed_looks == MOST_FAILED_LOOKS => return Err(error),
                Err(_) => failed_looks += 1,
            }
            show();
            std::thread::sleep(pause);
            pause = (pause + pause / 4).min(LONGEST_PAUSE);
        }
        std::fs::remove_file(self.file("jobs"))
            .map_err(|error| Error::io("remove", &self.file("jobs"), &error))
    }
}

fn array_limit() -> Result<usize> {
    let config = call("scontrol", &["show", "config"].map(str::to_owned))?;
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

fn designs_done(folder: &Path, shard: Shard, total: usize) -> u64 {
    let lines = || {
        Some(
            std::io::BufReader::new(std::fs::File::open(journal::path(folder, shard)).ok()?)
                .split(b'\n')
                .map_while(Result::ok)
                .count(),
        )
    };
    let done = if part_path(folder, shard).exists() {
        shard.designs(total).len()
    } else {
        lines().unwrap_or(0).saturating_sub(1)
    };
    done as u64
}

/// Such as `0-3,7`.
fn ranges(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
