//! Text with a separator between cells, under whatever title its author gave it.

use super::name::is_unit;
use super::{Name, Table, Wanted, trimmed};
use crate::diagnostic::{Error, Place, Result};

const SEPARATORS: [u8; 5] = *b",;\t| ";
/// How many lines of title may come before the header, not counting comments.
const LONGEST_TITLE: usize = 30;
pub(super) const MOST_COLUMNS: usize = 2_000;

const UNITS: &str = "row of units";

struct Header {
    offset: usize,
    line: u32,
    separator: u8,
    /// Known names first, then cells: the more of each, the likelier that this is the header.
    score: (usize, usize),
}

pub(super) fn read(table: &mut Table, wanted: Wanted) -> Result<()> {
    let (document, text) = (table.document, table.document.text.as_str());
    document.check_line_lengths()?;
    let given = table.conventions.header.as_deref();
    let Some(header) = given.map_or_else(|| find_header(text, wanted), |names| first_row(text, names.len())) else {
        return Err(Error::new("the file holds only comments").at(Place::file(&document.path)).help("export it again"));
    };
    table.semicolons = header.separator == b';';
    let line = document.lines_before + header.line;
    let mut records = Records { rest: &text[header.offset..], line, separator: header.separator };
    let mut cells: Vec<Cell> = given.into_iter().flatten().map(Cell::from).collect();
    if given.is_none() {
        records.next(&mut cells);
        table.header_text = &text[header.offset..text.len() - records.rest.len()];
    }
    let mut rows = Rows::new(table, line, &cells, wanted)?;
    rows.table.reserve_rows();
    let mut plain = Vec::new();
    loop {
        while let Some(line) = records.next_plain(&mut plain) {
            rows.add_plain(line, &plain);
        }
        let Some((line, closed)) = records.next(&mut cells) else { return Ok(()) };
        if closed {
            rows.add(line, &cells);
            if given.is_none() && rows.table.rows() == 0 && rows.table.set_aside.last() == Some(&UNITS) {
                rows.table.header_text = &text[header.offset..text.len() - records.rest.len()];
            }
        } else {
            rows.table.broken.push((line, "a quote opens here and is never closed".to_owned()));
        }
    }
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("```")
}

/// For a file without a header: its start, and the separator that comes nearest to giving it `columns`.
fn first_row(text: &str, columns: usize) -> Option<Header> {
    let line = text.lines().find(|line| !is_comment(line) && !line.trim().is_empty())?;
    let separator = SEPARATORS.into_iter().min_by_key(|&separator| {
        let mut cells = Vec::new();
        Records { rest: line, line: 0, separator }.next(&mut cells);
        cells.len().abs_diff(columns)
    })?;
    Some(Header { offset: 0, line: 1, separator, score: (0, 0) })
}

fn find_header(text: &str, wanted: Wanted) -> Option<Header> {
    let mut best: Option<Header> = None;
    let (mut offset, mut tried, mut cells) = (0, 0, Vec::new());
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let start = offset;
        offset += line.len();
        if is_comment(line) || line.trim().is_empty() {
            continue;
        }
        let mut is_data = false;
        for separator in SEPARATORS.into_iter().filter(|&mark| mark == b',' || line.as_bytes().contains(&mark)) {
            Records { rest: line, line: 0, separator }.next(&mut cells);
            let known = cells.iter().take(MOST_COLUMNS).filter(|cell| wanted(&Name::new(cell))).count();
            // Words in a title are not columns: spaces separate only if they part nothing but known names.
            let score = (known, cells.iter().filter(|cell| !cell.trim().is_empty()).count());
            if separator == b' ' && known < score.1 {
                continue;
            }
            if best.as_ref().is_none_or(|best| score.0 > best.score.0 || best.score.0 == 0 && score > best.score) {
                best = Some(Header { offset: start, line: index as u32 + 1, separator, score });
            }
            is_data |= known == 0 && cells.first().is_some_and(|cell| cell.starts_with(|c: char| c.is_ascii_digit()));
        }
        tried += 1;
        if tried > LONGEST_TITLE || is_data && best.as_ref().is_some_and(|best| best.score.0 > 1) {
            break;
        }
    }
    best
}

/// Splits text into records. Unlike the `csv` crate it takes a quote after a space, reports one that is never
/// closed, and borrows its cells.
struct Records<'a> {
    rest: &'a str,
    line: u32,
    separator: u8,
}

type Cell<'a> = std::borrow::Cow<'a, str>;

impl<'a> Records<'a> {
    /// A quicker `next` for the commonest record: a whole line that starts with a digit and has no quotes.
    #[inline]
    fn next_plain(&mut self, cells: &mut Vec<&'a str>) -> Option<u32> {
        let (text, mut start) = (self.rest, 0);
        if self.separator == b' ' || !text.as_bytes().first()?.is_ascii_digit() {
            return None;
        }
        cells.clear();
        for at in memchr::memchr3_iter(self.separator, b'\n', b'"', text.as_bytes()) {
            let (cell, mark) = (&text[start..at], text.as_bytes()[at]);
            start = at + 1;
            match mark {
                b'"' => break,
                b'\n' => {
                    cells.push(cell.strip_suffix('\r').unwrap_or(cell));
                    (self.rest, self.line) = (&text[start..], self.line + 1);
                    return Some(self.line - 1);
                }
                _ => cells.push(cell),
            }
        }
        None
    }

    /// Gives the record's first line, and whether its quotes were closed.
    fn next(&mut self, cells: &mut Vec<Cell<'a>>) -> Option<(u32, bool)> {
        cells.clear();
        while is_comment(self.rest) {
            self.skip_line();
        }
        if self.rest.is_empty() {
            return None;
        }
        let first_line = self.line;
        loop {
            if self.separator == b' ' {
                self.rest = self.rest.trim_start_matches(' ');
            }
            let quoted = match self.rest.trim_start_matches(' ').strip_prefix('"') {
                Some(inside) => match self.quoted(inside) {
                    None => {
                        self.skip_line();
                        return Some((first_line, false));
                    }
                    quoted => quoted,
                },
                None => None,
            };
            let bytes = self.rest.as_bytes();
            let end = memchr::memchr2(self.separator, b'\n', bytes).unwrap_or(bytes.len());
            let plain = self.rest[..end].strip_suffix('\r').unwrap_or(&self.rest[..end]);
            cells.push(match quoted {
                Some(quoted) if plain.trim().is_empty() => quoted,
                Some(quoted) => (quoted.into_owned() + plain).into(),
                None => plain.into(),
            });
            self.rest = self.rest.get(end + 1..).unwrap_or("");
            if bytes.get(end) != Some(&self.separator) {
                self.line += 1;
                return Some((first_line, true));
            }
        }
    }

    fn quoted(&mut self, inside: &'a str) -> Option<Cell<'a>> {
        let mut end = inside.find('"')?;
        while inside[end + 1..].starts_with('"') {
            end += 2 + inside[end + 2..].find('"')?;
        }
        let cell = &inside[..end];
        self.line += memchr::memchr_iter(b'\n', cell.as_bytes()).count() as u32;
        self.rest = &inside[end + 1..];
        Some(if cell.contains('"') { cell.replace("\"\"", "\"").into() } else { cell.into() })
    }

    fn skip_line(&mut self) {
        self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        self.line += 1;
    }
}

/// Adds rows under a header, and sets aside those that people put among their data.
struct Rows<'t, 'a> {
    table: &'t mut Table<'a>,
    names: Vec<String>,
    /// The last row began with a digit, so a word there is no value.
    follows_digit: bool,
}

impl<'t, 'a> Rows<'t, 'a> {
    pub fn new(table: &'t mut Table<'a>, line: u32, names: &[impl AsRef<str>], wanted: Wanted) -> Result<Self> {
        table.set_header(line, names, wanted)?;
        let names = names.iter().map(|name| trimmed(name.as_ref()).to_owned()).collect();
        Ok(Self { table, names, follows_digit: false })
    }

    /// A row that starts with a digit is no title, unit or total.
    #[inline]
    fn add_plain(&mut self, line: u32, cells: &[&str]) {
        if cells.len() > self.names.len() {
            return self.add(line, cells);
        }
        self.follows_digit = true;
        self.table.add_row(line, cells);
    }

    pub fn add(&mut self, line: u32, cells: &[impl AsRef<str>]) {
        let texts = || cells.iter().map(|cell| trimmed(cell.as_ref()));
        let Some(first) = texts().find(|text| !text.is_empty()) else { return };
        let is_digit = first.starts_with(|c: char| c.is_ascii_digit());
        if !is_digit {
            if texts().eq(self.names.iter().map(String::as_str)) {
                return self.table.set_aside.push("repeated header");
            }
            if texts().all(|text| text.trim_matches(['-', '=', '+']).is_empty()) {
                return self.table.set_aside.push("row of dashes");
            }
            let is_total = |word: &&str| first.trim_end_matches(':').eq_ignore_ascii_case(word);
            if ["total", "totals", "grand total", "sum"].iter().any(is_total)
                && (self.follows_digit || texts().any(str::is_empty))
            {
                return self.table.set_aside.push("row of totals");
            }
        }
        if self.table.rows() == 0 && texts().any(is_unit) && !texts().any(|text| text.contains(char::is_numeric)) {
            for (column, unit) in self.table.columns.iter_mut().zip(texts()).filter(|(_, unit)| is_unit(unit)) {
                column.name = Name::new(&format!("{} {unit}", column.name.text()));
            }
            return self.table.set_aside.push(UNITS);
        }
        if cells.len() > self.names.len() && texts().skip(self.names.len()).any(|text| !text.is_empty()) {
            let cause = format!("the row has {} cells, but the header has {}", cells.len(), self.names.len());
            return self.table.broken.push((line, cause));
        }
        self.follows_digit = is_digit;
        self.table.add_row(line, cells);
    }
}
