//! Screens a *bundle* of neighbouring drift rates from one padded transform, at the middle rate.
//!
//! Lengths that are searched over time have dozens of rates whose spectra differ by little more than a shift. The work
//! goes by *span*, which is a few bins of every spectrum. Each span is interpolated and searched at one rate after
//! another, so neither its cells nor its powers leave the cache. `docs/screens.md` has the argument, under "Bundles of drift
//! rates".

use std::array::from_fn;
use std::collections::HashMap;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::bundle_taps::{TapSolver, Taps};
use super::lanes::{Floats, LANES};
use super::padded_spectra::{PaddedSpectra, PaddingTransform, SPAN_BINS};
use super::peak::Peak;
use super::powers::PairPowers;
use super::series::SeriesScreen;
use super::task::PairTask;
use crate::science::Kind;
use crate::science::spectra::Chirp;
use crate::screen::margin::{interpolated_level, margin};
use crate::screen::{Profile, Stage};

/// Each spectrum's cells in a span are interpolated for this many rates while they are in the first-level cache.
const RATES_AT_ONCE: usize = 4;

/// With a cell of more than this many times the mean power, the margins would be too wide for the sieve.
const STRONGEST_CELL: f32 = 1000.0;

/// What the screening of bundles keeps from one bundle to the next.
#[derive(Default)]
pub struct BundleScreen {
    /// The key is an FFT length.
    by_length: HashMap<usize, (PaddingTransform, TapSolver)>,
    buffer: Vec<f32>,
}

impl BundleScreen {
    /// Screens a bundle on the threads of the present pool. It returns `None`, and names nothing, if a signal is so strong
    /// that each rate needs a transform of its own.
    pub fn screen<S: Simd>(&mut self, simd: S, bundle: &[PairTask]) -> Option<Profile> {
        let first = &bundle[0];
        let fft_len = first.length().fft_len;
        let spectra = first.length().spectra;
        let half_width = bundle[bundle.len() - 1].chirp().0.wrapping_sub(first.chirp().0) / 2;
        let middle = Chirp(first.chirp().0.wrapping_add(half_width));
        let (transform, solver) = &*self
            .by_length
            .entry(fft_len)
            .or_insert_with(|| (PaddingTransform::new(fft_len), TapSolver::new(fft_len)));

        // A profile adds up the time of all the threads.
        let start = Instant::now();
        let padded = transform.apply(simd, &first.request.search.samples, middle, &mut self.buffer);
        let error_level = padded.error_levels.iter().copied().fold(0.0, f32::max);
        if error_level > interpolated_level(STRONGEST_CELL * first.mean_power()) {
            return None;
        }
        let taps_of = |task: &PairTask| (0..spectra).map(|index| solver.taps(middle, task.chirp(), index)).collect();
        let taps = bundle.par_iter().map(taps_of).collect();
        let spike_tests = (0..spectra).map(|index| SpikeTest::new(first, index, padded.error_levels[index])).collect();
        let mut profile = Profile::default();
        profile.add(Stage::Fft, fft_len, start.elapsed().as_secs_f64() * rayon::current_num_threads() as f64);

        let prepared = PreparedBundle { simd, bundle, padded, taps, spike_tests, error_level };
        let new_workspace = || (SeriesScreen::default(), from_fn(|_| vec![SpanRow::zeroed(); spectra]));
        // The work goes by span and then by batch of rates, so that the batches take turns on cells that stay in cache.
        let batches = bundle.len().div_ceil(RATES_AT_ONCE);
        let screen = |(series, span_powers): &mut _, index: usize| {
            prepared.screen_span(index / batches * SPAN_BINS, index % batches * RATES_AT_ONCE, series, span_powers)
        };
        let profiles = (0..fft_len / SPAN_BINS * batches).into_par_iter().map_init(new_workspace, screen);
        profiles.collect::<Vec<_>>().into_iter().for_each(|batch_profile| profile.merge(batch_profile));
        Some(profile)
    }
}

/// What it takes for one spectrum to be named for a spike. It is the same at every rate of a bundle.
struct SpikeTest {
    /// The sum of the spectrum's powers, by Parseval's theorem.
    sum: f32,
    margin: f32,
    /// A power under this is too low by far, which is quicker to test.
    least_power: f32,
}

impl SpikeTest {
    fn new(task: &PairTask, spectrum: usize, error_level: f32) -> Self {
        let fft_len = task.length().fft_len;
        let mean_power = task.request.search.energy(spectrum * fft_len..(spectrum + 1) * fft_len) as f32;
        let margin = margin(mean_power, error_level);
        let least_power = 0.99 * task.request.floor(Kind::Spike) * mean_power / (1.0 + margin);
        Self { sum: mean_power * fft_len as f32, margin, least_power }
    }
}

/// One spectrum's powers in a span.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct SpanRow {
    powers: [f32; SPAN_BINS],
    /// This keeps a bin's powers from all falling into one set of the cache.
    spare: Floats,
}

/// A span's powers, by rate and then by spectrum.
type SpanPowers = [Vec<SpanRow>; RATES_AT_ONCE];

/// A bundle with all that its bands share.
struct PreparedBundle<'a, S: Simd> {
    simd: S,
    bundle: &'a [PairTask<'a>],
    padded: PaddedSpectra<'a>,
    /// The taps by rate, and then by spectrum.
    taps: Vec<Vec<Taps>>,
    spike_tests: Vec<SpikeTest>,
    /// The greatest error level of any spectrum.
    error_level: f32,
}

impl<'a, S: Simd> PreparedBundle<'a, S> {
    /// Screens one span at a batch of rates. `span_powers` is working space.
    fn screen_span(
        &self,
        first_bin: usize,
        first_rate: usize,
        series: &mut SeriesScreen<'a>,
        span_powers: &mut SpanPowers,
    ) -> Profile {
        let mut profile = Profile::default();
        let tasks = &self.bundle[first_rate..];
        if !tasks[0].should_continue() {
            return profile;
        }
        profile.time(Stage::Interpolation, tasks[0].length().fft_len, || {
            self.simd.vectorize(
                #[inline(always)]
                || self.interpolate_span(tasks, &self.taps[first_rate..], first_bin, span_powers),
            )
        });
        for (task, rows) in tasks.iter().zip(span_powers) {
            let powers = PairPowers {
                rows: bytemuck::cast_slice(rows),
                pitch: size_of::<SpanRow>() / size_of::<Floats>(),
                first_strip: first_bin / LANES,
                strip_count: SPAN_BINS / LANES,
                order: None,
                error_level: self.error_level,
            };
            series.screen(task, powers, &mut profile);
        }
        profile
    }

    /// Writes a span's powers at the first few of some rates, and names the spectra that may have a spike there.
    #[inline(always)]
    fn interpolate_span(&self, tasks: &[PairTask], taps: &[Vec<Taps>], first_bin: usize, span_powers: &mut SpanPowers) {
        for (spectrum, &SpikeTest { sum, margin, least_power }) in self.spike_tests.iter().enumerate() {
            for ((task, taps), rows) in tasks.iter().zip(taps).zip(&mut *span_powers) {
                let powers = &mut rows[spectrum].powers;
                let greatest = self.padded.interpolate(self.simd, spectrum, &taps[spectrum], first_bin, powers);
                if greatest >= least_power {
                    let greatest = if first_bin == 0 { Peak::of(powers).greatest } else { greatest };
                    task.name_if_high(Kind::Spike, spectrum, Peak { sum, greatest }, margin);
                }
            }
        }
    }
}
