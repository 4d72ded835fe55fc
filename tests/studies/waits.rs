//! Replaying today against its log, and fitting the scheduler to it.

use crate::lab::*;

const TODAY: &str = "jobs.work.trace = 'jobs.csv'\ndesigns.today = { baseline = true, pools.main = { node = 'box', count = 9 } }";

/// One user's jobs come in eights, and the site ran two at a time.
fn limited_log() -> Lab {
    let rows: String = (0..400)
        .map(|job| format!(" {},1000,1,ann,{}", job / 8 * 9000, job % 8 / 2 * 1000))
        .collect();
    Lab::jobs(&format!("submit,duration,gpus,user,wait{rows}"))
}

#[test]
fn baseline_that_misses_its_log_makes_the_answer_indicative() {
    let results = limited_log().run(TODAY);
    assert_at(&results, "designs.0.jobs.work.recorded_wait_s.mean", 1500.0);
    assert!(
        warns(&results, "baseline_gap")
            && results["thin_evidence"]
                .to_string()
                .contains("baseline_gap")
    );
}

#[test]
fn fit_finds_the_limit_that_made_the_waits_and_a_study_can_include_it() {
    let lab = limited_log();
    lab.command(TODAY, "calibrate --waits study.toml -o scheduler.toml")
        .success();
    assert!(
        std::fs::read_to_string(lab.path().join("scheduler.toml"))
            .unwrap()
            .ends_with("[scheduler]\nper_user = { jobs = 2 }\n")
    );
    let text = Lab::text(TODAY).replace("'hardware.toml'", "'hardware.toml', 'scheduler.toml'");
    let results = serde_json::from_str(
        &gpuplan::Study::from_toml(&text, lab.path())
            .unwrap()
            .run()
            .unwrap()
            .to_json(),
    )
    .unwrap();
    assert_at(&results, "designs.0.jobs.work.wait_s.mean", 1500.0);
    assert!(!warns(&results, "baseline_gap"));
}
