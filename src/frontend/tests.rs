//! Tests each stage of the front end by itself, against what theory expects of it.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

use super::blanking::Blanker;
use super::bursts::BurstFinder;
use super::channeliser::{ALIAS_FREE, BINS, Channeliser, Filter, FilterBank, PIECE, USABLE};
use super::conditioning::{condition, filler_noise};
use super::piece::Piece;
use super::slice::Slice;
use super::subband_frames::SubbandFrames;
use super::tile_frames::TileFrames;
use super::tile_grid::{TileGrid, TileInput};
use crate::science::spectra::narrow;
use crate::science::synth::noise;
use crate::science::tones::NOISE_AMPLITUDE;
use crate::testing::{self, pieces_of, whitener_of};

fn mean_power(samples: &[Complex32]) -> f64 {
    samples.iter().map(|sample| f64::from(sample.norm_sqr())).sum::<f64>() / samples.len() as f64
}

/// Reads an endless tone of power 1, whose frequency is in turns per sample.
fn tone_reader(frequency: f64) -> impl Fn(u64, &mut [Complex32]) -> std::io::Result<usize> + Sync {
    move |first, out| {
        for (n, sample) in (first..).zip(out) {
            *sample = narrow(Complex64::cis(TAU * (frequency * n as f64).fract()));
        }
        Ok(0)
    }
}

/// A tile of some samples for a tone of power 1. The tone's `offset` from the centre is a share of the tile's rate.
fn tile_of_tone(grid: TileGrid, subband: i64, offset: f64, len: usize) -> Vec<Complex32> {
    let read = tone_reader(subband as f64 / grid.subbands() as f64 + offset / grid.decimation as f64);
    let cut_slice = |slice: &Slice, take: &mut dyn FnMut(&[Piece])| {
        let mut pieces = bytemuck::zeroed_vec(slice.len());
        slice.cut(&|_, first, out| read(first, out), &mut pieces).inspect(|_| take(&pieces))
    };
    let bursts = BurstFinder::new(1 << 40, 1e4).switched(false);
    let input = TileInput { read: &read, cut_slice: &cut_slice, bursts, rate_hz: 1e4, first_sample: 0 };
    let mut tiles = [vec![Complex32::ZERO; len]];
    grid.cut(&input, &[subband], &mut tiles, &|| true).unwrap().unwrap();
    let [tile] = tiles;
    tile
}

#[test]
fn a_tile_is_flat_in_its_middle_and_aliases_into_that_are_120_db_down() {
    for rate in [30e3, 240e3] {
        let grid = TileGrid::new(rate, 1 << 30);
        let decibels = |offset| 10.0 * mean_power(&tile_of_tone(grid, 1, offset, PIECE)).log10();
        for offset in (-42..=42).map(|step| f64::from(step) / 42.0 * ALIAS_FREE) {
            assert!(decibels(offset).abs() < 1e-4, "{rate}: {} dB at {offset}", decibels(offset));
            for alias in (1..grid.decimation).map(|rates_away| offset + rates_away as f64) {
                assert!(decibels(alias) < -120.0, "{rate}: {} dB at {alias}", decibels(alias));
            }
        }
    }
}

#[test]
fn a_tone_turns_evenly_through_a_tile() {
    // These tiles span several slices. They are conjugated, and have their centre at half a turn per sample.
    for (rate, subband) in [(90e3, -5), (8e3, 0)] {
        let samples = tile_of_tone(TileGrid::new(rate, 1 << 30), subband, 0.3, 300_000);
        for pair in samples.windows(2) {
            assert!((f64::from((pair[1] / pair[0]).arg()) / TAU - 0.2).abs() < 1e-5);
        }
    }
}

#[test]
fn a_tiles_frames_add_up_to_its_samples() {
    let samples: Vec<_> = (0..4096).map(|n| narrow(noise(1, n))).collect();
    let frames = TileFrames::new(samples.len());
    let mut joined = vec![Complex32::ZERO; samples.len()];
    frames.add_up(&mut joined, |index, frame, _| {
        frames.spectrum(&samples, index, frame);
        frames.stft.transform_back(frame);
    });
    let len = frames.stft.len();
    assert!((len..samples.len() - len).all(|n| (joined[n] - samples[n]).norm() < 1e-5));
}

#[test]
fn conditioning_measures_a_carrier_and_leaves_plain_noise() {
    const SAMPLES: i64 = 1 << 17;
    const FFT_LEN: usize = 1 << 15;
    let frequency = 0.3;
    let drift = 2e-8;
    // Tiles hold the conjugate of baseband.
    let carrier = |n: f64| Complex64::cis(-TAU * (frequency * n + drift * n * n / 2.0));
    let samples: Vec<_> = (0..SAMPLES).map(|n| narrow(7.0 * (noise(1, n) + 3.0 * carrier(n as f64)))).collect();
    let conditioned =
        condition(samples.clone(), mean_power(&samples), FFT_LEN, 0.0, &filler_noise(samples.len())).unwrap();

    let [found] = &conditioned.carriers[..] else { panic!("{:?}", conditioned.carriers) };
    let bins = FFT_LEN as f64;
    assert!(
        found.track.is_some() && (found.frequency - frequency - drift * found.time).abs() * bins < 1.0,
        "{found:?}"
    );
    assert!(
        (found.drift - drift).abs() * bins * bins < 1.0 && (0.4..1.1).contains(&(found.power / 9.0 / bins)),
        "{found:?}"
    );
    assert!((mean_power(&conditioned.samples) - 1.0).abs() < 0.05);
    assert!(condition(vec![Complex32::ZERO; 4096], 0.0, 1024, 0.0, &[]).is_none());
}

const LOWEST_BIN: i64 = -3 * FilterBank::GRID as i64;

/// Some pieces of a subband for tones, for an input tone of power 1. The tone's `frequency` is in turns per subband
/// sample, so the subband spans 0 to 1.
fn subband_of_tone(bank: &FilterBank, pieces: usize, frequency: f64) -> Vec<Complex32> {
    let read = tone_reader((LOWEST_BIN as f64 + frequency * BINS as f64) / bank.block_len as f64);
    let mut channeliser =
        Channeliser::new(bank, Blanker::new(&read, BurstFinder::new(1 << 40, 1e4)), bank.block_len as u64);
    let mut samples = Vec::new();
    for piece in 0..pieces {
        channeliser.load(piece).unwrap();
        samples.extend(channeliser.piece(LOWEST_BIN));
    }
    samples
}

#[test]
fn what_lies_outside_a_subband_for_tones_is_120_db_down() {
    let bank = FilterBank::new(FilterBank::block_len_for(4.0), Filter::WITHOUT_ALIASES);
    // The highest sidelobes lie next to the edges, so the steps are finest there.
    let distances = (0..60).map(|step| f64::from(step) * 0.0005).chain((1..40).map(|step| f64::from(step) * 0.037));
    let gain_db = |frequency: f64| 10.0 * mean_power(&subband_of_tone(&bank, 1, frequency)).log10();
    let worst_db = distances.flat_map(|distance| [-distance, 1.0 + distance]).map(gain_db).fold(f64::MIN, f64::max);
    assert!(worst_db < -120.0, "{worst_db} dB");
}

#[test]
fn a_usable_tone_keeps_its_power_and_its_phase_from_piece_to_piece() {
    let bank = FilterBank::new(FilterBank::block_len_for(4.0), Filter::WITHOUT_ALIASES);
    for step in 0..=47 {
        let frequency = USABLE.start + (USABLE.end - USABLE.start) * f64::from(step) / 47.0;
        let samples = subband_of_tone(&bank, 3, frequency);
        assert!(10.0 * mean_power(&samples).log10().abs() < 0.15, "{} at {frequency}", mean_power(&samples));
        for (n, sample) in samples.iter().enumerate() {
            let expected = samples[0] * narrow(Complex64::cis(TAU * frequency * n as f64));
            assert!((sample - expected).norm() < 1e-5, "{sample} for {expected} at {frequency}");
        }
    }
}

#[test]
fn a_subbands_frames_add_up_to_its_samples() {
    let samples = testing::noise(5 * PIECE, 1);
    let frames = SubbandFrames::new(pieces_of(&samples), 256);
    let mut frame = frames.stft.new_frame();
    // The first frame starts one hop before sample 0.
    let mut joined = vec![Complex32::ZERO; (frames.count() + 1) * frames.stft.hop()];
    for index in 0..frames.count() {
        frames.spectrum(index, &mut frame);
        frames.stft.transform_back(&mut frame);
        for (sum, value) in joined[index * frames.stft.hop()..].iter_mut().zip(&*frame.values) {
            *sum += value / frames.stft.len() as f32;
        }
    }
    // Frames are conjugated, and scaled so that the largest part of any sample is 1.
    let largest = samples.iter().map(|sample| sample.re.abs().max(sample.im.abs())).fold(0.0, f32::max);
    for (sum, sample) in joined[frames.stft.hop()..].iter().zip(&samples) {
        assert!((sum - sample.conj() / largest).norm() < 1.0 / f32::from(i16::MAX), "{sum} for {sample}");
    }
}

/// Adding this share of each sample to the next tilts white noise by 5 dB across the band.
const ECHO: f32 = 0.3;

fn shaped_noise(count: usize) -> Vec<Complex32> {
    testing::noise(count + 1, 1).windows(2).map(|pair| pair[1] + ECHO * pair[0]).collect()
}

#[test]
fn the_noise_level_is_good_to_three_parts_in_a_thousand_in_a_flat_band_and_to_five_in_a_shaped_one() {
    for (echo, most_error) in [(0.0, 0.003), (ECHO, 0.005)] {
        // A shorter subband has too few powers to smooth over.
        let samples = if echo == 0.0 { testing::noise(3 << 19, 1) } else { shaped_noise(3 << 19) };
        let frames = SubbandFrames::new(pieces_of(&samples), 2048);
        let levels = frames.noise().unwrap();
        let error_in = |bin: usize| {
            let response = 1.0 + f64::from(echo) * Complex64::cis(-TAU * bin as f64 / frames.stft.len() as f64);
            frames.sample_noise(levels.bandpass[bin].level) / response.norm_sqr() - 1.0
        };
        // These are the usable bins.
        let errors: Vec<f64> = (103..1945).map(error_in).collect();
        let rms = (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt();
        assert!(rms < most_error, "{rms} with an echo of {echo}");
    }
}

#[test]
fn whitening_makes_noise_flat_in_frequency_and_in_time() {
    const SAMPLES: usize = 1 << 18;
    let mut samples = shaped_noise(SAMPLES);
    for (n, sample) in samples.iter_mut().enumerate() {
        *sample *= 40.0 + 15.0 * n as f32 / SAMPLES as f32;
    }
    let mut flattened = vec![[0; 2]; SAMPLES];
    whitener_of(&samples, 1024).flatten(&mut flattened);
    let white: Vec<_> =
        flattened.iter().map(|&[re, im]| Complex32::new(re.into(), im.into()) / NOISE_AMPLITUDE).collect();

    // Each figure may be off by four times what chance gives it in truly white noise.
    for quarter in white.chunks(SAMPLES / 4) {
        let power = mean_power(quarter);
        assert!((power - 1.0).abs() < 4.0 / (quarter.len() as f64).sqrt(), "{power}");
    }
    for lag in 1..=3 {
        let products = white.iter().zip(&white[lag..]).map(|(earlier, later)| later * earlier.conj());
        let correlation = products.sum::<Complex32>().norm() / SAMPLES as f32;
        assert!(correlation < 4.0 / (SAMPLES as f32).sqrt(), "{correlation} at lag {lag}");
    }
}
