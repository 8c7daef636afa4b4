//! Tests that the tree's paths are nearly straight, and that the exact detector finds and blanks a planted tone.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::tree::Tree;
use super::*;

const FFT_LEN: usize = 256;

/// A tone of the noise's own power, without any noise.
fn subband(rows: usize, frequency: f64, drift: f64) -> Subband {
    let sample =
        |n: f64| Complex64::from_polar(f64::from(NOISE_AMPLITUDE) / 5.0, -TAU * (frequency * n + drift * n * n / 2.0));
    let samples =
        (0..rows * FFT_LEN).map(|n| sample(n as f64)).map(|x| [x.re.round() as i8, x.im.round() as i8]).collect();
    let coherence_level = CoherenceLevel::new(FFT_LEN, rows * FFT_LEN, 1.1 * drift.abs());
    let detector =
        Detector::new(coherence_level, &(0.3..0.7), 1, (rows * FFT_LEN) as f64, PerMethod([Some(20.0), None, None]));
    Subband { samples, polarisations: 1, detectors: vec![detector] }
}

#[test]
fn paths_stay_near_their_straight_lines() {
    for rows in [1, 5, 12, 13, 75, 300, 1200] {
        let tree = Tree::new(rows);
        let mut offsets = Vec::new();
        let span = tree.parts() * tree.part_rows();
        for index in (0..4 * span).step_by(7) {
            tree.offsets(index, &mut offsets);
            let strays = Vec::from_iter(
                (0..rows).map(|row| offsets[row] as f64 - (index as f64 + 0.5) * row as f64 / span as f64),
            );
            let mean = strays.iter().sum::<f64>() / rows as f64;
            let spread = (strays.iter().map(|stray| (stray - mean).powi(2)).sum::<f64>() / rows as f64).sqrt();
            assert!(spread < 0.36 * f64::from(tree.levels + 1).sqrt() + 0.1, "{rows} rows, index {index}: {spread}");
        }
    }
}

#[test]
fn the_best_path_is_the_tones_and_blanking_takes_it_away() {
    let squared = (FFT_LEN * FFT_LEN) as f64;
    for (rows, bins_per_spectrum) in [(2, 7.3), (9, -4.6), (40, 1.37), (100, -0.21)] {
        let drift = bins_per_spectrum / squared;
        let middle = (rows * FFT_LEN / 2) as f64;
        let subband = subband(rows, 0.5123 - drift * middle, drift);
        let detector = &subband.detectors[0];
        let cells_at = |rate| Cells::new(&subband, 0, rate, |maker, rows| maker.fill(0, rows));
        let best_of = |cells: &Cells| {
            (0..detector.zones.len()).map(|zone| (cells.best_path(zone), zone)).max_by_key(|(path, _)| path.sum)
        };
        let best_sum = |cells: &Cells| best_of(cells).map(|(path, _)| path.sum).unwrap();
        let mut cells = detector.coherence_level.rates.clone().map(cells_at).max_by_key(best_sum).unwrap();
        let (path, zone) = best_of(&cells).unwrap();

        let share = path.sum as f64 / detector.scale / (rows * FFT_LEN) as f64 * 25.0;
        assert!((0.75..1.05).contains(&share), "{rows} rows keep {share} of the power");
        let (frequency, slope) = cells.track(path).at(middle);
        let cells_per_turn = (2 * FFT_LEN) as f64;
        assert!(
            (frequency - 0.5123).abs() * cells_per_turn < 0.7 && (slope - drift).abs() * middle * cells_per_turn < 1.5
        );
        assert!(
            ((detector.zones.start + zone) * ZONE + ZONE / 2).abs_diff((0.5123 * cells_per_turn) as usize)
                <= ZONE / 2 + 1
        );

        cells.blank(&Mask { power: 0.04, ..Mask::along(cells.track(path)) });
        // Blanked cells keep up to 0.4 of what a tone needs, so the best sum stays above that of plain noise.
        let halfway = (detector.scale * detector.noise_sum + detector.threshold as f64) / 2.0;
        assert!((best_sum(&cells) as f64) < halfway);
    }
}

#[test]
fn paths_that_share_their_parts_have_their_plain_sums() {
    let mut random = fastrand::Rng::with_seed(1);
    for rows in [1, 5, 12, 13, 75, 130] {
        let subband = subband(rows, 0.5, 2.0 / (FFT_LEN * FFT_LEN) as f64);
        let detector = &subband.detectors[0];
        let level = &detector.coherence_level;
        let cells = Cells::new(&subband, 0, 0, |_, values| values.fill_with(|| random.u16(..)));
        let mut offsets = Vec::new();
        let mut visited = 0;
        detector.each_path(&cells.values, detector.zones.len() - 1, |path| {
            level.tree.offsets(path.index, &mut offsets);
            let cell_in = |row: usize| u64::from(cells.values[row * detector.width() + path.start + offsets[row]]);
            assert_eq!(path.sum, (0..rows).map(cell_in).sum::<u64>(), "{rows} rows: {path:?}");
            visited += 1;
            0
        });
        assert_eq!(visited, ZONE * level.indices.len() * level.tree.parts());
    }
}

#[test]
fn the_second_stage_keeps_most_of_a_bent_tones_energy_and_finds_its_track() {
    const LEN: usize = 2048;
    const AMPLITUDE: f64 = 1.0;
    for (rows, cells_per_row, sag_cells) in [(75, 9.3, 1.0), (75, -21.7, -0.6), (30, 0.4, 0.0), (6, 3.1, 0.0)] {
        let len = (rows * LEN) as f64;
        let cell = 0.5 / LEN as f64;
        let frequency_at = |n: f64| {
            0.4567 + cell * (cells_per_row * (n - len / 2.0) / LEN as f64 + sag_cells * (2.0 * n / len - 1.0).powi(2))
        };
        let mut random = fastrand::Rng::with_seed(2);
        let mut turns = 0.0;
        // Dithering lets whole numbers carry so faint a tone.
        let samples = Vec::from_iter((0..rows * LEN).map(|n| {
            let value = Complex64::from_polar(AMPLITUDE, -TAU * turns);
            turns += frequency_at(n as f64 + 0.5);
            [value.re, value.im].map(|part| (part + random.f64()).floor() as i8)
        }));
        let level = CoherenceLevel::new(LEN, rows * LEN, 24.0 * cell / LEN as f64);
        let detector = Detector::new(level.clone(), &(0.4..0.5), 1, len, PerMethod([Some(20.0), None, Some(20.0)]));
        let subband =
            Subband { samples, polarisations: 1, detectors: vec![Detector { threshold: u64::MAX, ..detector }] };
        let cells = Cells::new(&subband, 0, (cells_per_row / 4.0).round() as i64, |maker, rows| maker.fill(0, rows));

        let stage = subband.detectors[0].second_stage.as_ref().unwrap();
        let spectra = subband.short_spectra(0).unwrap();
        let line = cells.candidate_line(0).unwrap();
        let confirmation = second_stage::Confirmer::new(stage, &spectra).confirm(&level, line, |_| true);
        let energy = len * (AMPLITUDE / f64::from(NOISE_AMPLITUDE)).powi(2);
        let share = confirmation.score as f64 / second_stage::POWER_STEPS / energy;
        assert!((0.7..1.02).contains(&share), "{rows} rows keep {share} of the energy");
        let Track(points) = stage.track(&level, line, confirmation);
        assert!(points.iter().all(|&(n, frequency)| (frequency - frequency_at(n)).abs() < 0.35 * cell), "{rows} rows");
    }
}
