//! A folder that takes several outputs of one command, under [the rule for outputs](super::output).
//!
//! A hidden file in the folder records the checksums of the outputs that were last written, and how much of which
//! result they show. With it, a resumed search can replace its earlier, partial outputs, while anything else is set
//! aside. The same file is locked, to keep a second command out of the folder.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use same_file::is_same_file;
use serde::{Deserialize, Serialize};

use super::output::{self, Checksum, Draft};
use super::{files, patiently};
use crate::error::Error;

/// A command that was killed takes up to this long to let go of its lock, while its device is freed.
const RELEASE_TIME: Duration = Duration::from_secs(1);

/// The files that one kind of command puts in its folder.
pub struct OutputNames {
    /// A hidden file, which is locked while the command runs and holds its [`FolderRecord`].
    pub record: &'static str,
    /// The names of the ordinary outputs.
    pub files: &'static [&'static str],
    /// The name of an output that is a link to an input.
    pub link: Option<&'static str>,
}

/// What a set of outputs shows, for a result that grows from one writing to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contents {
    /// Text that differs between any two results, such as a hash of the search's inputs and settings.
    pub identity: String,
    /// How much of each part of the result is present.
    pub amounts: Vec<usize>,
}

impl Contents {
    /// Whether this is the same result as `subset`, with at least as much of every part.
    fn includes(&self, subset: &Self) -> bool {
        self.identity == subset.identity
            && self.amounts.len() == subset.amounts.len()
            && self.amounts.iter().zip(&subset.amounts).all(|(amount, needed)| amount >= needed)
    }
}

/// What was last written to the folder.
#[derive(Default, Serialize, Deserialize)]
struct FolderRecord {
    contents: Option<Contents>,
    checksums: BTreeMap<String, Checksum>,
}

/// A folder that this command has claimed and locked.
pub struct OutputFolder {
    path: PathBuf,
    names: &'static OutputNames,
    record_file: File,
    record: FolderRecord,
}

impl OutputFolder {
    /// Makes the folder if need be, and keeps commands of the same kind out of it until this is dropped. It fails now,
    /// and not after a long search, if an output cannot be written or would take the place of one of `inputs`.
    pub fn claim(path: &Path, names: &'static OutputNames, inputs: &[PathBuf]) -> Result<Self, Error> {
        let file_in_links_place = names.link.filter(|name| !path.join(name).is_symlink());
        for output in names.files.iter().copied().chain(file_in_links_place).map(|name| path.join(name)) {
            output::refuse_to_replace(&output, inputs)?;
            if output.is_dir() {
                return Err(Error::writing(&output)(io::ErrorKind::IsADirectory.into()));
            }
        }
        let record_path = path.join(names.record);
        let open = || File::options().read(true).write(true).create(true).truncate(false).open(&record_path);
        let record_file = files::make_folder(path).and_then(|()| patiently(open)).map_err(Error::writing(path))?;
        match lock(&record_file) {
            Err(TryLockError::WouldBlock) => return Err(Error::FolderInUse(path.into())),
            Err(TryLockError::Error(cause)) => {
                log::warn!("warning: {} cannot be locked ({cause}); run no other search in it", path.display())
            }
            Ok(()) => {}
        }
        files::check_writable(&record_path).map_err(Error::writing(path))?;
        // Without a record that can be read, every file counts as the user's.
        let record = serde_json::from_reader(BufReader::new(&record_file)).unwrap_or_default();
        Ok(Self { path: path.into(), names, record_file, record })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn draft(&self, name: &str, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Draft, Error> {
        Draft::new(&self.path.join(name), content)
    }

    /// Whether the outputs that were last written show the same result, and more of it.
    pub fn holds_more_than(&self, contents: &Contents) -> bool {
        self.record.contents.as_ref().is_some_and(|held| held.includes(contents) && !contents.includes(held))
    }

    /// Puts outputs in their places, and makes the link to `link_target`. Without `contents`, they are a result that
    /// does not grow, and replace only their exact copies.
    pub fn commit(
        &mut self,
        drafts: Vec<Draft>,
        link_target: Option<&Path>,
        contents: Option<Contents>,
    ) -> Result<(), Error> {
        let link = self.names.link.map(|name| self.path.join(name)).zip(link_target);
        self.make_room(&drafts, link.as_ref(), contents.as_ref())?;
        let checksums = drafts.iter().map(|draft| (files::name_of(&draft.path), draft.checksum)).collect();
        drafts.into_iter().try_for_each(Draft::commit)?;
        if let Some((name, target)) = link.filter(|(name, _)| !name.exists())
            && let Err(cause) = files::link(target, &name)
        {
            log::debug!("{} could not be linked to {}: {cause}", name.display(), target.display());
        }
        self.record = FolderRecord { contents, checksums };
        self.save_record().map_err(Error::writing(&self.path))
    }

    /// Writes an output again with something added. `copy` gets the old contents, and must leave nothing out.
    pub fn amend(
        &mut self,
        name: &str,
        copy: impl FnOnce(&mut dyn BufRead, &mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let path = self.path.join(name);
        let draft = self.draft(name, |out| copy(&mut BufReader::new(files::open(&path)?), out))?;
        // A file that the user has edited goes on counting as theirs.
        if let Some(checksum) = self.record.checksums.get_mut(name).filter(|checksum| checksum.is_of(&path)) {
            *checksum = draft.checksum;
        }
        draft.commit()?;
        self.save_record().map_err(Error::writing(&self.path))
    }

    /// Sets aside whatever the new outputs would lose, and with that the rest of the result that it belongs to.
    fn make_room(
        &self,
        drafts: &[Draft],
        link: Option<&(PathBuf, &Path)>,
        contents: Option<&Contents>,
    ) -> Result<(), Error> {
        let earlier = self.record.contents.as_ref();
        let includes_earlier = contents.zip(earlier).is_some_and(|(contents, earlier)| contents.includes(earlier));
        let mut to_move = Vec::new();
        let mut would_lose_any = false;
        for name in self.names.files.iter().chain(&self.names.link) {
            let path = self.path.join(name);
            let recorded = self.record.checksums.get(*name);
            if let Some(draft) = drafts.iter().find(|draft| draft.path == path) {
                let may_replace = includes_earlier && recorded.is_some_and(|checksum| checksum.is_of(&path));
                if draft.has_predecessor() && !may_replace {
                    to_move.push(draft.target.clone());
                    would_lose_any |= draft.would_lose_predecessor();
                }
            } else if path.symlink_metadata().is_ok() {
                // Nothing replaces this file. It goes along with the others, since it would not fit the new ones.
                let new_target = link.filter(|(link, _)| *link == path).map(|(_, target)| target);
                let is_wrong_link = new_target.is_some_and(|target| !is_same_file(&path, target).unwrap_or(false));
                if is_wrong_link || !includes_earlier {
                    would_lose_any |= is_wrong_link || recorded.is_some();
                    to_move.push(path);
                }
            }
        }
        let description = match contents.zip(earlier) {
            Some((contents, earlier)) if contents.identity != earlier.identity => Some("the hits of another search"),
            Some(_) if !includes_earlier => Some("the hits of parts that are missing now"),
            _ => None,
        };
        if would_lose_any { output::set_aside(&to_move, description) } else { Ok(()) }
    }

    /// The file is rewritten in place, since the lock belongs to it.
    fn save_record(&mut self) -> io::Result<()> {
        self.record_file.set_len(0)?;
        self.record_file.rewind()?;
        self.record_file.write_all(&serde_json::to_vec(&self.record)?)
    }
}

/// Locks a file, and waits up to [`RELEASE_TIME`] for another process to let go of it.
fn lock(file: &File) -> Result<(), TryLockError> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < RELEASE_TIME => std::thread::sleep(RELEASE_TIME / 100),
            outcome => return outcome,
        }
    }
}
