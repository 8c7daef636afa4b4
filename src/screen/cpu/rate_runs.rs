//! Screens a *run* of neighbouring drift rates from one padded transform, at the middle rate.
//!
//! Lengths that are searched over time have dozens of rates whose spectra differ by little more than a shift. The work
//! goes by *band*, which is a few bins of every spectrum. Each band is interpolated and searched at one rate after
//! another, so neither its cells nor its powers leave the cache. `docs/screens.md` has the argument, under "Runs of drift
//! rates".

use std::collections::HashMap;
use std::ops::Range;
use std::time::Instant;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::lanes::{Floats, LANES};
use super::padded_spectra::{FEWEST_BINS, MOST_BINS, PaddedSpectra, PaddingTransform};
use super::peak::Peak;
use super::powers::PairPowers;
use super::series::SeriesScreen;
use super::taps::{TapSolver, Taps, reach};
use super::task::PairTask;
use crate::science::Kind;
use crate::science::spectra::Chirp;
use crate::screen::margin::{interpolated_level, margin};
use crate::screen::{Profile, Stage};

/// At shorter lengths, a spectrum's taps take longer to work out than they save.
const SHORTEST_FFT_LEN: usize = 1024;

/// The padded transform costs as much as the interpolation saves at about three rates.
const FEWEST_RATES: usize = 4;

/// A longer run would save little more, and its taps would take much memory.
const MOST_RATES: usize = 128;

/// A band has about this many powers, so that they and their cells fit the second-level cache.
const BAND_POWERS: usize = 16_384;

/// With a cell of more than this many times the mean power, the margins would be too wide for the sieve.
const STRONGEST_CELL: f32 = 1000.0;

/// Takes the tasks that can share transforms out of a list, and returns them in runs.
pub fn take_runs<'a>(tasks: &mut Vec<PairTask<'a>>) -> Vec<Vec<PairTask<'a>>> {
    let may_share = |task: &mut PairTask| {
        let length = task.length();
        length.fft_len >= SHORTEST_FFT_LEN && task.wants_series() && !task.wants(Kind::Autocorr)
    };
    let mut sharing = Vec::from_iter(tasks.extract_if(.., may_share));
    sharing.sort_by_key(|task| (task.pair.length, task.pair.drift_index));

    let mut runs = Vec::new();
    while let Some(first) = sharing.first() {
        let is_near = |task: &&PairTask| {
            task.pair.length == first.pair.length
                && task.chirp().0.wrapping_sub(first.chirp().0) <= 2 * reach(task.length().fft_len)
        };
        let rates = sharing.iter().take(MOST_RATES).take_while(is_near).count();
        if rates >= FEWEST_RATES {
            runs.push(sharing.drain(..rates).collect());
        } else {
            tasks.extend(sharing.drain(..rates));
        }
    }
    runs
}

/// What the screening of runs keeps from one run to the next.
#[derive(Default)]
pub struct RunScreen {
    /// The key is an FFT length.
    by_length: HashMap<usize, (PaddingTransform, TapSolver)>,
    buffer: Vec<f32>,
}

impl RunScreen {
    /// Screens a run on the threads of the present pool. It returns `None`, and names nothing, if a signal is so strong
    /// that each rate needs a transform of its own.
    pub fn screen<S: Simd>(&mut self, simd: S, run: &[PairTask]) -> Option<Profile> {
        let first = &run[0];
        let fft_len = first.length().fft_len;
        let spectra = first.length().spectra;
        let half_span = run[run.len() - 1].chirp().0.wrapping_sub(first.chirp().0) / 2;
        let middle = Chirp(first.chirp().0.wrapping_add(half_span));
        let (transform, solver) = &*self
            .by_length
            .entry(fft_len)
            .or_insert_with(|| (PaddingTransform::new(fft_len), TapSolver::new(fft_len)));

        let start = Instant::now();
        let padded = transform.apply(simd, &first.request.search.samples, middle, &mut self.buffer);
        let error_level = padded.error_levels.iter().copied().fold(0.0, f32::max);
        if error_level > interpolated_level(STRONGEST_CELL * first.mean_power()) {
            return None;
        }
        let taps_of = |task: &PairTask| (0..spectra).map(|index| solver.taps(middle, task.chirp(), index)).collect();
        let taps = run.par_iter().map(taps_of).collect();
        let energy_of = |index: usize| first.request.search.energy(index * fft_len..(index + 1) * fft_len);
        let power_sums = (0..spectra).into_par_iter().map(|index| (energy_of(index) * fft_len as f64) as f32).collect();
        let mut profile = Profile::default();
        profile.add(Stage::Fft, fft_len, start.elapsed().as_secs_f64() * rayon::current_num_threads() as f64);

        let prepared = PreparedRun { simd, run, padded, taps, power_sums, error_level };
        let band_bins = (BAND_POWERS / spectra).next_power_of_two().clamp(FEWEST_BINS, MOST_BINS);
        let new_workspace = || (SeriesScreen::default(), vec![[0.0; LANES]; spectra * band_bins / LANES]);
        let bands = (0..fft_len / band_bins).into_par_iter().map_init(new_workspace, |(series, rows), band| {
            prepared.screen_band(band * band_bins..(band + 1) * band_bins, series, rows)
        });
        bands.collect::<Vec<_>>().into_iter().for_each(|band_profile| profile.merge(band_profile));
        Some(profile)
    }
}

/// A run with all that its bands share.
struct PreparedRun<'a, S: Simd> {
    simd: S,
    run: &'a [PairTask<'a>],
    padded: PaddedSpectra<'a>,
    /// The taps by rate, and then by spectrum.
    taps: Vec<Vec<Taps>>,
    /// The sum of each spectrum's powers, which by Parseval's theorem is the same at every rate.
    power_sums: Vec<f32>,
    /// The greatest error level of any spectrum.
    error_level: f32,
}

impl<'a, S: Simd> PreparedRun<'a, S> {
    /// Screens one band at every rate. `rows` is working space for its powers.
    fn screen_band(&self, bins: Range<usize>, series: &mut SeriesScreen<'a>, rows: &mut [Floats]) -> Profile {
        let mut profile = Profile::default();
        for (task, taps) in self.run.iter().zip(&self.taps).take_while(|(task, _)| task.should_continue()) {
            profile.time(Stage::Interpolation, task.length().fft_len, || {
                self.simd.vectorize(
                    #[inline(always)]
                    || self.interpolate_band(task, taps, &bins, rows.as_flattened_mut()),
                )
            });
            let strips = bins.len() / LANES;
            let powers = PairPowers {
                rows,
                pitch: strips,
                first_strip: bins.start / LANES,
                strip_count: strips,
                order: None,
                error_level: self.error_level,
            };
            series.screen(task, powers, &mut profile);
        }
        profile
    }

    /// Writes one rate's powers in a band, and names the spectra that may have a spike there.
    #[inline(always)]
    fn interpolate_band(&self, task: &PairTask, taps: &[Taps], bins: &Range<usize>, powers: &mut [f32]) {
        let fft_len = task.length().fft_len as f32;
        for (spectrum, (taps, powers)) in taps.iter().zip(powers.chunks_exact_mut(bins.len())).enumerate() {
            let mut greatest = self.padded.interpolate(self.simd, spectrum, taps, bins.start, powers);
            if bins.start == 0 {
                greatest = Peak::of(powers).greatest;
            }
            let sum = self.power_sums[spectrum];
            let margin = margin(sum / fft_len, self.padded.error_levels[spectrum]);
            task.name_if_high(Kind::Spike, spectrum, Peak { sum, greatest }, margin);
        }
    }
}
