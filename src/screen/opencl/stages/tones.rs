//! Launches the kernels that screen a subband for drifting tones, and then reads back and checks their answers.
//!
//! The answers, or *tops*, lie in one buffer, as [coherence level][method][rate][place]. `tone_batch` has the launches.

use super::buffers::WorkingBuffers;
use super::checksum::{BufferWords, checksum, download_with_checksum, upload_with_checksum};
use super::checksum_launch::launch_checksum;
use super::recipe::Recipe;
use super::tally::Tally;
use super::tone_batch::{TableStarts, ToneRateBatch};
use super::tone_layout::ToneLayout;
use super::track_launches::TrackLaunches;
use crate::cancel::CancelToken;
use crate::science::spectra::narrow;
use crate::science::tones::{Detector, PerMethod, Subband, ToneMethod};
use crate::screen::Fault;
use crate::screen::opencl::runtime::{Context, LaunchQueue};
use crate::screen::tones::{LevelTops, MOST_CLOSE_PATHS};

pub struct ToneLaunches<'a> {
    pub subband: &'a Subband,
    /// A layout for each of the subband's detectors, or `None` for one that the device cannot hold.
    pub layouts: &'a [Option<ToneLayout>],
    pub cancel: &'a CancelToken,
}

impl<'a> ToneLaunches<'a> {
    /// The detectors that the device holds, each with its layout.
    fn on_device(&self) -> impl Iterator<Item = (&'a Detector, ToneLayout)> + use<'a> {
        self.subband.detectors.iter().zip(self.layouts).filter_map(|(detector, layout)| Some((detector, (*layout)?)))
    }

    fn total_tops(&self) -> usize {
        self.on_device().flat_map(|(detector, _)| ToneMethod::ALL.map(|method| top_count(detector, method))).sum()
    }

    /// Queues all the work, and returns the checksum of the samples and the tables.
    pub fn launch(&self, queue: &mut LaunchQueue<Recipe>, buffers: &mut WorkingBuffers) -> Result<u32, Fault> {
        // The tone search lists no candidates. The tally is read even if nothing is launched.
        buffers.tally.grow(&queue.context, 0)?;
        buffers.tally.clear(&queue.context, 0)?;
        let Some((_, first_layout)) = self.on_device().next() else { return Ok(0) };

        let samples: &[u8] = bytemuck::cast_slice(&self.subband.samples);
        let mut tables = Vec::new();
        let table_starts = Vec::from_iter(self.on_device().map(|(detector, _)| append_tables(detector, &mut tables)));
        let samples_checksum = self.prepare_buffers(&queue.context, buffers, samples, &tables)?;
        queue.kernels.forget_arguments();

        let mut next_top = 0;
        for ((detector, layout), starts) in self.on_device().zip(table_starts) {
            let first_tops = PerMethod::from_fn(|method| {
                next_top += top_count(detector, method);
                next_top - top_count(detector, method)
            });
            let all_rates = &detector.coherence_level.rates;
            let Self { subband, cancel, .. } = *self;
            let rates = detector.coherence_level.rate_count();
            let whole =
                ToneRateBatch { subband, buffers, detector, layout, first_rate: all_rates.start, rates, cancel };
            whole.make_short_spectra(queue)?;
            for (rates_before, first_rate) in all_rates.clone().enumerate().step_by(layout.rates_at_once) {
                let batch =
                    ToneRateBatch { first_rate, rates: layout.rates_at_once.min(rates - rates_before), ..whole };
                let first_top_of = |method| first_tops[method] + rates_before * detector.places_per_rate(method);
                batch.make_spectrograms(queue)?;
                batch.run_tracker(queue, starts, first_top_of(ToneMethod::Tracker))?;
                if detector.has_tree {
                    batch.join_levels(queue)?;
                    batch.make_last_sums(queue, first_top_of(ToneMethod::Tree))?;
                    batch.list_close_paths(queue, starts, first_top_of(ToneMethod::Tree))?;
                }
            }
            whole.confirm_blocks(queue, starts, first_tops[ToneMethod::SecondStage])?;
        }

        let checked = [
            BufferWords::of(&buffers.subband, samples.len()),
            BufferWords::of(&buffers.tone_tables, tables.len()),
            BufferWords::of(&buffers.tops, next_top),
        ];
        for words in checked {
            launch_checksum(words, queue, first_layout.sums, &buffers.tally, self.cancel)?;
        }
        queue.context.flush()?;
        Ok(samples_checksum.wrapping_add(checksum(&tables)))
    }

    /// Returns the samples' checksum.
    fn prepare_buffers(
        &self,
        context: &Context,
        buffers: &mut WorkingBuffers,
        samples: &[u8],
        tables: &[u32],
    ) -> Result<u32, Fault> {
        let mut large_bytes = 0;
        let mut small_bytes = 0;
        for (_, layout) in self.on_device() {
            large_bytes = large_bytes.max(layout.large_bytes);
            small_bytes = small_bytes.max(layout.small_bytes);
        }
        context.grow(&mut buffers.large, large_bytes)?;
        context.grow(&mut buffers.small, small_bytes)?;
        context.grow(&mut buffers.subband, samples.len())?;
        context.grow(&mut buffers.tops, self.total_tops())?;
        context.grow(&mut buffers.tone_tables, tables.len())?;
        let blocks =
            self.on_device().map(|(detector, _)| top_count(detector, ToneMethod::SecondStage)).max().unwrap_or(0);
        if blocks > 0 {
            context.grow(&mut buffers.close_paths, blocks * (MOST_CLOSE_PATHS + 1))?;
            // Padding gives two cells for each sample.
            context.grow(&mut buffers.short_spectra, 2 * self.subband.samples.len())?;
        }
        context.write(&buffers.tone_tables, tables)?;
        Ok(upload_with_checksum(context, &buffers.subband, &[samples])?.checksum)
    }

    /// Reads back the tops of each coherence level, which are empty for one that the device does not hold. Call this
    /// once the queue is idle.
    pub fn collect(
        &self,
        context: &Context,
        buffers: &WorkingBuffers,
        tally: &Tally,
        uploads_checksum: u32,
    ) -> Result<Vec<LevelTops>, Fault> {
        if self.total_tops() == 0 {
            return Ok(vec![LevelTops::default(); self.layouts.len()]);
        }
        let mut all_tops = vec![0u32; self.total_tops()];
        tally.check_buffers([uploads_checksum, download_with_checksum(context, &buffers.tops, &mut all_tops)?])?;

        let mut remaining = &all_tops[..];
        let mut tops_by_level = Vec::new();
        for (detector, layout) in self.subband.detectors.iter().zip(self.layouts) {
            tops_by_level.push(PerMethod::from_fn(|method| {
                let count = if layout.is_some() { top_count(detector, method) } else { 0 };
                remaining.split_off(..count).unwrap_or_default().iter().map(|&top| top as u16).collect()
            }));
        }
        Ok(tops_by_level)
    }
}

/// A method has a top for each place at each coarse drift rate.
fn top_count(detector: &Detector, method: ToneMethod) -> usize {
    detector.coherence_level.rate_count() * detector.places_per_rate(method)
}

/// Appends the tables that a detector's kernels read.
fn append_tables(detector: &Detector, tables: &mut Vec<u32>) -> TableStarts {
    let ratios = tables.len();
    tables.extend(detector.tracker.iter().flat_map(TrackLaunches::ratio_table));
    let chirps = tables.len();
    let templates = detector.second_stage.as_ref().map(|stage| &stage.templates);
    let phasors = templates.iter().flat_map(|templates| templates.chirps.as_flattened()).map(|&phasor| narrow(phasor));
    tables.extend(phasors.flat_map(|phasor| [phasor.re.to_bits(), phasor.im.to_bits()]));
    let places = tables.len();
    tables.extend(templates.iter().flat_map(|templates| &templates.places));
    TableStarts { ratios, chirps, places }
}
