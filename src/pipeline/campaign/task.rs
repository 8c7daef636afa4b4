//! Converts between the header of a campaign's unit and the search that it stands for.
//!
//! A unit describes its own work, so a host needs neither the recording nor the plan. A header may be damaged or
//! hostile, so every number in it is checked before a search is made from it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use byteorder::{ByteOrder, LittleEndian};
use num_complex::Complex32;

use super::findings::{is_true, rate_bests_of, untrue_finding};
use crate::cancel::CancelToken;
use crate::engine::prepare;
use crate::engine::tones::candidates_at;
use crate::error::Error;
use crate::format::campaign::{self as written, CampaignResult, CampaignUnit, Exact, Finding, Heading, UnitWork};
use crate::format::saved::Fingerprint;
use crate::model::{Footprint, Hit, HitKind, Note, Origin};
use crate::pipeline::SearchOptions;
use crate::pipeline::collector::HitCollector;
use crate::pipeline::specify::specify;
use crate::pipeline::thresholds::Thresholds;
use crate::science::settings::limits;
use crate::science::tones::second_stage::SecondStage;
use crate::science::tones::{CoherenceLevel, Detector, Subband, ZONE};
use crate::science::tracking::{TrackModel, Tracker};
use crate::science::{Band, PerKind, Search, SearchSpec};
use crate::system::files;

/// A unit that has been opened, and whose header is known to make sense.
pub struct CampaignTask {
    /// The heading that its result must have.
    pub heading: Heading,
    pub(super) digest: Fingerprint,
    pub(super) content: UnitContent,
}

pub(super) enum UnitContent {
    Tones(Subband),
    Tile { search: Arc<Search>, band: Band, carriers: Vec<Hit> },
}

/// What a unit's header says of a subband's search for tones.
pub(super) fn describe_tones(subband: &Subband) -> UnitWork {
    let level_header = |detector: &Detector| {
        let Detector { coherence_level, zones, noise_sum, scale, threshold, has_tree, tracker, second_stage } =
            detector;
        written::LevelHeader {
            fft_len: coherence_level.fft_len,
            rows: coherence_level.tree.rows,
            rates: (coherence_level.rates.start, coherence_level.rates.end),
            indices: (coherence_level.indices.start, coherence_level.indices.end),
            zones: (zones.start, zones.end),
            noise_sum: Exact(*noise_sum),
            scale: Exact(*scale),
            threshold: *threshold,
            lacks_tree: !has_tree,
            tracker_threshold: tracker.as_ref().map(|tracker| tracker.threshold),
            second_stage: second_stage
                .as_ref()
                .map(|&SecondStage { frame_len, threshold, .. }| written::SecondStageHeader { frame_len, threshold }),
        }
    };
    let coherence_levels = subband.detectors.iter().map(level_header).collect();
    UnitWork::Tones(written::ToneWork {
        polarisations: subband.polarisations,
        samples: subband.len(),
        coherence_levels,
    })
}

/// What a unit's header says of a tile's search.
pub(super) fn describe_tile(spec: &SearchSpec, band: Band, options: &SearchOptions, carriers: &[Hit]) -> UnitWork {
    let carrier = |hit: &Hit| written::RemovedCarrier {
        frequency_hz: Exact(hit.frequency_hz),
        drift_hz_per_s: Exact(hit.drift_hz_per_s),
        time_s: Exact(hit.time_s),
        power: Exact(hit.power),
        reach_hz: Exact(hit.footprint.removed_hz.unwrap_or(0.0)),
        is_line: hit.note == Some(Note::Carrier),
    };
    let Thresholds(PerKind(thresholds)) = Thresholds::of(&spec.settings);
    UnitWork::Tile(written::TileWork {
        samples: spec.samples,
        sample_rate: Exact(spec.sample_rate),
        center_hz: Exact(band.center_hz),
        base_hz: Exact(band.base_hz),
        max_drift: Exact(options.max_drift),
        beam_crossing_s: options.beam_crossing_s.map(Exact),
        kinds: options.kinds.0,
        thresholds: thresholds.map(Exact),
        batch: spec.settings.max_signals,
        carriers: carriers.iter().map(carrier).collect(),
    })
}

/// Returns `None` if the header describes no search that can be made.
fn open_tones(header: &written::ToneWork, sample_bytes: &[u8]) -> Option<UnitContent> {
    if !(1..=2).contains(&header.polarisations) || !(1..=16).contains(&header.coherence_levels.len()) {
        return None;
    }
    let detectors =
        header.coherence_levels.iter().map(|level| detector_of(level, header.samples, header.polarisations));
    let detectors = detectors.collect::<Option<Vec<_>>>()?;
    let samples = bytemuck::cast_slice(sample_bytes).to_vec();
    Some(UnitContent::Tones(Subband { samples, polarisations: header.polarisations, detectors }))
}

/// Returns `None` if a number is out of the range that the search, or a host's memory, can take.
fn detector_of(header: &written::LevelHeader, subband_len: usize, polarisations: usize) -> Option<Detector> {
    let &written::LevelHeader { fft_len, rows, noise_sum: Exact(noise_sum), scale: Exact(scale), threshold, .. } =
        header;
    if !fft_len.is_power_of_two() || !(128..=1 << 20).contains(&fft_len) || !(1..=8192).contains(&rows) {
        return None;
    }
    let unlimited = CoherenceLevel::new(fft_len, rows * fft_len, 1.0);
    let rates = range_of(header.rates);
    let indices = range_of(header.indices);
    let zones = range_of(header.zones);
    let is_sane = rows * fft_len <= subband_len
        && (!indices.is_empty() && indices.end <= unlimited.indices.end)
        && (!zones.is_empty() && zones.end <= 4 * fft_len / ZONE)
        && (!rates.is_empty() && -(1 << 26) <= rates.start && rates.end <= 1 << 26)
        && (rates.end - rates.start) as usize * zones.len() <= 1 << 27
        && (noise_sum >= 1.0 && (1.0..=65536.0).contains(&scale));
    let coherence_level = CoherenceLevel { rates, indices, ..unlimited.clone() };
    let has_tree = !header.lacks_tree;
    let detector = is_sane.then_some(Detector {
        coherence_level,
        zones,
        noise_sum,
        scale,
        threshold,
        has_tree,
        tracker: None,
        second_stage: None,
    })?;

    let tracker = match header.tracker_threshold {
        // The tracker's cells lie among those of the paths at the coarse rate.
        Some(threshold) if detector.coherence_level.indices.contains(&(unlimited.indices.end / 2)) => {
            let model = TrackModel::for_rows(rows)?;
            Some(Tracker { model, rows, ratios: Detector::ratios(rows, polarisations, scale), threshold })
        }
        Some(_) => return None,
        None => None,
    };
    let second_stage = match header.second_stage {
        Some(written::SecondStageHeader { frame_len, threshold }) => {
            let is_sane = has_tree
                && SecondStage::frame_len_for(&detector.coherence_level) == Some(frame_len)
                && subband_len.is_multiple_of(frame_len);
            Some(is_sane.then(|| SecondStage::new(rows, frame_len, noise_sum, scale, threshold))?)
        }
        None => None,
    };
    Some(Detector { tracker, second_stage, ..detector })
}

fn range_of<T>((start, end): (T, T)) -> Range<T> {
    start..end
}

/// Returns `None` if the header describes no search that can be made, or a sample is not finite.
fn open_tile(header: &written::TileWork, sample_bytes: &[u8], origin: &Origin) -> Option<UnitContent> {
    let Exact(rate) = header.sample_rate;
    let Exact(max_drift) = header.max_drift;
    let beam_crossing_s = header.beam_crossing_s.map(|Exact(seconds)| seconds);
    let sample = |pair: &[u8]| Complex32::new(LittleEndian::read_f32(pair), LittleEndian::read_f32(&pair[4..]));
    let samples = Vec::from_iter(sample_bytes.chunks(8).map(sample));
    let is_sane = (128..=limits::SAMPLES).contains(&header.samples)
        && (1e-3..=1e12).contains(&rate)
        && max_drift >= 0.0
        && beam_crossing_s.is_none_or(|seconds| seconds > 0.0)
        && samples.iter().all(|sample| sample.norm_sqr().is_finite());
    if !is_sane {
        return None;
    }
    let options =
        SearchOptions { max_drift, beam_crossing_s, kinds: PerKind(header.kinds), ..SearchOptions::default() };
    let thresholds = Thresholds(PerKind(header.thresholds.map(|Exact(threshold)| threshold)));
    let spec = specify(header.samples, rate, &options, thresholds, header.batch).ok()?;
    let fft_len = spec.settings.autocorr_fftlen;
    let carriers = header.carriers.iter().map(|carrier| carrier_hit(carrier, rate, fft_len, origin)).collect();
    let band = Band { base_hz: header.base_hz.0, ..Band::around(header.center_hz.0, rate) };
    Some(UnitContent::Tile { search: prepare(&Arc::new(spec), samples), band, carriers })
}

fn carrier_hit(carrier: &written::RemovedCarrier, rate: f64, fft_len: usize, origin: &Origin) -> Hit {
    Hit {
        frequency_hz: carrier.frequency_hz.0,
        drift_hz_per_s: carrier.drift_hz_per_s.0,
        time_s: carrier.time_s.0,
        power: carrier.power.0,
        fft_len,
        bin_width_hz: rate / fft_len as f64,
        note: Some(if carrier.is_line { Note::Carrier } else { Note::Broad }),
        footprint: Footprint {
            minus_ln_p: carrier.power.0,
            span_s: fft_len as f64 / rate,
            removed_hz: Some(carrier.reach_hz.0),
            ..Footprint::default()
        },
        ..Hit::new(HitKind::Spike, origin.clone())
    }
}

impl CampaignTask {
    /// Call it within a thread pool.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let CampaignUnit { header, samples, digest } = CampaignUnit::open(path)?;
        let content = match &header.work {
            UnitWork::Tones(tones) => open_tones(tones, &samples),
            UnitWork::Tile(tile) => open_tile(tile, &samples, &Origin::Unit { name: header.name.clone() }),
        };
        let content = content.ok_or_else(|| Error::about(path)("its header describes no search that can be made"))?;
        Ok(Self {
            heading: Heading { unit: header.name, campaign: header.campaign, digest: files::hex(&digest) },
            digest,
            content,
        })
    }

    /// The nominal operations that its search takes.
    pub fn cost(&self) -> f64 {
        match &self.content {
            UnitContent::Tones(subband) => {
                subband.detectors.iter().map(|detector| detector.cost(subband.polarisations)).sum()
            }
            UnitContent::Tile { search, .. } => search.spec.cost,
        }
    }

    pub fn describe(&self) -> String {
        match &self.content {
            UnitContent::Tones(subband) => {
                let describe = |Detector { coherence_level: level, .. }: &Detector| {
                    format!("{} drift rates at length {}", level.rate_count(), level.fft_len)
                };
                let coherence_levels = Vec::from_iter(subband.detectors.iter().map(describe)).join(", ");
                format!("tones in {} × {} samples: {coherence_levels}", subband.polarisations, subband.len())
            }
            UnitContent::Tile { search, .. } => {
                format!(
                    "a tile of {} samples, in {} pairs of length and drift rate",
                    search.spec.samples,
                    search.spec.plan.pairs.len()
                )
            }
        }
    }

    pub(super) fn collector(&self, band: Band, carriers: &[Hit]) -> HitCollector {
        HitCollector::new(band, Origin::Unit { name: self.heading.unit.clone() }, carriers)
    }

    /// Computes every finding again, and says what is wrong with the result, if anything is.
    /// Call it within a thread pool.
    pub fn flaw_in(&self, result: &CampaignResult, cancel: &CancelToken) -> Result<Option<String>, Error> {
        if result.heading != self.heading {
            return Ok(Some(format!("it is the result of another unit than this {}", self.heading.unit)));
        }
        let untrue = match &self.content {
            UnitContent::Tones(subband) => match rate_bests_of(&result.findings) {
                Ok(bests) => candidates_at(subband, &bests, cancel)?.err(),
                Err(index) => Some(index),
            },
            UnitContent::Tile { search, band, carriers } => {
                let collector = self.collector(*band, carriers);
                let is_untrue = |(index, finding): (usize, &Finding)| {
                    cancel.check().is_err()
                        || result.findings[..index].contains(finding)
                        || !is_true(finding, search, &collector)
                };
                result.findings.iter().enumerate().position(is_untrue)
            }
        };
        cancel.check()?;
        Ok(untrue.map(untrue_finding))
    }
}
