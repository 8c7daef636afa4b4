//! VDIF: equal frames, each of one thread, with a time in its header.

use std::collections::BTreeMap;
use std::fs::File;

use time::OffsetDateTime;

use super::clock::{Start, after, civil};
use super::encoding::{Encoding, Number};
use super::interleaved::Interleaved;
use super::opening::{MOST_STREAMS, Opening};
use super::runs::Runs;
use super::{Source, StreamId};
use crate::error::{Error, OptionError, OptionName};
use crate::system;

const ONE_BIT: [f32; 2] = [-1.0, 1.0];
const TWO_BITS: [f32; 4] = [-3.316_505, -1.0, 1.0, 3.316_505];
const FOUR_BITS: [f32; 16] = [-8., -7., -6., -5., -4., -3., -2., -1., 0., 1., 2., 3., 4., 5., 6., 7.];

/// The extended header of Mark 5B frames, whose bits are in another order.
const MARK_5B: u32 = 0xAB;

/// The epochs that began just after a leap second. A frame's seconds count those in.
const AFTER_LEAPS: [u32; 5] = [12, 18, 25, 31, 34];

/// After so many damaged frames in a row, the rest is given up.
const MOST_DAMAGED: usize = 1024;

/// The seconds by which a frame may lie from its neighbours.
const FARTHEST_S: i64 = 86_400;

#[derive(Clone, Copy)]
struct Header([u32; 8]);

impl Header {
    fn at(file: &File, offset: u64) -> Option<Self> {
        let mut bytes = [0; 32];
        system::read_at(file, offset, &mut bytes).ok()?;
        Some(Self(bytemuck::cast::<_, [[u8; 4]; 8]>(bytes).map(u32::from_le_bytes)))
    }

    fn field(self, word: usize, lowest: u32, bits: u32) -> u32 {
        self.0[word] >> lowest & ((1 << bits) - 1)
    }

    fn is_valid(self) -> bool {
        self.field(0, 31, 1) == 0
    }

    fn len(self) -> u64 {
        if self.field(0, 30, 1) == 1 { 16 } else { 32 }
    }

    fn frame_bytes(self) -> u64 {
        8 * u64::from(self.field(2, 0, 24))
    }

    fn extension(self) -> u32 {
        if self.len() == 16 { 0 } else { self.field(4, 24, 8) }
    }

    fn has_shape_of(self, other: Self) -> bool {
        (self.len(), self.0[2], self.0[3] >> 26) == (other.len(), other.0[2], other.0[3] >> 26)
    }

    /// Its whole second, in Unix time.
    fn second(self) -> i64 {
        let epoch = self.field(1, 24, 6);
        let start = |epoch: u32| {
            civil([2000 + epoch as u16 / 2, 1 + epoch as u16 % 2 * 6, 1, 0, 0, 0, 0])
                .map_or(0, OffsetDateTime::unix_timestamp)
        };
        let leaps = AFTER_LEAPS.iter().filter(|&&own| own > epoch);
        leaps.fold(start(epoch) + i64::from(self.field(0, 0, 30)), |time, &own| time - i64::from(time > start(own)))
    }

    fn number(self) -> u32 {
        self.field(1, 0, 24)
    }

    fn encoding(self) -> Result<Encoding, String> {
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
    fn rate(self, is_complex: bool) -> Option<f64> {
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

/// A valid frame's second, its number within that, and its number in the file.
type Frame = (i64, u32, u32);

pub fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let path = opening.path;
    let (file, size) = opening.data(path)?;
    let first = Header::at(&file, 0).filter(|first| (first.len() + 1..=size).contains(&first.frame_bytes()));
    let first = first.ok_or_else(|| opening.refuse("it does not start with a whole VDIF frame"))?;
    let (encoding, channels) = (first.encoding().map_err(Error::about(path))?, 1u64 << first.field(2, 24, 5));
    let (stride, payload) = (channels * encoding.sample_bits(), 8 * (first.frame_bytes() - first.len()));
    if payload % stride != 0 {
        return Err(
            opening.refuse(format!("its frames of {} bytes do not divide into {channels} channels", payload / 8))
        );
    }
    let threads = find_frames(opening, &file, size, first)?;
    if threads.len() as u64 * channels > MOST_STREAMS {
        return Err(opening.refuse(format!("its {} threads of {channels} channels are too many", threads.len())));
    }

    let (samples, all) = (payload / stride, || threads.values().flatten());
    let (Some(&(second, number, _)), Some(last)) = (all().min(), all().max()) else {
        return Err(opening.refuse("every frame is marked invalid"));
    };
    let per_second = all().map(|frame| u64::from(frame.1) + 1).max().unwrap_or(1);
    let counted = (last.0 > second).then_some((per_second * samples) as f64);
    let rate =
        opening.rate(first.rate(encoding.is_complex).or(counted), "it lasts under a second, and gives no rate")?;
    if rate < (per_second * samples) as f64 {
        return Err(opening.ask_for(OptionName::SampleRate, format!("it has more than {rate} samples in a second")));
    }
    let center_hz = opening.center_hz(None);
    let within = |number: u32| u64::from(number) * samples;
    let start =
        OffsetDateTime::from_unix_timestamp(second).ok().and_then(|own| after(own, within(number) as f64 / rate));
    opening.start_at(start.map(Start::Utc));

    let mut source = Interleaved::new(path, encoding, stride);
    source.is_inverted = first.extension() == 3 && first.field(7, 16, 1) == 0;
    opening.metadata.description = if source.is_inverted { "lower sideband" } else { "" }.into();
    for (thread, frames) in &threads {
        let mut runs = Runs::default();
        for &(own_second, own_number, index) in frames {
            let at = ((own_second - second) as f64 * rate).round() as u64 + within(own_number) - within(number);
            runs.place(at, rate, 0, 8 * (u64::from(index) * first.frame_bytes() + first.len()), samples);
        }
        for (channel, own) in (0..channels).map(|own| ((u64::from(*thread) * channels + own) as usize, own)) {
            if opening.options.channel.is_none_or(|wanted| wanted == channel) {
                let id = StreamId { channel: Some(channel), ..StreamId::default() };
                source.add(id, rate, center_hz, &runs, own * encoding.sample_bits());
            }
        }
    }
    check_channels(opening, &source, &threads, channels).map(|()| source)
}

fn check_channels(
    opening: &mut Opening,
    source: &Interleaved,
    threads: &BTreeMap<u32, Vec<Frame>>,
    channels: u64,
) -> Result<(), Error> {
    let count = source.streams().len();
    if count == 0 {
        let firsts = Vec::from_iter(threads.keys().take(16).map(|&thread| (u64::from(thread) * channels).to_string()));
        let cause = format!("{} has {channels} from each of {}", opening.path.display(), firsts.join(", "));
        return Err(OptionError::wrong(OptionName::Channel, cause).into());
    } else if count > 1 {
        let text = format!("VDIF gives no sky frequencies, so all {count} channels get the same one");
        opening.warn(text, Some(OptionName::Channel));
    }
    Ok(())
}

/// Each thread's frames, in order of time.
fn find_frames(
    opening: &mut Opening,
    file: &File,
    size: u64,
    first: Header,
) -> Result<BTreeMap<u32, Vec<Frame>>, Error> {
    let count = u32::try_from(size / first.frame_bytes()).map_err(|_| opening.refuse("it has too many frames"))?;
    let (mut threads, mut damaged, mut in_a_row) = (BTreeMap::<_, Vec<Frame>>::new(), 0, 0);
    let mut last_second = None;
    for index in 0..count {
        let header = Header::at(file, u64::from(index) * first.frame_bytes()).filter(|own| own.has_shape_of(first));
        let is_near = |own: &Header| last_second.is_none_or(|last: i64| (own.second() - last).abs() <= FARTHEST_S);
        match header.filter(|own| !own.is_valid() || is_near(own)) {
            Some(own) if own.is_valid() => {
                threads.entry(own.field(3, 16, 10)).or_default().push((own.second(), own.number(), index));
                (last_second, in_a_row) = (Some(own.second()), 0);
            }
            Some(_) => {}
            None => (damaged, in_a_row) = (damaged + 1, in_a_row + 1),
        }
        // Bytes were lost, and no later frame lies where it should.
        if in_a_row > MOST_DAMAGED {
            damaged += count - index - 1;
            break;
        }
    }
    for frames in threads.values_mut() {
        let before = frames.len();
        frames.sort_unstable();
        frames.dedup_by_key(|frame| (frame.0, frame.1));
        damaged += (before - frames.len()) as u32;
    }
    if damaged > 0 {
        opening.warn(format!("{damaged} of its {count} frames are damaged or repeated, and are left out"), None);
    }
    if !size.is_multiple_of(first.frame_bytes()) {
        opening
            .warn(format!("{} is cut off within a frame; reading those that are whole", opening.path.display()), None);
    }
    Ok(threads)
}
