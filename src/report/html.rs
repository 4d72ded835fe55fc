//! A document as one page that needs no network and no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::document::{Block, Document, runs};
use super::grid::{Column, Grid};
use crate::diagnostic::printable;

/// A table with more columns becomes a list of cards on a phone.
const NARROW_COLUMNS: usize = 3;
/// A table with no more rows is kept on one sheet of paper.
const SHORT_ROWS: usize = 8;
const LONG_WORD: usize = 18;
const LEAST_CHAPTERS_FOR_CONTENTS: usize = 5;

pub(crate) fn render(document: &Document) -> String {
    let chapters = || document.chapters.iter().enumerate();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                // Without an icon of its own, a browser asks the server for one.
                link rel="icon" href="data:,";
                title { (printable(&document.title)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { h1 { (printable(&document.title)) } p.note { (printable(&document.subtitle)) } }
                main {
                    @for (index, chapter) in chapters() {
                        section id={ "part-" (index) } {
                            h2 { (printable(&chapter.title)) }
                            @for content in &chapter.blocks { "\n" (block(content)) }
                        }
                        @if index == 0 && document.chapters.len() >= LEAST_CHAPTERS_FOR_CONTENTS {
                            nav aria-label="Contents" {
                                @for (index, chapter) in chapters().skip(1) {
                                    a href={ "#part-" (index) } { (printable(&chapter.title)) }
                                }
                            }
                        }
                    }
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn prose(text: &str) -> Markup {
    html! { @for (run, is_quoted) in runs(&printable(text)) { @if is_quoted { code { (run) } } @else { (run) } } }
}

fn block(block: &Block) -> Markup {
    let list = |items: &[String]| html! { ul { @for item in items { li { (prose(item)) } } } };
    html! {
        @match block {
            Block::Answer(text) => p.answer { (prose(text)) },
            Block::Caution(heading, points) => aside { strong { (heading) } (list(points)) },
            Block::Figures(figures) => dl.figures {
                @for figure in figures { div { dt { (printable(&figure.label)) } dd { (printable(&figure.value)) } } }
            },
            Block::Facts(facts) => dl.facts {
                @for (question, answer) in facts { div { dt { (question) } dd { (prose(answer)) } } }
            },
            Block::Heading(text) => h3 { (printable(text)) },
            Block::Text(text) => p { (prose(text)) },
            Block::Note(text) => p.note { (prose(text)) },
            Block::List(items) => (list(items)),
            Block::Table(grid) => (table(grid)),
            Block::Charts(charts) => @for pair in charts.chunks(2) {
                div class={ "charts" @if charts.len() > 1 { " paired" } } { @for chart in pair { (chart.figure()) } }
            },
            Block::Listing(name, text) => {
                h4 { (printable(name)) }
                pre { @for line in text.lines() { (printable(&line.replace('\t', "    "))) "\n" } }
            },
        }
    }
}

/// Only a cell with a long word may be broken inside one, which keeps narrow columns legible.
fn class(column: &Column, cell: &str) -> Option<&'static str> {
    let is_long = cell
        .split([' ', '-'])
        .any(|word| word.chars().count() > LONG_WORD);
    if is_long {
        Some("long")
    } else {
        column.is_number.then_some("number")
    }
}

fn table(grid: &Grid) -> Markup {
    let columns = grid.columns();
    html! {
        table.wide[columns.len() > NARROW_COLUMNS].short[grid.rows.len() <= SHORT_ROWS] {
            thead { tr { @for column in &columns { th class=[column.is_number.then_some("number")] { (column.heading) } } } }
            tbody {
                @for (index, row) in grid.rows.iter().enumerate() {
                    tr class=[(grid.key_row == Some(index)).then_some("key")] {
                        @for column in &columns {
                            td class=[class(column, column.cell(row))] data-label=(column.heading) {
                                @if !column.cell(row).is_empty() { span { (prose(column.cell(row))) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
