//! Phrases that every format shares.

use crate::diagnostic::Warning;
use crate::ledger::Kind;
use crate::results::{DeploymentResult, DesignResult, PoolResult, Verdict, gpu_label};
use crate::study::{Change, ChangeKind, GrowthFrom};
use crate::study::{Clause, Finance, Measure, SharingKind, Supply};
use crate::units::{Money, Time, grouped, rounded};

pub(super) fn count(number: impl Into<f64>, noun: &str) -> String {
    let number = number.into();
    format!(
        "{} {noun}{}",
        grouped(number),
        if number == 1.0 { "" } else { "s" }
    )
}

pub(super) fn duration(secs: f64) -> String {
    Time::from_secs_f64(secs).to_string()
}

pub(super) fn offload(deployment: &DeploymentResult) -> Option<String> {
    let gib = deployment.kv_offload_gib;
    (gib > 0.0).then(|| format!("each with a `kv_offload` of {} GiB", rounded(gib, 2)))
}

pub(super) fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// Rounded down, with as many digits as the target needs, so that a miss never reads as a pass.
fn attained_percent(share: f64, target: f64) -> f64 {
    let decimals = rounded(target * 100.0, 6)
        .split_once('.')
        .map_or(1, |(_, digits)| digits.len() + 1);
    let scale = 10_f64.powi(decimals as i32);
    (share * 100.0 * scale + if share >= target { 1e-6 } else { 0.0 }).floor() / scale
}

pub(super) fn attained(share: f64, target: f64) -> String {
    format!("{}%", rounded(attained_percent(share, target), 7))
}

pub(super) fn target(share: f64) -> String {
    format!("{}%", rounded(share * 100.0, 6))
}

/// Such as " ± 0.4", in points, where other draws of the grown load could turn the verdict.
pub(super) fn noise(verdict: &Verdict) -> String {
    let points = |noise: f64| {
        let decimals = 1.0 - (noise * 100.0).log10().floor();
        format!(
            " ± {}",
            rounded(noise * 100.0, decimals.clamp(1.0, 6.0) as _)
        )
    };
    verdict.telling_noise().map_or_else(String::new, points)
}

/// Such as "96.3% (needs 95%)". The low end of an interval over seeds is marked.
pub(super) fn score(verdict: &Verdict) -> String {
    let bound = if verdict.interval.is_some_and(|[low, high]| low < high) {
        "≥ "
    } else {
        ""
    };
    format!(
        "{bound}{}{} (needs {})",
        attained(verdict.cautious(), verdict.share),
        noise(verdict),
        target(verdict.share)
    )
}

pub(super) fn growth_from(from: GrowthFrom) -> &'static str {
    match from {
        GrowthFrom::NewUsers => "new users, whose bursts are their own",
        GrowthFrom::SameUsers => "the same users, whose bursts get larger",
    }
}

/// Such as "starts on 2027-03-01 and goes to 2 times its load on 2027-09-01".
pub(super) fn changes(changes: &[Change]) -> String {
    listed(changes.iter().map(|Change { on, kind, .. }| match kind {
        ChangeKind::Starts => format!("starts on {on}"),
        ChangeKind::Ends => format!("ends on {on}"),
        ChangeKind::Times(factor) => {
            format!("goes to {} times its load on {on}", rounded(*factor, 3))
        }
    }))
}

/// For a design with an obstacle. Today's cluster is built already.
pub(super) fn obstructed(design: &DesignResult) -> &'static str {
    match design.baseline {
        true => "cannot hold the work",
        false => "cannot be built",
    }
}

pub(super) fn status(design: &DesignResult) -> &'static str {
    match design {
        _ if design.obstacle.is_some() => obstructed(design),
        _ if !design.meets_sla => "MISSED",
        _ => match (design.tightest(), design.over_limits.is_empty()) {
            (Some(_), true) => "met",
            (Some(_), false) => "met, over limit",
            (None, true) => "none set",
            (None, false) => "over limit",
        },
    }
}

/// Why a design does not pass.
pub(super) fn why_not(design: &DesignResult) -> Option<String> {
    let missed = design
        .tightest()
        .filter(|(_, verdict)| !verdict.met)
        .map(|(check, verdict)| {
            let workload = &verdict.workload;
            let objective = &verdict.objective;
            let binds = verdict.binds.as_deref().unwrap_or("unknown");
            format!(
                "{workload} keeps {objective} for {} at {}; cause: {binds}",
                score(verdict),
                check.condition
            )
        });
    design
        .obstacle
        .clone()
        .or(missed)
        .or_else(|| design.over_limits.first().cloned())
}

/// Such as "buy 6 × quote-a (8 × h100-sxm each)".
pub(super) fn pool(pool: &PoolResult) -> String {
    let (verb, terms) = deal(pool);
    let gpus = pool.gpu.as_ref().map_or("CPUs only".to_owned(), |gpu| {
        format!("{} × {gpu}", pool.gpus_per_node)
    });
    let sharing = match pool.sharing {
        SharingKind::None => "",
        SharingKind::Mig => ", shared by MIG",
        SharingKind::Fraction => ", shared by fraction",
        SharingKind::TimeSlice => ", shared by time-slice",
        SharingKind::Mps => ", shared by MPS",
    };
    format!(
        "{verb} {} × {} ({gpus}{sharing}){terms}",
        grouped(pool.count.into()),
        pool.node
    )
}

/// Such as "buy 6 × 8 H100 (quote-a)".
pub(super) fn order(pool: &PoolResult) -> String {
    let (verb, terms) = deal(pool);
    let node = match &pool.gpu {
        Some(gpu) => format!("{} {} ({})", pool.gpus_per_node, gpu_label(gpu), pool.node),
        None => format!("{} (CPUs only)", pool.node),
    };
    format!("{verb} {} × {node}{terms}", grouped(pool.count.into()))
}

/// What comes before the hardware in a sentence, and what after.
fn deal(pool: &PoolResult) -> (&'static str, &'static str) {
    let verb = match pool.supply {
        Supply::Buy => "buy",
        Supply::Lease => "lease",
        Supply::Existing => "keep",
        Supply::Reserved1y | Supply::Reserved3y => "reserve",
        _ if pool.elastic => "rent up to",
        _ => "rent",
    };
    let terms = match pool.supply {
        Supply::OnDemand => " on demand",
        Supply::Spot => " as spot",
        Supply::Reserved1y => " for a year at a time",
        Supply::Reserved3y => " for three years at a time",
        _ => "",
    };
    (verb, terms)
}

/// How a pool is come by.
pub(super) fn terms(pool: &PoolResult) -> String {
    let terms = match pool.supply {
        Supply::Buy => "bought",
        Supply::Lease => "leased",
        Supply::Existing => "already owned",
        Supply::OnDemand => "rented on demand",
        Supply::Spot => "rented as spot",
        Supply::Reserved1y => "reserved by the year",
        Supply::Reserved3y => "reserved for three years",
    };
    format!(
        "{terms}{}",
        if pool.elastic {
            ", only while needed"
        } else {
            ""
        }
    )
}

pub(super) fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Hardware => "Hardware",
        Kind::Network => "Network",
        Kind::Tax => "Tax",
        Kind::RoomWork => "Work on the room",
        Kind::Electricity => "Electricity",
        Kind::Maintenance => "Maintenance",
        Kind::Colocation => "Colocation",
        Kind::Licences => "Licences",
        Kind::Lease => "Lease",
        Kind::Staff => "Staff",
        Kind::Storage => "Storage on site",
        Kind::Rent => "Cloud rent",
        Kind::SavingsPlan => "Savings plan",
        Kind::CloudStorage => "Cloud storage",
        Kind::Egress => "Cloud egress",
        Kind::Tokens => "API tokens",
        Kind::Resale => "Resale",
        Kind::LifeLeft => "Life left at the end",
    }
}

pub(super) fn priced(finance: &Finance, amount: Money) -> String {
    format!("{}\u{a0}{}", finance.currency, amount.whole())
}

pub(super) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

pub(super) fn sentence(text: &str) -> String {
    capitalised(text.trim_end_matches('.')) + "."
}

pub(super) fn advice(warning: &Warning) -> String {
    let is_minutes = |word: &str| {
        word.strip_suffix('m')
            .is_some_and(|number| number.parse::<f64>().is_ok())
    };
    let words = warning.message.split(' ').map(|word| {
        if is_minutes(word) {
            spelt_out(word)
        } else {
            word.to_owned()
        }
    });
    format!(
        "{} {}",
        sentence(&without_shorthand(&words.collect::<Vec<_>>().join(" "))),
        sentence(&warning.remedy)
    )
}

/// Such as "a, b and c".
pub(super) fn listed(items: impl IntoIterator<Item = String>) -> String {
    match items.into_iter().collect::<Vec<_>>().as_slice() {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        few => few.concat(),
    }
}

/// Such as "2 × chat, vision".
pub(super) fn tenants(replicas: &[String]) -> String {
    let alike = replicas.chunk_by(|a, b| a == b);
    let each = alike.map(|alike| {
        if alike.len() > 1 {
            format!("{} × {}", alike.len(), alike[0])
        } else {
            alike[0].clone()
        }
    });
    each.collect::<Vec<_>>().join(", ")
}

/// "30m" as "30 minutes", which nobody takes for months or millions.
fn spelt_out(time: &str) -> String {
    let (number, unit) = time.split_at(time.find(char::is_alphabetic).unwrap_or(time.len()));
    let name = match unit {
        "y" => "year",
        "d" => "day",
        "h" => "hour",
        "m" => "minute",
        "s" => "second",
        "ms" | "us" | "ns" => return format!("{number} {}", unit.replace('u', "µ")),
        _ => return time.to_owned(),
    };
    format!("{number} {name}{}", if number == "1" { "" } else { "s" })
}

pub(super) fn long_duration(secs: f64) -> String {
    spelt_out(&duration(secs))
}

/// An objective for a reader who does not know its shorthand.
pub(super) fn in_full(objective: &[Clause]) -> String {
    let phrase = |clause: &Clause| match clause {
        Clause::Within { measure, limit_s } => {
            format!("{} within {}", event(*measure), long_duration(*limit_s))
        }
        Clause::Other(phrase) => phrase.clone(),
    };
    objective.iter().map(phrase).collect::<Vec<_>>().join(", ")
}

fn event(measure: Measure) -> &'static str {
    match measure {
        Measure::Ttft => "first token",
        Measure::Tpot => "each further token",
        Measure::Latency => "answered",
        Measure::Wait => "started",
        Measure::Done => "finished",
    }
}

/// Spells out the limits in a sentence that quotes objectives.
pub(super) fn without_shorthand(text: &str) -> String {
    let text = text
        .replace("ttft ≤", "first token ≤")
        .replace("tpot ≤", "each further token ≤");
    let text = text
        .replace("best ttft", "best time to the first token")
        .replace("best tpot", "best time for a token");
    let mut pieces = text.split("≤ ");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, piece| {
        let (limit, rest) = piece.split_at(piece.find([' ', ',']).unwrap_or(piece.len()));
        format!("{all}≤ {}{rest}", spelt_out(limit))
    })
}

/// Such as "Kept, by 1.3 points".
pub(super) fn margin(verdict: &Verdict) -> String {
    // From the rounded figure, so that it is the difference that the reader works out.
    let points = attained_percent(verdict.cautious(), verdict.share) - verdict.share * 100.0;
    let by = match rounded(points.abs(), 7).as_str() {
        "0" => {
            return if verdict.met {
                "Kept, with nothing to spare"
            } else {
                "MISSED"
            }
            .to_owned();
        }
        "1" => "1 point".to_owned(),
        points => format!("{points} points"),
    };
    format!("{}, by {by}", if verdict.met { "Kept" } else { "MISSED" })
}

/// As `why_not`, without shorthand.
pub(super) fn plain_why_not(design: &DesignResult) -> Option<String> {
    let missed = design
        .tightest()
        .filter(|(_, verdict)| !verdict.met)
        .map(|(check, verdict)| {
            let share = attained(verdict.cautious(), verdict.share);
            let needed = target(verdict.share);
            let at = if design.checks.len() > 1 {
                format!(" at {}", check.condition)
            } else {
                String::new()
            };
            let cause = verdict.binds.as_ref().map_or(String::new(), |binds| {
                format!(". Cause: {}", without_shorthand(binds))
            });
            format!(
                "misses on `{}`: {share} {}{at}, where {needed} is needed{cause}",
                verdict.workload,
                in_full(&verdict.clauses)
            )
        });
    let obstacle = design
        .obstacle
        .as_ref()
        .map(|why| format!("{}: {why}", obstructed(design)));
    obstacle.or(missed).or_else(|| {
        design
            .over_limits
            .first()
            .map(|limit| format!("its {limit}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objectives_lose_their_shorthand_and_keep_their_filters() {
        assert_eq!(
            without_shorthand("a keeps ttft ≤ 2s, done ≤ 1d for"),
            "a keeps first token ≤ 2 seconds, done ≤ 1 day for"
        );
        let within = |measure, limit_s| Clause::Within { measure, limit_s };
        let for_jobs = [
            within(Measure::Wait, 1800.0),
            Clause::Other("team a".to_owned()),
        ];
        assert_eq!(in_full(&for_jobs), "started within 30 minutes, team a");
        let for_requests = [within(Measure::Ttft, 1.0), within(Measure::Tpot, 0.04)];
        assert_eq!(
            in_full(&for_requests),
            "first token within 1 second, each further token within 40 ms"
        );
    }

    #[test]
    fn narrow_miss_is_not_rounded_into_a_pass() {
        assert_eq!(
            [
                attained(0.98999, 0.99),
                attained(0.99, 0.99),
                attained(0.99899, 0.999)
            ],
            ["98.9%", "99%", "99.89%"]
        );
        assert_eq!(attained(0.57, 0.57), "57%");
    }
}
