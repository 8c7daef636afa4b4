//! Samples that lie in a file at regular strides, between headers and other streams' samples.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use num_complex::Complex32;

use super::encoding::Encoding;
use super::{Source, Stream};
use crate::system::files;

/// Samples that follow each other in the file. Each block of a GUPPI file has one for each channel.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The number of the first sample in its run.
    pub first: u64,
    /// Where it lies, beyond [`Placement::offset`].
    pub offset: u64,
}

/// Where one stream's samples lie.
pub struct Placement {
    pub offset: u64,
    /// For each run.
    pub extents: Vec<Arc<[Extent]>>,
}

pub struct Interleaved {
    pub path: PathBuf,
    pub encoding: Encoding,
    /// Bytes from one sample of a stream to its next.
    pub stride: usize,
    /// Whether frequency runs downward in the file.
    pub is_inverted: bool,
    pub streams: Vec<Stream>,
    /// Beside `streams`.
    pub placements: Vec<Placement>,
}

impl Source for Interleaved {
    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn read(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        const PIECE_BYTES: usize = 1 << 18;
        let (placement, stride) = (&self.placements[stream], self.stride);
        let extents = &placement.extents[run];
        let (mut file, mut bytes, mut done) = (files::open(&self.path)?, Vec::new(), 0);
        while done < out.len() {
            let sample = first + done as u64;
            let index = extents.partition_point(|extent| extent.first <= sample) - 1;
            let (extent, end) = (extents[index], extents.get(index + 1).map_or(u64::MAX, |next| next.first));
            let count = ((out.len() - done).min(PIECE_BYTES.div_ceil(stride)) as u64).min(end - sample) as usize;
            bytes.resize((count - 1) * stride + self.encoding.bytes(), 0);
            file.seek(SeekFrom::Start(placement.offset + extent.offset + (sample - extent.first) * stride as u64))?;
            file.read_exact(&mut bytes)?;
            self.encoding.decode(&bytes, stride, &mut out[done..done + count]);
            done += count;
        }
        if self.is_inverted {
            out.iter_mut().for_each(|sample| *sample = sample.conj());
        }
        Ok(())
    }
}
