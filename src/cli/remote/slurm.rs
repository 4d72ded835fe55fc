//! Submitting a job array and a merge that depends on it, and waiting for them.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::queue::{Job, array_limit, call, is_any_queued};
use super::{RemoteSearch, Task, text};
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
        let count = self.allowed_shards(wanted)?;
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
            let array = array(&left, at_once);
            let job = self.submit(
                "shard",
                &format!(
                    "run {} --shard \"$SLURM_ARRAY_TASK_ID/{count}\"",
                    self.study()?
                ),
                folder,
                &[array],
            )?;
            note(&format!(
                "submitted {} of {count} shards as job {}; if you stop waiting, the same \
                 command picks up again",
                left.len(),
                job.id
            ));
            // It runs even if a shard fails, and then names what is missing.
            let parts = format!("merge {}/shard-*-of-{count}.json", quoted(text(folder)?)?);
            self.submit("merge", &parts, folder, &job.followed())?;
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

    fn allowed_shards(&self, wanted: usize) -> Result<usize> {
        let count = wanted.min(array_limit(self.options)?);
        if count < wanted {
            note(&format!(
                "this site allows arrays of {count}, so the run has that many shards"
            ));
        }
        Ok(count)
    }

    /// The last job finds the shards' outcomes, and simulates whatever they left.
    pub fn size(
        &self,
        search: &RemoteSearch,
        shards: usize,
        at_once: Option<u32>,
    ) -> Result<Results> {
        let bar = progress(0, "looks at the queue");
        let folder = self.file("size");
        let path = folder.join("results.json");
        self.wait(|| bar.inc(1))?;
        self.clear(&path)?;
        let command = format!("size {} {}", self.study()?, search.limit);
        let mut flags = vec!["--nodes=1".to_owned()];
        if shards > 1 {
            let count = self.allowed_shards(shards)?;
            let shard = format!("{command} --shard \"$SLURM_ARRAY_TASK_ID/{count}\"");
            let array = array(&Vec::from_iter(0..count), at_once);
            let job = self.submit("shard", &shard, &folder, &[array])?;
            note(&format!("submitted {count} shards as job {}", job.id));
            flags.extend(job.followed());
        }
        let whole = format!("{command} {}", search.switches.join(" "));
        note(&format!(
            "submitted job {}",
            self.submit("size", &whole, &folder, &flags)?.id
        ));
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

    /// Notes the job, so that a later call waits for it and does not submit
    /// it twice.
    fn submit(&self, name: &str, arguments: &str, out: &Path, flags: &[String]) -> Result<Job> {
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
        let fixed = ["--parsable".to_owned(), text(&script)?.to_owned()];
        let said = call("sbatch", &[&defaults, self.options, flags, &fixed].concat())?;
        let job = Job::from_line(said.trim().lines().last().unwrap_or_default());
        let earlier = std::fs::read_to_string(self.file("jobs")).unwrap_or_default();
        Target::in_results(&self.file("jobs"), self.task.overwrite)
            .save(format!("{earlier}{job}\n"))?;
        Ok(job)
    }

    /// Until none of the jobs that were submitted from this folder is in the queue.
    fn wait(&self, show: impl Fn()) -> Result<()> {
        let Ok(ids) = std::fs::read_to_string(self.file("jobs")) else {
            return Ok(());
        };
        self.task
            .overwrite
            .check(&self.file("jobs"), Signature::ByName)?;
        let jobs: Vec<Job> = ids.lines().map(Job::from_line).collect();
        let (mut pause, mut failed_looks) = (Duration::from_millis(250), 0);
        loop {
            match is_any_queued(&jobs) {
                Ok(false) => break,
                Ok(true) => failed_looks = 0,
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

fn array(shards: &[usize], at_once: Option<u32>) -> String {
    let limit = at_once.map(|most| format!("%{most}")).unwrap_or_default();
    format!("--array={}{limit}", ranges(shards))
}

/// Such as `0-3,7`.
fn ranges(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
