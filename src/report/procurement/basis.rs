//! What the answer rests on, and how to get it again.

use crate::report::document::{Block, Chapter, headed};
use crate::report::listing::percent;
use crate::report::words::{self, count, long_duration, target};
use crate::results::{DesignResult, Results};
use crate::study::{Finance, GrowthFrom};
use crate::units::{Money, grouped, rounded};

const STUDY: &str = "the study";
const MOST_FILES: usize = 40;

pub(super) fn chapters(results: &Results) -> [Chapter; 2] {
    let logs = results.evidence.iter().map(|log| {
        let kind = if log.is_assumed {
            "assumed, not recorded"
        } else {
            "recorded"
        };
        let source = if log.path.is_empty() {
            kind.to_owned()
        } else {
            format!("{} ({kind})", log.path)
        };
        vec![
            log.workload.clone(),
            source,
            grouped(log.count as f64),
            long_duration(log.span_s),
            log.notes.join(" "),
        ]
    });
    let warnings: indexmap::IndexSet<_> = results
        .thin_evidence
        .iter()
        .chain(&results.warnings)
        .map(words::advice)
        .collect();
    let blocks = [
        vec![Block::table(
            &["Assumption", "Value", "Source"],
            assumptions(results).into_iter().map(Vec::from),
        )],
        headed(
            "The work that was replayed",
            [Block::table(
                &["Workload", "From", ">Items", ">Covers", "Notes"],
                logs,
            )],
        ),
        headed(
            "Where the speeds come from",
            results.featured_design().map(speeds),
        ),
        headed("Warnings", [Block::List(warnings.into_iter().collect())]),
    ];
    [
        Chapter::new("Assumptions", blocks.into_iter().flatten()),
        reproduce(results),
    ]
}

/// The key under `[finance]`, a name, and the value. Those that are nothing unless given are left
/// out.
fn rates(finance: &Finance) -> Vec<(&'static str, &'static str, String)> {
    let amount = |money: Money, unit: &str| {
        let figure = if money < Money::new(1e3) {
            rounded(money.amount(), 4)
        } else {
            money.whole()
        };
        format!("{} {figure} {unit}", finance.currency)
    };
    let mut rates = vec![
        ("years", "Period costed", count(finance.years, "year")),
        (
            "discount_rate",
            "Discount rate",
            target(finance.discount_rate) + " a year",
        ),
        (
            "electricity",
            "Electricity",
            amount(finance.electricity, "a kWh"),
        ),
        (
            "pue",
            "Power with cooling (PUE)",
            rounded(finance.pue, 3) + " times the hardware's",
        ),
        (
            "maintenance",
            "Maintenance",
            target(finance.maintenance) + " of the price a year",
        ),
        (
            "network",
            "Network",
            target(finance.network) + " of the price, once",
        ),
        (
            "colocation",
            "Colocation",
            amount(finance.colocation, "a kW and month"),
        ),
        ("staff", "Staff", amount(finance.staff, "a year")),
        (
            "resale",
            "Resale",
            target(finance.resale) + " of the price, at the end",
        ),
    ];
    let carbon = finance.carbon.unwrap_or(0.0);
    let optional = [
        (
            finance.storage.amount(),
            "Storage on site",
            amount(finance.storage, "a year"),
        ),
        (
            finance.licences.amount(),
            "Licences",
            amount(finance.licences, "a GPU and year"),
        ),
        (
            finance.cloud_storage.amount(),
            "Cloud storage",
            amount(finance.cloud_storage, "a year"),
        ),
        (
            finance.cloud_egress.amount(),
            "Cloud egress",
            amount(finance.cloud_egress, "a year"),
        ),
        (
            finance.cloud_discount,
            "Cloud discount",
            target(finance.cloud_discount),
        ),
        (
            finance.cloud_price_trend,
            "Change in cloud prices",
            target(finance.cloud_price_trend) + " a year",
        ),
        (
            finance.hardware_price_trend,
            "Change in hardware prices",
            target(finance.hardware_price_trend) + " a year",
        ),
        (
            finance.lead_time_months,
            "Lead time",
            rounded(finance.lead_time_months, 1) + " months",
        ),
        (carbon, "Carbon", rounded(carbon, 3) + " kg of CO₂e a kWh"),
    ];
    rates.extend(
        optional
            .into_iter()
            .filter(|(rate, ..)| *rate != 0.0)
            .map(|(_, name, value)| ("", name, value)),
    );
    rates
}

/// Each is a name, a value and its source.
pub(in crate::report) fn assumptions(results: &Results) -> Vec<[String; 3]> {
    let (mut defaults, demand): (Vec<_>, _) =
        (results.assumptions.iter().collect(), &results.demand);
    let mut rows = Vec::new();
    for (key, name, value) in rates(&results.finance) {
        let default = defaults
            .iter()
            .position(|assumption| assumption.key == format!("finance.{key}"))
            .map(|at| defaults.remove(at));
        rows.push([
            name.to_owned(),
            value,
            default.map_or(STUDY.to_owned(), |default| {
                format!("default: {}", default.source)
            }),
        ]);
    }
    let given = |value: f64| {
        if value == 0.0 {
            "none unless the study gives it"
        } else {
            STUDY
        }
        .to_owned()
    };
    let growth: Vec<_> = match demand
        .growth
        .values()
        .all(|growth| Some(growth) == demand.growth.values().next())
    {
        true => demand
            .growth
            .values()
            .take(1)
            .map(|growth| ("demand", *growth))
            .collect(),
        false => demand
            .growth
            .iter()
            .map(|(name, growth)| (name.as_str(), *growth))
            .collect(),
    };
    rows.extend(growth.into_iter().map(|(name, growth)| {
        [
            format!("Growth of {name}"),
            target(growth) + " a year",
            given(growth),
        ]
    }));
    if let Some(from) = demand.growth_from.filter(|_| demand.grows()) {
        let source = match from {
            GrowthFrom::NewUsers => "unless the study says otherwise",
            GrowthFrom::SameUsers => STUDY,
        };
        rows.push([
            "Growth comes from".to_owned(),
            words::growth_from(from).to_owned(),
            source.to_owned(),
        ]);
    }
    for (name, changes) in &demand.changes {
        rows.push([
            format!("Dates of {name}"),
            words::changes(changes),
            STUDY.to_owned(),
        ]);
    }
    rows.push([
        "Headroom".to_owned(),
        target(demand.headroom),
        given(demand.headroom),
    ]);
    rows.push([
        "Service levels must hold at".to_owned(),
        demand.required.clone(),
        "growth and headroom".to_owned(),
    ]);
    rows.extend((demand.spare_nodes > 0).then(|| {
        [
            "Spare nodes".to_owned(),
            demand.spare_nodes.to_string(),
            STUDY.to_owned(),
        ]
    }));
    let pools = results
        .featured_design()
        .into_iter()
        .flat_map(|design| &design.pools)
        .filter(|pool| pool.count > 0);
    let prices = pools.filter_map(|pool| {
        let currency = &results.finance.currency;
        let price = match pool.supply.is_on_site() {
            true => format!("{currency} {}", pool.price?),
            false => format!(
                "{currency} {} an hour, {}",
                pool.hourly?,
                pool.supply.name()
            ),
        };
        let quote = pool.quote.as_ref().map(|quote| format!("quote {quote}"));
        let expiry = pool
            .quote_expires
            .as_ref()
            .map_or(String::new(), |day| format!(", valid until {day}"));
        let source = quote
            .or(pool.price_source.clone())
            .unwrap_or(STUDY.to_owned());
        Some([format!("Price of {}", pool.node), price, source + &expiry])
    });
    rows.extend(prices.collect::<indexmap::IndexSet<_>>());
    rows.extend(defaults.into_iter().map(|default| {
        [
            default.key.clone(),
            default.value.clone(),
            format!("default: {}", default.source),
        ]
    }));
    rows
}

fn speeds(design: &DesignResult) -> Block {
    let services = design.deployments().map(|deployment| {
        let note = deployment
            .speed
            .note
            .as_ref()
            .map_or(String::new(), |note| format!(" ({note})"));
        let error = deployment
            .speed
            .expected_error
            .map_or("not known".to_owned(), |error| {
                format!(
                    "typically {}%; under {}% nine times in ten",
                    percent(error.median),
                    percent(error.p90)
                )
            });
        vec![
            deployment.name.clone(),
            deployment.hardware(),
            format!("{}{note}", deployment.speed.source),
            error,
        ]
    });
    let jobs = design.jobs.iter().flat_map(|(name, jobs)| {
        jobs.speed.iter().map(move |(gpu, speed)| {
            vec![
                name.clone(),
                gpu.clone(),
                speed.source.clone(),
                String::new(),
            ]
        })
    });
    Block::table(
        &["Workload", "On", "Source", "Expected error"],
        services.chain(jobs),
    )
}

fn reproduce(results: &Results) -> Chapter {
    let origin = &results.reproduce;
    let study = origin.study.first().map_or("STUDY", |study| &study.file);
    let more =
        (origin.seeds > 1).then(|| format!(" ({} seeds where chance plays a part)", origin.seeds));
    let seeds = format!("seed {}{}", origin.seed, more.unwrap_or_default());
    let how = format!(
        "These results come from `gpuplan {} {study}{}`, version {}, with {seeds}. The same \
         files and options give the same figures.",
        results.command,
        origin.flags(),
        origin.gpuplan
    );
    let inputs = origin
        .inputs
        .iter()
        .take(MOST_FILES)
        .map(|input| vec![input.file.clone(), format!("`{}`", input.sha256)]);
    let hidden = origin.inputs.len().saturating_sub(MOST_FILES);
    let mut blocks = vec![
        Block::Text(how),
        Block::table(&["Input", "SHA-256"], inputs),
    ];
    blocks.extend(
        (hidden > 0).then(|| Block::Note(format!("The other {hidden} are in results.json."))),
    );
    let resolved = results.featured.iter().map(|featured| {
        (
            format!("{}, with every choice made", featured.design),
            featured.resolved.clone(),
        )
    });
    let typed = origin
        .study
        .iter()
        .map(|study| (study.file.clone(), study.text.clone()));
    blocks.extend(
        resolved
            .chain(typed)
            .map(|(name, text)| Block::Listing(name, text)),
    );
    Chapter::new("To reproduce this", blocks)
}
