//! Whether a queue is still growing when its arrivals end. If it is, the waits depend on the length
//! of the trace.

use crate::units::Time;

#[derive(Clone, Debug)]
pub(super) struct BacklogWatch {
    /// Half, three quarters and all of the way to the last arrival.
    pub times: [Time; 3],
    readings: [usize; 3],
    arrivals: usize,
}

/// A backlog below either of these is ordinary noise.
const LEAST_ITEMS: usize = 5;
const LEAST_SHARE: f64 = 0.02;

impl BacklogWatch {
    pub fn new(last_arrival: Time, arrivals: usize) -> Self {
        Self {
            times: [
                last_arrival.scaled(0.5),
                last_arrival.scaled(0.75),
                last_arrival,
            ],
            readings: [0; 3],
            arrivals,
        }
    }

    pub fn read(&mut self, now: Time, backlog: impl FnOnce() -> usize) {
        if self.times.contains(&now) {
            let backlog = backlog();
            for (time, reading) in self.times.iter().zip(&mut self.readings) {
                if *time == now {
                    *reading = backlog;
                }
            }
        }
    }

    /// The final backlog, if it was still growing.
    pub fn growing(&self) -> Option<u64> {
        let [.., last] = self.readings;
        let is_large = last >= LEAST_ITEMS && last as f64 >= LEAST_SHARE * self.arrivals as f64;
        (self.is_rising() && is_large).then_some(last as u64)
    }

    /// By however little.
    pub fn is_rising(&self) -> bool {
        let [half, later, last] = self.readings;
        half < later && later < last
    }
}
