//! The other designs, and why each lost.

use std::collections::BTreeMap;

use super::Sections;
use super::service::worst_verdicts;
use crate::report::case::{Topic, spend};
use crate::report::chart::{Axis, BLUE, Chart, GOLD, GREY, INK, Mark, Plot, RED, Series};
use crate::report::document::{Block, Chapter};
use crate::report::grid::Grid;
use crate::report::listing::or_dash;
use crate::report::shortlist;
use crate::report::words::{self, count};
use crate::results::{DesignResult, Results};
use crate::units::{Money, grouped};

const MOST_ROWS: usize = 12;
/// Times the cost of the featured design.
const FAR: f64 = 2.0;
const MOST_LINES: usize = 5;
/// With more sizes than this, dots would hide the lines.
const MOST_DOTS: usize = 24;

pub(super) fn chapter(results: &Results, sections: &mut Sections) -> Chapter {
    let all = results.designs.len();
    let shown = shortlist::choose(results, MOST_ROWS);
    let rows = shown.iter().map(|design| {
        let costed = |amount: Money| or_dash(design.obstacle.is_none().then(|| amount.whole()));
        vec![
            results.label(&design.name),
            grouped(design.gpus as f64),
            costed(design.cost.upfront),
            costed(design.cost.total),
            outcome(results, design),
        ]
    });
    let passing = results
        .designs
        .iter()
        .filter(|design| design.passes())
        .count();
    let mut summary = format!(
        "Of {}, {} {}.",
        count(all as f64, "design"),
        if passing == 0 {
            "none".to_owned()
        } else {
            grouped(passing as f64)
        },
        if passing > 1 { "pass" } else { "passes" }
    );
    if shown.len() < all {
        summary += &format!(
            " The table has {} close contenders, cheapest first; the workbook has all.",
            shown.len()
        );
    }
    let key_row = shown
        .iter()
        .position(|design| Some(&design.name) == results.recommended.as_ref());
    let compared = [
        Block::Text(summary),
        Block::charts([frontier(results), cliff(results)].into_iter().flatten()),
        Block::Table(Grid {
            key_row,
            ..Grid::new(&["Design", ">GPUs", ">Upfront", ">Total", "Outcome"], rows)
        }),
    ];
    let compared = compared.into_iter().filter(|_| all > 1);
    Chapter::new(
        "The alternatives",
        compared
            .chain(sections.take_with(Topic::Spend, spend::chart(results)))
            .chain(sections.take(Topic::Search))
            .chain(sections.take(Topic::Neighbours))
            .chain(sections.take(Topic::Separation))
            .chain(sections.take(Topic::Policy)),
    )
}

fn outcome(results: &Results, design: &DesignResult) -> String {
    let slower = spend::shortfall(results, design);
    let more = results
        .best()
        .map(|best| match design.cost.total - best.cost.total {
            _ if best.name == design.name => "recommended".to_owned(),
            more if more.rounds_to_zero() => "passes, at the same cost".to_owned(),
            more => format!("passes, but costs {} more", more.whole()),
        });
    words::capitalised(
        &words::plain_why_not(design)
            .or(slower)
            .or(more)
            .unwrap_or_default(),
    )
}

fn chosen(results: &Results) -> &'static str {
    if results.recommended.is_some() {
        "Recommended"
    } else {
        "Nearest"
    }
}

/// A search begins with far too much, which would squeeze the designs that bear on the decision
/// against an axis.
fn dearest_shown(results: &Results) -> Money {
    let Some(featured) = results
        .featured_design()
        .filter(|_| results.search.is_some())
    else {
        return Money::INFINITE;
    };
    let own = featured.cost.total;
    let dearer = results
        .designs
        .iter()
        .map(|design| design.cost.total)
        .filter(|total| *total > own);
    // The next one up shows what more would buy, unless it too is only a probe.
    let next = dearer.fold(own * FAR * FAR, Money::min);
    next.max(own * FAR)
}

pub(super) fn frontier(results: &Results) -> Option<Chart> {
    let point =
        |design: &DesignResult| Some([design.cost.total.amount(), design.margin()? * 100.0]);
    let most = dearest_shown(results);
    let is_near = |design: &&DesignResult| design.cost.total <= most;
    let near: Vec<&DesignResult> = results.designs.iter().filter(is_near).collect();
    let those = |is: fn(&DesignResult) -> bool| {
        near.iter()
            .copied()
            .filter(|design| is(design))
            .filter_map(point)
            .collect()
    };
    near.iter().copied().filter_map(point).nth(1)?;
    let series = vec![
        Series::new(
            "Misses a service level",
            Mark::Cross,
            RED,
            those(|design| !design.meets_sla),
        ),
        Series::new(
            "Over a limit",
            Mark::Dot,
            GREY,
            those(|design| design.meets_sla && !design.passes()),
        ),
        Series::new("Passes", Mark::Dot, BLUE, those(DesignResult::passes)),
        Series::new(
            "Best for the money",
            Mark::Line(2),
            INK,
            results
                .frontier()
                .into_iter()
                .filter(is_near)
                .filter_map(point)
                .collect(),
        ),
        Series::new(
            chosen(results),
            Mark::Diamond,
            GOLD,
            results
                .featured_design()
                .and_then(point)
                .into_iter()
                .collect(),
        ),
    ];
    let title = format!("Total cost, {}", results.finance.currency);
    let cost = |costs: Vec<f64>| {
        let (least, most) = costs
            .iter()
            .fold((f64::MAX, 0.0_f64), |(least, most), cost| {
                (least.min(*cost), most.max(*cost))
            });
        if least > 0.0 && most > least * 30.0 {
            Axis::powers(title, costs)
        } else {
            Axis::linear(title, costs)
        }
    };
    let chart = Plot::new(series, cost, Axis::margin)
        .ruled_at(0.0)
        .titled("Cost against service");
    let mut note = "Each mark is a design, placed by its tightest service level. The scale is \
             stretched near the target."
        .to_owned();
    if near.len() < results.designs.len() {
        note += " Far dearer designs are left out.";
    }
    Some(chart.noted(note))
}

/// The best design at each size, among those of the featured one's kind.
pub(super) fn cliff(results: &Results) -> Option<Chart> {
    let featured = results.featured_design()?;
    type Size = fn(&DesignResult) -> u64;
    let sizes: [(&str, Size); 3] = [
        ("GPUs", |design| design.gpus),
        ("Nodes", |design| {
            design.pools.iter().map(|pool| u64::from(pool.count)).sum()
        }),
        ("Copies of the services", |design| {
            design
                .deployments()
                .map(|deployment| u64::from(deployment.replicas))
                .sum()
        }),
    ];
    let most = dearest_shown(results);
    let mut kin = results.ranked();
    // A count of GPUs means nothing across types.
    kin.retain(|design| {
        design.family == featured.family
            && design.node_types() == featured.node_types()
            && design.margin().is_some()
            && design.cost.total <= most
    });
    let (unit, size) = sizes
        .into_iter()
        .find(|(_, size)| kin.iter().any(|design| size(design) != size(featured)))?;
    let mut by_size = BTreeMap::from([(size(featured), featured)]);
    for design in kin {
        by_size.entry(size(design)).or_insert(design);
    }
    // Far larger designs would squeeze the cliff against the axis.
    while by_size.len() > MOST_DOTS
        && by_size
            .keys()
            .next_back()
            .is_some_and(|most| most / 2 > size(featured))
    {
        by_size.pop_last();
    }
    let tightest = featured.margin()?;
    let verdicts: Vec<_> = by_size
        .iter()
        .map(|(size, design)| (*size as f64, worst_verdicts(design)))
        .collect();
    let line = |index: usize| -> Vec<[f64; 2]> {
        verdicts
            .iter()
            .filter_map(|(size, all)| Some([*size, all.get(index)?.margin() * 100.0]))
            .collect()
    };
    let mut lines: Vec<_> = worst_verdicts(featured)
        .into_iter()
        .enumerate()
        .map(|(index, verdict)| (verdict, line(index)))
        .collect();
    let lowest = |points: &[[f64; 2]]| points.iter().map(|point| point[1]).fold(f64::MAX, f64::min);
    lines.sort_by(|a, b| lowest(&a.1).total_cmp(&lowest(&b.1)));
    let mark = if by_size.len() > MOST_DOTS {
        Mark::Line
    } else {
        Mark::Joined
    };
    let series =
        lines
            .into_iter()
            .take(MOST_LINES)
            .enumerate()
            .map(|(index, (verdict, points))| {
                Series::nth(
                    index,
                    format!("{}: {}", verdict.workload, words::in_full(&verdict.clauses)),
                    mark,
                    points,
                )
            });
    let own = Series::new(
        chosen(results),
        Mark::Diamond,
        GOLD,
        vec![[size(featured) as f64, tightest * 100.0]],
    );
    let plot = Plot::new(
        series.chain([own]).collect(),
        |sizes| Axis::whole(unit, sizes),
        Axis::margin,
    );
    let note = format!(
        "The best design of the kind “{}”, on the same node types, that was simulated at each \
         size.",
        featured.family
    );
    Some(
        plot.ruled_at(0.0)
            .titled("Service against size")
            .noted(note),
    )
}
