//! Screens a piece of a filterbank on a device, at every width of the ladder. The sums along straight lines are exact,
//! and the tracker's scores are bounded. The host checks one zone of each.

use super::checked_call::CheckedCall;
use super::{SideQueue, compile_to_fit};
use crate::cancel::CancelToken;
use crate::science::filterbank::{ImageScreening, ImageTops, Paths, ZONE};
use crate::science::tracking::{CellRows, RATIO_ENTRIES, Tracker};
use crate::screen::opencl::runtime::Launch;
use crate::screen::opencl::stages::{
    LINE_WORDS_PER_ITEM, Limits, LineGainsArgs, LineSums, LineSumsArgs, TrackLaunches, tracks_recipe,
};
use crate::screen::tones::SCORE_MARGIN;
use crate::screen::{Fault, Stage};

/// The paths are cut into shares of about this many steps for each row, which keeps a device busy and its launches short.
const STEPS_PER_ROW_IN_SHARE: usize = 32;

/// The bit that marks a path's last step.
const ENDS_PATH: u32 = 1 << 31;

/// Appends the shares and the steps of `kernels/detect/line_sums.cl`, and returns how many there are of each.
fn append_plan(paths: &Paths, positions: usize, plan: &mut Vec<u32>) -> (usize, usize) {
    let mut offsets = paths.first_path.clone();
    let mut steps: Vec<u32> = Vec::new();
    let (mut shares, mut end_of_share) = (0, 0);
    for changes in &paths.changes {
        if steps.len() >= end_of_share {
            plan.extend([steps.len()].iter().chain(&offsets).map(|&value| value as u32));
            shares += 1;
            end_of_share = steps.len() + STEPS_PER_ROW_IN_SHARE * paths.rows;
        }
        for change in changes {
            steps.push((change.row * positions + change.from.min(change.to)) as u32);
            offsets[change.row] = change.to;
        }
        steps.last_mut().into_iter().for_each(|last| *last |= ENDS_PATH);
    }
    plan.extend(&steps);
    (shares, steps.len())
}

/// The answer for one zone that is at least its exact score.
fn bound_of(top: u32) -> u16 {
    // A device's sum can overflow a little later than the exact one.
    if (top as f32) < 0.95 * Tracker::GREATEST_SCORE { top as u16 + SCORE_MARGIN as u16 } else { u16::MAX }
}

/// Where the cells and the answers of each width lie in their buffers, and the lengths of those.
#[derive(Default)]
struct BufferLayout {
    layouts: Vec<LineSums>,
    cell_count: usize,
    top_count: usize,
}

impl BufferLayout {
    /// Appends each width's plan to the table, if the sums are wanted.
    fn new(screening: &ImageScreening, table: &mut Vec<u32>) -> Self {
        let mut whole = Self::default();
        for quantised in &screening.by_width {
            let paths = &*quantised.paths;
            let half_band = (quantised.pitch - 2 * paths.margin) / 2;
            let positions = half_band + 2 * paths.margin;
            let first_of_plan = table.len();
            let (shares, steps) = if screening.wants_sums { append_plan(paths, positions, table) } else { (0, 0) };
            whole.layouts.push(LineSums {
                first_cell: whole.cell_count as u32,
                first_top: whole.top_count as u32,
                first_of_plan: first_of_plan as u32,
                rows: paths.rows as u32,
                pitch: quantised.pitch as u32,
                half_band: half_band as u32,
                positions: positions as u32,
                shares: shares as u32,
                steps: steps as u32,
            });
            whole.cell_count += quantised.values.len();
            whole.top_count += (shares + 1) * 2 * half_band / ZONE;
        }
        whole
    }
}

/// The tracker's tops follow those of the shares of the paths.
fn first_track_top(sums: &LineSums) -> usize {
    (sums.first_top + sums.shares * 2 * sums.half_band / ZONE as u32) as usize
}

/// Takes each zone's greatest sum over all shares of the paths, and turns the tracker's tops into bounds.
fn answer_from(screening: &ImageScreening, layouts: &[LineSums], all_tops: &[u32]) -> ImageTops {
    let mut answer = ImageTops::default();
    for (index, (sums, quantised)) in layouts.iter().zip(&screening.by_width).enumerate() {
        if screening.wants_sums {
            let mut greatest = vec![0; 2 * sums.half_band as usize / ZONE];
            for of_share in all_tops[sums.first_top as usize..first_track_top(sums)].chunks(greatest.len()) {
                for (greatest, &top) in greatest.iter_mut().zip(of_share) {
                    *greatest = u16::max(*greatest, top as u16);
                }
            }
            answer.sums.push(greatest);
        }
        if index < screening.trackers.len() {
            let tops = &all_tops[first_track_top(sums)..][..quantised.tracked_rows().zones];
            answer.tracks.push(tops.iter().copied().map(bound_of).collect());
        }
    }
    answer
}

impl SideQueue {
    pub fn screen_image(
        &mut self,
        screening: &ImageScreening,
        cancel: &CancelToken,
    ) -> Result<Option<ImageTops>, Fault> {
        let ImageScreening { by_width, trackers, wants_sums } = screening;
        let recipe_of = |tracker: &Tracker| {
            let choose = |limits: &Limits| tracks_recipe(tracker.model, limits);
            compile_to_fit(&mut self.queue, &mut self.limits, &[Stage::Tracks], choose)
        };
        let tracks_recipes: Option<Vec<_>> = trackers.iter().map(recipe_of).collect::<Result<_, _>>()?;
        let Some(tracks_recipes) = tracks_recipes else { return Ok(None) };
        let mut table = Vec::from_iter(trackers.iter().flat_map(TrackLaunches::ratio_table));
        let BufferLayout { layouts, cell_count, top_count } = BufferLayout::new(screening, &mut table);
        let words_per_group = LINE_WORDS_PER_ITEM * self.recipe.group;
        let gain_words = layouts.iter().map(|sums| (sums.rows * sums.positions) as usize + words_per_group);
        let state_words = trackers
            .iter()
            .zip(by_width)
            .map(|(tracker, at_width)| TrackLaunches::state_count(tracker, at_width.tracked_rows().zones));
        let working_words = gain_words.chain(state_words).max().unwrap_or(0);
        if !self.holds::<u32>([working_words, cell_count / 2, top_count, table.len()].into_iter().max().unwrap_or(0)) {
            return Ok(None);
        }

        let Self { buffers, queue, recipe, .. } = self;
        queue.context.grow(&mut buffers.input, cell_count / 2)?;
        queue.context.grow(&mut buffers.output, top_count)?;
        queue.context.grow(&mut buffers.points[0], working_words.div_ceil(2))?;
        queue.context.grow(&mut buffers.table, table.len())?;
        let mut call = CheckedCall::start(queue, &buffers.tally, *recipe, cancel)?;
        let uploads = [
            call.upload(&buffers.input, &Vec::from_iter(by_width.iter().map(|quantised| &quantised.values[..])))?,
            call.upload(&buffers.table, &[&table])?,
        ];
        let (cells, gains, tops) = (buffers.input.global_as(), buffers.points[0].global_as(), buffers.output.global());
        for &sums in layouts.iter().filter(|_| *wants_sums) {
            let groups = sums.rows as usize * (sums.positions as usize).div_ceil(recipe.group);
            call.launch(Stage::LineGains, groups, &LineGainsArgs { cells, sums, gains })?;
            let groups = sums.shares as usize * (sums.half_band as usize).div_ceil(words_per_group);
            let launch = Launch {
                work_per_item: (sums.rows + sums.steps / sums.shares) as usize,
                ..Launch::new(Stage::LineSums, *recipe, 0, groups)
            };
            call.launch_as(launch, &LineSumsArgs { cells, sums, gains, plan: buffers.table.global(), tops })?;
        }
        for (index, (tracker, recipe)) in trackers.iter().zip(tracks_recipes).enumerate() {
            let CellRows { pitch, zones, dropped_bits, .. } = by_width[index].tracked_rows();
            let launches = TrackLaunches {
                tracker,
                recipe,
                fft_len: 0,
                rates: 1,
                zones,
                dropped_bits,
                first_position: layouts[index].first_cell as usize + by_width[index].paths.margin,
                pitch,
                rate_pitch: 0,
                first_ratio: index * RATIO_ENTRIES,
                first_top: first_track_top(&layouts[index]),
                cell_pairs: buffers.input.global(),
                ratio_table: buffers.table.global_as(),
                states: buffers.points[0].global_as(),
                tops,
            };
            call.is_busy = true;
            launches.launch(call.queue, call.tally, cancel)?;
        }
        uploads.into_iter().try_for_each(|upload| call.check_upload(upload))?;
        let mut all_tops = vec![0; top_count];
        call.download_unsealed(&buffers.output, &mut all_tops)?;
        self.profile.merge(call.finish()?);

        let answer = answer_from(screening, &layouts, &all_tops);
        self.check_zones(screening, &answer)?;
        Ok(Some(answer))
    }

    fn check_zones(&mut self, screening: &ImageScreening, answer: &ImageTops) -> Result<(), Fault> {
        for (quantised, tops) in screening.by_width.iter().zip(&answer.sums) {
            let zone = self.random.usize(..tops.len());
            let (top, sum) = (tops[zone], quantised.best_path(zone).sum);
            if top != sum {
                return Err(Fault::Wrong(format!("a filterbank's line summed to {top} where {sum} is right")));
            }
        }
        for ((quantised, tracker), tops) in screening.by_width.iter().zip(&screening.trackers).zip(&answer.tracks) {
            let zone = self.random.usize(..tops.len());
            let (top, score) = (tops[zone], tracker.scores_of(quantised.tracked_rows(), zone..zone + 1)[0]);
            if !(score..=bound_of(u32::from(score) + SCORE_MARGIN as u32)).contains(&top) {
                return Err(Fault::Wrong(format!("a filterbank's tracker scored {top} where {score} is right")));
            }
        }
        Ok(())
    }
}
