//! Turns Python's keyword arguments into the library's builders.
//!
//! Each keyword is removed from the dictionary as it is used, so that any that is left over is known to be a slip.

use std::path::PathBuf;

use multibeam::{
    Backend, Engine, EngineBuilder, Error, HitKind, OpenOptions, SearchBuilder, SearchOptions, Site, SkyPosition,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::{exceptions, to_exception};

const KINDS: [HitKind; 6] =
    [HitKind::Tone, HitKind::Spike, HitKind::Autocorr, HitKind::Gaussian, HitKind::Pulse, HitKind::Triplet];

/// The keyword arguments that have not been taken yet.
pub struct Keywords<'py>(pub Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    /// Removes a keyword and converts its value. Python's `None` counts as absent.
    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        value.extract::<Option<T>>().map_err(|cause| {
            let cause: PyErr = cause.into();
            PyTypeError::new_err(format!("{name}: {}", cause.value(self.0.py())))
        })
    }

    /// Fails if any keyword is left.
    pub fn finish(self) -> PyResult<()> {
        match self.0.keys().iter().next() {
            Some(name) => Err(PyTypeError::new_err(format!("unexpected keyword {name:?}"))),
            None => Ok(()),
        }
    }

    /// Takes a keyword and, if it was given, passes its value to the builder's method `set`.
    fn apply<Builder, T: FromPyObjectOwned<'py>>(
        &self,
        builder: Builder,
        name: &str,
        set: impl FnOnce(Builder, T) -> Builder,
    ) -> PyResult<Builder> {
        Ok(match self.take(name)? {
            Some(value) => set(builder, value),
            None => builder,
        })
    }

    pub fn take_engine(&self) -> PyResult<EngineBuilder> {
        let backend = match self.take::<String>("backend")?.as_deref() {
            None | Some("auto") => Backend::Auto,
            Some("cpu") => Backend::Cpu,
            Some("opencl") => Backend::OpenCl,
            Some(_) => return Err(exceptions::OptionError::new_err("backend: expected auto, cpu or opencl")),
        };
        let builder = self.apply(Engine::builder().backend(backend), "device", EngineBuilder::device)?;
        self.apply(builder, "threads", EngineBuilder::threads)
    }

    pub fn take_open_options(&self) -> PyResult<OpenOptions> {
        let mut options = OpenOptions::default();
        if let Some(name) = self.take::<String>("format")? {
            options.format = Some(name.parse().map_err(|error| to_exception(Error::Option(error)))?);
        }
        options.sample_rate = self.take("sample_rate")?;
        options.center_hz = self.take("center_hz")?;
        options.channel = self.take("channel")?;
        options.polarisation = self.take("polarisation")?;
        options.antenna = self.take("antenna")?;
        options.swap_iq = self.take("swap_iq")?.unwrap_or(false);
        options.fine_channels = self.take("fine_channels")?;
        let site = |[latitude_degrees, longitude_degrees, height_m]: [f64; 3]| Site {
            latitude_degrees,
            longitude_degrees,
            height_m,
        };
        options.site = self.take("site")?.map(site);
        let pointing = |[ra_degrees, dec_degrees]: [f64; 2]| SkyPosition { ra_hours: ra_degrees / 15.0, dec_degrees };
        options.pointing = self.take("pointing_deg")?.map(pointing);
        Ok(options)
    }

    pub fn take_search_options(&self) -> PyResult<SearchOptions> {
        let mut builder = SearchOptions::builder();
        builder = self.apply(builder, "max_drift", SearchBuilder::max_drift)?;
        builder = self.apply(builder, "min_drift", SearchBuilder::min_drift)?;
        builder = self.apply(builder, "coherence", SearchBuilder::coherence)?;
        builder = self.apply(builder, "integration", SearchBuilder::integration)?;
        builder = self.apply(builder, "threshold", SearchBuilder::threshold)?;
        builder = self.apply(builder, "beam_crossing", SearchBuilder::beam_crossing)?;
        if let Some([low_hz, high_hz]) = self.take::<[f64; 2]>("frequencies")? {
            builder = builder.frequencies(low_hz..=high_hz);
        }
        if let Some([start_s, end_s]) = self.take::<[f64; 2]>("times")? {
            builder = builder.times(start_s..=end_s);
        }
        for [low_hz, high_hz] in self.take::<Vec<[f64; 2]>>("exclude")?.unwrap_or_default() {
            builder = builder.exclude(low_hz..=high_hz);
        }
        builder = self.apply(builder, "memory", SearchBuilder::memory)?;
        if let Some(folder) = self.take::<PathBuf>("folder")? {
            builder = builder.folder(folder);
        }
        if let Some(names) = self.take::<Vec<String>>("kinds")? {
            let kinds: Vec<HitKind> = names.iter().map(|name| kind_named(name)).collect::<PyResult<_>>()?;
            builder = builder.kinds(kinds);
        }
        builder.build().map_err(to_exception)
    }
}

fn kind_named(name: &str) -> PyResult<HitKind> {
    KINDS.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
        let known_names = KINDS.map(HitKind::name).join(", ");
        exceptions::OptionError::new_err(format!("kinds: {name:?} is none of {known_names}"))
    })
}
