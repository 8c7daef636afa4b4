//! Turns a fitted line or a traced curve in a filterbank into a tone's figures, and says what must be blanked for it.

use std::f64::consts::PI;

use super::Image;
use super::curves::StraightenedImage;
use super::image::DriftLine;
use super::measure::{LineFitter, LineLimits};
use crate::science::tones::Stamp;
use crate::science::tracking::Curve;
use crate::science::{Detection, mean, modulation_index};

/// The most rows in a tone's stamp, which is the small picture of it that reports show.
const STAMP_ROWS: usize = 32;

/// The number of columns on each side of the tone in its stamp.
const STAMP_HALF_WIDTH: i32 = 16;

/// Up to this width, a tone is not resolved.
const UNRESOLVED_CHANNELS: f64 = 2.0;

pub struct MeasuredTone {
    pub detection: Detection,
    /// These cover all the cells that it lifts.
    pub lifted: Vec<DriftLine>,
}

pub fn measure_line(fitter: &LineFitter, line: DriftLine) -> MeasuredTone {
    let (detection, lifted) =
        figures_of(fitter, line, line.drift(), Detection::along(line.track(), fitter.image.rows() as f64));
    MeasuredTone { detection, lifted: vec![lifted] }
}

pub fn measure_curve(fitter: &LineFitter, curve: &Curve) -> MeasuredTone {
    let straightened = StraightenedImage::new(fitter.image, &curve.track, curve.bin as usize);
    let fitter =
        LineFitter { image: &straightened.image, limits: LineLimits { steepest: 0.0, ..fitter.limits }, ..*fitter };
    let line = fitter.best_from(straightened.line);
    let along = Detection::along(curve.track.clone(), fitter.image.rows() as f64);
    let (detection, lifted) = figures_of(&fitter, line, curve.track.steepest_drift(), along);
    MeasuredTone { detection, lifted: straightened.in_original(lifted, &curve.track) }
}

/// Fills in the figures of a line whose tone moves by `smear` channels within a row. Returns them with the wider line that
/// must be blanked. A tone that is on for part of the time starts and ends within a row, so that has one more at each end.
fn figures_of(fitter: &LineFitter, line: DriftLine, smear: f64, along: Detection) -> (Detection, DriftLine) {
    let (excess, live_rows) = fitter.excess(line);
    let with_wings = fitter.with_wings(line);
    let line_width = line.width as f64;
    // The tone's own width is what its drift within a row does not explain.
    let intrinsic_width = line_width - smear.abs();

    // The line with the best SNR lacks the tone's edges, which a wider one takes in. An FFT without a window leaks
    // 1 / (π² h) of a tone beyond h channels from it.
    let wider = DriftLine { width: line.width + 2 * line.width.div_ceil(8), ..line };
    let (wider_excess, _) = fitter.excess(wider);
    let leaked_share = 2.0 / (PI * PI * wider.width as f64);
    let whole_power = (wider_excess * wider.width as f64).max(excess * line_width) / (1.0 - leaked_share);
    let row_powers = Vec::from_iter(fitter.image.excess(wider).flatten());

    let image_rows = fitter.image.rows();
    let detection = Detection {
        minus_ln_p: fitter.noise_along(line, live_rows.max(1)).minus_ln_p(1.0 + excess),
        snr: Some(fitter.snr(line)),
        bin_width: line_width,
        power: 1.0 + excess,
        cn0: whole_power,
        width: if intrinsic_width > UNRESOLVED_CHANNELS { intrinsic_width } else { 0.0 },
        modulation_index: modulation_index(&row_powers, fitter.noise_along(wider, 1).shape),
        hidden_half_width: with_wings.width as f64 / 2.0,
        stamp: Some(stamp(fitter.image, line.in_rows(0..image_rows))),
        ..along
    };
    (detection, with_wings.in_rows(line.first_row.saturating_sub(1)..image_rows.min(line.rows().end + 1)))
}

/// The powers along a line and its parallels, with the rows averaged down to at most [`STAMP_ROWS`].
fn stamp(image: &Image, line: DriftLine) -> Stamp {
    let excess_along = |column: i32| {
        image.excess(line.shifted(f64::from(column) * line.width as f64)).map(Option::unwrap_or_default).collect()
    };
    let columns: Vec<Vec<f64>> = (-STAMP_HALF_WIDTH..=STAMP_HALF_WIDTH).map(excess_along).collect();
    let rows_together = image.rows().div_ceil(STAMP_ROWS);
    let stamp_row = |first_row: usize| {
        let rows = first_row..image.rows().min(first_row + rows_together);
        columns.iter().map(|column| (1.0 + mean(&column[rows.clone()])) as f32).collect()
    };
    let powers = (0..image.rows()).step_by(rows_together).map(stamp_row).collect();
    Stamp { powers, step: line.width as f64, seconds: (0.0, image.rows() as f64) }
}
