//! A search's folder: its lock, its saved tiles, and the outputs of earlier searches.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::outputs::{self, Outputs};
use super::plan::SearchPlan;
use super::saved::{self, Finished};
use crate::error::Error;
use crate::format::saved::search_v1::SearchV1;
use crate::format::saved::search_v2::SearchV2;
use crate::format::saved::{Fingerprint, Saved};
use crate::input::Recording;
use crate::system::{self, files};

/// A running search holds a lock on this file. Its text says which search wrote the outputs.
const CLAIM: &str = ".multibeam-search";

/// Saves are at least this far apart, and fifty times as far as one takes.
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub struct Folder {
    path: PathBuf,
    claim: File,
    /// The text for the claim. None if it cannot be told whether the samples have changed.
    identity: Option<String>,
    state: StateFile,
    /// Where format version 1 kept the same search.
    state_v1: StateFile,
    next_save: Instant,
    has_written: bool,
}

/// It is named for the recording and the options, so that no other search overwrites it.
struct StateFile {
    path: PathBuf,
    owner: Fingerprint,
}

impl StateFile {
    fn new(folder: &Path, owner: Fingerprint) -> Self {
        Self { path: folder.join(format!("search-{}.state", files::hex(&owner[..4]))), owner }
    }

    fn load<Version: Saved>(&self) -> Option<Version> {
        Version::load(&self.path, &self.owner).unwrap_or_else(|problem| {
            log::warn!("The saved search {} {problem}; starting over", self.path.display());
            None
        })
    }
}

/// A search that was killed takes a moment to let go, while its device is freed.
fn lock(claim: &File) -> Result<(), TryLockError> {
    let start = Instant::now();
    loop {
        match claim.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < Duration::from_secs(1) => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

impl Folder {
    /// Makes the folder if need be, and keeps other searches out of it until this is dropped.
    pub fn claim(path: &Path, plan: &SearchPlan) -> Result<Self, Error> {
        let owners = saved::fingerprint(plan).and_then(|owner| Ok([owner, saved::fingerprint_v1(plan)?]));
        let owners = owners.map_err(Error::reading(&plan.recording.path))?;
        let modified =
            plan.recording.metadata.modified.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let owners = owners.map(|owner| saved::of_shard(owner, plan.options.shard));
        Self::claim_as(path, plan, owners, modified.map(|time| time.as_nanos().to_string()))
    }

    /// One collection replaces an earlier one of the same search.
    pub fn claim_for_collecting(path: &Path, plan: &SearchPlan, fingerprint: Fingerprint) -> Result<Self, Error> {
        Self::claim_as(path, plan, [fingerprint; 2], Some("collected".into()))
    }

    fn claim_as(
        path: &Path,
        plan: &SearchPlan,
        owners: [Fingerprint; 2],
        stamp: Option<String>,
    ) -> Result<Self, Error> {
        refuse_to_replace(path, &outputs::NAMES, &plan.recording)?;
        let open = || File::options().read(true).write(true).create(true).truncate(false).open(path.join(CLAIM));
        let claim = fs::create_dir_all(path).and_then(|()| system::patiently(open)).map_err(Error::writing(path))?;
        match lock(&claim) {
            Err(TryLockError::WouldBlock) => return Err(Error::FolderInUse(path.into())),
            Err(TryLockError::Error(cause)) => {
                log::warn!("warning: {} cannot be locked ({cause}); run no other search in it", path.display())
            }
            Ok(()) => {}
        }
        let [state, state_v1] = owners.map(|owner| StateFile::new(path, owner));
        files::check_writable(&state.path).map_err(Error::writing(path))?;
        let identity = stamp.map(|stamp| format!("{} {stamp} {}\n", files::hex(&state.owner), plan.recording.name()));
        Ok(Self { path: path.into(), claim, identity, state, state_v1, next_save: Instant::now(), has_written: false })
    }

    /// What an earlier run of the same search has finished.
    pub fn resume(&self, plan: &SearchPlan) -> Finished {
        let saved = self.state.load::<SearchV2>().or_else(|| self.state_v1.load::<SearchV1>().map(SearchV2::from));
        if saved.is_none() && self.has_other_state() {
            log::warn!(
                "{} holds an unfinished search of other samples or options, or of samples that were read differently; searching from the start",
                self.path.display()
            );
        }
        saved::restore(saved.unwrap_or_default(), plan)
    }

    fn has_other_state(&self) -> bool {
        let mut paths = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_state =
            |path: &Path| files::name_of(path).strip_suffix(".state").is_some_and(|stem| stem.starts_with("search-"));
        paths.any(|path| is_state(&path) && path != self.state.path && path != self.state_v1.path)
    }

    pub fn save_if_due(&mut self, finished: &Finished) -> Result<(), Error> {
        if Instant::now() >= self.next_save { self.save(finished) } else { Ok(()) }
    }

    pub fn save(&mut self, finished: &Finished) -> Result<(), Error> {
        let start = Instant::now();
        saved::freeze(finished).save(&self.state.path, &self.state.owner).map_err(Error::writing(&self.state.path))?;
        self.next_save = Instant::now() + SAVE_EVERY.max(50 * start.elapsed());
        Ok(())
    }

    pub fn write(&mut self, outputs: Outputs) -> Result<(), Error> {
        self.set_others_aside().map_err(Error::writing(&self.path))?;
        outputs.write(&self.path)
    }

    /// Call this once the last outputs are safe.
    pub fn remove_state(&self) {
        [&self.state, &self.state_v1].into_iter().for_each(|state| _ = files::remove(&state.path));
    }

    /// Moves the outputs of another search into a new folder within this one.
    fn set_others_aside(&mut self) -> io::Result<()> {
        let mut writer = Vec::new();
        self.claim.rewind()?;
        (&self.claim).take(1 << 16).read_to_end(&mut writer)?;
        if std::mem::replace(&mut self.has_written, true)
            || self.identity.as_ref().is_some_and(|identity| identity.as_bytes() == writer)
        {
            return Ok(());
        }
        set_aside(&self.path, &outputs::NAMES, "the hits of another search")?;
        self.claim.set_len(0)?;
        self.claim.rewind()?;
        self.claim.write_all(self.identity.as_deref().unwrap_or_default().as_bytes())
    }
}

/// Moves those of some files that are there into a new folder within theirs.
fn set_aside(folder: &Path, names: &[&str], what: &str) -> io::Result<()> {
    let present = Vec::from_iter(names.iter().filter(|name| folder.join(name).is_file()));
    if !present.is_empty() {
        let mut names = (1..).map(|number: u64| folder.join(format!("earlier-{number}")));
        let aside = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
        fs::create_dir(&aside)?;
        present.iter().try_for_each(|name| files::rename(&folder.join(name), &aside.join(name)))?;
        log::warn!("{} held {what}; they are now in {}", folder.display(), aside.display());
    }
    Ok(())
}

pub fn refuse_to_replace(folder: &Path, names: &[&str], recording: &Recording) -> Result<(), Error> {
    let home = std::path::absolute(&recording.path).ok().and_then(|path| path.parent()?.canonicalize().ok());
    if names.contains(&recording.name().as_str()) && home.is_some() && home == folder.canonicalize().ok() {
        return Err(Error::about(&recording.path)("an output would replace it; choose another folder"));
    }
    Ok(())
}

/// Makes a folder if need be, and fails now if it cannot take a file.
pub fn prepare(folder: &Path, name: &str) -> Result<(), Error> {
    fs::create_dir_all(folder).and_then(|()| files::check_writable(&folder.join(name))).map_err(Error::writing(folder))
}

/// Writes the first of some outputs. The earlier ones are set aside, unless that one is the same as before.
pub fn begin_outputs(
    folder: &Path,
    names: &[&str],
    first: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let mut bytes = Vec::new();
    first(&mut bytes).map_err(Error::writing(folder))?;
    if !files::read_bounded(&folder.join(names[0]), bytes.len() as u64).is_ok_and(|earlier| earlier == bytes) {
        set_aside(folder, names, "other results").map_err(Error::writing(folder))?;
    }
    outputs::write_in(folder, names[0], |out| out.write_all(&bytes))
}
