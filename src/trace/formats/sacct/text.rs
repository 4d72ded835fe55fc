//! sacct's text forms. It quotes nothing, so a job's name may hold the separator or a line break.

use super::headerless;
use super::rows::Columns;
use crate::diagnostic::Result;
use crate::table::{Conventions, Document, Name, Table, Wanted};
use crate::trace::fields::Field;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

const MOST_NAMES: usize = 200;
/// How many lines are searched for the header.
const LONGEST_TITLE: usize = 30;
const FREE_TEXT: [&str; 7] = [
    "jobname",
    "submitline",
    "comment",
    "constraints",
    "admincomment",
    "workdir",
    "extra",
];

/// Whether these names are sacct's, and not those of some other table of jobs.
fn is_header<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let names: Vec<Name> = names.take(MOST_NAMES).map(Name::new).collect();
    let has = |keys: &[&str]| names.iter().any(|name| keys.contains(&name.key()));
    let counts_gpus = names.iter().any(|name| Field::Gpus.goes_by(name));
    has(&["alloctres", "reqtres", "allocgres", "reqgres"])
        || has(&["jobid", "jobidraw"])
            && has(&["elapsed", "elapsedraw", "alloccpus", "exitcode"])
            && !counts_gpus
}

fn header(document: &Document) -> Option<(u32, &str)> {
    let mut lines = document
        .lines()
        .filter(|(_, line)| !line.starts_with('#'))
        .take(LONGEST_TITLE);
    lines.find(|(_, line)| {
        is_header(line.split(['|', ',', ';', '\t']))
            || is_header(
                line.split(|c: char| !c.is_alphanumeric() && c != '_')
                    .filter(|word| !word.is_empty()),
            )
    })
}

pub(super) fn recognises(document: &Document, conventions: &Conventions) -> bool {
    match &conventions.header {
        Some(names) => is_header(names.iter().map(String::as_str)),
        None if document.is_sheet() => {
            let mut first_rows = document.bare_rows(MOST_NAMES).take(LONGEST_TITLE);
            first_rows.any(|(_, cells)| is_header(cells.iter().map(String::as_str)))
        }
        None => header(document).is_some() || headerless::recognises(document),
    }
}

pub(super) fn table<'a>(
    document: &'a Document,
    conventions: &'a Conventions,
    spec: &TraceSpec,
    tally: &mut Tally,
) -> Result<Table<'a>> {
    document.check_line_lengths()?;
    let typed = spec.typed_names();
    let wanted = |name: &Name| {
        Columns::KEYS.contains(&name.key()) || typed.iter().any(|typed| name.is(typed.key()))
    };
    if document.is_sheet() {
        return Table::read(document, conventions, &wanted);
    }
    let (line, first) = header(document)
        .or(document.lines().next())
        .unwrap_or((1, ""));
    let below = || {
        document
            .lines()
            .skip_while(move |(number, _)| *number <= line)
    };
    let mut table = Table::new(document, conventions);
    if let Some((_, rule)) = below().next().filter(|(_, rule)| is_rule(rule)) {
        read_fixed_width(&mut table, (line, first), rule, &wanted)?;
        return Ok(table);
    }
    let has_header = header(document).is_some();
    let after_name =
        first.trim_start_matches(|c: char| c.is_alphanumeric() || c == ' ' || c == '_');
    let separator = if has_header {
        &after_name[..after_name.find(char::is_alphanumeric).unwrap_or(0)]
    } else {
        "|"
    };
    // A spreadsheet that saved the export has put quotes where they are needed.
    if separator.len() < 2 && !first.contains('|')
        || separator.contains(['"', ' '])
        || separator.is_empty()
    {
        return Table::read(document, conventions, &wanted);
    }
    let names: Vec<&str> = match &conventions.header {
        Some(names) => names.iter().map(String::as_str).collect(),
        None if has_header => first.split(separator).collect(),
        None => headerless::names(document, tally)?,
    };
    table.set_header(line, &names, &wanted)?;
    let rows = document
        .lines()
        .skip_while(|(number, _)| has_header && *number <= line);
    Splitter::new(separator, &names).add_rows(rows, has_header.then_some(first), &mut table);
    Ok(table)
}

/// `rule` is the row of dashes under the header, which shows how wide each column is.
fn read_fixed_width(
    table: &mut Table,
    (header_line, header): (u32, &str),
    rule: &str,
    wanted: Wanted,
) -> Result<()> {
    let widths: Vec<usize> = rule
        .trim_end()
        .split(' ')
        .map(|dashes| dashes.len() + 1)
        .collect();
    table.set_header(header_line, &fixed(header, &widths), wanted)?;
    let below_header = table
        .document
        .lines()
        .skip_while(|(line, _)| *line <= header_line);
    for (line, text) in below_header.skip(1) {
        if text == header || text == rule {
            table.set_aside.push("repeated header");
        } else {
            table.add_row(line, fixed(text, &widths));
        }
    }
    Ok(())
}

fn is_rule(line: &str) -> bool {
    line.starts_with("--")
        && line
            .trim_end()
            .bytes()
            .all(|byte| byte == b'-' || byte == b' ')
}

fn fixed<'a>(mut line: &'a str, widths: &[usize]) -> Vec<&'a str> {
    let mut cells = Vec::with_capacity(widths.len());
    for width in widths {
        let (cell, rest) = line.split_at(line.floor_char_boundary(*width));
        cells.push(cell);
        line = rest;
    }
    cells
}

struct Splitter<'s> {
    separator: &'s str,
    columns: usize,
    /// Columns that may hold the separator.
    free: Vec<usize>,
    /// Columns that start with a digit or a word such as `Unknown`, by which a right split is told.
    times: Vec<usize>,
}

impl<'s> Splitter<'s> {
    fn new(separator: &'s str, names: &[&str]) -> Self {
        let names: Vec<Name> = names.iter().map(|name| Name::new(name)).collect();
        let places = |keys: &[&str]| {
            keys.iter()
                .filter_map(|key| names.iter().position(|name| name.key() == *key))
                .collect()
        };
        Self {
            separator,
            columns: names.len(),
            free: places(&FREE_TEXT),
            times: places(&["submit", "start", "end", "elapsed", "elapsedraw"]),
        }
    }

    fn split<'t>(&self, text: &'t str) -> Option<Vec<&'t str>> {
        let cells: Vec<&str> = text.split(self.separator).collect();
        let surplus = cells.len().checked_sub(self.columns)?;
        if surplus == 0 || surplus == 1 && text.ends_with(self.separator) && self.is_sound(&cells) {
            return Some(cells);
        }
        self.free.iter().find_map(|&free| {
            let rest = text.splitn(free + 1, self.separator).last()?;
            let length = cells[free..=free + surplus]
                .iter()
                .map(|cell| cell.len())
                .sum::<usize>()
                + surplus * self.separator.len();
            let joined = [
                &cells[..free],
                &[&rest[..length]],
                &cells[free + surplus + 1..],
            ]
            .concat();
            self.is_sound(&joined).then_some(joined)
        })
    }

    fn is_sound(&self, cells: &[&str]) -> bool {
        let is_time = |cell: &str| {
            ["", "Unknown", "None"].contains(&cell)
                || cell.starts_with(|c: char| c.is_ascii_digit())
        };
        self.times.iter().all(|column| is_time(cells[*column]))
            && self.times.iter().any(|column| !cells[*column].is_empty())
    }

    fn add_rows<'t>(
        &self,
        lines: impl Iterator<Item = (u32, &'t str)>,
        header: Option<&str>,
        table: &mut Table,
    ) {
        const MOST_LINES: usize = 100;
        let ends_in_text = self.free.contains(&(self.columns - 1));
        let mut lines = lines
            .filter(|(_, text)| !text.starts_with('#') || text.contains(self.separator))
            .peekable();
        while let Some((line, text)) = lines.next() {
            if Some(text) == header {
                table.set_aside.push("repeated header");
            } else if text
                .split(self.separator)
                .all(|cell| cell.trim().is_empty())
            {
                continue;
            } else if let Some(cells) = self.split(text) {
                table.add_row(line, cells);
            } else if ends_in_text
                && table.rows() > 0
                && !text.starts_with(|c: char| c.is_ascii_digit())
                && text.matches(self.separator).count() < 3
            {
                table.set_aside.push("rest of a job's name");
            } else {
                let mut joined = text.to_owned();
                let mut cells = text.matches(self.separator).count() + 1;
                for _ in 0..MOST_LINES {
                    let is_rest =
                        |next: &(u32, &str)| cells < self.columns && self.split(next.1).is_none();
                    let Some((_, more)) = lines.next_if(is_rest) else {
                        break;
                    };
                    cells += more.matches(self.separator).count();
                    joined.extend([" ", more]);
                }
                match self.split(&joined).filter(|cells| self.is_sound(cells)) {
                    Some(cells) => table.add_row(line, cells),
                    None => table.broken.push((
                        line,
                        format!(
                            "the row has {cells} cells, but the header has {}",
                            self.columns
                        ),
                    )),
                }
            }
        }
    }
}
