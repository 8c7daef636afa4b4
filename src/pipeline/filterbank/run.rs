//! Runs a filterbank's search. Each thread takes one piece at a time, and has a device screen it if one is ready.

use std::ops::Range;

use rayon::prelude::*;

use super::hits::outcome_of;
use super::{FilterbankPlan, ReadingBudget};
use crate::cancel::CancelToken;
use crate::engine::SideQueues;
use crate::error::Error;
use crate::frontend::filterbank_rows::read_rows;
use crate::input::Recording;
use crate::pipeline::job::SubbandId;
use crate::pipeline::tones::RecordOutcome;
use crate::science::filterbank::Image;

pub struct FilterbankSearch<'a> {
    pub plan: &'a FilterbankPlan,
    pub recording: &'a Recording,
    pub budget: ReadingBudget,
    pub side_queues: &'a SideQueues,
    pub cancel: &'a CancelToken,
    pub record: RecordOutcome<'a>,
}

impl FilterbankSearch<'_> {
    /// Searches some pieces, which must be in order. Call it within a thread pool.
    pub fn run(&self, pieces: &[SubbandId]) -> Result<(), Error> {
        let plan = self.plan;
        if plan.reads_pieces_singly() {
            // The threads take the pieces in order, so that the file is read from its start to its end.
            return pieces.iter().par_bridge().try_for_each(|&id| {
                let mut image = Image::default();
                self.read(id.stretch, plan.held_channels(id), 1, &mut image)?;
                self.search_piece(id, image)
            });
        }
        let are_neighbours = |a: &SubbandId, b: &SubbandId| a.stretch == b.stretch && a.subband + 1 == b.subband;
        let mut batch_image = Image::default();
        for batch in pieces.chunk_by(are_neighbours).flat_map(|neighbours| neighbours.chunks(self.budget.pieces)) {
            let channels = plan.held_channels(batch[0]).start..plan.held_channels(batch[batch.len() - 1]).end;
            self.read(batch[0].stretch, channels.clone(), self.budget.readers, &mut batch_image)?;
            batch.par_iter().with_max_len(1).try_for_each(|&id| {
                let held = plan.held_channels(id);
                let columns = held.start - channels.start..held.end - channels.start;
                let values = Vec::from_iter(batch_image.each_row().map(|row| &row[columns.clone()])).concat();
                self.search_piece(id, Image { values, channels: columns.len() })
            })?;
        }
        Ok(())
    }

    fn read(&self, stretch: usize, channels: Range<usize>, readers: usize, image: &mut Image) -> Result<(), Error> {
        let Self { plan, recording, cancel, .. } = self;
        read_rows(&plan.source, &plan.stretches[stretch], plan.rows, channels, readers, image, cancel)
            .map_err(Error::reading(&recording.path))
    }

    fn search_piece(&self, id: SubbandId, image: Image) -> Result<(), Error> {
        let Self { plan, recording, side_queues, cancel, record, .. } = self;
        cancel.check()?;
        let outcome = outcome_of(plan, id, image, &FilterbankPlan::origin(recording), side_queues, cancel);
        // A piece whose search was cut short must not be recorded as finished.
        cancel.check()?;
        record(id, outcome)
    }
}
