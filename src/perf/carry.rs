//! Carries what a timing says of one device over to another.

use super::batch::BatchCost;
use super::device::Device;
use super::scaling::kernel_speedup;
use super::step::StepTerms;
use crate::units::{FineTime, Time};

/// A typical prompt: each of its tokens attends to half of it.
const PAIRS_PER_PROMPT_TOKEN: u64 = 1024;
/// A timing further than this from the datasheet says more about its own terms than about other
/// hardware.
const MOST_CORRECTION: f64 = 4.0;

/// Measured time over the datasheet's, for each kind of work. Terms that a fit can trade against
/// each other are taken together, so this suits the plain linear form as well as a calibrated one.
#[derive(Clone, Copy, Debug)]
struct Correction {
    base: f64,
    sequence: f64,
    context: f64,
    prefill_step: f64,
    prefill: f64,
}

impl Correction {
    fn between(timed: &StepTerms, datasheet: &StepTerms) -> Self {
        let ratio = |time: fn(&StepTerms) -> FineTime| {
            let timed = time(timed).secs();
            let datasheet = time(datasheet).secs();
            // A term that the timing leaves out was not measured.
            if timed == 0.0 {
                1.0
            } else {
                (timed / datasheet).clamp(1.0 / MOST_CORRECTION, MOST_CORRECTION)
            }
        };
        Self {
            base: ratio(|terms| terms.step + terms.weights),
            sequence: ratio(|terms| terms.per_sequence),
            context: ratio(|terms| terms.per_context_token),
            prefill_step: ratio(|terms| terms.per_prefill_step + terms.per_prompt),
            prefill: ratio(|terms| {
                terms.per_prefill_token
                    + terms.compute_per_token
                    + terms.per_prefill_pair * PAIRS_PER_PROMPT_TOKEN
            }),
        }
    }
}

/// A timing beside the datasheet's terms for the same device.
pub(super) struct Reference {
    pub timed: StepTerms,
    pub datasheet: StepTerms,
}

/// Corrects a device's datasheet terms by the references, of which there is at least one. Those
/// from devices of a like speed count for more.
pub(super) fn llm_terms(target: &StepTerms, references: &[Reference]) -> StepTerms {
    let distance = |a: FineTime, b: FineTime| (a.secs() / b.secs()).ln().abs();
    let weight = |terms: &StepTerms| {
        (-2.0 * (distance(terms.weights, target.weights) + distance(terms.step, target.step))).exp()
    };
    let total: f64 = references
        .iter()
        .map(|reference| weight(&reference.datasheet))
        .sum();
    let mean = |value: &dyn Fn(&Reference) -> f64| {
        references
            .iter()
            .map(|reference| value(reference) * weight(&reference.datasheet) / total)
            .sum::<f64>()
    };
    let corrected = |time: FineTime, part: fn(Correction) -> f64| {
        let factor = mean(&|reference| {
            part(Correction::between(&reference.timed, &reference.datasheet)).ln()
        })
        .exp();
        FineTime::from_secs_f64(time.secs() * factor)
    };
    // What happens outside the engine does not depend on the GPU.
    let kept = |time: fn(&StepTerms) -> FineTime| {
        FineTime::from_secs_f64(mean(&|reference| time(&reference.timed).secs()))
    };
    StepTerms {
        step: corrected(target.step, |correction| correction.base),
        weights: corrected(target.weights, |correction| correction.base),
        per_sequence: corrected(target.per_sequence, |correction| correction.sequence),
        per_context_token: corrected(target.per_context_token, |correction| correction.context),
        per_prefill_token: corrected(target.per_prefill_token, |correction| correction.prefill),
        per_prefill_step: corrected(target.per_prefill_step, |correction| {
            correction.prefill_step
        }),
        per_prompt: corrected(target.per_prompt, |correction| correction.prefill_step),
        per_prefill_pair: corrected(target.per_prefill_pair, |correction| correction.prefill),
        compute_per_token: corrected(target.compute_per_token, |correction| correction.prefill),
        first_token: kept(|terms| terms.first_token),
        first_token_per_prompt_token: kept(|terms| terms.first_token_per_prompt_token),
        first_token_jitter: kept(|terms| terms.first_token_jitter),
        first_token_steps: mean(&|reference| reference.timed.first_token_steps),
    }
}

/// How much faster kernels run on `to` than on `from`, if each is one GPU or part of one.
pub(super) fn speedup(from: &Device, to: &Device) -> Option<f64> {
    if from.part.gpus() != 1 || to.part.gpus() != 1 {
        return None;
    }
    let from_gpu = from.gpu()?;
    let to_gpu = to.gpu()?;
    let parts = to.part.shares(to_gpu).kernel_speed() / from.part.shares(from_gpu).kernel_speed();
    Some(kernel_speedup(from_gpu, to_gpu) * parts)
}

/// The best time per item is taken as the GPU's own work, and the smallest batch as bound by the
/// host. So small batches lose little on a slower device, and gain nothing on a faster one.
pub(super) fn batch_cost(timed: &BatchCost, speedup: f64) -> BatchCost {
    let points = timed.points();
    let per_item = points
        .iter()
        .map(|(size, time)| time.secs() / f64::from(*size))
        .fold(f64::INFINITY, f64::min);
    let carried = points.iter().map(|&(size, time)| {
        let on_gpu = Time::from_secs_f64(per_item * f64::from(size) / speedup);
        let carried = if speedup < 1.0 {
            time.max(on_gpu)
        } else {
            time.scaled(1.0 / speedup).max(points[0].1.min(time))
        };
        (size, carried)
    });
    BatchCost::from_points(&carried.collect::<Vec<_>>())
}
