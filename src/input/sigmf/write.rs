//! Writing SigMF.

use std::io::{self, Write};
use std::path::Path;

use byteorder::{LittleEndian, WriteBytesExt};
use num_complex::Complex64;

use super::paths::{data_path, meta_path};
use crate::system::files;

/// Writes a `cf32_le` recording.
pub fn write(
    path: &Path,
    rate: f64,
    center_hz: f64,
    description: &str,
    mut samples: impl Iterator<Item = Complex64>,
) -> io::Result<()> {
    let meta_path = meta_path(path);
    let write_sample = |out: &mut dyn Write, sample: Complex64| {
        [sample.re, sample.im].iter().try_for_each(|&part| out.write_f32::<LittleEndian>(part as f32))
    };
    files::write_whole(&data_path(&meta_path), |out| samples.try_for_each(|sample| write_sample(out, sample)))?;
    let meta = serde_json::json!({
        "global": {"core:datatype": "cf32_le", "core:sample_rate": rate, "core:version": "1.2.0", "core:description": description},
        "captures": [{"core:sample_start": 0, "core:frequency": center_hz}],
        "annotations": [],
    });
    files::write_whole(&meta_path, |out| writeln!(out, "{meta:#}"))
}
