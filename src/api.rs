//! What other programs can use. It is small on purpose, since all of it is kept working in every
//! later release.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::{Error, TomlFile};
use crate::search::Sweep;
use crate::search::size::{Options, size};
use crate::{case, report, study};

/// A study whose traces have been read, ready to simulate.
pub struct Study(study::Study);

impl Study {
    /// Reads a study file and the traces that it names.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        study::Study::read(path.as_ref()).map(Self)
    }

    /// The same for a study's text. Its paths are relative to `folder`.
    pub fn from_toml(text: &str, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let file = TomlFile::new(folder.as_ref().join("study.toml"), text);
        study::Study::from_file(file, &[]).map(Self)
    }

    /// Simulates every design on rayon's current thread pool, as `gpuplan run` does.
    pub fn run(&self) -> Result<Results, Error> {
        Sweep::new(&self.0)?.run().map(Results)
    }

    /// Searches for the cheapest design that meets every SLA, as `gpuplan size` does.
    pub fn size(&self) -> Result<Results, Error> {
        let answer = size(&self.0, Options::default(), &Arc::default(), &|| ())?;
        case::add_to(answer, &|| ()).map(Results)
    }
}

/// What a study found. Its `Display` is the table that the command prints.
#[derive(Clone, Debug)]
pub struct Results(crate::results::Results);

impl Results {
    /// The name of the cheapest design that meets every SLA within the limits, if any does.
    pub fn recommended(&self) -> Option<&str> {
        self.0.recommended.as_deref()
    }

    /// Every figure, as in `results.json`.
    pub fn to_json(&self) -> String {
        report::json::render(&self.0)
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&report::terminal::render(&self.0))
    }
}
