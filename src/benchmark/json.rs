//! Splits a JSON file into runs, and reads the numbers in them.

use serde_json::Value;

use crate::diagnostic::{Error, Place, Result};
use crate::table::Document;

/// The file's values, each with the line that it starts on, unless it is not JSON.
pub(super) fn values(document: &Document) -> Result<Option<Vec<(Value, usize)>>> {
    // Python writes numbers that JSON lacks.
    let text = &document
        .text
        .replace(": Infinity", ": \"inf\"")
        .replace(":Infinity", ":\"inf\"")
        .replace(": NaN", ": null");
    if !text
        .trim_start()
        .trim_start_matches(['[', ' ', '\t', '\r', '\n'])
        .starts_with('{')
    {
        return Ok(None);
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut values = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            None => return Ok(Some(values)),
            Some(Ok(Value::Array(items))) => {
                values.extend(items.into_iter().map(|item| (item, line)))
            }
            Some(Ok(value)) => values.push((value, line)),
            Some(Err(error)) => {
                return Err(Error::new(format!("this is not valid JSON: {error}"))
                    .help("give the file as the benchmark tool wrote it")
                    .at(Place::line(&document.path, error.line().max(1))));
            }
        }
    }
}

/// Tools write some numbers as text.
pub(super) fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
}

pub(super) fn required(object: &Value, key: &str) -> Result<f64> {
    number(&object[key]).ok_or_else(|| {
        Error::new(format!("`{key}` is missing, or is not a number"))
            .help("give the file as the benchmark tool wrote it")
    })
}

/// A tool writes zero for what it could not measure.
pub(super) fn measured(object: &Value, key: &str) -> Result<Option<f64>> {
    if object[key].is_null() {
        Ok(None)
    } else {
        required(object, key).map(|value| (value != 0.0).then_some(value))
    }
}
