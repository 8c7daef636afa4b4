//! Finds the observations in a survey's folders. [`grouping`] then sorts them into cadences.

mod entry;
mod grouping;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::cancel::CancelToken;
use crate::error::Error;
use crate::format::campaign::CampaignResult;
use crate::input::{OpenOptions, Warning, looks_like_recording, piped, sigmf};
use crate::pipeline::{FINISHED, OF_SEARCH};
use crate::system::{files, output};
pub use entry::{Entry, EntryKind, open_recording};
pub use grouping::{Listing, PlannedCadence, cadences_of, without_coarser_products};

/// A result file has its first tag within so many bytes.
const RESULT_HEAD_BYTES: u64 = 256;

/// Files with these extensions are taken for raw samples if a format is given.
const RAW_EXTENSIONS: [&str; 3] = ["bin", "iq", "dat"];

/// A file that a survey has left out, because it could not be read or searched. It displays as one line.
#[derive(Debug)]
#[non_exhaustive]
pub struct Skipped {
    /// The file, or the folder.
    pub path: PathBuf,
    /// What went wrong.
    pub error: Error,
}

#[derive(Default)]
pub struct Inventory {
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// For each reason, the files that are sound but of no use.
    pub passed_over: BTreeMap<&'static str, Vec<PathBuf>>,
    /// Each warning, with the files that gave it.
    pub warnings: BTreeMap<String, (Warning, Vec<PathBuf>)>,
    /// The id of the entry that each file belongs to, by the file's canonical path.
    ids: HashMap<PathBuf, String>,
    /// The index of each entry, by its id.
    indices: HashMap<String, usize>,
    tried: HashSet<PathBuf>,
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.describe(self.error.to_string()))
    }
}

impl Skipped {
    /// Puts the file's name before a cause, unless that has it already.
    pub(crate) fn describe(&self, cause: String) -> String {
        let path = self.path.display().to_string();
        if cause.contains(&path) { cause } else { format!("{path}: {cause}") }
    }
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}

fn is_result(path: &Path) -> bool {
    let mut head = Vec::new();
    let was_read = files::open(path).and_then(|file| file.take(RESULT_HEAD_BYTES).read_to_end(&mut head)).is_ok();
    let head = String::from_utf8_lossy(&head);
    head.contains("<result>") || files::name_of(path).ends_with(".sah") && !(was_read && head.contains("<workunit>"))
}

/// Whether a file is a recording that one of our own commands has made of another.
fn is_derived(path: &Path) -> bool {
    let name = files::name_of(path);
    let lies_beside = |other: &str| path.with_file_name(other).exists();
    sigmf::is_named(path)
        && (name.starts_with("annotations.") && lies_beside(OF_SEARCH.record)
            || name.starts_with("cutout") && lies_beside("track.csv"))
}

impl Inventory {
    /// Looks through files and folders, apart from the survey's own scans. Files that are named are always tried.
    pub fn take<'a>(
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        survey_folder: &Path,
        options: &OpenOptions,
        cancel: &CancelToken,
    ) -> Result<Self, Error> {
        let own_folders = ["scans", "cadences"].map(|name| canonical(&survey_folder.join(name)));
        let is_wanted = |found: &DirEntry| {
            let is_ours = found.file_type().is_dir()
                && (output::is_set_aside(found.path())
                    || piped::is_store(found.path())
                    || own_folders.contains(&canonical(found.path())));
            found.depth() == 0 || !(is_ours || found.file_name().to_string_lossy().starts_with('.'))
        };
        let mut inventory = Self::default();
        for input in inputs {
            for found in WalkDir::new(input).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
            {
                cancel.check()?;
                let outcome = match found {
                    Ok(found) => inventory.add(&found, options).map_err(|error| (found.into_path(), error)),
                    // What a loop of links leads to has been seen already.
                    Err(error) if error.loop_ancestor().is_some() => Ok(()),
                    Err(error) => {
                        let path = error.path().unwrap_or(input).to_owned();
                        let cause = error.into_io_error().unwrap_or(std::io::ErrorKind::Other.into());
                        Err((path.clone(), Error::reading(&path)(cause)))
                    }
                };
                inventory.skipped.extend(outcome.err().map(|(path, error)| Skipped { path, error }));
            }
        }
        Ok(inventory)
    }

    /// The id of the entry that a file belongs to.
    pub fn id_of(&self, path: &Path) -> Option<&str> {
        self.ids.get(&canonical(path)).map(String::as_str)
    }

    pub fn pass_over(&mut self, path: &Path, reason: &'static str) {
        self.passed_over.entry(reason).or_default().push(path.into());
    }

    fn add(&mut self, found: &DirEntry, options: &OpenOptions) -> Result<(), Error> {
        let path = found.path();
        let is_named = found.depth() == 0;
        let has_metadata_beside = sigmf::is_named(path) && !sigmf::is_meta(path) && sigmf::meta_path(path).exists();
        if self.id_of(path).is_some() || !is_named && (has_metadata_beside || is_derived(path)) {
            return Ok(());
        }
        let has_raw_extension = RAW_EXTENSIONS.iter().any(|raw| path.extension().is_some_and(|found| found == *raw));
        let is_raw = options.format.is_some() && has_raw_extension && !path.ends_with("hits.dat");
        let is_file = found.file_type().is_file();
        let is_of_use = is_named || is_file && (is_raw || looks_like_recording(path) || is_result(path));
        if !(is_of_use || found.file_type().is_dir()) || !self.tried.insert(canonical(path)) {
            return Ok(());
        }

        if found.file_type().is_dir() {
            self.add_search(path)?;
        } else if is_file && CampaignResult::is_at(path) {
            self.pass_over(path, "a campaign's result, which has to be collected first");
        } else if is_file && is_result(path) {
            self.insert(Entry::of_result(path)?, &[path.into()]);
        } else {
            let recording = open_recording(path, options)?;
            for warning in &recording.warnings {
                let (_, paths) = self.warnings.entry(warning.text.clone()).or_insert((warning.clone(), Vec::new()));
                paths.push(path.into());
            }
            self.insert(Entry::of_recording(&recording), &recording.paths());
        }
        Ok(())
    }

    /// Adds the search that a folder holds, if it holds one.
    fn add_search(&mut self, folder: &Path) -> Result<(), Error> {
        if folder.join(FINISHED).exists() {
            match Entry::of_search(folder)? {
                Some(entry) => self.insert(entry, &[folder.into()]),
                None => self.pass_over(folder, "a shard, which has to be collected first"),
            }
        } else if folder.join(OF_SEARCH.record).exists() {
            self.pass_over(folder, "a search or a collection that is not whole");
        }
        Ok(())
    }

    /// A recording and its search make one entry.
    fn insert(&mut self, entry: Entry, paths: &[PathBuf]) {
        self.ids.extend(paths.iter().map(|path| (canonical(path), entry.id.clone())));
        let Some(&index) = self.indices.get(&entry.id) else {
            self.indices.insert(entry.id.clone(), self.entries.len());
            return self.entries.push(entry);
        };
        let known = &mut self.entries[index];
        match (&known.kind, &entry.kind) {
            (EntryKind::Recording { searched_in: None }, EntryKind::Search) => {
                known.kind = EntryKind::Recording { searched_in: Some(entry.path) };
            }
            (EntryKind::Search, EntryKind::Recording { .. }) => {
                *known = Entry { kind: EntryKind::Recording { searched_in: Some(known.path.clone()) }, ..entry };
            }
            _ => self.pass_over(&entry.path, "a copy of another observation"),
        }
    }
}
