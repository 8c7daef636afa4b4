//! A hit is what a search reports: one row of a table, in hertz and seconds, whether it comes from a work unit or from
//! a recording. The detectors' signals, which count in bins and spectra, are converted to hits here.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Axes, BarycentricShift, Observation, StreamId};
use crate::science::tones::{Stamp, Track};
use crate::science::{Band, Detection, Kind, Shape, Signal};

const SURROUNDING_S: f64 = 10.0;

/// A detection as a user sees it: in hertz and seconds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// Which detector found it.
    pub kind: HitKind,
    /// The frequency at `time_s`. An autocorrelation has none, and gets the centre of its band.
    pub frequency_hz: f64,
    /// How fast the frequency rises.
    pub drift_hz_per_s: f64,
    /// The time from the start of the recording or the work unit.
    pub time_s: f64,
    /// The power, in units of the noise's mean. For a pulse or a Gaussian it is the height above that mean.
    pub power: f64,
    /// The number of bins in the spectra in which it is strongest.
    pub fft_len: usize,
    /// The width of those bins.
    pub bin_width_hz: f64,
    /// The period of a pulse or a triplet.
    pub period_s: Option<f64>,
    /// An autocorrelation's delay as SETI@home gives it, which is twice the echo's.
    pub delay_s: Option<f64>,
    /// What else is known of it.
    pub note: Option<Note>,
    /// What it was found in.
    pub origin: Origin,
    /// Where, towards what and when its recording was made. The hits of a work unit's search have none.
    pub observation: Option<Arc<Observation>>,
    /// The hits of a recording that have one cause share this number. Group 1 is the most significant.
    pub group: Option<usize>,
    /// The Modified Julian Date at `time_s`, if the start is known.
    pub mjd: Option<f64>,
    /// The significance of a recording's hit: noise does this in one trial as rarely as a normal distribution exceeds
    /// this many standard deviations.
    pub sigma: Option<f64>,
    /// The carrier-to-noise density C/N0 of a tone or a recording's spike: its power, over one polarisation's noise in
    /// 1 Hz.
    pub cn0_db_hz: Option<f64>,
    /// A tone's full width at half maximum, or 0 if it could not be told from a pure tone. For a burst it is the width
    /// of the band in which the burst was seen.
    pub width_hz: Option<f64>,
    /// How long a tone or a burst was present, around `time_s`.
    pub duration_s: Option<f64>,
    /// How much a tone's power varies: its standard deviation over time as a share of its mean, without what noise
    /// explains. It is 0 for a steady tone, and unknown for one that is too faint or too short to tell.
    pub modulation_index: Option<f32>,
    /// The share of a tone's power that is polarised, from 0 to 1. It needs voltages of two polarisations.
    pub polarisation_degree: Option<f32>,
    /// How fast a tone's drift rate rises, as the parabola that fits its track best has it. It is 0 if the track could not
    /// be told from a straight line.
    pub curvature_hz_per_s2: Option<f32>,
    /// How far a tone's track strays from the straight line that fits it best, as a root mean square.
    pub wander_hz: Option<f32>,
    /// How long a tone in voltages stays coherent along its track.
    pub coherence_s: Option<f32>,
    pub(crate) footprint: Footprint,
    /// The shift at `time_s`, if it is known.
    pub(crate) to_barycentre: Option<BarycentricShift>,
}

/// A kind of hit: a tone, or one of the kinds of [`Kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum HitKind {
    /// Power that stays on one track through many spectra. Only recordings are searched for these.
    Tone,
    /// [`Kind::Spike`].
    Spike,
    /// [`Kind::Autocorr`].
    Autocorr,
    /// [`Kind::Gaussian`].
    Gaussian,
    /// [`Kind::Pulse`], or a burst with [`Note::Wideband`].
    Pulse,
    /// [`Kind::Triplet`].
    Triplet,
}

impl HitKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Tone, Self::Spike, Self::Autocorr, Self::Gaussian, Self::Pulse, Self::Triplet];

    /// The text of the `kind` column.
    pub fn name(self) -> &'static str {
        self.of_signal().map_or("tone", Kind::name)
    }

    /// The kind of SETI@home signal that this is, or `None` for a tone.
    pub(crate) fn of_signal(self) -> Option<Kind> {
        Kind::ALL.into_iter().find(|&kind| Self::from(kind) == self)
    }
}

impl From<Kind> for HitKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Spike => Self::Spike,
            Kind::Autocorr => Self::Autocorr,
            Kind::Gaussian => Self::Gaussian,
            Kind::Pulse => Self::Pulse,
            Kind::Triplet => Self::Triplet,
        }
    }
}

/// What sets a hit apart from an ordinary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// A strong, lasting line, which was taken out of the samples before the search.
    Carrier,
    /// Like a carrier, but broad or erratic.
    Broad,
    /// The best of its kind in a work unit, but below the threshold.
    Best,
    /// An impulse, a click or a train of them across the band, which was taken out before the search.
    Wideband,
    /// A steady line at the very centre, where most receivers have an offset of their own.
    Dc,
    /// The mirror image of its group's strongest tone, which unbalanced I and Q make.
    Image,
    /// A harmonic of its group's strongest tone, which an overloaded receiver makes.
    Harmonic,
    /// A sideband of its group's strongest tone, at a multiple of the mains frequency from it.
    Mains,
    /// A sideband of its group's strongest tone, which is keyed or otherwise modulated.
    Sideband,
    /// One of several evenly spaced lines that drift together.
    Comb,
    /// It wanders in step with another line of its group, as lines from one oscillator do.
    InStep,
}

/// What a hit was found in. It displays as the text of the `source` column.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A work unit.
    #[non_exhaustive]
    Unit {
        /// The name that the unit's header gives.
        name: String,
    },
    /// A recording.
    #[non_exhaustive]
    Recording {
        /// The name of its file, without the folder.
        name: String,
        /// The channel and the polarisation.
        stream: StreamId,
        /// The SigMF capture with which the last gap or retuning before the hit ended.
        capture: Option<usize>,
    },
}

/// A hit's significance and its extent in time and frequency, which serve to tell its emitter from others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    /// Roughly −ln of the chance that noise does this. Unlike the power, it can be compared between kinds of hit.
    pub minus_ln_p: f64,
    /// A tone's summed power in standard deviations of the noise, which is linear in its power.
    pub snr: Option<f32>,
    /// How long the spectrum or the segment lasts, around the hit's time.
    pub span_s: f64,
    /// The half-width of the band around a carrier or a tone in which nothing else could be found.
    pub removed_hz: Option<f64>,
    /// The track of a tone or a carrier, in seconds and hertz.
    pub track: Option<Track>,
    /// The number of its line, which its group had before lines with one cause were joined.
    pub line: Option<u32>,
    /// A small waterfall around a tone. If a search finds very many tones, the fainter ones have none.
    pub stamp: Option<Arc<Stamp>>,
}

impl Note {
    /// The text of the `note` column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Carrier => "carrier",
            Self::Broad => "broad",
            Self::Best => "best",
            Self::Wideband => "wideband",
            Self::Dc => "dc",
            Self::Image => "image",
            Self::Harmonic => "harmonic",
            Self::Mains => "mains",
            Self::Sideband => "sideband",
            Self::Comb => "comb",
            Self::InStep => "in-step",
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unit { name } => out.write_str(name),
            Self::Recording { name, stream, capture } => {
                out.write_str(format!("{name} {}", stream.label(*capture)).trim_end())
            }
        }
    }
}

impl Hit {
    /// Where a straight line at its drift rate lies at another time. A tone that bends has a [`Self::track`] too.
    pub fn frequency_at(&self, time_s: f64) -> f64 {
        self.frequency_hz + self.drift_hz_per_s * (time_s - self.time_s)
    }

    /// Its frequency at `time_s` in the frame of the solar system's barycentre. That needs the site, the pointing, the
    /// time and the sky frequency.
    pub fn barycentric_hz(&self) -> Option<f64> {
        Some(self.to_barycentre?.frequency_hz(self.frequency_hz))
    }

    /// Its drift rate in that frame. A transmitter that does not accelerate has 0.
    pub fn barycentric_drift_hz_per_s(&self) -> Option<f64> {
        Some(self.to_barycentre?.drift_hz_per_s(self.frequency_hz, self.drift_hz_per_s))
    }

    /// The times and the frequencies of a tone's track, which runs straight from each to the next. Most other hits have
    /// none.
    pub fn track(&self) -> &[(f64, f64)] {
        self.footprint.track.as_ref().map_or(&[], |track| &track.0)
    }

    /// An echo or a burst fills its band, and has none.
    pub(crate) fn has_frequency(&self) -> bool {
        self.kind != HitKind::Autocorr && self.note != Some(Note::Wideband)
    }

    /// Its time, with enough before and after it to show how it starts and ends.
    pub(crate) fn surrounding_seconds(&self) -> Range<f64> {
        let half_span_s = self.footprint.span_s / 2.0 + SURROUNDING_S;
        (self.time_s - half_span_s).max(0.0)..self.time_s + half_span_s
    }

    /// A hit whose numbers are all 0, for the caller to fill in.
    pub(crate) fn new(kind: HitKind, origin: Origin) -> Self {
        Self {
            kind,
            origin,
            frequency_hz: 0.0,
            drift_hz_per_s: 0.0,
            time_s: 0.0,
            power: 0.0,
            fft_len: 0,
            bin_width_hz: 0.0,
            period_s: None,
            delay_s: None,
            note: None,
            observation: None,
            group: None,
            mjd: None,
            sigma: None,
            cn0_db_hz: None,
            width_hz: None,
            duration_s: None,
            modulation_index: None,
            polarisation_degree: None,
            curvature_hz_per_s2: None,
            wander_hz: None,
            coherence_s: None,
            footprint: Footprint::default(),
            to_barycentre: None,
        }
    }

    /// Gives it its recording's observation, and the date that follows from that.
    pub(crate) fn place_in(&mut self, observation: &Arc<Observation>) {
        self.mjd = observation.mjd_at(self.time_s);
        self.observation = Some(Arc::clone(observation));
    }

    /// Converts a line that was measured on some axes to hertz and seconds. Only a tone's row has a C/N0, a width and a
    /// duration.
    pub(crate) fn from_detection(kind: HitKind, detection: Detection, axes: Axes, origin: Origin) -> Self {
        let hz_per_unit = axes.hz_per_unit.abs();
        let duration_s = detection.duration * axes.s_per_unit;
        let curvature_hz_per_s2 = detection.curvature * axes.hz_per_unit / axes.s_per_unit.powi(2) + 0.0;
        let of_tone = |value: f64| (kind == HitKind::Tone).then_some(value);
        Self {
            frequency_hz: axes.hz_at(detection.frequency),
            // Adding zero turns −0 into 0.
            drift_hz_per_s: detection.drift * axes.hz_per_unit / axes.s_per_unit + 0.0,
            time_s: axes.time_s(detection.time),
            power: detection.power,
            fft_len: (axes.band_units / detection.bin_width + 1e-6) as usize,
            bin_width_hz: detection.bin_width * hz_per_unit,
            cn0_db_hz: of_tone(10.0 * (detection.cn0 * hz_per_unit).max(1e-9).log10()),
            width_hz: of_tone(detection.width * hz_per_unit),
            duration_s: of_tone(duration_s),
            modulation_index: detection.modulation_index.map(|index| index as f32),
            polarisation_degree: detection.polarisation_degree.map(|degree| degree as f32),
            curvature_hz_per_s2: of_tone(curvature_hz_per_s2).map(|curvature| curvature as f32),
            wander_hz: of_tone(detection.wander * hz_per_unit).map(|wander_hz| wander_hz as f32),
            coherence_s: detection.coherence.map(|time| (time * axes.s_per_unit) as f32),
            footprint: Footprint {
                minus_ln_p: detection.minus_ln_p,
                snr: detection.snr.map(|snr| snr as f32),
                span_s: duration_s,
                line: None,
                removed_hz: Some(detection.hidden_half_width * hz_per_unit),
                track: detection.track.map(|track| axes.track(&track)),
                stamp: detection.stamp.map(|stamp| Arc::new(axes.stamp(stamp))),
            },
            ..Self::new(kind, origin)
        }
    }

    /// Converts a detector's signal. The hit's time counts from the first of the samples that were searched.
    pub(crate) fn from_signal(signal: &Signal, band: Band, origin: Origin) -> Self {
        let noise = if signal.kind() == Kind::Gaussian { signal.mean_power } else { 1.0 };
        let (period_s, delay_s) = match signal.shape {
            Shape::Pulse { period_s, .. } | Shape::Triplet { period_s } => (Some(period_s.into()), None),
            Shape::Autocorr { delay_s } => (None, Some(delay_s)),
            _ => (None, None),
        };
        Self {
            frequency_hz: if signal.kind() == Kind::Autocorr { band.center_hz } else { band.detection_hz(signal) },
            drift_hz_per_s: signal.drift_hz_per_s,
            time_s: signal.seconds,
            power: (signal.peak_power / noise).into(),
            fft_len: signal.fft_len as usize,
            bin_width_hz: band.sample_rate / f64::from(signal.fft_len),
            period_s,
            delay_s,
            note: (!signal.is_reported).then_some(Note::Best),
            ..Self::new(signal.kind().into(), origin)
        }
    }
}
