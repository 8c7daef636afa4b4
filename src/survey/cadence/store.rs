//! Keeps a scan's narrowband hits by frequency, packed and on disk if need be. A wide cadence can have millions of
//! hits, and this lets it hold only one band of them at a time.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::motion::{AGILE, Fix, MOST_CHI_SQUARED, MotionModel, resolution_hz};
use super::searched_scan::{MOST_WINDOW_BINS, NEIGHBOURHOOD_HZ, ScanHit, is_line};
use crate::format::saved::search_v3::HitV3;
use crate::model::{BarycentricShift, Hit, Observation, Origin};
use crate::pipeline::saved::{freeze_hit, restore_hit};
use crate::report::page;

/// The scans are judged in bands of at least this many hits.
const FEWEST_HITS_IN_BAND: usize = 1 << 12;

/// The memory that a hit takes with its candidate.
const BYTES_PER_HIT: usize = 1280;

/// A signal's drift rate is taken to change by at most this many Hz/s within a cadence.
const MOST_DRIFT_CHANGE: f64 = 1.0;

/// A [`ScanHit`] as the store's file holds it.
#[derive(Serialize, Deserialize)]
struct PackedHit {
    hit: HitV3,
    /// An index into [`HitStore::origins`].
    origin: usize,
    number: usize,
    leads_line: bool,
    to_barycentre: Option<BarycentricShift>,
}

pub struct HitStore {
    /// The [`PackedHit`]s, by rising frequency.
    file: SpooledTempFile,
    frequencies_hz: Vec<f64>,
    /// Where each hit starts in the file, and where the last ends.
    offsets: Vec<u64>,
    origins: Vec<Origin>,
    /// All hits of a scan share this.
    observation: Option<Arc<Observation>>,
    /// The greatest distance from its frequency at which any of the hits can bear on a verdict.
    pub influence_hz: f64,
    /// How many wanted hits the scan's search gave.
    pub total_hits: usize,
}

impl HitStore {
    /// Stores the wanted hits that lead a line's group or have a track. If they take more than `memory_bytes`, they go to a
    /// nameless file in `folder`. The whole cadence lasts `cadence_s`.
    pub fn new(
        hits: Vec<Hit>,
        is_wanted: impl Fn(&Hit) -> bool,
        cadence_s: f64,
        memory_bytes: usize,
        folder: &Path,
    ) -> io::Result<Self> {
        let mut leads_line = vec![false; hits.len()];
        for index in page::line_leaders(&hits) {
            leads_line[index] = is_line(&hits[index]);
        }
        let mut stored: Vec<usize> = (0..hits.len()).collect();
        stored.retain(|&index| is_wanted(&hits[index]));
        let total_hits = stored.len();
        stored.retain(|&index| leads_line[index] || hits[index].footprint.track.is_some());
        stored.sort_by(|&a, &b| hits[a].frequency_hz.total_cmp(&hits[b].frequency_hz));

        let mut file = BufWriter::new(tempfile::spooled_tempfile_in(memory_bytes, folder));
        let mut offsets = vec![0];
        let mut origins = Vec::new();
        for &index in &stored {
            let hit = &hits[index];
            let origin = origins.iter().rposition(|known| *known == hit.origin).unwrap_or_else(|| {
                origins.push(hit.origin.clone());
                origins.len() - 1
            });
            let mut frozen = freeze_hit(hit);
            frozen.hit.stamp = None;
            let packed = PackedHit {
                hit: frozen,
                origin,
                number: index + 1,
                leads_line: leads_line[index],
                to_barycentre: hit.to_barycentre,
            };
            let bytes = postcard::to_stdvec(&packed).map_err(io::Error::other)?;
            file.write_all(&bytes)?;
            offsets.push(offsets[offsets.len() - 1] + bytes.len() as u64);
        }
        Ok(Self {
            file: file.into_inner()?,
            frequencies_hz: stored.iter().map(|&index| hits[index].frequency_hz).collect(),
            influence_hz: stored.iter().map(|&index| influence_hz(&hits[index], cadence_s)).fold(0.0, f64::max),
            total_hits,
            observation: hits.first().and_then(|hit| hit.observation.clone()),
            offsets,
            origins,
        })
    }

    /// The hits in a band, by rising frequency.
    pub fn load(&mut self, band_hz: &Range<f64>) -> io::Result<Vec<ScanHit>> {
        let first = self.frequencies_hz.partition_point(|&hz| hz < band_hz.start);
        let end = self.frequencies_hz.partition_point(|&hz| hz < band_hz.end);
        let mut bytes = vec![0; (self.offsets[end] - self.offsets[first]) as usize];
        self.file.seek(SeekFrom::Start(self.offsets[first]))?;
        self.file.read_exact(&mut bytes)?;
        let unpack = |index: usize| {
            let start = (self.offsets[index] - self.offsets[first]) as usize;
            let PackedHit { hit, origin, number, leads_line, to_barycentre } =
                postcard::from_bytes(&bytes[start..]).map_err(io::Error::other)?;
            let mut hit = Hit { to_barycentre, ..restore_hit(hit, self.origins[origin].clone()) };
            self.observation.iter().for_each(|observation| hit.place_in(observation));
            Ok(ScanHit { hit, number, leads_line })
        };
        (first..end).map(unpack).collect()
    }
}

/// How far from a hit's frequency its signal is sought, or bears on others, in a cadence that lasts `cadence_s`.
fn influence_hz(hit: &Hit, cadence_s: f64) -> f64 {
    let at_the_end = MotionModel::of(hit, cadence_s, AGILE).predict(&[Fix::of_hit(hit)], hit.time_s + cadence_s);
    let [deviation_hz, _] = at_the_end.deviations();
    let uncertainty_hz = (MOST_CHI_SQUARED.sqrt() * deviation_hz).min(MOST_DRIFT_CHANGE * cadence_s);
    let around_hz = MOST_WINDOW_BINS * resolution_hz(hit) + hit.footprint.removed_hz.unwrap_or(0.0);
    hit.drift_hz_per_s.abs() * cadence_s + uncertainty_hz + around_hz.max(NEIGHBOURHOOD_HZ)
}

/// Cuts all frequencies into bands whose hits take about `bytes`, and that are at least `least_hz` wide.
pub fn bands(stores: &[&HitStore], least_hz: f64, bytes: usize) -> Vec<Range<f64>> {
    let mut frequencies_hz: Vec<f64> = stores.iter().flat_map(|store| store.frequencies_hz.iter().copied()).collect();
    frequencies_hz.sort_unstable_by(f64::total_cmp);
    let mut inner_edges =
        Vec::from_iter(frequencies_hz.into_iter().step_by(FEWEST_HITS_IN_BAND.max(bytes / BYTES_PER_HIT)));
    inner_edges.dedup_by(|later, kept| *later - *kept < least_hz);
    let edges =
        Vec::from_iter([f64::NEG_INFINITY].into_iter().chain(inner_edges.into_iter().skip(1)).chain([f64::INFINITY]));
    edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
