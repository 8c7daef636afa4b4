//! Writes a pipe's samples into the segments of its [store](crate::input::piped), and deletes segments from it.
//!
//! Places are counted in bytes of samples from the stream's start.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use crate::error::Error;
use crate::input::PlainLayout;
use crate::input::piped::{StreamIndex, segment_path, segments_in};
use crate::system::files;

pub struct SegmentStore {
    pub folder: PathBuf,
    pub layout: PlainLayout,
    pub index: StreamIndex,
    /// Segments end at the multiples of this.
    segment_bytes: u64,
    /// Those that are kept, in order.
    pub segments: Vec<Range<u64>>,
    /// The last segment, while it is being written.
    open_file: Option<File>,
    /// Where the next byte belongs.
    pub position: u64,
    /// The search has finished with the bytes before the start, and is using those up to the end.
    pub in_use: Range<u64>,
    /// A live stream keeps at most this much that is not settled.
    pub most_waiting_bytes: u64,
}

fn len_of(bytes: &Range<u64>) -> u64 {
    bytes.end - bytes.start
}

pub fn total_bytes(segments: &[Range<u64>]) -> u64 {
    segments.iter().map(len_of).sum()
}

impl SegmentStore {
    /// Takes up a store. A process that was killed has written more than its index says, and that is added.
    pub fn open(
        folder: PathBuf,
        layout: PlainLayout,
        mut index: StreamIndex,
        segment_bytes: u64,
    ) -> Result<Self, Error> {
        let segments = segments_in(&folder, layout);
        for segment in &segments {
            index.add(segment.clone());
            let input = &mut index.last_input;
            if segment.contains(&input.bytes.end) {
                let path = segment_path(&folder, layout, segment.start);
                let bytes = std::fs::read(&path).map_err(Error::reading(&path))?;
                input.add(bytes.get((input.bytes.end - segment.start) as usize..).unwrap_or_default());
            }
        }
        let position = index.runs.last().map_or(0, |run| run.end).max(index.last_input.bytes.end);
        Ok(Self {
            position,
            folder,
            layout,
            index,
            segment_bytes,
            segments,
            open_file: None,
            in_use: 0..position,
            most_waiting_bytes: u64::MAX,
        })
    }

    /// The time up to which samples have come.
    pub fn arrived_s(&self) -> f64 {
        self.layout.seconds_at(self.index.runs.last().map_or(0, |run| run.end))
    }

    pub fn save_index(&mut self) -> Result<(), Error> {
        self.index.save(&self.folder)
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while !bytes.is_empty() {
            let continues_last = self.segments.last().is_some_and(|last| last.end == self.position)
                && !self.position.is_multiple_of(self.segment_bytes);
            // A segment starts with a whole frame.
            let has_part_of_frame = !continues_last && !self.position.is_multiple_of(self.layout.frame_bytes);
            let unit = if has_part_of_frame { self.layout.frame_bytes } else { self.segment_bytes };
            let (part, rest) = bytes.split_at(bytes.len().min((unit - self.position % unit) as usize));
            if !has_part_of_frame {
                if !continues_last {
                    self.begin_segment()?;
                }
                self.append(part)?;
            }
            self.pass(part);
            bytes = rest;
        }
        Ok(())
    }

    /// Moves on over some of the input's bytes.
    fn pass(&mut self, bytes: &[u8]) {
        self.position += bytes.len() as u64;
        self.index.last_input.add(bytes);
    }

    /// Notes that some bytes have come, without keeping them.
    pub fn discard(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.index.add(self.position..self.position + bytes.len() as u64);
            self.pass(bytes);
        }
    }

    /// Whether the segments have just these bytes from some place on.
    pub fn holds(&self, mut place: u64, mut bytes: &[u8]) -> bool {
        while let Some(segment) = self.segments.iter().find(|segment| segment.contains(&place) && !bytes.is_empty()) {
            let kept = std::fs::read(segment_path(&self.folder, self.layout, segment.start)).unwrap_or_default();
            let (part, rest) = bytes.split_at(bytes.len().min((segment.end - place) as usize));
            if !kept.get((place - segment.start) as usize..).is_some_and(|kept| kept.starts_with(part)) {
                return false;
            }
            (place, bytes) = (segment.end, rest);
        }
        bytes.is_empty()
    }

    /// Leaves a gap.
    pub fn skip_to(&mut self, position: u64) {
        self.position = position;
        self.index.last_input.bytes.end = position;
    }

    /// The index is saved first, so that it has all but the last segment, which is never deleted while the input lasts.
    fn begin_segment(&mut self) -> Result<(), Error> {
        self.open_file = None;
        self.save_index()?;
        loop {
            let waiting = &self.segments[self.segments.partition_point(|bytes| bytes.end <= self.in_use.start)..];
            let is_full = total_bytes(waiting) + self.segment_bytes > self.most_waiting_bytes;
            match waiting.iter().find(|bytes| is_full && bytes.start >= self.in_use.end) {
                Some(oldest) => self.delete(&oldest.clone())?,
                None => break,
            }
        }
        self.segments.push(self.position..self.position);
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let Some(segment) = self.segments.last_mut() else { return Ok(()) };
        let path = segment_path(&self.folder, self.layout, segment.start);
        let opened = self.open_file.take().map_or_else(|| File::options().append(true).create(true).open(&path), Ok);
        opened.and_then(|file| self.open_file.insert(file).write_all(bytes)).map_err(Error::writing(&path))?;
        segment.end += bytes.len() as u64;
        self.index.add(segment.clone());
        Ok(())
    }

    /// Ends the input.
    pub fn close(&mut self) -> Result<(), Error> {
        self.open_file = None;
        self.index.last_input.has_ended = true;
        self.save_index()
    }

    pub fn delete(&mut self, segment: &Range<u64>) -> Result<(), Error> {
        let path = segment_path(&self.folder, self.layout, segment.start);
        self.segments.retain(|kept| kept != segment);
        if path.exists() { files::remove(&path).map_err(Error::writing(&path)) } else { Ok(()) }
    }
}
