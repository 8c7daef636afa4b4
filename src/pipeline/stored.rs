//! Takes up a finished search with the options that it had, for work that builds on its hits.

use std::ops::Range;
use std::path::Path;

use rayon::ThreadPool;

use super::blind::blind_regions;
use super::manifest::{RestoredSearch, limits_of, options_of, placeholder_recording, reopen, restore_search};
use super::plan::SearchPlan;
use super::stored_noise::StoredNoise;
use super::{SearchOptions, finished, saved, table};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::format::saved::manifest_v2::FinishedV2;
use crate::input::Recording;
use crate::model::{BlindReason, BlindRegion, Hit, Limit};

/// A search whose jobs are all finished.
pub struct StoredSearch {
    pub hits: Vec<Hit>,
    pub limits: Vec<Limit>,
    pub max_drift: f64,
    /// The part of the band that was searched.
    pub band_hz: Range<f64>,
    /// The blind regions' share of that band and of the time. Where they overlap, they count twice.
    pub blind_share: f64,
    /// Only a search of a recording has this.
    pub noise: Option<StoredNoise>,
}

/// The recording that was searched in a folder, or a placeholder for it if it is gone. A shard has none.
pub fn stored_recording(folder: &Path) -> Result<Option<Recording>, Error> {
    let FinishedV2 { manifest, shard: (_, shard_count), .. } = finished::read(folder)?;
    (shard_count == 1).then(|| reopen(&manifest.file).or_else(|_| placeholder_recording(&manifest))).transpose()
}

/// The recording that was searched in a folder, or a placeholder for it if it is gone or has changed.
pub fn verified_recording(
    folder: &Path,
    memory: usize,
    pool: &ThreadPool,
    cancel: &CancelToken,
) -> Result<Recording, Error> {
    let RestoredSearch { plan, .. } = restore_search(&finished::read(folder)?.manifest, memory, pool, cancel)?;
    Ok(plan.recording)
}

/// The options that the search in a folder had.
pub fn stored_options(folder: &Path, memory: usize) -> Result<SearchOptions, Error> {
    Ok(options_of(&finished::read(folder)?.manifest.options, memory))
}

impl StoredSearch {
    /// The hits get the observation of `recording`, which must be what was searched in the folder.
    pub fn load(
        folder: &Path,
        recording: &Recording,
        memory: usize,
        pool: &ThreadPool,
        cancel: &CancelToken,
    ) -> Result<Self, Error> {
        let FinishedV2 { manifest, parts, .. } = finished::read(folder)?;
        let plan = SearchPlan::restore(&manifest.plan, recording, &options_of(&manifest.options, memory))?;
        let finished = saved::restore(parts, &plan);
        let band_hz = plan.options.band_of(recording);
        let area = |hz: &Range<f64>, seconds: &Range<f64>| (hz.end - hz.start) * (seconds.end - seconds.start);
        let mut blind = blind_regions(&plan, &finished);
        blind.retain(|region| region.reason != BlindReason::SkippedKinds || plan.tones.is_none());
        let blind_area: f64 = blind.iter().map(|BlindRegion { hz, seconds, .. }| area(hz, seconds)).sum();
        Ok(Self {
            limits: limits_of(&manifest, &plan, pool, cancel)?,
            max_drift: plan.options.max_drift,
            blind_share: (blind_area / area(&band_hz, &plan.options.seconds_of(recording))).min(1.0),
            noise: Some(StoredNoise::new(&plan, &finished, blind)),
            hits: table::into_rows(&plan, finished).hits,
            band_hz,
        })
    }
}
