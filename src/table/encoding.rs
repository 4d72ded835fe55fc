//! Bytes to text.

/// The encoding that a byte-order mark or a pattern of zeros gives away, and the length of the
/// mark.
fn marked_encoding(bytes: &[u8]) -> Option<(&'static encoding_rs::Encoding, usize)> {
    encoding_rs::Encoding::for_bom(bytes).or(match bytes {
        [1..=127, 0, _, 0, ..] => Some((encoding_rs::UTF_16LE, 0)),
        [0, 1..=127, 0, _, ..] => Some((encoding_rs::UTF_16BE, 0)),
        _ => None,
    })
}

pub(super) fn decode(bytes: Vec<u8>) -> String {
    let text = match marked_encoding(&bytes) {
        Some((encoding, mark)) => encoding
            .decode_without_bom_handling(&bytes[mark..])
            .0
            .into_owned(),
        None => String::from_utf8(bytes).unwrap_or_else(|error| mend(error.as_bytes())),
    };
    let bytes = text.as_bytes();
    if memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n')) {
        return text.replace("\r\n", "\n").replace('\r', "\n");
    }
    text
}

/// Bytes that are not UTF-8 are most often Windows' Western encoding, and may be a single name in a
/// sound file.
fn mend(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(
            &encoding_rs::WINDOWS_1252
                .decode_without_bom_handling(chunk.invalid())
                .0,
        );
    }
    text
}

/// Whether a line end takes more than one byte, so that the text cannot be cut at one.
pub(super) fn is_wide(bytes: &[u8]) -> bool {
    marked_encoding(bytes).is_some_and(|(encoding, _)| encoding != encoding_rs::UTF_8)
}
