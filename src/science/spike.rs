//! Spikes: single bins that stand out of their spectrum.

use super::site::Site;
use super::{Shape, Signal};

pub(super) fn detect(site: &Site) -> Vec<Signal> {
    let settings = &site.spec.settings;
    let is_reported = |power: f64| power / site.mean > settings.spike_thresh;
    peaks(site.powers, settings.spikes_per_spectrum, is_reported)
        .map(|(bin, power)| {
            let signal = site.signal(0.0, power / site.mean, 1.0, Shape::Spike);
            Signal { bin: bin as u32, is_reported: is_reported(power), ..signal }
        })
        .filter(|signal| signal.is_reported || signal.score >= site.floor)
        .collect()
}

/// Up to `most` distinct values from index 1 on, greatest first, each with the first index that has
/// it. Only the greatest can become a best, so the others must be reported.
pub(super) fn peaks(
    values: &[f64],
    most: usize,
    is_reported: impl Fn(f64) -> bool,
) -> impl Iterator<Item = (usize, f64)> {
    let all = || values.iter().copied().enumerate().skip(1);
    let mut peaks = Vec::from_iter(all().reduce(|top, next| if next.1 > top.1 { next } else { top }));
    if most > 1 && peaks.iter().any(|top| is_reported(top.1)) {
        peaks = all().filter(|peak| is_reported(peak.1)).collect();
        peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
        peaks.dedup_by_key(|peak| peak.1);
    }
    peaks.into_iter().take(most)
}

#[cfg(test)]
mod tests {
    #[test]
    fn peaks_skip_index_zero_repeats_and_lesser_values_that_are_not_reported() {
        let peaks =
            |most, threshold| Vec::from_iter(super::peaks(&[9.0, 2.0, 5.0, 5.0, 1.0], most, |value| value > threshold));
        assert_eq!(peaks(9, 0.0), [(2, 5.0), (1, 2.0), (4, 1.0)]);
        assert_eq!(peaks(2, 0.0), [(2, 5.0), (1, 2.0)]);
        assert_eq!(peaks(9, 1.0), [(2, 5.0), (1, 2.0)]);
        assert_eq!(peaks(9, 7.0), [(2, 5.0)]);
        assert_eq!(peaks(0, 0.0), []);
    }
}
