//! GPUs, MIG geometry, models, node types and prices: embedded TOML that a study can extend.

/// Fills each listed key that an entry left out from the entry that it is `like`.
macro_rules! inherit {
    ($entry:ident from $base:ident: $($key:ident),+) => {
        $($entry.$key = $entry.$key.take().or_else(|| $base.$key.clone());)+
    };
}

mod attention;
mod date;
mod gpu;
mod hugging_face;
mod mig;
mod model;
mod node;
mod quote;
mod regions;
mod spelling;

use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

pub(crate) use attention::Look;
pub(crate) use date::date;
pub(crate) use gpu::{Gpu, GpuEntry, Interconnect};
pub(crate) use mig::{Mig, Profile, ProfileId};
pub(crate) use model::{Drafts, Model, ModelEntry};
pub(crate) use node::{Hourly, Network, NodeEntry, NodeType, Provider};

use regions::Regions;

use crate::diagnostic::{Error, Result, suggest};

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    gpus: Shelf<GpuEntry, Gpu>,
    models: Shelf<ModelEntry, Model>,
    nodes: Shelf<NodeEntry, NodeType>,
    /// By node.
    regions: IndexMap<String, Regions>,
}

/// Each item is kept with its entry, which `like` inherits from.
type Shelf<Entry, Item> = IndexMap<String, (Entry, Arc<Item>)>;

fn find<'a, Entry, Item>(
    shelf: &'a Shelf<Entry, Item>,
    what: &str,
    name: &str,
) -> Result<&'a (Entry, Arc<Item>)> {
    shelf.get(name).ok_or_else(|| {
        let table = format!("{}s", what.to_lowercase());
        let nearest = suggest(name, shelf.keys());
        Error::new(format!("unknown {what} `{name}`")).help(format!(
            "{nearest} (`gpuplan catalog {table}` lists them, and a [{table}.NAME] table adds one)"
        ))
    })
}

impl Catalog {
    pub fn builtin() -> Self {
        fn load<Entry: DeserializeOwned>(
            text: &str,
            mut add: impl FnMut(&str, Entry) -> Result<()>,
        ) {
            let entries: IndexMap<String, Entry> =
                toml::from_str(text).expect("the embedded catalog is valid TOML");
            for (name, entry) in entries {
                add(&name, entry).expect("the embedded catalog is valid");
            }
        }
        let mut catalog = Self::default();
        load(include_str!("data/gpus.toml"), |name, entry| {
            catalog.add_gpu(name, entry)
        });
        load(include_str!("data/models.toml"), |name, entry| {
            catalog.add_model(name, entry)
        });
        load(include_str!("data/servers.toml"), |name, entry| {
            catalog.add_node(name, entry)
        });
        load(include_str!("data/cloud.toml"), |name, entry| {
            catalog.add_node(name, entry)
        });
        load(include_str!("data/regions.toml"), |name, regions| {
            catalog.node(name)?;
            catalog.regions.insert(name.to_owned(), regions);
            Ok(())
        });
        catalog
    }

    pub fn gpu(&self, name: &str) -> Result<&Arc<Gpu>> {
        find(&self.gpus, "GPU", name).map(|(_, gpu)| gpu)
    }

    pub fn model(&self, name: &str) -> Result<&Arc<Model>> {
        find(&self.models, "model", name).map(|(_, model)| model)
    }

    pub fn node(&self, name: &str) -> Result<&Arc<NodeType>> {
        find(&self.nodes, "node", name).map(|(_, node)| node)
    }

    pub fn gpus(&self) -> impl Iterator<Item = &Arc<Gpu>> {
        self.gpus.values().map(|(_, gpu)| gpu)
    }

    pub fn models(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.models.values().map(|(_, model)| model)
    }

    pub fn nodes_on_offer(&self) -> impl Iterator<Item = &Arc<NodeType>> {
        self.nodes().filter(|node| node.withdrawn_on.is_none())
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<NodeType>> {
        self.nodes.values().map(|(_, node)| node)
    }

    pub fn regions(&self, node: &str) -> Option<&Regions> {
        self.regions.get(node)
    }

    /// The GPU that a scheduler or a driver means by `text`. Where it names only a family, the
    /// usual server part.
    pub fn gpu_in_log(&self, text: &str) -> Option<&Arc<Gpu>> {
        self.gpus
            .get(text)
            .map(|(_, gpu)| gpu)
            .or_else(|| spelling::best_match(text, self.gpus()))
    }

    /// The model that a repository's name such as `meta-llama/Llama-3.1-8B-Instruct` is a variant
    /// of.
    pub fn model_in_log(&self, text: &str) -> Option<&Arc<Model>> {
        self.model(text)
            .ok()
            .or_else(|| spelling::base_model(text, self.models()))
    }

    pub fn add_gpu(&mut self, name: &str, mut entry: GpuEntry) -> Result<()> {
        if let Some(like) = entry.like.take() {
            entry.inherit(
                &find(&self.gpus, "GPU", &like)
                    .map_err(|error| error.under("like"))?
                    .0,
            );
        }
        if let Some((replaced, _)) = self.gpus.get(name) {
            entry.aliases.extend_from_slice(&replaced.aliases);
        }
        let gpu = Arc::new(entry.build(name)?);
        // Nodes that were built on the GPU being replaced must follow it.
        for (node_name, (node_entry, node)) in &mut self.nodes {
            if node_entry.gpu.as_deref() == Some(name) {
                let rebuilt = node_entry.build(node_name, Some(gpu.clone()));
                *node = Arc::new(rebuilt.map_err(|error| {
                    Error::new(format!(
                        "node `{node_name}` cannot use this GPU: {}",
                        error.cause()
                    ))
                    .help("give the GPU a name of its own")
                })?);
            }
        }
        self.gpus.insert(name.to_owned(), (entry, gpu));
        Ok(())
    }

    pub fn add_model(&mut self, name: &str, mut entry: ModelEntry) -> Result<()> {
        if let Some(path) = entry.config.take() {
            let read = hugging_face::read(&path).map_err(|error| error.under("config"))?;
            entry.inherit(&read);
            entry.source = entry.source.or(read.source);
        }
        if let Some(like) = entry.like.take() {
            entry.inherit(
                &find(&self.models, "model", &like)
                    .map_err(|error| error.under("like"))?
                    .0,
            );
        }
        let model = Arc::new(entry.build(name)?);
        self.models.insert(name.to_owned(), (entry, model));
        Ok(())
    }

    pub fn add_node(&mut self, name: &str, mut entry: NodeEntry) -> Result<()> {
        if let Some(like) = entry.like.take() {
            entry.inherit(
                &find(&self.nodes, "node", &like)
                    .map_err(|error| error.under("like"))?
                    .0,
            );
        }
        let gpu = entry
            .gpu
            .as_ref()
            .map(|gpu| self.gpu(gpu).cloned().map_err(|error| error.under("gpu")));
        let node = Arc::new(entry.build(name, gpu.transpose()?)?);
        self.nodes.insert(name.to_owned(), (entry, node));
        // A study's own price takes the place of every region's.
        self.regions.swap_remove(name);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
