//! The tiles that are done, kept in the output folder so that a search can be resumed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use num_complex::Complex32;
use sha2::{Digest, Sha256};

use crate::cli::survey::{Survey, Tile};
use crate::cli::{Failure, about, cannot_write};
use crate::format::unit::Fingerprint;
use crate::format::{checkpoint, file};
use crate::report::collapse::Sighted;

/// Saves are at least this far apart, and fifty times as far as one takes.
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub struct State {
    pub done: BTreeMap<Tile, Vec<Sighted>>,
    path: PathBuf,
    owner: Fingerprint,
    next_save: Instant,
}

impl State {
    /// The file is named for the recording and the options, so that no other search overwrites it.
    pub fn load(folder: &Path, survey: &Survey) -> Result<Self, Failure> {
        let owner = fingerprint(survey).map_err(|error| about(&survey.path)(format!("cannot read: {error}")))?;
        let path = folder.join(format!("search-{}.state", file::hex(&owner[..4])));
        file::check_writable(&path).map_err(cannot_write(folder))?;
        let done = checkpoint::load(&path, &owner).unwrap_or_else(|problem| {
            log::warn!("The saved search {} {problem}; starting over", path.display());
            None
        });
        Ok(Self { done: done.unwrap_or_default(), path, owner, next_save: Instant::now() })
    }

    pub fn note(&mut self, tile: Tile, found: Vec<Sighted>) -> Result<(), Failure> {
        self.done.insert(tile, found);
        if Instant::now() >= self.next_save { self.save() } else { Ok(()) }
    }

    pub fn save(&mut self) -> Result<(), Failure> {
        let start = Instant::now();
        checkpoint::save(&self.path, &self.owner, &self.done).map_err(cannot_write(&self.path))?;
        self.next_save = Instant::now() + SAVE_EVERY.max(50 * start.elapsed());
        Ok(())
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Covers every number that decides the hits, and some samples from each stretch.
fn fingerprint(survey: &Survey) -> io::Result<Fingerprint> {
    let (mut hash, mut samples) = (Sha256::new(), [Complex32::ZERO; 256]);
    let (brief, hz) = (&survey.brief, &survey.selection.hz);
    let numbers =
        [brief.max_drift, brief.threshold.unwrap_or(0.0), brief.beam_crossing_s.unwrap_or(0.0), *hz.start(), *hz.end()];
    hash.update(numbers.map(f64::to_le_bytes).as_flattened());
    hash.update(brief.kinds.0.map(u8::from));
    for tiling in &survey.tilings {
        hash.update(
            [tiling.rate(), tiling.center_hz(0), tiling.start_s(0), tiling.len as f64]
                .map(f64::to_le_bytes)
                .as_flattened(),
        );
        for &first in &tiling.stretches {
            tiling.stream.read(first + (tiling.len * tiling.bank.hop - samples.len()) as u64 / 2, &mut samples)?;
            hash.update(first.to_le_bytes());
            samples.iter().for_each(|sample| hash.update([sample.re, sample.im].map(f32::to_le_bytes).as_flattened()));
        }
    }
    Ok(hash.finalize().into())
}
