//! Launches the kernels that screen one request, and then reads back and checks what they found.
//!
//! The request's pairs are sorted into groups that the same kernels can search together. A pair's position in that
//! order is its *slot*, which is all that the kernels know it by.

use std::collections::BTreeMap;
use std::ops::Range;

use super::batch::Batch;
use super::buffers::WorkingBuffers;
use super::checksum::ExpectedContents;
use super::checksum_launch::launch_checksum;
use super::layout::LengthLayout;
use super::limits::Limits;
use super::parseval::ExpectedSums;
use super::recipe::Recipe;
use super::shared_structs::PairRecord;
use super::tally::Tally;
use super::uploaded_search::UploadedSearch;
use crate::cancel::CancelToken;
use crate::science::Pair;
use crate::screen::candidate::{self, RawCandidate};
use crate::screen::opencl::runtime::{Context, LaunchQueue};
use crate::screen::{Candidate, Fault, Report, ScreenRequest};

/// What the pairs of one [`PairGroup`] have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PairGroupKey {
    length_index: u8,
    has_pulses: bool,
    first_spectrum: usize,
    end_spectrum: usize,
}

/// Pairs in neighbouring slots that have the same FFT length, the same searches and the same spectra to screen.
struct PairGroup {
    /// Any one of the pairs.
    pair: Pair,
    spectra: Range<usize>,
    pair_count: usize,
    /// This has only the searches that the request wants.
    layout: LengthLayout,
}

pub struct RequestLaunches<'a> {
    request: &'a ScreenRequest,
    uploaded: &'a UploadedSearch,
    groups: Vec<PairGroup>,
    /// For each slot, the index of its pair in the plan.
    pair_indices: Vec<usize>,
    most_candidates: usize,
    /// The checksums that the buffers must have which the device has been told to check.
    expected_checksums: Vec<u32>,
}

impl<'a> RequestLaunches<'a> {
    /// Pairs of a length that the device cannot hold are left out.
    pub fn new(request: &'a ScreenRequest, uploaded: &'a UploadedSearch, limits: &Limits) -> Self {
        let layout_of = |pair: Pair| &uploaded.tables.layouts[usize::from(pair.length)];
        let mut indices_by_key: BTreeMap<PairGroupKey, Vec<usize>> = BTreeMap::new();
        for (pair_index, spectra) in request.pieces() {
            let pair = request.pair(pair_index);
            if layout_of(pair).pairs_per_batch > 0 {
                let key = PairGroupKey {
                    length_index: pair.length,
                    has_pulses: pair.pulses,
                    first_spectrum: spectra.start,
                    end_spectrum: spectra.end,
                };
                indices_by_key.entry(key).or_default().push(pair_index);
            }
        }

        let mut groups = Vec::new();
        let mut pair_indices = Vec::new();
        for (key, indices) in indices_by_key {
            let pair = request.pair(indices[0]);
            groups.push(PairGroup {
                pair,
                spectra: key.first_spectrum..key.end_spectrum,
                pair_count: indices.len(),
                layout: layout_of(pair).narrowed(request, pair),
            });
            pair_indices.extend(indices);
        }
        let most_candidates = request.capacity.min(limits.buffer / 2 / size_of::<RawCandidate>());
        Self { request, uploaded, groups, pair_indices, most_candidates, expected_checksums: Vec::new() }
    }

    /// Queues all the work, without waiting for it to end.
    pub fn launch(
        &mut self,
        queue: &mut LaunchQueue<Recipe>,
        buffers: &mut WorkingBuffers,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let chirp_of = |&pair_index: &usize| self.request.search.spec.chirp(self.request.pair(pair_index)).0;
        let chirps: Vec<u64> = self.pair_indices.iter().map(chirp_of).collect();
        self.prepare_buffers(queue, buffers, &chirps)?;
        self.launch_batches(queue, buffers, cancel)?;

        // The checksums come last, so that they also find what was damaged after its upload.
        let Some(checksum_recipe) = self.groups.first().and_then(|group| group.layout.peaks) else { return Ok(()) };
        let mut inputs = self.uploads_read();
        inputs.push(ExpectedContents::of(&buffers.chirps, &chirps));
        for input in inputs {
            launch_checksum(input.words, queue, checksum_recipe, &buffers.tally, cancel)?;
            self.expected_checksums.push(input.checksum);
        }
        Ok(())
    }

    fn prepare_buffers(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        buffers: &mut WorkingBuffers,
        chirps: &[u64],
    ) -> Result<(), Fault> {
        let context = &queue.context;
        buffers.reserve(context, self.uploaded.tables.buffer_bytes, chirps.len(), self.most_candidates)?;
        queue.kernels.forget_arguments();
        context.write(&buffers.chirps, chirps)?;
        context.write(&buffers.records, &vec![PairRecord::default(); chirps.len()])?;
        buffers.tally.clear(context, self.most_candidates)
    }

    fn launch_batches(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        buffers: &WorkingBuffers,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let mut first_slot = 0;
        for group in &self.groups {
            let pairs_per_batch = group.layout.pairs_per_batch;
            for pairs_done in (0..group.pair_count).step_by(pairs_per_batch) {
                let batch = Batch {
                    buffers,
                    uploaded: self.uploaded,
                    request: self.request,
                    layout: &group.layout,
                    cancel,
                    pair: group.pair,
                    spectra: &group.spectra,
                    first_slot,
                    pair_count: pairs_per_batch.min(group.pair_count - pairs_done),
                    is_sieved: false,
                };
                batch.launch(queue)?;
                first_slot += batch.pair_count;
            }
        }
        Ok(())
    }

    /// Lists the samples, and every table that the request's kernels read.
    fn uploads_read(&self) -> Vec<ExpectedContents<'a>> {
        let tables = &self.uploaded.tables;
        let mut uploads = vec![self.uploaded.samples.expected()];
        if self.groups.iter().any(|group| group.layout.gaussians.is_some()) {
            uploads.extend([tables.beam_weights.expected(), tables.score_terms.expected()]);
        }
        for same_length in self.groups.chunk_by(|a, b| a.pair.length == b.pair.length) {
            let length_index = usize::from(same_length[0].pair.length);
            uploads.push(self.uploaded.energies[length_index].expected());
            if let Some(folds) = &tables.folds[length_index]
                && same_length.iter().any(|group| group.layout.pulses.is_some())
            {
                uploads.extend(folds.by_terms.iter().map(|fold_trees| fold_trees.trees.expected()));
                uploads.push(folds.thresholds.expected());
            }
        }
        uploads
    }

    /// Reads the results back, and checks them. Call this once the queue is idle.
    pub fn collect(&self, context: &Context, buffers: &WorkingBuffers, tally: &Tally) -> Result<Report, Fault> {
        tally.check_buffers(self.expected_checksums.iter().copied())?;
        let records = context.read(&buffers.records, 0, self.pair_indices.len())?;
        self.check_power_sums(&records)?;

        let mut candidates = Vec::new();
        for raw in buffers.tally.read_candidates(context, tally, self.most_candidates)? {
            let pair_index = self.pair_indices.get(raw.slot as usize).copied();
            candidates.push(Candidate::from_raw(self.request, pair_index, &raw)?);
        }
        let spot_check_estimates = |wanted: &usize| {
            let slot = self.pair_indices.iter().position(|pair_index| pair_index == wanted)?;
            Some(records[slot].estimates)
        };
        Ok(Report {
            candidates: candidate::merge(candidates),
            full: tally.is_full(),
            slack: self.groups.iter().map(|group| group.layout.slack()).fold(0.0, f32::max),
            spot_check_estimates: self.request.spot_checks.pairs.iter().map(spot_check_estimates).collect(),
            ..Report::default()
        })
    }

    /// Checks each slot's record by Parseval's theorem.
    fn check_power_sums(&self, records: &[PairRecord]) -> Result<(), Fault> {
        let mut records = records.iter();
        for group in &self.groups {
            let expected = ExpectedSums::new(&self.request.search, group.pair, &group.spectra, &group.layout);
            for record in records.by_ref().take(group.pair_count) {
                expected.check(record)?;
            }
        }
        Ok(())
    }
}
