//! Decides places of one pair, transforming only the spectra that they need.

use std::ops::Range;

use rayon::prelude::*;

use crate::science::{Bars, Finding, Pair, Place, Search};
use crate::screen::Gate;

/// Short spectra are transformed this many samples at a time.
const BLOCK: usize = 4096;

pub const ALL_PERIODS: Range<usize> = 0..usize::MAX;

/// A pair's exact powers, computed when first asked for.
pub struct Powers<'a> {
    search: &'a Search,
    pair: Pair,
    /// Zeroed pages cost nothing until they are written.
    values: Vec<f64>,
    ready: Vec<bool>,
}

impl<'a> Powers<'a> {
    pub fn new(search: &'a Search, pair: Pair) -> Self {
        let samples = search.samples.len();
        Self { search, pair, values: vec![0.0; samples], ready: vec![false; samples.div_ceil(BLOCK)] }
    }

    pub fn spectra(&mut self, spectra: Range<usize>) -> &[f64] {
        let (search, pair) = (self.search, self.pair);
        let fft_len = search.plan.length(pair).fft_len;
        let (wanted, block) = (spectra.start * fft_len..spectra.end * fft_len, BLOCK.max(fft_len));
        let blocks = wanted.start / block..wanted.end.div_ceil(block);
        if self.ready[blocks.clone()].contains(&false) {
            let (transform, chirp) = (search.transform(pair), search.chirp(pair));
            let all = self.values.par_chunks_mut(block).zip(&mut self.ready).enumerate();
            all.take(blocks.end).skip(blocks.start).for_each(|(index, (powers, ready))| {
                if !std::mem::replace(ready, true) {
                    transform.powers(&search.samples, chirp, index * block, powers);
                }
            });
        }
        &self.values[wanted]
    }
}

/// A finding, and where in the search it lies.
#[derive(Clone, Debug)]
pub struct Found {
    pub pair: usize,
    pub place: Place,
    pub finding: Finding,
}

impl Found {
    pub fn position(&self) -> (usize, Place) {
        (self.pair, self.place)
    }
}

#[derive(Default)]
pub struct Decided {
    pub found: Vec<Found>,
    pub places: usize,
}

/// Takes places in search order, each with its pulse periods, until `room` signals are reported
/// or the gate closes. An unreported signal that an earlier one here outscores is left out.
pub fn decide(
    search: &Search,
    pair: usize,
    places: impl Iterator<Item = (Place, Range<usize>)>,
    mut bars: Bars,
    mut room: usize,
    gate: &Gate,
) -> Decided {
    let (index, pair) = (pair, search.plan.pairs[pair]);
    let (mut powers, mut decided) = (Powers::new(search, pair), Decided::default());
    for (place, periods) in places {
        if room == 0 || gate.pass().is_err() {
            break;
        }
        let spectra = powers.spectra(search.spectra_of(pair, place));
        for finding in search.decide(pair, place, periods, spectra, &bars, room) {
            bars.raise(place.kind, finding.score);
            room = room.saturating_sub(finding.reported.into());
            decided.found.push(Found { pair: index, place, finding });
        }
        decided.places += 1;
    }
    decided
}
