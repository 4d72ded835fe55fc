//! A wrong study is refused with the place, the cause and a way out.

use crate::lab::*;

#[test]
fn each_mistake_is_pointed_at() {
    let lab = Lab::jobs("submit,duration,gpus,team 0,10,1,lab");
    // The stream's keys are on line 5, the pool on line 7 and the scheduler's keys on line 9.
    let pool = |keys: &str| {
        (
            jobs_on(
                &format!("main = {{ node = 'box', count = 1, {keys} }}"),
                "",
                "",
            ),
            7,
        )
    };
    let count = |value: &str| {
        (
            jobs_on(
                &format!("main = {{ node = 'box', count = {value} }}"),
                "",
                "",
            ),
            7,
        )
    };
    let stream = |keys: &str| (jobs_on(ONE_BOX, keys, ""), 5);
    let scheduler = |keys: &str| (jobs_on(ONE_BOX, "", keys), 9);
    let mistakes = [
        (pool("suply = 'buy'"), "did you mean `supply`?"),
        (
            pool("supply = { try = ['buy', 'spott'] }"),
            "did you mean `spot`?",
        ),
        (pool("notice = '1m'"), "only with `supply = \"spot\"`"),
        (pool("elastic = true"), "only to on-demand and spot pools"),
        (
            pool("sharing = 'mig', layout = ['4g.40gb', '4g.40gb']"),
            "does not fit",
        ),
        (pool("supply = 'lease'"), "`quote.lease`"),
        (
            pool("supply = 'spot', availability = 'gone.csv'"),
            "gone.csv",
        ),
        (pool("owner = 'lob'"), "`lab`"),
        (count("-1"), "a whole number of zero or more"),
        (count("{ from = 3, to = 1 }"), "swap"),
        (count("{ from = 1, to = 900000000 }"), "narrow it"),
        (count("{ try = [] }"), "at least one"),
        (
            count("{ from = 1, to = 3, stp = 2 }"),
            "did you mean `step`?",
        ),
        (stream("sla = [{ wait = 4, share = 0.9 }]"), "with a unit"),
        (stream("sla = [{ wait = '4h', share = 95 }]"), "95"),
        (stream("sla = [{ share = 0.9 }]"), "no limit"),
        (stream("recorded_on = 'h100'"), "h100-sxm"),
        (stream("speed = { h100-sxm = 0 }"), "give a value from"),
        (stream("only_pools = ['mian']"), "`main`"),
        (stream("checkpoint = { every = '0s' }"), "`every`"),
        (stream("gpu_util = "), "TOML"),
        (scheduler("half_life = '1d'"), "fair-share"),
        (scheduler("per_user.jobs = 2"), "logs that name users"),
    ];
    for ((study, line), words) in mistakes {
        let error = lab.error(&study);
        assert!(
            error.contains(&format!("study.toml:{line}:"))
                && error.contains(words)
                && error.contains("help:"),
            "{error}"
        );
    }
}

#[test]
fn no_price_can_be_negative() {
    let lab = Lab::jobs("submit,duration,gpus 0,10,1");
    for key in [
        "nodes.x.price",
        "nodes.x.hourly.spot",
        "nodes.x.quote.lease",
        "finance.staff",
        "finance.storage",
        "limits.budget",
    ] {
        assert!(
            lab.error(&format!("{key} = -1\n{}", jobs_on(ONE_BOX, "", "")))
                .contains("-1 is not a price"),
            "{key}"
        );
    }
}

#[test]
fn mistake_in_an_included_file_is_shown_in_that_file() {
    let lab = Lab::jobs("submit,duration,gpus 0,10,1")
        .with("hardware.toml", "[nodes.box]\ngpu = 'h100-sxm'\ngpus = 99");
    assert!(
        lab.error(&jobs_on(ONE_BOX, "", ""))
            .contains("hardware.toml:3:8")
    );
}

#[test]
fn study_from_a_later_version_is_not_guessed_at() {
    let error = gpuplan::Study::from_toml("version = 2\nnew_key = 1", ".")
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("newer gpuplan"), "{error}");
}

#[test]
fn absurd_sweep_is_refused_before_any_work() {
    let wide = "{ node = 'box', count = { from = 1, to = 9999 } }";
    let error = Lab::jobs("submit,duration,gpus 0,10,1").error(&jobs_on(
        &format!("a = {wide}\nb = {wide}"),
        "",
        "",
    ));
    assert!(
        error.contains("99,980,001 designs") && error.contains("gpuplan size"),
        "{error}"
    );
}

#[test]
fn design_too_large_for_memory_is_refused() {
    let pools: String = (0..6)
        .map(|pool| format!("p{pool} = {{ node = 'box', count = 200000 }}\n"))
        .collect();
    let error = Lab::jobs("submit,duration,gpus 0,10,1").error(&jobs_on(&pools, "", ""));
    assert!(error.contains("1,200,000 nodes"), "{error}");
}

#[test]
fn warm_up_that_leaves_nothing_to_score_is_refused() {
    let error = Lab::jobs("submit,duration,gpus 0,10,1")
        .error(&format!("warmup = '10m'\n{}", jobs_on(ONE_BOX, "", "")));
    assert!(error.contains("all work arrives in the warm-up"), "{error}");
}
