//! Traces what is strong and lasting in a tile's spectrogram.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::spectrogram::COVER;

/// A ridge has cells of some power over the noise, in frames that span [`LASTING`] lengths. It
/// is the least in long tiles, where a fainter line already makes thousands of spikes.
const STRONG: RangeInclusive<f32> = 10.0..=30.0;
const STRONG_IN_SPECTRUM: f32 = 320.0;
const LASTING: usize = 3;

/// It reaches as far as cells whose mean over nearby frames is this high.
const SKIRT: f32 = 3.5;
const NEARBY: usize = 6;

/// A ridge within one frame.
#[derive(Clone, Copy)]
pub struct Section {
    pub strongest_bin: usize,
    pub cells: usize,
}

/// By frame.
pub type Ridge = BTreeMap<usize, Section>;

pub struct Ridges {
    pub ridges: Vec<Ridge>,
    /// [frame][bin]: whether a cell is on a ridge, or next to one.
    pub is_covered: Vec<Vec<bool>>,
}

/// `powers` are [frame][bin], over the noise. The search's longest spectra have `fft_len` bins.
pub fn trace(powers: &[Vec<f32>], fft_len: usize) -> Ridges {
    let (frames, bins) = (powers.len(), powers[0].len());
    let strong = (STRONG_IN_SPECTRUM * bins as f32 / fft_len as f32).clamp(*STRONG.start(), *STRONG.end());
    let nowhere = vec![vec![false; bins]; frames];
    let mut tracer = Tracer { powers, is_on_ridge: nowhere.clone(), is_covered: nowhere };
    let mut ridges = Vec::new();
    for (frame, row) in powers.iter().enumerate() {
        for bin in (0..bins).filter(|&bin| row[bin] >= strong) {
            if !tracer.is_on_ridge[frame][bin] && tracer.is_lasting(frame, bin, strong / 2.0) {
                ridges.push(tracer.flood_from(frame, bin));
            }
        }
    }
    Ridges { ridges, is_covered: tracer.is_covered }
}

struct Tracer<'a> {
    powers: &'a [Vec<f32>],
    is_on_ridge: Vec<Vec<bool>>,
    is_covered: Vec<Vec<bool>>,
}

impl Tracer<'_> {
    /// Whether a strong cell can be followed through [`LASTING`] frame lengths, which no pulse can.
    fn is_lasting(&self, frame: usize, mut bin: usize, least: f32) -> bool {
        let follows = |row: &Vec<f32>| {
            let within_two_bins = (0..=4).map(|step| (bin + row.len() + step - 2) % row.len());
            bin = within_two_bins.max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(bin);
            row[bin] >= least
        };
        self.powers.get(frame..=frame + LASTING * COVER).is_some_and(|rows| rows.iter().all(follows))
    }

    fn is_skirt(&self, frame: usize, bin: usize) -> bool {
        let rows = &self.powers[frame.saturating_sub(NEARBY)..self.powers.len().min(frame + NEARBY + 1)];
        rows.iter().map(|row| row[bin]).sum::<f32>() > SKIRT * rows.len() as f32
    }

    /// Takes in every cell of the skirt that can be reached from one.
    fn flood_from(&mut self, frame: usize, bin: usize) -> Ridge {
        let (frames, bins) = (self.powers.len(), self.powers[0].len());
        let (mut open, mut ridge) = (vec![(frame, bin)], Ridge::new());
        self.is_on_ridge[frame][bin] = true;
        while let Some((frame, bin)) = open.pop() {
            let section = ridge.entry(frame).or_insert(Section { strongest_bin: bin, cells: 0 });
            section.cells += 1;
            if self.powers[frame][bin] > self.powers[frame][section.strongest_bin] {
                section.strongest_bin = bin;
            }
            for frame in frame.saturating_sub(1)..frames.min(frame + 2) {
                for bin in [bin + bins - 1, bin, bin + 1].map(|bin| bin % bins) {
                    self.is_covered[frame][bin] = true;
                    if !self.is_on_ridge[frame][bin] && self.is_skirt(frame, bin) {
                        self.is_on_ridge[frame][bin] = true;
                        open.push((frame, bin));
                    }
                }
            }
        }
        ridge
    }
}
