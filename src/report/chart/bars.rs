//! Bars that lie across the page, each under its own label.

use maud::html;

use super::{BLUE, Chart, PALE, RED, SOFT, across, patch, short};

const PITCH: u32 = 40;
const THICKNESS: u32 = 18;
/// What a phone has room for.
const MOST_LETTERS: usize = 52;

pub(in crate::report) struct Bar {
    pub label: String,
    /// Written at the right, so that nothing has to be read from colour or length alone.
    pub value: String,
    pub spans: Vec<Span>,
}

/// From and to are shares of the width.
pub(in crate::report) struct Span {
    pub from: f64,
    pub to: f64,
    pub colour: &'static str,
    pub text: String,
}

impl Span {
    pub fn new(from: f64, to: f64, colour: &'static str) -> Self {
        let within = |share: f64| {
            if share.is_nan() {
                0.0
            } else {
                share.clamp(0.0, 1.0)
            }
        };
        Self {
            from: within(from),
            to: within(to).max(within(from)),
            colour,
            text: String::new(),
        }
    }
}

impl Bar {
    pub fn new(label: impl Into<String>, value: String, share: f64, colour: &'static str) -> Self {
        Self {
            label: label.into(),
            value,
            spans: vec![Span::new(0.0, share, colour)],
        }
    }
}

/// The legend has colours and their meanings.
pub(in crate::report) fn bars(
    title: impl Into<String>,
    bars: &[Bar],
    legend: &[(&str, &str)],
) -> Chart {
    let drawing = html! {
        @for (bar, top) in bars.iter().zip((0..).step_by(PITCH as usize)) {
            text y=(top + 14) { (short(&bar.label, MOST_LETTERS.saturating_sub(bar.value.chars().count()).max(16))) }
            text x="100%" y=(top + 14) text-anchor="end" font-weight="bold" { (short(&bar.value, MOST_LETTERS)) }
            rect y=(top + 19) width="100%" height=(THICKNESS) fill=(PALE) {}
            @for span in &bar.spans {
                rect x=(across(span.from)) y=(top + 19) width=(across(span.to - span.from)) height=(THICKNESS)
                    fill=(span.colour) stroke=[(!span.text.is_empty()).then_some(SOFT)] {}
                @if !span.text.is_empty() {
                    text x=(across(f64::midpoint(span.from, span.to))) y=(top + 32) text-anchor="middle" font-size="10"
                        fill=[[BLUE, RED].contains(&span.colour).then_some("#fff")] { (short(&span.text, 16)) }
                }
            }
        }
    };
    let legend = legend
        .iter()
        .map(|(colour, name)| (patch(colour), (*name).to_owned()))
        .collect();
    let height = PITCH * bars.len() as u32;
    Chart {
        title: title.into(),
        note: String::new(),
        legend,
        left: 0,
        right: 0,
        height,
        drawing,
    }
}
