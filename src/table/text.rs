//! The text of a cell, made fit to compare or to show.

#[inline(always)]
pub(super) fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim_matches(|c: char| {
            c.is_whitespace() || matches!(c, '\0' | '\u{feff}' | '\u{200b}')
        }),
    }
}

/// Keeps a huge cell from flooding a message.
pub(crate) fn shortened(text: &str) -> String {
    const MOST: usize = 60;
    if text.len() <= MOST {
        text.to_owned()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(MOST)])
    }
}
