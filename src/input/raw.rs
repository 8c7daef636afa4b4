//! A file of I/Q samples and nothing else.

use super::encoding::Encoding;
use super::interleaved::{Extent, Interleaved, Placement};
use super::opening::Opening;
use super::{Stream, StreamId};
use crate::error::{Error, OptionName};

/// The sample type that a file's extension stands for.
pub fn encoding_of(extension: &str) -> Option<Encoding> {
    let name = match extension {
        "cu8" | "u8" => "cu8",
        "ci8" | "cs8" | "sc8" | "s8" => "ci8",
        "ci16" | "cs16" | "sc16" | "s16" | "ci16_le" => "ci16_le",
        "cf32" | "fc32" | "c64" | "cfile" | "complex64" | "cf32_le" => "cf32_le",
        "cf64" | "fc64" | "c128" => "cf64_le",
        _ => return None,
    };
    name.parse().ok()
}

pub fn open(opening: &mut Opening, encoding: Encoding) -> Result<Interleaved, Error> {
    let path = opening.path;
    let size = opening.data_size(path).map_err(Error::reading(path))?;
    let samples = opening.whole_samples(path, size, encoding.bytes());
    let no_rate = || opening.ask_for(OptionName::SampleRate, "a raw file does not give its sample rate");
    let rate = opening.options.sample_rate.ok_or_else(no_rate)?;
    opening.channels(1)?;
    Ok(Interleaved {
        path: path.into(),
        encoding,
        stride: encoding.bytes(),
        is_inverted: false,
        streams: vec![Stream::unbroken(StreamId::default(), rate, opening.center_hz(None), samples)],
        placements: vec![Placement { offset: 0, extents: vec![[Extent { first: 0, offset: 0 }].into()] }],
    })
}
