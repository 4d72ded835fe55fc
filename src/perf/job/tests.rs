use super::*;
use crate::catalog::Catalog;
use crate::units::{Cpus, Time};

fn node(entry: &str) -> Arc<NodeType> {
    let mut catalog = Catalog::builtin();
    catalog
        .add_node("box", toml::from_str(entry).unwrap())
        .unwrap();
    catalog.node("box").unwrap().clone()
}

fn recorded_on(gpu: &str) -> JobSpeed {
    JobSpeed {
        recorded_on: Some(Catalog::builtin().gpu(gpu).unwrap().clone()),
        ..JobSpeed::default()
    }
}

fn own(name: &str, speed: f64) -> JobSpeed {
    JobSpeed {
        speed: vec![(name.to_owned(), speed)],
        ..recorded_on("a100-80gb-sxm")
    }
}

fn job(gpus: u32, gpu_util: Option<f64>) -> Job {
    Job {
        duration: Time::HOUR,
        gpus: Gpus::whole(gpus),
        gpu_util: gpu_util.map(Share::new),
        ..Job::default()
    }
}

fn pace(speed: &JobSpeed, job: &Job, entry: &str, part: DevicePart) -> Pace {
    let node = node(entry);
    speed.pace(
        job,
        None,
        &JobPlacement {
            node: &node,
            part,
            nodes: part.gpus().div_ceil(node.gpus),
            slice_as_recorded: false,
        },
    )
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() < 2e-3, "{value} is not {expected}");
}

const H100: &str = "gpu = 'h100-sxm'\ngpus = 8";
const A100: &str = "gpu = 'a100-80gb-sxm'\ngpus = 8";
const ONE: DevicePart = DevicePart::Whole(1);

#[test]
fn duration_is_unchanged_unless_the_study_says_what_it_ran_on() {
    let slow = "gpu = 'a30'\ngpus = 4\nnetwork = 'ethernet'";
    assert_eq!(
        pace(
            &JobSpeed::default(),
            &job(16, Some(0.3)),
            slow,
            DevicePart::Whole(16)
        )
        .stretch,
        1.0
    );
    assert_eq!(
        pace(
            &JobSpeed::default(),
            &job(1, None),
            slow,
            DevicePart::Slice(0)
        )
        .stretch,
        1.0
    );
    assert_eq!(
        pace(
            &recorded_on("h100-sxm"),
            &job(24, Some(0.3)),
            H100,
            DevicePart::Whole(24)
        )
        .stretch,
        1.0
    );
}

#[test]
fn own_speed_applies_to_the_busy_share_alone() {
    let starved = pace(&own("h100-sxm", 2.0), &job(1, Some(0.4)), H100, ONE);
    assert_near(starved.stretch, 0.2 + 0.6);
    assert_near(starved.busy.get(), 0.2 / 0.8);
    let pcie = "gpu = 'l40s'\ngpus = 4\nnetwork = 'ethernet'";
    assert_eq!(
        pace(&own("l40s", 2.0), &job(8, None), pcie, DevicePart::Whole(8)).stretch,
        0.5
    );
    assert_eq!(
        pace(
            &own("1g.10gb", 0.25),
            &job(1, None),
            A100,
            DevicePart::Slice(0)
        )
        .stretch,
        4.0
    );
}

#[test]
fn interactive_and_timed_out_jobs_keep_their_duration() {
    let plain = job(1, None);
    let jobs = [
        Job {
            interactive: true,
            ..plain
        },
        Job {
            timed_out: true,
            ..plain
        },
        Job {
            limit: Some(Time::HOUR),
            ..plain
        },
    ];
    assert_eq!(
        jobs.map(|job| pace(&own("h100-sxm", 2.0), &job, H100, ONE).stretch),
        [1.0; 3]
    );
}

#[test]
fn speedup_is_cautious_without_telemetry_and_never_the_ratio_of_flops() {
    let speedup =
        |gpu_util| 1.0 / pace(&recorded_on("a100-80gb-sxm"), &job(1, gpu_util), H100, ONE).stretch;
    assert_near(speedup(None), 3350.0 / 2039.0);
    // 3.170^0.555 x 1.643^0.295
    assert_near(speedup(Some(1.0)), 1.897 * 1.158);
}

#[test]
fn slice_slows_a_job_that_had_a_whole_gpu() {
    let speed = recorded_on("a100-80gb-sxm");
    // A 4g has 56 of 108 SMs and half the memory: 0.519^0.637 x 0.5^0.313.
    assert_near(
        1.0 / pace(&speed, &job(1, None), A100, DevicePart::Slice(4)).stretch,
        0.658 * 0.805,
    );
    let placement = JobPlacement {
        node: &node(A100),
        part: DevicePart::Slice(4),
        nodes: 1,
        slice_as_recorded: true,
    };
    assert_eq!(speed.pace(&job(1, None), None, &placement).stretch, 1.0);
    let half = Job {
        gpus: Gpus::ratio(1, 2),
        ..job(1, None)
    };
    assert_eq!(
        [DevicePart::Fraction(half.gpus), ONE].map(|part| pace(&speed, &half, A100, part).stretch),
        [1.0; 2]
    );
}

#[test]
fn pcie_and_ethernet_slow_only_the_jobs_that_use_them() {
    let stretch = |gpus, extra: &str| {
        pace(
            &recorded_on("a100-80gb-sxm"),
            &job(gpus, None),
            &format!("{A100}\n{extra}"),
            DevicePart::Whole(gpus),
        )
        .stretch
    };
    assert_eq!(
        [
            stretch(1, "interconnect = 'pcie'"),
            stretch(8, "network = 'ethernet'")
        ],
        [1.0; 2]
    );
    assert_near(stretch(4, "interconnect = 'pcie'"), 1.5 / 1.25);
    assert_near(
        stretch(16, "network = 'ethernet'"),
        (1.375 + 0.64) / (1.375 + 0.004),
    );
}

#[test]
fn sharding_adds_talking_and_no_speed() {
    assert_near(
        pace(
            &recorded_on("a100-80gb-sxm"),
            &job(1, None),
            A100,
            DevicePart::Whole(4),
        )
        .stretch,
        1.25,
    );
}

#[test]
fn too_few_cpus_cancel_a_faster_gpu() {
    let speed = JobSpeed {
        cpus_per_gpu: Some(6.0),
        ..own("h100-sxm", 2.0)
    };
    let stretch =
        |job: &Job, cpus: u32| pace(&speed, job, &format!("{H100}\ncpus = {cpus}"), ONE).stretch;
    assert_eq!(
        [32, 64, 128].map(|cpus| stretch(&job(1, None), cpus)),
        [1.5, 0.75, 0.5]
    );
    assert_eq!(
        stretch(
            &Job {
                cpus: Cpus(12_000),
                ..job(1, None)
            },
            32
        ),
        0.5
    );
}

#[test]
fn faster_storage_shortens_only_the_loading_share() {
    let speed = JobSpeed {
        data_loading: Some(Share::new(0.4)),
        recorded_storage: Some(Bandwidth(1e9)),
        ..JobSpeed::default()
    };
    let stretch = |gpu_util| {
        pace(
            &speed,
            &job(1, gpu_util),
            &format!("{A100}\nstorage = '4GB/s'"),
            ONE,
        )
        .stretch
    };
    assert_near(stretch(None), 0.6 + 0.1);
    // A GPU that was 80% busy waited for at most a fifth of the time.
    assert_near(stretch(Some(0.8)), 0.8 + 0.05);
}
