//! Today's cluster, drafted from the site's own exports.

use super::*;

const JOBS: &str = "submit,wait,duration,gpus,user,partition,qos
2026-03-16 08:00,0,600,4,ann,small,normal
2026-03-16 09:30,0,600,4,ann,small,normal
2026-03-16 11:00,0,600,2,bo,big,normal
";

/// The study, which must also run.
fn drafted(desk: &Desk, files: &[&str]) -> toml::Value {
    desk.succeed(&[&["init"], files].concat());
    let run = desk.run(&["size", "study.toml", "--quick"]);
    assert_ne!(
        run.status.code(),
        Some(2),
        "{}",
        String::from_utf8_lossy(&run.stderr)
    );
    toml::from_str(&std::fs::read_to_string(desk.path("study.toml")).unwrap()).unwrap()
}

#[track_caller]
fn assert_toml(value: &toml::Value, expected: &str) {
    assert_eq!(*value, expected.parse::<toml::Value>().unwrap());
}

#[test]
fn slurm_exports_give_partitions_limits_and_outages() {
    let desk = Desk::with_samples(&["scontrol.txt", "sacctmgr.txt"]).and("jobs.csv", JOBS);
    let study = drafted(&desk, &["jobs.csv", "scontrol.txt", "sacctmgr.txt"]);
    let today = &study["designs"]["today"];
    assert_toml(&today["pools"]["big"]["partitions"], "['big']");
    assert_toml(
        &today["pools"]["small"]["capacity"],
        "[{ at = '2026-03-16 08:00:00', nodes = 2 }, { at = '2026-03-16 09:00:00', nodes = 1 }, { at = '2026-03-16 10:00:00', nodes = 2 }]",
    );
    assert_toml(
        &study["scheduler"],
        "{ partitions.small.max_time = '1d', qos.normal.per_user.gpus = 4 }",
    );
    assert_toml(
        &today["scheduler"],
        "{ qos.normal = { gpus = 6, per_user.gpus = 4 } }",
    );
    assert!(
        std::fs::read_to_string(desk.path("study.toml"))
            .unwrap()
            .contains("not simulated: PreemptMode")
    );
}

#[test]
fn kueue_queues_give_quotas() {
    let desk = Desk::with_samples(&["kueue.json", "kueue-queues.json", "nodes.json"]);
    let study = drafted(&desk, &["kueue.json", "kueue-queues.json", "nodes.json"]);
    assert_toml(
        &study["designs"]["today"]["scheduler"],
        "{ teams.lab = { quota = 8, borrow = 4 } }",
    );
}

#[test]
fn log_alone_shows_a_full_partition_in_a_half_empty_cluster() {
    let round = |at: u32| {
        format!(
            "{at},0,1000,8,a\n{at},1000,1000,8,a\n{},0,100,32,b\n",
            at + 2500
        )
    };
    let rows: String = (0..100).map(|number| round(number * 3000)).collect();
    let desk = Desk::with(
        "jobs.csv",
        format!("submit,wait,duration,gpus,partition\n{rows}"),
    );
    let trace = desk.trace(&["jobs.csv"]);
    assert_eq!(trace["hidden"]["at_capacity"], 0.0);
    assert_within(
        &trace["hidden"]["at_capacity_by_partition"]["a"],
        1.0 / 3.0,
        0.01,
    );
    assert!(warns(&trace, "saturated_log"));
    let pools = &drafted(&desk, &["jobs.csv"])["designs"]["today"]["pools"];
    assert_eq!(
        (&pools["a"]["count"], &pools["b"]["count"]),
        (&1.into(), &4.into())
    );
}

#[test]
fn table_of_gpus_by_day_gives_each_partition_its_history() {
    let jobs = format!("{JOBS}2026-03-18 11:00,0,600,2,bo,big,normal\n");
    let desk = Desk::with("jobs.csv", &jobs).and(
        "days.csv",
        "date,small,big\n2026-03-16,8,8\n2026-03-17,8,24\n",
    );
    let designs = &drafted(&desk, &["jobs.csv", "days.csv"])["designs"];
    assert_toml(
        &designs["today"]["pools"]["big"]["capacity"],
        "[{ at = '2026-03-16 08:00:00', nodes = 1 }, { at = '2026-03-17 00:00:00', nodes = 3 }]",
    );
    assert_eq!(designs["extend"]["pools"]["big"]["count"], 3.into());
    for days in [
        "GPUs by day,,\n,,\ndate,small,big\n2026-03-16,8,8\n2026-03-17,8,24\n",
        "Date, Small, BIG\n2026-03-16,8,8\n2026-03-17,8,24\n",
        "date,small,big,Remarks\n2026-03-16,8,8,\n2026-03-17,8,24,two new nodes\n",
    ] {
        let desk = Desk::with("jobs.csv", &jobs).and("days.csv", days);
        let same = &drafted(&desk, &["jobs.csv", "days.csv"])["designs"];
        assert_eq!(same, designs, "{days}");
    }
}

#[test]
fn node_with_two_types_of_gpu_is_two_nodes() {
    let desk = Desk::with(
        "sinfo",
        "NODELIST|CPUS|MEMORY|GRES\nn1|40|409600|gpu:l4:3(S:0),gpu:h100:1(S:1)\n",
    );
    let nodes = &desk.json("profile", &["sinfo"])["nodes"];
    assert_eq!(
        (&nodes[0]["gpus"], &nodes[0]["cpus"], &nodes[1]["gpu"]),
        (&3.into(), &30.into(), &"h100".into())
    );
}

#[test]
fn corrupt_sample_is_dropped_and_not_clamped() {
    let table = "timestamp,utilization.gpu\n2026-03-16 08:00,20\n2026-03-16 08:01,4000\n2026-03-16 08:02,20\n";
    let said = Desk::with("gpu.csv", table).succeed(&["profile", "gpu.csv"]);
    assert!(
        said.contains("20/20/20") && said.contains("1 impossible"),
        "{said}"
    );
}

#[test]
fn quotes_and_a_precision_go_into_every_design() {
    let desk = Desk::with_samples(&["requests.csv", "sinfo.txt"]);
    let quotes = [
        "--quote",
        "server-8x-mi355x=300000",
        "--quote",
        "server-8x-h200=260000",
    ];
    let study = drafted(
        &desk,
        &[
            &["requests.csv", "sinfo.txt", "--precision", "fp8"],
            &quotes[..],
        ]
        .concat(),
    );
    assert_toml(
        &study["nodes"]["quote-8x-mi355x"],
        "{ like = 'server-8x-mi355x', price = 300000.0 }",
    );
    assert_toml(
        &study["designs"]["quote-8x-h200"]["deploy"]["qwen2-5-32b-instruct"],
        "{ precision = 'fp8' }",
    );
    assert!(
        study["designs"].get("extend-quote-8x-h200").is_some()
            && study["designs"].get("buy-h100").is_none()
    );
}

#[test]
fn owned_servers_are_todays_cluster() {
    let own = ["--own", "server-4x-l40s=3", "--own", "server-8x-h100=2"];
    let desk = Desk::with("jobs.csv", JOBS);
    let study = drafted(&desk, &[&["jobs.csv"], &own[..]].concat());
    assert_toml(
        &study["designs"]["today"]["pools"]["8x-h100"],
        "{ node = 'server-8x-h100', count = 2, supply = 'existing' }",
    );
    assert_toml(&study["designs"]["today"]["pools"]["4x-l40s"]["count"], "3");
    assert_toml(&study["designs"]["extend"]["extends"], "'today'");
    assert_toml(&study["jobs"]["jobs"]["recorded_on"], "'h100-sxm'");

    let desk = Desk::with_samples(&["requests.csv", "sinfo.txt"]);
    let init = ["init", "requests.csv", "--own"];
    for (rest, cause) in [
        (&["server-8x-h100=2", "sinfo.txt"][..], "both describe"),
        (&["aws-p5.48xlarge=2"], "a cloud's node"),
        (&["server-8x-h10=2"], "server-8x-h100"),
        (&["server-8x-h100=0"], "how many"),
    ] {
        desk.refuse(&[&init[..], rest].concat(), &[cause]);
    }
}

#[test]
fn batch_is_a_tier_of_the_service_with_its_model() {
    let desk = Desk::with_samples(&["requests.csv"]);
    let night = "time,input_tokens,output_tokens\n0,4000,200\n1,3000,100\n";
    std::fs::write(desk.path("night.csv"), night).unwrap();
    let study = drafted(
        &desk,
        &[
            "requests.csv",
            "--batch",
            "night.csv",
            "--api-price",
            "0.5,2",
        ],
    );
    let service = &study["services"]["llama-3-1-8b-instruct"];
    assert_toml(&service["api_price"], "{ input = 0.5, output = 2.0 }");
    assert_toml(
        &service["tiers"]["night"]["sla"],
        "[{ deadline = '8h', share = 0.99 }]",
    );
    assert!(study["services"].get("night").is_none());
}

#[test]
fn nights_batch_runs_once_a_day() {
    let header = "time,input_tokens,output_tokens";
    let chat = |hours| table(header, hours, |hour| format!("{},100,10", hour * 3600));
    let night = table(header, 50, |row| format!("{},400,20", 7200 + row));
    let args = ["chat.csv", "--batch", "night.csv"];
    let desk = Desk::with("chat.csv", chat(72)).and("night.csv", &night);
    drafted(&desk, &args);
    let said = desk.run(&["size", "study.toml", "--quick", "--set", "warmup=0s"]);
    let said = String::from_utf8_lossy(&said.stdout);
    let row = said
        .lines()
        .find(|line| line.trim_start().starts_with("chat.night"));
    assert_eq!(
        row.unwrap().split_whitespace().nth(1),
        Some("150"),
        "{said}"
    );

    let desk = Desk::with("chat.csv", chat(31)).and("night.csv", &night);
    assert_toml(&drafted(&desk, &args)["horizon"], "'1d'");
    desk.succeed(&["size", "study.toml", "--quick", "--out", "old"]);
    let longer = ["study.toml", "--quick", "--set", "horizon=30h"];
    let said = desk.run(&[&["size"], &longer[..]].concat());
    assert!(String::from_utf8_lossy(&said.stderr).contains("may be off by 60%"));

    let desk = desk.and(
        "night.csv",
        table(header, 80, |row| format!("{},400,20", 7200 + row)),
    );
    desk.succeed(&["size", "study.toml", "--quick", "--out", "new"]);
    let batch = &desk.json("compare", &["old", "new"])["against_plan"][0];
    assert_eq!(batch["workload"], "chat.night");
    assert_near(&batch["old_per_day"], 50.0);
    assert_near(&batch["recorded_per_day"], 80.0);

    let desk = Desk::with("chat.csv", chat(3)).and("night.csv", &night);
    let said = desk.run(&[&["init"], &args[..]].concat());
    assert!(String::from_utf8_lossy(&said.stderr).contains("several a day"));
    let study = std::fs::read_to_string(desk.path("study.toml")).unwrap();
    assert!(!study.contains("warmup"), "the batch would not be scored");
}

#[test]
fn request_beyond_the_models_context_is_served_on_a_guess() {
    let log = "time,input_tokens,output_tokens\n0,100,10\n5,50000,10\n";
    let desk = Desk::with("log.csv", log);
    let study = drafted(&desk, &["log.csv", "--model", "qwen3-8b"]);
    assert_toml(
        &study["models"]["qwen3-8b"],
        "{ like = 'qwen3-8b', context = 50010 }",
    );
    let said = desk.succeed(&["size", "study.toml", "--quick"]);
    assert!(!said.contains("rejects"), "{said}");
    let desk = Desk::with("log.csv", log);
    assert!(drafted(&desk, &["log.csv"]).get("models").is_none());
}

#[test]
fn grant_buys_the_shortest_waits_within_the_power() {
    let jobs = table("submit,duration,gpus", 60, |row| {
        format!("{},36000,8", row * 600)
    });
    let servers = |limits: &[&str]| {
        let desk = Desk::with("jobs.csv", &jobs);
        let quote = [
            "jobs.csv",
            "--quote",
            "server-8x-h100=100000",
            "--grant",
            "400000",
        ];
        drafted(&desk, &[&quote, limits].concat());
        let said = desk.succeed(&["size", "study.toml", "--quick"]);
        assert!(
            said.contains("none set") && !said.contains(" met "),
            "{said}"
        );
        desk.json("size", &["study.toml", "--quick"])["recommended"].clone()
    };
    // With the fabric, a server costs 110,000. It draws 7.2 kW.
    assert_eq!(servers(&[]), "quote-8x-h100 main.count=3");
    assert_eq!(servers(&["--power", "15kW"]), "quote-8x-h100 main.count=2");
    Desk::with_samples(&["requests.csv"]).refuse(
        &["init", "requests.csv", "--grant", "5"],
        &["--grant", "jobs"],
    );
}

#[test]
fn partition_without_jobs_is_named() {
    let days = "date,small,big,spare\n2026-03-16,8,8,64\n2026-03-17,8,24,64\n";
    let desk = Desk::with("jobs.csv", JOBS).and("days.csv", days);
    drafted(&desk, &["jobs.csv", "days.csv"]);
    let study = std::fs::read_to_string(desk.path("study.toml")).unwrap();
    assert!(study.contains("the GPUs of spare."), "{study}");
}
