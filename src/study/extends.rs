//! `extends`: a design that is another one with some changes.

use indexmap::IndexMap;
use toml::{Table, Value};

use super::check::Under;
use super::sweep::is_range;
use crate::diagnostic::{Error, Result, suggest};

type Designs = IndexMap<String, Table>;

/// Each design in full, with no `extends` left.
pub(super) fn expand(designs: &Designs) -> Result<Designs> {
    let expanded = |name: &String| Ok((name.clone(), in_full(name, designs)?));
    designs.keys().map(expanded).collect()
}

fn in_full(name: &str, designs: &Designs) -> Result<Table> {
    let mut lineage = vec![name];
    let mut child = name;
    while let Some(parent) = parent_of(child, designs).under(&["designs", child, "extends"])? {
        let is_circle = lineage.contains(&parent);
        lineage.push(parent);
        if is_circle {
            let cause = format!("a design extends itself: {}", lineage.join(" extends "));
            let error = Error::new(cause).help("write one of them out in full");
            return Err(error).under(&["designs", child, "extends"]);
        }
        child = parent;
    }
    let mut design = Table::new();
    for name in lineage.into_iter().rev() {
        // What is changed is no longer what the site has today.
        design.remove("baseline");
        let mut changes = designs[name].clone();
        changes.remove("extends");
        design = merge_tables(design, changes);
    }
    Ok(design)
}

fn parent_of<'a>(name: &str, designs: &'a Designs) -> Result<Option<&'a str>> {
    let others = designs.keys().filter(|other| *other != name);
    match designs[name].get("extends") {
        None => Ok(None),
        Some(Value::String(parent)) if designs.contains_key(parent) => Ok(Some(parent)),
        Some(Value::String(parent)) => {
            Err(Error::new(format!("unknown design `{parent}`")).help(suggest(parent, others)))
        }
        Some(_) => Err(misplaced()),
    }
}

pub(super) fn misplaced() -> Error {
    Error::new("`extends` takes the name of one design, and cannot be swept")
        .help("write a design for each, as in `extends = \"today\"`")
}

/// Tables merge key by key. Anything else is replaced, a range too.
fn merge(base: Value, changes: Value) -> Value {
    match (base, changes) {
        (Value::Table(base), Value::Table(changes)) if !is_range(&base) && !is_range(&changes) => {
            merge_tables(base, changes).into()
        }
        (_, changes) => changes,
    }
}

/// Changes to a `try` go to each table that it lists, and each table of a `try` is a change. One
/// `try` replaces another.
fn merge_tables(mut base: Table, changes: Table) -> Table {
    match (tried(&base), tried(&changes)) {
        (Some(_), Some(_)) => changes,
        (Some(bases), None) => {
            let mut merged = Vec::new();
            for base in bases {
                let value = merge(base.clone(), changes.clone().into());
                // The changes may have taken away all that set two apart.
                if !merged.contains(&value) {
                    merged.push(value);
                }
            }
            trying(merged)
        }
        (None, Some(each)) => {
            let merged = |changes: &Value| merge(base.clone().into(), changes.clone());
            trying(each.iter().map(merged).collect())
        }
        (None, None) => {
            for (key, change) in changes {
                match base.get_mut(&key) {
                    Some(value) => *value = merge(value.clone(), change),
                    None => drop(base.insert(key, change)),
                }
            }
            base
        }
    }
}

/// None for a malformed `try` too, which keeps its other keys and so is refused later.
fn tried(table: &Table) -> Option<&Vec<Value>> {
    table.get("try")?.as_array().filter(|_| table.len() == 1)
}

fn trying(values: Vec<Value>) -> Table {
    Table::from_iter([("try".to_owned(), values.into())])
}
