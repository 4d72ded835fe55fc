//! Writing files so that a failure loses nothing.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::overwrite::{Overwrite, Signature, remove_earlier};
use crate::diagnostic::{Error, Result};

pub(super) type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Files that replace their old versions only once all of them are written, so a failure leaves the
/// old ones whole.
pub(super) struct Staged {
    overwrite: Overwrite,
    signature: Signature,
    files: Vec<(NamedTempFile, PathBuf)>,
    /// A file that must stay does not cost the others their place, so this waits for `commit`.
    refusal: Option<Error>,
}

impl Staged {
    pub fn new(overwrite: Overwrite, signature: Signature) -> Self {
        Self {
            overwrite,
            signature,
            files: Vec::new(),
            refusal: None,
        }
    }

    pub fn add(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.add_with(path, &|file| file.write_all(bytes.as_ref()))
    }

    pub fn add_with(&mut self, path: &Path, fill: Fill) -> Result<()> {
        // First, since a path such as `new/../jobs.csv` leads nowhere until its folders exist.
        std::fs::create_dir_all(folder_of(path))
            .map_err(|error| Error::io("write", path, &error))?;
        if let Err(refusal) = self.overwrite.check(path, self.signature) {
            self.refusal.get_or_insert(refusal);
            return Ok(());
        }
        self.write_beside(path, fill)
            .map_err(|error| Error::io("write", path, &error))
    }

    fn write_beside(&mut self, path: &Path, fill: Fill) -> io::Result<()> {
        // Renaming onto a device or a pipe would replace it.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return fill(&mut std::fs::OpenOptions::new().write(true).open(path)?);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = BufWriter::new(builder.prefix(".gpuplan-").tempfile_in(folder_of(&path))?);
        fill(&mut file)?;
        self.files.push((file.into_inner()?, path));
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        self.commit_and_remove([])
    }

    /// `outdated` are files that an earlier run may have left, and that could be taken for this
    /// one's.
    pub fn commit_and_remove(self, outdated: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        for (file, path) in self.files {
            file.persist(&path)
                .map_err(|failure| Error::io("write", &path, &failure.error))?;
        }
        outdated
            .into_iter()
            .try_for_each(|path| remove_earlier(&path))?;
        self.refusal.map_or(Ok(()), Err)
    }
}

/// One file that a command will write.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub path: &'a Path,
    pub overwrite: Overwrite,
    pub signature: Signature,
}

impl<'a> Target<'a> {
    pub fn in_results(path: &'a Path, overwrite: Overwrite) -> Self {
        Self {
            path,
            overwrite,
            signature: Signature::ByName,
        }
    }

    /// Finds out before long work whether its result could be saved, and leaves nothing behind.
    pub fn check(self) -> Result<()> {
        self.overwrite.check(self.path, self.signature)?;
        try_writing(self.path).map_err(|error| Error::io("write", self.path, &error))
    }

    pub fn save(self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.save_with(&|file| file.write_all(bytes.as_ref()))
    }

    pub fn save_with(self, fill: Fill) -> Result<()> {
        let mut staged = Staged::new(self.overwrite, self.signature);
        staged.add_with(self.path, fill)?;
        staged.commit()
    }
}

fn try_writing(path: &Path) -> io::Result<()> {
    let nearest = path
        .ancestors()
        .find(|place| place.exists())
        .unwrap_or(Path::new("."));
    match (nearest == path, nearest.is_dir()) {
        (true, true) => Err(ErrorKind::IsADirectory.into()),
        (true, false) if path.is_file() => probe(folder_of(&path.canonicalize()?)),
        // Whoever reads a pipe would take a trial for the result.
        (true, false) => Ok(()),
        (false, true) => probe(nearest),
        (false, false) => Err(ErrorKind::NotADirectory.into()),
    }
}

/// An empty file can be made even on a full disk.
fn probe(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(b"\n")
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
