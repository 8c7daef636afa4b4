//! How a complex sample is stored.

use std::str::FromStr;

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    Float,
    Signed,
    Unsigned,
}

/// As SigMF names it: `cu8`, `ci16_le`, `cf32_be`.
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
    pub fn decode(self, bytes: &[u8], stride: usize, out: &mut [Complex32]) {
        if self.big_endian {
            self.decode_in::<BigEndian>(bytes, stride, out);
        } else {
            dispatch!(Level::new(), _ => self.decode_in::<LittleEndian>(bytes, stride, out));
        }
    }

    #[inline(always)]
    fn decode_in<Order: ByteOrder>(self, bytes: &[u8], stride: usize, out: &mut [Complex32]) {
        fn each(bytes: &[u8], stride: usize, width: usize, out: &mut [Complex32], read: impl Fn(&[u8]) -> f32) {
            out.iter_mut()
                .zip(bytes.chunks(stride))
                .for_each(|(out, bytes)| *out = Complex32::new(read(bytes), read(&bytes[width..])));
        }
        /// With a stride that is known, the loop vectorises.
        #[inline(always)]
        fn packed<const STRIDE: usize>(bytes: &[u8], width: usize, out: &mut [Complex32], read: impl Fn(&[u8]) -> f32) {
            let whole = bytes.as_chunks::<STRIDE>().0;
            out.iter_mut()
                .zip(whole)
                .for_each(|(out, bytes)| *out = Complex32::new(read(bytes), read(&bytes[width..])));
            each(&bytes[whole.len() * STRIDE..], STRIDE, width, &mut out[whole.len()..], read);
        }
        let width = self.width;
        let middle = (2f64.powi(8 * width as i32) - 1.0) / 2.0;
        match (self.number, width) {
            (Number::Signed, 1) if stride == 4 => packed::<4>(bytes, 1, out, |bytes| f32::from(bytes[0] as i8)),
            (Number::Signed, 1) if stride == 2 => packed::<2>(bytes, 1, out, |bytes| f32::from(bytes[0] as i8)),
            (Number::Unsigned, 1) if stride == 2 => packed::<2>(bytes, 1, out, |bytes| f32::from(bytes[0]) - 127.5),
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
