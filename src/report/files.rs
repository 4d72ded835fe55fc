//! Which files each kind of results becomes.

use super::{designs_csv, html, markdown, procurement};
use crate::diagnostic::Result;
use crate::plan::results::Results;

const MEMO: &str = "decision";

/// A page, and the files that go with it.
pub(crate) struct Files {
    /// The page's name without its extension.
    pub stem: &'static str,
    pub page: String,
    pub others: Vec<(String, Vec<u8>)>,
    /// Files that other results of this kind would have had, each with how our own copy of it starts.
    pub absent: Vec<(String, &'static str)>,
}

pub(crate) fn of_study(results: &Results) -> Result<Files> {
    let mut texts = vec![("designs.csv".to_owned(), designs_csv::of(results))];
    texts.extend(markdown::files(&procurement::memo(results), MEMO));
    let charts = (1..=procurement::MOST_MEMO_CHARTS)
        .map(|number| (markdown::chart_file(MEMO, number), super::chart::FILE_START));
    let absent = charts.filter(|(name, _)| texts.iter().all(|(written, _)| written != name)).collect();
    let others = texts.into_iter().map(|(name, text)| (name, text.into_bytes())).collect();
    Ok(Files { stem: "report", page: html::of(&procurement::report(results)), others, absent })
}
