//! Walks through the chunks of a RIFF or RF64 file, and keeps those that a recording needs.
//!
//! A chunk is a tag of four letters, a `u32` size, and a body that is padded to an even length. The size of the samples
//! is often wrong: a recorder that was interrupted leaves it 0, and beyond 4 GiB it wraps. So a size is believed only
//! if another chunk or the file's end follows where it says.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

/// The size of a chunk's tag and length.
const HEAD_BYTES: u64 = 8;

/// No more than this is kept of a chunk that holds no samples.
const MOST_BODY_BYTES: u64 = 1 << 16;

/// A file with more chunks of other sorts than this is not a recording.
const MOST_UNKNOWN_CHUNKS: usize = 4096;

/// Programs that write to a pipe give this size, or a greater one.
const UNKNOWN_SIZE: u64 = 0x7FFF_0000;

/// Where the samples of a `data` chunk lie, and the body of the `kiwi` chunk before it if there is one.
pub struct DataChunk {
    pub bytes: Range<u64>,
    pub gps_stamp: Option<[u8; 10]>,
}

#[derive(Default)]
pub struct Chunks {
    /// The body of the `fmt ` chunk, or nothing if there is none.
    pub format: Vec<u8>,
    pub auxi: Vec<u8>,
    pub data: Vec<DataChunk>,
    /// The size that the last `data` chunk claims, unless that stands for an unknown one.
    pub stated_bytes: Option<u64>,
    /// What is wrong with the file's end, and what was made of that.
    pub flaw: Option<&'static str>,
}

pub fn is_wav_chunk_tag(tag: &[u8; 4]) -> bool {
    tag.iter().all(|&letter| letter.is_ascii_alphanumeric() || b" _".contains(&letter))
}

/// A buffered file that tracks its position, so that a short seek keeps the buffer.
struct ChunkReader {
    file: BufReader<File>,
    position: u64,
    size: u64,
}

impl ChunkReader {
    /// Reads `len` bytes, or as many of them as the file has.
    fn read(&mut self, from: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(self.size.saturating_sub(from)) as usize];
        self.file.seek_relative(from as i64 - self.position as i64)?;
        self.file.read_exact(&mut bytes)?;
        self.position = from + bytes.len() as u64;
        Ok(bytes)
    }

    /// The tag and the size of a chunk that starts here, if one does.
    fn head(&mut self, position: u64) -> io::Result<Option<([u8; 4], u64)>> {
        let bytes = self.read(position, HEAD_BYTES)?;
        let Some((tag, size)) = bytes.split_first_chunk().filter(|_| bytes.len() as u64 == HEAD_BYTES) else {
            return Ok(None);
        };
        Ok(is_wav_chunk_tag(tag).then(|| (*tag, LittleEndian::read_u32(size).into())))
    }

    /// Whether samples can end here: the file does, or another chunk follows.
    fn is_end(&mut self, end: u64) -> io::Result<bool> {
        let size = self.size;
        let next = end.next_multiple_of(2);
        let is_plausible =
            |(tag, len): ([u8; 4], u64)| next + HEAD_BYTES + len <= size || [b"data", b"kiwi"].contains(&&tag);
        Ok(end <= size && (next + HEAD_BYTES > size || self.head(next)?.is_some_and(is_plausible)))
    }

    /// Finds the end of samples whose stated length is `len`. A size of 32 bits may have wrapped any number of times.
    fn end_of_data(&mut self, start: u64, len: u64) -> io::Result<Option<u64>> {
        for end in (start.saturating_add(len)..=self.size).step_by(1 << 32) {
            if self.is_end(end)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }
}

impl Chunks {
    pub fn read(file: File, size: u64) -> io::Result<Self> {
        let mut reader = ChunkReader { file: BufReader::new(file), position: 0, size };
        let mut chunks = Self::default();
        // The first chunk follows `RIFF`, the file's size and `WAVE`.
        let mut next = 12;
        let mut rf64_data_bytes = None;
        let mut gps_stamp = None;
        let mut unknown_chunks = 0;
        while let Some((tag, len)) = reader.head(next)?.filter(|_| unknown_chunks < MOST_UNKNOWN_CHUNKS) {
            let start = next + HEAD_BYTES;
            let mut end = start + len;
            let mut body = || reader.read(start, len.min(MOST_BODY_BYTES));
            match &tag {
                b"fmt " => chunks.format = body()?,
                b"auxi" => chunks.auxi = body()?,
                b"ds64" => rf64_data_bytes = body()?.get(8..16).map(LittleEndian::read_u64),
                b"kiwi" => gps_stamp = body()?.try_into().ok(),
                b"data" => {
                    let len = rf64_data_bytes.take().filter(|_| len == u64::from(u32::MAX)).unwrap_or(len);
                    chunks.stated_bytes = Some(len).filter(|len| (1..UNKNOWN_SIZE).contains(len));
                    end = match reader.end_of_data(start, len)? {
                        Some(end) => end,
                        None => chunks.guess_end(start, len, size),
                    };
                    chunks.data.push(DataChunk { bytes: start..end, gps_stamp: gps_stamp.take() });
                }
                _ => unknown_chunks += 1,
            }
            next = end.next_multiple_of(2);
        }
        Ok(chunks)
    }

    /// Decides where samples end whose stated length is wrong, and notes the flaw.
    fn guess_end(&mut self, start: u64, len: u64, size: u64) -> u64 {
        let is_cut_off = len > size - start && len < UNKNOWN_SIZE;
        if is_cut_off {
            self.flaw = Some("is cut off; reading it as far as it goes");
            size
        } else if self.data.is_empty() {
            self.flaw = Some("was not finished by its recorder; reading samples to its end");
            size
        } else {
            self.flaw = Some("is damaged between two chunks; reading it as far as it is whole");
            start.saturating_add(len).min(size)
        }
    }
}
