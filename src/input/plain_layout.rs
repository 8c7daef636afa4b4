//! Describes a *plain* file, in which nothing but samples follows the header.

use super::encoding::Encoding;

/// Where the samples of a plain file lie. A *frame* is one sample of each of its channels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlainLayout {
    pub encoding: Encoding,
    pub header_bytes: u64,
    pub frame_bytes: u64,
    pub frame_rate: f64,
    /// How many bytes of samples the header announces, if it does.
    pub stated_bytes: Option<u64>,
}

impl PlainLayout {
    pub fn bytes_per_s(self) -> f64 {
        self.frame_bytes as f64 * self.frame_rate
    }

    /// The time of the frame that holds some byte of the samples.
    pub fn seconds_at(self, byte: u64) -> f64 {
        (byte / self.frame_bytes) as f64 / self.frame_rate
    }

    /// The bytes of the frames that start before some time.
    pub fn bytes_before(self, time_s: f64) -> u64 {
        ((time_s * self.frame_rate).ceil() as u64).saturating_mul(self.frame_bytes)
    }
}
