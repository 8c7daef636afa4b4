//! Decides places of one pair, transforming only the spectra that they need.

use std::ops::Range;

use rayon::prelude::*;

use crate::cancel::CancelToken;
use crate::science::{Pair, Place, Position, ScoreFloors, Search, Signal};

/// Short spectra are transformed this many samples at a time.
const BLOCK: usize = 4096;

pub const ALL_PERIODS: Range<usize> = 0..usize::MAX;

/// A pair's exact powers, computed when first asked for.
struct Powers<'a> {
    search: &'a Search,
    pair: Pair,
    /// Zeroed pages cost nothing until they are written.
    values: Vec<f64>,
    ready: Vec<bool>,
}

impl<'a> Powers<'a> {
    fn new(search: &'a Search, pair: Pair) -> Self {
        let samples = search.samples.len();
        Self { search, pair, values: vec![0.0; samples], ready: vec![false; samples.div_ceil(BLOCK)] }
    }

    fn spectra(&mut self, spectra: Range<usize>) -> &[f64] {
        let (search, pair) = (self.search, self.pair);
        let fft_len = search.spec.plan.length(pair).fft_len;
        let (wanted, block) = (spectra.start * fft_len..spectra.end * fft_len, BLOCK.max(fft_len));
        let blocks = wanted.start / block..wanted.end.div_ceil(block);
        if self.ready[blocks.clone()].contains(&false) {
            let (transform, chirp) = (search.spec.transform(pair), search.spec.chirp(pair));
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

#[derive(Default)]
pub struct Decided {
    pub signals: Vec<(Position, Signal)>,
    pub places: usize,
}

impl Decided {
    /// The signal with the greatest score.
    pub fn top(&self) -> Option<&(Position, Signal)> {
        self.signals.iter().max_by(|a, b| a.1.score.total_cmp(&b.1.score))
    }
}

/// Takes places in search order, each with its pulse periods, until `room` signals are reported
/// or the search is cancelled. An unreported signal that an earlier one here outscores is left out.
pub fn decide(
    search: &Search,
    pair: usize,
    places: impl Iterator<Item = (Place, Range<usize>)>,
    mut floors: ScoreFloors,
    mut room: usize,
    cancel: &CancelToken,
) -> Decided {
    let (index, pair) = (pair, search.spec.plan.pairs[pair]);
    let (mut powers, mut decided) = (Powers::new(search, pair), Decided::default());
    for (place, periods) in places {
        if room == 0 || cancel.check().is_err() {
            break;
        }
        let spectra = powers.spectra(search.spec.spectra_of(pair, place));
        for signal in search.decide(pair, place, periods, spectra, &floors, room) {
            floors.raise(place.kind, signal.score);
            room = room.saturating_sub(signal.is_reported.into());
            decided.signals.push((Position { pair: index, place }, signal));
        }
        decided.places += 1;
    }
    decided
}
