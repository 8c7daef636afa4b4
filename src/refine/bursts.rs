//! Reports the wideband bursts that were blanked before the search. A few bursts get a hit each, and a train of them,
//! such as a radar's, gets one hit with its period.

use crate::frontend::bursts::Burst;
use crate::model::{Axes, Footprint, Hit, HitKind, Note, Origin};

/// Blanked ranges that lie this close together are always one pulse.
const SAME_PULSE_SAMPLES: u64 = 16;

/// Pulses that lie this close together are one burst, if there are only a few.
pub const SAME_BURST_S: f64 = 0.02;

/// More bursts than this are a train, as are more pulses than this.
const MOST_SINGLE_BURSTS: usize = 3;
const MOST_SINGLE_PULSES: usize = 8 * MOST_SINGLE_BURSTS;

/// The hits for what was blanked in one series of samples, whose frequency 0 is the centre of their band.
pub fn hits(mut blanked: Vec<Burst>, axes: Axes, origin: &Origin) -> Vec<Hit> {
    blanked.sort_by_key(|burst| burst.samples.start);
    let pulses = joined(&blanked, SAME_PULSE_SAMPLES);
    let bursts = joined(&pulses, (SAME_BURST_S * axes.hz_per_unit) as u64);
    if bursts.len() <= MOST_SINGLE_BURSTS && pulses.len() <= MOST_SINGLE_PULSES {
        return bursts.iter().map(|burst| hit_of(burst, None, axes, origin)).collect();
    }
    let period_s = period_s(&pulses, axes.hz_per_unit);
    joined(&pulses, u64::MAX / 2).iter().map(|train| hit_of(train, period_s, axes, origin)).collect()
}

/// Joins sorted bursts that are at most `gap_samples` apart. Each result has the greatest power of its parts.
fn joined(bursts: &[Burst], gap_samples: u64) -> Vec<Burst> {
    let mut joined: Vec<Burst> = Vec::new();
    for burst in bursts {
        match joined.last_mut() {
            Some(last) if burst.samples.start <= last.samples.end + gap_samples => {
                last.samples.end = last.samples.end.max(burst.samples.end);
                last.power = last.power.max(burst.power);
            }
            _ => joined.push(burst.clone()),
        }
    }
    joined
}

/// The period of a train, if most of the intervals between its pulses lie within about 2% of their median.
fn period_s(pulses: &[Burst], rate_hz: f64) -> Option<f64> {
    let mut intervals: Vec<u64> = pulses.windows(2).map(|pair| pair[1].samples.start - pair[0].samples.start).collect();
    intervals.sort_unstable();
    let median = intervals[intervals.len() / 2];
    let regular: Vec<u64> =
        intervals.iter().copied().filter(|interval| interval.abs_diff(median) <= 2 + interval / 50).collect();
    let total_s = regular.iter().sum::<u64>() as f64 / rate_hz;
    (2 * regular.len() > intervals.len()).then(|| total_s / regular.len() as f64)
}

fn hit_of(burst: &Burst, period_s: Option<f64>, axes: Axes, origin: &Origin) -> Hit {
    let power = f64::from(burst.power);
    let duration_s = (burst.samples.end - burst.samples.start) as f64 / axes.hz_per_unit;
    Hit {
        frequency_hz: axes.zero_hz,
        time_s: axes.time_s(burst.samples.start as f64) + duration_s / 2.0,
        power,
        fft_len: 1,
        bin_width_hz: axes.hz_per_unit,
        period_s,
        note: Some(Note::Wideband),
        width_hz: Some(axes.hz_per_unit),
        duration_s: Some(duration_s),
        footprint: Footprint { minus_ln_p: power.max(30.0), span_s: duration_s, ..Footprint::default() },
        ..Hit::new(HitKind::Pulse, origin.clone())
    }
}
