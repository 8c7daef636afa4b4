//! Spikes: single bins that stand out of their spectrum.

use super::search::Site;
use super::{Finding, Shape, Signal};

pub(super) fn detect(site: &Site) -> Vec<Finding> {
    let settings = &site.search.settings;
    let peaks = peaks(site.powers).take(settings.spikes_per_spectrum);
    let scored = peaks.map(|(bin, power)| (bin as u32, power / site.mean));
    scored
        .take_while(|&(_, score)| score > settings.spike_thresh || score >= site.bar)
        .map(|(bin, score)| Finding {
            signal: Signal { bin, ..site.signal(0.0, score, 1.0, Shape::Spike) },
            score,
            reported: score > settings.spike_thresh,
        })
        .collect()
}

/// The distinct values from index 1 on, greatest first, each with the first index that has it.
pub(super) fn peaks(values: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    let mut ceiling = f64::INFINITY;
    std::iter::from_fn(move || {
        let below = values.iter().copied().enumerate().skip(1).filter(|&(_, value)| value < ceiling);
        let peak = below.reduce(|top, next| if next.1 > top.1 { next } else { top })?;
        ceiling = peak.1;
        Some(peak)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn peaks_skip_index_zero_and_repeats() {
        let peaks: Vec<_> = super::peaks(&[9.0, 2.0, 5.0, 5.0, 1.0]).collect();
        assert_eq!(peaks, [(2, 5.0), (1, 2.0), (4, 1.0)]);
    }
}
