//! Everything that runs many simulations, or sums them up.

pub(crate) mod benchmark;
pub(crate) mod calibrate;
mod effort;
pub(crate) mod init;
pub(crate) mod inputs;
pub(crate) mod knee;
pub(crate) mod load_test;
pub(crate) mod predict;
pub(crate) mod profile;
