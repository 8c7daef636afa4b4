//! Cuts narrow bands that follow tracks out of a recording's voltages.
//!
//! It works in two steps. The channeliser first gives each band in pieces, each of which is tuned
//! near to where the track then lies. Each piece is then mixed down by what is left, which puts the track at 0 Hz and
//! keeps the phase continuous.

use std::io;
use std::ops::Range;

use bytemuck::Zeroable;
use num_complex::Complex32;
use rayon::prelude::*;

use crate::cancel::CancelToken;
use crate::frontend::blanking::Blanker;
use crate::frontend::bursts::BurstFinder;
use crate::frontend::channeliser::{BINS, Channeliser, Filter, FilterBank, PIECE};
use crate::frontend::piece::Piece;
use crate::frontend::timeline::Timeline;
use crate::refine::zoom::{Voltages, Zoom, ZoomContent, mix_down};
use crate::science::tones::Track;

/// A track in seconds and hertz, and the half-width in hertz of the band that is wanted around it.
pub type Guide = (Track, f64);

/// No band has a lower sample rate than this.
pub const LEAST_RATE_HZ: f64 = 256.0;

/// This share of a band's width is counted on to be flat.
const USABLE_SHARE: f64 = 0.75;

/// The most input samples for each sample of a band, which bounds the filter bank's memory.
const GREATEST_DECIMATION: f64 = 4096.0;

/// Pieces are tuned in steps of this many bins. Each then has the phase that it would have had if the band had been
/// tuned there from the start.
const TUNING_STEP_BINS: f64 = 8.0;

/// What one thread has cut of all bands, as [polarisation][piece][track].
type TimeSlice = Vec<Vec<Vec<Piece>>>;

/// Cuts bands of one sample rate out of some time of one timeline.
pub struct BandCutter<'a> {
    timeline: &'a Timeline,
    input_samples: Range<u64>,
    bank: FilterBank,
    /// The bands' sample rate.
    rate_hz: f64,
}

impl<'a> BandCutter<'a> {
    /// The bands are made wide enough for all of the guides.
    pub fn new<'b>(timeline: &'a Timeline, seconds: Range<f64>, guides: impl Iterator<Item = &'b Guide>) -> Self {
        let wanted_rate_hz = guides.map(least_rate_hz).fold(LEAST_RATE_HZ, f64::max);
        let decimation = (timeline.rate / wanted_rate_hz).clamp(1.0, GREATEST_DECIMATION);
        let bank = FilterBank::new(FilterBank::block_len_for(decimation), Filter::WITHOUT_ALIASES);
        let rate_hz = timeline.rate / FilterBank::decimation_of(bank.block_len);
        let sample_at = |time_s: f64| ((time_s - timeline.start_s) * timeline.rate).round() as u64;
        Self { timeline, input_samples: sample_at(seconds.start)..sample_at(seconds.end), bank, rate_hz }
    }

    /// The number of samples in each polarisation of a band.
    pub fn len(&self) -> usize {
        let duration_s = (self.input_samples.end - self.input_samples.start) as f64 / self.timeline.rate;
        ((duration_s * self.rate_hz).round() as usize).max(1)
    }

    /// The time of a band's sample, from the start of the recording.
    fn time_s(&self, sample: f64) -> f64 {
        self.timeline.start_s + self.input_samples.start as f64 / self.timeline.rate + sample / self.rate_hz
    }

    /// How far a track lies above the input's centre at a band's sample.
    fn offset_hz(&self, track: &Track, sample: f64) -> f64 {
        track.frequency_at(self.time_s(sample)) - self.timeline.center_hz
    }

    /// The filter bank's bin at which a piece must start to have a track near its middle.
    fn lowest_bin(&self, track: &Track, piece: usize) -> i64 {
        let lowest_hz = self.offset_hz(track, (piece as f64 + 0.5) * PIECE as f64) - self.rate_hz / 2.0;
        ((lowest_hz / self.rate_hz * BINS as f64 / TUNING_STEP_BINS).round() * TUNING_STEP_BINS) as i64
    }

    /// Reads the input once, and cuts the pieces for all tracks. It works in parallel, so call it within a thread pool.
    pub fn cut_pieces(
        &self,
        tracks: &[&Track],
        memory_bytes: usize,
        cancel: &CancelToken,
    ) -> io::Result<Vec<TimeSlice>> {
        let pieces: Vec<usize> = (0..self.len().div_ceil(PIECE)).collect();
        let bytes_per_thread = 4 * size_of::<Complex32>() * self.bank.block_len;
        let threads = rayon::current_num_threads().min(memory_bytes / bytes_per_thread).max(1);
        let cut_slice = |pieces: &[usize]| {
            let polarisations = 0..self.timeline.polarisations();
            polarisations.map(|polarisation| self.cut_polarisation(tracks, pieces, polarisation, cancel)).collect()
        };
        pieces.par_chunks(pieces.len().div_ceil(threads)).map(cut_slice).collect()
    }

    /// Returns some consecutive pieces as [piece][track]. After a cancellation they are empty.
    fn cut_polarisation(
        &self,
        tracks: &[&Track],
        pieces: &[usize],
        polarisation: usize,
        cancel: &CancelToken,
    ) -> io::Result<Vec<Vec<Piece>>> {
        // The blanker also sees one block on each side of the wanted time, and counts its samples from there.
        let margin = self.bank.block_len as u64;
        let first = self.input_samples.start.saturating_sub(margin);
        let total = (self.input_samples.end + margin).min(self.timeline.len()).saturating_sub(first).max(1);
        let read = |from, out: &mut [Complex32]| self.timeline.read(polarisation, first + from, out);
        let blanker = Blanker::new(&read, BurstFinder::new(total, self.timeline.rate));
        let mut channeliser = Channeliser::new(&self.bank, blanker, self.input_samples.start - first);
        let cut_piece = |&piece: &usize| {
            let mut out = vec![Piece::zeroed(); tracks.len()];
            if cancel.check().is_ok() {
                channeliser.load(piece)?;
                for (output, track) in out.iter_mut().zip(tracks) {
                    output.store(channeliser.piece(self.lowest_bin(track, piece)));
                }
            }
            Ok(out)
        };
        pieces.iter().map(cut_piece).collect()
    }

    /// Joins the pieces of one track into its band. `track_index` is its place among those given to
    /// [`Self::cut_pieces`].
    pub fn join_pieces(&self, track: &Track, slices: &[TimeSlice], track_index: usize) -> Zoom {
        let join_polarisation = |polarisation: usize| {
            let mut samples = Vec::with_capacity(self.len() + PIECE);
            let mut phase = 0.0;
            let pieces = slices.iter().flat_map(|slice| &slice[polarisation]).map(|pieces| &pieces[track_index]);
            for (number, piece) in pieces.enumerate() {
                let first = samples.len();
                samples.extend(piece.baseband());
                let tuned_to = self.lowest_bin(track, number) as f64 / BINS as f64;
                let remainder = |n: f64| self.offset_hz(track, first as f64 + n) / self.rate_hz - tuned_to;
                mix_down(&mut samples[first..], &mut phase, remainder);
            }
            samples.truncate(self.len());
            samples
        };
        let samples = (0..self.timeline.polarisations()).map(join_polarisation).collect();
        Zoom {
            guide: track.clone(),
            seconds: self.time_s(0.0)..self.time_s(self.len() as f64),
            content: ZoomContent::Voltages(Voltages::new(self.rate_hz, samples)),
        }
    }
}

/// The lowest sample rate at which a guide's band stays within the usable part. A piece stays at one frequency while
/// the track moves on, and it lasts longer the lower the rate is, so this is the root of a quadratic equation.
fn least_rate_hz((track, half_width_hz): &Guide) -> f64 {
    let discriminant = half_width_hz.powi(2) + USABLE_SHARE * track.steepest_drift() * BINS as f64;
    (half_width_hz + discriminant.sqrt()) / USABLE_SHARE
}
