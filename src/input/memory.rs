//! Samples that the caller holds.

use std::io;

use num_complex::Complex32;

use super::{Source, Stream, StreamId};

pub struct InMemory {
    samples: Vec<Complex32>,
    stream: [Stream; 1],
}

impl InMemory {
    pub fn new(samples: Vec<Complex32>, rate: f64, center_hz: f64) -> Self {
        Self { stream: [Stream::unbroken(StreamId::default(), rate, center_hz, samples.len() as u64)], samples }
    }
}

impl Source for InMemory {
    fn streams(&self) -> &[Stream] {
        &self.stream
    }

    fn read(&self, _: usize, _: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        out.copy_from_slice(&self.samples[first as usize..][..out.len()]);
        Ok(())
    }
}
