//! A TOML file that can point at the line of any key, so that the code that checks values need not
//! carry places.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Error, Place, Result, read_whole, suggest};

#[derive(Clone, Debug)]
pub(crate) struct TomlFile {
    pub path: PathBuf,
    pub text: String,
}

impl TomlFile {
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
        Ok(Self {
            path: path.to_owned(),
            text: text.trim_start_matches('\u{feff}').to_owned(),
        })
    }

    /// Paths in the file are relative to it.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn table(&self) -> Result<toml::Table> {
        self.text.parse().map_err(|error: toml::de::Error| {
            let place = Place::in_text(&self.path, &self.text, error.span().unwrap_or_default());
            let help = "mend the TOML; text and durations go in quotes, as in `horizon = \"30d\"`";
            Error::new(error.message().replace('\n', "; "))
                .at(place)
                .help(help)
        })
    }

    /// Gives an error the place of the deepest of its keys that the file has.
    pub fn locate(&self, error: Error) -> Error {
        let error = error.with_paths_relative_to(&self.path);
        let Ok(root) = DeTable::parse(&self.text) else {
            return error.at(Place::file(&self.path));
        };
        let root = Spanned::new(root.span(), DeValue::Table(root.into_inner()));
        let marks_key = error.cause().starts_with(UNKNOWN_KEY);
        let place = deepest(&root, error.keys(), marks_key)
            .map(|(_, span)| Place::in_text(&self.path, &self.text, span));
        error.at(place.unwrap_or_else(|| Place::file(&self.path)))
    }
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
        let file = TomlFile {
            path: "a.toml".into(),
            text: text.into(),
        };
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
