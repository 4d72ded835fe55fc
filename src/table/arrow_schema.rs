//! The units of durations, which Parquet lacks and Arrow keeps in a file's metadata.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{MessageHeaderRef, MessageRef, TimeUnit, TypeRef};

use super::columns::MOST_COLUMNS;
use crate::units::Time;

pub(super) const KEY: &str = "ARROW:schema";

/// By the dotted name of each column of durations. None if the schema cannot be read.
pub(super) fn duration_units(encoded: &str) -> Option<Vec<(String, Time)>> {
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    // A marker and a length come before the message.
    let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?;
    let MessageHeaderRef::Schema(schema) =
        MessageRef::read_as_root(message).ok()?.header().ok()??
    else {
        return None;
    };
    let mut open = Vec::new();
    for field in schema.fields().ok()?? {
        open.push((String::new(), field.ok()?));
    }
    let mut units = Vec::new();
    // A damaged schema may hold itself.
    for _ in 0..MOST_COLUMNS {
        let Some((prefix, field)) = open.pop() else {
            break;
        };
        let name = prefix + field.name().ok()?.unwrap_or("");
        if let Some(TypeRef::Duration(duration)) = field.type_().ok()? {
            units.push((name.clone(), length(duration.unit().ok()?)));
        }
        for child in field
            .children()
            .ok()?
            .into_iter()
            .flatten()
            .take(MOST_COLUMNS - open.len().min(MOST_COLUMNS))
        {
            open.push((format!("{name}."), child.ok()?));
        }
    }
    Some(units)
}

fn length(unit: TimeUnit) -> Time {
    match unit {
        TimeUnit::Second => Time::SECOND,
        TimeUnit::Millisecond => Time::MILLISECOND,
        TimeUnit::Microsecond => Time::MICROSECOND,
        TimeUnit::Nanosecond => Time::NANOSECOND,
    }
}

#[cfg(test)]
mod tests {
    use polars_arrow_format::ipc::{self, planus::Builder};

    use super::*;

    #[test]
    fn unit_of_a_duration_is_found() {
        let field = ipc::Field {
            name: Some("took".to_owned()),
            type_: Some(ipc::Type::Duration(Box::new(ipc::Duration {
                unit: TimeUnit::Microsecond,
            }))),
            ..Default::default()
        };
        let schema = ipc::Schema {
            fields: Some(vec![field]),
            ..Default::default()
        };
        let message = ipc::Message {
            header: Some(ipc::MessageHeader::Schema(Box::new(schema))),
            ..Default::default()
        };
        let encoded =
            BASE64_STANDARD.encode([&[0xff; 8], Builder::new().finish(message, None)].concat());
        assert_eq!(
            duration_units(&encoded),
            Some(vec![("took".to_owned(), Time::MICROSECOND)])
        );
        assert_eq!(duration_units("AAAA"), None);
    }
}
