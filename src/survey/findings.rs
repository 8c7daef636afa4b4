//! What a survey learns from one observation, whether that is a recording's search or a work unit's result.

use std::path::Path;

use super::inventory::Entry;
use crate::error::Error;
use crate::format::result::ResultFile;
use crate::model::{Hit, HitKind, Note};
use crate::pipeline::StoredSearch;
use crate::refine::groups::collapse;
use crate::report::{Outcome, Reason, Rejection, Verdict, hits_of_result, page};
use crate::science::gamma::sigma;

/// A result does not say how significant a signal other than a spike is. All kinds are reported from about this −ln p.
const THRESHOLD_MINUS_LN_P: f64 = 24.0;

/// SETI@home's units are searched to this drift rate, in Hz/s.
const UNIT_MAX_DRIFT: f64 = 100.0;

/// Reads the signals that a result reports. A result states no limit.
pub fn search_of_result(entry: &Entry) -> Result<StoredSearch, Error> {
    let path: &Path = &entry.path;
    let mut hits = hits_of_result(&ResultFile::read(path)?).map_err(Error::about(path))?;
    hits.retain(|hit| hit.note != Some(Note::Best));
    for hit in &mut hits {
        let is_spike = hit.kind == HitKind::Spike;
        hit.footprint.minus_ln_p = if is_spike { hit.power } else { THRESHOLD_MINUS_LN_P };
        hit.footprint.span_s = if is_spike { hit.bin_width_hz.recip() } else { entry.duration_s };
        hit.sigma = is_spike.then(|| sigma(hit.power));
    }
    Ok(StoredSearch {
        hits,
        limits: Vec::new(),
        max_drift: UNIT_MAX_DRIFT,
        band_hz: entry.band_hz.clone(),
        blind_share: f64::NAN,
        noise: None,
    })
}

/// Without another scan to compare with, each emitter that has a frequency is unsure.
pub fn verdicts_alone(hits: &[Hit]) -> Vec<Verdict> {
    let emitters = if hits.iter().all(|hit| hit.group.is_some()) {
        Vec::from_iter(page::line_leaders(hits).into_iter().filter(|&index| hits[index].has_frequency()))
    } else {
        let with_frequency = hits.iter().enumerate().filter(|(_, hit)| hit.kind != HitKind::Autocorr);
        collapse(with_frequency.collect(), |(_, hit)| hit).into_iter().map(|(index, _)| index).collect()
    };
    let rejection = Rejection { reason: Reason::NoOffScan, scans: Vec::new(), outcome: Outcome::Unsure };
    let verdict_of = |index: usize| Verdict {
        hit: hits[index].clone(),
        scan: 1,
        hit_number: index + 1,
        sigmas: Vec::new(),
        other_hits: Box::default(),
        rejection: Some(rejection.clone()),
    };
    emitters.into_iter().map(verdict_of).collect()
}
