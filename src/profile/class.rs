//! Which kind of work an item is: as the user says, or else as its log's words or its size suggest.

use std::str::FromStr;

use crate::diagnostic::{Error, Result, suggest};
use crate::profile::inputs::{Inputs, Workload};
use crate::trace::{Job, JobTrace};
use crate::units::{Gpus, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    LatencyCritical,
    BatchInference,
    Training,
    Experiments,
}

impl Class {
    const ALL: [Self; 4] = [Self::LatencyCritical, Self::BatchInference, Self::Training, Self::Experiments];

    pub fn name(self) -> &'static str {
        match self {
            Self::LatencyCritical => "latency-critical",
            Self::BatchInference => "batch-inference",
            Self::Training => "training",
            Self::Experiments => "experiments",
        }
    }

    fn words(self) -> &'static [&'static str] {
        match self {
            Self::LatencyCritical => &["ls", "serve", "serving", "vllm", "triton", "sglang", "online", "latency"],
            Self::BatchInference => {
                &["inference", "infer", "predict", "embed", "embedding", "embeddings", "score", "scoring"]
            }
            Self::Training => &["train", "training", "pretrain", "pretraining", "finetune", "finetuning", "sft"],
            Self::Experiments => &["experiment", "experiments", "debug", "dev", "notebook", "jupyter", "sweep"],
        }
    }

    fn in_words(text: &str) -> Option<Self> {
        let words = || text.split(|c: char| !c.is_alphabetic());
        Self::ALL
            .into_iter()
            .find(|class| words().any(|word| class.words().iter().any(|known| word.eq_ignore_ascii_case(known))))
    }
}

const FIELDS: [&str; 7] = ["file", "team", "model", "user", "partition", "name", "class"];

/// `FIELD:PATTERN=CLASS`
#[derive(Clone, Debug)]
pub(crate) struct ClassRule {
    field: String,
    pattern: glob::Pattern,
    class: Class,
}

impl FromStr for ClassRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed =
            || Error::new(format!("`{text}` is not FIELD:VALUE=CLASS")).help("write one such as team:vision=training");
        let (test, name) = text.rsplit_once('=').ok_or_else(malformed)?;
        let (field, pattern) = test.split_once(':').ok_or_else(malformed)?;
        if !FIELDS.contains(&field) {
            return Err(Error::new(format!("classes cannot be told by `{field}`")).help(suggest(field, FIELDS)));
        }
        let class = Class::ALL.into_iter().find(|class| class.name() == name);
        let class = class.ok_or_else(|| {
            Error::new(format!("`{name}` is not a class")).help(suggest(name, Class::ALL.map(Class::name)))
        })?;
        Ok(Self { field: field.to_owned(), pattern: pattern.parse().map_err(|_| malformed())?, class })
    }
}

fn by_rule<'a>(rules: &[ClassRule], value: impl Fn(&str) -> Option<&'a str>) -> Option<Class> {
    rules.iter().find(|rule| value(&rule.field).is_some_and(|value| rule.pattern.matches(value))).map(|rule| rule.class)
}

fn job_field<'a>(job: &Job, trace: &'a JobTrace, path: &'a str, field: &str) -> Option<&'a str> {
    let label = match field {
        "file" => return Some(path),
        "team" => job.team,
        "model" => job.model,
        "user" => job.user,
        "partition" => job.partition,
        "name" => job.name,
        _ => job.class,
    };
    label.map(|label| trace.labels.text(label))
}

pub(super) fn of_job(job: &Job, trace: &JobTrace, path: &str, rules: &[ClassRule]) -> Class {
    let value = |field: &str| job_field(job, trace, path, field);
    let in_words = || ["class", "name", "partition"].into_iter().find_map(|field| Class::in_words(value(field)?));
    let is_large = job.gpus > Gpus::ONE && job.duration >= Time::MINUTE * 10
        || job.gpus >= Gpus::ONE && job.duration >= Time::HOUR * 2;
    let guess = if is_large { Class::Training } else { Class::Experiments };
    by_rule(rules, value).or(job.interactive.then_some(Class::Experiments)).or_else(in_words).unwrap_or(guess)
}

fn request_rule(team: Option<&str>, model: Option<&str>, path: &str, rules: &[ClassRule]) -> Option<Class> {
    let known = [("file", Some(path)), ("team", team), ("model", model)];
    by_rule(rules, |field| known.iter().find(|(name, _)| *name == field)?.1)
}

pub(super) fn of_requests(team: Option<&str>, model: Option<&str>, path: &str, rules: &[ClassRule]) -> Class {
    request_rule(team, model, path, rules).unwrap_or(Class::LatencyCritical)
}

/// A rule that matches nothing is most likely misspelt.
pub(super) fn check_rules(inputs: &Inputs, rules: &[ClassRule]) -> Result<()> {
    let is_used = |rule: &[ClassRule], workload: &Workload| match workload {
        Workload::Jobs(it) => {
            it.trace.jobs.iter().any(|job| by_rule(rule, |field| job_field(job, &it.trace, &it.path, field)).is_some())
        }
        Workload::Requests(it) => {
            let recorded = &it.trace.recorded;
            (0..it.trace.requests.len())
                .any(|at| request_rule(recorded.team(at), recorded.model(at), &it.path, rule).is_some())
        }
    };
    let unused = rules.chunks(1).find(|rule| !inputs.workloads.iter().any(|(_, workload)| is_used(rule, workload)));
    unused.map_or(Ok(()), |rule| {
        let cause = format!("no job or request has a {} that matches `{}`", rule[0].field, rule[0].pattern);
        Err(Error::new(cause).help("check the --class rule; `*` stands for any text"))
    })
}
