//! Reading a file whole, without trusting its size.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Error, Place, Result};

/// The bound also holds for a pipe or a device, which may never end. `what` is the kind of file that is wanted.
pub(crate) fn read_whole(path: &Path, what: &str, most_mebibytes: u64) -> Result<Vec<u8>> {
    let (most, mut bytes) = (most_mebibytes << 20, Vec::new());
    let mut read = || {
        let file = File::open(path)?;
        Ok(file.metadata()?.len() <= most && file.take(most + 1).read_to_end(&mut bytes)? as u64 <= most)
    };
    if read().map_err(|error| Error::io("read", path, &error))? {
        return Ok(bytes);
    }
    let cause = format!("the file is over {most_mebibytes} MiB, which is too large for {what}");
    Err(Error::new(cause).at(Place::file(path)).help("check that this is the file that you meant"))
}
