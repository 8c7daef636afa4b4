//! When each capture starts: straight after the one before, or after a gap.

use time::OffsetDateTime;

use super::meta::Capture;
use crate::input::clock::{Start, after, parse_utc};
use crate::input::opening::Opening;

/// The least step in the timestamps that is a gap: where they have shown themselves exact, and elsewhere.
const EXACT_GAP_S: f64 = 0.01;
const DOUBTFUL_GAP_S: f64 = 0.1;

/// Steps up to this are rounding.
const ROUNDING_S: f64 = 1e-3;

/// No sample comes before its time, so a step back shows the jitter. A gap is so many times the greatest.
const JITTERS: f64 = 2.5;

/// A greater step back is a clock that was set.
const MOST_JITTER_S: f64 = 0.5;

/// For each capture that follows a gap, the seconds from the first. It also settles the start.
pub fn starts_after_gaps(opening: &mut Opening, captures: &[Capture], rate: f64) -> Vec<Option<f64>> {
    let stamps: Vec<_> = captures.iter().map(|capture| stamp(opening, capture)).collect();
    let radios = |capture: &Capture| capture.global_index.unwrap_or_default();
    // The radio's own count says what was lost, unless it goes back.
    let lost = |two: &[Capture]| (radios(&two[1]) - radios(&two[0]) - (two[1].first - two[0].first) as f64) / rate;
    let losses: Vec<f64> = [0.0].into_iter().chain(captures.windows(2).map(lost)).collect();
    if losses.iter().any(|&loss| loss < 0.0) {
        opening.warn("core:global_index goes back; the captures there are taken to follow each other", None);
    }
    let mut counted = Vec::new();
    losses.iter().zip(captures).fold(0.0, |lost: f64, (loss, capture)| {
        counted.push((capture.first - captures[0].first) as f64 / rate + lost + loss.max(0.0));
        lost + loss.max(0.0)
    });

    // What each timestamp says of the recording's start, were nothing else lost, in seconds after the first's word.
    let Some((origin, origin_s)) = stamps.iter().zip(&counted).find_map(|(stamp, &at)| Some(((*stamp)?, at))) else {
        opening.start_at(None);
        return losses.iter().zip(counted).map(|(&loss, at)| (loss > 0.0).then_some(at)).collect();
    };
    opening.start_at(after(origin, -origin_s).map(Start::Utc));
    let stamped: Vec<_> =
        stamps.iter().map(|stamp| stamp.map(|own| (own - origin).as_seconds_f64() + origin_s)).collect();
    let lags: Vec<f64> = stamped.iter().zip(&counted).filter_map(|(stamped, at)| Some((*stamped)? - at)).collect();
    let least_gap = least_gap(opening, &Vec::from_iter(lags.windows(2).map(|two| two[1] - two[0])));

    let (mut last_lag, mut taken) = (0.0, 0.0);
    let start = |((stamped, at), &loss): ((Option<f64>, f64), &f64)| {
        let step = stamped.map_or(0.0, |stamped| stamped - at - std::mem::replace(&mut last_lag, stamped - at));
        if let Some(stamped) = stamped.filter(|&own| step >= least_gap && own - at > taken) {
            taken = stamped - at;
            return Some(stamped);
        }
        (loss > 0.0).then_some(at + taken)
    };
    stamped.into_iter().zip(counted).zip(&losses).map(start).collect()
}

/// Says what is made of the steps that are no gaps.
fn least_gap(opening: &mut Opening, steps: &[f64]) -> f64 {
    let back = steps.iter().map(|step| -step).filter(|&back| back <= MOST_JITTER_S).fold(0.0, f64::max);
    let exact = steps.iter().filter(|step| step.abs() <= ROUNDING_S).count();
    let least = if 2 * exact > steps.len() { EXACT_GAP_S } else { DOUBTFUL_GAP_S }.max(JITTERS * back);
    let jitter =
        steps.iter().filter(|step| (-MOST_JITTER_S..least).contains(step)).fold(0.0, |most, step| step.abs().max(most));
    if jitter > ROUNDING_S {
        let text = format!("its timestamps stray from the samples by up to {:.0} ms", 1e3 * jitter);
        opening.warn(format!("{text}, which is taken for jitter and not for gaps"), None);
    }
    if steps.iter().any(|&step| step < -MOST_JITTER_S) {
        opening.warn("core:datetime goes back; the captures there are taken to follow each other", None);
    }
    least
}

fn stamp(opening: &mut Opening, capture: &Capture) -> Option<OffsetDateTime> {
    const BAD: &str = "ignoring core:datetime";
    let text = capture.datetime.as_ref()?;
    let time = parse_utc(text);
    if time.is_none() && !opening.warnings.iter().any(|warning| warning.text.starts_with(BAD)) {
        opening.warn(format!("{BAD} {:?}, which is not like 2025-11-15T17:34:32Z", format!("{text:.60}")), None);
    }
    time
}
