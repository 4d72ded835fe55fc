//! A document as Markdown, with a file for each chart.

use super::document::{Block, Document, runs};
use super::grid::Grid;
use crate::diagnostic::printable;

/// `STEM.md`, then `STEM-1.svg` and so on, each with its text.
pub(super) fn files(document: &Document, stem: &str) -> Vec<(String, String)> {
    let mut charts = Vec::new();
    let mut paragraphs = vec![
        format!("# {}", escaped(&document.title)),
        escaped(&document.subtitle),
    ];
    for chapter in &document.chapters {
        paragraphs.push(format!("## {}", escaped(&chapter.title)));
        paragraphs.extend(
            chapter
                .blocks
                .iter()
                .map(|content| block(content, stem, &mut charts)),
        );
    }
    [(format!("{stem}.md"), paragraphs.join("\n\n") + "\n")]
        .into_iter()
        .chain(charts)
        .collect()
}

pub(super) fn chart_file(stem: &str, number: usize) -> String {
    format!("{stem}-{number}.svg")
}

fn block(block: &Block, stem: &str, files: &mut Vec<(String, String)>) -> String {
    let list = |items: Vec<String>| {
        items
            .iter()
            .map(|item| format!("- {item}"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let plain_list = |items: &[String]| list(items.iter().map(|item| prose(item)).collect());
    match block {
        Block::Answer(text) => format!("**{}**", prose(text)),
        Block::Caution(heading, points) => {
            format!(
                "> **{heading}**\n>\n> {}",
                plain_list(points).replace('\n', "\n> ")
            )
        }
        Block::Figures(figures) => list(
            figures
                .iter()
                .map(|figure| format!("{}: **{}**", escaped(&figure.label), escaped(&figure.value)))
                .collect(),
        ),
        Block::Facts(facts) => {
            let facts = facts
                .iter()
                .map(|(question, answer)| format!("**{question}.** {}", prose(answer)));
            facts.collect::<Vec<_>>().join("\n\n")
        }
        Block::Heading(text) => format!("### {}", escaped(text)),
        Block::Text(text) | Block::Note(text) => prose(text),
        Block::List(items) => plain_list(items),
        Block::Table(grid) => table(grid),
        Block::Charts(charts) => {
            let links = charts.iter().map(|chart| {
                let name = chart_file(stem, files.len() + 1);
                files.push((name.clone(), chart.file()));
                format!(
                    "![{}]({name})\n\n{}",
                    escaped(&chart.title),
                    prose(&chart.note)
                )
                .trim_end()
                .to_owned()
            });
            links.collect::<Vec<_>>().join("\n\n")
        }
        Block::Listing(name, text) => text.lines().fold(escaped(name) + "\n", |all, line| {
            all + "\n    " + &printable(line)
        }),
    }
}

fn table(grid: &Grid) -> String {
    let columns = grid.columns();
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let head = [
        line(
            columns
                .iter()
                .map(|column| column.heading.to_owned())
                .collect(),
        ),
        line(
            columns
                .iter()
                .map(|column| if column.is_number { "--:" } else { "---" }.to_owned())
                .collect(),
        ),
    ];
    let rows = grid.rows.iter().map(|row| {
        line(
            columns
                .iter()
                .map(|column| escaped(column.cell(row)))
                .collect(),
        )
    });
    head.into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

fn prose(text: &str) -> String {
    let text = printable(text.trim_start());
    let set = |(run, is_quoted)| {
        if is_quoted {
            format!("`{run}`")
        } else {
            escaped(run)
        }
    };
    runs(&text).into_iter().map(set).collect()
}

/// Also breaks up what a reader would make into a list or a link.
fn escaped(text: &str) -> String {
    let (text, mut escaped) = (printable(text), String::new());
    for (at, letter) in text.char_indices() {
        let before = &text[..at];
        let after = &text[at + letter.len_utf8()..];
        let ends_a_number =
            || !before.is_empty() && before.bytes().all(|byte| byte.is_ascii_digit());
        let is_markup = match letter {
            '-' | '+' => before.is_empty(),
            '.' | ')' => (ends_a_number() && after.starts_with(' ')) || before.ends_with("www"),
            ':' => after.starts_with("//"),
            _ => "\\`*_[]<>|&#~$@!".contains(letter),
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([letter]));
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_names_is_escaped_and_figures_are_left_alone() {
        assert_eq!(
            prose("1. [a](http://b) <i>|"),
            r"1\. \[a\](http\://b) \<i\>\|"
        );
        assert_eq!(prose("1.5 kW, see `a_b`"), "1.5 kW, see `a_b`");
        assert_eq!(prose("a`b"), r"a\`b");
    }
}
