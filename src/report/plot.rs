//! Small SVG plots with labelled axes. `page.css` gives them their colours.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::format::number::general;
use crate::text::escape_html;

const LEFT: f64 = 62.0;
const TOP: f64 = 26.0;
const RIGHT: f64 = 18.0;
const BOTTOM: f64 = 44.0;
const HEIGHT: f64 = 270.0;

/// Three narrow plots fill a row of the page, as does one wide one.
pub const NARROW: f64 = 380.0;
pub const WIDE: f64 = 3.0 * NARROW;

pub struct Axis {
    pub label: String,
    pub range: Range<f64>,
}

impl Axis {
    pub fn new(label: impl Into<String>, range: Range<f64>) -> Self {
        let range = if range.end > range.start { range } else { range.start - 1.0..range.start + 1.0 };
        Self { label: label.into(), range }
    }

    /// An axis that holds some values, with a little room at each end.
    pub fn around(label: impl Into<String>, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values
            .fold(None, |ends, value| {
                Some(ends.map_or((value, value), |(low, high)| (value.min(low), value.max(high))))
            })
            .unwrap_or_default();
        Self::new(label, low - 0.06 * (high - low)..high + 0.06 * (high - low))
    }

    fn share(&self, value: f64) -> f64 {
        (value - self.range.start) / (self.range.end - self.range.start)
    }

    /// Round values, about five of them.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let rough = (self.range.end - self.range.start) / 6.0;
        let decade = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0) * decade;
        let first = (self.range.start / step).ceil();
        (0..8).map(move |i| (first + f64::from(i)) * step + 0.0).filter(|&tick| tick <= self.range.end)
    }
}

pub struct Plot {
    title: String,
    width: f64,
    x: Axis,
    y: Axis,
    marks: String,
}

impl Plot {
    pub fn new(title: impl Into<String>, width: f64, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), width, x, y, marks: String::new() }
    }

    fn at(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (
            LEFT + self.x.share(x) * (self.width - LEFT - RIGHT),
            HEIGHT - BOTTOM - self.y.share(y) * (HEIGHT - TOP - BOTTOM),
        )
    }

    pub fn line(&mut self, class: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        let points: Vec<String> =
            points.into_iter().map(|point| self.at(point)).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.marks += &format!("<polyline class=\"{class}\" points=\"{}\"/>", points.join(" "));
    }

    pub fn dot(&mut self, class: &str, point: (f64, f64), radius: f64, tooltip: &str) {
        let (x, y) = self.at(point);
        self.marks += &format!(
            "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\"><title>{}</title></circle>",
            escape_html(tooltip)
        );
    }

    /// Fills the plot with rows of values from 0 to 1, the first row at the bottom.
    pub fn image(&mut self, rows: &[Vec<f64>]) {
        const SHADES: [[f64; 3]; 4] =
            [[13.0, 18.0, 48.0], [44.0, 96.0, 150.0], [110.0, 196.0, 150.0], [255.0, 246.0, 170.0]];
        let shade = |level: usize| {
            let (stop, share) = ((level / 85).min(2), (level - 85 * (level / 85).min(2)) as f64 / 85.0);
            [0, 1, 2].map(|colour| (SHADES[stop][colour] * (1.0 - share) + SHADES[stop + 1][colour] * share) as u8)
        };
        let pixels: Vec<u8> = rows.iter().rev().flatten().map(|value| (value * 255.0) as u8).collect();
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, rows.first().map_or(0, Vec::len) as u32, rows.len() as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette((0..256).flat_map(shade).collect::<Vec<u8>>());
        if encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels)).is_ok() {
            let data = BASE64_STANDARD.encode(png);
            self.marks +=
                &format!("<image {} preserveAspectRatio=\"none\" href=\"data:image/png;base64,{data}\"/>", self.area());
        }
    }

    fn area(&self) -> String {
        format!("x=\"{LEFT}\" y=\"{TOP}\" width=\"{}\" height=\"{}\"", self.width - LEFT - RIGHT, HEIGHT - TOP - BOTTOM)
    }

    pub fn svg(&self) -> String {
        let text = |class: &str, x: f64, y: f64, text: &str| {
            format!("<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{}</text>", escape_html(text))
        };
        let (base, middle, mut ticks) = (HEIGHT - BOTTOM, (LEFT + self.width - RIGHT) / 2.0, String::new());
        for tick in self.x.ticks() {
            let x = self.at((tick, 0.0)).0;
            ticks += &(format!("<path d=\"M{x:.1} {base}v4\"/>") + &text("middle", x, base + 16.0, &general(tick, 12)));
        }
        for tick in self.y.ticks() {
            let y = self.at((0.0, tick)).1;
            ticks +=
                &(format!("<path d=\"M{LEFT} {y:.1}h-4\"/>") + &text("end", LEFT - 6.0, y + 4.0, &general(tick, 5)));
        }
        let labels = [
            text("middle title", middle, 16.0, &self.title),
            text("middle", middle, HEIGHT - 8.0, &self.x.label),
            format!("<g transform=\"rotate(-90)\">{}</g>", text("middle", -(TOP + base) / 2.0, 13.0, &self.y.label)),
        ];
        let Self { width, marks, .. } = self;
        format!(
            "<svg viewBox=\"0 0 {width} {HEIGHT}\" width=\"{width}\" role=\"img\">{marks}<rect {}/>{ticks}{}</svg>",
            self.area(),
            labels.concat()
        )
    }
}
