//! `catalog`, `predict`, `calibrate` and `knee`, as a user runs them.

mod calibrate;
mod catalog;
mod formats;
mod knee;
mod predict;
mod published;
mod support;
