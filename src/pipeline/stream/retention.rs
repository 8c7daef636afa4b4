//! Decides what a stream keeps of its samples once they are searched.
//!
//! When the room is used up, the segments without hits go first, and then those with hits, the oldest first. Before those
//! go, a narrow band is cut out around each of their hits. The cut-outs go last, from the least significant up, and those of the hits
//! that stand for a line last of all.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::path::Path;

use num_complex::{Complex32, Complex64};

use super::feed::SettledSamples;
use super::segments::total_bytes;
use crate::error::Error;
use crate::input::PlainLayout;
use crate::input::piped::CutOut;
use crate::input::sigmf::{self, Description};
use crate::model::Hit;
use crate::refine::downconverter::Downconverter;
use crate::refine::groups::ByFrequency;
use crate::refine::zoom::{Zoom, ZoomContent};
use crate::report::page;
use crate::science::tones::Track;
use crate::system::{files, output};

/// A cut-out reaches this far to each side of its hit's track.
const MARGIN_HZ: f64 = 150.0;

/// A cut-out's sample rate is about this many times its width.
const OVERSAMPLING: f64 = 4.0 / 3.0;

/// A cut-out serves a hit if it holds this share of its time.
const SERVED_SHARE: f64 = 0.6;

/// Deletes settled `segments` and cut-outs until the rest take at most `room_bytes`.
pub fn make_room(
    store: &Path,
    layout: PlainLayout,
    segments: Vec<Range<u64>>,
    room_bytes: u64,
    samples: &SettledSamples,
    delete: &dyn Fn(&Range<u64>) -> Result<(), Error>,
) -> Result<(), Error> {
    let cut_out_bytes = || CutOut::all_in(store).iter().map(|cut_out| bytes_of(cut_out, store)).sum::<u64>();
    let mut segment_bytes = total_bytes(&segments);
    if segment_bytes + cut_out_bytes() <= room_bytes {
        return Ok(());
    }
    let seconds_of = |bytes: &Range<u64>| layout.seconds_at(bytes.start)..layout.seconds_at(bytes.end);
    let hit_times = ByFrequency::new(samples.hits.iter().map(|hit| (hit.surrounding_seconds(), ())));
    let (with_hits, without_hits): (VecDeque<_>, VecDeque<_>) =
        segments.into_iter().partition(|bytes| hit_times.touching(seconds_of(bytes)).next().is_some());

    for (mut left, has_hits) in [(without_hits, false), (with_hits, true)] {
        // New cut-outs take room too, so more segments may have to go for them.
        loop {
            let room_for_segments = room_bytes.saturating_sub(cut_out_bytes());
            let mut doomed = Vec::new();
            while segment_bytes > room_for_segments
                && let Some(oldest) = left.pop_front()
            {
                segment_bytes -= oldest.end - oldest.start;
                doomed.push(oldest);
            }
            let (Some(first), Some(last)) = (doomed.first(), doomed.last()) else { break };
            let seconds = seconds_of(&(first.start..last.end));
            let reason = match has_hits {
                true => {
                    format!("that have hits; new cut-outs: {}", cut_out_hits(store, &seconds, room_bytes, samples)?)
                }
                false => "that have no hits".into(),
            };
            doomed.iter().try_for_each(delete)?;
            log::info!("Dropped the samples between {:.0} and {:.0} s {reason}", seconds.start, seconds.end);
        }
    }
    drop_cut_outs(store, room_bytes.saturating_sub(segment_bytes), samples.hits)
}

fn bytes_of(cut_out: &CutOut, store: &Path) -> u64 {
    cut_out.paths(store).iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// The hits that can have a cut-out, with the most deserving first.
fn by_merit(hits: &[Hit]) -> impl Iterator<Item = &Hit> {
    let leaders = page::line_leaders(hits);
    let is_leader: HashSet<usize> = leaders.iter().copied().collect();
    let others = (0..hits.len()).filter(move |index| !is_leader.contains(index));
    leaders.into_iter().chain(others).map(|index| &hits[index]).filter(|hit| hit.has_frequency())
}

/// The time and the band that a hit's cut-out should have.
fn wanted_for(hit: &Hit) -> CutOut {
    let seconds = hit.surrounding_seconds();
    let line = || Track([seconds.start, seconds.end].map(|time_s| (time_s, hit.frequency_at(time_s))).into());
    let swept_hz = hit.footprint.track.clone().unwrap_or_else(line).hull(&seconds);
    let margin_hz = MARGIN_HZ.max(4.0 * hit.bin_width_hz.max(hit.width_hz.unwrap_or(0.0)));
    CutOut { seconds, hz: (swept_hz.start - margin_hz).floor()..(swept_hz.end + margin_hz).ceil() }
}

fn serves(cut_out: &CutOut, hit: &Hit) -> bool {
    let holds = |spans: f64| {
        let time_s = hit.time_s + spans * hit.footprint.span_s;
        cut_out.depth_of(hit.frequency_at(time_s), time_s) >= 0.0
    };
    holds(-SERVED_SHARE / 2.0) && holds(SERVED_SHARE / 2.0)
}

/// The cut-outs in a store, each with its place in their list.
fn indexed(cut_outs: &[CutOut]) -> ByFrequency<usize> {
    ByFrequency::new(cut_outs.iter().enumerate().map(|(index, cut_out)| (cut_out.hz.clone(), index)))
}

fn serving(cut_outs: &[CutOut], index: &ByFrequency<usize>, hit: &Hit) -> Option<usize> {
    index.touching(hit.frequency_hz..hit.frequency_hz).copied().find(|&found| serves(&cut_outs[found], hit))
}

/// Makes the cut-outs of the hits that touch some time, as far as they deserve the room. Returns how many it has made.
fn cut_out_hits(store: &Path, seconds: &Range<f64>, room_bytes: u64, samples: &SettledSamples) -> Result<usize, Error> {
    let existing = CutOut::all_in(store);
    let index = indexed(&existing);
    let mut counted = HashSet::new();
    let mut wanted: Vec<CutOut> = Vec::new();
    let mut bytes = 0;
    let mut left_out = 0;
    for hit in by_merit(samples.hits) {
        let Range { start: start_s, end: end_s } = hit.surrounding_seconds();
        if let Some(found) = serving(&existing, &index, hit) {
            bytes += if counted.insert(found) { bytes_of(&existing[found], store) } else { 0 };
        } else if start_s <= seconds.end
            && seconds.start <= end_s
            && samples.recording.has_kept_moment(hit.time_s)
            && !wanted.iter().any(|cut_out| serves(cut_out, hit))
        {
            let cut_out = wanted_for(hit);
            let sample_count = OVERSAMPLING * (cut_out.hz.end - cut_out.hz.start) * (end_s - start_s);
            bytes += size_of::<Complex32>() as u64 * sample_count as u64;
            if bytes <= room_bytes { wanted.push(cut_out) } else { left_out += 1 }
        }
    }
    if left_out > 0 {
        log::info!("Hits whose cut-outs have no room: {left_out}");
    }
    let all_seconds = wanted.iter().map(|cut_out| cut_out.seconds.clone());
    let Some(all_seconds) = all_seconds.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return Ok(0) };
    let guide_of = |CutOut { hz, .. }: &CutOut| {
        let center_hz = (hz.start + hz.end) / 2.0;
        (Track(vec![(all_seconds.start, center_hz), (all_seconds.end, center_hz)]), hz.end - center_hz)
    };
    let guides = Vec::from_iter(wanted.iter().map(guide_of));
    let downconverter = Downconverter::new(samples.recording, samples.pool, samples.memory_bytes, samples.cancel);
    let written =
        downconverter.each(&all_seconds, &guides, |index, zoom| write(&wanted[index], &zoom, store, samples))?;
    written.into_iter().flatten().try_fold(0, |count, outcome| outcome.map(|()| count + 1))
}

/// Writes the wanted time of a band.
fn write(wanted: &CutOut, zoom: &Zoom, store: &Path, samples: &SettledSamples) -> Result<(), Error> {
    let ZoomContent::Voltages(voltages) = &zoom.content else { return Ok(()) };
    let band = &voltages.samples[0];
    let [first, end] = [wanted.seconds.start, wanted.seconds.end]
        .map(|time_s| (((time_s - zoom.seconds.start) * voltages.rate) as usize).min(band.len()));
    let [start_s, end_s] = [first, end].map(|sample| zoom.seconds.start + sample as f64 / voltages.rate);
    let [path, _] = CutOut { seconds: start_s..end_s, hz: wanted.hz.clone() }.paths(store);
    files::make_folder(&path.with_file_name("")).map_err(Error::writing(&path))?;
    let description = Description {
        rate: voltages.rate,
        center_hz: (wanted.hz.start + wanted.hz.end) / 2.0,
        start: samples.recording.time_at(start_s),
        text: &format!("The band around a hit in {}, from {start_s:.3} s on", samples.recording.name()),
    };
    let band = band[first..end].iter().map(|sample| Complex64::new(sample.re.into(), sample.im.into()));
    output::commit_together(sigmf::draft(&path, description, band)?)
}

fn drop_cut_outs(store: &Path, room_bytes: u64, hits: &[Hit]) -> Result<(), Error> {
    let cut_outs = CutOut::all_in(store);
    let index = indexed(&cut_outs);
    let mut seen = HashSet::new();
    let deserving = by_merit(hits).filter_map(|hit| serving(&cut_outs, &index, hit));
    let mut bytes = 0;
    let mut dropped = 0;
    for found in deserving.chain(0..cut_outs.len()).filter(|&found| seen.insert(found)) {
        bytes += bytes_of(&cut_outs[found], store);
        if bytes > room_bytes {
            for path in cut_outs[found].paths(store).iter().filter(|path| path.exists()) {
                files::remove(path).map_err(Error::writing(path))?;
            }
            dropped += 1;
        }
    }
    if dropped > 0 {
        log::info!("Dropped the cut-outs of the least significant hits: {dropped}");
    }
    Ok(())
}
