//! Text with a separator between cells.

use std::borrow::Cow;

use super::columns::{Table, Wanted};
use super::document::is_comment;
use super::header::{BodyRows, HeaderSearch, ROW_OF_UNITS, only_comments};
use super::sheet::Cell;
use crate::diagnostic::Result;

const SEPARATORS: [u8; 5] = *b",;\t| ";

/// Where the header is, or the first row of a file that has none.
struct Start {
    offset: usize,
    line: u32,
    separator: u8,
}

pub(super) fn read(table: &mut Table, wanted: Wanted) -> Result<()> {
    let document = table.document;
    let text = document.text.as_str();
    document.check_line_lengths()?;
    let given_names = table.conventions.header.as_ref();
    let start = match given_names {
        Some(names) => first_row(text, names.len()),
        None => find_header(text, wanted),
    };
    let start = start.ok_or_else(|| only_comments(document))?;
    table.semicolons = start.separator == b';';
    let header_line = document.lines_before + start.line;
    let mut records = Records {
        rest: &text[start.offset..],
        line: header_line,
        separator: start.separator,
    };
    let read_so_far = |records: &Records| &text[start.offset..text.len() - records.rest.len()];
    let mut cells = Vec::new();
    let names = given_names.cloned().unwrap_or_else(|| {
        records.next(&mut cells);
        cells.iter().map(|cell| cell.shown().into_owned()).collect()
    });
    table.header_text = read_so_far(&records);
    let mut body = BodyRows::new(table, header_line, &names, wanted)?;
    body.table.reserve_rows();
    let mut plain = Vec::new();
    loop {
        while let Some(line) = records.next_plain(&mut plain) {
            body.add_plain(line, &plain);
        }
        match records.next(&mut cells) {
            None => return Ok(()),
            Some(Record::Unclosed { line }) => {
                body.table
                    .broken
                    .push((line, "a quote opens here and is never closed".to_owned()));
            }
            Some(Record::Whole { line }) => {
                body.add(line, &cells);
                // The file's later parts need the units too.
                let follows_units =
                    body.table.rows() == 0 && body.table.set_aside.last() == Some(&ROW_OF_UNITS);
                if follows_units && given_names.is_none() {
                    body.table.header_text = read_so_far(&records);
                }
            }
        }
    }
}

fn split(line: &str, separator: u8) -> Vec<Cell<'_>> {
    let mut cells = Vec::new();
    Records {
        rest: line,
        line: 0,
        separator,
    }
    .next(&mut cells);
    cells
}

/// For a file without a header: its start, and the separator that comes nearest to giving it
/// `columns`.
fn first_row(text: &str, columns: usize) -> Option<Start> {
    let line = text
        .lines()
        .find(|line| !is_comment(line) && !line.trim().is_empty())?;
    let separator = SEPARATORS
        .into_iter()
        .min_by_key(|&separator| split(line, separator).len().abs_diff(columns))?;
    Some(Start {
        offset: 0,
        line: 1,
        separator,
    })
}

fn find_header(text: &str, wanted: Wanted) -> Option<Start> {
    let mut search = HeaderSearch::new(wanted);
    let mut next_offset = 0;
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let offset = next_offset;
        next_offset += line.len();
        if is_comment(line) || line.trim().is_empty() {
            continue;
        }
        for separator in SEPARATORS
            .into_iter()
            .filter(|&mark| mark == b',' || line.as_bytes().contains(&mark))
        {
            let cells = split(line, separator);
            let score = search.score(&cells);
            // Words in a title are not columns: spaces separate only if they part nothing but known
            // names.
            if separator != b' ' || score.known_names >= score.filled_cells {
                search.consider(
                    Start {
                        offset,
                        line: number,
                        separator,
                    },
                    score,
                    &cells,
                );
            }
        }
        if search.end_line() {
            break;
        }
    }
    search.best()
}

/// Splits text into records. Unlike the `csv` crate it takes a quote after a space, reports one
/// that is never closed, and borrows its cells.
struct Records<'a> {
    rest: &'a str,
    line: u32,
    separator: u8,
}

/// `line` is the one that it starts on.
enum Record {
    Whole {
        line: u32,
    },
    /// A quote in it is never closed.
    Unclosed {
        line: u32,
    },
}

impl<'a> Records<'a> {
    /// A quicker `next` for the commonest record: a whole line that starts with a digit and has no
    /// quotes.
    #[inline]
    fn next_plain(&mut self, cells: &mut Vec<&'a str>) -> Option<u32> {
        let text = self.rest;
        if self.separator == b' ' || !text.as_bytes().first()?.is_ascii_digit() {
            return None;
        }
        cells.clear();
        let mut start = 0;
        for end in memchr::memchr3_iter(self.separator, b'\n', b'"', text.as_bytes()) {
            let cell = &text[start..end];
            start = end + 1;
            match text.as_bytes()[end] {
                b'"' => break,
                b'\n' => {
                    cells.push(cell.strip_suffix('\r').unwrap_or(cell));
                    self.rest = &text[start..];
                    self.line += 1;
                    return Some(self.line - 1);
                }
                _ => cells.push(cell),
            }
        }
        None
    }

    fn next(&mut self, cells: &mut Vec<Cell<'a>>) -> Option<Record> {
        cells.clear();
        while is_comment(self.rest) {
            self.skip_line();
        }
        if self.rest.is_empty() {
            return None;
        }
        let line = self.line;
        loop {
            let unindented = self.rest.trim_start_matches(' ');
            if self.separator == b' ' {
                self.rest = unindented;
            }
            let mut quoted = None;
            if let Some(inside) = unindented.strip_prefix('"') {
                quoted = self.quoted(inside);
                if quoted.is_none() {
                    self.skip_line();
                    return Some(Record::Unclosed { line });
                }
            }
            let bytes = self.rest.as_bytes();
            let end = memchr::memchr2(self.separator, b'\n', bytes).unwrap_or(bytes.len());
            let plain = self.rest[..end]
                .strip_suffix('\r')
                .unwrap_or(&self.rest[..end]);
            cells.push(match quoted {
                Some(quoted) if plain.trim().is_empty() => Cell::Text(quoted),
                Some(quoted) => Cell::from_text(quoted.into_owned() + plain),
                None => Cell::from_text(plain),
            });
            self.rest = self.rest.get(end + 1..).unwrap_or("");
            if bytes.get(end) != Some(&self.separator) {
                self.line += 1;
                return Some(Record::Whole { line });
            }
        }
    }

    /// Takes the text up to the closing quote. `inside` is what follows the opening one.
    fn quoted(&mut self, inside: &'a str) -> Option<Cow<'a, str>> {
        let mut end = inside.find('"')?;
        while inside[end + 1..].starts_with('"') {
            end += 2 + inside[end + 2..].find('"')?;
        }
        let cell = &inside[..end];
        self.line += memchr::memchr_iter(b'\n', cell.as_bytes()).count() as u32;
        self.rest = &inside[end + 1..];
        Some(if cell.contains('"') {
            cell.replace("\"\"", "\"").into()
        } else {
            cell.into()
        })
    }

    fn skip_line(&mut self) {
        self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        self.line += 1;
    }
}
