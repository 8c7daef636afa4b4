//! Turns powers into the colours of a waterfall.
//!
//! A [`Scale`] maps each power to a *shade* from 0 to 1. [`image`] colours shades with the perceptually uniform map
//! viridis, and embeds them as a PNG.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::science::statistics::quantile;

/// The palette's entries up to this one are for shades. One more follows them, for gaps in the recording.
const BRIGHTEST_ENTRY: u8 = 31;
const GAP_ENTRY: u8 = BRIGHTEST_ENTRY + 1;
const GAP_COLOUR: [u8; 3] = [200, 204, 212];

/// A mapping from powers to shades that is linear within the noise, and logarithmic far above it.
pub struct Scale {
    /// The power that gets shade 0.
    low: f64,
    /// How far above `low` the mapping turns from linear to logarithmic.
    knee: f64,
    /// The power that gets shade 1.
    high: f64,
}

impl Scale {
    /// Fits a scale to some rows of powers. The 20th and 70th percentiles give the level and the spread of the noise.
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Vec<f32>>) -> Self {
        let mut powers = Vec::from_iter(rows.into_iter().flatten().copied().filter(|power| power.is_finite()));
        let level_at = |share| if powers.is_empty() { 1.0 } else { f64::from(quantile(&mut powers, share)) };
        let [low, upper, high] = [0.2, 0.7, 1.0].map(level_at);
        let knee = (8.0 * (upper - low)).max(1e-6 * high.abs()).max(1e-30);
        Self { low, knee, high: high.max(low + knee / 2.0) }
    }

    fn compressed(&self, power: f64) -> f64 {
        ((power - self.low) / self.knee).clamp(0.0, f64::MAX).ln_1p()
    }

    /// Returns a shade from 0 to 1, or NaN for the NaN that marks a gap.
    pub fn shade(&self, power: f32) -> f64 {
        self.compressed(power.into()) / self.compressed(self.high)
    }

    /// The inverse of [`Self::shade`].
    pub fn power_at(&self, shade: f64) -> f64 {
        self.low + self.knee * (shade * self.compressed(self.high)).exp_m1()
    }
}

/// The red, green and blue bytes of each entry of the palette.
fn palette() -> Vec<u8> {
    let colour = |entry: u8| colorous::VIRIDIS.eval_continuous(f64::from(entry) / f64::from(BRIGHTEST_ENTRY));
    (0..=BRIGHTEST_ENTRY).flat_map(|entry| colour(entry).into_array()).chain(GAP_COLOUR).collect()
}

fn palette_entry(shade: f64) -> u8 {
    if shade.is_nan() { GAP_ENTRY } else { (shade.min(1.0) * f64::from(BRIGHTEST_ENTRY)) as u8 }
}

/// Makes an SVG `image` element of shades, with the first row at the top. `area` holds its other attributes.
pub fn image(rows: &[Vec<f64>], area: &str) -> String {
    let pixels: Vec<u8> = rows.iter().flatten().copied().map(palette_entry).collect();
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, rows.first().map_or(0, Vec::len) as u32, rows.len() as u32);
    encoder.set_color(png::ColorType::Indexed);
    // Noise has no repeats that a slower search would find.
    encoder.set_deflate_compression(png::DeflateCompression::Level(1));
    encoder.set_palette(palette());
    if encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels)).is_err() {
        return String::new();
    }
    let base64 = BASE64_STANDARD.encode(png);
    format!("<image {area} preserveAspectRatio=\"none\" href=\"data:image/png;base64,{base64}\"/>")
}
