//! Which of a study's files each `--set` changes: the one whose value would count.

use toml::{Table, Value};

use crate::catalog::Catalog;
use crate::diagnostic::{Error, Override, Result, TomlFile, follow, suggest};

/// The tables that an included file may have too, each with entries by name.
const NAMED: [&str; 4] = ["gpus", "models", "nodes", "scheduler"];

/// Gives the study and the files that it includes, each with its share of `typed`.
/// `read_includes` is asked once any change to `include` has been made.
pub(super) fn distribute(
    mut study: TomlFile,
    typed: &[String],
    read_includes: impl FnOnce(&TomlFile) -> Result<Vec<TomlFile>>,
) -> Result<(TomlFile, Vec<TomlFile>)> {
    let overrides = typed.iter().map(|typed| Override::parse(typed));
    let overrides: Vec<Override> = overrides.collect::<Result<_>>()?;
    refuse_undone(&overrides)?;
    let (of_include, others): (Vec<_>, Vec<_>) = overrides
        .into_iter()
        .partition(|change| change.keys[0] == "include");
    study.overrides = of_include;
    let mut files = read_includes(&study)?;
    files.push(study);
    for change in others {
        hand_out(change, &mut files)?;
    }
    let study = files.pop().expect("the study was added last");
    Ok((study, files))
}

fn refuse_undone(overrides: &[Override]) -> Result<()> {
    for (at, later) in overrides.iter().enumerate() {
        let mut earlier = overrides[..at].iter();
        if let Some(undone) = earlier.find(|earlier| earlier.keys.starts_with(&later.keys)) {
            let error = Error::new(format!("this undoes --set {}", undone.typed));
            return Err(error.help("remove one of them").at(later.place_of_key()));
        }
    }
    Ok(())
}

/// The study is the last of `files`.
fn hand_out(mut change: Override, files: &mut [TomlFile]) -> Result<()> {
    let tables = files.iter().map(|file| file.table().map(Value::Table));
    let tables: Vec<Value> = tables.collect::<Result<_>>()?;
    let study = files.len() - 1;
    let built_in = built_in_names(&change.keys[0]);
    let is_known = |keys: &[String]| {
        tables.iter().any(|table| has(table, keys))
            || keys.len() == 2 && built_in.contains(&keys[1])
    };
    rejoin_dotted_names(&mut change.keys, is_known);
    let owner = match &change.keys[..] {
        [table, ..] if table == "timing" => owner_of_timing(&mut change, &tables)?,
        [table, _, ..] if NAMED.contains(&table.as_str()) => tables
            .iter()
            .rposition(|table| has(table, &change.keys[..2])),
        _ => None,
    };
    if let [table, name, _, ..] = &change.keys[..]
        && owner.is_none()
        && !built_in.is_empty()
    {
        if !built_in.contains(name) {
            return Err(unknown_entry(&change, &tables, &built_in));
        }
        let like = vec![table.clone(), name.clone(), "like".to_owned()];
        let like = change.implying(like, name.as_str().into());
        files[study].overrides.push(like);
    }
    files[owner.unwrap_or(study)].overrides.push(change);
    Ok(())
}

/// One key could make a whole node, which nothing would use.
fn unknown_entry(change: &Override, tables: &[Value], built_in: &[String]) -> Error {
    let (table, name) = (&change.keys[0], &change.keys[1]);
    let entries = tables.iter().filter_map(|file| file.get(table)?.as_table());
    let known = entries.flat_map(Table::keys).chain(built_in);
    Error::new(format!("`{name}` is not among the {table}"))
        .label(format!(
            "to add it, set `{table}.{name}` to a table in {{ }}"
        ))
        .help(suggest(name, known))
        .at(change.place_of_key())
}

fn has(table: &Value, keys: &[String]) -> bool {
    follow(table, keys).0 == keys.len()
}

fn built_in_names(table: &str) -> Vec<String> {
    let catalog = Catalog::builtin;
    match table {
        "gpus" => catalog().gpus().map(|gpu| gpu.name.clone()).collect(),
        "models" => catalog().models().map(|model| model.name.clone()).collect(),
        "nodes" => catalog().nodes().map(|node| node.name.clone()).collect(),
        _ => Vec::new(),
    }
}

/// A shell takes the quotes off `nodes."aws-p5.48xlarge"`, which would leave two keys.
fn rejoin_dotted_names(keys: &mut Vec<String>, is_known: impl Fn(&[String]) -> bool) {
    for first in 0..keys.len() {
        let joined = |last: usize| [&keys[..first], &[keys[first..=last].join(".")]].concat();
        if let Some(last) = (first..keys.len()).find(|last| is_known(&joined(*last))) {
            *keys = [&joined(last), &keys[last + 1..]].concat();
        }
    }
}

/// Timings are counted through all the files. The count becomes the one within its file.
fn owner_of_timing(change: &mut Override, tables: &[Value]) -> Result<Option<usize>> {
    let Some(wanted) = change.keys.get(1).and_then(|key| key.parse::<usize>().ok()) else {
        return Ok(None);
    };
    let mut before = 0;
    for (file, table) in tables.iter().enumerate() {
        let timings = table.get("timing").and_then(Value::as_array);
        let count = timings.map_or(0, Vec::len);
        let adds_one = file == tables.len() - 1 && wanted == before + count;
        if wanted < before + count || adds_one {
            change.keys[1] = (wanted - before).to_string();
            return Ok(Some(file));
        }
        before += count;
    }
    let help =
        format!("count from 0, through the included files first; `timing.{before}` adds one");
    Err(Error::new(format!("there is no timing {wanted}"))
        .help(help)
        .at(change.place_of_key()))
}
