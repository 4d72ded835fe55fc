//! `gpuplan catalog`: lists the GPUs, models, node types and MIG layouts that a study can name.

use std::io::Write;
use std::path::PathBuf;

use super::output::print;
use crate::catalog::Catalog;
use crate::diagnostic::Result;
use crate::perf::Library;
use crate::report::catalog::{self, Listing};
use crate::report::json;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    topic: Option<Topic>,
    /// Print JSON, with every figure and its source
    #[arg(long, global = true)]
    json: bool,
    /// Add the [gpus], [models] and [nodes] tables of this file
    #[arg(long, global = true, value_name = "FILE")]
    include: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Topic {
    /// Memory, bandwidth, compute and power
    Gpus,
    /// Language models, and models with built-in batch times
    Models,
    /// Servers and cloud instances, with dated prices
    #[command(alias = "prices")]
    Nodes,
    /// A GPU's MIG profiles and legal layouts
    Mig {
        /// Its name in the catalog, such as a100-80gb-sxm
        gpu: String,
    },
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<()> {
    let catalog = Library::read(&args.include, Catalog::builtin())?.catalog;
    let listing = match &args.topic {
        None => Listing::joined(
            [catalog::gpus, catalog::models, catalog::nodes].map(|list| list(&catalog)),
        ),
        Some(Topic::Gpus) => catalog::gpus(&catalog),
        Some(Topic::Models) => catalog::models(&catalog),
        Some(Topic::Nodes) => catalog::nodes(&catalog),
        Some(Topic::Mig { gpu }) => {
            let gpu = catalog.gpu(gpu)?;
            catalog::mig(gpu, gpu.require_mig()?)
        }
    };
    print(
        out,
        &if args.json {
            json::render(&listing.json)
        } else {
            listing.text
        },
    )
}
