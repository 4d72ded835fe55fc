//! A file, or a part of a large one, unpacked and decoded.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::sheet::Row;
use crate::diagnostic::{Error, Place, Result};

/// Of a file that cannot be read in parts, after unpacking. It also keeps every offset within 32
/// bits.
pub(super) const MOST_BYTES: usize = 2 << 30;
pub(super) const LONGEST_LINE: usize = 16 << 20;

pub(crate) struct Document {
    pub path: PathBuf,
    /// With `\n` or `\r\n` at line ends. It is empty where the document is a sheet.
    pub text: String,
    /// Lines of the file that come before `text`.
    pub(super) lines_before: u32,
    /// The rows of a workbook or a Parquet file.
    pub(super) sheet: Option<Vec<Row>>,
}

impl Document {
    pub(super) fn from_text(path: &Path, text: String, lines_before: u32) -> Self {
        Self {
            path: path.to_owned(),
            text,
            lines_before,
            sheet: None,
        }
    }

    pub(super) fn from_sheet(path: &Path, rows: Vec<Row>) -> Self {
        Self {
            path: path.to_owned(),
            text: String::new(),
            lines_before: 0,
            sheet: Some(rows),
        }
    }

    pub fn is_sheet(&self) -> bool {
        self.sheet.is_some()
    }

    /// Its first `lines` lines that are neither blank nor comments, and all above them.
    pub fn head(&self, lines: usize) -> Self {
        if let Some(rows) = &self.sheet {
            let uncommented = rows
                .iter()
                .filter(|row| !row.first_text().is_some_and(is_comment));
            return Self::from_sheet(&self.path, uncommented.take(lines).cloned().collect());
        }
        let next = self
            .lines()
            .filter(|(_, line)| !is_comment(line))
            .nth(lines);
        let end = next.map_or(self.text.len(), |(_, line)| {
            line.as_ptr().addr() - self.text.as_ptr().addr()
        });
        Self::from_text(&self.path, self.text[..end].to_owned(), self.lines_before)
    }

    pub fn emptied(&self) -> Self {
        Self::from_text(&self.path, String::new(), self.lines_before)
    }

    /// Those that are not blank, with their numbers. A sheet has none.
    pub fn lines(&self) -> impl Iterator<Item = (u32, &str)> + Clone {
        (self.lines_before + 1..)
            .zip(self.text.lines())
            .filter(|(_, line)| !line.trim().is_empty())
    }

    /// For formats that have no header and no quotes: the rows of a sheet, or the lines cut at each
    /// comma. Comments are left out, and so are cells past the first `most_cells`.
    pub fn bare_rows(&self, most_cells: usize) -> impl Iterator<Item = (u32, Vec<String>)> {
        let from_text = self.lines().map(move |(line, text)| {
            let cells = text.trim().split(',').take(most_cells);
            (line, cells.map(str::to_owned).collect())
        });
        let from_sheet = self.sheet.iter().flatten().map(move |row| {
            let mut cells = row.shown_cells();
            cells.truncate(most_cells);
            (row.line, cells)
        });
        from_text
            .chain(from_sheet)
            .filter(|(_, cells)| !cells.first().is_some_and(|cell| is_comment(cell)))
    }

    pub fn check_line_lengths(&self) -> Result<()> {
        if self.text.len() <= LONGEST_LINE {
            return Ok(());
        }
        match self.lines().find(|(_, text)| text.len() > LONGEST_LINE) {
            Some((line, _)) => Err(line_too_long(&self.path, line as usize)),
            None => Ok(()),
        }
    }

    /// Shows a line, with `value` underlined if it is there.
    pub fn place(&self, line: u32, value: &str) -> Place {
        const LONGEST_SHOWN: usize = 2_000;
        match self
            .shown_line(line)
            .filter(|text| text.len() <= LONGEST_SHOWN)
        {
            Some(text) => {
                let span = find_word(&text, value).unwrap_or(0..text.len());
                Place::excerpt(&self.path, line as usize, &text, span)
            }
            None => Place::line(&self.path, line as usize),
        }
    }

    fn shown_line(&self, line: u32) -> Option<String> {
        if let Some(rows) = &self.sheet {
            let row = rows.iter().find(|row| row.line == line)?;
            return Some(row.shown_cells().join(","));
        }
        let index = line.checked_sub(self.lines_before + 1)?;
        self.text.lines().nth(index as usize).map(str::to_owned)
    }

    /// What a `#` comment on the first line says.
    pub fn first_comment(&self) -> Option<&str> {
        let start = match &self.sheet {
            Some(rows) => rows.first()?.first_text()?,
            None => &self.text,
        };
        start.strip_prefix('#')?.lines().next().map(str::trim)
    }
}

/// A row that begins with a failed formula is a bad row, which must not pass as a comment.
pub(super) fn is_comment(line: &str) -> bool {
    const FAILED_FORMULAS: [&str; 9] = [
        "N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!", "SPILL!", "CALC!",
    ];
    match line.strip_prefix('#') {
        Some(rest) => !FAILED_FORMULAS.iter().any(|word| rest.starts_with(word)),
        None => line.starts_with("```"),
    }
}

/// Where `word` first stands in `text` with no letter or digit beside it.
fn find_word(text: &str, word: &str) -> Option<Range<usize>> {
    if word.is_empty() {
        return None;
    }
    let mut spans = text
        .match_indices(word)
        .map(|(start, _)| start..start + word.len());
    spans.find(|span| {
        !text[..span.start].ends_with(char::is_alphanumeric)
            && !text[span.end..].starts_with(char::is_alphanumeric)
    })
}

pub(super) fn line_too_long(path: &Path, line: usize) -> Error {
    Error::new("the line is longer than 16 MiB")
        .help("check that this file is a log")
        .at(Place::line(path, line))
}

pub(super) fn cut_short(path: &Path, error: &std::io::Error) -> Error {
    Error::new(format!("the file cannot be read to its end: {error}"))
        .at(Place::file(path))
        .help("it may have been cut short; copy or export it again")
}

pub(super) fn too_large(path: &Path, cause: &str) -> Error {
    Error::new(format!("the file {cause}"))
        .at(Place::file(path))
        .help(
            "unpack it, or split it into smaller files and name them with a pattern such as \
             \"logs/*.csv\"",
        )
}
