//! The JSON Schema agrees with the parser, the examples and the manual.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::Value;

use crate::lab::*;

const SHIPPED: &str = include_str!("../../schema/study.schema.json");
static SCHEMA: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(SHIPPED).unwrap());

/// As an editor sees it: a date is text.
fn as_json(value: &toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.iter().map(as_json).collect(),
        toml::Value::Table(table) => table
            .iter()
            .map(|(key, value)| (key.clone(), as_json(value)))
            .collect(),
        other => serde_json::to_value(other).unwrap(),
    }
}

pub fn validate(study: &str) -> Result<(), String> {
    static COMPILED: LazyLock<(boon::Schemas, boon::SchemaIndex)> = LazyLock::new(|| {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler
            .add_resource("study.schema.json", SCHEMA.clone())
            .unwrap();
        let index = compiler.compile("study.schema.json", &mut schemas).unwrap();
        (schemas, index)
    });
    let study = as_json(&study.parse::<toml::Table>().unwrap().into());
    COMPILED
        .0
        .validate(&study, COMPILED.1)
        .map_err(|error| format!("{error:#}"))
}

/// The plain schemas that may stand in a place, each with the name of the table that it belongs to.
fn choices<'a>(schema: &'a Value, table: &str) -> Vec<(String, &'a Value)> {
    if let Some(name) = schema["$ref"]
        .as_str()
        .and_then(|path| path.rsplit('/').next())
    {
        return choices(
            &SCHEMA["definitions"][name],
            name.trim_start_matches("Swept"),
        );
    }
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(all) => all
            .iter()
            .flat_map(|choice| choices(choice, table))
            .collect(),
        None => vec![(table.to_owned(), schema)],
    }
}

fn key_name(table: &str, key: &str) -> String {
    if key == "try" {
        key.to_owned()
    } else {
        format!("{table}.{key}")
    }
}

/// Every key, named as `Pool.count` is, with its schema.
pub fn keys() -> BTreeMap<String, &'static Value> {
    fn gather(schema: &'static Value, table: &str, found: &mut BTreeMap<String, &'static Value>) {
        for (table, plain) in choices(schema, table) {
            for (key, inner) in plain["properties"].as_object().into_iter().flatten() {
                let name = key_name(&table, key);
                if found.insert(name.clone(), inner).is_none() && key != "try" {
                    gather(inner, &name, found);
                }
            }
            let inner = [&plain["items"], &plain["additionalProperties"]];
            inner
                .into_iter()
                .filter(|child| child.is_object())
                .for_each(|child| gather(child, &table, found));
        }
    }
    let mut found = BTreeMap::new();
    gather(&SCHEMA, "Study", &mut found);
    found
}

/// Those of `keys` that a path such as `designs.a.pools.main.count` passes through.
pub fn keys_along(path: &str) -> BTreeSet<String> {
    let (mut places, mut found) = (choices(&SCHEMA, "Study"), BTreeSet::new());
    for key in path.split('.') {
        let step = |(table, plain): &(String, &'static Value)| match plain["properties"].get(key) {
            Some(inner) => {
                found.insert(key_name(table, key));
                choices(inner, &key_name(table, key))
            }
            None => choices(
                plain.get("items").unwrap_or(&plain["additionalProperties"]),
                table,
            ),
        };
        places = places.iter().flat_map(step).collect();
    }
    found
}

/// The meanings that `columns` can map. They are the columns of a file more than keys of a study.
pub fn is_column(key: &str) -> bool {
    key.starts_with("Trace.columns.")
}

#[test]
fn shipped_schema_is_current() {
    let printed = Lab::new()
        .command("", "schema")
        .success()
        .get_output()
        .stdout
        .clone();
    assert!(
        printed == SHIPPED.as_bytes(),
        "run `cargo run -- schema > schema/study.schema.json`"
    );
}

#[test]
fn every_example_study_is_valid() {
    for path in files("configs/*.toml") {
        validate(&std::fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{path:?}: {error}"));
    }
}

#[test]
fn sweeps_are_valid_anywhere_in_a_design_and_mistakes_are_not() {
    let is_valid = |keys: &str| validate(&format!("version = 1\n{keys}")).is_ok();
    let pool = |keys: &str| format!("designs.a.pools.main = {{ node = 'box', {keys} }}");
    for keys in [
        pool("count = { try = [1, { from = 4, to = 8, step = 2 }] }"),
        pool("lifetime = { median = { from = '1h', to = '3h', step = '1h' }, mean = '4h' }"),
        pool("layout = ['3g.40gb', { try = ['1g.10gb', '2g.20gb'] }]"),
        "designs.a.pools.main.try = [{ node = 'box', supply = 'spot' }, { node = 'one' }]"
            .to_owned(),
    ] {
        assert!(is_valid(&keys), "{keys}");
    }
    for keys in [
        pool("suply = 'buy'"),
        pool("supply = { try = ['buy', 'spott'] }"),
        pool("supply = { from = 'buy', to = 'spot' }"),
        pool("notice = 120"),
        "horizn = '1d'".to_owned(),
        "scheduler.cycle = { try = ['1s'] }".to_owned(),
        "jobs.a.trace = { path = 'a.csv', columns = { sumbit = 'when' } }".to_owned(),
        "jobs.a = { trace = 'a.csv', sla = [{ wait = '1h', share = 95 }] }".to_owned(),
    ] {
        assert!(!is_valid(&keys), "{keys}");
    }
    assert!(validate("name = 'no version'").is_err());
}

#[test]
fn every_key_has_a_description() {
    let is_bare =
        |(key, schema): &(String, &Value)| !is_column(key) && schema["description"].is_null();
    let bare: Vec<String> = keys()
        .into_iter()
        .filter(is_bare)
        .map(|(key, _)| key)
        .collect();
    assert!(bare.is_empty(), "{bare:?}");
}

#[test]
fn every_key_and_value_is_in_the_reference() {
    let manual: String = files("docs/*.md")
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    let code = manual.split('`').skip(1).step_by(2);
    let words: BTreeSet<&str> = code
        .flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)))
        .collect();
    let mut missing = Vec::new();
    for (key, schema) in keys() {
        let values = choices(schema, "").into_iter().flat_map(|(_, plain)| {
            plain["enum"]
                .as_array()
                .into_iter()
                .flatten()
                .chain([&plain["const"]])
                .filter_map(Value::as_str)
        });
        let is_missing =
            |word: &&str| !words.contains(word) && !manual.contains(&format!("`\"{word}\"`"));
        missing.extend(
            values
                .chain(key.rsplit('.').next())
                .filter(is_missing)
                .map(|word| format!("{word} of {key}")),
        );
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
