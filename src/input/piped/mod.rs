//! Reads what is kept of a stream that came through a pipe. It lies in a folder of its own, the *store*:
//!
//! ```text
//! piped-1/
//!   stdin          the first bytes, which are the recording's path. They are opened as any file is, and give the format
//!   stream.json    the times that have come, and the start
//!   samples/       the *segments* that are kept, each named for its first sample
//!   cutouts/       narrow bands around hits whose segments are gone
//! ```
//!
//! Samples that were dropped read as zeros, so the recording keeps the shape that its search was planned for.

mod cut_outs;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::interleaved::Interleaved;
use super::opening::Opening;
use super::plain_layout::PlainLayout;
use super::runs::Runs;
use crate::error::Error;
use crate::model::Start;
use crate::system::files;
pub use cut_outs::CutOut;

const INDEX: &str = "stream.json";
const SEGMENTS: &str = "samples";
const INDEX_VERSION: u32 = 1;

/// Places are counted in bytes of samples from the stream's start, with those of any gaps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StreamIndex {
    version: u32,
    /// The name of the file with the first bytes.
    pub head: String,
    /// A hash of the options. Only a command with the same ones adds to the stream.
    pub request: String,
    /// The time of the first sample, in nanoseconds of Unix time.
    pub start: Option<i128>,
    /// The same time by this machine's clock, if any of the stream has been live. A later live input is placed by it.
    pub clock_start: Option<i128>,
    /// What has come, whether it is kept or not. The last segment may reach further.
    pub runs: Vec<Range<u64>>,
    pub last_input: PipeInput,
}

/// What one command has read from its pipe.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PipeInput {
    pub process_id: u32,
    pub is_live: bool,
    pub has_ended: bool,
    pub bytes: Range<u64>,
    /// The CRC-32 of its first few bytes, of its prefix and of all of it. They tell whether a later pipe repeats it.
    pub head_crc: u32,
    pub prefix_crc: u32,
    pub crc: u32,
}

impl PipeInput {
    /// A later pipe is held in memory until this much of it has been compared.
    pub const PREFIX_BYTES: u64 = 16 << 20;

    /// Notes its next bytes.
    pub fn add(&mut self, bytes: &[u8]) {
        let crc_after = |crc: u32, bytes: &[u8]| {
            let mut hasher = crc32fast::Hasher::new_with_initial(crc);
            hasher.update(bytes);
            hasher.finalize()
        };
        let left_of_prefix = Self::PREFIX_BYTES.saturating_sub(self.bytes.end - self.bytes.start) as usize;
        self.prefix_crc = crc_after(self.prefix_crc, &bytes[..bytes.len().min(left_of_prefix)]);
        self.crc = crc_after(self.crc, bytes);
        self.bytes.end += bytes.len() as u64;
    }
}

pub fn is_store(folder: &Path) -> bool {
    folder.join(INDEX).is_file() && folder.join(SEGMENTS).is_dir()
}

impl StreamIndex {
    pub fn load(store: &Path) -> Result<Self, Error> {
        let path = store.join(INDEX);
        let text = fs::read(&path).map_err(Error::reading(&path))?;
        let index: Self = serde_json::from_slice(&text).map_err(Error::about(&path))?;
        if index.version > INDEX_VERSION {
            return Err(Error::about(&path)("it was written by a later release"));
        }
        Ok(index)
    }

    pub fn save(&mut self, store: &Path) -> Result<(), Error> {
        let path = store.join(INDEX);
        self.version = INDEX_VERSION;
        files::make_folder(&store.join(SEGMENTS))
            .and_then(|()| files::write_whole(&path, |out| Ok(serde_json::to_writer(out, self)?)))
            .map_err(Error::writing(&path))
    }

    /// Notes that some bytes have come.
    pub fn add(&mut self, bytes: Range<u64>) {
        match self.runs.last_mut() {
            Some(last) if bytes.start <= last.end => last.end = last.end.max(bytes.end),
            _ => self.runs.push(bytes),
        }
    }
}

pub fn segment_path(store: &Path, layout: PlainLayout, first_byte: u64) -> PathBuf {
    store.join(SEGMENTS).join(format!("{:015}.{}", first_byte / layout.frame_bytes, layout.encoding))
}

/// The bytes that each segment in a store holds, in order.
pub fn segments_in(store: &Path, layout: PlainLayout) -> Vec<Range<u64>> {
    let bytes_of = |entry: fs::DirEntry| {
        let first_byte = entry.path().file_stem()?.to_str()?.parse::<u64>().ok()?.checked_mul(layout.frame_bytes)?;
        let is_segment = entry.path() == segment_path(store, layout, first_byte);
        Some(first_byte..first_byte.checked_add(fs::metadata(entry.path()).ok()?.len())?)
            .filter(|bytes| is_segment && !bytes.is_empty())
    };
    let mut segments =
        Vec::from_iter(fs::read_dir(store.join(SEGMENTS)).into_iter().flatten().flatten().filter_map(bytes_of));
    segments.sort_by_key(|bytes| bytes.start);
    segments
}

/// A stream's samples.
pub(super) struct PipedSamples {
    pub whole: Interleaved,
    /// This has gaps where the whole has been dropped.
    pub kept: Interleaved,
}

/// Returns the samples of a store if the file that is being opened is its head.
pub(super) fn open(opening: &mut Opening, head: &Interleaved) -> Result<Option<PipedSamples>, Error> {
    let store = opening.path.with_file_name("");
    let Some(layout) = opening.metadata.plain.filter(|_| is_store(&store)) else { return Ok(None) };
    let mut index = StreamIndex::load(&store)?;
    if index.head != files::name_of(opening.path) {
        return Ok(None);
    }
    let segments = segments_in(&store, layout);
    segments.iter().for_each(|bytes| index.add(bytes.clone()));

    let mut paths = vec![store.join(SEGMENTS).join("dropped")];
    let [mut whole, mut kept] = [Runs::default(), Runs::default()];
    let mut dropped = Vec::new();
    let place = |runs: &mut Runs, file: usize, bytes: &Range<u64>| {
        let [first, end] = [bytes.start, bytes.end].map(|byte| byte / layout.frame_bytes);
        if end > first {
            runs.place(first, layout.frame_rate, file, 0, end - first);
        }
        end > first
    };
    for run in &index.runs {
        let mut reached = run.start;
        for segment in segments.iter().filter(|bytes| run.contains(&bytes.start)).chain([&(run.end..run.end)]) {
            if place(&mut whole, 0, &(reached..segment.start)) {
                dropped.push(layout.seconds_at(reached)..layout.seconds_at(segment.start));
            }
            place(&mut whole, paths.len(), segment);
            place(&mut kept, paths.len(), segment);
            paths.push(segment_path(&store, layout, segment.start));
            reached = segment.end;
        }
    }

    let metadata = &mut opening.metadata;
    if let Some(start) = index.start.and_then(|start| OffsetDateTime::from_unix_timestamp_nanos(start).ok())
        && opening.options.start.is_none()
    {
        metadata.observation.start = Some(Start::Utc(start));
        if metadata.sources.iter().all(|&(quantity, _)| quantity != "start") {
            metadata
                .sources
                .push(("start", if index.start == index.clock_start { "from the clock" } else { "as given" }));
        }
    }
    metadata.piped = Some(dropped);
    metadata.data_files.clear();
    metadata.dataset = None;
    Ok(Some(PipedSamples { whole: head.moved_to(paths.clone(), &whole), kept: head.moved_to(paths, &kept) }))
}
