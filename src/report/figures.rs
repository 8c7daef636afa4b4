//! Draws the pictures by which a person can judge a spike, autocorrelation, Gaussian, pulse or triplet.
//!
//! Each is computed afresh from the samples of the work unit or tile in which the hit was found. To *dechirp* is to
//! take the hit's drift out of the samples (de-Doppler). Tones are drawn by [`super::stamp`] instead.

use std::ops::Range;

use num_complex::Complex32;

use super::plot::{Axis, NARROW, Plot, WIDE};
use crate::model::{Hit, HitKind};
use crate::science::folds::Folds;
use crate::science::spectra::{Chirp, Transform};
use crate::science::{Band, Length, SearchSpec, autocorr, greatest, mean};
use crate::science::{beam, gaussian};

/// A waterfall with more rows or columns than these is reduced to fit.
const MOST_ROWS: usize = 96;
const MOST_COLUMNS: usize = 150;
/// The most points in a curve.
const MOST_POINTS: usize = 600;
const POWER_LABEL: &str = "power / noise mean";

/// The samples of a work unit or a tile, and how they were searched.
pub struct Scene<'a> {
    pub spec: &'a SearchSpec,
    pub band: Band,
    pub samples: &'a [Complex32],
    /// The time of the first sample, on the hits' clock.
    pub start_s: f64,
}

/// Draws a hit as SVG pictures. There are none if the scene was not searched at the hit's FFT length.
pub fn draw(scene: &Scene, hit: &Hit) -> Vec<String> {
    let Some(length) = scene.spec.plan.lengths.iter().find(|length| length.fft_len == hit.fft_len) else {
        return Vec::new();
    };
    let view = HitView { scene, hit, length };
    let plots = match hit.kind {
        HitKind::Tone => Vec::new(),
        HitKind::Spike => view.waterfalls().into_iter().chain([view.spectrum()]).collect(),
        HitKind::Autocorr => vec![view.autocorrelation()],
        HitKind::Gaussian => view.waterfalls().into_iter().chain(view.gaussian()).collect(),
        HitKind::Pulse => view.waterfalls().into_iter().chain(view.folded()).collect(),
        HitKind::Triplet => view.waterfalls().into_iter().chain([view.triplet()]).collect::<Vec<_>>(),
    };
    plots.iter().map(Plot::svg).collect()
}

/// One hit in its scene. `length` is the part of the search's plan for the hit's FFT length.
struct HitView<'a> {
    scene: &'a Scene<'a>,
    hit: &'a Hit,
    length: &'a Length,
}

/// Chooses `count` consecutive indices of `0..total`, as nearly centred on `position` as the ends allow.
fn indices_around(position: f64, count: usize, total: usize) -> Range<usize> {
    let count = count.clamp(1, total);
    let start = ((position - count as f64 / 2.0).round().max(0.0) as usize).min(total - count);
    start..start + count
}

/// Plots powers that lie at `first + i · step`. If there are too many, each point is the greatest of several.
pub(super) fn power_curve(title: &str, width: f64, x_label: &str, first: f64, step: f64, powers: &[f64]) -> Plot {
    let per_point = powers.len().div_ceil(MOST_POINTS).max(1);
    let last = first + step * (powers.len().max(1) - 1) as f64;
    let y = Axis::new(POWER_LABEL, 0.0..1.1 * greatest(powers));
    let mut plot = Plot::new(title, width, Axis::new(x_label, first..last), y);
    let position = |index: usize| first + step * ((index * per_point) as f64 + (per_point - 1) as f64 / 2.0);
    let peaks = powers.chunks(per_point).map(greatest);
    plot.line("data", peaks.enumerate().map(|(index, peak)| (position(index).min(last), peak)));
    plot
}

/// Replaces an image's powers by shades from 0 to 1, and returns the greatest power. The scale is linear for a faint
/// hit, and logarithmic for a strong one.
fn convert_to_shades(image: &mut [Vec<f64>]) -> f64 {
    let mut sorted = image.concat();
    sorted.sort_by(f64::total_cmp);
    let lower_quartile = sorted[sorted.len() / 4].max(1e-9);
    let brightest = sorted[sorted.len() - 1];
    let compressed = |power: f64| ((power - lower_quartile).max(0.0) / (8.0 * lower_quartile)).ln_1p();
    for power in image.iter_mut().flatten() {
        *power = compressed(*power) / compressed(brightest);
    }
    brightest
}

/// The powers within `half_width_bins` of a bin. They wrap around the spectrum's ends.
fn bins_around(spectrum: &[f64], centre_bin: i64, half_width_bins: i64) -> Vec<f64> {
    let bins = centre_bin - half_width_bins..=centre_bin + half_width_bins;
    bins.map(|bin| spectrum[bin.rem_euclid(spectrum.len() as i64) as usize]).collect()
}

impl HitView<'_> {
    fn sample_rate(&self) -> f64 {
        self.scene.band.sample_rate
    }

    /// The hit's time, counted in spectra of `fft_len` samples.
    fn position(&self, fft_len: usize) -> f64 {
        (self.hit.time_s - self.scene.start_s) * self.sample_rate() / fft_len as f64
    }

    /// The hit's bin in a spectrum of `fft_len`. Dechirping moves it to the frequency that it had at the scene's start.
    fn bin(&self, fft_len: usize, dechirped: bool) -> i64 {
        let hz = if dechirped { self.hit.frequency_at(self.scene.start_s) } else { self.hit.frequency_hz };
        (((hz - self.scene.band.base_hz) / self.sample_rate()).rem_euclid(1.0) * fft_len as f64).round() as i64
    }

    /// Computes spectra, with powers in units of their common noise mean. Noise powers are exponentially distributed,
    /// so that mean is the median over ln 2, which signals hardly change.
    fn spectra(&self, fft_len: usize, spectra: Range<usize>, dechirped: bool) -> Vec<Vec<f64>> {
        let chirp = Chirp::new(if dechirped { self.hit.drift_hz_per_s } else { 0.0 }, self.sample_rate());
        let mut powers = vec![0.0; spectra.len() * fft_len];
        Transform::new(fft_len).powers(self.scene.samples, chirp, spectra.start * fft_len, &mut powers);
        let mut sorted = powers.clone();
        let (_, &mut median, _) = sorted.select_nth_unstable_by(powers.len() / 2, f64::total_cmp);
        let noise = (median / std::f64::consts::LN_2).max(1e-300);
        powers.chunks(fft_len).map(|row| row.iter().map(|power| power / noise).collect()).collect()
    }

    /// The dechirped power in the hit's bin, in each of some spectra.
    fn power_series(&self, spectra: Range<usize>) -> Vec<f64> {
        let fft_len = self.length.fft_len;
        let bin = self.bin(fft_len, true) as usize % fft_len;
        self.spectra(fft_len, spectra, true).iter().map(|row| row[bin]).collect()
    }

    /// The inverse of [`Self::position`].
    fn seconds(&self, fft_len: usize, spectra: f64) -> f64 {
        self.scene.start_s + spectra * fft_len as f64 / self.sample_rate()
    }

    /// Draws the hit's surroundings before and after dechirping.
    fn waterfalls(&self) -> [Plot; 2] {
        let samples = self.scene.samples.len();
        // Shorter spectra than the hit's are used where that is needed to get eight rows.
        let fft_len = self.length.fft_len.min(1 << (samples / 8).ilog2());
        let period_spectra = self.hit.period_s.map_or(0.0, |period_s| period_s * self.hit.bin_width_hz);
        let rows = match self.hit.kind {
            HitKind::Gaussian => usize::MAX,
            HitKind::Pulse | HitKind::Triplet => (4.0 * period_spectra).max(48.0) as usize,
            _ => 48,
        };
        let spectra = indices_around(self.position(fft_len), rows, samples / fft_len);
        [false, true].map(|dechirped| self.waterfall(fft_len, spectra.clone(), dechirped))
    }

    fn waterfall(&self, fft_len: usize, spectra: Range<usize>, dechirped: bool) -> Plot {
        let bin_hz = self.sample_rate() / fft_len as f64;
        let times_s = self.seconds(fft_len, spectra.start as f64)..self.seconds(fft_len, spectra.end as f64);
        let farthest_s = (self.hit.time_s - times_s.start).max(times_s.end - self.hit.time_s);
        let drift_bins = if dechirped { 0.0 } else { self.hit.drift_hz_per_s.abs() * farthest_s / bin_hz };
        let half_width_bins = (1.1 * drift_bins + 32.0).min(fft_len as f64 / 2.0 - 1.0) as i64;

        let centre_bin = self.bin(fft_len, dechirped);
        let bins_per_column = (2 * half_width_bins as usize + 1).div_ceil(MOST_COLUMNS);
        let to_columns = |spectrum: &Vec<f64>| -> Vec<f64> {
            bins_around(spectrum, centre_bin, half_width_bins).chunks(bins_per_column).map(greatest).collect()
        };
        let rows = Vec::from_iter(self.spectra(fft_len, spectra, dechirped).iter().map(to_columns));
        let mut image = self.merge_rows(&rows);
        let brightest = convert_to_shades(&mut image);

        let stage = if dechirped { "After dechirping" } else { "Before dechirping" };
        let title = format!("{stage} (brightest: {brightest:.0} × noise)");
        let half_width_hz = (half_width_bins as f64 + 0.5) * bin_hz;
        let x = Axis::new(format!("Hz from {:.2} Hz", self.hit.frequency_hz), -half_width_hz..half_width_hz);
        let mut plot = Plot::new(title, NARROW, x, Axis::time_downwards(times_s));
        plot.image(&image);
        plot
    }

    /// Merges neighbouring rows until at most [`MOST_ROWS`] are left. A pulse shows best in their greatest power, and a
    /// Gaussian in their mean.
    fn merge_rows(&self, rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let combine = if self.hit.kind == HitKind::Gaussian { mean } else { greatest };
        let merge = |neighbours: &[Vec<f64>]| {
            let column = |x: usize| Vec::from_iter(neighbours.iter().map(|row| row[x]));
            (0..neighbours[0].len()).map(|x| combine(&column(x))).collect()
        };
        rows.chunks(rows.len().div_ceil(MOST_ROWS)).map(merge).collect()
    }

    fn spectrum_at_hit(&self) -> Vec<f64> {
        let fft_len = self.length.fft_len;
        self.spectra(fft_len, indices_around(self.position(fft_len), 1, self.length.spectra), true).concat()
    }

    fn spectrum(&self) -> Plot {
        let fft_len = self.length.fft_len;
        let half_width_bins = 64.min(fft_len as i64 / 2 - 1);
        let powers = bins_around(&self.spectrum_at_hit(), self.bin(fft_len, true), half_width_bins);
        let label = format!("Hz from {:.2} Hz", self.hit.frequency_hz);
        let bin_hz = self.hit.bin_width_hz;
        power_curve("Dechirped spectrum", NARROW, &label, -half_width_bins as f64 * bin_hz, bin_hz, &powers)
    }

    fn autocorrelation(&self) -> Plot {
        let scores = autocorr::scores(&self.spectrum_at_hit(), &Transform::new(self.length.fft_len));
        // A hit's `delay_s` is twice the delay of the echo that causes it, and the axis shows the echo's.
        let step_s = 0.5 / self.sample_rate();
        let mut plot = power_curve("Autocorrelation", WIDE, "echo delay, s", step_s, step_s, &scores[1..]);
        let delay_s = self.hit.delay_s.unwrap_or(0.0);
        if let Some(&score) = scores.get((delay_s * self.sample_rate()).round() as usize) {
            plot.dot("found", (delay_s / 2.0, score), 5.0, "the hit");
        }
        plot
    }

    /// Plots the power in the hit's bin over the whole scene, with the beam's profile fitted to it.
    fn gaussian(&self) -> Option<Plot> {
        if !self.length.gaussians {
            return None;
        }
        let count = self.scene.spec.settings.gauss_pot_length;
        let beam = &self.scene.spec.beam;
        let points = gaussian::points(&self.power_series(0..self.length.spectra), count);
        let step_s = self.scene.spec.duration() / count as f64;
        let centre = (((self.hit.time_s - self.scene.start_s) / step_s) as usize).min(count - 1);
        let (baseline, peak) = beam.mean_and_peak(&points, centre);

        let first_s = self.scene.start_s + step_s / 2.0;
        let powers = Vec::from_iter(points.iter().map(|point| point / baseline));
        let mut plot = power_curve("Power, and the fitted Gaussian", NARROW, "time, s", first_s, step_s, &powers);
        let fitted = |position: f64| {
            let power = 1.0 + peak / baseline * beam::weight(position - centre as f64, beam.sigma);
            (first_s + position * step_s, power)
        };
        plot.line("fit", (0..=4 * (count - 1)).map(|quarter| fitted(quarter as f64 / 4.0)));
        Some(plot)
    }

    /// Plots a pulse's folded profile. It repeats the very fold that the search made, because the fast folding
    /// algorithm halves periods not quite evenly, and a plain fold would differ.
    fn folded(&self) -> Option<Plot> {
        if !self.length.pulses {
            return None;
        }
        let segments = self.length.segments;
        let position = self.position(self.length.fft_len);
        let distance = |index: usize| ((segments.get(index).start + segments.len / 2) as f64 + 0.5 - position).abs();
        let nearest = (0..segments.count).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
        let powers = self.power_series(segments.get(nearest));
        let folds = Folds::new(segments.len, self.scene.spec.settings.pulse_thresh);

        let period_spectra = self.hit.period_s? * self.hit.bin_width_hz;
        let is_hits_period = |spectra: f64| (spectra / period_spectra - 1.0).abs() < 3e-6;
        let mut best_profile: Vec<f64> = Vec::new();
        for &period in &folds.periods {
            let spectra_at = |level| period.span as f64 / ((period.terms - 1) << level) as f64;
            if (0..folds.levels).map(spectra_at).any(is_hits_period) {
                folds.fold(&powers, period, &mut Vec::new(), |fold| {
                    let profile: Vec<f64> = fold.sums.iter().map(|sum| sum / fold.terms as f64).collect();
                    if is_hits_period(fold.spectra) && greatest(&profile) > greatest(&best_profile) {
                        best_profile = profile;
                    }
                });
            }
        }
        let step_s = 1.0 / self.hit.bin_width_hz;
        (!best_profile.is_empty())
            .then(|| power_curve("Folded profile", NARROW, "time within the period, s", 0.0, step_s, &best_profile))
    }

    /// Plots the power in the hit's bin, and circles the three peaks.
    fn triplet(&self) -> Plot {
        let fft_len = self.length.fft_len;
        let position = self.position(fft_len);
        let period_spectra = self.hit.period_s.unwrap_or(0.0) * self.hit.bin_width_hz;
        let spectra = indices_around(position, (3.0 * period_spectra) as usize + 16, self.length.spectra);
        let powers = self.power_series(spectra.clone());
        let time_of = |index: usize| self.seconds(fft_len, (spectra.start + index) as f64 + 0.5);
        let step_s = 1.0 / self.hit.bin_width_hz;
        let mut plot = power_curve("Power in the bin", NARROW, "time, s", time_of(0), step_s, &powers);
        // A result gives the time to a hundredth of a second, which can be several spectra.
        let slack_spectra = 3 + (0.01 * self.hit.bin_width_hz) as usize;
        for periods in [-1.0, 0.0, 1.0] {
            let expected = position + periods * period_spectra - spectra.start as f64;
            let nearby = indices_around(expected, slack_spectra, powers.len());
            if let Some(peak) = nearby.max_by(|&a, &b| powers[a].total_cmp(&powers[b])) {
                plot.dot("found", (time_of(peak), powers[peak]), 5.0, "one of the three");
            }
        }
        plot
    }
}
