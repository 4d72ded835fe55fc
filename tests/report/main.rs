//! The reports, as the command saves them.

mod browser;
mod files;
#[path = "../studies/lab.rs"]
#[expect(dead_code, reason = "the studies' tests use the rest")]
mod lab;
mod pages;
mod samples;
mod workbook;

/// Tests that need Chromium or LibreOffice run only on request.
fn has_tools() -> bool {
    let is_asked = std::env::var_os("GPUPLAN_TEST_TOOLS").is_some();
    if !is_asked {
        eprintln!("skipped: GPUPLAN_TEST_TOOLS is not set");
    }
    is_asked
}
