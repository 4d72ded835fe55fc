//! `gpuplan merge`

use std::io::Write;
use std::path::{Path, PathBuf};

use super::destination::Destination;
use super::publish::Publish;
use super::report::read_saved;
use crate::diagnostic::{Error, Place, Result};
use crate::search::shard::{Shard, ShardResults, merge};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folders that `run --shard` saved in, or the shard files themselves
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

pub(super) fn part_name(shard: Shard) -> String {
    format!("shard-{}-of-{}.json", shard.index, shard.count)
}

pub(super) fn part_path(folder: &Path, shard: Shard) -> PathBuf {
    folder.join(part_name(shard))
}

pub(super) fn read_part(path: &Path) -> Result<ShardResults> {
    serde_json::from_slice(&read_saved(path)?).map_err(|error| {
        Error::new(format!("this is not a whole shard: {error}"))
            .at(Place::line(path, error.line()))
            .help("run the shard again")
    })
}

fn parts_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.is_file() {
        return Ok(vec![folder.to_owned()]);
    }
    let entries = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| Error::io("read", folder, &error))?;
    paths.retain(|path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| name.starts_with("shard-") && name.ends_with(".json"))
    });
    paths.sort();
    if paths.is_empty() {
        super::output::note(&format!("{} holds no finished shard", folder.display()));
    }
    Ok(paths)
}

pub(super) fn run(args: Args, out: &mut dyn Write) -> Result<()> {
    let publish = Publish::without_rows(args.destination);
    publish.check()?;
    let paths = args
        .folders
        .iter()
        .map(|folder| parts_in(folder))
        .collect::<Result<Vec<_>>>()?
        .concat();
    let parts = paths
        .into_iter()
        .map(|path| read_part(&path).map(|part| (path, part)));
    publish.results(None, &merge(parts.collect::<Result<_>>()?)?, out)
}
