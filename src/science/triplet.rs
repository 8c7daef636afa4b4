//! Triplets: three high powers, evenly spaced in time.

use super::site::Site;
use super::{Shape, Signal};

pub(super) fn detect(site: &Site, high: f64, most: usize) -> Vec<Signal> {
    let z = site.powers;
    let is_high = |i: usize| z[i] >= high * site.mean;
    let highs: Vec<usize> = (0..z.len()).filter(|&i| is_high(i)).collect();
    let gap_between = |from: usize, to: usize| (from + 1..to).any(|i| !is_high(i));

    let mut signals = Vec::new();
    for (rank, &a) in highs.iter().enumerate() {
        for &b in &highs[rank + 1..] {
            let half = (a + b) / 2;
            for middle in (half..=(a + b).div_ceil(2)).filter(|&middle| is_high(middle)) {
                if !gap_between(a, half) || !gap_between(half, b) {
                    continue;
                }
                let score = z[a].max(z[b]).max(z[half]).max(z[middle]) / site.mean;
                let shape = Shape::Triplet { period_s: site.seconds((b - a) as f64 / 2.0) as f32 };
                signals.push(site.signal((a + b) as f64 / 2.0, score, site.mean, shape));
                if signals.len() >= most {
                    return signals;
                }
            }
        }
    }
    signals
}
