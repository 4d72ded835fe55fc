//! Opening inputs, and remembering which they were.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::{Error, Place, Result};

/// One list for the process, so that no reader can forget to pass its files on to whoever saves.
static INPUTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Every input is opened through this, which keeps it from being overwritten.
pub(crate) fn open_input(path: &Path) -> std::io::Result<File> {
    let file = File::open(path)?;
    INPUTS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(path.canonicalize());
    Ok(file)
}

/// By any spelling of its path.
pub(crate) fn was_read(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| {
        INPUTS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .contains(&path)
    })
}

/// The bound also holds for a pipe or a device, which may never end. `what` is the kind of file
/// that is wanted.
pub(crate) fn read_whole(path: &Path, what: &str, most_mebibytes: u64) -> Result<Vec<u8>> {
    let (most, mut bytes) = (most_mebibytes << 20, Vec::new());
    let mut read = || {
        let file = open_input(path)?;
        Ok(file.metadata()?.len() <= most
            && file.take(most + 1).read_to_end(&mut bytes)? as u64 <= most)
    };
    if read().map_err(|error| Error::io("read", path, &error))? {
        return Ok(bytes);
    }
    let cause = format!("the file is over {most_mebibytes} MiB, which is too large for {what}");
    Err(Error::new(cause)
        .at(Place::file(path))
        .help("check that this is the file that you meant"))
}
