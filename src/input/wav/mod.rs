//! Reads WAV and RF64 files, as software-defined radio (SDR) programs write them.
//!
//! A pair of channels is I and Q, and a single channel is real audio. The format has no field for a centre frequency or
//! a time, so those come from an `auxi` chunk, a KiwiSDR's GPS stamps, or the file's name.

mod auxi;
mod chunks;
mod kiwi;

use byteorder::{ByteOrder, LittleEndian};

use super::encoding::{Encoding, Number};
use super::interleaved::Interleaved;
use super::names;
use super::opening::Opening;
use super::plain_layout::PlainLayout;
use super::runs::Runs;
use crate::error::{Error, OptionName};
use crate::model::Start;
use crate::model::StreamId;
use crate::system::files;
use chunks::Chunks;
pub use chunks::is_wav_chunk_tag;
use kiwi::GpsTiming;

/// The format codes of a `fmt ` chunk. With the last, the true code is at byte 24.
const PCM: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xFFFE;

pub fn is_header(bytes: &[u8]) -> bool {
    [b"RIFF", b"RF64", b"BW64"].iter().any(|tag| bytes.starts_with(*tag)) && bytes.get(8..12) == Some(b"WAVE")
}

/// What the `fmt ` chunk says.
struct WavFormat {
    number: Number,
    bits: u64,
    channels: u64,
    rate: f64,
}

impl WavFormat {
    fn of(chunk: &[u8]) -> Result<Self, String> {
        if chunk.len() < 16 {
            return Err("it has no whole fmt chunk".into());
        }
        let field = |at: usize| chunk.get(at..at + 2).map_or(0, LittleEndian::read_u16);
        let code = if field(0) == EXTENSIBLE { field(24) } else { field(0) };
        let channels = field(2);
        let frame_bytes = field(12);
        // Samples of 12 or 20 bits fill up whole bytes.
        let bits = u64::from(field(14)).next_multiple_of(8);
        let number = match (code, bits) {
            (PCM, 8) => Number::OffsetBinary,
            (PCM, 16 | 24 | 32) => Number::Signed,
            (FLOAT, 32 | 64) => Number::Float,
            (PCM | FLOAT, _) => return Err(format!("its fmt chunk gives samples of {bits} bits")),
            _ => {
                return Err(format!("its samples are compressed (format {code:#x}), and only PCM and floats are read"));
            }
        };
        if channels == 0 || 8 * u64::from(frame_bytes) != bits * u64::from(channels) {
            return Err(format!(
                "its fmt chunk gives {channels} channels of {bits} bits in frames of {frame_bytes} bytes"
            ));
        }
        Ok(Self { number, bits, channels: channels.into(), rate: LittleEndian::read_u32(&chunk[4..]).into() })
    }
}

pub fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let path = opening.path;
    let name = files::name_of(path);
    let (file, size) = opening.open_data(path)?;
    let chunks = Chunks::read(file, size).map_err(Error::reading(path))?;
    let format = WavFormat::of(&chunks.format).map_err(Error::about(path))?;
    if let Some(flaw) = chunks.flaw {
        opening.warn(format!("{} {flaw}", path.display()), None);
    }
    if let Some(next) = auxi::next_file(&chunks.auxi) {
        opening.warn_of_unused(&opening.neighbours(|name| name == next), "the recording goes on there");
    }

    let is_complex = format.channels.is_multiple_of(2) && !names::is_audio(&name);
    let encoding = Encoding::little(format.number, format.bits, is_complex);
    let stride_bits = format.bits * format.channels;
    let offset_bits = choose_stream(opening, encoding, stride_bits)? as u64 * encoding.sample_bits();

    opening.named = names::claims(&name);
    let mut header = auxi::claims(&chunks.auxi, opening.named.center_hz, names::is_sdrangels(&name));
    if !is_complex {
        // A demodulator's output does not tell where 0 Hz lay.
        opening.named.center_hz = None;
        header.center_hz = None;
    }
    let gps = GpsTiming::new(&chunks.data, stride_bits / 8, format.rate);
    if gps.is_none() && chunks.data.iter().any(|chunk| chunk.gps_stamp.is_some()) {
        opening.warn("its GPS stamps are missing or wrong, so lost blocks would go unnoticed", None);
    }
    let rough_start = opening.named.start.and_then(Start::utc);
    let gps_start = gps.as_ref().and_then(|gps| gps.start(rough_start?)).map(Start::Utc);
    let rate = opening.resolve_rate(Some(gps.as_ref().map_or(format.rate, |gps| gps.rate)), "")?;
    let center_hz = opening.resolve_center_hz(header.center_hz);
    opening.resolve_start(header.start.or(gps_start));

    let mut runs = Runs::default();
    let mut samples_before = 0;
    for (index, chunk) in chunks.data.iter().enumerate() {
        let samples = opening.whole_samples(path, chunk.bytes.end - chunk.bytes.start, stride_bits);
        let at_sample = gps.as_ref().map_or(samples_before, |gps| gps.first_samples[index]);
        runs.place(at_sample, rate, 0, 8 * chunk.bytes.start, samples);
        samples_before += samples;
    }
    let mut source = Interleaved::new(path, encoding, stride_bits);
    source.add(StreamId::default(), rate, center_hz, &runs, offset_bits);
    opening.metadata.plain =
        source.plain_layout().map(|layout| PlainLayout { stated_bytes: chunks.stated_bytes, ..layout });
    Ok(source)
}

/// The index of the one I/Q pair or audio channel that is read. It is the first, unless the user chose another.
fn choose_stream(opening: &mut Opening, encoding: Encoding, stride_bits: u64) -> Result<usize, Error> {
    let streams = (stride_bits / encoding.sample_bits()) as usize;
    let chosen = opening.selected(OptionName::Channel, streams)?.start;
    if streams > 1 && opening.options.channel.is_none() {
        let sort = if encoding.is_complex { "I/Q pairs" } else { "channels of audio" };
        opening.warn(format!("reading the first of {streams} {sort}"), Some(OptionName::Channel));
    }
    Ok(chosen)
}
