//! Draws the pictures of a search's hits. At first only the leaders get any, which are the hits that stand for their groups.
//!
//! There are three sources. A tone has a stamp, which is a small waterfall that was kept from its search. For a long
//! waterfall, the recording is read again to show all of its time. And a hit from a tile gets the figures of its kind, for
//! which the tile is cut again.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use rayon::ThreadPool;
use rayon::prelude::*;

use super::cutter::Cutter;
use super::ids::id_prefix;
use super::job::{Job, TileId};
use super::overview::overview;
use super::plan::SearchPlan;
use super::table::HitRows;
use super::tile::ConditionedTile;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::model::{Hit, HitKind, Note};
use crate::refine::downconverter::Downconverter;
use crate::refine::zoom::Zoom;
use crate::report::figures;
use crate::report::figures::Scene;
use crate::report::gallery::{Gallery, PackedPictures};
use crate::report::{page, stamp};
use crate::science::tones::Track;

/// At first, the tones among this many leaders are drawn.
const FIRST_TONES: usize = 1000;

/// This many leaders, from the top, get a long waterfall. The second figure is how many get everything.
const FIRST_LONG_WATERFALLS: usize = 24;
const FIRST_IN_FULL: usize = 12;

/// The hits that are drawn at once take the memory limit divided by this, and each about the second figure in bytes.
const DRAWING_MEMORY_DIVISOR: usize = 32;
const BYTES_PER_HIT: usize = 32 << 10;

/// A burst's picture shows this many times its duration on each side of it.
const BURST_MARGINS: f64 = 16.0;

/// The size of a long waterfall: the bins to each side of the track, and the rows.
const HALF_WIDTH_BINS: usize = 24;
const ROWS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// A long waterfall, and the figures of its kind.
    Everything,
    LongWaterfall,
    /// A tone's stamp, or everything for any other kind.
    OfItsKind,
}

pub struct WantedPictures {
    /// The hit's index.
    pub index: usize,
    pub detail: Detail,
}

struct PicturedHit<'a> {
    index: usize,
    hit: &'a Hit,
    detail: Detail,
    /// The tile that it was found in, if its kind's figures are wanted.
    tile: Option<TileId>,
    svgs: Vec<String>,
}

/// What a search draws by itself.
pub fn first_choice(hits: &[Hit]) -> Vec<WantedPictures> {
    let leaders = page::leaders(hits);
    let in_full = page::pictured(leaders.iter().map(|&index| &hits[index]), FIRST_IN_FULL);
    let detail_at = |rank: usize, hit: &Hit| {
        if in_full.contains(&rank) {
            Some(Detail::Everything)
        } else if rank < FIRST_LONG_WATERFALLS {
            Some(Detail::LongWaterfall)
        } else {
            (rank < FIRST_TONES && hit.kind == HitKind::Tone).then_some(Detail::OfItsKind)
        }
    };
    let wanted_at =
        |(rank, &index): (usize, &usize)| Some(WantedPictures { index, detail: detail_at(rank, &hits[index])? });
    let mut wanted = Vec::from_iter(leaders.iter().enumerate().filter_map(wanted_at));
    // Those that need the recording are drawn together.
    wanted.sort_by_key(|wanted| wanted.detail);
    wanted
}

/// Without a cutter the recording is not read, and only tones get pictures.
pub fn draw(
    plan: &SearchPlan,
    cutter: Option<&Cutter>,
    rows: &HitRows,
    wanted: &[WantedPictures],
    scratch_folder: &Path,
    cancel: &CancelToken,
) -> Result<Gallery, Error> {
    let prefix = id_prefix(&plan.recording, &rows.hits);
    let mut gallery = Gallery::new(scratch_folder);
    let pack = |PicturedHit { index, hit, mut svgs, .. }: PicturedHit| {
        if let (true, Some(kept), Some(track)) = (svgs.is_empty(), &hit.footprint.stamp, &hit.footprint.track) {
            svgs = stamp::draw(hit, kept, track);
        }
        (!svgs.is_empty()).then(|| PackedPictures::new(&format!("{prefix}{}", index + 1), &page::summary(hit), &svgs))
    };
    for batch in wanted.chunks((plan.options.memory / DRAWING_MEMORY_DIVISOR / BYTES_PER_HIT).max(1)) {
        cancel.check()?;
        let mut batch = Vec::from_iter(batch.iter().map(|&WantedPictures { index, detail }| {
            let can_be_cut = |&job: &Job| plan.recording.has_kept(&plan.extent_of(job).seconds());
            let tile =
                rows.jobs[index].filter(can_be_cut).and_then(Job::tile).filter(|_| detail != Detail::LongWaterfall);
            PicturedHit { index, hit: &rows.hits[index], detail, tile, svgs: Vec::new() }
        }));
        let packed: Vec<PackedPictures> = match cutter {
            None => batch.into_iter().filter_map(pack).collect(),
            Some(cutter) => {
                if plan.is_long_stream() || !plan.recording.has_kept(&(0.0..f64::INFINITY)) {
                    draw_short_waterfalls(plan, &cutter.pool, &mut batch, cancel)?;
                } else {
                    let downconverter = Downconverter::new(&plan.recording, &cutter.pool, plan.options.memory, cancel);
                    draw_long_waterfalls(plan, &downconverter, &rows.hits, &mut batch)?;
                }
                draw_tile_figures(plan, cutter, &mut batch, cancel)?;
                cutter.pool.install(|| draw_bursts(plan, &mut batch))?;
                cutter.pool.install(|| batch.into_par_iter().filter_map(pack).collect())
            }
        };
        gallery.add(packed).map_err(Error::writing(scratch_folder))?;
    }
    Ok(gallery)
}

/// Draws the whole band around each wideband burst.
fn draw_bursts(plan: &SearchPlan, batch: &mut [PicturedHit]) -> Result<(), Error> {
    let recording = &plan.recording;
    for PicturedHit { hit, svgs, .. } in batch.iter_mut().filter(|pictured| pictured.hit.note == Some(Note::Wideband)) {
        let margin_s = BURST_MARGINS * hit.duration_s.unwrap_or(hit.footprint.span_s);
        let seconds = (hit.time_s - margin_s).max(0.0)..(hit.time_s + margin_s).min(recording.duration_s());
        if !recording.has_kept(&seconds) {
            continue;
        }
        let around = overview(recording, plan.options.band_of(recording), seconds);
        *svgs = around.map_err(Error::reading(&recording.path))?.draw(&[], &[], &[]);
    }
    Ok(())
}

/// Draws a waterfall over all the searched time for each hit that is to have one or has no stamp, unless its stamp shows
/// nearly as much.
fn draw_long_waterfalls(
    plan: &SearchPlan,
    downconverter: &Downconverter,
    hits: &[Hit],
    batch: &mut [PicturedHit],
) -> Result<(), Error> {
    let seconds = plan.options.seconds_of(&plan.recording);
    let needs_waterfall = |&PicturedHit { hit, detail, .. }: &PicturedHit| {
        let stamped_s = hit.footprint.stamp.as_ref().map_or(0.0, |stamp| {
            let (start_s, end_s) = stamp.seconds;
            end_s - start_s
        });
        hit.has_frequency()
            && (detail != Detail::OfItsKind || hit.footprint.stamp.is_none())
            && stamped_s < 0.9 * (seconds.end - seconds.start)
    };
    let chosen = Vec::from_iter(batch.iter_mut().filter(|pictured| needs_waterfall(pictured)));
    if !chosen.is_empty() && !downconverter.holds(&seconds) {
        log::warn!("warning: waterfalls over the whole recording would need more memory, and are left out");
        return Ok(());
    }
    let shown = Vec::from_iter(chosen.iter().map(|pictured| pictured.hit));
    let guides = Vec::from_iter(shown.iter().map(|hit| (track_of_group(hit, hits, &seconds), half_width_hz(hit))));
    let draw = |index: usize, zoom: Zoom| waterfall_of(shown[index], &zoom);
    for (pictured, drawn) in chosen.into_iter().zip(downconverter.each(&seconds, &guides, draw)?) {
        pictured.svgs = drawn.unwrap_or_default();
    }
    Ok(())
}

/// Draws a waterfall around each hit that has no stamp, from what a stream has kept of it.
fn draw_short_waterfalls(
    plan: &SearchPlan,
    pool: &ThreadPool,
    batch: &mut [PicturedHit],
    cancel: &CancelToken,
) -> Result<(), Error> {
    for PicturedHit { hit, svgs, .. } in batch.iter_mut().filter(|pictured| pictured.hit.footprint.stamp.is_none()) {
        if hit.has_frequency()
            && let Ok(recording) = plan.recording.kept_around(hit.frequency_hz, hit.time_s)
        {
            let seconds = hit.surrounding_seconds();
            let guide = (track_of_group(hit, &[], &seconds), half_width_hz(hit));
            let zoom = Downconverter::new(&recording, pool, plan.options.memory, cancel).one(&seconds, guide)?;
            *svgs = zoom.map(|zoom| waterfall_of(hit, &zoom)).unwrap_or_default();
        }
    }
    Ok(())
}

/// Bands are cut out together, so one hit with wide bins would make every band as wide.
fn shown_bin_hz(hit: &Hit) -> f64 {
    hit.bin_width_hz.min(20.0)
}

fn half_width_hz(hit: &Hit) -> f64 {
    (HALF_WIDTH_BINS + 2) as f64 * shown_bin_hz(hit)
}

fn waterfall_of(hit: &Hit, zoom: &Zoom) -> Vec<String> {
    stamp::draw(hit, &zoom.stamp(&zoom.guide, shown_bin_hz(hit), HALF_WIDTH_BINS, ROWS), &zoom.guide)
}

/// The tracks of a group's hits joined end to end, starting from one of them, or else that one's straight line. A track is left out if it shares
/// a tenth of its time with one that is already taken.
fn track_of_group(leader: &Hit, hits: &[Hit], seconds: &Range<f64>) -> Track {
    let members = hits.iter().filter(|hit| hit.group == leader.group && hit.kind == leader.kind);
    let mut taken = Vec::from_iter(&leader.footprint.track);
    for track in members.filter_map(|hit| hit.footprint.track.as_ref()) {
        let (start_s, end_s) = track.span();
        let overlap_s = |earlier: &Track| {
            let (earlier_start_s, earlier_end_s) = earlier.span();
            earlier_end_s.min(end_s) - earlier_start_s.max(start_s)
        };
        if taken.iter().all(|earlier| overlap_s(earlier) < 0.1 * (end_s - start_s)) {
            taken.push(track);
        }
    }
    let mut points = Vec::from_iter(taken.into_iter().flat_map(|Track(points)| points.iter().copied()));
    points.sort_by(|(a_s, _), (b_s, _)| a_s.total_cmp(b_s));
    points.dedup_by(|(later_s, _), (kept_s, _)| *later_s - *kept_s < 1e-3 * (seconds.end - seconds.start));
    if points.len() < 2 {
        points = [seconds.start, seconds.end].map(|time_s| (time_s, leader.frequency_at(time_s))).into();
    }
    Track(points)
}

/// Puts the figures that are particular to a kind in front, for the hits that come from tiles.
fn draw_tile_figures(
    plan: &SearchPlan,
    cutter: &Cutter,
    batch: &mut [PicturedHit],
    cancel: &CancelToken,
) -> Result<(), Error> {
    let tiles = BTreeSet::from_iter(batch.iter().filter_map(|pictured| pictured.tile));
    cutter.cut(plan, &Vec::from_iter(tiles), true, cancel, |raw| {
        let tile = raw.tile;
        let unconditioned = raw.with_dc_offset();
        let Some(search) = cutter.pool.install(|| Some(ConditionedTile::new(plan, raw)?.prepare(plan).search)) else {
            return Ok(());
        };
        let tiling = &plan.tilings[tile.tiling];
        for pictured in batch.iter_mut().filter(|pictured| pictured.tile == Some(tile)) {
            let mut band = tiling.band(tile.subband);
            if pictured.hit.frequency_hz > band.base_hz + band.sample_rate {
                // The hit is from the top edge of the band, which the lowest subband holds.
                band.base_hz += tiling.samples.stream().rate;
            }
            let was_taken_out = pictured.hit.footprint.removed_hz.is_some();
            let samples = if was_taken_out { &unconditioned } else { &search.samples };
            let scene = Scene { spec: &search.spec, band, samples, start_s: tiling.start_s(tile.stretch) };
            pictured.svgs.splice(..0, figures::draw(&scene, pictured.hit));
        }
        Ok(())
    })
}
