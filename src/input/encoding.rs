//! The ways in which a file can store a sample, and the decoding of each to a complex `f32`.
//!
//! Values keep the scale that they have in the file, since the search normalises by the noise anyway.

use std::fmt;
use std::str::FromStr;

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use fearless_simd::{Level, dispatch};
use half::f16;
use num_complex::Complex32;

/// The kind of number that holds a real sample, or I, or Q.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Float,
    Signed,
    /// An unsigned integer, with 0 halfway between the two middle codes: 127.5 in a byte.
    Unsigned,
    /// Offset binary, with 0 at the upper of the two middle codes: 128 in a byte.
    OffsetBinary,
    /// A code of fewer than 8 bits, with a table of each code's value.
    Levels(&'static [f32]),
}

/// How a sample is stored. It parses from SigMF's names for sample types, such as `cu8`, `ci16_le` and `rf32_be`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    pub number: Number,
    /// The size of a real sample, or of I or Q alone.
    pub bits: u64,
    pub is_complex: bool,
    /// The byte order. For fewer than 8 bits, it says whether a byte's highest bits come first.
    pub big_endian: bool,
}

/// What the codes of samples stand for, where I and Q each have a byte.
#[derive(Clone)]
pub struct CodeValues {
    pub of_code: [f32; 256],
    /// It is −1 if the samples are conjugated, and else 1.
    pub q_sign: f32,
}

impl CodeValues {
    pub fn decode(&self, codes: &[[u8; 2]], out: &mut [Complex32]) {
        for (out, &[i, q]) in out.iter_mut().zip(codes) {
            *out = Complex32::new(self.of_code[usize::from(i)], self.of_code[usize::from(q)] * self.q_sign);
        }
    }
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let big_endian = name.ends_with("_be");
        let stem = name.strip_suffix("_be").or(name.strip_suffix("_le")).unwrap_or(name);
        let (number, bits) = match stem.strip_prefix(['c', 'r']).unwrap_or_default() {
            "f32" => (Number::Float, 32),
            "f64" => (Number::Float, 64),
            "i8" => (Number::Signed, 8),
            "i16" => (Number::Signed, 16),
            "i32" => (Number::Signed, 32),
            "u8" => (Number::Unsigned, 8),
            "u16" => (Number::Unsigned, 16),
            "u32" => (Number::Unsigned, 32),
            _ => return Err(format!("{name:?} is not a sample type such as cu8, ci8, ci16_le, cf32_le or ri16_le")),
        };
        Ok(Self { number, bits, is_complex: stem.starts_with('c'), big_endian })
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let number = match self.number {
            Number::Float => 'f',
            Number::Unsigned | Number::OffsetBinary => 'u',
            Number::Signed | Number::Levels(_) => 'i',
        };
        let parts = if self.is_complex { 'c' } else { 'r' };
        let order = match self.bits {
            ..=8 => "",
            _ if self.big_endian => "_be",
            _ => "_le",
        };
        write!(out, "{parts}{number}{}{order}", self.bits)
    }
}

impl Encoding {
    pub const fn little(number: Number, bits: u64, is_complex: bool) -> Self {
        Self { number, bits, is_complex, big_endian: false }
    }

    /// The size of a whole sample, with both I and Q if it is complex.
    pub fn sample_bits(self) -> u64 {
        self.bits << u64::from(self.is_complex)
    }

    /// Decodes samples that lie `stride_bits` apart, from bit `first_bit` of the first byte on. A real sample gets a Q
    /// of 0.
    pub fn decode(self, bytes: &[u8], first_bit: usize, stride_bits: usize, out: &mut [Complex32]) {
        match self.number {
            Number::Levels(levels) => self.decode_levels(levels, bytes, first_bit, stride_bits, out),
            _ if self.big_endian => self.decode_in::<BigEndian>(bytes, stride_bits / 8, out),
            _ => dispatch!(Level::new(), _ => self.decode_in::<LittleEndian>(bytes, stride_bits / 8, out)),
        }
    }

    /// The values of the codes that [`Self::copy_codes`] gives, if these are complex samples with codes of up to a byte.
    pub fn code_values(self) -> Option<[f32; 256]> {
        let value_of = |code: usize| match self.number {
            Number::Levels(levels) => levels[code & (levels.len() - 1)],
            Number::Signed => f32::from(code as i8),
            Number::OffsetBinary => code as f32 - 128.0,
            Number::Unsigned | Number::Float => code as f32 - 127.5,
        };
        (self.is_complex && self.bits <= 8).then(|| std::array::from_fn(value_of))
    }

    /// As [`Self::decode`], but it only copies each sample's two codes.
    pub fn copy_codes(self, bytes: &[u8], first_bit: usize, stride_bits: usize, out: &mut [[u8; 2]]) {
        let quickly_copied = match (self.bits, stride_bits) {
            (8, 16) => return out.copy_from_slice(&bytes.as_chunks().0[..out.len()]),
            (8, 32) => dispatch!(Level::new(), _ => {
                let words = out.iter_mut().zip(bytes.as_chunks().0);
                words.map(|(out, &word)| *out = (u32::from_le_bytes(word) as u16).to_le_bytes()).count()
            }),
            _ => 0,
        };
        for (bit, out) in
            (first_bit + quickly_copied * stride_bits..).step_by(stride_bits).zip(&mut out[quickly_copied..])
        {
            *out = [self.code_at(bytes, bit), self.code_at(bytes, bit + self.bits as usize)];
        }
    }

    /// A code of up to a byte, in the low bits. Other codes may follow above it.
    fn code_at(self, bytes: &[u8], bit: usize) -> u8 {
        // An exclusive or with this reverses the order of the codes within a byte.
        let flip = if self.big_endian { 8 - self.bits as usize } else { 0 };
        bytes[bit / 8] >> ((bit % 8) ^ flip)
    }

    fn decode_levels(self, levels: &[f32], bytes: &[u8], first_bit: usize, stride_bits: usize, out: &mut [Complex32]) {
        let bits = self.bits as usize;
        let read = |bit: usize| levels[usize::from(self.code_at(bytes, bit)) & (levels.len() - 1)];
        for (bit, out) in (first_bit..).step_by(stride_bits).zip(out) {
            *out = Complex32::new(read(bit), if self.is_complex { read(bit + bits) } else { 0.0 });
        }
    }

    /// Decodes numbers of whole bytes. Here and below, `stride` and `width` are in bytes.
    #[inline(always)]
    fn decode_in<Endian: ByteOrder>(self, bytes: &[u8], stride: usize, out: &mut [Complex32]) {
        let width = self.bits as usize / 8;
        let middle = (2f64.powi(self.bits as i32) - 1.0) / 2.0;
        let signed = |bytes: &[u8]| f32::from(bytes[0] as i8);
        let unsigned = |bytes: &[u8]| f32::from(bytes[0]) - 127.5;
        match (self.number, width) {
            (Number::Signed, 1) if self.is_complex && stride == 4 => self.decode_pairs::<4>(bytes, out, signed),
            (Number::Signed, 1) if self.is_complex && stride == 2 => self.decode_pairs::<2>(bytes, out, signed),
            (Number::Unsigned, 1) if self.is_complex && stride == 2 => self.decode_pairs::<2>(bytes, out, unsigned),
            (Number::Float, 4) if self.is_complex && stride == 8 => {
                Endian::read_f32_into(&bytes[..8 * out.len()], bytemuck::cast_slice_mut(out))
            }
            (Number::Float, 2) => {
                self.decode_each(bytes, stride, out, |bytes| f16::from_bits(Endian::read_u16(bytes)).into())
            }
            (Number::Float, 4) => self.decode_each(bytes, stride, out, Endian::read_f32),
            (Number::Float, _) => self.decode_each(bytes, stride, out, |bytes| Endian::read_f64(bytes) as f32),
            (Number::Signed, 1) => self.decode_each(bytes, stride, out, signed),
            (Number::Signed, 2) => self.decode_each(bytes, stride, out, |bytes| f32::from(Endian::read_i16(bytes))),
            (Number::Signed, _) => self.decode_each(bytes, stride, out, |bytes| Endian::read_int(bytes, width) as f32),
            (Number::OffsetBinary, _) => self.decode_each(bytes, stride, out, |bytes| {
                (Endian::read_uint(bytes, width) as f64 - middle - 0.5) as f32
            }),
            (_, 1) => self.decode_each(bytes, stride, out, unsigned),
            _ => self.decode_each(bytes, stride, out, |bytes| (Endian::read_uint(bytes, width) as f64 - middle) as f32),
        }
    }

    fn decode_each(self, bytes: &[u8], stride: usize, out: &mut [Complex32], read: impl Fn(&[u8]) -> f32) {
        let width = self.bits as usize / 8;
        for (out, bytes) in out.iter_mut().zip(bytes.chunks(stride)) {
            *out = Complex32::new(read(bytes), if self.is_complex { read(&bytes[width..]) } else { 0.0 });
        }
    }

    /// Decodes I and Q of one byte each. With the stride as a constant, the loop vectorises.
    #[inline(always)]
    fn decode_pairs<const STRIDE: usize>(self, bytes: &[u8], out: &mut [Complex32], read: impl Fn(&[u8]) -> f32) {
        let whole = bytes.as_chunks::<STRIDE>().0;
        out.iter_mut().zip(whole).for_each(|(out, bytes)| *out = Complex32::new(read(bytes), read(&bytes[1..])));
        self.decode_each(&bytes[whole.len() * STRIDE..], STRIDE, &mut out[whole.len()..], read);
    }
}
