//! The options of the search for tones.

use super::values::positive;
use crate::search::SearchBuilder;

#[derive(clap::Args)]
#[command(next_help_heading = "Tone options")]
pub struct ToneArgs {
    /// The longest spectra; twice as long finds steady tones 1 dB fainter, in four times the time
    #[arg(long, value_name = "SECONDS", default_value = "4", value_parser = positive)]
    coherence: f64,
    /// Sum over stretches of about this time
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = positive)]
    integration: f64,
}

impl ToneArgs {
    pub fn apply(&self, builder: SearchBuilder) -> SearchBuilder {
        builder.coherence(self.coherence).integration(self.integration)
    }
}
