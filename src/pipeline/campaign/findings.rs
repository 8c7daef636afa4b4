//! Converts between what a search finds and the findings that a result lists.
//!
//! A tile's finding is a signal, or one of the carriers in its unit's header. A subband's finding is one method's best place at
//! one drift rate.

use crate::engine::tones::RateBest;
use crate::engine::{Claim, recompute};
use crate::format::campaign::{Exact, Finding, Method, PathFinding, SignalFinding};
use crate::model::{Footprint, Hit, Note, Origin};
use crate::pipeline::collector::{Cause, HitCollector, TileHit};
use crate::science::tones::ToneMethod;
use crate::science::{Kind, Search};

/// Says that the finding with this index is not true.
pub fn untrue_finding(index: usize) -> String {
    format!("finding {} is not in the unit's samples", index + 1)
}

fn kind_of(signal: &SignalFinding) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.name() == signal.kind)
}

/// Whether the exact detector gives the same finding at the place that it names. `collector` is the tile's as it is before
/// the search, when it holds only the carriers.
pub fn is_true(finding: &Finding, search: &Search, collector: &HitCollector) -> bool {
    let Finding::Signal(signal) = finding else {
        return matches!(finding, Finding::Carrier(index) if *index < collector.kept.len());
    };
    let Some(kind) = kind_of(signal) else { return false };
    let &SignalFinding { fft_len, bin, drift_hz_per_s: Exact(drift_hz_per_s), time_s: Exact(seconds), .. } = signal;
    let claimed =
        Finding::Signal(SignalFinding { is_broad: signal.is_broad && kind != Kind::Autocorr, ..signal.clone() });
    let signals = recompute(search, &Claim { kind, fft_len, drift_hz_per_s, bin, seconds, uncertainty_s: 1e-6 });
    signals.iter().any(|signal| finding_of(&collector.hit_of(&search.spec, signal)) == claimed)
}

/// The paths that a subband's findings name. Fails with the index of the first finding that is no path.
pub fn rate_bests_of(findings: &[Finding]) -> Result<Vec<RateBest>, usize> {
    let best = |(index, finding): (usize, &Finding)| match *finding {
        Finding::Path(PathFinding { coherence_level, rate, zone, sum, method }) => {
            Ok(RateBest { coherence_level, rate, method: ToneMethod::ALL[method as usize], place: zone, score: sum })
        }
        _ => Err(index),
    };
    findings.iter().enumerate().map(best).collect()
}

pub fn finding_of_best(RateBest { coherence_level, rate, method, place, score }: RateBest) -> Finding {
    let method = [Method::Tree, Method::Tracker, Method::SecondStage][method as usize];
    Finding::Path(PathFinding { coherence_level, rate, zone: place, sum: score, method })
}

pub fn finding_of(TileHit { hit, cause }: &TileHit) -> Finding {
    match *cause {
        Cause::Carrier(index) => Finding::Carrier(index),
        Cause::Bin(bin) => Finding::Signal(SignalFinding {
            kind: hit.kind.name().into(),
            fft_len: hit.fft_len,
            bin,
            frequency_hz: Exact(hit.frequency_hz),
            drift_hz_per_s: Exact(hit.drift_hz_per_s),
            time_s: Exact(hit.time_s),
            power: Exact(hit.power),
            period_s: hit.period_s.map(Exact),
            delay_s: hit.delay_s.map(Exact),
            minus_ln_p: Exact(hit.footprint.minus_ln_p),
            span_s: Exact(hit.footprint.span_s),
            is_broad: hit.note == Some(Note::Broad),
        }),
    }
}

/// Returns `None` if a tile with these carriers cannot have such a finding.
pub fn tile_hit_of(finding: &Finding, rate: f64, origin: &Origin, carriers: &[Hit]) -> Option<TileHit> {
    let signal = match finding {
        Finding::Signal(signal) => signal,
        &Finding::Carrier(index) => {
            return Some(TileHit { hit: carriers.get(index)?.clone(), cause: Cause::Carrier(index) });
        }
        Finding::Path(_) => return None,
    };
    let hit = Hit {
        frequency_hz: signal.frequency_hz.0,
        drift_hz_per_s: signal.drift_hz_per_s.0,
        time_s: signal.time_s.0,
        power: signal.power.0,
        fft_len: signal.fft_len,
        bin_width_hz: rate / signal.fft_len as f64,
        period_s: signal.period_s.map(|Exact(seconds)| seconds),
        delay_s: signal.delay_s.map(|Exact(seconds)| seconds),
        note: signal.is_broad.then_some(Note::Broad),
        footprint: Footprint { minus_ln_p: signal.minus_ln_p.0, span_s: signal.span_s.0, ..Footprint::default() },
        ..Hit::new(kind_of(signal)?.into(), origin.clone())
    };
    Some(TileHit { hit, cause: Cause::Bin(signal.bin) })
}
