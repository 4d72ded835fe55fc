//! One design in detail, as CSV: a row for each job, each request, or each step of time.

use std::io::{self, Write};

use super::listing::write_csv;
use crate::evaluate::Replay;
use crate::results::Featured;
use crate::sim::{Fate, ServiceScore};
use crate::study::Service;
use crate::units::{Time, rounded};

fn secs(time: Time) -> String {
    rounded(time.secs(), 6)
}

fn heading(names: &str) -> Vec<String> {
    names.split(',').map(str::to_owned).collect()
}

pub(crate) fn jobs(replay: &Replay, out: &mut dyn Write) -> io::Result<()> {
    let rows = replay
        .workloads
        .streams
        .iter()
        .zip(&replay.outcome.streams)
        .flat_map(|(stream, score)| {
            let mut records: Vec<_> = score.records.iter().flatten().collect();
            records.sort_by_key(|record| (record.job.submit, record.job.line));
            records.into_iter().map(move |record| {
                let job = &record.job;
                let (outcome, run) = match record.fate {
                    Fate::Completed {
                        start, end, pool, ..
                    } => (
                        "completed",
                        [
                            secs(start),
                            secs(end),
                            secs(start - job.submit),
                            replay.design.pools[pool].name.clone(),
                        ],
                    ),
                    Fate::Rejected => ("rejected", Default::default()),
                    Fate::Unplaceable => ("unplaceable", Default::default()),
                    Fate::Unfinished => ("unfinished", Default::default()),
                };
                let team = stream.team_of(job).to_owned();
                let is_scored = job.submit >= replay.workloads.warmup;
                let before = [
                    stream.name.clone(),
                    job.line.to_string(),
                    team,
                    job.gpus.to_string(),
                    secs(job.submit),
                    outcome.to_owned(),
                ];
                before
                    .into_iter()
                    .chain(run)
                    .chain([record.interruptions.to_string(), is_scored.to_string()])
                    .collect()
            })
        });
    write_csv(
        [heading("workload,line,team,gpus,submit_s,outcome,start_s,end_s,wait_s,pool,interruptions,scored")]
            .into_iter()
            .chain(rows),
        out,
    )
}

/// A request that was rejected or never finished has no times.
pub(crate) fn requests(replay: &Replay, out: &mut dyn Write) -> io::Result<()> {
    let traffic = replay
        .workloads
        .services
        .iter()
        .flat_map(Service::all_traffic);
    let scores = replay
        .outcome
        .services
        .iter()
        .flat_map(ServiceScore::all_traffic);
    let rows = traffic.zip(scores).flat_map(|(traffic, score)| {
        let mut records: Vec<_> = score.records.iter().flatten().collect();
        records.sort_unstable_by_key(|record| record.request);
        let mut records = records.into_iter().peekable();
        traffic
            .trace
            .requests
            .iter()
            .enumerate()
            .map(move |(index, request)| {
                let record = records.next_if(|record| record.request == index);
                let times = record
                    .map(|record| {
                        [record.ttft, record.latency].map(|time| rounded(time.millis(), 6))
                    })
                    .unwrap_or_default();
                let before = [
                    traffic.label.clone(),
                    secs(request.time),
                    request.input_tokens.to_string(),
                    request.output_tokens.to_string(),
                ];
                before
                    .into_iter()
                    .chain(times)
                    .chain([(request.time >= replay.workloads.warmup).to_string()])
                    .collect()
            })
    });
    write_csv(
        [heading(
            "workload,time_s,input_tokens,output_tokens,ttft_ms,latency_ms,scored",
        )]
        .into_iter()
        .chain(rows),
        out,
    )
}

pub(crate) fn timeline(featured: &Featured, out: &mut dyn Write) -> io::Result<()> {
    let mut names = heading("time_s,provisioned_gpus,waiting_gpus");
    names.extend(
        featured
            .allocated_gpus
            .keys()
            .map(|workload| format!("allocated_gpus.{workload}")),
    );
    let rows = (0..featured.waiting_gpus.len()).map(|step| {
        let series = [&featured.provisioned_gpus, &featured.waiting_gpus]
            .into_iter()
            .chain(featured.allocated_gpus.values());
        [step as f64 * featured.step_s]
            .into_iter()
            .chain(series.map(|series| series[step]))
            .map(|value| value.to_string())
            .collect()
    });
    write_csv([names].into_iter().chain(rows), out)
}
