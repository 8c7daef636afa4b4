//! Holds the tracker to its definition, and traces known curves through noise.

use std::ops::Range;

use num_complex::Complex32;
use rustfft::FftPlanner;

use super::*;
use crate::science::tones::Track;
use crate::testing::{add_tone, noise};

/// Cells count in sixteenths of the noise's mean, and are their own entries in the table.
fn cells_of_noise(rows: usize, zones: usize, seed: u64) -> Vec<u16> {
    noise(rows * zones * TRACKED_ZONE, seed).iter().map(|sample| (16.0 * sample.norm_sqr()).min(255.0) as u16).collect()
}

fn rows_of(values: &[u16], zones: usize) -> CellRows<'_> {
    CellRows { values, pitch: zones * TRACKED_ZONE, zones, dropped_bits: 0 }
}

fn tracker_for(rows: usize) -> Tracker {
    Tracker::new(TrackModel::for_rows(rows).unwrap(), rows, RatioTable::new(1.0, rows, 0.0, 1.0 / 16.0, 16.0), 15.0)
}

/// The logarithm of each zone's sum, by the five steps of the definition.
fn plain_ln_sums(tracker: &Tracker, cells: CellRows) -> Vec<f64> {
    let model = tracker.model;
    let width = cells.zones * TRACKED_ZONE;
    let edge_weight = f64::from(tracker.edge_weight());
    let turn = f64::from(model.turn);
    let mut states = vec![vec![edge_weight; width]; model.slopes()];
    let mut totals = vec![0.0; cells.zones];
    for row in 0..tracker.padded_rows() {
        let mut next = vec![vec![0.0; width]; model.slopes()];
        for (slope, of_slope) in states.iter().enumerate() {
            for (cell, state) in of_slope.iter().enumerate() {
                let starting = if row % model.period == 0 { model.period as f64 } else { 0.0 };
                let entry = (row < tracker.rows).then(|| usize::from(cells.values[row * width + cell]));
                let state = (state + starting) * entry.map_or(1.0, |entry| tracker.ratios.0[entry].into());
                if (row + 1) % model.period == 0 {
                    let extra = if row + 1 == tracker.padded_rows() { edge_weight } else { 0.0 };
                    totals[cell / TRACKED_ZONE] += state * (model.period as f64 + extra);
                }
                for (to, share) in [(slope.wrapping_sub(1), turn), (slope, 1.0 - 2.0 * turn), (slope + 1, turn)] {
                    if to < model.slopes()
                        && let Some(moved) = next[to].get_mut(cell.wrapping_add_signed(model.shift(to, row) as isize))
                    {
                        *moved += share * state;
                    }
                }
            }
        }
        states = next;
    }
    totals.into_iter().map(f64::ln).collect()
}

#[test]
fn the_scores_are_those_of_the_plain_recursion_for_every_model() {
    for (rows, zones) in [(12, 1), (17, 70), (75, 55), (201, 90), (14, 700)] {
        let tracker = tracker_for(rows);
        let values = cells_of_noise(rows, zones, 1);
        let scores = tracker.scores(rows_of(&values, zones));
        for (zone, ln_sum) in plain_ln_sums(&tracker, rows_of(&values, zones)).into_iter().enumerate() {
            assert!(
                (f64::from(scores[zone]) + 0.5 - ln_sum * f64::from(SCORE_STEPS)).abs() < 0.6,
                "{rows} rows, zone {zone}"
            );
        }
        for zone in [0, zones / 2, zones - 1] {
            let (score, _) = tracker.score(rows_of(&values, zones), zone);
            assert_eq!(score, u64::from(scores[zone]), "{rows} rows, zone {zone}");
        }
    }
}

#[test]
fn noise_passes_a_threshold_about_as_often_as_that_says() {
    const ZONES: usize = 8000;
    for rows in [16, 75, 150] {
        let tracker = tracker_for(rows);
        let scores = tracker.scores(rows_of(&cells_of_noise(rows, ZONES, 2), ZONES));
        let passed = scores.iter().filter(|&&score| tracker.minus_ln_p(score.into()) > 6.5).count();
        // Twelve are due.
        assert!((3..40).contains(&passed), "{rows} rows: {passed}");
    }
}

#[test]
fn a_bent_track_is_traced_from_the_best_zone_even_if_the_sums_overflow() {
    let (rows, zones) = (150, 30);
    let tracker = tracker_for(rows);
    let cell_in = |row: f64| 100.0 + 0.015 * (row - 60.0).powi(2);
    for added in [40, 200] {
        let mut values = cells_of_noise(rows, zones, 3);
        for row in 50..130 {
            let value = &mut values[row * zones * TRACKED_ZONE + cell_in(row as f64 + 0.5).round() as usize];
            *value = (*value + added).min(255);
        }
        let cells = rows_of(&values, zones);
        let ((score, row), zone) = (0..zones).map(|zone| (tracker.score(cells, zone), zone)).max().unwrap();
        assert!(score > tracker.threshold);
        let track = tracker.trace(cells, zone, row).track();
        let (start, end) = track.span();
        assert!((start - 50.0).abs() < 6.0 && (end - 130.0).abs() < 6.0, "{start} to {end}");
        assert!((56..124).map(f64::from).all(|row| (track.frequency_at(row) - cell_in(row)).abs() < 1.0), "{track:?}");
    }
}

#[test]
fn a_parabola_gives_its_curvature_and_how_far_it_strays() {
    let track = Track::sampled(&(10.0..310.0), 0.5, |time| 7.0 - 2.0 * time + 110.0 * ((time - 160.0) / 150.0).powi(2));
    let fit = Parabola::of_track(&track, track.span());
    assert!((fit.curvature / (220.0 / 150.0 / 150.0) - 1.0).abs() < 1e-4, "{fit:?}");
    assert!((fit.wander - 110.0 * (4f64 / 45.0).sqrt()).abs() < 0.01, "{fit:?}");
    assert!(
        (fit.at(40.0) - track.frequency_at(40.0)).abs() < 0.01 && (fit.drift_at(160.0) + 2.0).abs() < 1e-6,
        "{fit:?}"
    );
}

/// The narrow band around one tone in noise. Its samples have the tone's true track taken out.
struct ToneInNoise {
    truth: Track,
    samples: Vec<Complex32>,
}

const RATE_HZ: f64 = 128.0;
const SECONDS: Range<f64> = 0.0..300.0;

impl ToneInNoise {
    fn new(cn0_db_hz: f64, on_s: Range<f64>, hz_at: impl Fn(f64) -> f64) -> Self {
        let mut samples = noise((SECONDS.end * RATE_HZ) as usize, 4);
        add_tone(&mut samples, RATE_HZ, cn0_db_hz, |time_s| on_s.contains(&time_s).then_some(0.0));
        Self { truth: Track::sampled(&SECONDS, 0.25, hz_at), samples }
    }

    /// Traces it from its tangent at some time.
    fn departure_from_tangent(&mut self, at_s: f64) -> Option<Curve> {
        let (hz, drift) = self.truth.at(at_s);
        let tangent = Track::sampled(&SECONDS, SECONDS.end, |time_s| hz + drift * (time_s - at_s));
        let mut tracer = CurveTracer {
            source: self,
            times: SECONDS,
            first_bin: 0.25,
            narrowest_bin: 0.25,
            most_widening: f64::INFINITY,
            longest_fade: 20.0,
            widest_bin_in_fade: 0.25,
        };
        tracer.departure_from(&tangent)
    }
}

impl SpectrogramSource for ToneInNoise {
    fn along(&mut self, guide: &Track, times: &Range<f64>, bin: f64, half_width: f64) -> Option<TrackSpectrogram> {
        let row_len = (RATE_HZ / bin).round() as usize;
        let first = (times.start * RATE_HZ) as usize;
        let fft = FftPlanner::new().plan_fft_forward(2 * row_len);
        let columns_beside = ((2.0 * half_width / bin) as usize).min(row_len - 1);
        let row_of = |(row, samples): (usize, &[Complex32])| {
            let mut turns = 0.0;
            let mut values = vec![Complex32::ZERO; 2 * row_len];
            for (n, (value, sample)) in (first + row * row_len..).zip(values.iter_mut().zip(samples)) {
                let time_s = (n as f64 + 0.5) / RATE_HZ;
                let offset_hz = guide.frequency_at(time_s) - self.truth.frequency_at(time_s);
                turns = (turns + offset_hz / RATE_HZ).fract();
                // A tone outside the band would alias into it.
                if offset_hz.abs() < RATE_HZ / 2.0 {
                    *value = sample * Complex32::cis(-(std::f64::consts::TAU * turns) as f32);
                }
            }
            fft.process(&mut values);
            values.rotate_right(columns_beside);
            values[..=2 * columns_beside].iter().map(|value| value.norm_sqr() / row_len as f32).collect()
        };
        let samples = &self.samples[first..(times.end * RATE_HZ) as usize];
        let powers: Vec<Vec<f32>> = samples.chunks_exact(row_len).enumerate().map(row_of).collect();
        (!powers.is_empty()).then(|| TrackSpectrogram {
            live_shares: vec![1.0; powers.len()],
            powers,
            start_s: first as f64 / RATE_HZ,
            row_s: bin.recip(),
            step_hz: bin / 2.0,
            bin_hz: bin,
            noise_shape: 1.0,
            polarisations: 1.0,
        })
    }

    fn row_len(&self, bin: f64) -> f64 {
        bin.recip()
    }
}

#[test]
fn a_curve_is_traced_from_a_tangent_to_both_its_ends() {
    let curves: [&dyn Fn(f64) -> f64; 3] =
        [&|time_s| 1.5 * (time_s / 40.0).sin(), &|time_s| 30.0 * (-time_s / 120.0).exp(), &|time_s| {
            110.0 * (time_s / 150.0 - 1.0).powi(2)
        }];
    for (index, hz_at) in curves.into_iter().enumerate() {
        for (cn0_db_hz, on_s) in [(6.0, SECONDS), (25.0, SECONDS), (12.0, 70.0..220.0)] {
            let curve = ToneInNoise::new(cn0_db_hz, on_s.clone(), hz_at).departure_from_tangent(130.0).unwrap();
            let (start_s, end_s) = curve.track.span();
            let case = format!("curve {index} at {cn0_db_hz} dB-Hz, from {start_s} to {end_s} s");
            assert!((start_s - on_s.start).abs() <= 4.0 && (end_s - on_s.end).abs() <= 4.0, "{case}");
            let mut inner_times = (on_s.start as u32 + 4..on_s.end as u32 - 4).map(f64::from);
            assert!(
                inner_times.all(|time_s| (curve.track.frequency_at(time_s) - hz_at(time_s)).abs() < 0.25),
                "{case}"
            );
        }
    }
}

#[test]
fn a_straight_tone_is_given_no_curve() {
    for (cn0_db_hz, on_s) in
        [(-5.0, SECONDS), (0.0, SECONDS), (25.0, SECONDS), (5.0, 100.0..160.0), (25.0, 100.0..160.0)]
    {
        let mut tone = ToneInNoise::new(cn0_db_hz, on_s, |time_s| 0.3 * time_s);
        assert!(tone.departure_from_tangent(130.0).is_none(), "{cn0_db_hz} dB-Hz");
    }
}
