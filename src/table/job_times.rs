//! The times of one job, read together so that the hour that comes twice cannot put them out of order.

use super::cells::Parsed;
use super::clock::Clock;
use super::moment::Moment;
use crate::units::Time;

/// Its submission, the end of its hold, its start and its end.
pub(crate) type Milestones<T> = [Option<T>; 4];

/// Of the ways to read the row, the one that keeps its times in order and agrees with `elapsed`.
/// Among those, the one with the shortest life.
pub(crate) fn read_milestones(
    clocks: Milestones<&Clock>,
    row: usize,
    elapsed: Option<Time>,
) -> Parsed<Milestones<Moment>> {
    let mut first = [None; 4];
    let mut second = [None; 4];
    for (place, clock) in clocks.into_iter().enumerate() {
        let Some(clock) = clock else { continue };
        first[place] = clock.moment(row)?;
        second[place] = first[place].and_then(|moment| clock.second_reading(row, moment));
    }
    if second.iter().all(Option::is_none) {
        return Ok(first);
    }
    let reading = |choices: usize| -> Milestones<Moment> {
        std::array::from_fn(|place| {
            second[place]
                .filter(|_| choices >> place & 1 == 1)
                .or(first[place])
        })
    };
    let faults = |times: &Milestones<Moment>| {
        let known = || times.iter().flatten();
        let [.., start, end] = *times;
        let run = start.zip(end).map(|(start, end)| end.since(start));
        let disagreement = run
            .zip(elapsed)
            .map(|(run, elapsed)| run.nanos().abs_diff(elapsed.nanos()));
        let life = known()
            .min()
            .zip(known().max())
            .map(|(first, last)| last.since(*first));
        (!known().is_sorted(), disagreement, life)
    };
    Ok((0..16).map(reading).min_by_key(faults).unwrap_or(first))
}
