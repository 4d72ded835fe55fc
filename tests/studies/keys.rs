//! Every key of a study has an effect or is refused. The cases are in `keys/`, whose first file
//! explains their form.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde_json::Value;

use crate::lab::*;
use crate::schema;

#[derive(Clone)]
struct Scene {
    study: toml::Value,
    command: String,
    /// What it gives with no further key.
    plain: Arc<OnceLock<Said>>,
}

struct Case {
    /// Its file and line.
    place: String,
    verb: String,
    path: String,
    value: toml::Value,
    scene: Scene,
}

/// Makes the tables that are missing on the way. A number picks an item of a list.
fn set(study: &mut toml::Value, path: &str, value: toml::Value) {
    *path.split('.').fold(study, |place, key| match place {
        toml::Value::Array(items) => &mut items[key.parse::<usize>().unwrap()],
        place => place
            .as_table_mut()
            .unwrap()
            .entry(key)
            .or_insert(toml::Table::new().into()),
    }) = value;
}

/// Two sheets, with a job in each.
fn workbook() -> Vec<u8> {
    let mut book = rust_xlsxwriter::Workbook::new();
    for gpus in ["1", "2"] {
        book.add_worksheet()
            .write_row_matrix(0, 0, [["submit", "duration", "gpus"], ["0", "100", gpus]])
            .unwrap();
    }
    book.save_to_buffer().unwrap()
}

/// Each with its place.
fn lines() -> Vec<(String, String)> {
    let mut lines = Vec::new();
    for path in files("tests/studies/keys/*.txt") {
        let (name, text) = (
            path.file_name().unwrap().display(),
            std::fs::read_to_string(&path).unwrap(),
        );
        lines.extend(
            text.lines()
                .zip(1..)
                .map(|(line, number)| (line.to_owned(), format!("{name}:{number}"))),
        );
    }
    lines
}

fn cases() -> (Lab, Vec<Case>) {
    let empty = Scene {
        study: toml::Table::new().into(),
        command: "run".to_owned(),
        plain: Arc::default(),
    };
    let (mut lab, mut cases) = (Lab::new(), Vec::new());
    lab.write("book.xlsx", workbook());
    let (mut scene, mut kept, mut prefix) = (empty, HashMap::new(), String::new());
    let lines = lines();
    for (text, place) in lines
        .iter()
        .filter(|(text, _)| !text.is_empty() && !text.starts_with('#'))
    {
        let (verb, rest) = text.split_once(' ').unwrap_or((text, ""));
        match (verb, rest.split_once(" = ")) {
            ("keep", _) => drop(kept.insert(rest, scene.clone())),
            ("from", _) => (scene, prefix) = (kept[rest].clone(), String::new()),
            ("at", _) => {
                prefix = if rest.is_empty() {
                    String::new()
                } else {
                    format!("{rest}.")
                }
            }
            ("command", _) => (scene.command, scene.plain) = (rest.to_owned(), Arc::default()),
            ("file", Some((name, rows))) => lab = lab.with_rows(name, rows),
            ("sample", _) => lab = lab.with_sample(rest),
            ("given" | "changes" | "shows" | "mends" | "refuses", Some((path, value))) => {
                let (path, value) = (
                    prefix.clone() + path,
                    value
                        .parse()
                        .unwrap_or_else(|error| panic!("{place}: {error}")),
                );
                if verb == "given" {
                    set(&mut scene.study, &path, value);
                    scene.plain = Arc::default();
                } else {
                    cases.push(Case {
                        place: place.clone(),
                        verb: verb.to_owned(),
                        path,
                        value,
                        scene: scene.clone(),
                    });
                }
            }
            _ => panic!("{place} cannot be read"),
        }
    }
    (lab, cases)
}

/// Every number and truth value. Text is left out, since it may only repeat what was typed.
fn figures(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(fields) => fields.values().flat_map(figures).collect(),
        Value::Array(items) => items.iter().flat_map(figures).collect(),
        Value::String(_) => Vec::new(),
        other => vec![other],
    }
}

impl Case {
    fn run(&self, lab: &Lab, study: &toml::Value) -> Said {
        let name = format!("{}.toml", self.place.replace(':', "-"));
        std::fs::write(lab.path().join(&name), toml::to_string(study).unwrap()).unwrap();
        lab.say(&format!("{} {name} --json", self.scene.command))
    }

    fn check(&self, lab: &Lab) -> Result<(), String> {
        let read =
            |said: &Said| serde_json::from_str::<Value>(&said.out).map_err(|_| said.errors.clone());
        let plain = self
            .scene
            .plain
            .get_or_init(|| self.run(lab, &self.scene.study));
        let mut study = self.scene.study.clone();
        set(&mut study, &self.path, self.value.clone());
        let said = self.run(lab, &study);
        if self.verb == "mends" {
            return if plain.code == Some(2) {
                read(&said).map(drop)
            } else {
                Err("nothing was wrong".to_owned())
            };
        }
        let mut before = read(plain)?;
        if self.verb == "refuses" {
            let key = format!("`{}`", self.path.rsplit('.').next().unwrap());
            let is_refused = said.refuses(&[&key]) && !said.errors.contains("unknown key");
            return if is_refused {
                Ok(())
            } else {
                Err(format!("it is not refused by name\n{}", said.errors))
            };
        }
        schema::validate(&toml::to_string(&study).unwrap())?;
        let mut after = read(&said)?;
        for results in [&mut before, &mut after]
            .into_iter()
            .filter_map(Value::as_object_mut)
        {
            results.retain(|part, _| !["reproduce", "assumptions"].contains(&part.as_str()));
        }
        let differs = match self.verb.as_str() {
            "changes" => ["designs", "case"]
                .iter()
                .any(|part| figures(&before[part]) != figures(&after[part])),
            _ => before != after,
        };
        if differs {
            Ok(())
        } else {
            Err("it has no effect".to_owned())
        }
    }
}

#[test]
fn each_key_has_its_effect_or_is_refused() {
    let (lab, cases) = cases();
    let fault = |case: &Case| {
        Some(format!(
            "{}: {}: {}",
            case.place,
            case.path,
            case.check(&lab).err()?
        ))
    };
    let faults: Vec<String> = cases.par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_key_in_the_schema_is_shown_to_have_an_effect() {
    let effects = cases().1.into_iter().filter(|case| case.verb != "refuses");
    let shown: BTreeSet<String> = effects
        .flat_map(|case| schema::keys_along(&case.path))
        .collect();
    // The version has one value, and any other is refused.
    let is_open =
        |key: &String| !shown.contains(key) && !schema::is_column(key) && key != "Study.version";
    let open: Vec<String> = schema::keys().into_keys().filter(is_open).collect();
    assert!(open.is_empty(), "keys/ needs a case for each of {open:?}");
}
