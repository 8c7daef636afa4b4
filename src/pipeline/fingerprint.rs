//! SHA-256 hashes that tell one search from another.
//!
//! Stored searches, shards and campaigns are found by these hashes, so what goes into them, and its order, must never
//! change.

use std::io;
use std::ops::Range;

use num_complex::Complex32;
use sha2::{Digest, Sha256};

use super::filterbank::FilterbankPlan;
use super::masks::Masks;
use super::options::Shard;
use super::plan::SearchPlan;
use super::request::{freeze_options, shape_of};
use super::tiling::Tiling;
use super::tones::TonePlan;
use crate::error::Error;
use crate::format::saved::Fingerprint;
use crate::input::{Filterbank, Recording, Revision, Samples};

/// The number of samples, or of powers, that are hashed at each place.
const EXCERPT_LEN: usize = 256;

/// Covers every number that decides the hits, and a few samples from each stretch. Those show whether the file is read
/// in the same way, but not whether it has changed.
pub fn of_plan(plan: &SearchPlan) -> Result<Fingerprint, Error> {
    let hash = hash_of_tiles(plan, &plan.tilings, plan.options.kinds.0).and_then(|hash| finish_with_tones(hash, plan));
    hash.map_err(Error::reading(&plan.recording.path))
}

/// The fingerprint that a search for the same tones, and for nothing else, would have.
pub fn of_tones(plan: &SearchPlan) -> Result<Fingerprint, Error> {
    let hash = hash_of_tiles(plan, &[], [false; 5]).and_then(|hash| finish_with_tones(hash, plan));
    hash.map_err(Error::reading(&plan.recording.path))
}

/// The fingerprint under which version 1 of the saved state is found. That version has only the tiles of the first
/// polarisation, whose tilings come first.
pub fn of_plan_v1(plan: &SearchPlan) -> Result<Fingerprint, Error> {
    let mut by_polarisation =
        plan.tilings.chunk_by(|a, b| a.samples.stream().id.polarisation == b.samples.stream().id.polarisation);
    let hash = hash_of_tiles(plan, by_polarisation.next().unwrap_or_default(), plan.options.kinds.0);
    Ok(hash.map_err(Error::reading(&plan.recording.path))?.finalize().into())
}

/// Covers what a search was asked to do and how its recording is read, but not how it was planned. A saved state is
/// found by this.
pub fn of_request(plan: &SearchPlan) -> Result<Fingerprint, Error> {
    let recording = &plan.recording;
    let hash = || {
        let request = (shape_of(&recording.content), freeze_options(plan));
        let mut hash = Sha256::new().chain_update(postcard::to_stdvec(&request).map_err(io::Error::other)?);
        for samples in recording.runs() {
            let mut excerpt = vec![Complex32::ZERO; samples.run().samples.min(EXCERPT_LEN as u64) as usize];
            samples.read_excerpt((samples.run().samples - excerpt.len() as u64) / 2, &mut excerpt)?;
            add_samples(&mut hash, &excerpt);
        }
        if let Some(source) = recording.filterbank() {
            add_powers(&mut hash, source, source.spectra / 2, &(0..source.channels))?;
        }
        add_doppler_curves(&mut hash, recording);
        Ok(hash.finalize().into())
    };
    hash().map_err(Error::reading(&recording.path))
}

/// Tells a plan's search of one revision of its recording from its search of any other.
pub fn of_revision(of_plan: Fingerprint, revision: &Revision) -> Fingerprint {
    let mut hash = Sha256::new().chain_update(of_plan);
    match revision.checksum {
        Some(checksum) => hash.update(checksum.to_le_bytes()),
        None => revision.modified.iter().for_each(|time| hash.update(time.to_le_bytes())),
    }
    hash.finalize().into()
}

/// Tells the shards of a search apart.
pub fn of_shard(of_whole: Fingerprint, shard: Shard) -> Fingerprint {
    if !shard.is_partial() {
        return of_whole;
    }
    let mut hash = Sha256::new().chain_update(of_whole);
    add_integers(&mut hash, &[shard.number as u64, shard.count as u64]);
    hash.finalize().into()
}

/// Starts a hash with the options and the tilings.
fn hash_of_tiles(plan: &SearchPlan, tilings: &[Tiling], kinds: [bool; 5]) -> io::Result<Sha256> {
    let options = &plan.options;
    let threshold = options.threshold.unwrap_or(0.0);
    let crossing_s = options.beam_crossing_s.unwrap_or(0.0);
    let mut hash = Sha256::new();
    add_floats(&mut hash, &[options.max_drift, threshold, crossing_s, *options.hz.start(), *options.hz.end()]);
    hash.update(kinds.map(u8::from));
    if options.masks != Masks::default() {
        for range in &options.masks.excluded {
            add_floats(&mut hash, &[*range.start(), *range.end()]);
        }
        add_floats(&mut hash, &[options.masks.min_drift]);
    }
    let mut excerpt = [Complex32::ZERO; EXCERPT_LEN];
    for tiling in tilings {
        // The start is hashed as that of a filter with an even number of taps, which lies half a sample earlier.
        let first_sample = tiling.stretch_starts[0] as f64 + (tiling.grid.delay() as f64 - 0.5).max(0.0);
        let start_s = tiling.samples.run().start_s + first_sample / tiling.samples.stream().rate;
        add_floats(&mut hash, &[tiling.rate(), tiling.center_hz(0), start_s, tiling.tile_len as f64]);
        for &start in &tiling.stretch_starts {
            let middle = start + (tiling.tile_len * tiling.grid.decimation - EXCERPT_LEN) as u64 / 2;
            tiling.samples.read_excerpt(middle, &mut excerpt)?;
            add_integers(&mut hash, &[start]);
            add_samples(&mut hash, &excerpt);
        }
    }
    Ok(hash)
}

fn finish_with_tones(mut hash: Sha256, plan: &SearchPlan) -> io::Result<Fingerprint> {
    add_floats(&mut hash, &[plan.options.coherence_s, plan.options.integration_s]);
    if let Some(tones) = plan.voltage_tones() {
        add_voltage_tones(&mut hash, tones)?;
    }
    if let Some(fine_channels) = plan.recording.options.fine_channels {
        add_integers(&mut hash, &[fine_channels as u64]);
    }
    if let Some(filterbank) = plan.filterbank() {
        add_filterbank(&mut hash, filterbank)?;
    }
    add_doppler_curves(&mut hash, &plan.recording);
    Ok(hash.finalize().into())
}

fn add_voltage_tones(hash: &mut Sha256, plan: &TonePlan) -> io::Result<()> {
    let mut excerpt = [Complex32::ZERO; EXCERPT_LEN];
    for stretch in &plan.stretches {
        let timeline = &stretch.timeline;
        add_floats(hash, &[timeline.rate, timeline.center_hz, stretch.start_s(), stretch.len() as f64]);
        for polarisation in 0..timeline.polarisations() {
            for offset in [0, (stretch.len() - EXCERPT_LEN as u64) / 2] {
                timeline.read_with(
                    Samples::read_excerpt,
                    polarisation,
                    stretch.samples.start + offset,
                    &mut excerpt,
                )?;
                add_samples(hash, &excerpt);
            }
        }
    }
    Ok(())
}

fn add_filterbank(hash: &mut Sha256, plan: &FilterbankPlan) -> io::Result<()> {
    let source = &plan.source;
    add_floats(hash, &[source.first_hz, source.step_hz, source.spectrum_s, plan.minus_ln_p]);
    for spectra in &plan.stretches {
        add_integers(hash, &[spectra.start, spectra.end, source.channels as u64]);
        add_powers(hash, source, spectra.start, &plan.channels)?;
    }
    Ok(())
}

/// Adds one spectrum's powers from the middle of some channels.
fn add_powers(hash: &mut Sha256, source: &Filterbank, spectrum: u64, channels: &Range<usize>) -> io::Result<()> {
    let mut excerpt = vec![0.0; channels.len().min(EXCERPT_LEN)];
    let first_channel = (channels.start + channels.end - excerpt.len()) / 2;
    source.read(spectrum..spectrum + 1, first_channel..first_channel + excerpt.len(), &mut excerpt)?;
    excerpt.iter().for_each(|power| hash.update(power.to_le_bytes()));
    Ok(())
}

fn add_doppler_curves(hash: &mut Sha256, recording: &Recording) {
    for &(time_s, hz) in recording.doppler_curves.iter().flat_map(|curve| &curve.points) {
        add_floats(hash, &[time_s, hz]);
    }
}

fn add_floats(hash: &mut Sha256, numbers: &[f64]) {
    numbers.iter().for_each(|number| hash.update(number.to_le_bytes()));
}

fn add_integers(hash: &mut Sha256, numbers: &[u64]) {
    numbers.iter().for_each(|number| hash.update(number.to_le_bytes()));
}

fn add_samples(hash: &mut Sha256, samples: &[Complex32]) {
    samples.iter().for_each(|sample| hash.update([sample.re, sample.im].map(f32::to_le_bytes).as_flattened()));
}
