//! What a recording keeps for its annotations.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Description;
use crate::input::encoding::Encoding;

/// A file of samples, and the metadata that describes it.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub meta: Arc<str>,
    pub data: PathBuf,
}

impl Dataset {
    pub(in crate::input) fn of_raw(path: &Path, encoding: Encoding, rate: f64, center_hz: f64) -> Self {
        let meta = Description { rate, center_hz, start: None, text: "" }.meta(&encoding.to_string());
        Self { meta: meta.to_string().into(), data: path.into() }
    }
}
