//! Which files each kind of results becomes.

use super::{
    designs_csv, html, knee, knee_page, markdown, operator, procurement, profile_page,
    serve_script, workbook,
};
use crate::diagnostic::Result;
use crate::knee::KneeResults;
use crate::profile::Profile;
use crate::results::Results;

const MEMO: &str = "decision";
/// How many settings for the device plugin are looked for when an earlier answer's are cleared
/// away.
const MOST_PLUGIN_FILES: usize = 16;

/// A page, and the files that go with it.
pub(crate) struct Files {
    /// The page's name without its extension.
    pub stem: &'static str,
    pub page: String,
    pub others: Vec<(String, Vec<u8>)>,
    /// Files that other results of this kind would have had. A layout left from an earlier answer
    /// could be applied by mistake.
    pub absent: Vec<String>,
}

pub(crate) fn for_study(results: &Results) -> Result<Files> {
    let designs = designs_csv::grid(results);
    let mut texts = vec![("designs.csv".to_owned(), designs_csv::render(&designs))];
    texts.extend(markdown::files(&procurement::memo(results), MEMO));
    texts.extend(results.best().into_iter().flat_map(operator::files));
    texts.extend(results.best().and_then(serve_script::file));
    let charts =
        (1..=procurement::MOST_MEMO_CHARTS).map(|number| markdown::chart_file(MEMO, number));
    let settings = (1..=MOST_PLUGIN_FILES)
        .map(operator::plugin_file)
        .chain([operator::MIG_FILE, serve_script::FILE].map(str::to_owned));
    let optional = charts.chain(settings);
    let absent = optional
        .filter(|name| texts.iter().all(|(written, _)| written != name))
        .collect();
    let mut others: Vec<_> = texts
        .into_iter()
        .map(|(name, text)| (name, text.into_bytes()))
        .collect();
    others.push((
        "report.xlsx".to_owned(),
        workbook::render(results, &designs)?,
    ));
    Ok(Files {
        stem: "report",
        page: html::render(&procurement::report(results)),
        others,
        absent,
    })
}

pub(crate) fn for_profile(profile: &Profile) -> Files {
    Files {
        stem: "profile",
        page: html::render(&profile_page::document(profile)),
        others: Vec::new(),
        absent: Vec::new(),
    }
}

pub(crate) fn for_knee(results: &KneeResults) -> Files {
    let others = vec![(
        "knee-curves.csv".to_owned(),
        knee::curves(results).into_bytes(),
    )];
    Files {
        stem: "knee",
        page: html::render(&knee_page::document(results)),
        others,
        absent: Vec::new(),
    }
}
