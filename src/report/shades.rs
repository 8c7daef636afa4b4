//! From powers to the colours of a waterfall.

use base64::prelude::{BASE64_STANDARD, Engine};

const STOPS: [[f64; 3]; 4] = [[13.0, 18.0, 48.0], [44.0, 96.0, 150.0], [110.0, 196.0, 150.0], [255.0, 246.0, 170.0]];

/// The palette's last entry is for gaps.
const LEVELS: u8 = 63;
const GAP: [u8; 3] = [200, 204, 212];

/// Linear within the noise, and logarithmic far above it.
pub struct Scale {
    low: f64,
    knee: f64,
    high: f64,
}

impl Scale {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a Vec<f32>>) -> Self {
        let mut powers = Vec::from_iter(rows.into_iter().flatten().copied().filter(|power| power.is_finite()));
        powers.sort_unstable_by(f32::total_cmp);
        let at = |share: f64| powers.get((share * powers.len().saturating_sub(1) as f64) as usize).copied();
        let [low, upper, high] = [0.2, 0.7, 1.0].map(|share| f64::from(at(share).unwrap_or(1.0)));
        let knee = (8.0 * (upper - low)).max(1e-6 * high.abs()).max(1e-30);
        Self { low, knee, high: high.max(low + knee / 2.0) }
    }

    fn bent(&self, power: f64) -> f64 {
        ((power - self.low) / self.knee).clamp(0.0, f64::MAX).ln_1p()
    }

    /// From 0 to 1, and NaN in a gap.
    pub fn shade(&self, power: f32) -> f64 {
        self.bent(power.into()) / self.bent(self.high)
    }

    pub fn power_at(&self, shade: f64) -> f64 {
        self.low + self.knee * (shade * self.bent(self.high)).exp_m1()
    }
}

/// An SVG element of shades, the first row at the bottom.
pub fn image(rows: &[Vec<f64>], area: &str) -> String {
    let colour = |level: u8| {
        let place = 3.0 * f64::from(level) / f64::from(LEVELS);
        let (stop, share) = ((place as usize).min(2), place - place.floor().min(2.0));
        [0, 1, 2].map(|part| (STOPS[stop][part] * (1.0 - share) + STOPS[stop + 1][part] * share) as u8)
    };
    let level = |shade: &f64| if shade.is_nan() { LEVELS + 1 } else { (shade.min(1.0) * f64::from(LEVELS)) as u8 };
    let (pixels, mut png) = (Vec::from_iter(rows.iter().rev().flatten().map(level)), Vec::new());
    let mut encoder = png::Encoder::new(&mut png, rows.first().map_or(0, Vec::len) as u32, rows.len() as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(Vec::from_iter((0..=LEVELS).flat_map(colour).chain(GAP)));
    if encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels)).is_err() {
        return String::new();
    }
    format!(
        "<image {area} preserveAspectRatio=\"none\" href=\"data:image/png;base64,{}\"/>",
        BASE64_STANDARD.encode(png)
    )
}
