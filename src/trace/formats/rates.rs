//! Counts of requests in steps of time, and the seeded arrivals that stand for them.

use std::rc::Rc;

use super::requests::ONE_SIDED;
use crate::diagnostic::{Error, Result};
use crate::random::stream;
use crate::table::metrics::usual_step;
use crate::table::{Cells, Clock, Name, Parsed, Table};
use crate::trace::burstiness::Burstiness;
use crate::trace::early_scale::early_scale;
use crate::trace::fields::Field;
use crate::trace::log::{Bucket, Details, RequestLog, Tokens};
use crate::trace::mapping::Columns;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;
use crate::trace::workload::check_request_count;
use crate::units::Time;

#[rustfmt::skip]
const FIELDS: [Field; 8] = [
    Field::Time, Field::Requests, Field::InputTokens, Field::OutputTokens, Field::MeanInputTokens,
    Field::MeanOutputTokens, Field::Model, Field::Team,
];

pub(super) fn is_table_of_rates(table: &Table, spec: &TraceSpec) -> bool {
    if spec.columns.is_empty() {
        Field::Requests.find(table).is_some()
    } else {
        spec.columns.contains_key(&Field::Requests)
    }
}

pub(super) fn read(
    table: &Table,
    spec: &TraceSpec,
    buckets: &mut Vec<Bucket>,
    tally: &mut Tally,
) -> Result<()> {
    let columns = Columns::find(table, spec, &FIELDS, "request counts")?;
    let time = columns.required(Field::Time)?;
    let counts = columns.required(Field::Requests)?;
    let named_unit = [("minute", Time::MINUTE), ("hour", Time::HOUR)]
        .into_iter()
        .find(|(key, _)| time.name().is(key));
    let clock = Clock::new(time, Some(named_unit.map_or(Time::SECOND, |unit| unit.1)))
        .map_err(|bad| bad.placed(table.document))?;
    tally.set_clock(&clock, table)?;
    tally.format = "request counts";
    let per = spec.per.or_else(|| rate_unit(counts.name()));
    if per.is_none() && counts.name().key().ends_with("rate") {
        let help = "set per = \"1s\" or per = \"1m\" for this trace";
        return Err(
            Error::new(format!("`{}` has no unit", counts.name().text()))
                .at(table.header_place())
                .help(help),
        );
    }
    let has = |mean, total| columns.get(mean).or(columns.get(total)).is_some();
    if has(Field::MeanInputTokens, Field::InputTokens)
        != has(Field::MeanOutputTokens, Field::OutputTokens)
    {
        tally.note(ONE_SIDED);
    } else if columns.get(Field::InputTokens).is_some()
        && columns.get(Field::MeanInputTokens).is_none()
    {
        tally.note(
            "Each row's tokens are taken as the total of its requests; name a mean \
             `mean_input_tokens`.",
        );
    }
    tally.each_row(table, spec, Some(&clock), |row, tally| {
        // Usage exports leave a step without requests empty.
        let is_idle = [Field::Requests, Field::InputTokens, Field::OutputTokens]
            .into_iter()
            .all(|field| columns.text(field, row).is_none());
        if is_idle {
            tally.note("Rows without a count are taken as times without requests.");
        }
        let count = if is_idle {
            0.0
        } else {
            counts.required(row, fractional_count)?
        };
        let input = mean_tokens(
            &columns,
            Field::MeanInputTokens,
            Field::InputTokens,
            count,
            row,
        )?;
        let output = mean_tokens(
            &columns,
            Field::MeanOutputTokens,
            Field::OutputTokens,
            count,
            row,
        )?;
        let [model, team] =
            [Field::Model, Field::Team].map(|field| columns.text(field, row).map(Rc::from));
        buckets.push(Bucket {
            start: clock.required(row)?,
            length: Time::ZERO,
            count,
            per,
            tokens: input.zip(output).map(Into::into),
            model,
            team,
        });
        Ok(())
    })
}

/// From the column of means, or else from the total of the row's `requests`.
fn mean_tokens(
    columns: &Columns,
    mean: Field,
    total: Field,
    requests: f64,
    row: usize,
) -> Parsed<Option<Tokens>> {
    let from_total = columns
        .optional(total, row, fractional_count)?
        .map(|total| total / requests.max(f64::MIN_POSITIVE));
    let tokens = columns
        .optional(mean, row, fractional_count)?
        .or(from_total);
    match columns.get(mean).or(columns.get(total)) {
        Some(cells) if requests > 0.0 => Ok(Some(Tokens::Mean(
            tokens.ok_or_else(|| cells.missing(row))?,
        ))),
        _ => Ok(None),
    }
}

/// A count, which may have a fraction as it may be a mean or a rate.
fn fractional_count(cells: &Cells, row: usize) -> Parsed<Option<f64>> {
    let number = cells.number(row).or_else(|bad| {
        cells
            .count(row, u32::MAX)
            .map(|count| count.map(f64::from))
            .map_err(|_| bad)
    })?;
    match number {
        Some(number) if number < 0.0 => {
            Err(cells.bad(row, "is below zero", "write a count of zero or more"))
        }
        number => Ok(number),
    }
}

fn rate_unit(name: &Name) -> Option<Time> {
    match name.key() {
        "rps" | "qps" | "requestspersecond" | "requestspersec" => Some(Time::SECOND),
        "rpm" | "qpm" | "requestsperminute" | "requestspermin" => Some(Time::MINUTE),
        "requestsperhour" => Some(Time::HOUR),
        "requestsperday" => Some(Time::DAY),
        _ => name.time_unit(),
    }
}

/// A row lasts for the usual step between rows: a missing row is a time without requests.
pub(super) fn set_lengths(buckets: &mut [Bucket], spec: &TraceSpec) -> Result<()> {
    buckets.sort_by_key(|bucket| bucket.start);
    let Some(first) = buckets.first() else {
        return Ok(());
    };
    let step = usual_step(buckets.iter().map(|bucket| bucket.start))
        .or(first.per)
        .ok_or_else(|| {
            Error::new(format!("{} counts requests at only one time", spec.path))
                .help("set per = \"1h\", or whatever time it covers")
        })?;
    for bucket in buckets {
        bucket.length = step;
        bucket.count *= bucket
            .per
            .take()
            .map_or(1.0, |per| step.secs() / per.secs());
    }
    Ok(())
}

pub(super) fn generate(
    buckets: &[Bucket],
    spec: &TraceSpec,
    seed: u64,
    log: &mut RequestLog,
    tally: &mut Tally,
) -> Result<()> {
    let Some(first) = buckets.first() else {
        return Ok(());
    };
    let has_tokens = buckets
        .iter()
        .all(|bucket| bucket.tokens.is_some() || bucket.count == 0.0);
    let keys: &[&str] = if has_tokens {
        &["per", "burstiness", "metric"]
    } else {
        &["per", "burstiness", "metric", "preset"]
    };
    spec.allow_only(keys, "these counts of requests")?;
    spec.check_suits_counts()?;
    let expected: f64 = buckets.iter().map(|bucket| bucket.count).sum();
    // Requests that were logged singly are still to be scaled, and then so are all.
    let share = if log.len() == 0 {
        early_scale(expected, spec, tally)
    } else {
        1.0
    };
    check_request_count(expected * share + log.len() as f64, &spec.path)?;
    let burstiness = spec.burstiness.unwrap_or(Burstiness::POISSON);
    let mut arrivals = stream(seed, "rate arrivals", 0);
    let mut lengths = stream(seed, "rate lengths", 0);
    // Fractions are carried over, so that the total is kept.
    let mut owed = 0.5;
    for bucket in buckets {
        owed += bucket.count * share;
        for place in burstiness.places(owed as usize, &mut arrivals) {
            let tokens = bucket
                .tokens
                .as_ref()
                .map(|both| both.each_ref().map(|tokens| tokens.draw(&mut lengths)));
            let details = Details {
                model: bucket.model.as_deref(),
                team: bucket.team.as_deref(),
                ..Details::default()
            };
            log.add(
                bucket.start.after(bucket.length.scaled(place)),
                tokens,
                details,
            );
        }
        owed = owed.fract();
    }

    let drawn = if has_tokens {
        ", and lengths to match the log's means or histograms"
    } else {
        ""
    };
    tally.note(format!(
        "The log has only counts for each {}. Arrivals are drawn with an assumed burstiness of \
         {burstiness}{drawn}.",
        first.length
    ));
    Ok(())
}
