//! Saved results, with the study that they came from.

use toml::Value;

use crate::diagnostic::{Error, Result, TomlFile};
use crate::results::Results;
use crate::study::{Evidence, Keys, effective_keys};

pub(super) struct Saved<'a> {
    pub results: &'a Results,
    pub keys: Keys,
    /// Those that `--set` gave another value.
    pub keys_set: Vec<Vec<String>>,
}

impl<'a> Saved<'a> {
    pub fn new(results: &'a Results) -> Result<Self> {
        let origin = &results.reproduce;
        let texts = origin.study.iter();
        let mut files = texts.map(|saved| TomlFile::new(&saved.file, &saved.text));
        let study = files.next().ok_or_else(|| {
            Error::new("the results do not hold their study")
                .help("run the command that made them again")
        })?;
        let includes: Vec<TomlFile> = files.collect();
        let in_files = effective_keys(study.clone(), includes.clone(), &[])?;
        let keys = effective_keys(study, includes, &origin.set)?;
        let set = keys
            .iter()
            .filter(|(path, value)| in_files.get(*path) != Some(value));
        Ok(Self {
            results,
            keys_set: set.map(|(path, _)| path.clone()).collect(),
            keys,
        })
    }

    /// Whether a workload's jobs are known to have run on one GPU here and on another there.
    pub fn job_gpu_differs(&self, other: &Self, workload: &str) -> bool {
        let gpus = self.job_gpu(workload).zip(other.job_gpu(workload));
        gpus.is_some_and(|(own, other)| own != other)
    }

    fn job_gpu(&self, workload: &str) -> Option<&str> {
        let logged = self.results.featured.as_ref()?.logged.get(workload);
        let stated = || self.value(&["jobs", workload, "recorded_on"])?.as_str();
        logged
            .and_then(|logged| logged.gpu.as_deref())
            .or_else(stated)
    }

    pub fn value(&self, path: &[&str]) -> Option<&Value> {
        let path: Vec<String> = path.iter().map(|key| (*key).to_owned()).collect();
        self.keys.get(&path)
    }

    pub fn evidence(&self, workload: &str) -> Option<&'a Evidence> {
        let mut all = self.results.evidence.iter();
        all.find(|evidence| evidence.workload == workload)
    }

    /// The SHA-256 of each file of a workload's log.
    pub fn digests(&self, log: &Evidence) -> Vec<&'a str> {
        let path = log.path.trim_start_matches("./");
        let pattern = glob::Pattern::new(path).ok();
        let is_of_log = |file: &str| {
            let file = file.trim_start_matches("./");
            file == path
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.matches(file))
        };
        let inputs = self.results.reproduce.inputs.iter();
        inputs
            .filter(|input| is_of_log(&input.file))
            .map(|input| input.sha256.as_str())
            .collect()
    }
}
