//! `multibeam synth`.

use std::path::PathBuf;

use clap::value_parser;

use super::{Failure, Outcome, cannot_write};
use crate::format::file;
use crate::format::samples::Depth;
use crate::format::unit::WorkUnit;
use crate::recording::quantity;
use crate::recording::readers::sigmf;
use crate::recording::synth::{self, Injection};
use crate::science::Settings;
use crate::science::settings::{DriftRange, lengths_between, limits};

const INJECTIONS: &str =
    "Signals (hz is from the centre at time 0; drift in Hz/s; power over the whole band's noise; the rest in seconds):
  tone:hz=1200,drift=-0.5,power=0.01
  gaussian:hz=0,drift=0,power=0.002,time=13,width=5
  pulse:hz=0,drift=0,power=0.05,time=0,period=0.5,width=0.02
  triplet:hz=0,drift=0,power=0.2,time=10,period=0.8,width=0.02
  echo:drift=0,power=0.1,delay=0.7     (results give twice the delay, as SETI@home does)";

#[derive(clap::Args)]
#[command(after_help = INJECTIONS, allow_negative_numbers = true)]
pub struct Arguments {
    /// The work unit to write, or NAME.sigmf-meta for a recording
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A signal to add; may be repeated
    #[arg(long, value_name = "KIND:NAME=VALUE,...")]
    inject: Vec<Injection>,
    /// The same seed gives the same noise
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Complex samples; for a work unit, a power of two
    #[arg(long, value_name = "N", default_value_t = 1 << 18, value_parser = value_parser!(u64).range(256..))]
    samples: u64,
    /// Samples per second
    #[arg(long, value_name = "HZ", default_value_t = synth::SAMPLE_RATE, value_parser = crate::recording::positive)]
    rate: f64,
    /// The centre frequency
    #[arg(long, value_name = "HZ", default_value_t = synth::CENTER_HZ, value_parser = quantity)]
    center: f64,
    /// Bits per complex sample of a work unit
    #[arg(long, value_enum, default_value = "4")]
    bits: Depth,
    /// Degrees that the 0.05° beam crosses; 0 for tracking [default: a drift scan's 0.0042 a second]
    #[arg(long, value_name = "DEGREES")]
    angle_range: Option<f64>,
    /// The unit is searched up to this drift rate
    #[arg(long, value_name = "HZ/S", default_value_t = 1.0)]
    max_drift: f64,
    /// Any field of the unit's analysis_cfg, such as chirp_resolution=2; may be repeated
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let Arguments { output, inject, seed, samples, rate, center, .. } = arguments;
    if let Some(outside) = inject.iter().find(|injection| injection.hz.abs() > rate / 2.0) {
        return Err(Failure(format!("--inject: hz={} lies outside the band of ±{} Hz", outside.hz, rate / 2.0)));
    }
    let samples = *samples as usize;
    if sigmf::is_named(output) {
        let baseband = (0..samples).map(|n| synth::sample(n, *rate, inject, *seed));
        sigmf::write(output, *rate, *center, &format!("synthetic, seed {seed}"), baseband)
            .map_err(cannot_write(output))?;
        return Ok(0);
    }
    if !samples.is_power_of_two() || samples > limits::SAMPLES {
        return Err(Failure(format!("--samples: a work unit needs a power of two up to {}", limits::SAMPLES)));
    }

    let angle_range = arguments.angle_range.unwrap_or(0.0042 * samples as f64 / rate);
    let observation = synth::observation(samples, *rate, *center, angle_range);
    let (longest, chunk) = ((samples / 8).min(131_072), samples.min(32_768));
    let settings = Settings {
        analysis_fft_lengths: lengths_between(8, longest),
        autocorr_fftlen: longest,
        bsmooth_chunk_size: chunk,
        bsmooth_boxcar_length: chunk / 4,
        chirps: vec![DriftRange { limit_hz_per_s: arguments.max_drift, fft_lengths: lengths_between(2, samples) }],
        ..Settings::default()
    };
    let name = output.file_stem().unwrap_or_default().to_string_lossy();
    let mut unit: WorkUnit = synth::unit(&name, &observation, &settings, arguments.bits, inject, *seed)?;
    if !arguments.set.is_empty() {
        unit = unit.with_settings(&arguments.set)?;
    }
    file::write_whole(output, |out| unit.write(out)).map_err(cannot_write(output))?;
    Ok(0)
}
