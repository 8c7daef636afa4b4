//! The finished jobs of a search, and the state of an unfinished one, version 3. It adds the plan that the jobs belong
//! to, what each job could not search, and more figures for a tone.
//!
//! The order of fields is the format.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Saved;
use super::plan_v1::PlanV1;
use super::search_v1::TileV1;
use super::search_v2::{HitV2, SearchV2};

/// `Jobs` is a [`JobsV3`], or serialises as one.
#[derive(Debug, Serialize, Deserialize)]
pub struct SearchV3<Jobs = JobsV3> {
    pub plan: PlanV1,
    pub jobs: Jobs,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct JobsV3 {
    /// The jobs for tones, by stretch and subband.
    pub subbands: BTreeMap<(u64, u64), JobV3>,
    pub tiles: BTreeMap<TileV1, JobV3>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobV3 {
    pub hits: Vec<HitV3>,
    pub blind: Vec<BlindV3>,
    /// The power of the noise in each of 64 equal parts of its band, or none.
    pub levels: Vec<f32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HitV3 {
    pub hit: HitV2,
    pub snr: Option<f32>,
    pub modulation_index: Option<f32>,
    pub polarisation_degree: Option<f32>,
    pub curvature_hz_per_s2: Option<f32>,
    pub wander_hz: Option<f32>,
    pub coherence_s: Option<f32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlindV3 {
    pub hz: Range<f64>,
    pub seconds: Range<f64>,
    /// The text of the `reason` column.
    pub reason: String,
}

impl Saved for SearchV3 {
    const VERSION: u32 = 3;
}

impl From<HitV2> for HitV3 {
    fn from(hit: HitV2) -> Self {
        Self {
            hit,
            snr: None,
            modulation_index: None,
            polarisation_degree: None,
            curvature_hz_per_s2: None,
            wander_hz: None,
            coherence_s: None,
        }
    }
}

impl From<Vec<HitV2>> for JobV3 {
    fn from(hits: Vec<HitV2>) -> Self {
        Self { hits: hits.into_iter().map(HitV3::from).collect(), ..Self::default() }
    }
}

impl From<SearchV2> for JobsV3 {
    fn from(SearchV2 { subbands, tiles }: SearchV2) -> Self {
        Self {
            subbands: subbands.into_iter().map(|(id, hits)| (id, hits.into())).collect(),
            tiles: tiles.into_iter().map(|(id, hits)| (id, hits.into())).collect(),
        }
    }
}
