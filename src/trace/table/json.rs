//! JSON Lines, or a JSON list of objects, as a table. Nested keys get dotted names.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{self, Deserializer};
use serde_json::value::RawValue;

use super::delimited::MOST_COLUMNS;
use super::{Name, Table, Wanted};
use crate::diagnostic::{Error, Result};
use crate::trace::document::Document;

const DEEPEST: usize = 100;

pub(crate) type Object<'a> = IndexMap<String, &'a RawValue>;

/// The text from its first line that is neither blank nor a comment.
fn body(text: &str) -> &str {
    let mut rest = text.trim_start();
    while rest.starts_with('#') || rest.starts_with("//") || rest.starts_with("```") {
        rest = rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
    }
    rest
}

pub(crate) fn is_json(text: &str) -> bool {
    let text = body(text);
    text.starts_with('{') || text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '[', ']']))
}

/// Whether the text has an object on each line, so that it can be read in parts.
pub(crate) fn is_lines(text: &str) -> bool {
    let mut lines = body(text).lines().filter(|line| !line.trim().is_empty()).take(2);
    lines.clone().count() == 2 && lines.all(|line| line.starts_with('{') && line.trim_end().len() > 1)
        || body(text).lines().next().is_some_and(|line| line.starts_with('{') && line.trim_end().ends_with('}'))
}

pub(crate) fn first_object(text: &str) -> Option<Object<'_>> {
    let text = body(text);
    let text = text.strip_prefix('[').unwrap_or(text);
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn check_depth(document: &Document) -> Result<()> {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    let is_lines = is_lines(&document.text);
    for (line, text) in document.lines() {
        for byte in text.bytes() {
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = true,
                b'"' => in_string = !in_string,
                b'{' | b'[' if !in_string && depth == DEEPEST => {
                    let error = Error::new("the JSON is nested more than 100 deep");
                    return Err(error.help("check that this file is a log").at(document.place(line, "")));
                }
                b'{' | b'[' if !in_string => depth += 1,
                b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        (in_string, depth) = (false, if is_lines { 0 } else { depth });
    }
    Ok(())
}

/// Gives the lines of pieces of a document's text, which must be asked for in order.
pub(crate) struct Lines<'a> {
    document: &'a Document,
    offset: usize,
    line: u32,
}

impl<'a> Lines<'a> {
    pub fn of(document: &'a Document) -> Self {
        Self { document, offset: 0, line: document.lines_before + 1 }
    }

    pub fn at(&mut self, piece: &str) -> u32 {
        let text = self.document.text.as_bytes();
        let offset = piece.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        if let Some(passed) = text.get(self.offset..offset) {
            (self.line, self.offset) = (self.line + memchr::memchr_iter(b'\n', passed).count() as u32, offset);
        }
        self.line
    }

    /// Parses a piece, and places any error in the document.
    pub fn parse<T: Deserialize<'a>>(&mut self, piece: &'a str) -> Result<T> {
        serde_json::from_str(piece).map_err(|error| self.error(piece, &error))
    }

    fn error(&mut self, piece: &str, error: &serde_json::Error) -> Error {
        let line = self.at(piece) + (error.line() as u32).saturating_sub(1);
        Error::new(cause(error)).at(self.document.place(line, "")).help("export it again, and do not edit it by hand")
    }
}

fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let reason = text.rsplit_once(" at line ").map_or(text.as_str(), |(reason, _)| reason);
    format!("the JSON cannot be read: {}", super::shortened(reason))
}

/// The values at the top of a document. Exports are often joined end to end, so there may be several.
pub(crate) fn values(document: &Document) -> Result<Vec<&RawValue>> {
    check_depth(document)?;
    let text = body(&document.text).trim_end().trim_end_matches("```");
    let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>();
    values.map_err(|error| Lines::of(document).error(text, &error))
}

/// The members of the lists at the top of a document, or under `key` there. Any other value is its own member.
pub(crate) fn members<'a>(document: &'a Document, key: &str) -> Result<Vec<&'a RawValue>> {
    let (mut members, mut lines) = (Vec::new(), Lines::of(document));
    for value in values(document)? {
        let object = value.get().starts_with('{').then(|| lines.parse::<Object>(value.get())).transpose()?;
        match object.and_then(|object| object.get(key).copied()).unwrap_or(value) {
            list if list.get().starts_with('[') => members.extend(lines.parse::<Vec<&RawValue>>(list.get())?),
            single => members.push(single),
        }
    }
    Ok(members)
}

pub(super) fn read(table: &mut Table, wanted: Wanted) -> Result<()> {
    let document = table.document;
    let mut rows = Rows { table, wanted, columns: FxHashMap::default(), path: String::new() };
    // An export may wrap its rows, as in { "data": [...] }.
    let first = first_object(&document.text).filter(|object| !object.keys().any(|key| wanted(&Name::new(key))));
    let holds_objects =
        |list: &RawValue| list.get().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
    let wrapper = first.and_then(|object| object.into_iter().find(|(_, value)| holds_objects(value)));
    if wrapper.is_none() && is_lines(&document.text) {
        document.check_line_lengths()?;
        check_depth(document)?;
        let lines = document.lines().filter(|(_, text)| !body(text).is_empty());
        lines.for_each(|(line, text)| rows.add(line, text.trim_end().trim_end_matches(',')));
    } else {
        let mut lines = Lines::of(document);
        for member in members(document, wrapper.as_ref().map_or("", |(key, _)| key))? {
            rows.add(lines.at(member.get()), member.get());
        }
    }
    Ok(())
}

struct Rows<'t, 'a> {
    table: &'t mut Table<'a>,
    wanted: Wanted<'t>,
    columns: FxHashMap<String, usize>,
    path: String,
}

impl Rows<'_, '_> {
    fn add(&mut self, line: u32, text: &str) {
        match serde_json::from_str::<Pairs>(text) {
            Ok(pairs) => {
                self.table.lines.push(line);
                self.flatten(pairs);
            }
            Err(error) => self.table.broken.push((line, cause(&error))),
        }
    }

    fn flatten(&mut self, pairs: Pairs) {
        let outer = self.path.len();
        for (Text(key), value) in pairs.0 {
            self.path.push_str(&key);
            let text = value.get();
            if let Some(inner) = text.starts_with('{').then(|| serde_json::from_str(text).ok()).flatten() {
                self.path.push('.');
                self.flatten(inner);
            } else if let Some(column) = self.column().filter(|column| self.table.columns[*column].wanted) {
                let unquoted = text.starts_with('"').then(|| serde_json::from_str::<Text>(text).ok()).flatten();
                self.table
                    .set(column, unquoted.as_ref().map_or(if text == "null" { "" } else { text }, |text| &text.0));
            }
            self.path.truncate(outer);
        }
    }

    fn column(&mut self) -> Option<usize> {
        if let Some(column) = self.columns.get(&self.path) {
            return Some(*column);
        }
        // Gateways put the reply's `usage` under keys of their own.
        let is_wanted = |name: &str| (self.wanted)(&Name::new(name));
        let from_usage = self.path.rfind(".usage.").map(|at| &self.path[at + 1..]);
        let name = from_usage.filter(|_| !is_wanted(&self.path)).unwrap_or(&self.path);
        if self.columns.len() >= MOST_COLUMNS && (!is_wanted(name) || self.columns.len() >= 2 * MOST_COLUMNS) {
            return None;
        }
        let column = self.columns.get(name).copied().unwrap_or_else(|| self.table.add_column(name, self.wanted));
        self.columns.extend([(name.to_owned(), column), (self.path.clone(), column)]);
        Some(column)
    }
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
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Pairs)
            }
        }

        deserializer.deserialize_map(Visitor)
    }
}
