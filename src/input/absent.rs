//! Stands in for samples or spectra that are not at hand.

use std::io;
use std::ops::Range;

use num_complex::Complex32;

use super::filterbank::Powers;
use super::{Source, Stream};

/// It has their shape, which is all that a plan needs.
pub struct Absent(pub Vec<Stream>);

fn refuse() -> io::Result<()> {
    Err(io::Error::other("the recording is not at hand"))
}

impl Source for Absent {
    fn streams(&self) -> &[Stream] {
        &self.0
    }

    fn read(&self, _: usize, _: usize, _: u64, _: &mut [Complex32]) -> io::Result<()> {
        refuse()
    }
}

impl Powers for Absent {
    fn read(&self, _: Range<u64>, _: u64, _: Range<usize>, _: &mut [f32]) -> io::Result<()> {
        refuse()
    }

    fn grain(&self) -> (u64, usize) {
        (1, 0)
    }
}
