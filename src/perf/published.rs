//! Timings that ship with gpuplan, fitted to published runs.

use std::sync::LazyLock;

use super::device::Device;
use super::engine::{Engine, Precision};
use super::library::Library;
use super::timing::Timing;
use crate::catalog::Catalog;
use crate::diagnostic::TomlFile;

pub(super) const CREDIT: &str = "runs by InferenceMAX";

static PUBLISHED: LazyLock<Library> = LazyLock::new(|| {
    let file = TomlFile::new("timings.toml", include_str!("data/timings.toml"));
    let library = file
        .table()
        .and_then(|table| Library::from_tables(vec![(table, file.clone())], Catalog::builtin()));
    library.expect("the embedded timings are valid")
});

/// The one of this very model, hardware, engine, number formats and layout. It is for the built-in
/// model and GPU, which a study may have redefined.
pub(super) fn timing(
    catalog: &Catalog,
    engine: &Engine,
    device: &Device,
) -> Option<&'static Timing> {
    let name = engine.engine.as_ref()?;
    let own = &PUBLISHED.catalog;
    let gpu = device.gpu()?;
    let parameters = |catalog: &Catalog| {
        catalog
            .model(&engine.model)
            .ok()
            .map(|model| model.parameters())
    };
    let is_built_in = parameters(own) == parameters(catalog)
        && own
            .gpu(&gpu.name)
            .is_ok_and(|own| (own.bandwidth, own.tflops) == (gpu.bandwidth, gpu.tflops));
    let has_usual_links = device.nodes() == 1 && device.node.interconnect == gpu.interconnect;
    let is_like = |timed: Option<Precision>, wanted: Option<Precision>| {
        timed
            .unwrap_or_default()
            .runs_like(wanted.unwrap_or_default())
    };
    let suits = |timing: &&Timing| {
        let timed = &timing.engine;
        timed
            .engine
            .as_ref()
            .is_some_and(|timed| timed.eq_ignore_ascii_case(name))
            && is_like(timed.precision, engine.precision)
            && is_like(timed.kv_precision, engine.kv_precision)
            && timing.is_on(device)
            && timing.has_steps_of(engine)
    };
    let mut all = PUBLISHED.timings.for_model(&engine.model);
    all.find(suits).filter(|_| is_built_in && has_usual_links)
}
