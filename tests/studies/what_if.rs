//! `--set` and `extends` mean what the same study would mean, written out.

use serde_json::{Value, json};

use crate::lab::*;

const SLA: &str = "sla = [{ wait = '1m', share = 0.9 }]";
const SWEEP: &str = "main = { node = 'box', count = { from = 1, to = 3 } }";

/// Two jobs that need a node each.
fn lab(study: &str) -> Lab {
    Lab::jobs("submit,duration,gpus 0,100,8 0,100,8").with("study.toml", &Lab::text(study))
}

fn printed(lab: &Lab, arguments: &str) -> Value {
    let said = lab.say(&format!("{arguments} --json"));
    serde_json::from_str(&said.out).unwrap_or_else(|_| panic!("{arguments}: {}", said.errors))
}

fn designs(lab: &Lab, flags: &str) -> Value {
    printed(lab, format!("run study.toml {flags}").trim())["designs"].take()
}

#[test]
fn set_gives_what_the_edited_file_gives() {
    let plain = jobs_on(SWEEP, SLA, "");
    let edits = [
        ("jobs.work.sla.0.wait=2m", plain.replace("1m", "2m")),
        ("jobs.work.sla[0].share=0.5", plain.replace("0.9", "0.5")),
        ("designs.a.pools.main.count.to=2", plain.replace("3", "2")),
        ("finance.years=2", format!("finance.years = 2\n{plain}")),
        (
            "jobs.work.sla.1={deadline='150s',share=1}",
            plain.replace("}]", "}, { deadline = '150s', share = 1 }]"),
        ),
        (
            "jobs.work.trace.scale=2",
            plain.replace("'jobs.csv'", "{ path = 'jobs.csv', scale = 2 }"),
        ),
    ];
    let unchanged = lab(&plain);
    for (set, edited) in edits {
        let by_flag = designs(&unchanged, &format!("--set {set}"));
        assert!(by_flag == designs(&lab(&edited), ""), "{set}");
        assert!(by_flag != designs(&unchanged, ""), "{set}");
    }
}

#[test]
fn set_reaches_included_files_and_the_catalog_and_is_recorded() {
    let lab = lab(&jobs_on(SWEEP, SLA, ""));
    let flags = "--set nodes.box.price=70000 --set finance.network=0";
    let results = printed(&lab, &format!("size study.toml --quick {flags}"));
    assert_at(best(&results), "cost.upfront", 2.0 * 70_000.0);
    let set = json!(["nodes.box.price=70000", "finance.network=0"]);
    assert_eq!(results["reproduce"]["set"], set);

    let said = lab.say(&format!("run study.toml {flags}"));
    let page = std::fs::read_to_string(lab.path().join("results/report.html")).unwrap();
    assert!(said.out.contains(flags) && page.contains(&format!("study.toml {flags}")));

    let rented = "--set designs.a.pools.main={node='aws-p5.48xlarge',count=2,supply='on-demand'} \
        --set nodes.aws-p5.48xlarge.hourly.on-demand=10";
    assert_at(
        &designs(&lab, rented),
        "0.cost.per_year",
        2.0 * 10.0 * 8760.0,
    );
}

#[test]
fn set_counts_timings_through_the_included_files() {
    let own = "[[timing]]\nmodel = 'other'\ngpu = 'a100-80gb-sxm'\nbatch = { 1 = '5ms' }";
    let study = format!(
        "services.s = {{ trace = 'r.csv', model = 'classifier' }}\n\
         designs.a = {{ pools.main = {{ node = 'one', count = 1 }}, deploy.s.replicas = 1 }}\n{own}"
    );
    let lab = lab(&study).with_rows("r.csv", "time 0 1");
    let latency = "0.services.s.latency_ms.mean";
    assert_at(&designs(&lab, "--set timing.0.batch.1=30ms"), latency, 30.0);
    assert_at(&designs(&lab, "--set timing.1.batch.1=30ms"), latency, 10.0);
}

#[test]
fn bad_set_is_refused_at_the_flag() {
    let lab = lab(&jobs_on(SWEEP, SLA, ""));
    let cases = [
        ("demand.grwth=1", "did you mean `growth`?"),
        ("demnad.growth=1", "did you mean `demand`?"),
        ("demand.growth=fast", "give a number"),
        ("nodes.box.price=-1", "not a price"),
        ("nodes.bxo.price=1", "did you mean `box`?"),
        ("jobs.wrok.priority=1", "did you mean `work`?"),
        ("designs.a.pools.main.node=boxx", "did you mean `box`?"),
        ("designs.a.pools.main.notice=1m", "has no effect"),
        ("jobs.work.sla.share=1", "jobs.work.sla.0"),
        ("jobs.work.sla.2.share=1", "has no item `2`"),
        ("timing.7.model=x", "no timing 7"),
        ("include.0=nowhere.toml", "nowhere.toml"),
        ("version.x=1", "has no keys"),
        ("demand.growth", "KEY=VALUE"),
        ("demand.growth=", "missing"),
        ("demand={growth=", "single quotes"),
        ("seed=1 --set seed=2", "undoes"),
    ];
    for (set, words) in cases {
        let said = lab.say(&format!("run study.toml --set {set}"));
        assert!(
            said.refuses(&["command line", words]),
            "{set}: {}",
            said.errors
        );
    }
}

#[test]
fn error_in_a_table_names_the_flag_that_changed_it() {
    let said = lab(&jobs_on(SWEEP, SLA, "")).say("run study.toml --set jobs.work.trace.from=9d");
    assert!(said.refuses(&["--set jobs.work.trace.from=9d"]), "{said:?}");
}

#[test]
fn shards_with_other_values_do_not_merge() {
    let lab = lab(&jobs_on(SWEEP, SLA, ""));
    lab.say("run study.toml --shard 0/2 --out parts --set seed=2");
    let missing = lab.say("merge parts");
    assert!(
        missing.refuses(&["--set seed=2 --shard 1/2"]),
        "{missing:?}"
    );
    lab.say("run study.toml --shard 1/2 --out parts --set seed=3");
    assert!(lab.say("merge parts").refuses(&["other --set values"]));
}

#[test]
fn pods_are_given_the_values() {
    let lab = lab(&jobs_on(SWEEP, SLA, ""));
    lab.say("run study.toml --on kubernetes --set name=$(HOME)");
    let job = std::fs::read_to_string(lab.path().join("results/kubernetes/run.json")).unwrap();
    assert!(job.contains("\"--set=name=$$(HOME)\""), "{job}");
}

const WORK: &str = "jobs.work.trace = 'jobs.csv'\n";
const TODAY: &str = "designs.today = { baseline = true, pools.old = { node = 'box', count = 1, supply = 'existing' } }\n";

#[test]
fn extending_gives_what_the_design_written_out_gives() {
    let old =
        |count: u32| format!("old = {{ node = 'box', count = {count}, supply = 'existing' }}");
    let new = "new = { node = 'box', count = { from = 1, to = 2 } }";
    let extended = format!(
        "{WORK}designs.last = {{ extends = 'more', pools.old.count = 0 }}\n{TODAY}\
         designs.more = {{ extends = 'today', pools.{new} }}"
    );
    let written = format!(
        "{WORK}designs.last.pools = {{ {}, {new} }}\n{TODAY}designs.more.pools = {{ {}, {new} }}",
        old(0),
        old(1)
    );
    assert!(designs(&lab(&extended), "") == designs(&lab(&written), ""));
    let larger = designs(&lab(&extended), "--set designs.today.pools.old.count=3");
    assert_eq!(larger[3]["name"], "more new.count=1");
    assert_at(&larger, "3.gpus", (3.0 + 1.0) * 8.0);
}

#[test]
fn changes_go_into_each_table_that_is_tried() {
    let gpus = |base: &str, changes: &str| {
        let study = format!(
            "{WORK}designs.a.pools.main = {base}\ndesigns.b = {{ extends = 'a', pools.main = {changes} }}"
        );
        let all = designs(&lab(&study), "");
        let of_b = all
            .as_array()
            .unwrap()
            .iter()
            .filter(|design| design["family"] == "b");
        of_b.map(|design| at(design, "gpus")).collect::<Vec<_>>()
    };
    let nodes = "{ try = [{ node = 'box', count = 1 }, { node = 'one', count = 8 }] }";
    assert_eq!(gpus(nodes, "{ count = 9 }"), [72.0, 9.0]);
    let ranged = "{ node = 'box', count = { from = 1, to = 5, step = 2 } }";
    assert_eq!(
        gpus(ranged, "{ try = [{ count = 2 }, { count = 4 }] }"),
        [16.0, 32.0]
    );
    assert_eq!(
        gpus(ranged, "{ count = { from = 2, to = 3 } }"),
        [16.0, 24.0]
    );
}

#[test]
fn bad_extends_is_refused_where_it_stands() {
    let error = |designs: &str| lab("").error(&format!("{WORK}{TODAY}{designs}"));
    let cases = [
        ("designs.b.extends = 'todya'", "did you mean `today`?", 5),
        ("designs.b.extends = 'b'", "b extends b", 5),
        (
            "designs.b.extends = 'c'\ndesigns.c.extends = 'b'",
            "b extends c extends b",
            6,
        ),
        ("designs.b.extends.try = ['today']", "cannot be swept", 5),
        (
            "designs.b.try = [{ extends = 'today', pools = {} }]",
            "cannot be swept",
            5,
        ),
        (
            "designs.b = { extends = 'c', pools.p.supply = 'buy' }\n\
             designs.c.pools.p = { node = 'box', count = 1, supply = 'on-demand', discount = 0.1 }",
            "`b` inherits this",
            6,
        ),
    ];
    for (designs, words, line) in cases {
        let shown = error(designs);
        let place = format!("study.toml:{line}:");
        assert!(shown.contains(words) && shown.contains(&place), "{shown}");
    }
}
