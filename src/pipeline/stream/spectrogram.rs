//! Keeps a coarse spectrogram of a whole stream, whose samples are not all there at once.
//!
//! Whenever it would have too many rows, each two of them become one.

use std::io;
use std::ops::Range;

use crate::format::saved::manifest_v2::SpectrogramV1;
use crate::input::Recording;
use crate::pipeline::overview::{COLUMNS, MOST_ROWS, mean_powers, relative_to_median};
use crate::report::overview::Overview;

const MOST_KEPT_ROWS: usize = 256;

/// Some powers, with the number of spectra that they are the mean of.
type MeanRow = (Vec<f32>, u32);

fn add_to((mean, count): &mut MeanRow, (powers, more): &MeanRow) {
    if *count == 0 {
        mean.clone_from(powers);
    } else if *more > 0 {
        let weight = *more as f32 / (*count + more) as f32;
        mean.iter_mut().zip(powers).for_each(|(mean, power)| *mean += weight * (power - *mean));
    }
    *count += more;
}

/// Adds what a spectrogram lacks of some time. Call it within a thread pool.
pub fn extend(
    spectrogram: &mut SpectrogramV1,
    recording: &Recording,
    band_hz: &Range<f64>,
    seconds: Range<f64>,
) -> io::Result<()> {
    if spectrogram.rows.is_empty() {
        spectrogram.seconds = seconds.start..seconds.start;
        spectrogram.row_s = (seconds.end - seconds.start) / MOST_ROWS as f64;
    }
    let new_seconds = recording.first_recorded_from(spectrogram.seconds.end)..seconds.end;
    if new_seconds.is_empty() {
        return Ok(());
    }
    let SpectrogramV1 { seconds: whole, row_s, rows } = spectrogram;
    whole.end = seconds.end;
    while (whole.end - whole.start) / *row_s > MOST_KEPT_ROWS as f64 {
        let mean_of = |pair: &[MeanRow]| {
            let mut mean = MeanRow::default();
            pair.iter().for_each(|row| add_to(&mut mean, row));
            mean
        };
        *rows = rows.chunks(2).map(mean_of).collect();
        *row_s *= 2.0;
    }
    let rows_before = |time_s: f64| ((time_s - whole.start) / *row_s).round() as usize;
    rows.resize(rows_before(whole.end).max(1), MeanRow::default());

    let new_s = new_seconds.end - new_seconds.start;
    let means = mean_powers(recording, band_hz, &new_seconds, ((new_s / *row_s).round() as usize).clamp(1, MOST_ROWS))?;
    let edge_of = |part: usize| rows_before(new_seconds.start + new_s * part as f64 / means.len() as f64);
    // Samples that were dropped before they were searched have no power, and are shown as a gap is.
    for (part, mean) in means.iter().enumerate().filter(|(_, mean)| mean.iter().any(|&power| power.abs() > 0.0)) {
        let first = edge_of(part).min(rows.len() - 1);
        let end = edge_of(part + 1).clamp(first + 1, rows.len());
        let spectrum = (mean.iter().map(|&power| power as f32).collect(), 1);
        rows[first..end].iter_mut().for_each(|row| add_to(row, &spectrum));
    }
    Ok(())
}

pub fn overview_of(spectrogram: &SpectrogramV1, band_hz: Range<f64>) -> Overview {
    let powers_of = |(powers, count): &MeanRow| match count {
        0 => vec![f64::NAN; COLUMNS],
        _ => powers.iter().map(|&power| f64::from(power)).collect(),
    };
    relative_to_median(&Vec::from_iter(spectrogram.rows.iter().map(powers_of)), band_hz, spectrogram.seconds.clone())
}
