//! Shares the room on the disk between a pipe's samples that wait to be searched and those that are kept afterwards.

use bytesize::ByteSize;

use super::feed::StreamTiming;
use super::segments::{SegmentStore, total_bytes};
use crate::input::PlainLayout;

/// By default the samples take this much, or the free space divided by the second figure if that is less.
const DEFAULT_KEEP_BYTES: u64 = 10_000_000_000;
const FREE_SPACE_DIVISOR: u64 = 4;

const SEGMENTS_PER_STRETCH: f64 = 8.0;
const LEAST_SEGMENT_BYTES: u64 = 1 << 14;

/// The most room for samples to wait beyond those of the next stretch.
const MOST_SPARE_BYTES: u64 = 256 << 20;

pub struct DiskBudget {
    pub keep_bytes: u64,
    /// The room of the samples that are not settled yet, and the part of it that the next stretch does not need.
    pub waiting_bytes: u64,
    pub spare_bytes: u64,
    /// The room of the settled samples and the cut-outs, until the input ends.
    pub settled_bytes: u64,
}

impl DiskBudget {
    pub fn segment_bytes(layout: PlainLayout, timing: StreamTiming) -> u64 {
        let bytes = layout.bytes_before(timing.stretch_s / SEGMENTS_PER_STRETCH);
        bytes.clamp(LEAST_SEGMENT_BYTES, 1 << 28).next_multiple_of(layout.frame_bytes)
    }

    /// Logs the budget, too.
    pub fn new(store: &SegmentStore, timing: StreamTiming, keep_bytes: Option<u64>, is_live: bool) -> Self {
        let keep_bytes = keep_bytes.unwrap_or_else(|| {
            // What the stream holds already counts as free, so that a restart does not shrink it.
            let free_bytes = fs4::available_space(&store.folder).unwrap_or(u64::MAX);
            DEFAULT_KEEP_BYTES.min(free_bytes.saturating_add(total_bytes(&store.segments)) / FREE_SPACE_DIVISOR)
        });
        // A live stream that has outrun the search must still hold a whole stretch, wherever the grid of stretches lies.
        let beyond_round_s = if is_live { timing.first_round_s() } else { 0.0 };
        let needed_s = timing.lookback_s() + timing.step_s() + timing.margin_s + beyond_round_s;
        let needed_bytes =
            store.layout.bytes_before(needed_s).saturating_add(2 * Self::segment_bytes(store.layout, timing));
        let spare_bytes = MOST_SPARE_BYTES.min(keep_bytes.saturating_sub(needed_bytes) / 8);
        let waiting_bytes = needed_bytes + spare_bytes;
        let [keep, waiting] = [keep_bytes, waiting_bytes].map(|bytes| ByteSize(bytes).display().si());
        let folder = store.folder.display();
        if waiting_bytes > keep_bytes / 10 * 9 {
            log::info!(
                "Samples: up to {keep} are kept in {folder}, and up to {waiting} more wait there to be searched"
            );
            return Self { keep_bytes, waiting_bytes, spare_bytes, settled_bytes: keep_bytes };
        }
        log::info!("Samples: up to {keep} are kept in {folder}");
        Self { keep_bytes, waiting_bytes, spare_bytes, settled_bytes: keep_bytes - waiting_bytes }
    }
}
