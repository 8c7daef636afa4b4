//! Compares two results as SETI@home's validator and the `rescmpv5` tool do.

use std::fmt;

use super::result::{ResultFile, SignalBlock};
use crate::science::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// With the quality Q, in percent.
    Strong(f64),
    Weak,
    Different,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Strong(quality) if *quality >= 99.995 => write!(out, "Strongly similar,  Q= 100.0%"),
            Self::Strong(quality) => write!(out, "Strongly similar,  Q= {quality:.2}%"),
            Self::Weak => write!(out, "Weakly similar."),
            Self::Different => write!(out, "Different."),
        }
    }
}

pub struct Comparison<'a> {
    pub verdict: Verdict,
    /// Of each result, the signals that the other lacks.
    pub unmatched: [Vec<&'a SignalBlock>; 2],
}

pub fn compare<'a>(a: &'a ResultFile, b: &'a ResultFile) -> Comparison<'a> {
    let mut worst: f64 = 0.0;
    let unmatched = [(a, b), (b, a)].map(|(own, other)| {
        let mut by_freq: Vec<&SignalBlock> = other.blocks.iter().collect();
        by_freq.sort_by(|x, y| x.get("freq").total_cmp(&y.get("freq")));
        let has_no_match = |block: &&SignalBlock| {
            let from = by_freq.partition_point(|other| other.get("freq") < block.get("freq") - 1.0);
            let near = by_freq[from..].iter().take_while(|other| other.get("freq") <= block.get("freq") + 1.0);
            let closest = near.filter_map(|other| distance(block, other)).reduce(f64::min);
            worst = worst.max(closest.unwrap_or(0.0));
            closest.is_none()
        };
        own.blocks.iter().filter(has_no_match).collect::<Vec<_>>()
    });
    let half_match = |all: usize, lacking: usize| all - lacking >= all.div_ceil(2).max(1);
    let verdict = if unmatched.iter().all(Vec::is_empty) {
        Verdict::Strong(100.0 * (1.0 - worst))
    } else if half_match(a.blocks.len(), unmatched[0].len()) && half_match(b.blocks.len(), unmatched[1].len()) {
        Verdict::Weak
    } else {
        Verdict::Different
    };
    Comparison { verdict, unmatched }
}

/// Far stricter: the same signals in the same order, each within a twentieth of the tolerances.
pub fn are_the_same(a: &ResultFile, b: &ResultFile) -> bool {
    let is_close = |(a, b)| distance(a, b).is_some_and(|share| share <= 0.05);
    a.blocks.len() == b.blocks.len() && a.blocks.iter().zip(&b.blocks).all(is_close)
}

/// The largest difference as a share of its tolerance, if the two signals match.
fn distance(a: &SignalBlock, b: &SignalBlock) -> Option<f64> {
    const ABSOLUTE: [(&str, f64); 5] =
        [("ra", 0.00066), ("decl", 0.01), ("freq", 0.01), ("chirp_rate", 0.01), ("time", 1.0 / 86_400.0)];
    if (a.kind, a.best, a.get("fft_len")) != (b.kind, b.best, b.get("fft_len")) {
        return None;
    }
    let within_one_percent: &[&str] = match a.kind {
        Kind::Spike => &[],
        Kind::Autocorr => &["delay"],
        Kind::Gaussian => &["peak_power", "mean_power", "sigma", "chisqr"],
        Kind::Pulse => &["mean_power", "snr", "thresh", "period"],
        Kind::Triplet => &["mean_power", "period"],
    };
    let difference = |name: &str| {
        let apart = (a.get(name) - b.get(name)).abs();
        if name == "ra" { apart.min((24.0 - apart).abs()) } else { apart }
    };
    let relative =
        |name: &str| difference(name) / (0.01 * a.get(name).abs().max(b.get(name).abs())).max(f64::MIN_POSITIVE);
    let shares = ABSOLUTE.iter().map(|&(name, tolerance)| difference(name) / tolerance);
    let share = shares.chain(within_one_percent.iter().map(|name| relative(name))).fold(0.0, f64::max);
    (share <= 1.0).then(|| share.max(relative("peak_power").min(1.0)))
}
