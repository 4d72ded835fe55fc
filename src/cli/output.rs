//! Where commands put what they have to say.

use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::diagnostic::{Error, Result, printable};

pub(super) fn print(out: &mut dyn Write, text: &str) -> Result<()> {
    out.write_all(text.as_bytes()).or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::io("write", Path::new("standard output"), &error)),
    })
}

pub(super) fn note(sentence: &str) {
    let _ = writeln!(std::io::stderr(), "note: {}", printable(sentence));
}

pub(super) fn warn(warning: &crate::diagnostic::Warning) {
    let _ = writeln!(std::io::stderr(), "warning: {}\n  help: {}", printable(&warning.message), printable(&warning.remedy));
}

pub(super) fn progress(total: usize, _what: &str) -> indicatif::ProgressBar {
    indicatif::ProgressBar::new(total as u64)
}

pub(super) fn save(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, text)).map_err(|error| Error::io("write", path, &error))
}
