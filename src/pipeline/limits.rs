//! Works out how deep a search for tones goes: for each drift rate, the strength at which half of the steady tones that
//! last throughout are found. `multibeam completeness` checks these figures by planting tones.

use std::ops::Range;

use super::filterbank::FilterbankPlan;
use super::plan::{SearchPlan, ToneSearch};
use super::tones::{Stretch, TonePlan};
use crate::error::Error;
use crate::model::Limit;
use crate::refine::downconverter::Downconverter;
use crate::refine::zoom::ZoomContent;
use crate::science::filterbank::weakest_power;
use crate::science::gamma::exceeded_with;
use crate::science::tones::second_stage::SecondStage;
use crate::science::tones::{ToneMethod, Track};

/// The factor by which a tone's power falls on average in voltages, because it lies between two bins and two paths.
const SCALLOPING_LOSS: f64 = 1.1;

/// The same in the second stage, and the factor for a path's becoming a candidate. Both come from planted tones.
const SECOND_STAGE_LOSS: f64 = 1.3;
const CANDIDATE_LOSS: f64 = 1.15;

/// A filterbank's limit is given at the slowest drift rate, and at this many drift rates that each lie a factor of √2 under the next.
const DRIFT_RATES: i32 = 24;

/// The places across a filterbank's band at which its noise is measured.
const NOISE_PLACES: [f64; 9] = [0.04, 0.15, 0.27, 0.38, 0.47, 0.6, 0.72, 0.85, 0.96];

/// How deep a search for tones goes.
#[derive(Default)]
pub struct SearchDepth {
    /// By rising drift rate. There are none if tones are not searched for, or the noise cannot be measured.
    pub limits: Vec<Limit>,
    /// The width of the finest bins.
    pub bin_hz: f64,
    /// How many polarisations each of a filterbank's powers is the sum of. Voltages keep theirs apart, and have 1.
    pub polarisations: f64,
}

pub fn depth(plan: &SearchPlan, downconverter: &Downconverter) -> Result<SearchDepth, Error> {
    let drifts = plan.options.masks.min_drift..plan.options.max_drift;
    let mut depth = match &plan.tones {
        Some(ToneSearch::Voltages(tones)) => depth_in_voltages(tones, drifts),
        Some(ToneSearch::Filterbank(filterbank)) => {
            measured_noise(filterbank, downconverter)?.map(|noise| depth_in_filterbank(filterbank, noise, drifts))
        }
        None => None,
    }
    .unwrap_or_default();
    depth.limits.retain(|limit| limit.cn0_db_hz.is_finite());
    depth.limits.dedup_by_key(|limit| limit.drift_hz_per_s);
    Ok(depth)
}

/// The limit at any drift rate, from a list that is not empty. Beyond the list's ends it is that of the nearer end.
pub fn limit_at(limits: &[Limit], drift_hz_per_s: f64) -> f64 {
    let drift = drift_hz_per_s.abs();
    let next = limits.partition_point(|limit| limit.drift_hz_per_s < drift);
    let [slower, faster] = [next.saturating_sub(1), next.min(limits.len() - 1)].map(|index| limits[index]);
    let step = faster.drift_hz_per_s - slower.drift_hz_per_s;
    let share = if step > 0.0 { (drift - slower.drift_hz_per_s) / step } else { 0.0 };
    slower.cn0_db_hz + share * (faster.cn0_db_hz - slower.cn0_db_hz)
}

/// Voltages are dechirped, so their limit does not depend on the drift rate. It is that of the deepest stretch.
fn depth_in_voltages(plan: &TonePlan, drifts: Range<f64>) -> Option<SearchDepth> {
    let with_limits = plan.stretches.iter().map(|stretch| (stretch, stretch_limit_db_hz(stretch)));
    let (Stretch { layout, .. }, cn0_db_hz) = with_limits.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
    Some(SearchDepth {
        limits: [drifts.start, drifts.end].map(|drift_hz_per_s| Limit { drift_hz_per_s, cn0_db_hz }).into(),
        bin_hz: layout.rate / layout.longest().fft_len as f64,
        polarisations: 1.0,
    })
}

/// The strength of a tone that just reaches a threshold with a stretch's longest spectra, or with their second stage.
pub(super) fn stretch_limit_db_hz(stretch: &Stretch) -> f64 {
    let layout = &stretch.layout;
    let polarisations = stretch.timeline.polarisations() as f64;
    let recorded: u64 = stretch.timeline.recorded(stretch.samples.clone()).map(|part| part.end - part.start).sum();
    let fft_len = layout.longest().fft_len as f64;
    let spectra = (layout.samples as f64 * recorded as f64 / stretch.len() as f64 / fft_len).max(1.0);
    let noise_sum = polarisations * spectra;
    let thresholds = stretch.thresholds.of(&layout.levels[0]);
    let for_tree = |minus_ln_p: f64| SCALLOPING_LOSS * (exceeded_with(noise_sum, minus_ln_p) - noise_sum);
    let rows = layout.longest().tree.rows;
    let for_second_stage = |minus_ln_p: f64| {
        let (needed_sum, segments_noise_sum) = SecondStage::needed_and_noise_sums(rows, noise_sum, minus_ln_p);
        let as_candidate = exceeded_with(noise_sum, SecondStage::candidate_minus_ln_p(layout.longest())) - noise_sum;
        (SECOND_STAGE_LOSS * (needed_sum - segments_noise_sum)).max(CANDIDATE_LOSS * as_candidate)
    };
    let has_second_stage = SecondStage::is_live_enough(spectra, rows);
    let needed_sums = [
        thresholds[ToneMethod::Tree].map(for_tree),
        thresholds[ToneMethod::SecondStage].filter(|_| has_second_stage).map(for_second_stage),
    ];
    let needed_sum = needed_sums.into_iter().flatten().fold(f64::INFINITY, f64::min);
    10.0 * (needed_sum / spectra * layout.rate / fft_len).log10()
}

fn depth_in_filterbank(plan: &FilterbankPlan, noise: MeasuredNoise, drifts: Range<f64>) -> SearchDepth {
    let bin_hz = plan.source.step_hz.abs();
    let limit_for = |drift_hz_per_s: f64| {
        let drift_channels = drift_hz_per_s * plan.row_s() / bin_hz;
        let power = weakest_power(&plan.paths_by_width, noise.shape, plan.thresholds().of_lines, drift_channels);
        Limit { drift_hz_per_s, cn0_db_hz: 10.0 * (power * bin_hz * noise.polarisations).log10() }
    };
    let faster = (0..DRIFT_RATES).rev().map(|step| drifts.end * 0.5f64.powf(f64::from(step) / 2.0));
    let listed = [drifts.start].into_iter().chain(faster.filter(|&drift| drift > drifts.start));
    SearchDepth { limits: listed.map(limit_for).collect(), bin_hz, polarisations: noise.polarisations }
}

/// What a filterbank's header does not tell of its noise.
#[derive(Clone, Copy)]
struct MeasuredNoise {
    /// The shape of a cell's gamma distribution, lowered by the share of the rows that are dead.
    shape: f64,
    polarisations: f64,
}

/// Takes the median of a few narrow bands of the first stretch, without those that are dead or have no true level.
fn measured_noise(plan: &FilterbankPlan, downconverter: &Downconverter) -> Result<Option<MeasuredNoise>, Error> {
    let seconds = plan.seconds_of(0);
    let guide_at = |share: f64| {
        let hz = plan.source.hz_at(plan.channels.start as f64 + share * plan.channels.len() as f64);
        (Track(vec![(seconds.start, hz), (seconds.end, hz)]), 0.0)
    };
    let noises = downconverter.each(&seconds, &NOISE_PLACES.map(guide_at), |_, zoom| match zoom.content {
        ZoomContent::Powers(powers) if powers.image.values.iter().any(|&power| power != 1.0) => {
            Some(MeasuredNoise { shape: powers.shape * powers.live_share, polarisations: powers.polarisations? })
        }
        _ => None,
    })?;
    let mut noises = Vec::from_iter(noises.into_iter().flatten().flatten());
    noises.sort_by(|a, b| a.shape.total_cmp(&b.shape));
    Ok(noises.get(noises.len() / 2).copied())
}
