//! Helpers for putting users' words into messages.

use std::borrow::Cow;

const ALIKE: f64 = 0.65;

/// Replaces control and text-direction codes, so that a name from a file cannot drive the terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(is_unsafe) {
        Cow::Owned(text.replace(is_unsafe, "\u{fffd}"))
    } else {
        Cow::Borrowed(text)
    }
}

/// The name that `typed` may be a slip for. Two swapped letters of four are near enough.
pub(super) fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(typed, name);
    let near = known.filter(|name| likeness(name) >= ALIKE);
    near.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The remedy for a name that is not among `known`: the nearest one, or else the choices.
pub(crate) fn suggest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 24;
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let typed = typed.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    let nearest = known
        .iter()
        .rev()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let extending: Vec<&str> = known
        .iter()
        .copied()
        .filter(|name| !typed.is_empty() && name.to_lowercase().starts_with(&typed))
        .collect();
    let list = |names: &[&str]| {
        let shown: Vec<String> = names
            .iter()
            .take(MOST_LISTED)
            .map(|name| format!("`{name}`"))
            .collect();
        shown.join(", ")
            + if names.len() > MOST_LISTED {
                ", ..."
            } else {
                ""
            }
    };
    match nearest {
        None => "none is defined".to_owned(),
        Some(_) if extending.len() > 1 => format!("did you mean one of {}?", list(&extending)),
        Some(_) if extending.len() == 1 => format!("did you mean `{}`?", extending[0]),
        Some(name) if likeness(name) >= ALIKE => format!("did you mean `{name}`?"),
        Some(_) => format!("use one of {}", list(&known)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_become_visible() {
        assert_eq!(printable("a\u{1b}[2Jb"), "a\u{fffd}[2Jb");
    }

    #[test]
    fn near_miss_is_suggested_and_far_miss_lists_the_choices() {
        assert_eq!(
            suggest("suply", ["node", "supply"]),
            "did you mean `supply`?"
        );
        assert_eq!(
            suggest("zebra", ["node", "supply"]),
            "use one of `node`, `supply`"
        );
        assert_eq!(
            suggest("h100", ["h100-sxm", "h100-nvl", "t4"]),
            "did you mean one of `h100-sxm`, `h100-nvl`?"
        );
    }
}
