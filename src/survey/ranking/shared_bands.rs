//! Finds the frequencies at which more targets have hits than chance allows, and measures the band's occupancy.
//!
//! The band is cut into cells. A *window* of five cells is centred on each, and counts the targets that have a hit in it.
//! The chance of that count follows from the windows to each side. Hits are read in order of frequency, and only a few
//! *blocks* of cells are held at a time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use rusqlite::Connection;

use super::signals::Observations;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::survey::catalogue::CatalogueResult;

/// A window reaches this many cells to each side. Hits that lie within four cells of each other always share a window.
const HALF_WINDOW_CELLS: i64 = 2;
const WINDOW_CELLS: i64 = 2 * HALF_WINDOW_CELLS + 1;

/// By default a block is 100 kHz wide. Each is a row of the occupancy.
const BLOCK_CELLS: i64 = 400;

/// The background is measured in this many windows on each side, which is half a block.
const FLANK_WINDOWS: i64 = 40;

/// A window is shared if the other targets would fill it so well by chance less often than this.
const MOST_CHANCE: f64 = 1e-3;

/// SQLite rounds towards zero, so this is added to keep the number of a cell positive.
const CELL_OFFSET: i64 = 1 << 44;

/// The id of the observation that holds planted tones. A real source would be only one of them, so they count for nothing
/// here.
pub const PLANTED: &str = "planted";

/// What the rule for shared frequencies is set to.
#[derive(Clone, Copy)]
pub struct SharingRule {
    pub within_hz: f64,
    pub targets: u32,
}

/// How many targets were observed at each frequency.
struct Coverage {
    /// Each count holds from its frequency up to the next one's.
    steps: Vec<(f64, u32)>,
}

impl Coverage {
    /// A window counts as observed if any of it is, so each band is widened by `margin_hz`.
    fn of(observations: &Observations, margin_hz: f64) -> Self {
        let edges_of =
            |band: &Range<f64>, target| [(band.start - margin_hz, target, 1), (band.end + margin_hz, target, -1)];
        let mut edges = Vec::from_iter(observations.values().flat_map(|known| edges_of(&known.band_hz, known.target)));
        edges.sort_by(|(a_hz, ..), (b_hz, ..)| a_hz.total_cmp(b_hz));
        let mut depths: HashMap<u32, i32> = HashMap::new();
        let mut targets = 0;
        let step_at = |(hz, target, change): (f64, u32, i32)| {
            let depth = depths.entry(target).or_default();
            targets -= u32::from(*depth > 0);
            *depth += change;
            targets += u32::from(*depth > 0);
            (hz, targets)
        };
        Self { steps: edges.into_iter().map(step_at).collect() }
    }

    fn at(&self, hz: f64) -> u32 {
        self.steps[..self.steps.partition_point(|&(from_hz, _)| from_hz <= hz)]
            .last()
            .map_or(0, |&(_, targets)| targets)
    }
}

/// The counts of one window.
#[derive(Clone, Copy)]
struct WindowCount {
    with_hits: u32,
    observed: u32,
}

/// The least number of `observed` targets that is more than chance, if each has a hit with some probability. The first
/// is given, since it is one of its signals that is being judged.
fn least_significant_count(observed: u32, probability: f64) -> u32 {
    let others = observed.saturating_sub(1);
    let probability = probability.clamp(1e-12, 1.0 - 1e-9);
    let mut ln_term = f64::from(others) * (1.0 - probability).ln();
    let mut tail = 1.0;
    for count in 0..=others {
        if tail < MOST_CHANCE {
            return count + 1;
        }
        tail -= ln_term.exp();
        ln_term += (f64::from(others - count) / f64::from(count + 1) * probability / (1.0 - probability)).ln();
    }
    u32::MAX
}

/// The chance that one target has a hit in a window, from some windows. Those that are shared are left out.
fn background(windows: impl Iterator<Item = WindowCount> + Clone) -> f64 {
    let most_observed = windows.clone().map(|window| window.observed).max().unwrap_or(0);
    let mut left_out_from = u32::MAX;
    loop {
        let counted = windows.clone().filter(|window| window.with_hits < left_out_from);
        let (with_hits, observed) =
            counted.fold((0, 0), |(hits, observed), window| (hits + window.with_hits, observed + window.observed));
        if observed == 0 {
            return 0.0;
        }
        // An empty flank does not show that the chance is 0.
        let probability = f64::from(with_hits).max(0.5) / f64::from(observed);
        let significant = least_significant_count(most_observed, probability).max(2);
        if significant >= left_out_from {
            return probability;
        }
        left_out_from = significant;
    }
}

struct BandScan<'a> {
    database: &'a Connection,
    rule: SharingRule,
    cell_hz: f64,
    coverage: Coverage,
    /// The counts of the blocks that are still needed, by the blocks' numbers.
    blocks: BTreeMap<i64, Vec<WindowCount>>,
    /// The blocks below this have been written.
    next_block: i64,
    /// The cells of the last shared band, which may still grow, and the most targets in any of its windows.
    open_band: Option<(Range<i64>, u32)>,
}

/// Fills the tables `occupancy` and `shared_bands`.
pub fn find(
    database: &Connection,
    observations: &Observations,
    rule: SharingRule,
    cancel: &CancelToken,
) -> CatalogueResult<()> {
    database.execute("CREATE TEMP TABLE targets (observation INTEGER PRIMARY KEY, target INTEGER)", [])?;
    let mut insert = database.prepare("INSERT INTO targets VALUES (?, ?)")?;
    for (number, observation) in observations.iter().filter(|(_, known)| !known.id_prefix.starts_with(PLANTED)) {
        insert.execute((number, observation.target))?;
    }
    let cell_hz = rule.within_hz / (WINDOW_CELLS - 1) as f64;
    let coverage = Coverage::of(observations, WINDOW_CELLS as f64 * cell_hz / 2.0);
    let mut scan =
        BandScan { database, rule, cell_hz, coverage, blocks: BTreeMap::new(), next_block: i64::MIN, open_band: None };

    let mut query = database.prepare(
        "SELECT CAST(frequency_hz / ?1 + ?2 AS INTEGER) AS cell, target FROM targets CROSS JOIN hits USING (observation)
        WHERE kind != 'autocorr' AND note IS NOT 'wideband' AND abs(frequency_hz / ?1) < ?2 ORDER BY cell",
    )?;
    let mut rows = query.query((cell_hz, CELL_OFFSET))?;
    // For each target, the first window that it has not been counted in.
    let target_count = observations.values().map(|observation| observation.target as usize + 1).max().unwrap_or(0);
    let mut uncounted_from = vec![i64::MIN; target_count];
    while let Some(row) = rows.next()? {
        cancel.check().map_err(Error::from)?;
        let cell = row.get::<_, i64>(0)? - CELL_OFFSET;
        let uncounted = &mut uncounted_from[row.get::<_, u32>(1)? as usize];
        scan.write_blocks_below(cell.div_euclid(BLOCK_CELLS) - 2)?;
        for window in (cell - HALF_WINDOW_CELLS).max(*uncounted)..=cell + HALF_WINDOW_CELLS {
            scan.count_in(window);
        }
        *uncounted = cell + HALF_WINDOW_CELLS + 1;
    }
    scan.write_blocks_below(i64::MAX)?;
    scan.close_band()
}

impl BandScan<'_> {
    fn empty_window(&self, cell: i64) -> WindowCount {
        WindowCount { with_hits: 0, observed: self.coverage.at((cell as f64 + 0.5) * self.cell_hz) }
    }

    fn count_in(&mut self, cell: i64) {
        let block = cell.div_euclid(BLOCK_CELLS);
        if !self.blocks.contains_key(&block) {
            let windows = (0..BLOCK_CELLS).map(|index| self.empty_window(block * BLOCK_CELLS + index)).collect();
            self.blocks.insert(block, windows);
        }
        if let Some(windows) = self.blocks.get_mut(&block) {
            let window = &mut windows[cell.rem_euclid(BLOCK_CELLS) as usize];
            window.with_hits += 1;
            window.observed = window.observed.max(window.with_hits);
        }
    }

    fn window(&self, cell: i64) -> WindowCount {
        let block = self.blocks.get(&cell.div_euclid(BLOCK_CELLS));
        block.map_or_else(|| self.empty_window(cell), |windows| windows[cell.rem_euclid(BLOCK_CELLS) as usize])
    }

    fn write_blocks_below(&mut self, end: i64) -> CatalogueResult<()> {
        while let Some((&block, _)) = self.blocks.range(self.next_block..).next().filter(|&(&block, _)| block < end) {
            self.write_block(block)?;
            self.next_block = block + 1;
            self.blocks = self.blocks.split_off(&block);
        }
        Ok(())
    }

    fn write_block(&mut self, block: i64) -> CatalogueResult<()> {
        let first = block * BLOCK_CELLS;
        let flank_cells = (FLANK_WINDOWS + 1) * WINDOW_CELLS;
        let around =
            Vec::from_iter((first - flank_cells..first + BLOCK_CELLS + flank_cells).map(|cell| self.window(cell)));
        let windows = &around[flank_cells as usize..][..BLOCK_CELLS as usize];
        for (index, window) in
            (0..).zip(windows).filter(|(_, window)| window.with_hits >= self.rule.targets).collect::<Vec<_>>()
        {
            // The fuller flank counts, so that the edge of a crowded part of the band is judged as a part of it.
            let around = &around;
            let flank = |side: i64| {
                (2..=FLANK_WINDOWS + 1)
                    .map(move |step| around[(flank_cells + index + side * step * WINDOW_CELLS) as usize])
            };
            let probability = background(flank(-1)).max(background(flank(1)));
            if window.with_hits >= least_significant_count(window.observed, probability) {
                self.add_shared(
                    first + index - HALF_WINDOW_CELLS..first + index + HALF_WINDOW_CELLS + 1,
                    window.with_hits,
                )?;
            }
        }

        let sum_of =
            |count: fn(&WindowCount) -> u32| windows.iter().map(|window| f64::from(count(window))).sum::<f64>();
        let occupancy = sum_of(|window| window.with_hits) / sum_of(|window| window.observed);
        let targets = windows.iter().map(|window| window.observed).max();
        let [low_hz, high_hz] = [first, first + BLOCK_CELLS].map(|cell| cell as f64 * self.cell_hz);
        let mut insert = self.database.prepare_cached("INSERT INTO occupancy VALUES (?, ?, ?, round(?, 6))")?;
        insert.execute((low_hz, high_hz, targets, occupancy))?;
        Ok(())
    }

    fn add_shared(&mut self, cells: Range<i64>, targets: u32) -> CatalogueResult<()> {
        match &mut self.open_band {
            Some((open, most_targets)) if cells.start <= open.end => {
                open.end = cells.end;
                *most_targets = targets.max(*most_targets);
            }
            _ => {
                self.close_band()?;
                self.open_band = Some((cells, targets));
            }
        }
        Ok(())
    }

    fn close_band(&mut self) -> CatalogueResult<()> {
        if let Some((cells, targets)) = self.open_band.take() {
            let [low_hz, high_hz] = [cells.start, cells.end].map(|cell| cell as f64 * self.cell_hz);
            self.database
                .prepare_cached("INSERT INTO shared_bands VALUES (?, ?, ?)")?
                .execute((low_hz, high_hz, targets))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::least_significant_count;

    #[test]
    fn the_significant_count_is_that_of_the_binomial_distribution() {
        // Of 99 others with a chance of 0.03, 10 or more have hits 8.1 times in 10,000, and 9 or more 30 times.
        assert_eq!(least_significant_count(100, 0.03), 11);
        assert_eq!(least_significant_count(3, 0.03), 3);
        assert_eq!(least_significant_count(3, 0.04), u32::MAX);
        assert!((10_200..10_240).contains(&least_significant_count(20_001, 0.5)));
    }
}
