//! The chunks of a RIFF or RF64 file, whose sizes may be unfinished or have wrapped.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

const HEAD: u64 = 8;

/// No more than this is kept of a chunk that holds no samples.
const BODY_BYTES: u64 = 1 << 16;

/// A file with more chunks of other sorts than this is not a recording.
const MOST_OTHERS: usize = 4096;

/// Programs that write to a pipe give this size, or a greater one.
const UNKNOWN_SIZE: u64 = 0x7FFF_0000;

/// A `data` chunk, and the `kiwi` chunk before it.
pub struct Data {
    pub bytes: Range<u64>,
    pub stamp: Option<[u8; 10]>,
}

#[derive(Default)]
pub struct Chunks {
    pub format: Vec<u8>,
    pub auxi: Vec<u8>,
    pub data: Vec<Data>,
    /// What is wrong with the file's end, and what was made of that.
    pub flaw: Option<&'static str>,
}

struct Walk {
    file: BufReader<File>,
    at: u64,
    size: u64,
}

impl Walk {
    fn read(&mut self, from: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(self.size.saturating_sub(from)) as usize];
        self.file.seek_relative(from as i64 - self.at as i64)?;
        self.file.read_exact(&mut bytes)?;
        self.at = from + bytes.len() as u64;
        Ok(bytes)
    }

    /// The tag and the size of a chunk that starts here, if one does.
    fn head(&mut self, at: u64) -> io::Result<Option<([u8; 4], u64)>> {
        let bytes = self.read(at, HEAD)?;
        let Some((tag, size)) = bytes.split_first_chunk().filter(|_| bytes.len() as u64 == HEAD) else {
            return Ok(None);
        };
        let is_tag = tag.iter().all(|&letter| letter.is_ascii_alphanumeric() || b" _".contains(&letter));
        Ok(is_tag.then(|| (*tag, LittleEndian::read_u32(size).into())))
    }

    /// Whether samples can end here: the file does, or another chunk follows.
    fn is_end(&mut self, end: u64) -> io::Result<bool> {
        let (next, size) = (end.next_multiple_of(2), self.size);
        let fits = |(tag, len): ([u8; 4], u64)| next + HEAD + len <= size || [b"data", b"kiwi"].contains(&&tag);
        Ok(end <= size && (next + HEAD > size || self.head(next)?.is_some_and(fits)))
    }

    /// Where samples end that claim to be `len` long. A size of 32 bits may have wrapped any number of times.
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
        let (mut walk, mut chunks) = (Walk { file: BufReader::new(file), at: 0, size }, Self::default());
        let (mut next, mut long_size, mut stamp, mut others) = (12, None, None, 0);
        while let Some((tag, len)) = walk.head(next)?.filter(|_| others < MOST_OTHERS) {
            let (start, mut end) = (next + HEAD, next + HEAD + len);
            let mut body = || walk.read(start, len.min(BODY_BYTES));
            match &tag {
                b"fmt " => chunks.format = body()?,
                b"auxi" => chunks.auxi = body()?,
                b"ds64" => long_size = body()?.get(8..16).map(LittleEndian::read_u64),
                b"kiwi" => stamp = body()?.try_into().ok(),
                b"data" => {
                    let len = long_size.take().filter(|_| len == u64::from(u32::MAX)).unwrap_or(len);
                    end = match walk.end_of_data(start, len)? {
                        Some(end) => end,
                        None => chunks.mend(start, len, size),
                    };
                    chunks.data.push(Data { bytes: start..end, stamp: stamp.take() });
                }
                _ => others += 1,
            }
            next = end.next_multiple_of(2);
        }
        Ok(chunks)
    }

    /// Where samples are taken to end whose size is wrong.
    fn mend(&mut self, start: u64, len: u64, size: u64) -> u64 {
        let is_cut_off = len > size - start && len < UNKNOWN_SIZE;
        let (flaw, end) = match () {
            () if is_cut_off => ("is cut off; reading it as far as it goes", size),
            () if self.data.is_empty() => ("was not finished by its recorder; reading samples to its end", size),
            () => {
                ("is damaged between two chunks; reading it as far as it is whole", start.saturating_add(len).min(size))
            }
        };
        self.flaw = Some(flaw);
        end
    }
}
