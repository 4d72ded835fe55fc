//! A TOML file that can point at the line of any key, so that the code that checks values need not
//! carry places.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};
use toml::{Spanned, Value};

use super::{Error, Override, Place, Result, follow, read_whole, suggest};

#[derive(Clone, Debug)]
pub(crate) struct TomlFile {
    pub path: PathBuf,
    pub text: String,
    /// From the command line, in the order in which they apply.
    pub overrides: Vec<Override>,
}

impl TomlFile {
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        Self {
            path: path.into(),
            text: text.to_owned(),
            overrides: Vec::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = read_whole(path, "a study or a file that one includes", 16)?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()]
                .split(|byte| *byte == b'\n')
                .count();
            Error::new("the file is not UTF-8 text")
                .at(Place::line(path, line))
                .help("save it as UTF-8")
        })?;
        Ok(Self::new(path, text.trim_start_matches('\u{feff}')))
    }

    /// Paths in the file are relative to it.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// With the overrides.
    pub fn table(&self) -> Result<toml::Table> {
        let mut root = Value::Table(self.as_typed()?);
        for change in &self.overrides {
            change.apply(&mut root)?;
        }
        let Value::Table(table) = root else {
            unreachable!("an override has a key, so it leaves the root a table")
        };
        Ok(table)
    }

    fn as_typed(&self) -> Result<toml::Table> {
        self.text.parse().map_err(|error: toml::de::Error| {
            let place = Place::in_text(&self.path, &self.text, error.span().unwrap_or_default());
            let help = "mend the TOML; text and durations go in quotes, as in `horizon = \"30d\"`";
            Error::new(error.message().replace('\n', "; "))
                .at(place)
                .help(help)
        })
    }

    /// Gives an error the place of the deepest of its keys that the file has, or of the flag that
    /// set it.
    pub fn locate(&self, error: Error) -> Error {
        let mut error = error.with_paths_relative_to(&self.path);
        if error.has_place() {
            return error;
        }
        let mut keys = error.keys().to_vec();
        let marks_key = error.cause().starts_with(UNKNOWN_KEY);
        if let (Ok(typed), Ok(changed)) = (self.as_typed(), self.table()) {
            if let Some(ancestor) = inherited_from(&changed.into(), &keys) {
                error = error.label(format!("`{}` inherits this", keys[1]));
                keys[1] = ancestor;
            }
            let typed = Value::Table(typed);
            if let Some(change) = self.override_at(&keys, &typed) {
                return at_flag(error, change, &keys, &typed);
            }
            let mut overrides = self.overrides.iter();
            if let Some(change) = overrides.rfind(|change| change.keys.starts_with(&keys)) {
                error = error.label(format!("changed by --set {}", change.typed));
            }
        }
        let Ok(root) = DeTable::parse(&self.text) else {
            return error.at(Place::file(&self.path));
        };
        let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
        let place = deepest(&root, &keys, marks_key)
            .map(|(_, span)| Place::in_text(&self.path, &self.text, span));
        error.at(place.unwrap_or_else(|| Place::file(&self.path)))
    }

    /// The last that gave the value at `keys`, or that made a table which they lead to or through.
    fn override_at(&self, keys: &[String], typed: &Value) -> Option<&Override> {
        let (in_file, _) = follow(typed, keys);
        let shared = |change: &Override| {
            let pairs = change.keys.iter().zip(keys);
            pairs.take_while(|(own, other)| own == other).count()
        };
        self.overrides
            .iter()
            .filter(|change| keys.starts_with(&change.keys) || shared(change) > in_file)
            .max_by_key(|change| shared(change))
    }
}

fn at_flag(error: Error, change: &Override, keys: &[String], typed: &Value) -> Error {
    let is_unknown = error.cause().starts_with(UNKNOWN_KEY);
    let depth = keys.len() - usize::from(is_unknown);
    if keys.starts_with(&change.keys) && depth >= change.keys.len() {
        return error.at(change.place_of_value());
    }
    match change.near_miss(typed).filter(|_| !is_unknown) {
        Some((added, known)) => {
            error.label(format!("this adds `{added}`; did you mean `{known}`?"))
        }
        None => error,
    }
    .at(change.place_of_key())
}

/// The design that a key stands in, if the one that `keys` name has it only through `extends`.
fn inherited_from(root: &Value, keys: &[String]) -> Option<String> {
    let [table, name, rest @ ..] = keys else {
        return None;
    };
    let designs = root.get(table)?.as_table()?;
    let parent =
        |design: &(&String, &Value)| designs.get_key_value(design.1.get("extends")?.as_str()?);
    let mut lineage =
        std::iter::successors(designs.get_key_value(name), parent).take(designs.len());
    let (holder, _) = lineage.find(|(_, design)| follow(design, rest).0 == rest.len())?;
    (holder != name).then(|| holder.clone())
}

/// How many of the keys were found, and the place of the last.
fn deepest(
    value: &Spanned<DeValue>,
    keys: &[String],
    marks_key: bool,
) -> Option<(usize, Range<usize>)> {
    let (key, rest) = keys.split_first()?;
    let (name, child) = match value.get_ref() {
        DeValue::Array(items) => (None, items.get(key.parse::<usize>().ok()?)?),
        DeValue::Table(table) => match table.iter().find(|(name, _)| name.get_ref() == key) {
            Some((name, child)) => (Some(name.span()), child),
            // The key may stand in one of the tables that a sweep tries.
            None => {
                let tried = value
                    .get_ref()
                    .get("try")?
                    .get_ref()
                    .as_array()?
                    .iter()
                    .rev();
                return tried
                    .filter_map(|table| deepest(table, keys, marks_key))
                    .max_by_key(|(depth, _)| *depth);
            }
        },
        _ => return None,
    };
    let own = name
        .filter(|_| marks_key || child.get_ref().is_table())
        .unwrap_or(child.span());
    Some(deepest(child, rest, marks_key).map_or((1, own), |(depth, span)| (depth + 1, span)))
}

const UNKNOWN_KEY: &str = "unknown key";

/// An error is under the keys that lead to the value at fault.
pub(crate) fn from_toml<T: DeserializeOwned>(value: impl Into<toml::Value>) -> Result<T> {
    serde_path_to_error::deserialize(value.into()).map_err(|error| {
        let keys: Vec<String> = error.path().iter().map(|key| key.to_string()).collect();
        let index = |key: &str| key.strip_prefix('[')?.strip_suffix(']').map(str::to_owned);
        keys.iter()
            .rev()
            .fold(reworded(error.inner().message()), |error, key| {
                error.under(index(key).as_ref().unwrap_or(key))
            })
    })
}

/// Puts serde's messages in the user's terms, and gives them a remedy.
fn reworded(message: &str) -> Error {
    let unknown = [
        ("unknown field `", UNKNOWN_KEY),
        ("unknown variant `", "unknown value"),
    ];
    for (start, what) in unknown {
        if let Some((typed, known)) = message
            .strip_prefix(start)
            .and_then(|rest| rest.rsplit_once("`, expected"))
        {
            return Error::new(format!("{what} `{typed}`"))
                .help(suggest(typed, known.split('`').skip(1).step_by(2)));
        }
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        return Error::new(format!("{key} is missing"))
            .help("add it; docs/study.md lists every key");
    }
    let error = Error::from_line(message);
    let Some((found, wanted)) = message
        .rsplit_once(", expected ")
        .filter(|_| error.remedy().is_none())
    else {
        return if error.remedy().is_some() {
            error
        } else {
            error.help("docs/study.md lists every key")
        };
    };
    let wanted = match wanted {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number of zero or more",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        "a sequence" => "a list in [ ]",
        "a boolean" => "true or false",
        "a string" => "text in quotes",
        _ if wanted == "a map" || wanted.starts_with("struct ") => "a table in { }",
        _ => wanted,
    };
    let found = found
        .split_once(": ")
        .map_or(found, |(_, found)| found)
        .replace("sequence", "a list")
        .replace("map", "a table");
    Error::new(format!("{found} cannot be used here")).help(format!("give {wanted}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "only its errors are looked at")]
    struct Outer {
        counts: Vec<u32>,
    }

    fn error_in(text: &str) -> String {
        let file = TomlFile::new("a.toml", text);
        file.locate(from_toml::<Outer>(file.table().unwrap()).unwrap_err())
            .to_string()
    }

    #[test]
    fn misspelt_key_is_underlined_and_corrected() {
        let shown = error_in("\ncouts = [1]");
        assert!(
            shown.contains("a.toml:2:1") && shown.contains("did you mean `counts`?"),
            "{shown}"
        );
    }

    #[test]
    fn bad_item_of_a_list_is_underlined() {
        let shown = error_in("counts = [1, -2]");
        assert!(
            shown.contains("a.toml:1:14") && shown.contains("a whole number of zero or more"),
            "{shown}"
        );
    }
}
