//! Channelises one stretch, and holds its subbands until they are searched.
//!
//! The filter bank yields a short *piece* of every subband at a time, but the search needs all the time of one subband.
//! The store makes that corner turn, in memory or in a scratch file. Each thread cuts one slice at a time, and the slices
//! are kept in the order of their times.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::plan::{Stretch, TonePlan};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::frontend::bursts::{BurstFinder, BurstSurvey};
use crate::frontend::channeliser::{Channeliser, Filter, FilterBank};
use crate::frontend::piece::Piece;
use crate::frontend::pieces::{HeldSlices, Pieces};
use crate::frontend::slice::{PackedSamples, Slice};
use crate::pipeline::channelise::SliceCutter;
use crate::system;

/// Each thread is given this many slices before other work gets a turn in the pool.
const SLICES_PER_TURN: usize = 4;

pub struct SubbandStore {
    /// The index of its stretch in the plan.
    pub stretch: usize,
    /// The subbands that it holds. A subband's position in this list is its *slot*.
    pub subbands: Vec<usize>,
    /// If there is a file, the slices are in that instead.
    held: Arc<HeldSlices>,
    file: Option<File>,
    polarisations: usize,
    /// The bursts that were blanked, counted in the samples of the stretch, and the power of the rest.
    pub survey: BurstSurvey,
    pub has_bad_samples: bool,
    /// The time that channelising took, summed over the threads.
    pub cutting_s: f64,
}

/// What a store is made with. Its errors name the paths.
pub struct StoreMaker<'a> {
    pub plan: &'a TonePlan,
    pub recording: &'a Path,
    /// Without one, the subbands stay in memory.
    pub scratch_folder: Option<&'a Path>,
    pub cutter: SliceCutter,
    pub pool: &'a rayon::ThreadPool,
    pub cancel: &'a CancelToken,
}

/// The number of subbands times that of their polarisations.
fn series_count(stretch: &Stretch) -> usize {
    stretch.layout.subbands.len() * stretch.timeline.polarisations()
}

fn pieces_per_slice(stretch: &Stretch) -> usize {
    Slice::piece_count_for(stretch.layout.block_len, series_count(stretch))
}

/// The memory that a thread holds while it cuts a slice.
pub fn thread_bytes(stretch: &Stretch) -> usize {
    Channeliser::bytes(stretch.layout.block_len, stretch.timeline.rate)
        + size_of::<Piece>() * series_count(stretch) * pieces_per_slice(stretch)
}

/// What it holds beside that if a device cuts the slice.
pub fn packed_bytes(stretch: &Stretch) -> usize {
    let timeline = &stretch.timeline;
    timeline.polarisations()
        * PackedSamples::most_bytes(stretch.layout.block_len, pieces_per_slice(stretch), timeline.rate)
}

impl StoreMaker<'_> {
    /// Reads a stretch, and keeps some of its subbands. Call it outside the pool, so that other work gets its turn. The
    /// receiver is disconnected once the store's memory is free again.
    pub fn cut(&self, stretch_index: usize, subbands: Vec<usize>) -> Result<(SubbandStore, Receiver<()>), Error> {
        let stretch = &self.plan.stretches[stretch_index];
        let layout = &stretch.layout;
        let scratch_error =
            |cause| Error::writing(&self.scratch_folder.unwrap_or(Path::new("")).join("(scratch file)"))(cause);
        let file = self.scratch_folder.map(tempfile::tempfile_in).transpose().map_err(scratch_error)?;
        let whole = Slice {
            bank: Arc::new(FilterBank::new(layout.block_len, Filter::WITHOUT_ALIASES)),
            lowest_bins: subbands.iter().map(|&subband| layout.subbands[subband].lowest_bin).collect(),
            polarisations: stretch.timeline.polarisations(),
            bursts: BurstFinder::new(stretch.len(), stretch.timeline.rate),
            first_sample: 0,
            pieces: 0..layout.piece_count(),
        };
        let bytes_per_block = size_of::<Piece>() * subbands.len() * whole.polarisations;

        let cut_slice = |pieces: &Range<usize>| {
            self.cancel.check()?;
            let start = Instant::now();
            let slice = Slice { pieces: pieces.clone(), ..whole.clone() };
            let cut = self.cutter.cut(&slice, &stretch.timeline, stretch.samples.start, self.cancel);
            let (memory, mut report) = cut.map_err(Error::reading(self.recording))?;
            // The inputs of neighbouring slices overlap, so a slice reports only the bursts that start before the next does.
            let first_sample_of = |piece: usize| whole.bank.input_of(piece).start.max(0) as u64;
            let end = if pieces.end == whole.pieces.end { stretch.len() } else { first_sample_of(pieces.end) };
            report.survey.bursts.retain(|burst| (first_sample_of(pieces.start)..end).contains(&burst.samples.start));

            let Some(file) = &file else { return Ok((Some(memory), report, start.elapsed())) };
            system::write_at(file, (pieces.start * bytes_per_block) as u64, &memory[..pieces.len() * bytes_per_block])
                .map_err(scratch_error)?;
            self.cutter.spare_slices.put(memory);
            Ok((None, report, start.elapsed()))
        };

        // Nothing is ever sent. The receiver only notices when the slices, and with them the sender, are dropped.
        let (_presence, absence) = channel();
        let mut held = HeldSlices {
            slices: Vec::new(),
            pieces_per_slice: pieces_per_slice(stretch),
            piece_count: layout.piece_count(),
            spares: Arc::clone(&self.cutter.spare_slices),
            _presence,
        };
        if file.is_none() && self.cutter.side_queues.is_opening(self.cancel) {
            let bytes = held.pieces_per_slice.min(held.piece_count) * bytes_per_block;
            let prepare = || self.cutter.prepare_memory(slices_of(&held).count(), bytes);
            self.pool.install(prepare).map_err(Error::reading(self.recording))?;
        }
        let (mut survey, mut has_bad_samples, mut cutting_s) = (BurstSurvey::default(), false, 0.0);
        for turn in Vec::from_iter(slices_of(&held)).chunks(SLICES_PER_TURN * self.pool.current_num_threads()) {
            let slices: Result<Vec<_>, Error> =
                self.pool.install(|| turn.par_iter().with_max_len(1).map(cut_slice).collect());
            for (memory, report, time) in slices? {
                held.slices.extend(memory);
                survey.append(report.survey);
                has_bad_samples |= report.bad_samples > 0;
                cutting_s += time.as_secs_f64();
            }
        }
        let (held, polarisations) = (Arc::new(held), whole.polarisations);
        let store = SubbandStore {
            stretch: stretch_index,
            subbands,
            held,
            file,
            polarisations,
            survey,
            has_bad_samples,
            cutting_s,
        };
        Ok((store, absence))
    }
}

/// The pieces of each slice, in order.
fn slices_of(held: &HeldSlices) -> impl Iterator<Item = Range<usize>> {
    let firsts = (0..held.piece_count).step_by(held.pieces_per_slice);
    firsts.map(|first| first..held.piece_count.min(first + held.pieces_per_slice))
}

impl SubbandStore {
    /// The size of a store with all subbands of a stretch.
    pub fn bytes(stretch: &Stretch) -> usize {
        size_of::<Piece>() * series_count(stretch) * stretch.layout.piece_count()
    }

    /// All the pieces of the subband in a slot, in one polarisation.
    pub fn read(&self, slot: usize, polarisation: usize) -> io::Result<Pieces> {
        let series = slot * self.polarisations + polarisation;
        let Some(file) = &self.file else { return Ok(Pieces::Among(Arc::clone(&self.held), series)) };
        let mut subband = vec![Piece::zeroed(); self.held.piece_count];
        for pieces in slices_of(&self.held) {
            let first = pieces.start * self.subbands.len() * self.polarisations + series * pieces.len();
            system::read_at(file, (first * size_of::<Piece>()) as u64, bytemuck::cast_slice_mut(&mut subband[pieces]))?;
        }
        Ok(subband.into())
    }
}
