//! One row of a table of hits, whether from a result file or from a recording.

use serde::{Deserialize, Serialize};

use crate::format::result::{Record, ResultFile};
use crate::science::{Kind, Observation, Shape, Signal};

/// The state of a search holds this type, so a change to it needs a new checkpoint version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub kind: Kind,
    /// At `time_s`.
    pub frequency_hz: f64,
    pub drift_hz_per_s: f64,
    /// From the start of the recording or unit.
    pub time_s: f64,
    /// Over the noise mean.
    pub power: f64,
    pub fft_len: usize,
    pub bin_width_hz: f64,
    pub period_s: Option<f64>,
    /// An autocorrelation's delay as results give it, which is twice the echo's.
    pub delay_s: Option<f64>,
    /// `carrier` or `broad` for what was removed from the samples, `best` for an unreported best signal, or empty.
    pub note: String,
    pub source: String,
}

impl Hit {
    /// Its time counts from the start of the observation.
    pub fn from_signal(signal: &Signal, observation: &Observation) -> Self {
        let noise = if signal.kind() == Kind::Gaussian { signal.mean_power } else { 1.0 };
        let (period_s, delay_s) = match signal.shape {
            Shape::Pulse { period_s, .. } | Shape::Triplet { period_s } => (Some(period_s.into()), None),
            Shape::Autocorr { delay_s } => (None, Some(delay_s)),
            _ => (None, None),
        };
        let frequency_hz = if signal.kind() == Kind::Autocorr {
            observation.center_hz
        } else {
            observation.locate(signal).detection_hz
        };
        Self {
            kind: signal.kind(),
            frequency_hz,
            drift_hz_per_s: signal.drift_hz_per_s,
            time_s: signal.seconds,
            power: (signal.peak_power / noise).into(),
            fft_len: signal.fft_len as usize,
            bin_width_hz: observation.sample_rate / f64::from(signal.fft_len),
            period_s,
            delay_s,
            note: String::new(),
            source: String::new(),
        }
    }

    /// The reported signals, and those of the bests that are not among them.
    pub fn from_result(result: &ResultFile) -> Result<Vec<Self>, String> {
        let number = |path| result.header_number(path).ok_or_else(|| format!("its header lacks {path}"));
        let (start_jd, rate) = (number("group_info/data_desc/time_recorded_jd")?, number("subband_desc/sample_rate")?);
        let hit = |record: &Record| Self {
            kind: record.kind,
            frequency_hz: record.get("detection_freq"),
            drift_hz_per_s: record.get("chirp_rate"),
            time_s: (record.get("time") - start_jd) * 86_400.0,
            power: record.get("peak_power")
                / if record.kind == Kind::Gaussian { record.get("mean_power").max(1e-30) } else { 1.0 },
            fft_len: record.get("fft_len") as usize,
            bin_width_hz: rate / record.get("fft_len").max(1.0),
            period_s: matches!(record.kind, Kind::Pulse | Kind::Triplet).then(|| record.get("period")),
            delay_s: (record.kind == Kind::Autocorr).then(|| record.get("delay")),
            note: String::new(),
            source: result.unit_name().into(),
        };
        let mut hits: Vec<Self> = result.records.iter().filter(|record| !record.best).map(hit).collect();
        for best in result.records.iter().filter(|record| record.best && !record.is_placeholder()).map(hit) {
            if !hits.contains(&best) {
                hits.push(Self { note: "best".into(), ..best });
            }
        }
        Ok(hits)
    }

    pub fn frequency_at(&self, time_s: f64) -> f64 {
        self.frequency_hz + self.drift_hz_per_s * (time_s - self.time_s)
    }
}
