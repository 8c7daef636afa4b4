//! The paths through a stretch's spectra. They are nearly straight, and share their pieces.
//!
//! Rows are joined into blocks, [`RADIX`] at a time, and those into larger blocks, until few enough
//! are left for one last sum. A path through a block of n rows has an *index* u, and moves by about
//! u + ½ cells in them. It is made of the paths with index ⌊u / r⌋ through the block's r parts.

/// The parts of every block but the last.
pub const RADIX: usize = 8;

/// The most parts of the last sum. Twelve 12-bit values fit 16 bits.
const MOST_PARTS: usize = 12;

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

    /// The blocks at a level. The last may lack some rows.
    pub fn blocks(self, level: u32) -> usize {
        self.rows.div_ceil(RADIX.pow(level))
    }

    /// The parts of the last sum.
    pub fn parts(self) -> usize {
        self.blocks(self.levels)
    }

    /// The rows in each of those.
    pub fn part_rows(self) -> usize {
        RADIX.pow(self.levels)
    }

    /// For each row, how far the whole path with this index lies from its start.
    pub fn offsets(self, index: usize, out: &mut Vec<usize>) {
        let parts = self.parts();
        out.clear();
        out.push(0);
        for level in 1..=self.levels + 1 {
            let (own, parts) = if level > self.levels {
                (index, parts)
            } else {
                (index / parts / RADIX.pow(self.levels - level), RADIX)
            };
            let rows = out.len();
            for part in 1..parts {
                out.extend_from_within(..rows);
                out[part * rows..].iter_mut().for_each(|offset| *offset += step(own, part, parts));
            }
        }
        out.truncate(self.rows);
    }
}
