//! Works out what a survey has to do: which observations there are, how they are grouped, and which cadences the
//! catalogue still lacks.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::catalogue::{Catalogue, Catalogued};
use super::inventory::{Entry, EntryKind, Inventory, Listing, PlannedCadence, cadences_of, without_coarser_products};
use super::options::{ListedScan, Role, SurveyOptions};
use super::reconcile;
use crate::cancel::CancelToken;
use crate::error::{Error, OptionError, OptionName, require};
use crate::format::number::general;
use crate::input::Recording;
use crate::pipeline::{Masks, SearchOptions, short_hash};
use crate::report::tables::{Field, write_rows};

/// A survey whose observations have been found.
pub struct SurveyPlan {
    pub(super) folder: PathBuf,
    /// These are as the user gave them, with the masks and the shard.
    pub(super) search: SearchOptions,
    pub(super) options: SurveyOptions,
    pub inventory: Inventory,
    pub(super) catalogued: Catalogued,
    /// The ids of the observations whose cadences this run's list may change.
    regrouped: HashSet<String>,
}

impl SurveyPlan {
    /// Reads the inputs' headers and the catalogue, and changes nothing.
    pub fn new(
        inputs: &[PathBuf],
        search: &SearchOptions,
        options: &SurveyOptions,
        cancel: &CancelToken,
    ) -> Result<Self, Error> {
        options.check()?;
        let folder =
            search.folder.clone().ok_or(OptionError::missing(OptionName::Folder, "a survey keeps a catalogue"))?;
        let catalogue = Catalogue::open(&folder, search.memory)?;
        let mut catalogued = catalogue.as_ref().map(Catalogue::catalogued).transpose()?.unwrap_or_default();
        for input in inputs {
            input.metadata().map_err(Error::reading(input))?;
        }
        let listed = options.list.iter().filter(|scan| scan.role != Some(Role::Skip)).map(|scan| &scan.path);
        let mut inventory = Inventory::take(inputs.iter().chain(listed), &folder, &options.open, cancel)?;
        let is_to_be_skipped = |path: &Path| {
            let is_same = |scan: &ListedScan| same_file::is_same_file(&scan.path, path).unwrap_or(false);
            options.list.iter().any(|scan| scan.role == Some(Role::Skip) && is_same(scan))
        };
        inventory.skipped.retain(|skipped| !is_to_be_skipped(&skipped.path));
        if catalogue.is_none() && inventory.entries.is_empty() && inventory.skipped.is_empty() {
            return Err(match inputs.first() {
                Some(input) => Error::about(input)("it holds no recording, finished search or result"),
                None => Error::about(&folder)("it holds no catalogue, and no recordings were given"),
            });
        }
        let id_of =
            |scan: &ListedScan| inventory.id_of(&scan.path).or_else(|| catalogued.id_at(&scan.path)).map(String::from);
        let list = Vec::from_iter(options.list.iter().map(|scan| (scan, id_of(scan))));
        apply_list(&mut catalogued.listings, &list)?;
        for (scan, _) in
            list.iter().filter(|(scan, id)| scan.role == Some(Role::Skip) && id.is_none() && !scan.path.exists())
        {
            log::warn!("warning: {} is to be skipped, but is neither a file nor in the catalogue", scan.path.display());
        }
        let listed_ids = HashSet::from_iter(list.into_iter().filter_map(|(_, id)| id));
        reconcile::pass_over_copies(&mut inventory, &catalogued);
        reconcile::add_missing_scans(&mut inventory, &catalogued, &listed_ids, &folder);
        let regrouped = catalogued.with_partners(listed_ids);

        let is_wanted =
            |entry: &Entry| entry.band_hz.start < *search.hz.end() && entry.band_hz.end > *search.hz.start();
        let (wanted, outside): (Vec<_>, Vec<_>) =
            std::mem::take(&mut inventory.entries).into_iter().partition(is_wanted);
        let (entries, coarser) = without_coarser_products(wanted, &catalogued.listings);
        outside.iter().for_each(|entry| inventory.pass_over(&entry.path, "outside the frequencies of interest"));
        coarser.iter().for_each(|entry| inventory.pass_over(&entry.path, "a coarser product of another file's scan"));
        inventory.entries = entries;
        Ok(Self {
            folder,
            search: search.for_tones_by_default(),
            options: options.clone(),
            inventory,
            catalogued,
            regrouped,
        })
    }

    pub(super) fn cadences(&self) -> Vec<PlannedCadence<'_>> {
        cadences_of(&self.inventory.entries, &self.catalogued.listings)
    }

    /// Those of the cadences that the catalogue lacks, or has of other samples or options.
    pub(super) fn new_cadences(&self) -> Vec<PlannedCadence<'_>> {
        let is_catalogued = |cadence: &PlannedCadence| {
            let is_newly_listed = cadence.entries().any(|entry| self.regrouped.contains(&entry.id));
            cadence.entries().all(|entry| self.catalogued.has_request(&entry.id, &self.request_of(entry)))
                && self.catalogued.has_cadence(cadence, !is_newly_listed)
        };
        self.cadences().into_iter().filter(|cadence| !is_catalogued(cadence)).collect()
    }

    /// A hash of all that an entry's hits depend on.
    pub(super) fn request_of(&self, entry: &Entry) -> String {
        let SearchOptions {
            max_drift,
            kinds,
            tones,
            coherence_s,
            integration_s,
            threshold,
            beam_crossing_s,
            hz,
            seconds,
            ..
        } = &self.search;
        let options = match entry.kind {
            EntryKind::Recording { .. } => format!(
                "{max_drift} {:?} {:?} {tones} {coherence_s} {integration_s} {threshold:?} {beam_crossing_s:?} {hz:?} {seconds:?} {:?}",
                self.options.max_drift_nhz, kinds.0, self.options.open
            ),
            EntryKind::Search | EntryKind::Result => String::new(),
        };
        entry.stored_request.clone().unwrap_or_else(|| short_hash('r', 16, &(options + &entry.revision)))
    }

    /// The options for a search or a cadence that writes to a folder within the survey's. They have no masks, so that
    /// those can change without a new search.
    pub(super) fn options_writing_to(&self, folder: &Path) -> SearchOptions {
        SearchOptions {
            folder: Some(self.folder.join(folder)),
            masks: Masks::default(),
            shard: (1, 1),
            ..self.search.clone()
        }
    }

    /// The greatest drift rate to search a recording for.
    pub(super) fn max_drift_in(&self, recording: &Recording) -> Result<f64, OptionError> {
        let Some(nanohertz) = self.options.max_drift_nhz else { return Ok(self.search.max_drift) };
        let missing = OptionError::missing(OptionName::Center, "a drift rate in nHz needs the sky frequency");
        let highest_hz = recording.highest_sky_hz().ok_or(missing)?.min(*self.search.hz.end());
        Ok(general(1e-9 * nanohertz * highest_hz, 6).parse().unwrap_or(f64::NAN))
    }

    /// Says in a line how many observations and cadences there are.
    pub fn summary(&self) -> String {
        let cadences = self.cadences();
        let count = |roles: &[Role]| cadences.iter().filter(|cadence| roles.contains(&cadence.scans[0].1)).count();
        format!(
            "Observations: {}; cadences: {}; sets of beams: {}; single scans: {}; new among these: {}",
            self.inventory.entries.len(),
            count(&[Role::On, Role::Off]),
            count(&[Role::Beam]),
            count(&[Role::Single]),
            self.new_cadences().len()
        )
    }

    /// Writes the grouping as a table, which can be edited and given back as a list.
    pub fn write_grouping(&self, out: &mut dyn Write) -> io::Result<()> {
        let new: HashSet<String> = self.new_cadences().into_iter().map(|cadence| cadence.id).collect();
        let cadences = self.cadences();
        let rows = cadences.iter().flat_map(|cadence| {
            let status = if new.contains(&cadence.id) { "new" } else { "catalogued" };
            cadence.scans.iter().map(move |&(entry, role)| {
                [
                    Field::Text(cadence.name()),
                    Field::Text(role.name().into()),
                    Field::Text(entry.path.to_string_lossy().into()),
                    Field::Text(entry.observation.target.clone().unwrap_or_default()),
                    Field::rounded(entry.mjd, 1e6),
                    Field::rounded(Some(entry.band_hz.start), 1.0),
                    Field::rounded(Some(entry.band_hz.end), 1.0),
                    Field::Text(status.into()),
                ]
            })
        });
        write_rows(out, &["cadence", "role", "file", "target", "mjd", "low_hz", "high_hz", "status"], rows)
    }
}

/// Puts a user's list in place of what earlier lists said of the same files. Each row comes with its
/// observation's id, unless its file could not be read.
fn apply_list(listings: &mut Vec<Listing>, list: &[(&ListedScan, Option<String>)]) -> Result<(), OptionError> {
    let mut by_name: BTreeMap<&str, Vec<(Option<&str>, Role)>> = BTreeMap::new();
    for (scan, id) in list {
        if let Some(role) = scan.role {
            let stands_alone = matches!(role, Role::Single | Role::Skip);
            require(stands_alone || !scan.cadence.is_empty(), OptionName::List, || {
                format!("{} has the role {}, but no cadence", scan.path.display(), role.name())
            })?;
            by_name.entry(if stands_alone { "" } else { &scan.cadence }).or_default().push((id.as_deref(), role));
        }
    }
    let ids: HashSet<&str> = list.iter().filter_map(|(_, id)| id.as_deref()).collect();
    listings.retain(|listing| !ids.contains(&*listing.id));
    for (name, scans) in by_name {
        let count = |wanted| scans.iter().filter(|&&(_, role)| role == wanted).count();
        let is_sound = match count(Role::Beam) {
            0 => name.is_empty() || count(Role::On) > 0 && count(Role::Off) > 0,
            beams => beams >= 2 && beams == scans.len(),
        };
        require(is_sound, OptionName::List, || {
            format!("the cadence {name:.80} needs both an on and an off scan, or else two beams and no other role")
        })?;
        let found = Vec::from_iter(scans.iter().filter_map(|&(id, role)| Some((id?, role))));
        let distinct: HashSet<&str> = found.iter().map(|&(id, _)| id).collect();
        require(name.is_empty() || distinct.len() == found.len(), OptionName::List, || {
            format!("the cadence {name:.80} has one observation twice")
        })?;
        // The same name in another month's list is another cadence.
        let members = String::from_iter(found.iter().map(|&(id, _)| id));
        for (id, role) in found {
            let cadence = short_hash('l', 12, if name.is_empty() { id } else { &members });
            listings.push(Listing { id: id.into(), cadence, role });
        }
    }
    Ok(())
}
