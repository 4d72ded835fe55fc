//! Runs simulations, each only once.

use std::fmt::Debug;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::archive::Fingerprint;
use super::key::SimulationKey;
use super::memo::Memo;
use super::patience::Patience;
use super::session::Session;
use crate::diagnostic::Result;
use crate::sim::{self, Detail, Outcome};
use crate::study::{Design, Workloads};

/// All that a simulation takes.
pub(super) struct Simulation {
    pub workloads: Workloads,
    pub design: Design,
    pub slowdown: Option<f64>,
    pub seed: u64,
    pub detail: Detail,
}

impl Simulation {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let outcome = self.run_with(&Patience(Vec::new()), session)?;
        Ok(outcome.expect("without a limit, it never gives up"))
    }

    fn run_with(mut self, patience: &Patience, session: &Session) -> Result<Option<Outcome>> {
        if let Some(factor) = self.slowdown {
            self.slow_down(factor);
        }
        let gives_up =
            |workload, tally: &_| patience.gives_up(workload, tally) || session.go_on().is_err();
        let outcome = sim::simulate(
            &self.workloads,
            &self.design,
            self.seed,
            self.detail,
            &gives_up,
        )?;
        if outcome.is_none() {
            session.go_on()?;
        }
        Ok(outcome)
    }

    fn slow_down(&mut self, factor: f64) {
        for deployment in &mut self.design.deployments {
            deployment.speed.cost = deployment.speed.cost.slowed(factor);
        }
        for stream in &mut self.workloads.streams {
            for job in &mut Arc::make_mut(&mut stream.trace).jobs {
                job.duration = job.duration.scaled(factor);
                job.limit = job.limit.map(|limit| limit.scaled(factor));
            }
        }
    }
}

/// A simulation that is set up only if its key is not known.
pub(super) struct Request<'a> {
    pub key: Arc<SimulationKey>,
    pub set_up: Box<dyn FnOnce() -> Result<Simulation> + 'a>,
}

pub(super) struct Store {
    session: Arc<Session>,
    /// Of the recorded workloads, where there is an archive.
    workloads: Option<Fingerprint>,
    outcomes: Memo<Arc<SimulationKey>, Result<Arc<Outcome>>>,
    lost: Memo<(Arc<SimulationKey>, Patience), Result<bool>>,
}

impl Store {
    pub fn new(session: Arc<Session>, workloads: Option<Fingerprint>, outcomes: usize) -> Self {
        Self {
            session,
            workloads,
            outcomes: Memo::holding(outcomes),
            lost: Memo::holding(8 * outcomes),
        }
    }

    pub fn outcome(&self, Request { key, set_up }: Request) -> Result<Arc<Outcome>> {
        self.outcomes.try_get(key.clone(), || {
            if let Some(archived) = self.archived(&key) {
                return Ok(archived);
            }
            self.session.go_on()?;
            let outcome = set_up()?.run(&self.session)?;
            self.archive(&key, &outcome);
            Ok(Arc::new(outcome))
        })
    }

    /// A simulation that comes to its end is kept for `outcome`.
    pub fn is_lost(&self, Request { key, set_up }: Request, patience: &Patience) -> Result<bool> {
        let question = (key.clone(), patience.clone());
        self.lost.try_get(question.clone(), || {
            let known = self.outcomes.peek(&key).and_then(Result::ok);
            if let Some(known) = known.or_else(|| self.archived(&key)) {
                return Ok(patience.is_lost(&known));
            }
            if self.archived(&question) == Some(true) {
                return Ok(true);
            }
            self.session.go_on()?;
            let Some(outcome) = set_up()?.run_with(patience, &self.session)? else {
                self.archive(&question, &true);
                return Ok(true);
            };
            self.archive(&key, &outcome);
            let outcome = self.outcomes.try_get(key, || Ok(Arc::new(outcome)))?;
            Ok(patience.is_lost(&outcome))
        })
    }

    fn archived<T: DeserializeOwned>(&self, key: &dyn Debug) -> Option<T> {
        self.session
            .archive
            .as_ref()?
            .get(self.workloads?.with(key))
    }

    fn archive(&self, key: &dyn Debug, value: &impl Serialize) {
        if let Some((archive, workloads)) = self.session.archive.as_ref().zip(self.workloads) {
            archive.add(workloads.with(key), value);
        }
    }
}
