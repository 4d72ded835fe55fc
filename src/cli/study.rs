//! The arguments that `run` and `size` share, which say what the study is.

use std::path::PathBuf;

use crate::diagnostic::Result;
use crate::study::Study;

#[derive(clap::Args)]
pub(super) struct StudyArgs {
    /// The study file
    #[arg(value_name = "STUDY")]
    pub path: PathBuf,
    /// Change one value of the study, as in --set demand.growth=0.5; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl StudyArgs {
    pub fn read(&self) -> Result<Study> {
        Study::read_with(&self.path, &self.set)
    }
}
