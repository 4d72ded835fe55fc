//! Finished designs, saved as they come, so that a run that is cut off can go on from where it was.
//!
//! The first line says which study and traces it belongs to, and each further line holds one
//! design.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::cli::destination::Destination;
use crate::cli::output::note;
use crate::cli::overwrite::Signature;
use crate::diagnostic::{Error, Result};
use crate::results::DesignResult;
use crate::search::Sweep;
use crate::search::shard::Shard;
use crate::units::grouped;

pub(super) struct Journal {
    path: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    results: BTreeMap<usize, DesignResult>,
    /// Dropped after a failed write, so that nothing follows a torn line.
    file: Option<File>,
}

pub(in crate::cli) fn path(folder: &Path, shard: Shard) -> PathBuf {
    folder.join(format!(
        "unfinished-{}-of-{}.jsonl",
        shard.index, shard.count
    ))
}

fn line(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("results have only text for keys") + "\n"
}

impl Journal {
    /// Without a folder, results are kept only in memory.
    pub fn open(destination: &Destination, shard: Shard, sweep: &Sweep) -> Result<Self> {
        let folder = destination.folder();
        let Some(path) = folder.map(|folder| path(folder, shard)) else {
            return Ok(Self {
                path: None,
                state: Mutex::default(),
            });
        };
        let failed = |error: io::Error| Error::io("write", &path, &error);
        folder
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(failed)?;
        destination.overwrite.check(&path, Signature::ByName)?;
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .map_err(failed)?;
        // Some shared file systems have no locks, and a run must still work there.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(
                Error::new(format!("another run is writing {}", path.display()))
                    .help("wait for it, or choose another --out"),
            );
        }
        let results = resume(&file, sweep).map_err(failed)?;
        if !results.is_empty() {
            note(&format!(
                "resuming an earlier run; designs that are done: {}",
                grouped(results.len() as f64)
            ));
        }
        Ok(Self {
            path: Some(path),
            state: Mutex::new(State {
                results,
                file: Some(file),
            }),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, index: usize) -> bool {
        self.state().results.contains_key(&index)
    }

    pub fn add(&self, index: usize, result: DesignResult) -> Result<()> {
        let text = self.path.as_ref().map(|_| line(&(index, &result)));
        let mut state = self.state();
        state.results.insert(index, result);
        let (Some(mut file), Some((path, text))) =
            (state.file.take(), self.path.as_ref().zip(text))
        else {
            return Ok(());
        };
        file.write_all(text.as_bytes())
            .map_err(|error| Error::io("write", path, &error))?;
        state.file = Some(file);
        Ok(())
    }

    pub fn take_results(&self) -> Vec<DesignResult> {
        std::mem::take(&mut self.state().results)
            .into_values()
            .collect()
    }

    /// One that cannot be removed does no harm: it only saves the next run its work.
    pub fn remove(self) {
        if let Some(path) = &self.path {
            _ = std::fs::remove_file(path);
        }
    }
}

/// Keeps the whole lines that belong to this sweep, and cuts off the rest.
fn resume(mut file: &File, sweep: &Sweep) -> io::Result<BTreeMap<usize, DesignResult>> {
    let heading = line(&sweep.reproduce);
    let mut reader = BufReader::new(file);
    let (mut results, mut text) = (BTreeMap::new(), Vec::new());
    reader.read_until(b'\n', &mut text)?;
    if text != heading.as_bytes() {
        if text.ends_with(b"\n") {
            note(
                "the study, a --set, a trace or gpuplan has changed since the unfinished run, so this \
                 one starts afresh",
            );
        }
        file.set_len(0)?;
        return file.write_all(heading.as_bytes()).map(|()| results);
    }
    let mut kept = 0;
    loop {
        kept += text.len() as u64;
        text.clear();
        reader.read_until(b'\n', &mut text)?;
        let entry = serde_json::from_slice::<(usize, DesignResult)>(&text)
            .ok()
            .filter(|_| text.ends_with(b"\n"));
        match entry.filter(|(index, result)| {
            sweep
                .designs
                .get(*index)
                .is_some_and(|design| design.settled.name == result.name)
        }) {
            Some((index, result)) => results.insert(index, result),
            None => return file.set_len(kept).map(|()| results),
        };
    }
}
