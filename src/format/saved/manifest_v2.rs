//! A search's *manifest*, version 2. It describes a recording and the options of its search, without the samples.
//!
//! This version adds the plan, the whole observation, and what tells one revision of the recording from another.
//! It holds any path. The order of fields
//! and variants is the format.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::manifest_v1::{FileV1, FinishedV1, OptionsV1, SearchManifestV1, ShapeV1};
use super::plan_migration::plan_without_record;
use super::plan_v1::PlanV1;
use super::search_v3::JobsV3;
use super::{Fingerprint, Saved};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchManifestV2 {
    /// A hash of the options and of some samples, which identifies the whole search.
    pub fingerprint: Fingerprint,
    /// The same for the search for tones alone.
    pub tones_fingerprint: Fingerprint,
    pub file: FileV2,
    pub shape: ShapeV1,
    pub options: OptionsV1,
    pub plan: PlanV1,
    pub facts: Vec<(String, String)>,
    pub overview: Vec<Vec<f32>>,
    /// Whether that shows the whole recording, as in version 1, and not just the part that was searched.
    pub has_whole_overview: bool,
    /// Drift rates in Hz/s, each with the C/N0 in dB-Hz at which half of the tones are found. Version 1 had none.
    pub limits: Vec<(f64, f64)>,
    pub stream: Option<StreamStateV1>,
}

/// What the search of a stream needs in order to go on in a later run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamStateV1 {
    /// A hash of the options, and of where the samples come from.
    pub request: String,
    /// What the folder knows the outputs by.
    pub identity: String,
    pub spectrogram: SpectrogramV1,
}

/// The mean powers of a stream so far, in rows of equal time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SpectrogramV1 {
    pub seconds: Range<f64>,
    pub row_s: f64,
    /// Each row's powers, with the number of spectra that they are the mean of.
    pub rows: Vec<(Vec<f32>, u32)>,
}

/// Times are in nanoseconds of Unix time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileV2 {
    /// The path is in UTF-8, unless the file system's name for it is not.
    pub path: Vec<u8>,
    /// When each of its files was last changed.
    pub modified: Vec<i128>,
    /// The XXH3-128 of the XXH3-128 of each mebibyte of each file.
    pub checksum: Option<u128>,
    pub start: Option<i128>,
    pub source: Option<String>,
    /// Right ascension in hours, and declination in degrees.
    pub pointing: Option<(f64, f64)>,
    pub telescope: Option<String>,
    /// The latitude and the longitude in degrees, and the height in metres.
    pub site: Option<[f64; 3]>,
    pub beam: Option<u32>,
    /// Whether the frequencies are the receiver's, and whether they are barycentric. They may be neither.
    pub is_topocentric: bool,
    pub is_barycentric: bool,
    pub is_real: bool,
    pub given: GivenV2,
}

/// What the user said of the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GivenV2 {
    pub format: Option<String>,
    pub sample_rate: Option<f64>,
    pub center_hz: Option<f64>,
    pub start: Option<i128>,
    pub channel: Option<u64>,
    pub polarisation: Option<u64>,
    pub antenna: Option<u64>,
    pub swap_iq: bool,
    pub fine_channels: Option<u64>,
    pub site: Option<[f64; 3]>,
    pub pointing: Option<(f64, f64)>,
    /// The curves that were taken out, each as points of seconds and a shift in hertz.
    pub doppler_curves: Vec<Vec<(f64, f64)>>,
}

/// What a search or a shard leaves when it has ended. `Parts` is a [`JobsV3`], or serialises as one.
#[derive(Debug, Serialize, Deserialize)]
pub struct FinishedV2<Parts = JobsV3> {
    pub manifest: SearchManifestV2,
    /// The shard's number, counted from 1, and the number of shards.
    pub shard: (u64, u64),
    pub parts: Parts,
}

/// The owner in the envelope of a finished search of any version.
pub const FINISHED_OWNER: Fingerprint = *b"a finished search of a recording";

impl Saved for FinishedV2 {
    const VERSION: u32 = 2;
}

impl From<FinishedV1> for FinishedV2 {
    fn from(FinishedV1 { manifest, shard, parts }: FinishedV1) -> Self {
        Self { manifest: manifest.into(), shard, parts: parts.into() }
    }
}

impl From<SearchManifestV1> for SearchManifestV2 {
    fn from(old: SearchManifestV1) -> Self {
        let SearchManifestV1 { fingerprint, tones_fingerprint, file, shape, options, facts, overview, .. } = old;
        let plan = plan_without_record(&shape, &options);
        Self {
            fingerprint,
            tones_fingerprint,
            file: file.into(),
            shape,
            options,
            plan,
            facts,
            overview,
            has_whole_overview: true,
            limits: Vec::new(),
            stream: None,
        }
    }
}

impl From<FileV1> for FileV2 {
    fn from(old: FileV1) -> Self {
        let [channel, polarisation, antenna] = old.selected;
        Self {
            path: old.path.into_bytes(),
            modified: old.modified.into_iter().collect(),
            checksum: None,
            start: old.start,
            source: old.source,
            pointing: old.pointing,
            telescope: None,
            site: None,
            beam: None,
            is_topocentric: true,
            is_barycentric: false,
            is_real: old.is_real,
            given: GivenV2 {
                format: old.format,
                sample_rate: old.sample_rate,
                center_hz: old.center_hz,
                start: old.given_start,
                channel,
                polarisation,
                antenna,
                swap_iq: false,
                fine_channels: None,
                site: None,
                pointing: None,
                doppler_curves: Vec::new(),
            },
        }
    }
}
