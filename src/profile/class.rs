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
    const ALL: [Self; 4] = [
        Self::LatencyCritical,
        Self::BatchInference,
        Self::Training,
        Self::Experiments,
    ];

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
            Self::LatencyCritical => &[
                "ls", "serve", "serving", "vllm", "triton", "sglang", "online", "latency",
            ],
            Self::BatchInference => &[
                "inference",
                "infer",
                "predict",
                "embed",
                "embedding",
                "embeddings",
                "score",
                "scoring",
            ],
            Self::Training => &[
                "train",
                "training",
                "pretrain",
                "pretraining",
                "finetune",
                "finetuning",
                "sft",
            ],
            Self::Experiments => &[
                "experiment",
                "experiments",
                "debug",
                "dev",
                "notebook",
                "jupyter",
                "sweep",
            ],
        }
    }

    fn in_words(text: &str) -> Option<Self> {
        let words = || text.split(|c: char| !c.is_alphabetic());
        Self::ALL.into_iter().find(|class| {
            words().any(|word| {
                class
                    .words()
                    .iter()
                    .any(|known| word.eq_ignore_ascii_case(known))
            })
        })
    }
}

/// What a rule can look at.
#[derive(Clone, Copy, Debug)]
enum Field {
    File,
    Team,
    Model,
    User,
    Partition,
    Name,
    Class,
}

impl Field {
    const ALL: [Self; 7] = [
        Self::File,
        Self::Team,
        Self::Model,
        Self::User,
        Self::Partition,
        Self::Name,
        Self::Class,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Team => "team",
            Self::Model => "model",
            Self::User => "user",
            Self::Partition => "partition",
            Self::Name => "name",
            Self::Class => "class",
        }
    }
}

/// `FIELD:PATTERN=CLASS`
#[derive(Clone, Debug)]
pub(crate) struct ClassRule {
    field: Field,
    pattern: glob::Pattern,
    class: Class,
}

impl FromStr for ClassRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            Error::new(format!("`{text}` is not FIELD:VALUE=CLASS"))
                .help("write one such as team:vision=training")
        };
        let (test, name) = text.rsplit_once('=').ok_or_else(malformed)?;
        let (field, pattern) = test.split_once(':').ok_or_else(malformed)?;
        let Some(field) = Field::ALL.into_iter().find(|known| known.name() == field) else {
            let help = suggest(field, Field::ALL.map(Field::name));
            return Err(Error::new(format!("classes cannot be told by `{field}`")).help(help));
        };
        let class = Class::ALL.into_iter().find(|class| class.name() == name);
        let class = class.ok_or_else(|| {
            Error::new(format!("`{name}` is not a class"))
                .help(suggest(name, Class::ALL.map(Class::name)))
        })?;
        Ok(Self {
            field,
            pattern: pattern.parse().map_err(|_| malformed())?,
            class,
        })
    }
}

fn by_rule<'a>(rules: &[ClassRule], value: impl Fn(Field) -> Option<&'a str>) -> Option<Class> {
    let matches =
        |rule: &&ClassRule| value(rule.field).is_some_and(|value| rule.pattern.matches(value));
    rules.iter().find(matches).map(|rule| rule.class)
}

fn job_field<'a>(job: &Job, trace: &'a JobTrace, path: &'a str, field: Field) -> Option<&'a str> {
    let label = match field {
        Field::File => return Some(path),
        Field::Team => job.team,
        Field::Model => job.model,
        Field::User => job.user,
        Field::Partition => job.partition,
        Field::Name => job.name,
        Field::Class => job.class,
    };
    label.map(|label| trace.labels.text(label))
}

pub(super) fn for_job(job: &Job, trace: &JobTrace, path: &str, rules: &[ClassRule]) -> Class {
    let value = |field: Field| job_field(job, trace, path, field);
    let in_words = || {
        [Field::Class, Field::Name, Field::Partition]
            .into_iter()
            .find_map(|field| Class::in_words(value(field)?))
    };
    let is_large = job.gpus > Gpus::ONE && job.duration >= Time::MINUTE * 10
        || job.gpus >= Gpus::ONE && job.duration >= Time::HOUR * 2;
    let guess = if is_large {
        Class::Training
    } else {
        Class::Experiments
    };
    by_rule(rules, value)
        .or(job.interactive.then_some(Class::Experiments))
        .or_else(in_words)
        .unwrap_or(guess)
}

fn request_rule(
    team: Option<&str>,
    model: Option<&str>,
    path: &str,
    rules: &[ClassRule],
) -> Option<Class> {
    by_rule(rules, |field| match field {
        Field::File => Some(path),
        Field::Team => team,
        Field::Model => model,
        _ => None,
    })
}

pub(super) fn for_requests(
    team: Option<&str>,
    model: Option<&str>,
    path: &str,
    rules: &[ClassRule],
) -> Class {
    request_rule(team, model, path, rules).unwrap_or(Class::LatencyCritical)
}

/// A rule that matches nothing is most likely misspelt.
pub(super) fn check_rules(inputs: &Inputs, rules: &[ClassRule]) -> Result<()> {
    for rule in rules {
        if !inputs
            .workloads
            .iter()
            .any(|(_, workload)| rule.matches_any_in(workload))
        {
            let cause = format!(
                "no job or request has a {} that matches `{}`",
                rule.field.name(),
                rule.pattern
            );
            return Err(Error::new(cause).help("check the --class rule; `*` stands for any text"));
        }
    }
    Ok(())
}

impl ClassRule {
    fn matches_any_in(&self, workload: &Workload) -> bool {
        let rules = std::slice::from_ref(self);
        match workload {
            Workload::Jobs(log) => log.trace.jobs.iter().any(|job| {
                by_rule(rules, |field| job_field(job, &log.trace, &log.path, field)).is_some()
            }),
            Workload::Requests(log) => {
                let recorded = &log.trace.recorded;
                (0..log.trace.requests.len()).any(|row| {
                    request_rule(recorded.team(row), recorded.model(row), &log.path, rules)
                        .is_some()
                })
            }
        }
    }
}
