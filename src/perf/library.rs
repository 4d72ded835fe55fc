//! The catalog and timings, extended by a study and by files that a study could include.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;

use super::timing::{TimingEntry, Timings};
use crate::catalog::{Catalog, GpuEntry, ModelEntry, NodeEntry};
use crate::diagnostic::{Result, TomlFile, from_toml, optional};

pub(crate) struct Library {
    pub catalog: Catalog,
    pub timings: Timings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entries {
    version: Option<u32>,
    gpus: IndexMap<String, GpuEntry>,
    models: IndexMap<String, ModelEntry>,
    nodes: IndexMap<String, NodeEntry>,
    timing: Vec<TimingEntry>,
}

impl Library {
    pub const KEYS: [&str; 4] = ["gpus", "models", "nodes", "timing"];

    pub fn read(paths: &[PathBuf], catalog: Catalog) -> Result<Self> {
        let files = paths.iter().map(|path| TomlFile::read(path).and_then(|file| Ok((file.table()?, file))));
        Self::of_tables(files.collect::<Result<_>>()?, catalog)
    }

    /// Each kind is taken from all files before the next, so a timing may name a GPU that a later file defines.
    pub fn of_tables(files: Vec<(toml::Table, TomlFile)>, mut catalog: Catalog) -> Result<Self> {
        let parsed = files.into_iter().map(|(table, file)| {
            let checked = from_toml(table).and_then(|it: Entries| optional("version", it.version, 1..=1).map(|_| it));
            Ok((checked.map_err(|error| file.locate(error))?, file))
        });
        let (mut files, mut timings) = (parsed.collect::<Result<Vec<_>>>()?, Timings::default());
        for kind in Self::KEYS {
            for (entries, file) in &mut files {
                let added = match kind {
                    "gpus" => each(entries.gpus.drain(..), |name, entry| catalog.add_gpu(name, entry)),
                    "nodes" => each(entries.nodes.drain(..), |name, entry| catalog.add_node(name, entry)),
                    "models" => each(entries.models.drain(..), |name, mut entry| {
                        entry.config = entry.config.map(|config| file.folder().join(config));
                        catalog.add_model(name, entry)
                    }),
                    _ => each((0..).zip(entries.timing.drain(..)), |_, entry| timings.add(entry, &catalog)),
                };
                added.map_err(|error| file.locate(error.under(kind)))?;
            }
        }
        Ok(Self { catalog, timings })
    }
}

fn each<K: ToString, V>(
    entries: impl Iterator<Item = (K, V)>,
    mut add: impl FnMut(&str, V) -> Result<()>,
) -> Result<()> {
    entries
        .map(|(key, entry)| (key.to_string(), entry))
        .try_for_each(|(key, entry)| add(&key, entry).map_err(|it| it.under(key)))
}
