//! Samples from outside SETI@home: recordings and synthetic signals.

pub mod brief;
pub mod carriers;
pub mod channeliser;
pub mod conditioning;
pub mod readers;
mod spectrogram;
pub mod stream;
pub mod synth;
pub mod tiling;

use num_complex::Complex32;

use crate::format::samples::Depth;
use crate::format::unit::{UnitError, WorkUnit};
use crate::science::{Observation, Settings};

/// Reads a number such as `2400000`, `2.4e6`, `2.4M` or `2.4MHz`.
pub fn quantity(text: &str) -> Result<f64, String> {
    let trimmed = text.trim();
    let bare = ["Hz", "hz", "sps", "S/s"].iter().find_map(|unit| trimmed.strip_suffix(unit)).unwrap_or(trimmed);
    let prefixes = [('k', 3), ('K', 3), ('M', 6), ('G', 9)];
    let scaled =
        prefixes.iter().find_map(|&(prefix, power)| Some(format!("{}e{power}", bare.strip_suffix(prefix)?.trim())));
    let value = scaled.as_deref().unwrap_or(bare.trim()).parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| format!("{text:?} is not a number such as 2400000, 2.4e6 or 2.4M"))
}

pub fn positive(text: &str) -> Result<f64, String> {
    Some(quantity(text)?).filter(|&value| value > 0.0).ok_or_else(|| format!("{text} is not above 0"))
}

/// Makes a work unit of samples on any scale.
pub fn to_unit(
    name: &str,
    observation: &Observation,
    settings: &Settings,
    depth: Depth,
    samples: &[Complex32],
) -> Result<WorkUnit, UnitError> {
    let power = samples.iter().map(|x| f64::from(x.norm_sqr())).sum::<f64>() / samples.len() as f64;
    let mut gain = depth.ideal_deviation() / (power / 2.0).sqrt() as f32;
    if depth == Depth::Sixteen {
        // There are levels to spare, so use them all, and clip no burst.
        let peak = samples.iter().map(|x| x.re.abs().max(x.im.abs())).fold(0.0, f32::max);
        gain = (127.0 / peak).max(gain / 8.0);
    }
    let samples: Vec<Complex32> = samples.iter().map(|x| x * gain).collect();
    WorkUnit::new(name, observation, settings, depth, &samples)
}
