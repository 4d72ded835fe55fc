//! A job from the moment that it is given hardware until it ends or loses it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::progress::{Attempt, GRACE, Progress};
use super::{Fate, JobId, Jobs, WaitCause};
use crate::cluster::{Claim, GpuId, Placement, PoolShare, Portion};
use crate::perf::{DevicePart, JobPlacement, Pace};
use crate::sim::calendar::Event;
use crate::sim::meter::Holder;
use crate::sim::serving::slowdown;
use crate::sim::site::Site;
use crate::study::{Blocked, Pool, Sharing};
use crate::units::{Gpus, Time};

/// A placement, and how the job would fare on it.
pub(super) struct Offer {
    pub placement: Placement,
    shares: SmallVec<[PoolShare; 1]>,
    pace: Pace,
    attempt: Attempt,
    /// Until its nodes have started and its slice is cut.
    delay: Time,
    /// What the scheduler expects, delay included.
    pub estimate: Time,
}

pub(super) struct Run {
    pub placement: Placement,
    shares: SmallVec<[PoolShare; 1]>,
    pace: Pace,
    attempt: Attempt,
    pub claimed_at: Time,
    begins_at: Time,
    /// On a time-sliced GPU, the soonest that it could end.
    ends_at: Time,
    expected_end: Time,
    /// On a time-sliced GPU, once it has begun: the time on that GPU's own clock then.
    own_begin: Option<Time>,
}

pub(super) type SlicedJobs = FxHashMap<GpuId, Vec<JobId>>;

/// A job on a time-sliced GPU ends when it is this close, since each look only narrows the gap.
const CLOSE_ENOUGH: Time = Time::from_nanos(1000);

fn part_of(portion: Portion, pool: &Pool) -> DevicePart {
    match portion {
        Portion::Whole(0) => DevicePart::Cpu,
        Portion::Whole(count) => DevicePart::Whole(count),
        Portion::Slice(profile) => DevicePart::Slice(profile),
        Portion::Shared { memory, .. } if matches!(pool.sharing, Sharing::TimeSlice { .. }) => {
            DevicePart::TimeSliced(memory)
        }
        Portion::Shared { share, .. } => DevicePart::Fraction(share),
    }
}

fn time_sliced_gpu(site: &Site, placement: &[Claim]) -> Option<GpuId> {
    let part = part_of(
        placement[0].hold.portion(),
        site.cluster.pool_of(placement[0].node),
    );
    matches!(part, DevicePart::TimeSliced(_))
        .then(|| placement[0].gpus().next())
        .flatten()
}

impl<'a> Jobs<'a> {
    fn attempt_on(&self, id: JobId, pool: &Pool, portion: Portion, nodes: u32) -> (Pace, Attempt) {
        let stream = self.stream_of(id);
        let job = self.job(id);
        let progress = self.progress.get(&id);
        let slice_as_recorded = match (portion, pool.mig(), stream.text(job.slice)) {
            (Portion::Slice(profile), Some((mig, _)), Some(name)) => {
                mig.profile(name).is_ok_and(|named| named == profile)
            }
            _ => false,
        };
        let placed = JobPlacement {
            node: &pool.node,
            part: part_of(portion, pool),
            nodes,
            slice_as_recorded,
        };
        let pace = stream.speed.pace(job, stream.gpu_that_ran(job), &placed);
        let work = progress
            .map_or(job.duration, |progress| progress.remaining)
            .scaled(pace.stretch);
        let attempt = Attempt {
            work,
            checkpoint: stream.checkpoint,
            is_resumed: progress.is_some(),
            is_cut: false,
        };
        let max_time = self.class_of(id).max_time_of(job);
        (pace, max_time.map_or(attempt, |most| attempt.within(most)))
    }

    fn estimate(&self, id: JobId, attempt: Attempt) -> Time {
        let job = self.job(id);
        let limit = match self.class_of(id).max_time_of(job) {
            Some(most) if attempt.is_cut || job.limit.is_some() => most + GRACE,
            _ => job.limit.unwrap_or_default(),
        };
        attempt.length().max(limit)
    }

    /// No placement gives a shorter estimate than this.
    pub(super) fn shortest_estimate(&self, site: &Site, id: JobId) -> Time {
        let estimates = self.class_of(id).ways().map(|(pool, portion)| {
            let pool = &site.design.pools[pool];
            let fewest_nodes = portion
                .share(pool)
                .rounded_up()
                .div_ceil(pool.node.gpus.max(1));
            let (_, attempt) = self.attempt_on(id, pool, portion, fewest_nodes.max(1));
            self.estimate(id, attempt)
        });
        estimates.min().unwrap_or_default()
    }

    pub(super) fn offer(&self, site: &Site, id: JobId, placement: Placement) -> Offer {
        let shares = site.cluster.by_pool(&placement);
        let portion = match &placement[..] {
            [only] => only.hold.portion(),
            _ => Portion::Whole(shares.iter().map(|share| share.gpus.rounded_up()).sum()),
        };
        // A job over several kinds of node goes at the pace of the slowest.
        let pools = shares.iter().map(|share| &site.design.pools[share.pool]);
        let attempts = pools.map(|pool| self.attempt_on(id, pool, portion, placement.len() as u32));
        let (pace, attempt) = attempts
            .max_by_key(|(pace, attempt)| match attempt.is_cut {
                true => (true, Time::DAY.scaled(pace.stretch)),
                false => (false, attempt.work),
            })
            .expect("a placement is never empty");
        let delay = site.time_to_ready(&placement) + site.cluster.time_to_cut(&placement);
        Offer {
            placement,
            shares,
            pace,
            attempt,
            delay,
            estimate: delay + self.estimate(id, attempt),
        }
    }

    pub(super) fn start(&mut self, site: &mut Site, id: JobId, offer: Offer) {
        let Offer {
            placement,
            shares,
            pace,
            attempt,
            delay,
            estimate,
        } = offer;
        self.dequeue(site, id);
        if let Some(progress) = self.progress.get_mut(&id)
            && let Some(cut_at) = progress.cut_at.take()
        {
            progress.waited_again += site.now - cut_at;
            self.record_wait(id, WaitCause::TimeLimit, site.now - cut_at);
        }
        site.claim(&placement);
        let class = self.entries[id as usize].class as usize;
        self.teams.take(&self.classes[class], site.now);
        self.refile_user(class);
        self.add_tenant(site, id, &placement);
        let begins_at = site.now + delay;
        let expected_end = site.now + estimate;
        if self.rules.blocked == Blocked::Backfill {
            self.expected_ends.insert((expected_end, id));
            for forecast in self.forecasts.iter_mut().flatten() {
                forecast.note_start(expected_end, &placement);
            }
        }
        let is_time_sliced = time_sliced_gpu(site, &placement).is_some();
        let ends_at = if is_time_sliced {
            Time::NEVER
        } else {
            begins_at + attempt.length()
        };
        site.calendar.add(ends_at, Event::JobEnd { job: id });
        if is_time_sliced {
            site.calendar.add(begins_at, Event::JobBegin { job: id });
        }
        let run = Run {
            placement,
            shares,
            pace,
            attempt,
            claimed_at: site.now,
            begins_at,
            ends_at,
            expected_end,
            own_begin: None,
        };
        self.running.insert(id, run);
    }

    /// Only jobs on time-sliced GPUs need to be told that they begin.
    pub fn begin_if_due(&mut self, site: &mut Site, id: JobId) {
        let Some(run) = self.running.get(&id) else {
            return;
        };
        if run.begins_at != site.now || run.own_begin.is_some() {
            return;
        }
        let Some(gpu) = time_sliced_gpu(site, &run.placement) else {
            return;
        };
        let load = self.load(id, run);
        self.sliced.entry(gpu).or_default().push(id);
        self.change_load(site, gpu, |before| before + load);
    }

    /// How much of a time-sliced GPU the job would keep busy if it were alone.
    fn load(&self, id: JobId, run: &Run) -> Gpus {
        let asked = if self.job(id).gpus == Gpus::ZERO {
            1.0
        } else {
            self.job(id).gpus.count().min(1.0)
        };
        Gpus::try_from(asked * run.pace.busy.get()).unwrap_or_default()
    }

    /// Looks again at when the GPU's jobs end, and gives the time on its own clock.
    fn change_load(
        &mut self,
        site: &mut Site,
        gpu: GpuId,
        change: impl FnOnce(Gpus) -> Gpus,
    ) -> Time {
        let (load, own_time) =
            site.serving
                .load_gpu(gpu, site.cluster.pool_id(gpu.node), site.now, change);
        for id in self.sliced.get(&gpu).into_iter().flatten() {
            let Some(run) = self.running.get_mut(id) else {
                continue;
            };
            let own_end = *run.own_begin.get_or_insert(own_time) + run.attempt.length();
            // Replicas may slow it further, which the next look will find.
            let ends_at = site.now + (own_end - own_time).scaled(slowdown(load));
            if run.ends_at != ends_at {
                run.ends_at = ends_at;
                site.calendar.add(ends_at, Event::JobEnd { job: *id });
            }
        }
        own_time
    }

    pub fn end_if_due(&mut self, site: &mut Site, id: JobId) {
        let Some(run) = self.running.get(&id).filter(|run| run.ends_at == site.now) else {
            return;
        };
        if let Some(own_begin) = run.own_begin
            && let Some(gpu) = time_sliced_gpu(site, &run.placement)
        {
            let own_end = own_begin + run.attempt.length();
            if self.change_load(site, gpu, |load| load) + CLOSE_ENOUGH < own_end {
                return;
            }
        }
        let Some((run, _)) = self.stop(site, id) else {
            return;
        };
        if run.attempt.is_cut {
            self.save_work(id, &run, run.attempt.work).cut_at = Some(site.now);
            return self.queue_again(site, id);
        }
        let earlier = self.progress.get(&id);
        let start = earlier.map_or(run.begins_at, |progress| progress.first_start);
        let worked = earlier.map_or(Time::ZERO, |progress| progress.worked);
        let pool = site.cluster.pool_id(run.placement[0].node);
        self.close(
            id,
            Fate::Completed {
                start,
                end: site.now,
                worked: worked + run.attempt.work,
                pool,
            },
        );
    }

    /// At the back, as if it had been submitted now.
    fn queue_again(&mut self, site: &mut Site, id: JobId) {
        if let Some(sequel) = self.class_of(id).sequel {
            let entry = &mut self.entries[id as usize];
            entry.class = sequel as u32;
            entry.position = self.classes[sequel].add_member(id);
            entry.eligible = site.now;
        }
        self.enqueue(site, id);
    }

    fn save_work(&mut self, id: JobId, run: &Run, saved: Time) -> &mut Progress {
        let untouched = Progress {
            remaining: self.job(id).duration,
            first_start: run.begins_at,
            worked: Time::ZERO,
            interruptions: 0,
            waited_again: Time::ZERO,
            cut_at: None,
        };
        let progress = self.progress.entry(id).or_insert(untouched);
        progress.remaining = progress.remaining - saved.scaled(run.pace.stretch.recip());
        progress.worked += saved;
        progress
    }

    /// Takes a job off its hardware and books the time. Also gives how far into its attempt it was.
    pub(super) fn stop(&mut self, site: &mut Site, id: JobId) -> Option<(Run, Time)> {
        let run = self.running.remove(&id)?;
        let now = site.now;
        let entry = &self.entries[id as usize];
        let class = &self.classes[entry.class as usize];
        let asked = entry.job.gpus;
        let holder = Holder {
            workload: self.workloads.services.len() + class.stream,
            team: Some(entry.team as usize),
        };
        self.teams.give_back(class, now);
        site.meter.charge(holder, &run.shares, run.claimed_at, now);
        let elapsed = match run.own_begin.zip(time_sliced_gpu(site, &run.placement)) {
            Some((own_begin, gpu)) => {
                let load = self.load(id, &run);
                self.sliced
                    .entry(gpu)
                    .or_default()
                    .retain(|other| *other != id);
                self.change_load(site, gpu, |before| before - load) - own_begin
            }
            None => {
                let busy_secs = run.pace.busy.get() * site.meter.scored_secs(run.begins_at, now);
                for &PoolShare { pool, gpus, .. } in &run.shares {
                    // A fraction that was rounded up leaves the rest idle.
                    let used = if asked.is_fraction() && asked < Gpus::ONE {
                        gpus.min(asked)
                    } else {
                        gpus
                    };
                    site.meter.pool(pool).busy_gpu_secs += used.count() * busy_secs;
                }
                now - run.begins_at
            }
        };
        site.release(&run.placement);
        self.refile_user(self.entries[id as usize].class as usize);
        self.remove_tenant(id, run.claimed_at);
        if self.expected_ends.remove(&(run.expected_end, id)) {
            for forecast in self.forecasts.iter_mut().flatten() {
                forecast.note_stop(run.expected_end, &run.placement);
            }
        }
        if self.awaits_first_start(id) {
            self.record_wait(
                id,
                WaitCause::Startup,
                run.begins_at.min(now) - run.claimed_at,
            );
        }
        self.is_awake = true;
        Some((run, elapsed))
    }

    pub fn interrupt_where(
        &mut self,
        site: &mut Site,
        notice: Time,
        is_lost: impl Fn(&Claim) -> bool,
    ) {
        let lost = self
            .running
            .iter()
            .filter(|(_, run)| run.placement.iter().any(&is_lost));
        let mut lost: Vec<JobId> = lost.map(|(id, _)| *id).collect();
        lost.sort_unstable();
        for id in lost {
            self.interrupt(site, id, notice);
        }
    }

    /// The job rejoins the queue, in its old place, before the next pass.
    pub(super) fn interrupt(&mut self, site: &mut Site, id: JobId, notice: Time) {
        let Some((run, elapsed)) = self.stop(site, id) else {
            return;
        };
        self.pass.evicted.push(id);
        if site.now < run.begins_at {
            return;
        }
        let (saved, lost) = run.attempt.cut_short(elapsed, notice);
        self.save_work(id, &run, saved).interruptions += 1;
        let lost_in_window = site.meter.scored_secs(site.now - lost, site.now);
        for &PoolShare { pool, gpus, .. } in &run.shares {
            site.meter.pool(pool).lost_gpu_secs += gpus.count() * lost_in_window;
            if self.is_scored(id) {
                self.score_of(id).lost_gpu_secs += gpus.count() * lost.secs();
            }
        }
    }
}
