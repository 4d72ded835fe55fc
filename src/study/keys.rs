//! A saved study as a flat list of keys and values, so that two can be told apart.

use indexmap::IndexMap;
use toml::{Table, Value};

use super::sweep::is_range;
use super::{extends, overrides};
use crate::diagnostic::{Result, TomlFile, from_toml};

/// By the way to each. A sweep is one value, and so is a list that holds no table.
pub(crate) type Keys = IndexMap<Vec<String>, Value>;

/// What counts in the end, however it was written: through `include`, `--set` or `extends`.
pub(crate) fn effective_keys(
    study: TomlFile,
    includes: Vec<TomlFile>,
    set: &[String],
) -> Result<Keys> {
    let (study, includes) = overrides::distribute(study, set, |_| Ok(includes))?;
    let mut whole = Table::new();
    for file in includes.iter().chain([&study]) {
        for (key, value) in file.table()? {
            match (whole.get_mut(&key), value) {
                (Some(Value::Table(entries)), Value::Table(more)) => entries.extend(more),
                (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
                (_, value) => drop(whole.insert(key, value)),
            }
        }
    }
    whole.remove("include");
    if let Some(designs) = whole.get_mut("designs") {
        let in_full = extends::expand(&from_toml(designs.clone())?)?;
        let entries = in_full
            .into_iter()
            .map(|(name, table)| (name, table.into()));
        *designs = Value::Table(entries.collect());
    }
    let mut keys = Keys::new();
    flatten(Vec::new(), whole.into(), &mut keys);
    // An entry that is like the built-in one of its own name differs only by its other keys.
    keys.retain(|path, value| {
        !matches!(&path[..], [_, name, key] if key == "like" && value.as_str() == Some(name))
    });
    Ok(keys)
}

fn flatten(path: Vec<String>, value: Value, keys: &mut Keys) {
    let below = |key: String| [&path[..], &[key]].concat();
    let is_in_design = path.first().is_some_and(|table| table == "designs");
    let is_sweep = |table: &Table| is_in_design && (table.contains_key("try") || is_range(table));
    match value {
        Value::Table(table) if !is_sweep(&table) => {
            for (key, child) in table {
                flatten(below(key), child, keys);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_table) => {
            for (index, item) in items.into_iter().enumerate() {
                flatten(below(index.to_string()), item, keys);
            }
        }
        Value::String(_) if path.len() == 3 && path[2] == "trace" => {
            keys.insert(below("path".to_owned()), value);
        }
        Value::Datetime(date) => drop(keys.insert(path, date.to_string().into())),
        value => drop(keys.insert(path, value)),
    }
}
