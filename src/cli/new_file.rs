//! Writing a file that must not replace another unasked.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::diagnostic::{Error, Result};

pub(super) fn write_new(path: &Path, force: bool, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let file = if force { File::create(path) } else { File::create_new(path) };
    file.and_then(|mut file| write(&mut file)).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::new(format!("{} exists already", path.display())).help("add --force to replace it")
        }
        _ => Error::io("write", path, &error),
    })
}
