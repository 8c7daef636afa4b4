//! Converts the signals in a work unit's result file into hits. Any SETI@home application may have written the file.

use std::sync::Arc;

use crate::format::result::{ResultFile, SignalBlock};
use crate::input::site_of_telescope;
use crate::model::{BarycentricShifts, Hit, MJD_ZERO, Note, Observation, Origin, SkyPosition, precessed_to_j2000};
use crate::science::Kind;

/// Returns the reported signals, and then the best signal of each kind unless it was also reported.
pub fn hits_of_result(result: &ResultFile) -> Result<Vec<Hit>, String> {
    let number = |path| result.header_number(path).ok_or_else(|| format!("its header lacks {path}"));
    let start_jd = number("group_info/data_desc/time_recorded_jd")?;
    let sample_rate = number("subband_desc/sample_rate")?;
    let hit = |block: &SignalBlock| {
        let mjd = block.get("time") - MJD_ZERO;
        let pointing = SkyPosition { ra_hours: block.get("ra"), dec_degrees: block.get("decl") };
        let observation = observation_of_result(result, pointing, mjd);
        Hit {
            frequency_hz: block.get("detection_freq"),
            drift_hz_per_s: block.get("chirp_rate"),
            time_s: (block.get("time") - start_jd) * 86_400.0,
            power: block.get("peak_power")
                / if block.kind == Kind::Gaussian { block.get("mean_power").max(1e-30) } else { 1.0 },
            fft_len: block.get("fft_len") as usize,
            bin_width_hz: sample_rate / block.get("fft_len").max(1.0),
            period_s: matches!(block.kind, Kind::Pulse | Kind::Triplet).then(|| block.get("period")),
            delay_s: (block.kind == Kind::Autocorr).then(|| block.get("delay")),
            mjd: Some(mjd),
            to_barycentre: BarycentricShifts::of(&observation).at(Some(mjd)),
            observation: Some(Arc::new(observation)),
            ..Hit::new(block.kind.into(), Origin::Unit { name: result.unit_name().into() })
        }
    };
    let mut hits: Vec<Hit> = result.blocks.iter().filter(|block| !block.best).map(hit).collect();
    for best in result.blocks.iter().filter(|block| block.best && !block.is_placeholder()).map(hit) {
        if !hits.contains(&best) {
            hits.push(Hit { note: Some(Note::Best), ..best });
        }
    }
    Ok(hits)
}

/// The circumstances of a result at one time, given the pointing as the result states it.
///
/// The site is that of the receiver's name, since Green Bank's units give their longitude with the wrong sign. Arecibo's
/// units have coordinates of the date, and Green Bank's those of J2000.
pub fn observation_of_result(result: &ResultFile, stated: SkyPosition, mjd: f64) -> Observation {
    let receiver = result.header.text_at("group_info/receiver_cfg/name").unwrap_or_default();
    let pointing = if receiver.starts_with("Arecibo") { precessed_to_j2000(stated, mjd) } else { stated };
    Observation {
        pointing: Some(pointing).filter(|pointing| pointing.is_known()),
        telescope: receiver.split(',').next().filter(|name| !name.is_empty()).map(String::from),
        site: site_of_telescope(receiver),
        ..Observation::default()
    }
}
