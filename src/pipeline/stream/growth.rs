//! Extends a stream's plan as more of it comes. Jobs are only ever added, so those that are finished keep their ids.

use std::ops::Range;

use crate::error::Error;
use crate::format::saved::plan_v1::PlanV1;
use crate::input::{Recording, Samples};
use crate::pipeline::SearchOptions;
use crate::pipeline::filterbank::FilterbankPlan;
use crate::pipeline::finished_jobs::Finished;
use crate::pipeline::plan::{SIGNALS_AT_ONCE, SearchPlan, ToneSearch};
use crate::pipeline::tiling::Tiling;
use crate::pipeline::tones::TonePlan;

/// A run between gaps gets no tiles if it is shorter than a stretch divided by this.
const SHORTEST_RUN_DIVISOR: f64 = 8.0;

/// The same jobs, in a recording that has grown. Its tiles have no specifications until it is extended.
pub fn carried_over(earlier: &SearchPlan, recording: &Recording, options: &SearchOptions) -> Result<SearchPlan, Error> {
    let frozen = PlanV1 { tilings: Vec::new(), is_of_stream: true, ..earlier.freeze() };
    let mut plan = SearchPlan::restore(&frozen, recording, options)?;
    plan.warnings = earlier.warnings.clone();
    // A new gap gives each of the recording's streams one more run, which changes the numbers of the later ones.
    let runs = Vec::from_iter(recording.runs());
    let key_of = |samples: &Samples| (samples.stream().id, samples.run().start_s);
    for tiling in &earlier.tilings {
        let mut frozen = tiling.freeze();
        let run = runs.iter().position(|samples| key_of(samples) == key_of(&tiling.samples));
        frozen.run = run.unwrap_or(runs.len()) as u64;
        let misfit = || Error::about(&recording.path)("it no longer holds what has been searched");
        plan.tilings.push(Tiling::restore(&frozen, &runs).ok_or_else(misfit)?);
    }
    Ok(plan)
}

/// Adds the jobs for the time that the plan's options select. If that `may_grow`, those that depend on its end are left for later.
pub fn extend(plan: &mut SearchPlan, finished: &mut Finished, stretch_s: f64, may_grow: bool) -> Result<(), Error> {
    if let Some(source) = plan.recording.filterbank() {
        // A filterbank's stretches are all alike, so those that ended an earlier run make way for the grid's.
        let longer = FilterbankPlan::new(&plan.recording, source, &plan.options, may_grow)?;
        let earlier = plan.filterbank().map_or(&[][..], |earlier| &earlier.stretches);
        let common = earlier.iter().zip(&longer.stretches).take_while(|(old, new)| old == new).count();
        finished.retain(|job| job.subband().is_some_and(|id| id.stretch < common));
        plan.tones = Some(ToneSearch::Filterbank(longer));
        return Ok(());
    }
    if plan.options.tones {
        let planned =
            if let Some(ToneSearch::Voltages(tones)) = plan.tones.take() { tones.stretches } else { Vec::new() };
        let (tones, _) = TonePlan::extended(planned, &plan.recording, &plan.options, may_grow)?;
        plan.tones = (!tones.stretches.is_empty()).then_some(ToneSearch::Voltages(tones));
    }
    if plan.options.wants_tiles() {
        let runs = Vec::from_iter(plan.recording.runs());
        for (run, samples) in runs.iter().enumerate() {
            let Range { start, end } = samples.seconds();
            let seconds = start.max(*plan.options.seconds.start())..end.min(*plan.options.seconds.end());
            if runs.len() == 1 || seconds.end - seconds.start >= stretch_s / SHORTEST_RUN_DIVISOR {
                let may_grow = may_grow && end >= *plan.options.seconds.end();
                add_tilings(plan, run, samples, seconds, stretch_s, may_grow);
            }
        }
    }
    Ok(plan.specify_tilings(SIGNALS_AT_ONCE)?)
}

/// Each tile is the first that a stretch's time would be cut into. What is left at the end is cut as a file is.
fn add_tilings(
    plan: &mut SearchPlan,
    run: usize,
    samples: &Samples,
    seconds: Range<f64>,
    stretch_s: f64,
    may_grow: bool,
) {
    let options = &plan.options;
    let tiling_of = |seconds: Range<f64>| {
        let options = SearchOptions { seconds: seconds.start..=seconds.end, ..options.clone() };
        let mut tiling = Tiling::new(run, samples.clone(), &options).ok()?;
        tiling.drop_masked_subbands(&options.masks);
        Some(tiling)
    };
    let last_of = |tilings: &[Tiling]| tilings.iter().rfind(|tiling| tiling.run == run).map(LastTile::of);
    let is_single_stretch = !may_grow && !plan.is_long_stream();
    loop {
        let from_s = last_of(&plan.tilings).map_or(seconds.start, |last| last.next_start_s);
        let fits = from_s + stretch_s <= seconds.end && !is_single_stretch;
        let Some(mut tiling) = fits.then(|| tiling_of(from_s..from_s + stretch_s)).flatten() else { break };
        tiling.stretch_starts.truncate(1);
        plan.tilings.push(tiling);
    }
    let rest = match last_of(&plan.tilings) {
        _ if may_grow => None,
        None => Some(seconds),
        Some(last) if seconds.end - last.input_s.end > (last.input_s.end - last.input_s.start) / 32.0 => {
            let input_len_s = 1.01 * (last.input_s.end - last.input_s.start);
            Some(last.next_start_s.min(seconds.end - input_len_s).max(seconds.start)..seconds.end)
        }
        Some(_) => None,
    };
    plan.tilings.extend(rest.and_then(tiling_of));
}

struct LastTile {
    /// The time of the samples that it is made from.
    input_s: Range<f64>,
    next_start_s: f64,
}

impl LastTile {
    fn of(tiling: &Tiling) -> Self {
        let start_s = tiling.start_s(tiling.stretch_starts.len() - 1);
        let delay_s = tiling.grid.delay() as f64 / tiling.samples.stream().rate;
        let input_s = start_s - delay_s..start_s + tiling.tile_duration_s() + delay_s;
        Self { next_start_s: input_s.start + tiling.step_s(), input_s }
    }
}
