//! Reasons to doubt a design's figures or the study's answer, each with something to try.

mod baseline;
mod design;
mod prices;
mod speed;
mod study;

pub(crate) use baseline::of_baseline;
pub(super) use design::{LongRequests, cannot_be_built, of_design, of_job_speeds};
pub(crate) use prices::of_prices;
pub(crate) use speed::of_speeds;
pub(crate) use study::{check_job_speeds, of_length, of_objectives, thin_evidence};
