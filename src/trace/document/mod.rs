//! An input file as text: unpacked, decoded, and in parts if it is large. Workbooks and Parquet become CSV.

mod parquet;
mod workbook;

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, Place, Result};

/// Of a file that cannot be read in parts, after unpacking. It also keeps every offset within 32 bits.
const MOST_BYTES: usize = 2 << 30;
/// Logs pack to a tenth or so of their size; far more than that is not a log.
const MOST_EXPANSION: u64 = 500;
const ALWAYS_UNPACKED: u64 = 64 << 20;
pub(super) const LONGEST_LINE: usize = 16 << 20;
const PART: usize = LONGEST_LINE;

pub(crate) struct Document {
    pub path: PathBuf,
    /// With `\n` or `\r\n` at line ends.
    pub text: String,
    /// Lines of the file that come before `text`.
    pub lines_before: u32,
}

/// A file being read.
pub(crate) struct Source {
    path: PathBuf,
    reader: Box<dyn Read>,
    /// Read, and not yet handed out.
    carried: Vec<u8>,
    unpacked: u64,
    most_unpacked: u64,
    is_exhausted: bool,
    lines: u32,
    /// Which sheet was taken, where a workbook has several.
    pub remark: Option<String>,
}

impl Source {
    pub fn open(path: &Path, sheet: Option<&str>) -> Result<Self> {
        let failed = |error| Error::io("read", path, &error);
        let file = crate::diagnostic::open_input(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if !metadata.is_file() {
            let help = "name a file, or several with a pattern such as \"logs/*.csv\"; save a pipe's output first";
            return Err(Error::new(format!("{} is not a file", path.display())).help(help));
        }
        let mut source = Self {
            path: path.to_owned(),
            reader: Box::new(file),
            carried: Vec::with_capacity(PART.min(metadata.len() as usize) + 64),
            unpacked: 0,
            most_unpacked: metadata.len().saturating_mul(MOST_EXPANSION).max(ALWAYS_UNPACKED),
            is_exhausted: false,
            lines: 0,
            remark: None,
        };
        source.unpack()?;
        source.convert(sheet).map_err(|error| error.at(Place::file(path)))?;
        Ok(source)
    }

    fn unpack(&mut self) -> Result<()> {
        self.fill(8)?;
        let is_gzip = self.carried.starts_with(&[0x1f, 0x8b]);
        if is_gzip || matches!(self.carried[..], [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) {
            let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
            let packed = Cursor::new(std::mem::take(&mut self.carried)).chain(rest);
            self.reader = match is_gzip {
                true => Box::new(flate2::read::MultiGzDecoder::new(packed)),
                false => Box::new(zstd::Decoder::new(packed).map_err(|error| self.damaged(&error))?),
            };
            self.is_exhausted = false;
            self.fill(8)?;
        }
        Ok(())
    }

    fn convert(&mut self, sheet: Option<&str>) -> Result<()> {
        let unsupported = |what: &str, help: &str| Err(Error::new(format!("the file is {what}")).help(help));
        self.reader = match self.carried[..] {
            [b'P', b'K', 3, 4, ..] => {
                let (text, remark) = workbook::as_csv(self.all_bytes()?, sheet, self.most_unpacked)?;
                self.remark = remark;
                Box::new(Cursor::new(text))
            }
            _ if sheet.is_some() => return unsupported("not a workbook", "remove `sheet`"),
            [b'P', b'A', b'R', b'1', ..] => Box::new(parquet::AsCsv::new(self.all_bytes()?, self.most_unpacked)?),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => return unsupported("an old or locked workbook", "save it as .xlsx or CSV"),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', b'X', ..] => {
                return unsupported("packed with bzip2 or xz", "unpack it, or pack it with gzip or zstd");
            }
            _ => return Ok(()),
        };
        self.is_exhausted = false;
        Ok(())
    }

    fn damaged(&self, error: &io::Error) -> Error {
        Error::new(format!("the file cannot be read to its end: {error}"))
            .at(Place::file(&self.path))
            .help("it may have been cut short; copy or export it again")
    }

    fn too_large(&self, cause: &str) -> Error {
        Error::new(format!("the file {cause}"))
            .at(Place::file(&self.path))
            .help("unpack it, or split it into smaller files and name them with a pattern such as \"logs/*.csv\"")
    }

    fn fill(&mut self, bytes: usize) -> Result<()> {
        let read = self.reader.by_ref().take(bytes as u64).read_to_end(&mut self.carried);
        let read = read.map_err(|error| self.damaged(&error))?;
        self.is_exhausted = read < bytes;
        self.unpacked += read as u64;
        if self.unpacked > self.most_unpacked {
            return Err(self.too_large(&format!("unpacks to more than {} MiB", self.most_unpacked >> 20)));
        }
        Ok(())
    }

    fn all_bytes(&mut self) -> Result<Vec<u8>> {
        while !self.is_exhausted {
            self.fill(PART)?;
            if self.carried.len() > MOST_BYTES - 2 * PART {
                return Err(self.too_large("is larger than 2 GiB, and its format cannot be read in parts"));
            }
        }
        Ok(std::mem::take(&mut self.carried))
    }

    pub fn first_part(&mut self) -> Result<Document> {
        let document = self.next_part("")?.filter(|document| !document.text.trim().is_empty() || !self.is_exhausted);
        document.ok_or_else(|| Error::new("the file is empty").at(Place::file(&self.path)).help("export it again"))
    }

    /// Some more whole lines, under `header`, which is empty or ends a line.
    pub fn next_part(&mut self, header: &str) -> Result<Option<Document>> {
        if !self.is_exhausted {
            self.fill(PART)?;
        }
        if self.carried.is_empty() {
            return Ok(None);
        }
        let is_wide = marked_encoding(&self.carried).is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8);
        let is_json = self.carried.iter().find(|byte| byte.is_ascii_graphic()).is_some_and(|byte| b"{[".contains(byte));
        let bytes = match end_of_records(&self.carried) {
            Some(end) if !self.is_exhausted && !is_wide => {
                let rest = self.carried.split_off(end);
                std::mem::replace(&mut self.carried, rest)
            }
            None if !(self.is_exhausted || is_json && self.lines == 0) => {
                return Err(line_too_long(&self.path, self.lines as usize + 1));
            }
            _ => self.all_bytes()?,
        };
        let (mut text, lines) =
            (decode(bytes), |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32);
        let lines_before = self.lines.saturating_sub(lines(header));
        self.lines = self
            .lines
            .checked_add(lines(&text))
            .filter(|lines| *lines < u32::MAX / 2)
            .ok_or_else(|| self.too_large("has over two billion lines"))?;
        text.insert_str(0, header);
        Ok(Some(Document { path: self.path.clone(), text, lines_before }))
    }

    /// Makes the first part the whole file.
    pub fn complete(&mut self, document: &mut Document) -> Result<()> {
        document.text.push_str(&decode(self.all_bytes()?));
        Ok(())
    }
}

/// Just after the last line end, or an earlier one if that is inside quotes.
fn end_of_records(bytes: &[u8]) -> Option<usize> {
    const LONGEST_CELL_IN_LINES: usize = 1_000;
    let quotes = |bytes: &[u8]| memchr::memchr_iter(b'"', bytes).count();
    let last = memchr::memrchr(b'\n', bytes).or_else(|| memchr::memrchr(b'\r', bytes))?;
    let (mut open, mut end) = (quotes(&bytes[..last]), last);
    for before in memchr::memrchr_iter(b'\n', &bytes[..last]).take(LONGEST_CELL_IN_LINES) {
        if open % 2 == 0 {
            break;
        }
        (open, end) = (open - quotes(&bytes[before..end]), before);
    }
    Some(if open % 2 == 0 { end } else { last } + 1)
}

pub(super) fn line_too_long(path: &Path, line: usize) -> Error {
    Error::new("the line is longer than 16 MiB").help("check that this file is a log").at(Place::line(path, line))
}

/// Adds a cell to a line of CSV, with the comma that follows it.
fn push_cell(line: &mut String, cell: &str) {
    if cell.contains([',', '"', '\n', '\r']) {
        line.extend(["\"", &cell.replace('"', "\"\"").replace(['\n', '\r'], " "), "\","]);
    } else {
        line.extend([cell, ","]);
    }
}

impl Document {
    pub fn open(path: &Path) -> Result<Self> {
        let mut source = Source::open(path, None)?;
        let mut document = source.first_part()?;
        source.complete(&mut document)?;
        Ok(document)
    }

    /// Its first `lines` lines that are neither blank nor comments, and all above them.
    pub fn head(&self, lines: usize) -> Self {
        let last = self.lines().filter(|(_, line)| !line.starts_with('#')).nth(lines);
        let end = last.map_or(self.text.len(), |(_, line)| line.as_ptr().addr() - self.text.as_ptr().addr());
        Self { text: self.text[..end].to_owned(), ..self.emptied() }
    }

    pub fn emptied(&self) -> Self {
        Self { path: self.path.clone(), text: String::new(), lines_before: self.lines_before }
    }

    /// Those that are not blank, with their numbers.
    pub fn lines(&self) -> impl Iterator<Item = (u32, &str)> + Clone {
        (self.lines_before + 1..).zip(self.text.lines()).filter(|(_, line)| !line.trim().is_empty())
    }

    pub fn check_line_lengths(&self) -> Result<()> {
        let long = (self.text.len() > LONGEST_LINE).then(|| self.lines().find(|(_, line)| line.len() > LONGEST_LINE));
        long.flatten().map_or(Ok(()), |(line, _)| Err(line_too_long(&self.path, line as usize)))
    }

    /// Shows a line, with `value` underlined if it is there.
    pub fn place(&self, line: u32, value: &str) -> Place {
        const LONGEST_SHOWN: usize = 2_000;
        let line = line as usize;
        match self
            .text
            .lines()
            .nth(line.wrapping_sub(self.lines_before as usize + 1))
            .filter(|text| text.len() <= LONGEST_SHOWN)
        {
            Some(text) => {
                let stands_alone = |at: &usize| {
                    !text[..*at].ends_with(char::is_alphanumeric)
                        && !text[at + value.len()..].starts_with(char::is_alphanumeric)
                };
                let found = text.match_indices(value).map(|(at, _)| at).find(stands_alone);
                let span = found.filter(|_| !value.is_empty()).map_or(0..text.len(), |at| at..at + value.len());
                Place::excerpt(&self.path, line, text, span)
            }
            None => Place::line(&self.path, line),
        }
    }

    /// What a `#` comment on the first line says.
    pub fn first_comment(&self) -> Option<&str> {
        self.text.strip_prefix('#')?.lines().next().map(str::trim)
    }
}

/// The files that a path or a glob names, in order of name.
pub(crate) fn files(folder: &Path, typed: &str) -> Result<Vec<PathBuf>> {
    let path = folder.join(typed);
    if path.exists() || !typed.contains(['*', '?', '[']) {
        return Ok(vec![path]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(typed);
    let matches = glob::glob(&pattern.to_string_lossy()).map_err(|error| {
        Error::new(format!("`{typed}` is not a valid pattern: {}", error.msg)).help("write one like \"logs/*.csv\"")
    })?;
    let mut found = Vec::new();
    for entry in matches {
        found.push(entry.map_err(|error| Error::io("read", error.path(), error.error()))?);
    }
    found.retain(|path| !path.is_dir());
    if found.is_empty() {
        return Err(Error::new(format!("no file matches {}", path.display()))
            .help("check the pattern")
            .of_missing_file());
    }
    Ok(found)
}

/// The encoding that a byte-order mark or a pattern of zeros gives away, and the length of the mark.
fn marked_encoding(bytes: &[u8]) -> Option<(&'static encoding_rs::Encoding, usize)> {
    encoding_rs::Encoding::for_bom(bytes).or(match bytes {
        [1..=127, 0, _, 0, ..] => Some((encoding_rs::UTF_16LE, 0)),
        [0, 1..=127, 0, _, ..] => Some((encoding_rs::UTF_16BE, 0)),
        _ => None,
    })
}

fn decode(bytes: Vec<u8>) -> String {
    let text = match marked_encoding(&bytes) {
        Some((encoding, mark)) => encoding.decode_without_bom_handling(&bytes[mark..]).0.into_owned(),
        None => String::from_utf8(bytes).unwrap_or_else(|error| mend(error.as_bytes())),
    };
    let bytes = text.as_bytes();
    if memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n')) {
        return text.replace("\r\n", "\n").replace('\r', "\n");
    }
    text
}

/// Bytes that are not UTF-8 are most often Windows' Western encoding, and may be a single name in a sound file.
fn mend(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&encoding_rs::WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    text
}
