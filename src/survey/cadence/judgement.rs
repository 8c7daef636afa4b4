//! What a cadence holds while it is judged: its scans' hits, the verdicts so far, and the outlines of the stacks to draw.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::judge::by_rank;
use super::searched_scan::SearchedScan;
use super::stacks::{self, OUTLINE_BYTES_PER_SCAN, STACK_BYTES_PER_SCAN, StackOutline};
use super::store::HitStore;
use crate::error::Error;
use crate::model::Hit;
use crate::pipeline::{SearchOptions, StoredNoise};
use crate::report::Verdict;
use crate::report::gallery::Gallery;
use crate::report::list::MOST_LISTED;
use crate::system::release_free_memory;

/// How many of the most significant signals of each outcome get stacks at first.
const FIRST_DRAWN: [usize; 3] = [MOST_LISTED, MOST_LISTED, 50];

/// The outlines of stacks may take the memory limit divided by the first figure, and the stacks that are drawn at once by
/// the second.
const OUTLINE_MEMORY_DIVISOR: usize = 16;
const STACK_MEMORY_DIVISOR: usize = 8;

/// Which of a cadence's signals get stacks.
pub enum StackChoice<'a> {
    None,
    /// Every event and unsure signal that the page lists, and the most significant of the rejected.
    First,
    /// As many as the page lists, apart from those with these ids.
    AllBut(&'a HashSet<String>),
    Only(&'a HashSet<String>),
}

/// What a scan's search has found.
pub struct ScanHits {
    pub hits: Vec<Hit>,
    /// The folder of that search, if it has one.
    pub folder: Option<PathBuf>,
    /// Whether only its tones are to be judged.
    pub is_of_tones_alone: bool,
    /// This is needed only if a recording of the cadence is gone.
    pub noise: Option<StoredNoise>,
}

/// A [`ScanHits`] whose hits have gone into a store. `id_prefix` is what their ids start with.
pub struct StoredScan {
    pub store: HitStore,
    pub id_prefix: String,
    pub noise: Option<Arc<StoredNoise>>,
    pub folder: Option<PathBuf>,
    pub is_of_tones_alone: bool,
}

/// A cadence that is being judged.
pub struct Judgement {
    pub scans: Vec<StoredScan>,
    pub verdicts: Vec<Verdict>,
    /// These are of the signals that are to be drawn.
    pub outlines: Vec<StackOutline>,
}

impl Judgement {
    pub fn id_prefixes(&self) -> Vec<&str> {
        self.scans.iter().map(|scan| scan.id_prefix.as_str()).collect()
    }

    /// Drops the outlines that are not to be drawn or do not fit the memory, and puts the rest in order of rank.
    pub fn narrow_outlines(&mut self, choice: &StackChoice, memory_bytes: usize) {
        let mut outlines = std::mem::take(&mut self.outlines);
        outlines.sort_unstable_by(|a, b| by_rank(&self.verdicts[a.verdict], &self.verdicts[b.verdict]));
        let id_prefixes = self.id_prefixes();
        let mut counts = [0; 3];
        outlines.retain(|outline| {
            let verdict = &self.verdicts[outline.verdict];
            let outcome = verdict.outcome() as usize;
            if matches!(choice, StackChoice::AllBut(drawn) if drawn.contains(&verdict.id(&id_prefixes))) {
                return false;
            }
            counts[outcome] += 1;
            match choice {
                StackChoice::None => false,
                StackChoice::First => counts[outcome] <= FIRST_DRAWN[outcome],
                StackChoice::AllBut(_) => counts[outcome] <= MOST_LISTED,
                StackChoice::Only(ids) => ids.contains(&verdict.id(&id_prefixes)),
            }
        });
        outlines.truncate(memory_bytes / OUTLINE_MEMORY_DIVISOR / OUTLINE_BYTES_PER_SCAN / self.scans.len());
        self.outlines = outlines;
    }

    /// Draws the outlines, whose verdicts must not have been sorted yet. `labels` name the scans. Call it within a thread
    /// pool.
    pub fn draw_stacks(
        &mut self,
        scans: &[SearchedScan],
        labels: &[String],
        options: &SearchOptions,
    ) -> Result<Gallery, Error> {
        let outlines = std::mem::take(&mut self.outlines);
        let id_prefixes = self.id_prefixes();
        let verdicts = &self.verdicts;
        let name_of = |index: usize| (verdicts[index].id(&id_prefixes), verdicts[index].summary());
        let folder = options.scratch_folder();
        let mut gallery = Gallery::new(&folder);
        let at_once = options.memory / STACK_MEMORY_DIVISOR / STACK_BYTES_PER_SCAN / scans.len();
        for batch in outlines.chunks(at_once.max(1)) {
            gallery.add(stacks::draw(scans, labels, batch, name_of)?).map_err(Error::writing(&folder))?;
        }
        release_free_memory();
        Ok(gallery)
    }
}
