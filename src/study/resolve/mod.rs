//! From a design spec to a design: names are looked up, defaults filled in, and keys checked
//! against each other.

mod deployments;
mod offload;
mod parts;
mod pools;
mod roles;
mod settings;

use indexmap::IndexSet;

use super::check::{Under, unused};
use super::spot_histories::SpotHistories;
use super::{Design, DesignSpec, Finance, OpenDesign, Supply, Workloads};
use crate::diagnostic::{Result, TomlFile, within};
use crate::perf::Library;

/// The rest of the study, which a design's keys refer to.
pub(super) struct Context<'a> {
    pub file: &'a TomlFile,
    pub workloads: &'a Workloads,
    pub library: &'a Library,
    pub finance: &'a Finance,
    pub spot_histories: &'a SpotHistories,
    /// Of any design in the study, among those that jobs ask for by name.
    pub pool_names: &'a IndexSet<String>,
}

pub(super) fn design(spec: &DesignSpec, context: &Context) -> Result<OpenDesign> {
    let mut settled = Design {
        name: spec.name.clone(),
        family: spec.family.clone(),
        parameters: spec.parameters.clone(),
        role: spec.role,
        scheduler: spec.scheduler.clone(),
        room_work: spec.room_work,
        savings_plan: spec.savings_plan,
        ..Design::default()
    };
    pools::add_to(&mut settled, spec, context)?;
    let mut design = OpenDesign {
        settled,
        open: Vec::new(),
    };
    deployments::add_to(&mut design, spec, context)?;
    if let Some(plan) = spec.savings_plan {
        within("discount", plan.discount.get(), 0.0..=0.95).under(&["savings_plan"])?;
        let covers_some = design
            .settled
            .pools
            .iter()
            .any(|pool| pool.supply == Supply::OnDemand);
        unused(
            &[("savings_plan", !covers_some)],
            "to a design with an on-demand pool",
        )?;
    }
    Ok(design)
}
