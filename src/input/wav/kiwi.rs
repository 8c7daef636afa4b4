//! A KiwiSDR's GPS stamps, which give the true rate, the start, and the blocks that were lost.

use byteorder::{ByteOrder, LittleEndian};
use time::OffsetDateTime;
use time::macros::datetime;

use super::chunks::Data;
use crate::input::clock::after;

const WEEK_S: f64 = 604_800.0;

/// When a GPS week began, in UTC with the 18 leap seconds of 2017.
const SOME_WEEK: OffsetDateTime = datetime!(1980-01-05 23:59:42 UTC);

/// A name's time is that of the recording computer, and may be this far from the receiver's.
const CLOCKS_APART_S: f64 = 3600.0;

/// Stamps that give a rate this far from the header's are not believed.
const RATES_APART: f64 = 2e-3;

pub struct Timing {
    pub rate: f64,
    /// The number of each chunk's first sample, with the lost ones counted.
    pub firsts: Vec<u64>,
    /// Of sample 0.
    second_of_week: f64,
}

/// None without a GPS fix.
fn second_of_week(stamp: [u8; 10]) -> Option<f64> {
    let (seconds, nanos) = (LittleEndian::read_u32(&stamp[2..]), LittleEndian::read_u32(&stamp[6..]));
    Some(f64::from(seconds) + 1e-9 * f64::from(nanos)).filter(|&time| time > 0.0 && time < WEEK_S)
}

/// How far `time` lies after `other`, in whichever week is nearest.
fn since(time: f64, other: f64) -> f64 {
    (time - other + WEEK_S / 2.0).rem_euclid(WEEK_S) - WEEK_S / 2.0
}

impl Timing {
    /// None unless two chunks have stamps that fit the `nominal` rate.
    pub fn new(data: &[Data], frame_bytes: u64, nominal: f64) -> Option<Self> {
        let (mut firsts, mut next) = (Vec::new(), 0u64);
        let (mut first, mut last) = (None, None::<(u64, f64)>);
        let block = (data.first()?.bytes.end - data[0].bytes.start) / frame_bytes;
        for chunk in data {
            if let Some(time) = chunk.stamp.and_then(second_of_week) {
                let lost = last.map_or(0.0, |(at, then)| since(time, then) * nominal - (next - at) as f64);
                next = next.checked_add(((lost / block.max(1) as f64).round() as u64).checked_mul(block)?)?;
                last = Some((next, time));
                first = first.or(last);
            }
            firsts.push(next);
            next += (chunk.bytes.end - chunk.bytes.start) / frame_bytes;
        }
        let (first, last) = first.zip(last)?;
        let rate = ((last.0 - first.0) as f64 / since(last.1, first.1) * 1e6).round() / 1e6;
        let timing = Self { rate, firsts, second_of_week: first.1 - first.0 as f64 / rate };
        ((rate / nominal - 1.0).abs() < RATES_APART).then_some(timing)
    }

    /// The stamps do not say which week it is, so that takes a rough time.
    pub fn start(&self, rough: OffsetDateTime) -> Option<OffsetDateTime> {
        let later = since(self.second_of_week, (rough - SOME_WEEK).as_seconds_f64());
        after(rough, (later * 1e6).round() / 1e6).filter(|_| later.abs() < CLOCKS_APART_S)
    }
}
