//! Walks through a pair's segments, sixteen bins at a time. It takes each segment's mean, names those that may hold a
//! triplet, and hands on to `pulses` those that may hold a pulse.

use std::time::Instant;

use fearless_simd::dispatch;

use super::lanes::{LANES, any_lane, larger, per_lane};
use super::powers::PairPowers;
use super::pulses::{GREATEST_MEAN, PulseFolder};
use super::simd::level;
use super::strip::Strip;
use super::task::PairTask;
use crate::science::Kind;
use crate::screen::margin::{SILENCE, margin};
use crate::screen::{Profile, Stage};

/// With more high powers than this, naming the segment is quicker than trying every two as the ends of a triplet.
const MOST_HIGHS: usize = 512;

/// Screens every segment in some of a pair's strips for triplets, and for pulses if there is a folder.
pub fn screen(task: &PairTask, powers: PairPowers, mut folder: Option<&mut PulseFolder>, profile: &mut Profile) {
    let length = task.length();
    let start = Instant::now();
    let mut folding_seconds = 0.0;
    for index in powers.strips().take_while(|_| task.should_continue()) {
        for segment in 0..length.segments.count {
            let mut strip = Strip {
                task,
                powers,
                index,
                segment,
                spectra: length.segments.get(segment),
                gain: [0.0; LANES],
                scatter: 0.0,
            };
            dispatch!(level(), _ => measure(&mut strip));
            if let Some(folder) = folder.as_mut().filter(|folder| folder.may_find_any(&strip)) {
                let start = Instant::now();
                folder.screen(&strip);
                folding_seconds += start.elapsed().as_secs_f64();
            }
        }
    }
    profile.add(Stage::Segments, length.fft_len, start.elapsed().as_secs_f64() - folding_seconds);
    if folder.is_some() {
        profile.add(Stage::Pulses, length.fft_len, folding_seconds);
    }
}

/// Sets the strip's gains and scatter, and names the bins that may hold a triplet.
#[inline(always)]
fn measure(strip: &mut Strip) {
    let task = strip.task;
    let [mut total, mut top, mut squares] = [[0.0; LANES]; 3];
    let pair_mean = task.mean_power();
    let per_pair_mean = 1.0 / pair_mean;
    // Short runs keep the rounding error of the sum small.
    for run_start in strip.spectra.clone().step_by(256) {
        let mut sum = [0.0; LANES];
        for spectrum in run_start..strip.spectra.end.min(run_start + 256) {
            let row = strip.row(spectrum);
            strip.powers.prefetch_ahead(spectrum, strip.index);
            sum = per_lane(|lane| sum[lane] + row[lane]);
            top = per_lane(|lane| larger(row[lane], top[lane]));
            squares = per_lane(|lane| squares[lane] + (row[lane] * per_pair_mean).powi(2));
        }
        total = per_lane(|lane| total[lane] + sum[lane]);
    }

    let len = strip.spectra.len() as f32;
    let high = task.request.floors.high as f32;
    let mean = per_lane(|lane| total[lane] / len);
    let margin_factor = per_lane(|lane| 1.0 + margin(mean[lane], strip.powers.error_level));
    strip.gain = per_lane(|lane| if mean[lane] > SILENCE * pair_mean { margin_factor[lane] / mean[lane] } else { 0.0 });
    if strip.index == 0 {
        // Bin 0 is not searched.
        strip.gain[0] = 0.0;
    }

    let gain = strip.gain;
    let scatter = per_lane(|lane| {
        if margin_factor[lane] <= GREATEST_MEAN || gain[lane] == 0.0 {
            squares[lane] * (gain[lane] * pair_mean).powi(2) - len
        } else {
            f32::INFINITY
        }
    });
    strip.scatter = scatter.into_iter().fold(0.0, larger);

    if !task.wants(Kind::Triplet) || !any_lane(|lane| top[lane] * gain[lane] >= high) {
        return;
    }
    let mut high_counts = [0u32; LANES];
    for spectrum in strip.spectra.clone() {
        let row = strip.row(spectrum);
        high_counts = per_lane(|lane| high_counts[lane] + u32::from(row[lane] * gain[lane] >= high));
    }
    for lane in (0..LANES).filter(|&lane| high_counts[lane] >= 3) {
        if may_hold_triplet(
            &strip.series(lane).collect::<Vec<_>>(),
            high,
            high * margin_factor[lane] * margin_factor[lane],
        ) {
            task.name(strip.candidate(Kind::Triplet, lane, 0.0));
        }
    }
}

/// Whether three evenly spaced powers may be high, with one that may be low in each gap. A power between the two
/// thresholds may be either.
fn may_hold_triplet(series: &[f32], maybe_high: f32, surely_high: f32) -> bool {
    let highs: Vec<usize> = (0..series.len()).filter(|&i| series[i] >= maybe_high).collect();
    let may_have_gap = |from: usize, to: usize| (from + 1..to).any(|i| series[i] < surely_high);
    let may_be_ends = |first: usize, last: usize| {
        let middle = (first + last) / 2;
        series[middle].max(series[(first + last).div_ceil(2)]) >= maybe_high
            && may_have_gap(first, middle)
            && may_have_gap(middle, last)
    };
    highs.len() > MOST_HIGHS
        || highs.iter().enumerate().any(|(rank, &first)| highs[rank + 1..].iter().any(|&last| may_be_ends(first, last)))
}
