//! Where commands put what they have to say: results on standard output, everything else on
//! standard error.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::diagnostic::{Error, Result, Warning, printable};

pub(super) fn print(out: &mut dyn Write, text: &str) -> Result<()> {
    to_pipe(out.write_all(text.as_bytes()))
}

/// A reader that stops early, as `head` does, has what it wanted.
pub(super) fn to_pipe(written: std::io::Result<()>) -> Result<()> {
    written.or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::io("write", Path::new("standard output"), &error)),
    })
}

/// There is nowhere left to report a failure to write to standard error.
fn tell(text: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub(super) fn note(sentence: &str) {
    tell(format_args!("note: {}", printable(sentence)));
}

pub(super) fn warn(warning: &Warning) {
    tell(format_args!(
        "warning: {}\n   help: {}",
        printable(&warning.message),
        printable(&warning.remedy)
    ));
}

pub(super) fn error(error: &Error) {
    let colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    tell(format_args!("{}", error.render(colour)));
}

/// Drawn only on a terminal. A total of zero means that it is not known.
pub(super) fn progress(total: usize, what: &str) -> ProgressBar {
    let template = if total == 0 {
        "{spinner} {human_pos} {msg}, {elapsed}"
    } else {
        "{bar:40} {human_pos}/{human_len} {msg}, {eta} left"
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(total as u64)
        .with_style(style)
        .with_message(what.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
