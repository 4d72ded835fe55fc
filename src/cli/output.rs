//! Where commands put what they have to say: results on standard output, everything else on standard error.

use std::io::{BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::NamedTempFile;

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
    tell(format_args!("warning: {}\n   help: {}", printable(&warning.message), printable(&warning.remedy)));
}

pub(super) fn error(error: &Error) {
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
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
    ProgressBar::new(total as u64).with_style(style).with_message(what.to_owned()).with_finish(ProgressFinish::AndClear)
}

pub(super) type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> std::io::Result<()>;

/// Files that replace their old versions only once all of them are written, so a failure leaves the old ones whole.
#[derive(Default)]
pub(super) struct Staged(Vec<(NamedTempFile, PathBuf)>);

impl Staged {
    pub fn add(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.add_with(path, &|file| file.write_all(bytes.as_ref()))
    }

    pub fn add_with(&mut self, path: &Path, fill: Fill) -> Result<()> {
        let write = || {
            // Renaming onto a device or a pipe would replace it.
            if path.metadata().is_ok_and(|found| !found.is_file()) {
                return fill(&mut std::fs::OpenOptions::new().write(true).open(path)?).map(|()| None);
            }
            let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let folder = folder_of(&path);
            std::fs::create_dir_all(folder)?;
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let mut file = BufWriter::new(builder.prefix(".gpuplan-").tempfile_in(folder)?);
            fill(&mut file)?;
            Ok(Some((file.into_inner()?, path)))
        };
        self.0.extend(write().map_err(|error| Error::io("write", path, &error))?);
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        self.0.into_iter().try_for_each(|(file, path)| {
            file.persist(&path).map(drop).map_err(|it| Error::io("write", &path, &it.error))
        })
    }
}

/// Finds out before long work whether its result could be saved, and leaves nothing behind.
pub(super) fn check_writable(path: &Path) -> Result<()> {
    let nearest = path.ancestors().find(|place| place.exists()).unwrap_or(Path::new("."));
    let tried = match (nearest == path, nearest.is_dir()) {
        (true, true) => Err(ErrorKind::IsADirectory.into()),
        (true, false) if path.is_file() => path.canonicalize().and_then(|file| probe(folder_of(&file))),
        // Whoever reads a pipe would take a trial for the result.
        (true, false) => Ok(()),
        (false, true) => probe(nearest),
        (false, false) => Err(ErrorKind::NotADirectory.into()),
    };
    tried.map_err(|error| Error::io("write", path, &error))
}

/// An empty file can be made even on a full disk.
fn probe(folder: &Path) -> std::io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(b"\n")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn save(path: &Path, text: &str) -> Result<()> {
    save_with(path, &|file| file.write_all(text.as_bytes()))
}

/// For a file that is replaced only with `force`.
pub(super) fn check_new(path: &Path, force: bool) -> Result<()> {
    if !force && path.is_file() {
        return Err(
            Error::new(format!("{} exists", path.display())).help("choose another name, or replace it with --force")
        );
    }
    check_writable(path)
}

pub(super) fn save_with(path: &Path, fill: Fill) -> Result<()> {
    let mut staged = Staged::default();
    staged.add_with(path, fill)?;
    staged.commit()
}
