//! What a survey's plan needs to know of the runs before it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::survey::inventory::{Listing, PlannedCadence};

pub struct StoredObservation {
    /// The hashes of its request and of its samples.
    pub request: String,
    pub content: Option<String>,
    /// Where its recording was, and the folder of its search.
    pub path: PathBuf,
    pub folder: Option<PathBuf>,
    /// The ids of the cadences that it is in, and that the present rules have judged.
    pub cadences: Vec<String>,
}

/// What earlier runs have done.
#[derive(Default)]
pub struct Catalogued {
    pub observations: HashMap<String, StoredObservation>,
    /// The ids of each cadence's observations, by its id.
    pub scans: HashMap<String, Vec<String>>,
    pub listings: Vec<Listing>,
}

impl Catalogued {
    pub fn has_request(&self, id: &str, request: &str) -> bool {
        self.observations.get(id).is_some_and(|stored| stored.request == request)
    }

    /// The id of the observation that was at a path, which need not exist any more.
    pub fn id_at(&self, path: &Path) -> Option<&str> {
        let path = std::path::absolute(path).ok()?;
        let is_at = |stored: &Path| stored == path || same_file::is_same_file(stored, &path).unwrap_or(false);
        self.observations.iter().find(|(_, stored)| is_at(&stored.path)).map(|(id, _)| id.as_str())
    }

    fn cadences_of(&self, id: &str) -> impl Iterator<Item = &String> {
        self.observations.get(id).into_iter().flat_map(|stored| &stored.cadences)
    }

    /// Some observations' ids, with those of all that are tied to them through cadences.
    pub fn with_partners(&self, ids: impl IntoIterator<Item = String>) -> HashSet<String> {
        let mut to_visit = Vec::from_iter(ids);
        let mut found = HashSet::from_iter(to_visit.iter().cloned());
        while let Some(id) = to_visit.pop() {
            let partners = self.cadences_of(&id).flat_map(|cadence| &self.scans[cadence]);
            to_visit.extend(partners.filter(|&partner| found.insert(partner.clone())).cloned());
        }
        found
    }

    /// Whether a cadence has been judged. With `may_be_part`, so has one whose scans are all in a larger stored one,
    /// as when some of its files have since been deleted with their searches.
    pub fn has_cadence(&self, cadence: &PlannedCadence, may_be_part: bool) -> bool {
        let stored_of = |id: &String| HashSet::<&String>::from_iter(self.cadences_of(id));
        let with_all_scans =
            cadence.entries().map(|entry| stored_of(&entry.id)).reduce(|a, b| &a & &b).unwrap_or_default();
        let is_larger = |stored: &&String| self.scans[*stored].len() > cadence.scans.len();
        with_all_scans.contains(&cadence.id) || may_be_part && with_all_scans.iter().any(is_larger)
    }
}
