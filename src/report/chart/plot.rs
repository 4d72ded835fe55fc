//! Lines, areas and dots between two axes.

use indexmap::IndexSet;
use maud::{Markup, html};

use super::{Axis, COLOURS, Chart, INK, PALE, SOFT, across, patch, pixels, short};

const TOP: f64 = 30.0;
const HEIGHT: f64 = 190.0;
const BOTTOM: f64 = TOP + HEIGHT;
/// Lines and areas are drawn on this width, then stretched.
const WIDTH: f64 = 600.0;
/// Dots of one series that lie closer than about this many pixels are drawn once.
const DOT_PITCH: f64 = 4.0;
const DASHES: [&str; 6] = ["none", "9 4", "2 3", "10 3 2 3", "5 5", "14 3"];

#[derive(Clone, Copy, PartialEq)]
pub(in crate::report) enum Mark {
    /// With its kind of dash.
    Line(usize),
    /// A line with a dot on each point.
    Joined(usize),
    /// Down to zero. A later one covers an earlier one.
    Area,
    Dot,
    Cross,
    /// A large one, for the point that matters.
    Diamond,
}

pub(in crate::report) struct Series {
    /// Without a name it is not in the legend.
    pub name: String,
    pub mark: Mark,
    pub colour: &'static str,
    pub points: Vec<[f64; 2]>,
}

impl Series {
    pub fn new(
        name: impl Into<String>,
        mark: Mark,
        colour: &'static str,
        points: Vec<[f64; 2]>,
    ) -> Self {
        Self {
            name: name.into(),
            mark,
            colour,
            points,
        }
    }

    /// One of several lines, which differ in both colour and dash.
    pub fn nth(
        index: usize,
        name: impl Into<String>,
        mark: fn(usize) -> Mark,
        points: Vec<[f64; 2]>,
    ) -> Self {
        // The palest colour is for areas.
        Self::new(
            name,
            mark(index),
            COLOURS[[0, 1, 2, 4, 5][index % 5]],
            points,
        )
    }

    fn stroke(&self, dash: usize, points: &str) -> Markup {
        html! {
            polyline points=(points) fill="none" stroke=(self.colour) stroke-width="2" stroke-linejoin="round"
                stroke-dasharray=(DASHES[dash % DASHES.len()]) vector-effect="non-scaling-stroke" {}
        }
    }

    fn dot(&self, x: &str, y: &str) -> Markup {
        let at = |shape: Markup| html! { svg x=(x) y=(y) overflow="visible" { (shape) } };
        match self.mark {
            Mark::Line(_) | Mark::Area => html! {},
            Mark::Dot | Mark::Joined(_) => {
                html! { circle cx=(x) cy=(y) r="3.2" fill=(self.colour) {} }
            }
            Mark::Cross => {
                at(html! { path d="M-3-3l6 6m0-6l-6 6" stroke=(self.colour) stroke-width="1.5" {} })
            }
            Mark::Diamond => {
                at(html! { path d="M0-7l7 7-7 7-7-7z" fill=(self.colour) stroke=(INK) {} })
            }
        }
    }

    fn swatch(&self) -> Markup {
        match self.mark {
            Mark::Area => patch(self.colour),
            Mark::Line(dash) | Mark::Joined(dash) => self.stroke(dash, "0,6 24,6"),
            _ => self.dot("12", "6"),
        }
    }
}

pub(in crate::report) struct Plot {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// A height to rule off, such as a target.
    pub level: Option<f64>,
}

impl Plot {
    /// Each axis is made from the values that it must hold.
    pub fn new(
        series: Vec<Series>,
        x: impl FnOnce(Vec<f64>) -> Axis,
        y: impl FnOnce(Vec<f64>) -> Axis,
    ) -> Self {
        let values = |side: usize| {
            series
                .iter()
                .flat_map(|one| &one.points)
                .map(|point| point[side])
                .collect()
        };
        Self {
            x: x(values(0)),
            y: y(values(1)),
            series,
            level: None,
        }
    }

    pub fn ruled_at(self, level: f64) -> Self {
        Self {
            level: Some(level),
            ..self
        }
    }

    fn down(&self, value: f64) -> f64 {
        BOTTOM - HEIGHT * self.y.place(value)
    }

    fn frame(&self, left: u32) -> Markup {
        html! {
            g fill=(SOFT) {
                text x={ "-" (left) } y="13" { (short(&self.y.title, 56)) }
                @for (at, label) in &self.y.ticks {
                    @let y = pixels(self.down(*at));
                    line x2="100%" y1=(y) y2=(y) stroke=(PALE) {}
                    text x="-8" y=(y) dy="4" text-anchor="end" { (label) }
                }
                line x2="100%" y1=(BOTTOM) y2=(BOTTOM) stroke=(SOFT) {}
                @for (at, label) in &self.x.ticks {
                    @let x = across(self.x.place(*at));
                    line x1=(x) x2=(x) y1=(BOTTOM) y2=(BOTTOM + 4.0) stroke=(SOFT) {}
                    text x=(x) y=(BOTTOM + 18.0) text-anchor="middle" { (label) }
                }
                text x="50%" y=(BOTTOM + 35.0) text-anchor="middle" { (short(&self.x.title, 52)) }
            }
        }
    }

    fn path(&self, series: &Series) -> Markup {
        let place =
            |[x, y]: &[f64; 2]| format!("{:.1},{:.1}", self.x.place(*x) * WIDTH, self.down(*y));
        let points = || {
            series
                .points
                .iter()
                .map(place)
                .collect::<Vec<_>>()
                .join(" ")
        };
        match (series.mark, series.points.first(), series.points.last()) {
            (Mark::Line(dash) | Mark::Joined(dash), ..) => series.stroke(dash, &points()),
            (Mark::Area, Some(first), Some(last)) => html! {
                polygon points={ (place(&[first[0], 0.0])) " " (points()) " " (place(&[last[0], 0.0])) }
                    fill=(series.colour) {}
            },
            _ => html! {},
        }
    }

    fn dots(&self, series: &Series) -> Markup {
        let mut taken = IndexSet::new();
        let places = series
            .points
            .iter()
            .map(|[x, y]| (self.x.place(*x), self.down(*y)));
        let apart =
            places.filter(|(x, y)| taken.insert([x * WIDTH, *y].map(|at| (at / DOT_PITCH) as u32)));
        html! { @for (x, y) in apart { (series.dot(&across(x), &pixels(y))) } }
    }

    pub fn titled(self, title: impl Into<String>) -> Chart {
        let (left, height) = (48, BOTTOM as u32 + 40);
        let drawing = html! {
            (self.frame(left))
            @if let Some(y) = self.level.map(|level| pixels(self.down(level))) {
                line x2="100%" y1=(y) y2=(y) stroke=(INK) {}
            }
            svg width="100%" height=(height) viewBox={ "0 0 " (WIDTH) " " (height) } preserveAspectRatio="none"
                overflow="visible" {
                @for series in &self.series { (self.path(series)) }
            }
            @for series in &self.series { (self.dots(series)) }
        };
        let named = self
            .series
            .iter()
            .filter(|series| !series.name.is_empty() && !series.points.is_empty());
        let legend = named
            .map(|series| (series.swatch(), series.name.clone()))
            .collect();
        Chart {
            title: title.into(),
            note: String::new(),
            legend,
            left,
            right: 18,
            height,
            drawing,
        }
    }
}
