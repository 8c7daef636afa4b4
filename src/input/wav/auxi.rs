//! The `auxi` chunk: binary from SDRuno, HDSDR and SDRangel, and XML from SDR Console.

use byteorder::{ByteOrder, LittleEndian};
use time::OffsetDateTime;

use crate::input::clock::{Start, after, civil};
use crate::input::opening::Claims;

const CENTER: usize = 32;
const NEXT_FILE: usize = 68;

/// A binary centre has 32 bits. A name in kHz is this close to the true one.
const WRAP_HZ: f64 = 4_294_967_296.0;
const NAME_HZ: f64 = 1e6;

fn is_xml(chunk: &[u8]) -> bool {
    chunk.starts_with(b"<") || chunk.starts_with(b"\xFF\xFE<")
}

/// `named_hz` tells how often the centre has wrapped.
pub fn claims(chunk: &[u8], named_hz: Option<f64>, is_local: bool) -> Claims {
    if is_xml(chunk) {
        return of_xml(chunk);
    }
    if chunk.len() < CENTER + 4 {
        return Claims::default();
    }
    // The third field is the day of the week.
    let start = civil([0, 1, 3, 4, 5, 6, 7].map(|field| LittleEndian::read_u16(&chunk[2 * field..])));
    let stored = f64::from(LittleEndian::read_u32(&chunk[CENTER..]));
    let unwrapped = |named: f64| {
        Some(stored + WRAP_HZ * ((named - stored) / WRAP_HZ).round()).filter(|hz| (hz - named).abs() < NAME_HZ)
    };
    Claims {
        rate: None,
        center_hz: Some(named_hz.and_then(unwrapped).unwrap_or(stored)).filter(|&hz| hz > 0.0),
        start: start.map(if is_local { Start::Local } else { Start::Utc }),
    }
}

/// What is wanted of it is ASCII, in one byte or two.
fn of_xml(chunk: &[u8]) -> Claims {
    let text: String = chunk.iter().filter(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect();
    let number = |name: &str| {
        let value = text.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0;
        value.parse().ok().filter(|&value: &f64| value > 0.0)
    };
    let start = number("UTCSeconds").and_then(|seconds| after(OffsetDateTime::UNIX_EPOCH, seconds));
    Claims { rate: None, center_hz: number("RadioCenterFreq"), start: start.map(Start::Utc) }
}

/// The name of the file in which the recording goes on, without its folder.
pub fn next_file(chunk: &[u8]) -> Option<String> {
    let path = chunk.get(NEXT_FILE..).filter(|_| !is_xml(chunk))?.split(|&byte| byte == 0).next()?;
    String::from_utf8_lossy(path).rsplit(['\\', '/']).next().filter(|name| !name.is_empty()).map(String::from)
}
