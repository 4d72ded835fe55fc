//! TOML with comments. Users' words go through here, so none can become a key or a line of its own.

use std::path::Path;

use indexmap::IndexSet;
use toml::Value;

use crate::diagnostic::printable;
use crate::profile::inputs::Source;
use crate::units::Time;

#[derive(Default)]
pub(super) struct Text {
    pub written: String,
    pub guesses: usize,
}

impl Text {
    pub fn comment(&mut self, words: &str) {
        self.written += &format!("# {}\n", printable(words));
    }

    fn line(&mut self, line: &str, comment: &str) {
        self.written += &if comment.is_empty() {
            format!("{line}\n")
        } else {
            format!("{line:<38} # {}\n", printable(comment))
        };
    }

    /// `name` is made of bare keys.
    pub fn table(&mut self, name: &str, comment: &str) {
        self.written.push('\n');
        self.line(&format!("[{name}]"), comment);
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>, comment: &str) {
        self.line(&format!("{key} = {}", value.into()), comment);
    }

    /// An item on each line.
    pub fn set_list(&mut self, key: &str, items: impl IntoIterator<Item = Value>, comment: &str) {
        self.line(&format!("{key} = ["), comment);
        self.written
            .extend(items.into_iter().map(|item| format!("  {item},\n")));
        self.written += "]\n";
    }

    pub fn guess(&mut self, key: &str, value: impl Into<Value>, advice: &str) {
        self.guesses += 1;
        self.set(key, value, &format!("GUESS: {advice}"));
    }
}

pub(super) fn inline(entries: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    Value::Table(
        entries
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
    )
}

/// The value of a `trace` key, for a study in `folder`.
pub(super) fn trace(source: &Source, folder: &Path) -> Value {
    let absolute = |path: &Path| {
        std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned())
    };
    let relative = |path: &str| {
        let path = absolute(Path::new(path));
        Value::from(
            path.strip_prefix(absolute(folder))
                .unwrap_or(&path)
                .to_string_lossy()
                .into_owned(),
        )
    };
    if source.keys.is_empty() {
        return relative(&source.path);
    }
    let mut keys = source.keys.clone();
    if let Some(nodes) = keys.get("nodes").and_then(Value::as_str).map(relative) {
        keys.insert("nodes".to_owned(), nodes);
    }
    let path = (!source.path.is_empty()).then(|| ("path".to_owned(), relative(&source.path)));
    Value::Table(path.into_iter().chain(keys).collect())
}

/// A user's word as a key, in quotes if it needs them.
pub(super) fn key(word: &str) -> String {
    let is_bare = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    // A JSON string is a TOML key too, once DEL is escaped.
    if is_bare {
        word.to_owned()
    } else {
        serde_json::Value::from(word)
            .to_string()
            .replace('\u{7f}', "\\u007f")
    }
}

/// A bare key made from `words` that is not `taken` yet.
pub(super) fn unique(words: &str, taken: &mut IndexSet<String>) -> String {
    let words = words
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(6);
    let stem = words.collect::<Vec<_>>().join("-").to_lowercase();
    let stem = if stem.is_empty() {
        "work".to_owned()
    } else {
        stem
    };
    let mut names = (1..).map(|number| {
        if number == 1 {
            stem.clone()
        } else {
            format!("{stem}-{number}")
        }
    });
    names
        .find(|name| taken.insert(name.clone()))
        .unwrap_or(stem)
}

/// The shortest round time that is at least `time`, and how to write it.
pub(super) fn round_up(time: Time) -> (Time, String) {
    let ladders: [(Time, &str, &[u64]); 4] = [
        (Time::MILLISECOND, "ms", &[10, 20, 50, 75, 100, 200, 500]),
        (Time::SECOND, "s", &[1, 2, 3, 5, 10, 20, 30]),
        (Time::MINUTE, "m", &[1, 2, 5, 10, 15, 30]),
        (Time::HOUR, "h", &[1, 2, 4, 8, 12]),
    ];
    let rungs = ladders
        .into_iter()
        .flat_map(|(unit, name, counts)| counts.iter().map(move |count| (unit, name, *count)));
    let days = (
        Time::DAY,
        "d",
        time.min(Time::LONGEST).nanos().div_ceil(Time::DAY.nanos()),
    );
    let (unit, name, count) = rungs
        .into_iter()
        .find(|(unit, _, count)| *unit * *count >= time)
        .unwrap_or(days);
    (unit * count, format!("{count}{name}"))
}
