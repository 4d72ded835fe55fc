//! What `size` adds: how it searched, and the case for its answer.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Search {}
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Case {}
