//! Samples that lie in files at regular strides, between headers and other streams' samples.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use num_complex::Complex32;

use super::encoding::Encoding;
use super::runs::{Extent, Runs};
use super::{Source, Stream, StreamId};
use crate::system::{self, files};

const PIECE_BITS: u64 = 8 << 18;

pub struct Interleaved {
    pub files: Vec<PathBuf>,
    pub encoding: Encoding,
    /// Bits from one sample of a stream to its next.
    pub stride: u64,
    /// Whether frequency runs downward in the file.
    pub is_inverted: bool,
    /// Those of real samples have the real rate, and the sky frequency of 0 Hz for a centre.
    streams: Vec<Stream>,
    /// Beside `streams`: each run's extents, and how many bits beyond those the stream lies.
    places: Vec<(Arc<Vec<Vec<Extent>>>, u64)>,
}

impl Interleaved {
    /// Of one file, with no streams yet.
    pub fn new(path: &Path, encoding: Encoding, stride: u64) -> Self {
        Self { files: vec![path.into()], encoding, stride, is_inverted: false, streams: Vec::new(), places: Vec::new() }
    }

    /// Of one file with one stream and nothing between its samples.
    pub fn plain(path: &Path, encoding: Encoding, rate: f64, center_hz: f64, runs: &Runs) -> Self {
        let mut own = Self::new(path, encoding, encoding.sample_bits());
        own.add(StreamId::default(), rate, center_hz, runs, 0);
        own
    }

    pub fn add(&mut self, id: StreamId, rate: f64, center_hz: f64, runs: &Runs, offset: u64) {
        self.streams.push(Stream { id, rate, center_hz, runs: runs.runs.clone() });
        self.places.push((Arc::clone(&runs.extents), offset));
    }
}

/// For bytes that were there when the file was opened.
pub fn read_known(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    system::read_at(file, offset, bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("it has become shorter since it was opened"),
        _ => error,
    })
}

impl Source for Interleaved {
    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn read(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        let ((extents, beyond), stride) = (&self.places[stream], self.stride);
        let (mut open, mut bytes, mut done) = (None, Vec::new(), 0);
        while done < out.len() {
            let sample = first + done as u64;
            let extent = extents[run][extents[run].partition_point(|extent| extent.first <= sample) - 1];
            let (block, within) = ((sample - extent.first) / extent.block, (sample - extent.first) % extent.block);
            let count = ((out.len() - done) as u64).min(PIECE_BITS.div_ceil(stride)).min(extent.block - within);
            let bit = beyond + extent.offset + block * extent.pitch + within * stride;
            bytes.resize((bit % 8 + (count - 1) * stride + self.encoding.sample_bits()).div_ceil(8) as usize, 0);
            let file = match open.take() {
                Some((number, file)) if number == extent.file => file,
                _ => files::open(&self.files[extent.file])?,
            };
            read_known(&file, bit / 8, &mut bytes)?;
            open = Some((extent.file, file));
            self.encoding.decode(&bytes, (bit % 8) as usize, stride as usize, &mut out[done..][..count as usize]);
            done += count as usize;
        }
        if self.is_inverted {
            out.iter_mut().for_each(|sample| *sample = sample.conj());
        }
        Ok(())
    }
}
