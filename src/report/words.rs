//! Phrases that every format shares.

use crate::plan::results::{DesignResult, PoolResult, Verdict};
use crate::study::Supply;
use crate::units::{Time, grouped, rounded};

pub(super) fn count(number: impl Into<f64>, noun: &str) -> String {
    let number = number.into();
    format!("{} {noun}{}", grouped(number), if number == 1.0 { "" } else { "s" })
}

pub(super) fn duration(secs: f64) -> String {
    Time::from_secs_f64(secs).to_string()
}

pub(super) fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// Rounded down, with as many digits as the target needs, so that a miss never reads as a pass.
pub(super) fn attained(share: f64, target: f64) -> String {
    let decimals = rounded(target * 100.0, 6).split_once('.').map_or(1, |(_, digits)| digits.len() + 1);
    let scale = 10_f64.powi(decimals as i32);
    let shown = (share * 100.0 * scale + if share >= target { 1e-6 } else { 0.0 }).floor() / scale;
    format!("{}%", rounded(shown, decimals))
}

pub(super) fn target(share: f64) -> String {
    format!("{}%", rounded(share * 100.0, 6))
}

/// Such as "96.3% (needs 95%)".
pub(super) fn score(verdict: &Verdict) -> String {
    format!("{} (needs {})", attained(verdict.cautious(), verdict.share), target(verdict.share))
}

pub(super) fn status(design: &DesignResult) -> &'static str {
    match design {
        _ if design.obstacle.is_some() => "cannot be built",
        _ if !design.meets_sla => "MISSED",
        _ if !design.over_limits.is_empty() => "met, over limit",
        _ => "met",
    }
}

/// Why a design does not pass.
pub(super) fn why_not(design: &DesignResult) -> Option<String> {
    let missed = design.tightest().filter(|(_, verdict)| !verdict.met).map(|(check, verdict)| {
        let (workload, objective, binds) =
            (&verdict.workload, &verdict.objective, verdict.binds.as_deref().unwrap_or("unknown"));
        format!("{workload} keeps {objective} for {} at {}; cause: {binds}", score(verdict), check.condition)
    });
    design.obstacle.clone().or(missed).or_else(|| design.over_limits.first().cloned())
}

/// Such as "buy 6 × quote-a (8 × h100-sxm each)".
pub(super) fn pool(pool: &PoolResult) -> String {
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
    let gpus = pool.gpu.as_ref().map_or("CPUs only".to_owned(), |gpu| format!("{} × {gpu}", pool.gpus_per_node));
    let sharing = if pool.sharing == "none" {
        String::new()
    } else {
        format!(", shared by {}", pool.sharing.replace("mig", "MIG").replace("mps", "MPS"))
    };
    format!("{verb} {} × {} ({gpus}{sharing}){terms}", grouped(pool.count.into()), pool.node)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_miss_is_not_rounded_into_a_pass() {
        assert_eq!(
            [attained(0.98999, 0.99), attained(0.99, 0.99), attained(0.99899, 0.999)],
            ["98.9%", "99%", "99.89%"]
        );
        assert_eq!(attained(0.57, 0.57), "57%");
    }
}
