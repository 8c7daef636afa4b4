//! Reads SDRangel's `.sdriq` files: a header, and then I/Q as signed integers.
//!
//! The header is little-endian:
//!
//! | byte | field |
//! | --- | --- |
//! | 0 | `u32` sample rate |
//! | 4 | `u64` centre frequency in Hz |
//! | 12 | `i64` Unix time, in seconds or milliseconds |
//! | 20 | `u32` sample size: 16, or 24 for samples that are stored in 32 bits |
//! | 24 | `u32` filler of zeros |
//! | 28 | `u32` CRC-32 of the bytes before it |

use byteorder::{ByteOrder, LittleEndian};
use time::{Duration, OffsetDateTime};

use super::encoding::{Encoding, Number};
use super::interleaved::Interleaved;
use super::opening::Opening;
use super::runs::Runs;
use crate::error::{Error, OptionName};
use crate::model::Start;
use crate::system;

const HEADER_BYTES: usize = 32;

/// The oldest headers end before the filler and the CRC.
const OLD_HEADER_BYTES: usize = 24;

/// A greater time counts milliseconds, and a lesser one seconds.
const MOST_SECONDS: i64 = 100_000_000_000;

pub fn is_header(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES
        && crc32fast::hash(&bytes[..HEADER_BYTES - 4]) == LittleEndian::read_u32(&bytes[HEADER_BYTES - 4..])
}

pub fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let path = opening.path;
    let (file, size) = opening.open_data(path)?;
    let header_at = |byte: usize| {
        let mut bytes = [0; HEADER_BYTES];
        system::read_at(&file, byte as u64, &mut bytes).ok().map(|()| bytes)
    };
    let header = header_at(0).ok_or_else(|| opening.refuse("it is cut off within its header"))?;
    let bits = match LittleEndian::read_u32(&header[20..]) {
        16 => 16,
        24 => 32,
        stated => return Err(opening.refuse(format!("its header gives samples of {stated} bits, not 16 or 24"))),
    };
    let first_byte = if is_header(&header) {
        // Some versions wrote it twice.
        if header_at(HEADER_BYTES).is_some_and(|next| is_header(&next)) { 2 * HEADER_BYTES } else { HEADER_BYTES }
    } else if header[OLD_HEADER_BYTES..HEADER_BYTES - 4] == [0; 4] {
        return Err(opening.refuse("its header is damaged: the CRC is wrong"));
    } else {
        opening.warn("its header has no CRC, and is taken for that of an early SDRangel", None);
        OLD_HEADER_BYTES
    } as u64;

    let encoding = Encoding::little(Number::Signed, bits, true);
    let samples = opening.whole_samples(path, size.saturating_sub(first_byte), encoding.sample_bits());
    opening.selected(OptionName::Channel, 1)?;
    let rate = opening.resolve_rate(Some(LittleEndian::read_u32(&header).into()), "")?;
    let center_hz = opening.resolve_center_hz(Some(LittleEndian::read_u64(&header[4..]) as f64));
    let timestamp = LittleEndian::read_i64(&header[12..]);
    let since_epoch =
        if timestamp > MOST_SECONDS { Duration::milliseconds(timestamp) } else { Duration::seconds(timestamp) };
    opening
        .resolve_start(OffsetDateTime::UNIX_EPOCH.checked_add(since_epoch).filter(|_| timestamp > 0).map(Start::Utc));
    let source = Interleaved::plain(path, encoding, rate, center_hz, &Runs::unbroken(first_byte, samples));
    opening.metadata.plain = source.plain_layout();
    Ok(source)
}
