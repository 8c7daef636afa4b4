//! The Taylor tree of the de-Doppler search: nearly straight paths through the spectra, which share their pieces so
//! that each partial sum is made only once. This one has a radix of 8, where the usual one has 2.
//!
//! Rows are joined into blocks, [`RADIX`] at a time, and those into larger blocks, until few enough
//! are left for one last sum. A path through a block of n rows has an *index* u, and moves by about
//! u + ½ cells in them. It is made of the paths with index ⌊u / r⌋ through the block's r parts.

/// How many parts are joined into a block, at every level but the last sum.
pub const RADIX: usize = 8;

/// The most parts of the last sum. Twelve 12-bit values fit 16 bits.
pub const MOST_PARTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tree {
    pub rows: usize,
    /// How many times rows are joined before the last sum.
    pub levels: u32,
}

/// How far part `part` of `parts` starts from the first, on the path with this index.
#[inline(always)]
pub const fn step(index: usize, part: usize, parts: usize) -> usize {
    index / parts * part + ((2 * (index % parts) + 1) * part + parts) / (2 * parts)
}

impl Tree {
    pub fn new(rows: usize) -> Self {
        let mut tree = Self { rows, levels: 0 };
        while tree.parts() > MOST_PARTS {
            tree.levels += 1;
        }
        tree
    }

    /// The number of blocks at a level. The last may lack some rows.
    pub fn blocks(self, level: u32) -> usize {
        self.rows.div_ceil(RADIX.pow(level))
    }

    /// The number of parts in the last sum.
    pub fn parts(self) -> usize {
        self.blocks(self.levels)
    }

    /// The number of rows in each part of the last sum.
    pub fn part_rows(self) -> usize {
        RADIX.pow(self.levels)
    }

    /// For each row of one of the last sum's parts, how far the path with this index in the part lies from its start.
    pub fn offsets_in_part(self, index: usize, out: &mut Vec<usize>) {
        match self.levels.checked_sub(1) {
            Some(levels) => Self { rows: self.part_rows(), levels }.offsets(index, out),
            None => *out = vec![0],
        }
    }

    /// For each row, how far the whole path with this index lies from its start.
    pub fn offsets(self, index: usize, out: &mut Vec<usize>) {
        let last_parts = self.parts();
        out.clear();
        out.push(0);
        for level in 1..=self.levels + 1 {
            let is_last_sum = level > self.levels;
            let parts = if is_last_sum { last_parts } else { RADIX };
            let block_index = if is_last_sum { index } else { index / last_parts / RADIX.pow(self.levels - level) };
            let rows = out.len();
            for part in 1..parts {
                out.extend_from_within(..rows);
                out[part * rows..].iter_mut().for_each(|offset| *offset += step(block_index, part, parts));
            }
        }
        out.truncate(self.rows);
    }
}
