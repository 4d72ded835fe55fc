//! Jobs of a few teams: mostly small and short, with most of the GPU-hours in the few large ones.

use rand::RngExt;

use super::{choose, exponential};
use crate::diagnostic::{Error, Result};
use crate::random::{Stream, stream};
use crate::trace::{Burstiness, Job, JobTrace, Labels, Rhythm, find_preset, log_normal};
use crate::units::{Bytes, Cpus, Gpus, Share, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobMix {
    /// Whole GPUs, for hours.
    Training,
    /// One GPU each, of which they need little; often submitted in sweeps.
    Experiments,
}

impl JobMix {
    pub fn named(name: &str) -> Result<Self> {
        find_preset(
            name,
            &[
                ("training", Self::Training),
                ("experiments", Self::Experiments),
            ],
            "jobs",
        )
    }
}

const TEAMS: [(&str, f64); 4] = [
    ("language", 0.4),
    ("vision", 0.3),
    ("speech", 0.2),
    ("robotics", 0.1),
];
const LIMITS_IN_HOURS: [u64; 8] = [1, 2, 4, 8, 12, 24, 48, 72];
const MOST_GPU_HOURS: f64 = 1e7;

/// Jobs that would keep about `busy_gpus` busy for `length`, the first at time zero, a Monday at
/// midnight.
pub(crate) fn jobs(
    mix: JobMix,
    rhythm: Rhythm,
    burstiness: Burstiness,
    busy_gpus: f64,
    length: Time,
    seed: u64,
) -> Result<JobTrace> {
    let wanted = busy_gpus * length.hours();
    if wanted > MOST_GPU_HOURS {
        return Err(Error::new("that would be over 10,000,000 GPU-hours")
            .help("ask for fewer GPUs or a shorter time"));
    }
    let mut labels = Labels::default();
    let mut random = stream(seed, "synth jobs", mix as u64);
    let mut submissions = Vec::new();
    let mut gpu_hours = 0.0;
    while gpu_hours < wanted {
        let jobs = submission(mix, busy_gpus, &mut labels, &mut random);
        gpu_hours += jobs.iter().map(Job::gpu_hours).sum::<f64>();
        submissions.push(jobs);
    }
    let minutes = length.nanos().div_ceil(Time::MINUTE.nanos());
    let levels: Vec<f64> = (0..minutes)
        .map(|minute| rhythm.level(Time::MINUTE * minute))
        .collect();
    let times = burstiness.exactly(submissions.len(), Time::MINUTE, &levels, &mut random);
    let mut jobs = Vec::new();
    for (time, submission) in times.into_iter().zip(submissions) {
        let second = |index| Time::from_secs(time.secs() as u64 + index).min(length - Time::SECOND);
        jobs.extend((0..).zip(submission).map(|(index, job)| Job {
            submit: second(index),
            ..job
        }));
    }
    jobs.sort_by_key(|job| job.submit);
    Ok(JobTrace {
        jobs,
        labels,
        is_weekly: true,
        ..JobTrace::default()
    })
}

/// One job, or a sweep of similar ones.
fn submission(mix: JobMix, busy_gpus: f64, labels: &mut Labels, random: &mut Stream) -> Vec<Job> {
    let team = Some(labels.intern(choose(&TEAMS, random)));
    let JobClass {
        gpus,
        hours,
        gpu_gib,
        util,
        count,
        cores_per_gpu: cores,
        gib_per_gpu: gib,
    } = match mix {
        JobMix::Training => training(busy_gpus, random),
        JobMix::Experiments => experiments(random),
    };
    let asked = hours * random.random_range(1.5..4.0);
    let limit = Time::HOUR
        * LIMITS_IN_HOURS
            .into_iter()
            .find(|limit| *limit as f64 >= asked)
            .unwrap_or(72);
    let job = |_| Job {
        duration: Time::from_secs((log_normal(hours, 0.15, random) * 3_600.0).max(30.0) as u64)
            .min(limit),
        gpus: Gpus::whole(gpus),
        cpus: Cpus(u64::from(gpus) * cores * 1_000),
        memory: Bytes::from_gib(f64::from(gpus) * gib),
        gpu_memory: Some(Bytes::from_gib(gpu_gib)),
        gpu_util: Some(Share::new(util)),
        limit: Some(limit),
        team,
        ..Job::default()
    };
    (0..count).map(job).collect()
}

/// What the jobs of one submission share.
struct JobClass {
    gpus: u32,
    /// Their median duration.
    hours: f64,
    gpu_gib: f64,
    util: f64,
    count: usize,
    cores_per_gpu: u64,
    gib_per_gpu: f64,
}

fn training(busy_gpus: f64, random: &mut Stream) -> JobClass {
    let largest = 1 << (busy_gpus / 1.5).max(1.0).log2() as u32;
    let gpus = u32::min(
        choose(
            &[
                (1, 0.3),
                (2, 0.2),
                (4, 0.24),
                (8, 0.2),
                (16, 0.05),
                (32, 0.01),
            ],
            random,
        ),
        largest,
    );
    let hours = log_normal(1.5 * f64::from(gpus).powf(0.3), 1.2, random).min(48.0);
    let gpu_gib = choose(&[(24.0, 0.4), (36.0, 0.6)], random);
    let util = random.random_range(0.6..0.97);
    JobClass {
        gpus,
        hours,
        gpu_gib,
        util,
        count: 1,
        cores_per_gpu: 8,
        gib_per_gpu: 64.0,
    }
}

fn experiments(random: &mut Stream) -> JobClass {
    let gpu_gib = choose(
        &[(4.0, 0.3), (8.0, 0.4), (16.0, 0.22), (32.0, 0.08)],
        random,
    );
    let util = gpu_gib / 80.0 * random.random_range(0.6..1.4) + 0.03;
    let count = if random.random_bool(0.06) {
        4 + exponential(6.0, random) as usize
    } else {
        1
    };
    let hours = log_normal(0.5, 1.1, random).min(10.0);
    JobClass {
        gpus: 1,
        hours,
        gpu_gib,
        util,
        count,
        cores_per_gpu: 2,
        gib_per_gpu: 8.0,
    }
}
