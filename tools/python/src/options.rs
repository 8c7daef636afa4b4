//! From Python's keywords to the library's builders.

use std::path::PathBuf;

use multibeam::{Backend, Engine, EngineBuilder, HitKind, SearchBuilder, SearchOptions};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::{raise, raised};

const KINDS: [HitKind; 6] =
    [HitKind::Tone, HitKind::Spike, HitKind::Autocorr, HitKind::Gaussian, HitKind::Pulse, HitKind::Triplet];

/// Those that are still to be taken.
pub struct Keywords<'py>(pub Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        value
            .extract::<Option<T>>()
            .map_err(|cause| PyTypeError::new_err(format!("{name}: {}", Into::<PyErr>::into(cause).value(self.0.py()))))
    }

    pub fn finish(self) -> PyResult<()> {
        self.0
            .keys()
            .iter()
            .next()
            .map_or(Ok(()), |name| Err(PyTypeError::new_err(format!("unexpected keyword {name:?}"))))
    }

    fn apply<Builder, T: FromPyObjectOwned<'py>>(
        &self,
        builder: Builder,
        name: &str,
        set: impl FnMut(Builder, T) -> Builder,
    ) -> PyResult<Builder> {
        Ok(self.take(name)?.into_iter().fold(builder, set))
    }

    pub fn engine(&self) -> PyResult<EngineBuilder> {
        let backend = match self.take::<String>("backend")?.as_deref() {
            None | Some("auto") => Backend::Auto,
            Some("cpu") => Backend::Cpu,
            Some("opencl") => Backend::OpenCl,
            Some(_) => return Err(raised::OptionError::new_err("backend: expected auto, cpu or opencl")),
        };
        let builder = self.apply(Engine::builder().backend(backend), "device", EngineBuilder::device)?;
        self.apply(builder, "threads", EngineBuilder::threads)
    }

    pub fn search(&self) -> PyResult<SearchOptions> {
        let numbers: [(_, fn(_, f64) -> _); 6] = [
            ("max_drift", SearchBuilder::max_drift),
            ("min_drift", SearchBuilder::min_drift),
            ("coherence", SearchBuilder::coherence),
            ("integration", SearchBuilder::integration),
            ("threshold", SearchBuilder::threshold),
            ("beam_crossing", SearchBuilder::beam_crossing),
        ];
        let mut builder =
            numbers.into_iter().try_fold(SearchOptions::builder(), |own, (name, set)| self.apply(own, name, set))?;
        builder = self.apply(builder, "frequencies", |own, [low, high]: [f64; 2]| own.frequencies(low..=high))?;
        builder = self.apply(builder, "times", |own, [start, end]: [f64; 2]| own.times(start..=end))?;
        builder = self.apply(builder, "exclude", |own, all: Vec<[f64; 2]>| {
            all.into_iter().fold(own, |own, [low, high]| own.exclude(low..=high))
        })?;
        builder = self.apply(builder, "memory", SearchBuilder::memory)?;
        builder = self.apply(builder, "folder", |own, path: PathBuf| own.folder(path))?;
        if let Some(names) = self.take::<Vec<String>>("kinds")? {
            let unknown = |name| {
                raised::OptionError::new_err(format!(
                    "kinds: {name:?} is none of {}",
                    KINDS.map(HitKind::name).join(", ")
                ))
            };
            let kind = |name: String| KINDS.into_iter().find(|kind| kind.name() == name).ok_or_else(|| unknown(name));
            builder = builder.kinds(names.into_iter().map(kind).collect::<PyResult<Vec<_>>>()?);
        }
        builder.build().map_err(raise)
    }
}
