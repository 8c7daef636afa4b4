//! Turns what a user asks of a search into the settings of its tiles.

use super::tiling::Tiling;
use crate::science::settings::{BadSetting, DriftRange, Pointing, lengths_between, limits};
use crate::science::{Kind, Observation, PerKind, Plan, Settings};

/// How many hits of each kind a whole search of pure noise should give, at most.
const FALSE_HITS: f64 = 0.1;

/// No spectrum lasts longer, since the drift rates to try grow with the square of this.
const LONGEST_SPECTRUM_S: f64 = 20.0;

/// Any width would do: only the time that a source takes to cross it matters.
const BEAM_WIDTH: f64 = 0.05;

#[derive(Clone, Debug)]
pub struct Brief {
    pub max_drift: f64,
    pub kinds: PerKind<bool>,
    /// A fixed spike threshold, from which the others follow.
    pub threshold: Option<f64>,
    pub beam_crossing_s: Option<f64>,
    pub max_signals: usize,
    /// The Julian date of the recording's start.
    pub start_jd: f64,
    pub pointing: (f64, f64),
}

impl Brief {
    pub fn observation(&self, tiling: &Tiling, stretch: usize, subband: i64) -> Observation {
        let (rate, center_hz) = (tiling.rate(), tiling.center_hz(subband));
        let duration = tiling.len as f64 / rate;
        let start = Pointing {
            jd: self.start_jd + tiling.start_s(stretch) / 86_400.0,
            ra_hours: self.pointing.0,
            dec_degrees: self.pointing.1,
        };
        Observation {
            samples: tiling.len,
            sample_rate: rate,
            start_jd: start.jd,
            angle_range: self.beam_crossing_s.map_or(0.0, |crossing| BEAM_WIDTH * duration / crossing),
            receiver_beam_width: BEAM_WIDTH,
            receiver_mhz: center_hz.max(1.0) / 1e6,
            center_hz,
            base_hz: center_hz - rate / 2.0,
            // With so long a splitter transform, the band starts at bin 0.
            ifft_len: limits::FFT_LEN,
            track: vec![start, Pointing { jd: start.jd + duration / 86_400.0, ..start }],
        }
    }

    /// For each tiling, the settings and the plan of all its tiles.
    pub fn plans(&self, tilings: &[Tiling]) -> Result<Vec<(Settings, Plan)>, BadSetting> {
        let plan = |tiling: &Tiling, thresholds| {
            let observation = self.observation(tiling, 0, 0);
            let mut settings = self.settings(&observation, thresholds);
            let trial = Plan::new(
                &observation,
                &Settings {
                    chirps: vec![DriftRange { limit_hz_per_s: 0.0, fft_lengths: usize::MAX }],
                    ..settings.clone()
                },
            )?;
            let is_used = |&&pair: &&_| Kind::ALL.iter().any(|&kind| self.kinds[kind] && trial.searches(pair, kind));
            settings.chirps[0].fft_lengths =
                trial.pairs.iter().filter(is_used).map(|&pair| trial.length(pair).fft_len).sum();
            if settings.chirps[0].fft_lengths == 0 {
                return Err(BadSetting::new("--kinds", "the recording is too short for these"));
            }
            let plan = Plan::new(&observation, &settings).map_err(|bad| BadSetting::new("--max-drift", bad.cause))?;
            Ok((settings, plan))
        };
        let all = |thresholds| tilings.iter().map(|tiling| plan(tiling, thresholds)).collect::<Result<Vec<_>, _>>();
        let fixed = all(thresholds_like(self.threshold.unwrap_or(24.0)))?;
        if self.threshold.is_some() {
            return Ok(fixed);
        }
        let chances = |kind| {
            tilings
                .iter()
                .zip(&fixed)
                .map(|(tiling, (_, plan))| tiling.tiles() as f64 * chances(plan, kind))
                .sum::<f64>()
        };
        all(thresholds_for(PerKind::from_fn(|kind| (chances(kind).max(1e4) / FALSE_HITS).ln())))
    }

    fn settings(&self, observation: &Observation, thresholds: PerKind<f64>) -> Settings {
        let (samples, kinds, standard) = (observation.samples, self.kinds, Settings::default());
        let longest = (samples / 2)
            .min(standard.autocorr_fftlen)
            .min(1 << ((LONGEST_SPECTRUM_S * observation.sample_rate) as usize).max(64).ilog2());
        // A segment keeps a signal in one bin for as long as the slowest slew takes to cross the beam.
        let slew = BEAM_WIDTH / self.beam_crossing_s.unwrap_or(observation.duration() / 2.0);
        let chunk = samples.min(standard.bsmooth_chunk_size);
        let if_wanted = |kind, value| if kinds[kind] { value } else { 0 };
        Settings {
            spike_thresh: thresholds[Kind::Spike],
            spikes_per_spectrum: if_wanted(Kind::Spike, 256),
            autocorr_thresh: thresholds[Kind::Autocorr],
            autocorr_per_spectrum: if_wanted(Kind::Autocorr, 8),
            autocorr_fftlen: longest,
            gauss_null_chi_sq_thresh: thresholds[Kind::Gaussian],
            gauss_power_thresh: if kinds[Kind::Gaussian] { standard.gauss_power_thresh } else { 1e9 },
            pulse_thresh: thresholds[Kind::Pulse],
            pulse_max: if_wanted(Kind::Pulse, standard.pulse_max),
            pulse_fft_max: if kinds[Kind::Pulse] || kinds[Kind::Triplet] { standard.pulse_fft_max } else { 0 },
            triplet_thresh: thresholds[Kind::Triplet],
            triplet_max: if_wanted(Kind::Triplet, standard.triplet_max),
            pot_min_slew: slew * 0.99,
            pot_max_slew: slew * 1.01,
            chirp_resolution: 0.5,
            analysis_fft_lengths: lengths_between(16, longest),
            bsmooth_chunk_size: chunk,
            bsmooth_boxcar_length: (chunk / 16).max(256),
            max_signals: self.max_signals,
            chirps: vec![DriftRange { limit_hz_per_s: self.max_drift, fft_lengths: 0 }],
            ..standard
        }
    }
}

/// How many chances noise has to pass for a signal in one tile.
fn chances(plan: &Plan, kind: Kind) -> f64 {
    let in_pair = |&pair| {
        let length = plan.length(pair);
        let (bins, len) = (length.fft_len as f64, length.segments.len as f64);
        match kind {
            _ if !plan.searches(pair, kind) => 0.0,
            Kind::Spike | Kind::Autocorr => bins * length.spectra as f64,
            Kind::Gaussian => bins,
            Kind::Pulse => bins * length.segments.count as f64 * 0.45 * len * (len / 8.0).log2().max(1.0),
            Kind::Triplet => bins * length.segments.count as f64 * 0.75 * len * len,
        }
    };
    plan.pairs.iter().map(in_pair).sum()
}

/// The thresholds at which one chance of each kind passes with probability exp(−rarity).
fn thresholds_for(rarity: PerKind<f64>) -> PerKind<f64> {
    PerKind::from_fn(|kind| match kind {
        Kind::Spike | Kind::Pulse => rarity[kind],
        // A score is a χ² of one degree of freedom over 2.5.
        Kind::Autocorr => rarity[kind] / 1.25,
        // SETI@home's 2.25 passes about one bin in 10⁹. The slope is a rough one.
        Kind::Gaussian => (2.25 + (rarity[kind] - 20.7) / 8.0).max(2.0),
        Kind::Triplet => rarity[kind] / 3.0,
    })
}

/// The thresholds that go with a spike threshold, in about the proportions of SETI@home's.
fn thresholds_like(spike: f64) -> PerKind<f64> {
    let offsets = PerKind([0.0, -1.0, -3.0, -3.0, 5.0]);
    thresholds_for(PerKind::from_fn(|kind| spike + offsets[kind]))
}
