//! GUPPI raw: blocks of a header of cards, then bytes by channel, time, polarisation, and I or Q.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use time::{Duration, OffsetDateTime};

use super::encoding::Encoding;
use super::interleaved::{Extent, Interleaved, Placement};
use super::opening::Opening;
use super::{Polarisation, Stream, StreamId};
use crate::error::{Error, OptionName, require};
use crate::system::files;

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

    fn count(&self, key: &str, default: Option<u64>) -> Result<u64, String> {
        let Some(text) = self.cards.get(key) else {
            return default.ok_or_else(|| format!("its header lacks {key}"));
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
    fn of(header: &Header) -> Result<Self, String> {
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
        Err(cause)
    }

    fn bytes(&self) -> u64 {
        self.channels * self.samples * self.stride
    }
}

pub fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let (path, options) = (opening.path, opening.options);
    let size = opening.data_size(path).map_err(Error::reading(path))?;
    let mut file = BufReader::new(files::open(path).map_err(Error::reading(path))?);
    let header = Header::read(&mut file).ok_or_else(|| opening.refuse("it has no whole GUPPI header"))?;
    let shape = Shape::of(&header).map_err(Error::about(path))?;
    if size < header.bytes + shape.bytes() {
        let (present, whole) = (size.saturating_sub(header.bytes), shape.bytes());
        return Err(opening
            .refuse(format!("cut off in its first data block, which has {present} of its {whole} bytes (BLOCSIZE)")));
    }
    let extents: Arc<[Extent]> = find_blocks(opening, &mut file, size, &shape).map_err(Error::reading(path))?.into();
    let samples = extents.len() as u64 * (shape.samples - shape.overlap) + shape.overlap;

    let channel_mhz = header.number("CHAN_BW").or(header.number("OBSBW").map(|band| band / shape.channels as f64));
    let channel_hz = channel_mhz.map(|mhz| mhz * 1e6).filter(|&hz| hz != 0.0).or(options.sample_rate);
    let channel_hz = channel_hz.ok_or_else(|| opening.ask_for(OptionName::SampleRate, "its header has no CHAN_BW"))?;
    let rate = options.sample_rate.unwrap_or(channel_hz.abs());
    if let Some(tbin) =
        header.number("TBIN").filter(|tbin| options.sample_rate.is_none() && (tbin * rate - 1.0).abs() > 1e-3)
    {
        let text = format!("TBIN means {} samples/s and CHAN_BW {rate}; using CHAN_BW", 1.0 / tbin);
        opening.warn(text, Some(OptionName::SampleRate));
    }
    let count = shape.stride as usize / 2;
    let polarisations = options.polarisation.map_or(0..count, |one| one..one.saturating_add(1));
    require(polarisations.start < count, OptionName::Polarisation, || format!("{} has only {count}", path.display()))?;

    let which = if polarisations.len() > 1 {
        "both polarisations".into()
    } else {
        format!("polarisation {}", polarisations.start)
    };
    let texts = ["SRC_NAME", "TELESCOP"].into_iter().filter_map(|key| header.cards.get(key).cloned());
    opening.metadata.description = texts.chain([which]).collect::<Vec<_>>().join(", ");
    opening.metadata.start = header.start(rate, &shape);
    opening.metadata.pointing = header.number("RA").map(|degrees| degrees / 15.0).zip(header.number("DEC"));

    let band_center = opening.center_hz(header.number("OBSFREQ").map(|mhz| mhz * 1e6));
    let stream = |(polarisation, channel): (usize, usize)| {
        let center_hz = band_center + (channel as f64 - (shape.channels - 1) as f64 / 2.0) * channel_hz;
        let id = StreamId {
            channel: Some(channel),
            polarisation: Some([Polarisation::First, Polarisation::Second][polarisation]),
        };
        let offset = channel as u64 * shape.samples * shape.stride + 2 * polarisation as u64;
        (Stream::unbroken(id, rate, center_hz, samples), Placement { offset, extents: vec![Arc::clone(&extents)] })
    };
    let channels = opening.channels(shape.channels as usize)?;
    let all = polarisations.flat_map(|polarisation| channels.clone().map(move |channel| (polarisation, channel)));
    let (streams, placements) = all.map(stream).unzip();
    let (encoding, stride) = (Encoding::SIGNED_BYTES, shape.stride as usize);
    Ok(Interleaved { path: path.into(), encoding, stride, is_inverted: channel_hz < 0.0, streams, placements })
}

/// Where each whole block's samples start.
fn find_blocks(opening: &mut Opening, file: &mut BufReader<File>, size: u64, shape: &Shape) -> io::Result<Vec<Extent>> {
    let (mut extents, mut end) = (Vec::new(), 0);
    while end < size {
        file.seek(SeekFrom::Start(end))?;
        let next = Header::read(file).filter(|next| Shape::of(next).is_ok_and(|own| own == *shape));
        let Some(offset) = next.map(|next| end + next.bytes).filter(|offset| offset + shape.bytes() <= size) else {
            let (path, whole) = (opening.path.display(), extents.len());
            opening.warn(format!("{path} is cut off or damaged after {whole} whole blocks; reading those"), None);
            break;
        };
        extents.push(Extent { first: extents.len() as u64 * (shape.samples - shape.overlap), offset });
        end = offset + shape.bytes();
    }
    Ok(extents)
}
