//! Small SVG plots with labelled axes.
//!
//! Callers give points as `(x, y)` in the axes' units, and sizes in pixels. Each mark has a CSS class, by which
//! `style/plot.css` colours it. In the SVG, x is a percentage of the area within the axes and y is in pixels, so a plot
//! can shrink to a narrow window while its labels keep their size.

use std::ops::Range;

use super::shades::{self, Scale};
use crate::format::number::general;
use crate::text::escape_html;

const LEFT_MARGIN: f64 = 62.0;
const TOP_MARGIN: f64 = 26.0;
const RIGHT_MARGIN: f64 = 18.0;
const BOTTOM_MARGIN: f64 = 44.0;
const DEFAULT_HEIGHT: f64 = 270.0;

/// The right margin of a plot that has a colour bar, with room for the bar's labels.
const COLOUR_BAR_MARGIN: f64 = 66.0;

/// Three narrow plots fill a row of the page, as does one wide one.
pub const NARROW: f64 = 380.0;
pub const WIDE: f64 = 3.0 * NARROW;

pub struct Axis {
    pub label: String,
    pub range: Range<f64>,
    /// Ticks at given positions with given labels. If there are none, the axis gets numbered ticks.
    names: Vec<(f64, String)>,
    /// Whether, as a y axis, it starts at the top.
    runs_downwards: bool,
}

impl Axis {
    /// An empty range is widened by 1 at each end.
    pub fn new(label: impl Into<String>, range: Range<f64>) -> Self {
        let range = if range.end > range.start { range } else { range.start - 1.0..range.start + 1.0 };
        Self { label: label.into(), range, names: Vec::new(), runs_downwards: false }
    }

    /// The y axis of a waterfall. It takes seconds, and is labelled in hours once they run into many.
    pub fn time_downwards(range: Range<f64>) -> Self {
        const HOUR_S: f64 = 3600.0;
        if range.end - range.start < 2.0 * HOUR_S {
            return Self { runs_downwards: true, ..Self::new("time, s", range) };
        }
        let hours = Self::new("", range.start / HOUR_S..range.end / HOUR_S);
        let names = hours.ticks().map(|hour| (hour * HOUR_S, general(hour, 5))).collect();
        Self { runs_downwards: true, names, ..Self::new("time, hours", range) }
    }

    pub fn named(self, names: Vec<(f64, String)>) -> Self {
        Self { names, ..self }
    }

    /// An axis that holds some values, with a little room at each end.
    pub fn around(label: impl Into<String>, values: impl Iterator<Item = f64>) -> Self {
        let ends = values.map(|value| (value, value));
        let (low, high) = ends.reduce(|(low, high), (value, _)| (value.min(low), value.max(high))).unwrap_or_default();
        Self::new(label, low - 0.06 * (high - low)..high + 0.06 * (high - low))
    }

    /// How far along the axis a value lies, from 0 at its start to 1 at its end.
    fn fraction(&self, value: f64) -> f64 {
        (value - self.range.start) / (self.range.end - self.range.start)
    }

    fn labelled_ticks(&self, digits: usize) -> Vec<(f64, String)> {
        if self.names.is_empty() {
            self.ticks().map(|tick| (tick, general(tick, digits))).collect()
        } else {
            self.names.clone()
        }
    }

    /// Chooses about five round values.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let step = round_step((self.range.end - self.range.start) / 6.0);
        let first = (self.range.start / step).ceil();
        // Adding 0 turns −0 into 0, which prints without a sign.
        (0..8).map(move |index| (first + f64::from(index)) * step + 0.0).filter(|&tick| tick <= self.range.end)
    }
}

/// The least step of 1, 2 or 5 times a power of ten that is as long as `rough`.
pub fn round_step(rough: f64) -> f64 {
    let decade = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0) * decade
}

pub struct Plot {
    title: String,
    width: f64,
    x: Axis,
    y: Axis,
    /// The SVG elements that have been drawn so far.
    marks: String,
    height: f64,
    right_margin: f64,
}

impl Plot {
    pub fn new(title: impl Into<String>, width: f64, x: Axis, y: Axis) -> Self {
        Self {
            title: title.into(),
            width,
            x,
            y,
            marks: String::new(),
            height: DEFAULT_HEIGHT,
            right_margin: RIGHT_MARGIN,
        }
    }

    /// Sets the height. Call this before any mark is drawn.
    pub fn of_height(self, height: f64) -> Self {
        Self { height, ..self }
    }

    /// Widens the right margin, so that the plot lines up with a waterfall.
    pub fn with_room_for_a_bar(self) -> Self {
        Self { right_margin: COLOUR_BAR_MARGIN, ..self }
    }

    /// The height of the area within the axes.
    fn inner_height(&self) -> f64 {
        self.height - TOP_MARGIN - BOTTOM_MARGIN
    }

    /// Returns x as a percentage, and y in pixels from the top.
    fn place_of(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let from_top = if self.y.runs_downwards { self.y.fraction(y) } else { 1.0 - self.y.fraction(y) };
        (100.0 * self.x.fraction(x), TOP_MARGIN + from_top * self.inner_height())
    }

    /// A polyline takes no percentages, so it gets a viewport of its own that is 100 wide.
    pub fn line(&mut self, class: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        let points =
            Vec::from_iter(points.into_iter().map(|point| self.place_of(point)).map(|(x, y)| format!("{x:.2},{y:.1}")));
        let height = self.height;
        self.marks += &format!(
            "<svg viewBox=\"0 0 100 {height}\" preserveAspectRatio=\"none\"><polyline class=\"{class}\" points=\"{}\"/></svg>",
            points.join(" ")
        );
    }

    /// Draws a line that breaks wherever y is NaN. A point between two breaks becomes a dot.
    pub fn broken_line(&mut self, points: &[(f64, f64)]) {
        for run in points.split(|(_, y)| y.is_nan()) {
            match run {
                [] => {}
                [alone] => self.dot("spike", *alone, 2.0, ""),
                _ => self.line("data", run.iter().copied()),
            }
        }
    }

    pub fn dot(&mut self, class: &str, point: (f64, f64), radius: f64, tooltip: &str) {
        self.linked_dot(class, point, radius, tooltip, None);
    }

    /// With the id of a signal, the dot links to it. The keyboard reaches the signal through its table instead.
    pub fn linked_dot(&mut self, class: &str, point: (f64, f64), radius: f64, tooltip: &str, id: Option<&str>) {
        let (x, y) = self.place_of(point);
        let title = if tooltip.is_empty() { String::new() } else { format!("<title>{}</title>", escape_html(tooltip)) };
        let dot = format!("<circle class=\"{class}\" cx=\"{x:.2}%\" cy=\"{y:.1}\" r=\"{radius:.1}\">{title}</circle>");
        self.marks += &match id {
            Some(id) => format!("<a href=\"#{id}\" tabindex=\"-1\">{dot}</a>"),
            None => dot,
        };
    }

    /// Writes some words on the picture, at its left edge and just below some y.
    pub fn label_inside(&mut self, y: f64, words: &str) {
        let (_, y) = self.place_of((0.0, y));
        self.marks += &text("inside", "4", y + 13.0, words);
    }

    /// Shades some part of the x axis from top to bottom.
    pub fn stripe(&mut self, class: &str, x: Range<f64>) {
        self.patch(class, x, self.y.range.clone());
    }

    /// Shades a rectangle, which is clipped to the axes and at least about a pixel wide and high.
    pub fn patch(&mut self, class: &str, x: Range<f64>, y: Range<f64>) {
        let low = (x.start.max(self.x.range.start), y.start.max(self.y.range.start));
        let high = (x.end.min(self.x.range.end), y.end.min(self.y.range.end));
        if low.0 <= high.0 && low.1 <= high.1 {
            let [(left, one_edge), (right, other_edge)] = [low, high].map(|corner| self.place_of(corner));
            let top = one_edge.min(other_edge);
            let width = (right - left).max(0.15);
            let height = (one_edge - other_edge).abs().max(1.0);
            self.marks += &format!(
                "<rect class=\"{class}\" x=\"{left:.2}%\" y=\"{top:.1}\" width=\"{width:.2}%\" height=\"{height:.1}\"/>"
            );
        }
    }

    /// Fills the plot with rows of values from 0 to 1, the first row at the top.
    pub fn image(&mut self, rows: &[Vec<f64>]) {
        self.marks += &shades::image(rows, &format!("class=\"data\" {}", self.area("0", "100%")));
    }

    /// Fills the plot with rows of powers, the first at the top, and adds a colour bar that is labelled with `unit`.
    pub fn waterfall(mut self, rows: &[Vec<f32>], scale: &Scale, unit: &str) -> Self {
        self.right_margin = COLOUR_BAR_MARGIN;
        self.image(&Vec::from_iter(rows.iter().map(|row| row.iter().map(|&power| scale.shade(power)).collect())));
        let ramp = Vec::from_iter((0..64).rev().map(|step| vec![f64::from(step) / 63.0]));
        self.marks += &format!("<svg class=\"bar\" x=\"100%\">{}", shades::image(&ramp, &self.area("6", "10")));
        for fraction in [0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0] {
            let y = self.height - BOTTOM_MARGIN - fraction * self.inner_height();
            self.marks += &text("", "19", y + 4.0, &compact_number(scale.power_at(fraction)));
        }
        self.marks += &(text("", "6", TOP_MARGIN - 10.0, unit) + "</svg>");
        self
    }

    /// The SVG attributes that place an element over the whole height within the axes.
    fn area(&self, x: &str, width: &str) -> String {
        format!("x=\"{x}\" y=\"{TOP_MARGIN}\" width=\"{width}\" height=\"{}\"", self.inner_height())
    }

    pub fn svg(&self) -> String {
        let base = self.height - BOTTOM_MARGIN;
        let mut ticks = String::new();
        for (tick, label) in self.x.labelled_ticks(12) {
            let x = format!("{:.2}%", self.place_of((tick, 0.0)).0);
            ticks += &format!("<line x1=\"{x}\" x2=\"{x}\" y1=\"{base}\" y2=\"{}\"/>", base + 4.0);
            ticks += &text("middle", &x, base + 16.0, &label);
        }
        for (tick, label) in self.y.labelled_ticks(5) {
            let (_, y) = self.place_of((0.0, tick));
            ticks += &(format!("<line x1=\"-4\" y1=\"{y:.1}\" y2=\"{y:.1}\"/>") + &text("end", "-6", y + 4.0, &label));
        }
        let y_label = text("middle", &format!("{:.1}", -(TOP_MARGIN + base) / 2.0), 13.0 - LEFT_MARGIN, &self.y.label);
        let labels = [
            text("middle title", "50%", 16.0, &self.title),
            text("middle", "50%", self.height - 8.0, &self.x.label),
            format!("<g transform=\"rotate(-90)\">{y_label}</g>"),
        ];
        let Self { width, height, marks, right_margin, .. } = self;
        let sizes = format!("width:{width}px;padding:0 {right_margin}px 0 {LEFT_MARGIN}px");
        format!(
            "<svg class=\"plot\" height=\"{height}\" style=\"{sizes}\" role=\"figure\">{marks}<rect {}/>{ticks}{}</svg>",
            self.area("0", "100%"),
            labels.concat()
        )
    }
}

fn text(class: &str, x: &str, y: f64, text: &str) -> String {
    format!("<text class=\"{class}\" x=\"{x}\" y=\"{y:.1}\">{}</text>", escape_html(text))
}

/// Formats a number in about five characters.
fn compact_number(value: f64) -> String {
    if (0.01..1e3).contains(&value.abs()) || value == 0.0 { general(value, 3) } else { format!("{value:.1e}") }
}
