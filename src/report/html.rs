//! A document as one page that needs no network and no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::case::Grid;
use super::document::{Block, Document, runs};
use crate::diagnostic::printable;

/// A table with more columns becomes a list of cards on a phone.
const NARROW_COLUMNS: usize = 3;
/// A table with no more rows is kept on one sheet of paper.
const SHORT_ROWS: usize = 8;
const LEAST_PARTS_FOR_CONTENTS: usize = 5;

pub(crate) fn of(document: &Document) -> String {
    let parts = || document.parts.iter().enumerate();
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
                    @for (index, part) in parts() {
                        section id={ "part-" (index) } {
                            h2 { (printable(&part.title)) }
                            @for it in &part.blocks { "\n" (block(it)) }
                        }
                        @if index == 0 && document.parts.len() >= LEAST_PARTS_FOR_CONTENTS {
                            nav aria-label="Contents" {
                                @for (index, part) in parts().skip(1) {
                                    a href={ "#part-" (index) } { (printable(&part.title)) }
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
                @for it in figures { div { dt { (printable(&it.label)) } dd { (printable(&it.value)) } } }
            },
            Block::Facts(facts) => dl.facts {
                @for (question, answer) in facts { div { dt { (question) } dd { (prose(answer)) } } }
            },
            Block::Heading(text) => h3 { (printable(text)) },
            Block::Text(text) => p { (prose(text)) },
            Block::Note(text) => p.note { (prose(text)) },
            Block::List(items) => (list(items)),
            Block::Table(grid) => (table(grid)),
            Block::Charts(charts) => div.charts { @for chart in charts { (chart.figure()) } },
            Block::Listing(name, text) => {
                h4 { (printable(name)) }
                pre { @for line in text.lines() { (printable(&line.replace('\t', "    "))) "\n" } }
            },
        }
    }
}

fn table(grid: &Grid) -> Markup {
    let columns = grid.columns();
    html! {
        table.wide[columns.len() > NARROW_COLUMNS].short[grid.rows.len() <= SHORT_ROWS] {
            thead { tr { @for it in &columns { th class=[it.is_number.then_some("number")] { (it.heading) } } } }
            tbody {
                @for row in &grid.rows {
                    tr {
                        @for it in &columns {
                            td class=[it.is_number.then_some("number")] data-label=(it.heading) {
                                @if !it.cell(row).is_empty() { span { (prose(it.cell(row))) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
