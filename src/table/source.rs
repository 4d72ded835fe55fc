//! A file being read: unpacked, and handed out in parts if it is large.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use super::document::{Document, LONGEST_LINE, MOST_BYTES, cut_short, line_too_long, too_large};
use super::encoding::{decode, is_wide};
use super::parquet::ParquetRows;
use super::workbook;
use crate::diagnostic::{Error, Place, Result, open_input};

/// Logs pack to a tenth or so of their size; far more than that is not a log.
const MOST_EXPANSION: u64 = 500;
const ALWAYS_UNPACKED: u64 = 64 << 20;
const PART_BYTES: usize = LONGEST_LINE;
/// Enough of a file's start to tell its container.
const MAGIC_BYTES: usize = 8;

pub(crate) struct Source {
    path: PathBuf,
    content: Content,
    /// Which sheet was taken, where a workbook has several.
    pub remark: Option<String>,
}

enum Content {
    Text(ByteStream),
    Parquet(Box<ParquetRows>),
    /// It is read whole, and so has one part.
    Workbook(Option<Document>),
}

impl Source {
    pub fn open(path: &Path, sheet: Option<&str>) -> Result<Self> {
        let stream = ByteStream::open(path)?;
        Self::from_stream(stream, sheet).map_err(|error| error.at(Place::file(path)))
    }

    fn from_stream(mut stream: ByteStream, sheet: Option<&str>) -> Result<Self> {
        let unsupported =
            |what: &str, help: &str| Err(Error::new(format!("the file is {what}")).help(help));
        let path = stream.path.clone();
        let mut remark = None;
        let content = match stream.pending[..] {
            [b'P', b'K', 3, 4, ..] => {
                let chosen = workbook::read(&path, stream.rest()?, sheet, stream.most_unpacked)?;
                remark = chosen.remark;
                Content::Workbook(chosen.document)
            }
            _ if sheet.is_some() => return unsupported("not a workbook", "remove `sheet`"),
            [b'P', b'A', b'R', b'1', ..] => {
                let rows = ParquetRows::open(&path, stream.rest()?, stream.most_unpacked)?;
                Content::Parquet(Box::new(rows))
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return unsupported("an old or locked workbook", "save it as .xlsx or CSV");
            }
            [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', b'X', ..] => {
                return unsupported(
                    "packed with bzip2 or xz",
                    "unpack it, or pack it with gzip or zstd",
                );
            }
            _ => Content::Text(stream),
        };
        Ok(Self {
            path,
            content,
            remark,
        })
    }

    pub fn first_part(&mut self) -> Result<Document> {
        let part = self.read_part("")?;
        let is_all_text = matches!(&self.content, Content::Text(stream) if stream.is_exhausted);
        let part = part.filter(|part| !is_all_text || !part.text.trim().is_empty());
        part.ok_or_else(|| {
            Error::new("the file is empty")
                .at(Place::file(&self.path))
                .help("export it again")
        })
    }

    /// Some more rows. In a text file they come under `header`, which is empty or ends a line.
    pub fn next_part(&mut self, header: &str) -> Result<Option<Document>> {
        while let Some(part) = self.read_part(header)? {
            if part.is_sheet() || !part.text[header.len()..].trim().is_empty() {
                return Ok(Some(part));
            }
        }
        Ok(None)
    }

    fn read_part(&mut self, header: &str) -> Result<Option<Document>> {
        match &mut self.content {
            Content::Text(stream) => stream.next_lines(header),
            Content::Parquet(rows) => rows.next_part(),
            Content::Workbook(document) => Ok(document.take()),
        }
    }

    /// Makes the first part the whole file.
    pub fn complete(&mut self, document: &mut Document) -> Result<()> {
        match &mut self.content {
            Content::Text(stream) => document.text.push_str(&decode(stream.rest()?)),
            Content::Parquet(rows) => document.sheet.get_or_insert_default().extend(rows.rest()?),
            Content::Workbook(_) => {}
        }
        Ok(())
    }
}

impl Document {
    /// The whole of a file.
    pub fn open(path: &Path) -> Result<Self> {
        let mut source = Source::open(path, None)?;
        let mut document = source.first_part()?;
        source.complete(&mut document)?;
        Ok(document)
    }
}

/// A file's unpacked bytes, with a bound on how many there may be.
struct ByteStream {
    path: PathBuf,
    reader: Box<dyn Read>,
    /// Read, and not yet handed out.
    pending: Vec<u8>,
    unpacked: u64,
    most_unpacked: u64,
    is_exhausted: bool,
    /// Handed out so far.
    lines: u32,
}

impl ByteStream {
    fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::io("read", path, &error);
        let file = open_input(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if !metadata.is_file() {
            let help = "name a file, or several with a pattern such as \"logs/*.csv\"; save a pipe's \
                 output first";
            return Err(Error::new(format!("{} is not a file", path.display())).help(help));
        }
        let mut stream = Self {
            path: path.to_owned(),
            reader: Box::new(file),
            pending: Vec::with_capacity(PART_BYTES.min(metadata.len() as usize) + 64),
            unpacked: 0,
            most_unpacked: metadata
                .len()
                .saturating_mul(MOST_EXPANSION)
                .max(ALWAYS_UNPACKED),
            is_exhausted: false,
            lines: 0,
        };
        stream.fill(MAGIC_BYTES)?;
        stream.unpack()?;
        Ok(stream)
    }

    fn unpack(&mut self) -> Result<()> {
        self.reader = match self.pending[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(self.take_reader())),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let decoder = zstd::Decoder::new(self.take_reader());
                Box::new(decoder.map_err(|error| cut_short(&self.path, &error))?)
            }
            _ => return Ok(()),
        };
        self.fill(MAGIC_BYTES)
    }

    /// All that has not been handed out.
    fn take_reader(&mut self) -> impl Read + use<> {
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        Cursor::new(std::mem::take(&mut self.pending)).chain(rest)
    }

    fn fill(&mut self, bytes: usize) -> Result<()> {
        let read = self
            .reader
            .by_ref()
            .take(bytes as u64)
            .read_to_end(&mut self.pending);
        let read = read.map_err(|error| cut_short(&self.path, &error))?;
        self.is_exhausted = read < bytes;
        self.unpacked += read as u64;
        if self.unpacked > self.most_unpacked {
            return Err(too_large(
                &self.path,
                &format!("unpacks to more than {} MiB", self.most_unpacked >> 20),
            ));
        }
        Ok(())
    }

    fn rest(&mut self) -> Result<Vec<u8>> {
        while !self.is_exhausted {
            self.fill(PART_BYTES)?;
            if self.pending.len() > MOST_BYTES - 2 * PART_BYTES {
                return Err(too_large(
                    &self.path,
                    "is larger than 2 GiB, and its format cannot be read in parts",
                ));
            }
        }
        Ok(std::mem::take(&mut self.pending))
    }

    fn next_lines(&mut self, header: &str) -> Result<Option<Document>> {
        if !self.is_exhausted {
            self.fill(PART_BYTES)?;
        }
        if self.pending.is_empty() {
            return Ok(None);
        }
        let mut text = decode(self.whole_records()?);
        let lines_before = self.lines.saturating_sub(count_lines(header));
        self.lines = self.lines.saturating_add(count_lines(&text));
        if self.lines >= u32::MAX / 2 {
            return Err(too_large(&self.path, "has over two billion lines"));
        }
        text.insert_str(0, header);
        Ok(Some(Document::from_text(&self.path, text, lines_before)))
    }

    /// The pending bytes up to the end of a record, or all the rest of a file that cannot be cut
    /// there.
    fn whole_records(&mut self) -> Result<Vec<u8>> {
        if self.is_exhausted {
            return self.rest();
        }
        let first_mark = self.pending.iter().find(|byte| byte.is_ascii_graphic());
        let starts_json = self.lines == 0 && matches!(first_mark, Some(b'{' | b'['));
        match end_of_records(&self.pending) {
            Some(end) if !is_wide(&self.pending) => {
                let later = self.pending.split_off(end);
                Ok(std::mem::replace(&mut self.pending, later))
            }
            None if !starts_json => Err(line_too_long(&self.path, self.lines as usize + 1)),
            _ => self.rest(),
        }
    }
}

fn count_lines(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

/// Just after the last line end, or an earlier one if that is inside quotes.
fn end_of_records(bytes: &[u8]) -> Option<usize> {
    const LONGEST_CELL_IN_LINES: usize = 1_000;
    let count_quotes = |bytes: &[u8]| memchr::memchr_iter(b'"', bytes).count();
    let last = memchr::memrchr(b'\n', bytes).or_else(|| memchr::memrchr(b'\r', bytes))?;
    let mut earlier_ends = memchr::memrchr_iter(b'\n', &bytes[..last]).take(LONGEST_CELL_IN_LINES);
    let mut quotes = count_quotes(&bytes[..last]);
    let mut end = last;
    while quotes % 2 == 1 {
        let Some(earlier) = earlier_ends.next() else {
            return Some(last + 1);
        };
        quotes -= count_quotes(&bytes[earlier..end]);
        end = earlier;
    }
    Some(end + 1)
}

/// The files that a path or a glob names, in order of name.
pub(crate) fn files(folder: &Path, typed: &str) -> Result<Vec<PathBuf>> {
    let path = folder.join(typed);
    if path.exists() || !typed.contains(['*', '?', '[']) {
        return Ok(vec![path]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(typed);
    let matches = glob::glob(&pattern.to_string_lossy()).map_err(|error| {
        Error::new(format!("`{typed}` is not a valid pattern: {}", error.msg))
            .help("write one like \"logs/*.csv\"")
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
