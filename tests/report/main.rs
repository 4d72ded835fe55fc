//! The reports, as the command saves them.

mod browser;
mod files;
#[path = "../studies/lab.rs"]
#[expect(dead_code, reason = "the studies' tests use the rest")]
mod lab;
mod pages;
mod samples;
mod workbook;

/// For the tests that are ignored unless asked for, so that a missing program is named.
#[track_caller]
fn require(program: &str) {
    assert!(
        which::which(program).is_ok(),
        "this test needs `{program}` on the PATH"
    );
}
