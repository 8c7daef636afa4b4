//! The whole complex spectrogram of one of the tone search's subbands, in which tones are measured.
//!
//! A strong tone shows in it as a ridge, which is followed to get a better track than the search's. The narrow band
//! around any track can be turned back into samples, and a tone that has been measured can be erased. Tracks are in
//! the subband's samples and in turns per sample.

use std::iter::once_with;
use std::ops::Range;

use num_complex::{Complex32, Complex64};
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::baseband::ToneBaseband;
use super::zoom::{HeldBand, Voltages, Zoom, ZoomContent};
use crate::frontend::ridge_tracker::{RidgePoint, follow};
use crate::frontend::stft::Window;
use crate::frontend::whiten::{POWER_LIMIT, Whitener};
use crate::science::spectra::{narrow, turn};
use crate::science::statistics::quantile;
use crate::science::tones::{SkirtBand, Track};

/// A line can be followed from frame to frame if it has this power, over the noise, in most of a run of frames.
const VISIBLE_POWER: f32 = 6.0;
const RUN_FRAMES: usize = 16;

/// The search's path through a line that was limited may lie this far beside it.
const FURTHEST_MISS_BINS: i64 = 24;

/// A stretch of at most this many frames holds only a few of the search's longest spectra.
const FEW_FRAMES: usize = 64;

/// A path with this power in a frame may owe it to a line that crosses it. Such a line is sought at slopes of up to the
/// second figure, in bins per frame.
const CROSSED_POWER: f32 = 30.0;
const STEEPEST_CROSSING: i64 = 4;

/// This many frames are averaged into each point of a curved track.
const FRAMES_PER_POINT: usize = 6;

/// A narrow band is at least this many of a frame's bins wide, and is flat for this share of its width.
const FEWEST_BINS: usize = 32;
const FLAT_SHARE: f64 = 0.8;

/// A narrow band has at least this many samples in one of the spectra that it is for.
pub const FEWEST_SAMPLES: usize = 16;

pub struct Waterfall {
    /// The layout is [polarisation][frame][bin], and the noise has a power of 1.
    values: Vec<Vec<Complex32>>,
    /// Each frame's noise power, summed over the polarisations.
    noise: Vec<f32>,
    /// The share of each bin's power that whitening leaves for the search, in the polarisation that keeps most.
    shares_left: Vec<f32>,
    /// The number of bins in each frame.
    pub bins: usize,
    /// The tracks of the tones that have been measured, each with the half-width that it covers.
    pub known_tones: Vec<(Track, f64)>,
}

/// What single frames show of a tone.
pub enum RidgeShape {
    /// They show nothing, so the path that the tone was found on is the best guess.
    Faint,
    Straight(Track),
    /// The ridge is surest around `clearest_time`. Elsewhere it may have turned off along a line that crosses it.
    Curved {
        ridge: Track,
        clearest_time: f64,
    },
}

/// A straight line through the waterfall, given by its fractional bins in the first and the last frame.
#[derive(Clone, Copy)]
struct BinLine {
    first: f64,
    last: f64,
}

impl BinLine {
    fn moved(self, first_by: f64, last_by: f64) -> Self {
        Self { first: self.first + first_by, last: self.last + last_by }
    }
}

impl Waterfall {
    /// Takes one whitener for each polarisation. It works in parallel, so call it within a thread pool.
    pub fn new(whiteners: &[Whitener]) -> Self {
        let bins = whiteners[0].frames.stft.len();
        let mut noise = vec![0.0; whiteners[0].frame_noise().len()];
        let mut shares_left = vec![0.0f32; bins];
        let mut values = Vec::new();
        for whitener in whiteners {
            shares_left.iter_mut().zip(whitener.shares_left()).for_each(|(most, share)| *most = most.max(share));
            noise.iter_mut().zip(whitener.frame_noise()).for_each(|(sum, power)| *sum += power);
            let mut spectra = vec![Complex32::ZERO; noise.len() * bins];
            spectra.par_chunks_mut(bins).enumerate().for_each_init(
                || whitener.frames.stft.new_frame(),
                |frame, (index, out)| {
                    whitener.spectrum(index, frame);
                    out.copy_from_slice(&frame.values);
                },
            );
            values.push(spectra);
        }
        Self { values, noise, shares_left, bins, known_tones: Vec::new() }
    }

    /// The number of samples from one frame to the next.
    fn hop(&self) -> f64 {
        (self.bins / 2) as f64
    }

    fn frames(&self) -> usize {
        self.noise.len()
    }

    /// The number of samples from the first frame's middle to the last's.
    pub fn len(&self) -> f64 {
        (self.frames() - 1) as f64 * self.hop()
    }

    /// The fractional bin in which a track lies during a frame.
    fn bin_of(&self, track: &Track, frame: usize) -> f64 {
        track.frequency_at(frame as f64 * self.hop()) * self.bins as f64
    }

    /// A cell's power, with the signal of all polarisations but the mean noise of only one. It is 0 outside the band.
    fn power(&self, frame: usize, bin: i64) -> f32 {
        if !(0..self.bins as i64).contains(&bin) {
            return 0.0;
        }
        let sum: f32 = self.values.iter().map(|values| values[frame * self.bins + bin as usize].norm_sqr()).sum();
        (sum - (self.values.len() - 1) as f32).max(0.0)
    }

    /// Each frame's power on a line, interpolated between bins.
    fn powers_along(&self, line: BinLine) -> impl Iterator<Item = f32> {
        (0..self.frames()).map(move |frame| {
            let bin = line.first + (line.last - line.first) * frame as f64 / (self.frames() - 1) as f64;
            let below = bin.floor() as i64;
            let fraction = (bin - bin.floor()) as f32;
            self.power(frame, below) * (1.0 - fraction) + self.power(frame, below + 1) * fraction
        })
    }

    /// How well a line fits a ridge. Logarithms keep a stronger ridge that crosses it from drawing it away.
    fn score(&self, line: BinLine) -> f32 {
        self.powers_along(line).map(f32::ln_1p).sum()
    }

    /// The greatest share of the power anywhere on a track that whitening leaves for the search, before any limiting.
    pub fn share_left(&self, track: &Track) -> f64 {
        let bins = (0..self.frames()).map(|frame| self.bin_of(track, frame).round() as usize);
        bins.map(|bin| self.shares_left.get(bin).copied().unwrap_or(1.0)).fold(0.0, f32::max).into()
    }

    /// Measures how far a signal's power is seen on both sides of its track, from `core_bins` outwards. It takes ever
    /// wider bands, until one holds only noise.
    pub fn skirt(&self, track: &Track, core_bins: f64) -> Vec<SkirtBand> {
        let is_on =
            |&frame: &usize| self.noise[frame] > 0.0 && track.near(frame as f64 * self.hop(), self.hop()).is_some();
        let frames = Vec::from_iter(
            (0..self.frames()).filter(is_on).map(|frame| (frame, self.bin_of(track, frame).round() as i64)),
        );
        let polarisations = self.values.len() as f32;
        // This is the mean power at some distance from the track as the search sees it, over the noise's.
        let excess_at = |offset: i64| {
            let excess_in = |&(frame, middle): &(usize, i64)| {
                let share_left = *self.shares_left.get((middle + offset) as usize)?;
                let power = (self.power(frame, middle + offset) + polarisations - 1.0) * share_left;
                Some(power.min(POWER_LIMIT) - self.noise[frame])
            };
            frames.iter().filter_map(excess_in).sum::<f32>() / frames.len().max(1) as f32
        };

        let mut skirt = Vec::new();
        let mut start = core_bins.ceil() as i64;
        while start < self.bins as i64 {
            let end = start + (start / 3).max(3);
            // The median keeps a neighbouring tone out.
            let on_side =
                |side: i64| quantile(&mut Vec::from_iter((start..end).map(|offset| excess_at(side * offset))), 0.5);
            let excess = f64::from(on_side(-1).max(on_side(1)));
            let deviation = (3.0 * f64::from(polarisations) / (frames.len() as i64 * (end - start)) as f64).sqrt();
            skirt.push(SkirtBand { from: start as f64 / self.bins as f64, excess });
            if excess < 2.0 * deviation {
                break;
            }
            start = end;
        }
        skirt
    }

    /// Looks for a visible ridge on or beside the path that the search found, and fits a line or a curve to it.
    pub fn ridge_along(&self, path: &Track) -> RidgeShape {
        let found = BinLine { first: self.bin_of(path, 0), last: self.bin_of(path, self.frames() - 1) };
        let pivoted = if self.frames() <= FEW_FRAMES { self.pivoted_about_brightest(found) } else { None };
        let mut guesses = [found].into_iter().chain(pivoted).chain(once_with(|| self.crossing_ridge(found)).flatten());
        let Some((line, run_start)) = guesses.find_map(|line| Some((line, self.most_visible_run(line)?))) else {
            return RidgeShape::Faint;
        };

        // The curve is followed from the top of the ridge, in the middle of the frames that show it best.
        let slope = (line.last - line.first) / (self.frames() - 1) as f64;
        let bin_at = |frame: usize| line.first + slope * frame as f64;
        let offset_bins = self.offset_to_ridge_top(bin_at, run_start) as f64;
        let frame = run_start + self.run_len() / 2;
        let bin = bin_at(frame) + offset_bins;
        let seed = RidgePoint { frame, bin, power: self.power(frame, bin.round() as i64).max(VISIBLE_POWER) };
        let curve = follow(&|frame, bin| self.power(frame, bin), self.frames(), seed, slope);

        let (from_path, path_score) = self.best_line_near(line);
        let (from_top, top_score) = self.best_line_near(line.moved(offset_bins, offset_bins));
        let straight = if top_score > path_score { from_top } else { from_path };

        // A curve must explain clearly more frames than the straight line does.
        let frames_on_line = self.powers_along(straight).filter(|&power| power >= VISIBLE_POWER / 2.0).count();
        let frames_on_curve = curve.iter().filter(|point| point.power >= VISIBLE_POWER).count();
        if frames_on_curve < RUN_FRAMES + frames_on_line + frames_on_line / 8 {
            let bins = self.bins as f64;
            RidgeShape::Straight(Track(vec![(0.0, straight.first / bins), (self.len(), straight.last / bins)]))
        } else {
            RidgeShape::Curved { ridge: self.smoothed_track(&curve), clearest_time: frame as f64 * self.hop() }
        }
    }

    fn run_len(&self) -> usize {
        RUN_FRAMES.min(self.frames())
    }

    /// The first frame of the run in which a line is most visible, if it is visible in any.
    fn most_visible_run(&self, line: BinLine) -> Option<usize> {
        let powers: Vec<f32> = self.powers_along(line).collect();
        let run_len = self.run_len();
        let level_from = |start: usize| quantile(&mut powers[start..start + run_len].to_vec(), 0.3);
        let starts = (0..=self.frames() - run_len).step_by(run_len.div_ceil(4));
        // Numbers that are not negative have the same order as their bits.
        let best_start = starts.max_by_key(|&start| level_from(start).to_bits())?;
        (level_from(best_start) >= VISIBLE_POWER).then_some(best_start)
    }

    /// The best of the lines that cross a given one in its brightest frame. The search limits a strong tone's power, so
    /// with only a few spectra it cannot tell the tone's path from one that only crosses it.
    fn pivoted_about_brightest(&self, line: BinLine) -> Option<BinLine> {
        let (brightest, _) = self.powers_along(line).enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        let pivot = brightest as f64 / (self.frames() - 1) as f64;
        let pivoted = |bins: i64| line.moved(-(pivot * bins as f64), (1.0 - pivot) * bins as f64);
        (-FURTHEST_MISS_BINS..=FURTHEST_MISS_BINS).map(pivoted).max_by_key(|&line| self.score(line).to_bits())
    }

    /// The line that is strongest in the frames around a path's brightest one, if that is very bright. A line that is too
    /// fast for the search is found only by such a crossing.
    fn crossing_ridge(&self, path: BinLine) -> Option<BinLine> {
        let (brightest, power) = self.powers_along(path).enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        let last_frame = (self.frames() - 1) as f64;
        let bin = path.first + (path.last - path.first) * brightest as f64 / last_frame;
        let bin_at = |frame: f64, slope: f64| bin + slope * (frame - brightest as f64);
        let run_start = brightest.saturating_sub(self.run_len() / 2).min(self.frames() - self.run_len());
        let score = |&slope: &f64| {
            let frames = run_start..run_start + self.run_len();
            frames
                .map(|frame| libm::log1pf(self.power(frame, bin_at(frame as f64, slope).round() as i64)))
                .sum::<f32>()
                .to_bits()
        };
        let steps = STEEPEST_CROSSING * RUN_FRAMES as i64;
        let slopes = (-steps..=steps).map(|step| step as f64 / RUN_FRAMES as f64);
        let slope = slopes.filter(|_| power >= CROSSED_POWER).max_by_key(score)?;
        Some(BinLine { first: bin_at(0.0, slope), last: bin_at(last_frame, slope) })
    }

    /// By how many bins a line must move to lie on the top of the ridge, within one run of frames.
    fn offset_to_ridge_top(&self, bin_at: impl Fn(usize) -> f64, run_start: usize) -> i64 {
        let height = |offset: i64| {
            let frames = run_start..run_start + self.run_len();
            frames.map(|frame| libm::log1pf(self.power(frame, bin_at(frame).round() as i64 + offset))).sum::<f32>()
        };
        let first_top_towards = |direction: i64| {
            let is_top =
                |&offset: &i64| height(offset + direction).max(height(offset + 2 * direction)) <= height(offset);
            (0..FURTHEST_MISS_BINS).map(|steps| direction * steps).find(is_top)
        };
        [-1, 1].into_iter().filter_map(first_top_towards).max_by_key(|&offset| height(offset).to_bits()).unwrap_or(0)
    }

    /// Shifts and tilts a line in ever smaller steps, for as long as its score rises. Returns it with that score.
    fn best_line_near(&self, mut line: BinLine) -> (BinLine, f32) {
        const MOVES: [(f64, f64); 4] = [(1.0, 1.0), (-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0)];
        let mut best_score = self.score(line);
        for step_bins in [1.0, 0.5, 0.25] {
            for _ in 0..2 * FURTHEST_MISS_BINS {
                let neighbours = MOVES.map(|(first, last)| line.moved(step_bins * first, step_bins * last));
                let mut scored = neighbours.into_iter().map(|neighbour| (neighbour, self.score(neighbour)));
                let Some((better, score)) = scored.find(|&(_, score)| score > best_score) else { break };
                line = better;
                best_score = score;
            }
        }
        (line, best_score)
    }

    /// Averages a curve's points a few at a time, but keeps its two ends as they are.
    fn smoothed_track(&self, curve: &[RidgePoint]) -> Track {
        let mean_of = |points: &[RidgePoint]| {
            let frame_sum = points.iter().fold(0.0, |sum, point| sum + point.frame as f64);
            let bin_sum = points.iter().fold(0.0, |sum, point| sum + point.bin);
            (frame_sum / points.len() as f64 * self.hop(), bin_sum / (points.len() * self.bins) as f64)
        };
        let last = curve.len() - 1;
        let mut points = vec![mean_of(&curve[..1])];
        points.extend(curve[1..last].chunks(FRAMES_PER_POINT).map(mean_of));
        points.push(mean_of(&curve[last..]));
        Track(points)
    }

    /// The narrow band around a track, in which it has frequency 0. It resolves spectra of `fft_len` samples.
    pub fn baseband(&self, track: &Track, fft_len: usize) -> ToneBaseband {
        let width_bins = self.bins_around(track, FEWEST_SAMPLES * self.bins / fft_len);
        self.cut_out(track, width_bins, 0..self.frames())
    }

    /// The band with at least some half-width around a track, for some time.
    pub fn zoom(&self, track: &Track, times: &Range<f64>, half_width: f64) -> Option<HeldBand> {
        let frames =
            (times.start / self.hop()) as usize..self.frames().min((times.end / self.hop()).ceil() as usize + 1);
        if frames.len() < 2 {
            return None;
        }
        let width_bins = self.bins_around(track, (2.0 * half_width / FLAT_SHARE * self.bins as f64) as usize);
        let ToneBaseband { samples, noise, decimation } = self.cut_out(track, width_bins, frames.clone());
        let live_shares = noise.iter().map(|noise| noise / samples.len() as f64);
        let narrowed = samples.iter().map(|samples| samples.iter().copied().map(narrow).collect()).collect();
        let content = ZoomContent::Voltages(Voltages::of_normalised(decimation.recip(), narrowed, live_shares));
        let seconds = frames.start as f64 * self.hop()..(frames.end - 1) as f64 * self.hop();
        let half_width_hz = half_width.max(FLAT_SHARE / 2.0 / decimation);
        Some(HeldBand { zoom: Zoom { guide: track.clone(), seconds, content }, half_width_hz })
    }

    /// How many bins to cut out around a track, if some are wanted. They must hold the tone while it drifts during a frame.
    fn bins_around(&self, track: &Track, wanted_bins: usize) -> usize {
        let for_drift = (2.0 * track.steepest_drift() * (self.bins * self.bins) as f64) as usize;
        FEWEST_BINS.max(wanted_bins).max(for_drift).min(self.bins).next_power_of_two()
    }

    /// Turns the `width_bins` bins around a track back into samples, from the middle of the first of some frames to that of
    /// the last. The width is a power of two.
    ///
    /// Each frame's bins are transformed back and overlap-added. That gives decimated samples in which every frequency
    /// has its aliased place, and the track is then mixed down in those.
    fn cut_out(&self, track: &Track, width_bins: usize, frames: Range<usize>) -> ToneBaseband {
        let hop = width_bins / 2;
        let len = (frames.len() - 1) * hop;
        let start = frames.start as f64 * self.hop();
        let decimation = (self.bins / width_bins) as f64;
        let fft = FftPlanner::new().plan_fft_forward(width_bins);
        let roots_of_unity: Vec<Complex64> = (0..width_bins).map(|k| turn(-(k as f64) / width_bins as f64)).collect();

        let gain = (Window::Hann.kept_power() / width_bins as f64).sqrt();
        let mut oscillator = Vec::with_capacity(len);
        let mut phase = 0.0;
        for n in 0..len {
            oscillator.push(turn(phase) * gain);
            phase = (phase + decimation * track.frequency_at(start + (n as f64 + 0.5) * decimation)).fract();
        }

        let cut_out = |spectra: &Vec<Complex32>| {
            // The first frame is centred on sample 0, so these start one hop early.
            let mut samples = vec![Complex64::ZERO; len + width_bins];
            let mut values = vec![Complex64::ZERO; width_bins];
            let mut scratch = vec![Complex64::ZERO; fft.get_inplace_scratch_len()];
            for (frame, spectrum) in spectra.chunks(self.bins).enumerate().take(frames.end).skip(frames.start) {
                let lowest_bin = self.bin_of(track, frame).round() as i64 - (width_bins / 2) as i64;
                for (value, bin) in values.iter_mut().zip(lowest_bin..) {
                    let cell = spectrum.get(bin as usize).unwrap_or(&Complex32::ZERO);
                    *value = Complex64::new(cell.re.into(), cell.im.into());
                }
                fft.process_with_scratch(&mut values, &mut scratch);
                for (n, (sample, value)) in samples[(frame - frames.start) * hop..].iter_mut().zip(&values).enumerate()
                {
                    *sample += value * roots_of_unity[(lowest_bin * n as i64) as usize % width_bins];
                }
            }
            samples[hop..].iter().zip(&oscillator).map(|(sample, phasor)| (sample * phasor).conj()).collect()
        };
        let noise = (0..len).map(|n| f64::from(self.noise[frames.start + (n + hop / 2) / hop])).collect();
        ToneBaseband { samples: self.values.iter().map(cut_out).collect(), noise, decimation }
    }

    /// Clears the cells within `half_width` of a track, so that they mislead no later measurement.
    pub fn erase(&mut self, track: &Track, half_width: f64) {
        let hop = self.hop();
        for frame in (0..self.frames()).filter(|&frame| track.near(frame as f64 * hop, hop).is_some()) {
            let (frequency, drift) = track.at(frame as f64 * hop);
            let with_smear = half_width + drift.abs() * hop / 2.0;
            let low_bin = (frequency - with_smear) * self.bins as f64;
            let high_bin = (frequency + with_smear) * self.bins as f64;
            let cells = (low_bin.ceil() as usize).min(self.bins)..((high_bin + 1.0) as usize).min(self.bins);
            for spectra in &mut self.values {
                spectra[frame * self.bins..][cells.clone()].fill(Complex32::ZERO);
            }
        }
    }
}
