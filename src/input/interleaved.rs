//! The one reader of voltages from files, which every format shares.
//!
//! In all of them, a stream's samples lie in blocks, at a regular stride, between headers and other streams' samples. A
//! format's own code only parses the headers and says where the blocks are. Positions are in bits, since a sample can
//! be smaller than a byte.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use num_complex::Complex32;

use super::encoding::{CodeValues, Encoding};
use super::plain_layout::PlainLayout;
use super::runs::{FileExtent, Runs};
use super::{Source, Stream};
use crate::model::StreamId;
use crate::system::{self, files};

/// One read from a file takes about this many bits.
const PIECE_BITS: u64 = 8 << 18;

/// Blocks that lie at most this many bits apart are read together, with what lies between them.
const CLOSE_PITCH_BITS: u64 = 8 << 10;

pub struct Interleaved {
    pub files: Vec<PathBuf>,
    pub encoding: Encoding,
    /// Bits from one sample of a stream to its next.
    pub stride_bits: u64,
    /// A stream of real samples has the real sample rate here, and its `center_hz` is the sky frequency of 0 Hz.
    streams: Vec<Stream>,
    /// Where each of `streams` lies.
    locations: Vec<StreamLocation>,
    /// Whether a file that is gone reads as zeros.
    may_lack_files: bool,
}

struct StreamLocation {
    /// The extents of each run.
    extents: Arc<Vec<Vec<FileExtent>>>,
    /// How many bits beyond those extents the stream lies.
    offset_bits: u64,
    /// Whether frequency runs downward in the file.
    is_inverted: bool,
}

impl Interleaved {
    /// Makes a source of one file, with no streams yet.
    pub fn new(path: &Path, encoding: Encoding, stride_bits: u64) -> Self {
        Self {
            files: vec![path.into()],
            encoding,
            stride_bits,
            streams: Vec::new(),
            locations: Vec::new(),
            may_lack_files: false,
        }
    }

    /// Makes a source of one file with one stream, whose samples have nothing between them.
    pub fn plain(path: &Path, encoding: Encoding, rate: f64, center_hz: f64, runs: &Runs) -> Self {
        let mut source = Self::new(path, encoding, encoding.sample_bits());
        source.add(StreamId::default(), rate, center_hz, runs, 0);
        source
    }

    /// Adds a stream that lies `offset_bits` beyond the blocks of `runs`.
    pub fn add(&mut self, id: StreamId, rate: f64, center_hz: f64, runs: &Runs, offset_bits: u64) {
        self.streams.push(Stream { id, rate, center_hz, runs: runs.runs.clone() });
        self.locations.push(StreamLocation { extents: Arc::clone(&runs.extents), offset_bits, is_inverted: false });
    }

    /// The layout of a source of one stream, all of whose samples are one block.
    pub fn plain_layout(&self) -> Option<PlainLayout> {
        let ([stream], [location]) = (&self.streams[..], &self.locations[..]) else { return None };
        let ([run], [extents]) = (&stream.runs[..], &location.extents[..]) else { return None };
        let [extent] = extents[..] else { return None };
        (extent.block_samples == run.samples).then_some(PlainLayout {
            encoding: self.encoding,
            header_bytes: extent.offset_bits / 8,
            frame_bytes: self.stride_bits / 8,
            frame_rate: stream.rate,
            stated_bytes: None,
        })
    }

    /// A source like this one of one stream, whose samples lie in other files. Any of those that is gone reads as zeros.
    pub fn moved_to(&self, files: Vec<PathBuf>, runs: &Runs) -> Self {
        let stream = Stream { runs: runs.runs.clone(), ..self.streams[0].clone() };
        let location = StreamLocation { extents: Arc::clone(&runs.extents), ..self.locations[0] };
        Self { files, streams: vec![stream], locations: vec![location], may_lack_files: true, ..*self }
    }

    /// Mirrors the spectra of the streams that pass a test, as a lower sideband or swapped I and Q require.
    pub fn invert(&mut self, is_chosen: impl Fn(&Stream) -> bool) {
        for (location, stream) in self.locations.iter_mut().zip(&self.streams) {
            location.is_inverted ^= is_chosen(stream);
        }
    }

    pub fn is_inverted(&self, stream: usize) -> bool {
        self.locations[stream].is_inverted
    }

    /// Whether an extent's blocks are so short and so close that a read for each would take too long.
    fn has_close_blocks(&self, extent: &FileExtent) -> bool {
        (1..=CLOSE_PITCH_BITS).contains(&extent.pitch_bits)
            && (extent.block_samples * self.stride_bits..).contains(&extent.pitch_bits)
            && [extent.pitch_bits, self.stride_bits].iter().all(|bits| bits.is_multiple_of(8))
    }
}

/// Reads bytes that were there when the file was opened, so that an early end means that the file has shrunk.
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
        self.read_with(Encoding::decode, stream, run, first, out)?;
        if self.is_inverted(stream) {
            out.iter_mut().for_each(|sample| *sample = sample.conj());
        }
        Ok(())
    }

    fn read_codes(&self, stream: usize, run: usize, first: u64, out: &mut [[u8; 2]]) -> io::Result<Option<CodeValues>> {
        let Some(of_code) = self.encoding.code_values() else { return Ok(None) };
        // No code stands for zero.
        let is_whole = self.read_with(Encoding::copy_codes, stream, run, first, out)?;
        Ok(is_whole.then_some(CodeValues { of_code, q_sign: if self.is_inverted(stream) { -1.0 } else { 1.0 } }))
    }
}

impl Interleaved {
    /// `convert` is one of the encoding's ways from bytes to samples. Returns whether no file was gone.
    fn read_with<Sample: Copy + Default>(
        &self,
        convert: fn(Encoding, &[u8], usize, usize, &mut [Sample]),
        stream: usize,
        run: usize,
        first: u64,
        out: &mut [Sample],
    ) -> io::Result<bool> {
        let location = &self.locations[stream];
        let extents = &location.extents[run];
        let stride_bits = self.stride_bits;
        let mut open_file = None;
        let mut bytes = Vec::new();
        let mut done = 0;
        let mut is_whole = true;
        while done < out.len() {
            // Find the extent and the block that hold the next sample.
            let sample = first + done as u64;
            let next_extent = extents.partition_point(|extent| extent.first_sample <= sample);
            let extent = extents[next_extent - 1];
            let FileExtent { block_samples, pitch_bits, .. } = extent;
            let block = (sample - extent.first_sample) / block_samples;
            let within_block = (sample - extent.first_sample) % block_samples;

            // One read takes the rest of that block, or many blocks if they lie close together.
            let blocks = if within_block == 0 && self.has_close_blocks(&extent) { PIECE_BITS / pitch_bits } else { 1 };
            let count = ((out.len() - done) as u64)
                .min(PIECE_BITS.div_ceil(stride_bits))
                .min(blocks * block_samples - within_block)
                .min(extents.get(next_extent).map_or(u64::MAX, |next| next.first_sample - sample));
            let first_bit = location.offset_bits + extent.offset_bits + block * pitch_bits + within_block * stride_bits;
            let bits_to_last = (count - 1) / block_samples * pitch_bits + (count - 1) % block_samples * stride_bits;
            bytes.resize((first_bit % 8 + bits_to_last + self.encoding.sample_bits()).div_ceil(8) as usize, 0);

            let samples = &mut out[done..][..count as usize];
            done += count as usize;
            let file = match open_file.take() {
                Some((index, file)) if index == extent.file => Ok(file),
                _ => files::open(&self.files[extent.file]),
            };
            if self.may_lack_files && file.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
                samples.fill(Sample::default());
                is_whole = false;
                continue;
            }
            let file = file?;
            read_known(&file, first_bit / 8, &mut bytes)?;
            open_file = Some((extent.file, file));
            if blocks > 1 {
                close_up(&mut bytes, (block_samples * stride_bits / 8) as usize, (pitch_bits / 8) as usize);
            }
            convert(self.encoding, &bytes, (first_bit % 8) as usize, stride_bits as usize, samples);
        }
        Ok(is_whole)
    }
}

/// Moves blocks that start `pitch_bytes` apart together, so that nothing lies between them.
fn close_up(bytes: &mut Vec<u8>, block_bytes: usize, pitch_bytes: usize) {
    let mut kept = 0;
    for start in (0..bytes.len()).step_by(pitch_bytes) {
        let block = start..bytes.len().min(start + block_bytes);
        bytes.copy_within(block.clone(), kept);
        kept += block.len();
    }
    bytes.truncate(kept);
}
