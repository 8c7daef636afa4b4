//! Turns the hits of a cadence's scans into candidates. It links the ON scans' lines that lie on one track, and then
//! looks for each track among the OFF scans' lines.
//!
//! A track is first taken to be steady. Only lines that this leaves over are linked along agile tracks, and only where
//! they are too sparse to line up by chance.

use std::collections::HashMap;

use super::candidate::{CadenceCandidate, on_and_off};
use super::motion::{AGILE, Agility, MotionModel, STEADY, resolution_hz};
use super::searched_scan::{LineMatch, MOST_WINDOW_BINS, SearchedScan};

/// A line is not linked along an agile track, or past a scan that lacks it, if an unrelated one would fit this often.
const MOST_CHANCE: f64 = 0.05;

/// Agile tracks are tried in the OFF scans only if a candidate has a hit in at least one of this many ON scans.
const MOST_ON_SCANS_PER_FIX: usize = 8;

/// A scan, and an index into its lines.
type LineId = (usize, usize);

/// One candidate for each signal that any ON scan has a hit of, with its hits in all scans.
pub fn candidates(scans: &[SearchedScan]) -> Vec<CadenceCandidate> {
    let (on, off) = on_and_off(scans);
    let mut candidates = OnLinker::new(scans, &on).link_all();
    let are_claimed = Vec::from_iter(off.iter().map(|&scan| claim_lines(&mut candidates, scans, scan)));
    for candidate in &mut candidates {
        add_agile_lines(candidate, scans, &off, &are_claimed);
    }
    candidates
}

struct OnLinker<'a> {
    scans: &'a [SearchedScan<'a>],
    on: &'a [usize],
    /// The layout is [scan][line].
    is_free: Vec<Vec<bool>>,
}

impl<'a> OnLinker<'a> {
    fn new(scans: &'a [SearchedScan<'a>], on: &'a [usize]) -> Self {
        Self { scans, on, is_free: scans.iter().map(|scan| vec![true; scan.lines.len()]).collect() }
    }

    /// The strongest line that is still free starts each candidate, except that isolated lines wait until last. The
    /// strongest candidate comes first.
    fn link_all(mut self) -> Vec<CadenceCandidate> {
        let lines_of = |&scan: &usize| (0..self.scans[scan].lines.len()).map(move |line| (scan, line));
        let mut seeds: Vec<LineId> = self.on.iter().flat_map(lines_of).collect();
        let minus_ln_p = |&(scan, line): &LineId| self.scans[scan].lines[line].footprint.minus_ln_p;
        seeds.sort_by(|a, b| minus_ln_p(b).total_cmp(&minus_ln_p(a)));
        // The track of a passing line is so uncertain a few scans on that it could take a true signal's lines.
        seeds.sort_by_cached_key(|&seed| self.is_isolated(seed));

        let steady = self.link_each(&seeds, false, |_| true);
        let (mut candidates, incomplete): (Vec<_>, Vec<_>) =
            steady.into_iter().partition(|candidate| candidate.fixes.len() == self.on.len());
        let mut steady_lengths = HashMap::new();
        for candidate in incomplete {
            self.set_free(&candidate, true);
            steady_lengths.extend(candidate.lines().map(|line| (line, candidate.fixes.len())));
        }
        let is_longer = |agile: &CadenceCandidate| agile.lines().all(|line| steady_lengths[&line] < agile.fixes.len());
        candidates.extend(self.link_each(&seeds, true, is_longer));
        candidates.extend(self.link_each(&seeds, false, |_| true));
        candidates.sort_by(|a, b| b.seed.footprint.minus_ln_p.total_cmp(&a.seed.footprint.minus_ln_p));
        candidates
    }

    /// Whether neither of the neighbouring ON scans has a line on a seed's steady track.
    fn is_isolated(&self, (seed_scan, seed_line): LineId) -> bool {
        let alone = CadenceCandidate::new(self.scans, seed_scan, seed_line, STEADY);
        let place = self.on.partition_point(|&scan| scan < seed_scan);
        let neighbours = self.on[..place].last().into_iter().chain(self.on.get(place + 1));
        neighbours
            .map(|&index| &self.scans[index])
            .all(|scan| scan.line_on(&alone.at(scan.middle_s()), |_| true).is_none())
    }

    /// Links each seed that is free. The candidates that are kept take their lines.
    fn link_each(
        &mut self,
        seeds: &[LineId],
        is_agile: bool,
        is_kept: impl Fn(&CadenceCandidate) -> bool,
    ) -> Vec<CadenceCandidate> {
        let mut candidates = Vec::new();
        for &(scan, line) in seeds {
            if self.is_free[scan][line]
                && let candidate = self.link((scan, line), is_agile)
                && is_kept(&candidate)
            {
                self.set_free(&candidate, false);
                candidates.push(candidate);
            }
        }
        candidates
    }

    fn set_free(&mut self, candidate: &CadenceCandidate, is_free: bool) {
        candidate.lines().for_each(|(scan, line)| self.is_free[scan][line] = is_free);
    }

    /// Follows a seed through the later ON scans and then the earlier ones, until its track is too uncertain.
    fn link(&self, (seed_scan, seed_line): LineId, is_agile: bool) -> CadenceCandidate {
        let agility: Agility = if is_agile { AGILE } else { STEADY };
        let mut candidate = CadenceCandidate::new(self.scans, seed_scan, seed_line, agility);
        let place = self.on.partition_point(|&scan| scan < seed_scan);
        self.extend(&mut candidate, self.on[place + 1..].iter().copied(), is_agile);
        self.extend(&mut candidate, self.on[..place].iter().rev().copied(), is_agile);
        candidate
    }

    fn extend(&self, candidate: &mut CadenceCandidate, outward: impl Iterator<Item = usize>, is_agile: bool) {
        let mut follows_miss = false;
        for index in outward {
            let scan = &self.scans[index];
            let expected = candidate.at(scan.middle_s());
            let [deviation_hz, _] = expected.deviations();
            if follows_miss && deviation_hz > MOST_WINDOW_BINS * resolution_hz(&candidate.seed) {
                break;
            }
            let is_free = |line: usize| self.is_free[index][line];
            let is_credible = |found: &LineMatch| {
                !(is_agile || follows_miss) || scan.chance_of_match(&expected, found.line, is_free) <= MOST_CHANCE
            };
            let found = scan.line_on(&expected, is_free).filter(is_credible);
            // Across a longer gap, an agile track could join any two signals.
            if is_agile && follows_miss && found.is_none() {
                break;
            }
            follows_miss = found.is_none();
            if let Some(LineMatch { line, .. }) = found {
                candidate.sighting_mut(index).line = Some(line);
                candidate.add_fix(scan.fixes[line]);
            }
        }
    }
}

/// Gives each candidate the line of one OFF scan that lies on its track. If two signals that an ON scan tells apart fit
/// the same line, it goes to the likelier one. Returns whether each of the scan's lines is taken.
fn claim_lines(candidates: &mut [CadenceCandidate], scans: &[SearchedScan], index: usize) -> Vec<bool> {
    struct Claim {
        candidate: usize,
        line: usize,
        /// This is −2 ln of the likelihood, apart from a constant.
        cost: f64,
    }
    let scan = &scans[index];
    let claim_of = |(number, candidate): (usize, &CadenceCandidate)| {
        let expected = candidate.at(scan.middle_s());
        let [deviation_hz, drift_deviation] = expected.deviations();
        let is_neighbour = index.abs_diff(candidate.seed_scan) == 1;
        if !is_neighbour && deviation_hz > MOST_WINDOW_BINS * resolution_hz(&candidate.seed) {
            return None;
        }
        let LineMatch { line, chi_squared } = scan.line_on(&expected, |_| true)?;
        let [fix_hz, fix_drift] = scan.fixes[line].deviations;
        let spread = deviation_hz.hypot(fix_hz) * drift_deviation.hypot(fix_drift);
        Some(Claim { candidate: number, line, cost: chi_squared + 2.0 * spread.ln() })
    };
    let mut claims = Vec::from_iter(candidates.iter().enumerate().filter_map(claim_of));
    claims.sort_by(|a, b| a.line.cmp(&b.line).then(a.cost.total_cmp(&b.cost)));

    let mut is_claimed = vec![false; scan.lines.len()];
    for rivals in claims.chunk_by(|a, b| a.line == b.line) {
        let Claim { candidate: winner, line, .. } = rivals[0];
        is_claimed[line] = true;
        for &Claim { candidate, .. } in rivals {
            let winner_has_hit = |scan: usize| candidates[winner].sighting(scan).line.is_some();
            let is_other_signal = candidate != winner
                && candidates[candidate].lines().any(|(scan, _)| scans[scan].slot.is_on && winner_has_hit(scan));
            let sighting = candidates[candidate].sighting_mut(index);
            sighting.is_contested = is_other_signal;
            sighting.line = Some(line).filter(|_| !is_other_signal);
        }
    }
    is_claimed
}

/// Interference can look steady in the ON scans by chance. If at least half of the OFF scans have a line that nothing
/// else explains, on an agile track through the same fixes or joined end to end with an ON scan's, those lines are the
/// candidate's.
fn add_agile_lines(candidate: &mut CadenceCandidate, scans: &[SearchedScan], off: &[usize], are_claimed: &[Vec<bool>]) {
    // Whatever lasts through half of a long cadence has many fixes.
    if candidate.lines().any(|(scan, _)| !scans[scan].slot.is_on)
        || MOST_ON_SCANS_PER_FIX * candidate.fixes.len() < scans.len() - off.len()
    {
        return;
    }
    let motion = MotionModel::of(&candidate.seed, scans[candidate.seed_scan].duration_s(), AGILE);
    let line_in = |(&index, is_claimed): (&usize, &Vec<bool>)| {
        let scan = &scans[index];
        let expected = motion.predict(&candidate.fixes, scan.middle_s());
        let is_free = |line: usize| !is_claimed[line];
        let on_track = scan
            .line_on(&expected, is_free)
            .map(|LineMatch { line, .. }| (line, scan.chance_of_match(&expected, line, is_free)));
        let neighbours =
            candidate.lines().filter(|&(on, _)| on.abs_diff(index) == 1 && !scan.is_simultaneous_with(&scans[on]));
        let continuing = neighbours.filter_map(|(on, line)| scan.line_continuing(&scans[on].lines[line], is_free));
        let (line, chance) = on_track.into_iter().chain(continuing).min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        Some(((index, line), chance.min(1.0)))
    };
    let (lines, chances): (Vec<LineId>, Vec<f64>) = off.iter().zip(are_claimed).filter_map(line_in).unzip();
    if 2 * lines.len() >= off.len() && chances.iter().product::<f64>() <= MOST_CHANCE {
        lines.into_iter().for_each(|(scan, line)| candidate.sighting_mut(scan).line = Some(line));
    }
}
