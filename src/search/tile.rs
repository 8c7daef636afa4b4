//! The search of one tile, from its samples to one hit for each emitter.

use std::sync::Arc;

use super::bursts::{self, Clock};
use super::collapse::{collapse, footprint_of, thin_out_delays};
use super::cutter::RawTile;
use super::plan::{SearchPlan, Tile};
use crate::cancel::CancelToken;
use crate::dsp::carriers::Carrier;
use crate::dsp::conditioning::condition;
use crate::engine::{self, SignalList, Sink, Worker};
use crate::error::Error;
use crate::report::{Footprint, Hit, HitKind, Note, Origin};
use crate::science::{Band, Kind, Search, Shape, Signal};

/// Signals are collapsed whenever so many have gathered.
pub const SIGNALS_AT_ONCE: usize = 20_000;

/// In samples. Below this, an autocorrelation is what is left of the band's own shape.
const SHORTEST_DELAY: f64 = 32.0;

pub struct ReadyTile {
    pub tile: Tile,
    pub search: Arc<Search>,
    carriers: Vec<Carrier>,
    bursts: Vec<Hit>,
}

impl ReadyTile {
    /// None for a tile without any power. Call it within a thread pool.
    pub fn new(plan: &SearchPlan, RawTile { tile, samples, input_power, offset, bursts }: RawTile) -> Option<Self> {
        let (spec, tiling, origin) = (&plan.specs[tile.tiling], &plan.tilings[tile.tiling], plan.origin(tile));
        let (fft_len, max_drift) = (spec.settings.autocorr_fftlen, plan.options.max_drift / spec.sample_rate.powi(2));
        let mut conditioned = condition(samples, input_power, fft_len, max_drift, plan.filler_noise())?;
        // The offset is a carrier at the centre.
        let power = f64::from(offset.norm_sqr()) / conditioned.middle_noise;
        conditioned.carriers.push(Carrier::steady(0.5, power, spec.samples, fft_len));

        let (stream, start_s) = (tiling.samples.stream(), tiling.samples.run().start_s);
        let mut bursts =
            bursts::hits(bursts, Clock { start_s, rate: stream.rate, center_hz: stream.center_hz }, &origin);
        let clock = Clock {
            start_s: tiling.start_s(tile.stretch),
            rate: spec.sample_rate,
            center_hz: tiling.center_hz(tile.subband),
        };
        bursts.extend(bursts::hits(conditioned.bursts, clock, &origin));
        Some(Self { tile, search: engine::prepare(spec, conditioned.samples), carriers: conditioned.carriers, bursts })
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
            hits = thin_out_delays(collapse(hits, |hit| hit));
            // The pair that filled the list starts the next one, unless it fills that alone.
            next = (list.pairs_done - usize::from(list.room(spec) == 0)).max(next + 1);
        }

        let start_s = tiling.start_s(self.tile.stretch);
        let in_recording = |mut hit: Hit| {
            let shift_hz = tiling.sky_hz(self.tile.subband, hit.frequency_hz)? - hit.frequency_hz;
            (hit.frequency_hz, hit.time_s) = (hit.frequency_hz + shift_hz, hit.time_s + start_s);
            hit.footprint.track =
                hit.footprint.track.map(|track| track.map(|time, hz| (time + start_s, hz + shift_hz)));
            (hit.kind == HitKind::Autocorr || plan.options.hz.contains(&hit.frequency_hz)).then_some(hit)
        };
        Ok(hits.into_iter().filter_map(in_recording).chain(self.bursts.iter().cloned()).collect())
    }
}

fn hit_of(carrier: &Carrier, band: Band, fft_len: usize, origin: &Origin) -> Hit {
    let rate = band.sample_rate;
    Hit {
        frequency_hz: band.base_hz + carrier.frequency * rate,
        drift_hz_per_s: carrier.drift * rate * rate,
        time_s: carrier.sample / rate,
        power: carrier.power,
        fft_len,
        bin_width_hz: rate / fft_len as f64,
        note: Some(if carrier.is_line { Note::Carrier } else { Note::Broad }),
        footprint: Footprint {
            rarity: carrier.power,
            span_s: fft_len as f64 / rate,
            removed_hz: Some(carrier.reach * rate),
            track: carrier
                .track
                .as_ref()
                .map(|track| track.map(|sample, frequency| (sample / rate, band.base_hz + frequency * rate))),
            sketch: None,
        },
        ..Hit::new(HitKind::Spike, origin.clone())
    }
}
