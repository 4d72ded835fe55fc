//! Tables with a row for each request: the native form, Azure, Mooncake, BurstGPT and gateway logs.

use super::outcomes::{Outcome, Sorter};
use crate::diagnostic::{Error, Result, WarningKind};
use crate::table::{Cells, Clock, Moment, Parsed, Table};
use crate::trace::fields::Field;
use crate::trace::log::{Details, RequestLog};
use crate::trace::mapping::Columns;
use crate::trace::spec::{Stamped, TraceSpec};
use crate::trace::tally::Tally;
use crate::trace::workload::Request;
use crate::units::Time;

#[rustfmt::skip]
const FIELDS: [Field; 16] = [
    Field::Time, Field::End, Field::InputTokens, Field::OutputTokens, Field::TotalTokens, Field::Model, Field::Team,
    Field::HashIds, Field::Latency, Field::Ttft, Field::Status, Field::CachedTokens, Field::CacheWrites,
    Field::Conversation, Field::ErrorCode, Field::Method,
];

pub(super) const ONE_SIDED: &str =
    "The log counts only one of input and output tokens, so neither is used.";

pub(super) fn read(
    table: &Table,
    spec: &TraceSpec,
    log: &mut RequestLog,
    tally: &mut Tally,
) -> Result<()> {
    let mut columns = Columns::find(table, spec, &FIELDS, "requests")?;
    let has = |field| columns.get(field).is_some();
    let has_tokens =
        has(Field::InputTokens) && (has(Field::OutputTokens) || has(Field::TotalTokens));
    spec.allow_only(
        if has_tokens {
            &["stamped"]
        } else {
            &["stamped", "preset"]
        },
        "this log of requests",
    )?;
    if !has_tokens && (has(Field::InputTokens) || has(Field::OutputTokens)) && spec.preset.is_none()
    {
        tally.note(ONE_SIDED);
    }

    let is_burst_gpt = table.has(&["requesttokens", "responsetokens"]);
    let times = RequestTimes::from_columns(table, &mut columns, spec, is_burst_gpt, tally)?;
    let leaves_out_cache = has_tokens && input_leaves_out_cache(&columns);
    if leaves_out_cache {
        tally.note(
            "The log counts cached tokens apart from its input tokens, so they are added to them.",
        );
    }
    let sorter = Sorter::new(table, &columns, has_tokens, tally);
    let mut known_lengths = (0..table.rows())
        .filter(|_| has_tokens)
        .find_map(|row| tokens(&columns, row).ok());
    log.reserve(table.rows());
    tally.each_row(table, spec, Some(&times.clock), |row, tally| {
        match sorter.outcome(row) {
            Outcome::LeftOut(reason) => tally.skip(reason),
            Outcome::Refused => log.refused.push(times.clock.required(row)?),
            Outcome::Served => {
                let (at, latency) = times.arrival(row)?;
                if has_tokens && known_lengths.is_some() && sorter.lacks_usage(row) {
                    tally.warn(
                        WarningKind::UnknownRows,
                        format!("some requests have no token counts, the first on line {}; each is given those of the one before", table.line(row)),
                        "a streamed reply has them only if the client asks with `stream_options`",
                    );
                } else if has_tokens {
                    known_lengths = Some(tokens(&columns, row)?);
                }
                let mut tokens = known_lengths;
                let cached = match &mut tokens {
                    Some([input, _]) => cached_tokens(&columns, row, input, leaves_out_cache)?,
                    None => None,
                };
                if is_burst_gpt && matches!(tokens, Some([_, 0])) {
                    log.refused.push(at);
                    return Ok(());
                }
                let details = Details {
                    latency,
                    ttft: columns.optional(Field::Ttft, row, Cells::duration)?,
                    model: columns.text(Field::Model, row),
                    team: columns.text(Field::Team, row),
                    hashes: columns.optional(Field::HashIds, row, block_hashes)?,
                    cached,
                    conversation: columns.text(Field::Conversation, row),
                };
                log.add(at, tokens, details);
            }
        }
        Ok(())
    })
}

#[inline]
fn tokens(columns: &Columns, row: usize) -> Parsed<[u32; 2]> {
    let count = |field| {
        columns.optional(field, row, |cells, row| {
            cells.count(row, Request::MOST_TOKENS)
        })
    };
    let missing = |field| match columns.get(field).or(columns.get(Field::TotalTokens)) {
        Some(cells) => Err(cells.missing(row)),
        None => Ok(0),
    };
    let input = match count(Field::InputTokens)? {
        Some(input) => input,
        None => missing(Field::InputTokens)?,
    };
    if let Some(output) = count(Field::OutputTokens)? {
        return Ok([input, output]);
    }
    // An embedding's `usage` has only the prompt and the total.
    match count(Field::TotalTokens)? {
        Some(total) => Ok([input, total.saturating_sub(input)]),
        None => Ok([input, missing(Field::OutputTokens)?]),
    }
}

/// As in Anthropic's usage. Gateways that rename its `input_tokens` have added them already.
fn input_leaves_out_cache(columns: &Columns) -> bool {
    let ends_with = |field, key| {
        columns
            .get(field)
            .is_some_and(|cells| cells.name().key().ends_with(key))
    };
    ends_with(Field::InputTokens, "inputtokens")
        && ends_with(Field::CachedTokens, "cachereadinputtokens")
}

#[inline]
fn cached_tokens(
    columns: &Columns,
    row: usize,
    input: &mut u32,
    leaves_out_cache: bool,
) -> Parsed<Option<u32>> {
    let count = |field| {
        columns.optional(field, row, |cells, row| {
            cells.count(row, Request::MOST_TOKENS)
        })
    };
    let cached = count(Field::CachedTokens)?;
    if leaves_out_cache {
        let whole = *input + cached.unwrap_or(0) + count(Field::CacheWrites)?.unwrap_or(0);
        *input = whole.min(Request::MOST_TOKENS);
    }
    match columns
        .get(Field::CachedTokens)
        .filter(|_| cached > Some(*input))
    {
        Some(cells) => Err(cells.bad(
            row,
            "is more than the request's input tokens",
            "if the input leaves cached tokens out, name this column `cache_read_input_tokens`",
        )),
        None => Ok(cached),
    }
}

/// When each request arrived, and how long it took.
struct RequestTimes<'t> {
    clock: Clock<'t>,
    end: Option<Clock<'t>>,
    latency: Option<Cells<'t>>,
    is_completion: bool,
}

impl<'t> RequestTimes<'t> {
    fn from_columns(
        table: &'t Table,
        columns: &mut Columns<'t>,
        spec: &TraceSpec,
        is_burst_gpt: bool,
        tally: &mut Tally,
    ) -> Result<Self> {
        let has_nginx_latency = spec.columns.is_empty() && sort_out_request_time(table, columns);
        let only_end = columns
            .get(Field::End)
            .filter(|_| columns.get(Field::Time).is_none());
        let time = only_end.map_or_else(|| columns.required(Field::Time), Ok)?;
        // Bailian has Mooncake's columns and more, but counts seconds.
        let is_bailian = table.has(&["parentchatid"]);
        let is_mooncake = table.has(&["timestamp", "inputlength", "outputlength"])
            && spec.columns.is_empty()
            && !is_bailian;
        let is_seconds =
            time.name().key() == "time" || is_bailian || !spec.columns.is_empty() || is_burst_gpt;
        let usual_unit = if is_mooncake {
            Some(Time::MILLISECOND)
        } else {
            is_seconds.then_some(Time::SECOND)
        };
        let clock = Clock::new(time, usual_unit).map_err(|bad| bad.placed(table.document))?;
        tally.set_clock(&clock, table)?;
        let is_completion = spec
            .stamped
            .map_or(only_end.is_some() || has_nginx_latency, |stamped| {
                stamped == Stamped::Completion
            });
        let had_latency = columns.get(Field::Latency).is_some();
        drop_unitless_latencies(table, columns, is_completion, tally)?;
        let end = columns
            .clock_beside(Field::End, &clock)?
            .filter(|_| only_end.is_none());
        let times = Self {
            clock,
            end,
            latency: columns.get(Field::Latency),
            is_completion,
        };
        if is_completion && times.latency.is_none() {
            let help = "name it with columns = { latency = \"...\" }, or set stamped = \"arrival\" to \
                 take the times as they are";
            let error =
                Error::new("the times are completions, but no column holds `latency`").help(help);
            return Err(error.at(table.header_place()));
        }
        let says_nothing = [
            "timestamp",
            "ts",
            "time",
            "datetime",
            "eventtime",
            "timegenerated",
        ]
        .iter()
        .any(|key| time.name().is(key));
        if spec.stamped.is_none()
            && says_nothing
            && !is_completion
            && had_latency
            && times.end.is_none()
            && times.is_in_order(table)
        {
            let message = format!(
                "`{}` is taken as each request's arrival, but gateways often log its end",
                time.name().text()
            );
            tally.warn(
                WarningKind::AssumedStamp,
                message,
                "set stamped = \"arrival\" or \"completion\" for this trace",
            );
        }
        Ok(times)
    }

    /// A log is written as requests end, so times that are out of order must be their arrivals.
    fn is_in_order(&self, table: &Table) -> bool {
        (0..table.rows().min(1_000))
            .filter_map(|row| self.clock.moment(row).ok()?)
            .is_sorted()
    }

    #[inline]
    fn arrival(&self, row: usize) -> Parsed<(Moment, Option<Time>)> {
        let stamp = self.clock.required(row)?;
        if let Some(cells) = self.latency.filter(|_| self.is_completion) {
            let latency = cells.required(row, Cells::duration)?;
            return Ok((stamp.before(latency), Some(latency)));
        }
        let latency = match (self.latency, &self.end) {
            (Some(cells), _) => cells.duration(row)?,
            (None, Some(end)) => end.moment(row)?.map(|end| end.since(stamp)),
            (None, None) => None,
        };
        Ok((stamp, latency))
    }
}

/// `request_time` is an arrival where it holds dates. In nginx's log it is the latency, beside a
/// time that was taken at the end. Gives whether it is that.
fn sort_out_request_time<'t>(table: &'t Table, columns: &mut Columns<'t>) -> bool {
    let Some(cells) = table.column("requesttime") else {
        return false;
    };
    let is_only_time = columns
        .get(Field::Time)
        .is_none_or(|time| time.name().is("requesttime"));
    if is_only_time || Clock::new(cells, None).is_ok_and(|clock| clock.is_dated) {
        columns.set(Field::Time, Some(cells));
        return false;
    }
    columns.set(Field::Latency, Some(cells));
    columns.get(Field::Time).is_some_and(|time| {
        !["start", "arriv", "receiv"]
            .iter()
            .any(|word| time.name().key().contains(word))
    })
}

/// A latency that may be in either unit is not used. Where arrivals are worked out from it, that is
/// an error.
fn drop_unitless_latencies(
    table: &Table,
    columns: &mut Columns,
    is_completion: bool,
    tally: &mut Tally,
) -> Result<()> {
    for field in [Field::Latency, Field::Ttft] {
        let Some(cells) = columns.get(field) else {
            continue;
        };
        let Some(row) = row_in_doubt(cells, table) else {
            continue;
        };
        let help = "set duration_unit = \"ms\" or \"s\" for this trace";
        if is_completion && field == Field::Latency {
            return Err(cells
                .ambiguous(row, "may be seconds or milliseconds", help)
                .placed(table.document));
        }
        tally.note(format!(
            "`{}` has no unit and is not used; {help}.",
            cells.name().text()
        ));
        columns.set(field, None);
    }
    Ok(())
}

/// A row that shows that bare numbers may be milliseconds: most would be over a minute if they were
/// seconds.
fn row_in_doubt(cells: Cells, table: &Table) -> Option<usize> {
    if table.conventions.duration_unit.is_some()
        || cells.name().time_unit().is_some()
        || cells.name().key() == "requesttime"
    {
        return None;
    }
    let numbers =
        || (0..table.rows().min(200)).filter_map(|row| Some((row, cells.number(row).ok()??)));
    let large = || numbers().filter(|(_, number)| *number > 60.0);
    large()
        .next()
        .map(|(row, _)| row)
        .filter(|_| large().count() * 2 >= numbers().count())
}

fn block_hashes(cells: &Cells, row: usize) -> Parsed<Option<Vec<u64>>> {
    let words = cells
        .value(row)
        .unwrap_or("")
        .split(['[', ']', ',', ';', ' ', '\n', '\r', '\t'])
        .filter(|word| !word.is_empty());
    let hashes: Option<_> = words
        .map(|word| word.parse::<i128>().ok().map(|hash| hash as u64))
        .collect();
    hashes.map(Some).ok_or_else(|| {
        cells.bad(
            row,
            "is not a list of hashes",
            "write whole numbers with spaces between them",
        )
    })
}
