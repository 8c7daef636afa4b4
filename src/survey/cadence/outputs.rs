//! Writes a cadence's tables and its report, and links that to the pages above and below it.

use std::path::{Path, PathBuf};

use super::judgement::Judgement;
use super::scans::{Scan, ScanSchedule};
use crate::error::Error;
use crate::pipeline::{WARNING, link_upwards};
use crate::report::cadence::{CadencePage, CadenceSources};
use crate::report::gallery::Gallery;
use crate::report::links::{PageLink, REPORT, address_of_report};
use crate::report::{Outcome, Verdict, verdict};
use crate::system::output_folder::{OutputFolder, OutputNames};

/// The table of each outcome.
const TABLES: [&str; 3] = ["events.csv", "unsure.csv", "rejected.csv"];
pub const OUTPUTS: OutputNames =
    OutputNames { record: ".multibeam-cadence", files: &[TABLES[0], TABLES[1], TABLES[2], REPORT], link: None };

pub struct CadenceOutputs<'a> {
    pub scans: &'a [Scan],
    pub schedule: &'a ScanSchedule,
    /// The first of these are those of the scans.
    pub facts: Vec<(String, String)>,
    pub survey_folder: Option<&'a Path>,
    pub judgement: &'a Judgement,
}

impl CadenceOutputs<'_> {
    pub fn write(&self, folder: &mut OutputFolder, gallery: Gallery) -> Result<(), Error> {
        let judgement = self.judgement;
        let verdicts: &[Verdict] = &judgement.verdicts;
        let mut drafts = Vec::new();
        for (name, outcome) in TABLES.into_iter().zip(Outcome::ALL) {
            let verdicts = outcome.among(verdicts);
            drafts.push(folder.draft(name, |out| verdict::write_csv(out, self.scans.len(), verdicts, outcome))?);
        }
        let own_folder = folder.path().to_owned();
        let to_survey =
            |survey: &Path| PageLink { text: "↑ Survey".into(), address: address_of_report(&own_folder, survey) };
        let page = CadencePage {
            above: self.survey_folder.into_iter().map(to_survey).collect(),
            facts: self.all_facts(),
            labels: self.schedule.labels(),
            id_prefixes: judgement.id_prefixes(),
            scan_links: self.scan_links(&own_folder),
            sources: self.sources(&own_folder),
            verdicts,
            gallery,
        };
        drafts.push(folder.draft(REPORT, |out| page.write(out))?);
        folder.commit(drafts, None, None)?;

        // A search that lies elsewhere is an input, and stays as it is.
        let top_folder = self.survey_folder.unwrap_or(&own_folder);
        let survey = self.survey_folder.map(|survey| ("Survey", survey));
        let above = Vec::from_iter(survey.into_iter().chain([("Cadence", own_folder.as_path())]));
        let searches = judgement.scans.iter().filter_map(|scan| scan.folder.as_deref());
        searches.filter(|search| search.starts_with(top_folder)).try_for_each(|search| link_upwards(search, &above))
    }

    fn all_facts(&self) -> Vec<(String, String)> {
        let mut facts = self.facts.clone();
        for ((_, text), scan) in facts.iter_mut().zip(&self.judgement.scans) {
            *text += &format!("; hits: {}", scan.store.total_hits);
        }
        let scan_warnings = self.scans.iter().flat_map(|Scan { recording, .. }| {
            recording.warnings().map(|line| format!("{}: {line}", recording.name()))
        });
        facts.extend(self.schedule.warnings.iter().cloned().chain(scan_warnings).map(|line| (WARNING.into(), line)));
        facts
    }

    fn scan_links(&self, own_folder: &Path) -> Vec<PageLink> {
        let link = |(index, label): (usize, String)| {
            let address = address_of_report(own_folder, self.judgement.scans[index].folder.as_ref()?);
            Some(PageLink { text: format!("↓ Scan {label}: {}", self.scans[index].recording.name()), address })
        };
        self.schedule.labels().into_iter().enumerate().filter_map(link).collect()
    }

    /// There are none if a search's folder has a name that is no text.
    fn sources(&self, own_folder: &Path) -> Option<CadenceSources> {
        let from_own_folder = |search: &Option<PathBuf>| {
            let relative =
                pathdiff::diff_paths(search.as_ref()?.canonicalize().ok()?, own_folder.canonicalize().ok()?)?;
            relative.to_str().is_some().then_some(relative)
        };
        let letters = self.schedule.slots.iter().map(|slot| if slot.is_on { 'A' } else { 'B' });
        Some(CadenceSources {
            searches: self.judgement.scans.iter().map(|scan| from_own_folder(&scan.folder)).collect::<Option<_>>()?,
            pattern: (self.schedule.turns.len() == 1).then(|| letters.collect()),
            is_of_tones_alone: self.judgement.scans.iter().all(|scan| scan.is_of_tones_alone),
        })
    }
}
