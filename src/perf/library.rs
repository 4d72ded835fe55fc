//! The catalog and timings, extended by files that a study could include.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::timing::{TimingEntry, Timings};
use crate::catalog::{Catalog, GpuEntry, ModelEntry, NodeEntry};
use crate::diagnostic::{Error, Place, Result};

pub(crate) struct Library {
    pub catalog: Catalog,
    pub timings: Timings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
    gpus: IndexMap<String, Spanned<GpuEntry>>,
    models: IndexMap<String, Spanned<ModelEntry>>,
    nodes: IndexMap<String, Spanned<NodeEntry>>,
    timing: Vec<Spanned<TimingEntry>>,
}

impl Library {
    pub fn read(paths: &[PathBuf], catalog: Catalog) -> Result<Self> {
        let mut library = Self { catalog, timings: Timings::default() };
        paths.iter().try_for_each(|path| library.add_file(path))?;
        Ok(library)
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let text = std::fs::read_to_string(path).map_err(|error| Error::io("read", path, &error))?;
        let place = |span| Place::in_text(path, &text, span);
        let file: File = toml::from_str(&text)
            .map_err(|error| Error::from_line(error.message()).at(place(error.span().unwrap_or_default())))?;
        for (name, entry) in file.gpus {
            let span = entry.span();
            self.catalog.add_gpu(&name, entry.into_inner()).map_err(|error| error.at(place(span)))?;
        }
        for (name, entry) in file.models {
            let (span, mut entry) = (entry.span(), entry.into_inner());
            entry.config = entry.config.map(|config| path.with_file_name("").join(config));
            self.catalog.add_model(&name, entry).map_err(|error| error.at(place(span)))?;
        }
        for (name, entry) in file.nodes {
            let span = entry.span();
            self.catalog.add_node(&name, entry.into_inner()).map_err(|error| error.at(place(span)))?;
        }
        for entry in file.timing {
            let span = entry.span();
            self.timings.add(entry.into_inner(), &self.catalog).map_err(|error| error.at(place(span)))?;
        }
        Ok(())
    }
}
