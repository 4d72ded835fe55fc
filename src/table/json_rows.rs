//! JSON Lines, or a JSON list of objects, as a table. Nested keys get dotted names.

use std::borrow::Cow;
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{self, Deserializer};
use serde_json::value::RawValue;

use super::columns::{MOST_COLUMNS, Table, Wanted};
use super::json::{self, Lines};
use super::name::Name;
use crate::diagnostic::Result;

pub(super) fn read(table: &mut Table, wanted: Wanted) -> Result<()> {
    let document = table.document;
    let mut rows = Rows {
        table,
        wanted,
        columns: FxHashMap::default(),
        path: String::new(),
    };
    let wrapper = wrapping_key(&document.text, wanted);
    if wrapper.is_none() && json::is_lines(&document.text) {
        document.check_line_lengths()?;
        json::check_depth(document)?;
        for (line, text) in document
            .lines()
            .filter(|(_, text)| !json::body(text).is_empty())
        {
            rows.add(line, text.trim_end().trim_end_matches(','));
        }
    } else {
        let mut lines = Lines::new(document);
        for member in json::members(document, wrapper.as_deref().unwrap_or(""))? {
            rows.add(lines.at(member.get()), member.get());
        }
    }
    Ok(())
}

/// An export may wrap its rows, as in `{ "data": [...] }`.
fn wrapping_key(text: &str, wanted: Wanted) -> Option<String> {
    let object = json::first_object(text)?;
    if object.keys().any(|key| wanted(&Name::new(key))) {
        return None;
    }
    let holds_objects = |list: &RawValue| {
        list.get()
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().starts_with('{'))
    };
    object
        .into_iter()
        .find(|(_, value)| holds_objects(value))
        .map(|(key, _)| key)
}

struct Rows<'t, 'a> {
    table: &'t mut Table<'a>,
    wanted: Wanted<'t>,
    /// By dotted name.
    columns: FxHashMap<String, usize>,
    /// The dotted name of the value being read.
    path: String,
}

impl Rows<'_, '_> {
    fn add(&mut self, line: u32, text: &str) {
        match serde_json::from_str::<Pairs>(text) {
            Ok(pairs) => {
                self.table.start_row(line);
                self.flatten(pairs);
            }
            Err(error) => self.table.broken.push((line, json::cause(&error))),
        }
    }

    fn flatten(&mut self, pairs: Pairs) {
        let outer = self.path.len();
        for (Text(key), value) in pairs.0 {
            self.path.push_str(&key);
            let text = value.get();
            if text.starts_with('{')
                && let Ok(inner) = serde_json::from_str(text)
            {
                self.path.push('.');
                self.flatten(inner);
            } else if let Some(column) = self
                .column()
                .filter(|column| self.table.columns[*column].wanted)
            {
                self.table.set(column, &cell_text(text));
            }
            self.path.truncate(outer);
        }
    }

    /// The column for `path`, which is added if it is new and there is room.
    fn column(&mut self) -> Option<usize> {
        if let Some(column) = self.columns.get(&self.path) {
            return Some(*column);
        }
        // Exports put a reply's `usage` under keys of their own.
        let is_wanted = |name: &str| (self.wanted)(&Name::new(name));
        let from_usage = self.path.rfind(".usage.").map(|at| &self.path[at + 1..]);
        let name = from_usage
            .filter(|_| !is_wanted(&self.path))
            .unwrap_or(&self.path);
        if self.columns.len() >= MOST_COLUMNS
            && (!is_wanted(name) || self.columns.len() >= 2 * MOST_COLUMNS)
        {
            return None;
        }
        let column = self
            .columns
            .get(name)
            .copied()
            .unwrap_or_else(|| self.table.add_column(name, self.wanted));
        self.columns
            .extend([(name.to_owned(), column), (self.path.clone(), column)]);
        Some(column)
    }
}

#[inline]
fn cell_text(value: &str) -> Cow<'_, str> {
    if value.starts_with('"')
        && let Ok(Text(unquoted)) = serde_json::from_str(value)
    {
        return unquoted;
    }
    Cow::Borrowed(if value == "null" { "" } else { value })
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's keys and unparsed values, borrowed where they can be.
struct Pairs<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Pairs<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Pairs<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Pairs<'de>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Pairs)
            }
        }

        deserializer.deserialize_map(Visitor)
    }
}
