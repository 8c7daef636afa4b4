//! Finds a pipe's store, and the pipe's place in the stream that the store holds: after a gap, straight after the last
//! input, or in place of an input that it repeats.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use time::OffsetDateTime;

use super::inlet::{Inlet, InletEvent};
use super::segments::SegmentStore;
use super::trial::Trial;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::input::piped::{PipeInput, StreamIndex, is_store};
use crate::input::{PlainLayout, Recording};

/// A store keeps this many bytes of samples with the header.
const HEAD_SAMPLE_BYTES: usize = 4096;

/// A pipe whose first bytes have been read, and are those of a plain file.
pub struct PipedStream {
    pub inlet: Inlet,
    pub first_bytes: Vec<u8>,
    /// Those bytes as they were opened, in a file that may be gone. After a crash it is the [`unfinished_head`] instead.
    pub head: Recording,
    pub is_said_live: bool,
    /// The most bytes that the samples may take on the disk.
    pub keep_bytes: Option<u64>,
    /// This is the same for a process that takes over after a crash.
    pub process_id: u32,
}

/// Opens the store at the place where the pipe's next byte belongs. Returns it with the samples that have been read meanwhile.
pub(super) fn place_input(
    stream: &PipedStream,
    layout: PlainLayout,
    segment_bytes: u64,
    output: &Path,
    request: &str,
    stop: &CancelToken,
) -> Result<(SegmentStore, Vec<u8>), Error> {
    let PipedStream { inlet, head, first_bytes, .. } = stream;
    if head.metadata.piped.is_some() {
        return Ok((take_over(stream, layout, segment_bytes)?, Vec::new()));
    }
    let header_len = layout.header_bytes as usize;
    let samples = first_bytes[header_len..].to_vec();
    let mut trial = Trial::run(inlet, samples, layout.bytes_per_s(), stream.is_said_live, stop)
        .map_err(Error::reading(&head.path))?;
    if trial.live_since.is_some() {
        inlet.go_live();
    }
    let head_bytes = &first_bytes[..first_bytes.len().min(header_len + HEAD_SAMPLE_BYTES)];
    let (folder, index) = store_for(output, head, head_bytes, request)?;
    let mut store = SegmentStore::open(folder, layout, index, segment_bytes)?;
    begin_input(&mut store, stream, &mut trial, stop)?;
    Ok((store, trial.bytes))
}

fn store_path(output: &Path, number: u32) -> PathBuf {
    output.join(format!("piped-{number}"))
}

/// The number of the latest store in a folder, or 0.
fn latest_number(output: &Path) -> u32 {
    let number_of = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("piped-")?.parse().ok();
    fs::read_dir(output).into_iter().flatten().flatten().filter_map(number_of).max().unwrap_or(0)
}

fn latest_store(output: &Path) -> Option<(PathBuf, StreamIndex)> {
    let folder = Some(store_path(output, latest_number(output))).filter(|folder| is_store(folder))?;
    StreamIndex::load(&folder).ok().map(|index| (folder, index))
}

/// The head of the stream in a folder, if a process with this id was reading it.
pub fn unfinished_head(output: &Path, process_id: u32) -> Option<PathBuf> {
    let (folder, index) = latest_store(output)?;
    (index.last_input.process_id == process_id).then(|| folder.join(index.head))
}

fn nanoseconds(time: impl Into<OffsetDateTime>) -> i128 {
    time.into().unix_timestamp_nanos()
}

/// The latest store if it is of the same request, and else a new one.
fn store_for(
    output: &Path,
    head: &Recording,
    first_bytes: &[u8],
    request: &str,
) -> Result<(PathBuf, StreamIndex), Error> {
    match latest_store(output) {
        Some((folder, index)) if index.request == request => return Ok((folder, index)),
        Some((folder, _)) => {
            log::info!("{} is of other options, so this is a new stream; those samples stay", folder.display())
        }
        None => {}
    }
    let folder = store_path(output, latest_number(output) + 1);
    let path = folder.join(head.name());
    fs::create_dir(&folder).and_then(|()| fs::write(&path, first_bytes)).map_err(Error::writing(&path))?;
    let mut index = StreamIndex::default();
    index.head = head.name();
    index.request = request.into();
    Ok((folder, index))
}

/// Goes on with the input of a process that has crashed.
fn take_over(stream: &PipedStream, layout: PlainLayout, segment_bytes: u64) -> Result<SegmentStore, Error> {
    let folder = stream.head.path.with_file_name("");
    let index = StreamIndex::load(&folder)?;
    let mut store = SegmentStore::open(folder, layout, index, segment_bytes)?;
    if store.index.last_input.is_live {
        stream.inlet.go_live();
        let position = place_by_clock(&mut store.index, layout, store.position, SystemTime::now());
        store.skip_to(position);
    }
    Ok(store)
}

/// Where a live input belongs that began at some time. It is never before `earliest`.
fn place_by_clock(index: &mut StreamIndex, layout: PlainLayout, earliest: u64, began: SystemTime) -> u64 {
    // The clock tells when samples were taken to no better than a millisecond.
    let began = nanoseconds(began) / 1_000_000 * 1_000_000;
    let clock_start = *index.clock_start.get_or_insert(began - (1e9 * layout.seconds_at(earliest)) as i128);
    layout.bytes_before((began - clock_start) as f64 / 1e9).max(earliest.next_multiple_of(layout.frame_bytes))
}

/// Finds where a new input belongs in the stream. If it repeats the last one, what the store has of it is passed over.
fn begin_input(
    store: &mut SegmentStore,
    stream: &PipedStream,
    trial: &mut Trial,
    stop: &CancelToken,
) -> Result<(), Error> {
    let layout = store.layout;
    let head_crc = crc32fast::hash(&trial.bytes[..trial.bytes.len().min(HEAD_SAMPLE_BYTES)]);
    let is_live = trial.live_since.is_some();
    let is_first = store.index.runs.is_empty();
    let last = &store.index.last_input;
    let may_repeat = !is_first && !is_live && !last.is_live && last.head_crc == head_crc;
    if may_repeat && pass_over(store, &stream.inlet, &mut trial.bytes, stop)? {
        let last = &mut store.index.last_input;
        let known_s = layout.seconds_at(last.bytes.end - last.bytes.start);
        log::info!("The pipe repeats the last one, so up to {known_s:.0} s of it are passed over");
        (last.process_id, last.has_ended) = (stream.process_id, false);
        return Ok(());
    }

    let stated_start = stream.head.time_at(0.0).map(nanoseconds);
    let later_by_s = stated_start.zip(store.index.start).map_or(0.0, |(start, first)| (start - first) as f64 / 1e9);
    let earliest = store.position.next_multiple_of(layout.frame_bytes);
    let position = match trial.live_since {
        _ if layout.bytes_before(later_by_s) > earliest => layout.bytes_before(later_by_s),
        Some(began) => place_by_clock(&mut store.index, layout, earliest, began),
        None => earliest,
    };
    if is_first {
        store.index.start = stated_start.or(store.index.clock_start);
    } else {
        log::info!("Adding to the stream in {}, from {:.0} s on", store.folder.display(), layout.seconds_at(position));
    }
    let bytes = position..position;
    store.index.last_input =
        PipeInput { process_id: stream.process_id, is_live, has_ended: false, bytes, head_crc, prefix_crc: 0, crc: 0 };
    store.skip_to(position);
    Ok(())
}

/// Reads on until `count` bytes have `arrived`. Returns `false` if the pipe ends first.
fn read_until(inlet: &Inlet, arrived: &mut Vec<u8>, count: u64, stop: &CancelToken) -> Result<bool, Error> {
    while (arrived.len() as u64) < count {
        stop.check()?;
        inlet.allow(count - arrived.len() as u64);
        match inlet.receive() {
            Some(InletEvent::Bytes(bytes, _)) => arrived.extend(bytes),
            Some(InletEvent::End | InletEvent::Failure(_)) => return Ok(false),
            Some(InletEvent::Lost(_)) | None => {}
        }
    }
    Ok(true)
}

/// Takes what the store has of the last input out of a pipe that repeats that. If the pipe is another, all that has been read
/// of it stays in `arrived`, and this returns `false`.
fn pass_over(store: &SegmentStore, inlet: &Inlet, arrived: &mut Vec<u8>, stop: &CancelToken) -> Result<bool, Error> {
    let last = &store.index.last_input;
    let mut left = last.bytes.end - last.bytes.start;
    // Many recorders start with zeros, so a few bytes do not tell one input from another.
    let prefix_len = left.min(PipeInput::PREFIX_BYTES);
    if !read_until(inlet, arrived, prefix_len, stop)? {
        let is_kept_already = store.holds(last.bytes.start, arrived);
        arrived.retain(|_| !is_kept_already);
        return Ok(is_kept_already);
    }
    if crc32fast::hash(&arrived[..prefix_len as usize]) != last.prefix_crc {
        return Ok(false);
    }
    let mut hasher = crc32fast::Hasher::new();
    while left > 0 && read_until(inlet, arrived, left.min(PipeInput::PREFIX_BYTES), stop)? {
        let taken = left.min(arrived.len() as u64);
        hasher.update(arrived.drain(..taken as usize).as_slice());
        left -= taken;
    }
    if left > 0 || hasher.finalize() != last.crc {
        let cause = "the pipe repeats much of the one before, but then differs or ends; search it into another folder";
        return Err(Error::about(&store.folder)(cause));
    }
    Ok(true)
}
