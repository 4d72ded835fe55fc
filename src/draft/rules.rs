//! The site's limits and priorities as keys of `scheduler`, for the names that its logs use.

use indexmap::{IndexMap, IndexSet};
use toml::{Table, Value};

use super::jobs::Stream;
use super::text::{Text, inline, key};
use crate::study::Scheduler;
use crate::trace::{Job, Label, Limits, Site};
use crate::units::Time;

/// For each of `partitions`, `qos`, `users` and `teams`: the keys for each name.
type Entries = IndexMap<&'static str, IndexMap<String, Table>>;

#[derive(Default)]
pub(super) struct Rules {
    /// What holds on any hardware.
    shared: Entries,
    /// Shares of today's GPUs. On other hardware they would hide what it adds.
    quotas: Entries,
    /// A key, its value, and why it is guessed.
    guesses: Vec<(&'static str, Value, &'static str)>,
    remarks: Vec<String>,
}

fn set(
    entries: &mut Entries,
    table: &'static str,
    name: &str,
    key: &str,
    value: Option<impl Into<Value>>,
) {
    if let Some(value) = value {
        let keys = entries
            .entry(table)
            .or_default()
            .entry(name.to_owned())
            .or_default();
        keys.insert(key.to_owned(), value.into());
    }
}

fn per_user(limits: Limits) -> Option<Value> {
    let keys = [
        ("jobs", limits.jobs_per_user),
        ("gpus", limits.gpus_per_user),
    ];
    let given: Vec<_> = keys
        .into_iter()
        .filter_map(|(key, limit)| Some((key, limit?.into())))
        .collect();
    (!given.is_empty()).then(|| inline(given))
}

fn differ<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values
        .next()
        .is_some_and(|first| values.any(|value| value != first))
}

/// The limits of the names that the jobs have. A limit that a logged job was over came later, or
/// does not apply as it seems to.
fn in_use<'a>(
    streams: &'a [Stream],
    label: fn(&Job) -> Option<Label>,
    limits: impl Fn(&str) -> Option<Limits>,
    remarks: &mut Vec<String>,
) -> IndexMap<&'a str, Limits> {
    let mut largest: IndexMap<&str, u32> = IndexMap::new();
    for log in streams.iter().map(|stream| &stream.log) {
        for (label, job) in log.jobs.iter().filter_map(|job| Some((label(job)?, job))) {
            let most = largest.entry(log.labels.text(label)).or_default();
            *most = job.gpus.rounded_up().max(*most);
        }
    }
    let mut all = IndexMap::new();
    for (name, largest) in largest {
        let Some(mut own) = limits(name) else {
            continue;
        };
        for limit in [&mut own.gpus, &mut own.gpus_per_user] {
            if let Some(gpus) = limit.take_if(|gpus| *gpus < largest) {
                remarks.push(format!("Not used: the limit of {gpus} GPUs for {name}, as one of its jobs had {largest}."));
            }
        }
        all.insert(name, own);
    }
    all
}

impl Rules {
    pub fn of(site: &Site, streams: &[Stream]) -> Self {
        let mut rules = Self::default();
        rules.add_queues(site, streams);
        rules.add_associations(site, streams);
        rules.add_kueue(site, streams);
        if !site.unread.is_empty() {
            let unread = Vec::from_iter(site.unread.iter().cloned()).join(", ");
            rules.remarks.push(format!(
                "The exports also have these, which are not simulated: {unread}."
            ));
        }
        rules
    }

    fn add_queues(&mut self, site: &Site, streams: &[Stream]) {
        let of_partition = |name: &str| {
            let own = *site.partitions.get(name)?;
            let attached = site
                .partition_qos
                .get(name)
                .and_then(|qos| site.qos.get(qos));
            Some(Limits {
                priority: own.priority,
                ..attached.map_or(own, |qos| qos.or(own))
            })
        };
        let partitions = in_use(
            streams,
            |job| job.partition,
            of_partition,
            &mut self.remarks,
        );
        let qos = in_use(
            streams,
            |job| job.qos,
            |name| site.qos.get(name).copied(),
            &mut self.remarks,
        );
        if !site.qos.is_empty()
            && streams
                .iter()
                .all(|stream| stream.names(|job| job.qos).next().is_none())
        {
            self.remarks.push(
                "The log does not give each job's QOS. Add QOS to the --format of sacct."
                    .to_owned(),
            );
        }
        let has_users = streams
            .iter()
            .any(|stream| stream.names(|job| job.user).next().is_some());
        // A higher tier of partition goes first, whatever the QOS.
        let tier = qos
            .values()
            .filter_map(|limits| limits.priority)
            .fold(0, i32::max)
            .saturating_add(1);
        let mut has_priorities = false;
        for (table, all, step) in [("partitions", &partitions, tier), ("qos", &qos, 1)] {
            let is_ranked = differ(all.values().map(|limits| limits.priority));
            has_priorities |= is_ranked;
            for (name, limits) in all {
                let max_time = limits
                    .max_time
                    .filter(|time| *time >= Scheduler::SHORTEST_MAX_TIME);
                let priority = limits
                    .priority
                    .filter(|_| is_ranked)
                    .map(|priority| priority.saturating_mul(step));
                set(
                    &mut self.shared,
                    table,
                    name,
                    "max_time",
                    max_time.map(written),
                );
                set(
                    &mut self.shared,
                    table,
                    name,
                    "per_user",
                    per_user(*limits).filter(|_| has_users),
                );
                set(&mut self.shared, table, name, "priority", priority);
                set(&mut self.quotas, table, name, "gpus", limits.gpus);
            }
        }
        if has_priorities {
            self.guesses.push((
                "order",
                "priority".into(),
                "by partition and QOS; Slurm may weigh age and fair share too",
            ));
        }
    }

    fn add_associations(&mut self, site: &Site, streams: &[Stream]) {
        for (name, limits) in in_use(
            streams,
            |job| job.user,
            |name| site.users.get(name).copied(),
            &mut self.remarks,
        ) {
            set(
                &mut self.shared,
                "users",
                name,
                "jobs",
                limits.jobs_per_user,
            );
            set(
                &mut self.shared,
                "users",
                name,
                "gpus",
                limits.gpus_per_user,
            );
        }
        let accounts = in_use(
            streams,
            |job| job.team,
            |name| site.accounts.get(name).copied(),
            &mut self.remarks,
        );
        let is_weighted =
            self.guesses.is_empty() && differ(accounts.values().filter_map(|limits| limits.weight));
        for (name, limits) in &accounts {
            let weight = limits
                .weight
                .filter(|_| is_weighted)
                .map(|weight| weight.clamp(1, 1_000_000));
            set(&mut self.shared, "teams", name, "weight", weight);
            set(&mut self.quotas, "teams", name, "quota", limits.gpus);
        }
        if is_weighted {
            self.guesses.push((
                "order",
                "fair-share".into(),
                "the accounts have unequal shares",
            ));
        }
        let is_unused = |(name, limits): &(&String, &Limits)| {
            limits.gpus.is_some() && !accounts.contains_key(name.as_str())
        };
        let unused: Vec<&str> = site
            .accounts
            .iter()
            .filter(is_unused)
            .take(10)
            .map(|(name, _)| name.as_str())
            .collect();
        if !unused.is_empty() {
            self.remarks.push(format!(
                "Not used: the quotas of {}, which have no jobs or only accounts below them.",
                unused.join(", ")
            ));
        }
    }

    /// A log's team is a cluster queue, or a local queue or namespace that leads to just one.
    fn add_kueue(&mut self, site: &Site, streams: &[Stream]) {
        let teams: IndexSet<&str> = streams
            .iter()
            .flat_map(|stream| stream.names(|job| job.team))
            .collect();
        let mut by_queue: IndexMap<&str, Vec<&str>> = IndexMap::new();
        for team in teams {
            let aliased = site
                .queue_aliases
                .get(team)
                .filter(|queues| queues.len() == 1)
                .map(|queues| queues[0].as_str());
            let queue = site.queues.contains_key(team).then_some(team).or(aliased);
            by_queue.entry(queue.unwrap_or("")).or_default().push(team);
        }
        let mut used = Vec::new();
        for (name, queue) in &site.queues {
            let Some([team]) = by_queue.get(name.as_str()).map(Vec::as_slice) else {
                self.remarks.push(format!("Not used: the quota of {name}, as it is not that of exactly one team in the log."));
                continue;
            };
            let others = site.queues.iter().filter(|(other, _)| *other != name);
            let cohort =
                others.filter(|(_, other)| other.cohort.is_some() && other.cohort == queue.cohort);
            let lent: f64 = cohort.map(|(_, other)| other.quota).sum();
            let borrow = queue.borrow.map_or(lent, |limit| limit.min(lent));
            set(
                &mut self.quotas,
                "teams",
                team,
                "quota",
                Some(queue.quota as u32),
            );
            set(
                &mut self.quotas,
                "teams",
                team,
                "borrow",
                Some(borrow as u32).filter(|borrow| *borrow > 0),
            );
            used.push(queue);
        }
        if !used.is_empty() {
            let blocked = if used.iter().all(|queue| queue.is_strict) {
                "wait"
            } else {
                "skip"
            };
            self.guesses.push((
                "blocked",
                blocked.into(),
                "as the queues' strategy; Kueue does no backfill",
            ));
        }
        if used.iter().any(|queue| queue.reclaims) {
            self.guesses.push((
                "preempt",
                true.into(),
                "a queue takes back what it lent; give the jobs a `checkpoint` if they have one",
            ));
        }
    }

    pub fn has_quotas(&self) -> bool {
        !self.quotas.is_empty()
    }

    pub fn write_shared(&self, text: &mut Text) {
        if self.shared.is_empty() && self.guesses.is_empty() && self.remarks.is_empty() {
            return;
        }
        text.table("scheduler", "the site's rules, which every design has");
        self.remarks.iter().for_each(|remark| text.comment(remark));
        for (key, value, advice) in &self.guesses {
            text.guess(key, value.clone(), advice);
        }
        write_entries(&self.shared, text);
    }

    /// A design's own table replaces the shared one of that name, so it has those keys too.
    pub fn write_quotas(&self, has_today: bool, text: &mut Text) {
        if !self.has_quotas() {
            return;
        }
        if !has_today {
            return text
                .comment("The site's quotas are not used, as nothing says which nodes it has.");
        }
        let mut entries = self.quotas.clone();
        for (table, names) in &mut entries {
            for (name, keys) in self.shared.get(table).into_iter().flatten() {
                names.entry(name.clone()).or_default().extend(keys.clone());
            }
        }
        text.table("designs.today.scheduler", "quotas of today's GPUs");
        write_entries(&entries, text);
    }
}

fn written(time: Time) -> String {
    let units = [(Time::DAY, "d"), (Time::HOUR, "h"), (Time::MINUTE, "m")];
    let whole = units
        .into_iter()
        .find(|(unit, _)| time.nanos().is_multiple_of(unit.nanos()));
    let (unit, name) = whole.unwrap_or((Time::SECOND, "s"));
    format!("{}{name}", time.nanos() / unit.nanos())
}

fn write_entries(entries: &Entries, text: &mut Text) {
    for (table, names) in entries {
        for (name, keys) in names {
            text.set(&format!("{table}.{}", key(name)), keys.clone(), "");
        }
    }
}
