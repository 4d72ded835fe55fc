//! Which rows of a gateway's log were work for a GPU.

use crate::table::{Cells, Table};
use crate::trace::fields::Field;
use crate::trace::mapping::Columns;
use crate::trace::tally::Tally;

/// In LiteLLM's log it says that the gateway gave a stored reply.
pub(super) const CACHE_HIT: &str = "cachehit";

pub(super) enum Outcome {
    Served,
    /// For want of capacity.
    Refused,
    LeftOut(&'static str),
}

const FAILED: Outcome = Outcome::LeftOut("failed");

fn by_status(status: &str) -> Outcome {
    match status
        .split(['.', ' '])
        .next()
        .and_then(|code| code.parse::<u16>().ok())
    {
        Some(408 | 429 | 503 | 504 | 529) => Outcome::Refused,
        Some(400..600) => FAILED,
        Some(_) => Outcome::Served,
        None => {
            let status = status.to_lowercase().replace(['_', '-', ' '], "");
            let says = |words: &[&str]| words.iter().any(|word| status.contains(word));
            if says(&[
                "ratelimit",
                "throttl",
                "overload",
                "reject",
                "refused",
                "timeout",
                "unavailable",
            ]) {
                Outcome::Refused
            } else if says(&["error", "fail", "invalid", "denied"]) && !says(&["noerror"]) {
                FAILED
            } else {
                Outcome::Served
            }
        }
    }
}

pub(super) struct Sorter<'c, 't> {
    columns: &'c Columns<'t>,
    /// Only in a log where some requests are posted, as inference is.
    method: Option<Cells<'t>>,
    cache_hit: Option<Cells<'t>>,
    has_tokens: bool,
}

impl<'c, 't> Sorter<'c, 't> {
    pub fn new(
        table: &'t Table,
        columns: &'c Columns<'t>,
        has_tokens: bool,
        tally: &mut Tally,
    ) -> Self {
        let has_posts = |cells: &Cells| {
            (0..table.rows()).any(|row| cells.text(row).eq_ignore_ascii_case("post"))
        };
        let is_lite_llm = ["calltype", "spend", "cachekey"]
            .iter()
            .any(|key| table.has(&[key]));
        let cache_hit = table.column(CACHE_HIT);
        if cache_hit.is_some() && !is_lite_llm {
            tally.note("`cache_hit` is not used. If it marks replies that needed no GPU, leave them out with `where`.");
        }
        Self {
            columns,
            method: columns.get(Field::Method).filter(has_posts),
            cache_hit: cache_hit.filter(|_| is_lite_llm),
            has_tokens,
        }
    }

    #[inline]
    pub fn outcome(&self, row: usize) -> Outcome {
        let only_reads = |cells: Cells| {
            ["get", "head", "options"]
                .iter()
                .any(|verb| cells.text(row).eq_ignore_ascii_case(verb))
        };
        if self.method.is_some_and(only_reads) && (!self.has_tokens || self.lacks_usage(row)) {
            return Outcome::LeftOut("not inference");
        }
        if self
            .cache_hit
            .is_some_and(|cells| matches!(cells.flag(row), Ok(Some(true))))
        {
            return Outcome::LeftOut("answered from the gateway's cache");
        }
        match self.by_statuses(row) {
            Outcome::Served if self.names_no_model(row) && self.lacks_usage(row) => {
                Outcome::LeftOut("not inference")
            }
            outcome => outcome,
        }
    }

    fn by_statuses(&self, row: usize) -> Outcome {
        let Some(cells) = self.columns.get(Field::Status) else {
            return Outcome::Served;
        };
        match cells.value(row) {
            None => Outcome::Served,
            // Envoy's code for a reply that never began. To gRPC, zero is success.
            Some("0") if cells.name().is("responsecode") => FAILED,
            Some(status) => match (
                by_status(status),
                self.columns.text(Field::ErrorCode, row).map(by_status),
            ) {
                (Outcome::LeftOut(_), Some(Outcome::Refused)) => Outcome::Refused,
                (outcome, _) => outcome,
            },
        }
    }

    fn names_no_model(&self, row: usize) -> bool {
        self.has_tokens
            && self
                .columns
                .get(Field::Model)
                .is_some_and(|cells| cells.value(row).is_none())
    }

    #[inline]
    pub fn lacks_usage(&self, row: usize) -> bool {
        let counts = [Field::InputTokens, Field::OutputTokens, Field::TotalTokens];
        counts.into_iter().all(|field| {
            self.columns
                .get(field)
                .is_none_or(|cells| cells.is_empty(row))
        })
    }
}
