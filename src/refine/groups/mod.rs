//! Tells which hits have one cause: a tone and its spikes, the pieces of a satellite's pass, or a radar's pulses.
//!
//! There are three steps. Hits that only repeat a better one are dropped by [`keep_leaders`], under a rule for each sort:
//! [`without_twins`] for tones, [`distinct_bursts`] for bursts, and [`collapse`] for the hits of SETI@home's detectors.
//! [`assign`] then links the rest. Two hits are linked if their tracks run together or one continues the other, or if
//! they are pulses with one period. A group is all that is linked directly or through others. Last,
//! [`join_by_cause`] joins the groups of lines that lie apart but come from one fault or one oscillator.
//!
//! If stretches overlap, [`stitch`] takes the place of [`without_twins`], and works within the groups.

mod by_frequency;
mod causes;
mod collapse;
mod combs;
mod extent;
mod leaders;
mod stitching;
mod tone_line;

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::bursts::SAME_BURST_S;
use crate::model::{Hit, HitKind, Note};
pub use by_frequency::ByFrequency;
pub use causes::ReceiverBand;
pub use collapse::{collapse, footprint_of, thin_out_delays};
use extent::{HitExtent, TWIN_SHARE};
use leaders::OverlapIndex;
pub use leaders::keep_leaders;
pub use stitching::stitch;
use tone_line::Link;

/// Periods within this ratio are the same.
const SAME_PERIOD_RATIO: f64 = 1.001;

/// Neighbouring subbands both find a tone that lies on their seam. Of such twins, the more significant stays.
pub fn without_twins(mut tones: Vec<&Hit>) -> Vec<&Hit> {
    tones.sort_by(|a, b| b.footprint.minus_ln_p.total_cmp(&a.footprint.minus_ln_p));
    let leaders = keep_leaders(
        tones.into_iter().map(|tone| (tone, HitExtent::of(tone))).collect(),
        |(_, extent)| extent.frequencies_hz(),
        |(_, strong), (_, weak)| strong.share_together(weak, weak.seconds()) >= TWIN_SHARE,
    );
    leaders.into_iter().map(|(tone, _)| tone).collect()
}

/// Several subbands, polarisations and stretches can each see the same burst. Of those that overlap in time the widest
/// in frequency stays, then the longest if it lasts over a second, and then the strongest.
pub fn distinct_bursts(mut bursts: Vec<&Hit>) -> Vec<&Hit> {
    let rank = |hit: &Hit| (hit.bin_width_hz, hit.footprint.span_s.max(1.0), hit.power);
    bursts.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(Ordering::Equal));
    let seconds_of = |burst: &&Hit| {
        let half_span_s = (burst.footprint.span_s + SAME_BURST_S) / 2.0;
        burst.time_s - half_span_s..burst.time_s + half_span_s
    };
    keep_leaders(bursts, seconds_of, |_, _| true)
}

/// Gives each hit the number of its group. They count from 1, the most significant first.
pub fn assign(hits: &mut [Hit]) {
    let mut groups = DisjointSets::new(hits.len());
    let is_on_a_line = link_along_lines(hits, &mut groups);
    link_by_period(hits, &is_on_a_line, &mut groups);
    number_groups(hits, &mut groups);
}

/// The groups of `hits` that have nothing in common with any of the hits that were known before.
pub fn new_groups(known: &[Hit], hits: &[Hit]) -> HashSet<Option<usize>> {
    let with_extent = |hit| (HitExtent::of(hit).frequencies_hz(), (hit, HitExtent::of(hit)));
    let known = ByFrequency::new(known.iter().map(with_extent));
    let mut groups: HashSet<_> = hits.iter().map(|hit| hit.group).collect();
    for hit in hits {
        if groups.contains(&hit.group) {
            let extent = HitExtent::of(hit);
            let is_same = |(old, old_extent): &(&Hit, HitExtent)| old.kind == hit.kind && old_extent.joins(&extent);
            if known.touching(extent.frequencies_hz()).any(is_same) {
                groups.remove(&hit.group);
            }
        }
    }
    groups
}

/// Joins the groups whose lines have one cause, and notes that cause. The hits must have their groups, and come in order
/// of significance. `bands` are the tunings of a recording of voltages.
pub fn join_by_cause(hits: &mut [Hit], bands: &[ReceiverBand]) {
    let mut groups = DisjointSets::new(hits.len());
    let mut first_of_group = HashMap::new();
    for (index, hit) in hits.iter_mut().enumerate() {
        hit.footprint.line = hit.group.map(|group| group as u32);
        groups.unite(index, *first_of_group.entry(hit.group).or_insert(index));
    }
    let mut links = causes::links(hits, bands);
    let is_explained = HashSet::from_iter(links.iter().map(|link| link.effect));
    links.extend(combs::links(hits, &is_explained));
    for Link { cause, effect, note } in links {
        if hits[cause].group != hits[effect].group || note == Note::Comb {
            groups.unite(cause, effect);
            hits[effect].note.get_or_insert(note);
        }
    }
    number_groups(hits, &mut groups);
}

/// Gives each hit the number of its set. They count from 1, the most significant first.
fn number_groups(hits: &mut [Hit], groups: &mut DisjointSets) {
    let mut by_significance: Vec<usize> = (0..hits.len()).collect();
    by_significance.sort_by(|&a, &b| hits[b].footprint.minus_ln_p.total_cmp(&hits[a].footprint.minus_ln_p));
    let mut number_of_root = vec![None; hits.len()];
    let mut group_count = 0;
    for index in by_significance {
        let number = &mut number_of_root[groups.root(index)];
        if number.is_none() {
            group_count += 1;
            *number = Some(group_count);
        }
        hits[index].group = *number;
    }
}

/// Links each line, which is a hit with a measured track, to the hits that lie on it. Returns which of the hits that
/// are not lines themselves were linked.
fn link_along_lines(hits: &[Hit], groups: &mut DisjointSets) -> Vec<bool> {
    let is_narrowband = |&index: &usize| hits[index].has_frequency();
    let (lines, others): (Vec<usize>, Vec<usize>) =
        (0..hits.len()).filter(is_narrowband).partition(|&index| hits[index].footprint.track.is_some());
    let extents = Vec::from_iter(hits.iter().map(HitExtent::of));
    let ranges = Vec::from_iter(extents.iter().map(HitExtent::frequencies_hz));

    let mut known_lines = OverlapIndex::new(&ranges);
    for line in lines {
        for earlier in known_lines.overlapping(line) {
            if groups.root(earlier) != groups.root(line) && extents[earlier].joins(&extents[line]) {
                groups.unite(earlier, line);
            }
        }
        known_lines.add(line);
    }

    // A hit that is not a line joins only the first line that fits, so that it cannot tie together two that cross.
    let mut is_on_a_line = vec![false; hits.len()];
    for other in others {
        // A line that sweeps through a bin is a pulse there, at any drift rate.
        let may_be_sweep = hits[other].kind != HitKind::Spike;
        let fits = |&line: &usize| {
            extents[line].joins(&extents[other]) || (may_be_sweep && extents[line].passes_through(&extents[other]))
        };
        if let Some(line) = known_lines.overlapping(other).filter(fits).min() {
            is_on_a_line[other] = true;
            groups.unite(line, other);
        }
    }
    is_on_a_line
}

/// Links pulses that have the same period, since a wideband pulse repeats with one period at every frequency.
fn link_by_period(hits: &[Hit], is_on_a_line: &[bool], groups: &mut DisjointSets) {
    let pulses = (0..hits.len()).filter(|&index| hits[index].kind == HitKind::Pulse && !is_on_a_line[index]);
    let mut by_period: Vec<(f64, usize)> = pulses.filter_map(|index| Some((hits[index].period_s?, index))).collect();
    by_period.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    for (&(period_s, index), &(next_period_s, next_index)) in by_period.iter().zip(by_period.iter().skip(1)) {
        if next_period_s / period_s < SAME_PERIOD_RATIO {
            groups.unite(index, next_index);
        }
    }
}

/// A union-find structure over the numbers from 0.
struct DisjointSets {
    parents: Vec<usize>,
}

impl DisjointSets {
    fn new(len: usize) -> Self {
        Self { parents: (0..len).collect() }
    }

    /// The member that stands for a given member's set. Looking it up shortens the path to it.
    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            let parent = self.parents[member];
            self.parents[member] = self.parents[parent];
            member = parent;
        }
        member
    }

    fn unite(&mut self, a: usize, b: usize) {
        let root_of_a = self.root(a);
        self.parents[root_of_a] = self.root(b);
    }
}
