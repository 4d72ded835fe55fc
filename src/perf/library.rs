//! The catalog and timings, extended by a study and by files that a study could include.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;

use super::timing::Timings;
use super::timing_entry::TimingEntry;
use crate::catalog::{Catalog, GpuEntry, ModelEntry, NodeEntry};
use crate::diagnostic::{Result, TomlFile, from_toml, optional};

#[derive(Clone)]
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
        let files = paths
            .iter()
            .map(|path| TomlFile::read(path).and_then(|file| Ok((file.table()?, file))));
        Self::from_tables(files.collect::<Result<_>>()?, catalog)
    }

    /// Each kind is taken from all files before the next, so a timing may name a GPU that a later
    /// file defines.
    pub fn from_tables(tables: Vec<(toml::Table, TomlFile)>, mut catalog: Catalog) -> Result<Self> {
        let mut files = Vec::new();
        for (table, file) in tables {
            let entries = Entries::from_table(table).map_err(|error| file.locate(error))?;
            files.push((entries, file));
        }
        for (entries, file) in &mut files {
            add_each(file, "gpus", entries.gpus.drain(..), |name, entry| {
                catalog.add_gpu(name, entry)
            })?;
        }
        for (entries, file) in &mut files {
            add_each(
                file,
                "models",
                entries.models.drain(..),
                |name, mut entry| {
                    entry.config = entry.config.map(|config| file.folder().join(config));
                    catalog.add_model(name, entry)
                },
            )?;
        }
        for (entries, file) in &mut files {
            add_each(file, "nodes", entries.nodes.drain(..), |name, entry| {
                catalog.add_node(name, entry)
            })?;
        }
        let mut timings = Timings::default();
        for (entries, file) in &mut files {
            add_each(
                file,
                "timing",
                entries.timing.drain(..).enumerate(),
                |_, entry| timings.add(entry, &catalog),
            )?;
        }
        Ok(Self { catalog, timings })
    }
}

impl Entries {
    fn from_table(table: toml::Table) -> Result<Self> {
        let entries: Self = from_toml(table)?;
        optional("version", entries.version, 1..=1)?;
        Ok(entries)
    }
}

/// An error is located at its entry, under `table` in `file`.
fn add_each<K: ToString, V>(
    file: &TomlFile,
    table: &str,
    entries: impl Iterator<Item = (K, V)>,
    mut add: impl FnMut(&str, V) -> Result<()>,
) -> Result<()> {
    for (key, entry) in entries {
        let key = key.to_string();
        add(&key, entry).map_err(|error| file.locate(error.under(key).under(table)))?;
    }
    Ok(())
}
