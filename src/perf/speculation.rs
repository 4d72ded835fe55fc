//! Speculative decoding: a step drafts several tokens, verifies them together, and keeps some.

use crate::catalog::{Drafts, Model};
use crate::diagnostic::{Error, Result, optional, within};
use crate::units::{Exact, rounded};

const MOST_DRAFTS: u32 = 64;
const MOST_VERIFIED: u32 = 1024;
/// Fitted to DeepSeek V4 Pro, the weakest drafter in InferenceX's acceptance lengths.
const WEAKEST: Drafts = Drafts {
    first: 0.82,
    later: 0.5,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Speculation {
    pub draft_tokens: u32,
    /// For each sequence in a step. A tree of drafts has more than a chain.
    pub verified_tokens: u32,
    /// Accepted drafts, and the one token that every step yields.
    pub tokens_per_step: Option<Exact>,
}

impl Speculation {
    /// None without drafts.
    pub fn new(draft_tokens: Option<u32>, tokens_per_step: Option<f64>) -> Result<Option<Self>> {
        let draft_tokens = optional("draft_tokens", draft_tokens, 0..=MOST_DRAFTS)?.unwrap_or(0);
        if draft_tokens == 0 && tokens_per_step.is_some_and(|tokens| tokens != 1.0) {
            return Err(Error::new("`tokens_per_step` has no effect without drafts")
                .help("add `draft_tokens`, or remove it")
                .under("tokens_per_step"));
        }
        let most = f64::from(draft_tokens + 1);
        let tokens_per_step = optional("tokens_per_step", tokens_per_step, 1.0..=most)?.map(Exact);
        Ok((draft_tokens > 0).then_some(Self {
            draft_tokens,
            verified_tokens: draft_tokens + 1,
            tokens_per_step,
        }))
    }

    pub fn verifying(self, tokens: u32) -> Result<Self> {
        let verified_tokens = within("verified_tokens", tokens, 1..=MOST_VERIFIED)?;
        Ok(Self {
            verified_tokens,
            ..self
        })
    }

    /// As stated, or else as the model's drafts are accepted.
    pub(super) fn tokens(self, model: Option<&Model>) -> f64 {
        let drafts = model.and_then(|model| model.drafts).unwrap_or(WEAKEST);
        let chances =
            (0..self.draft_tokens).map(|place| drafts.first * drafts.later.powi(place as i32));
        self.tokens_per_step
            .map_or_else(|| 1.0 + chances.sum::<f64>(), |tokens| tokens.0)
    }

    /// What results must say of a yield that was not stated.
    pub(super) fn assumption(self, model: Option<&Model>) -> Option<String> {
        let tokens = rounded(self.tokens(model), 2);
        self.tokens_per_step
            .is_none()
            .then(|| format!("assumes {tokens} tokens a step"))
    }
}
