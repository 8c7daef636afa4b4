//! The part of a spectrogram that a known tone covers. It is blanked, so that weaker tones can be scored without it.

use std::f64::consts::PI;

use super::{CoherenceLevel, Detector, Track};

/// Power that leaks from a tone is harmless once it is this share of what a tone needs in each cell.
const HARMLESS_SHARE: f64 = 0.15;

/// A known tone. Its times are in samples, and its frequencies in turns a sample.
#[derive(Clone, Debug)]
pub struct Mask {
    pub track: Track,
    /// The tone's power, in units of the noise power of a sample.
    pub power: f64,
    /// The full width of its line at half maximum.
    pub width: f64,
    /// The half-width around the track within which the tone is too strong for anything else to be told from it.
    pub core: f64,
    /// The power that was seen beside the core, from there outwards to a band with only noise. If it was not measured,
    /// the tone is taken for a Lorentzian line.
    pub skirt: Vec<SkirtBand>,
}

/// A band on both sides of a tone's track, which reaches to the start of the next.
#[derive(Clone, Copy, Debug)]
pub struct SkirtBand {
    /// Its distance from the track.
    pub from: f64,
    /// The mean power by which the tone raises it, in units of the noise.
    pub excess: f64,
}

impl Mask {
    /// A mask of no width, for a path that must not win again.
    pub fn along(track: Track) -> Self {
        Self { track, power: 0.0, width: 0.0, core: 0.0, skirt: Vec::new() }
    }

    /// The half-width within which the tone lifts spectra of some length by more than a harmless share of `needed`.
    /// Both a Lorentzian line's wings and a spectrum's sidelobes fall with the square of the distance.
    pub fn reach(&self, fft_len: f64, needed: f64) -> f64 {
        let harmless = HARMLESS_SHARE * needed;
        let reach_of = |wings: f64| self.core + 1.0 / fft_len + (self.power * wings / harmless).sqrt();
        let sidelobes = 1.0 / (2.0 * PI * PI * fft_len);
        let as_lorentzian = reach_of(self.width / (2.0 * PI) + sidelobes);
        // A modulated signal is wide, but its skirts fall much faster than that.
        match self.skirt.iter().find(|band| band.excess < harmless).or(self.skirt.last()) {
            Some(quiet) => as_lorentzian.min(reach_of(sidelobes).max(quiet.from + 1.0 / fft_len)),
            None => as_lorentzian,
        }
    }

    /// Lowers the cells that the tone lifts to a `ceiling`. `rows` are those of one of a detector's rates.
    pub fn lower_cells(&self, detector: &Detector, rate: i64, rows: &mut [u16], ceiling: u16) {
        let level = &detector.coherence_level;
        let fft_len = level.fft_len as f64;
        let cells_per_turn = 2.0 * fft_len;
        let sweep_cells = CoherenceLevel::sweep(rate) as f64;
        let half_width_cells = self.reach(fft_len, detector.needed_per_row()) * cells_per_turn;

        for (row, values) in rows.chunks_mut(detector.width()).take(level.tree.rows).enumerate() {
            // The dechirped tone is located at the start, the middle and the end of the spectrum.
            let mut lowest_cell = f64::INFINITY;
            let mut highest_cell = f64::NEG_INFINITY;
            for share in [0.0, 0.5, 1.0] {
                if let Some(frequency) = self.track.near((row as f64 + share) * fft_len, fft_len) {
                    let cell = frequency * cells_per_turn - share * sweep_cells;
                    lowest_cell = lowest_cell.min(cell);
                    highest_cell = highest_cell.max(cell);
                }
            }
            let first_cell = detector.first_cell(rate, row) as f64;
            let position = |cell: f64| ((cell - first_cell) as usize).min(values.len());
            let start = position((lowest_cell - half_width_cells).ceil());
            let end = position((highest_cell + half_width_cells).floor() + 1.0);
            // The range runs backwards, and so covers nothing, in a row that the track does not come near.
            for cell in values.get_mut(start..end).unwrap_or_default() {
                *cell = ceiling.min(*cell);
            }
        }
    }
}
