//! Pulses: a segment is folded at many periods, so that a repeating pulse adds up.

use std::ops::Range;

use super::folds::Fold;
use super::site::Site;
use super::{Shape, Signal, greatest};

/// The segment's best-scoring fold, and the fold that it reports, which may be another.
pub(super) fn detect(site: &Site, periods: Range<usize>) -> Vec<Signal> {
    let folds = site.spec.folds(site.pair);
    let (mut best, mut report, mut greatest_excess) = (None::<Signal>, None, 0.0);
    let mut sums = Vec::new();
    for &period in folds.periods.iter().take(periods.end).skip(periods.start) {
        folds.fold(site.powers, period, &mut sums, |fold| {
            let (height, limit) = fold.height_and_limit(site.mean);
            if best.as_ref().map_or(height / limit >= site.floor, |best| height / limit > best.score) {
                best = Some(describe(site, fold, false));
            }
            if height - limit > greatest_excess {
                (report, greatest_excess) = (Some(describe(site, fold, true)), height - limit);
            }
        });
    }
    best.into_iter().chain(report).collect()
}

fn describe(site: &Site, fold: &Fold, is_reported: bool) -> Signal {
    let (height, limit) = fold.height_and_limit(site.mean);
    let (top, bottom) = (greatest(fold.sums), fold.sums.iter().copied().fold(f64::INFINITY, f64::min));
    let shown = if fold.sums.len() < site.spec.settings.pulse_pot_length { fold.sums } else { &[] };
    let gain = (fold.terms as f64).sqrt();
    let shape = Shape::Pulse {
        period_s: site.seconds(fold.spectra) as f32,
        snr: (height * gain) as f32,
        thresh: (limit * gain) as f32,
        profile_len: fold.sums.len() as u32,
        profile: shown.iter().map(|sum| ((sum - bottom) / (top - bottom) * 255.0) as u8).collect(),
    };
    let signal = site.signal((site.powers.len() / 2) as f64, height, site.mean, shape);
    Signal { score: height / limit, is_reported, ..signal }
}
