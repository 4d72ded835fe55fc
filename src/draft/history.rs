//! How many of a pool's nodes took jobs during the log.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use toml::Value;

use super::Options;
use super::jobs::Stream;
use super::text::{Text, inline};
use crate::study::Pool;
use crate::table::Moment;
use crate::trace::{Job, Site};

pub(super) struct History {
    /// The items of `capacity`. There are none if it never changed.
    pub steps: Vec<Value>,
    pub most: u32,
    /// What a plan can count on.
    pub now: u32,
}

/// From the first arrival to the last, where the logs have dates.
fn period(streams: &[Stream]) -> Option<Range<Moment>> {
    let ends = streams.iter().filter_map(|stream| {
        let zero = Moment::from_timestamp(stream.log.start?);
        Some((
            zero.after(stream.log.jobs.first()?.submit),
            zero.after(stream.log.jobs.last()?.submit),
        ))
    });
    let (first, last) = ends.reduce(|(first, last), (from, to)| (first.min(from), last.max(to)))?;
    Some(first..last)
}

fn written(moment: Moment, options: &Options) -> String {
    let local = options.timezone.to_datetime(moment.timestamp());
    local.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

impl History {
    /// `changes` rise in time. Only the last before the period, and those within it, count.
    fn new(
        changes: &[(Moment, u32)],
        period: &Range<Moment>,
        now: Option<u32>,
        options: &Options,
    ) -> Option<Self> {
        let first = changes
            .partition_point(|(at, _)| *at <= period.start)
            .saturating_sub(1);
        let mut within: Vec<_> = changes[first..]
            .iter()
            .copied()
            .take_while(|(at, _)| *at <= period.end)
            .collect();
        within.dedup_by_key(|(_, nodes)| *nodes);
        let last = within.last()?.1;
        let now = now.unwrap_or(last);
        let step = |(at, nodes): &(Moment, u32)| {
            inline([
                ("at", written(*at.max(&period.start), options).into()),
                ("nodes", (*nodes).into()),
            ])
        };
        let has_changed = within.len() > 1 || last != now;
        Some(Self {
            steps: within.iter().filter(|_| has_changed).map(step).collect(),
            most: within.iter().map(|(_, nodes)| *nodes).fold(now, u32::max),
            now,
        })
    }

    pub fn of_outages(
        site: &Site,
        hosts: &IndexSet<&str>,
        streams: &[Stream],
        options: &Options,
    ) -> Option<Self> {
        let period = period(streams)?;
        let mut events: BTreeMap<Moment, Vec<(&str, i32)>> = BTreeMap::new();
        for outage in site
            .outages
            .iter()
            .filter(|outage| outage.to.is_none_or(|to| to > outage.from))
        {
            for host in outage
                .hosts
                .iter()
                .filter(|host| hosts.contains(host.as_str()))
            {
                events.entry(outage.from).or_default().push((host, 1));
                if let Some(to) = outage.to {
                    events.entry(to).or_default().push((host, -1));
                }
            }
        }
        // A host may be down and reserved at once.
        let mut away: IndexMap<&str, i32> = IndexMap::new();
        let mut changes = vec![(Moment(i64::MIN), hosts.len() as u32)];
        for (at, events) in events {
            for (host, change) in events {
                *away.entry(host).or_default() += change;
            }
            away.retain(|_, outages| *outages > 0);
            changes.push((at, (hosts.len() - away.len()) as u32));
        }
        Self::new(&changes, &period, Some(hosts.len() as u32), options)
            .filter(|history| !history.steps.is_empty())
    }

    pub fn of_partition(
        site: &Site,
        name: &str,
        gpus_per_node: u32,
        streams: &[Stream],
        options: &Options,
    ) -> Option<Self> {
        let (days, period) = site.history_of(name).zip(period(streams))?;
        let in_nodes = |gpus: u32| gpus.div_ceil(gpus_per_node.max(1)).min(Pool::MOST_NODES);
        let changes: Vec<_> = days
            .iter()
            .map(|(at, gpus)| (*at, in_nodes(*gpus)))
            .collect();
        Self::new(&changes, &period, None, options)
    }
}

/// A day on which the log starts a job that its partition could not have held is a fault of the table.
pub(super) fn without_faulty_days(
    site: &Site,
    streams: &[Stream],
    options: &Options,
    text: &mut Text,
) -> Site {
    let mut faulty = BTreeSet::new();
    for log in streams.iter().map(|stream| &stream.log) {
        let day_too_small = |job: &Job| {
            let days = site.history_of(log.labels.text(job.partition?))?;
            let start = Moment::from_timestamp(log.start?).after(job.submit + job.recorded_wait?);
            let (day, gpus) = days[days
                .partition_point(|(at, _)| *at <= start)
                .checked_sub(1)?];
            (gpus < job.gpus.rounded_up()).then_some(day)
        };
        faulty.extend(log.jobs.iter().filter_map(day_too_small));
    }
    if let Some(first) = faulty.first() {
        text.comment(&format!(
            "Not used: {} of the days in the table of GPUs, from {} on, as jobs started then that could not have fitted.",
            faulty.len(),
            written(*first, options)
        ));
    }
    let mut site = site.clone();
    for days in site.history.values_mut() {
        days.retain(|(day, _)| !faulty.contains(day));
    }
    site
}
