//! Flags the strong, lasting signals in a tile's spectrogram, which are mostly narrowband interference (RFI).
//! Conditioning then measures them and replaces them by noise.
//!
//! A cell is one bin of one frame, and a ridge is the cells of one signal. Ridges grow from the strongest cells. A
//! narrow line is tracked, so that it does not take in another that crosses it, and anything broad is flood-filled.
//! All powers are relative to the noise.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use ndarray::{Array2, Zip};

use super::ridge_tracker::{RidgePoint, follow};
use super::tile_frames::FRAMES_PER_SAMPLE;
use crate::science::statistics::{at_most, greatest_of, quantile};

/// A line is strong if it would have this power in the search's longest spectrum. Its power in a cell must still lie
/// within the range. The low end holds in long tiles, where a fainter line already makes thousands of spikes.
const STRONG_IN_SPECTRUM: f32 = 320.0;
const STRONG_IN_CELL: RangeInclusive<f32> = 10.0..=30.0;

/// A strong line must last for this many frames, which span three frame lengths.
const LASTING_FRAMES: usize = 3 * FRAMES_PER_SAMPLE;

/// A line that drifts too fast for the search is a pulse in every bin that it sweeps through. It therefore counts from
/// this lower power on, if it lasts twice as long.
const FAST_LINE_POWER: f32 = 4.0;
const FASTEST_BINS_PER_FRAME: f64 = 8.0;

/// More lines than this are a crowd. Together they are a signal at every drift rate, so even faint ones count if they
/// are steady.
pub const CROWD_OF_LINES: usize = 8;

/// A faint, steady line has this power in a long spectrum, and the mean of its bin stands out by this many standard
/// deviations.
const STEADY_IN_SPECTRUM: f32 = 30.0;
const STEADY_DEVIATIONS: f32 = 5.0;

/// A ridge's skirt is the cells beside it that have this mean power over the nearby frames on both sides.
const SKIRT_POWER: f32 = 3.5;
const NEARBY_FRAMES: usize = 6;

/// Anything wider is no line, since the window's sidelobes are 140 dB down by then.
pub const WIDEST_LINE_BINS: usize = 40;

/// The part of a ridge that lies in one frame.
#[derive(Clone, Copy)]
pub struct RidgeSection {
    pub strongest_bin: usize,
    pub width_bins: usize,
}

/// A ridge's sections, by frame.
pub type Ridge = BTreeMap<usize, RidgeSection>;

pub struct Ridges {
    pub ridges: Vec<Ridge>,
    /// Whether a cell is on a ridge or next to one, as [frame, bin].
    pub is_covered: Array2<bool>,
}

/// The power from which a cell is strong, if frames have `frame_bins` bins and the longest spectra have `fft_len`.
pub fn strong_power(frame_bins: usize, fft_len: usize) -> f32 {
    (STRONG_IN_SPECTRUM * frame_bins as f32 / fft_len as f32).clamp(*STRONG_IN_CELL.start(), *STRONG_IN_CELL.end())
}

/// Finds the ridges in `powers`, which are laid out as [frame, bin]. The search's longest spectra have `fft_len` bins,
/// and it follows lines that move by up to `searched_slope` bins per frame.
pub fn trace(powers: &Array2<f32>, fft_len: usize, searched_slope: f64) -> Ridges {
    let bins = powers.ncols();
    let strong = strong_power(bins, fft_len);
    let nowhere = Array2::from_elem(powers.dim(), false);
    let mut tracer = Tracer { powers, is_on_ridge: nowhere.clone(), is_covered: nowhere };
    let mut ridges = Vec::new();
    for (frame, bin) in seeds(powers) {
        if tracer.is_covered[[frame, bin]] {
            continue;
        }
        let is_strong = powers[[frame, bin]] >= strong && tracer.is_lasting(frame, bin, strong / 2.0);
        if is_strong && tracer.skirt_around(frame, bin as i64).count() > WIDEST_LINE_BINS {
            ridges.push(tracer.flood_from(frame, bin));
            continue;
        }
        if !is_strong && !tracer.may_be_fast_line(frame, bin) {
            continue;
        }
        let half_span = if is_strong { NEARBY_FRAMES } else { LASTING_FRAMES };
        let (slope, power) = tracer.best_slope_and_power(frame, bin, half_span);
        let is_too_fast = power > FAST_LINE_POWER && slope.abs() > 1.5 * searched_slope + 0.25;
        if is_strong || is_too_fast {
            ridges.push(tracer.follow_from(frame, bin, slope));
        }
    }
    let steady_bins = tracer.steady_bins(fft_len);
    if ridges.len() + steady_bins.len() > CROWD_OF_LINES {
        ridges.extend(steady_bins.into_iter().map(|bin| tracer.take_whole_bin(bin)));
    }
    Ridges { ridges, is_covered: tracer.is_covered }
}

/// The frame and the bin of each peak that could start a ridge, the strongest first.
fn seeds(powers: &Array2<f32>) -> Vec<(usize, usize)> {
    const BINS_AT_ONCE: usize = 256;
    let mut seeds = Vec::new();
    for (frame, row) in powers.outer_iter().enumerate() {
        let (bins, row) = (row.len(), row.to_slice().unwrap_or_default());
        let is_strong = |power: f32| power >= *STRONG_IN_CELL.start();
        let is_peak = |bin: usize| row[bin] >= row[(bin + 1) % bins] && row[bin] >= row[(bin + bins - 1) % bins];
        for (first, part) in (0..).step_by(BINS_AT_ONCE).zip(row.chunks(BINS_AT_ONCE)) {
            if is_strong(greatest_of(part, |power| power)) {
                let found = (first..first + part.len()).filter(|&bin| is_strong(row[bin]) && is_peak(bin));
                seeds.extend(found.map(|bin| (frame, bin)));
            }
        }
    }
    let power_of = |&(frame, bin): &(usize, usize)| powers[[frame, bin]];
    seeds.sort_by(|a, b| power_of(b).total_cmp(&power_of(a)));
    seeds
}

/// A spectrogram and the cells that ridges have claimed so far, all as [frame, bin].
struct Tracer<'a> {
    powers: &'a Array2<f32>,
    is_on_ridge: Array2<bool>,
    is_covered: Array2<bool>,
}

impl Tracer<'_> {
    /// A tile's band is a circle, whose number of bins is a power of two.
    fn wrapped(&self, bin: i64) -> usize {
        bin as usize & (self.powers.ncols() - 1)
    }

    fn power(&self, frame: usize, bin: i64) -> f32 {
        self.powers[[frame, self.wrapped(bin)]]
    }

    fn frames_around(&self, frame: usize, half_span: usize) -> Range<usize> {
        frame.saturating_sub(half_span)..self.powers.nrows().min(frame + half_span + 1)
    }

    fn strongest_bin_near(&self, frame: usize, bin: i64, half_width: i64) -> i64 {
        let near = bin - half_width..=bin + half_width;
        near.max_by(|&a, &b| self.power(frame, a).total_cmp(&self.power(frame, b))).unwrap_or(bin)
    }

    /// Whether a strong cell can be followed through [`LASTING_FRAMES`], which no pulse can.
    fn is_lasting(&self, frame: usize, bin: usize, least_power: f32) -> bool {
        let count_followed = |frames: &mut dyn Iterator<Item = usize>| {
            let mut bin = bin as i64;
            let goes_on = |&frame: &usize| {
                bin = self.strongest_bin_near(frame, bin, 2);
                // A cell of a known ridge owes its power to that ridge.
                self.power(frame, bin) >= least_power && !self.is_on_ridge[[frame, self.wrapped(bin)]]
            };
            frames.take(LASTING_FRAMES).take_while(goes_on).count()
        };
        let before = count_followed(&mut (0..frame).rev());
        let after = count_followed(&mut (frame + 1..self.powers.nrows()));
        before + after >= LASTING_FRAMES
    }

    /// The powers along a straight line through a cell, over `half_span` frames on each side. A covered cell counts as 0.
    fn powers_along(&self, frame: usize, bin: usize, half_span: usize, slope: f64) -> impl Iterator<Item = f32> {
        self.frames_around(frame, half_span).map(move |nearby| {
            let bin = self.wrapped(bin as i64 + (slope * (nearby as f64 - frame as f64)).round() as i64);
            if self.is_covered[[nearby, bin]] { 0.0 } else { self.powers[[nearby, bin]] }
        })
    }

    /// Whether any line through a cell has [`FAST_LINE_POWER`] in three quarters of its frames. For a peak of the noise,
    /// that is soon ruled out.
    fn may_be_fast_line(&self, frame: usize, bin: usize) -> bool {
        let most_misses = self.frames_around(frame, LASTING_FRAMES).len() / 4;
        let steps = (FASTEST_BINS_PER_FRAME * LASTING_FRAMES as f64) as i32;
        (-steps..=steps).any(|step| {
            let powers = self.powers_along(frame, bin, LASTING_FRAMES, f64::from(step) / LASTING_FRAMES as f64);
            powers.filter(|&power| power <= FAST_LINE_POWER).nth(most_misses).is_none()
        })
    }

    /// Tries straight lines through a cell, over `half_span` frames on each side. Returns the best one's slope in bins
    /// per frame, and the power that three quarters of its frames have.
    fn best_slope_and_power(&self, frame: usize, bin: usize, half_span: usize) -> (f64, f32) {
        let powers_along = |slope: f64| self.powers_along(frame, bin, half_span, slope);
        let steps = (FASTEST_BINS_PER_FRAME * half_span as f64) as i32;
        let mut best_slope = 0.0;
        let mut best_sum = 0.0;
        for step in (0..=steps).flat_map(|step| [step, -step]) {
            let slope = f64::from(step) / half_span as f64;
            let amplitude_sum: f32 = powers_along(slope).map(f32::sqrt).sum();
            if amplitude_sum > best_sum {
                best_slope = slope;
                best_sum = amplitude_sum;
            }
        }
        let mut powers: Vec<f32> = powers_along(best_slope).collect();
        (best_slope, if powers.len() > half_span { quantile(&mut powers, 0.25) } else { 0.0 })
    }

    fn is_skirt(&self, frame: usize, bin: usize) -> bool {
        let frames = self.frames_around(frame, NEARBY_FRAMES);
        frames.clone().map(|nearby| self.powers[[nearby, bin]]).sum::<f32>() > SKIRT_POWER * frames.len() as f32
    }

    /// A bin of a frame, with the unbroken skirt on both sides of it.
    fn skirt_around(&self, frame: usize, bin: i64) -> RangeInclusive<i64> {
        let width_towards = |direction: i64| {
            let steps = 1..self.powers.ncols() as i64 / 2;
            steps.take_while(|step| self.is_skirt(frame, self.wrapped(bin + direction * step))).count() as i64
        };
        bin - width_towards(-1)..=bin + width_towards(1)
    }

    /// Puts a cell on a ridge, and covers it and its eight neighbours.
    fn claim(&mut self, frame: usize, bin: i64) {
        let [below, middle, above] = [bin - 1, bin, bin + 1].map(|bin| self.wrapped(bin));
        self.is_on_ridge[[frame, middle]] = true;
        for frame in self.frames_around(frame, 1) {
            for bin in [below, middle, above] {
                self.is_covered[[frame, bin]] = true;
            }
        }
    }

    /// Tracks a line from a cell, and claims it with its skirt.
    fn follow_from(&mut self, frame: usize, bin: usize, slope: f64) -> Ridge {
        let seed = RidgePoint { frame, bin: bin as f64, power: self.powers[[frame, bin]] };
        let points = follow(&|frame, bin| self.power(frame, bin), self.powers.nrows(), seed, slope);
        let mut ridge = Ridge::new();
        for point in points {
            let top = self.strongest_bin_near(point.frame, point.bin.round() as i64, 1);
            let strongest_bin = self.wrapped(top);
            if point.power == 0.0 || self.is_on_ridge[[point.frame, strongest_bin]] {
                continue;
            }
            let skirt = self.skirt_around(point.frame, top);
            ridge.insert(point.frame, RidgeSection { strongest_bin, width_bins: skirt.clone().count() });
            skirt.chain(top - 1..=top + 1).for_each(|bin| self.claim(point.frame, bin));
        }
        self.claim(frame, bin as i64);
        ridge.entry(frame).or_insert(RidgeSection { strongest_bin: bin, width_bins: 1 });
        ridge
    }

    /// The bins whose power is raised all through the tile, where no ridge covers them.
    fn steady_bins(&self, fft_len: usize) -> Vec<usize> {
        let frames = self.powers.nrows() as f32;
        let bins = self.powers.ncols();
        let mut sums = vec![0.0; bins];
        for (row, is_covered) in self.powers.outer_iter().zip(self.is_covered.outer_iter()) {
            Zip::from(&mut sums).and(row).and(is_covered).for_each(|sum, &power, &is_covered| {
                *sum += if is_covered { 1.0 } else { at_most(power, *STRONG_IN_CELL.start()) };
            });
        }
        let significant_excess = STEADY_DEVIATIONS * (2.0 / frames).sqrt();
        let harmful_excess = 2.0 / 3.0 * STEADY_IN_SPECTRUM * bins as f32 / fft_len as f32;
        let least_sum = frames * (1.0 + significant_excess.max(harmful_excess));
        let is_peak = |bin: usize| sums[bin] > sums[(bin + 1) % bins] && sums[bin] >= sums[(bin + bins - 1) % bins];
        (0..bins).filter(|&bin| sums[bin] > least_sum && is_peak(bin)).collect()
    }

    /// Claims one bin in every frame.
    fn take_whole_bin(&mut self, bin: usize) -> Ridge {
        let frames = 0..self.powers.nrows();
        frames.clone().for_each(|frame| self.claim(frame, bin as i64));
        frames.map(|frame| (frame, RidgeSection { strongest_bin: bin, width_bins: 1 })).collect()
    }

    /// Claims every cell of the skirt that can be reached from a given one.
    fn flood_from(&mut self, frame: usize, bin: usize) -> Ridge {
        let mut ridge = Ridge::new();
        let mut unvisited = vec![(frame, bin)];
        self.claim(frame, bin as i64);
        while let Some((frame, bin)) = unvisited.pop() {
            let section = ridge.entry(frame).or_insert(RidgeSection { strongest_bin: bin, width_bins: 0 });
            section.width_bins += 1;
            if self.powers[[frame, bin]] > self.powers[[frame, section.strongest_bin]] {
                section.strongest_bin = bin;
            }
            for frame in self.frames_around(frame, 1) {
                for bin in [-1, 0, 1].map(|step| self.wrapped(bin as i64 + step)) {
                    if !self.is_on_ridge[[frame, bin]] && self.is_skirt(frame, bin) {
                        self.claim(frame, bin as i64);
                        unvisited.push((frame, bin));
                    }
                }
            }
        }
        ridge
    }
}
