//! Charts as SVG. Places across are shares of the width, so that a chart fits a phone while its
//! text keeps its size.

mod axis;
mod bars;
mod plot;
mod week;

pub(super) use axis::Axis;
pub(super) use bars::{Bar, Span, bars};
use maud::{Markup, html};
pub(super) use plot::{Mark, Plot, Series};
pub(super) use week::week;

use crate::diagnostic::printable;

pub(super) const INK: &str = "#1b2430";
pub(super) const BLUE: &str = "#004488";
pub(super) const GOLD: &str = "#ddaa33";
pub(super) const RED: &str = "#bb5566";
pub(super) const SKY: &str = "#b5d8f2";
pub(super) const GREY: &str = "#8f98a3";
pub(super) const PALE: &str = "#e9ecf0";
const SOFT: &str = "#55606e";
/// Each differs from the next in lightness, so that they stay apart in greyscale and for every kind
/// of colour vision.
pub(super) const COLOURS: [&str; 6] = [BLUE, GOLD, RED, SKY, "#2e2e2e", GREY];

/// The width of a chart in a file of its own, in pixels.
const FILE_WIDTH: u32 = 680;
const LINE_HEIGHT: u32 = 20;

pub(super) struct Chart {
    pub title: String,
    /// How to read it.
    pub note: String,
    /// A swatch, and what it stands for.
    legend: Vec<(Markup, String)>,
    /// Room for labels, in pixels.
    left: u32,
    right: u32,
    height: u32,
    drawing: Markup,
}

impl Chart {
    pub fn noted(self, note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..self
        }
    }

    pub fn figure(&self) -> Markup {
        html! {
            figure {
                figcaption { (printable(&self.title)) }
                div style={ "padding:4px " (self.right) "px 4px " (self.left) "px" } {
                    svg width="100%" height=(self.height) role="img" aria-label=(printable(&self.title))
                        font-size="12" fill=(INK) { (self.drawing) }
                }
                div.legend {
                    @for (swatch, name) in &self.legend {
                        span { svg width="24" height="12" aria-hidden="true" { (swatch) } (printable(name)) }
                    }
                }
                @if !self.note.is_empty() { p.note { (printable(&self.note)) } }
            }
        }
    }

    pub fn file(&self) -> String {
        let (top, margin) = (LINE_HEIGHT * 3 / 2, 8);
        let row = |index: usize| top + self.height + margin + LINE_HEIGHT * index as u32;
        let height = row(self.legend.len());
        let file = html! {
            svg xmlns="http://www.w3.org/2000/svg" class="gpuplan" width=(FILE_WIDTH) height=(height)
                viewBox={ "0 0 " (FILE_WIDTH) " " (height) } font-family="sans-serif" font-size="12" fill=(INK) {
                rect width="100%" height="100%" fill="#fff" {}
                text x=(margin) y=(LINE_HEIGHT) font-size="15" font-weight="bold" { (short(&self.title, 75)) }
                svg x=(margin + self.left) y=(top) width=(FILE_WIDTH - 2 * margin - self.left - self.right)
                    height=(self.height) overflow="visible" { (self.drawing) }
                @for (index, (swatch, name)) in self.legend.iter().enumerate() {
                    g transform={ "translate(" (margin) " " (row(index)) ")" } {
                        (swatch) text x="30" y="10" { (short(name, 95)) }
                    }
                }
            }
        };
        file.into_string() + "\n"
    }
}

fn across(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn pixels(amount: f64) -> String {
    format!("{amount:.1}")
}

fn patch(colour: &str) -> Markup {
    html! { rect x="4" y="0.5" width="16" height="11" fill=(colour) stroke=(SOFT) stroke-width="0.5" {} }
}

/// SVG does not wrap text, so a long name loses its middle. XML has no place for the last two
/// characters of a plane.
pub(super) fn short(text: &str, most: usize) -> String {
    let letters: Vec<char> = printable(text)
        .chars()
        .filter(|letter| !matches!(letter, '\u{fffe}' | '\u{ffff}'))
        .collect();
    if letters.len() <= most {
        return letters.into_iter().collect();
    }
    letters[..most / 2]
        .iter()
        .chain(&['…'])
        .chain(&letters[letters.len() - (most - 1) / 2..])
        .collect()
}
