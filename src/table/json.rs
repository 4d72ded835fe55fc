//! JSON documents: telling them, cutting them into values, and placing their errors.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::document::Document;
use super::moment::Moment;
use super::text::shortened;
use crate::diagnostic::{Error, Result};

const DEEPEST: usize = 100;

pub(super) type Object<'a> = IndexMap<String, &'a RawValue>;

/// The text from its first line that is neither blank nor a comment.
pub(super) fn body(text: &str) -> &str {
    let mut rest = text.trim_start();
    while rest.starts_with('#') || rest.starts_with("//") || rest.starts_with("```") {
        rest = rest
            .split_once('\n')
            .map_or("", |(_, rest)| rest.trim_start());
    }
    rest
}

pub(crate) fn is_json(text: &str) -> bool {
    let text = body(text);
    text.starts_with('{')
        || text
            .strip_prefix('[')
            .is_some_and(|rest| rest.trim_start().starts_with(['{', '[', ']']))
}

/// Whether the text has an object on each line, so that it can be read in parts.
pub(crate) fn is_lines(text: &str) -> bool {
    let mut lines = body(text).lines().filter(|line| !line.trim().is_empty());
    let opens_object = |line: &&str| line.starts_with('{') && line.trim_end().len() > 1;
    let Some(first) = lines.next().filter(opens_object) else {
        return false;
    };
    first.trim_end().ends_with('}') || lines.next().filter(opens_object).is_some()
}

/// The first object of a document, whose keys tell one format from another.
pub(crate) struct FirstObject<'a>(Object<'a>);

impl<'a> FirstObject<'a> {
    pub fn from_document(document: &'a Document) -> Option<Self> {
        first_object(&document.text).map(Self)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Whether `word` stands anywhere in the key's value.
    pub fn mentions(&self, key: &str, word: &str) -> bool {
        self.0
            .get(key)
            .is_some_and(|value| value.get().contains(word))
    }

    pub fn key_count(&self) -> usize {
        self.0.len()
    }
}

pub(super) fn first_object(text: &str) -> Option<Object<'_>> {
    let text = body(text);
    let text = text.strip_prefix('[').unwrap_or(text);
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .next()?
        .ok()
}

pub(super) fn check_depth(document: &Document) -> Result<()> {
    let mut depth = 0_usize;
    let mut is_escaped = false;
    let is_lines = is_lines(&document.text);
    for (line, text) in document.lines() {
        let mut in_string = false;
        for byte in text.bytes() {
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = true,
                b'"' => in_string = !in_string,
                b'{' | b'[' if !in_string && depth == DEEPEST => {
                    let error = Error::new("the JSON is nested more than 100 deep");
                    return Err(error
                        .help("check that this file is a log")
                        .at(document.place(line, "")));
                }
                b'{' | b'[' if !in_string => depth += 1,
                b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        if is_lines {
            depth = 0;
        }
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
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            offset: 0,
            line: document.lines_before + 1,
        }
    }

    pub fn at(&mut self, piece: &str) -> u32 {
        let text = self.document.text.as_bytes();
        let offset = piece.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        if let Some(passed) = text.get(self.offset..offset) {
            self.line += memchr::memchr_iter(b'\n', passed).count() as u32;
            self.offset = offset;
        }
        self.line
    }

    /// Parses a piece, and places any error in the document.
    pub fn parse<T: Deserialize<'a>>(&mut self, piece: &'a str) -> Result<T> {
        serde_json::from_str(piece).map_err(|error| self.error(piece, &error))
    }

    fn error(&mut self, piece: &str, error: &serde_json::Error) -> Error {
        let line = self.at(piece) + (error.line() as u32).saturating_sub(1);
        Error::new(cause(error))
            .at(self.document.place(line, ""))
            .help("export it again, and do not edit it by hand")
    }
}

pub(super) fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let reason = text
        .rsplit_once(" at line ")
        .map_or(text.as_str(), |(reason, _)| reason);
    format!("the JSON cannot be read: {}", shortened(reason))
}

/// The values at the top of a document. Exports are often joined end to end, so there may be
/// several.
fn values(document: &Document) -> Result<Vec<&RawValue>> {
    check_depth(document)?;
    let text = body(&document.text).trim_end().trim_end_matches("```");
    let values = serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect::<Result<_, _>>();
    values.map_err(|error| Lines::new(document).error(text, &error))
}

/// The members of the lists at the top of a document, or under `key` there. Any other value is its
/// own member.
pub(crate) fn members<'a>(document: &'a Document, key: &str) -> Result<Vec<&'a RawValue>> {
    let mut members = Vec::new();
    let mut lines = Lines::new(document);
    for value in values(document)? {
        let object = value
            .get()
            .starts_with('{')
            .then(|| lines.parse::<Object>(value.get()))
            .transpose()?;
        match object
            .and_then(|object| object.get(key).copied())
            .unwrap_or(value)
        {
            list if list.get().starts_with('[') => {
                members.extend(lines.parse::<Vec<&RawValue>>(list.get())?)
            }
            single => members.push(single),
        }
    }
    Ok(members)
}

/// A date in JSON, with its zone.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Timestamp(pub Moment);

impl TryFrom<String> for Timestamp {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, jiff::Error> {
        text.parse().map(Moment::from_timestamp).map(Self)
    }
}
