//! Time series with names and labels, as monitoring systems export them. A format is a file, and a
//! line in `FORMATS`.

mod cloudwatch;
mod exposition;
mod prometheus;
mod series;

pub(crate) use series::{Series, joined, usual_step};

use super::cells::BadCell;
use super::document::Document;
use super::json::{self, FirstObject};
use crate::diagnostic::Result;

/// The first that recognises a file reads it.
const FORMATS: [Format; 3] = [prometheus::FORMAT, cloudwatch::FORMAT, exposition::FORMAT];

/// Takes a line that cannot be read, and gives an error unless reading may go on.
pub(crate) type OnBadLine<'a> = &'a mut dyn FnMut(BadCell) -> Result<()>;

enum Format {
    Json {
        recognises: fn(&FirstObject) -> bool,
        read: fn(&Document) -> Result<Vec<Series>>,
    },
    Text {
        recognises: fn(&Document) -> bool,
        read: fn(&Document, OnBadLine) -> Result<Vec<Series>>,
    },
}

pub(crate) fn recognises_json(object: &FirstObject) -> bool {
    FORMATS
        .iter()
        .any(|format| matches!(format, Format::Json { recognises, .. } if recognises(object)))
}

pub(crate) fn recognises_text(document: &Document) -> bool {
    FORMATS
        .iter()
        .any(|format| matches!(format, Format::Text { recognises, .. } if recognises(document)))
}

/// A document in none of the formats has no series.
pub(crate) fn read(document: &Document, on_bad_line: OnBadLine) -> Result<Vec<Series>> {
    let object = if json::is_json(&document.text) {
        FirstObject::from_document(document)
    } else {
        None
    };
    for format in FORMATS {
        match (format, &object) {
            (Format::Json { recognises, read }, Some(object)) if recognises(object) => {
                return read(document);
            }
            (Format::Text { recognises, read }, None) if recognises(document) => {
                return read(document, on_bad_line);
            }
            _ => {}
        }
    }
    Ok(Vec::new())
}
