//! Writes a cadence's tables and its report, and draws the stacks for that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::ThreadPool;

use super::stacks::{self, OUTLINE_BYTES_PER_SCAN, STACK_BYTES_PER_SCAN, StackOutline};
use super::{Cadence, Judgement, Scan, judge};
use crate::error::Error;
use crate::pipeline::{WARNING, link_upwards};
use crate::refine::downconverter::Downconverter;
use crate::report::cadence::{CadencePage, CadenceSources};
use crate::report::gallery::Gallery;
use crate::report::links::{PageLink, REPORT, address_of_report};
use crate::report::list::MOST_LISTED;
use crate::report::{Outcome, Verdict, verdict};
use crate::system::output_folder::{OutputFolder, OutputNames};
use crate::system::release_free_memory;

/// The table of each outcome.
const TABLES: [&str; 3] = ["events.csv", "unsure.csv", "rejected.csv"];
pub const OUTPUTS: OutputNames =
    OutputNames { record: ".multibeam-cadence", files: &[TABLES[0], TABLES[1], TABLES[2], REPORT], link: None };

/// How many of the most significant signals of each outcome get stacks at first.
const FIRST_DRAWN: [usize; 3] = [MOST_LISTED, MOST_LISTED, 50];

/// The outlines of stacks may take the memory limit divided by this, and so may the stacks that are drawn at once.
const STACK_MEMORY_DIVISOR: usize = 16;

/// Which of a cadence's signals get stacks.
pub enum StackChoice<'a> {
    None,
    /// Every event and unsure signal that the page lists, and the most significant of the rejected.
    First,
    /// All that the page lists, apart from those with these ids.
    AllBut(&'a HashSet<String>),
    Only(&'a HashSet<String>),
}

impl StackChoice<'_> {
    /// Drops the outlines that are not to be drawn, and puts the rest in order of rank.
    pub(super) fn narrow(&self, judgement: &mut Judgement) {
        let Judgement { verdicts, outlines, scans } = judgement;
        outlines.sort_unstable_by(|a, b| judge::by_rank(&verdicts[a.verdict], &verdicts[b.verdict]));
        let id_prefixes = Vec::from_iter(scans.iter().map(|scan| scan.id_prefix.as_str()));
        let mut counts = [0; 3];
        outlines.retain(|outline| {
            let verdict = &verdicts[outline.verdict];
            let outcome = verdict.outcome() as usize;
            counts[outcome] += 1;
            match self {
                Self::None => false,
                Self::First => counts[outcome] <= FIRST_DRAWN[outcome],
                Self::AllBut(_) => counts[outcome] <= MOST_LISTED,
                Self::Only(ids) => ids.contains(&verdict.id(&id_prefixes)),
            }
        });
    }
}

impl Cadence {
    /// The most outlines that fit their share of the memory.
    pub(super) fn most_outlines(&self) -> usize {
        self.options.memory / STACK_MEMORY_DIVISOR / OUTLINE_BYTES_PER_SCAN / self.scans.len()
    }

    /// The verdicts must still be in the order that the outlines refer to.
    pub(super) fn draw_stacks(
        &self,
        judgement: &mut Judgement,
        choice: &StackChoice,
        downconverters: &[Downconverter],
        pool: &ThreadPool,
    ) -> Result<Gallery, Error> {
        // The pictures need no hits, so the band is empty.
        let scans = self.load_scans(&(0.0..0.0), downconverters, &mut judgement.scans)?;
        let mut outlines: Vec<StackOutline> = std::mem::take(&mut judgement.outlines);
        let id_prefixes = judgement.id_prefixes();
        let verdicts = &judgement.verdicts;
        if let StackChoice::AllBut(drawn) = choice {
            outlines.retain(|outline| !drawn.contains(&verdicts[outline.verdict].id(&id_prefixes)));
        }
        let name_of = |index: usize| (verdicts[index].id(&id_prefixes), verdicts[index].summary());
        let folder = self.options.scratch_folder();
        let mut gallery = Gallery::new(&folder);
        let at_once = self.options.memory / STACK_MEMORY_DIVISOR / STACK_BYTES_PER_SCAN / scans.len();
        for batch in outlines.chunks(at_once.max(1)) {
            let drawn = pool.install(|| stacks::draw(&scans, &self.schedule.labels(), batch, name_of))?;
            gallery.add(drawn).map_err(Error::writing(&folder))?;
        }
        release_free_memory();
        Ok(gallery)
    }

    pub(super) fn write(
        &self,
        folder: &mut OutputFolder,
        judgement: &Judgement,
        gallery: Gallery,
    ) -> Result<(), Error> {
        let verdicts: &[Verdict] = &judgement.verdicts;
        let mut drafts = Vec::new();
        for (name, outcome) in TABLES.into_iter().zip(Outcome::ALL) {
            let verdicts = outcome.among(verdicts);
            drafts.push(folder.draft(name, |out| verdict::write_csv(out, self.scans.len(), verdicts, outcome))?);
        }
        let own_folder = folder.path().to_owned();
        let to_survey =
            |survey: &PathBuf| PageLink { text: "↑ Survey".into(), address: address_of_report(&own_folder, survey) };
        let page = CadencePage {
            above: self.survey_folder.iter().map(to_survey).collect(),
            facts: self.facts_of(judgement),
            labels: self.schedule.labels(),
            id_prefixes: judgement.id_prefixes(),
            scan_links: self.scan_links(&own_folder, judgement),
            sources: self.sources(&own_folder, judgement),
            verdicts,
            gallery,
        };
        drafts.push(folder.draft(REPORT, |out| page.write(out))?);
        folder.commit(drafts, None, None)?;

        // A search that lies elsewhere is an input, and stays as it is.
        let top_folder = self.survey_folder.as_ref().unwrap_or(&own_folder);
        let survey = self.survey_folder.as_deref().map(|survey| ("Survey", survey));
        let above = Vec::from_iter(survey.into_iter().chain([("Cadence", own_folder.as_path())]));
        let searches = judgement.scans.iter().filter_map(|scan| scan.folder.as_deref());
        searches.filter(|search| search.starts_with(top_folder)).try_for_each(|search| link_upwards(search, &above))
    }

    fn facts_of(&self, judgement: &Judgement) -> Vec<(String, String)> {
        let mut facts = self.facts();
        for ((_, text), scan) in facts.iter_mut().zip(&judgement.scans) {
            *text += &format!("; hits: {}", scan.store.total_hits);
        }
        let scan_warnings = self.scans.iter().flat_map(|Scan { recording, .. }| {
            recording.warnings().map(|line| format!("{}: {line}", recording.name()))
        });
        facts.extend(self.schedule.warnings.iter().cloned().chain(scan_warnings).map(|line| (WARNING.into(), line)));
        facts
    }

    fn scan_links(&self, own_folder: &Path, judgement: &Judgement) -> Vec<PageLink> {
        let link = |(index, label): (usize, String)| {
            let address = address_of_report(own_folder, judgement.scans[index].folder.as_ref()?);
            Some(PageLink { text: format!("↓ Scan {label}: {}", self.scans[index].recording.name()), address })
        };
        self.schedule.labels().into_iter().enumerate().filter_map(link).collect()
    }

    /// There are none if a search's folder has a name that is no text.
    fn sources(&self, own_folder: &Path, judgement: &Judgement) -> Option<CadenceSources> {
        let from_own_folder = |search: &Option<PathBuf>| {
            let relative =
                pathdiff::diff_paths(search.as_ref()?.canonicalize().ok()?, own_folder.canonicalize().ok()?)?;
            relative.to_str().is_some().then_some(relative)
        };
        let letters = self.slots().iter().map(|slot| if slot.is_on { 'A' } else { 'B' });
        Some(CadenceSources {
            searches: judgement.scans.iter().map(|scan| from_own_folder(&scan.folder)).collect::<Option<_>>()?,
            pattern: (self.schedule.turns.len() == 1).then(|| letters.collect()),
            is_of_tones_alone: judgement.scans.iter().all(|scan| scan.is_of_tones_alone),
        })
    }
}
