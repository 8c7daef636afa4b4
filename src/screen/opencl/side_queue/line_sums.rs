//! Screens a piece of a filterbank on a device, at every width of the ladder. The sums along straight lines are exact,
//! and the tracker's scores are bounded. The host checks one zone of each.

use super::SideQueue;
use super::checked_run::CheckedRun;
use crate::cancel::CancelToken;
use crate::science::filterbank::{ImageScreening, ImageTops, Paths, QuantisedImage, ZONE};
use crate::science::tracking::{CellRows, RATIO_ENTRIES, Tracker};
use crate::screen::opencl::runtime::Launch;
use crate::screen::opencl::stages::{
    LINE_WORDS_PER_ITEM, LineGainsArgs, LineSums, LineSumsArgs, TrackLaunches, tracks_recipe,
};
use crate::screen::tones::SCORE_MARGIN;
use crate::screen::{Fault, Stage};

/// The paths are cut into slices of about this many steps for each row, which keeps a device busy and its launches short.
const STEPS_PER_ROW_IN_SLICE: usize = 32;

/// The bit that marks a path's last step.
const ENDS_PATH: u32 = 1 << 31;

/// Appends the slices and the steps of `kernels/detect/line_sums.cl`, and returns how many there are of each.
fn append_plan(paths: &Paths, positions: usize, plan: &mut Vec<u32>) -> (usize, usize) {
    let mut offsets = paths.first_path.clone();
    let mut steps: Vec<u32> = Vec::new();
    let (mut slices, mut end_of_slice) = (0, 0);
    for changes in &paths.changes {
        if steps.len() >= end_of_slice {
            plan.extend([steps.len()].iter().chain(&offsets).map(|&value| value as u32));
            slices += 1;
            end_of_slice = steps.len() + STEPS_PER_ROW_IN_SLICE * paths.rows;
        }
        for change in changes {
            steps.push((change.row * positions + change.from.min(change.to)) as u32);
            offsets[change.row] = change.to;
        }
        steps.last_mut().into_iter().for_each(|last| *last |= ENDS_PATH);
    }
    plan.extend(&steps);
    (slices, steps.len())
}

/// The answer for one zone that is at least its exact score.
fn bound_of(top: u32) -> u16 {
    // A device's sum can overflow a little later than the exact one.
    if (top as f32) < 0.95 * Tracker::GREATEST_SCORE { top as u16 + SCORE_MARGIN as u16 } else { u16::MAX }
}

impl SideQueue {
    pub fn screen_image(
        &mut self,
        screening: &ImageScreening,
        cancel: &CancelToken,
    ) -> Result<Option<ImageTops>, Fault> {
        let ImageScreening { by_width, trackers, wants_sums } = screening;
        let tracks_program = trackers.first().map(|tracker| tracks_recipe(tracker.model, &self.limits));
        if tracks_program == Some(None) {
            return Ok(None);
        }
        let mut table = Vec::from_iter(trackers.iter().flat_map(TrackLaunches::ratio_table));
        let (mut cell_count, mut top_count) = (0, 0);
        let mut layout_of = |quantised: &QuantisedImage| {
            let paths = &*quantised.paths;
            let half_band = (quantised.pitch - 2 * paths.margin) / 2;
            let (first_cell, first_top, first_of_plan) = (cell_count, top_count, table.len());
            let positions = half_band + 2 * paths.margin;
            let (slices, steps) = if *wants_sums { append_plan(paths, positions, &mut table) } else { (0, 0) };
            cell_count += quantised.values.len();
            // The tracker's tops follow those of the slices.
            top_count += (slices + 1) * 2 * half_band / ZONE;
            let [first_cell, first_top, first_of_plan, rows, pitch, half_band, positions, slices, steps] = [
                first_cell,
                first_top,
                first_of_plan,
                paths.rows,
                quantised.pitch,
                half_band,
                positions,
                slices,
                steps,
            ]
            .map(|size| size as u32);
            LineSums { first_cell, first_top, first_of_plan, rows, pitch, half_band, positions, slices, steps }
        };
        let layouts = Vec::from_iter(by_width.iter().map(&mut layout_of));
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
        let mut run = CheckedRun::start(queue, &buffers.tally, *recipe, cancel)?;
        let uploads = [
            run.upload(&buffers.input, &Vec::from_iter(by_width.iter().map(|quantised| &quantised.values[..])))?,
            run.upload(&buffers.table, &[&table])?,
        ];
        let (cells, gains, tops) = (buffers.input.global_as(), buffers.points[0].global_as(), buffers.output.global());
        let first_track_top =
            |sums: &LineSums| (sums.first_top + sums.slices * 2 * sums.half_band / ZONE as u32) as usize;
        for &sums in layouts.iter().filter(|_| *wants_sums) {
            let groups = sums.rows as usize * (sums.positions as usize).div_ceil(recipe.group);
            run.launch(Stage::LineGains, groups, &LineGainsArgs { cells, sums, gains })?;
            let groups = sums.slices as usize * (sums.half_band as usize).div_ceil(words_per_group);
            let launch = Launch {
                work_per_item: (sums.rows + sums.steps / sums.slices) as usize,
                ..Launch::new(Stage::LineSums, *recipe, 0, groups)
            };
            run.launch_as(launch, &LineSumsArgs { cells, sums, gains, plan: buffers.table.global(), tops })?;
        }
        for (index, (tracker, recipe)) in trackers.iter().zip(tracks_program.flatten().into_iter().cycle()).enumerate()
        {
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
            run.is_busy = true;
            launches.launch(run.queue, run.tally, cancel)?;
        }
        uploads.into_iter().try_for_each(|upload| run.check_upload(upload))?;
        let mut all_tops = vec![0; top_count];
        run.download_unsealed(&buffers.output, &mut all_tops)?;
        self.profile.merge(run.finish()?);

        let mut answer = ImageTops::default();
        for (index, (sums, quantised)) in layouts.iter().zip(by_width).enumerate() {
            if *wants_sums {
                let mut greatest = vec![0; 2 * sums.half_band as usize / ZONE];
                for of_slice in all_tops[sums.first_top as usize..first_track_top(sums)].chunks(greatest.len()) {
                    greatest
                        .iter_mut()
                        .zip(of_slice)
                        .for_each(|(greatest, &top)| *greatest = u16::max(*greatest, top as u16));
                }
                answer.sums.push(greatest);
            }
            if index < trackers.len() {
                let tops = &all_tops[first_track_top(sums)..][..quantised.tracked_rows().zones];
                answer.tracks.push(tops.iter().copied().map(bound_of).collect());
            }
        }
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
