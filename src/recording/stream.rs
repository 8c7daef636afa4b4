//! A run of complex samples at one frequency, wherever in a file they lie.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::str::FromStr;

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use num_complex::Complex32;

/// The largest value that is taken for a sample; anything beyond would overflow its power.
const LARGEST: f32 = 1e15;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    Float,
    Signed,
    Unsigned,
}

/// How one complex sample is stored, as SigMF names it: `cu8`, `ci16_le`, `cf32_be`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    number: Number,
    /// Of one component.
    width: usize,
    big_endian: bool,
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (stem, big_endian) =
            name.strip_suffix("_be").map_or((name.strip_suffix("_le").unwrap_or(name), false), |stem| (stem, true));
        let (number, width) = match stem {
            "cf32" => (Number::Float, 4),
            "cf64" => (Number::Float, 8),
            "ci8" => (Number::Signed, 1),
            "ci16" => (Number::Signed, 2),
            "ci32" => (Number::Signed, 4),
            "cu8" => (Number::Unsigned, 1),
            "cu16" => (Number::Unsigned, 2),
            "cu32" => (Number::Unsigned, 4),
            _ if stem.starts_with(['r']) => {
                return Err(format!("{name:?} holds real samples, and only complex (I/Q) ones are read"));
            }
            _ => return Err(format!("{name:?} is not a sample type such as cu8, ci8, ci16_le or cf32_le")),
        };
        Ok(Self { number, width, big_endian })
    }
}

impl Encoding {
    pub const SIGNED_BYTES: Self = Self { number: Number::Signed, width: 1, big_endian: false };

    pub fn bytes(self) -> usize {
        2 * self.width
    }

    /// Samples lie `stride` bytes apart.
    fn decode<Order: ByteOrder>(self, bytes: &[u8], stride: usize, out: &mut [Complex32]) {
        fn each(bytes: &[u8], stride: usize, width: usize, out: &mut [Complex32], read: impl Fn(&[u8]) -> f32) {
            out.iter_mut()
                .zip(bytes.chunks(stride))
                .for_each(|(out, bytes)| *out = Complex32::new(read(bytes), read(&bytes[width..])));
        }
        let width = self.width;
        let middle = (2f64.powi(8 * width as i32) - 1.0) / 2.0;
        match (self.number, width) {
            (Number::Float, 4) => each(bytes, stride, 4, out, Order::read_f32),
            (Number::Float, _) => each(bytes, stride, 8, out, |bytes| Order::read_f64(bytes) as f32),
            (Number::Signed, 1) => each(bytes, stride, 1, out, |bytes| f32::from(bytes[0] as i8)),
            (Number::Signed, 2) => each(bytes, stride, 2, out, |bytes| f32::from(Order::read_i16(bytes))),
            (Number::Signed, _) => each(bytes, stride, 4, out, |bytes| Order::read_i32(bytes) as f32),
            (Number::Unsigned, 1) => each(bytes, stride, 1, out, |bytes| f32::from(bytes[0]) - 127.5),
            (Number::Unsigned, _) => {
                each(bytes, stride, width, out, |bytes| (Order::read_uint(bytes, width) as f64 - middle) as f32)
            }
        }
    }
}

/// Samples that follow each other in the file. Each block of a GUPPI file has one for each channel.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The number of the first sample.
    pub first: u64,
    /// Where it lies, beyond [`Stream::offset`].
    pub offset: u64,
}

#[derive(Clone, Debug)]
pub struct Stream {
    /// Such as `channel 3`; empty for a recording's only stream.
    pub label: String,
    pub path: PathBuf,
    pub encoding: Encoding,
    /// Bytes from one sample to the next.
    pub stride: usize,
    pub offset: u64,
    pub extents: std::sync::Arc<[Extent]>,
    pub samples: u64,
    pub rate: f64,
    pub center_hz: f64,
    /// From the start of the recording.
    pub start_s: f64,
    /// Whether frequency runs downward in the file.
    pub is_inverted: bool,
}

impl Stream {
    /// A file that holds nothing but these samples.
    pub fn plain(path: PathBuf, encoding: Encoding, samples: u64, rate: f64, center_hz: f64) -> Self {
        let extents = [Extent { first: 0, offset: 0 }].into();
        Self {
            label: String::new(),
            path,
            encoding,
            stride: encoding.bytes(),
            offset: 0,
            extents,
            samples,
            rate,
            center_hz,
            start_s: 0.0,
            is_inverted: false,
        }
    }

    /// Reads I/Q baseband from sample `first` on. Returns how many samples were not finite
    /// numbers, and so are given as 0.
    pub fn read(&self, first: u64, out: &mut [Complex32]) -> io::Result<usize> {
        const PIECE_BYTES: usize = 1 << 18;
        let (mut file, mut bytes, mut done) = (File::open(&self.path)?, Vec::new(), 0);
        while done < out.len() {
            let sample = first + done as u64;
            let index = self.extents.partition_point(|extent| extent.first <= sample) - 1;
            let (extent, end) = (self.extents[index], self.extents.get(index + 1).map_or(u64::MAX, |next| next.first));
            let count = ((out.len() - done).min(PIECE_BYTES.div_ceil(self.stride)) as u64).min(end - sample) as usize;
            bytes.resize((count - 1) * self.stride + self.encoding.bytes(), 0);
            file.seek(SeekFrom::Start(self.offset + extent.offset + (sample - extent.first) * self.stride as u64))?;
            file.read_exact(&mut bytes)?;
            let decode =
                if self.encoding.big_endian { Encoding::decode::<BigEndian> } else { Encoding::decode::<LittleEndian> };
            decode(self.encoding, &bytes, self.stride, &mut out[done..done + count]);
            done += count;
        }
        let mut bad = 0;
        for sample in out {
            let is_good = sample.re.abs() < LARGEST && sample.im.abs() < LARGEST;
            bad += usize::from(!is_good);
            *sample = if !is_good {
                Complex32::ZERO
            } else if self.is_inverted {
                sample.conj()
            } else {
                *sample
            };
        }
        Ok(bad)
    }
}
