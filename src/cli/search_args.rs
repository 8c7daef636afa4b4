//! The flags that say what to search a recording for, which `search`, `cadence`, `survey`, `completeness` and `split` share.
//!
//! They become the library's `SearchOptions`.

use std::path::PathBuf;

use super::file_args::FileArgs;
use super::mask_args::MaskArgs;
use super::tone_args::ToneArgs;
use super::values::{Drift, ValueName, bytes, not_negative_s, positive_s, quantity};
use crate::error::Error;
use crate::input::Recording;
use crate::model::HitKind;
use crate::pipeline::{SearchBuilder, SearchOptions, SearchPlan, facts};
use crate::system::settle_memory;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct SearchArgs {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Search drift rates up to this, of either sign; 200nHz is 200 Hz/s for each GHz of the highest frequency
    #[arg(long, value_name = "HZ/S", default_value = "4", value_parser = Drift::parse)]
    pub max_drift: Drift,
    /// Search only these [default: all; Gaussians only with --beam-crossing]
    #[arg(long, value_enum, value_delimiter = ',')]
    pub kinds: Vec<ValueName<HitKind>>,
    /// A fixed threshold for spikes, from which those of all kinds but tones follow [default: by the search's size]
    #[arg(long, value_name = "POWER", value_parser = parse_threshold)]
    threshold: Option<f64>,
    /// How long a source takes to cross the beam, in a drift scan
    #[arg(long, value_name = "SECONDS", value_parser = positive_s)]
    beam_crossing: Option<f64>,
    /// The lowest frequency of interest
    #[arg(long, value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    min_freq: Option<f64>,
    /// The highest frequency of interest
    #[arg(long, value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    max_freq: Option<f64>,
    /// Skip what comes before this time
    #[arg(long, value_name = "SECONDS", value_parser = not_negative_s)]
    start: Option<f64>,
    /// Skip what comes after this time
    #[arg(long, value_name = "SECONDS", value_parser = positive_s)]
    end: Option<f64>,
    /// Stay under this much memory, with a scratch file or by reading the recording more often [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory: Option<usize>,
    #[command(flatten)]
    pub file: FileArgs,
    #[command(flatten)]
    pub masks: MaskArgs,
    #[command(flatten)]
    pub tones: ToneArgs,
}

fn parse_threshold(text: &str) -> Result<f64, String> {
    let threshold = quantity(text)?;
    if !SearchOptions::THRESHOLDS.contains(&threshold) {
        return Err("expected 10 to 10000; noise alone passes less".into());
    }
    Ok(threshold)
}

impl SearchArgs {
    /// Checks all that does not depend on the recording, so that a slip shows before a pipe is read to its end.
    pub fn check(&self) -> Result<(), Error> {
        self.masks.warn_of_empty_files();
        // A drift rate in nHz needs the recording's frequency, so for now it gets a value that always passes.
        let max_drift = self.max_drift.hz_per_s_at(None).unwrap_or(f64::MAX);
        let min_drift = self.masks.min_drift.hz_per_s_at(None).unwrap_or(0.0);
        self.builder_without_drifts().max_drift(max_drift).min_drift(min_drift).build()?;
        Ok(())
    }

    /// Drift rates in nHz are converted at the highest frequency that is searched in any of the recordings.
    pub fn builder<'a>(&self, recordings: impl IntoIterator<Item = &'a Recording>) -> Result<SearchBuilder, Error> {
        let highest_recorded_hz = recordings.into_iter().filter_map(Recording::highest_sky_hz).reduce(f64::max);
        let highest_searched_hz = highest_recorded_hz.map(|hz| hz.min(self.max_freq.unwrap_or(hz)));
        let max_drift = self.max_drift.hz_per_s_at(highest_searched_hz)?;
        let min_drift = self.masks.min_drift.hz_per_s_at(highest_searched_hz)?;
        Ok(self.builder_without_drifts().max_drift(max_drift).min_drift(min_drift))
    }

    pub fn builder_without_drifts(&self) -> SearchBuilder {
        let mut builder = SearchOptions::builder()
            .frequencies(self.min_freq.unwrap_or(f64::NEG_INFINITY)..=self.max_freq.unwrap_or(f64::INFINITY))
            .times(self.start.unwrap_or(f64::NEG_INFINITY)..=self.end.unwrap_or(f64::INFINITY))
            .memory(settle_memory(self.memory))
            .folder(&self.output);
        builder = self.tones.apply(builder);
        builder = self.masks.apply_exclusions(builder);
        if let Some(threshold) = self.threshold {
            builder = builder.threshold(threshold);
        }
        if let Some(crossing_s) = self.beam_crossing {
            builder = builder.beam_crossing(crossing_s);
        }
        if !self.kinds.is_empty() {
            builder = builder.kinds(self.kinds.iter().map(|&ValueName(kind)| kind));
        }
        builder
    }
}

/// Logs what is about to be searched, one fact on each line.
pub fn log_plan(plan: &SearchPlan) {
    for (name, value) in facts(plan) {
        log::info!("{name}: {value}");
    }
}
