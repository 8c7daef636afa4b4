//! SigMF's metadata.

use std::path::PathBuf;

use serde::Deserialize;

pub const META_BYTES: u64 = 256 << 20;
const MOST_CHANNELS: u64 = 4096;

#[derive(Deserialize)]
pub struct Meta {
    pub global: Global,
    #[serde(default)]
    pub captures: Vec<Capture>,
}

#[derive(Deserialize)]
pub struct Global {
    #[serde(rename = "core:datatype")]
    pub datatype: String,
    #[serde(rename = "core:sample_rate")]
    pub rate: Option<f64>,
    #[serde(rename = "core:num_channels", default, deserialize_with = "whole")]
    pub channels: u64,
    #[serde(rename = "core:description")]
    pub description: Option<String>,
    #[serde(rename = "core:dataset")]
    pub dataset: Option<PathBuf>,
    #[serde(rename = "core:trailing_bytes", default, deserialize_with = "whole")]
    pub trailing_bytes: u64,
    #[serde(rename = "core:offset", default, deserialize_with = "whole")]
    pub offset: u64,
}

#[derive(Default, Deserialize)]
pub struct Capture {
    #[serde(rename = "core:sample_start", default, deserialize_with = "whole")]
    pub first: u64,
    #[serde(rename = "core:frequency")]
    pub frequency: Option<f64>,
    #[serde(rename = "core:datetime")]
    pub datetime: Option<String>,
    #[serde(rename = "core:header_bytes", default, deserialize_with = "whole")]
    pub header_bytes: u64,
    #[serde(rename = "core:global_index")]
    pub global_index: Option<f64>,
}

/// Some writers give every number a decimal point.
fn whole<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let value = f64::deserialize(input)?;
    let is_whole = value >= 0.0 && value.fract() == 0.0;
    is_whole.then_some(value as u64).ok_or_else(|| serde::de::Error::custom(format!("{value} is not a whole number")))
}

impl Meta {
    /// There is then a capture, and each counts its first sample from the file's.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(bytes);
        let mut meta: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("not SigMF metadata: {error}"))?;
        if meta.global.channels > MOST_CHANNELS {
            return Err(format!("core:num_channels: {} is more than {MOST_CHANNELS}", meta.global.channels));
        }
        if !meta.captures.is_sorted_by_key(|capture| capture.first) {
            return Err("its captures are not in the order of their core:sample_start".into());
        }
        if meta.captures.is_empty() {
            meta.captures.push(Capture::default());
        }
        // Some writers count the offset in, and some do not.
        let offset = if meta.captures[0].first >= meta.global.offset { meta.global.offset } else { 0 };
        let mut lead = offset as f64;
        for capture in &mut meta.captures {
            capture.first -= offset;
            lead = capture.global_index.map_or(lead, |index| index - capture.first as f64);
            capture.global_index = Some(lead + capture.first as f64);
        }
        Ok(meta)
    }
}
