//! The queue of cluster events. Arrivals never pass through it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::cluster::{GpuId, NodeId};
use crate::study::PoolId;
use crate::units::Time;

/// At one instant, events happen in the order listed here. Job arrivals follow, then replicas are
/// placed, then jobs are scheduled, and last come the requests of that instant.
///
/// Nothing is ever cancelled: a handler checks that its event still applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    /// Usage is read at the end of the warm-up and at the horizon.
    ReadMeters,
    JobEnd {
        job: u32,
    },
    /// The next step of a process that takes nodes away and gives them back.
    Supply {
        process: usize,
    },
    NodeReady(NodeId),
    LayoutDue(PoolId),
    DrainOver(GpuId),
    RecutDone(GpuId),
    /// A job's nodes have started, or its slice has been cut.
    JobBegin {
        job: u32,
    },
    /// A replica may have become ready, or have drained.
    Replicas,
    Autoscale {
        deployment: usize,
    },
    /// The scheduler's cycle, or a job's time to burst.
    Schedule,
    IdleTimeOver(NodeId),
    ReadBacklog,
}

#[derive(Debug, Default)]
pub(super) struct Calendar(BinaryHeap<Reverse<(Time, Event)>>);

impl Calendar {
    pub fn add(&mut self, time: Time, event: Event) {
        if time != Time::NEVER {
            self.0.push(Reverse((time, event)));
        }
    }

    pub fn next_time(&self) -> Time {
        self.0
            .peek()
            .map_or(Time::NEVER, |Reverse((time, _))| *time)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Event> {
        if self.next_time() > now {
            None
        } else {
            self.0.pop().map(|Reverse((_, event))| event)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn job_that_ends_as_its_node_is_lost_has_ended() {
        let mut calendar = Calendar::default();
        calendar.add(Time::HOUR, Event::Supply { process: 0 });
        calendar.add(Time::HOUR, Event::JobEnd { job: 9 });
        calendar.add(Time::DAY, Event::ReadMeters);
        let due: Vec<Event> = std::iter::from_fn(|| calendar.pop_due(Time::HOUR)).collect();
        assert_eq!(
            due,
            [Event::JobEnd { job: 9 }, Event::Supply { process: 0 }]
        );
    }
}
