//! What the user is told when something is wrong or doubtful. Every other module may use this one.

mod error;
mod text;
mod warning;

pub use error::Error;
pub(crate) use error::{Place, Result};
pub(crate) use text::{printable, suggest};
pub(crate) use warning::{Warning, WarningKind};
