//! What the user is told when something is wrong or doubtful. Every other module may use this one.

mod check;
mod error;
mod file;
mod overrides;
mod text;
mod toml_file;
mod warning;

pub(crate) use check::{optional, required, within};
pub use error::Error;
pub(crate) use error::{Place, Result};
pub(crate) use file::{open_input, read_whole, was_read};
pub(crate) use overrides::{Override, follow};
use text::nearest;
pub(crate) use text::{printable, suggest};
pub(crate) use toml_file::{TomlFile, from_toml};
pub(crate) use warning::{Warning, WarningKind};
