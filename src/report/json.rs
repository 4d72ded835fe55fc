//! Results as JSON.

pub(crate) fn render(results: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(results).expect("results have only text for keys") + "\n"
}
