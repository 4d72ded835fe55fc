//! The tools whose results can be read. To add one, write a file with a `FORMAT`, and put that in
//! `FORMATS`.

mod genai_perf;
mod guidellm;
mod inference_perf;
mod k6;
mod load_tester;
mod locust;
mod native;
mod triton;
mod vllm;

use super::format::Format;

/// The first that recognises a file reads it.
pub(super) const FORMATS: &[Format] = &[
    guidellm::FORMAT,
    vllm::FORMAT,
    inference_perf::FORMAT,
    k6::FORMAT,
    genai_perf::FORMAT,
    triton::FORMAT,
    locust::FORMAT,
    native::FORMAT,
];
