//! A work unit's samples: their packing into bytes, and the `x-setiathome` text of those bytes.

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use num_complex::Complex32;

const LINE: usize = 64;
const GROUP: usize = 4;

/// What the stock application decodes from `</data>` when a unit is a byte or two short, as most
/// real units are.
const CLOSING_TAG: [u8; 2] = [0xDC, 0x43];

const OUTER_LEVEL: f32 = 3.335_875;

/// Bits per complex sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Two = 2,
    Four = 4,
    Eight = 8,
    Sixteen = 16,
}

impl Depth {
    pub const ALL: [Self; 4] = [Self::Two, Self::Four, Self::Eight, Self::Sixteen];

    pub fn from_bits(bits: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|depth| depth.bits() == bits)
    }

    pub fn bits(self) -> usize {
        self as usize
    }

    /// The bytes that hold so many samples, in whole 16-bit words.
    pub fn bytes(self, samples: usize) -> usize {
        (samples * self.bits()).div_ceil(16) * 2
    }

    fn level(self, code: u16) -> f32 {
        match self {
            Self::Two => [-1.0, 1.0][usize::from(code)],
            Self::Four => [-OUTER_LEVEL, -1.0, 1.0, OUTER_LEVEL][usize::from(code)],
            Self::Eight => f32::from(code) - 7.5,
            Self::Sixteen => f32::from(code as u8 as i8),
        }
    }

    /// The code of the nearest level.
    fn code(self, value: f32) -> u16 {
        match self {
            Self::Two => u16::from(value >= 0.0),
            Self::Four => [-2.0, 0.0, 2.0].iter().filter(|&&edge| value >= edge).count() as u16,
            Self::Eight => (value + 8.0).clamp(0.0, 15.0) as u16,
            Self::Sixteen => u16::from(value.round() as i8 as u8),
        }
    }

    /// The standard deviation of one component that uses the levels best.
    fn ideal_deviation(self) -> f32 {
        match self {
            Self::Two | Self::Four => 2.0,
            Self::Eight => 3.0,
            Self::Sixteen => 16.0,
        }
    }

    /// Brings samples of any scale to the levels.
    pub fn scaled(self, samples: &[Complex32]) -> Vec<Complex32> {
        let power = samples.iter().map(|x| f64::from(x.norm_sqr())).sum::<f64>() / samples.len() as f64;
        let mut gain = self.ideal_deviation() / (power / 2.0).sqrt() as f32;
        if self == Self::Sixteen {
            // There are levels to spare, so use them all, and clip no burst.
            let peak = samples.iter().map(|x| x.re.abs().max(x.im.abs())).fold(0.0, f32::max);
            gain = (127.0 / peak).max(gain / 8.0);
        }
        samples.iter().map(|x| x * gain).collect()
    }

    /// Where the real and the imaginary code lie within a sample.
    fn shifts(self) -> (usize, usize) {
        if self == Self::Sixteen { (0, 8) } else { (self.bits() / 2, 0) }
    }

    /// Samples fill big-endian words from the low bits up.
    pub fn unpack(self, bytes: &[u8], count: usize) -> Vec<Complex32> {
        let ((re, im), mask) = (self.shifts(), (1 << (self.bits() / 2)) - 1);
        let sample = |bit: usize| {
            let word = BigEndian::read_u16(&bytes[bit / 16 * 2..]) >> (bit % 16);
            Complex32::new(self.level((word >> re) & mask), self.level((word >> im) & mask))
        };
        (0..count).map(|n| sample(n * self.bits())).collect()
    }

    pub fn pack(self, samples: &[Complex32]) -> Vec<u8> {
        let (re, im) = self.shifts();
        let word = |samples: &[Complex32]| {
            let codes = samples.iter().map(|x| self.code(x.re) << re | self.code(x.im) << im);
            codes.enumerate().map(|(i, code)| code << (i * self.bits())).sum::<u16>()
        };
        samples.chunks(16 / self.bits()).flat_map(|samples| word(samples).to_be_bytes()).collect()
    }
}

/// The lines between the data tags, each with its newline.
pub fn encode(bytes: &[u8]) -> String {
    let mut text = String::new();
    for line in bytes.chunks(LINE / GROUP * 3) {
        for triple in line.chunks(3) {
            let value = LittleEndian::read_uint(triple, triple.len());
            text.extend((0..GROUP).map(|i| char::from(b' ' + ((value >> (6 * i)) & 63) as u8)));
        }
        text.push('\n');
    }
    text
}

/// Decodes `needed` bytes from the lines between the data tags.
///
/// Spaces are data, so the indentation that an editor added is removed, and the trailing spaces
/// that it stripped are put back. `declared` is the tag's `length`, which counts newlines too.
pub fn decode(text: &[u8], needed: usize, declared: Option<usize>) -> Result<Vec<u8>, String> {
    let lines = || text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let (count, longest) = lines().fold((0, 0), |(count, longest), line| (count + 1, line.len().max(longest)));
    let blank = |bytes: &[u8]| bytes.iter().all(u8::is_ascii_whitespace);
    let indent = longest.saturating_sub(LINE);
    let indent = if lines().all(|line| blank(&line[..indent.min(line.len())])) { indent } else { 0 };
    // What follows the last newline is the closing tag's indentation, unless it is more data.
    let count = count - usize::from(lines().next_back().is_some_and(blank));
    let stripped = !lines().take(count).any(|line| line.ends_with(b" "));

    let mut codes = Vec::with_capacity(text.len());
    for (number, line) in (1..=count).zip(lines()) {
        if codes.len() / GROUP * 3 >= needed {
            break;
        }
        let line = line.get(indent..).unwrap_or_default();
        if let Some(byte) = line.iter().find(|byte| !(b' '..=b'_').contains(byte)) {
            return Err(format!("line {number} holds the byte {byte:#04x}, which is not x-setiathome text"));
        }
        let last = number == count;
        if line.len() > LINE || (!last && !stripped && line.len() + GROUP < LINE) {
            return Err(format!("line {number} has {} characters, not {LINE}", line.len()));
        }
        codes.extend(line.iter().map(|byte| byte - b' '));
        codes.resize(if last { codes.len().next_multiple_of(GROUP) } else { number * LINE }, 0);
    }
    // A last group of four spaces leaves no trace of itself but in the declared length.
    if stripped && declared == Some(codes.len() + GROUP + count + 1) {
        codes.extend([0; GROUP]);
    }

    let triple = |group: &[u8]| {
        let [a, b, c, _] = group.iter().rev().fold(0u32, |value, &code| value << 6 | u32::from(code)).to_le_bytes();
        [a, b, c]
    };
    let mut bytes: Vec<u8> = codes.chunks(GROUP).flat_map(triple).collect();
    if bytes.len() + CLOSING_TAG.len() < needed {
        return Err(format!("truncated: {} of the {needed} bytes that nsamples needs", bytes.len()));
    }
    bytes.extend(CLOSING_TAG);
    bytes.truncate(needed);
    Ok(bytes)
}
