//! The arithmetic of checkpoints: how long an attempt takes, and what an interruption leaves of it.

use crate::study::Checkpoint;
use crate::units::Time;

/// What an interrupted job carries to its next attempt.
#[derive(Clone, Copy, Debug)]
pub(super) struct Progress {
    /// In the time of the hardware that it was recorded on.
    pub remaining: Time,
    pub first_start: Time,
    /// Work that was saved, in the time that it took here.
    pub worked: Time,
    pub interruptions: u32,
    /// Each time that it had reached `max_time`.
    pub waited_again: Time,
    /// It reached `max_time` at this time, and has not run since.
    pub cut_at: Option<Time>,
}

/// A job that would end this soon after `max_time` may do so.
pub(super) const GRACE: Time = Time::from_secs(300);

/// One unbroken run: the restart, then work with a checkpoint after each full period but the last.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub work: Time,
    pub checkpoint: Option<Checkpoint>,
    pub is_resumed: bool,
    /// It leaves work for a later attempt, and so ends with a checkpoint.
    pub is_cut: bool,
}

impl Attempt {
    fn restart(self) -> Time {
        self.checkpoint
            .filter(|_| self.is_resumed)
            .map_or(Time::ZERO, |checkpoint| checkpoint.restart)
    }

    fn checkpoints(self, every: Time) -> u64 {
        self.work.nanos().div_ceil(every.nanos()).saturating_sub(1)
    }

    pub fn length(self) -> Time {
        let saving = self.checkpoint.map_or(Time::ZERO, |checkpoint| {
            checkpoint.takes * (self.checkpoints(checkpoint.every) + u64::from(self.is_cut))
        });
        self.restart() + self.work + saving
    }

    /// As much of it as can be done and saved in this time. It always gets on, however slow its
    /// checkpoints are.
    pub fn within(self, max_time: Time) -> Self {
        if self.length() <= max_time + GRACE {
            return self;
        }
        let working = self
            .checkpoint
            .map_or(max_time, |Checkpoint { every, takes, .. }| {
                (max_time - self.restart() - takes).scaled(every.secs() / (every + takes).secs())
            });
        let work = working.max(max_time.scaled(0.1));
        Self {
            work: work.min(self.work),
            is_cut: work < self.work,
            ..self
        }
    }

    /// The work that is saved and the work that is lost, if it is stopped `elapsed` after it began.
    pub fn cut_short(self, elapsed: Time, notice: Time) -> (Time, Time) {
        let Some(Checkpoint { every, takes, .. }) = self.checkpoint else {
            return (Time::ZERO, elapsed.min(self.work));
        };
        let saved_and_done = |elapsed: Time| {
            let running = elapsed - self.restart();
            let periods = (running.nanos() / (every + takes).nanos()).min(self.checkpoints(every));
            let saved = every * periods;
            let unsaved = (running - (every + takes) * periods).min(every);
            (saved, (saved + unsaved).min(self.work))
        };
        let (saved, done) = saved_and_done(elapsed);
        if notice > Time::ZERO && notice >= takes {
            let (_, done_by_last_checkpoint) = saved_and_done(elapsed - takes);
            return (saved.max(done_by_last_checkpoint), Time::ZERO);
        }
        (saved, done - saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn minutes(count: u64) -> Time {
        Time::from_secs(60 * count)
    }

    fn three_hours(is_resumed: bool) -> Attempt {
        let checkpoint = Checkpoint {
            every: minutes(60),
            takes: minutes(2),
            restart: minutes(5),
        };
        Attempt {
            is_cut: false,
            work: minutes(180),
            checkpoint: Some(checkpoint),
            is_resumed,
        }
    }

    #[test]
    fn no_checkpoint_is_taken_at_the_very_end() {
        assert_eq!(three_hours(false).length(), minutes(184));
        assert_eq!(three_hours(true).length(), minutes(189));
    }

    #[test]
    fn a_checkpoint_counts_only_once_it_is_written() {
        assert_eq!(
            three_hours(false).cut_short(minutes(61), Time::ZERO),
            (Time::ZERO, minutes(60))
        );
        assert_eq!(
            three_hours(false).cut_short(minutes(62), Time::ZERO),
            (minutes(60), Time::ZERO)
        );
        assert_eq!(
            three_hours(true).cut_short(minutes(97), Time::ZERO),
            (minutes(60), minutes(30))
        );
        assert_eq!(
            three_hours(true).cut_short(minutes(4), Time::ZERO),
            (Time::ZERO, Time::ZERO)
        );
    }

    #[test]
    fn notice_saves_the_work_only_if_a_checkpoint_fits_in_it() {
        assert_eq!(
            three_hours(false).cut_short(minutes(92), minutes(2)),
            (minutes(88), Time::ZERO)
        );
        assert_eq!(
            three_hours(false).cut_short(minutes(92), minutes(1)),
            (minutes(60), minutes(30))
        );
    }
}
