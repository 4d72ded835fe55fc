//! The one error type: a cause, the place in the user's file, and a way out.

use std::fmt;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::printable;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Input that cannot be used. Its `Display` shows the file, the line, the cause and a remedy.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Default)]
struct Details {
    cause: String,
    label: Option<String>,
    help: Option<String>,
    place: Option<Place>,
    keys: Vec<String>,
    is_of_missing_file: bool,
}

/// Where in a file something stands.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    path: PathBuf,
    line: Option<usize>,
    /// The line's text, and the bytes of it to underline.
    excerpt: Option<(String, Range<usize>)>,
}

impl Place {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            line: None,
            excerpt: None,
        }
    }

    /// Lines count from 1.
    pub fn line(path: &Path, line: usize) -> Self {
        Self {
            line: Some(line),
            ..Self::file(path)
        }
    }

    /// Underlines the bytes `span` of `text`, which is the whole of that line.
    pub fn excerpt(path: &Path, line: usize, text: &str, span: Range<usize>) -> Self {
        let start = text.floor_char_boundary(span.start);
        let end = text.floor_char_boundary(span.end).max(start);
        let clean = |part: &str| printable(&part.replace('\t', " ")).into_owned();
        let before = clean(&text[..start]);
        let marked = clean(&text[start..end]);
        let after = clean(&text[end..]);
        let span = before.len()..before.len() + marked.len();
        Self {
            excerpt: Some((before + &marked + &after, span)),
            ..Self::line(path, line)
        }
    }

    /// Underlines the bytes `span` of a whole file's `text`, as far as the end of the line that
    /// they start on.
    pub fn in_text(path: &Path, text: &str, span: Range<usize>) -> Self {
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or("");
        let number = text[..line_start].matches('\n').count() + 1;
        Self::excerpt(
            path,
            number,
            line,
            start - line_start..span.end.saturating_sub(line_start),
        )
    }
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(Box::new(Details {
            cause: cause.into(),
            ..Details::default()
        }))
    }

    /// A file that could not be read or written; `action` is the verb.
    pub(crate) fn io(action: &str, path: &Path, error: &std::io::Error) -> Self {
        let help = match error.kind() {
            ErrorKind::NotFound => "check the path",
            ErrorKind::StorageFull => "free some space, or choose another place",
            ErrorKind::NotADirectory => {
                "part of this path is a file, not a folder; choose another path"
            }
            ErrorKind::IsADirectory => "this is a folder; name a file",
            _ => "check the path and its permissions",
        };
        let found = Self::new(format!("cannot {action} {}: {error}", path.display())).help(help);
        if error.kind() == ErrorKind::NotFound {
            found.of_missing_file()
        } else {
            found
        }
    }

    pub(crate) fn of_missing_file(mut self) -> Self {
        self.0.is_of_missing_file = true;
        self
    }

    /// For an error that turns out to come from a TOML file, whose paths do not start where the
    /// user stands.
    pub(super) fn with_paths_relative_to(mut self, file: &Path) -> Self {
        if std::mem::take(&mut self.0.is_of_missing_file)
            && let Some(help) = &mut self.0.help
        {
            *help += &format!("; paths in {} are relative to that file", file.display());
        }
        self
    }

    pub(crate) fn help(mut self, remedy: impl Into<String>) -> Self {
        self.0.help = Some(remedy.into());
        self
    }

    /// Words to print under the underlined text.
    pub(crate) fn label(mut self, label: impl Into<String>) -> Self {
        self.0.label = Some(label.into());
        self
    }

    /// Sets the place, unless a more exact one is known already.
    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place.get_or_insert(place);
        self
    }

    /// Puts the error under a study key. Callers add the outer keys, and the study turns the path
    /// into a place.
    pub(crate) fn under(mut self, key: impl ToString) -> Self {
        self.0.keys.insert(0, key.to_string());
        self
    }

    pub(super) fn has_place(&self) -> bool {
        self.0.place.is_some()
    }

    pub(crate) fn keys(&self) -> &[String] {
        &self.0.keys
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    pub(crate) fn remedy(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// For serde, which carries only a string: `from_line` takes it apart again.
    pub(crate) fn to_line(&self) -> String {
        self.remedy().map_or_else(
            || self.0.cause.clone(),
            |help| format!("{}{HELP_MARK}{help}", self.0.cause),
        )
    }

    pub(crate) fn from_line(line: &str) -> Self {
        line.rsplit_once(HELP_MARK).map_or_else(
            || Self::new(line),
            |(cause, help)| Self::new(cause).help(help),
        )
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        let Details {
            cause,
            label,
            help,
            place,
            ..
        } = &*self.0;
        let mut group = Group::with_title(Level::ERROR.primary_title(printable(cause)));
        if let Some(place) = place {
            let path = printable(&place.path.to_string_lossy()).into_owned();
            group = match (&place.excerpt, place.line) {
                (Some((text, span)), Some(line)) => {
                    let mark = AnnotationKind::Primary
                        .span(span.clone())
                        .label(label.as_deref().map(printable));
                    group.element(
                        Snippet::source(text)
                            .path(path)
                            .line_start(line)
                            .annotation(mark),
                    )
                }
                (_, Some(line)) => group.element(Origin::path(path).line(line)),
                (_, None) => group.element(Origin::path(path)),
            };
        }
        if let Some(help) = help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        }
        .render(&[group])
    }
}

const HELP_MARK: &str = "; help: ";

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_shows_file_line_column_cause_and_remedy() {
        let place = Place::in_text(Path::new("study.toml"), "a = 1\nb = \"é\u{1b}\"\n", 10..15);
        let shown = Error::new("bad value")
            .help("mend it")
            .at(place)
            .to_string();
        for part in [
            "error: bad value",
            "study.toml:2:5",
            "b = \"é\u{fffd}\"",
            "help: mend it",
        ] {
            assert!(shown.contains(part), "{shown}");
        }
    }

    #[test]
    fn any_span_can_be_shown() {
        let text = "é\r\n\n漢字";
        for start in 0..text.len() + 2 {
            for end in 0..text.len() + 2 {
                assert!(
                    Error::new("x")
                        .at(Place::in_text(Path::new("f"), text, start..end))
                        .to_string()
                        .contains("f:")
                );
            }
        }
    }
}
