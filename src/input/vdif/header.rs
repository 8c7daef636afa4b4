//! The header of a VDIF frame.

use std::fs::File;

use time::OffsetDateTime;

use crate::input::clock::civil;
use crate::input::encoding::{Encoding, Number};
use crate::system;

const ONE_BIT: [f32; 2] = [-1.0, 1.0];
const TWO_BITS: [f32; 4] = [-3.316_505, -1.0, 1.0, 3.316_505];
const FOUR_BITS: [f32; 16] = [-8., -7., -6., -5., -4., -3., -2., -1., 0., 1., 2., 3., 4., 5., 6., 7.];

/// The extended header of Mark 5B frames, whose bits are in another order.
const MARK_5B: u32 = 0xAB;

/// The epochs that began just after a leap second. A frame's seconds count those in.
const AFTER_LEAPS: [u32; 5] = [12, 18, 25, 31, 34];

#[derive(Clone, Copy)]
pub struct Header([u32; 8]);

impl Header {
    pub fn at(file: &File, offset: u64) -> Option<Self> {
        let mut bytes = [0; 32];
        system::read_at(file, offset, &mut bytes).ok()?;
        Some(Self(bytemuck::cast::<_, [[u8; 4]; 8]>(bytes).map(u32::from_le_bytes)))
    }

    fn field(self, word: usize, lowest: u32, bits: u32) -> u32 {
        self.0[word] >> lowest & ((1 << bits) - 1)
    }

    pub fn is_valid(self) -> bool {
        self.field(0, 31, 1) == 0
    }

    pub fn len(self) -> u64 {
        if self.field(0, 30, 1) == 1 { 16 } else { 32 }
    }

    pub fn frame_bytes(self) -> u64 {
        8 * u64::from(self.field(2, 0, 24))
    }

    fn extension(self) -> u32 {
        if self.len() == 16 { 0 } else { self.field(4, 24, 8) }
    }

    pub fn has_shape_of(self, other: Self) -> bool {
        (self.len(), self.0[2], self.0[3] >> 26) == (other.len(), other.0[2], other.0[3] >> 26)
    }

    /// Its whole second, in Unix time.
    pub fn second(self) -> i64 {
        let epoch = self.field(1, 24, 6);
        let start = |epoch: u32| {
            civil([2000 + epoch as u16 / 2, 1 + epoch as u16 % 2 * 6, 1, 0, 0, 0, 0])
                .map_or(0, OffsetDateTime::unix_timestamp)
        };
        let leaps = AFTER_LEAPS.iter().filter(|&&own| own > epoch);
        leaps.fold(start(epoch) + i64::from(self.field(0, 0, 30)), |time, &own| time - i64::from(time > start(own)))
    }

    pub fn number(self) -> u32 {
        self.field(1, 0, 24)
    }

    pub fn thread(self) -> u32 {
        self.field(3, 16, 10)
    }

    pub fn channels(self) -> u64 {
        1 << self.field(2, 24, 5)
    }

    pub fn is_lower_sideband(self) -> bool {
        self.extension() == 3 && self.field(7, 16, 1) == 0
    }

    pub fn encoding(self) -> Result<Encoding, String> {
        let bits = self.field(3, 26, 5) + 1;
        let number = match bits {
            _ if self.extension() == MARK_5B => return Err("it holds Mark 5B frames, which are not read".into()),
            1 => Number::Levels(&ONE_BIT),
            2 => Number::Levels(&TWO_BITS),
            4 => Number::Levels(&FOUR_BITS),
            8 | 16 | 32 => Number::Unsigned,
            _ => return Err(format!("its samples have {bits} bits, and only powers of two are read")),
        };
        Ok(Encoding::little(number, bits.into(), self.field(3, 31, 1) == 1))
    }

    /// Two sorts of extended header give the width of a channel.
    pub fn rate(self, is_complex: bool) -> Option<f64> {
        let unit = if self.field(4, 23, 1) == 1 { 1e6 } else { 1e3 };
        let rate = f64::from(self.field(4, 0, 23)) * unit * if is_complex { 1.0 } else { 2.0 };
        ([1, 3].contains(&self.extension()) && rate > 0.0).then_some(rate)
    }
}

/// There is no magic number, but three frames of one shape and nearly one time are no accident.
pub fn is_start_of(file: &File) -> bool {
    let Some(first) = Header::at(file, 0).filter(|first| first.frame_bytes() > first.len()) else { return false };
    let is_alike = |own: Header| own.has_shape_of(first) && (own.second() - first.second()).abs() <= 1;
    let follows = |nth| Header::at(file, nth * first.frame_bytes()).filter(|&own| is_alike(own)).map(|own| own.0);
    // Constant samples would make equal headers.
    first.field(2, 29, 3) <= 1
        && follows(1).zip(follows(2)).is_some_and(|(second, third)| second != first.0 && third != second)
}
