//! Squares a run's files with the catalogue and with each other, since users copy, rename and delete files between runs.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::catalogue::Catalogued;
use super::inventory::{Entry, Inventory};

/// Of several files with the same samples, it keeps the one that the catalogue has, or else the one with the shortest
/// path. A file that the user has listed always stays.
pub fn pass_over_copies(inventory: &mut Inventory, catalogued: &Catalogued) {
    let listed: HashSet<&str> = catalogued.listings.iter().map(|listing| &*listing.id).collect();
    let mut entries = std::mem::take(&mut inventory.entries);
    entries.sort_by_key(|entry| {
        (!listed.contains(&*entry.id), !catalogued.observations.contains_key(&entry.id), entry.path.as_os_str().len())
    });
    let mut contents = HashSet::new();
    for mut entry in entries {
        if entry.content.take_if(|content| !contents.insert(content.clone())).is_some() && !listed.contains(&*entry.id)
        {
            inventory.pass_over(&entry.path, "a copy of another observation");
        } else {
            inventory.entries.push(entry);
        }
    }
}

/// Adds the searches of the stored scans that are not among the inputs, but share a cadence with one that is, or with one
/// of `regrouped`. Without them, such a cadence could be judged again with an OFF scan missing.
pub fn add_missing_scans(
    inventory: &mut Inventory,
    catalogued: &Catalogued,
    regrouped: &HashSet<String>,
    survey_folder: &Path,
) {
    let by_content: HashMap<&String, &String> =
        catalogued.observations.iter().filter_map(|(id, stored)| Some((stored.content.as_ref()?, id))).collect();
    // A file that has been renamed stands for its old self.
    let ids_of = |entry: &Entry| {
        let old_id = entry.content.as_ref().and_then(|content| by_content.get(content));
        [entry.id.clone()].into_iter().chain(old_id.map(|&id| id.clone()))
    };
    let present: HashSet<String> = inventory.entries.iter().flat_map(ids_of).collect();
    for id in catalogued.with_partners(present.iter().chain(regrouped).cloned()).difference(&present) {
        let Some(stored) = catalogued.observations.get(id) else { continue };
        match stored.folder.as_ref().map(|folder| Entry::of_search(&survey_folder.join(folder))) {
            Some(Ok(Some(entry))) => {
                inventory.entries.push(Entry { id: id.clone(), stored_request: Some(stored.request.clone()), ..entry });
            }
            _ if regrouped.contains(id) => {}
            _ => log::warn!(
                "warning: {} is gone with its search, so its cadence can be judged again only without it",
                stored.path.display()
            ),
        }
    }
}
