//! Feeds a stream's search from a pipe. It finds the pipe's store and its place in the stream, and then has a thread write
//! what comes into segments.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use time::OffsetDateTime;

use super::feed::{Feed, FeedKind, Horizon, SettledSamples, StreamTiming};
use super::inlet::{Inlet, InletEvent};
use super::retention::{DiskBudget, make_room};
use super::segments::SegmentStore;
use super::trial::Trial;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::input::piped::{PipeInput, StreamIndex, is_store};
use crate::input::{OpenOptions, PlainLayout, Recording};
use crate::system::lock;

/// A store keeps this many bytes of samples with the header. They also tell one input from another.
const HEAD_SAMPLE_BYTES: u64 = 4096;

/// This much after the size that a header states is left out, since it may be metadata.
const TRAILER_BYTES: u64 = 1 << 16;

/// An inlet's queue holds at most this much of a pipe that waits.
const READ_AHEAD_BYTES: u64 = 4 << 20;

const TICK: Duration = Duration::from_millis(50);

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

pub struct Intake {
    inlet: Inlet,
    shared: Arc<Mutex<IntakeState>>,
    pub head_path: PathBuf,
    options: OpenOptions,
    is_live: bool,
    budget: DiskBudget,
}

struct IntakeState {
    store: SegmentStore,
    /// A pipe that waits is read up to this place.
    wanted: u64,
    /// Nothing is wanted from this place on.
    end: u64,
    has_ended: bool,
    failure: Option<Error>,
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

impl Intake {
    /// `request` is a hash of the options. The input is read for at most `longest_s`.
    pub fn start(
        stream: &PipedStream,
        output: &Path,
        request: &str,
        timing: StreamTiming,
        longest_s: f64,
        stop: &CancelToken,
    ) -> Result<Self, Error> {
        let PipedStream { inlet, head, .. } = stream;
        let layout = head.metadata.plain.ok_or_else(|| Error::about(&head.path)("its format cannot be a stream's"))?;
        let segment_bytes = DiskBudget::segment_bytes(layout, timing);
        let (mut store, first_samples) = if head.metadata.piped.is_some() {
            (take_over(stream, layout, segment_bytes)?, Vec::new())
        } else {
            let mut first_bytes = stream.first_bytes.clone();
            let samples = first_bytes[layout.header_bytes as usize..].to_vec();
            first_bytes.truncate((layout.header_bytes + HEAD_SAMPLE_BYTES) as usize);
            let mut trial = Trial::run(inlet, samples, layout.bytes_per_s(), stream.is_said_live, stop)
                .map_err(Error::reading(&head.path))?;
            if trial.live_since.is_some() {
                inlet.go_live();
            }
            let (folder, index) = store_for(output, head, &first_bytes, request)?;
            let mut store = SegmentStore::open(folder, layout, index, segment_bytes)?;
            begin_input(&mut store, stream, &mut trial, stop)?;
            (store, trial.bytes)
        };
        let is_live = store.index.last_input.is_live;
        let budget = DiskBudget::new(&store, timing, stream.keep_bytes, is_live);
        if is_live {
            store.most_waiting_bytes = budget.waiting_bytes;
        }
        store.save_index()?;

        let head_path = store.folder.join(&store.index.head);
        let end = store.index.last_input.bytes.start.saturating_add(layout.bytes_before(longest_s));
        let has_ended = store.index.last_input.has_ended;
        let mut state = IntakeState { store, wanted: 0, end, has_ended, failure: None };
        state.take(&first_samples, layout.stated_bytes)?;
        let shared = Arc::new(Mutex::new(state));
        let (writers_inlet, writers_state, stop) = (inlet.clone(), Arc::clone(&shared), stop.clone());
        let pipe = PathBuf::from(head.name());
        let write = move || write_to_end(&writers_inlet, &pipe, &writers_state, layout.stated_bytes, &stop);
        if !has_ended {
            std::thread::Builder::new().spawn(write).map_err(|error| Error::Threads(error.to_string()))?;
        }
        let options = OpenOptions { start: None, ..head.options };
        Ok(Self { inlet: inlet.clone(), shared, head_path, options, is_live, budget })
    }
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
    let began = nanoseconds(began);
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
    let head_crc = crc32fast::hash(&trial.bytes[..trial.bytes.len().min(HEAD_SAMPLE_BYTES as usize)]);
    let is_live = trial.live_since.is_some();
    let is_first = store.index.runs.is_empty();
    let last = &mut store.index.last_input;
    if !is_first && !is_live && !last.is_live && last.head_crc == head_crc {
        log::info!(
            "The pipe repeats the last one, so its first {:.0} s are passed over",
            layout.seconds_at(last.bytes.end - last.bytes.start)
        );
        if pass_over(&stream.inlet, &mut trial.bytes, last.bytes.end - last.bytes.start, stop)? != Some(last.crc) {
            let cause =
                "the pipe starts as the one before did, but then differs or ends; search it into another folder";
            return Err(Error::about(&store.folder)(cause));
        }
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
        PipeInput { process_id: stream.process_id, is_live, has_ended: false, bytes, head_crc, crc: 0 };
    store.skip_to(position);
    Ok(())
}

/// Takes `count` bytes from those that have come and from the inlet, and returns their CRC unless the pipe ends first.
fn pass_over(inlet: &Inlet, arrived: &mut Vec<u8>, mut count: u64, stop: &CancelToken) -> Result<Option<u32>, Error> {
    let mut hasher = crc32fast::Hasher::new();
    loop {
        let taken = count.min(arrived.len() as u64);
        hasher.update(arrived.drain(..taken as usize).as_slice());
        count -= taken;
        if count == 0 {
            return Ok(Some(hasher.finalize()));
        }
        stop.check()?;
        inlet.allow(count.min(READ_AHEAD_BYTES));
        match inlet.receive(TICK) {
            Some(InletEvent::Bytes(bytes, _)) => *arrived = bytes,
            Some(InletEvent::End | InletEvent::Failure(_)) => return Ok(None),
            Some(InletEvent::Lost(_)) | None => {}
        }
    }
}

impl IntakeState {
    /// Stores the next bytes of the input, whose header may have stated how many there will be.
    fn take(&mut self, mut bytes: &[u8], stated_bytes: Option<u64>) -> Result<(), Error> {
        let store = &mut self.store;
        let trailer_start = store.index.last_input.bytes.start.saturating_add(stated_bytes.unwrap_or(u64::MAX));
        let mut next_part = |store: &SegmentStore, until: u64| {
            let len = until.min(self.end).saturating_sub(store.position).min(bytes.len() as u64);
            bytes.split_off(..len as usize).unwrap_or_default()
        };
        let before = next_part(store, trailer_start);
        store.write(before)?;
        let trailer = next_part(store, trailer_start.saturating_add(TRAILER_BYTES));
        store.pass(trailer);
        let after = next_part(store, u64::MAX);
        store.write(after)
    }

    fn allow_wanted(&self, inlet: &Inlet) {
        inlet.allow(self.wanted.min(self.end).saturating_sub(self.store.position).min(READ_AHEAD_BYTES));
    }
}

/// Stores what comes, until the pipe ends, fails, has given all that is wanted, or is stopped.
fn write_to_end(inlet: &Inlet, pipe: &Path, state: &Mutex<IntakeState>, stated_bytes: Option<u64>, stop: &CancelToken) {
    let mut last_event_at = Instant::now();
    let mut is_closing = false;
    let outcome = loop {
        if stop.is_cancelled() && !is_closing {
            inlet.close();
            (is_closing, last_event_at) = (true, Instant::now());
        }
        let event = inlet.receive(TICK);
        let mut state = lock(state);
        match event {
            Some(InletEvent::Bytes(bytes, _)) => {
                if let Err(error) = state.take(&bytes, stated_bytes) {
                    break Err(error);
                }
                last_event_at = Instant::now();
            }
            Some(InletEvent::Lost(count)) => {
                let store = &mut state.store;
                let [from_s, to_s] = [store.position, store.position + count].map(|byte| store.layout.seconds_at(byte));
                log::warn!(
                    "warning: the samples from {from_s:.1} to {to_s:.1} s came faster than the disk took them, and are lost"
                );
                store.skip_to(store.position + count);
            }
            Some(InletEvent::End) => break Ok(()),
            Some(InletEvent::Failure(error)) => break Err(Error::reading(pipe)(error)),
            None if is_closing && last_event_at.elapsed() > 3 * TICK => break Ok(()),
            None => {}
        }
        if state.store.position >= state.end {
            break Ok(());
        }
        state.allow_wanted(inlet);
    };
    inlet.close();
    let mut state = lock(state);
    let closed = state.store.close();
    state.failure = outcome.and(closed).err();
    state.has_ended = true;
}

impl Feed for Intake {
    fn kind(&self) -> FeedKind {
        if self.is_live { FeedKind::LivePipe } else { FeedKind::WaitingPipe }
    }

    fn ask_for(&self, seconds: RangeInclusive<f64>) -> f64 {
        let mut state = lock(&self.shared);
        let layout = state.store.layout;
        let until_s = seconds.end().min(seconds.start() + layout.seconds_at(self.budget.spare_bytes));
        state.wanted = layout.bytes_before(until_s) + layout.frame_bytes;
        state.allow_wanted(&self.inlet);
        until_s
    }

    fn arrival(&self) -> Horizon {
        let state = lock(&self.shared);
        Horizon { until_s: state.store.arrived_s(), is_end: state.has_ended }
    }

    fn recording(&self, until_s: f64) -> Result<Recording, Error> {
        // The lock keeps the segments as they are while they are listed.
        let store = &mut lock(&self.shared).store;
        store.in_use.end = store.in_use.end.max(store.layout.bytes_before(until_s));
        Recording::open_with(&self.head_path, &self.options)
    }

    fn settle(&self, samples: &SettledSamples) -> Result<(), Error> {
        let (segments, folder, layout) = {
            let store = &mut lock(&self.shared).store;
            store.in_use.start = store.layout.bytes_before(samples.until_s);
            let settled = store.segments.iter().filter(|bytes| bytes.end <= store.in_use.start);
            (Vec::from_iter(settled.cloned()), store.folder.clone(), store.layout)
        };
        let room_bytes = if samples.until_s.is_finite() { self.budget.settled_bytes } else { self.budget.keep_bytes };
        make_room(&folder, layout, segments, room_bytes, samples, &|segment| lock(&self.shared).store.delete(segment))
    }

    fn take_failure(&self) -> Option<Error> {
        lock(&self.shared).failure.take()
    }
}
