//! Finds combs: lines that drift together and lie on an evenly spaced grid, as a clock's or a switching supply's do.
//! Most of the grid's places may be empty.
//!
//! In a crowd of steady lines a few lie on any grid by chance. So a grid is put to a sequential test of its likelihood:
//! going outwards from a first tooth, each line that lies on it speaks for it, the more the more precisely, and each
//! other line speaks against it.

use std::collections::HashSet;

use super::tone_line::{Link, ToneLine};
use crate::model::{Hit, Note};

const FEWEST_TEETH: usize = 4;

/// The second tooth is sought among this many of the lines that lie nearest to the first.
const NEIGHBOURS: usize = 10;

/// The first two teeth lie up to this many of the grid's places apart.
const MOST_DIVISIONS: u32 = 24;

/// A comb must be expected by chance in less than this share of searches.
const MOST_CHANCE: f64 = 1e-3;

/// The share of the lines around a comb that are taken to be its teeth.
const TEETH_SHARE: f64 = 0.2;

/// A line is no evidence either way, and joins no comb, if it would lie on the grid by chance more often than this.
const MOST_COINCIDENCE: f64 = 0.1;

/// The test of a grid ends when the logarithm of its odds has fallen this far under the best that they were.
const HOPELESS_FALL: f64 = 3.5;

/// Links each tooth to the comb's most significant one. Hits that are explained already are no teeth.
pub(super) fn links(hits: &[Hit], is_explained: &HashSet<usize>) -> Vec<Link> {
    let mut lines = Vec::from_iter(ToneLine::all_of(hits).filter(|line| !is_explained.contains(&line.index)));
    lines.sort_by(|a, b| a.hit.frequency_hz.total_cmp(&b.hit.frequency_hz));
    let least_ln_odds = ((NEIGHBOURS * lines.len()) as f64 / MOST_CHANCE).ln();
    let mut by_significance = Vec::from_iter(0..lines.len());
    by_significance.sort_by_key(|&position| lines[position].index);

    let mut is_tooth = vec![false; lines.len()];
    let mut links = Vec::new();
    for first in by_significance {
        if is_tooth[first] {
            continue;
        }
        let neighbours = outwards(&lines, first).take(NEIGHBOURS).filter(|&neighbour| !is_tooth[neighbour]);
        let combs = neighbours.filter_map(|second| Comb::grown_from(&lines, first, second, 1));
        let likeliest = combs.max_by(|a, b| a.ln_odds.total_cmp(&b.ln_odds));
        let Some(comb) = likeliest.filter(|comb| comb.ln_odds >= least_ln_odds && comb.teeth.len() >= FEWEST_TEETH)
        else {
            continue;
        };
        // The places between the first two teeth may be empty, so a finer grid may hold more.
        let finer = (2..=MOST_DIVISIONS).filter_map(|number| Comb::grown_from(&lines, first, comb.teeth[1], number));
        let finest = finer.max_by(|a, b| a.ln_odds.total_cmp(&b.ln_odds)).filter(|finer| finer.ln_odds > comb.ln_odds);
        for tooth in finest.unwrap_or(comb).teeth {
            is_tooth[tooth] = true;
            links.push(Link { cause: lines[first].index, effect: lines[tooth].index, note: Note::Comb });
        }
    }
    links
}

struct Comb {
    /// Positions among the lines, which are in order of frequency.
    teeth: Vec<usize>,
    /// The logarithm of the odds that the lines are a comb rather than chance.
    ln_odds: f64,
}

impl Comb {
    /// The likeliest comb in which two given lines lie some places apart, if they drift together.
    fn grown_from(lines: &[ToneLine], first: usize, second: usize, places_apart: u32) -> Option<Self> {
        let mut grid = Grid { origin: &lines[first], moment: 0.0, weight: 0.0 };
        grid.add(&lines[second], places_apart.into());
        let is_too_fine =
            2.0 * grid.tolerance_hz(&lines[second], places_apart.into()) > MOST_COINCIDENCE * grid.spacing_hz().abs();
        if is_too_fine || !grid.is_parallel(&lines[second]) {
            return None;
        }
        let mut comb = Self { teeth: vec![first, second], ln_odds: 0.0 };
        let mut ln_odds = 0.0;
        let mut likeliest_len = comb.teeth.len();
        for position in outwards(lines, first).filter(|&position| position != second) {
            let line = &lines[position];
            let offset_hz = grid.offset_hz(line);
            let number = (offset_hz / grid.spacing_hz()).round();
            let tolerance_hz = grid.tolerance_hz(line, number);
            let coincidence = 2.0 * tolerance_hz / grid.spacing_hz().abs();
            let is_on_grid = (offset_hz - number * grid.spacing_hz()).abs() <= tolerance_hz;
            if coincidence <= MOST_COINCIDENCE && is_on_grid && number != 0.0 && grid.is_parallel(line) {
                grid.add(line, number);
                comb.teeth.push(position);
                ln_odds += (1.0 - TEETH_SHARE + TEETH_SHARE / coincidence).ln();
            } else {
                ln_odds += (1.0 - TEETH_SHARE).ln();
            }
            if ln_odds > comb.ln_odds {
                comb.ln_odds = ln_odds;
                likeliest_len = comb.teeth.len();
            } else if ln_odds < comb.ln_odds - HOPELESS_FALL {
                break;
            }
        }
        comb.teeth.truncate(likeliest_len);
        Some(comb)
    }
}

/// The positions of all other lines that are there at the same time as one, the nearest first.
fn outwards<'a>(lines: &'a [ToneLine], from: usize) -> impl Iterator<Item = usize> + 'a {
    let distance_hz = move |position: &usize| (lines[*position].hit.frequency_hz - lines[from].hit.frequency_hz).abs();
    let mut below = (0..from).rev().peekable();
    let mut above = (from + 1..lines.len()).peekable();
    let by_distance = std::iter::from_fn(move || match (below.peek(), above.peek()) {
        (Some(lower), Some(higher)) if distance_hz(higher) < distance_hz(lower) => above.next(),
        _ => below.next().or_else(|| above.next()),
    });
    by_distance.filter(move |&position| lines[position].times_with(&lines[from]).is_some())
}

/// Evenly spaced tracks beside one line. The spacing is the weighted least-squares fit to the teeth so far.
struct Grid<'a> {
    origin: &'a ToneLine<'a>,
    /// The weighted sums of each tooth's number times its offset, and of that number's square.
    moment: f64,
    weight: f64,
}

impl Grid<'_> {
    fn spacing_hz(&self) -> f64 {
        self.moment / self.weight
    }

    fn offset_hz(&self, line: &ToneLine) -> f64 {
        line.hit.frequency_hz - self.origin.track.frequency_at(line.hit.time_s)
    }

    fn is_parallel(&self, line: &ToneLine) -> bool {
        let offset_hz = self.offset_hz(line);
        line.follows(self.origin, self.origin.uncertainty_hz, |hz| hz + offset_hz)
    }

    /// How far a line may lie from the grid's place with some number, and still be the tooth there.
    fn tolerance_hz(&self, line: &ToneLine, number: f64) -> f64 {
        (line.uncertainty_hz.powi(2) + self.origin.uncertainty_hz.powi(2) + number.powi(2) / self.weight).sqrt()
    }

    fn add(&mut self, line: &ToneLine, number: f64) {
        let weight = (line.uncertainty_hz.powi(2) + self.origin.uncertainty_hz.powi(2)).recip();
        self.moment += weight * number * self.offset_hz(line);
        self.weight += weight * number.powi(2);
    }
}
