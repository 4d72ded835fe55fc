//! Histories of spot nodes on offer, kept so that a sweep reads each once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::Workloads;
use crate::diagnostic::Result;
use crate::trace::{Availability, read_availability};

#[derive(Default)]
pub(super) struct SpotHistories(Mutex<BTreeMap<PathBuf, Arc<Availability>>>);

impl SpotHistories {
    /// On the clock of the workloads.
    pub fn get(&self, path: &Path, workloads: &Workloads) -> Result<Arc<Availability>> {
        let mut histories = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(history) = histories.get(path) {
            return Ok(history.clone());
        }
        let start = workloads.is_dated.then(|| workloads.time_zero.timestamp());
        let history = Arc::new(read_availability(
            path,
            start,
            workloads.time_zero.time_zone(),
        )?);
        histories.insert(path.to_owned(), history.clone());
        Ok(history)
    }

    /// Of those read so far.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .keys()
            .cloned()
            .collect()
    }
}
