//! The search of one piece of a filterbank: its bandpass is flattened, its lines are found, and each becomes a hit in
//! hertz and seconds.

use std::ops::Range;

use super::FilterbankPlan;
use crate::cancel::CancelToken;
use crate::engine::SideQueues;
use crate::frontend::noise::filterbank::{Flattened, Flaws, flatten};
use crate::model::{Axes, BlindReason, Hit, HitKind, Origin};
use crate::pipeline::job::{JobOutcome, SubbandId};
use crate::science::elementary::exp;
use crate::science::filterbank::{Image, LineLimits, find_lines, summed_polarisations};

/// The uncertainty of a tone's frequency, in its own widths. A piece reports a tone that lies this far beyond the
/// channels that it owns, since its neighbour may measure the same tone on this side of the border.
const UNCERTAINTY_WIDTHS: f64 = 2.0;

/// Noise that is as steady as the sum of this many polarisations has had an offset added, or sums several antennas.
const STEADIEST_POLARISATIONS: f64 = 3.0;

/// `image` has the rows of the channels that the piece holds. If the search is cancelled, some hits are missing.
pub fn outcome_of(
    plan: &FilterbankPlan,
    id: SubbandId,
    mut image: Image,
    origin: &Origin,
    side_queues: &SideQueues,
    cancel: &CancelToken,
) -> JobOutcome {
    let held = plan.held_channels(id);
    let owned = plan.owned_channels(id);
    let ignored_channels = (0..held.len()).filter(|channel| plan.source.is_middle(held.start + channel));
    let widest = plan.block_len / 2;
    let Flattened { flaws, shape, dead, uneven, ln_levels, .. } = flatten(&mut image, widest, ignored_channels);
    let channel_hz = plan.source.step_hz.abs();
    let polarisations = summed_polarisations(shape, channel_hz, plan.row_s());
    let is_too_steady = !flaws.has_no_level && shape > STEADIEST_POLARISATIONS * (channel_hz * plan.row_s()).max(1.0);
    plan.record_flaws(Flaws { is_too_steady, ..flaws });

    let mut hits = Vec::new();
    let limits = LineLimits { widest, steepest: plan.steepest_channels, searched_drift: plan.smear_channels };
    let seconds = plan.seconds_of(id.stretch);
    let axes = Axes {
        start_s: seconds.start,
        s_per_unit: (seconds.end - seconds.start) / plan.rows as f64,
        zero_hz: plan.source.hz_at(held.start as f64),
        hz_per_unit: plan.source.step_hz,
        band_units: plan.source.coarse.unwrap_or(plan.source.channels) as f64,
    };
    let on_device = |screening| side_queues.run(cancel, move |queue, cancel| queue.screen_image(&screening, cancel));
    let screen = side_queues.is_ready(cancel).then_some(&on_device as _);
    find_lines(image, &plan.paths_by_width, plan.thresholds(), limits, screen, |mut tone| {
        let uncertainty_channels = UNCERTAINTY_WIDTHS * tone.bin_width;
        let reported_channels = owned.start as f64 - uncertainty_channels..owned.end as f64 + uncertainty_channels;
        if reported_channels.contains(&(held.start as f64 + tone.frequency)) {
            tone.cn0 *= polarisations;
            let hit = Hit::from_detection(HitKind::Tone, tone, axes, origin.clone());
            hits.push(Hit { cn0_db_hz: hit.cn0_db_hz.filter(|_| !flaws.has_no_level), ..hit });
        }
        cancel.check().is_ok()
    });

    let extent = plan.extent_of(id);
    let region_of = |rows: Range<usize>, channels: Range<usize>, reason| {
        let edges = channels.start as f64 - 0.5..channels.end as f64 - 0.5;
        axes.blind_region(rows.start as f64..rows.end as f64, edges, reason).within(&extent.hz(), &extent.seconds())
    };
    let dead = dead.into_iter().filter_map(|(rows, channels)| region_of(rows, channels, BlindReason::Dead));
    let uneven = uneven.into_iter().filter_map(|channels| region_of(0..plan.rows, channels, BlindReason::Uneven));
    let level_at = |hz: f64| {
        exp(ln_levels[(plan.source.channel_at(hz).round() as usize).clamp(held.start, held.end - 1) - held.start])
    };
    JobOutcome { hits, blind: dead.chain(uneven).collect(), levels: extent.level_places_hz().map(level_at).collect() }
}
