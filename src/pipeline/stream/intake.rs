//! Feeds a stream's search from a pipe, whose samples a thread writes into segments.

use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::disk_budget::DiskBudget;
use super::feed::{Feed, FeedKind, Horizon, SettledSamples, StreamTiming};
use super::inlet::{Inlet, InletEvent};
use super::placement::{PipedStream, place_input};
use super::retention::make_room;
use super::segments::SegmentStore;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::input::{OpenOptions, Recording, is_wav_chunk_tag};
use crate::system::lock;

/// What follows the size that a header states is held back, since it may be metadata. More than this is samples.
const LONGEST_TRAILER_BYTES: usize = 1 << 20;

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
    /// Nothing is wanted outside these places.
    selected: Range<u64>,
    /// Where the samples end by their header, and what has come after that. This is `None` once that is known to be samples.
    trailer: Option<(u64, Vec<u8>)>,
    has_ended: bool,
    failure: Option<Error>,
}

impl Intake {
    /// `request` is a hash of the options. `seconds` is the wanted time, whose end counts from this input's start.
    pub fn start(
        stream: &PipedStream,
        output: &Path,
        request: &str,
        timing: StreamTiming,
        seconds: &RangeInclusive<f64>,
        stop: &CancelToken,
    ) -> Result<Self, Error> {
        let PipedStream { inlet, head, .. } = stream;
        let layout = head.metadata.plain.ok_or_else(|| Error::about(&head.path)("its format cannot be a stream's"))?;
        let segment_bytes = DiskBudget::segment_bytes(layout, timing);
        let (mut store, first_samples) = place_input(stream, layout, segment_bytes, output, request, stop)?;
        let is_live = store.index.last_input.is_live;
        let budget = DiskBudget::new(&store, timing, stream.keep_bytes, is_live);
        if is_live {
            store.most_waiting_bytes = budget.waiting_bytes;
        }

        let head_path = store.folder.join(&store.index.head);
        let input_start = store.index.last_input.bytes.start;
        // The pictures of a hit reach a little further back than its stretch.
        let selected = layout.bytes_before(seconds.start() - timing.step_s() - timing.margin_s)
            ..input_start.saturating_add(layout.bytes_before(*seconds.end()));
        let stated_end = layout.stated_bytes.map(|bytes| input_start.saturating_add(bytes));
        let trailer = stated_end.filter(|&end| end >= store.position).map(|end| (end, Vec::new()));
        let has_ended = store.index.last_input.has_ended;
        let mut state = IntakeState { store, wanted: 0, selected, trailer, has_ended, failure: None };
        state.take(&first_samples)?;
        state.store.save_index()?;
        let shared = Arc::new(Mutex::new(state));
        let (writers_inlet, writers_state, stop) = (inlet.clone(), Arc::clone(&shared), stop.clone());
        let pipe = PathBuf::from(head.name());
        let write = move || write_to_end(&writers_inlet, &pipe, &writers_state, &stop);
        if !has_ended {
            std::thread::Builder::new().spawn(write).map_err(|error| Error::Threads(error.to_string()))?;
        }
        let options = OpenOptions { start: None, ..head.options };
        Ok(Self { inlet: inlet.clone(), shared, head_path, options, is_live, budget })
    }
}

impl IntakeState {
    /// Takes the input's next bytes.
    fn take(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let Some((stated_end, held)) = &mut self.trailer else { return self.write(bytes) };
        let stated_len = stated_end.saturating_sub(self.store.position).min(bytes.len() as u64);
        let (samples, beyond) = bytes.split_at(stated_len as usize);
        held.extend(beyond);
        let are_samples = self.trailer.take_if(|(_, held)| held.len() > LONGEST_TRAILER_BYTES || !may_be_chunk(held));
        self.write(samples)?;
        are_samples.map_or(Ok(()), |(_, held)| self.write(&held))
    }

    /// Stores those of some samples that are selected.
    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let [first, end] = [self.selected.start, self.selected.end]
            .map(|place| place.saturating_sub(self.store.position).min(bytes.len() as u64) as usize);
        self.store.discard(&bytes[..first.min(end)]);
        self.store.write(&bytes[first.min(end)..end])
    }

    fn allow_wanted(&self, inlet: &Inlet) {
        inlet.allow(self.wanted.min(self.selected.end).saturating_sub(self.store.position));
    }
}

/// Whether what follows a WAV file's samples may be the start of another chunk, with or without a byte of padding before it.
fn may_be_chunk(bytes: &[u8]) -> bool {
    let (words, _) = bytes.strip_prefix(&[0]).unwrap_or(bytes).as_chunks();
    let [tag, len, ..] = words else { return true };
    is_wav_chunk_tag(tag) && u32::from_le_bytes(*len) as usize <= LONGEST_TRAILER_BYTES
}

/// Stores what comes, until the pipe ends, fails, has given all that is wanted, or is stopped.
fn write_to_end(inlet: &Inlet, pipe: &Path, state: &Mutex<IntakeState>, stop: &CancelToken) {
    let mut last_event_at = Instant::now();
    let mut is_closing = false;
    let outcome = loop {
        if stop.is_cancelled() && !is_closing {
            inlet.close();
            (is_closing, last_event_at) = (true, Instant::now());
        }
        let event = inlet.receive();
        let mut state = lock(state);
        match event {
            Some(InletEvent::Bytes(bytes, _)) => {
                if let Err(error) = state.take(&bytes) {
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
            None if is_closing && last_event_at.elapsed() > 3 * Inlet::TICK => break Ok(()),
            None => {}
        }
        if state.store.position >= state.selected.end {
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
