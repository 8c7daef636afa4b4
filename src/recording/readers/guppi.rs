//! GUPPI raw: blocks of a header of cards, then bytes by channel, time, polarisation, and I or Q.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use time::{Duration, OffsetDateTime};

use super::{Hints, Recording, Result, center_or_zero, chosen_channels, file_size};
use crate::recording::stream::{Encoding, Extent, Stream};

pub const CARD: usize = 80;
const MOST_CARDS: usize = 4096;
const MOST_CHANNELS: u64 = 1 << 16;

pub fn is_card(bytes: &[u8]) -> bool {
    bytes.len() == CARD && bytes[8] == b'=' && bytes.iter().all(|byte| (b' '..=b'~').contains(byte))
}

struct Header {
    cards: HashMap<String, String>,
    /// With its padding.
    bytes: u64,
}

impl Header {
    /// None unless a whole header is next.
    fn read(file: &mut impl Read) -> Option<Self> {
        let (mut header, mut card) = (Self { cards: HashMap::new(), bytes: 0 }, [0; CARD]);
        for count in 1..=MOST_CARDS {
            file.read_exact(&mut card).ok().filter(|()| card.is_ascii())?;
            let text = String::from_utf8_lossy(&card);
            if text.trim_end() == "END" {
                let is_padded = header.number("DIRECTIO").is_some_and(|flag| flag != 0.0);
                header.bytes = (count * CARD).next_multiple_of(if is_padded { 512 } else { 1 }) as u64;
                return Some(header);
            }
            if let Some((key, value)) = text.split_once('=') {
                let quoted = value.trim().strip_prefix('\'').and_then(|rest| rest.rsplit_once('\''));
                let value = quoted.map_or_else(|| value.split('/').next().unwrap_or_default(), |(inside, _)| inside);
                header.cards.insert(key.trim().into(), value.trim().into());
            }
        }
        None
    }

    fn number(&self, key: &str) -> Option<f64> {
        self.cards.get(key)?.parse().ok().filter(|value: &f64| value.is_finite())
    }

    fn count(&self, key: &str, default: Option<u64>) -> Result<u64> {
        let Some(text) = self.cards.get(key) else {
            return Ok(default.ok_or_else(|| format!("its header lacks {key}"))?);
        };
        let value = self.number(key).filter(|value| value.fract() == 0.0 && (0.0..1e15).contains(value));
        Ok(value.ok_or_else(|| format!("{key}: {text:?} is not a whole number"))? as u64)
    }

    fn start(&self, rate: f64, shape: &Shape) -> Option<OffsetDateTime> {
        let scan_start = (self.number("STT_IMJD")? - 40_587.0) * 86_400.0 + self.number("STT_SMJD")?;
        // A later file of a scan starts so many packets into it.
        let packets = self.number("PKTIDX").zip(self.number("PKTSIZE")).map_or(0.0, |(index, size)| index * size);
        let since = self.number("STT_OFFS").unwrap_or(0.0) + packets / (shape.channels * shape.stride) as f64 / rate;
        OffsetDateTime::UNIX_EPOCH
            .checked_add(Duration::checked_seconds_f64(scan_start)?)?
            .checked_add(Duration::checked_seconds_f64(since)?)
    }
}

#[derive(PartialEq)]
struct Shape {
    channels: u64,
    /// Bytes of one moment in one channel.
    stride: u64,
    /// In each channel of a block.
    samples: u64,
    overlap: u64,
}

impl Shape {
    fn of(header: &Header) -> Result<Self> {
        let (bits, block) = (header.count("NBITS", Some(8))?, header.count("BLOCSIZE", None)?);
        let (channels, overlap) = (header.count("OBSNCHAN", None)?, header.count("OVERLAP", Some(0))?);
        let stride = if header.count("NPOL", None)? > 1 { 4 } else { 2 };
        let cause = if bits != 8 {
            format!("NBITS: only 8-bit samples are read, not {bits}-bit")
        } else if header.count("NANTS", Some(1))? > 1 {
            "NANTS: files of several antennas are not read".into()
        } else if !(1..=MOST_CHANNELS).contains(&channels) || block == 0 || block % (channels * stride) != 0 {
            format!("BLOCSIZE: {block} bytes do not divide into {channels} channels (OBSNCHAN)")
        } else if overlap >= block / channels / stride {
            format!("OVERLAP: {overlap} samples are a whole block or more")
        } else {
            return Ok(Self { channels, stride, samples: block / channels / stride, overlap });
        };
        Err(cause.into())
    }

    fn bytes(&self) -> u64 {
        self.channels * self.samples * self.stride
    }
}

pub(super) fn open(path: &Path, hints: Hints) -> Result<Recording> {
    let (size, mut file) = (file_size(path)?, BufReader::new(File::open(path)?));
    let header = Header::read(&mut file).ok_or_else(|| String::from("it has no whole GUPPI header"))?;
    let shape = Shape::of(&header)?;
    if size < header.bytes + shape.bytes() {
        let (present, whole) = (size.saturating_sub(header.bytes), shape.bytes());
        return Err(
            format!("cut off in its first data block, which has {present} of its {whole} bytes (BLOCSIZE)").into()
        );
    }

    let (mut extents, mut end) = (Vec::new(), 0);
    while end < size {
        file.seek(SeekFrom::Start(end))?;
        let next = Header::read(&mut file).filter(|next| Shape::of(next).is_ok_and(|own| own == shape));
        let Some(offset) = next.map(|next| end + next.bytes).filter(|offset| offset + shape.bytes() <= size) else {
            log::warn!(
                "warning: {} is cut off or damaged after {} whole blocks; reading those",
                path.display(),
                extents.len()
            );
            break;
        };
        extents.push(Extent { first: extents.len() as u64 * (shape.samples - shape.overlap), offset });
        end = offset + shape.bytes();
    }
    let samples = extents.len() as u64 * (shape.samples - shape.overlap) + shape.overlap;

    let channel_mhz = header.number("CHAN_BW").or(header.number("OBSBW").map(|band| band / shape.channels as f64));
    let channel_hz = channel_mhz.map(|mhz| mhz * 1e6).filter(|&hz| hz != 0.0).or(hints.rate);
    let channel_hz = channel_hz.ok_or_else(|| String::from("its header has no CHAN_BW; give --rate"))?;
    let rate = hints.rate.unwrap_or(channel_hz.abs());
    if let Some(tbin) = header.number("TBIN").filter(|tbin| hints.rate.is_none() && (tbin * rate - 1.0).abs() > 1e-3) {
        log::warn!(
            "warning: TBIN means {} samples/s and CHAN_BW {rate}; using CHAN_BW, which --rate overrides",
            1.0 / tbin
        );
    }
    let polarisation = hints.polarisation.unwrap_or(0) as u64;
    if polarisation >= shape.stride / 2 {
        return Err(format!("--polarisation {polarisation}: the file has only {}", shape.stride / 2).into());
    }

    let band_center = center_or_zero(hints.center_hz.or(header.number("OBSFREQ").map(|mhz| mhz * 1e6)));
    let extents: Arc<[Extent]> = extents.into();
    let stream = |channel: usize| {
        let center_hz = band_center + (channel as f64 - (shape.channels - 1) as f64 / 2.0) * channel_hz;
        Stream {
            label: format!("channel {channel}"),
            stride: shape.stride as usize,
            offset: channel as u64 * shape.samples * shape.stride + 2 * polarisation,
            extents: Arc::clone(&extents),
            is_inverted: channel_hz < 0.0,
            ..Stream::plain(path.into(), Encoding::SIGNED_BYTES, samples, rate, center_hz)
        }
    };
    let texts = ["SRC_NAME", "TELESCOP"].into_iter().filter_map(|key| header.cards.get(key).cloned());
    Ok(Recording {
        streams: chosen_channels(hints, shape.channels as usize)?.map(stream).collect(),
        start: header.start(rate, &shape),
        description: texts.chain([format!("polarisation {polarisation}")]).collect::<Vec<_>>().join(", "),
        pointing: header.number("RA").map(|degrees| degrees / 15.0).zip(header.number("DEC")),
    })
}
