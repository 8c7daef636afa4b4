//! Reads SIGPROC's filterbank format, `.fil`.
//!
//! The header is a series of keys and binary values between the strings `HEADER_START` and `HEADER_END`. A string is a
//! 32-bit length and then its bytes. The powers follow by time, IF and channel.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian, ReadBytesExt};

use super::spectra::{Filterbank, PowerReader};
use crate::error::Error;
use crate::input::cards::Cards;
use crate::input::interleaved::read_known;
use crate::input::opening::Opening;
use crate::model::SkyPosition;

const LONGEST_TEXT: u32 = 4096;
const MOST_KEYS: usize = 256;

/// The keys of each type. A value does not say what type it has, so an unknown key cannot even be skipped.
const INTEGER_KEYS: &str = "telescope_id machine_id data_type nbits nchans nifs barycentric pulsarcentric nbeams ibeam \
    nsamples nfpc nbins";
const FLOAT_KEYS: &str = "fch1 foff tstart tsamp src_raj src_dej az_start za_start refdm period";
const TEXT_KEYS: &str = "source_name rawdatafile";

pub fn is_header(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x0C\0\0\0HEADER_START")
}

fn read_text(file: &mut impl Read) -> io::Result<String> {
    let len = file.read_u32::<LittleEndian>()?;
    if len > LONGEST_TEXT {
        return Err(io::Error::other("its header is damaged"));
    }
    let mut bytes = vec![0; len as usize];
    file.read_exact(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn read_header(file: &mut impl Read) -> io::Result<Cards> {
    let mut cards = Cards::default();
    read_text(file)?;
    for _ in 0..MOST_KEYS {
        let key = read_text(file)?;
        let is_among = |keys: &str| keys.split(' ').any(|known| known == key);
        let value = match &*key {
            "HEADER_END" => return Ok(cards),
            "signed" => file.read_i8()?.to_string(),
            _ if is_among(INTEGER_KEYS) => file.read_i32::<LittleEndian>()?.to_string(),
            _ if is_among(FLOAT_KEYS) => file.read_f64::<LittleEndian>()?.to_string(),
            _ if is_among(TEXT_KEYS) => read_text(file)?,
            _ => return Err(io::Error::other(format!("its header has the unknown key {:?}", format!("{key:.40}")))),
        };
        cards.0.insert(key, value);
    }
    Err(io::Error::other("its header has no end"))
}

/// Converts SIGPROC's form of an angle to degrees or hours. For example, −123005.5 stands for −12° 30′ 5.5″.
fn from_sexagesimal(packed: f64) -> f64 {
    (packed / 1e4).trunc() + (packed / 100.0).trunc() % 100.0 / 60.0 + packed % 100.0 / 3600.0
}

struct SigprocPowers {
    file: File,
    /// The byte at which the first spectrum starts.
    data_start: u64,
    bits: usize,
    is_signed: bool,
    /// The number of IFs.
    products: u64,
    channels: u64,
}

pub fn open(opening: &mut Opening) -> Result<Filterbank, Error> {
    let path = opening.path;
    let (file, size) = opening.open_data(path)?;
    let mut reader = BufReader::new(&file);
    let cards = read_header(&mut reader).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => opening.refuse("it is cut off within its header"),
        _ => opening.refuse(error),
    })?;
    let data_start = reader.stream_position().map_err(Error::reading(path))?;
    let count = |key, default| cards.count(key, default).map_err(Error::about(path));
    let bits = count("nbits", None)?;
    let products = count("nifs", Some(1))?;
    let channels = count("nchans", None)?;
    if count("data_type", Some(1))? > 1 {
        return Err(opening.refuse("data_type: it holds a time series or a profile, and no spectra"));
    } else if ![1, 2, 4, 8, 16, 32].contains(&bits) {
        return Err(opening.refuse(format!("nbits: powers have 1, 2, 4, 8, 16 or 32 bits, not {bits}")));
    }
    let spectrum_bits = (products * channels).saturating_mul(bits).max(1);
    let data_bits = 8 * (size - data_start);
    let spectra = data_bits / spectrum_bits;
    let leftover_bits = data_bits % spectrum_bits;
    if leftover_bits >= 8 && spectra == 0 {
        return Err(opening.refuse(format!("it is cut off within its first spectrum, of {channels} channels")));
    } else if leftover_bits >= 8 {
        opening.warn(format!("{} is cut off after {spectra} whole spectra; reading those", path.display()), None);
    }
    opening.metadata.observation.pointing =
        SkyPosition::of(cards.number("src_raj").map(from_sexagesimal), cards.number("src_dej").map(from_sexagesimal));
    let is_signed = cards.number("signed").is_some_and(|flag| flag > 0.0);
    let powers = SigprocPowers { file, data_start, bits: bits as usize, is_signed, products, channels };
    Filterbank::new(opening, &cards, [spectra, products, channels], powers)
}

impl PowerReader for SigprocPowers {
    fn read(&self, spectra: Range<u64>, product: u64, channels: Range<usize>, out: &mut [f32]) -> io::Result<()> {
        let bits = self.bits;
        let mut bytes = Vec::new();
        for (spectrum, out) in spectra.zip(out.chunks_mut(channels.len())) {
            let bit = ((spectrum * self.products + product) * self.channels + channels.start as u64) * bits as u64;
            let bit_in_byte = (bit % 8) as usize;
            if bits == 32 {
                read_known(&self.file, self.data_start + bit / 8, bytemuck::cast_slice_mut(out))?;
                LittleEndian::from_slice_f32(out);
                continue;
            }
            bytes.resize((bit_in_byte + out.len() * bits).div_ceil(8), 0);
            read_known(&self.file, self.data_start + bit / 8, &mut bytes)?;
            for (power_bit, out) in (bit_in_byte..).step_by(bits).zip(out) {
                *out = match bits {
                    16 => LittleEndian::read_u16(&bytes[power_bit / 8..]).into(),
                    8 if self.is_signed => (bytes[power_bit / 8] as i8).into(),
                    _ => (bytes[power_bit / 8] >> (power_bit % 8) & u8::MAX >> (8 - bits)).into(),
                };
            }
        }
        Ok(())
    }

    fn grain(&self) -> (u64, usize) {
        (1, 0)
    }
}
