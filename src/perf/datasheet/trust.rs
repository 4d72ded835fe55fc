//! How far the datasheet model can be trusted on each kind of case.

use super::{DENSE, Roofline};
use crate::catalog::Network;
use crate::perf::constants::Constants;
use crate::perf::device::DevicePart;
use crate::perf::engine::Precision;
use crate::perf::provenance::{ExpectedError, Provenance, Source, TestedRange};
use crate::units::Bandwidth;

/// Every GPU that the model was fitted to has more.
const LEAST_TESTED_BANDWIDTH: Bandwidth = Bandwidth(1e12);
/// With fewer, an error at the 90th percentile is chance.
const FEWEST_RUNS: usize = 20;
/// The sequences are those of one lane.
const TESTED_RANGE: TestedRange = TestedRange {
    input_tokens: 8192,
    output_tokens: 8192,
    sequences: 512,
};

fn first_that_applies<const N: usize>(cases: [(bool, &'static str); N]) -> Option<&'static str> {
    cases
        .into_iter()
        .find(|(applies, _)| *applies)
        .map(|(_, case)| case)
}

impl Roofline<'_> {
    /// What most sets this case apart from a dense model under tensor parallelism.
    pub fn kind(&self) -> &'static str {
        let Self { model, engine, .. } = *self;
        let kind = first_that_applies([
            (engine.layout.pipeline > 1, "a pipeline"),
            (engine.speculation.is_some(), "speculation"),
            (self.crosses_network(), "a replica over several nodes"),
            (engine.layout.attention_dp > 1, "attention data parallelism"),
            (self.talks_over_pcie(), "tensor parallelism over PCIe"),
            (self.precision() == Precision::Int4, "INT4 weights"),
            (model.linear.is_some(), "linear attention"),
            (model.latent.is_some(), "latent attention"),
            (model.experts.is_some(), "a mixture of experts"),
        ]);
        kind.unwrap_or(DENSE)
    }

    /// What sets this case apart from all that were checked against real runs.
    pub fn unvalidated(&self) -> Option<&'static str> {
        let Self { device, .. } = *self;
        let errors = Constants::builtin().errors.get(self.kind());
        first_that_applies([
            (
                matches!(device.part, DevicePart::Slice(_) | DevicePart::Fraction(_)),
                "part of a GPU",
            ),
            (self.model.sparse.is_some(), "sparse attention"),
            (self.engine.adapters.is_some(), "adapters"),
            (self.precision() == Precision::Int8, "INT8 weights"),
            (
                self.crosses_network() && device.node.network == Network::Ethernet,
                "a replica over Ethernet",
            ),
            (
                errors.is_none_or(|errors| errors.runs < FEWEST_RUNS),
                self.kind(),
            ),
            (
                self.gpu.bandwidth < LEAST_TESTED_BANDWIDTH,
                "a GPU with under 1,000 GB/s",
            ),
        ])
    }

    /// The worst of the errors on runs that were as new to the fit as this case is.
    pub fn expected_error(&self) -> Option<ExpectedError> {
        let errors = Constants::builtin().errors.get(self.kind());
        let errors = errors.filter(|_| self.unvalidated().is_none())?;
        let is_new_model = !errors.models.contains(&self.model.name);
        let is_new_generation = self
            .gpu
            .generation
            .as_ref()
            .is_none_or(|generation| !errors.generations.contains(generation));
        let further = [
            is_new_model.then_some(errors.new_model),
            is_new_generation.then_some(errors.new_generation),
        ];
        Some(
            further
                .into_iter()
                .flatten()
                .fold(errors.new_gpu, ExpectedError::worse),
        )
    }

    pub fn provenance(&self) -> Provenance {
        let sequences = TESTED_RANGE.sequences * self.engine.layout.lanes().count();
        Provenance {
            source: Source::Datasheet,
            expected_error: self.expected_error(),
            note: self
                .unvalidated()
                .map(|case| format!("not validated for {case}")),
            range: Some(TestedRange {
                sequences,
                ..TESTED_RANGE
            }),
        }
    }
}
