//! An entry is what a survey knows of one observation from its headers. A survey can have more files than a process may
//! hold open, so an entry keeps none.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::error::Error;
use crate::format::result::ResultFile;
use crate::input::{DataFile, OpenOptions, Recording};
use crate::model::{MJD_ZERO, Observation, SkyPosition};
use crate::pipeline::{FINISHED, observation_id, short_hash, stored_recording};
use crate::report::observation_of_result;
use crate::system::files;

/// This many bytes from the middle of a file tell it from others with the same header.
const CONTENT_BYTES: u64 = 1 << 16;

/// The most characters of a file's or a target's name that go into a folder's.
const LONGEST_FOLDER_STEM: usize = 80;

#[derive(Clone, PartialEq)]
pub enum EntryKind {
    /// It is still to be searched, unless a folder that was found beside it has the very same search.
    Recording { searched_in: Option<PathBuf> },
    /// The folder of a finished search or of a collection, which is taken with the options that it had.
    Search,
    /// The result of a SETI@home work unit.
    Result,
}

#[derive(Clone)]
pub struct Entry {
    /// This is the same wherever the file lies, and for a recording and its search.
    pub id: String,
    pub path: PathBuf,
    pub kind: EntryKind,
    pub observation: Observation,
    /// The Modified Julian Date of its start.
    pub mjd: Option<f64>,
    pub duration_s: f64,
    pub band_hz: Range<f64>,
    /// The width of a filterbank's channels. It is 0 for voltages.
    pub channel_hz: f64,
    /// The sizes and times of its files, as text.
    pub revision: String,
    /// A hash of a recording's header and of some of its samples, which its copies have too.
    pub content: Option<String>,
    /// If only the catalogue has told of it, the request that it was stored with.
    pub stored_request: Option<String>,
}

/// A name that is safe for a folder on any system, and within a link.
pub fn folder_name(name: &str, id: &str) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '+' { letter } else { '_' };
    format!("{}-{id}", String::from_iter(name.chars().map(safe).take(LONGEST_FOLDER_STEM)))
}

/// Opens a recording with a survey's options. Their pointing serves only if its header has none.
pub fn open_recording(path: &Path, options: &OpenOptions) -> Result<Recording, Error> {
    let recording = Recording::open_with(path, &OpenOptions { pointing: None, ..*options })?;
    let needs_pointing = recording.observation().pointing.is_none() && options.pointing.is_some();
    if needs_pointing { Recording::open_with(path, options) } else { Ok(recording) }
}

fn revision_of<'a>(data_files: impl IntoIterator<Item = &'a DataFile>) -> String {
    data_files.into_iter().map(|file| format!("{} {} ", file.bytes, file.modified.unwrap_or_default())).collect()
}

fn revision_of_file(path: &Path) -> Result<String, Error> {
    Ok(revision_of([&DataFile::new(path, &path.metadata().map_err(Error::reading(path))?)]))
}

fn content_of(recording: &Recording) -> Option<String> {
    let DataFile { path, bytes, .. } = recording.metadata.data_files.first()?;
    let mut file = files::open(path).ok()?;
    let mut samples = Vec::new();
    file.seek(SeekFrom::Start(bytes / 2)).and_then(|_| file.take(CONTENT_BYTES).read_to_end(&mut samples)).ok()?;
    let Observation { target, beam, pointing, .. } = recording.observation();
    let header = (
        recording.observation().mjd_at(0.0),
        target,
        beam,
        pointing.map(SkyPosition::ra_degrees),
        pointing.map(|pointing| pointing.dec_degrees),
    );
    Some(short_hash('d', 16, &format!("{header:?} {:.0?} {bytes} {}", recording.band(), xxh3_64(&samples))))
}

impl Entry {
    pub fn of_recording(recording: &Recording) -> Self {
        let observation = recording.observation().clone();
        let band_hz = recording.band();
        let channel_hz = recording.filterbank().map_or(0.0, |source| source.step_hz.abs());
        // A SigMF recording's metadata can be edited apart from its samples.
        let revision =
            revision_of(&recording.metadata.data_files) + &revision_of_file(&recording.path).unwrap_or_default();
        Self {
            id: observation_id(recording),
            path: recording.path.clone(),
            kind: EntryKind::Recording { searched_in: None },
            mjd: observation.mjd_at(0.0),
            duration_s: recording.duration_s(),
            observation,
            band_hz,
            channel_hz,
            revision,
            content: content_of(recording),
            stored_request: None,
        }
    }

    /// Returns `None` for a shard, which is only a part of a search.
    pub fn of_search(folder: &Path) -> Result<Option<Self>, Error> {
        let Some(recording) = stored_recording(folder)? else { return Ok(None) };
        let revision = revision_of_file(&folder.join(FINISHED))?;
        Ok(Some(Self { path: folder.into(), kind: EntryKind::Search, revision, ..Self::of_recording(&recording) }))
    }

    pub fn of_result(path: &Path) -> Result<Self, Error> {
        let result = ResultFile::read(path)?;
        let number =
            |key| result.header_number(key).ok_or_else(|| Error::about(path)(format!("its header lacks {key}")));
        let mjd = number("group_info/data_desc/time_recorded_jd")? - MJD_ZERO;
        let center_hz = number("subband_desc/center")?;
        let rate_hz = number("subband_desc/sample_rate")?;
        let duration_s = number("group_info/data_desc/nsamples")? / rate_hz;
        if !(rate_hz > 0.0 && duration_s > 0.0 && duration_s.is_finite()) {
            return Err(Error::about(path)("its header's sample rate or number of samples makes no sense"));
        }
        let first =
            |coordinate| result.header_number(&format!("group_info/data_desc/coords/coordinate_t/{coordinate}"));
        Ok(Self {
            id: short_hash('o', 12, &format!("{}|{mjd:.8}|{center_hz:.0}", result.unit_name())),
            path: path.into(),
            kind: EntryKind::Result,
            observation: observation_of_result(
                &result,
                SkyPosition::of(first("ra"), first("dec")).unwrap_or_default(),
                mjd,
            ),
            mjd: Some(mjd),
            duration_s,
            band_hz: center_hz - rate_hz / 2.0..center_hz + rate_hz / 2.0,
            channel_hz: 0.0,
            revision: revision_of_file(path)?,
            content: None,
            stored_request: None,
        })
    }

    /// The time that it covers, in seconds since the Modified Julian Date 0. It is empty if its start is unknown.
    pub fn seconds(&self) -> Range<f64> {
        self.mjd.map_or(0.0..0.0, |mjd| 86_400.0 * mjd..86_400.0 * mjd + self.duration_s)
    }

    /// Where the survey searches it, within the survey's folder.
    pub fn scan_folder(&self) -> PathBuf {
        format!("scans/{}", folder_name(&self.path.file_stem().unwrap_or_default().to_string_lossy(), &self.id)).into()
    }

    /// The folder of its search. A relative one lies in the survey's folder, and a result has none.
    pub fn search_folder(&self) -> Option<PathBuf> {
        match &self.kind {
            EntryKind::Recording { searched_in: None } => Some(self.scan_folder()),
            EntryKind::Recording { searched_in: Some(folder) } => std::path::absolute(folder).ok(),
            EntryKind::Search => std::path::absolute(&self.path).ok(),
            EntryKind::Result => None,
        }
    }
}
