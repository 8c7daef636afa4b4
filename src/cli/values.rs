//! The values of flags.

use std::time::Duration;

use bytesize::ByteSize;
use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::format::samples::Depth;
use crate::report::HitKind;
use crate::screen::opencl::Tuning;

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

pub fn not_negative(text: &str) -> Result<f64, String> {
    Some(quantity(text)?).filter(|&value| value >= 0.0).ok_or_else(|| format!("{text} is below 0"))
}

/// Such as `2GiB` or `500MB`.
pub fn bytes(text: &str) -> Result<usize, String> {
    Ok(usize::try_from(text.parse::<ByteSize>()?.as_u64()).unwrap_or(usize::MAX))
}

pub fn mebibytes(count: u32) -> usize {
    (count as usize).saturating_mul(1 << 20)
}

pub fn launch_time(text: &str) -> Result<Duration, String> {
    let milliseconds = text.parse().ok().and_then(|value: f64| Duration::try_from_secs_f64(value / 1e3).ok());
    milliseconds
        .filter(|time| Tuning::LAUNCH_TIMES.contains(time))
        .ok_or_else(|| "expected 0.1 to 10000 milliseconds".into())
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|value| Duration::try_from_secs_f64(value).ok())
        .ok_or_else(|| "expected seconds, 0 or more".into())
}

/// Keeps clap's traits off the library's own types.
#[derive(Clone, Copy)]
pub struct Named<T>(pub T);

impl ValueEnum for Named<HitKind> {
    fn value_variants<'a>() -> &'a [Self] {
        use HitKind::{Autocorr, Gaussian, Pulse, Spike, Tone, Triplet};
        &[Self(Tone), Self(Spike), Self(Autocorr), Self(Gaussian), Self(Pulse), Self(Triplet)]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.0.name().into())
    }
}

impl ValueEnum for Named<Depth> {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self(Depth::Two), Self(Depth::Four), Self(Depth::Eight), Self(Depth::Sixteen)]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(["2", "4", "8", "16"][self.0.bits().ilog2() as usize - 1].into())
    }
}
