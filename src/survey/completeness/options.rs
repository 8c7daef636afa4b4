//! The options of a test of completeness, apart from those of the search that it tests.

use std::path::PathBuf;

use crate::error::{OptionError, OptionName, require};

const MOST_TONES: usize = 100_000;

/// The widest tone that is planted. The search is not made for anything wider.
const WIDEST_HZ: f64 = 1000.0;

/// Which tones [`completeness`](super::completeness) plants, and the units in which it gives their strengths.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompletenessOptions {
    /// How many tones are planted. The default is 1000.
    pub tones: usize,
    /// The same seed plants the same tones.
    pub seed: u64,
    /// Each tone gets a random full width at half maximum of up to this. The default is 0, for pure tones.
    pub width_hz: f64,
    /// The telescope's system-equivalent flux density, with which strengths are also given as fluxes.
    pub sefd_jy: Option<f64>,
    /// The distance to the source, with which fluxes are also given as equivalent isotropic radiated power (EIRP).
    pub distance_pc: Option<f64>,
    /// For a cadence, a letter for each scan, as in [`search_cadence`](crate::search_cadence).
    pub pattern: Option<String>,
    /// The folder of a [`survey`](crate::survey()), whose rules a tone must pass too. Its catalogue is not changed.
    pub survey: Option<PathBuf>,
}

impl Default for CompletenessOptions {
    fn default() -> Self {
        Self { tones: 1000, seed: 1, width_hz: 0.0, sefd_jy: None, distance_pc: None, pattern: None, survey: None }
    }
}

impl CompletenessOptions {
    pub(super) fn check(&self) -> Result<(), OptionError> {
        require((1..=MOST_TONES).contains(&self.tones), OptionName::Tones, || format!("expected 1 to {MOST_TONES}"))?;
        require((0.0..=WIDEST_HZ).contains(&self.width_hz), OptionName::Width, || {
            format!("expected 0 to {WIDEST_HZ} Hz")
        })?;
        for (value, option) in [(self.sefd_jy, OptionName::Sefd), (self.distance_pc, OptionName::Distance)] {
            require(value.is_none_or(|value| value > 0.0 && value.is_finite()), option, || {
                "expected more than 0".into()
            })?;
        }
        if self.distance_pc.is_some() && self.sefd_jy.is_none() {
            return Err(OptionError::missing(OptionName::Sefd, "a distance gives a power only from a flux"));
        }
        Ok(())
    }
}
