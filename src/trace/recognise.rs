//! Opens the files that a `trace` names, and tells their formats from their content.

use std::path::Path;

use super::format::{Format, Holds, Input};
use super::formats::{ANY_TABLE, FORMATS};
use super::kind::Kind;
use super::spec::{ReadContext, TraceSpec};
use super::tally::Tally;
use crate::diagnostic::{Result, WarningKind};
use crate::table::json::{self, FirstObject};
use crate::table::{Conventions, Document, Source, files};

pub(crate) fn each_input(
    spec: &TraceSpec,
    context: &ReadContext,
    tally: &mut Tally,
    mut read: impl FnMut(Input, &mut Tally) -> Result<()>,
) -> Result<()> {
    let paths = files(context.folder, &spec.path)?;
    let mut has_read = false;
    for (path, later) in paths.iter().zip((0..paths.len()).rev()) {
        let mut input = open(path, spec, context)?;
        if (has_read || later > 0) && input.is_empty() {
            tally.warn(
                WarningKind::GapInTrace,
                format!("some files hold no values, such as {}", path.display()),
                "Prometheus keeps 15 days by default; the log is only as long as the other files",
            );
            continue;
        }
        has_read = true;
        if input
            .document
            .first_comment()
            .is_some_and(|comment| comment.to_lowercase().starts_with("synthetic"))
        {
            tally.is_assumed = true;
            tally.note("The trace is synthetic: it was generated, not recorded.");
        }
        if let Some(remark) = input.source.remark.take() {
            tally.note(remark);
        }
        input.conventions.date_order = input
            .conventions
            .date_order
            .or(tally.time_format.date_order);
        tally.format = input.format.name;
        tally.files.push(path.clone());
        read(input, tally)?;
    }
    Ok(())
}

/// What the files that `spec` names hold, by the first that is not empty, and whether their format
/// takes the key `nodes`.
pub(crate) fn kind_of(spec: &TraceSpec, context: &ReadContext) -> Result<(Kind, bool)> {
    let paths = files(context.folder, &spec.path)?;
    let mut input = open(&paths[0], spec, context)?;
    for path in &paths[1..] {
        if !input.is_empty() {
            break;
        }
        input = open(path, spec, context)?;
    }
    let kind = match (input.kind, &input.format.holds) {
        (Some(kind), _) | (None, &Holds::Always(kind)) => kind,
        (None, Holds::ByContent { likeliest, .. }) => likeliest(&input, spec)?,
    };
    Ok((kind, input.format.keys.contains(&"nodes")))
}

fn open(path: &Path, spec: &TraceSpec, context: &ReadContext) -> Result<Input> {
    let conventions = spec.conventions(context.timezone)?;
    let mut source = Source::open(path, spec.sheet.as_deref())?;
    let mut document = source.first_part()?;
    let is_json = json::is_json(&document.text);
    if is_json && !json::is_lines(&document.text) {
        source.complete(&mut document)?;
    }
    // A mapping of columns says that the file is a table.
    let format = if spec.columns.is_empty() {
        recognise(&document, &conventions)
    } else {
        &ANY_TABLE
    };
    if !format.is_read_in_parts {
        source.complete(&mut document)?;
    }
    let kind = match format.holds {
        Holds::Always(kind) => Some(kind),
        Holds::ByContent { evident, .. } => evident(&document, &conventions, spec)?,
    };
    format.check_keys(spec, path, is_json)?;
    Ok(Input {
        format,
        kind,
        document,
        conventions,
        source,
    })
}

pub(super) fn recognise(document: &Document, conventions: &Conventions) -> &'static Format {
    let mut formats = FORMATS.iter();
    let found = if json::is_json(&document.text) {
        let object = FirstObject::from_document(document);
        object.and_then(|object| formats.find(|format| (format.recognises_json)(&object)))
    } else {
        formats.find(|format| (format.recognises)(document, conventions))
    };
    found.unwrap_or(&ANY_TABLE)
}
