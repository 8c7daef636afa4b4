//! The search of one tile, from its samples to one hit for each emitter.

use std::sync::Arc;

use num_complex::Complex32;

use crate::cli::survey::{Survey, Tile};
use crate::engine::{self, Engine, EngineError, Watcher};
use crate::recording::carriers::Carrier;
use crate::recording::conditioning::condition;
use crate::report::Hit;
use crate::report::collapse::{Sighted, collapse};
use crate::science::{Kind, Ledger, Search, Settings, Shape, Signal};

/// Signals are collapsed whenever so many have gathered.
pub const SIGNALS_AT_ONCE: usize = 20_000;

/// In samples. Below this, an autocorrelation is what is left of the band's own shape.
const SHORTEST_DELAY: f64 = 32.0;

pub struct Prepared {
    pub search: Arc<Search>,
    carriers: Vec<Carrier>,
}

/// None for a tile without any power.
pub fn prepare(survey: &Survey, tile: Tile, samples: Vec<Complex32>, input_power: f64) -> Option<Prepared> {
    let (settings, plan) = &survey.plans[tile.stream];
    let conditioned = condition(samples, input_power, settings.autocorr_fftlen)?;
    // The band is flat already, so smoothing only has to follow the gain over time.
    let settings = Settings { bsmooth_boxcar_length: settings.bsmooth_chunk_size, ..settings.clone() };
    let observation = survey.brief.observation(&survey.tilings[tile.stream], tile.stretch, tile.subband);
    Some(Prepared {
        search: engine::prepare_samples(observation, settings, plan.clone(), conditioned.samples),
        carriers: conditioned.carriers,
    })
}

struct ReportsOnly<F>(F);

impl<F: FnMut(f64)> Watcher for ReportsOnly<F> {
    fn progress(&mut self, fraction: f64) {
        self.0(fraction);
    }

    fn wants_bests(&self) -> bool {
        false
    }
}

/// None if the search was stopped.
pub fn search(
    engine: &mut Engine,
    survey: &Survey,
    tile: Tile,
    prepared: &Prepared,
    progress: impl FnMut(f64),
) -> Result<Option<Vec<Sighted>>, EngineError> {
    let (search, mut watcher) = (&prepared.search, ReportsOnly(progress));
    let carriers = prepared
        .carriers
        .iter()
        .filter(|carrier| survey.brief.kinds[Kind::Spike] && carrier.power > search.settings.spike_thresh);
    let mut found: Vec<Sighted> = carriers.map(|carrier| sighted_carrier(search, carrier)).collect();
    let is_wanted = |signal: &&Signal| match signal.shape {
        Shape::Autocorr { delay_s } => delay_s * search.observation.sample_rate > SHORTEST_DELAY,
        _ => true,
    };
    let mut next = 0;
    while next < search.plan.pairs.len() {
        let mut ledger = Ledger::starting_at(next);
        engine.run(search, &mut ledger, &mut watcher)?;
        if !ledger.is_complete(search) {
            return Ok(None);
        }
        found.extend(ledger.signals().iter().filter(is_wanted).map(|signal| Sighted::new(search, signal)));
        found = collapse(found, |sighted| sighted);
        // The pair that filled the ledger starts the next one, unless it fills that alone.
        next = (ledger.pairs_done - usize::from(ledger.overflowed(&search.settings))).max(next + 1);
    }

    let tiling = &survey.tilings[tile.stream];
    let source = [survey.name(), tiling.stream.label.clone()].join(" ").trim_end().to_owned();
    let place = |sighted: Sighted| {
        let frequency_hz = tiling.sky_hz(tile.subband, sighted.hit.frequency_hz)?;
        let hit = Hit {
            frequency_hz,
            time_s: sighted.hit.time_s + tiling.start_s(tile.stretch),
            source: source.clone(),
            ..sighted.hit
        };
        (hit.kind == Kind::Autocorr || survey.selection.hz.contains(&frequency_hz))
            .then_some(Sighted { hit, ..sighted })
    };
    Ok(Some(found.into_iter().filter_map(place).collect()))
}

fn sighted_carrier(search: &Search, carrier: &Carrier) -> Sighted {
    let (rate, fft_len) = (search.observation.sample_rate, search.settings.autocorr_fftlen);
    let hit = Hit {
        kind: Kind::Spike,
        frequency_hz: search.observation.base_hz + carrier.frequency * rate,
        drift_hz_per_s: carrier.drift * rate * rate,
        time_s: carrier.sample / rate,
        power: carrier.power,
        fft_len,
        bin_width_hz: rate / fft_len as f64,
        period_s: None,
        delay_s: None,
        note: if carrier.is_line { "carrier" } else { "broad" }.into(),
        source: String::new(),
    };
    Sighted { hit, rarity: carrier.power, span_s: fft_len as f64 / rate, removed_hz: Some(carrier.reach * rate) }
}
