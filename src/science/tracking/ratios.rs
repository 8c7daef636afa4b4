//! The likelihood ratio of a cell's power: how much likelier that power is with a steady tone in the cell than without.

use crate::science::filterbank::Noise;

/// A table has this many entries, so that the top bits of a cell are its index.
pub const RATIO_ENTRIES: usize = 256;

/// The table suits a tone that is a little stronger than one that a straight path would find with this −ln p.
const USUAL_MINUS_LN_P: f64 = 28.0;
const STRENGTH_FACTOR: f64 = 1.3;

/// It also allows for this many more standard deviations of a cell's noise, since a tone may not last throughout.
const EXTRA_DEVIATIONS: f64 = 0.4;

/// The noise's distribution is integrated in this many steps for each entry.
const PARTS_PER_ENTRY: usize = 2;

/// The logarithm of the ratio for a `power`, if the tone adds `excess` to the mean. Both are in units of the noise's
/// mean, and the noise has a gamma distribution of some `shape`.
///
/// The true ratio is that of a noncentral to a central χ² distribution, which is a Bessel function. This integrates a
/// bound on its derivative (Amos 1974, Mathematics of Computation 28, 239), and is within a few percent of it.
pub fn ln_likelihood_ratio(power: f64, excess: f64, shape: f64) -> f64 {
    let at_zero = shape + 0.5;
    let root = (at_zero * at_zero + 4.0 * shape * shape * excess * power.max(0.0)).sqrt();
    root - at_zero - (shape - 0.5) * libm::log((shape - 0.5 + root) / (2.0 * shape)) - shape * excess
}

/// The ratio for each range of powers. It never falls as the power rises, and its mean in noise is 1.
#[derive(Clone, Debug)]
pub struct RatioTable(pub Box<[f32; RATIO_ENTRIES]>);

impl RatioTable {
    /// A table for tracks through some `rows` of noise with a mean of 1. Entry i is for the powers from
    /// `lowest + i · step` on, and powers are capped at `cap`.
    pub fn new(shape: f64, rows: usize, lowest: f64, step: f64, cap: f64) -> Self {
        let needed = Noise { mean: 1.0, shape: shape * rows as f64 }.exceeded(USUAL_MINUS_LN_P) - 1.0;
        let excess = STRENGTH_FACTOR * needed + EXTRA_DEVIATIONS / shape.sqrt();
        let power_of = |entry: usize| lowest + (entry as f64 + 0.5) * step;
        let ratio_of = |entry: usize| libm::exp(ln_likelihood_ratio(power_of(entry).min(cap), excess, shape));
        let ratios: [f64; RATIO_ENTRIES] = std::array::from_fn(ratio_of);

        // The mean is taken beyond the table's end too, where the ratio stays at its last value.
        let mut total_density = 0.0;
        let mut total_ratio = 0.0;
        for part in 0..(RATIO_ENTRIES + RATIO_ENTRIES / 4) * PARTS_PER_ENTRY {
            let power = lowest + (part as f64 + 0.5) * step / PARTS_PER_ENTRY as f64;
            if power > 0.0 {
                let density = libm::exp((shape - 1.0) * libm::log(power) - shape * (power - 1.0));
                total_density += density;
                total_ratio += density * ratios[(part / PARTS_PER_ENTRY).min(RATIO_ENTRIES - 1)];
            }
        }
        Self(Box::new(ratios.map(|ratio| (ratio * total_density / total_ratio) as f32)))
    }

    /// Scales it down if its mean over some entries is above 1, as it is in noise with a heavier tail than was assumed.
    pub fn limit_mean<'a>(&mut self, rows: impl Iterator<Item = &'a [u16]>, dropped_bits: u32) {
        // Neighbouring cells are counted apart, so that no count waits for the one before.
        let mut by_turn = [[0u32; RATIO_ENTRIES]; 4];
        for cells in rows.flat_map(|row| row.chunks(1024)) {
            let mut entries = [0u8; 1024];
            entries.iter_mut().zip(cells).for_each(|(entry, cell)| *entry = (cell >> dropped_bits) as u8);
            let (fours, rest) = entries[..cells.len()].as_chunks::<4>();
            for four in fours {
                by_turn.iter_mut().zip(four).for_each(|(counts, &entry)| counts[usize::from(entry)] += 1);
            }
            rest.iter().for_each(|&entry| by_turn[0][usize::from(entry)] += 1);
        }
        let counts: [u32; RATIO_ENTRIES] =
            std::array::from_fn(|entry| by_turn.iter().map(|counts| counts[entry]).sum());
        let total: f64 =
            counts.iter().zip(self.0.iter()).map(|(&count, &ratio)| f64::from(count) * f64::from(ratio)).sum();
        let mean = (total / f64::from(counts.iter().sum::<u32>())).max(1.0) as f32;
        self.0.iter_mut().for_each(|ratio| *ratio /= mean);
    }

    /// The last entry that does not speak for a tone.
    pub fn last_neutral_entry(&self) -> usize {
        self.0.partition_point(|&ratio| ratio <= 1.0).saturating_sub(1)
    }
}
