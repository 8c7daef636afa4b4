//! One scan of a cadence after its search. It is asked first for a hit that fits a predicted track. Its recording can
//! also be measured there, which finds what lay under the search's threshold, and how noisy the scan was.
//!
//! Times count from the start of the first scan, unless they are said to be on a scan's clock.

use std::ops::Range;
use std::sync::Arc;

use super::motion::{Fix, MOST_CHI_SQUARED, resolution_hz, wander_hz};
use super::scans::ScanSlot;
use crate::error::Error;
use crate::model::{Hit, HitKind, Note};
use crate::pipeline::StoredNoise;
use crate::refine::downconverter::{Downconverter, Guide};
use crate::refine::groups::ByFrequency;
use crate::refine::zoom::{FittedLine, SearchWindow, Zoom};
use crate::science::KalmanState;
use crate::science::tones::Track;

/// A track is measured within this many standard deviations of its prediction, but within no more bins than the second
/// figure.
const WINDOW_DEVIATIONS: f64 = 2.5;
pub const MOST_WINDOW_BINS: f64 = 200.0;

/// A line that drifts can be much narrower than the bins that first showed it, so it is also sought in bins that are
/// this many times finer.
const FINER_BINS_RATIO: f64 = 4.0;

/// The density of lines is counted within this distance of a track.
pub const NEIGHBOURHOOD_HZ: f64 = 5e3;

/// A hit that can bear on a verdict.
pub struct ScanHit {
    pub hit: Hit,
    /// Its row in the scan's table of hits, counted from 1.
    pub number: usize,
    /// Whether it stands for a group that is a line. Any other hit only hides what lies under its track.
    pub leads_line: bool,
}

/// One scan, with its hits in some band.
pub struct SearchedScan<'a> {
    /// There is none if the recording is no longer at hand.
    pub downconverter: Option<&'a Downconverter<'a>>,
    /// If any recording of the cadence is gone, this stands in for the measurements of the noise.
    pub stored_noise: Option<Arc<StoredNoise>>,
    pub slot: ScanSlot,
    pub band_hz: Range<f64>,
    /// The time that was searched, on the scan's clock.
    pub seconds: Range<f64>,
    /// One hit for each group that is a line, by rising frequency.
    pub lines: Vec<Hit>,
    /// The fix of each line, and its row in the scan's table of hits.
    pub fixes: Vec<Fix>,
    pub line_numbers: Vec<usize>,
    /// What all hits with a track cover, where nothing else can be measured.
    occupied: ByFrequency<Guide>,
    /// The most that any line's frequency changes within the scan.
    greatest_sweep_hz: f64,
}

/// A scan's line that lies on a track.
#[derive(Clone, Copy)]
pub struct LineMatch {
    /// An index into [`SearchedScan::lines`].
    pub line: usize,
    pub chi_squared: f64,
}

/// Where a scan is to be measured, and in what bins.
pub struct TrackWindow {
    /// On the scan's clock.
    pub track: Track,
    pub within_hz: f64,
    pub within_drift: f64,
    pub bin_hz: f64,
}

/// The best line that measuring found in a window. It may be noise.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub line: FittedLine,
    /// The standard deviation that noise gives the C/N0 of a line that is as wide as the window's bins.
    pub cn0_deviation: f64,
    /// The noise's level there, in the recording's own units.
    pub noise_level: f64,
    /// The share of the track that lies in dead data.
    pub dead_share: f64,
}

/// Whether a hit is of a narrowband kind, which a cadence can follow from scan to scan.
pub fn is_line(hit: &Hit) -> bool {
    matches!(hit.kind, HitKind::Tone | HitKind::Spike) && hit.note != Some(Note::Wideband)
}

impl<'a> SearchedScan<'a> {
    /// `hits` are by rising frequency, and on the scan's clock.
    pub fn new(
        downconverter: Option<&'a Downconverter<'a>>,
        stored_noise: Option<Arc<StoredNoise>>,
        slot: ScanSlot,
        band_hz: Range<f64>,
        seconds: Range<f64>,
        hits: Vec<ScanHit>,
    ) -> Self {
        let band_of = |ScanHit { hit, .. }: &ScanHit| {
            let track = hit.footprint.track.clone()?;
            let half_width_hz = hit.footprint.removed_hz?;
            let hull = track.hull(&seconds);
            Some((hull.start - half_width_hz..hull.end + half_width_hz, (track, half_width_hz)))
        };
        let occupied = ByFrequency::new(hits.iter().filter_map(band_of));
        let on_cadence_clock = |ScanHit { mut hit, number, .. }| {
            hit.time_s += slot.start_s;
            hit.footprint.track = hit.footprint.track.map(|track| track.map(|time_s, hz| (time_s + slot.start_s, hz)));
            (hit, number)
        };
        let (lines, line_numbers): (Vec<Hit>, _) =
            hits.into_iter().filter(|hit| hit.leads_line).map(on_cadence_clock).unzip();
        let greatest_drift = lines.iter().map(|hit| hit.drift_hz_per_s.abs()).fold(0.0, f64::max);
        let greatest_sweep_hz = greatest_drift * (seconds.end - seconds.start);
        let fixes = lines.iter().map(Fix::of_hit).collect();
        Self {
            downconverter,
            stored_noise,
            slot,
            band_hz,
            seconds,
            lines,
            fixes,
            line_numbers,
            occupied,
            greatest_sweep_hz,
        }
    }

    pub fn middle_s(&self) -> f64 {
        self.slot.start_s + (self.seconds.start + self.seconds.end) / 2.0
    }

    pub fn duration_s(&self) -> f64 {
        self.seconds.end - self.seconds.start
    }

    /// Whether most of the time of both scans is the same.
    pub fn is_simultaneous_with(&self, other: &Self) -> bool {
        (self.middle_s() - other.middle_s()).abs() < self.duration_s().min(other.duration_s()) / 4.0
    }

    /// The track that a filter predicts for this scan, on the scan's clock.
    pub fn track_of(&self, filter: &KalmanState) -> Track {
        let start_s = self.slot.start_s;
        let track = filter.track(&(start_s + self.seconds.start..start_s + self.seconds.end));
        track.map(|time_s, hz| (time_s - start_s, hz))
    }

    fn lines_within(&self, half_width_hz: f64, of_hz: f64) -> Range<usize> {
        let lines_below = |hz: f64| self.lines.partition_point(|hit| hit.frequency_hz < hz);
        lines_below(of_hz - half_width_hz)..lines_below(of_hz + half_width_hz)
    }

    /// Of the lines that are free, the one that best fits a prediction for the middle of the scan, if any fits.
    pub fn line_on(&self, expected: &KalmanState, is_free: impl Fn(usize) -> bool) -> Option<LineMatch> {
        let [expected_hz, expected_drift, _] = expected.state;
        let [deviation_hz, _] = expected.deviations();
        // This generous band only saves time. It is the χ² that decides.
        let sweep_hz = self.greatest_sweep_hz.max(expected_drift.abs() * self.duration_s());
        let near = self.lines_within(sweep_hz + 10.0 * deviation_hz + 1e3, expected_hz);
        let try_line = |line: usize| LineMatch { line, chi_squared: self.fixes[line].chi_squared(expected) };
        let fitting =
            near.filter(|&line| is_free(line)).map(try_line).filter(|fit| fit.chi_squared <= MOST_CHI_SQUARED);
        fitting.min_by(|a, b| a.chi_squared.total_cmp(&b.chi_squared))
    }

    /// Roughly the chance that an unrelated line would fit a prediction, as `line` does. It follows from how many other
    /// free lines nearby have a drift rate that fits.
    pub fn chance_of_match(&self, expected: &KalmanState, line: usize, is_free: impl Fn(usize) -> bool) -> f64 {
        let [expected_hz, expected_drift, _] = expected.state;
        let [_, drift_deviation] = expected.deviations();
        let gate_hz = |other: usize| {
            let Fix { drift, deviations: [fix_hz, fix_drift], .. } = self.fixes[other];
            let left_chi_squared =
                MOST_CHI_SQUARED - ((drift - expected_drift) / drift_deviation.hypot(fix_drift)).powi(2);
            left_chi_squared.max(0.0).sqrt() * expected.frequency_deviation_given_drift(fix_drift).hypot(fix_hz)
        };
        let others = self.lines_within(NEIGHBOURHOOD_HZ, expected_hz).filter(|&other| other != line && is_free(other));
        others.map(gate_hz).sum::<f64>() / self.neighbourhood_hz()
    }

    fn neighbourhood_hz(&self) -> f64 {
        NEIGHBOURHOOD_HZ.min((self.band_hz.end - self.band_hz.start) / 2.0)
    }

    /// A free line that takes up where a hit of the scan before or after leaves off, whatever its drift rate. Returns the
    /// chance that an unrelated line would, too.
    pub fn line_continuing(&self, hit: &Hit, is_free: impl Fn(usize) -> bool) -> Option<(usize, f64)> {
        let is_later = self.middle_s() > hit.time_s;
        let end_of = |hit: &Hit, is_last: bool| {
            let track = hit.footprint.track.as_ref()?;
            let (first_s, last_s) = track.span();
            let time_s = if is_last { last_s } else { first_s };
            Some((time_s, track.frequency_at(time_s), Fix::of_hit(hit).drift))
        };
        let (time_s, hz, drift) = end_of(hit, is_later)?;
        // Returns by how much a line misses, and by how much it may.
        let junction = |line: usize| {
            let other = &self.lines[line];
            let (other_s, other_hz, other_drift) = end_of(other, !is_later)?;
            let pause_s = other_s - time_s;
            let blur_hz = resolution_hz(hit) + resolution_hz(other) + 2.0 * (wander_hz(hit) + wander_hz(other));
            let miss_hz = (other_hz - hz - pause_s * (drift + other_drift) / 2.0).abs();
            let tolerance_hz = blur_hz + (pause_s * (drift - other_drift) / 2.0).abs();
            (pause_s.abs() < self.duration_s() / 2.0).then_some((line, miss_hz, tolerance_hz))
        };
        let junctions =
            Vec::from_iter(self.lines_within(NEIGHBOURHOOD_HZ, hz).filter(|&line| is_free(line)).filter_map(junction));
        let &(line, ..) = junctions.iter().find(|&&(_, miss_hz, tolerance_hz)| miss_hz <= tolerance_hz)?;
        let others_hz: f64 =
            junctions.iter().filter(|&&(other, ..)| other != line).map(|&(.., tolerance_hz)| tolerance_hz).sum();
        Some((line, others_hz / self.neighbourhood_hz()))
    }

    /// The window in which a signal like `seed` is sought, given its track here and how well that is known.
    pub fn window_around(&self, track: Track, [deviation_hz, drift_deviation]: [f64; 2], seed: &Hit) -> TrackWindow {
        let bin_hz = resolution_hz(seed).max(2.0 * wander_hz(seed));
        TrackWindow {
            track,
            within_hz: (WINDOW_DEVIATIONS * deviation_hz).min(MOST_WINDOW_BINS * bin_hz),
            within_drift: (WINDOW_DEVIATIONS * drift_deviation).min(MOST_WINDOW_BINS * bin_hz / self.duration_s()),
            bin_hz,
        }
    }

    /// Goes back to the recording for the best line in each window, apart from the scan's hits. There is none where the
    /// scan has no data.
    pub fn measure(&self, windows: &[TrackWindow]) -> Result<Vec<Option<Measurement>>, Error> {
        let Some(downconverter) = self.downconverter else { return Ok(vec![None; windows.len()]) };
        let guide_of = |TrackWindow { track, within_hz, within_drift, bin_hz }: &TrackWindow| {
            (track.clone(), within_hz + within_drift * self.duration_s() / 2.0 + 20.0 * bin_hz)
        };
        let guides: Vec<Guide> = windows.iter().map(guide_of).collect();
        let measure = |index: usize, zoom: Zoom| self.measure_one(&windows[index], &guides[index], &zoom);
        Ok(downconverter.each(&self.seconds, &guides, measure)?.into_iter().map(Option::flatten).collect())
    }

    /// Searches the band that was cut out around a window, at two resolutions.
    fn measure_one(&self, window: &TrackWindow, (track, half_width_hz): &Guide, zoom: &Zoom) -> Option<Measurement> {
        let hull = track.hull(&self.seconds);
        let others =
            Vec::from_iter(self.occupied.touching(hull.start - half_width_hz..hull.end + half_width_hz).cloned());
        let &TrackWindow { within_hz, within_drift, bin_hz, .. } = window;
        let best_in_bins = |bin_hz| {
            let seconds = zoom.seconds.clone();
            zoom.best_line(&SearchWindow { track, seconds, bin_hz, within_hz, within_drift, others: &others })
        };
        let mut lines: Vec<FittedLine> =
            [bin_hz, bin_hz / FINER_BINS_RATIO].into_iter().filter_map(best_in_bins).collect();
        // Each resolution is one more trial, unless the data allowed only one.
        lines.dedup_by_key(|line| line.bin_hz);
        let best = *lines.iter().max_by(|a, b| a.evidence.total_cmp(&b.evidence))?;
        let evidence = (best.evidence - (lines.len() as f64).ln()).max(0.0);
        let noise = zoom.noise_along(track);
        Some(Measurement {
            line: FittedLine { time_s: best.time_s + self.slot.start_s, evidence, ..best },
            cn0_deviation: lines[0].cn0_deviation,
            noise_level: noise.level,
            dead_share: noise.dead_share,
        })
    }
}
