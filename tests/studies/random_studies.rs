//! Valid studies that mix every feature at random, under the invariants that must always hold.
//!
//! Debug builds also assert, inside the allocator, that nothing is allocated twice. `GPUPLAN_SEEDS`
//! runs more.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde_json::Value;

use crate::lab::*;

struct Dice(rand::rngs::Xoshiro256PlusPlus);

impl Dice {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options.choose(&mut self.0).unwrap()
    }

    fn below(&mut self, bound: u32) -> u32 {
        self.0.random_range(0..bound)
    }

    fn lab(&mut self) -> Lab {
        let mut jobs = "submit,duration,gpus,slice,gpu_memory,nodes,cpus,limit,priority,team,user,partition,gpu_util,qos 0,1,1,,,,,,,a,ann,x,,low 0,1,1,,,,,,,b,bo,y,,".to_owned();
        for _ in 0..60 {
            let size = self.pick(&[
                "0,,,",
                "0.3,,,",
                "0.5,,30GiB,",
                "1,,,",
                "1,,9GiB,",
                "1,,120GiB,",
                "1,1g.10gb,,",
                "1,3g.40gb,,",
                "2,,,",
                "4,,,2",
                "8,,,",
                "12,,,",
            ]);
            let (submit, duration) = (self.below(40) * 600, self.below(3) * self.below(4000));
            let (cpus, limit, priority) = (
                self.pick(&["", "4", "40"]),
                self.pick(&["", "600", "9000"]),
                self.below(3),
            );
            let labels = [
                self.pick(&["a", "b"]),
                self.pick(&["ann", "bo"]),
                self.pick(&["x", "y", ""]),
                self.pick(&["", "0.4"]),
                self.pick(&["", "low"]),
            ];
            jobs += &format!(
                " {submit},{duration},{size},{cpus},{limit},{priority},{}",
                labels.join(",")
            );
        }
        let mut request = |_| {
            format!(
                " {}.{:03},{},{}",
                self.below(20) * 1200 + self.below(3),
                self.below(1000),
                self.below(3000) + 1,
                self.below(200) + 1
            )
        };
        let requests: String = (0..300).map(&mut request).collect();
        let spot: String = (0..8)
            .map(|step| {
                format!(
                    " {},{}",
                    step * 3000,
                    if step == 7 { 3 } else { self.below(4) }
                )
            })
            .collect();
        let lab = Lab::jobs(&jobs).with_rows(
            "requests.csv",
            &format!("time,input_tokens,output_tokens{requests}"),
        );
        lab.with_rows("spot.csv", &format!("time,nodes{spot}"))
    }

    fn pool(&mut self) -> String {
        let supply = self.pick(&[
            "",
            "supply = 'existing', owner = 'a',",
            "supply = 'existing', capacity = [{ at = '1h', nodes = 0 }, { at = '3h', nodes = 1 }],",
            "supply = 'reserved-1y', partitions = ['x'],",
            "failures = { every = '3h', repair = '20m' },",
            "supply = 'on-demand', elastic = true, idle_shutdown = '5m', burst_after = '10m',",
            "supply = 'on-demand', elastic = true, failures = { every = '5h', repair = '1h' },",
            "supply = 'spot', availability = 'spot.csv',",
            "supply = 'spot', availability = 'spot.csv', elastic = true, notice = '0s', fallback = 'on-demand',",
            "supply = 'spot', fallback = 'on-demand',",
            "supply = 'spot', elastic = true, startup = '0s',",
        ]);
        let sharing = self.pick(&[
            "'none'",
            "'none'",
            "'fraction'",
            "'time-slice'",
            "'mps', slots = 3",
            "'mig'",
            "'mig', layout = ['3g.40gb', '2g.20gb', '1g.10gb']",
            "'mig', layouts = [[], ['3g.40gb', '3g.40gb'], ['4g.40gb', '1g.10gb']]",
            "'mig', drain = '10m', schedule = [{ from = '01:00', to = '04:00', layout = ['3g.40gb', '3g.40gb'] }]",
            "'mig', layout = ['3g.40gb'], schedule = [{ from = '02:00', to = '03:00', layout = [] }]",
        ]);
        format!(
            "{{ node = '{}', count = {}, {supply} sharing = {sharing} }}",
            self.pick(&["box", "tight"]),
            self.below(3) + 1
        )
    }

    fn deployment(&mut self) -> &'static str {
        self.pick(&[
            "{}",
            "{ pool = 'p', replicas = 2 }",
            "{ pool = 'q', autoscale = { policy = 'hpa', min = 0, max = 5, target = 1 } }",
            "{ pool = 'p', autoscale = { policy = 'threshold', metric = 'utilization', max = 3, up = 0.1, down = 0.01 } }",
            "{ pool = 'p', autoscale = { policy = 'schedule', schedule = [{ from = '02:00', to = '05:00', replicas = 9 }] } }",
        ])
    }

    fn scheduler(&mut self) -> String {
        let keys = [
            self.pick(&[
                "order = 'fifo'",
                "max_time = '20m'",
                "order = 'priority'\npartitions.x = { max_time = '15m', priority = 2, gpus = 12 }",
                "order = 'sjf'",
                "order = 'priority'",
                "order = 'fair-share'",
                "size_boost = '1h'",
            ]),
            self.pick(&[
                "blocked = 'wait'",
                "blocked = 'skip'",
                "blocked = 'reject'",
                "",
                "",
            ]),
            self.pick(&[
                "",
                "placement = 'first-fit'",
                "placement = 'spread'",
                "placement = 'least-fragmentation'",
            ]),
            self.pick(&["", "", "cycle = '45s'"]),
            self.pick(&["", "preempt = true"]),
            self.pick(&[
                "",
                "teams = { a = { quota = 4, borrow = 8 }, b = { quota = 8 } }",
            ]),
            self.pick(&[
                "",
                "",
                "per_user = { jobs = 4, gpus = 10 }",
                "holds = { share = 0.3, mean = '10m' }",
                "qos.low = { gpus = 8, per_user.jobs = 2 }\nusers.bo.gpus = 12",
            ]),
            self.pick(&["", "", "downtime = { every = '2h', lasts = '15m' }"]),
        ];
        keys.join("\n")
    }

    fn study(&mut self) -> String {
        let top = [
            self.pick(&["", "warmup = '1h'"]),
            self.pick(&[
                "",
                "",
                "demand = { growth = 0.3, holds_for = '1y' }",
                "limits.spare_nodes = 1",
            ]),
        ]
        .join("\n");
        let service = self.pick(&[
            "",
            "timeout = '20s',",
            "max_queue = 2, routing = 'round-robin',",
            "routing = 'weighted',",
            "routing = 'cache-aware', reuse = { shared_prompt = 200, turns = 3, pause = '30s' },",
            "routing = 'affinity', reuse = { turns = 2, pause = '1m' },",
            "tiers.night = { trace = 'requests.csv' },",
        ]);
        let stream = self.pick(&[
            "",
            "preemptible = true, checkpoint = { every = '10m', takes = '9s', restart = '1m' },",
            "shard = true, recorded_on = 'h100-sxm',",
        ]);
        format!(
            "seeds = 2\novertime = '20d'\nfinance.years = 2\n{top}
             nodes.tight = {{ like = 'box', gpus = 4, cpus = 48 }}
             services.chat = {{ trace = 'requests.csv', model = 'llama-3.1-8b', {service} sla = [{{ ttft = '9s', share = 0.5 }}] }}
             services.vision = {{ trace = 'requests.csv', model = 'resnet50' }}
             jobs.work = {{ trace = 'jobs.csv', {stream} sla = [{{ wait = '2h', share = 0.5, per = 'hour' }}] }}
             designs.plain.pools.p = {{ node = 'box', count = 3 }}
             [designs.a]
             pools = {{ p = {}, q = {} }}
             deploy = {{ chat = {}, vision = {} }}
             [designs.a.scheduler]\n{}",
            self.pool(), self.pool(), self.deployment(), self.deployment(), self.scheduler()
        )
    }
}

fn check(design: &Value) {
    let sum = |of: &Value, keys: &[&str]| keys.iter().map(|key| at(of, key)).sum::<f64>();
    for service in design["services"].as_object().unwrap().values() {
        assert_eq!(
            at(service, "requests"),
            sum(service, &["completed", "rejected", "unfinished"])
        );
    }
    let (jobs, used) = (&design["jobs"]["work"], &design["utilization"]);
    assert_eq!(
        at(jobs, "jobs"),
        sum(
            jobs,
            &["completed", "rejected", "unplaceable", "unfinished"]
        )
    );
    if sum(jobs, &["rejected", "unfinished"]) == 0.0 && at(jobs, "completed") > 0.0 {
        let blamed: f64 = jobs["wait_hours_by_cause"]
            .as_object()
            .unwrap()
            .values()
            .map(|hours| hours.as_f64().unwrap())
            .sum();
        assert_at(jobs, "wait_s.mean", blamed * 3600.0 / at(jobs, "completed"));
    }
    assert!(
        sum(used, &["allocated", "stranded", "fragmented"]) <= 1.0 + 1e-9
            && at(used, "peak_allocated") <= 1.0 + 1e-9,
        "{used}"
    );
    assert!(at(used, "allocated") <= 1.0 && at(design, "cost.total") >= 0.0);
    let shown: f64 = design["showback"]["by_workload"]
        .as_object()
        .unwrap()
        .values()
        .map(|cost| cost.as_f64().unwrap())
        .sum();
    assert_at(
        design,
        "showback.per_year",
        shown + at(design, "showback.idle"),
    );
}

/// What `size` proved of a study, for the placement of services that it chose.
struct Proof {
    total: f64,
    gpus: f64,
    name: String,
}

fn proof(lab: &Lab, study: &str) -> Option<Proof> {
    lab.write("study.toml", Lab::text(study));
    let said = lab.say("size study.toml --quick --json --threads 1");
    assert!(matches!(said.code, Some(0..=2)), "{}", said.errors);
    let results: Value = serde_json::from_str(&said.out).ok()?;
    let name = results["recommended"]
        .as_str()
        .filter(|_| results["search"]["proof"] != "untried")?;
    Some(Proof {
        total: at(best(&results), "cost.total"),
        gpus: at(best(&results), "gpus"),
        name: name.to_owned(),
    })
}

/// `check` says whether the study of a seed had a proven answer.
fn assert_some_are_proven(check: impl Fn(u64) -> bool + Sync) {
    let proven = (0..seeds(150) / 10)
        .into_par_iter()
        .filter(|seed| check(*seed))
        .count();
    println!("{proven} were proven");
    assert!(proven > 0);
}

#[test]
fn proven_answer_moves_only_as_it_should() {
    let check = |seed| {
        let mut dice = Dice(seeded(seed));
        let lab = dice.lab();
        let study = dice
            .study()
            .replace("count = 3 }", "count = { from = 1, to = 5 } }");
        let Some(answer) = proof(&lab, &study) else {
            return false;
        };
        let whole = lab.run(&study);
        assert_eq!(whole["recommended"], *answer.name, "seed {seed}");
        assert_at(best(&whole), "cost.total", answer.total);

        let mut lines: Vec<&str> = study.lines().collect();
        let chat = lines
            .iter()
            .position(|line| line.contains("services.chat ="))
            .unwrap();
        lines.swap(chat, chat + 1);
        let same = [
            lines.join("\n"),
            study.replace("designs.plain", "designs.simple"),
        ];
        for other in same.iter().filter_map(|study| proof(&lab, study)) {
            assert_eq!(other.gpus, answer.gpus, "seed {seed}:\n{study}");
        }
        let easier = [
            study.replace("wait = '2h'", "wait = '9h'"),
            study.replace("to = 5", "to = 8"),
            study.replace("cpus = 48", "cpus = 48, price = 1"),
        ];
        for other in easier.iter().filter_map(|study| proof(&lab, study)) {
            assert!(
                other.total <= answer.total * (1.0 + 1e-9),
                "seed {seed}:\n{study}"
            );
        }
        true
    };
    assert_some_are_proven(check);
}

#[test]
fn splitting_a_log_by_team_changes_no_purchase() {
    let check = |seed| {
        let mut dice = Dice(seeded(seed));
        let lab = dice.lab();
        // Only an objective for every job means the same for the parts as for the whole. Growth
        // and holds are drawn for each stream, so they would differ by chance.
        let whole = dice
            .study()
            .replace("count = 3 }", "count = { from = 1, to = 9 } }")
            .replace("'2h', share = 0.5, per = 'hour'", "'2h', share = 1")
            .replace("growth = 0.3, holds_for = '1y'", "")
            .replace("holds = { share = 0.3, mean = '10m' }", "");
        let line = whole.lines().find(|line| line.contains("jobs.work ="));
        let line = line.unwrap();
        let part = |team: &str| {
            let trace = format!("{{ path = 'jobs.csv', where.team = '{team}' }}");
            line.replace("jobs.work", &format!("jobs.{team}"))
                .replace("'jobs.csv'", &trace)
        };
        let split = whole.replace(line, &[part("b"), part("a")].join("\n"));
        let Some(answer) = proof(&lab, &whole) else {
            return false;
        };
        let other = proof(&lab, &split).map(|other| other.name);
        assert_eq!(other, Some(answer.name), "seed {seed}:\n{split}");
        true
    };
    assert_some_are_proven(check);
}

fn on_threads(threads: usize, work: impl FnOnce() -> String + Send) -> String {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
        .install(work)
}

#[test]
fn nothing_is_lost_and_every_wait_is_explained() {
    let mut simulated = 0;
    for seed in 0..seeds(150) {
        let mut dice = Dice(seeded(seed));
        let (lab, study) = (dice.lab(), dice.study());
        println!("seed {seed}:\n{study}");
        let design = &lab.run(&study)["designs"][1];
        if design["obstacle"].is_null() {
            check(design);
            simulated += 1;
        }
    }
    assert!(
        simulated > seeds(150) / 2,
        "only {simulated} could be built"
    );
}

#[test]
fn one_thread_and_eight_give_the_same_bytes() {
    for seed in 0..seeds(150) / 25 {
        let mut dice = Dice(seeded(seed));
        let (lab, text) = (
            dice.lab(),
            dice.study()
                .replace("count = 3 }", "count = { from = 1, to = 6 } }"),
        );
        let both = || {
            let study = lab.study(&text).unwrap();
            study.run().unwrap().to_json()
                + &study
                    .size()
                    .map_or_else(|error| error.to_string(), |results| results.to_json())
        };
        assert!(on_threads(1, both) == on_threads(8, both), "seed {seed}");
    }
}
