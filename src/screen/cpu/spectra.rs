//! Turns a pair's samples into powers, and names the spectra that may hold a spike or an autocorrelation.
//!
//! Short spectra go through rustfft, and long ones through [`LongFft`]. The code is generic over the width of SIMD,
//! which the [`Transforms`] trait hides from the rest of the screen.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::autocorr::CosineTransform;
use super::buffers::{AlignedFloats, CACHE_LINE_BYTES, aligned_at_least, at_least};
use super::bundle_screen::BundleScreen;
use super::coarse_groups::{CoarseGroup, Grouping};
use super::coarse_pass::CoarsePeakFinder;
use super::envelope::Envelope;
use super::fft::LongFft;
use super::lanes::LANES;
use super::long_spectra::{LongSpectrum, LongSpectrumScratch, SamplesByColumn};
use super::powers::PairPowers;
use super::series::SeriesScreen;
use super::short_spectra::{dechirp, take_powers};
use super::task::PairTask;
use crate::science::{Kind, Length, Search};
use crate::screen::coarse_pass::{CoarsePass, CoarsePeak};
use crate::screen::margin::MARGIN;
use crate::screen::rate_groups::{GROUP_RATES, MIDDLE_MEMBER};
use crate::screen::{Profile, Stage};
use crate::system::lock;

/// Short spectra are transformed this many samples at a time. A long one has at least this many, and goes alone.
const CHUNK_SAMPLES: usize = 2048;

/// The transforms for one width of SIMD.
pub trait Transforms: Send + Sync {
    /// Plans the transforms of some lengths, and lays out a range of the samples. Only those can then be transformed.
    fn prepare(&mut self, search: &Arc<Search>, samples: Range<usize>, lengths: &[&Length]);

    /// Names a task's spikes and autocorrelations, and then hands its powers to the searches over time.
    fn screen(&self, task: &PairTask, profile: &mut Profile);

    /// Does the same for a bundle of drift rates, unless it returns `None`. See [`BundleScreen::screen`].
    fn screen_bundle(&mut self, bundle: &[PairTask]) -> Option<Profile>;

    /// Computes one spectrum's coarse peak for each member of a group that has a rate.
    fn coarse_peaks(
        &self,
        coarse_pass: &CoarsePass,
        grouping: &Grouping,
        group: CoarseGroup,
        spectrum: usize,
        profile: &mut Profile,
    ) -> [CoarsePeak; GROUP_RATES];
}

pub fn transforms(level: Level) -> Box<dyn Transforms> {
    dispatch!(level, simd => Box::new(SimdTransforms::new(simd)) as Box<dyn Transforms>)
}

enum SpectrumTransform<S: Simd> {
    Short(Arc<dyn Fft<f32>>),
    Long { fft: Box<LongFft<S>>, envelope: Box<Envelope<S>> },
}

/// The transforms of one FFT length.
struct LengthTransforms<S: Simd> {
    spectrum: SpectrumTransform<S>,
    autocorr: Option<CosineTransform<S>>,
}

impl<S: Simd> LengthTransforms<S> {
    fn new(simd: S, length: &Length) -> Self {
        let fft_len = length.fft_len;
        let spectrum = match LongFft::new(simd, fft_len).filter(|_| fft_len >= CHUNK_SAMPLES) {
            Some(fft) => SpectrumTransform::Long { envelope: Box::new(Envelope::new(&fft)), fft: Box::new(fft) },
            None => SpectrumTransform::Short(FftPlanner::new().plan_fft_inverse(fft_len)),
        };
        Self { spectrum, autocorr: length.autocorrs.then(|| CosineTransform::new(simd, fft_len)) }
    }
}

/// The buffers that one thread works in.
struct SpectraWorkspace<S: Simd> {
    /// Only the coarse pass needs the second.
    long_scratch: [LongSpectrumScratch<S>; 2],
    short_values: Vec<Complex32>,
    short_scratch: Vec<Complex32>,
    powers: AlignedFloats,
}

impl<S: Simd> SpectraWorkspace<S> {
    fn new() -> Self {
        Self {
            long_scratch: Default::default(),
            short_values: Vec::new(),
            short_scratch: Vec::new(),
            powers: AlignedFloats::new(CACHE_LINE_BYTES),
        }
    }
}

struct SimdTransforms<S: Simd> {
    simd: S,
    /// The key is an FFT length, and whether it has the autocorrelation.
    by_length: HashMap<(usize, bool), LengthTransforms<S>>,
    /// The samples that were last prepared.
    samples: SamplesByColumn<S>,
    /// The search that those samples come from.
    prepared_search: Weak<Search>,
    idle_workspaces: Mutex<Vec<SpectraWorkspace<S>>>,
    bundles: BundleScreen,
}

impl<S: Simd> SimdTransforms<S> {
    fn new(simd: S) -> Self {
        Self {
            simd,
            by_length: HashMap::new(),
            samples: SamplesByColumn::new(simd, &[], 0..0),
            prepared_search: Weak::new(),
            idle_workspaces: Mutex::default(),
            bundles: BundleScreen::default(),
        }
    }

    fn with_workspace<T>(&self, work: impl FnOnce(&mut SpectraWorkspace<S>) -> T) -> T {
        let mut workspace = lock(&self.idle_workspaces).pop().unwrap_or_else(SpectraWorkspace::new);
        let outcome = work(&mut workspace);
        lock(&self.idle_workspaces).push(workspace);
        outcome
    }

    /// Transforms a task's spectra a chunk at a time, and names their peaks. Without a search over time, each chunk's
    /// powers overwrite those of the last, and so stay in cache.
    fn screen_spectra<'a>(
        &self,
        task: &PairTask,
        workspace: &'a mut SpectraWorkspace<S>,
        profile: &mut Profile,
    ) -> PairPowers<'a> {
        let search = &task.request.search;
        let &Length { fft_len, autocorrs, .. } = task.length();
        let chunk_len = CHUNK_SAMPLES.max(fft_len);
        let pitch = PairPowers::pitch_for(fft_len);
        let floats_per_spectrum = pitch * LANES;
        let chirp = task.chirp();
        let kept_spectra = if task.wants_series() { search.samples.len() } else { chunk_len } / fft_len;
        let SpectraWorkspace { long_scratch: [scratch, _], short_values, short_scratch, powers } = workspace;
        let powers = aligned_at_least(powers, kept_spectra * floats_per_spectrum);
        let transforms = &self.by_length[&(fft_len, autocorrs)];
        let order =
            if let SpectrumTransform::Long { fft, .. } = &transforms.spectrum { Some(fft.order()) } else { None };

        let name_spike = |spectrum, peak| task.name_if_high(Kind::Spike, spectrum, peak, MARGIN);

        let start = Instant::now();
        let mut autocorr_profile = Profile::default();
        let wanted = task.spectra.start * fft_len..task.spectra.end * fft_len;
        for (first_sample, samples) in wanted.clone().step_by(chunk_len).zip(search.samples[wanted].chunks(chunk_len)) {
            let first_spectrum = first_sample / fft_len;
            let first_float = first_spectrum % kept_spectra * floats_per_spectrum;
            let chunk_powers = &mut powers[first_float..][..samples.len() / fft_len * floats_per_spectrum];
            match &transforms.spectrum {
                SpectrumTransform::Long { fft, .. } => {
                    let spectrum = LongSpectrum { fft, samples: &self.samples, chirp, first_sample };
                    name_spike(first_spectrum, spectrum.transform::<false>(false, scratch, chunk_powers));
                }
                SpectrumTransform::Short(fft) => {
                    let values = at_least(short_values, samples.len());
                    dechirp(self.simd, samples, chirp, first_sample, values);
                    fft.process_with_scratch(values, at_least(short_scratch, fft.get_inplace_scratch_len()));
                    let spectra = values.chunks(fft_len).zip(chunk_powers.chunks_mut(floats_per_spectrum));
                    for (index, (bins, powers)) in spectra.enumerate() {
                        name_spike(first_spectrum + index, take_powers(self.simd, bins, powers));
                    }
                }
            }
            let Some(autocorr) = transforms.autocorr.as_ref().filter(|_| task.wants(Kind::Autocorr)) else { continue };
            autocorr_profile.time(Stage::Autocorr, fft_len, || {
                for (index, powers) in chunk_powers.chunks(floats_per_spectrum).enumerate() {
                    let peak = autocorr.peak(&powers[..fft_len], order, &mut scratch.bins);
                    task.name_if_high(Kind::Autocorr, first_spectrum + index, peak, MARGIN);
                }
            });
        }
        let autocorr_seconds: f64 = autocorr_profile.seconds.values().sum();
        profile.add(Stage::Fft, fft_len, start.elapsed().as_secs_f64() - autocorr_seconds);
        profile.merge(autocorr_profile);
        let (rows, _) = powers.as_chunks();
        PairPowers {
            rows,
            pitch,
            first_strip: 0,
            strip_count: fft_len.div_ceil(LANES),
            order,
            error_level: task.mean_power(),
        }
    }
}

impl<S: Simd> Transforms for SimdTransforms<S> {
    fn prepare(&mut self, search: &Arc<Search>, samples: Range<usize>, lengths: &[&Length]) {
        for length in lengths {
            let key = (length.fft_len, length.autocorrs);
            self.by_length.entry(key).or_insert_with(|| LengthTransforms::new(self.simd, length));
        }
        if self.prepared_search.as_ptr() != Arc::as_ptr(search) || self.samples.held != samples {
            self.samples = SamplesByColumn::new(self.simd, &search.samples, samples);
            self.prepared_search = Arc::downgrade(search);
        }
    }

    fn screen(&self, task: &PairTask, profile: &mut Profile) {
        self.with_workspace(|workspace| {
            let powers = self.screen_spectra(task, workspace, profile);
            SeriesScreen::default().screen(task, powers, profile);
        });
    }

    fn screen_bundle(&mut self, bundle: &[PairTask]) -> Option<Profile> {
        self.bundles.screen(self.simd, bundle)
    }

    fn coarse_peaks(
        &self,
        coarse_pass: &CoarsePass,
        grouping: &Grouping,
        group: CoarseGroup,
        spectrum: usize,
        profile: &mut Profile,
    ) -> [CoarsePeak; GROUP_RATES] {
        let &Length { fft_len, autocorrs, .. } = coarse_pass.length();
        let transform = &self.by_length[&(fft_len, autocorrs)].spectrum;
        let chirps = group.map(|rate| rate.map(|rate| coarse_pass.chirps[rate]));
        let (SpectrumTransform::Long { fft, envelope }, Some(chirp)) = (transform, chirps[MIDDLE_MEMBER]) else {
            return [CoarsePeak::UNKNOWN; GROUP_RATES];
        };
        let spectrum = LongSpectrum { fft, samples: &self.samples, chirp, first_sample: spectrum * fft_len };
        self.with_workspace(|SpectraWorkspace { long_scratch: scratch, powers, .. }| {
            let finder = CoarsePeakFinder { spectrum, grouping, envelope: autocorrs.then_some(envelope), scratch };
            finder.find(chirps, aligned_at_least(powers, 2 * GROUP_RATES * fft_len), profile)
        })
    }
}
