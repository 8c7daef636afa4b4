//! Reads a raw file, which holds samples and nothing else.
//!
//! The sample type, the rate, the centre and the start all come from the file's name or from the user's options.

use super::encoding::Encoding;
use super::interleaved::Interleaved;
use super::names;
use super::opening::Opening;
use super::runs::Runs;
use super::sigmf::SigmfDataset;
use crate::error::{Error, OptionName};
use crate::system::files;

/// The sample type that a file's name stands for. The name is in lower case.
pub fn encoding_of(name: &str) -> Option<Encoding> {
    let is_iq = names::is_satdumps(name);
    let (_, extension) = name.rsplit_once('.')?;
    let sample_type = match extension {
        "cu8" => "cu8",
        "ci8" | "cs8" | "sc8" => "ci8",
        "ci16" | "cs16" | "sc16" | "ci16_le" => "ci16_le",
        "cf32" | "fc32" | "c64" | "cfile" | "complex64" | "cf32_le" => "cf32_le",
        "raw" if name.contains("gqrx_") && name.contains("_fc") => "cf32_le",
        "cf64" | "fc64" | "c128" => "cf64_le",
        "u8" if is_iq => "cu8",
        "s8" if is_iq => "ci8",
        "s16" if is_iq => "ci16_le",
        "f32" if is_iq => "cf32_le",
        "u8" => "ru8",
        "s8" => "ri8",
        "s16" => "ri16_le",
        "f32" => "rf32_le",
        _ => return None,
    };
    sample_type.parse().ok()
}

pub fn open(opening: &mut Opening, encoding: Encoding) -> Result<Interleaved, Error> {
    let path = opening.path;
    let (_, size) = opening.open_data(path)?;
    let samples = opening.whole_samples(path, size, encoding.sample_bits());
    opening.named = names::claims(&files::name_of(path));
    if !encoding.is_complex && opening.options.format.is_none() {
        opening.warn("its name means real samples, and not I/Q", Some(OptionName::Format));
    }
    opening.selected(OptionName::Channel, 1)?;
    let rate = opening.resolve_rate(None, "a raw file does not give its sample rate")?;
    let center_hz = opening.resolve_center_hz(None);
    opening.resolve_start(None);
    opening.metadata.dataset = Some(SigmfDataset::of_raw(path, encoding, rate, center_hz));
    let source = Interleaved::plain(path, encoding, rate, center_hz, &Runs::unbroken(0, samples));
    opening.metadata.plain = source.plain_layout();
    Ok(source)
}
