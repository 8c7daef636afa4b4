//! [`Recording`], the one type by which the rest of the program knows its input, whatever the format.
//!
//! It hands a file to the right reader, and answers questions about the whole: its band, its duration, its start, and
//! whether it has changed since an earlier search.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use num_complex::Complex32;
use rayon::ThreadPool;
use time::OffsetDateTime;
use xxhash_rust::xxh3::xxh3_128;

use super::clock::after;
use super::interleaved::Interleaved;
use super::memory::{InMemory, SpectraInMemory};
use super::opening::{Claims, Metadata, Opening, Warning};
use super::options::FileFormat;
use super::piped::{self, PipedSamples};
use super::real::RealToIq;
use super::revision::{Revision, checksum_of};
use super::{Filterbank, OpenOptions, Samples, ShiftCurve, Source};
use super::{dada, filterbank, guppi, health, raw, recognise, sdriq, sigmf, vdif, wav};
use crate::cancel::CancelToken;
use crate::error::{Error, OptionName, require};
use crate::model::{Observation, Start};
use crate::system::files;

const BAD_SAMPLES: &str = "some samples are not finite numbers, and count as 0; is the format right?";

/// A recording of up to this size always gets a checksum, which takes under a tenth of a second.
const SMALL_BYTES: u64 = 256 << 20;

/// What a recording holds: voltage samples, or the spectra of a filterbank.
#[derive(Clone)]
pub enum Content {
    Voltages(Arc<dyn Source>),
    Powers(Arc<Filterbank>),
}

/// Radio samples or spectra to be searched, in a file or in memory.
#[derive(Clone)]
pub struct Recording {
    pub(crate) content: Content,
    pub(crate) path: PathBuf,
    pub(crate) options: OpenOptions,
    pub(crate) metadata: Metadata,
    pub(crate) warnings: Vec<Warning>,
    /// The shifts that are taken out of its content.
    pub(crate) doppler_curves: Vec<Arc<ShiftCurve>>,
    /// Completed once a sample has been found that is not a finite number. Clones share it, so the warning comes once.
    bad_samples: Arc<Once>,
    /// The checksum of all its bytes, computed when it is first needed.
    checksum: Arc<OnceLock<u128>>,
}

impl Recording {
    /// Opens a file whose header or name says all that is needed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &OpenOptions::default())
    }

    /// Opens a file of any format. Its headers are read now, and a few of its samples.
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
        let opening = &mut Opening {
            path,
            options: *options,
            named: Claims::default(),
            metadata: Metadata::default(),
            warnings: Vec::new(),
        };
        let layout = recognise::layout(opening)?;
        opening.metadata.format = layout.name();
        let content = match layout {
            FileFormat::Raw(encoding) => voltages(raw::open(opening, encoding)?, opening)?,
            FileFormat::Wav => voltages(wav::open(opening)?, opening)?,
            FileFormat::Sdriq => voltages(sdriq::open(opening)?, opening)?,
            FileFormat::Sigmf => voltages(sigmf::open(opening)?, opening)?,
            FileFormat::Guppi => voltages(guppi::open(opening)?, opening)?,
            FileFormat::Vdif => voltages(vdif::open(opening)?, opening)?,
            FileFormat::Dada => voltages(dada::open(opening)?, opening)?,
            FileFormat::Sigproc => Content::Powers(filterbank::open_sigproc(opening)?.into()),
            FileFormat::Hdf5 => Content::Powers(filterbank::open_hdf5(opening)?.into()),
        };
        if layout != FileFormat::Guppi {
            opening.selected(OptionName::Antenna, 1)?;
        }
        opening.resolve_site_and_pointing()?;
        let recording = Self::new(content, path, opening.metadata.clone(), opening.warnings.clone())?;
        let mut recording = Self { options: *options, ..recording };
        if recording.metadata.piped.is_some() {
            // A stream grows and loses samples, and is still the same recording.
            recording.checksum = Arc::new(xxh3_128(&std::fs::read(path).map_err(Error::reading(path))?).into());
            recording.forget_warnings_of_its_end();
        }
        Ok(recording)
    }

    /// For a file whose end is not that of its samples. The warnings that name it are those that call it cut off.
    pub(crate) fn forget_warnings_of_its_end(&mut self) {
        let name = self.path.display().to_string();
        self.warnings.retain(|warning| !warning.text.starts_with(&name));
    }

    /// Takes I/Q samples, in which a positive frequency lies above `center_hz`. Hits carry `name` in their origin.
    pub fn from_samples(name: &str, samples: Vec<Complex32>, sample_rate: f64, center_hz: f64) -> Result<Self, Error> {
        check_tuning(Some(sample_rate), Some(center_hz))?;
        let checksum = xxh3_128(bytemuck::cast_slice(&samples));
        Self::in_memory(Content::Voltages(Arc::new(InMemory::new(samples, sample_rate, center_hz))), name, checksum)
    }

    /// Takes spectra of `channels` powers each, one after another, and each `spectrum_s` long. Channel 0 has its
    /// middle at `first_hz`, and `step_hz` may be negative.
    pub fn from_spectra(
        name: &str,
        powers: Vec<f32>,
        channels: usize,
        [first_hz, step_hz]: [f64; 2],
        spectrum_s: f64,
    ) -> Result<Self, Error> {
        check_tuning(None, Some(first_hz))?;
        let refuse = |cause| Err(Error::about(name.as_ref())(cause));
        if powers.is_empty() || !powers.len().is_multiple_of(channels) {
            return refuse(format!("{} powers are not whole spectra of {channels} channels", powers.len()));
        } else if !(1e-6..1e12).contains(&step_hz.abs()) || !(1e-9..1e7).contains(&spectrum_s) {
            return refuse(format!("channels of {step_hz} Hz and spectra of {spectrum_s} s make no sense"));
        }
        let spectra = (powers.len() / channels) as u64;
        let axes = [first_hz, step_hz, spectrum_s];
        let checksum = xxh3_128(bytemuck::cast_slice(&powers));
        let source = Filterbank::of(SpectraInMemory { powers, channels }, spectra, channels, axes, None);
        Self::in_memory(Content::Powers(source.into()), name, checksum)
    }

    fn in_memory(content: Content, name: &str, checksum: u128) -> Result<Self, Error> {
        let recording = Self::new(content, name.as_ref(), Metadata::default(), Vec::new())?;
        Ok(Self { checksum: Arc::new(checksum.into()), ..recording })
    }

    /// Says when it starts, which a cadence needs to know.
    #[must_use]
    pub fn starting_at(mut self, start: SystemTime) -> Self {
        let seconds = match start.duration_since(UNIX_EPOCH) {
            Ok(since_epoch) => since_epoch.as_secs_f64(),
            Err(before_epoch) => -before_epoch.duration().as_secs_f64(),
        };
        self.metadata.observation.start = after(OffsetDateTime::UNIX_EPOCH, seconds).map(Start::Utc);
        self
    }

    pub(crate) fn new(
        content: Content,
        path: &Path,
        metadata: Metadata,
        warnings: Vec<Warning>,
    ) -> Result<Self, Error> {
        let recording = Self {
            content,
            path: path.into(),
            options: OpenOptions::default(),
            metadata,
            warnings,
            doppler_curves: Vec::new(),
            bad_samples: Arc::new(Once::new()),
            checksum: Arc::default(),
        };
        if recording.filterbank().is_none() && recording.runs().next().is_none() {
            return Err(Error::about(path)("it holds no samples"));
        }
        Ok(recording)
    }

    /// Every file that it is read from, and that no output may therefore take the place of.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        if self.metadata.data_files.is_empty() {
            return Vec::new();
        }
        let data_paths = self.metadata.data_files.iter().map(|file| file.path.clone());
        data_paths.chain([self.path.clone(), sigmf::meta_path(&self.path)]).collect()
    }

    /// Identifies the recording's present contents. A large one gets a checksum only if it `may_be_copied` before it is
    /// compared, since a copy changes the files' times.
    pub(crate) fn revision(
        &self,
        may_be_copied: bool,
        pool: &ThreadPool,
        cancel: &CancelToken,
    ) -> Result<Revision, Error> {
        let data_files = &self.metadata.data_files;
        let has_checksum = may_be_copied || data_files.iter().map(|file| file.bytes).sum::<u64>() <= SMALL_BYTES;
        if has_checksum && self.checksum.get().is_none() {
            let checksum = pool.install(|| checksum_of(data_files, cancel)).map_err(Error::reading(&self.path))?;
            cancel.check()?;
            self.checksum.get_or_init(|| checksum);
        }
        let checksum = self.checksum.get().copied().filter(|_| has_checksum);
        Ok(Revision { modified: data_files.iter().filter_map(|file| file.modified).collect(), checksum })
    }

    /// Whether it holds what it held at an earlier revision, as [`Revision::matches`] tells that.
    pub(crate) fn is_at(
        &self,
        earlier: &Revision,
        pool: &ThreadPool,
        cancel: &CancelToken,
    ) -> Result<Option<bool>, Error> {
        match self.revision(false, pool, cancel)?.matches(earlier) {
            None if earlier.checksum.is_some() => Ok(self.revision(true, pool, cancel)?.matches(earlier)),
            known => Ok(known),
        }
    }

    /// What was assumed about the file, or left out of it: one line each.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(|warning| &*warning.text).chain(self.bad_samples.is_completed().then_some(BAD_SAMPLES))
    }

    /// Where, towards what and when it was made, as far as its headers and its name tell.
    pub fn observation(&self) -> &Observation {
        &self.metadata.observation
    }

    pub(crate) fn name(&self) -> String {
        files::name_of(&self.path)
    }

    pub(crate) fn filterbank(&self) -> Option<&Arc<Filterbank>> {
        if let Content::Powers(filterbank) = &self.content { Some(filterbank) } else { None }
    }

    /// Every run that has any samples, of every stream. A filterbank has none.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Samples> {
        let source = if let Content::Voltages(source) = &self.content { Some(source) } else { None };
        source.into_iter().flat_map(Samples::of_each_run).filter(|samples| samples.run().samples > 0)
    }

    /// Warns, once, that some samples are not finite numbers. That shows only when they are read.
    pub(crate) fn warn_of_bad_samples(&self) {
        self.bad_samples.call_once(|| log::warn!("warning: {BAD_SAMPLES}"));
    }

    /// The range in hertz from the lowest frequency of any stream or channel to the highest.
    pub(crate) fn band(&self) -> Range<f64> {
        let filterbank_edges = self.filterbank().map(|bank| [bank.hz_at(-0.5), bank.hz_at(bank.channels as f64 - 0.5)]);
        let run_edges = self.runs().map(|samples| {
            let stream = samples.stream();
            [-0.5, 0.5].map(|side| stream.center_hz + side * stream.rate)
        });
        let edges_hz = filterbank_edges.into_iter().chain(run_edges).flatten();
        edges_hz.fold(f64::INFINITY..f64::NEG_INFINITY, |band, hz| band.start.min(hz)..band.end.max(hz))
    }

    /// The top of the band, or `None` if the frequencies are only offsets from an unknown centre.
    pub(crate) fn highest_sky_hz(&self) -> Option<f64> {
        let has_center = self.metadata.sources.iter().any(|&(quantity, _)| quantity == "frequency");
        let band = self.band();
        (has_center && band.start >= 0.0).then_some(band.end)
    }

    /// The time from the start to the end of the last sample or spectrum, including any gaps.
    pub(crate) fn duration_s(&self) -> f64 {
        let spectra_end_s = self.filterbank().map_or(0.0, |bank| bank.spectra as f64 * bank.spectrum_s);
        let run_ends_s = self.runs().map(|samples| samples.run().end_s(samples.stream().rate));
        run_ends_s.fold(spectra_end_s, f64::max)
    }

    /// The same time, or the end of the gap that it lies in.
    pub(crate) fn first_recorded_from(&self, time_s: f64) -> f64 {
        let later_runs = self.runs().map(|samples| samples.seconds()).filter(|seconds| seconds.end > time_s);
        later_runs.map(|seconds| seconds.start.max(time_s)).reduce(f64::min).unwrap_or(time_s)
    }

    /// The UTC time at some seconds from the start, if the start is known in UTC.
    pub(crate) fn time_at(&self, seconds: f64) -> Option<OffsetDateTime> {
        after(self.metadata.observation.start?.utc()?, seconds)
    }
}

fn check_tuning(rate: Option<f64>, center_hz: Option<f64>) -> Result<(), Error> {
    let is_sane_rate = rate.is_none_or(|rate| OpenOptions::RATES.contains(&rate));
    require(is_sane_rate, OptionName::SampleRate, || "expected 0.001 to 1e12 samples a second".into())?;
    let is_sane_center = center_hz.is_none_or(|hz| OpenOptions::CENTERS.contains(&hz));
    require(is_sane_center, OptionName::Center, || "expected at most 1e14 Hz".into())?;
    Ok(())
}

/// Finishes opening a file of voltages. It checks the options and the samples, and converts real samples to I/Q.
fn voltages(mut source: Interleaved, opening: &mut Opening) -> Result<Content, Error> {
    let OpenOptions { swap_iq, fine_channels, .. } = opening.options;
    require(fine_channels.is_none(), OptionName::FineChannels, || "only a filterbank has fine channels".into())?;
    require(!swap_iq || source.encoding.is_complex, OptionName::SwapIq, || "real samples have no I and Q".into())?;
    // Q + jI is the conjugate of I + jQ, turned by a quarter, and the search does not see a constant phase.
    source.invert(|_| swap_iq);
    if let Some(stream) = source.streams().iter().find(|stream| !OpenOptions::CENTERS.contains(&stream.center_hz)) {
        return Err(
            opening.ask_for(OptionName::Center, format!("a centre of {:e} Hz makes no sense", stream.center_hz))
        );
    }
    if source.streams().iter().all(|stream| stream.id.polarisation.is_none()) {
        opening.selected(OptionName::Polarisation, 1)?;
    }
    opening.metadata.files = source.files.len();
    let (source, kept) = match piped::open(opening, &source)? {
        Some(PipedSamples { whole, kept }) => (whole, Some(kept)),
        None => (source, None),
    };
    health::warn_of_gaps(opening, source.streams());
    health::inspect(opening, kept.as_ref().unwrap_or(&source))?;
    opening.metadata.is_real = !source.encoding.is_complex;
    Ok(Content::Voltages(if opening.metadata.is_real { Arc::new(RealToIq::new(source)) } else { Arc::new(source) }))
}
