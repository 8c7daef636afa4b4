//! DADA: a header of text, and then samples by time, polarisation and channel.

use std::fs::File;

use time::OffsetDateTime;

use super::StreamId;
use super::cards::Cards;
use super::clock::{Start, after, from_mjd, parse_utc};
use super::encoding::{Encoding, Number};
use super::interleaved::Interleaved;
use super::opening::{MOST_STREAMS, Opening};
use super::runs::Runs;
use crate::error::{Error, OptionName};
use crate::system::{self, files};

const USUAL_HEADER: u64 = 4096;
const LONGEST_HEADER: u64 = 1 << 20;

/// MeerKAT's beamformer keeps so many samples of each channel together.
const HEAP: u64 = 256;

fn parse(bytes: &[u8]) -> Cards {
    let text = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
    let lines = text.lines().filter_map(|line| line.split('#').next()?.trim().split_once(char::is_whitespace));
    Cards(lines.map(|(key, value)| (key.into(), value.trim().into())).collect())
}

/// The first line that names the format may be missing.
pub fn is_header(bytes: &[u8]) -> bool {
    let cards = parse(bytes);
    cards.text("HEADER") == Some("DADA") || ["HDR_SIZE", "NBIT"].iter().all(|key| cards.number(key).is_some())
}

/// The cards at an offset, and the bytes that they take.
fn header_at(file: &File, offset: u64, size: u64) -> Result<(Cards, u64), String> {
    let read = |len: u64| {
        let mut bytes = vec![0; len.min(size - offset) as usize];
        system::read_at(file, offset, &mut bytes).map(|()| parse(&bytes)).map_err(|error| error.to_string())
    };
    let len = read(USUAL_HEADER)?.count("HDR_SIZE", Some(USUAL_HEADER))?;
    if !(1..=LONGEST_HEADER.min(size - offset)).contains(&len) {
        return Err(format!("it is cut off within its header, of {len} bytes (HDR_SIZE)"));
    }
    Ok((read(len)?, len))
}

#[derive(PartialEq)]
struct Shape {
    encoding: Encoding,
    polarisations: u64,
    channels: u64,
    /// The samples of a stream that lie together.
    heap: u64,
}

impl Shape {
    fn of(cards: &Cards) -> Result<Self, String> {
        let (polarisations, channels) = (cards.count("NPOL", Some(1))?, cards.count("NCHAN", Some(1))?);
        let (dimensions, order) = (cards.count("NDIM", Some(1))?, cards.text("ORDER").unwrap_or("TF"));
        let (number, bits) = match cards.number("NBIT").ok_or("its header lacks NBIT")? {
            bits @ (8.0 | 16.0) => (Number::Signed, bits as u64),
            32.0 | -32.0 => (Number::Float, 32),
            bits => {
                return Err(format!("NBIT: DADA samples of {bits} bits are not read, as instruments differ in them"));
            }
        };
        let is_heaped = cards.text("INSTRUMENT") == Some("MKBF");
        if !(1..=2).contains(&polarisations) || !(1..=2).contains(&dimensions) {
            return Err(format!("NPOL {polarisations} and NDIM {dimensions} do not describe voltages"));
        } else if !(1..=MOST_STREAMS / 2).contains(&channels) {
            return Err(format!("NCHAN: {channels} channels make no sense"));
        } else if cards.count("NANT", Some(1))? > 1 && !is_heaped || channels > 1 && order != "TF" && !is_heaped {
            return Err("DADA files of several antennas (NANT), or in another ORDER than TF, are not read".into());
        }
        let encoding = Encoding::little(number, bits, dimensions == 2);
        Ok(Self { encoding, polarisations, channels, heap: if is_heaped { HEAP } else { 1 } })
    }

    /// The bits of all streams at one moment.
    fn moment(&self) -> u64 {
        self.polarisations * self.channels * self.encoding.sample_bits()
    }
}

pub fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let path = opening.path;
    let (file, size) = opening.data(path)?;
    let cards = header_at(&file, 0, size).map_err(Error::about(path))?.0;
    let shape @ Shape { encoding, channels, heap, .. } = Shape::of(&cards).map_err(Error::about(path))?;
    let rate = opening.rate(cards.number("TSAMP").map(|micros| 1e6 / micros), "its header has no TSAMP")?;
    let center_hz = opening.center_hz(cards.number("FREQ").map(|mhz| mhz * 1e6));
    let before = cards.number("OBS_OFFSET").unwrap_or(0.0) * 8.0 / shape.moment() as f64 / rate;
    opening.start_at(observation_start(&cards).and_then(|start| after(start, before)).map(Start::Utc));
    opening.metadata.pointing = cards.sexagesimal("RA").zip(cards.sexagesimal("DEC"));
    if let Some((stem, _)) = files::name_of(path).rsplit_once('_') {
        let others = opening
            .neighbours(|name| name.ends_with(".dada") && name.rsplit_once('_').is_some_and(|own| own.0 == stem));
        opening.warn_of_unused(&others, "each file of a DADA observation is searched by itself");
    }

    let (runs, width) = (runs(opening, &file, size, &shape, rate), if encoding.is_complex { rate } else { rate / 2.0 });
    let spacing = cards.number("BW").filter(|&mhz| mhz != 0.0).map_or(width, |mhz| mhz * 1e6 / channels as f64);
    if (spacing.abs() / width - 1.0).abs() > 1e-3 {
        opening.warn(format!("BW means channels of {} Hz, and the rate {width} Hz", spacing.abs()), None);
    }
    let mut source = Interleaved::new(path, encoding, if heap > 1 { encoding.sample_bits() } else { shape.moment() });
    source.is_inverted = spacing < 0.0;
    let names = ["SOURCE", "TELESCOPE"].map(|key| cards.text(key));
    for polarisation in opening.polarisations(shape.polarisations as usize, names)? {
        for channel in opening.selected(OptionName::Channel, channels as usize)? {
            let middle = center_hz + (channel as f64 - (channels - 1) as f64 / 2.0) * spacing;
            let zero_hz = if encoding.is_complex { middle } else { middle - spacing / 2.0 };
            let id = StreamId {
                channel: (channels > 1).then_some(channel),
                polarisation: Some(polarisation),
                antenna: None,
            };
            let offset = (polarisation as u64 * channels + channel as u64) * heap * encoding.sample_bits();
            source.add(id, rate, zero_hz, &runs, offset);
        }
    }
    Ok(source)
}

fn observation_start(cards: &Cards) -> Option<OffsetDateTime> {
    let of_text =
        cards.text("UTC_START").and_then(|text| parse_utc(&format!("{}T{}", text.get(..10)?, text.get(11..)?)));
    let of_text = of_text.and_then(|start| after(start, 1e-12 * cards.number("PICOSECONDS").unwrap_or(0.0)));
    of_text.or_else(|| from_mjd(cards.number("MJD_START")?))
}

/// Files may have been joined, each with its header.
fn runs(opening: &mut Opening, file: &File, size: u64, shape: &Shape, rate: f64) -> Runs {
    let alike_at = |offset: u64| {
        let header = Some(offset).filter(|&offset| offset < size).and_then(|offset| header_at(file, offset, size).ok());
        header.filter(|(cards, _)| Shape::of(cards).is_ok_and(|own| own == *shape))
    };
    let (mut runs, mut offset, mut next, mut origin) = (Runs::default(), 0, 0, None);
    while let Some((cards, len)) = alike_at(offset) {
        let claimed = cards.count("FILE_SIZE", None).ok().filter(|&bytes| bytes > 0).map(|bytes| offset + len + bytes);
        let (start, end) = (offset + len, claimed.filter(|&end| alike_at(end).is_some()).unwrap_or(size));
        let before = cards.number("OBS_OFFSET").unwrap_or(0.0) * 8.0 / shape.moment() as f64;
        let at = ((before - *origin.get_or_insert(before)).min(1e18) as u64).max(next);
        let heaps = opening.whole_samples(opening.path, end - start, shape.heap * shape.moment());
        if shape.heap == 1 {
            runs.place(at, rate, 0, 8 * start, heaps);
        }
        for heap in (0..heaps).take_while(|_| shape.heap > 1) {
            runs.place(at + heap * HEAP, rate, 0, 8 * start + heap * HEAP * shape.moment(), HEAP);
        }
        (offset, next) = (end, at + heaps * shape.heap);
    }
    runs
}
