//! The search of one tile, from its samples to one hit for each emitter.

use std::sync::Arc;

use super::collapse::{collapse, footprint_of};
use super::cutter::RawTile;
use super::plan::{SearchPlan, Tile};
use crate::cancel::CancelToken;
use crate::dsp::carriers::Carrier;
use crate::dsp::conditioning::condition;
use crate::engine::{self, SignalList, Sink, Worker};
use crate::error::Error;
use crate::report::{Footprint, Hit, Note, Origin};
use crate::science::{Band, Kind, Search, Shape, Signal};

/// Signals are collapsed whenever so many have gathered.
pub const SIGNALS_AT_ONCE: usize = 20_000;

/// In samples. Below this, an autocorrelation is what is left of the band's own shape.
const SHORTEST_DELAY: f64 = 32.0;

pub struct ReadyTile {
    pub tile: Tile,
    pub search: Arc<Search>,
    carriers: Vec<Carrier>,
}

impl ReadyTile {
    /// None for a tile without any power. Call it within a thread pool.
    pub fn new(plan: &SearchPlan, RawTile { tile, samples, input_power }: RawTile) -> Option<Self> {
        let spec = &plan.specs[tile.tiling];
        let conditioned = condition(samples, input_power, spec.settings.autocorr_fftlen)?;
        Some(Self { tile, search: engine::prepare(spec, conditioned.samples), carriers: conditioned.carriers })
    }

    pub fn search(
        &self,
        worker: &mut Worker,
        plan: &SearchPlan,
        cancel: &CancelToken,
        mut progress: impl FnMut(f64),
    ) -> Result<Vec<Hit>, Error> {
        let (spec, tiling, origin) = (&*self.search.spec, &plan.tilings[self.tile.tiling], plan.origin(self.tile));
        let band = tiling.band(self.tile.subband);
        let is_strong =
            |carrier: &&Carrier| plan.options.kinds[Kind::Spike] && carrier.power > spec.settings.spike_thresh;
        let carriers = self.carriers.iter().filter(is_strong);
        let mut hits: Vec<Hit> =
            carriers.map(|carrier| hit_of(carrier, band, spec.settings.autocorr_fftlen, &origin)).collect();

        let is_wanted = |signal: &&Signal| match signal.shape {
            Shape::Autocorr { delay_s } => delay_s * spec.sample_rate > SHORTEST_DELAY,
            _ => true,
        };
        let mut next = 0;
        while next < spec.plan.pairs.len() {
            let mut list = SignalList { pairs_done: next, signals: Vec::new() };
            worker.run(&self.search, &mut list, &mut progress, cancel)?;
            hits.extend(list.signals.iter().filter(is_wanted).map(|signal| {
                let hit = Hit::from_signal(signal, band, origin.clone());
                Hit { footprint: footprint_of(spec, signal, &hit), ..hit }
            }));
            hits = collapse(hits, |hit| hit);
            // The pair that filled the list starts the next one, unless it fills that alone.
            next = (list.pairs_done - usize::from(list.room(spec) == 0)).max(next + 1);
        }

        let in_recording = |hit: Hit| {
            let frequency_hz = tiling.sky_hz(self.tile.subband, hit.frequency_hz)?;
            let is_selected = hit.kind == Kind::Autocorr || plan.options.hz.contains(&frequency_hz);
            is_selected.then(|| Hit { frequency_hz, time_s: hit.time_s + tiling.start_s(self.tile.stretch), ..hit })
        };
        Ok(hits.into_iter().filter_map(in_recording).collect())
    }
}

fn hit_of(carrier: &Carrier, band: Band, fft_len: usize, origin: &Origin) -> Hit {
    let rate = band.sample_rate;
    Hit {
        kind: Kind::Spike,
        frequency_hz: band.base_hz + carrier.frequency * rate,
        drift_hz_per_s: carrier.drift * rate * rate,
        time_s: carrier.sample / rate,
        power: carrier.power,
        fft_len,
        bin_width_hz: rate / fft_len as f64,
        period_s: None,
        delay_s: None,
        note: Some(if carrier.is_line { Note::Carrier } else { Note::Broad }),
        origin: origin.clone(),
        footprint: Footprint {
            rarity: carrier.power,
            span_s: fft_len as f64 / rate,
            removed_hz: Some(carrier.reach * rate),
        },
    }
}
