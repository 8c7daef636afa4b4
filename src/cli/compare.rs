//! `multibeam compare`.

use std::path::PathBuf;

use super::outcome::{Failure, Outcome};
use super::terminal::say;
use crate::format::compare::{Verdict, compare};
use crate::format::result::ResultFile;

/// Exit codes: 0 strongly similar, 1 weakly similar or different, 2 unreadable.
#[derive(clap::Args)]
pub struct Arguments {
    /// A result file
    a: PathBuf,
    /// Another, of the same work unit
    b: PathBuf,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let read = |path: &PathBuf| ResultFile::read(path).map_err(|error| Failure::from(error).log());
    let (Ok(a), Ok(b)) = (read(&arguments.a), read(&arguments.b)) else { return Ok(2) };
    let comparison = compare(&a, &b);
    for (path, unmatched) in [&arguments.a, &arguments.b].into_iter().zip(&comparison.unmatched) {
        for block in unmatched {
            let [peak, freq, chirp, fft_len] =
                ["peak_power", "detection_freq", "chirp_rate", "fft_len"].map(|name| block.get(name));
            say!(
                "Only in {}: {} peak={peak:.5}, d_freq={freq:.2}, chirp={chirp:.4}, fft_len={fft_len}",
                path.display(),
                block.tag()
            );
        }
    }
    let is_same_unit = a.unit_name() == b.unit_name();
    if !is_same_unit {
        say!("These results are for different work units: {} and {}", a.unit_name(), b.unit_name());
    }
    let verdict = if is_same_unit { comparison.verdict } else { Verdict::Different };
    say!("Result      : {verdict}");
    Ok(i32::from(!matches!(verdict, Verdict::Strong(_))))
}
