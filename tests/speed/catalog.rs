use crate::support::{Desk, assert_says};

#[test]
fn every_part_is_listed_and_every_entry_has_a_source() {
    let desk = Desk::with(&[]);
    assert_says(
        &desk.run("catalog", 0).0,
        &[
            "mi300x",
            "qwen2.5-14b",
            "resnet50",
            "aws-p5.48xlarge",
            "55.040",
        ],
    );
    let catalog = desk.json("catalog");
    for part in ["gpus", "models", "nodes"] {
        for entry in catalog[part].as_array().unwrap() {
            assert!(entry["source"].is_string(), "{entry}");
        }
    }
}

#[test]
fn mig_table_lists_layouts_that_nothing_can_be_added_to() {
    let desk = Desk::with(&[]);
    assert_eq!(
        desk.json("catalog mig a100-80gb-sxm")["layouts"]
            .as_array()
            .unwrap()
            .len(),
        28
    );
    assert_says(
        &desk.run("catalog mig a30", 0).0,
        &["The 4 full layouts", r#"["2g.12gb", "1g.6gb", "1g.6gb"]"#],
    );
    desk.refuses("catalog mig l40s", &["no MIG"]);
    desk.refuses("catalog mig a100", &["unknown GPU", "a100-80gb-sxm"]);
}

#[test]
fn included_file_adds_entries_and_its_mistakes_have_a_line() {
    let own = "[gpus.next]\nlike = 'b200'\nmemory = '288GiB'\n";
    let desk = Desk::with(&[
        ("own.toml", own),
        ("bad.toml", &own.replace("memory", "memroy")),
    ]);
    assert_says(
        &desk.run("catalog gpus --include own.toml", 0).0,
        &["next", "288.0"],
    );
    desk.refuses("catalog --include bad.toml", &["bad.toml:3", "memroy"]);
}
