//! `gpuplan report`: writes the reports again from saved results.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::destination::save_report;
use super::output::print;
use super::overwrite::{Overwrite, Signature};
use super::pdf::Pdf;
use super::save::Staged;
use crate::diagnostic::{Error, Place, Result, printable, read_whole};
use crate::report::files::{self, Files};
use crate::results::VERSION;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A folder that `run`, `size`, `profile` or `knee` saved results in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where to write the report [default: DIR]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    pdf: Pdf,
    #[command(flatten)]
    overwrite: Overwrite,
}

type Reader = fn(&Path) -> Result<Files>;

const SAVED: [(&str, Reader); 3] = [
    ("results.json", |path| files::for_study(&read(path)?)),
    ("profile.json", |path| Ok(files::for_profile(&read(path)?))),
    ("knee.json", |path| Ok(files::for_knee(&read(path)?))),
];

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    args.pdf.check(true)?;
    let found = SAVED
        .iter()
        .map(|(name, reader)| (args.folder.join(name), reader))
        .filter(|(path, _)| path.exists());
    let reports: Vec<Files> = found
        .map(|(path, reader)| reader(&path))
        .collect::<Result<_>>()?;
    if reports.is_empty() {
        let cause = match args.folder.is_dir() {
            true => format!(
                "the folder has none of {}",
                SAVED.map(|(name, _)| name).join(", ")
            ),
            false => "this is not a folder".to_owned(),
        };
        let help = "give the folder that `run`, `size`, `profile` or `knee` saved its results in";
        return Err(Error::new(cause).at(Place::file(&args.folder)).help(help));
    }
    let folder = args.out.as_ref().unwrap_or(&args.folder);
    let mut written = String::new();
    for files in &reports {
        let staged = Staged::new(args.overwrite, Signature::ByName);
        let page = save_report(staged, folder, files, &args.pdf, args.overwrite)?;
        written += &format!("Wrote {}\n", printable(&page.to_string_lossy()));
    }
    print(out, &written)
}

/// The largest sweep saves about 2 GB.
pub(super) fn read_saved(path: &Path) -> Result<Vec<u8>> {
    read_whole(path, "saved results", 8 << 10)
}

/// The version is read first, since a later one may have any shape.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u64,
    }
    let bytes = read_saved(path)?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let damaged = |error: serde_json::Error| {
        Error::new(format!("these are not results that gpuplan saved: {error}"))
            .at(Place::file(path))
            .help("run the command that made them again")
    };
    match serde_json::from_slice::<Versioned>(json)
        .map_err(damaged)?
        .version
    {
        version if version > VERSION.into() => {
            let cause = format!(
                "these results have version {version}, and this gpuplan reads up to version \
                 {VERSION}"
            );
            Err(Error::new(cause)
                .at(Place::file(path))
                .help("a newer gpuplan saved them; upgrade to read them"))
        }
        _ => serde_json::from_slice(json).map_err(damaged),
    }
}
