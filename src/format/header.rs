//! A work unit's header: each field's name and the values that make sense for it.

use std::ops::RangeInclusive;

use super::samples::Depth;
use super::tags::Element;
use crate::science::settings::{BadSetting, DriftRange, limits, require};
use crate::science::sky::Pointing;
use crate::science::{Observation, Settings};

type Result<T> = std::result::Result<T, BadSetting>;

const ANY: RangeInclusive<f64> = -1e15..=1e15;
const POSITIVE: RangeInclusive<f64> = 1e-12..=1e15;
const NOT_NEGATIVE: RangeInclusive<f64> = 0.0..=1e15;
const LARGEST_COUNT: usize = u32::MAX as usize;

/// The fields below one element.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a Element);

impl<'a> Fields<'a> {
    fn block(self, path: &str) -> Result<Self> {
        self.0.get(path).map(Self).ok_or_else(|| BadSetting::new(path, "missing"))
    }

    fn has(self, path: &str) -> bool {
        self.0.get(path).is_some()
    }

    fn list(self, path: &str, name: &'a str) -> Result<impl Iterator<Item = Self>> {
        let list = self.block(path)?;
        list.block(name)?;
        Ok(list.0.all(name).map(Self))
    }

    fn number(self, path: &str, allowed: RangeInclusive<f64>) -> Result<f64> {
        let text = self.block(path)?.0.text.trim();
        let cause = match text.parse::<f64>() {
            Ok(value) if allowed.contains(&value) => return Ok(value),
            Ok(value) if value > *allowed.end() => format!("{text} is above the limit of {}", allowed.end()),
            Ok(value) if value <= 0.0 && allowed == POSITIVE => format!("{text} is not above 0"),
            Ok(value) if value < *allowed.start() => format!("{text} is below the least value, {}", allowed.start()),
            _ => format!("{:?} is not a number", text.chars().take(40).collect::<String>()),
        };
        Err(BadSetting::new(path, cause))
    }

    fn count(self, path: &str, allowed: RangeInclusive<usize>) -> Result<usize> {
        let value = self.number(path, *allowed.start() as f64..=*allowed.end() as f64)?;
        require(value.fract() == 0.0, path, || format!("{value} is not a whole number"))?;
        Ok(value as usize)
    }
}

pub fn observation(header: &Element) -> Result<Observation> {
    let group = Fields(header).block("group_info")?;
    let (data, subband) = (group.block("data_desc")?, Fields(header).block("subband_desc")?);
    let pointing = |point: Fields| {
        Ok(Pointing {
            jd: point.number("time", ANY)?,
            ra_hours: point.number("ra", ANY)?,
            dec_degrees: point.number("dec", ANY)?,
        })
    };
    Ok(Observation {
        samples: data.count("nsamples", 8..=limits::SAMPLES)?,
        sample_rate: subband.number("sample_rate", POSITIVE)?,
        start_jd: data.number("time_recorded_jd", ANY)?,
        angle_range: data.number("true_angle_range", NOT_NEGATIVE)?,
        receiver_beam_width: group.number("receiver_cfg/beam_width", POSITIVE)?,
        receiver_mhz: group.number("receiver_cfg/center_freq", POSITIVE)?,
        center_hz: subband.number("center", ANY)?,
        base_hz: subband.number("base", ANY)?,
        ifft_len: group.count("splitter_cfg/ifft_len", 1..=limits::FFT_LEN)?,
        track: data.list("coords", "coordinate_t")?.map(pointing).collect::<Result<_>>()?,
    })
}

pub fn depth(header: &Element) -> Result<Depth> {
    let splitter = Fields(header).block("group_info/splitter_cfg")?;
    let data_type = splitter.0.text_at("data_type").unwrap_or("encoded");
    require(data_type == "encoded", "data_type", || format!("{data_type:?} is unknown; only \"encoded\" is read"))?;
    let name = "wu_bits_per_sample";
    match if splitter.has(name) { splitter.count(name, 0..=LARGEST_COUNT)? } else { 0 } {
        0 => Ok(Depth::Two),
        bits => Depth::from_bits(bits).ok_or_else(|| BadSetting::new(name, format!("{bits} is not 2, 4, 8 or 16"))),
    }
}

/// Declares the plain fields of `analysis_cfg` once, for both reading and writing.
macro_rules! analysis_fields {
    ($($name:ident: $read:ident $allowed:expr,)*) => {
        fn read_fields(cfg: Fields, settings: &mut Settings) -> Result<()> {
            $(if cfg.has(stringify!($name)) || !is_optional(cfg, stringify!($name)) {
                settings.$name = cfg.$read(stringify!($name), $allowed)?;
            })*
            Ok(())
        }

        fn write_fields(settings: &Settings) -> Vec<Element> {
            vec![$(Element::leaf(stringify!($name), settings.$name)),*]
        }
    };
}

analysis_fields! {
    spike_thresh: number POSITIVE,
    spikes_per_spectrum: count 0..=limits::PEAKS_PER_SPECTRUM,
    autocorr_thresh: number NOT_NEGATIVE,
    autocorr_per_spectrum: count 0..=limits::PEAKS_PER_SPECTRUM,
    autocorr_fftlen: count 0..=limits::FFT_LEN,
    gauss_null_chi_sq_thresh: number NOT_NEGATIVE,
    gauss_chi_sq_thresh: number NOT_NEGATIVE,
    gauss_power_thresh: number NOT_NEGATIVE,
    gauss_peak_power_thresh: number NOT_NEGATIVE,
    gauss_pot_length: count 4..=limits::GAUSS_POT_LENGTH,
    pulse_thresh: number 2.0..=1e4,
    pulse_display_thresh: number NOT_NEGATIVE,
    pulse_max: count 0..=LARGEST_COUNT,
    pulse_min: count 1..=LARGEST_COUNT,
    pulse_fft_max: count 0..=LARGEST_COUNT,
    pulse_pot_length: count 0..=LARGEST_COUNT,
    pulse_beams: number POSITIVE,
    triplet_thresh: number 1.0..=1e15,
    triplet_max: count 0..=LARGEST_COUNT,
    triplet_min: count 1..=LARGEST_COUNT,
    pot_overlap_factor: number NOT_NEGATIVE,
    pot_t_offset: number NOT_NEGATIVE,
    pot_min_slew: number NOT_NEGATIVE,
    pot_max_slew: number NOT_NEGATIVE,
    chirp_resolution: number POSITIVE,
    analysis_fft_lengths: count 2..=2 * limits::FFT_LEN - 1,
    bsmooth_boxcar_length: count 1..=limits::SAMPLES,
    bsmooth_chunk_size: count 2..=limits::FFT_LEN,
    max_signals: count 1..=limits::SIGNALS,
}

/// Version 6 units have no autocorrelation fields at all.
fn is_optional(cfg: Fields, name: &str) -> bool {
    let any_autocorr = cfg.0.children.iter().any(|field| field.name.starts_with("autocorr_"));
    name == "gauss_null_chi_sq_thresh" || (name.starts_with("autocorr_") && !any_autocorr)
}

pub fn settings(header: &Element) -> Result<Settings> {
    let cfg = Fields(header).block("group_info/analysis_cfg")?;
    let mut settings = Settings { autocorr_fftlen: 0, gauss_null_chi_sq_thresh: 0.0, ..Settings::default() };
    read_fields(cfg, &mut settings)?;
    if settings.gauss_null_chi_sq_thresh == 0.0 {
        settings.gauss_null_chi_sq_thresh = 1.89;
    }
    let range = |range: Fields| {
        Ok(DriftRange {
            limit_hz_per_s: range.number("chirp_limit", NOT_NEGATIVE)?,
            fft_lengths: range.count("fft_len_flags", 0..=LARGEST_COUNT)?,
        })
    };
    settings.chirps = cfg.list("chirps", "chirp_parameter_t")?.map(range).collect::<Result<_>>()?;
    Ok(settings)
}

/// The header that reads back as these values.
pub fn compose(name: &str, observation: &Observation, settings: &Settings, depth: Depth) -> Element {
    let (branch, number) = (Element::branch, |name, value: f64| Element::leaf(name, value));
    let track = observation.track.iter().map(|point| {
        branch(
            "coordinate_t",
            vec![number("time", point.jd), number("ra", point.ra_hours), number("dec", point.dec_degrees)],
        )
    });
    let data = vec![
        number("true_angle_range", observation.angle_range),
        number("time_recorded_jd", observation.start_jd),
        Element::leaf("nsamples", observation.samples),
        branch("coords", track.collect()),
    ];
    let receiver =
        vec![number("beam_width", observation.receiver_beam_width), number("center_freq", observation.receiver_mhz)];
    let splitter = vec![
        Element::leaf("data_type", "encoded"),
        Element::leaf("ifft_len", observation.ifft_len),
        Element::leaf("wu_bits_per_sample", depth.bits()),
    ];
    let ranges = settings.chirps.iter().map(|range| {
        let flags = Element::leaf("fft_len_flags", range.fft_lengths);
        branch("chirp_parameter_t", vec![number("chirp_limit", range.limit_hz_per_s), flags])
    });
    let mut analysis = write_fields(settings);
    analysis.push(branch("chirps", ranges.collect()));
    let group = vec![
        branch("data_desc", data),
        branch("receiver_cfg", receiver),
        branch("splitter_cfg", splitter),
        branch("analysis_cfg", analysis),
    ];
    let subband = vec![
        number("center", observation.center_hz),
        number("base", observation.base_hz),
        number("sample_rate", observation.sample_rate),
    ];
    let name = Element::leaf("name", name.replace(['<', '>', '\n', '\r'], "_"));
    branch("workunit_header", vec![name, branch("group_info", group), branch("subband_desc", subband)])
}
