//! Adds up the paths of a zone exactly. The paths that take one course within each part of the tree share those parts' sums.

use fearless_simd::{Level, dispatch};

use super::second_stage::FrameLine;
use super::{Detector, ZONE, step};

/// Each part is summed at this many positions, which cover a zone and the most by which its paths differ.
const WINDOW: usize = 2 * ZONE;

/// This many values must follow the last row, so that whole windows can be read.
pub const SPARE_VALUES: usize = WINDOW;

/// A path, and the sum of its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub sum: u64,
    /// Its slope, as the index that [`super::tree::Tree::offsets`] takes.
    pub index: usize,
    /// Its position in row 0.
    pub start: usize,
}

impl Detector {
    /// Shows `visit` the paths of a zone, by index and then by start, except those with less than the sum that it last
    /// returned. `rows` are one rate's cells, and [`SPARE_VALUES`] more values follow them.
    pub fn each_path(&self, rows: &[u16], zone: usize, mut visit: impl FnMut(Path) -> u64) {
        let level = &self.coherence_level;
        let tree = level.tree;
        let width = self.width();
        let parts = tree.parts();
        let mut offsets = Vec::new();
        let mut part_sums = vec![[0u32; WINDOW]; parts];
        let steps = Vec::from_iter((0..parts).flat_map(|nth| (0..parts).map(move |part| step(nth, part, parts))));
        let mut least_sum = 0;
        dispatch!(Level::new(), _ => for part_index in level.indices.clone() {
            tree.offsets_in_part(part_index, &mut offsets);
            let first = level.lead() + zone * ZONE - level.to_middle(part_index);
            for (part, part_sums) in part_sums.iter_mut().enumerate() {
                let mut sums = [0; WINDOW];
                for (row, offset) in (part * tree.part_rows()..tree.rows).zip(&offsets) {
                    let cells = &rows[row * width + first + part * part_index + offset..][..WINDOW];
                    sums.iter_mut().zip(cells).for_each(|(sum, &cell)| *sum += u32::from(cell));
                }
                *part_sums = sums;
            }
            for nth in 0..parts {
                let mut sums = [0u32; ZONE];
                for (part, part_sums) in part_sums.iter().enumerate() {
                    let skipped = steps[nth * parts + part];
                    sums.iter_mut().zip(&part_sums[skipped..][..ZONE]).for_each(|(sum, part)| *sum += part);
                }
                if u64::from(sums.into_iter().fold(0, u32::max)) >= least_sum {
                    for (start, sum) in (first..).zip(sums.map(u64::from)) {
                        least_sum = visit(Path { sum, index: part_index * parts + nth, start });
                    }
                }
            }
        });
    }

    /// The paths of some zones whose sums lie within `tolerance` of the greatest, or `None` if there are over `most`.
    pub fn paths_close_to_best(
        &self,
        rows: &[u16],
        zones: impl Iterator<Item = usize>,
        tolerance: u64,
        most: usize,
    ) -> Option<Vec<Path>> {
        let mut close = Vec::new();
        let mut best_sum = 0;
        for zone in zones {
            self.each_path(rows, zone, |path| {
                if path.sum + tolerance >= best_sum {
                    best_sum = best_sum.max(path.sum);
                    close.push(path);
                }
                best_sum.saturating_sub(tolerance)
            });
            close.retain(|path| path.sum + tolerance >= best_sum);
        }
        (close.len() <= most).then_some(close)
    }

    /// The line that the second stage takes for a path, if this level has one.
    pub fn line_of(&self, rate: i64, path: Path) -> Option<FrameLine> {
        let first_cell = self.first_cell(rate, 0) + path.start as i64;
        Some(FrameLine::of_path(
            &self.coherence_level,
            rate,
            path.index,
            first_cell,
            self.second_stage.as_ref()?.frame_len,
        ))
    }
}
