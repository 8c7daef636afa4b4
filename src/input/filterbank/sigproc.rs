//! SIGPROC's `.fil`: keys and values between two marks, and then powers by time, IF and channel.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian, ReadBytesExt};

use super::spectra::{Filterbank, Powers};
use crate::error::Error;
use crate::input::cards::Cards;
use crate::input::interleaved::read_known;
use crate::input::opening::Opening;

const LONGEST_TEXT: u32 = 4096;
const MOST_KEYS: usize = 256;

/// A value does not say what type it has.
const INTEGERS: &str = "telescope_id machine_id data_type nbits nchans nifs barycentric pulsarcentric nbeams ibeam \
    nsamples nfpc nbins";
const FLOATS: &str = "fch1 foff tstart tsamp src_raj src_dej az_start za_start refdm period";
const TEXTS: &str = "source_name rawdatafile";

pub fn is_header(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x0C\0\0\0HEADER_START")
}

fn read_text(file: &mut impl Read) -> io::Result<String> {
    let len = Some(file.read_u32::<LittleEndian>()?).filter(|&len| len <= LONGEST_TEXT);
    let mut bytes = vec![0; len.ok_or_else(|| io::Error::other("its header is damaged"))? as usize];
    file.read_exact(&mut bytes).map(|()| String::from_utf8_lossy(&bytes).into())
}

fn read_header(file: &mut impl Read) -> io::Result<Cards> {
    let mut cards = Cards::default();
    read_text(file)?;
    for _ in 0..MOST_KEYS {
        let key = read_text(file)?;
        let is_among = |keys: &str| keys.split(' ').any(|own| own == key);
        let value = match &*key {
            "HEADER_END" => return Ok(cards),
            "signed" => file.read_i8()?.to_string(),
            _ if is_among(INTEGERS) => file.read_i32::<LittleEndian>()?.to_string(),
            _ if is_among(FLOATS) => file.read_f64::<LittleEndian>()?.to_string(),
            _ if is_among(TEXTS) => read_text(file)?,
            _ => return Err(io::Error::other(format!("its header has the unknown key {:?}", format!("{key:.40}")))),
        };
        cards.0.insert(key, value);
    }
    Err(io::Error::other("its header has no end"))
}

/// From such a number as −123005.5, for −12° 30′ 5.5″.
fn unpacked(packed: f64) -> f64 {
    (packed / 1e4).trunc() + (packed / 100.0).trunc() % 100.0 / 60.0 + packed % 100.0 / 3600.0
}

struct Rows {
    file: File,
    /// Of the first, in bytes.
    offset: u64,
    bits: usize,
    is_signed: bool,
    products: u64,
    channels: u64,
}

pub fn open(opening: &mut Opening) -> Result<Filterbank, Error> {
    let path = opening.path;
    let (file, size) = opening.data(path)?;
    let mut reader = BufReader::new(&file);
    let cards = read_header(&mut reader).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => opening.refuse("it is cut off within its header"),
        _ => opening.refuse(error),
    })?;
    let offset = reader.stream_position().map_err(Error::reading(path))?;
    let count = |key, default| cards.count(key, default).map_err(Error::about(path));
    let (bits, products, channels) = (count("nbits", None)?, count("nifs", Some(1))?, count("nchans", None)?);
    if count("data_type", Some(1))? > 1 {
        return Err(opening.refuse("data_type: it holds a time series or a profile, and no spectra"));
    } else if ![1, 2, 4, 8, 16, 32].contains(&bits) {
        return Err(opening.refuse(format!("nbits: powers have 1, 2, 4, 8, 16 or 32 bits, not {bits}")));
    }
    let spectrum = (products * channels).saturating_mul(bits).max(1);
    let (spectra, rest) = (8 * (size - offset) / spectrum, 8 * (size - offset) % spectrum);
    if rest >= 8 && spectra == 0 {
        return Err(opening.refuse(format!("it is cut off within its first spectrum, of {channels} channels")));
    } else if rest >= 8 {
        opening.warn(format!("{} is cut off after {spectra} whole spectra; reading those", path.display()), None);
    }
    opening.metadata.pointing = cards.number("src_raj").map(unpacked).zip(cards.number("src_dej").map(unpacked));
    let is_signed = cards.number("signed").is_some_and(|flag| flag > 0.0);
    let rows = Rows { file, offset, bits: bits as usize, is_signed, products, channels };
    Filterbank::new(opening, &cards, [spectra, products, channels], rows)
}

impl Powers for Rows {
    fn read(&self, spectra: Range<u64>, product: u64, channels: Range<usize>, out: &mut [f32]) -> io::Result<()> {
        let (bits, mut bytes) = (self.bits, Vec::new());
        for (spectrum, out) in spectra.zip(out.chunks_mut(channels.len())) {
            let bit = ((spectrum * self.products + product) * self.channels + channels.start as u64) * bits as u64;
            let within = (bit % 8) as usize;
            bytes.resize((within + out.len() * bits).div_ceil(8), 0);
            read_known(&self.file, self.offset + bit / 8, &mut bytes)?;
            if bits == 32 {
                LittleEndian::read_f32_into(&bytes, out);
                continue;
            }
            for (at, out) in (within..).step_by(bits).zip(out) {
                *out = match bits {
                    16 => LittleEndian::read_u16(&bytes[at / 8..]).into(),
                    8 if self.is_signed => (bytes[at / 8] as i8).into(),
                    _ => (bytes[at / 8] >> (at % 8) & u8::MAX >> (8 - bits)).into(),
                };
            }
        }
        Ok(())
    }

    fn grain(&self) -> (u64, usize) {
        (1, 0)
    }
}
