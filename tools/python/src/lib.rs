//! The native part of the Python package: the module `multibeam._native`, which `multibeam/__init__.py` wraps.
//!
//! Each function turns Python's arguments into the library's options, and calls the library. Rows go back as JSON, and
//! so have the same digits as the command's tables.

mod options;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use multibeam::{
    CancelToken, CompletenessOptions, Error, FollowOptions, ListedScan, Monitor, SignalLabel, SurveyOptions,
};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use options::Keywords;

/// The exception classes, which are defined in Python.
mod exceptions {
    pyo3::import_exception!(multibeam.errors, ContentError);
    pyo3::import_exception!(multibeam.errors, DeviceError);
    pyo3::import_exception!(multibeam.errors, OptionError);
    pyo3::import_exception!(multibeam.errors, ReadError);
    pyo3::import_exception!(multibeam.errors, WriteError);
}

/// How often Python gets to see a Ctrl-C, and the progress.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

fn to_exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Option(_) => exceptions::OptionError::new_err(text),
        Error::Read { .. } => exceptions::ReadError::new_err(text),
        Error::Content { .. } | Error::Samples { .. } => exceptions::ContentError::new_err(text),
        Error::Create { .. } | Error::Write { .. } | Error::FolderInUse(_) => exceptions::WriteError::new_err(text),
        _ => exceptions::DeviceError::new_err(text),
    }
}

/// Runs `work` on another thread, and returns its rows as JSON.
///
/// Meanwhile this thread takes the GIL only to check for signals and to call `on_progress`. If either raises an
/// exception, the work is cancelled, and the exception is raised once it has stopped.
fn run_interruptibly<T: serde::Serialize + Send>(
    py: Python,
    on_progress: Option<Bound<PyAny>>,
    work: impl FnOnce(&Monitor) -> Result<T, Error> + Send,
) -> PyResult<String> {
    // The command line installs another logger, so this one is not installed on import.
    let _ = pyo3_log::Logger::new(py, pyo3_log::Caching::Loggers)?.install();
    let cancel = CancelToken::new();
    // This holds the bits of an `f64`, for which there is no atomic type.
    let fraction_done = AtomicU64::new(0);
    let monitor =
        Monitor::new().cancelled_by(&cancel).on_progress(|fraction| fraction_done.store(fraction.to_bits(), Relaxed));
    let poll_python = || -> PyResult<()> {
        py.check_signals()?;
        if let Some(callback) = &on_progress {
            callback.call1((f64::from_bits(fraction_done.load(Relaxed)),))?;
        }
        Ok(())
    };
    let rows = std::thread::scope(|scope| {
        let worker = scope.spawn(|| work(&monitor));
        let mut polled = Ok(());
        while !worker.is_finished() {
            py.detach(|| std::thread::sleep(POLL_INTERVAL));
            if polled.is_ok() {
                polled = poll_python().inspect_err(|_| cancel.cancel());
            }
        }
        let outcome = worker.join().map_err(|_| PyRuntimeError::new_err("the search ended unexpectedly"))?;
        polled?;
        outcome.map_err(to_exception)
    })?;
    serde_json::to_string(&rows).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

/// Converts the argument `start`, which is in seconds since 1970.
fn start_time(unix_s: Option<f64>) -> PyResult<Option<SystemTime>> {
    let Some(unix_s) = unix_s else { return Ok(None) };
    match Duration::try_from_secs_f64(unix_s).ok().and_then(|since| UNIX_EPOCH.checked_add(since)) {
        Some(time) => Ok(Some(time)),
        None => Err(exceptions::OptionError::new_err("start: expected a time since 1970")),
    }
}

/// Samples or spectra, in a file or in memory.
#[pyclass(frozen, module = "multibeam")]
struct Recording(multibeam::Recording);

impl Recording {
    fn wrap(made: Result<multibeam::Recording, Error>, start_unix_s: Option<f64>) -> PyResult<Self> {
        let start = start_time(start_unix_s)?;
        let recording = made.map_err(to_exception)?;
        Ok(Self(match start {
            Some(start) => recording.starting_at(start),
            None => recording,
        }))
    }
}

#[pymethods]
impl Recording {
    #[getter]
    fn warnings(&self) -> Vec<&str> {
        self.0.warnings().collect()
    }

    /// This recording without the changes of a frequency that is known at some times, in seconds and hertz.
    fn steadied_by(&self, times_s: Vec<f64>, frequencies_hz: Vec<f64>) -> PyResult<Self> {
        if times_s.len() != frequencies_hz.len() {
            return Err(exceptions::OptionError::new_err("the Doppler table: expected as many frequencies as times"));
        }
        Self::wrap(self.0.clone().steadied_by(&Vec::from_iter(times_s.into_iter().zip(frequencies_hz))), None)
    }

    /// This recording without a satellite's Doppler shift, given the text of its two-line elements.
    #[pyo3(signature = (elements, carrier_hz=None))]
    fn steadied_for_satellite(&self, elements: &str, carrier_hz: Option<f64>) -> PyResult<Self> {
        Self::wrap(self.0.clone().steadied_for_satellite(elements, carrier_hz), None)
    }
}

#[pyfunction]
fn open(py: Python, path: PathBuf, start: Option<f64>, keywords: Bound<PyDict>) -> PyResult<Recording> {
    let keywords = Keywords(keywords);
    let mut options = keywords.take_open_options()?;
    options.start = start_time(start)?;
    keywords.finish()?;
    Recording::wrap(py.detach(|| multibeam::Recording::open_with(path, &options)), None)
}

/// `samples` holds the bytes of an array of `complex64`.
#[pyfunction]
fn voltages(name: &str, samples: &[u8], sample_rate: f64, center_hz: f64, start: Option<f64>) -> PyResult<Recording> {
    let samples = bytemuck::pod_collect_to_vec(samples);
    Recording::wrap(multibeam::Recording::from_samples(name, samples, sample_rate, center_hz), start)
}

/// `powers` holds the bytes of an array of `float32`, one spectrum after another.
#[pyfunction]
fn spectrogram(name: &str, powers: &[u8], channels: usize, axes: [f64; 3], start: Option<f64>) -> PyResult<Recording> {
    let [first_hz, step_hz, spectrum_s] = axes;
    let powers = bytemuck::pod_collect_to_vec(powers);
    Recording::wrap(multibeam::Recording::from_spectra(name, powers, channels, [first_hz, step_hz], spectrum_s), start)
}

#[pyfunction]
fn search(py: Python, recording: &Recording, keywords: Bound<PyDict>) -> PyResult<String> {
    let keywords = Keywords(keywords);
    let engine = keywords.take_engine()?;
    let options = keywords.take_search_options()?;
    let progress = keywords.take("progress")?;
    keywords.finish()?;
    run_interruptibly(py, progress, |monitor| {
        multibeam::search_recording(&mut engine.build()?, &recording.0, &options, monitor)
    })
}

#[pyfunction]
fn cadence(
    py: Python,
    scans: Vec<PyRef<Recording>>,
    pattern: Option<&str>,
    keywords: Bound<PyDict>,
) -> PyResult<String> {
    let keywords = Keywords(keywords);
    let scans: Vec<multibeam::Recording> = scans.iter().map(|scan| scan.0.clone()).collect();
    let engine = keywords.take_engine()?;
    let options = keywords.take_search_options()?;
    let progress = keywords.take("progress")?;
    keywords.finish()?;
    run_interruptibly(py, progress, |monitor| {
        let verdicts = multibeam::search_cadence(&mut engine.build()?, &scans, pattern, &options, monitor)?;
        Ok(Vec::from_iter(verdicts.into_iter().map(|verdict| (verdict.outcome().name(), verdict))))
    })
}

/// Returns the best candidates, and a line for each file that was skipped.
#[pyfunction]
fn survey(py: Python, inputs: Vec<PathBuf>, keywords: Bound<PyDict>) -> PyResult<String> {
    let keywords = Keywords(keywords);
    let engine = keywords.take_engine()?;
    let search = keywords.take_search_options()?;
    let mut options = SurveyOptions::default();
    options.open = keywords.take_open_options()?;
    options.max_drift_nhz = keywords.take("max_drift_nhz")?;
    options.shared_within_hz = keywords.take("shared_within")?.unwrap_or(options.shared_within_hz);
    options.shared_targets = keywords.take("shared_targets")?.unwrap_or(options.shared_targets);
    let refuse = |error| to_exception(Error::Option(error));
    for (path, cadence, role) in
        keywords.take::<Vec<(PathBuf, String, Option<String>)>>("cadences")?.unwrap_or_default()
    {
        let role = role.map(|role| role.parse()).transpose().map_err(refuse)?;
        options.list.push(ListedScan { path, cadence, role });
    }
    for (id, label, note) in keywords.take::<Vec<(String, Option<String>, String)>>("labels")?.unwrap_or_default() {
        let label = label.map(|label| label.parse()).transpose().map_err(refuse)?;
        options.labels.push(SignalLabel { id, label, note });
    }
    let progress = keywords.take("progress")?;
    keywords.finish()?;
    run_interruptibly(py, progress, |monitor| {
        let survey = multibeam::survey(&mut engine.build()?, &inputs, &search, &options, monitor)?;
        Ok((survey.candidates, Vec::from_iter(survey.skipped.iter().map(ToString::to_string))))
    })
}

#[pyfunction]
fn completeness(py: Python, scans: Vec<PyRef<Recording>>, keywords: Bound<PyDict>) -> PyResult<String> {
    let keywords = Keywords(keywords);
    let scans: Vec<multibeam::Recording> = scans.iter().map(|scan| scan.0.clone()).collect();
    let engine = keywords.take_engine()?;
    let search = keywords.take_search_options()?;
    let mut planting = CompletenessOptions::default();
    planting.tones = keywords.take("tones")?.unwrap_or(planting.tones);
    planting.seed = keywords.take("seed")?.unwrap_or(planting.seed);
    planting.width_hz = keywords.take("width")?.unwrap_or(planting.width_hz);
    planting.sefd_jy = keywords.take("sefd")?;
    planting.distance_pc = keywords.take("distance")?;
    planting.pattern = keywords.take("pattern")?;
    planting.survey = keywords.take("survey")?;
    let progress = keywords.take("progress")?;
    keywords.finish()?;
    run_interruptibly(py, progress, |monitor| {
        multibeam::completeness(&mut engine.build()?, &scans, &search, &planting, monitor)
    })
}

/// `place` is the frequency and the time to start from. For a hit, `line` is its drift rate and its bin width.
#[pyfunction]
fn follow(
    py: Python,
    recording: &Recording,
    place: [f64; 2],
    line: Option<[f64; 2]>,
    keywords: Bound<PyDict>,
) -> PyResult<String> {
    let keywords = Keywords(keywords);
    let [frequency_hz, time_s] = place;
    let mut options = match line {
        Some([drift_hz_per_s, bin_width_hz]) => {
            FollowOptions::of_line(frequency_hz, time_s, drift_hz_per_s, bin_width_hz)
        }
        None => FollowOptions::new(frequency_hz, time_s),
    };
    options.within_hz = keywords.take("within_hz")?.unwrap_or(options.within_hz);
    options.max_drift = keywords.take("max_drift")?.unwrap_or(options.max_drift);
    options.folder = keywords.take("folder")?;
    let engine = keywords.take_engine()?;
    let progress = keywords.take("progress")?;
    keywords.finish()?;
    run_interruptibly(py, progress, |monitor| multibeam::follow(&engine.build()?, &recording.0, &options, monitor))
}

/// Runs the command line within this interpreter, and exits.
#[pyfunction]
fn main(launcher: Vec<OsString>, words: Vec<OsString>) {
    multibeam::main_through(launcher, words)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Recording, cadence, completeness, follow, main, open, search, spectrogram, survey, voltages};
}
