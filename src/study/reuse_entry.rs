//! `reuse`, as typed.

use schemars::JsonSchema;
use serde::Deserialize;

use super::check::unused;
use crate::diagnostic::{Error, Result, optional};
use crate::trace::{Request, Reuse};
use crate::units::Time;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Reuse")]
pub(super) struct ReuseEntry {
    /// The tokens that every prompt begins with. By default none, or the preset's.
    shared_prompt: Option<u32>,
    /// The mean number of requests in a conversation. By default 1, or the preset's.
    turns: Option<f64>,
    /// The least time from one turn to the next. By default "30s", or the preset's.
    pause: Option<Time>,
}

impl ReuseEntry {
    /// `usual` gives the keys that are left out.
    pub fn resolve(self, usual: Reuse) -> Result<Reuse> {
        let shared_prompt = optional(
            "shared_prompt",
            self.shared_prompt,
            0..=Request::MOST_TOKENS,
        )?;
        let reuse = Reuse {
            shared_prompt: shared_prompt.unwrap_or(usual.shared_prompt),
            turns: optional("turns", self.turns, 1.0..=10_000.0)?.unwrap_or(usual.turns),
            pause: optional("pause", self.pause, Time::MILLISECOND..=Time::DAY)?
                .unwrap_or(usual.pause),
        };
        let has_turns = reuse.turns > 1.0;
        unused(
            &[("pause", self.pause.is_some() && !has_turns)],
            "with `turns` above 1",
        )?;
        if reuse.shared_prompt == 0 && !has_turns {
            let help = "state some, as in `reuse = { shared_prompt = 2000, turns = 4 }`";
            return Err(Error::new("this `reuse` reuses nothing").help(help));
        }
        Ok(reuse)
    }
}
