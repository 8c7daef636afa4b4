//! Opens a recording of any format.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use num_complex::Complex32;

use super::memory::InMemory;
use super::opening::{Metadata, Opening, Warning};
use super::options::Layout;
use super::{OpenOptions, Samples, Source, guppi, raw, sigmf};
use crate::error::{Error, OptionName, require};
use crate::system::files;

/// Radio samples to be searched, in a file or in memory.
#[derive(Clone)]
pub struct Recording {
    source: Arc<dyn Source>,
    pub(crate) path: PathBuf,
    pub(crate) metadata: Metadata,
    pub(crate) warnings: Vec<Warning>,
    bad_samples: Arc<Once>,
}

impl Recording {
    /// Opens a SigMF or GUPPI raw file, which describes itself.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &OpenOptions::default())
    }

    /// Opens a file of any format. Only its headers are read now.
    ///
    /// ```no_run
    /// let mut options = multibeam::OpenOptions::default();
    /// options.sample_rate = Some(2.4e6);
    /// options.center_hz = Some(1420.4e6);
    /// let recording = multibeam::Recording::open_with("capture.cu8", &options)?;
    /// recording.warnings().for_each(|warning| eprintln!("{warning}"));
    /// # Ok::<(), multibeam::Error>(())
    /// ```
    pub fn open_with(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        let path = path.as_ref();
        check_tuning(options.sample_rate, options.center_hz)?;
        let mut opening = Opening { path, options: *options, metadata: Metadata::default(), warnings: Vec::new() };
        let layout = options.format.map_or_else(|| recognise(&opening), |format| Ok(format.0))?;
        require(layout == Layout::Guppi || options.polarisation.unwrap_or(0) == 0, OptionName::Polarisation, || {
            "only GUPPI files have more than one".into()
        })?;
        let source = match layout {
            Layout::Raw(encoding) => raw::open(&mut opening, encoding),
            Layout::Sigmf => sigmf::open(&mut opening),
            Layout::Guppi => guppi::open(&mut opening),
        }?;
        for stream in source.streams() {
            if let Err(Error::Option(odd)) = check_tuning(Some(stream.rate), Some(stream.center_hz)) {
                let cause = format!("{:e} samples/s at {:e} Hz make no sense", stream.rate, stream.center_hz);
                return Err(opening.ask_for(odd.option(), cause));
            }
        }
        Self {
            source: Arc::new(source),
            path: path.into(),
            metadata: opening.metadata,
            warnings: opening.warnings,
            bad_samples: Arc::new(Once::new()),
        }
        .checked()
    }

    /// Takes I/Q samples, in which a positive frequency lies above `center_hz`. Hits carry `name` in their origin.
    pub fn from_samples(name: &str, samples: Vec<Complex32>, sample_rate: f64, center_hz: f64) -> Result<Self, Error> {
        check_tuning(Some(sample_rate), Some(center_hz))?;
        let source = Arc::new(InMemory::new(samples, sample_rate, center_hz));
        Self {
            source,
            path: name.into(),
            metadata: Metadata::default(),
            warnings: Vec::new(),
            bad_samples: Arc::new(Once::new()),
        }
        .checked()
    }

    fn checked(self) -> Result<Self, Error> {
        if self.runs().next().is_none() {
            return Err(Error::about(&self.path)("it holds no samples"));
        }
        Ok(self)
    }

    /// What was assumed about the file, or left out of it: one line each.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(|warning| &*warning.text)
    }

    pub(crate) fn name(&self) -> String {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy().into()
    }

    /// Every run of every stream that has any samples.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Samples> {
        let runs_of = move |stream: usize| {
            (0..self.source.streams()[stream].runs.len()).map(move |run| Samples {
                source: Arc::clone(&self.source),
                stream,
                run,
            })
        };
        (0..self.source.streams().len()).flat_map(runs_of).filter(|samples| samples.run().samples > 0)
    }

    /// Only reading the samples shows this. It is said once.
    pub(crate) fn warn_of_bad_samples(&self) {
        self.bad_samples.call_once(|| {
            log::warn!("warning: some samples are not finite numbers, and count as 0; is the format right?")
        });
    }

    pub(crate) fn start_mjd(&self) -> Option<f64> {
        self.metadata.start.map(|start| 40_587.0 + start.unix_timestamp_nanos() as f64 / 86_400e9)
    }

    pub(crate) fn start_jd(&self) -> Option<f64> {
        self.metadata.start.map(|start| 2_440_587.5 + start.unix_timestamp_nanos() as f64 / 86_400e9)
    }
}

fn check_tuning(rate: Option<f64>, center_hz: Option<f64>) -> Result<(), Error> {
    let is_sane = rate.is_none_or(|rate| (1e-3..=1e12).contains(&rate));
    require(is_sane, OptionName::SampleRate, || "expected 0.001 to 1e12 samples a second".into())?;
    Ok(require(center_hz.is_none_or(|hz| hz.abs() <= 1e14), OptionName::Center, || "expected at most 1e14 Hz".into())?)
}

fn recognise(opening: &Opening) -> Result<Layout, Error> {
    let path = opening.path;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if ["sigmf-meta", "sigmf-data"].contains(&&*extension) || !path.exists() && sigmf::meta_path(path).exists() {
        return Ok(Layout::Sigmf);
    }
    if let Some(encoding) = raw::encoding_of(&extension) {
        return Ok(Layout::Raw(encoding));
    }
    let mut head = Vec::new();
    files::open(path)
        .and_then(|file| file.take(guppi::CARD as u64).read_to_end(&mut head))
        .map_err(Error::reading(path))?;
    Err(match &*extension {
        _ if guppi::is_card(&head) => return Ok(Layout::Guppi),
        "sigmf" => opening.refuse("it is a SigMF archive; unpack it with `tar xf`, and name the .sigmf-meta file"),
        "wav" => opening.refuse("WAV is not read; convert it with `sox IN.wav -t f32 OUT.cf32`"),
        "wu" | "sah" => opening.refuse("it is a work unit or a result, not a recording"),
        _ => opening.ask_for(OptionName::Format, "its name does not tell the sample type"),
    })
}
