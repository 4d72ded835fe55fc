//! How fast the same kernels run on another GPU or on part of one, where nothing is known of their
//! shape.

use super::device::Shares;
use crate::catalog::Gpu;

// Fitted on MosaicML's MPT training runs on A100 40, A100 80 and H100.
const FLOPS_EXPONENT: f64 = 0.555;
const BANDWIDTH_EXPONENT: f64 = 0.295;
/// In those runs compute grew at most twice as much as bandwidth. Any more is not taken on trust.
const MOST_FLOPS_OVER_BANDWIDTH: f64 = 2.0;

// Fitted on ParvaGPU's inference runs on the slices of an A100 80.
const SM_SHARE_EXPONENT: f64 = 0.637;
const BANDWIDTH_SHARE_EXPONENT: f64 = 0.313;

/// For the time that the GPU is busy.
pub(super) fn kernel_speedup(from: &Gpu, to: &Gpu) -> f64 {
    let bandwidth = to.bandwidth.0 / from.bandwidth.0;
    let flops = (to.tflops / from.tflops).min(bandwidth * MOST_FLOPS_OVER_BANDWIDTH);
    flops.powf(FLOPS_EXPONENT) * bandwidth.powf(BANDWIDTH_EXPONENT)
}

/// For a whole job that may not keep the GPU busy, or use its tensor cores. Gavel's ordinary
/// PyTorch jobs gained about what memory bandwidth did.
pub(super) fn cautious_speedup(from: &Gpu, to: &Gpu) -> f64 {
    kernel_speedup(from, to).min(to.bandwidth.0 / from.bandwidth.0)
}

impl Shares {
    /// Of kernels that fill the GPU, as a share of their speed on all of it.
    pub(super) fn kernel_speed(self) -> f64 {
        if self == Self::WHOLE {
            return 1.0;
        }
        self.compute.powf(SM_SHARE_EXPONENT) * self.bandwidth.powf(BANDWIDTH_SHARE_EXPONENT)
    }
}
