//! One input file in memory, unpacked and decoded.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, Place, Result};

/// After unpacking. It also keeps every offset within 32 bits.
const MOST_BYTES: usize = 2 << 30;
/// Logs pack to a tenth or so of their size; far more than that is not a log.
const MOST_EXPANSION: usize = 500;
const ALWAYS_UNPACKED: usize = 64 << 20;
pub(super) const LONGEST_LINE: usize = 16 << 20;

pub(crate) struct Document {
    pub path: PathBuf,
    /// With `\n` or `\r\n` at line ends.
    pub text: String,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::io("read", path, &error);
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        if size > MOST_BYTES as u64 {
            return Err(too_large(path, "is larger than 2 GiB"));
        }
        let bytes = read_up_to(file, size as usize, MOST_BYTES).map_err(failed)?;
        Self::from_bytes(path, bytes.ok_or_else(|| too_large(path, "is larger than 2 GiB"))?)
    }

    pub fn from_bytes(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let text = decode(unpack(path, bytes)?);
        if text.trim().is_empty() {
            return Err(Error::new("the file is empty").at(Place::file(path)).help("export it again"));
        }
        Ok(Self { path: path.to_owned(), text })
    }

    /// Shows a line, with `value` underlined if it is there.
    pub fn place(&self, line: u32, value: &str) -> Place {
        const LONGEST_SHOWN: usize = 2_000;
        let line = line as usize;
        match self.text.lines().nth(line.wrapping_sub(1)).filter(|text| text.len() <= LONGEST_SHOWN) {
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
            .help("check the pattern; paths in a study are relative to the study file"));
    }
    Ok(found)
}

fn too_large(path: &Path, cause: &str) -> Error {
    Error::new(format!("the file {cause}"))
        .at(Place::file(path))
        .help("split it into smaller files, and name them with a pattern such as \"logs/*.csv\"")
}

fn read_up_to(reader: impl Read, expected: usize, most: usize) -> std::io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(expected + 1);
    reader.take(most as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= most).then_some(bytes))
}

/// How large `packed` bytes may grow.
pub(super) fn most_unpacked(packed: usize) -> usize {
    packed.saturating_mul(MOST_EXPANSION).clamp(ALWAYS_UNPACKED, MOST_BYTES)
}

fn unpack(path: &Path, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let most = most_unpacked(bytes.len());
    let unpacked = match bytes.as_slice() {
        [0x1f, 0x8b, ..] => read_up_to(flate2::read::MultiGzDecoder::new(bytes.as_slice()), 0, most),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            zstd::Decoder::new(bytes.as_slice()).and_then(|decoder| read_up_to(decoder, 0, most))
        }
        _ => return Ok(bytes),
    };
    let damaged = |error| {
        Error::new(format!("the file cannot be unpacked: {error}"))
            .at(Place::file(path))
            .help("it may have been cut short; copy or export it again")
    };
    unpacked.map_err(damaged)?.ok_or_else(|| too_large(path, &format!("unpacks to more than {} MiB", most >> 20)))
}

fn decode(bytes: Vec<u8>) -> String {
    let unmarked_utf16 = match bytes.as_slice() {
        [1..=127, 0, _, 0, ..] => Some((encoding_rs::UTF_16LE, 0)),
        [0, 1..=127, 0, _, ..] => Some((encoding_rs::UTF_16BE, 0)),
        _ => None,
    };
    let text = match encoding_rs::Encoding::for_bom(&bytes).or(unmarked_utf16) {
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
