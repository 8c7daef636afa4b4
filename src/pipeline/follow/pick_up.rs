//! Finds the *seed* from which a signal is traced: a track that it keeps to for at least a part of its time.
//!
//! A hit brings its own. Otherwise a straight line is sought in ever longer windows of time, which is quick. A signal
//! that is too faint or too bent for that is left to the search itself, in just the band and the time around it.
//!
//! A line's `evidence` is −ln of the probability that noise gives so strong a line anywhere that it was looked for.

use std::ops::Range;

use super::FollowOptions;
use crate::cancel::CancelToken;
use crate::engine::{Backend, Engine};
use crate::error::Error;
use crate::input::Recording;
use crate::model::{Hit, HitKind};
use crate::monitor::Monitor;
use crate::pipeline::{SearchOptions, search_recording};
use crate::refine::zoom::{FittedLine, SearchWindow, ZoomSource};
use crate::science::filterbank::Noise;
use crate::science::tones::Track;
use crate::science::tracking::SpectrogramSource;

const EVIDENCE_TO_PICK_UP: f64 = 14.0;

const LONGEST_WINDOW_S: f64 = 1024.0;
pub const FINEST_BIN_HZ: f64 = 0.25;

/// A signal is looked for in bins that are this many times as wide as the finest.
const BIN_FACTORS: [f64; 3] = [16.0, 4.0, 1.0];

/// Narrower bins are preferred if they keep this share of the evidence, since wide ones reach other signals.
const KEPT_EVIDENCE_SHARE: f64 = 0.4;

/// At most this many drift rates are tried to each side.
const MOST_DRIFT_RATES: f64 = 300.0;

/// A line's seed lasts for twice its window, and for at least this many of the shortest windows.
const FEWEST_SEED_WINDOWS: f64 = 8.0;

/// Noise gives a search a tone of up to this −ln p, which is 7.5 sigma.
const DOUBTFUL_MINUS_LN_P: f64 = 31.0;

/// A hit's track must have this −ln p in the recording in which it is followed.
const LEAST_MINUS_LN_P_OF_HIT: f64 = 6.0;

/// The search takes this much time around the signal.
const SEARCHED_S: f64 = 300.0;

/// It is tried with these pairs of a coherence time and a drift range, which cost about the same. No range is wider
/// than the user's.
const SEARCHES: [(f64, f64); 2] = [(4.0, 4.0), (1.0, 64.0)];

pub struct Seed {
    pub track: Track,
    /// The width of the bins that showed the signal.
    pub bin_hz: f64,
    /// Whether the signal is known to last for all of the track.
    pub is_whole: bool,
}

pub struct LinePicker<'a, 'b> {
    pub source: &'a mut ZoomSource<'b>,
    pub options: &'a FollowOptions,
    /// The length of the recording.
    pub duration_s: f64,
    pub shortest_window_s: f64,
}

impl Seed {
    /// Whether there is power along its track.
    pub fn is_seen_in(&self, source: &mut ZoomSource) -> bool {
        let (start_s, end_s) = self.track.span();
        source.along(&self.track, &(start_s..end_s), self.bin_hz, 0.0).is_some_and(|spectrogram| {
            let live_rows = spectrogram.live_rows();
            let mean_power = spectrogram.powers.iter().map(|row| f64::from(row[0])).sum::<f64>() / live_rows;
            let noise = Noise { mean: 1.0, shape: spectrogram.noise_shape * live_rows };
            live_rows > 0.0 && noise.minus_ln_p(mean_power) >= LEAST_MINUS_LN_P_OF_HIT
        })
    }
}

impl LinePicker<'_, '_> {
    /// Looks for the signal in ever longer windows, until one shows it.
    pub fn pick_up(&mut self) -> Option<Seed> {
        let longest_s = self.duration_s.min(LONGEST_WINDOW_S);
        let doubled = |&window_s: &f64| (window_s < longest_s).then_some(2.0 * window_s);
        let mut windows = std::iter::successors(Some(self.shortest_window_s), doubled);
        let line = windows.find_map(|window_s| self.best_line_in(self.window_around(self.options.at_s, window_s)))?;
        let seed_s = (2.0 * line.duration_s).max(FEWEST_SEED_WINDOWS * self.shortest_window_s);
        let Range { start, end } = self.window_around(line.time_s, seed_s);
        let ends = [start, end].map(|time_s| (time_s, line.hz + line.drift * (time_s - line.time_s)));
        Some(Seed { track: Track(ends.into()), bin_hz: line.bin_hz, is_whole: false })
    }

    /// The window starts on a multiple of the shortest one, and so holds whole spectra of a filterbank.
    fn window_around(&self, time_s: f64, window_s: f64) -> Range<f64> {
        let ideal_start_s = (time_s - window_s / 2.0).min(self.duration_s - window_s);
        let start_s = (ideal_start_s / self.shortest_window_s + 1e-6).floor().max(0.0) * self.shortest_window_s;
        start_s..(start_s + window_s).min(self.duration_s)
    }

    /// The best line in one window, over all widths of bin, if it has enough evidence.
    fn best_line_in(&mut self, seconds: Range<f64>) -> Option<FittedLine> {
        let options = self.options;
        let window_s = seconds.end - seconds.start;
        let (drift, finest_hz) = options.known.unwrap_or((0.0, FINEST_BIN_HZ));
        let finest_hz = finest_hz.max(1.0 / window_s);
        let within_drift = options.known.map_or(options.max_drift, |_| 6.0 * finest_hz / window_s);
        let finest_hz = finest_hz.max(within_drift * window_s / MOST_DRIFT_RATES);
        // The signal may have drifted between the time that the user gave and the middle of the window.
        let off_middle_s = (options.at_s - (seconds.start + seconds.end) / 2.0).abs();
        let within_hz = options.within_hz + within_drift * off_middle_s;
        let ends =
            [seconds.start, seconds.end].map(|time_s| (time_s, options.near_hz + drift * (time_s - options.at_s)));
        let track = &Track(ends.into());
        let is_near = |line: &FittedLine| {
            let hz_at_given_time = line.hz + line.drift * (options.at_s - line.time_s);
            (hz_at_given_time - options.near_hz).abs() <= options.within_hz + 2.0 * line.bin_hz
        };

        let mut best: Option<FittedLine> = None;
        for bin_hz in BIN_FACTORS.map(|factor| factor * finest_hz) {
            let sought = SearchWindow { track, seconds: seconds.clone(), bin_hz, within_hz, within_drift, others: &[] };
            let needed_hz = within_hz + within_drift * window_s / 2.0 + 20.0 * bin_hz;
            let line = self.source.hold(track, &seconds, needed_hz)?.best_line(&sought);
            let least_evidence = best.map_or(0.0, |best| KEPT_EVIDENCE_SHARE * best.evidence).max(EVIDENCE_TO_PICK_UP);
            best = line.filter(|line| is_near(line) && line.evidence >= least_evidence).or(best);
        }
        best
    }
}

/// The track of the most significant tone that a search finds where the options say.
pub fn seed_from_search(
    recording: &Recording,
    options: &FollowOptions,
    threads: usize,
    cancel: &CancelToken,
) -> Result<Option<Seed>, Error> {
    let start_s = (options.at_s - SEARCHED_S / 2.0).min(recording.duration_s() - SEARCHED_S).max(0.0);
    let is_there = |hit: &Hit| {
        let hz = hit.footprint.track.as_ref().and_then(|track| track.near(options.at_s, SEARCHED_S / 10.0));
        hz.is_some_and(|hz| (hz - options.near_hz).abs() <= options.within_hz + 2.0 * hit.bin_width_hz)
    };
    let mut engine = Engine::builder().backend(Backend::Cpu).threads(threads).build()?;
    let monitor = Monitor::new().cancelled_by(cancel);
    let mut searched_drift = -1.0;
    for (coherence_s, widest_drift) in SEARCHES {
        let max_drift = options.max_drift.min(widest_drift);
        if std::mem::replace(&mut searched_drift, max_drift) == max_drift {
            break;
        }
        // The search selects tones by their frequencies in the middle of its time.
        let half_width_hz = options.within_hz + max_drift * SEARCHED_S.min(recording.duration_s()) / 2.0;
        let search_options = SearchOptions::builder()
            .kinds([HitKind::Tone])
            .coherence(coherence_s)
            .max_drift(max_drift)
            .frequencies(options.near_hz - half_width_hz..options.near_hz + half_width_hz)
            .times(start_s..start_s + SEARCHED_S)
            .build()?;
        let hits = match search_recording(&mut engine, recording, &search_options, &monitor) {
            // The recording is too short or too narrow for such a search.
            Err(Error::Option(_) | Error::Content { .. }) => continue,
            searched => searched?,
        };
        let best =
            hits.into_iter().filter(is_there).max_by(|a, b| a.footprint.minus_ln_p.total_cmp(&b.footprint.minus_ln_p));
        if let Some(Hit { footprint, bin_width_hz, .. }) = best {
            if footprint.minus_ln_p < DOUBTFUL_MINUS_LN_P {
                log::warn!("warning: the signal is so faint that noise may have made it");
            }
            return Ok(footprint.track.map(|track| Seed { track, bin_hz: bin_width_hz, is_whole: true }));
        }
    }
    Ok(None)
}
