//! What all the simulations of one command share: the file of earlier outcomes, and the call to
//! stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::archive::Archive;
use crate::diagnostic::{Error, Result};
use crate::results::DesignResult;

#[derive(Default)]
pub(crate) struct Session {
    pub(super) archive: Option<Archive>,
    deadline: Option<Instant>,
    is_interrupted: Arc<AtomicBool>,
    /// What has been found is being written up, which a call to stop must not cut short.
    is_concluding: AtomicBool,
    has_stopped: AtomicBool,
    best_so_far: Mutex<Option<DesignResult>>,
}

impl Session {
    pub fn new(
        archive: Option<Archive>,
        deadline: Option<Instant>,
        is_interrupted: Arc<AtomicBool>,
    ) -> Self {
        Self {
            archive,
            deadline,
            is_interrupted,
            ..Self::default()
        }
    }

    /// Fails once simulations are to stop. Those that are known already can still be had.
    pub(super) fn go_on(&self) -> Result<()> {
        let is_late = self
            .deadline
            .is_some_and(|deadline| Instant::now() >= deadline);
        let must_stop = is_late || self.is_interrupted.load(Ordering::Relaxed);
        if !must_stop || self.is_concluding.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.has_stopped.store(true, Ordering::Relaxed);
        Err(self.stopped_early())
    }

    pub fn stopped_early(&self) -> Error {
        Error::new("the search was stopped before any design had passed").help(self.remedy())
    }

    pub fn remedy(&self) -> &'static str {
        match self.archive {
            Some(_) => "run it again, and it goes on from here",
            None => {
                "allow more time, or add --out DIR so that the next run goes on from where one stops"
            }
        }
    }

    /// Whether a simulation has been refused. Whatever was being worked out then is not to be used.
    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::Relaxed)
    }

    /// None for work that was stopped.
    pub fn unless_stopped<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match self.has_stopped() {
            true => Ok(None),
            false => result.map(Some),
        }
    }

    /// Does work that runs to its end, whatever the time.
    pub fn concluding<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_concluding.store(true, Ordering::Relaxed);
        let result = work();
        self.is_concluding.store(false, Ordering::Relaxed);
        result
    }

    pub(super) fn note(&self, design: &DesignResult) {
        let mut best = self
            .best_so_far
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if design.passes() && best.as_ref().is_none_or(|best| design.rank(best).is_lt()) {
            *best = Some(design.clone());
        }
    }

    pub fn best_so_far<T>(&self, read: impl FnOnce(&DesignResult) -> T) -> Option<T> {
        let best = self
            .best_so_far
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        best.as_ref().map(read)
    }
}
