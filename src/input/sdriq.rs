//! SDRangel's `.sdriq`: a rate, a centre, a time and a sample size, with a CRC, and then I/Q.

use byteorder::{ByteOrder, LittleEndian};
use time::{Duration, OffsetDateTime};

use super::clock::Start;
use super::encoding::{Encoding, Number};
use super::interleaved::Interleaved;
use super::opening::Opening;
use super::runs::Runs;
use crate::error::{Error, OptionName};
use crate::system;

const HEADER: usize = 32;

/// The oldest headers end before the filler and the CRC.
const OLD_HEADER: usize = 24;

/// A greater time counts milliseconds, and a lesser one seconds.
const MOST_SECONDS: i64 = 100_000_000_000;

pub fn is_header(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER && crc32fast::hash(&bytes[..HEADER - 4]) == LittleEndian::read_u32(&bytes[HEADER - 4..])
}

pub fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let path = opening.path;
    let (file, size) = opening.data(path)?;
    let header_at = |byte: usize| {
        let mut bytes = [0; HEADER];
        system::read_at(&file, byte as u64, &mut bytes).ok().map(|()| bytes)
    };
    let header = header_at(0).ok_or_else(|| opening.refuse("it is cut off within its header"))?;
    let bits = match LittleEndian::read_u32(&header[20..]) {
        16 => 16,
        24 => 32,
        other => return Err(opening.refuse(format!("its header gives samples of {other} bits, not 16 or 24"))),
    };
    let first = if is_header(&header) {
        // Some versions wrote it twice.
        if header_at(HEADER).is_some_and(|next| is_header(&next)) { 2 * HEADER } else { HEADER }
    } else if header[OLD_HEADER..HEADER - 4] == [0; 4] {
        return Err(opening.refuse("its header is damaged: the CRC is wrong"));
    } else {
        opening.warn("its header has no CRC, and is taken for that of an early SDRangel", None);
        OLD_HEADER
    } as u64;

    let encoding = Encoding::little(Number::Signed, bits, true);
    let samples = opening.whole_samples(path, size.saturating_sub(first), encoding.sample_bits());
    opening.selected(OptionName::Channel, 1)?;
    let rate = opening.rate(Some(LittleEndian::read_u32(&header).into()), "")?;
    let center_hz = opening.center_hz(Some(LittleEndian::read_u64(&header[4..]) as f64));
    let stamp = LittleEndian::read_i64(&header[12..]);
    let since = if stamp > MOST_SECONDS { Duration::milliseconds(stamp) } else { Duration::seconds(stamp) };
    opening.start_at(OffsetDateTime::UNIX_EPOCH.checked_add(since).filter(|_| stamp > 0).map(Start::Utc));
    Ok(Interleaved::plain(path, encoding, rate, center_hz, &Runs::unbroken(first, samples)))
}
