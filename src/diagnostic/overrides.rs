//! `--set KEY=VALUE`: a value from the command line that stands in for one of a TOML file.

use std::ops::Range;
use std::path::Path;

use toml::{Table, Value};

use super::{Error, Place, Result, nearest};

#[derive(Clone, Debug)]
pub(crate) struct Override {
    /// `KEY=VALUE`, as typed.
    pub typed: String,
    /// The way to the value. A number picks an item of a list.
    pub keys: Vec<String>,
    value: Value,
    /// Where the `=` stands in `typed`.
    equals_at: usize,
}

const FLAG: &str = "--set ";

impl Override {
    pub fn parse(typed: &str) -> Result<Self> {
        let refuse = |cause: &str, help: &str, span: Range<usize>| {
            Error::new(cause).help(help).at(place_in(typed, span))
        };
        // A quoted key may hold an `=` of its own.
        let mut splits = typed.match_indices('=').map(|(at, _)| at);
        let split = splits.find_map(|at| Some((at, parse_keys(&typed[..at])?)));
        let Some((equals_at, keys)) = split else {
            let help = "join the keys with dots, as in --set demand.growth=0.5";
            return Err(refuse("this is not KEY=VALUE", help, 0..typed.len()));
        };
        let text = typed[equals_at + 1..].trim();
        if text.is_empty() {
            let help = "put one after the `=`, with no space between";
            return Err(refuse("the value is missing", help, 0..typed.len()));
        }
        let value = match text.parse() {
            Ok(Value::Datetime(_)) => text.into(),
            Ok(value) => value,
            Err(error) if text.starts_with(['[', '{', '"', '\'']) => {
                let help =
                    "write it as in the file, and put KEY=VALUE in single quotes for the shell";
                let error: toml::de::Error = error;
                let cause = error.message().replace('\n', "; ");
                return Err(refuse(&cause, help, equals_at + 1..typed.len()));
            }
            // A shell takes the quotes off text.
            Err(_) => text.into(),
        };
        Ok(Self {
            typed: typed.to_owned(),
            keys,
            value,
            equals_at,
        })
    }

    pub fn place_of_key(&self) -> Place {
        place_in(&self.typed, 0..self.equals_at)
    }

    pub(super) fn place_of_value(&self) -> Place {
        place_in(&self.typed, self.equals_at + 1..self.typed.len())
    }

    /// The same flag, standing for another value as well.
    pub fn implying(&self, keys: Vec<String>, value: Value) -> Self {
        Self {
            keys,
            value,
            ..self.clone()
        }
    }

    /// Makes the tables and lists that are missing on the way.
    pub(super) fn apply(&self, root: &mut Value) -> Result<()> {
        let mut slot = root;
        for depth in 0..self.keys.len() {
            slot = self
                .step_into(slot, depth)
                .map_err(|error| error.at(self.place_of_key()))?;
        }
        *slot = self.value.clone();
        Ok(())
    }

    fn step_into<'v>(&self, parent: &'v mut Value, depth: usize) -> Result<&'v mut Value> {
        let key = &self.keys[depth];
        let above = self.keys[..depth].join(".");
        let empty: Value = match self.keys.get(depth + 1) {
            Some(next) if next == "0" => Value::Array(Vec::new()),
            _ => Table::new().into(),
        };
        // `trace = "a.csv"` is short for `trace = { path = "a.csv" }`.
        if parent.is_str() && above.ends_with(".trace") {
            *parent = Table::from_iter([("path".to_owned(), parent.clone())]).into();
        }
        match parent {
            Value::Table(table) => Ok(table.entry(key).or_insert(empty)),
            Value::Array(items) => {
                let count = items.len();
                let index = key.parse().ok().filter(|index| *index <= count);
                let index: usize = index.ok_or_else(|| {
                    Error::new(format!("the list `{above}` has no item `{key}`")).help(format!(
                        "count its items from 0, as in `{above}.0`; `{above}.{count}` adds one"
                    ))
                })?;
                items.extend((index == count).then_some(empty));
                Ok(&mut items[index])
            }
            single => Err(
                Error::new(format!("`{above}` is {single}, which has no keys"))
                    .help(format!("set `{above}` as a whole")),
            ),
        }
    }

    /// If it adds a name to a table of the file that is much like one there, the two names.
    pub(super) fn near_miss<'a>(&'a self, file: &'a Value) -> Option<(&'a str, &'a str)> {
        let (found, parent) = follow(file, &self.keys);
        let added = self.keys.get(found)?;
        let known = parent.as_table()?.keys().map(String::as_str);
        Some((added, nearest(added, known)?))
    }
}

/// How many of the keys lead somewhere, and where to.
pub(crate) fn follow<'v>(root: &'v Value, keys: &[String]) -> (usize, &'v Value) {
    let mut value = root;
    for (depth, key) in keys.iter().enumerate() {
        let child = match value {
            Value::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
            _ => value.get(key),
        };
        match child {
            Some(child) => value = child,
            None => return (depth, value),
        }
    }
    (keys.len(), value)
}

fn place_in(typed: &str, span: Range<usize>) -> Place {
    let span = FLAG.len() + span.start..FLAG.len() + span.end;
    let line = format!("{FLAG}{typed}");
    Place::excerpt(Path::new("command line"), 1, &line, span)
}

/// A dotted key of TOML. `sla[0]` is another way to write `sla.0`.
fn parse_keys(text: &str) -> Option<Vec<String>> {
    let dotted = match text.contains(['"', '\'']) {
        true => text.to_owned(),
        false => text.replace('[', ".").replace(']', ""),
    };
    let mut table: Table = format!("{dotted} = 0").parse().ok()?;
    let mut keys = Vec::new();
    while table.len() == 1 {
        let (key, child) = table.into_iter().next()?;
        keys.push(key);
        match child {
            Value::Table(inner) => table = inner,
            _ => return Some(keys),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn value_is_toml_or_else_text() {
        let value = |typed: &str| Override::parse(typed).unwrap().value.to_string();
        assert_eq!(value("a=2"), "2");
        assert_eq!(value("a='2'"), "\"2\"");
        assert_eq!(value("a=30d"), "\"30d\"");
        assert_eq!(value("a=2027-03-01"), "\"2027-03-01\"");
        assert_eq!(value("a=day=1.csv"), "\"day=1.csv\"");
        assert_eq!(value("a={b=[1]}"), "{ b = [1] }");
    }

    #[test]
    fn keys_may_be_quoted_or_count_items() {
        let keys = |typed: &str| Override::parse(typed).unwrap().keys;
        assert_eq!(keys("a.'b.c=d'.e=1"), ["a", "b.c=d", "e"]);
        assert_eq!(keys("sla[1].share=1"), keys("sla.1.share=1"));
    }
}
