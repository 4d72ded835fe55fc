//! A log of requests. It is built and sorted in place, as it may fill most of the memory.

use std::sync::Arc;

use rand::RngExt;

use super::conversations;
use super::hidden::HiddenDemand;
use super::window::{self, LogKind};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::random::{seed_for, stream};
use crate::table::Moment;
use crate::trace::coverage::Origin;
use crate::trace::pick::Pick;
use crate::trace::prefixes::PrefixBlocks;
use crate::trace::preset::Preset;
use crate::trace::spec::{ReadContext, TraceSpec};
use crate::trace::tally::Tally;
use crate::trace::workload::{CompactTime, Request, RequestTrace, Trace, check_request_count};
use crate::units::{Time, grouped};

const KIND: LogKind = LogKind {
    items: "requests",
    quiet: Time::from_secs(20 * 3_600),
};
/// As in the Mooncake traces, which brought in `hash_ids`.
const TOKENS_PER_BLOCK: u32 = 512;

#[derive(Default)]
pub(in crate::trace) struct RequestLog {
    /// Until `finish`, its times are moments that went through `packed`.
    trace: RequestTrace,
    without_tokens: usize,
    pub refused: Vec<Moment>,
}

#[derive(Default)]
pub(in crate::trace) struct Details<'a> {
    pub latency: Option<Time>,
    pub ttft: Option<Time>,
    pub model: Option<&'a str>,
    pub team: Option<&'a str>,
    pub hashes: Option<Vec<u64>>,
    pub cached: Option<u32>,
    pub conversation: Option<&'a str>,
}

/// Keeps the order of moments, which may be negative.
fn packed(moment: Moment) -> Time {
    Time::from_nanos(moment.0.cast_unsigned() ^ (1 << 63))
}

fn moment_of(request: &Request) -> Moment {
    Moment((request.time.nanos() ^ (1 << 63)).cast_signed())
}

impl RequestLog {
    pub fn len(&self) -> usize {
        self.trace.requests.len()
    }

    pub fn reserve(&mut self, requests: usize) {
        self.trace.requests.reserve(requests);
    }

    #[inline(always)]
    pub fn add(&mut self, at: Moment, tokens: Option<[u32; 2]>, details: Details) {
        let [input_tokens, output_tokens] = tokens.unwrap_or_default();
        self.without_tokens += usize::from(tokens.is_none());
        let index = self.len();
        let RequestTrace {
            requests,
            recorded,
            prefixes,
            ..
        } = &mut self.trace;
        requests.push(Request {
            time: packed(at),
            input_tokens,
            output_tokens,
        });
        recorded
            .latencies
            .push(index, details.latency.map(CompactTime::from_time));
        recorded
            .ttfts
            .push(index, details.ttft.map(CompactTime::from_time));
        recorded.models.push(
            index,
            details.model.map(|model| recorded.labels.intern(model)),
        );
        recorded
            .teams
            .push(index, details.team.map(|team| recorded.labels.intern(team)));
        recorded.cached.push(index, details.cached);
        recorded
            .conversations
            .push(index, details.conversation.map(|id| seed_for(0, id, 0)));
        if details.hashes.is_some() || prefixes.is_some() {
            let none_yet = || {
                Arc::new(PrefixBlocks::new(
                    TOKENS_PER_BLOCK,
                    Vec::new(),
                    vec![0; index],
                ))
            };
            let blocks = Arc::make_mut(prefixes.get_or_insert_with(none_yet));
            blocks.hashes.extend(details.hashes.into_iter().flatten());
            blocks.ends.push(blocks.hashes.len());
        }
    }

    pub fn finish(
        self,
        spec: &TraceSpec,
        context: &ReadContext,
        tally: &mut Tally,
    ) -> Result<(RequestTrace, HiddenDemand)> {
        let Self {
            mut trace,
            without_tokens,
            mut refused,
        } = self;
        let lacks_tokens = without_tokens > 0;
        if lacks_tokens && without_tokens < trace.count() {
            let cause = format!(
                "{} of the requests in {} have no token counts",
                grouped(without_tokens as f64),
                spec.path
            );
            return Err(Error::new(cause).help(
                "give each source or model a trace of its own, with a narrower pattern or `where`",
            ));
        }
        check_request_count(trace.count() as f64, &spec.path)?;
        sort(&mut trace);
        if trace.requests.is_empty() {
            tally.skip_many("refused", refused.len());
        }
        let window = window::cut(
            &trace.requests,
            moment_of,
            &KIND,
            spec,
            context.timezone,
            tally,
        )?;
        keep(&mut trace, window.rows.clone());
        if let Some(blocks) = trace.prefixes.as_mut().filter(|_| !lacks_tokens)
            && let Some(tokens) = other_block_size(blocks, &trace.requests)
        {
            Arc::make_mut(blocks).tokens_per_block = tokens;
            tally.note(format!(
                "Each hash covers {tokens} tokens, by their number in each prompt."
            ));
        }
        let conversations = std::mem::take(&mut trace.recorded.conversations);
        if trace.prefixes.is_none() && !lacks_tokens && conversations.has_any() {
            let blocks =
                conversations::blocks(&trace.requests, |request| conversations.get(request));
            trace.prefixes = blocks.map(Arc::new);
        }
        let all_refused = refused.len();
        refused.retain(|at| window.moments.contains(at) && window.zero.since(*at) < Time::YEAR);
        let hidden =
            HiddenDemand::for_requests(refused.len(), trace.count(), spec.replay_unmet, tally);
        tally.skip_many(
            "refused",
            all_refused - if spec.replay_unmet { refused.len() } else { 0 },
        );
        let mut random = stream(context.seed, "refused requests", 0);
        if spec.replay_unmet && !refused.is_empty() {
            let mut picks = as_they_are(&trace, 0..trace.count());
            for (at, copy) in refused.iter().zip(1..) {
                let like = random.random_range(0..trace.count());
                picks.push(Pick::copy(packed(*at), like, copy));
            }
            picks.sort_by_key(|pick| pick.time);
            trace = trace.picked(&picks, None);
        }
        let zero = trace.requests[0];
        for request in &mut trace.requests {
            request.time = request.time - zero.time;
        }
        trace.start = window.start.map(|_| moment_of(&zero).timestamp());
        tally.origin = Some(Origin {
            zero: moment_of(&zero),
            log: window.log,
        });
        trace.has_tokens = !lacks_tokens;
        if let Some(name) = spec.preset.as_ref().filter(|_| lacks_tokens) {
            let preset = Preset::named(name)?;
            for request in &mut trace.requests {
                *request = preset.request(request.time, &mut random);
            }
            trace.has_tokens = preset.lengths().is_some();
            tally.note(format!(
                "The log has no token counts; they are assumed, from the `{name}` preset."
            ));
        }
        warn_of_mixed_models(&trace, tally);
        Ok((trace, hidden))
    }
}

/// The size that gives nine prompts in ten their number of hashes, if the usual one does not.
fn other_block_size(blocks: &PrefixBlocks, requests: &[Request]) -> Option<u32> {
    let sample = &requests[..requests.len().min(2_000)];
    let fits = |size: &u32| {
        let has_its_hashes = |(index, request): &(usize, &Request)| {
            let hashes = blocks.for_request(*index).len() as u32;
            hashes > 0
                && (request.input_tokens / size..=request.input_tokens.div_ceil(*size))
                    .contains(&hashes)
        };
        sample.iter().enumerate().filter(has_its_hashes).count() * 10 >= sample.len() * 9
    };
    let sizes = (0..=12).map(|power| 1 << power);
    sizes.rev().find(fits).filter(|_| !fits(&TOKENS_PER_BLOCK))
}

fn has_only_requests(trace: &RequestTrace) -> bool {
    trace.recorded.is_uniform() && trace.prefixes.is_none()
}

fn as_they_are(trace: &RequestTrace, rows: std::ops::Range<usize>) -> Vec<Pick> {
    rows.map(|row| Pick::original(trace.time(row), row))
        .collect()
}

fn sort(trace: &mut RequestTrace) {
    if trace.requests.is_sorted_by_key(|request| request.time) {
        return;
    }
    if has_only_requests(trace) {
        return trace.requests.sort_by_key(|request| request.time);
    }
    let mut picks = as_they_are(trace, 0..trace.count());
    picks.sort_unstable();
    *trace = trace.picked(&picks, None);
}

fn keep(trace: &mut RequestTrace, rows: std::ops::Range<usize>) {
    if has_only_requests(trace) {
        trace.requests.truncate(rows.end);
        trace.requests.drain(..rows.start);
    } else if rows.len() < trace.count() {
        *trace = trace.picked(&as_they_are(trace, rows), None);
    }
    trace.requests.shrink_to_fit();
}

fn warn_of_mixed_models(trace: &RequestTrace, tally: &mut Tally) {
    let mut models =
        (0..trace.recorded.models.varied()).filter_map(|request| trace.recorded.model(request));
    let Some(first) = models.next() else { return };
    if let Some(other) = models.find(|model| *model != first) {
        let message = format!(
            "the log mixes models, such as `{first}` and `{other}`, and one service replays \
             them all"
        );
        let remedy =
            format!("give each model a service of its own, with where = {{ model = \"{first}\" }}");
        tally.warn(WarningKind::MixedModels, message, remedy);
    }
}
