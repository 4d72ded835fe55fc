//! What the report on `knee` says.

use super::chart::{Axis, BLUE, Bar, Chart, GREY, Mark, Plot, Series, bars};
use super::document::{Block, Chapter, Document, Figure};
use super::listing::{or_dash, percent, three_digits};
use super::words::{self, count, sentence};
use crate::knee::{CurvePoint, KneeOption, KneeResults, KneeSla, Percentiles};
use crate::perf::Source;
use crate::study::{Clause, Measure};
use crate::units::Money;

const MOST_BARS: usize = 10;
const MOST_LINES: usize = 5;

pub(super) fn document(results: &KneeResults) -> Document {
    let subtitle = format!(
        "Load test of {}. Prices are {}, in the currency of the price list; the built-in ones \
         are USD.",
        count(results.options.len() as f64, "option"),
        results.supply.name()
    );
    let charts = [costs(results), attainment(results)]
        .into_iter()
        .flatten()
        .chain(times(results));
    let separated = results
        .separated
        .iter()
        .map(super::knee::separation)
        .map(Block::Text);
    let parts = [
        decision(results),
        Chapter::new(
            "The leading options",
            [Block::charts(charts)].into_iter().chain(separated),
        ),
        Chapter::new("Every option", options(results)),
        Chapter::new(
            "Assumptions",
            [
                Block::table(&["Assumption", "Value"], settings(results)),
                Block::List(results.notes.clone()),
            ],
        ),
    ];
    Document::new(
        format!("What to serve {} on", results.model),
        subtitle,
        parts,
    )
}

fn money(amount: Option<Money>) -> Option<String> {
    amount.map(|amount| three_digits(amount.amount()))
}

fn decision(results: &KneeResults) -> Chapter {
    let best = results
        .options
        .iter()
        .find(|option| Some(&option.name) == results.cheapest.as_ref());
    let answer = match best {
        Some(best) => format!(
            "The cheapest that keeps the service level is {}.",
            best.name
        ),
        None if leaders(results).next().is_some() => {
            "No option that keeps the service level has a price.".to_owned()
        }
        None if results.options.iter().all(|option| !option.fits) => {
            "No option can run this model.".to_owned()
        }
        None => "No option keeps the service level, even when nearly idle.".to_owned(),
    };
    let knee = best.and_then(|option| option.knee.as_ref());
    let price = best.and_then(|option| option.price.as_ref());
    let figures = [
        (
            "Requests a second, for one copy",
            knee.map(|knee| three_digits(knee.rate)),
        ),
        (
            "Cost of a thousand requests",
            money(knee.and_then(|knee| knee.cost_per_thousand_requests)),
        ),
        (
            "Cost of a million tokens",
            money(knee.and_then(|knee| knee.cost_per_million_tokens)),
        ),
        (
            "Cost of one copy for an hour",
            money(price.map(|price| price.per_replica_hour)),
        ),
    ];
    let estimated = best
        .and_then(|option| option.provenance.as_ref())
        .filter(|speed| speed.source >= Source::CarriedOver);
    let estimated = estimated.map(|_| {
        "Its speed is estimated, not measured on this hardware. Benchmark it before ordering."
            .to_owned()
    });
    let cautions = estimated
        .into_iter()
        .chain(best.and_then(|option| option.caveat.as_deref().map(sentence)));
    let level = format!(
        "{} of requests: {}.",
        words::target(results.sla.share.get()),
        words::in_full(&clauses(&results.sla))
    );
    let priced = price.map(|price| {
        let dated = price
            .priced_on
            .as_ref()
            .map_or(String::new(), |day| format!(" at its price of {day}"));
        let copies = price.replicas_per_node;
        format!(
            "On {}{dated}, which holds {copies} of them. Costs are for hardware that is always at \
             this rate; idle hours add to them.",
            price.node
        )
    });
    let facts = [("Service level", Some(level)), ("How it is priced", priced)];
    let blocks = [
        Block::Answer(answer),
        Block::Caution("Indicative only", cautions.collect()),
        Block::Figures(
            figures
                .into_iter()
                .filter_map(|(label, value)| Some(Figure::new(label, value?)))
                .collect(),
        ),
        Block::Facts(
            facts
                .into_iter()
                .filter_map(|(question, answer)| Some((question, answer?)))
                .collect(),
        ),
    ];
    Chapter::new("The answer", blocks)
}

fn clauses(sla: &KneeSla) -> Vec<Clause> {
    let limits = [
        (Measure::Ttft, sla.ttft_ms),
        (Measure::Tpot, sla.tpot_ms),
        (Measure::Latency, sla.latency_ms),
    ];
    limits
        .into_iter()
        .filter_map(|(measure, millis)| {
            Some(Clause::Within {
                measure,
                limit_s: millis? / 1e3,
            })
        })
        .collect()
}

fn leaders(results: &KneeResults) -> impl Iterator<Item = &KneeOption> {
    results
        .options
        .iter()
        .filter(|option| option.knee.is_some())
}

fn costs(results: &KneeResults) -> Option<Chart> {
    let priced: Vec<_> = leaders(results)
        .filter_map(|option| Some((&option.name, option.cost()?.amount())))
        .take(MOST_BARS)
        .collect();
    let most = priced.iter().map(|(_, cost)| *cost).reduce(f64::max)?;
    let bar = |(place, (name, cost)): (usize, (&String, f64))| {
        Bar::new(
            name,
            three_digits(cost),
            cost / most,
            if place == 0 { BLUE } else { GREY },
        )
    };
    Some(bars(
        "Cost of a thousand requests",
        &priced.into_iter().enumerate().map(bar).collect::<Vec<_>>(),
        &[],
    ))
}

fn curves(results: &KneeResults, height: impl Fn(&CurvePoint) -> Option<f64>) -> Vec<Series> {
    let tested = results
        .options
        .iter()
        .filter(|option| !option.curve.is_empty())
        .take(MOST_LINES)
        .enumerate();
    let points = |option: &KneeOption| {
        option
            .curve
            .iter()
            .filter_map(|point| Some([point.rate, height(point)?]))
            .collect()
    };
    tested
        .map(|(index, option)| Series::nth(index, &option.name, Mark::Line, points(option)))
        .collect()
}

fn rates(values: Vec<f64>) -> Axis {
    Axis::powers("Requests a second, for one copy", values)
}

fn attainment(results: &KneeResults) -> Option<Chart> {
    let series = curves(results, |point| {
        Some((point.attained - results.sla.share.get()) * 100.0)
    });
    (!series.is_empty()).then(|| {
        Plot::new(series, rates, Axis::margin)
            .ruled_at(0.0)
            .titled("Service against load")
    })
}

fn times(results: &KneeResults) -> impl Iterator<Item = Chart> {
    type Reading = fn(&CurvePoint) -> Option<Percentiles>;
    let measures: [(&str, Option<f64>, Reading); 3] = [
        ("Time to the first token", results.sla.ttft_ms, |point| {
            point.ttft_ms
        }),
        (
            "Time for each further token",
            results.sla.tpot_ms,
            |point| point.tpot_ms,
        ),
        ("Time to answer", results.sla.latency_ms, |point| {
            point.latency_ms
        }),
    ];
    measures.into_iter().filter_map(|(title, limit, measure)| {
        let limit = limit? / 1e3;
        let series = curves(results, |point| Some(measure(point)?.at_share / 1e3));
        let name = format!(
            "Time that {} of requests keep",
            words::target(results.sla.share.get())
        );
        let time = |secs: Vec<f64>| Axis::time(name, secs.into_iter().chain([limit]));
        let note = format!(
            "The level line is the limit of {}.",
            words::long_duration(limit)
        );
        (!series.is_empty()).then(|| {
            Plot::new(series, rates, time)
                .ruled_at(limit)
                .titled(title)
                .noted(note)
        })
    })
}

fn options(results: &KneeResults) -> [Block; 3] {
    let passing = leaders(results).filter_map(|option| {
        let knee = option.knee.as_ref()?;
        let speed = option
            .provenance
            .as_ref()
            .map(|speed| match speed.expected_error {
                Some(error) => format!("{}, ±{}%", speed.source, percent(error.p90)),
                None => format!("{}, error not known", speed.source),
            });
        Some(vec![
            option.name.clone(),
            three_digits(knee.rate),
            or_dash(money(option.cost())),
            money(knee.cost_per_million_tokens).unwrap_or_default(),
            or_dash(option.price.as_ref().map(|price| &price.node)),
            or_dash(speed)
                + &option
                    .caveat
                    .as_ref()
                    .map_or(String::new(), |caveat| format!("; {caveat}")),
        ])
    });
    let failing = results
        .options
        .iter()
        .filter(|option| option.knee.is_none())
        .map(|option| {
            let why = if option.fits {
                "Misses the service level at every rate"
            } else {
                "Cannot run it"
            };
            vec![
                option.name.clone(),
                why.to_owned()
                    + &option
                        .caveat
                        .as_ref()
                        .map_or(String::new(), |caveat| format!(": {caveat}")),
            ]
        });
    let headings = [
        "One copy on",
        ">Requests a second",
        ">A thousand requests",
        ">A million tokens",
        "Priced on",
        "Speed",
    ];
    let note = leaders(results).next().map(|_| {
        "± is the error that the speed model keeps nine times in ten. The rate's own error may \
             be larger."
    });
    [
        Block::table(&headings, passing),
        Block::Note(note.unwrap_or_default().to_owned()),
        Block::table(&["Ruled out", "Why"], failing),
    ]
}

fn settings(results: &KneeResults) -> impl Iterator<Item = Vec<String>> {
    let tokens = results.lengths.as_ref();
    let settings = [
        ("Model", Some(results.model.clone())),
        (
            "Precision",
            results.precision.map(|precision| precision.to_string()),
        ),
        (
            "Precision of the KV cache",
            results.kv_precision.map(|precision| precision.to_string()),
        ),
        ("Engine", results.engine.clone()),
        (
            "Requests",
            tokens.map(|lengths| lengths.description.clone()),
        ),
        (
            "Most sequences at once",
            tokens.map(|_| results.max_sequences.to_string()),
        ),
        (
            "Most tokens in a step",
            tokens.map(|_| results.max_batch_tokens.to_string()),
        ),
        ("Seed", Some(results.seed.to_string())),
    ];
    settings
        .into_iter()
        .filter_map(|(name, value)| Some(vec![name.to_owned(), value?]))
}
